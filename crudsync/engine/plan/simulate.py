"""Runs the rows one at a time, in memory, and notes the outcome of each.

For each row it finds the table's row that is meant, decides what to do with it, and checks that
against the constraints. The row then goes ahead, is skipped, fails, or waits for a later pass.
A row that meets a cache miss is left without an outcome, as the simulation will be run again.
"""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress, groupby
from typing import NamedTuple

from crudsync.engine.plan.batching import Segment
from crudsync.engine.plan.checks import Checker
from crudsync.engine.plan.constraints import Constraints, Violation
from crudsync.engine.plan.decide import Decider
from crudsync.engine.plan.lookups import LookupResolver
from crudsync.engine.plan.placeholders import PlaceholderResolver, Placeholders
from crudsync.engine.plan.row_identity import RowFinder
from crudsync.engine.plan.table_order import Phase, TableOrder
from crudsync.engine.plan.waiting_rows import WaitingRows, may_wait
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Change, PriorOutcomes, SheetPlan, Unseen
from crudsync.model.results import Problem
from crudsync.model.schema import Record, Table, picker
from crudsync.model.values import BLANK
from crudsync.options import Options
from crudsync.rules import NO_ACTION, Rule, Verb


class Failure(NamedTuple):
    """A row that fails, and why."""

    change_set: ChangeSet
    row: int
    """Its index."""
    problems: list[Problem]


