"""References to cells: the range that a name stands for, and formulas that sum the rows above.

Rows and columns are counted from 0.
"""

import re
import struct
from collections.abc import Iterable
from typing import NamedTuple

from crudsync.sources.formats.book import Area, NamedArea
from crudsync.sources.limits import MAX_COLUMNS

_LAST_ROW = 1_048_575
_RANGE = re.compile(r"([A-Z]{1,3})?(\d{1,9})?(?::([A-Z]{1,3})?(\d{1,9})?)?")
_ON_SHEET = re.compile(r"(?:'((?:[^']|'')+)'|([^'!]+))!([^!]+)")

SUM = r"(?:SUM\(|SUBTOTAL\(\d+[,;]|AGGREGATE\(\d+[,;]\d[,;])"
"""A call that sums, up to its range."""
_SUM_OF_RANGE = re.compile(SUM + r"([A-Z]{1,3}\d{1,9}:[A-Z]{1,3}\d{1,9})")
_SUM_OF_TABLE = re.compile(SUM + r"([\w.]*)\[(?!@|\[#THISROW)")
_SUM_OF_CELLS = re.compile(r"\+?(?:SUM\()?((?:[A-Z]{1,3}\d{1,9}[+,;])++[A-Z]{1,3}\d{1,9})\)?")


def column_number(letters: str) -> int:
    """The position of a column: A is 0, and AA is 26."""
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def area_of(reference: str) -> Area | None:
    """The range that A1:B4, $A:$B, 2:4 or A1 stands for. None for anything else."""
    found = _RANGE.fullmatch(reference.replace("$", "").upper())
    if not found or not found[0].strip(":"):
        return None
    left, top, right, bottom = found.groups()
    if ":" not in reference:
        right, bottom = left, top
    area = Area(
        int(top or 1) - 1,
        column_number(left or "A"),
        int(bottom) - 1 if bottom else _LAST_ROW,
        column_number(right) if right else MAX_COLUMNS - 1,
    )
    return area if 0 <= area.top <= area.bottom and area.left <= area.right else None


def split_sheet(reference: str) -> tuple[str, str]:
    """The sheet and the range in 'My sheet'!A1:B4. Both are "" for anything else."""
    found = _ON_SHEET.fullmatch(reference)
    if not found:
        return "", ""
    return found[2] or found[1].replace("''", "'"), found[3]


def sums_above(formula: str, row: int, column: int, names: Iterable[NamedArea] = ()) -> bool:
    """Whether the formula in this cell adds up cells above it in its own column.

    A running total does not count, as it takes in its own row or another column.
    """
    formula = formula.replace("$", "").replace(" ", "").upper()
    cells = _SUM_OF_CELLS.fullmatch(formula)
    if cells:
        return all(is_above(area_of(cell), row, column) for cell in re.split("[+,;]", cells[1]))
    if any(is_above(area_of(found), row, column) for found in _SUM_OF_RANGE.findall(formula)):
        return True
    summed = _SUM_OF_TABLE.findall(formula)
    return any(
        table.area.bottom - table.totals_rows < row
        and table.area.left <= column <= table.area.right
        for table in names
        if table.is_table and ("" in summed or table.name.upper() in summed)
    )


def is_above(area: Area | None, row: int, column: int) -> bool:
    """Whether a range lies above this cell, and in its column alone."""
    return area is not None and area.left == column == area.right and area.bottom < row


class Tokens(NamedTuple):
    """How a binary workbook stores formulas. See [MS-XLS] 2.5.198 and [MS-XLSB] 2.5.97."""

    area_layout: str
    height: int
    width: int

    def area(self, data: bytes, offset: int, row: int = 0, column: int = 0) -> Area:
        """The range at an offset. In a shared formula, it is relative to a row and a column."""
        top, bottom, left, right = struct.unpack_from(self.area_layout, data, offset)
        # The top two bits of a column say whether the row and the column are relative.
        return Area(
            (top + row * (left >> 15)) % self.height,
            (left + column * (left >> 14 & 1)) % self.width,
            (bottom + row * (right >> 15)) % self.height,
            (right + column * (right >> 14 & 1)) % self.width,
        )

    def sums_above(self, data: bytes, offset: int, row: int, column: int) -> bool:
        """Whether the formula at an offset begins with a SUM or SUBTOTAL of the cells above."""
        if data.startswith(b"\x1e", offset):  # The first argument of SUBTOTAL.
            offset += 3
        if not _AREA_TOKEN.match(data, offset):
            return False
        if not _SUM_TOKEN.match(data, offset + 1 + struct.calcsize(self.area_layout)):
            return False
        is_shared = data[offset] & 0x08
        origin = (row, column) if is_shared else (0, 0)
        return is_above(self.area(data, offset + 1, *origin), row, column)


_AREA_TOKEN = re.compile(rb"[\x25\x45\x65\x2d\x4d\x6d]")
_SUM_TOKEN = re.compile(rb"\x19\x10|[\x22\x42\x62].(?:\x04\x00|\x58\x01)", re.DOTALL)
XLS_TOKENS = Tokens("<4H", 65_536, 256)
XLSB_TOKENS = Tokens("<IIHH", _LAST_ROW + 1, MAX_COLUMNS)
