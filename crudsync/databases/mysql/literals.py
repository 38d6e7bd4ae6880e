"""Values as the SQL of MySQL and MariaDB. The connection's character set must be utf8mb4."""

import re
from datetime import datetime
from typing import Any, override

from crudsync.databases.encoding import fill
from crudsync.databases.script.literals import DECIMAL, Literals, pieces, with_exponent
from crudsync.model.schema import Column
from crudsync.model.values import Kind

AWKWARD = re.compile(r"([^ -\[\]-~]+)")
"""With a backslash among these, it does not matter whether that is an escape."""

_IN_UTC = "+00:00"
_COMPARED_AS_BYTES = {Kind.TEXT, Kind.ENUM, Kind.JSON, Kind.OTHER}


class MySQLLiterals(Literals):
    """Escapes as hex."""

    @override
    def text(self, text: str) -> str:
        parts = pieces(text, AWKWARD, lambda part: f"_utf8mb4 x'{part.encode().hex()}'") or ["''"]
        return parts[0] if len(parts) == 1 else f"CONCAT({', '.join(parts)})"

    @override
    def value(self, column: Column, value: Any) -> str:
        kind, storage = column.type.kind, column.storage
        if isinstance(value, int):
            return str(int(value))
        if type(value) is bytes:
            return f"x'{value.hex()}'"
        if kind is Kind.FLOAT and storage.encode:
            return with_exponent(storage.encode([value])[0])
        if kind is Kind.DECIMAL and DECIMAL.fullmatch(value):
            return str(value)
        if is_instant(column, value):
            # The session keeps its zone, which defaults and triggers go by.
            utc = self.text(value.removesuffix(_IN_UTC))
            return f"CONVERT_TZ({utc}, '{_IN_UTC}', @@time_zone)"
        if kind is Kind.UUID or (storage.server_check == "spelling" and not column.type.zoned):
            return fill(storage.write, self.text(value))
        return self.text(value)

    @override
    def equals(self, stored: str, column: Column, value: Any) -> str:
        kind, literal = column.type.kind, self.value(column, value)
        if kind in (Kind.DATE, Kind.TIMESTAMP) and "-00" in value:  # A zero date would be refused.
            return f"CAST({stored} AS CHAR) LIKE {self.text(value + '%')}"
        if kind in (Kind.FLOAT, Kind.INTERVAL):
            literal = fill(column.storage.match or "{}", literal)
        return f"{stored} = {literal}"

    @override
    def equals_is_exact(self, column: Column) -> bool:
        return column.type.kind not in _COMPARED_AS_BYTES and not column.type.zoned

    @override
    def is_exactly(self, stored: str, column: Column, value: Any) -> str:
        if is_instant(column, value):
            return same_instant(stored, value)
        if column.type.zoned:
            return self.equals(stored, column, value)
        return f"CAST({fill(column.storage.read, stored)} AS BINARY) = {self.text(value)}"


def is_instant(column: Column, value: object) -> bool:
    """Whether this is a TIMESTAMP column's value in UTC, which its zero is not."""
    return bool(column.type.zoned) and type(value) is str and value.endswith(_IN_UTC)


def same_instant(expression: str, value: str) -> str:
    """Compares a time with an instant. The session's zone may have one time for two instants."""
    moment = datetime.fromisoformat(value)
    seconds = int(moment.replace(microsecond=0).timestamp())
    return f"UNIX_TIMESTAMP({expression}) = {seconds}.{moment.microsecond:06d}"
