"""Writes a plan in the caller's transaction, and leaves it to the caller to commit.

writer                        tries each batch, and narrows a refusal down to its row
batch_writer, statements      send one batch, and prove that each of its changes happened
stored_rows                   the rows that the database stored otherwise than planned
unread_cells                  what triggers did to the cells that the plan has not read
row_counts, expected_counts   the database's own count of changed rows, against the plan's
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from crudsync.databases.catalog import Catalog
from crudsync.engine.execute.batch_writer import BatchWriter, WriteSettings, require_rights
from crudsync.engine.execute.row_counts import RowCounts, counting
from crudsync.engine.execute.stored_rows import StoredRows
from crudsync.engine.execute.unread_cells import UnreadCells
from crudsync.engine.execute.writer import Writer
from crudsync.model.plan import Change, Plan
from crudsync.model.results import Problem

__all__ = ["WriteSettings", "Written", "execute"]


@dataclass(frozen=True)
class Written:
    """What came of writing a plan."""

    failures: Mapping[Change, Problem]
    """The rows that the database refused."""
    ended_by: Sequence[Change] | None
    """If the database ended the transaction: the changes of the statement that it was running."""
    rows_tried: int
    gave_up: bool
    """Writing stopped because `most_failures` was reached."""

    # The rest is for `verify`.
    settings: WriteSettings
    stored: StoredRows
    unread: UnreadCells
    counts: RowCounts
    advance_sequences: Callable[[], None]


@contextmanager
def execute(catalog: Catalog, plan: Plan, settings: WriteSettings) -> Iterator[Written]:
    """Writes the plan. Call `verify` inside the `with`, where changed rows are still counted.

    A refusal that is no one row's is raised as RefusedError. Commit only after the `with`.
    """
    require_rights(catalog.backend, plan)
    with counting(catalog, plan, each_batch=settings.count_each_batch) as counts:
        batch_writer = BatchWriter(catalog.backend, plan, counts, settings)
        writer = Writer(catalog.backend, batch_writer, counts, settings)
        writer.run(plan)
        yield Written(
            failures=writer.failures,
            ended_by=writer.ended_by,
            rows_tried=writer.rows_tried,
            gave_up=writer.gave_up,
            settings=settings,
            stored=batch_writer.stored,
            unread=batch_writer.unread,
            counts=counts,
            advance_sequences=batch_writer.advance_sequences,
        )
