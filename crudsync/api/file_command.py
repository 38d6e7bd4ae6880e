"""What surrounds the runs of a command that takes files: the connection, and the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from crudsync.api.command_line import Call
from crudsync.api.context import Context, open_context
from crudsync.api.moves import Mover
from crudsync.api.reports import WORKBOOK_OR_PAGE, check_reports, guarding_reports, write_reports
from crudsync.api.row_names import with_parent_names
from crudsync.changes.bind import BoundSheet
from crudsync.databases import Database
from crudsync.errors import InputError
from crudsync.journal.apply_once.whole_files import notes_on_files
from crudsync.model.results import Result
from crudsync.model.sheets import Source
from crudsync.options import Options

type Runner = Callable[[Sequence[Source], Context], tuple[Result, Sequence[BoundSheet]]]
"""Gives the result, and the sheets that its first groups of rows belong to."""


def run_on_files(
    runner: Runner,
    sources: Sequence[Source],
    notes: Sequence[str],
    db: Database,
    options: Options,
    call: Call | None = None,
) -> Result:
    """Checks the outputs, connects, calls `runner` and writes the reports.

    `notes` are those from finding the files. A page spells `call` as a command.
    """
    reports = check_reports(options.report, sources, WORKBOOK_OR_PAGE, options.day)
    with open_context(db, options) as context:
        context, journal_notes = _without_unreadable_journal(context)
        context = guarding_reports(reports, context)
        mover = Mover(sources, context)
        with mover.running():
            result, sheets = runner(sources, context)
        notes = [*notes, *journal_notes, *result.notes, *notes_on_files(result.files)]
        result = mover.move_files(replace(result, notes=notes), sheets)
        result = with_parent_names(result, context)
        return write_reports(reports, result, context, call, sheets)


def _without_unreadable_journal(context: Context) -> tuple[Context, list[str]]:
    """A dry run can do without a journal that the login may not read. A real run cannot."""
    try:
        if context.journal:
            context.journal.require_readable()
    except InputError as error:
        if not context.options.dry_run:
            raise
        note = f"The journal cannot be read, so earlier runs are not known. {error.message}"
        return replace(context, journal=None), [note]
    return context, []
