"""How much crudsync reads. Each limit is checked before the memory is spent."""

from crudsync.errors import InputError
from crudsync.model.sheets import column_letters

MAX_ROWS_PER_RUN = 5_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 50_000_000
"""In one sheet: the rectangle from A1 to the last row and the last column that hold anything."""
MAX_SPARSE_CELLS = 10_000_000
"""The same, for a sheet in which fewer than one cell in `SPARSE` holds anything."""
SPARSE = 20
MAX_UNPACKED_BYTES = 2_000_000_000
MAX_PACKING = 500
"""How many times its own size a file may unpack to, once that passes `SMALL_BYTES`."""
SMALL_BYTES = 100_000_000
MAX_FILES_IN_ZIP = 10_000
HEADER_ROWS = 1_000
"""How far down a header is looked for."""

_SPLIT = "Split it into smaller files."


class Allowance:
    """What a file may unpack to. The files inside a zip or gzip file all draw on its allowance."""

    def __init__(self, name: str, packed: int) -> None:
        self._name = name
        self._limit = min(MAX_UNPACKED_BYTES, max(SMALL_BYTES, packed * MAX_PACKING))
        self._spent = 0

    def check(self, unpacked: int, is_whole: bool = True) -> None:
        """Refuse a file that unpacks to this many bytes, or to more unless `is_whole`."""
        if unpacked > self._limit:
            raise InputError(
                f"{self._name} unpacks to {'' if is_whole else 'over '}{unpacked // 10**6:,} MB, "
                f"and the limit for a file of its size is {self._limit // 10**6:,} MB.",
                _SPLIT,
            )

    def spend(self, unpacked: int, is_whole: bool = True) -> None:
        """Add to what has been unpacked, and check the sum."""
        self._spent += unpacked
        self.check(self._spent, is_whole)


def check_repeated_text(name: str, size: int) -> None:
    """Refuse a file that stores text once for many cells, if their copies would be too large."""
    Allowance(name, MAX_UNPACKED_BYTES).check(size)


def check_rows(name: str, rows: int) -> None:
    """Refuse a file with too many rows in all its sheets."""
    if rows > MAX_ROWS_PER_RUN:
        raise InputError(
            f"{name} has more than {MAX_ROWS_PER_RUN:,} rows, which is the limit.", _SPLIT
        )


def check_extent(label: str, height: int, width: int, filled: int | None = None) -> None:
    """Refuse a sheet that is too large, or that a stray cell makes so."""
    area = height * width
    if filled is not None and area > max(MAX_SPARSE_CELLS, filled * SPARSE):
        raise InputError(
            f"{label} has a stray cell far from its data: it reaches to row {height:,} and "
            f"column {column_letters(width - 1)}, and is nearly all empty.",
            "Delete the rows below the data and the columns to its right, and save it again.",
        )
    check_rows(label, height - 1)
    for count, limit, what in (
        (width, MAX_COLUMNS, "columns"),
        (area, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{label} has more than {limit:,} {what}, which is the limit.", _SPLIT)
