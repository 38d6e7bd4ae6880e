"""Gives the sender their rows back, with what became of each, ready to be sent again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.model.masking import Masked
from crudsync.model.results import Action, Outcome, Progress, Result, Row
from crudsync.model.sheets import (
    ROW_ID_PREFIX,
    STATUS_HEADER,
    BadCell,
    Cell,
    Origin,
    Sheet,
    column_letters,
    fold,
    is_blank,
)
from crudsync.model.values import Kind, Value
from crudsync.roundtrip.read_back import HELD_HEADER, LEFT_OUT, ExportedWithBaseline
from crudsync.sources.limits import MAX_COLUMNS
from crudsync.workbooks.cells import copied_cells, exact_text, exported_cells
from crudsync.workbooks.hidden_sheet import Tab
from crudsync.workbooks.workbook import (
    MAX_ROWS,
    TEXT_FORMAT,
    Column,
    Style,
    header_style,
    tab_names,
)

MESSAGE_HEADER = "#Message"

_STATUS_STYLES = {Outcome.APPLIED: Style.GOOD, Outcome.FAILED: Style.BAD}
_MAX_VALUE_SHOWN = 80
_MAX_MESSAGE = 4_000
_MAX_SHEET_COLUMNS = MAX_COLUMNS - 84
"""The rest are for the report's own columns, and for generated keys."""


def check_report(sheets: Iterable[Sheet]) -> None:
    """Refuses, before any work is done, a report that could not be written."""
    import_library("openpyxl", "Writing a report")
    for sheet in sheets:
        if max(sheet.rows, default=0) + _shift(sheet) > MAX_ROWS:
            raise InputError(
                f"{sheet.label} has more rows than the {MAX_ROWS:,} that a report holds.",
                "Use --json in place of --report, or split the file.",
            )
        if max([*sheet.positions, sheet.action_position or 0]) >= _MAX_SHEET_COLUMNS:
            raise InputError(
                f"{sheet.label} has more columns than the {_MAX_SHEET_COLUMNS:,} that a report "
                "holds.",
                "Use --json in place of --report.",
            )


def write_report(
    path: Path,
    sheets: Sequence[tuple[Sheet, Sequence[str | None], Iterable[Row]]],
    result: Result,
    progress: Progress,
) -> None:
    """Writes a tab for each sheet, with every cell at its old address, which messages quote.

    Each sheet comes with the table column that each header goes to, and each row's result.
    """
    from crudsync.workbooks.writer import new_workbook  # openpyxl is slow to import.

    originals = [sheet for sheet, _, _ in sheets]
    check_report(originals)
    tabs = []
    with new_workbook(path, progress) as workbook:
        for name, (sheet, table_columns, rows) in zip(_tab_names(originals), sheets):
            report = _SheetReport(sheet, table_columns)
            for index, row in enumerate(rows):
                report.add_result(index, row)
            columns = report.columns(_run_summary(sheet, result))
            numbers = [number + report.shift for number in sheet.rows]
            workbook.add_tab(name, columns, numbers, sheet.header_row + report.shift)
            baseline = None
            if isinstance(sheet.exported, ExportedWithBaseline):
                baseline = sheet.exported.baseline
            report_of = sheet.report_of or sheet.source.path_hash
            tab = Tab(name, sheet.table, sheet.origin, sheet.separator, baseline, report_of)
            tabs.append(replace(tab, read_with=sheet.read_with))
        if tabs:
            workbook.add_hidden_sheet(tabs)


def _shift(sheet: Sheet) -> int:
    """How far down the rows move, to make room for a header that --headers gave."""
    return int(sheet.header_row == 0)


def _tab_names(sheets: Sequence[Sheet]) -> list[str]:
    """No tab keeps a name that several had, or `--sheet` would pick one and miss the others."""
    uses = Counter(fold(sheet.name or "") for sheet in sheets)
    wanted = []
    for sheet in sheets:
        if sheet.name and uses[fold(sheet.name)] > 1:
            wanted.append(f"{Path(sheet.source.name).stem} {sheet.name}")
        else:
            wanted.append(sheet.name or sheet.table)
    return tab_names(wanted)


