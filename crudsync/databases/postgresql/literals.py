"""Names and values as PostgreSQL's SQL.

A value is mostly a literal without a type, which takes that of its column. A cast could cut it.
"""

import re
from typing import Any, override

from crudsync.databases.encoding import fill
from crudsync.databases.script.literals import DECIMAL, Literals, quoted
from crudsync.model.schema import Column
from crudsync.model.values import Kind

BLOCK_QUOTE = "$crudsync$"
"""Surrounds the statements of a DO block, so nothing in them may spell it."""

_AWKWARD = re.compile(r"[^ -~]|\\|\$(?=crudsync)")
_SHORT_ESCAPES = {"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
_QUOTED_NAME = re.compile(r'"(?:[^"]|"")*"')
_COMPARED_AS_TEXT = {Kind.ENUM, Kind.INTERVAL, Kind.JSON, Kind.XML, Kind.OTHER}


class PostgreSQLLiterals(Literals):
    """Escapes with E'...', which means the same whatever standard_conforming_strings is."""

    @override
    def text(self, text: str) -> str:
        if not _AWKWARD.search(text):
            return quoted(text)
        return f"E{quoted(_AWKWARD.sub(_escape, text))}"

    @override
    def value(self, column: Column, value: Any) -> str:
        if type(value) is bool:
            return "TRUE" if value else "FALSE"
        if type(value) is int:
            return str(value)
        if type(value) is bytes:
            return f"decode('{value.hex()}', 'hex')"
        if column.type.kind is Kind.DECIMAL and DECIMAL.fullmatch(value):
            is_money = column.storage.write != "{}"  # From text, it would go by the locale.
            return fill(column.storage.write, f"({value})") if is_money else str(value)
        return self.text(str(value))

    @override
    def equals(self, stored: str, column: Column, value: Any) -> str:
        template = with_escaped_names(column.storage.match or "{}")
        return f"{stored} = {fill(template, self.value(column, value))}"

    @override
    def equals_is_exact(self, column: Column) -> bool:
        return column.storage.exact and column.type.kind not in _COMPARED_AS_TEXT

    @override
    def is_exactly(self, stored: str, column: Column, value: Any) -> str:
        return f'{fill(column.storage.read, stored)} COLLATE "C" = {self.text(value)}'


def with_escaped_names(sql: str) -> str:
    """Rewrites the awkward names in some SQL that has no literals, such as a type."""
    return _QUOTED_NAME.sub(_escaped_name, sql)


def _escaped_name(name: re.Match[str]) -> str:
    if not _AWKWARD.search(name[0]):
        return name[0]
    return "U&" + _AWKWARD.sub(lambda match: f"\\+{ord(match[0]):06X}", name[0])


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if code > 0xFFFF:
        return f"\\U{code:08X}"
    return _SHORT_ESCAPES.get(match[0], f"\\u{code:04X}")
