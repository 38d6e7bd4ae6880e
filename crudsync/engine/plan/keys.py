"""Fetches the stored rows that the change sets name, and gives each of their rows a row id.

Two rows of a run have the same row id if they mean the same row of a table. In most tables the
canonical value of the key will do for that. Where it will not, the table is `unstable`, and
`row_identity` replaces these ids during the simulation.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress

from crudsync.engine.plan.cache import CachedRows, SnapshotCache
from crudsync.model.changes import ChangeSet
from crudsync.model.schema import Table
from crudsync.model.values import BLANK, UNKNOWN


class Keys:
    """The keys of a run's change sets, and the stored rows that have them."""

    def __init__(
        self, cache: SnapshotCache, change_sets: Sequence[ChangeSet], unstable: set[Table]
    ) -> None:
        self.change_sets = change_sets
        self.stored: dict[ChangeSet, CachedRows] = {}
        """For each change set, its table's rows by its key."""
        self.tables: dict[Table, CachedRows] = {}
        """The same for each table that has a change set. The rows are of no use if `unstable`."""
        self.unstable = unstable
        """The tables in which a key's value does not stand for one row throughout the run."""
        self.repeating = self.unstable | {
            each.table for each in change_sets if each.indirect or each.definitions
        }
        """The tables in which two rows of the run may have the same row id."""

        has_key = {change_set: _rows_with_a_key(change_set) for change_set in change_sets}
        requested: Counter[Table] = Counter()
        for change_set in change_sets:
            table, key = change_set.table, change_set.key
            # Locking takes the right to update, which a login that only adds may lack.
            lock = not change_set.only_adds
            rows = cache.rows(table, key, cache.collation(table, key), lock=lock)
            if table not in self.tables:
                rows.selection = cache.needed.by_key(table)
            self.stored[change_set] = self.tables[table] = rows
            values = list(compress(change_set.keys, has_key[change_set]))
            rows.request(values)
            requested[table] += len(values)
        cache.fetch_missing()
        for table, count in requested.items():
            if count > len(self.tables[table].fetched):
                self.repeating.add(table)
        self.row_ids = {each: self._row_ids(each, has_key[each]) for each in change_sets}

    def _row_ids(self, change_set: ChangeSet, has_key: list[bool]) -> list[Hashable]:
        """A row without a key gets an id that equals no other."""
        collation = self.stored[change_set].collation
        if collation.exact and all(has_key):
            return list(change_set.keys)
        rows = zip(change_set.keys, has_key)
        return [collation.canonical(key) if usable else object() for key, usable in rows]


def tables_without_a_stable_key(change_sets: Sequence[ChangeSet], *, cascade: bool) -> set[Table]:
    """Those that go by several keys, by none, or by one that a cascade may change."""
    several_tables = len({change_set.table for change_set in change_sets}) > 1
    first_keys: dict[Table, tuple[int, ...]] = {}
    unstable = set()
    for change_set in change_sets:
        table = change_set.table
        if change_set.by_value or first_keys.setdefault(table, change_set.key) != change_set.key:
            unstable.add(table)
        if not cascade and change_set.followers is None:
            continue
        key = {column.name for column in table.at(change_set.key)}
        for foreign_key in table.foreign_keys:
            parent_may_change = several_tables or foreign_key.parent == table.name
            in_key = foreign_key.child == table.name and not key.isdisjoint(foreign_key.columns)
            if parent_may_change and in_key and foreign_key.alters_children:
                unstable.add(table)
    return unstable


def _rows_with_a_key(change_set: ChangeSet) -> list[bool]:
    """For each row, whether its cells say which row of the table it means, without a lookup."""
    key = change_set.key
    given = change_set.vectors.keys() - change_set.indirect
    if not key or not given.issuperset(key):
        return [False] * len(change_set)
    flags = list(map(bool, change_set.actions))
    for index in change_set.problems:
        flags[index] = True  # Other rows with the key of a failed row are held back.
    for index in change_set.skipped:
        flags[index] = False
    for position in key:
        vector = change_set.vectors[position]
        if BLANK in vector or UNKNOWN in vector:
            for index, cell in enumerate(vector):
                if cell is BLANK or cell is UNKNOWN:
                    flags[index] = False
    return flags
