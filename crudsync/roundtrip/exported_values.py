"""Compares an exported sheet with its exported values, so that only a person's edits are applied.

Each edited row also gets the values that the database must still hold. If it does not, someone
else has changed the row since the export, and the row fails.
"""

from dataclasses import replace
from typing import Any

from crudsync.model.changes import ChangeSet, Expected, shown
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Record
from crudsync.model.values import BLANK
from crudsync.roundtrip.binding import BoundExport
from crudsync.roundtrip.copies import Copies, RowHistory

_EXPORT_AGAIN = "Export again, and make the edit there."


def only_edits(export: BoundExport, copies: Copies) -> ChangeSet:
    """The change set of an export: the edits that no earlier run of this copy has applied."""
    given, exported = export.bound.change_set, export.exported
    vectors = {position: list(vector) for position, vector in given.vectors.items()}
    actions, skipped = list(given.actions), dict(given.skipped)
    expected = {}
    failures = []
    unmarked = set(exported.unmarked)
    for index, (origin, action) in enumerate(zip(exported.origins, given.actions)):
        history = copies.history.get(given.keys[index])
        needs_comparing = bool(history) if origin is None else action or index in exported.touched
        problem = None
        if history and action == history.action and _was_done(export, index, history):
            skipped.setdefault(index, "An earlier run of this workbook did this.")
        elif needs_comparing:
            row = _Row(export, index, copies)
            for position, cell in row.cells.items():
                vectors[position][index] = cell
            if action and action is not Action.ADD:
                expected[index] = row.expected()
            if action is Action.UPSERT:
                # If the row has gone since, adding only its edited cells would be no good.
                actions[index] = Action.EDIT
            problem = row.problem()
        elif index in unmarked:
            filled = [position for position in vectors if vectors[position][index] is not BLANK]
            message = "It is not as it was exported, but has no action."
            problem = given.problem(index, message, "Mark a new row ADD, or take it out.", *filled)
        if problem and given.is_open(index):
            failures.append((index, problem))
    since = "the export"
    if export.from_other_database:
        since += ", which was made from another database"
    by_name = export.lookups - export.parents.keys()
    check = Expected(expected, since, _EXPORT_AGAIN, by_name, parents=export.parents)
    edits = replace(given, vectors=vectors, actions=actions, skipped=skipped, expected=check)
    return edits.with_problems(failures)


def _was_done(export: BoundExport, index: int, history: RowHistory) -> bool:
    """An ADD or DELETE that is still in the workbook is not asked for a second time."""
    if history.action == Action.ADD:
        return export.typed(index) == history.last_typed
    return history.action == Action.DELETE


class _Row:
    """A row that was exported, or that an earlier run of this workbook added."""

    def __init__(self, export: BoundExport, index: int, copies: Copies) -> None:
        self._export = export
        self._given = given = export.bound.change_set
        self._index = index
        self._action = given.actions[index]
        self._columns = given.table.columns
        self._history = copies.history.get(given.keys[index], RowHistory())
        self._edited_by = copies.edited_by.get(given.keys[index])
        self._exported = export.exported_row(index)
        self._typed = export.typed(index)
        self._reverted: list[int] = []
        """The cells that hold a value which they had before the latest one."""
        positions = sorted(given.vectors.keys() - set(given.key))
        self.cells = {position: self._to_write(position) for position in positions}
        """What to write. BLANK where nothing is new."""
        self._edited = [position for position in positions if self.cells[position] is not BLANK]

    def expected(self) -> Record:
        """What the stored row must still hold."""
        export = self._export
        whole_row = self._action is Action.DELETE or export.from_other_database
        # Under another --key, the exported key shows that this is still the same row.
        checked = {*self._edited, *export.key} - set(self._given.key)
        return tuple(
            self._last_seen(position) if whole_row or position in checked else BLANK
            for position in range(len(self._columns))
        )

    def _last_seen(self, position: int) -> Any:
        """What a cell held at the export, or after this copy's last run."""
        export, name = self._export, self._columns[position].name
        exported: Any = self._exported.get(position, BLANK)
        if position in export.parents:
            # By key, so that it is no conflict if the parent has been renamed.
            exported = export.parents[position].get(exported, exported)
        elif position in export.lookups:
            return self._history.last_typed.get(name, exported)
        return self._history.stored.get(name, exported)

    def problem(self) -> Problem | None:
        """Why it cannot be told what the person meant, if it cannot."""
        given, action = self._given, self._action
        if not action and self._edited:
            message = "It was edited, but has no action."
            return given.problem(self._index, message, "Mark it EDIT.", *self._edited)
        if not (action and self._edited_by):
            return None
        if self._reverted:
            position = self._reverted[0]
            column, lookup = self._columns[position], given.lookups.get(position)
            cell = shown(self._cell(position), lookup.column if lookup else column)
            return self._ambiguous(f"{column.name} is {cell}, as it was before.", position)
        untouched = self._exported and not (self._edited or self._typed)
        if untouched and action in (Action.EDIT, Action.UPSERT):
            return self._ambiguous("It is marked, but as it was exported.", *given.key)
        return None

    def _ambiguous(self, observed: str, *positions: int) -> Problem:
        message = (
            f"{observed} Run {self._edited_by} edited this row from a copy of this workbook, so"
            " it cannot be told whether the old value was typed back or never touched."
        )
        return self._given.problem(self._index, message, _EXPORT_AGAIN, *positions)

    def _to_write(self, position: int) -> Any:
        column, cell = self._columns[position], self._cell(position)
        if self._action is Action.ADD:
            return BLANK if cell is None or column.computed else cell
        # The values that the cell has had in this copy, oldest first.
        had = [self._exported_cell(position), *self._history.typed.get(column.name, ())]
        if cell is BLANK or cell == had[-1]:
            return BLANK
        if cell in had:
            self._reverted.append(position)
            return BLANK
        return BLANK if self._action is Action.DELETE else cell

    def _cell(self, position: int) -> Any:
        """What the workbook has, whether or not it was edited."""
        name = self._columns[position].name
        if name in self._typed:
            return self._typed[name]
        if not self._exported and name in self._history.typed:
            return None  # It has been emptied since the row was added.
        return self._exported_cell(position)

    def _exported_cell(self, position: int) -> Any:
        """BLANK where the sheet has a parent's name in place of the key that was exported."""
        if position in self._given.lookups and position not in self._export.lookups:
            return BLANK
        return self._exported.get(position, BLANK)
