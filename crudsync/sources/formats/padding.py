"""Number formats that show leading zeros, such as 00000 and 000-00-0000.

openpyxl gives a format's code, but cannot apply it. None of the built-in formats pads.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from crudsync.model.sheets import Cell, PaddedNumber, as_excel_shows

DURATION_FORMAT = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)
# Quoted text, a [condition], an escaped or spacing character, or any other character.
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_AT_MOST = re.compile(r"\[<=(\d+)\]")
_PLAIN_LITERALS = frozenset(" -+()/:$€£'")


@dataclass(frozen=True, slots=True)
class Padding:
    """A number format that pads with zeros."""

    slots: tuple[int | str, ...]
    """From left to right: text, or 1 for a digit that is always shown and 0 for an optional one."""
    decimals: int = 0
    suffix: str = ""
    small_format: Padding | None = None
    """Another format for numbers up to `small_limit`, as in [<=99999]00000;00000-0000."""
    small_limit: int = 0

    def apply(self, cell: Cell) -> Cell:
        """Turn a number into a `PaddedNumber`, and leave any other cell as it is."""
        if isinstance(cell, bool) or not isinstance(cell, int | float) or not abs(cell) < 1e15:
            return cell
        if self.small_format and cell <= self.small_limit:
            return self.small_format.apply(cell)
        digits = f"{abs(cell):.{self.decimals}f}"
        if float(digits) != as_excel_shows(abs(cell)):
            return cell  # The format hides digits, and they must not be lost.
        whole, point, fraction = digits.partition(".")
        first_digit = next(index for index, slot in enumerate(self.slots) if isinstance(slot, int))
        shown = ""
        for index, slot in reversed(list(enumerate(self.slots))):
            if isinstance(slot, str):
                shown = slot + shown
            else:
                # The leftmost digit slot takes all the digits that are left.
                taken = whole if index == first_digit else whole[-1:]
                shown = (taken or "0" * slot) + shown
                whole = whole[:-1]
        sign = "-" if cell < 0 else ""
        return PaddedNumber(cell, sign + shown + point + fraction + self.suffix)


@lru_cache(maxsize=1024)
def padding_of(code: str) -> Padding | None:
    """How an Excel format code pads a number, if it does."""
    if code.count("0") < 2:
        return None
    tokens = [*_TOKEN.findall(code), ";"]
    end = tokens.index(";")
    first = _parse_section(tokens[:end])
    limit = _AT_MOST.match(code)
    if first and limit:
        second = _parse_section(tokens[end + 1 : -1])
        if second:
            return replace(second, small_format=first, small_limit=int(limit[1]))
    return first


def _parse_section(tokens: list[str]) -> Padding | None:
    """Read one of the parts that semicolons divide a format code into."""
    slots: list[int | str] = []
    decimals, suffix, after_point = 0, "", False
    for token in tokens:
        if token[0] in "[_*":
            continue  # A colour, a locale or spacing.
        if token == ".":
            after_point = True
        elif token in ("0", "#"):
            if after_point:
                decimals += 1
            else:
                slots.append(int(token == "0"))
        elif token[0] in '"\\' or token in _PLAIN_LITERALS:
            text = token[1:] if token[0] == "\\" else token.strip('"')
            if after_point:
                suffix += text
            else:
                slots.append(text)
        else:
            return None  # A date, a percentage, an exponent or thousands.
    if slots.count(1) > 1:
        return Padding(tuple(slots), decimals, suffix)
    return None
