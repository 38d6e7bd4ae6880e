"""What every reader returns: a book of tabs, each a grid of cells."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple, override

from crudsync.errors import InputError
from crudsync.libraries import library_error
from crudsync.model.sheets import BadCell, Cell, Origin, Sheet, Source, column_letters, sheet_label
from crudsync.options import Options
from crudsync.sources.limits import HEADER_ROWS

_INTERNAL_PREFIX = "_crudsync"
"""Begins the names of the sheets that `export` keeps for itself."""

_LONGEST_NAME = 128
"""Of a sheet in a zip, so that it fits the journal in any database's count of characters."""

type Rows = Sequence[Sequence[Cell]]

NO_RESULT = BadCell(
    "=…",
    "The formula has no stored result.",
    "Open the file in Excel, let it calculate, and save it.",
)


class Header(NamedTuple):
    """The row that holds a sheet's column names, counted from 0."""

    row: int
    known_names: int
    """How many of the row's cells are names that were expected."""


type FindHeader = Callable[[Rows], Header | None]


class Area(NamedTuple):
    """A range of cells, counted from 0, with both ends in it."""

    top: int
    left: int
    bottom: int
    right: int

    @override
    def __str__(self) -> str:
        first, last = column_letters(self.left), column_letters(self.right)
        return f"{first}{self.top + 1}:{last}{self.bottom + 1}"


class NamedArea(NamedTuple):
    """An Excel table or a named range."""

    name: str
    area: Area
    """With a table's header and totals rows. It may reach far past the last cell in use."""
    is_table: bool = False
    header_rows: int = 1
    totals_rows: int = 0


@dataclass(slots=True)
class Grid:
    """The cells from A1 on, in columns of one length."""

    columns: list[Sequence[Cell]]
    hidden_rows: Collection[int] = ()
    merged: Sequence[Area] = ()
    separator: str | None = None
    widths: Sequence[int] = ()
    """How many cells each row of a text file has, if they differ."""
    error: InputError | None = None
    """Why the sheet cannot be used. The columns then hold only its top, to judge it by."""
    sums: Mapping[int, int] = field(default_factory=dict)
    """The rows with a formula that adds up the cells above it, each with that cell's column."""
    notes: list[str] = field(default_factory=list)
    """What the reader passed over, for the summary."""

    def top(self) -> Rows:
        """The first rows, among which the header is looked for."""
        return list(islice(zip(*self.columns), HEADER_ROWS))

    def put(self, row: int, column: int, cell: Cell) -> None:
        """Replace a cell. The grid must reach that far."""
        cells = self.columns[column]
        if not isinstance(cells, list):
            cells = self.columns[column] = list(cells)
        cells[row] = cell

    def put_all(self, cells: Sequence[tuple[int, int, Cell]]) -> None:
        """Set the cells at these rows and columns, growing to reach them."""
        old_height = len(self.columns[0]) if self.columns else 0
        height = max((row + 1 for row, _, _ in cells), default=0)
        if height > old_height:
            blanks = [None] * (height - old_height)
            self.columns = [[*column, *blanks] for column in self.columns]
        for row, column, cell in cells:
            while len(self.columns) <= column:
                self.columns.append((None,) * max(height, old_height))
            self.put(row, column, cell)


@dataclass(slots=True)
class Tab:
    """A sheet of a file, whose cells are read on demand."""

    name: str | None
    """None in a format without sheets."""
    read: Callable[[FindHeader], Grid]
    """A text file needs its header found, to tell which separator it uses."""
    visible: bool = True
    named_areas: Callable[[], Sequence[NamedArea]] = tuple

    @property
    def is_internal(self) -> bool:
        """Whether crudsync wrote this sheet for its own use."""
        return (self.name or "").lower().startswith(_INTERNAL_PREFIX)


class SheetChoice(NamedTuple):
    """What one `--sheet` option names. `tab` is None if the book has no such sheet."""

    tab: Tab | None
    table: str | None


