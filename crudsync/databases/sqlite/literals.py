"""Values as SQLite's SQL."""

import math
import re
from decimal import Decimal
from typing import Any, override

from crudsync.databases.encoding import fill
from crudsync.databases.script.literals import Literals, joined, pieces
from crudsync.model.schema import Column

_AWKWARD = re.compile(r"([^ -~]{1,100})")  # char() takes at most 127 arguments.
_SAFE_FLOAT = re.compile(r"-?[0-9]{1,11}\.[0-9]{1,4}")
_LARGEST_SHIFT = 62


class SQLiteLiterals(Literals):
    """A value has the type that `apply` would send it as, whatever its column is declared as."""

    @override
    def text(self, text: str) -> str:
        return joined(pieces(text, _AWKWARD, _characters), " || ") or "''"

    @override
    def value(self, column: Column, value: Any) -> str:
        if column.storage.encode:
            [value] = column.storage.encode([value])
        if type(value) is str:
            return self.text(value)
        if type(value) is bytes:
            return f"x'{value.hex()}'"
        if type(value) is float:
            return exact_float(value)
        return str(int(value))

    @override
    def equals(self, stored: str, column: Column, value: Any) -> str:
        return f"{fill(column.storage.match or '{}', stored)} = {self.value(column, value)}"

    @override
    def equals_is_exact(self, column: Column) -> bool:
        return not column.storage.match  # Only a collation makes it otherwise.

    @override
    def is_exactly(self, stored: str, column: Column, value: Any) -> str:
        return f"{stored} COLLATE BINARY = {self.value(column, value)}"


def exact_float(number: float) -> str:
    """SQLite can read a long decimal one bit out, so that is written as exact arithmetic."""
    digits = repr(number)
    if _SAFE_FLOAT.fullmatch(digits):
        return digits
    if math.isinf(number):
        return digits.replace("inf", "9e999")
    places = -int(Decimal(digits).as_tuple().exponent)
    whole = int(Decimal(digits).scaleb(places))
    if abs(whole) < 2**53 and 0 < places <= 18:  # Both are exact as floats.
        return f"(CAST({whole} AS REAL) / {10**places})"
    fraction, exponent = math.frexp(number)
    expression = f"CAST({int(fraction * 2**53)} AS REAL)"
    operator = "*" if exponent > 53 else "/"
    for left in range(abs(exponent - 53), 0, -_LARGEST_SHIFT):
        expression += f" {operator} (1 << {min(left, _LARGEST_SHIFT)})"
    return f"({expression} /* {digits} */)"


def _characters(text: str) -> str:
    return f"char({', '.join(str(ord(character)) for character in text)})"
