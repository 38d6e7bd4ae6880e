"""Values as T-SQL."""

import re
from typing import Any, override

from crudsync.databases.encoding import fill
from crudsync.databases.script.literals import (
    DECIMAL,
    MOST_OPERANDS,
    Literals,
    joined,
    pieces,
    with_exponent,
)
from crudsync.model.schema import Column
from crudsync.model.values import Kind

AWKWARD = re.compile(r"([^ -~]|\$(?=\())")
"""sqlcmd replaces $(name) wherever it stands."""

_MOST_PIECES = 5000
_LONGEST_SHORT_TEXT = 2000  # 4,000 code units, if every character takes two.


class SqlServerLiterals(Literals):
    """Escapes with NCHAR."""

    @override
    def text(self, text: str) -> str:
        parts = [f"N{part}" if part[0] == "'" else part for part in pieces(text, AWKWARD, _nchar)]
        if len(parts) > _MOST_PIECES:  # The server limits the size of an expression.
            return f"CAST(0x{text.encode('utf-16-le').hex()} AS nvarchar(max))"
        if len(parts) > 1 and len(text) > _LONGEST_SHORT_TEXT:
            # A sum is silently cut at 4,000 characters, unless it starts with a long type.
            for first in range(0, len(parts), MOST_OPERANDS):
                parts[first] = f"CAST({parts[first]} AS nvarchar(max))"
        return joined(parts, " + ") or "N''"

    @override
    def value(self, column: Column, value: Any) -> str:
        kind = column.type.kind
        if isinstance(value, int):
            return str(int(value))
        if type(value) is bytes:
            return f"0x{value.hex()}"
        if kind is Kind.DECIMAL and DECIMAL.fullmatch(value):
            return str(value)
        if kind is Kind.TEXT:
            return self.text(value)
        literal = with_exponent(value) if kind is Kind.FLOAT else self.text(value)
        return fill(column.storage.write, literal)

    @override
    def equals(self, stored: str, column: Column, value: Any) -> str:
        literal = self.value(column, value)
        if column.storage.match:
            literal = fill(column.storage.match, f"({literal})")
        return f"{stored} = {literal}"

    @override
    def equals_is_exact(self, column: Column) -> bool:
        return column.storage.exact and column.type.kind is not Kind.BINARY

    @override
    def is_exactly(self, stored: str, column: Column, value: Any) -> str:
        read = fill(column.storage.read, stored)
        if column.type.kind is Kind.BINARY:  # = ignores trailing zeros.
            return f"{read} = {self.value(column, value)} AND DATALENGTH({stored}) = {len(value)}"
        if column.type.zoned:  # = ignores the offset.
            return f"{read} = {fill(column.storage.read, self.value(column, value))}"
        text = read
        if column.type.kind is Kind.TEXT:
            text = f"CAST({stored} AS nvarchar(max))"
        if column.type.padded:
            text = f"RTRIM({text})"
        # = ignores trailing spaces in any collation, so both sides get an end mark.
        return f"{text} COLLATE Latin1_General_BIN2 + N'|' = {self.text(value + '|')}"


def _nchar(character: str) -> str:
    code = ord(character)
    if code <= 0xFFFF:
        return f"NCHAR({code})"
    # Whole, such a character is NULL unless the database's collation is an _SC one.
    high, low = divmod(code - 0x10000, 0x400)
    return f"COALESCE(NCHAR({code}), NCHAR({0xD800 + high}) + NCHAR({0xDC00 + low}))"
