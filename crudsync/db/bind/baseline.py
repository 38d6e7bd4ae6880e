"""Holds an exported sheet against what was exported, so that only a person's edits are applied."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crudsync.db.bind import Bound
from crudsync.db.bind.copies import Copies, RowHistory, Written
from crudsync.db.plan.records import Change, Part
from crudsync.db.requests import Requests, shown
from crudsync.model.results import Action
from crudsync.model.values import BLANK, Gap

_EXPORT_AGAIN = "Export again, and make the edit there."


def against_baseline(bound: Bound, copies: Copies) -> Requests:
    """The sheet's rows with only their edited cells, and what the database must still hold."""
    exported, given = bound.sheet.exported, bound.requests
    assert exported
    requests = replace(
        given,
        vectors={at: list(vector) for at, vector in given.vectors.items()},
        problems={index: list(each) for index, each in given.problems.items()},
        left_out=dict(given.left_out),
        actions=list(given.actions),
        expected={},
        expected_since="the export",
        expected_names=bound.baseline.names,
    )
    if bound.baseline.elsewhere:
        requests.expected_since = "the export, which was made from another database"
    unmarked = set(exported.unmarked)
    for index, (origin, action) in enumerate(zip(exported.origins, given.actions)):
        earlier = copies.history.get(given.keys[index])
        if earlier and action == earlier.action and _is_spent(bound, index, earlier):
            requests.left_out.setdefault(index, "An earlier run of this workbook did this.")
        elif earlier if origin is None else action or index in exported.touched:
            _Row(bound, requests, index, copies).narrow()
        elif index in unmarked and _is_open(requests, index):
            cells = (at for at, vector in given.vectors.items() if vector[index] is not BLANK)
            hint = "Mark a new row ADD, or take it out."
            requests.fail(index, "It is not as it was exported, but has no action.", hint, *cells)
    return requests


def _is_spent(bound: Bound, index: int, earlier: RowHistory) -> bool:
    """An ADD or DELETE that is still in the workbook is not asked for a second time."""
    repeats = earlier.action == Action.ADD and bound.said(index) == earlier.last_said
    return repeats or earlier.action == Action.DELETE


def _is_open(requests: Requests, index: int) -> bool:
    return index not in requests.problems and index not in requests.left_out


class _Row:
    """A row that was exported, or that an earlier run of this workbook added."""

    def __init__(self, bound: Bound, requests: Requests, index: int, copies: Copies) -> None:
        self._bound = bound
        self._requests = requests
        self._index = index
        self._action = requests.actions[index]
        self._columns = requests.table.columns
        key = bound.requests.keys[index]
        self._earlier = copies.history.get(key, RowHistory())
        self._edited_by = copies.edited_by.get(key)
        self._exported = bound.exported_row(index)
        self._said = bound.said(index)

    def narrow(self) -> None:
        requests, index, action = self._requests, self._index, self._action
        edited = []
        for at in sorted(requests.vectors.keys() - set(requests.key)):
            cell = self._to_write(at)
            requests.vectors[at][index] = cell  # type: ignore[index]
            if cell is not BLANK:
                edited.append(at)
        if action is None:
            if edited and _is_open(requests, index):
                requests.fail(index, "It was edited, but has no action.", "Mark it EDIT.", *edited)
        elif action is not Action.ADD:
            self._expect(edited)
            if action is Action.UPSERT:
                # If the row has gone since, adding only its edited cells would be no good.
                requests.actions[index] = Action.EDIT  # type: ignore[index]
            if action is not Action.DELETE and self._exported and not (edited or self._said):
                self._doubt("It is marked, but as it was exported.", *requests.key)

    def _to_write(self, at: int) -> Any:
        name = self._columns[at].name
        cell = self._cell(at)
        if self._action is Action.ADD:
            return BLANK if cell is None or self._columns[at].computed else cell
        # The values that the cell has had in this copy, oldest first.
        had = [self._exported_cell(at), *self._earlier.said.get(name, ())]
        if cell is BLANK or cell == had[-1]:
            return BLANK
        if cell in had:
            if self._action:
                self._doubt(f"{name} is {shown(cell)}, as it was before.", at)
            return BLANK
        return BLANK if self._action is Action.DELETE else cell

    def _cell(self, at: int) -> Any:
        """What the workbook has, whether or not it was edited."""
        name = self._columns[at].name
        if name in self._said:
            return self._said[name]
        if not self._exported and name in self._earlier.said:
            return None  # It has been emptied since the row was added.
        return self._exported_cell(at)

    def _exported_cell(self, at: int) -> Any:
        """BLANK where the sheet has a parent's name in place of the key that was exported."""
        swapped = at in self._requests.names and at not in self._bound.baseline.names
        return BLANK if swapped else self._exported.get(at, BLANK)

    def _doubt(self, observed: str, *positions: int) -> None:
        if self._edited_by and _is_open(self._requests, self._index):
            self._requests.fail(
                self._index,
                f"{observed} Run {self._edited_by} edited this row from a copy of this workbook, so"
                " it cannot be told whether the old value was typed back or never touched.",
                _EXPORT_AGAIN,
                *positions,
            )

    def _expect(self, edited: list[int]) -> None:
        baseline, earlier = self._bound.baseline, self._earlier
        whole_row = self._action is Action.DELETE or baseline.elsewhere
        # Under another --key, the exported key shows that this is still the same row.
        checked = {*edited, *baseline.key} - set(self._requests.key)
        expected = []
        for at, column in enumerate(self._columns):
            since = earlier.last_said if at in baseline.names else earlier.stored
            held = since.get(column.name, self._exported.get(at, BLANK))
            expected.append(held if whole_row or at in checked else BLANK)
        self._requests.expected[self._index] = tuple(expected)


def _said(requests: Requests, index: int) -> dict[str, Any]:
    cells = ((at, vector[index]) for at, vector in requests.vectors.items())
    columns = requests.table.columns
    return {columns[at].name: v for at, v in cells if at not in requests.key and v is not BLANK}


def written_by(part: Part) -> Iterator[Written]:
    requests = part.requests
    names = list(requests.table.position)
    for index, fate in enumerate(part.fates if requests.key else ()):
        action = requests.actions[index]
        if fate is None or action is None or index in requests.left_out:
            continue
        said = _said(requests, index)
        if isinstance(fate, Change):
            cells = zip(names, fate.old or [BLANK] * len(names), fate.new)
            stored = {name: new for name, old, new in cells if old != new or name in said}
            row = fate.new or fate.old
        else:
            named = {names[at] for at in requests.names}
            stored = {name: value for name, value in said.items() if name not in named}
            row = requests.records[index]
        key = tuple(row[at] for at in requests.key)
        if (said or isinstance(fate, Change)) and not any(isinstance(v, Gap) for v in key):
            yield Written(key, action, said, stored)