class _SheetReport:
    """One tab of the report. Its columns are known by position, 0 being A."""

    def __init__(self, sheet: Sheet, table_columns: Sequence[str | None]) -> None:
        self._sheet = sheet
        self.shift = _shift(sheet)
        self._headers: dict[int, str] = {}
        self._cells: dict[int, list[Cell]] = {}
        self._highlights: dict[int, dict[int, Style]] = defaultdict(dict)
        self._earlier_statuses: Sequence[Cell] = ()
        if sheet.action_position is not None:
            self._add_column(sheet.action_position, sheet.action_header or "", sheet.action_words)
        for position, header, cells in zip(sheet.positions, sheet.headers, sheet.cells):
            if fold(header) == fold(STATUS_HEADER):
                self._earlier_statuses = cells
            elif fold(header) != fold(MESSAGE_HEADER):
                self._add_column(position, header, cells)
        self._by_table_column = {
            name: position for position, name in zip(sheet.positions, table_columns) if name
        }
        self._by_letters = {column_letters(position): position for position in self._cells}
        self._held = _rows_to_hold(sheet)
        self._statuses: list[Cell] = []
        self._status_highlights: dict[int, Style] = {}
        self._messages: list[Cell] = []

    def add_result(self, index: int, row: Row) -> None:
        """Records the next row's status and message, and highlights its changed and bad cells."""
        status = Outcome.APPLIED if self._was_added_before(index, row) else row.outcome
        self._statuses.append(status.value)
        self._messages.append(self._message(index, row) or None)
        if status in _STATUS_STYLES:
            self._status_highlights[index] = _STATUS_STYLES[status]
        if row.verb == "update":
            for name in row.changes.keys() & self._by_table_column.keys():
                self._highlights[self._by_table_column[name]][index] = Style.CHANGED
        if row.verb == "insert" and row.outcome is Outcome.APPLIED:
            self._fill_in_key(index, row.key)
        for problem in row.problems:
            letters = (problem.cell or "").rstrip("0123456789")
            if letters in self._by_letters:
                self._highlights[self._by_letters[letters]][index] = Style.BAD

    def columns(self, run_summary: str) -> list[Column]:
        """The sheet's columns and then the report's own, once every row has its result."""
        for index, reason in self._held.items():
            cells = self._cells[self._find_or_add_column(HELD_HEADER)]
            cells[index] = cells[index] or reason
        columns = [self._column(position) for position in range(max(self._cells, default=-1) + 1)]
        status = Column(
            STATUS_HEADER,
            self._statuses,
            header_style=Style.GREY_HEADER,
            highlights=self._status_highlights,
            tooltip=run_summary,
        )
        message = Column(
            MESSAGE_HEADER, self._messages, header_style=Style.GREY_HEADER, max_width=100
        )
        return [*columns, status, message]

    def _column(self, position: int) -> Column:
        if position not in self._cells:
            return Column("")
        header, cells = self._headers[position], self._cells[position]
        types = set(map(type, cells)) - {type(None), BadCell}
        # What is typed over text stays text, with its leading zeros.
        is_text = types == {str} or self._sheet.origin is Origin.TEXT
        column = Column(
            header,
            cells,
            TEXT_FORMAT if is_text else None,
            header_style=header_style(header),
            highlights=self._highlights[position],
            hidden=header.startswith(ROW_ID_PREFIX),
        )
        if position == self._sheet.action_position:
            return replace(column, choices=[action.upper() for action in Action])
        return column

    def _add_column(self, position: int, header: str, cells: Sequence[Cell]) -> None:
        self._headers[position] = header
        # Only text keeps the zeros of 1.50, which count in a text column.
        cells = [exact_text(cell) if type(cell) is Decimal else cell for cell in cells]
        self._cells[position] = copied_cells(cells, self._sheet.origin)

    def _find_or_add_column(self, header: str) -> int:
        """The position of a column that reports add. An earlier report may have added it."""
        for position, existing in self._headers.items():
            if existing == header:
                return position
        position = max(self._cells) + 1
        self._add_column(position, header, [None] * len(self._sheet.rows))
        return position

    def _was_added_before(self, index: int, row: Row) -> bool:
        """Only its status keeps an ADD without a key from being added twice."""
        if not self._earlier_statuses or row.outcome is Outcome.APPLIED or row.verb is not None:
            return False
        has_no_key = not row.key or None in row.key.values()
        return (
            self._sheet.actions[index] in (Action.ADD, Action.UPSERT)
            and (has_no_key or row.outcome is Outcome.SKIPPED)
            and str(self._earlier_statuses[index]).strip().lower() == Outcome.APPLIED
        )

    def _fill_in_key(self, index: int, key: Mapping[str, Value]) -> None:
        """Shows the key that the database generated for an added row."""
        for name, value in key.items():
            if isinstance(value, Masked):
                continue
            position = self._by_table_column.get(name)
            if position is None:
                position = self._find_or_add_column(f"#{name}")
            if value is not None and is_blank(self._cells[position][index]):
                [cell] = exported_cells([value], Kind.ANY)
                if self._sheet.origin is Origin.TEXT:
                    cell = exact_text(cell)
                self._cells[position][index] = cell
                self._highlights[position][index] = Style.CHANGED
        exported = self._sheet.exported
        if isinstance(exported, ExportedWithBaseline) and exported.origins[index] is None:
            # A copy of an exported row is now a row in its own right, so it loses the row id.
            self._cells[self._find_or_add_column(exported.baseline.row_id_header)][index] = None

    def _message(self, index: int, row: Row) -> str:
        parts = []
        for problem in row.problems:
            if problem.cell:
                letters = problem.cell.rstrip("0123456789")
                parts.append(f"{letters}{self._sheet.rows[index] + self.shift}: {problem}")
            else:
                parts.append(str(problem))
        if row.reason and row.action and not row.problems:
            parts.append(row.reason)
        if row.verb == "update":
            changes = row.changes.items()
            parts.append(
                "; ".join(f"{name}: {_shown(old)} → {_shown(new)}" for name, (old, new) in changes)
            )
        if index in self._held and HELD_HEADER not in self._sheet.headers:
            parts.append(f"To let it in, clear its {HELD_HEADER} cell.")
        return _truncate(" ".join(parts), _MAX_MESSAGE)


