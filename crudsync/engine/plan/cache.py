"""A cache over the snapshot, filled in bulk and only for the values that a run touches.

A miss never sends a query. It notes the value and answers None, and the simulation carries on as
best it can. `fetch_missing` then fetches all the noted values at once.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import override

from crudsync.engine.plan.key_ranges import by_key_range
from crudsync.engine.plan.needed_cells import NeededCells, Selection, by_columns
from crudsync.engine.plan.snapshot import Snapshot
from crudsync.model.plan import has_generated_key
from crudsync.model.schema import Column, Record, Table


class Collation:
    """Which values of some columns the database takes to be equal, such as abc and ABC."""

    def __init__(self, columns: Sequence[Column], *, exact: bool) -> None:
        self._columns = columns
        self.exact = exact
        """Python's == agrees with the database, so there is no need to ask."""
        self._canonical: dict[Record, Record] = {}
        self._has_new_values = False

    def canonical(self, value: Record) -> Record:
        """One value that stands for all that are equal to this. A new one stands for itself."""
        if self.exact:
            return value
        known = self._canonical.get(value)
        if known is not None:
            return known
        if not has_generated_key(value):
            self.note([value])
        return value

    def known(self, values: Iterable[Record]) -> list[Record]:
        """The canonical values of those that have been noted."""
        return [self._canonical[value] for value in values if value in self._canonical]

    def note(self, values: Iterable[Record]) -> None:
        """Has the next fetch compare these values with all the others."""
        if not self.exact:
            new = {value: value for value in values if value not in self._canonical}
            self._canonical.update(new)
            self._has_new_values |= bool(new)

    def fetch_missing(self, snapshot: Snapshot) -> bool:
        """Asks which values are equal. True if that changes any canonical value."""
        if not self._has_new_values:
            return False
        self._has_new_values = False
        previous, values = self._canonical, list(self._canonical)
        firsts = snapshot.equivalents(self._columns, values)
        self._canonical = {value: values[first] for value, first in zip(values, firsts)}
        return self._canonical != previous

    def applied_to(self, columns: Sequence[Column]) -> list[Column]:
        """A child's columns with their parent's collation, which is how a foreign key compares."""
        collated = []
        for column, parent in zip(columns, self._columns):
            match = parent.storage.match
            if column is not parent and "COLLATE" in (match or ""):
                column = replace(column, storage=replace(column.storage, match=match))
            collated.append(column)
        return collated


class CachedColumns:
    """What is known about the stored rows of a table, by their value in some columns."""

    def __init__(self, table: Table, positions: tuple[int, ...], collation: Collation) -> None:
        self.table = table
        self.positions = positions
        self.collation = collation
        self.missing: dict[Record, None] = {}
        """The values to fetch next, as an ordered set."""

    def request(self, values: Sequence[Record]) -> None:
        """Has the next fetch include these values."""
        self.collation.note(values)
        self.missing.update(dict.fromkeys(values))

    def fetch_missing(self, snapshot: Snapshot) -> bool:
        """Fetches the values that have been asked for. False if there were none."""
        if not self.missing:
            return False
        values = list(self.missing)
        self.missing.clear()
        if not self.collation.exact:
            values = list(dict.fromkeys(map(self.collation.canonical, values)))
        self._fetch(snapshot, self.collation.applied_to(self.table.at(self.positions)), values)
        return True

    def _fetch(self, snapshot: Snapshot, key: Sequence[Column], values: list[Record]) -> None:
        raise NotImplementedError


class CachedCounts(CachedColumns):
    """How many stored rows have a value."""

    def __init__(self, table: Table, positions: tuple[int, ...], collation: Collation) -> None:
        super().__init__(table, positions, collation)
        self.counts: dict[Record, int] = {}

    @override
    def _fetch(self, snapshot: Snapshot, key: Sequence[Column], values: list[Record]) -> None:
        if snapshot.is_server:
            values = by_key_range(values, values)
        self.counts.update(zip(values, snapshot.count(self.table, key, values)))


