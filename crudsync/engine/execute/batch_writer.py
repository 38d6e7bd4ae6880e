"""Sends one batch to the database, and proves that each of its changes happened.

A trigger, a rule or a row policy can drop a write without any error. So each statement must report
as many rows as it was given, and rows are read back where they may have been stored otherwise than
they were sent. Any shortfall is raised as a refusal of the batch.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

from crudsync.databases.base import Answer, Backend, NewRows, Write
from crudsync.engine.execute import statements
from crudsync.engine.execute.row_counts import RowCounts
from crudsync.engine.execute.stored_rows import StoredRows
from crudsync.engine.execute.unread_cells import ColumnName, UnreadCells
from crudsync.errors import RefusedError
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Batch, Change, Plan
from crudsync.model.results import Progress
from crudsync.model.schema import Column, Record, Table, Vector
from crudsync.model.values import UNKNOWN
from crudsync.rules import Verb


@dataclass(frozen=True)
class WriteSettings:
    """How a plan is to be written."""

    progress: Progress
    count_each_batch: bool
    """Check the database's count of changed rows after every batch, to find the row to blame."""
    commits: bool
    """The caller means to commit. If not, nothing may be done that outlasts a rollback."""
    most_failures: int | None
    """Give up after this many refused rows."""
    suspects: Set[tuple[ChangeSet, int]] = frozenset()
    """Rows, by index, that may have ended an earlier transaction. Each gets its own statement."""
    read_whole: Set[ColumnName] = frozenset()
    """Columns in which an earlier attempt saw a trigger change a large value."""


class BatchWriter:
    """Writes batches of one plan, and keeps what it learns about the stored rows."""

    def __init__(
        self, backend: Backend, plan: Plan, counts: RowCounts, settings: WriteSettings
    ) -> None:
        self._backend = backend
        self._counts = counts
        self._settings = settings
        self._explicit: dict[Column, list[Vector]] = {}
        """The values inserted into each column whose sequence has yet to be moved past them."""
        self._partial_deletes: set[Change] = set()
        for sheet in plan.sheets:
            outcomes = [sheet.outcomes[index] for index in sheet.partial_deletes]
            self._partial_deletes.update(each for each in outcomes if isinstance(each, Change))
        self.stored = StoredRows()
        self.unread = UnreadCells(backend, plan, self.stored, settings.read_whole)
        self.in_flight: list[Change] = []
        """The changes of the statement whose answer was last waited for."""

    def write(self, batch: Batch) -> None:
        """Writes all of a batch, or raises RefusedError. The caller then rolls it back."""
        if not batch.changes:
            return
        table = batch.table
        # Without a key to look for, only the table's size shows what such a trigger did.
        check_size = not batch.key and (table.is_view or table.fires(Verb.INSERT, "INSTEAD"))
        size_before = self._backend.size(table) if check_size else 0
        self._counts.before_batch()
        groups: list[Batch] = []
        for group in statements.uniform_groups(self._backend, batch):
            groups += self._with_suspects_apart(group)
        for together in statements.sent_together(groups):
            self._write_together(together)
        if check_size and self._backend.size(table) < size_before + len(batch.changes):
            raise _not_made()
        rewritten = self._read_back(batch) if self._needs_reading_back(batch) else 0
        self._counts.after_batch(batch, rewritten)
        self.stored.note_cascades(batch)

    def advance_sequences(self) -> None:
        """Moves sequences past the explicit values that have been inserted into their columns."""
        for column, vectors in self._explicit.items():
            values = [value for vector in vectors for value in vector if _is_integer(value)]
            if values:
                self._backend.advance(column, values, for_good=self._settings.commits)
        self._explicit.clear()

    def _with_suspects_apart(self, group: Batch) -> Iterator[Batch]:
        suspects = self._settings.suspects
        if not suspects:
            yield group
            return

        def itself_if_suspect(change: Change) -> Change | None:
            return change if (change.change_set, change.index) in suspects else None

        for _, changes in groupby(group.changes, itself_if_suspect):
            yield group.subset(list(changes))

    def _write_together(self, groups: Sequence[Batch]) -> None:
        """Writes uniform groups, which the back end may send without waiting for each answer."""
        self.in_flight = groups[0].changes
        writes = [self._write_for(group) for group in groups]
        answers = self._backend.write_each(writes)
        for group, write in zip(groups, writes):
            self.in_flight = group.changes
            self._check(group, write, next(answers))

    def _write_for(self, planned: Batch) -> Write:
        backend, table, first = self._backend, planned.table, planned.changes[0]
        sent = self.stored.with_generated_keys(planned)
        orphans = bool(first.change_set.orphans)
        if first.verb is Verb.UPDATE:
            return Write(table, statements.updates(backend, sent), orphans=orphans)
        if first.verb is Verb.INSERT:
            cells = zip(table.columns, sent.changes[0].new)
            generated = [column for column, value in cells if value is UNKNOWN]
            if any(column.sequence for column in generated):
                self.advance_sequences()
            fetch = _insert_must_return_rows(sent, generated)
            return Write(table, statements.inserted_columns(sent), fetch=fetch, orphans=orphans)
        partial = self._partial_deletes
        if partial and not partial.isdisjoint(planned.changes):
            return Write(table, statements.partial_deletes(backend, planned, partial))
        # Rows that could not be locked may have changed since the plan read them.
        return Write(table, statements.deletes(backend, sent), fetch=table in backend.unlocked)

    def _check(self, planned: Batch, write: Write, answer: Answer) -> None:
        """Raises unless the answer proves the write, and keeps what it tells of new rows."""
        changes = planned.changes
        if isinstance(write.content, NewRows):
            self.stored.note_inserted(planned.table, changes, answer.rows)
            for column, vector in zip(write.content.columns, write.content.vectors):
                if column.sequence:
                    self._explicit.setdefault(column, []).append(vector)
        elif write.fetch and not set(answer.rows) <= set(map(self.stored.before, changes)):
            raise RefusedError("Another session has just changed this row.", "Run this again.")
        # Where a trigger stands in for the write, the count says nothing. Reading back does.
        if answer.changed != len(changes) and not planned.table.fires(changes[0].verb, "INSTEAD"):
            raise _not_made()

    def _needs_reading_back(self, batch: Batch) -> bool:
        table, first = batch.table, batch.changes[0]
        if not batch.key:
            return False
        if table.must_be_read_back and first.change_set.by_value:
            # A row that is found by its values may be another one, added or left in place.
            only_deletes = not any(change.new for change in batch.changes)
            return only_deletes and self._partial_deletes.isdisjoint(batch.changes)
        if table.must_be_read_back:
            return True
        if first.verb is Verb.UPDATE:
            return any(column.computed or column.touched_by_database for column in table.columns)
        if first.verb is Verb.INSERT:
            return not self._backend.returns_rows and UNKNOWN in table.defaults
        return False

    def _read_back(self, batch: Batch) -> int:
        """Raises if a change did not happen. Returns how many rows the database has rewritten."""
        stored = self.stored
        rewritten = set()
        for change, row in stored.read(self._backend, batch.table, batch.key, batch.changes):
            if bool(row) != bool(change.new):
                raise _not_made()
            if not row:
                continue
            if change.old and not _was_updated(change, stored.before(change), row):
                raise _not_made()
            cells = zip(stored.after(change), row)
            if any(sent != now and sent is not UNKNOWN for sent, now in cells):
                rewritten.add(change)
            stored[change] = row
        if self._counts.is_counting:
            rewritten |= self.unread.rewritten(batch)
        return len(rewritten)


