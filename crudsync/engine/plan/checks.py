"""Checks each change against unique constraints and foreign keys, as the database would.

A change and its cascades are applied to the pending tables first and checked afterwards. If they
break a constraint they are reverted. A deferred constraint is checked once all rows have run.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

from crudsync.engine.plan.cascades import Cascades, net_effects
from crudsync.engine.plan.constraints import Constraints, Relation, Violation
from crudsync.engine.plan.pending_rows import CountIndex, PendingTable
from crudsync.model.changes import Orphan, spelled_out
from crudsync.model.plan import Change, Effect, has_generated_key
from crudsync.model.schema import CASCADING, Record, Table, Trigger, picker
from crudsync.wording import counted


class DeferredCheck(NamedTuple):
    """A check that is to be run at the end, as the database would at the commit."""

    cause: Change
    subject: Hashable
    """The constraint and the value that it is about."""
    run: Callable[[], Violation | None]


class Checker:
    """Lets changes into the pending tables, if the constraints allow them."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._snapshot = constraints.snapshot
        self._fired: set[Trigger] = set()
        self.cascades = Cascades(constraints)
        self.deferred: list[DeferredCheck] = []

    def attempt(self, pending: PendingTable, change: Change, *, cascade: bool) -> Violation | None:
        """Applies a change and its cascades, or says what is in the way and applies nothing."""
        effects: list[Effect] = []
        pending.apply(change)
        violation = self.cascades.apply(pending.table, change, effects, cascade=cascade)
        violation = violation or self._first_violation(pending.table, change, effects)
        if violation:
            for effect in reversed(effects):
                self._constraints.pending(effect.table).revert(effect.change)
            pending.revert(change)
        else:
            self._accept(pending.table, change, effects)
        return violation

    def force(self, pending: PendingTable, change: Change) -> None:
        """Applies a change whose violation only the database can judge."""
        effects: list[Effect] = []
        pending.apply(change)
        self.cascades.apply(pending.table, change, effects, cascade=True)
        self._accept(pending.table, change, effects)

    def _accept(self, table: Table, change: Change, effects: list[Effect]) -> None:
        if effects:
            change.effects = net_effects(effects)
        for trigger in table.triggers:
            if trigger.verb is change.verb:
                self._fired.add(trigger)

    def _first_violation(
        self, table: Table, cause: Change, effects: list[Effect]
    ) -> Violation | None:
        """A certain one, if there is any. Every check runs, so that one fetch answers them all."""
        violations = list(self._violations(table, cause, cause))
        for effect in effects:
            found = [
                *_null_violations(effect),
                *self._violations(effect.table, effect.change, cause),
            ]
            for violation in found:
                violations.append(violation._replace(positions=cause.change_set.key))
        if not violations:
            return None
        return min(violations, key=lambda violation: violation.doubtful)

    def _violations(self, table: Table, change: Change, cause: Change) -> Iterator[Violation]:
        """Runs or defers a check for each value that a change adds or removes."""
        checks: list[tuple[Callable[..., Violation | None], Hashable, Record, bool]] = []
        for index, deferred in self._constraints.uniques.get(table, ()):
            value = index.added_by(change)
            if value:
                checks.append((self._check_unique, index, value, deferred))
        for relation in self._constraints.outbound.get(table, ()):
            value = relation.children.added_by(change)
            if value and not has_generated_key(value):
                checks.append((self._check_parent, relation, value, relation.foreign_key.deferred))
        if change.old:
            for relation in self._constraints.inbound.get(table, ()):
                action = relation.foreign_key.action(change.verb)
                value = relation.parents.removed_by(change)
                if value and action not in CASCADING:
                    deferred = relation.foreign_key.deferred and action != "RESTRICT"
                    checks.append((self._check_no_children, relation, value, deferred))
        for check, constraint, value, deferred in checks:
            if deferred:
                run = partial(check, table, change, constraint, value)
                self.deferred.append(DeferredCheck(cause, (constraint, value), run))
            elif violation := check(table, change, constraint, value):
                yield violation

    def _check_unique(
        self, table: Table, change: Change, index: CountIndex, value: Record
    ) -> Violation | None:
        if (index.count(value) or 0) < 2:
            return None
        return Violation(
            f"Another row of {table.label} has {spelled_out(table, index.positions, change.new)}.",
            "It must be unique.",
            index.positions,
            table,
            self._is_doubtful(table, change, index.positions, table),
            awaits=(index, value),
        )

    def _check_parent(
        self, table: Table, change: Change, relation: Relation, value: Record
    ) -> Violation | None:
        if relation.parents.count(value) != 0:
            return None
        if relation.children.value(relation.child.latest.get(change.row_id, change).new) != value:
            return None  # A later change has deleted the row, or given it another parent.
        if relation.foreign_key not in table.foreign_keys:
            return None  # It is the key's copy for one partition, and the parent may be in another.
        parent, positions = relation.parent.table, relation.children.positions
        orphan = Orphan(table.name, relation.foreign_key.columns, picker(positions)(change.new))
        if self._snapshot.restores_orphans and orphan in change.change_set.orphans:
            return None
        may_be_generated = relation.parents.has_unknown_values
        return Violation(
            f"{spelled_out(table, positions, change.new)} refers to no row of {parent.label}.",
            None,
            positions,
            parent,
            may_be_generated or self._is_doubtful(table, change, positions, parent),
            awaits=(relation.parents, value),
        )

    def _check_no_children(
        self, table: Table, change: Change, relation: Relation, value: Record
    ) -> Violation | None:
        child = relation.child.table
        count = relation.children.count(value) or 0
        may_block_itself = self._snapshot.self_reference_blocks and child is table
        if may_block_itself and relation.children.value(change.old) == value:
            count += 1
        if not count:
            return None
        if relation.foreign_key.deferred and relation.parents.count(value) != 0:
            return None  # A later row has put the parent back.
        refer = "refers" if count == 1 else "refer"
        return Violation(
            f"{counted(count, 'row')} of {child.label} still {refer} to this row of {table.label}.",
            "Delete or re-point those first.",
            relation.parents.positions,
            child,
            self._is_doubtful(table, change, (), child),
            awaits=(relation.children, value),
        )

    def _is_doubtful(
        self, table: Table, change: Change, positions: tuple[int, ...], other: Table
    ) -> bool:
        """Whether these cells of the row, or the rows of `other`, may not be as simulated."""
        for written in self._constraints.keys.tables:
            if self._snapshot.share_rows(other, written):
                return True
        triggers = [trigger for trigger in table.triggers if trigger.verb is change.verb]
        names = [column.name for column in table.at(positions)]
        if names and any(trigger.may_set(names) for trigger in triggers):
            return True
        return any(trigger.may_write(other.name) for trigger in (*triggers, *self._fired))


def _null_violations(effect: Effect) -> Iterator[Violation]:
    """Where a cascade puts NULL in a NOT NULL column."""
    table = effect.table
    for column, old, new in zip(table.columns, effect.change.old, effect.change.new):
        if new is None and old is not None and not column.nullable:
            message = f"It would empty {column.name} in {table.label}, which needs a value."
            yield Violation(message, "Delete or re-point those rows first.", (), table)
