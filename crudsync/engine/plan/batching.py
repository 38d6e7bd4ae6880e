"""Gathers changes into as few batches as will leave the same data as writing one at a time.

If no change depends on another, that is all the deletes, then the updates, then the inserts.
Otherwise each change gets a numbered step. Steps go round delete, update, insert, and a change
takes the first one for its verb that is not before anything that it depends on. Changes that share
a step may still depend on each other: they keep their order, and the batch is halved if the
database refuses it.

    ADD 1      step 2    the first step for inserts
    EDIT 1     step 4    the first step for updates after 2, as its row must be there
    DELETE 7   step 0    it depends on nothing
    ADD 8      step 2    it shares the batch of ADD 1
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from crudsync.engine.plan.constraints import Constraints
from crudsync.engine.plan.key_ranges import by_key_range
from crudsync.engine.plan.pending_rows import CountIndex
from crudsync.model.plan import Batch, Change, GeneratedKey
from crudsync.model.schema import Table, picker
from crudsync.model.values import UNKNOWN
from crudsync.rules import Verb

_VERB_ORDER = (Verb.DELETE, Verb.UPDATE, Verb.INSERT)
_LARGEST = 50_000
_LARGEST_WITH_TRIGGERS = 500


@dataclass(eq=False)
class Segment:
    """Changes to one table by one key, with no other changes in between."""

    table: Table
    key: tuple[int, ...]
    changes: list[Change] = field(default_factory=list)
    doubtful: set[Change] = field(default_factory=set)
    """Those that may fail, for a reason that only the database can judge."""


def batches(segments: Sequence[Segment], constraints: Constraints) -> Iterator[Batch]:
    """The batches for a simulation's changes, in the order that they are to be written."""
    for segment in segments:
        if segment.table.has_triggers_or_is_view:
            groups, largest = _in_input_order(segment), _LARGEST_WITH_TRIGGERS
        else:
            groups, largest = _Scheduler(segment, constraints).groups(), _LARGEST
        for changes in groups:
            # Identical rows of a table without a key must be deleted by one statement.
            size = len(changes) if changes[0].change_set.by_value else largest
            for start in range(0, len(changes), size):
                yield Batch(segment.table, segment.key, changes[start : start + size])


def _in_input_order(segment: Segment) -> Iterator[list[Change]]:
    """A trigger can tell any order from any other.

    A new group starts only when a row recurs, or needs the key that another is yet to be given.
    """
    group: dict[Hashable, Change] = {}
    for change in segment.changes:
        recurs = change.row_id in group
        for effect in change.effects:
            if effect.table is segment.table and effect.change.row_id in group:
                recurs = True
        if recurs or (change.change_set.indirect and _needs_key_from(group, change)):
            yield list(group.values())
            group = {}
        group[change.row_id] = change
    yield list(group.values())


def _needs_key_from(group: dict[Hashable, Change], change: Change) -> bool:
    inserts = (value.change for value in change.new if isinstance(value, GeneratedKey))
    return any(group.get(insert.row_id) is insert for insert in inserts)


