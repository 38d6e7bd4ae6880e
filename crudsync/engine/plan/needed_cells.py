"""Works out which cells of the stored rows a plan must read. All others stay UNREAD.

Every row of a table is read with the same few columns: those that tell it from other rows, that
the run's checks look at, and that the database stamps. A row that a change set names is also read
with the cells that are given for it, and whole if it is to be deleted.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import compress, repeat
from operator import is_, is_not
from typing import NamedTuple

from crudsync.engine.plan.snapshot import Snapshot
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Plan
from crudsync.model.results import Action
from crudsync.model.schema import CASCADING, Column, Record, Table
from crudsync.model.values import BLANK, Kind
from crudsync.wording import some_of

_UPDATING = frozenset({Action.EDIT, Action.UPSERT})
_FEW_ROWS = 1000
_MOST_SELECTIONS = 16


class Selection(NamedTuple):
    """The columns to read from the rows of a table, by their positions."""

    usual: frozenset[int]
    wider: Sequence[tuple[frozenset[int], Collection[Record]]] = ()
    """Further columns, each time with the keys of the rows that need them."""


class NeededCells:
    """What the change sets of one run need to know of the stored rows."""

    def __init__(
        self,
        snapshot: Snapshot,
        change_sets: Sequence[ChangeSet],
        unstable: Set[Table],
        *,
        cascade: bool,
    ) -> None:
        self._snapshot = snapshot
        self._change_sets: dict[Table, list[ChangeSet]] = {}
        self._named_by: defaultdict[Table, set[int]] = defaultdict(set)
        """The columns that the rows of a table are found by, or are taken a key from."""
        self._found_late = set(unstable)
        """The tables in which only the simulation can tell which row a change set means."""
        for change_set in change_sets:
            self._note(change_set)
        self._updated = {table: self._find_updated(table) for table in self._change_sets}
        self._losing_keys = {table.name for table in self._updated if self._may_lose_keys(table)}
        self._reached: set[Table] = set()
        if cascade or any(each.followers is not None for each in change_sets):
            self._reached = self._reached_by_cascades()
        self._always: dict[Table, frozenset[int]] = {}

    @property
    def may_lack_whole_rows(self) -> bool:
        """Whether a row may be deleted that was not known for that when it was read."""
        return bool(self._reached or self._found_late)

    def always(self, table: Table) -> frozenset[int]:
        """The columns that every row of a table is read with, however it is found."""
        if table not in self._always:
            self._always[table] = frozenset(self._find_always(table))
        return self._always[table]

    def by_key(self, table: Table) -> Selection:
        """What to read of the rows that a table's change sets name."""
        usual = set(self.always(table))
        if table in self._found_late:
            return Selection(frozenset(usual))
        change_sets = self._change_sets[table]
        few_rows = sum(map(len, change_sets)) <= _FEW_ROWS
        # Only the rows that give such a column read it. Each set of columns takes a query.
        by_row = {at for at in self._updated[table] if _is_read_by_row(table.columns[at], few_rows)}
        usual |= self._updated[table] - by_row
        for change_set in change_sets:
            usual |= change_set.set_values.keys() | _only_expected(change_set, usual, Action.DELETE)
        wider = [each for change_set in change_sets for each in _wider(change_set, usual, by_row)]
        return Selection(frozenset(usual), wider)

    def _note(self, change_set: ChangeSet) -> None:
        table = change_set.table
        self._change_sets.setdefault(table, []).append(change_set)
        self._named_by[table].update(change_set.key)
        if change_set.has_indirect_key:
            self._found_late.add(table)
        for lookup in change_set.lookups.values():
            referenced = lookup.parent.positions(lookup.foreign_key.parent_columns)
            self._named_by[lookup.parent].update([*lookup.positions, *referenced])

    def _find_updated(self, table: Table) -> set[int]:
        """The columns in which a change set may give a stored row another value."""
        updated: set[int] = set()
        for change_set in self._change_sets[table]:
            updates = list(map(_UPDATING.__contains__, change_set.actions))
            if not any(updates):
                continue
            updated.update(change_set.set_values)
            for position, vector in change_set.vectors.items():
                if position not in change_set.key and any(_are_given(compress(vector, updates))):
                    updated.add(position)
        return updated

    def _deletes(self, table: Table) -> bool:
        return any(Action.DELETE in each.actions for each in self._change_sets.get(table, ()))

    def _reached_by_cascades(self) -> set[Table]:
        reached: set[Table] = set()
        parents = list(self._change_sets)
        for parent in parents:  # The list grows as it is read.
            updated = {column.name for column in parent.at(self._updated.get(parent, ()))}
            for key in parent.inbound_keys:
                by_delete = key.on_delete in CASCADING and self._deletes(parent)
                by_update = key.on_update in CASCADING and updated.intersection(key.parent_columns)
                may_cascade = key.cascades and (parent in reached or by_delete or by_update)
                if may_cascade and self._snapshot.can_see(key):
                    child = self._snapshot.table(key.child)
                    if child not in reached:
                        reached.add(child)
                        parents.append(child)
        return reached

    def _find_always(self, table: Table) -> Iterable[int]:
        found_late, reached = table in self._found_late, table in self._reached
        deletes_late = found_late and self._deletes(table)
        if (reached or deletes_late) and (table.inherited or not table.primary_key):
            return range(len(table.columns))  # Nothing less tells one row from another.
        needed = set(self._named_by[table])
        if reached or deletes_late:
            needed.update(table.positions(table.primary_key))
        if found_late:
            for change_set in self._change_sets[table]:
                given = change_set.vectors.items()
                needed.update(position for position, vector in given if any(_are_given(vector)))
                needed |= change_set.set_values.keys() | _only_expected(change_set, needed, None)
        # The rest is done without if the login may not read it. The database then has the say.
        wanted = set(table.positions(table.primary_key))
        updated = self._updated.get(table, set())
        for positions in _constrained(table):
            if reached or deletes_late or not updated.isdisjoint(positions):
                wanted.update(positions)
        for key in table.outbound_keys:
            if key.parent in self._losing_keys:  # The row then waits its turn behind its parent.
                wanted.update(_shown(table, key.columns))
        if reached or updated:
            wanted.update(at for at, column in enumerate(table.columns) if _is_stamped(column))
        return needed | (wanted - table.withheld)

    def _may_lose_keys(self, table: Table) -> bool:
        referable = _shown(table, table.referable)
        return self._deletes(table) or not self._updated[table].isdisjoint(referable)


