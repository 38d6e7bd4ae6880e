"""The rows under a header: which are empty, what each one's action is, and which cannot run."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

from crudsync.convert.cells import quoted
from crudsync.errors import InputError
from crudsync.model.masking import MASK, holds_credential
from crudsync.model.results import Action, Problem
from crudsync.model.sheets import BadCell, Cell, column_letters, is_blank
from crudsync.model.values import Kind
from crudsync.sources.formats.book import Area, Grid
from crudsync.sources.layout.header import HeaderFinder, shown_text
from crudsync.sources.layout.ranges import Window

SAMPLE_ROWS = 50
"""How many of the first rows stand for all, when a guard asks what a column is like."""


@dataclass(slots=True)
class Body:
    """The rows under a header that are not empty, held by column."""

    top: int
    """The header's row, from 0. Under --headers, the first row of data."""
    rows: Sequence[int]
    """The number that Excel shows for each row."""
    columns: dict[int, Sequence[Cell]]
    """By position. A column with no header and no data is not here."""
    names: dict[int, str]
    """The header of each column."""
    widths: Sequence[int] = ()
    """As in the grid."""
    action_position: int | None = None
    """The column that gives each row its action, unless --action gives all of them one."""
    action_of: Callable[[Cell], Action | None] = lambda cell: None
    any_masked: bool = False
    """--mask is given. Which headers it means is not known until the sheet has its table."""
    cut_from_end: int = 0
    """How many rows have been dropped there. --skip-last would have to count them."""
    problems: dict[int, Problem] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)

    def filled(self, index: int) -> dict[int, Cell]:
        """A row's cells that are not blank, by position."""
        return {
            at: cells[index] for at, cells in self.columns.items() if not is_blank(cells[index])
        }

    def is_masked(self, position: int) -> bool:
        """Whether no message may quote a column's cells."""
        return self.any_masked or holds_credential(self.names[position], Kind.TEXT)

    def quoted(self, position: int, cell: Cell) -> str:
        """A cell of a column, for a message."""
        return MASK if self.is_masked(position) else quoted(cell)

    def follows_gap(self, index: int) -> bool:
        """Whether an empty row comes between this one and the one before."""
        return self.rows[index] - self.rows[index - 1] > 1

    def is_short(self, index: int) -> bool:
        """Whether a line of a text file has no separator, while the header has."""
        return bool(self.widths) and self.widths[self.rows[index] - 1] == 1 < self.widths[self.top]

    def has_own_action(self, index: int) -> bool:
        """Whether the action column names an action for this row."""
        position = self.action_position
        return position is not None and bool(self.action_of(self.columns[position][index]))

    def does_nothing(self, index: int) -> bool:
        """Whether this row's cell in the action column is blank."""
        position = self.action_position
        return position is not None and is_blank(self.columns[position][index])

    def cut(self, count: int) -> None:
        """Drops so many rows from the end."""
        self.cut_from_end += count
        self.keep(slice(len(self.rows) - count))

    def keep(self, part: slice) -> None:
        """Drops the other rows, and any column without a header that only they filled."""
        self.rows = self.rows[part]
        columns = {position: cells[part] for position, cells in self.columns.items()}
        self.columns = _used(columns, self.names)
        self.names = {position: self.names[position] for position in self.columns}


def body_in(grid: Grid, window: Window, top: int, names: Sequence[str]) -> Body:
    """Cut out the rows of a window, without empty rows and unused columns."""
    columns = {
        position: cells[window.rows]
        for position, cells in enumerate(grid.columns)
        if window.has_column(position)
    }
    rows: Sequence[int] = range(1, len(grid.columns[0]) + 1)[window.rows]
    empty = _empty_rows(list(columns.values()))
    by_position = dict(enumerate(names))
    kept = _used({at: cells for at, cells in columns.items() if at < len(names)}, by_position)
    if empty:
        wanted = [True] * len(rows)
        for index in empty:
            wanted[index] = False
        rows = list(compress(rows, wanted))
        kept = {position: list(compress(cells, wanted)) for position, cells in kept.items()}
    return Body(top, rows, kept, {position: names[position] for position in kept}, grid.widths)


def fill_down(body: Body, positions: Collection[int], grid: Grid) -> None:
    """Give each blank cell of these columns the value above it. A merged range has one value."""
    first_row = body.rows[0] if body.rows else 0
    for position in positions:
        cells = body.columns[position] = list(body.columns[position])
        for area in grid.merged:
            if area.left <= position <= area.right and area.top + 1 >= first_row:
                first, end = _rows_of(body, area)
                cells[first:end] = [grid.columns[area.left][area.top]] * (end - first)
        for index in range(1, len(cells)):
            if is_blank(cells[index]):
                cells[index] = cells[index - 1]


def read_actions(body: Body, position: int, finder: HeaderFinder) -> list[Action | None]:
    """Read each row's action from the action column. An unknown word fails its row."""
    words = body.columns[position]
    meaning = {word: finder.action_of(word) for word in set(words)}
    unknown = {word for word, action in meaning.items() if not action and not is_blank(word)}
    if unknown:
        for index, word in enumerate(words):
            if word in unknown:
                cell = f"{column_letters(position)}{body.rows[index]}"
                body.problems.setdefault(index, _unknown_action(word, cell))
    return list(map(meaning.__getitem__, words))


