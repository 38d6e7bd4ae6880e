"""Reads back what `export` and `--report` left in a workbook for the next run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from crudsync.errors import InputError
from crudsync.model.results import Problem
from crudsync.model.sheets import (
    ROW_ID_PREFIX,
    BadCell,
    Cell,
    Exported,
    Origin,
    Sheet,
    as_excel_shows,
    is_blank,
)
from crudsync.model.values import Value
from crudsync.options import Options
from crudsync.roundtrip.edit_detection import Comparison
from crudsync.roundtrip.row_matching import RowMatching
from crudsync.workbooks import hidden_sheet
from crudsync.workbooks.cells import PLACEHOLDER, TOO_MANY_DIGITS, exact_text
from crudsync.workbooks.hidden_sheet import Baseline, Tab

HELD_HEADER = "#Held"
"""A report's column for the rows that were hidden or too wide, and would now look good."""
LEFT_OUT = "left out"

_COPIED_PLACEHOLDER = BadCell(
    PLACEHOLDER,
    "It stands for a value that was too long to export.",
    "Leave it as it was exported, or replace all of it.",
)


@dataclass(frozen=True, slots=True)
class ExportedWithBaseline(Exported):
    """Adds what a report needs in order to stand in for the exported workbook."""

    baseline: Baseline
    failed_rows: Sequence[int]
    """The rows that failed against the baseline."""


def attach_baselines(
    sheets: list[Sheet],
    read_hidden: Callable[[str], Sequence[Sequence[Cell]] | None],
    options: Options | None = None,
) -> list[Sheet]:
    """The sheets of one file, each with its table and exported values if crudsync wrote it."""
    if not sheets:
        return sheets
    hidden_rows = read_hidden(hidden_sheet.SHEET)
    tabs = []
    if hidden_rows is not None:
        tabs = hidden_sheet.unpack(hidden_rows, sheets[0].source.name)
    restored = []
    for sheet in sheets:
        tab = _find_tab(sheet, tabs)
        if tab:
            sheet = _with_recorded_facts(sheet, tab, options)
        restored.append(_with_held_rows(sheet))
    return restored


def _find_tab(sheet: Sheet, tabs: Sequence[Tab]) -> Tab | None:
    """The hidden sheet's entry for this sheet, which may have been renamed."""
    same_name = [tab for tab in tabs if tab.sheet == sheet.name]
    id_headers = [name for name in sheet.headers if name.startswith(ROW_ID_PREFIX)]
    if not id_headers:
        # A tab that was renamed and lost its ids must not pass for an ordinary sheet.
        table = sheet.table.lower()
        same_table = [tab for tab in tabs if tab.baseline and tab.table.lower() == table]
        return next(iter(same_name + same_table), None)
    for tab in (*same_name, *tabs):
        if tab.baseline and id_headers == [tab.baseline.row_id_header]:
            return tab
    raise InputError(
        f"{sheet.label} was exported by crudsync, but the hidden sheet with its exported values "
        "is gone, so edited cells cannot be told from stale ones.",
        "Apply the exported workbook itself, not a copy of one sheet. To write every cell of the "
        f'marked rows as it stands, unhide and delete the column headed "{id_headers[0]}".',
    )


def _with_recorded_facts(sheet: Sheet, tab: Tab, options: Options | None) -> Sheet:
    sheet = replace(sheet, report_of=tab.report_of, read_with={**tab.read_with, **sheet.read_with})
    if not _options_name_the_table(sheet, options):
        sheet = replace(sheet, table=tab.table)
    if tab.origin is Origin.TEXT:
        cells = [list(map(_to_excel_precision, column)) for column in sheet.cells]
        sheet = replace(sheet, origin=Origin.TEXT, separator=tab.separator, cells=cells)
    if tab.baseline:
        sheet = _with_baseline(sheet, tab.baseline)
    return sheet


def _options_name_the_table(sheet: Sheet, options: Options | None) -> bool:
    if sheet.table != (sheet.name or "").strip():
        return True
    if options is None:
        return False
    mapped_tables = [spec.rpartition("=")[2].strip() for spec in options.sheet if "=" in spec]
    return sheet.table == options.table or sheet.table in mapped_tables


def _to_excel_precision(cell: Cell) -> Cell:
    """A number that was typed among cells from a CSV file is still only good to 15 digits."""
    if not isinstance(cell, float):
        return cell
    return as_excel_shows(cell) if abs(cell) < TOO_MANY_DIGITS else f"{cell:.14E}"


def _with_baseline(sheet: Sheet, baseline: Baseline) -> Sheet:
    comparison = Comparison(sheet, baseline)
    matching = RowMatching(comparison)
    failed = {row: why for row, why in matching.problems.items() if row not in sheet.left_out}
    parents: dict[str, dict[Value, Value]] = {}
    for column, name, key in baseline.parents:
        parents.setdefault(str(column), {})[name] = key
    exported = ExportedWithBaseline(
        id=baseline.id,
        key=baseline.key,
        columns=baseline.columns,
        values=list(zip(*baseline.values)),
        origins=matching.origins,
        touched=matching.edits,
        headers=comparison.column_of,
        unmarked=comparison.unmarked_new_rows(matching.origins),
        database=baseline.database,
        parents=parents,
        baseline=baseline,
        failed_rows=[row for row in failed if row not in sheet.problems],
    )
    return replace(
        sheet,
        cells=_without_copied_placeholders(sheet, matching),
        problems={**failed, **sheet.problems},
        exported=exported,
    )


def _without_copied_placeholders(sheet: Sheet, matching: RowMatching) -> list[list[Cell]]:
    """A placeholder that was copied or added to must never be stored as the value."""
    cells = [list(column) for column in sheet.cells]
    every_column = range(len(cells))
    for row, origin in enumerate(matching.origins):
        typed_columns = every_column if origin is None else matching.edits.get(row, ())
        for column in typed_columns:
            cell = cells[column][row]
            if isinstance(cell, str) and PLACEHOLDER in cell:
                cells[column][row] = _COPIED_PLACEHOLDER
    return cells


def _with_held_rows(sheet: Sheet) -> Sheet:
    """Leaves out or fails each row of a report whose #Held cell has not been cleared."""
    if HELD_HEADER not in sheet.headers:
        return sheet
    column = sheet.headers.index(HELD_HEADER)
    problems, left_out = dict(sheet.problems), dict(sheet.left_out)
    for row, cell in enumerate(sheet.cells[column]):
        if cell == LEFT_OUT:
            left_out[row] = f"Left out, as its {HELD_HEADER} cell says."
            problems.pop(row, None)
        elif not is_blank(cell) and sheet.actions[row] and row not in left_out:
            hint = f"Check the row, then clear its {HELD_HEADER} cell."
            message = f"Held back by an earlier run: {exact_text(cell)}"
            problems.setdefault(row, Problem(message, hint, sheet.address(row, column)))
    return replace(sheet, problems=problems, left_out=left_out)
