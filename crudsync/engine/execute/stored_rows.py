"""Keeps the rows that the database stored otherwise than the plan has them.

A plan cannot know generated keys, most defaults, or what triggers do. They are learned while it is
written. Later changes need them, such as the insert of a new parent's child, and in the end they
are put into a copy of the plan.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, count, repeat
from operator import is_not

from crudsync.databases.base import Backend
from crudsync.errors import RefusedError
from crudsync.model.plan import Batch, Change, GeneratedKey, Plan, has_generated_key
from crudsync.model.schema import Record, Table, picker
from crudsync.model.values import UNKNOWN, UNREAD, Value


class StoredRows(dict[Change, Record]):
    """For each change that may have left another row than the planned one, the row that it left."""

    def __init__(self) -> None:
        super().__init__()
        self.uncovered: dict[Change, dict[int, tuple[Value, Value]]] = {}
        """For an update, the old and new values of cells that it has as UNREAD, and should not."""

    def before(self, change: Change) -> Record:
        """The row that a change found."""
        if change.before and change.before in self:
            return self[change.before]
        return change.old

    def after(self, change: Change) -> Record:
        """The row that a change left, as far as that is known."""
        if change in self:
            return self[change]
        new = self._filled_in(change.new)
        if change.before in self and change.old:
            return self._laid_over_stored(change, new)
        return new

    def with_generated_keys(self, batch: Batch) -> Batch:
        """The batch as it is to be sent, with the keys that the database gave to earlier rows."""
        if not self or not any(each.before or each.change_set.indirect for each in batch.changes):
            return batch
        copies = []
        for change in batch.changes:
            old, new = self._filled_in(change.old), self._filled_in(change.new)
            if new.count(UNKNOWN) > change.new.count(UNKNOWN):
                raise RefusedError(
                    "The database did not tell which key it gave to this row's parent.",
                    "Give the parent's key in the sheet.",
                )
            if old and new:
                self[change] = self._laid_over_stored(change, new)
            elif new is not change.new:
                self[change] = new
            copies.append(
                Change(change.verb, old, new, None, None, change.change_set, change.index)
            )
        return Batch(batch.table, batch.key, copies)

    def note_cascades(self, batch: Batch) -> None:
        """Notes what a batch's cascades have made of rows that were not stored as planned."""
        if not self or not batch.table.inbound_keys:
            return
        for cause in batch.changes:
            for effect in reversed(cause.effects):
                row = self.after(effect.change)
                if row is not effect.change.new:
                    self[effect.change] = row

    def read(
        self, backend: Backend, table: Table, key: Sequence[int], changes: Sequence[Change]
    ) -> Iterator[tuple[Change, Record]]:
        """Each change whose key is known, with the row that has that key now, or an empty one.

        Only the cells that the change has are read.
        """
        pick = picker(key)
        groups: dict[tuple[bool, ...], dict[Change, Record]] = {}
        readable = []
        for change in changes:
            after = self.after(change)
            value = pick(after or self._filled_in(self.before(change)))
            if UNKNOWN not in value:
                readable.append(change)
                was_read = tuple(map(is_not, after, repeat(UNREAD)))
                groups.setdefault(was_read, {})[change] = value
        if () in groups and len(groups) > 1:  # Deleted rows need no query of their own.
            deleted = groups.pop(())
            groups[min(groups, key=sum)] |= deleted
        found: dict[Change, Record] = {}
        for was_read, values in groups.items():
            positions = set(compress(count(), was_read)) - table.withheld
            found |= self._read_columns(backend, table, key, values, sorted(positions.union(key)))
        return ((change, found.get(change, ())) for change in readable)

    def note_inserted(
        self, table: Table, changes: Sequence[Change], rows: Sequence[Record]
    ) -> None:
        """Keeps the rows that an insert gave back."""
        if table.not_returned:
            pairs = zip(changes, rows)
            rows = [_with_cells(row, self.after(each), table.not_returned) for each, row in pairs]
        self.update(zip(changes, rows))

    def _read_columns(
        self,
        backend: Backend,
        table: Table,
        key: Sequence[int],
        values: Mapping[Change, Record],
        positions: Sequence[int],
    ) -> dict[Change, Record]:
        changes, columns = list(values), table.at(positions)
        indexes, rows = backend.find(table, table.at(key), list(values.values()), columns=columns)
        found: dict[Change, Record] = {}
        for index, row in zip(indexes, table.widened(positions, rows)):
            change = changes[index]
            if table.withheld and change.new:
                row = _with_cells(row, self.after(change), table.withheld.difference(key))
            if change in found:
                row = closest(self.after(change), [found[change], row])
            found[change] = row
        return found

    def amend(self, plan: Plan) -> Plan:
        """A copy of the plan with these rows in it, or the plan itself if there are none."""
        if not (self or self.uncovered):
            return plan
        copies: dict[Change, Change] = {}
        batches = []
        outcomes = {sheet.change_set: list(sheet.outcomes) for sheet in plan.sheets}
        for batch in plan.batches:
            changes = [self._amend(change, copies) for change in batch.changes]
            batches.append(replace(batch, changes=changes))
            for change in changes:
                outcomes[change.change_set][change.index] = change
        sheets = [replace(sheet, outcomes=outcomes[sheet.change_set]) for sheet in plan.sheets]
        return replace(plan, sheets=sheets, batches=batches)

    def _amend(self, change: Change, copies: dict[Change, Change]) -> Change:
        """The change as it really happened. Changes must come in the order that they were made."""
        old, new = self.before(change), self.after(change)
        differs = old is not change.old or new is not change.new
        uncovered = self.uncovered.get(change)
        if not (differs or uncovered or change.effects or change.before in copies):
            return change
        before = change.before and copies.get(change.before, change.before)
        copy = Change(change.verb, old, new, change.row_id, before, change.change_set, change.index)
        copies[change] = copy
        if differs:
            self[change] = new
        if uncovered:
            pairs = [uncovered.get(at, pair) for at, pair in enumerate(zip(old, new))]
            copy.old, copy.new = zip(*pairs)
        if (differs or uncovered) and change.old:
            unasked = changed_columns(copy.old, copy.new) - changed_columns(change.old, change.new)
            copy.touched = sorted(unasked)
        if change.effects:
            effects = [
                effect._replace(change=self._amend(effect.change, copies))
                for effect in reversed(change.effects)
            ]
            copy.effects = effects[::-1]
        return copy

    def _laid_over_stored(self, change: Change, new: Record) -> Record:
        """The row as it was really stored, with the cells that an update sets taken from `new`."""
        cells = zip(change.old, change.new, self.before(change), new)
        return tuple(stored if old == planned else value for old, planned, stored, value in cells)

    def _filled_in(self, record: Record) -> Record:
        if not (self and has_generated_key(record)):
            return record
        return tuple(
            self[value.change][value.position] if isinstance(value, GeneratedKey) else value
            for value in record
        )


def changed_columns(old: Record, new: Record) -> set[int]:
    """The positions at which two states of a row differ."""
    return {position for position, (was, now) in enumerate(zip(old, new)) if was != now}


def _with_cells(row: Record, other: Record, positions: Container[int]) -> Record:
    """A row with some of its cells taken from another."""
    return tuple(other[at] if at in positions else cell for at, cell in enumerate(row))


def closest(planned: Record, rows: list[Record]) -> Record:
    """Of rows that share a key, the one that has most cells in common with the planned one."""
    return max(rows, key=lambda row: sum(one == other for one, other in zip(planned, row)))
