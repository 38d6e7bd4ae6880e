"""The column `row_keys`, by which the server finds the batches that concern one row.

It lists a batch's primary keys as text, after a checksum of the key's column names:
`5f3a9c01,3,5,8,`. So it costs no row of its own, and is as private as the changes beside it.
This is a stored format.

A LIKE pattern may match too much, but never too little. Its matches are then read and compared.
"""

import re
from collections.abc import Sequence
from zlib import crc32

from crudsync.model.encoding import dumps
from crudsync.model.schema import Column
from crudsync.model.values import Kind

_LONGEST_PATTERN = 200
_UNSAFE = re.compile(r"[^\w .:@-]|_")
"""What JSON may escape, the index leaves out, or some database's LIKE takes for a wildcard."""


def prefix(key: Sequence[str]) -> str:
    """How an index of these columns starts."""
    return f"{crc32(dumps(key)):08x}"


def index_of(key: Sequence[str], values: Sequence[object]) -> str:
    """The index for some values of a key."""
    listed = dumps(values).translate(None, b'[]"').decode()
    return f"{prefix(key)},{listed},"


def index_pattern(columns: Sequence[Column | None], values: Sequence[object]) -> str:
    """Matches every index that has this value of the key."""
    return _tidy("%," + ",".join(map(_pattern, columns, values)) + ",%")


def cell_pattern(column: Column | None, value: object) -> str:
    """Matches all JSON that has this value in it."""
    return _tidy(f"%{_pattern(column, value)}%")


def ignores_case(column: Column | None) -> bool:
    """Whether the patterns for a column are in lower case, for text that has been made so."""
    return bool(column and column.type.kind is Kind.TEXT and not column.storage.exact)


def _pattern(column: Column | None, value: object) -> str:
    if isinstance(value, bytes):
        return f"%{value.hex()}%"
    if isinstance(value, bool | float | None):
        return "%"
    kind, text = column.type.kind if column else Kind.TEXT, str(value)
    if kind is Kind.DECIMAL:  # The column's scale may have been another, and SQLite has numbers.
        whole = text.partition(".")[0]
        return f"{whole}%" if len(whole) < 16 and whole.lstrip("-") != "0" else "%"
    if column and column.storage.loose:
        return "%"
    if ignores_case(column):
        # Databases do not agree on the lower case of letters beyond ASCII.
        text = "".join(c if c.isascii() or c.lower() == c.upper() else "%" for c in text.rstrip())
        return _UNSAFE.sub("%", text.lower()) + "%"
    return _UNSAFE.sub("%", text)


def _tidy(pattern: str) -> str:
    if len(pattern) > _LONGEST_PATTERN:
        pattern = pattern[:_LONGEST_PATTERN] + "%"
    return re.sub("%+", "%", pattern)
