"""Fetches the counts that constraint checks are likely to need, before the first simulation.

It is only a guess from the rows' cells, and spares most runs a second simulation. What it misses is
fetched afterwards, as any other cache miss is.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from crudsync.engine.plan.constraints import Constraints, Relation
from crudsync.engine.plan.keys import Keys
from crudsync.engine.plan.pending_rows import CountIndex
from crudsync.model.changes import ChangeSet
from crudsync.model.results import Action
from crudsync.model.schema import Record, picker
from crudsync.model.values import BLANK, UNKNOWN, UNREAD

_NO_VALUE = frozenset({None, BLANK, UNKNOWN, UNREAD})


def prefetch_counts(constraints: Constraints) -> None:
    """Fills the cache for new unique values, new parents, and the children of deleted rows."""
    keys = constraints.keys
    for change_set in keys.change_sets:
        table = change_set.table
        for unique in constraints.uniques.get(table, ()):
            _request(unique.values, _new_values(keys, change_set, unique.values.positions))
        for relation in constraints.outbound.get(table, ()):
            _request(relation.parents, _new_values(keys, change_set, relation.children.positions))
        for relation in constraints.inbound.get(table, ()):
            child = relation.child.table
            if constraints.snapshot.may_read(child) and not child.hides_rows:
                deleted = _deleted_values(keys, change_set, relation.parents.positions)
                _request(relation.children, deleted)
    constraints.cache.fetch_missing()
    for change_set in keys.change_sets:
        for relation in constraints.inbound.get(change_set.table, ()):
            if relation.child is relation.parent and relation.foreign_key.on_delete == "CASCADE":
                deleted = _deleted_values(keys, change_set, relation.parents.positions)
                _prefetch_descendants(constraints, relation, deleted)


def _prefetch_descendants(
    constraints: Constraints, relation: Relation, deleted: Iterable[Record]
) -> None:
    """In a table that refers to itself, each level would otherwise take another simulation."""
    if not relation.child_rows:
        return
    rows, pick = relation.child_rows.cached, picker(relation.parents.positions)
    values = [value for value in deleted if _NO_VALUE.isdisjoint(value)]
    if not rows.collation.exact and relation.child is relation.parent:
        values = _with_descendants(constraints, relation, values)
    while values:
        rows.request(values)
        constraints.cache.fetch_missing()
        children = {each: rows.get(each) or [] for each in map(rows.collation.canonical, values)}
        relation.children.cached.counts.update(zip(children, map(len, children.values())))
        values = [
            value
            for value in map(pick, chain.from_iterable(children.values()))
            if _NO_VALUE.isdisjoint(value) and rows.collation.canonical(value) not in rows.fetched
        ]


def _with_descendants(
    constraints: Constraints, relation: Relation, values: list[Record]
) -> list[Record]:
    """Walks down without the cache, which would compare all the values again at each level."""
    table, children = relation.child.table, relation.children.cached
    key = children.collation.applied_to(table.at(children.positions))
    columns = table.at(relation.parents.positions)
    found = dict.fromkeys(values)
    while values:
        _, rows = constraints.snapshot.find(table, key, values, columns, lock=False)
        values = [row for row in rows if _NO_VALUE.isdisjoint(row) and row not in found]
        found.update(dict.fromkeys(values))
    return list(found)


def _request(index: CountIndex, values: Iterable[Record]) -> None:
    index.cached.request([value for value in dict.fromkeys(values) if _NO_VALUE.isdisjoint(value)])


def _new_values(keys: Keys, change_set: ChangeSet, positions: tuple[int, ...]) -> Iterator[Record]:
    """The values that rows are to have in some columns, and do not have yet."""
    given = change_set.vectors.keys() - change_set.indirect
    if not given.issuperset(positions):
        return
    pick = picker(positions)
    stored = map(keys.stored[change_set].row.get, keys.row_ids[change_set])
    for action, old, cells in zip(change_set.actions, stored, change_set.records):
        if action and action is not Action.DELETE and not (old and pick(old) == pick(cells)):
            yield pick(cells)


def _deleted_values(
    keys: Keys, change_set: ChangeSet, positions: tuple[int, ...]
) -> Iterator[Record]:
    """The values that the rows to be deleted have in some columns."""
    pick = picker(positions)
    stored = map(keys.stored[change_set].row.get, keys.row_ids[change_set])
    for action, old in zip(change_set.actions, stored):
        if old and action is Action.DELETE:
            yield pick(old)
