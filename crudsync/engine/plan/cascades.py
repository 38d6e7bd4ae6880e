"""Does in memory what ON DELETE and ON UPDATE actions would do, so that the plan can show it.

The children of a changed row are deleted or updated, then their children, and so on. A cascade that
the run has not been allowed is a violation, and so is one that could reach rows unseen.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from crudsync.engine.plan.constraints import Constraints, Relation, Violation
from crudsync.model.plan import BlindSpot, Change, Effect, Unseen
from crudsync.model.schema import CASCADING, Record, Table
from crudsync.rules import Verb
from crudsync.wording import counted


class Cascades:
    """Simulates the cascades of one change after another."""

    def __init__(self, constraints: Constraints) -> None:
        self._constraints = constraints
        self._blind_spots: dict[BlindSpot, None] = {}

    @property
    def unseen(self) -> Unseen | None:
        """The blind spots that the changes so far may cascade into."""
        if not self._blind_spots:
            return None
        return Unseen(list(self._blind_spots), self._is_counted)

    def apply(
        self, table: Table, cause: Change, effects: list[Effect], *, cascade: bool
    ) -> Violation | None:
        """Applies a change's cascades and adds them to `effects`, up to the first violation.

        With `cascade` off, any cascade is a violation.
        """
        if not cause.old:
            return None
        violation = self._to_children(table, cause, cause, effects, cascade)
        for effect in effects:  # The list grows as it is read, a level at a time.
            if violation:
                break
            violation = self._to_children(effect.table, effect.change, cause, effects, cascade)
        return violation

    def _to_children(
        self, table: Table, change: Change, cause: Change, effects: list[Effect], cascade: bool
    ) -> Violation | None:
        """Applies one level: what a change does to the rows that refer to its row."""
        for relation in self._constraints.inbound.get(table, ()):
            action = relation.foreign_key.action(change.verb)
            if action not in CASCADING:
                continue
            value = relation.parents.removed_by(change)
            if not value:
                continue
            count = relation.children.count(value)
            if not count:
                continue
            follows = action == "CASCADE" and bool(change.new)
            has_followers = follows and cause.change_set.followers is not None
            allowed = cascade and (self._constraints.cascade or has_followers)
            if not (allowed and relation.child_rows):
                refusal = _not_allowed(relation, count, cause, action == "CASCADE" and not follows)
                return refusal._replace(awaits=(relation.children, value))
            children = relation.child_rows.rows(value) or {}
            if follows:
                violation = self._check_followers(relation, children.values(), cause)
                if violation:
                    return violation
                # A key that has become NULL refers to nothing, so the row would not follow it back.
                follows = bool(relation.parents.value(change.new))
            for row_id, old in children.items():
                new = _child_after(relation, action, old, change.new)
                verb = Verb.UPDATE if new else Verb.DELETE
                before = relation.child.latest.get(row_id)
                effect = Change(verb, old, new, row_id, before, cause.change_set, cause.index)
                relation.child.apply(effect)
                effects.append(Effect(relation.child.table, effect, follows))
        return self._check_blind_spots(table, change, cause)

    def _check_followers(
        self, relation: Relation, children: Iterable[Record], cause: Change
    ) -> Violation | None:
        """If a change set lists the rows that may follow a changed key, no other row may."""
        followers, parent = cause.change_set.followers, relation.parent.table
        if followers is None:
            return None
        # Where the key is unique, any other row must be newer, and --cascade allows for those.
        if self._constraints.cascade and parent.is_unique(parent.at(relation.parents.positions)):
            return None
        child = relation.child.table
        count = sum((child, child.identify(row)) not in followers for row in children)
        if not count:
            return None
        rows = f"{counted(count, 'row')} of {child.label}"
        message = f"It would also alter {rows} that the run did not change."
        return Violation(message, None, cause.change_set.key, child)

    def _check_blind_spots(self, table: Table, change: Change, cause: Change) -> Violation | None:
        spots = self._constraints.snapshot.blind_spots(table, change.verb)
        if spots and change.new:
            cells = zip(table.columns, change.old, change.new)
            changed = {column.name for column, old, new in cells if old != new}
            spots = [spot for spot in spots if spot.columns & changed]
        if not spots:
            return None
        if self._is_counted or self._constraints.cascade:
            self._blind_spots.update(dict.fromkeys(spots))
            return None
        return Violation(
            f"It could also change {spots[0].rows}, which this login cannot see.",
            f"{spots[0].remedy} --cascade goes ahead without seeing them.",
            cause.change_set.key,
            table,
        )

    @cached_property
    def _is_counted(self) -> bool:
        return self._constraints.snapshot.can_count(self._constraints.changing)


def net_effects(effects: Sequence[Effect]) -> list[Effect]:
    """One effect for each row, with the farthest rows first.

    Several foreign keys may reach a row, in an order of the database's own. Only the result counts.
    """
    merged: dict[tuple[Table, Hashable], Effect] = {}
    for effect in effects:
        row = effect.table, effect.change.row_id
        earlier = merged.pop(row, None)
        if earlier:
            effect.change.old, effect.change.before = earlier.change.old, earlier.change.before
            follows = effect.follows and earlier.follows
            effect = Effect(effect.table, effect.change, follows, earlier.extra_updates + 1)
        merged[row] = effect
    return list(reversed(merged.values()))


def _not_allowed(relation: Relation, count: int, cause: Change, deletes: bool) -> Violation:
    verb = "delete" if deletes else "alter"
    return Violation(
        f"It would also {verb} {counted(count, 'row')} of {relation.child.table.label}.",
        "Delete or re-point those first, or allow it with --cascade.",
        cause.change_set.key,
        relation.child.table,
    )


def _child_after(relation: Relation, action: str, child: Record, parent: Record) -> Record:
    """What a foreign key's action makes of a child. `parent` is empty if that has been deleted."""
    if action == "CASCADE" and not parent:
        return ()
    table, foreign_key = relation.child.table, relation.foreign_key
    reset = foreign_key.columns
    if not parent and foreign_key.reset_on_delete:
        reset = foreign_key.reset_on_delete
    new = list(child)
    for position, parent_position in zip(relation.children.positions, relation.parents.positions):
        if action == "CASCADE":
            new[position] = parent[parent_position]
        elif table.columns[position].name in reset:
            new[position] = None if action == "SET NULL" else table.defaults[position]
    return tuple(new)
