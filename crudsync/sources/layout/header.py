"""Finds the header among a sheet's top rows, and the action column in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from crudsync.convert.invisible import trim
from crudsync.errors import InputError
from crudsync.model.results import Action
from crudsync.model.sheets import BadCell, Cell, PaddedNumber, column_letters, fold, is_blank
from crudsync.options import Options
from crudsync.rules import ACTION_HEADERS, ACTION_WORDS
from crudsync.sources.formats.book import Header, Rows

_NUMBER_OR_DATE = re.compile(r"[-+\d\s.,:/]+")


class HeaderFinder:
    """Recognises a header and action words, by what the options and the table say to expect."""

    def __init__(self, options: Options, columns: Sequence[str] | None) -> None:
        self.options = options
        self._table_columns = set(map(fold, columns or ()))
        self._mapped_or_ignored = set(map(fold, [*options.map, *options.ignore]))
        self._known_names = self._table_columns | set(map(fold, options.map))
        action_headers = [options.action_column] if options.action_column else ACTION_HEADERS
        self._action_headers = set(map(fold, action_headers))
        self._action_words = {**ACTION_WORDS, **options.action_word}

    def action_of(self, cell: Cell) -> Action | None:
        """The action that a cell names, if it names one."""
        word = self.name_in(cell).strip().upper()
        # East Asian keyboards type letters at full width.
        narrow = unicodedata.normalize("NFKC", word)
        return self._action_words.get(word) or self._action_words.get(narrow)

    def name_in(self, cell: Cell) -> str:
        """The text of a header or an action word."""
        text = "" if is_blank(cell) else shown_text(cell)
        return trim(text) if self.options.trim else text

    def is_action_header(self, name: str) -> bool:
        """Whether an action column could have this header."""
        return fold(name) in self._action_headers

    def is_left_out(self, name: str) -> bool:
        """Whether a header's column is for notes, or is named by --ignore."""
        return name.lstrip().startswith("#") or fold(name) in map(fold, self.options.ignore)

    def knows_any(self, names: Iterable[str]) -> bool:
        """Whether any of these folded names is that of a column, or of the action column."""
        return any(self._is_known(name) or name in self._action_headers for name in names)

    def first_row(self, rows: Rows) -> Header | None:
        """Under --range or --headers: the first row that is not empty is where the table starts."""
        for index, row in enumerate(rows):
            names = {fold(self.name_in(cell)) for cell in row} - {""}
            if names:
                return Header(index, sum(self.knows_any([name]) for name in names))
        return None

    def find_header(self, rows: Rows) -> Header | None:
        """The first row with an action column; failing that, the row that names the columns."""
        best = None
        action_row = None  # The first with an action header, but with no other known name.
        for index, row in enumerate(rows):
            names = [fold(self.name_in(c)) for c in row if isinstance(c, str) and c.strip()]
            known = sum(map(self._is_known, set(names) - self._action_headers))
            if not self._action_headers.isdisjoint(names):
                if known:
                    return Header(index, known + 1)
                if action_row is None:
                    action_row = index
            if known and (best is None or known > best.known_names):
                best = Header(index, known)
                if self.options.action and known > 1 and known * 2 > len(names):
                    return best
        best = best or _header_by_shape(rows)
        if action_row is None:
            return best
        # "Action" may also be a film's genre, in the data under another header.
        if best is None or action_row <= best.row or self._has_actions_below(rows, action_row):
            return Header(action_row, 1)
        return best

    def _is_known(self, name: str) -> bool:
        """A look-up header, column.other_column, is known by its first part."""
        return name in self._known_names or name.rpartition(".")[0] in self._known_names

    def _has_actions_below(self, rows: Rows, index: int) -> bool:
        for position in self._action_columns(rows[index]):
            for row in rows[index + 1 :]:
                if position < len(row) and self.action_of(row[position]):
                    return True
        return False

    def _action_columns(self, header: Sequence[Cell]) -> dict[int, str]:
        """The names in a row that could head an action column, by position."""
        return {
            position: name.strip()
            for position, name in enumerate(map(self.name_in, header))
            if fold(name) in self._action_headers
        }

    def action_position(self, label: str, header: Sequence[Cell]) -> int | None:
        """Where a header has its action column, if it has one. Any doubt is an error."""
        found: dict[int, str] = {}
        in_table: list[str] = []
        for position, name in self._action_columns(header).items():
            if self.options.action_column:
                found[position] = name
            elif fold(name) in self._mapped_or_ignored:
                continue
            elif fold(name) in self._table_columns:
                in_table.append(name)
            else:
                found[position] = name
        if in_table and not found and not self.options.action:
            raise InputError(
                f"In {label}, {in_table[0]} could be the action column or the table's own column.",
                "Name the action column with --action-column, or use --action.",
            )
        if len(found) > 1:
            names = [f"{name} ({column_letters(position)})" for position, name in found.items()]
            raise InputError(
                f"{label} has more than one action column: {', '.join(names)}.",
                "Rename all but one, or name the right one with --action-column.",
            )
        return next(iter(found), None)


def shown_text(cell: Cell) -> str:
    """A header or an action word, as it is shown."""
    if isinstance(cell, BadCell | PaddedNumber):
        return cell.shown
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return "" if cell is None else str(cell)


def is_header_for(header: str, name: str, options: Options) -> bool:
    """Whether an option that names a column means this header: by itself, or through --map."""
    targets = [new for old, new in options.map.items() if fold(old) == fold(header)]
    return fold(name) in map(fold, [header, *targets])


def is_name(cell: Cell) -> bool:
    """Whether a cell could be a column's name: text that is not a number or a date."""
    return isinstance(cell, str) and not _NUMBER_OR_DATE.fullmatch(cell)


def _header_by_shape(rows: Rows) -> Header | None:
    """With no names to go by: the first row that is not plainly a title."""
    filled = [[cell for cell in row if not is_blank(cell)] for row in rows]
    used = [index for index, cells in enumerate(filled) if cells]
    widest = max(map(len, filled), default=0)
    for index, following in pairwise(used):
        cells = filled[index]
        if len(cells) == widest:
            return Header(index, 0)
        all_names = all(map(is_name, cells))
        is_label = shown_text(cells[0]).rstrip().endswith(":")
        # Names over data are the header, even with a blank row between or a column unnamed.
        heads_data = not all(map(is_name, filled[following]))
        if len(cells) > 1 and all_names and not is_label and (following == index + 1 or heads_data):
            return Header(index, 0)
    return Header(used[-1], 0) if used else None
