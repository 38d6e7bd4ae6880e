"""Lists of rows, under the file and sheet that they came from. They are streamed line by line."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

from crudsync.model.results import Outcome, Problem, Row, RowNames
from crudsync.model.values import Value
from crudsync.output.screen import Screen, Span, Word, display_width, words
from crudsync.output.values import format_change, format_value
from crudsync.wording import counted

_ACTION_OF_VERB = {"insert": "add", "update": "edit"}
_ACTION_STYLES = {"add": "green", "edit": "yellow", "delete": "red", "upsert": "cyan"}
CHANGES_SHOWN = 20
_MIN_ROWS_PER_SHEET = 3
_CELLS_PER_ROW = 12
_CELLS_PER_DELETE = 3
_VALUE_WIDTH = 36
_KEY_WIDTH = 18
_ROWS_ALIGNED_TOGETHER = 1000


class SheetRows(NamedTuple):
    """One sheet's rows for a list. Only those that are shown get built."""

    total: int
    rows: Iterable[Row]


class _Detail(NamedTuple):
    """One line about a row."""

    words: list[Word]
    cell: str = ""


class _Entry(NamedTuple):
    """A row of a list, ready to be aligned with the others."""

    place: str
    """Its first bad cell, or its row number."""
    action: Span
    key: str
    details: list[_Detail]


def action_span(action: str | None) -> Span:
    """An action's name, in its colour."""
    return action or "no action", _ACTION_STYLES.get(action or "", "dim")


def action_of(row: Row) -> str | None:
    """What a row does: add, edit or delete. If it does nothing, what it asked for."""
    return _ACTION_OF_VERB.get(row.verb or "", row.verb) or row.action


