"""Puts the keys of stored parents in place of their names, so that rows can be compared."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace
from typing import Any

from crudsync.changes.lists.sifting import Unmatched, find_rows
from crudsync.databases.base import Backend
from crudsync.model.changes import ChangeSet, Lookup, Placeholder
from crudsync.model.schema import Record, Vector
from crudsync.model.values import Gap


def with_parents_keys(change_set: ChangeSet, backend: Backend, renamed: Set[Lookup]) -> ChangeSet:
    """A name that only the planner can resolve, such as a new parent's, becomes `Unmatched`."""
    if not change_set.indirect:
        return change_set
    vectors = dict(change_set.vectors)
    for position in change_set.indirect:
        cells, lookup = vectors[position], change_set.lookups.get(position)
        names = [name for name in dict.fromkeys(cells) if not isinstance(name, Gap | None)]
        if not lookup:
            names = [name for name in names if isinstance(name, Placeholder)]
        keys: dict[Any, Any] = {name: Unmatched(name) for name in names}
        if lookup and lookup not in renamed:
            keys |= _stored_keys(backend, lookup, names)
        vectors[position] = list(map(keys.get, cells, cells))
    return replace(change_set, vectors=vectors)


def _stored_keys(backend: Backend, lookup: Lookup, names: Vector) -> dict[Any, Any]:
    referred = lookup.parent.position[lookup.foreign_key.parent_columns[0]]
    by_columns: dict[tuple[int, ...], dict[Any, Record]] = {}
    for name in names:
        columns, values = lookup.condition(name)
        by_columns.setdefault(columns, {})[name] = values
    keys: dict[Any, Any] = {}
    for columns, wanted in by_columns.items():
        owners, rows = find_rows(backend, lookup.parent, columns, list(wanted.values()), [referred])
        matches, asked = Counter(owners), list(wanted)
        keys |= {asked[at]: row[referred] for at, row in zip(owners, rows) if matches[at] == 1}
    return keys