def check_action_option(label: str, name: str, words: Sequence[Cell], finder: HeaderFinder) -> None:
    """Refuse an `--action` that contradicts the sheet's own action column."""
    action = finder.options.action
    if not _all_blank(words) and set(map(finder.action_of, set(words))) != {action}:
        raise InputError(
            f"{label} has an action column, {name}, which does not say {action} in every row.",
            f"Leave out --action to follow that column, or add --ignore {name} to overrule it.",
        )


def fail_repeated_headers(body: Body, header: Sequence[Cell]) -> None:
    """Fail the rows that repeat the header, as in files that were joined end to end."""
    named = [column for column in body.columns if not is_blank(header[column])]
    if len(named) < 2 or header[named[-1]] not in body.columns[named[-1]]:
        return
    for index in range(len(body.rows)):
        if all(body.columns[column][index] == header[column] for column in named):
            body.problems[index] = Problem("The row repeats the header.", "Delete it.")


def handle_hidden_rows(
    body: Body, grid: Grid, actions: Sequence[Action | None] | None, hidden: str | None
) -> None:
    """Fail the hidden rows that would do something, or skip them, as `--hidden` says.

    `actions` is None for a sheet without an action column, where every row does something.
    """
    if not grid.hidden_rows or hidden == "include":
        return
    problem = Problem(
        "The row is hidden or filtered out.",
        "Use --hidden include to apply such rows, or --hidden skip to leave them out.",
    )
    for index, number in enumerate(body.rows):
        if number - 1 not in grid.hidden_rows:
            continue
        if actions is None or actions[index] or index in body.problems:
            if hidden == "skip":
                body.problems.pop(index, None)
                body.left_out[index] = "Hidden."
            else:
                body.problems.setdefault(index, problem)


def _used(
    columns: Mapping[int, Sequence[Cell]], names: Mapping[int, str]
) -> dict[int, Sequence[Cell]]:
    return {at: cells for at, cells in columns.items() if names[at] or not _all_blank(cells)}


def _all_blank(cells: Sequence[Cell]) -> bool:
    # A column with data nearly always shows it in its first cells.
    return all(map(is_blank, cells[:10])) and all(map(is_blank, set(cells)))


def _empty_rows(columns: Sequence[Sequence[Cell]]) -> Sequence[int]:
    """The indexes of the rows that are blank in every column. Each column narrows the search."""
    if set(map(type, columns[0])) == {str} and all(map(str.strip, columns[0])):  # type: ignore[arg-type]
        return ()  # The usual sheet, with an action in every row.
    empty: Sequence[int] = range(len(columns[0]))
    for cells in columns:
        empty = [
            index
            for index in empty
            # `is_blank`, without the cost of a call for each cell.
            if (cell := cells[index]) is None or (type(cell) is str and not cell.strip())
        ]
    return empty


def fail_wide_rows(body: Body, grid: Grid, width: int, window: Window) -> None:
    """Fail the lines of a text file that have more cells than its header."""
    if width >= len(grid.columns):
        return
    widths = grid.widths or [len(grid.columns)] * len(grid.columns[0])
    for index, number in enumerate(body.rows):
        # Beside a range, only a cell that touches the data may have spilled out of it.
        is_apart = not window.has_column(width) and is_blank(grid.columns[width][number - 1])
        if widths[number - 1] > width and not is_apart:
            body.problems[index] = Problem(
                f"The row has {widths[number - 1]} cells, and the header has {width}.",
                "Put double quotes around a value that contains the separator.",
                f"{column_letters(width)}{number}",
            )


def mark_merged(body: Body, grid: Grid, filled_down: Collection[int]) -> None:
    """Replace the cells of each merged range that holds anything with a `BadCell`."""
    for area in grid.merged:
        first, end = _rows_of(body, area)
        is_one_cell = area.top == area.bottom and area.left == area.right
        positions = [at for at in body.columns if area.left <= at <= area.right]
        positions = [at for at in positions if at not in filled_down]
        if first >= end or not positions or is_one_cell:
            continue
        value = grid.columns[area.left][area.top]
        if is_blank(value) and all(
            _all_blank(body.columns[column][first:end]) for column in positions
        ):
            continue
        bad = BadCell(
            shown_text(value),
            f"The cell is part of the merged range {area}.",
            "Unmerge it and give each cell its own value, or use --fill-down.",
        )
        for position in positions:
            cells = body.columns[position]
            if not isinstance(cells, list):
                cells = body.columns[position] = list(cells)
            cells[first:end] = [bad] * (end - first)


def _rows_of(body: Body, area: Area) -> tuple[int, int]:
    """The index of the first row in an area, and that of the first below it."""
    return bisect_left(body.rows, area.top + 1), bisect_left(body.rows, area.bottom + 2)


def _unknown_action(word: Cell, cell: str) -> Problem:
    if isinstance(word, BadCell):
        return Problem(word.reason, word.hint, cell)
    return Problem(
        f"{shown_text(word).strip()[:60]!r} is not an action.",
        "Use ADD, EDIT, DELETE or UPSERT, or give the word a meaning with --action-word WORD=add.",
        cell,
    )
