"""Turns a foreign key that is given by name, as in category_id.name, into the parent's key.

The name is looked up in the parent table as it is at that point of the run, so it can mean a row
that the run itself adds. If the database is to generate that row's key, a `GeneratedKey` stands in.
"""

from collections.abc import Iterable
from functools import partial

from crudsync.databases.catalog import nearest
from crudsync.engine.plan.constraints import Constraints, Violation
from crudsync.engine.plan.pending_rows import RowIndex
from crudsync.engine.plan.placeholders import PlaceholderResolver
from crudsync.model.changes import ChangeSet, Lookup, Placeholder, shown
from crudsync.model.schema import Record, Table
from crudsync.model.values import BLANK, UNKNOWN, Value
from crudsync.wording import counted

_MOST_SUGGESTIONS = 50
_MOST_CANDIDATES = 5000
_NO_NAME = (None, BLANK, UNKNOWN)


class LookupResolver:
    """Finds parents by name, for one simulation."""

    def __init__(self, constraints: Constraints, placeholders: PlaceholderResolver) -> None:
        self._constraints = constraints
        self._placeholders = placeholders
        self._indexes: dict[tuple[Table, tuple[int, ...]], RowIndex] = {}
        self._candidates: dict[Lookup, list[str]] = {}
        self._suggestions: dict[tuple[Lookup, object], str | None] = {}
        for change_set in constraints.keys.change_sets:
            for position, lookup in change_set.lookups.items():
                self._add_index(lookup.parent, lookup.positions)
                for cell in dict.fromkeys(change_set.vectors[position] if lookup.others else ()):
                    if cell not in _NO_NAME:
                        self._add_index(lookup.parent, lookup.condition(cell)[0])

    def resolve(
        self, change_set: ChangeSet, record: Record, positions: Iterable[int]
    ) -> Record | Violation | None:
        """The record with keys in these columns. None if a parent is yet to be fetched."""
        cells = list(record)
        complete = True
        for position in positions:
            cell = record[position]
            if isinstance(cell, Placeholder):
                key = self._placeholders.resolve(change_set, position, cell)
            elif position in change_set.lookups and cell not in _NO_NAME:
                key = self._key_by_name(change_set, record, position)
            else:
                continue
            if isinstance(key, Violation):
                return key
            complete &= key is not BLANK
            cells[position] = key
        return tuple(cells) if complete else None

    def _add_index(self, parent: Table, positions: tuple[int, ...]) -> None:
        if (parent, positions) in self._indexes:
            return
        cache, pending = self._constraints.cache, self._constraints.pending(parent)
        rows = cache.rows(parent, positions, cache.collation(parent, positions), lock=False)
        self._indexes[parent, positions] = RowIndex(
            rows, pending, includes_nulls=len(positions) > 1
        )
        pending.indexes.append(self._indexes[parent, positions])

    def _key_by_name(self, change_set: ChangeSet, record: Record, position: int) -> object:
        """The parent's key, a Violation, or BLANK if the parent is yet to be fetched."""
        lookup, name = change_set.lookups[position], record[position]
        parent, (positions, values) = lookup.parent, lookup.condition(name)
        referenced = parent.position[lookup.foreign_key.parent_columns[0]]
        index = self._indexes[parent, positions]
        value = index.canonical(values)
        parents = index.rows(value)
        if parents is None:
            return BLANK
        if len(parents) == 1:
            [(row_id, row)] = parents.items()
            key = self._constraints.pending(parent).key_of(row_id, row, referenced)
            expected = change_set.expected
            if expected.parents.get(position, {}).get(name, key) == key:
                return key
            quoted = shown(name, lookup.column)
            message = f"{quoted} has named another row of {parent.label} since {expected.since}."
            return Violation(message, expected.hint, (position,), parent)
        cells = zip(parent.at(positions), values)
        named = " and ".join(f"{column.name} {shown(cell, column)}" for column, cell in cells)
        if parents:
            message = f"{counted(len(parents), 'row')} of {parent.label} have {named}."
            return Violation(message, None, (position,), parent)
        is_its_own = parent is change_set.table and index.given(record) == value
        if is_its_own and record[referenced] not in _NO_NAME:
            return record[referenced]
        return Violation(
            f"No row of {parent.label} has {named}.",
            None,
            (position,),
            parent,
            awaits=(index, value),
            find_hint=partial(self._suggestion, lookup, name),
        )

    def _suggestion(self, lookup: Lookup, name: Value) -> str | None:
        """A hint with the nearest name. Only so many are worked out, as each is slow."""
        if lookup.column.masked or lookup.others:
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
