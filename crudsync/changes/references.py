"""The cells that stand for a parent's key: placeholders such as @acme, and several names together.

Only the planner can turn them into keys. This marks them in a change set, and keeps them from being
converted as values.
"""

import re
from collections.abc import Sequence

from crudsync.changes.headers import Target
from crudsync.model.changes import ChangeSet, Definition, Lookup, Names, Placeholder
from crudsync.model.results import Action
from crudsync.model.schema import Record, Vector
from crudsync.model.sheets import Cell
from crudsync.model.values import BLANK, UNKNOWN, Kind, plain

_PLACEHOLDER = re.compile(r"@\S.*")
_NEVER_TEXT = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.UUID, Kind.BINARY})
"""The kinds of key in which a placeholder cannot be mistaken for a value."""


class References:
    """Collects those of one sheet, while its columns are converted one after another."""

    def __init__(self, change_set: ChangeSet) -> None:
        self._change_set = change_set
        table = change_set.table
        self._foreign = {
            table.position[name] for key in table.outbound_keys for name in key.columns
        }
        self._used: dict[int, dict[int, Placeholder]] = {}
        """By position, and then by index."""
        self._names: dict[int, dict[int, Vector]] = {}
        """By position, and then by position in the parent."""
        self.definitions: dict[int | None, Definition] = {}

    def take_out(self, target: Target, cells: Sequence[Cell]) -> Sequence[Cell]:
        """A column's cells, with blanks in the place of its placeholders."""
        position, change_set = target.position, self._change_set
        refers = position in self._foreign
        if target.lookup or target.column.type.kind not in _NEVER_TEXT:
            return cells
        if not (refers or self._is_generated_key(position)):
            return cells
        found = _placeholders_in(cells)
        if refers:
            self._used[position] = found
        else:
            adds = (Action.ADD, Action.UPSERT)
            found = {at: name for at, name in found.items() if change_set.actions[at] in adds}
            for index, name in found.items():
                self.definitions[change_set.row_numbers[index]] = Definition(name, position)
        if not found:
            return cells
        return [None if index in found else cell for index, cell in enumerate(cells)]

    def put_in(self, target: Target, values: Vector) -> Vector:
        """A column's converted values, with its placeholders, or joined to earlier headers'."""
        lookup, position = target.lookup, target.position
        if lookup and lookup.others:
            parts = self._names.setdefault(position, {})
            parts[lookup.parent.position[target.column.name]] = values
            rows = list(zip(*parts.values()))
            cells = {row: _named_together(lookup, list(parts), row) for row in dict.fromkeys(rows)}
            return list(map(cells.__getitem__, rows))
        used = self._used.get(position)
        return list(map(used.get, range(len(values)), values)) if used else values

    def _is_generated_key(self, position: int) -> bool:
        table = self._change_set.table
        is_key = position in self._change_set.key or position in table.positions(table.primary_key)
        return is_key and table.defaults[position] is UNKNOWN


def _placeholders_in(cells: Sequence[Cell]) -> dict[int, Placeholder]:
    texts = {index: cell for index, cell in enumerate(cells) if type(cell) is str and "@" in cell}
    matches = ((index, _PLACEHOLDER.fullmatch(text.strip())) for index, text in texts.items())
    return {index: Placeholder(match[0]) for index, match in matches if match}


def _named_together(lookup: Lookup, positions: Sequence[int], values: Record) -> object:
    """The one cell for several. Blank ones say nothing, and NULL in all the rest is no parent."""
    given = {position: value for position, value in zip(positions, values) if value is not BLANK}
    if not given:
        return BLANK
    if UNKNOWN in values:
        return UNKNOWN
    if all(value is None for value in given.values()):
        return None
    columns = lookup.parent.at(given)
    cells = zip(columns, given.values())
    names = Names(" and ".join(f"{column.name} {plain(value)!r}" for column, value in cells))
    names.values = given
    return names
