"""A plan: the changes to make, with their old and new values, and the outcome of every row.

It has each change twice: in `sheets`, in the order of the input, to be shown; and in `batches`, in
the order of writing. Only the planner fills these records. Nothing alters them afterwards.
"""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from operator import attrgetter, ne
from typing import NamedTuple

from crudsync.blocks import transposed
from crudsync.model.changes import ChangeSet
from crudsync.model.encoding import dumps
from crudsync.model.masking import masked, with_masks
from crudsync.model.results import Problem
from crudsync.model.schema import Record, Table, Vector
from crudsync.rules import Rule, Verb

type PriorOutcomes = Mapping[ChangeSet, Mapping[int, Rule | Sequence[Problem]]]
"""Rows, by index, that are known before planning to be skipped by a rule, or to have failed."""


class Change:
    """One row, inserted, updated or deleted. There can be millions, so it is kept small."""

    __slots__ = (
        "before", "change_set", "effects", "index", "new", "old", "row_id", "touched", "verb",
    )  # fmt: skip

    def __init__(
        self,
        verb: Verb,
        old: Record,
        new: Record,
        row_id: Hashable,
        before: Change | None,
        change_set: ChangeSet,
        index: int,
    ) -> None:
        self.verb = verb
        self.old = old
        """Empty for an insert, as `new` is for a delete. Otherwise each is as wide as the table.

        An update has UNREAD in both for the cells that it has no need of. A deleted row is whole.
        """
        self.new = new
        self.row_id = row_id
        """The same for every change to one row of a table."""
        self.before = before
        """The previous change to the same row in this plan."""
        self.change_set = change_set
        self.index = index
        self.effects: Sequence[Effect] = ()
        """What its cascades do, with the farthest rows first."""
        self.touched: Sequence[int] = ()
        """In a verified plan: the columns that the database changed without being asked."""


class Effect(NamedTuple):
    """What a foreign key does to a row when its parent changes."""

    table: Table
    change: Change
    follows: bool
    """The row follows its parent's new key, and would follow it back."""
    extra_updates: int = 0
    """How often other foreign keys update the row before it reaches this state."""


def with_effects(table: Table, changes: Iterable[Change]) -> Iterator[tuple[Table, Change]]:
    """Some changes to a table, each followed by those of its cascades, as they happen."""
    for cause in changes:
        yield table, cause
        for effect in reversed(cause.effects):
            yield effect.table, effect.change


@dataclass(frozen=True, slots=True)
class GeneratedKey:
    """Stands in a row for a value that the database will generate for another row of the plan."""

    change: Change
    position: int


def has_generated_key(record: Record) -> bool:
    """Whether any of these values will be known only once another row has been inserted."""
    return GeneratedKey in map(type, record)


@dataclass(frozen=True, eq=False)
class SheetPlan:
    """The outcome of each row of one change set, by its index."""

    change_set: ChangeSet
    outcomes: list[Change | Rule | None]
    """A change, the rule that skips the row, or None if it fails."""
    problems: dict[int, list[Problem]]
    warnings: dict[int, str] = field(default_factory=dict)
    doubts: dict[int, str] = field(default_factory=dict)
    """Rows that may fail, and why. Only the database can tell."""
    partial_deletes: set[int] = field(default_factory=set)
    """Deletes of a row without a key, which must leave an identical row in place."""


class BlindSpot(NamedTuple):
    """Rows that a cascade could reach, and that the login cannot see."""

    rows: str
    """Which rows, in words for a message."""
    remedy: str
    columns: frozenset[str]
    """An update can cascade there only if it changes one of these."""


class Unseen(NamedTuple):
    """The blind spots that a plan may cascade into."""

    spots: list[BlindSpot]
    counted: bool
    """The run is rolled back if the database's count shows that a row was changed there."""