@dataclass(slots=True)
class Book:
    """An opened file. A format without sheets has one tab."""

    source: Source
    origin: Origin
    tabs: list[Tab]
    member: str | None = None
    """Its name in the zip file that it came from."""

    def label(self, tab: Tab) -> str:
        """The file and the sheet, for messages."""
        return sheet_label(self.source, tab.name)

    def as_sheet_of(self, source: Source, sheet: Sheet) -> Sheet:
        """A sheet of this book as part of the fetched file, since a zip is applied as one file."""
        if self.member is None:
            return sheet
        name = self.member if sheet.name is None else f"{self.member}/{sheet.name}"
        return replace(sheet, source=source, name=name[-_LONGEST_NAME:])

    def narrowed(self, options: Options) -> Options:
        """The options without any `--sheet` that is meant for another file of the same zip."""
        if self.member is None:
            return options
        own = [option for option in options.sheet if self.resolve_sheet_option(option).tab]
        return replace(options, sheet=own)

    def grid(self, tab: Tab, find_header: FindHeader = lambda rows: None) -> Grid:
        """Read the cells of a tab."""
        with reading(self.label(tab)):
            return tab.read(find_header)

    def named_areas(self, tab: Tab) -> Sequence[NamedArea]:
        """The Excel tables and the named ranges on a tab."""
        with reading(self.label(tab)):
            return tab.named_areas()

    def preload(self, tab: Tab) -> None:
        """Read a workbook's sheet now. An error waits until the sheet is asked for."""
        try:
            grid = self.grid(tab)
        except InputError as error:
            tab.read = partial(_raise, error)
        else:
            tab.read = lambda find_header: grid

    def hidden_sheet(self, name: str) -> Rows | None:
        """The rows of the sheet of this name, visible or not."""
        for tab in self.tabs:
            if tab.name == name:
                grid = self.grid(tab)
                if grid.error:
                    raise grid.error
                return list(zip(*grid.columns))
        return None

    def default_table(self, tab: Tab) -> str:
        """The table that a tab is for, unless an option says: its name, or its file's stem."""
        if tab.name is not None:
            return tab.name.strip()
        path = self.source.name.replace("\\", "/")
        if "://" in path:
            path = path.partition("?")[0]
        return PurePosixPath(re.sub(r"(?i)\.gz$", "", path)).stem

    def resolve_sheet_option(self, option: str) -> SheetChoice:
        """Find the tab and the table that `--sheet NAME` or `--sheet NAME=TABLE` means."""
        tab = self._find_tab(option)  # A sheet's own name may contain "=".
        if tab or "=" not in option:
            return SheetChoice(tab, None)
        name, _, table = option.rpartition("=")
        return SheetChoice(self._find_tab(name), table.strip() or None)

    def _find_tab(self, name: str) -> Tab | None:
        tabs = [tab for tab in self.tabs if not tab.is_internal]
        for tab in tabs:
            if (tab.name or self.member) == name:
                return tab
        # SSIS and OLE DB spell a sheet Sheet1$, [Sheet1$] or 'My sheet$'.
        for spelling in (name.strip(), name.strip("[]'\" ").removesuffix("$").strip()):
            for tab in tabs:
                if self.default_table(tab).casefold() == spelling.casefold():
                    return tab
        return None


def _raise(error: InputError, find_header: FindHeader) -> Grid:
    raise error


def error_cell(shown: str) -> BadCell:
    """A cell that holds a spreadsheet's error, such as #N/A."""
    return BadCell(shown, f"The cell holds the error {shown}.", "Correct it or clear it.")


def early_date(shown: object) -> BadCell:
    """A date cell from before March 1900, which cannot be trusted."""
    return BadCell(
        str(shown),
        "Spreadsheet programs disagree about date cells before March 1900.",
        "Type the date as text, with an apostrophe in front: '1900-01-01.",
    )


def password_error(name: str) -> InputError:
    """The error for an encrypted file."""
    return InputError(f"{name} is protected by a password.", "Save a copy without the password.")


def doctype_error(name: str) -> InputError:
    """The error for XML that could declare entities, which may expand without end or name files."""
    return InputError(
        f"{name} has an XML DOCTYPE or entities, which no spreadsheet needs.",
        "Ask for a new copy, saved as xlsx or CSV.",
    )


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Report whatever a parser raises as a damaged file."""
    try:
        yield
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except ImportError as error:  # A parser may import more as it reads.
        raise library_error(error, f"Reading {label}") from error
    except MemoryError:
        raise InputError(f"{label} is damaged, or too large for the memory there is.") from None
    except BaseException as error:  # A panic in calamine is not an Exception.
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{label} is damaged or cut short, and cannot be read ({detail}).",
            "Save it again, or ask for a new copy.",
        ) from error