def require_rights(backend: Backend, plan: Plan) -> None:
    """Raises, before anything is written, if the login may not give an identity its own values."""
    explicit: dict[tuple[Table, Column], list[object]] = {}
    for batch in plan.batches:
        for position, column in enumerate(batch.table.columns):
            if column.identity or column.sequence:
                values = [change.new[position] for change in batch.changes if not change.old]
                explicit.setdefault((batch.table, column), []).extend(filter(_is_integer, values))
    for (table, column), values in explicit.items():
        if values:
            backend.require_explicit(table, column, values)


def _insert_must_return_rows(batch: Batch, generated: list[Column]) -> bool:
    """Whether the insert itself must tell what it stored. `generated` are the columns left out."""
    table = batch.table
    if not batch.key and table.fires(Verb.INSERT, "INSTEAD"):
        return False
    if not table.must_be_read_back:
        return bool(generated)
    if not batch.key or table.fires(Verb.INSERT, "BEFORE"):
        return True
    # The row will be read back anyway, and its key is enough for that.
    return any(column in generated for column in table.at(batch.key))


def _was_updated(change: Change, before: Record, after: Record) -> bool:
    """Whether any cell that an update sets has changed, or has the value that was planned."""
    cells = zip(change.old, change.new, before, after)
    return any(old != new and (now != was or now == new) for old, new, was, now in cells)


def _is_integer(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, str) and value.lstrip("-").isdigit())


def _not_made() -> RefusedError:
    return RefusedError(
        "The database did not make this change, and gave no error.",
        "A trigger, a rule, a row policy or a view's filter may be the cause.",
    )
