"""Writes a plan's batches, and traces each refusal to its row.

The database refuses a statement as a whole. So each batch is written under a savepoint, and one
that is refused is tried again in halves until a single row is left. Writing then goes on, so that
one run reports all the rows that fail.
"""

import re
from collections.abc import Hashable, Iterator

from crudsync.databases.base import Backend
from crudsync.databases.session import TransactionEndedError
from crudsync.engine.execute.batch_writer import BatchWriter, WriteSettings
from crudsync.engine.execute.row_counts import RowCounts, SurplusError
from crudsync.engine.masked_errors import without_masked_values
from crudsync.errors import RefusedError
from crudsync.model.plan import Batch, Change, GeneratedKey, Plan
from crudsync.model.results import Problem
from crudsync.model.schema import Table


class Writer:
    """Writes as much of a plan as the database will take. `Written` describes its attributes."""

    def __init__(
        self,
        backend: Backend,
        batch_writer: BatchWriter,
        counts: RowCounts,
        settings: WriteSettings,
    ) -> None:
        self._backend = backend
        self._batch_writer = batch_writer
        self._counts = counts
        self._settings = settings
        self._failed_rows: set[tuple[Table, Hashable]] = set()
        self.failures: dict[Change, Problem] = {}
        self.ended_by: list[Change] | None = None
        self.rows_tried = 0

    @property
    def gave_up(self) -> bool:
        """Whether as many rows have failed as the caller wants to hear of."""
        most = self._settings.most_failures
        return most is not None and len(self.failures) >= most

    def run(self, plan: Plan) -> None:
        """Writes the plan. A refusal that is no one row's is raised."""
        total = plan.size
        try:
            for batch in plan.batches:
                for count in self._write_in_parts(batch):
                    self.rows_tried += count
                    self._settings.progress("Writing", self.rows_tried, total)
                    if self.gave_up:
                        return
        except TransactionEndedError as error:
            self.ended_by = self._batch_writer.in_flight
            if len(self.ended_by) == 1:
                self._fail(self.ended_by[0], error)

    def _write_in_parts(self, batch: Batch) -> Iterator[int]:
        """Yields the size of each part, once that has been written or its one row has failed."""
        changes = batch.changes
        start, size = 0, len(changes)
        refused_end = 0  # While this is ahead of `start`, a bad row lies between the two.
        while start < len(changes):
            part = changes[start : start + size]
            try:
                with self._backend.savepoint():
                    self._batch_writer.write(batch.subset(self._still_possible(batch.table, part)))
            except TransactionEndedError:
                raise
            except RefusedError as error:
                self._counts.batch_rolled_back()
                if len(part) > 1:
                    refused_end, size = start + len(part), len(part) // 2
                    continue
                self._fail(part[0], error)
                if not isinstance(error, SurplusError):
                    self._counts.stop()
                refused_end = start
            start += len(part)
            if start < refused_end:
                size = max(1, (refused_end - start) // 2)
            else:  # About half as many rows as have come between failures so far.
                size = max(1, start // (2 * len(self.failures) + 1))
            yield len(part)

    def _fail(self, change: Change, error: RefusedError) -> None:
        change_set = change.change_set
        # Our own errors have a hint. The database's do not.
        message = error.message
        if not error.hint:
            message = f"The database refused it: {without_masked_values(message, [change])}"
        blamed = [*_columns_named(error.message, change), *change_set.key, *change_set.vectors]
        problem = change_set.problem(change.index, message.rstrip(".") + ".", error.hint, *blamed)
        self.failures[change] = problem
        self._failed_rows.add((change_set.table, change.row_id))

    def _still_possible(self, table: Table, changes: list[Change]) -> list[Change]:
        """Leaves out changes to a row that has failed, or that need the key of such a row."""
        failed = self._failed_rows
        if not failed:
            return changes
        for change in changes:
            parents = (value.change for value in change.new if isinstance(value, GeneratedKey))
            if any((parent.change_set.table, parent.row_id) in failed for parent in parents):
                failed.add((table, change.row_id))
        return [change for change in changes if (table, change.row_id) not in failed]


def _columns_named(message: str, change: Change) -> Iterator[int]:
    """The columns that a change sets and an error names, if only as in items_price_check."""
    for position in change.change_set.vectors:
        if change.old and change.new and change.old[position] == change.new[position]:
            continue
        name = re.escape(change.change_set.table.columns[position].name)
        if re.search(rf"(?<![^\W_]){name}(?![^\W_])", message, re.IGNORECASE):
            yield position
