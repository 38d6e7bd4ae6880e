"""Writes tables to a workbook that people edit and send back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from crudsync.errors import InputError
from crudsync.model.results import Action, Progress
from crudsync.model.sheets import Cell, ExportColumn, ExportTable, fold
from crudsync.model.values import Kind, Value, ValueType
from crudsync.rules import ACTION_HEADERS
from crudsync.sources.limits import MAX_COLUMNS
from crudsync.workbooks.cells import PLACEHOLDER, exported_cells
from crudsync.workbooks.hidden_sheet import Baseline, Tab
from crudsync.workbooks.workbook import (
    DATE_FORMAT,
    MAX_ROWS,
    TEXT_FORMAT,
    TIME_FORMAT,
    TIMESTAMP_FORMAT,
    Column,
    Style,
    tab_names,
)

_NUMBER_FORMATS = {
    Kind.DATE: DATE_FORMAT,
    Kind.TIME: TIME_FORMAT,
    Kind.TIMESTAMP: TIMESTAMP_FORMAT,
    Kind.INTEGER: "0",
    Kind.FLOAT: None,
    Kind.BOOLEAN: None,
    Kind.ANY: None,
}
_MAX_DECIMALS_SHOWN = 6
_MAX_COLUMNS = MAX_COLUMNS - 2  # Less the action and the row id.


class Edits(NamedTuple):
    """What is typed into a table's tab already. Rows beyond the table's own are new ones."""

    actions: Sequence[Action]
    cells: Sequence[Mapping[int, Cell]]
    """For each column, by row."""


def write_export(
    path: Path,
    tables: Sequence[ExportTable],
    progress: Progress,
    database: str | None = None,
    edits: Sequence[Edits] = (),
) -> list[str]:
    """Writes a tab for each table, and returns what the user should know about them."""
    from crudsync.workbooks.writer import new_workbook  # openpyxl is slow to import.

    for table in tables:
        if len(table.rows) >= MAX_ROWS:
            raise InputError(
                f"{table.name} has more rows than the {MAX_ROWS - 1:,} that a sheet holds.",
                "Export a part of it with --where.",
            )
        if len(table.columns) > _MAX_COLUMNS:
            raise InputError(
                f"{table.name} has more columns than the {_MAX_COLUMNS:,} that a sheet holds.",
                "Export some of them with --columns.",
            )
    export_id = uuid4().hex
    names = tab_names(table.name for table in tables)
    notes: list[str] = []
    tabs = []
    with new_workbook(path, progress) as workbook:
        for number, (name, table) in enumerate(zip(names, tables), start=1):
            baseline = Baseline(
                id=export_id,
                number=number,
                key=table.key,
                columns=[column.name for column in table.columns],
                kinds=[column.type.kind for column in table.columns],
                values=list(zip(*table.rows)) or [()] * len(table.columns),
                database=database,
                parents=[
                    (column.name, *parent)
                    for column in table.columns
                    for parent in (column.parents or {}).items()
                ],
            )
            action = _action_column(table)
            data = [
                _data_column(column, values, in_key=column.name in table.key)
                for column, values in zip(table.columns, baseline.values)
            ]
            row_ids = Column(baseline.row_id_header, range(1, len(table.rows) + 1), hidden=True)
            frozen = 2 if baseline.columns[0] in table.key else 1
            columns = [action, *data, row_ids]
            if edits:
                columns = _with_edits(columns, edits[number - 1])
            rows = range(2, len(columns[-1].cells) + 2)
            workbook.add_tab(name, columns, rows, frozen_columns=frozen)
            tabs.append(Tab(name, table.name, baseline=baseline))
            notes += _notes(table, name, action, data)
        workbook.add_hidden_sheet(tabs)
    return notes


def _with_edits(columns: Sequence[Column], edits: Edits) -> list[Column]:
    if len(edits.actions) >= MAX_ROWS:
        raise InputError(f"There are more changes than the {MAX_ROWS - 1:,} that a sheet holds.")
    action, *others = columns
    edited = [replace(action, cells=[each.upper() for each in edits.actions])]
    for column, typed in zip(others, [*edits.cells, {}]):
        padded = [*column.cells, *[None] * (len(edits.actions) - len(column.cells))]
        cells = list(map(typed.get, range(len(padded)), padded))
        highlights = {row: Style.CHANGED for row in typed if row < len(column.cells)}
        edited.append(replace(column, cells=cells, highlights=highlights))
    return edited


def _action_column(table: ExportTable) -> Column:
    taken = {fold(column.name) for column in table.columns}
    header = next((header for header in ACTION_HEADERS if fold(header) not in taken), "Row action")
    if not table.key:
        return Column(header, choices=["ADD"], tooltip="Mark each new row ADD.")
    return Column(
        header,
        choices=[action.upper() for action in Action],
        tooltip="Mark each row that you change: ADD a new row, EDIT or DELETE an existing one. "
        "UPSERT adds or edits, as needed. Rows without an action are left alone.",
    )


def _data_column(column: ExportColumn, values: Sequence[Value], in_key: bool) -> Column:
    cells = exported_cells(values, column.type.kind)
    number_format = _number_format(column.type)
    tooltip = _tooltip(column, in_key)
    if column.read_only:
        return Column(
            column.name, cells, number_format, Style.GREY, Style.GREY_HEADER, tooltip=tooltip
        )
    return Column(column.name, cells, number_format, choices=_choices(column), tooltip=tooltip)


def _number_format(value_type: ValueType) -> str | None:
    if value_type.kind is not Kind.DECIMAL:
        return _NUMBER_FORMATS.get(value_type.kind, TEXT_FORMAT)
    if value_type.scale is None or value_type.scale > _MAX_DECIMALS_SHOWN:
        return None
    return f"0.{'0' * value_type.scale}".rstrip(".")


def _choices(column: ExportColumn) -> list[Cell]:
    kind = column.type.kind
    values = column.choices
    if not values and kind is Kind.BOOLEAN:
        values = (True, False)
    elif not values and kind is Kind.ENUM:
        values = column.type.labels
    return [cell for cell in exported_cells(values, kind) if cell not in (None, PLACEHOLDER)]


def _tooltip(column: ExportColumn, in_key: bool) -> str:
    text = f"Holds {column.type.name[:100] or 'any type'}."
    if in_key:
        text += " It identifies the row: do not change it."
    if column.read_only:
        text += " The database fills it in."
    if column.required:
        text += " A new row needs a value."
    return text


def _notes(table: ExportTable, tab: str, action: Column, data: Sequence[Column]) -> list[str]:
    notes = []
    for column in data:
        count = column.cells.count(PLACEHOLDER)
        if count:
            notes.append(
                f"{count:,} of the values in {table.name}.{column.header} cannot be held by a "
                "cell. Each has a placeholder, and stays as it is unless that is replaced."
            )
    if not table.key:
        notes.append(f"{table.name} has no key, so rows can only be added to it.")
    named_like_action = {fold(column.header) for column in data} & set(map(fold, ACTION_HEADERS))
    if named_like_action and (tab != table.name or action.header not in ACTION_HEADERS):
        notes.append(
            f"{table.name} has a column that is named like an action column. "
            f'Apply the workbook with --action-column "{action.header}".'
        )
    return notes
