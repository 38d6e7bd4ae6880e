"""Builds a grid from cells that come one by one, as an XML or HTML parser gives them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from crudsync.errors import InputError
from crudsync.model.sheets import Cell
from crudsync.sources.formats.book import Area, FindHeader, Grid
from crudsync.sources.limits import check_extent


def count_of(text: str | int) -> int:
    """A count or a position that an attribute gives."""
    count = int(text)
    if not 0 <= count < 2**32:
        raise ValueError("a count of rows or cells is impossible")
    return count


@dataclass
class GridBuilder:
    """Collects the cells of one sheet, and stops doing so once it is too large."""

    label: str
    rows: list[list[Cell]] = field(default_factory=list)
    row: list[Cell] = field(default_factory=list)
    number: int = 0
    """Of the row being read, from 0. Empty rows and cells are only counted, until data follows."""
    column: int = 0
    width: int = 0
    filled: int = 0
    hidden: set[int] = field(default_factory=set)
    merged: list[Area] = field(default_factory=list)
    sums: dict[int, int] = field(default_factory=dict)
    column_styles: list[str] = field(default_factory=list)
    error: InputError | None = None

    def add_cell(self, cell: Cell, repeats: int) -> None:
        """Add a run of equal cells to the current row."""
        if cell is not None and self._fits(self.number + 1, self.column + repeats):
            self.row += [None] * (self.column - len(self.row)) + [cell] * repeats
            self.filled += repeats
        self.column += repeats

    def column_style(self) -> str:
        """The style of the column that the next cell is in."""
        return self.column_styles[self.column] if self.column < len(self.column_styles) else ""

    def merge(self, height: int, width: int) -> None:
        """Record that the next cell spans this many rows and columns."""
        bottom, right = self.number + height - 1, self.column + width - 1
        self.merged.append(Area(self.number, self.column, bottom, right))

    def end_row(self, repeats: int, hidden: bool) -> None:
        """Add the current row this many times, and begin the next."""
        if self.row:
            self.filled += len(self.row) * (repeats - 1)
            if self._fits(self.number + repeats, len(self.row)):
                self.rows += [[]] * (self.number - len(self.rows)) + [self.row] * repeats
                if hidden:
                    self.hidden.update(range(self.number, self.number + repeats))
        self.row, self.column = [], 0
        self.number += repeats

    def _fits(self, height: int, width: int) -> bool:
        if self.error:
            return False
        # Steady growth, a row at a time, is checked only every 1,000 rows.
        if width > self.width or height > len(self.rows) + 1 or height % 1000 == 0:
            self.width = max(self.width, width)
            try:
                check_extent(self.label, height, self.width, self.filled)
            except InputError as error:
                self.error = error
        return not self.error

    def grid(self, find_header: FindHeader) -> Grid:
        """The cells that were collected."""
        if not self.error:
            check_extent(self.label, len(self.rows), self.width, self.filled)
        columns: list[Sequence[Cell]] = list(zip_longest(*self.rows))
        return Grid(columns, self.hidden, self.merged, error=self.error, sums=self.sums)
