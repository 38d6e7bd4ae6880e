"""The `undo` command."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

from crudsync.api.arguments import public
from crudsync.api.command_line import Call
from crudsync.api.context import Work, open_context
from crudsync.api.pipeline import run_job
from crudsync.api.reports import check_reports, guarding_reports, write_reports
from crudsync.api.row_names import with_parent_names
from crudsync.api.script import remove_old_scripts
from crudsync.databases import Database
from crudsync.errors import InputError, UnavailableError
from crudsync.journal import reading
from crudsync.journal.records import SheetRow
from crudsync.journal.store import Journal
from crudsync.journal.undo.invert import Inverse, invert
from crudsync.journal.writing import SheetRecord
from crudsync.model.plan import SheetPlan
from crudsync.model.results import Result
from crudsync.model.schema import Table
from crudsync.options import UndoOptions, checked


@public
def undo(run: int, db: Database, **options: Unpack[UndoOptions]) -> Result:
    """Puts back what a run changed. Nothing is changed if any of that has changed again since.

    Only a run with a forgotten row takes `keep_going`, as there is no other way to undo that one.
    """
    settings = checked(options, UndoOptions)
    remove_old_scripts(settings)
    reports = check_reports(settings.report)
    with open_context(db, settings) as context:
        context = guarding_reports(reports, context)
        assert context.journal
        with context.catalog.backend.transaction(write=False):
            context.options.progress("Reading the journal", 0, None)
            erasures = reading.erasures(context.journal)
            inverse = invert(context.journal, run)
        if context.options.keep_going and not inverse.forgotten:
            raise InputError(
                "An undo is all or nothing, so it does not take --keep-going.",
                f"That is only for a run with a forgotten row, and run {run} has none.",
            )
        result = run_job(UndoJob(context.journal, run, inverse, erasures), context)
        result = with_parent_names(result, context)
        return write_reports(reports, result, context, Call("undo", run, db, options))


@dataclass(frozen=True)
class UndoJob:
    """The opposite of a run, to apply in one transaction."""

    journal: Journal
    run: int
    inverse: Inverse
    erasures: Sequence[int]
    """The runs of --forget that there were when the run was read."""

    @property
    def tables(self) -> list[Table]:
        """The tables that the run changed."""
        return list(dict.fromkeys(change_set.table for change_set in self.inverse.change_sets))

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        """Refuses a run that has been undone meanwhile, or that may have lost a row."""
        undone_by = self.journal.undone().get(self.run)
        if undone_by:
            raise InputError(f"Run {self.run} has been undone already, by run {undone_by}.")
        if reading.erasures(self.journal) != self.erasures:
            raise UnavailableError(
                "A row has just been erased from the journal.", "Run this again."
            )
        change_sets = self.inverse.change_sets
        stages = [[change_set] for change_set in change_sets]
        records = dict.fromkeys(change_sets, _record)
        return Work(stages, records, notes=self.inverse.notes, undoes=self.run)


def _record(plan: SheetPlan) -> SheetRecord:
    return SheetRecord(SheetRow(0, 0, *plan.change_set.table.name), {})
