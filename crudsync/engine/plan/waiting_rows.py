"""Orders the rows for a table that refers to itself, such as staff and their managers.

The next row to run is always the first that is not waiting. A row waits for its parent, and a
parent's delete for its children. Later rows with its key wait behind it, and so do rows that need
what it is about to give up. Each is woken by just the change that it waits for, so a long chain
takes no longer in one order than in another.

When only waiting rows are left, the first stops waiting. It then fails or cascades, or is left to
`table_order` if rows for other tables may yet help.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any

from crudsync.engine.plan.constraints import Constraints, Relation, Violation
from crudsync.engine.plan.decide import Decider
from crudsync.engine.plan.pending_rows import Index
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Change, with_effects
from crudsync.model.results import Action
from crudsync.model.schema import CASCADING, Record, picker
from crudsync.model.values import BLANK
from crudsync.wording import some_of


def may_wait(change_set: ChangeSet) -> bool:
    """Whether any of its rows could have to wait for another row of the same table."""
    table = change_set.table
    own_keys = [key for key in table.outbound_keys if key.parent == table.name]
    if not own_keys or change_set.exact:  # An undo comes in an order that works.
        return False
    given = {*change_set.vectors, *change_set.set_values}
    names = {column.name for column in table.at(given)}
    others = {column.name for column in table.at(given.difference(change_set.key))}
    return Action.DELETE in change_set.actions or any(
        names.intersection(key.columns) or others.intersection(key.parent_columns)
        for key in own_keys
    )


class WaitingRows:
    """Some rows that go by one key. Each is known here by its turn: its place among them."""

    def __init__(self, constraints: Constraints, rows: Sequence[tuple[Decider, int]]) -> None:
        self._rows = rows
        self._keys = constraints.keys
        first = rows[0][0]
        self._pending = first.pending
        self._relations = [
            relation
            for relation in constraints.outbound.get(first.table, ())
            if relation.parent is self._pending
        ]
        self._uniques = [unique.values for unique in constraints.uniques.get(first.table, ())]
        self._pick_key = picker(first.change_set.key)
        self._canonical = self._keys.stored[first.change_set].collation.canonical

        self._turn = 0
        """That of the row which is being tried."""
        self._may_wait = True
        self._done = [False] * len(rows)
        self._ready: list[int] = []
        """A heap."""
        self._awaits: dict[int, Hashable] = {}
        """What each waiting row waits for, as in `Violation.awaits`."""
        self._waiters: dict[Hashable, list[int]] = {}
        self._leaving: dict[Hashable, int] = {}
        """For a parent's value, or the key of a row: the waiting row that is to remove it."""
        self._may_be_freed: set[Hashable] = set()
        self._providers: dict[Index, dict[Record | None, list[int]]] = {}
        self._cycles: dict[int, list[int]] | None = None

        self._turns_by_key: defaultdict[Hashable, list[int]] = defaultdict(list)
        for turn in range(len(rows)):
            turns = self._turns_by_key[self._key_of(turn)]
            if turns:
                self._wait(turn, self._place(turns[-1]))
            else:
                self._ready.append(turn)
            turns.append(turn)

    def __iter__(self) -> Iterator[tuple[Decider, int]]:
        """The rows to try. One that is made to wait comes again."""
        for first_left in range(len(self._rows)):
            while not self._done[first_left]:
                self._may_wait = bool(self._ready)
                self._turn = turn = heappop(self._ready) if self._ready else first_left
                if not self._may_wait and self._cycles is None:
                    self._cycles = self._find_cycles()
                self._awaits.pop(turn, None)
                if self._leaving and self._waits_behind(self._key_of(turn)):
                    continue
                yield self._rows[turn]
                if turn not in self._awaits:
                    self._done[turn] = True
                    self._wake(self._place(turn))

    def waits_before(self, change: Change) -> bool:
        """Has the row wait, if its change must not even be tried yet."""
        if not change.new:
            return self._waits_before_cascading(change)
        for relation in self._relations if self._leaving else ():
            if self._waits_behind((relation.parents, relation.children.added_by(change))):
                return True
        return False

    def waits_after(self, violation: Violation, change: Change | None = None) -> bool:
        """Has the row wait, if another of these rows may resolve its violation."""
        awaited = violation.awaits
        if not (self._may_wait and isinstance(awaited, tuple)):
            return False
        if violation.table is not self._pending.table:
            return False
        if awaited[0] in self._uniques and awaited not in self._may_be_freed:
            return False
        # A row that may well pass keeps its place, unless it is clear whom it would wait for.
        may_pass = violation.doubtful and awaited not in self._may_be_freed
        if may_pass and self._provider(awaited, self._turn) is None:
            return False
        self._hold(awaited, change)
        return True

    def note(self, change: Change) -> None:
        """Wakes the rows that wait for a change which has gone ahead."""
        if not self._waiters:
            return
        for table, made in with_effects(self._pending.table, [change]):
            for index in self._pending.indexes if table is self._pending.table else ():
                self._wake((index, index.added_by(made)))
                self._wake((index, index.removed_by(made)))

    def hint_on_cycle(self) -> str | None:
        """For a row that fails: what to do, if it is one of several that wait for each other."""
        cycle = (self._cycles or {}).get(self._turn)
        if not cycle:
            return None
        if len(cycle) == 1:
            return "It refers to itself. Add it without that, and EDIT it afterwards."
        change_set = self._rows[self._turn][0].change_set
        places = map(self._place, cycle[:3])
        labels = [other.row_label(index, change_set) for other, index in places]
        rows = some_of(labels + [""] * (len(cycle) - len(labels)))
        if self._action(self._turn) is Action.DELETE:
            return f"These refer to each other: {rows}. First EDIT one so that it does not."
        return f"These wait for each other: {rows}. Leave out one's parent, and EDIT it afterwards."

    # Waiting and waking

    def _wait(self, turn: int, awaited: Hashable) -> None:
        self._awaits[turn] = awaited
        self._waiters.setdefault(awaited, []).append(turn)

    def _wake(self, awaited: Hashable) -> None:
        for turn in self._waiters.pop(awaited, ()):
            if self._awaits.get(turn) == awaited:
                del self._awaits[turn]
                heappush(self._ready, turn)

    def _hold(self, awaited: Hashable, change: Change | None) -> None:
        """Has the present row wait, and notes what later rows must then wait for too."""
        self._wait(self._turn, awaited)
        stored = change.old if change else self._pending.row(self._key_of(self._turn))
        self._may_be_freed.update((index, index.value(stored)) for index in self._uniques)
        for relation in self._relations:
            value = change and relation.parents.removed_by(change)
            if value:
                self._leaving[relation.parents, value] = self._turn

    def _waits_behind(self, leaving: Hashable) -> bool:
        """Has the present row wait, if an earlier one is yet to remove something that it needs."""
        turn = self._leaving.get(leaving, self._turn)
        if turn >= self._turn or self._done[turn]:
            return False
        self._hold(self._place(turn), None)
        return True

    # Cascades

    def _waits_before_cascading(self, delete: Change) -> bool:
        """A delete lets the rows go first that would take a row out of its cascade."""
        if not self._may_wait:
            return False
        movers, doomed, seen = [], [delete.old], {delete.row_id}
        for parent in doomed:  # The list grows as it is read.
            for relation, row_id, child in self._children(parent):
                if row_id in seen:
                    continue
                seen.add(row_id)
                mover = self._mover(relation, child)
                if mover is not None:
                    movers.append(mover)
                elif relation.foreign_key.on_delete == "CASCADE":
                    doomed.append(child)
        if not movers:
            return False
        self._hold(self._place(max(movers)), delete)
        for row in doomed[1:]:
            self._leaving[self._canonical(self._pick_key(row))] = self._turn
            for relation in self._relations:
                if relation.parents.value(row):
                    self._leaving[relation.parents, relation.parents.value(row)] = self._turn
        return True

    def _children(self, parent: Record) -> Iterator[tuple[Relation, Hashable, Record]]:
        for relation in self._relations:
            value = relation.parents.value(parent)
            cascades = relation.foreign_key.on_delete in CASCADING
            if relation.child_rows and cascades and value and relation.children.count(value):
                for row_id, child in (relation.child_rows.rows(value) or {}).items():
                    yield relation, row_id, child

    def _mover(self, relation: Relation, child: Record) -> int | None:
        """The row still to run that deletes a child, or gives it another parent."""
        for turn in self._turns_by_key.get(self._canonical(self._pick_key(child)), ()):
            if self._done[turn]:
                continue
            if self._action(turn) is Action.ADD:
                return None
            cells = self._cells(turn)
            moves = any(cells[at] not in (BLANK, child[at]) for at in relation.children.positions)
            if moves or self._action(turn) is Action.DELETE:
                return turn
        return None

    # Who waits for whom

    def _provider(self, awaited: tuple[Any, ...], waiting: int) -> int | None:
        """A row still to run that gives the awaited value to a parent, or takes it from a child."""
        index, value = awaited
        assert isinstance(index, Index)
        if index not in self._providers:
            providers = self._providers[index] = {}
            of_children = any(index is relation.children for relation in self._relations)
            for turn in range(len(self._rows)):
                if of_children or index in self._uniques:
                    given = index.value(self._pending.row(self._key_of(turn)))
                elif self._action(turn) is Action.DELETE:
                    continue
                else:
                    given = index.given(self._cells(turn))
                providers.setdefault(given, []).append(turn)
        turns = self._providers[index].get(value, [])
        while turns and self._done[turns[-1]]:
            turns.pop()
        own_key = self._key_of(waiting)
        for turn in reversed(turns):
            if not self._done[turn] and (turn == waiting or self._key_of(turn) != own_key):
                return turn
        return None

    def _find_cycles(self) -> dict[int, list[int]]:
        """For each row that waits for itself by way of others, all the rows on that way."""
        turns = {self._place(turn): turn for turn in self._awaits}
        waits_for = {}
        for turn, awaited in self._awaits.items():
            assert isinstance(awaited, tuple)
            if isinstance(awaited[0], Index):
                waits_for[turn] = self._provider(awaited, turn)
            else:
                waits_for[turn] = turns.get(awaited)
        cycles: dict[int, list[int]] = {}
        for start in list(waits_for):
            path: list[int] = []
            step: int | None = start
            while step is not None and step in waits_for:
                path.append(step)
                step = waits_for.pop(step)
            if step in path:
                cycle = sorted(path[path.index(step) :])
                cycles |= dict.fromkeys(cycle, cycle)
        return cycles

    # A row, by its turn

    def _place(self, turn: int) -> tuple[ChangeSet, int]:
        decider, index = self._rows[turn]
        return decider.change_set, index

    def _action(self, turn: int) -> Action | None:
        change_set, index = self._place(turn)
        return change_set.actions[index]

    def _cells(self, turn: int) -> Record:
        change_set, index = self._place(turn)
        return change_set.records[index]

    def _key_of(self, turn: int) -> Hashable:
        """The same for rows that name one key. Where that has names in it, they must do."""
        change_set, index = self._place(turn)
        if change_set.has_indirect_key and BLANK not in change_set.keys[index]:
            return change_set.keys[index]
        return self._keys.row_ids[change_set][index]
