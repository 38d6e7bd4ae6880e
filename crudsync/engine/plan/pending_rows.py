"""The tables as they would be partway through a run: what is stored, plus the changes so far.

A `PendingTable` keeps the latest change to each row. Its indexes answer what constraints need to
know, such as how many rows have some value, by adding those changes to what the cache holds.
"""

from collections.abc import Hashable, Set
from functools import cached_property
from typing import override

from crudsync.engine.plan.cache import CachedColumns, CachedCounts, CachedRows
from crudsync.model.plan import Change, GeneratedKey, has_generated_key
from crudsync.model.schema import Record, Table, picker
from crudsync.model.values import BLANK, UNKNOWN, UNREAD


class PendingTable:
    """One table, with the changes that have been simulated so far."""

    def __init__(self, table: Table, by_key: CachedRows | None, always_read: Set[int]) -> None:
        """`by_key` has the stored rows, if the values of its key are the table's row ids."""
        self.table = table
        self._by_key = by_key
        self._contents = picker(sorted(always_read))
        self.stored: dict[Hashable, Record] = {}
        """The rows as they were before the run, by row id."""
        self.ambiguous: dict[Hashable, list[Record]] = {}
        """The keys that match more than one stored row."""
        if by_key:
            self.stored, self.ambiguous = by_key.row, by_key.duplicates
        self.latest: dict[Hashable, Change] = {}
        """The latest change to each row, by row id."""
        self.indexes: list[Index] = []

    def row(self, row_id: Hashable) -> Record:
        """A row as it is at this point. Empty if there is none."""
        if row_id in self.latest:
            return self.latest[row_id].new
        return self.stored.get(row_id, ())

    def key_of(self, row_id: Hashable, row: Record, position: int) -> object:
        """A cell that children refer to, or a `GeneratedKey` if the database is to choose it."""
        if row[position] is not UNKNOWN:
            return row[position]
        change = self.latest[row_id]
        while change.old and change.before:  # Back to the insert.
            change = change.before
        return GeneratedKey(change, position)

    def apply(self, change: Change) -> None:
        """Makes a change, in memory."""
        self.latest[change.row_id] = change
        for index in self.indexes:
            index.update(change, 1)

    def revert(self, change: Change) -> None:
        """Takes back the latest change to a row."""
        if change.before:
            self.latest[change.row_id] = change.before
        else:
            del self.latest[change.row_id]
        for index in self.indexes:
            index.update(change, -1)

    def by_row_id(self, rows: list[Record]) -> dict[Hashable, Record]:
        """Gives row ids to stored rows that were found by other columns than the key.

        A row that no change set names goes by the cells that are always read, and by a number too,
        as a table without a key can hold the same row twice.
        """
        found: dict[Hashable, Record] = {}
        copies: dict[Record, int] = {}
        for row in rows:
            contents = self._contents(row)
            copy = copies.get(contents, 0)
            copies[contents] = copy + 1
            if copy == 0 and contents in self._row_ids:
                row_id = self._row_ids[contents]
                found[row_id] = self.stored[row_id]  # By its key, more of it may have been read.
            else:
                found[contents, copy] = row
        return found

    @cached_property
    def _row_ids(self) -> dict[Record, Hashable]:
        if not self._by_key:
            return {}
        return {self._contents(row): row_id for row_id, row in self._by_key.row.items()}


class Index:
    """Keeps track of the values that a table's rows have in some columns."""

    def __init__(self, cached: CachedColumns, *, includes_nulls: bool) -> None:
        self.positions = cached.positions
        self._pick = picker(cached.positions)
        self.canonical = cached.collation.canonical
        self._includes_nulls = includes_nulls
        # Each change is asked about several times in a row, so the last answer is kept.
        self._change: Change | None = None
        self._removed: Record | None = None
        self._added: Record | None = None

    def value(self, row: Record) -> Record | None:
        """A row's canonical value. None if there is no row, or its value is NULL or not known."""
        if not row:
            return None
        value = self._pick(row)
        if UNKNOWN in value or UNREAD in value or (None in value and not self._includes_nulls):
            return None
        return self.canonical(value)

    def given(self, cells: Record) -> Record | None:
        """Like `value`, for a row of a change set. None if it leaves any of that blank."""
        return None if BLANK in self._pick(cells) else self.value(cells)

    def removed_by(self, change: Change) -> Record | None:
        """The value that a row has before a change and not after it, if any."""
        if change is not self._change:
            self._compare(change)
        return self._removed

    def added_by(self, change: Change) -> Record | None:
        """The value that a row has after a change and not before it, if any."""
        if change is not self._change:
            self._compare(change)
        return self._added

    def update(self, change: Change, sign: int) -> None:
        """Takes account of a change that is applied (`sign` is 1) or reverted (-1)."""
        raise NotImplementedError

    def _compare(self, change: Change) -> None:
        self._change = change
        self._removed = self._added = None
        old, new = change.old, change.new
        if old and new and self._pick(old) == self._pick(new):
            return
        removed, added = self.value(old), self.value(new)
        if removed != added:
            self._removed, self._added = removed, added


class CountIndex(Index):
    """Tells how many rows have a value."""

    def __init__(self, cached: CachedCounts, *, includes_nulls: bool = False) -> None:
        super().__init__(cached, includes_nulls=includes_nulls)
        self.cached = cached
        self._gained: dict[Record, int] = {}
        self.has_unknown_values = False
        """Some row has been given a value that only the database knows."""

    @override
    def update(self, change: Change, sign: int) -> None:
        self._compare(change)
        removed, added = self._removed, self._added
        if removed:
            self._gained[removed] = self._gained.get(removed, 0) - sign
        if added:
            self._gained[added] = self._gained.get(added, 0) + sign
        elif change.new and UNKNOWN in self._pick(change.new):
            self.has_unknown_values = True

    def count(self, value: Record) -> int | None:
        """How many rows have a canonical value now. None if that is yet to be fetched."""
        stored = self.cached.counts.get(value)
        if stored is None and not has_generated_key(value):
            self.cached.missing[value] = None
            return None
        return (stored or 0) + self._gained.get(value, 0)


class RowIndex(Index):
    """Tells which rows have a value."""

    def __init__(
        self, cached: CachedRows, pending: PendingTable, *, includes_nulls: bool = False
    ) -> None:
        super().__init__(cached, includes_nulls=includes_nulls)
        self.cached = cached
        self._pending = pending
        self._candidates: dict[Record, dict[Hashable, None]] = {}
        """The ids of the rows that have been given each value. They may have lost it since."""

    @override
    def update(self, change: Change, sign: int) -> None:
        value = self.value(change.new)
        if value:
            self._candidates.setdefault(value, {})[change.row_id] = None

    def rows(self, value: Record) -> dict[Hashable, Record] | None:
        """The rows that have a canonical value now, by row id. None if yet to be fetched."""
        stored = self.cached.get(value)
        if stored is None:
            return None
        latest = self._pending.latest
        found = self._pending.by_row_id(stored)
        for row_id in [*found, *self._candidates.get(value, ())]:
            if row_id in latest:
                found[row_id] = latest[row_id].new
                if self.value(found[row_id]) != value:
                    del found[row_id]
        return found
