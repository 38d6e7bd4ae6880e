"""Turns a placeholder such as @acme into the key of the row that defines it.

A name holds for the whole run. A row that an earlier run has applied defines nothing, so that the
same name can be used again in the next day's file.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from crudsync.databases.catalog import nearest
from crudsync.engine.plan.constraints import Constraints, Violation
from crudsync.model.changes import ChangeSet, Placeholder
from crudsync.model.plan import PriorOutcomes, SheetPlan
from crudsync.model.results import Problem
from crudsync.model.schema import Table
from crudsync.model.values import UNREAD
from crudsync.rules import Rule

_MOST_SUGGESTIONS = 50

type Stages = Sequence[Sequence[ChangeSet]]


class _Cell(NamedTuple):
    """Where a placeholder stands."""

    change_set: ChangeSet
    row: int
    """Its index."""
    position: int


class Placeholders:
    """The placeholders that the rows of a run define."""

    def __init__(self, stages: Stages, prior_outcomes: PriorOutcomes) -> None:
        self._stages = stages
        self._change_sets = [change_set for stage in stages for change_set in stage]
        self._prior_outcomes = prior_outcomes
        self.defined: defaultdict[str, list[_Cell]] = defaultdict(list)
        self.passed_over: defaultdict[str, list[_Cell]] = defaultdict(list)
        """The definitions in rows that are not to run."""
        for change_set in self._change_sets:
            for index, (name, position) in change_set.defined():
                cells = self.passed_over if self._is_skipped(change_set, index) else self.defined
                cells[name].append(_Cell(change_set, index, position))

    def stages(self) -> Stages:
        """The stages, joined wherever one needs the key of a row in a later one."""
        if not self.defined:
            return self._stages
        number_of = {each: number for number, stage in enumerate(self._stages) for each in stage}
        joined: list[list[ChangeSet]] = []
        needs_up_to = -1
        for number, stage in enumerate(self._stages):
            if number > needs_up_to:
                joined.append([])
            joined[-1] += stage
            for name, _ in self._uses(stage, skipped=False):
                for cell in self.defined.get(name, ()):
                    needs_up_to = max(needs_up_to, number_of[cell.change_set])
        return joined

    def failures(self) -> Iterator[tuple[ChangeSet, int, Problem]]:
        """The rows whose definitions cannot stand."""
        if not self.defined:
            return
        applied = {
            name: cell
            for name, cell in self._uses(self._change_sets, skipped=True)
            if cell.row not in cell.change_set.skipped and name not in self.passed_over
        }
        for name, cells in self.defined.items():
            for change_set, index, position in cells:
                if len(cells) > 1:
                    message, hint = _defined_twice(name, cells, change_set)
                elif name in applied:
                    child = applied[name].change_set.row_label(applied[name].row, change_set)
                    message = f"{name} is new, but {child}, which refers to it, was applied before."
                    hint = "Use --again to apply that once more, or give this row another name."
                else:
                    continue
                yield change_set, index, change_set.problem(index, message, hint, position)

    def _is_skipped(self, change_set: ChangeSet, index: int) -> bool:
        outcome = self._prior_outcomes.get(change_set, {}).get(index)
        return index in change_set.skipped or isinstance(outcome, Rule)

    def _uses(
        self, change_sets: Sequence[ChangeSet], *, skipped: bool
    ) -> Iterator[tuple[str, _Cell]]:
        for change_set in change_sets:
            for index, position, name in change_set.placeholders():
                if change_set.actions[index] and self._is_skipped(change_set, index) == skipped:
                    yield name, _Cell(change_set, index, position)


class PlaceholderResolver:
    """Finds the keys behind placeholders, for one simulation."""

    def __init__(
        self,
        placeholders: Placeholders,
        constraints: Constraints,
        sheet_plans: Mapping[ChangeSet, SheetPlan],
        row_ids: Mapping[ChangeSet, Sequence[Hashable]],
    ) -> None:
        self._placeholders = placeholders
        self._constraints = constraints
        self._sheet_plans = sheet_plans
        self._row_ids = row_ids
        self._suggestions = 0

    def resolve(self, change_set: ChangeSet, position: int, name: Placeholder) -> object:
        """The key that a foreign key's cell stands for, or a Violation."""
        violation = partial(Violation, positions=(position,), table=change_set.table)
        cells = self._placeholders.defined.get(name, [])
        if not any(cell.change_set.file == change_set.file for cell in cells):
            for cell in self._placeholders.passed_over.get(name, ()):
                if not cells or cell.change_set.file == change_set.file:
                    row = cell.change_set.row_label(cell.row, change_set)
                    message = f"{name} stands for {row}, which this run passes over."
                    return violation(message, "Put that row's real key here.")
        if not cells:
            message = f"No row of this run has {name} for its key."
            return violation(message, None, find_hint=partial(self._suggestion, name))
        if len(cells) > 1:
            return violation(*_defined_twice(name, cells, change_set))
        [(parents, index, key_position)] = cells
        parent, row = parents.table, parents.row_label(index, change_set)
        if not self._refers_to(change_set.table, position, parent, key_position):
            column = change_set.table.columns[position].name
            message = f"{name} is a key of {parent.label}, which {column} does not refer to."
            return violation(message, None)
        sheet_plan = self._sheet_plans.get(parents)
        if sheet_plan and index in sheet_plan.problems:
            return violation(f"{name} stands for {row}, which failed.", None)
        if not sheet_plan or sheet_plan.outcomes[index] is None:
            message = f"{name} stands for {row}, which cannot be added first."
            return Violation(message, None, (position,), parent, awaits=(parents, index))
        pending, row_id = self._constraints.pending(parent), self._row_ids[parents][index]
        stored = pending.row(row_id)
        if not stored:
            return violation(f"{name} stands for {row}, which has been deleted again.", None)
        if stored[key_position] is UNREAD:
            return violation(f"This login cannot read the key that {name} stands for.", None)
        return pending.key_of(row_id, stored, key_position)

    def _refers_to(self, table: Table, position: int, parent: Table, key_position: int) -> bool:
        """Also by way of a table whose own key refers to the parent."""
        snapshot = self._constraints.snapshot
        wanted = parent.name, parent.columns[key_position].name
        links = [(table.name, table.columns[position].name)]
        for name, column in links:  # The list grows as it is read.
            for key in snapshot.table(name).outbound_keys:
                if column in key.columns:
                    link = key.parent, key.parent_columns[key.columns.index(column)]
                    if link == wanted:
                        return True
                    if link not in links and snapshot.can_see(key):
                        links.append(link)
        return False

    def _suggestion(self, name: str) -> str:
        self._suggestions += 1
        if self._suggestions <= _MOST_SUGGESTIONS:
            close = nearest(name, self._placeholders.defined, cutoff=0.75)
            if close:
                return f"Did you mean {close}?"
        return "Put it in the key cell of the ADD that it stands for."


def _defined_twice(name: str, cells: Sequence[_Cell], seen_from: ChangeSet) -> tuple[str, str]:
    first, second = (cell.change_set.row_label(cell.row, seen_from) for cell in cells[:2])
    return f"{name} is the key of both {first} and {second}.", "Give each a name of its own."