def _rows_to_hold(sheet: Sheet) -> dict[int, str]:
    """The rows that failed or were left out for a reason that the report would not show again.

    A hidden row, for one, is visible in the report, and would be applied if that were sent back.
    """
    will_fail_again: set[int] = set()
    if isinstance(sheet.exported, ExportedWithBaseline):
        will_fail_again.update(sheet.exported.failed_rows)
    for index, (action, word) in enumerate(zip(sheet.actions, sheet.action_words)):
        if action is None and not is_blank(word):
            will_fail_again.add(index)
    held = {
        index: problem.message
        for index, problem in sheet.problems.items()
        if index not in will_fail_again
    }
    return held | dict.fromkeys(sheet.left_out, LEFT_OUT)


def _run_summary(sheet: Sheet, result: Result) -> str:
    text = result.status.value.replace("_", " ").capitalize() + "."
    if result.run:
        text += f" Run {result.run}."
    if result.plan:
        text += f" Plan {result.plan}."
    return f"{text} {result.database}. From {sheet.label}."


def _shown(value: Value) -> str:
    if value is None:
        return "NULL"
    return _truncate(exact_text(value), _MAX_VALUE_SHOWN) or '""'


def _truncate(text: str, length: int) -> str:
    text = text.encode(errors="replace").decode()  # XML cannot hold half a surrogate pair.
    return text if len(text) <= length else text[: length - 1] + "…"
