"""Puts the keys of stored parents in place of their names, so that rows can be compared."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace
from typing import Any

from crudsync.changes.lists.sifting import Unmatched, find_rows
from crudsync.databases.base import Backend
from crudsync.model.changes import ChangeSet, Lookup
from crudsync.model.schema import Vector
from crudsync.model.values import Gap


def with_parents_keys(change_set: ChangeSet, backend: Backend, renamed: Set[Lookup]) -> ChangeSet:
    """A name that only the planner can resolve, such as a new parent's, becomes `Unmatched`."""
    if not change_set.lookups:
        return change_set
    vectors = dict(change_set.vectors)
    for position, lookup in change_set.lookups.items():
        cells = vectors[position]
        names = [name for name in dict.fromkeys(cells) if not isinstance(name, Gap | None)]
        keys: dict[Any, Any] = {name: Unmatched(name) for name in names}
        if lookup not in renamed:
            keys |= _stored_keys(backend, lookup, names)
        vectors[position] = list(map(keys.get, cells, cells))
    return replace(change_set, vectors=vectors)


def name_columns(lookup: Lookup) -> tuple[int, ...]:
    """The columns of the parent that a lookup goes by."""
    return (lookup.position,)


def _stored_keys(backend: Backend, lookup: Lookup, names: Vector) -> dict[Any, Any]:
    referred = lookup.parent.position[lookup.foreign_key.parent_columns[0]]
    values = [(name,) for name in names]
    owners, rows = find_rows(backend, lookup.parent, name_columns(lookup), values, [referred])
    matches = Counter(owners)
    return {names[at]: row[referred] for at, row in zip(owners, rows) if matches[at] == 1}
