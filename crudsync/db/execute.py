"""Writes a plan, proves that each write happened, and traces what fails to its row."""

import re
from collections.abc import Container, Hashable, Iterator
from itertools import groupby

from crudsync.db.backends.base import Backend
from crudsync.db.backends.session import TransactionEndedError
from crudsync.db.plan.facts import is_pending
from crudsync.db.plan.records import Batch, Change, Later, Plan
from crudsync.db.requests import Requests
from crudsync.db.schema import Column, Record, Table, Vector, picker
from crudsync.db.statements import inserted, shapes, statements
from crudsync.errors import RefusedError
from crudsync.model.results import Problem, Progress
from crudsync.model.values import UNKNOWN
from crudsync.rules import Verb

_SWALLOWED = "The database did not make this change, and gave no error."
_SWALLOWED_HINT = "A trigger, a rule, a row policy or a view's filter may be the cause."


class Executor:
    """Runs in the caller's transaction, and leaves it to the caller to commit."""

    def __init__(
        self,
        backend: Backend,
        progress: Progress,
        *,
        for_good: bool,
        most_failures: int | None,
        suspects: Container[tuple[Requests, int]] = (),
    ) -> None:
        self._backend = backend
        self._progress = progress
        self.for_good = for_good
        self._most_failures = most_failures
        self._suspects = suspects
        self._stored: dict[Change, Record] = {}
        self._lost: set[tuple[Table, Hashable]] = set()
        self._given: dict[Column, list[Vector]] = {}
        self._in_flight: list[Change] = []
        self.done = 0
        self.failures: dict[Change, Problem] = {}
        self.ended_by: list[Change] | None = None
        """If the database ended the transaction: the changes of the statement that it was on."""

    @property
    def has_enough(self) -> bool:
        return self._most_failures is not None and len(self.failures) >= self._most_failures

    def run(self, plan: Plan) -> None:
        self._require_rights(plan)
        total = plan.size
        try:
            for batch in plan.batches:
                for tried in self._trace(batch):
                    self.done += tried
                    self._progress("Writing", self.done, total)
                    if self.has_enough:
                        return
        except TransactionEndedError as error:
            self.ended_by = self._in_flight
            if len(self._in_flight) == 1:
                self._fail(self._in_flight[0], error)

    def finish(self, plan: Plan) -> bool:
        """After a run without failures: the last checks, and the rows as they were stored.

        True if those have taken the place of any in the plan.
        """
        self._backend.check_deferred()
        if any(batch.table.watched for batch in plan.batches) and len(plan.batches) > 1:
            self._read_all_back(plan)
        for batch in plan.batches if self._stored else ():
            for change in batch.changes:
                for _, effect, _ in reversed(change.effects):
                    self._stored[effect] = effect.new = self._on_stored(
                        effect, self._filled(effect.new)
                    )
                    effect.old = self._old(effect)
                old, new = self._old(change), self._stored.get(change, change.new)
                cells = enumerate(zip(change.old, change.new, old, new))
                if unasked := [at for at, (a, b, was, now) in cells if a == b and was != now]:
                    plan.stamped[change] = unasked
                change.old, change.new = old, new
        if self.for_good:
            self._advance_sequences()
        return bool(self._stored)

    def _require_rights(self, plan: Plan) -> None:
        given: dict[tuple[Table, int], list[object]] = {}
        for batch in plan.batches:
            for at, column in enumerate(batch.table.columns):
                if column.identity or column.sequence:
                    values = [c.new[at] for c in batch.changes if not c.old]
                    given.setdefault((batch.table, at), []).extend(filter(_is_number, values))
        for (table, at), values in given.items():
            if values:
                self._backend.require_explicit(table, table.columns[at], values)

    def _trace(self, batch: Batch) -> Iterator[int]:
        """Writes what it can. After a refusal it tries fewer rows, and after a success more."""
        changes = batch.changes
        start, size, ceiling = 0, len(changes), len(changes)
        while start < len(changes):
            tried = changes[start : start + size]
            try:
                with self._backend.savepoint():
                    self._write(batch.of(self._still_possible(batch.table, tried)))
            except TransactionEndedError:
                raise
            except RefusedError as error:
                if len(tried) > 1:
                    ceiling, size = start + len(tried), len(tried) // 2
                    continue
                self._fail(tried[0], error)
                ceiling = start
            start += len(tried)
            # While a bad row is known to lie before the ceiling, keep halving towards it.
            size = max(1, (ceiling - start) // 2) if start < ceiling else self._stride(start)
            yield len(tried)

    def _stride(self, done: int) -> int:
        """About as many rows as have come between failures."""
        return max(1, done // (2 * len(self.failures) + 1))

    def _fail(self, change: Change, error: RefusedError) -> None:
        requests = change.requests
        named = [
            at
            for at in requests.vectors
            if _mentions(error.message, requests.table.columns[at].name)
        ]
        changed = [
            at for at in named if not change.old or change.old[at:][:1] != change.new[at:][:1]
        ]
        cell = requests.cell(change.index, *changed, *requests.key, *requests.vectors)
        message = error.message if error.hint else f"The database refused it: {error.message}"
        self.failures[change] = Problem(message.rstrip(".") + ".", error.hint, cell)
        self._lost.add((requests.table, change.token))

    def _still_possible(self, table: Table, changes: list[Change]) -> list[Change]:
        """Leaves out changes that build on one that failed."""
        if not self._lost:
            return changes
        for change in changes:
            sources = (value.change for value in change.new if isinstance(value, Later))
            if any((each.requests.table, each.token) in self._lost for each in sources):
                self._lost.add((table, change.token))
        return [change for change in changes if (table, change.token) not in self._lost]

    def _write(self, batch: Batch) -> None:
        if not batch.changes:
            return
        table = batch.table
        # Without a key to look for, only the table's size shows what such a trigger did.
        counting = not batch.key and (table.is_view or table.fires(Verb.INSERT, "INSTEAD"))
        size = self._backend.size(table) if counting else 0
        for shape in shapes(self._backend, batch):
            for _, run in (
                groupby(shape.changes, self._apart) if self._suspects else [(0, shape.changes)]
            ):
                self._in_flight = changes = list(run)
                self._write_shape(shape.of(changes))
        if counting and self._backend.size(table) < size + len(batch.changes):
            raise RefusedError(_SWALLOWED, _SWALLOWED_HINT)
        if batch.key and self._needs_reading_back(batch):
            self._read_back(batch)

    def _needs_reading_back(self, batch: Batch) -> bool:
        table, first = batch.table, batch.changes[0]
        if table.watched:
            return not first.requests.by_value or not any(change.new for change in batch.changes)
        if first.verb is Verb.UPDATE:
            return any(column.computed or column.stamped for column in table.columns)
        return (
            not self._backend.returns_rows
            and first.verb is Verb.INSERT
            and UNKNOWN in table.defaults
        )

    def _apart(self, change: Change) -> object:
        """A row that may have ended the transaction last time gets a statement of its own."""
        return change if (change.requests, change.index) in self._suspects else None

    def _write_shape(self, planned: Batch) -> None:
        backend, table, verb = self._backend, planned.table, planned.changes[0].verb
        shape = self._resolved(planned)
        if verb is Verb.INSERT:
            count = self._insert(planned, shape)
        else:
            count = sum(map(backend.write, statements(backend, shape)))
        # Where a trigger stands in for the write, the count says nothing. Reading back does.
        if count != len(shape.changes) and not table.fires(verb, "INSTEAD"):
            raise RefusedError(_SWALLOWED, _SWALLOWED_HINT)

    def _insert(self, planned: Batch, shape: Batch) -> int:
        backend, table = self._backend, shape.table
        columns, vectors = inserted(shape)
        unknown = [c for c, value in zip(table.columns, shape.changes[0].new) if value is UNKNOWN]
        if any(column.sequence for column in unknown):
            self._advance_sequences()
        # A watched row is read back by its key, if that is sure to be the one that was sent.
        by_key = table.watched and shape.key and not table.fires(Verb.INSERT, "BEFORE")
        fetch = (
            any(c in unknown for c in table.at(shape.key)) if by_key else unknown or table.watched
        )
        with backend.inserting(table, columns):
            if fetch and (shape.key or not table.fires(Verb.INSERT, "INSTEAD")):
                rows = backend.insert_and_fetch(table, columns, vectors)
                self._stored.update(zip(planned.changes, rows))
                count = len(rows)
            else:
                count = sum(map(backend.write, backend.inserts(table, columns, vectors)))
        for column, vector in zip(columns, vectors):
            if column.sequence:
                self._given.setdefault(column, []).append(vector)
        return count

    def _advance_sequences(self) -> None:
        for column, vectors in self._given.items():
            if values := [value for vector in vectors for value in vector if _is_number(value)]:
                self._backend.advance(column, values, for_good=self.for_good)
        self._given.clear()

    def _resolved(self, shape: Batch) -> Batch:
        """The batch with the values that the database gave to earlier rows."""
        if not self._stored or not any(c.before or c.requests.names for c in shape.changes):
            return shape
        twins = []
        for change in shape.changes:
            old, new = self._filled(change.old), self._filled(change.new)
            if old and new:
                self._stored[change] = self._on_stored(change, new)
            elif new is not change.new:
                self._stored[change] = new
            twins.append(Change(change.verb, old, new, None, None, change.requests, change.index))
        return Batch(shape.table, shape.key, twins)

    def _on_stored(self, change: Change, new: Record) -> Record:
        """The cells that a change sets, laid over the row as it was really stored."""
        cells = zip(self._old(change), change.old, change.new, new)
        return tuple(was if before == after else value for was, before, after, value in cells)

    def _filled(self, record: Record) -> Record:
        if not is_pending(record):
            return record
        return tuple(
            self._stored[value.change][value.position] if isinstance(value, Later) else value
            for value in record
        )

    def _old(self, change: Change) -> Record:
        return self._stored.get(change.before, change.old) if change.before else change.old

    def _find(self, batch: Batch) -> Iterator[tuple[Change, Record]]:
        """Each change, with the row that now has its key."""
        pick, table = picker(batch.key), batch.table
        keys = [pick(self._stored.get(c) or self._filled(c.new or c.old)) for c in batch.changes]
        usable = [at for at, key in enumerate(keys) if UNKNOWN not in key]
        owners, rows = self._backend.find(table, table.at(batch.key), [keys[at] for at in usable])
        found = {usable[owner]: row for owner, row in zip(owners, rows)}
        return ((batch.changes[at], found.get(at, ())) for at in usable)

    def _read_back(self, batch: Batch) -> None:
        for change, row in self._find(batch):
            if change.old and change.new and row:
                cells = zip(change.old, change.new, self._old(change), row)
                happened = any(
                    old != new and (now != was or now == new) for old, new, was, now in cells
                )
            else:
                happened = bool(row) == bool(change.new)
            if not happened:
                raise RefusedError(_SWALLOWED, _SWALLOWED_HINT)
            if row:
                self._stored[change] = row

    def _read_all_back(self, plan: Plan) -> None:
        """A trigger may have gone on to change a row that was written earlier, in any table."""
        latest: dict[Table, tuple[Batch, dict[Hashable, Change]]] = {}
        for batch in plan.batches:
            changes = latest.setdefault(batch.table, (batch, {}))[1]
            changes.update((change.token, change) for change in batch.changes)
        for _, effect in plan.effects:
            if effect.table in latest:
                latest[effect.table][1].pop(effect.change.token, None)
        for batch, changes in latest.values():
            if batch.key and (kept := [change for change in changes.values() if change.new]):
                found = self._find(Batch(batch.table, batch.key, kept))
                self._stored.update((change, row) for change, row in found if row)


def _is_number(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, str) and value.lstrip("-").isdigit())


def _mentions(message: str, column: str) -> bool:
    """Also as part of a constraint's name, such as items_price_check."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(column)}(?![^\W_])", message, re.IGNORECASE))