class Simulation:
    """One run through all the rows, with what the cache holds so far."""

    def __init__(
        self,
        constraints: Constraints,
        placeholders: Placeholders,
        options: Options,
        prior_outcomes: PriorOutcomes,
    ) -> None:
        self._constraints = constraints
        self._keys = constraints.keys
        self._options = options
        self._prior_outcomes = prior_outcomes
        self._checker = Checker(constraints)
        self._finder = RowFinder(constraints)
        self._order = TableOrder(constraints, {})
        self._waiting: WaitingRows | None = None
        """While the rows of a table that refers to itself are run."""
        self._row_ids = dict(self._keys.row_ids)
        self.sheet_plans: dict[ChangeSet, SheetPlan] = {}
        resolver = PlaceholderResolver(placeholders, constraints, self.sheet_plans, self._row_ids)
        self._lookups = LookupResolver(constraints, resolver)
        self.segments: list[Segment] = []
        """The changes that went ahead, in the order that they did."""

    @property
    def unseen(self) -> Unseen | None:
        """The blind spots that the changes may cascade into."""
        return self._checker.cascades.unseen

    def run(self, stage: Sequence[ChangeSet]) -> None:
        """Simulates the rows of one stage."""
        queues: dict[Table, dict[Decider, list[int]]] = {}
        for change_set in stage:
            table = change_set.table
            open_rows = self._start(change_set)
            decider = Decider(
                self.sheet_plans[change_set],
                self._constraints.pending(table),
                strict=self._options.strict,
                keys_repeat=table in self._keys.repeating,
                updates_identities=self._constraints.snapshot.updates_identities,
            )
            queues.setdefault(table, {})[decider] = open_rows
        self._order = TableOrder(self._constraints, queues)
        for phase in Phase:
            self._order.phase = phase
            progressed = self._run_pass()
            while progressed and phase is not Phase.FIRST:
                progressed = self._run_pass()

    def late_failures(self) -> list[Failure]:
        """Once all stages have run: the rows that went ahead, and turn out to have to fail."""
        failures = list(self._deferred_failures())
        if not failures and self._options.keep_going:
            failures = list(self._held_back())
        return failures

    def _start(self, change_set: ChangeSet) -> list[int]:
        """Notes the outcomes that are known beforehand, and returns the other rows' indexes."""
        known: dict[int, Rule | Sequence[Problem]] = dict(change_set.problems)
        for index, reason in change_set.skipped.items():
            known[index] = Rule(Verb.SKIP, reason)
        known.update(self._prior_outcomes.get(change_set, {}))

        sheet_plan = self.sheet_plans[change_set] = SheetPlan(
            change_set, [None if action else NO_ACTION for action in change_set.actions], {}
        )
        for index, outcome in known.items():
            if isinstance(outcome, Rule):
                sheet_plan.outcomes[index] = outcome
            else:
                sheet_plan.outcomes[index] = None
                sheet_plan.problems[index] = list(outcome)
        if change_set.table in self._keys.unstable:
            # These ids hold for this simulation only, so they go in a copy.
            row_ids = self._row_ids[change_set] = list(self._row_ids[change_set])
            for index in sheet_plan.problems:
                row_ids[index] = self._finder.find_failed(change_set, index)
        with_action = compress(range(len(change_set)), change_set.actions)
        return [index for index in with_action if index not in known]

    def _run_pass(self) -> bool:
        """Tries every row that has yet to run. True if that leaves fewer of them."""
        progressed = False
        for table in self._order.start_pass():
            queue = self._order.queues[table]
            for _, deciders in groupby(queue, lambda decider: decider.change_set.key):
                to_run = {decider: queue[decider] for decider in deciders if queue[decider]}
                # `TableOrder.postpone` puts rows back there.
                queue.update({decider: [] for decider in to_run})
                if any(may_wait(decider.change_set) for decider in to_run):
                    self._run_waiting(to_run)
                else:
                    for decider, indexes in to_run.items():
                        self._add_to_segments(decider, self._run_rows(decider, indexes))
                for decider, indexes in to_run.items():
                    queue[decider].sort()
                    progressed |= len(queue[decider]) < len(indexes)
                if any(queue[decider] for decider in to_run):
                    break  # A row that waits may be about to get the key that a later one names.
        return progressed

    def _run_waiting(self, to_run: dict[Decider, list[int]]) -> None:
        """Like `_run_rows`, where rows may have to wait for others further down."""
        rows = [(decider, index) for decider, indexes in to_run.items() for index in indexes]
        self._waiting = waiting = WaitingRows(self._constraints, rows)
        for decider, index in waiting:
            changes = self._run_rows(decider, [index])
            if changes:
                waiting.note(changes[0])
                self._add_to_segments(decider, changes)
        self._waiting = None

    def _run_rows(self, decider: Decider, indexes: list[int]) -> list[Change]:
        """Tries some rows of a change set, and returns the changes that go ahead.

        This is the planner's inner loop, so all that it can is looked up before it starts.
        """
        change_set, table, order = decider.change_set, decider.table, self._order
        records, row_ids = change_set.records, self._row_ids[change_set]
        outcomes, latest = decider.sheet_plan.outcomes, decider.pending.latest
        is_indirect = bool(change_set.indirect)
        unstable = table in self._keys.unstable
        constrained = self._constraints.apply_to(table)
        postponed, behind_ancestor = order.postponed[table], order.has_blocked_ancestor(table)
        changes = []
        for index in indexes:
            cells = records[index]
            if is_indirect:
                resolved = self._resolve_lookups(decider, index)
                if resolved is None:
                    continue
                cells = resolved
            if unstable:
                found = self._finder.find(decider, index, cells)
                if found is None:
                    continue
                row_ids[index] = found
            row_id = row_ids[index]
            if (postponed or behind_ancestor) and order.must_wait(decider, index, row_id, cells):
                order.postpone(decider, index, row_id)
                continue
            change = decider.decide(index, row_id, cells)
            if change is None:
                continue
            if constrained:
                if not self._try_change(decider, change):
                    continue
            elif decider.keys_repeat:
                latest[row_id] = change
            outcomes[index] = change
            changes.append(change)
        return changes

    def _try_change(self, decider: Decider, change: Change) -> bool:
        """Applies a change if the constraints allow it. If not, postpones or fails its row."""
        table, pending, order = decider.table, decider.pending, self._order
        if order.waits_for_children(table, change):
            order.postpone(decider, change.index, change.row_id, change)
            return False
        if self._waiting and self._waiting.waits_before(change):
            return False
        # At first a cascade is put off, as other tables' rows may yet move the children away.
        cascade = order.phase >= Phase.CASCADING or len(order.queues) == 1
        violation = self._checker.attempt(pending, change, cascade=cascade)
        if violation and not cascade and self._options.cascade and change.old:
            if order.may_avoid_cascade(violation.table, table):
                order.postpone(decider, change.index, change.row_id, change)
                return False
            violation = self._checker.attempt(pending, change, cascade=True)
        if not violation:
            return True
        if self._waiting and self._waiting.waits_after(violation, change):
            return False
        if order.may_resolve(violation.table, table):
            order.postpone(decider, change.index, change.row_id, change)
            return False
        if violation.doubtful:
            self._checker.force(pending, change)
            decider.sheet_plan.doubts[change.index] = violation.message
            return True
        self._fail(decider, change.index, violation)
        return False

    def _fail(self, decider: Decider, index: int, violation: Violation) -> None:
        hint = self._waiting.hint_on_cycle() if self._waiting else None
        if not hint:
            hint = violation.find_hint() if violation.find_hint else violation.hint
        decider.fail(index, violation.message, hint, *violation.positions)

    def _resolve_lookups(self, decider: Decider, index: int) -> Record | None:
        """A row's cells, with keys in place of names. None if the row cannot go on for now."""
        change_set, expected = decider.change_set, decider.change_set.expected
        row_ids = self._row_ids[change_set]
        cells = self._lookups.resolve(change_set, change_set.records[index], change_set.indirect)
        if expected.lookups and index in expected.rows:
            old = self._lookups.resolve(change_set, expected.rows[index], expected.lookups)
            if old is None or isinstance(old, Violation):
                cells = old
            else:
                decider.expected[index] = old
        if cells is None:
            return None
        if isinstance(cells, Violation):
            if self._waiting and self._waiting.waits_after(cells):
                return None
            if self._order.may_resolve(cells.table, decider.table):
                self._order.postpone(decider, index, row_ids[index])
            else:
                self._fail(decider, index, cells)
            return None
        key = picker(change_set.key)(cells)
        if BLANK not in key and change_set.has_indirect_key:
            # Only now is the row's own key known.
            stored = self._keys.stored[change_set]
            row_ids[index] = key = stored.collation.canonical(key)
            if stored.get(key) is None:
                return None
        return cells

    def _add_to_segments(self, decider: Decider, changes: list[Change]) -> None:
        if not changes:
            return
        table, key, sheet_plan = decider.table, decider.change_set.key, decider.sheet_plan
        if not (
            self.segments and self.segments[-1].table is table and self.segments[-1].key == key
        ):
            self.segments.append(Segment(table, key))
        self.segments[-1].changes.extend(changes)
        if sheet_plan.doubts:
            doubtful = (change for change in changes if change.index in sheet_plan.doubts)
            self.segments[-1].doubtful.update(doubtful)

    def _deferred_failures(self) -> Iterator[Failure]:
        """For each value that breaks a deferred constraint, the last row that had to do with it."""
        blamed = set()
        for change, subject, check in reversed(self._checker.deferred):
            change_set, index = change.change_set, change.index
            went_ahead = self.sheet_plans[change_set].outcomes[index] is change
            if not went_ahead or subject in blamed:
                continue
            violation = check()
            if violation and not violation.doubtful:
                blamed.add(subject)
                message, hint, positions = violation.message, violation.hint, violation.positions
                problem = change_set.problem(index, message, hint, *positions)
                yield Failure(change_set, index, [problem])

    def _held_back(self) -> Iterator[Failure]:
        """Under --keep-going: the rows that would change a table's row for which another failed."""
        failed: dict[tuple[Table, Hashable], Failure] = {}
        for change_set, sheet_plan in self.sheet_plans.items():
            for index in sorted(sheet_plan.problems, reverse=True):
                row = change_set.table, self._row_ids[change_set][index]
                failed[row] = Failure(change_set, index, sheet_plan.problems[index])
        if not failed:
            return
        if self._options.cascade:
            yield from self._cascading_to(failed)
        failed_ids = {row_id for _, row_id in failed}
        for change_set, sheet_plan in self.sheet_plans.items():
            row_ids = self._row_ids[change_set]
            for index in compress(range(len(row_ids)), map(failed_ids.__contains__, row_ids)):
                cause = failed.get((change_set.table, row_ids[index]))
                if not cause or index in sheet_plan.problems:
                    continue
                if sheet_plan.outcomes[index] is not NO_ACTION:
                    yield _held_by(cause, change_set, index, "which has the same key")
                    yield cause  # Without the others it might pass next time, so it stays failed.

    def _cascading_to(self, failed: dict[tuple[Table, Hashable], Failure]) -> Iterator[Failure]:
        for segment in self.segments:
            for change in segment.changes:
                for effect in change.effects:
                    cause = failed.get((effect.table, effect.change.row_id))
                    if cause:
                        why = "which it would cascade to"
                        yield _held_by(cause, change.change_set, change.index, why)


def _held_by(cause: Failure, change_set: ChangeSet, index: int, why: str) -> Failure:
    row = cause.change_set.row_label(cause.row, change_set)
    return Failure(change_set, index, [Problem(f"Held back: {row}, {why}, failed.")])
