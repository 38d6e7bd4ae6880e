"""What programs add to the cells of a text file, and a stray quote that takes rows away.

Each function changes a grid in place, whose cells are all text and whose `widths` are given.
"""

import re
from collections.abc import Sequence
from typing import cast

from crudsync.errors import InputError
from crudsync.model.sheets import column_letters
from crudsync.sources.formats.book import Grid
from crudsync.sources.formats.text_dialect import Shape

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_GUARDED = re.compile(r'="((?:[^"]|"")*+)"')
_QUOTED = re.compile(r'"[^"]*+"')
_DASHES = re.compile(r"-[-+]*")


def refuse_swallowed_rows(name: str, text: str, grid: Grid, shape: Shape) -> None:
    """Refuse a quoted cell whose lines would each be a whole row if its quotes were stray ones."""
    for position, cells in enumerate(_columns(grid)):
        joined = "".join(cells)
        if "\n" not in joined and "\r" not in joined:
            continue
        for row, cell in enumerate(cells):
            lines = _LINE_BREAK.split(cell) if "\n" in cell or "\r" in cell else ()
            if lines and _are_whole_rows(lines, position, grid.widths[row], shape):
                if _quotes_every_cell(text, shape.dialect.separator):
                    return
                raise InputError(
                    f"The quoted cell {column_letters(position)}{row + 1} of {name} runs over "
                    f"{len(lines):,} lines, which could be rows of their own.",
                    "If the file quotes nothing, use --quote none. "
                    "If it is one cell, use --quote double.",
                )


def _quotes_every_cell(text: str, separator: str) -> bool:
    """Then a program put the quotes there, and none is a stray one."""
    return not _QUOTED.sub("", text).replace(separator, "").strip("\r\n")


def _are_whole_rows(lines: Sequence[str], position: int, row_width: int, shape: Shape) -> bool:
    separator = shape.dialect.separator
    first, *middle, last = lines
    width = position + first.count(separator) + 1
    if width != last.count(separator) + row_width - position:
        return False
    # With a separator at the end of every row, each is one cell wider than the header.
    if width != shape.width and not width == shape.width + 1 == row_width:
        return False
    are_whole = [line.count(separator) + 1 == width for line in middle if line]
    if sum(are_whole) * 2 < len(are_whole):  # One short row must not hide the others.
        return False
    # Prose has a space after each comma or semicolon, as in an address.
    text = "\n".join(lines)
    is_prose = separator in (",", ";") and text.count(separator) == text.count(f"{separator} ") > 0
    return shape.dialect.padded or not is_prose


def unwrap_guarded_text(grid: Grid) -> None:
    """Read ="00123" as 00123. Programs write that so that Excel keeps the zeros."""
    for position, cells in enumerate(_columns(grid)):
        if '="' in "".join(cells):
            grid.columns[position] = list(map(_unwrapped, cells))


def _unwrapped(cell: str) -> str:
    guarded = _GUARDED.fullmatch(cell)
    return guarded[1].replace('""', '"') if guarded else cell


def drop_last_separator(name: str, grid: Grid, shape: Shape, skip_last: int) -> None:
    """Pass over one separator more than the header has, if every data row ends in it.

    In only some rows, it may as well come from a separator in a value.
    """
    columns, width = _columns(grid), shape.width
    if not width or len(columns) <= width:
        return
    rows = range(shape.header_row + 1, len(grid.widths))
    used = [row for row in rows if any(cells[row].strip() for cells in columns)]
    del used[max(0, len(used) - skip_last) :]
    while used and grid.widths[used[-1]] == 1 < width:  # A remark, such as "(2 rows affected)".
        used.pop()
    if used and _is_dashes(grid, used[0]):
        del used[0]
    if used and all(
        grid.widths[row] == width + 1 and not columns[width][row].strip() for row in used
    ):
        widths = grid.widths = list(grid.widths)
        for row in used:
            widths[row] = width
        if not any(map(str.strip, columns[width])) and len(columns) == width + 1:
            del grid.columns[width]
        grid.notes.append(f"Passed over the separator at the end of each row of {name}.")


def strip_alignment(name: str, grid: Grid, shape: Shape) -> None:
    """Strip the spaces with which sqlcmd and psql line up their columns under a line of dashes."""
    columns, dashes = _columns(grid), shape.header_row + 1
    if not 0 < dashes < len(grid.widths) or not _is_dashes(grid, dashes):
        return
    if all(cells[dashes - 1] == cells[dashes - 1].strip(" ") for cells in columns):
        return
    # psql ends each cell with a space, or with + if the value goes on in the next line.
    room = [len(part) - 1 for part in columns[0][dashes].split("+")]
    if grid.widths[dashes] == 1 and len(room) == shape.width:
        for position, cells in enumerate(columns[: shape.width]):
            for row, cell in enumerate(cells[dashes + 1 :], dashes + 1):
                is_full = position < shape.width - 1 or len(cell) >= room[position]
                if cell.endswith("+") and is_full:
                    raise InputError(
                        f"The value in {column_letters(position)}{row + 1} of {name} goes on in "
                        "the next line.",
                        "Write the file with psql --csv.",
                    )
    grid.columns = [[cell.strip(" ") for cell in cells] for cells in columns]
    grid.notes.append(f"Passed over the spaces that line up the columns of {name}.")


def _is_dashes(grid: Grid, row: int) -> bool:
    text = "".join(cells[row].strip() for cells in _columns(grid))
    return "--" in text and bool(_DASHES.fullmatch(text))


def _columns(grid: Grid) -> list[Sequence[str]]:
    return cast(list[Sequence[str]], grid.columns)
