"""Where on a tab the data is to be looked for: all over it, or in what --range names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crudsync.errors import InputError
from crudsync.model.sheets import Cell
from crudsync.sources.formats.book import Book, Grid, Rows
from crudsync.sources.formats.references import column_number
from crudsync.sources.limits import HEADER_ROWS, MAX_COLUMNS
from crudsync.wording import some_of

_CORNER = r"\$?([A-Z]{1,3})?\$?([1-9][0-9]{0,8})?"
_ADDRESS = re.compile(rf"(?:(.+)!)?{_CORNER}:{_CORNER}", re.IGNORECASE | re.ASCII)
_FORMS = "Write it like A5:F200, or like A5: for all that is below and to the right."


class Window(NamedTuple):
    """Part of a tab, counted from 0, with both ends in it. None is as far as the tab goes."""

    top: int = 0
    left: int = 0
    bottom: int | None = None
    right: int | None = None

    @property
    def rows(self) -> slice:
        """Its rows, to cut from a column."""
        return slice(self.top, None if self.bottom is None else self.bottom + 1)

    def has_column(self, position: int) -> bool:
        """Whether a column passes through it."""
        return self.left <= position and (self.right is None or position <= self.right)

    def masked(self, row: Sequence[Cell]) -> Sequence[Cell]:
        """A row without the cells beside the window. The others keep their positions."""
        end = None if self.right is None else self.right + 1
        return [*[None] * self.left, *row[self.left : end]]

    def top_of(self, grid: Grid) -> Rows:
        """Its first rows, among which the header is looked for."""
        if self == WHOLE_TAB:
            return grid.top()
        end = self.top + HEADER_ROWS
        if self.bottom is not None:
            end = min(end, self.bottom + 1)
        return list(map(self.masked, zip(*(cells[self.top : end] for cells in grid.columns))))


WHOLE_TAB = Window()


class Selection(NamedTuple):
    """What --range asks for."""

    window: Window = WHOLE_TAB
    sheet: str | None = None
    ends_at_last_row: bool = False
    """The user has given the last row by its number, and so has said that it is data."""


def select(option: str | None, book: Book) -> Selection:
    """Reads --range: an address, or the name of one of a file's tables and ranges."""
    if option is None:
        return Selection()
    address = _ADDRESS.fullmatch(option.strip())
    if address:
        return _by_address(option, *address.groups())
    sheet, _, name = option.strip().rpartition("!")
    areas = [(tab.name or "", area) for tab in book.tabs for area in book.named_areas(tab)]
    found = {
        tab: named.area
        for tab, named in areas
        if named.name.casefold() == name.casefold()
        if _unquoted(sheet).casefold() in ("", tab.casefold())
    }
    if not found:
        names = some_of([named.name for _, named in areas], 10)
        raise InputError(
            f"--range {option} is not an address, and {book.source.name} has no table or range"
            " of that name.",
            f"It has: {names}." if names else _FORMS,
        )
    first, *others = found
    if others:
        raise InputError(
            f"{book.source.name} has a range called {name} on each of {some_of(list(found))}.",
            f'Say which, as in --range "{first}!{name}".',
        )
    return Selection(Window(*found[first]), first)


def _by_address(option: str, sheet: str | None, *corners: str | None) -> Selection:
    left, top, right, bottom = corners
    window = Window(
        int(top or 1) - 1,
        column_number((left or "A").upper()),
        int(bottom) - 1 if bottom else None,
        column_number(right.upper()) if right else None,
    )
    ends_above = window.bottom is not None and window.bottom < window.top
    if ends_above or not window.has_column(window.left):
        raise InputError(f"--range {option} ends before it begins.", _FORMS)
    if not (left or top) or window.left >= MAX_COLUMNS:
        raise InputError(f"--range {option} does not begin at a cell.", _FORMS)
    return Selection(window, _unquoted(sheet) if sheet else None, ends_at_last_row=bool(bottom))


def _unquoted(sheet: str) -> str:
    if sheet.startswith("'") and sheet.endswith("'"):
        return sheet[1:-1].replace("''", "'")
    return sheet