class RowLists:
    """Prints titled lists of rows, cut short unless `show_all`."""

    def __init__(self, screen: Screen, show_all: bool, names: RowNames | None = None) -> None:
        self._screen = screen
        self._names = names or {}
        self._show_all = show_all
        self._value_width = None if show_all else _VALUE_WIDTH

    def changes(self, title: str, sheets: Sequence[SheetRows], limit: int = CHANGES_SHOWN) -> None:
        """Lists rows with their old and new values."""
        self._show_list((title, "bold"), sheets, limit, self._describe_change)

    def past_changes(self, rows: Sequence[Row]) -> None:
        """Lists a few rows of the journal without a title, each with what is special about it."""

        def describe(row: Row) -> list[_Detail]:
            reason = [_Detail(words(row.reason, "dim"))] if row.reason else []
            return self._describe_change(row) + reason

        self._show_list(None, [SheetRows(len(rows), rows)], CHANGES_SHOWN, describe)

    def reasons(self, title: str, style: str, sheets: Sequence[SheetRows], limit: int = 10) -> None:
        """Lists rows with why they failed, were skipped or have a warning."""
        self._show_list((title, style), sheets, limit, _describe_problems)

    def _show_list(
        self,
        title: Span | None,
        sheets: Sequence[SheetRows],
        limit: int,
        describe: Callable[[Row], list[_Detail]],
    ) -> None:
        remaining = sum(sheet.total for sheet in sheets)
        if not remaining:
            return
        if title:
            self._screen.heading(*title)
        listed = sample(sheets, None if self._show_all else limit)
        for (file, sheet, table), rows in groupby(listed, attrgetter("file", "sheet", "table")):
            self._screen.paragraph(_origin(file, sheet, table), "cyan", indent=2)
            while batch := list(islice(rows, _ROWS_ALIGNED_TOGETHER)):
                self._show_aligned([self._entry(row, describe(row)) for row in batch])
                remaining -= len(batch)
        self._screen.omitted(remaining, "row")

    def _entry(self, row: Row, details: list[_Detail]) -> _Entry:
        place = f"row {row.row}" if row.row else ""
        if details and details[0].cell:
            place = details[0].cell
        no_key = "(blank)" if row.outcome is Outcome.FAILED and row.action != "add" else "(new)"
        parts = []
        for column, value in row.key.items():
            text = no_key if value is None else format_value(value, self._value_width)
            parts.append(f"{column} {text}{self._name(row, column, value)}")
        return _Entry(
            place, action_span(action_of(row)), self._screen.escape(", ".join(parts)), details
        )

    def _show_aligned(self, entries: Sequence[_Entry]) -> None:
        """Prints place, action and key as columns, and wraps the details beside them."""
        places = [entry.place for entry in entries]
        places += [detail.cell for entry in entries for detail in entry.details]
        key_widths = [display_width(entry.key) for entry in entries]
        place_column = max((len(place) + 2 for place in places if place), default=0)
        action_column = max(len("delete"), *[len(entry.action[0]) for entry in entries]) + 2
        key_column = max((width + 2 for width in key_widths if 0 < width <= _KEY_WIDTH), default=0)
        all_columns = place_column + action_column + key_column
        for entry, key_width in zip(entries, key_widths):
            action, style = entry.action
            prefix = [
                ("    " + entry.place.ljust(place_column), "dim"),
                (action.ljust(action_column), style),
            ]
            if key_width > _KEY_WIDTH or not entry.details:
                # A long key has its line to itself, or it would squeeze every row's details.
                self._screen.wrap(prefix, words(entry.key, "bold"))
                prefix = [("    " + " " * all_columns, "")]
            else:
                prefix += [(entry.key, "bold"), (" " * (key_column - key_width), "")]
            for index, detail in enumerate(entry.details):
                if index:
                    prefix = [("    " + detail.cell.ljust(all_columns), "dim")]
                self._screen.wrap(prefix, detail.words)

    def _name(self, row: Row, column: str, value: Value) -> str:
        """What follows a foreign key's value, such as " (metal)"."""
        name = self._names.get((row.table, column, value))
        return "" if name is None else f" ({format_value(name, self._value_width)})"

    def _describe_change(self, row: Row) -> list[_Detail]:
        verb = row.verb or row.action
        if verb in ("insert", "add", "delete"):
            return self._describe_whole_row(row, deleted=verb == "delete")
        changes = list(row.changes.items())
        shown = changes if self._show_all else changes[:_CELLS_PER_ROW]
        details = []
        for column, (old, new) in shown:
            before, after = format_change(old, new, self._value_width)
            before += self._name(row, column, old)
            after += self._name(row, column, new)
            arrow_and_after = [("→ ", "dim"), (after, "green")]
            details.append(_Detail([[(f"{column}:", "dim")], [(before, "red")], arrow_and_after]))
        if len(changes) > len(shown):
            omitted = counted(len(changes) - len(shown), "more cell")
            details.append(_Detail(words(f"… and {omitted}", "dim")))
        return details

    def _describe_whole_row(self, row: Row, deleted: bool) -> list[_Detail]:
        if deleted:
            cells = [(name, old) for name, (old, _) in row.changes.items() if name not in row.key]
            limit = _CELLS_PER_DELETE
        else:
            cells = [(name, new) for name, (_, new) in row.changes.items() if name not in row.key]
            limit = _CELLS_PER_ROW
        if not cells:
            return []
        shown = cells if self._show_all else cells[:limit]
        body: list[Word] = []
        for column, value in shown:
            text = format_value(value, self._value_width) + self._name(row, column, value)
            if len(text) < _VALUE_WIDTH // 2:  # A short value stays on its column's line.
                body.append([(f"{column}: ", "dim"), (text, ""), (",", "dim")])
            else:
                body += [[(f"{column}:", "dim")], [(text, ""), (",", "dim")]]
        if len(cells) > len(shown):
            body.append([(f"+{len(cells) - len(shown):,} more", "dim")])
        else:
            body[-1] = body[-1][:-1]  # The last comma.
        return [_Detail(body)]


def _describe_problems(row: Row) -> list[_Detail]:
    details = []
    for problem in row.problems or [Problem(row.reason or "")]:
        if problem.message:
            hint = words(problem.hint, "dim") if problem.hint else []
            details.append(_Detail(words(problem.message) + hint, problem.cell or ""))
    return details


def _origin(file: str | None, sheet: str | None, table: str) -> str:
    """The file and sheet, and the table unless the sheet is named after it."""
    if not file:
        return table
    if not sheet:
        return f"{file} → {table}"
    if sheet.casefold() == table.casefold():
        return f"{file}, sheet {sheet}"
    return f"{file}, sheet {sheet} → {table}"


def sample(sheets: Sequence[SheetRows], limit: int | None) -> Iterator[Row]:
    """Up to `limit` rows, shared out so that one long sheet does not hide the others."""
    sheets = [sheet for sheet in sheets if sheet.total]
    later_rows = sum(sheet.total for sheet in sheets)
    if limit is None:
        limit = later_rows
    for index, sheet in enumerate(sheets):
        later_rows -= sheet.total
        even_share = limit // (len(sheets) - index)
        share = max(even_share, limit - later_rows, _MIN_ROWS_PER_SHEET)
        taken = min(share, sheet.total, limit)
        yield from islice(sheet.rows, taken)
        limit -= taken
        if not limit:
            return
