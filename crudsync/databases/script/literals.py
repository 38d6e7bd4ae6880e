"""What the four databases share in writing names and values as SQL.

A literal is one line of printable ASCII. So no client's code page can alter it, and no line of it
can be taken for a client's command, such as GO.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

from crudsync.model.schema import Column

DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
"""A decimal that needs no quotes. NaN does."""
_UNFIT_FOR_A_COMMENT = re.compile(r"[^ -~]|\$(?=\()|\\")
MOST_OPERANDS = 50


class Literals(ABC):
    """How one database spells names and values. No method is given NULL."""

    @abstractmethod
    def text(self, text: str) -> str:
        """An expression for a text."""

    @abstractmethod
    def value(self, column: Column, value: Any) -> str:
        """An expression that stores this value in the column."""

    def equals(self, stored: str, column: Column, value: Any) -> str:
        """Compares a quoted column with a value as the database would, and so can use an index."""
        return f"{stored} = {self.value(column, value)}"

    @abstractmethod
    def equals_is_exact(self, column: Column) -> bool:
        """Whether `equals` tells apart any two values that the column can hold."""

    @abstractmethod
    def is_exactly(self, stored: str, column: Column, value: Any) -> str:
        """Compares a quoted column with a value, where `equals` is not exact."""


def quoted(text: str) -> str:
    """Text in single quotes. It must have nothing else that needs escaping."""
    return "'" + text.replace("'", "''") + "'"


def pieces(text: str, awkward: re.Pattern[str], escape: Callable[[str], str]) -> list[str]:
    """Expressions that add up to a text. `awkward` has one group, for what is to be escaped."""
    parts = enumerate(awkward.split(text))
    return [escape(part) if number % 2 else quoted(part) for number, part in parts if part]


def joined(operands: Sequence[str], operator: str) -> str:
    """Puts an operator between expressions. Many go in brackets, as parsers limit the depth."""
    while len(operands) > MOST_OPERANDS:
        groups = batched(operands, MOST_OPERANDS, strict=False)
        operands = [f"({operator.join(group)})" for group in groups]
    return operator.join(operands)


def with_exponent(number: float) -> str:
    """A float that is not taken for a decimal."""
    digits = repr(float(number))
    return digits if "e" in digits else f"{digits}e0"


def comment(text: str) -> str:
    """A comment of one line. sqlcmd looks for $(name) even there."""
    return f"-- {_UNFIT_FOR_A_COMMENT.sub(_spelled_out, text)}".rstrip()


def _spelled_out(match: re.Match[str]) -> str:
    return "/" if match[0] == "\\" else f"<U+{ord(match[0]):04X}>"
