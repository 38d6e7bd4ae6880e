"""The job of `diff`, and the workbook that it can write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import override

from crudsync.api.context import Context, Work
from crudsync.api.list_job import ListJob
from crudsync.api.list_rows import ListRows
from crudsync.engine.outcomes import SheetRows
from crudsync.engine.plan.snapshot import DatabaseSnapshot
from crudsync.errors import CrudsyncError
from crudsync.model.plan import BlindSpot, SheetPlan
from crudsync.model.results import Result
from crudsync.model.schema import Column, ForeignKey, Record, Table
from crudsync.roundtrip.differences import write_differences
from crudsync.rules import Verb
from crudsync.wording import counted


@dataclass(frozen=True)
class DiffJob:
    """Asks how tables differ from their lists, and not whether they could be made to agree."""

    job: ListJob

    @property
    def tables(self) -> Sequence[Table]:
        """The tables that the lists are for."""
        return self.job.tables

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        """The work of a `sync`, without its guards."""
        work = self.job.prepare(new_tables)
        in_doubt = 0 if self.job.context.options.missing == "keep" else self.job.in_doubt
        completed = partial(_as_differences, work, in_doubt)
        unguarded = replace(work, prior_outcomes={}, objection=None, snapshot=_WithoutConstraints)
        return replace(unguarded, completed=completed)


class _WithoutConstraints(DatabaseSnapshot):
    """A row is missing from its list whether or not other rows refer to it."""

    @override
    def can_see(self, foreign_key: ForeignKey) -> bool:
        return False

    @override
    def blind_spots(self, table: Table, verb: Verb) -> Sequence[BlindSpot]:
        return ()

    @override
    def count(self, table: Table, key: Sequence[Column], values: Sequence[Record]) -> list[int]:
        return [0] * len(values)


def _as_differences(work: Work, in_doubt: int, preview: Result) -> Result:
    """A row that only the planner fails differs all the same. One that cannot be read may not."""
    assert work.completed
    result = work.completed(preview)
    unread = sum(len(change_set.problems) for stage in work.stages for change_set in stage)
    error = None
    if unread or in_doubt:
        error = CrudsyncError(f"{counted(unread or in_doubt, 'row')} could not be compared.")
    differs = bool(result.counts.planned or result.counts.failed > unread)
    return replace(result, plan=None, notes=work.notes, differs=differs, error=error)


def with_workbook(result: Result, path: Path, context: Context) -> Result:
    """It is written even if it has no rows, so that no earlier one can be taken for this diff's."""
    if result.counts.failed:
        rows = counted(result.counts.failed, "row")
        return replace(result, error=CrudsyncError(f"{path} was not written, as {rows} failed."))
    if result.error:
        return replace(result, notes=[*result.notes, f"{path} was not written."])
    plans: list[SheetPlan] = []
    for group in result.groups:
        rows_of_plan = group.differing if isinstance(group, ListRows) else group
        assert isinstance(rows_of_plan, SheetRows)
        plans.append(rows_of_plan.sheet_plan)
    with context.catalog.backend.transaction(write=False):
        notes = write_differences(path, plans, context.catalog, context.options.progress)
    written = f"Wrote the differences to {path}. `crudsync apply` applies them."
    return replace(result, notes=[*result.notes, written, *notes])
