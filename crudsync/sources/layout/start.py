"""Where a tab's data starts, and what its columns are called."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from crudsync.errors import InputError
from crudsync.model.sheets import (
    DATA_HEADER,
    FILE_HEADER,
    ROW_ID_PREFIX,
    STATUS_HEADER,
    Cell,
    Origin,
    fold,
    is_blank,
)
from crudsync.options import Options
from crudsync.sources.formats.book import Book, Grid, Header, Rows, Tab
from crudsync.sources.layout.header import HeaderFinder
from crudsync.sources.layout.ranges import WHOLE_TAB, Selection, Window
from crudsync.wording import counted

_OWN_HEADERS = ({STATUS_HEADER, "#Message"}, {FILE_HEADER, "#Row"}, {DATA_HEADER})
"""Those of a report, of a merged file, and of an exported list."""
_LONGEST_TITLE = 10
"""How many rows a person may have typed above such a header."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A tab that is not empty, and where its header and its action column are."""

    tab: Tab
    label: str
    table: str
    has_table: bool
    grid: Grid
    finder: HeaderFinder
    selection: Selection
    is_own: bool
    """crudsync wrote it. It has nothing but a header and data, whatever its source had."""
    header: Header
    """Under --headers, the first row of data."""
    header_cells: Sequence[Cell]
    """By position. In a text file, there are as many as a row should have."""
    is_headless: bool
    rows_above: Rows
    rows_below: Rows
    """The first of them."""
    action_position: int | None

    @property
    def names(self) -> list[str]:
        """The header of each column, by position."""
        return list(map(self.finder.name_in, self.header_cells))

    @property
    def window(self) -> Window:
        """The part of the tab that is read. A report has columns beside the range it came from."""
        return WHOLE_TAB if self.is_own else self.selection.window

    @property
    def is_export(self) -> bool:
        """Whether its cells will be compared with those that were exported."""
        return any(name.startswith(ROW_ID_PREFIX) for name in self.names)


def find_layout(
    book: Book,
    tab: Tab,
    table: str,
    columns: Sequence[str] | None,
    selection: Selection,
    options: Options,
) -> Layout | None:
    """Read a tab, and find its header. None if the tab is empty."""
    label, finder = book.label(tab), HeaderFinder(options, columns)
    grid = book.grid(tab, partial(_header_for_separator, finder, selection.window))
    top = grid.top()
    header = _own_header(top)
    is_own = header is not None
    is_headless = bool(options.headers) and not is_own
    is_placed = bool(options.range or options.headers) and not is_own
    window = WHOLE_TAB if is_own else selection.window
    if book.origin is Origin.TYPED and (window.top or is_headless):
        raise InputError(
            f"{label} names its own columns, so it takes no --headers, and a --range from row 1.",
            "--map gives a column another name.",
        )
    if is_placed:
        top = window.top_of(grid)
        header = finder.first_row(top)
    elif not is_own:
        # In Parquet and Avro, only the field names can be the header.
        header = finder.find_header(top[:1] if book.origin is Origin.TYPED else top)
    if header is None:
        _require_empty(grid, window, label, len(top))
        return None
    row = window.top + header.row
    cells = top[header.row][: grid.widths[row] if grid.widths else None]
    if is_headless:
        cells = _given_header(cells, window, finder, f"row {row + 1} of {label}", book.origin)
    return Layout(
        tab,
        label,
        table,
        has_table=columns is not None,
        grid=grid,
        finder=finder,
        selection=selection,
        is_own=is_own,
        header=Header(row, header.known_names),
        header_cells=cells,
        is_headless=is_headless,
        rows_above=top[: header.row],
        rows_below=top[header.row + (not is_headless) :],
        action_position=finder.action_position(label, cells),
    )


def is_own_file(book: Book) -> bool:
    """Whether a book is a report, an export or a merged file."""
    grids = (book.grid(tab, _own_header) for tab in book.tabs if tab.visible)
    return any(_own_header(grid.top()) for grid in grids)


def _own_header(rows: Rows) -> Header | None:
    """The header of a report, an export or a merged file, which has columns of crudsync's own."""
    filled = ((index, row) for index, row in enumerate(rows) if any(row))
    for index, row in islice(filled, _LONGEST_TITLE + 1):
        names = {cell for cell in row if type(cell) is str and cell[:1] == "#"}
        if not names:
            continue
        has_ids = any(name.startswith(ROW_ID_PREFIX) for name in names)
        if has_ids or any(names >= own for own in _OWN_HEADERS):
            return Header(index, len(row))
    return None


def _header_for_separator(finder: HeaderFinder, window: Window, rows: Rows) -> Header | None:
    """The header of a text file as one separator splits it, to score that separator by."""
    options = finder.options
    if not (options.range or options.headers):
        return finder.find_header(rows)
    own = _own_header(rows)
    if own:
        return own
    first = finder.first_row(list(map(window.masked, rows[window.rows])))
    if first is None:
        return None
    row = window.top + first.row
    if not options.headers:
        return Header(row, first.known_names)
    return Header(row - 1, 0) if row else None  # Where the header would be.


def _given_header(
    first: Sequence[Cell], window: Window, finder: HeaderFinder, where: str, origin: Origin
) -> Sequence[Cell]:
    """The names of --headers, by position. `first` is the first row of data."""
    given = finder.options.headers
    cells = first[window.left :]
    if len(given) > len(cells) and (origin is Origin.TEXT or window.right is not None):
        raise InputError(
            f"--headers names {counted(len(given), 'column')}, but {where} has {len(cells)}.",
            "Check the names, and any --range. --separator says what divides a text file's cells.",
        )
    same = sum(fold(finder.name_in(cell)) == fold(name) for cell, name in zip(cells, given) if name)
    if 2 * same > len(given):
        raise InputError(
            f"--headers is for a file with no header, but {where} has those names.",
            "Leave out --headers, or start --range on the next row.",
        )
    return [*[None] * window.left, *given, *[None] * (len(cells) - len(given))]


def _require_empty(grid: Grid, window: Window, label: str, searched: int) -> None:
    if grid.error:
        raise grid.error
    columns = [cells for at, cells in enumerate(grid.columns) if window.has_column(at)]
    if not all(is_blank(cell) for cells in columns for cell in set(cells[window.rows])):
        raise InputError(
            f"{label} has no header in its first {searched:,} rows.",
            "Say where it is with --range." if window == WHOLE_TAB else "Check --range.",
        )
