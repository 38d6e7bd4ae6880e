"""Finds the unique constraints and foreign keys that bear on a run, and sets up an index for each.

They are those of the tables that have a change set, and of the tables that a cascade may reach. A
constraint that cannot be simulated is left out, for the database to check in the write.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from crudsync.engine.plan.cache import CachedRows, SnapshotCache
from crudsync.engine.plan.keys import Keys
from crudsync.engine.plan.pending_rows import CountIndex, PendingTable, RowIndex
from crudsync.model.schema import ForeignKey, Table
from crudsync.rules import Verb


class Violation(NamedTuple):
    """Why a change cannot be made at this point of the run."""

    message: str
    hint: str | None
    positions: tuple[int, ...]
    """The columns to blame, in the table of the change set."""
    table: Table
    """Rows that are still to come for this table might resolve it."""
    doubtful: bool = False
    """A trigger or a generated key might resolve it, so only the database can tell."""
    awaits: Hashable = None
    """What would resolve it: a change to an (index, value), or a row, as (change set, index)."""
    find_hint: Callable[[], str | None] | None = None
    """For a hint that is worth working out only if the row fails."""


class UniqueIndex(NamedTuple):
    """A unique constraint, with a count of the rows that have each value."""

    values: CountIndex
    deferred: bool


@dataclass(eq=False)
class Relation:
    """A foreign key, with a count of the rows that have each value at either end."""

    foreign_key: ForeignKey
    parent: PendingTable
    child: PendingTable
    parents: CountIndex
    children: CountIndex
    child_rows: RowIndex | None = None
    """The children themselves, if the key is allowed to cascade."""


class Constraints:
    """The pending tables of one simulation, and the constraints on them."""

    def __init__(self, cache: SnapshotCache, keys: Keys, *, cascade: bool) -> None:
        self.cache = cache
        self.snapshot = cache.snapshot
        self.keys = keys
        self.cascade = cascade
        self.uniques: dict[Table, list[UniqueIndex]] = defaultdict(list)
        self.outbound: dict[Table, list[Relation]] = defaultdict(list)
        """The foreign keys from each table to its parents."""
        self.inbound: dict[Table, list[Relation]] = defaultdict(list)
        """The foreign keys that refer to each table."""
        self.changing: set[Table] = set()
        """The tables that the run may change."""
        self._has_followers = any(each.followers is not None for each in keys.change_sets)
        self._pending: dict[Table, PendingTable] = {}
        self._relations: dict[ForeignKey, Relation] = {}
        for table in keys.tables:
            self._add_table(table)

    def pending(self, table: Table) -> PendingTable:
        """A table as it is at this point of the simulation."""
        if table not in self._pending:
            always_read = self.cache.needed.always(table)
            self._pending[table] = PendingTable(table, self._stable_key(table), always_read)
        return self._pending[table]

    def apply_to(self, table: Table) -> bool:
        """Whether changes to a table need checking at all."""
        if self.pending(table).indexes or table.triggers:
            return True
        if all(each.only_adds for each in self.keys.change_sets if each.table is table):
            return False
        return any(self.snapshot.blind_spots(table, verb) for verb in (Verb.DELETE, Verb.UPDATE))

    def _stable_key(self, table: Table) -> CachedRows | None:
        if table in self.keys.unstable:
            return None
        return self.keys.tables.get(table)

    def _add_table(self, table: Table) -> None:
        if table in self.changing:
            return
        self.changing.add(table)
        self.snapshot.require_writable(table)
        if table in self.keys.tables:
            self._add_uniques(table)
        for foreign_key in table.foreign_keys:
            if not self._can_simulate(table, foreign_key):
                continue
            relation = self._relations.get(foreign_key) or self._add_relation(foreign_key)
            if relation.child_rows and relation.parent.table is table:
                self._add_table(relation.child.table)

    def _add_uniques(self, table: Table) -> None:
        key = self._stable_key(table)
        for unique in table.uniques:
            positions = table.positions(unique.columns)
            if key and key.positions and set(key.positions) <= set(positions):
                continue  # The rule table keeps the key unique.
            if any(column.computed for column in table.at(positions)):
                continue  # Its value is not known until it is stored.
            if not table.withheld.isdisjoint(positions):
                continue
            counts = self.cache.counts(table, positions, self.cache.collation(table, positions))
            index = CountIndex(counts, includes_nulls=unique.nulls_clash)
            self.pending(table).indexes.append(index)
            self.uniques[table].append(UniqueIndex(index, unique.deferred))

    def _can_simulate(self, table: Table, foreign_key: ForeignKey) -> bool:
        """Whether the login sees enough of the other end of one of a table's foreign keys."""
        if not self.snapshot.can_see(foreign_key):
            return False
        ends = (
            (foreign_key.child, foreign_key.columns),
            (foreign_key.parent, foreign_key.parent_columns),
        )
        for name, columns in ends:
            end = self.snapshot.table(name)
            if not end.withheld.isdisjoint(end.positions(columns)):
                return False
        inbound = foreign_key.parent == table.name
        other = self.snapshot.table(foreign_key.child if inbound else foreign_key.parent)
        if other in self.keys.tables:
            return True
        # A cascade is followed into the rows that can be seen. The rest are a blind spot.
        cascades = inbound and foreign_key.cascades
        return self.snapshot.may_read(other) and (cascades or not other.hides_rows)

    def _add_relation(self, foreign_key: ForeignKey) -> Relation:
        parent = self.snapshot.table(foreign_key.parent)
        child = self.snapshot.table(foreign_key.child)
        parent_key = parent.positions(foreign_key.parent_columns)
        child_key = child.positions(foreign_key.columns)
        same_types = all(
            (one.type.kind, one.type.scale) == (other.type.kind, other.type.scale)
            for one, other in zip(parent.at(parent_key), child.at(child_key))
        )
        collation = self.cache.collation(parent, parent_key, exact=same_types)
        relation = self._relations[foreign_key] = Relation(
            foreign_key,
            self.pending(parent),
            self.pending(child),
            CountIndex(self.cache.counts(parent, parent_key, collation)),
            CountIndex(self.cache.counts(child, child_key, collation)),
        )
        relation.parent.indexes.append(relation.parents)
        relation.child.indexes.append(relation.children)
        if self._may_cascade(foreign_key):
            rows = self.cache.rows(child, child_key, collation, lock=True)
            relation.child_rows = RowIndex(rows, relation.child)
            relation.child.indexes.append(relation.child_rows)
        self.inbound[parent].append(relation)
        self.outbound[child].append(relation)
        return relation

    def _may_cascade(self, foreign_key: ForeignKey) -> bool:
        if self.cascade and foreign_key.cascades:
            return True
        return self._has_followers and foreign_key.on_update == "CASCADE"
