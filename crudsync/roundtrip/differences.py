"""Writes what `diff` found as an export in which the edits have been made already.

So `apply` treats it as any export, and fails the rows that have changed in the table since.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import ACTIONS
from crudsync.errors import InputError
from crudsync.model.changes import spelled_out
from crudsync.model.plan import Change, GeneratedKey, SheetPlan
from crudsync.model.results import Progress
from crudsync.model.schema import Record, Table, picker
from crudsync.model.sheets import Cell, ExportColumn, ExportTable, is_blank
from crudsync.model.values import BLANK, UNREAD, Gap
from crudsync.roundtrip.edit_detection import is_unchanged
from crudsync.roundtrip.export import Edits, write_export
from crudsync.workbooks.cells import PLACEHOLDER, exported_cells

_NULL = "NULL"


def write_differences(
    path: Path, plans: Sequence[SheetPlan], catalog: Catalog, progress: Progress
) -> list[str]:
    """Writes a tab for each table. The first plan for a table gives its key. Returns notes."""
    keys: dict[Table, tuple[int, ...]] = {}
    changes: dict[Table, list[Change]] = {}
    for plan in plans:
        keys.setdefault(plan.change_set.table, plan.change_set.key)
        own = changes.setdefault(plan.change_set.table, [])
        own += [outcome for outcome in plan.outcomes if isinstance(outcome, Change)]
    tables, edits, notes = [], [], []
    for table in [table for table in keys if changes[table]] or keys:
        key = keys[table]
        left_out = [position for position in table.masked if position not in key]
        positions = [
            position
            for position, column in enumerate(table.columns)
            if position in key or (column.readable and not (column.computed or column.masked))
        ]
        if left_out:
            names = ", ".join(column.name for column in table.at(left_out))
            notes.append(f"It leaves out {names} of {table.label}. --unmask puts such a column in.")
        # A deleted row goes first, as another may take its unique values. New rows have no origin.
        ordered = sorted(changes[table], key=lambda change: (not change.old, bool(change.new)))
        old_rows = list(_old_rows(ordered, table, key, positions, catalog))
        columns = [ExportColumn(column.name, column.type) for column in table.at(positions)]
        tables.append(ExportTable(table.label, columns, [c.name for c in table.at(key)], old_rows))
        cells = [dict(_new_cells(ordered, key, position)) for position in positions]
        edits.append(Edits([ACTIONS[change.verb] for change in ordered], cells))
    return notes + write_export(path, tables, progress, catalog.identity, edits)


def _old_rows(
    changes: Sequence[Change],
    table: Table,
    key: Sequence[int],
    positions: Sequence[int],
    catalog: Catalog,
) -> Iterator[Record]:
    """Some cells of the old rows, with those that the plan had no need to read."""
    pick = picker(positions)
    old_rows = [change.old for change in changes if change.old]
    partial = [row for row in old_rows if UNREAD in pick(row)]
    keys = list(map(picker(key), partial))
    owners, found = catalog.backend.find(table, table.at(key), keys, columns=table.at(positions))
    stored = {partial[owner]: row for owner, row in zip(owners, found)}
    for row in old_rows:
        now = stored.get(row, [None] * len(positions))
        yield tuple(other if cell is UNREAD else cell for cell, other in zip(pick(row), now))


def _new_cells(
    changes: Sequence[Change], key: Sequence[int], position: int
) -> Iterator[tuple[int, Cell]]:
    """The cells to type into one column, by row."""
    for index, change in enumerate(changes):
        if not change.new or (change.old and change.old[position] == change.new[position]):
            continue
        change_set, value = change.change_set, change.new[position]
        given = change_set.records[change.index][position] is not BLANK
        if isinstance(value, Gap) or not (given or position in change_set.set_values):
            continue
        if value is None:
            if change.old or change_set.table.defaults[position] is not None:
                yield index, _NULL
        else:
            yield index, _cell(change, key, position, value)


def _cell(change: Change, key: Sequence[int], position: int, value: Any) -> Cell:
    """Refuses a value that `apply` would read back as another, or as no edit."""
    table = change.change_set.table
    column = table.columns[position]
    if isinstance(value, GeneratedKey):
        reason = "it is the key of a row that is yet to be added"
    else:
        old = change.old[position] if change.old else None
        old_cell, cell = exported_cells([old, value], column.type.kind)
        if not (is_blank(cell) or cell in (_NULL, PLACEHOLDER) or is_unchanged(cell, old_cell)):
            return cell
        reason = "a cell would not give it back exactly"
    raise InputError(
        f"A workbook cannot hold the new {column.name} of {table.label} with"
        f" {spelled_out(table, key, change.new)}, as {reason}.",
        "Leave out --out, and use `crudsync sync` to apply the differences.",
    )