def notes_on_withheld(plan: Plan) -> Iterator[str]:
    """Tells what the database may change in the updated rows, unknown to the login."""
    for table in dict.fromkeys(batch.table for batch in plan.batches):
        which = _may_change_unseen(table)
        changes = (each for batch in plan.batches if batch.table is table for each in batch.changes)
        if which and any(change.old and change.new for change in changes):
            yield (
                f"This login cannot read {which} of {table.label}. What a trigger or the database"
                " itself changes there is not shown, and undo will not restore it."
            )


def _may_change_unseen(table: Table) -> str:
    if table.hides_columns:
        return "every column"
    columns = table.at(sorted(table.withheld))
    if not table.must_be_read_back:
        columns = [column for column in columns if column.touched_by_database]
    return some_of([column.name for column in columns if not column.computed])


def _are_given(cells: Iterable[object]) -> Iterator[bool]:
    return map(is_not, cells, repeat(BLANK))


def _is_read_by_row(column: Column, few_rows: bool) -> bool:
    """Most columns of unlimited text hold little, and are not worth it in a large run."""
    return column.type.may_be_large and (few_rows or column.type.kind is not Kind.TEXT)


def _is_stamped(column: Column) -> bool:
    """Undo has no use for a computed value, so a blob is not worth showing."""
    if column.computed:
        return not (column.type.kind is Kind.BINARY and column.type.may_be_large)
    return column.touched_by_database


def _only_expected(change_set: ChangeSet, known: Set[int], except_for: Action | None) -> set[int]:
    """Further columns in which a row must hold a value, but is given none."""
    unknown = set(range(len(change_set.table.columns))) - known
    found: set[int] = set()
    if not unknown:
        return found
    for index, expected in change_set.expected.rows.items():
        if change_set.actions[index] is not except_for:
            cells = change_set.records[index]
            found.update(at for at in unknown if cells[at] is BLANK and expected[at] is not BLANK)
    return found


def _wider(
    change_set: ChangeSet, usual: Set[int], by_row: Set[int]
) -> Iterator[tuple[frozenset[int], list[Record]]]:
    """The columns that some rows need beyond the usual ones, with the keys of those rows."""
    others = frozenset(range(len(change_set.table.columns))).difference(usual)
    given = others.intersection(change_set.vectors)
    # An ADD of a stored key is compared with that row.
    for action, positions in ((Action.DELETE, others), (Action.ADD, given)):
        if positions and action in change_set.actions:
            has_action = map(is_, change_set.actions, repeat(action))
            yield positions, list(compress(change_set.keys, has_action))
    for position in sorted(given & by_row):
        keys = compress(change_set.keys, _are_given(change_set.vectors[position]))
        yield frozenset({position}), list(keys)


def by_columns(
    usual: frozenset[int],
    wider: Iterable[tuple[frozenset[int], Iterable[Record]]],
    keys: list[Record],
) -> dict[frozenset[int], list[Record]]:
    """Groups keys by the columns that their rows are read with, as a `Selection` has them."""
    columns_of: dict[Record, frozenset[int]] = {}
    for positions, some_keys in wider:
        fresh = dict.fromkeys(some_keys, usual | positions)
        for key in fresh.keys() & columns_of.keys():
            fresh[key] = columns_of[key] | positions
        columns_of |= fresh
    if not columns_of:
        return {usual: keys}
    groups: dict[frozenset[int], list[Record]] = {}
    for key, positions in zip(keys, map(columns_of.get, keys, repeat(usual))):
        groups.setdefault(positions, []).append(key)
    if len(groups) > _MOST_SELECTIONS:  # The rarest share one query.
        rare = sorted(groups, key=lambda positions: -len(groups[positions]))[_MOST_SELECTIONS:]
        merged = [key for positions in rare for key in groups.pop(positions)]
        groups.setdefault(usual.union(*rare), []).extend(merged)
    return groups


def _constrained(table: Table) -> Iterator[list[int]]:
    """The columns of each unique constraint, and of each end of a foreign key in this table."""
    for unique in table.uniques:
        yield _shown(table, unique.columns)
    for key in table.outbound_keys:
        yield _shown(table, key.columns)
    for key in table.inbound_keys:
        yield _shown(table, key.parent_columns)


def _shown(table: Table, names: Iterable[str]) -> list[int]:
    """The positions of those of some columns that the login is shown."""
    return [table.position[name] for name in names if name in table.position]
