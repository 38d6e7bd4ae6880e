"""Refuses a tab that seems to hold a second table, or whose header may be something else."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import compress, count, groupby
from operator import sub

from crudsync.convert.cells import quoted
from crudsync.errors import InputError
from crudsync.model.sheets import BadCell, Cell, column_letters, fold, is_blank
from crudsync.sources.formats.book import Area
from crudsync.sources.layout.body import SAMPLE_ROWS, Body
from crudsync.sources.layout.header import HeaderFinder, is_name, shown_text

_WORD = re.compile(r"[^\W\d][^\d]*")
_NO_VALUE = {"na", "n/a", "nan", "none", "null", "nil", "tbd", "tbc", "unknown", "true", "false"}


def refuse_table_below(body: Body, finder: HeaderFinder, label: str) -> None:
    """Refuses a row that follows an empty one, and reads as another header."""
    names = {fold(name) for name in body.names.values() if name}
    typed = None
    for start in _after_gaps(body.rows):
        if typed is None:
            typed = _typed_columns(body, range(min(start, SAMPLE_ROWS)))
        # It may have a title.
        index = start + 1 if len(body.filled(start)) == 1 else start
        if index + 1 >= len(body.rows) or body.has_own_action(index):
            continue
        cells = body.filled(index)
        if len(cells) < 2 or not all(map(is_name, cells.values())):
            continue
        if all(body.names[position] == cell for position, cell in cells.items()):
            continue  # Files that were joined end to end. That row fails by itself.
        words = {fold(shown_text(cell)) for cell in cells.values()}
        heads_typed = any(_is_word(cells.get(at), finder.options.null_words) for at in typed)
        has_known_name = words & names or any(map(finder.is_action_header, words))
        if not (heads_typed or has_known_name or _is_written_as_header(body, cells, start)):
            continue
        if all(map(body.does_nothing, range(index, len(body.rows)))):
            return
        area = Area(body.top, min(body.columns), body.rows[start - 1] - 1, max(body.columns))
        raise InputError(
            f"Row {body.rows[index]} of {label} looks like the header of a second table:"
            f" {', '.join(body.quoted(*each) for each in list(cells.items())[:3])}.",
            f"--range {area} reads only the first. --skip-last 0 says that every row is data.",
        )


def refuse_table_beside(body: Body, finder: HeaderFinder, label: str, *, creating: bool) -> None:
    """Refuses columns that an empty one sets apart, and that have rows of their own."""
    named = [at for at, name in body.names.items() if name and not finder.is_left_out(name)]
    groups = [
        [at for _, at in group if at in named]
        for _, group in groupby(enumerate(body.columns), lambda pair: pair[1] - pair[0])
    ]
    groups = [group for group in groups if len(group) > 1]
    if len(groups) < 2:
        return
    first, *others = groups
    first_names = {fold(body.names[at]) for at in first}
    for group in others:
        names = {fold(body.names[at]) for at in group}
        if finder.knows_any(names) and finder.knows_any(first_names) and not names & first_names:
            continue  # One table, with an empty column for looks.
        if creating or names & first_names or _last_row(body, group) != _last_row(body, first):
            left, right = (
                f"{column_letters(each[0])}{body.top + 1}:{column_letters(each[-1])}"
                for each in (first, group)
            )
            raise InputError(
                f"{label} seems to have a second table beside the first, from"
                f" {right.partition(':')[0]} ({quoted(body.names[group[0]])}).",
                f"Pick one with --range {left} or --range {right}. If they are one table, use"
                f" --range {left.partition(':')[0]}:{column_letters(max(body.columns))}.",
            )


def refuse_doubtful_header(body: Body, header: Sequence[Cell], label: str) -> None:
    """For --create, where no table says which names to expect."""
    if not body.rows:
        return
    row, left = body.top + 1, column_letters(min(body.columns))
    confirm = f"If it is the header, say so with --range {left}{row}:"
    for position, cells in body.columns.items():
        cell = header[position]
        sample = [each for each in cells[:SAMPLE_ROWS] if not is_blank(each)]
        if _is_typed(cell) and sample and all(map(_is_typed, sample)):
            raise InputError(
                f"Row {row} of {label} may be data, and not a header:"
                f" {column_letters(position)}{row} is {body.quoted(position, cell)}.",
                f"If the file has no header, name its columns with --headers. {confirm}",
            )
    below = body.filled(0)
    if len(below) < 2 or len(below) < len(body.columns) or not all(map(is_name, below.values())):
        return
    typed = _typed_columns(body, range(1, min(len(body.rows), SAMPLE_ROWS)))
    if any(_is_word(below[position], ()) for position in typed):
        raise InputError(
            f"It is not clear whether row {row} or row {body.rows[0]} of {label} is the header.",
            f"Say which, with --range {left}{row}: or --range {left}{body.rows[0]}:",
        )


def _is_written_as_header(body: Body, cells: Mapping[int, Cell], rows_above: int) -> bool:
    """Whether a row has the header's capitals throughout, which some column's data never has."""
    if any(_capitals(cell) != _capitals(body.names[at]) for at, cell in cells.items()):
        return False
    for position, cell in cells.items():
        above = body.columns[position][: min(rows_above, SAMPLE_ROWS)]
        styles = {_capitals(each) for each in above if not is_blank(each)}
        if len(styles) == 1 and _capitals(cell) not in styles and _is_word(cell, ()):
            return True
    return False


def _capitals(cell: Cell) -> tuple[bool, bool]:
    text = shown_text(cell)
    return text.islower(), text.isupper()


def _after_gaps(rows: Sequence[int]) -> Iterator[int]:
    """The indexes of the rows that follow an empty one."""
    if rows and rows[-1] - rows[0] >= len(rows):
        yield from compress(count(1), map((1).__lt__, map(sub, rows[1:], rows)))


def _typed_columns(body: Body, rows: range) -> list[int]:
    """The columns that hold only numbers and dates in these rows."""
    typed = []
    for position, cells in body.columns.items():
        filled = [cell for cell in cells[rows.start : rows.stop] if not is_blank(cell)]
        if filled and all(map(_is_typed, filled)):
            typed.append(position)
    return typed


def _is_typed(cell: Cell) -> bool:
    if isinstance(cell, str):
        return not is_name(cell) and any(map(str.isdigit, cell))
    return cell is not None and not isinstance(cell, BadCell)


def _is_word(cell: Cell, null_words: Collection[str]) -> bool:
    """Whether a cell among numbers is more likely a name for them than a stand-in for one."""
    if not isinstance(cell, str) or cell in null_words:
        return False
    return bool(_WORD.fullmatch(cell.strip())) and cell.strip().lower() not in _NO_VALUE


def _last_row(body: Body, positions: Sequence[int]) -> int:
    for index in reversed(range(len(body.rows))):
        if not all(is_blank(body.columns[position][index]) for position in positions):
            return index
    return -1