class CachedRows(CachedColumns):
    """The stored rows that have a value."""

    def __init__(
        self, table: Table, positions: tuple[int, ...], collation: Collation, selection: Selection
    ) -> None:
        super().__init__(table, positions, collation)
        self.selection = selection
        self.lock = False
        self.fetched: set[Record] = set()
        self.row: dict[Hashable, Record] = {}
        """One row for each value that has any. Most values are keys, and need no list."""
        self.duplicates: dict[Hashable, list[Record]] = {}
        """All the rows for each value that has more than one."""

    def get(self, value: Record) -> list[Record] | None:
        """The rows that have a canonical value. None if they are yet to be fetched."""
        if value not in self.fetched and not has_generated_key(value):
            self.missing[value] = None
            return None
        if value not in self.row:
            return []
        return self.duplicates.get(value) or [self.row[value]]

    @override
    def _fetch(self, snapshot: Snapshot, key: Sequence[Column], values: list[Record]) -> None:
        values = [value for value in values if value not in self.fetched]
        if snapshot.is_server:
            values = by_key_range(values, values)
        usual, wider = self.selection
        if not self.collation.exact:
            wider = [(more, self.collation.known(keys)) for more, keys in wider]
        for columns, group in by_columns(usual.union(self.positions), wider, values).items():
            self._fetch_columns(snapshot, key, group, sorted(columns))
        self.fetched.update(values)
        self.selection = Selection(usual)  # The keys of the change sets all come in one fetch.

    def _fetch_columns(
        self, snapshot: Snapshot, key: Sequence[Column], values: list[Record], positions: list[int]
    ) -> None:
        table = self.table
        indexes, rows = snapshot.find(table, key, values, table.at(positions), lock=self.lock)
        rows = table.widened(positions, rows)
        size_before = len(self.row)
        self.row.update(zip(map(values.__getitem__, indexes), rows))
        if len(self.row) - size_before == len(rows):
            return
        by_value: dict[Record, list[Record]] = {}
        for index, row in zip(indexes, rows):
            by_value.setdefault(values[index], []).append(row)
        for value, group in by_value.items():
            if len(group) > 1:
                # Sorted, so that a plan's id does not depend on the server's order.
                self.duplicates[value] = sorted(group, key=repr)


class SnapshotCache:
    """All that has been read from a snapshot. It lasts from one simulation to the next."""

    def __init__(self, snapshot: Snapshot, needed: NeededCells) -> None:
        self.snapshot = snapshot
        self.needed = needed
        self._collations: dict[Hashable, Collation] = {}
        self._counts: dict[Hashable, CachedCounts] = {}
        self._rows: dict[Hashable, CachedRows] = {}

    def collation(
        self, table: Table, positions: tuple[int, ...], *, exact: bool = True
    ) -> Collation:
        """How these columns compare. With `exact` off, the database is always asked."""
        columns = table.at(positions)
        exact = exact and all(column.storage.exact for column in columns)
        new = Collation(columns, exact=exact)
        return self._collations.setdefault((table, positions, exact), new)

    def counts(
        self, table: Table, positions: tuple[int, ...], collation: Collation
    ) -> CachedCounts:
        """The table's row counts by these columns."""
        new = CachedCounts(table, positions, collation)
        return self._counts.setdefault((table, positions, collation), new)

    def rows(
        self, table: Table, positions: tuple[int, ...], collation: Collation, *, lock: bool
    ) -> CachedRows:
        """The table's rows by these columns. They are locked if any caller asks for that."""
        new = CachedRows(table, positions, collation, Selection(self.needed.always(table)))
        rows = self._rows.setdefault((table, positions, collation), new)
        rows.lock |= lock
        return rows

    def fetch_missing(self) -> bool:
        """Fetches all that has been asked for. False if there was nothing new to learn."""
        learned = False
        # Collations come first, as the others are fetched by canonical value.
        for caches in (self._collations, self._counts, self._rows):
            for cache in caches.values():
                learned |= cache.fetch_missing(self.snapshot)
        return learned
