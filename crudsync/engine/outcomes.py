"""Presents a plan's rows as the `Row`s of a result.

A plan keeps whole records, by position. Callers want only the cells that change, by name. There may
be millions of rows, so each `Row` is built when it is asked for.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from crudsync.model.masking import MASK
from crudsync.model.plan import Change, GeneratedKey, Plan, SheetPlan
from crudsync.model.results import Action, Outcome, Row
from crudsync.model.schema import Record, Table
from crudsync.model.values import UNKNOWN, Gap, Value
from crudsync.rules import Rule, Verb

ACTIONS = {Verb.INSERT: Action.ADD, Verb.UPDATE: Action.EDIT, Verb.DELETE: Action.DELETE}
_PLACEHOLDERS = frozenset({Gap, GeneratedKey})


class NewKey(str):
    """Shown for a foreign key whose parent has yet to be given its key. It names that row."""

    __slots__ = ()


@dataclass(eq=False)
class SheetRows:
    """The rows of one `SheetPlan`, as a `RowGroup`."""

    sheet_plan: SheetPlan
    good: Outcome
    """What has become of the rows that change something."""
    doubting: bool = False
    """Nothing has been written, so rows that only the database can judge may still fail."""

    @cached_property
    def tally(self) -> Counter[tuple[str, Action | None, Outcome]]:
        """How many rows there are of each table, action and outcome."""
        change_set = self.sheet_plan.change_set
        kinds = Counter(zip(change_set.actions, map(type, self.sheet_plan.outcomes)))
        tally: Counter[tuple[str, Action | None, Outcome]] = Counter()
        for (action, kind), count in kinds.items():
            tally[change_set.table.label, action, self._outcome_of[kind]] = count
        return tally

    @cached_property
    def notable(self) -> Sequence[int]:
        """The indexes of the rows that did not fail, but deserve a look."""
        indexes = set(self.sheet_plan.warnings)
        if self.doubting:
            indexes.update(self.sheet_plan.doubts)
        return sorted(indexes.difference(self.sheet_plan.problems))

    def where(self, outcome: Outcome) -> Iterator[Row]:
        """The rows that have this outcome."""
        if any(tallied == outcome for _, _, tallied in self.tally):
            for index, planned in enumerate(self.sheet_plan.outcomes):
                if self._outcome_of[type(planned)] == outcome:
                    yield self[index]

    def __len__(self) -> int:
        return len(self.sheet_plan.outcomes)

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int, /) -> Row:
        sheet_plan, change_set, names = self.sheet_plan, self.sheet_plan.change_set, self._names
        planned = sheet_plan.outcomes[index]
        key = () if change_set.by_value else change_set.key
        reason, problems = sheet_plan.warnings.get(index), sheet_plan.problems.get(index, ())
        if isinstance(planned, Change):
            record, verb = planned.new or planned.old, str(planned.verb)
            changes = differences(names, key, planned.old, planned.new)
            if self.doubting and index in sheet_plan.doubts:
                reason = f"May fail: {sheet_plan.doubts[index]}"
        else:
            record, verb, changes = change_set.records[index], None, {}
            if planned is None:
                reason = " ".join(map(str, problems))
            elif not reason:
                reason = planned.reason
        row = Row(
            change_set.file,
            change_set.sheet,
            change_set.row_numbers[index],
            change_set.table.label,
            change_set.actions[index],
            {names[position]: known(record[position]) for position in key},
            self._outcome_of[type(planned)],
            changes,
            verb,
            reason,
            problems,
        )
        return with_masked_cells(row, self._masked) if self._masked else row

    @cached_property
    def _masked(self) -> list[str]:
        return _masked_names(self.sheet_plan.change_set.table)

    @cached_property
    def _outcome_of(self) -> dict[type, Outcome]:
        """By the type of a row's entry in `SheetPlan.outcomes`."""
        return {Change: self.good, Rule: Outcome.SKIPPED, type(None): Outcome.FAILED}

    @cached_property
    def _names(self) -> list[str]:
        return [column.name for column in self.sheet_plan.change_set.table.columns]


def cascaded(plan: Plan, good: Outcome) -> list[Row]:
    """The rows that a plan's cascades change. Each has the row number of its cause."""
    rows = []
    for cause, effect in plan.effects:
        change_set, table, change = cause.change_set, effect.table, effect.change
        names, key = list(table.position), table.positions(table.primary_key)
        row = Row(
            change_set.file,
            change_set.sheet,
            change_set.row_numbers[cause.index],
            table.label,
            ACTIONS[change.verb],
            {names[position]: known(change.old[position]) for position in key},
            good,
            differences(names, key, change.old, change.new),
            change.verb.value,
            f"Follows from the {cause.verb} in {change_set.table.label}.",
        )
        rows.append(with_masked_cells(row, _masked_names(table)))
    return rows


def with_masked_cells(row: Row, columns: Iterable[str]) -> Row:
    """Masks these columns in a row that has just been built, and returns it."""
    for name in columns:
        if row.key.get(name) is not None:
            row.key[name] = MASK
        if name in row.changes:
            old, new = row.changes[name]
            row.changes[name] = (None if old is None else MASK, None if new is None else MASK)
    return row


def _masked_names(table: Table) -> list[str]:
    return [column.name for column in table.at(table.masked)]


def differences(
    names: Sequence[str], key: Sequence[int], old: Record, new: Record
) -> dict[str, tuple[Value, Value]]:
    """The cells that change. For an insert or a delete, those that have a value, less the key."""
    cells: dict[str, tuple[Value, Value]]
    if old and new:
        cells = {name: (was, now) for name, was, now in zip(names, old, new) if was != now}
    elif new:
        cells = {name: (None, now) for name, now in zip(names, new) if now is not None}
    else:
        cells = {name: (was, None) for name, was in zip(names, old) if was is not None}
    if not _PLACEHOLDERS.isdisjoint(map(type, (*old, *new))):
        cells = {name: (_shown(was), _shown(now)) for name, (was, now) in cells.items()}
        cells = {name: pair for name, pair in cells.items() if pair != (None, None)}
    if not (old and new):
        for position in key:
            cells.pop(names[position], None)
    return cells


def known(value: Any) -> Value:
    """A cell's value, or None if it holds only a placeholder."""
    return None if type(value) in _PLACEHOLDERS else value


def _shown(value: Any) -> Value:
    if type(value) is GeneratedKey:
        change_set = value.change.change_set
        row = change_set.row_label(value.change.index, change_set)
        return NewKey(f"(new key: {change_set.table.label} {row})")
    return None if value is UNKNOWN else value
