"""Turns a foreign key that is given by name, as in category_id.name, into the parent's key.

The name is looked up in the parent table as it is at that point of the run, so it can mean a row
that the run itself adds. If the database is to generate that row's key, a `GeneratedKey` stands in.
"""

from collections.abc import Hashable, Iterable

from crudsync.databases.catalog import nearest
from crudsync.engine.plan.constraints import Constraints, Violation
from crudsync.engine.plan.pending_rows import RowIndex
from crudsync.model.changes import ChangeSet, Lookup, shown
from crudsync.model.plan import GeneratedKey
from crudsync.model.schema import Record
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.wording import counted

_MOST_SUGGESTIONS = 50
_MOST_CANDIDATES = 5000


class LookupResolver:
    """Finds parents by name, for one simulation."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._indexes: dict[Lookup, RowIndex] = {}
        self._candidates: dict[Lookup, list[str]] = {}
        self._suggestions: dict[tuple[Lookup, object], str | None] = {}
        for change_set in constraints.keys.change_sets:
            for lookup in change_set.lookups.values():
                if lookup not in self._indexes:
                    self._add_index(lookup)

    def resolve(
        self, change_set: ChangeSet, record: Record, positions: Iterable[int]
    ) -> Record | Violation | None:
        """The record with keys in place of these names. None if a parent is yet to be fetched."""
        cells = list(record)
        complete = True
        for position in positions:
            lookup, name = change_set.lookups[position], cells[position]
            if name in (None, BLANK, UNKNOWN):
                continue
            index = self._indexes[lookup]
            parents = index.rows(index.canonical((name,)))
            if parents is None:
                complete = False
            elif len(parents) == 1:
                [(row_id, row)] = parents.items()
                cells[position] = key = self._key_of(lookup, row_id, row)
                expected = change_set.expected
                if expected.parents.get(position, {}).get(name, key) != key:
                    message = (
                        f"{shown(name)} has named another row of {lookup.parent.label}"
                        f" since {expected.since}."
                    )
                    return Violation(message, expected.hint, (position,), lookup.parent)
            else:
                return self._no_single_parent(lookup, name, len(parents), position)
        return tuple(cells) if complete else None

    def _add_index(self, lookup: Lookup) -> None:
        cache, parent, positions = self._constraints.cache, lookup.parent, (lookup.position,)
        rows = cache.rows(parent, positions, cache.collation(parent, positions), lock=False)
        pending = self._constraints.pending(parent)
        self._indexes[lookup] = RowIndex(rows, pending)
        pending.indexes.append(self._indexes[lookup])

    def _key_of(self, lookup: Lookup, row_id: Hashable, parent: Record) -> object:
        position = lookup.parent.position[lookup.foreign_key.parent_columns[0]]
        if parent[position] is not UNKNOWN:
            return parent[position]
        change = self._constraints.pending(lookup.parent).latest[row_id]
        while change.old and change.before:  # Back to the insert.
            change = change.before
        return GeneratedKey(change, position)

    def _no_single_parent(
        self, lookup: Lookup, name: object, matches: int, position: int
    ) -> Violation:
        parent, column = lookup.parent, lookup.column
        named = f"{column.name} {shown(name, column)}"
        if matches:
            message = f"{counted(matches, 'row')} of {parent.label} have {named}."
            return Violation(message, None, (position,), parent)
        message = f"No row of {parent.label} has {named}."
        return Violation(message, self._suggestion(lookup, name), (position,), parent)

    def _suggestion(self, lookup: Lookup, name: object) -> str | None:
        """A hint with the nearest name. Only so many are worked out, as each is slow."""
        if lookup.column.masked:
            return None
        if (lookup, name) not in self._suggestions and len(self._suggestions) < _MOST_SUGGESTIONS:
            close = nearest(str(name), self._names_in(lookup))
            hint = f"Did you mean {shown(close, lookup.column)}?" if close else None
            self._suggestions[lookup, name] = hint
        return self._suggestions.get((lookup, name))

    def _names_in(self, lookup: Lookup) -> list[str]:
        if lookup not in self._candidates:
            parent, column = lookup.parent, lookup.column
            names = self._constraints.snapshot.sample(parent, column, _MOST_CANDIDATES)
            for change in self._constraints.pending(parent).latest.values():
                if change.new:
                    names.append(change.new[lookup.position])
            self._candidates[lookup] = [name for name in names if isinstance(name, str)]
        return self._candidates[lookup]
