"""Notices what triggers do to the cells that a plan has not read.

A trigger can change any cell of an updated row, and undo needs the old value. So those cells are
read before anything is written, and again at the end. Only the ones that differ go into the plan.

Of a large value, only a hash is fetched. If that differs, the old value is gone from this
transaction. The run is then written again, with that column read whole.
"""

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from crudsync.databases.base import Backend
from crudsync.engine.execute.stored_rows import StoredRows, closest
from crudsync.model.plan import Batch, Change, Plan, with_effects
from crudsync.model.schema import Column, Record, Table, TableName, picker
from crudsync.model.values import UNREAD

type ColumnName = tuple[TableName, str]


@dataclass(frozen=True, slots=True)
class _Hash:
    """Stands for a large value."""

    digest: str


@dataclass(eq=False, slots=True)
class _Row:
    """A row that the plan only updates."""

    first: Change
    last: Change
    keys: Sequence[tuple[int, ...]]
    """The ways to find it, the best first."""
    before: Record = ()
    """Its watched cells before the run."""


class UnreadCells:
    """Watches those cells while one plan is written. Make it before the first write."""

    def __init__(
        self, backend: Backend, plan: Plan, stored: StoredRows, read_whole: Set[ColumnName]
    ) -> None:
        self._backend = backend
        self._stored = stored
        self._read_whole = read_whole
        self._rows: dict[Table, dict[Hashable, _Row]] = {}
        self._followers: set[Change] = set()
        if any(table.must_be_read_back for table in plan.tables):
            self._rows = _updated_rows(plan)
            self._followers = {effect.change for _, effect in plan.effects if effect.follows}
        self._positions = {table: _watched(table, rows) for table, rows in self._rows.items()}
        for table, rows in self._rows.items():
            for row, cells in self._read(table, {row: row.first.old for row in rows.values()}):
                row.before = cells
        self.changed: dict[tuple[Table, Column], None] = {}
        """The columns in which `finish` found a change, as an ordered set."""
        self.needed_whole: set[ColumnName] = set()
        """Those of which it has only a hash, and needs the value."""

    def rewritten(self, batch: Batch) -> set[Change]:
        """Those of a written batch's rows that a trigger may have updated once more."""
        table, rows = batch.table, self._rows.get(batch.table, {})
        may_rewrite = table.is_view or any(each.may_write(table.name) for each in table.triggers)
        if not (rows and may_rewrite):
            return set()
        changes = {rows[each.row_id]: each for each in batch.changes if each.row_id in rows}
        states = {row: self._stored.after(change) for row, change in changes.items()}
        return {changes[row] for row, cells in self._read(table, states) if cells != row.before}

    def finish(self) -> None:
        """Once all is written: notes the cells that have changed, with each row's first change.

        Undo comes to that one last, so no trigger fires after it has put them back.
        """
        for table, rows in self._rows.items():
            states = {row: self._stored.after(row.last) for row in rows.values()}
            for row, cells in self._read(table, states):
                whole = self._has_lost_its_key(row, states[row])
                if row.before and (whole or cells != row.before):
                    self._uncover(table, row, cells, whole=whole)

    def _has_lost_its_key(self, row: _Row, now: Record) -> bool:
        """Undo deletes such a row and adds it again, and so needs all of it."""
        if row.first in self._followers or row.last in self._followers:
            return False
        return all(picker(key)(now) != picker(key)(row.first.old) for key in row.keys)

    def _uncover(self, table: Table, row: _Row, cells: Record, *, whole: bool) -> None:
        for position, was, now in zip(self._positions[table], row.before, cells):
            if row.first.old[position] is not UNREAD or (was == now and not whole):
                continue
            column = table.columns[position]
            if isinstance(was, _Hash) or isinstance(now, _Hash):
                self.needed_whole.add((table.name, column.name))
            else:
                self._stored.uncovered.setdefault(row.first, {})[position] = was, now
            if was != now:
                self.changed[table, column] = None

    def _read(self, table: Table, states: dict[_Row, Record]) -> Iterable[tuple[_Row, Record]]:
        """The watched cells of some rows, each of which is found by the key in its state."""
        columns = [self._selected(table, column) for column in table.at(self._positions[table])]
        selected = [each for group in columns for each in group]
        by_key: dict[tuple[int, ...], list[_Row]] = {}
        for row in states if selected else ():
            by_key.setdefault(row.keys[0], []).append(row)
        found: dict[_Row, Record] = {}
        for key, rows in by_key.items():
            values = list(map(picker(key), map(states.__getitem__, rows)))
            indexes, records = self._backend.find(table, table.at(key), values, columns=selected)
            for index, record in zip(indexes, records):
                row, cells = rows[index], _with_hashes(columns, record)
                found[row] = closest(row.before, [found[row], cells]) if row in found else cells
        return found.items()

    def _selected(self, table: Table, column: Column) -> Sequence[Column]:
        if column.type.may_be_large and (table.name, column.name) not in self._read_whole:
            return self._backend.abridged(column) or [column]
        return [column]


def _updated_rows(plan: Plan) -> dict[Table, dict[Hashable, _Row]]:
    """The rows that have UNREAD cells. One that is added or deleted at any point has none."""
    rows: dict[Table, dict[Hashable, _Row]] = {}
    for batch in plan.batches:
        for table, change in with_effects(batch.table, batch.changes):
            if UNREAD not in change.old:
                continue
            of_table = rows.setdefault(table, {})
            if change.row_id in of_table:
                of_table[change.row_id].last = change
            else:
                own_key = batch.key if table is batch.table else ()
                of_table[change.row_id] = _Row(change, change, _keys(table, change, own_key))
    return rows


def _keys(table: Table, change: Change, own_key: tuple[int, ...]) -> list[tuple[int, ...]]:
    primary_key = table.positions(table.primary_key)
    if own_key and not {None, UNREAD}.isdisjoint(picker(primary_key)(change.old)):
        return [own_key]
    return [key for key in (primary_key, own_key) if key]


def _watched(table: Table, rows: dict[Hashable, _Row]) -> list[int]:
    return [
        position
        for position, column in enumerate(table.columns)
        if position not in table.withheld and not column.computed
        if any(row.first.old[position] is UNREAD for row in rows.values())
    ]


def _with_hashes(columns: Sequence[Sequence[Column]], record: Record) -> Record:
    """One cell for each column, where some were fetched as a value and a hash."""
    if len(record) == len(columns):
        return record
    fetched = iter(record)
    cells: list[Any] = []
    for group in columns:
        value = next(fetched)
        digest = next(fetched) if len(group) > 1 else None
        cells.append(_Hash(digest) if digest else value)
    return tuple(cells)