class Difference(NamedTuple):
    """The old and new values of a column that a batch of updates changes."""

    position: int
    old: Vector
    new: Vector
    changed: list[bool]
    """For each row, whether its value changes."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Changes to different rows of one table, in an order that works.

    They share one verb, unless the table has triggers or is a view.
    """

    table: Table
    key: tuple[int, ...]
    changes: list[Change]

    @cached_property
    def old(self) -> Sequence[Vector]:
        """The old values, by column."""
        return transposed(map(attrgetter("old"), self.changes))

    @cached_property
    def new(self) -> Sequence[Vector]:
        """The new values, by column."""
        return transposed(map(attrgetter("new"), self.changes))

    @cached_property
    def differences(self) -> list[Difference]:
        """The columns that a batch of updates changes, and in which rows."""
        return [
            Difference(position, old, new, list(map(ne, old, new)))
            for position, (old, new) in enumerate(zip(self.old, self.new))
            if old != new
        ]

    def subset(self, changes: list[Change]) -> Batch:
        """A batch of only some of these changes."""
        if len(changes) == len(self.changes):
            return self
        return Batch(self.table, self.key, changes)

    def by_verb(self) -> Iterator[tuple[Verb, Batch]]:
        """Splits the batch into its deletes, its updates and its inserts."""
        if not self.table.has_triggers_or_is_view:
            yield self.changes[0].verb, self
            return
        for verb in (Verb.DELETE, Verb.UPDATE, Verb.INSERT):
            changes = [change for change in self.changes if change.verb is verb]
            if changes:
                yield verb, self.subset(changes)


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a run would do."""

    sheets: Sequence[SheetPlan]
    """One for each change set, in the order that the planner was given them."""
    batches: Sequence[Batch]
    unseen: Unseen | None = None
    notes: Sequence[str] = ()

    @property
    def changes(self) -> Iterator[Change]:
        """The changes that it writes, in the order of writing."""
        return (change for batch in self.batches for change in batch.changes)

    @cached_property
    def effects(self) -> list[tuple[Change, Effect]]:
        """Every row that a cascade changes, each with the change that causes it."""
        effects = []
        for batch in self.batches:
            for cause in batch.changes:
                for effect in cause.effects:
                    effects.append((cause, effect))
        return effects

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that it changes, directly or by cascades."""
        direct = [batch.table for batch in self.batches]
        return list(dict.fromkeys(direct + [effect.table for _, effect in self.effects]))

    @property
    def size(self) -> int:
        """How many changes it writes, not counting cascades."""
        return sum(len(batch.changes) for batch in self.batches)

    @property
    def failed(self) -> bool:
        """Whether any row fails."""
        return any(sheet.problems for sheet in self.sheets)

    @property
    def deletes(self) -> int:
        """How many rows it deletes, directly or by cascades."""
        count = sum(not effect.change.new for _, effect in self.effects)
        for batch in self.batches:
            count += sum(len(part.changes) for verb, part in batch.by_verb() if verb is Verb.DELETE)
        return count

    def with_failures(self, failures: Mapping[Change, Problem]) -> Plan:
        """A copy in which these rows have failed. It is only to be shown, not written."""
        sheets = {}
        for sheet in self.sheets:
            outcomes, problems = list(sheet.outcomes), dict(sheet.problems)
            sheets[sheet.change_set] = replace(sheet, outcomes=outcomes, problems=problems)
        for change, problem in failures.items():
            sheets[change.change_set].outcomes[change.index] = None
            sheets[change.change_set].problems[change.index] = [problem]
        return replace(self, sheets=list(sheets.values()))

    def identify(self) -> str:
        """The plan's id: a hash of the tables, keys, and old and new values that change.

        A weak value could be guessed from its hash. So of a masked cell, the id has only that it
        changes, and whether it is NULL.
        """
        digest = hashlib.sha256()
        for batch in self.batches:
            volatile = batch.changes[0].change_set.volatile
            names = [column.name for column in batch.table.columns]
            for verb, group in batch.by_verb():
                digest.update(dumps([batch.table.label, verb, names]))
                for vector in _values_to_hash(verb, group, volatile):
                    digest.update(dumps(vector))
        for _, effect in self.effects:
            table, rows = effect.table, [effect.change.old, effect.change.new]
            digest.update(dumps([table.label, *_rows_to_hash(table, rows)]))
        return digest.hexdigest()[:12]


def _rows_to_hash(table: Table, rows: list[Record]) -> list[Record]:
    return [with_masks(row, table.masked) for row in rows] if table.masked else rows


def _values_to_hash(verb: Verb, batch: Batch, volatile: Set[int]) -> Iterator[Vector]:
    def safe(position: int, vector: Vector) -> Vector:
        return list(map(masked, vector)) if position in batch.table.masked else vector

    if verb is Verb.DELETE:
        yield _rows_to_hash(batch.table, [change.old for change in batch.changes])
    elif verb is Verb.INSERT:
        for position, vector in enumerate(batch.new):
            if position not in volatile:
                yield safe(position, vector)
    else:
        for position in batch.key:
            yield safe(position, batch.old[position])
        for position, old, new, changed in batch.differences:
            if position not in volatile:
                yield [position, bytes(changed)]
                yield safe(position, list(compress(old, changed)))
                yield safe(position, list(compress(new, changed)))