class _Scheduler:
    """Groups the changes of one segment, for a table without triggers."""

    def __init__(self, segment: Segment, constraints: Constraints) -> None:
        table = segment.table
        self._segment = segment
        self._is_server = constraints.snapshot.is_server
        self._uniques = [unique.values for unique in constraints.uniques.get(table, ())]
        self._has_unreadable_uniques = table.has_unreadable_uniques or any(
            column.computed or not column.readable
            for unique in table.uniques
            for column in table.at(table.positions(unique.columns))
        )
        relations = constraints.outbound.get(table, ())
        self._parent_tables = {relation.parent.table for relation in relations}
        self._self_references = [each for each in relations if each.parent.table is table]
        self._numbering = _Numbering(table)

        self._steps: dict[Change | None, int] = {}
        self._barrier = 0
        """No further change may have an earlier step than this."""
        # The highest step so far of any change, of a cascade, and of one that frees a unique value.
        self._highest = self._last_cascade = self._last_freed = 0
        # For each value of a self-reference, the highest step that has touched it at either end.
        self._parent_steps: dict[Hashable, int] = {}
        self._child_steps: dict[Hashable, int] = {}

    def groups(self) -> Iterator[list[Change]]:
        """Lists of changes with one verb, in the order that they are to be written."""
        changes = self._segment.changes
        related = bool(self._self_references) or any(map(attrgetter("effects"), changes))
        rows_recur = any(map(attrgetter("before"), changes))
        if related or rows_recur or _any_generated(changes, self._numbering.positions):
            by_step: dict[int, list[Change]] = {}
            for change in changes:
                by_step.setdefault(self._assign_step(change), []).append(change)
            groups = [by_step[step] for step in sorted(by_step)]
        else:
            groups = [[change for change in changes if change.verb is verb] for verb in _VERB_ORDER]
        for group in filter(None, groups):
            if self._is_server and not related and not self._order_matters(group):
                yield _by_key_range(group)
            else:
                yield group

    def _order_matters(self, group: list[Change]) -> bool:
        """Whether the order of changes with one verb could bear on what is stored or refused."""
        if not self._segment.key or self._has_unreadable_uniques:
            return True
        if group[0].verb is Verb.UPDATE:
            return bool(self._uniques)
        defaults = enumerate(self._segment.table.defaults)
        return _any_generated(group, [position for position, value in defaults if value is UNKNOWN])

    def _assign_step(self, change: Change) -> int:
        """Gives a change the first step that it can have, and notes it for the changes to come."""
        # Where it cannot be told what a change depends on, it keeps its place among all the others.
        alone = change in self._segment.doubtful or any(
            effect.table in self._parent_tables for effect in change.effects
        )
        moves_unique_value = self._has_unreadable_uniques or any(
            index.removed_by(change) or index.added_by(change) for index in self._uniques
        )
        earliest = max(self._barrier, self._after_sources(change))
        if alone:
            earliest = max(earliest, self._highest + 1)
        if change.effects:  # Two cascades may reach one row.
            earliest = max(earliest, self._last_cascade)
        if moves_unique_value and change.new:  # It can be taken only once it has been freed.
            earliest = max(earliest, self._last_freed)
        if self._numbering.positions:
            earliest = max(earliest, self._numbering.earliest(change))
        if self._self_references:
            earliest = max(earliest, self._after_relatives(change))

        # Round up to the next step for this verb.
        step = earliest + (_VERB_ORDER.index(change.verb) - earliest) % len(_VERB_ORDER)

        self._steps[change] = step
        self._highest = max(self._highest, step)
        if alone:
            self._barrier = step + 1
        if change.effects:
            self._last_cascade = step
        if moves_unique_value and change.old:
            self._last_freed = max(self._last_freed, step)
        if self._numbering.positions:
            self._numbering.note(change, step)
        if self._self_references:
            self._note_relatives(change, step)
        return step

    def _after_sources(self, change: Change) -> int:
        """The step after the row's previous change, and after inserts whose keys it needs."""
        step = self._steps.get(change.before, -1)
        if change.change_set.indirect:
            for value in change.new:
                if isinstance(value, GeneratedKey):
                    step = max(step, self._steps.get(value.change, -1))
        return step + 1

    def _after_relatives(self, change: Change) -> int:
        """The first step that is not before a change to the row's parent or its children."""
        earliest = 0
        for relation in self._self_references:
            for value in _values_moved(relation.parents, change):
                end = relation, value
                step = max(self._parent_steps.get(end, 0), self._child_steps.get(end, 0))
                if change.old and change.new:
                    step += 1  # Not even in the same batch: its key may cascade to its children.
                earliest = max(earliest, step)
            for value in _values_moved(relation.children, change):
                earliest = max(earliest, self._parent_steps.get((relation, value), 0))
        return earliest

    def _note_relatives(self, change: Change, step: int) -> None:
        for relation in self._self_references:
            ends = (relation.parents, self._parent_steps), (relation.children, self._child_steps)
            for index, steps in ends:
                for value in _values_moved(index, change):
                    steps[relation, value] = max(step, steps.get((relation, value), 0))


class _Numbering:
    """Orders changes so that the database generates the keys that it would for one at a time.

    A generated key comes after the highest so far. An explicit key can raise that, and in SQLite a
    delete can lower it. Inserts that generate keys, with no other insert between, are a series.
    """

    def __init__(self, table: Table) -> None:
        self.positions = table.positions(
            column.name for column in table.columns if column.identity or column.sequence
        )
        self._pick = picker(self.positions)
        self._last_delete = self._last_explicit = self._last_generated = self._series_start = 0
        self._in_series = False

    def earliest(self, change: Change) -> int:
        """The first step that a change can have."""
        if not change.new:
            return self._series_start
        if change.old:
            return 0
        if not self._generates(change):
            return self._last_generated + 1
        if self._in_series:
            return self._last_generated
        return max(self._last_explicit + 1, self._last_delete, self._last_generated)

    def note(self, change: Change, step: int) -> None:
        """Notes the step that a change has been given."""
        if not change.new:
            self._last_delete = max(self._last_delete, step)
        elif change.old:
            return
        elif self._generates(change):
            if not self._in_series:
                self._series_start = step
            self._last_generated, self._in_series = step, True
        else:
            self._last_explicit, self._in_series = max(self._last_explicit, step), False

    def _generates(self, insert: Change) -> bool:
        return UNKNOWN in self._pick(insert.new)


def _values_moved(index: CountIndex, change: Change) -> Iterator[Hashable]:
    return filter(None, (index.removed_by(change), index.added_by(change)))


def _any_generated(changes: list[Change], positions: Sequence[int]) -> bool:
    """Whether any insert leaves one of these columns to the database."""
    for position in positions:
        if any(change.new[position] is UNKNOWN for change in changes if not change.old):
            return True
    return False


def _by_key_range(changes: list[Change]) -> list[Change]:
    """Each change set's changes stay together, as that is how they are recorded."""
    ordered: list[Change] = []
    for _, grouped in groupby(changes, attrgetter("change_set")):
        group = list(grouped)
        ordered += by_key_range(group, [change.row_id for change in group])
    return ordered
