"""What surrounds the runs of a command that takes files: the connection, and the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from crudsync.api.context import Context, open_context
from crudsync.changes.bind import BoundSheet
from crudsync.changes.placeholder_cells import with_real_keys
from crudsync.databases import Database
from crudsync.errors import CrudsyncError, InputError
from crudsync.journal.apply_once.whole_files import notes_on_files
from crudsync.model.results import Result, Status
from crudsync.model.sheets import Source
from crudsync.options import Options
from crudsync.roundtrip.pending_edits import require_no_pending_edits
from crudsync.roundtrip.report import write_report
from crudsync.workbooks.output_file import check_target, require_writable

type Runner = Callable[[Sequence[Source], Context], tuple[Result, Sequence[BoundSheet]]]
"""Gives the result, and the sheets that its first groups of rows belong to."""


def run_on_files(
    runner: Runner, sources: Sequence[Source], notes: Sequence[str], db: Database, options: Options
) -> Result:
    """Checks the outputs, connects, calls `runner` and writes the report.

    `notes` are those from finding the files.
    """
    report = check_target(options.report, sources, [".xlsx"]) if options.report else None
    with open_context(db, options) as context:
        context, journal_notes = _without_unreadable_journal(context)
        if report and not options.overwrite:
            with context.catalog.backend.transaction(write=False):
                require_no_pending_edits(report, context.catalog, options.journal_schema)
        if report and not options.per_file:  # There, stopping would leave some files applied.
            # Someone may open the file while the run goes on.
            context = replace(context, before_commit=partial(require_writable, report))
        result, sheets = runner(sources, context)
        notes = [*notes, *journal_notes, *result.notes, *notes_on_files(result.files)]
        result = replace(result, notes=notes)
        return _write_report(result, report, sheets, options) if report else result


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


def _write_report(
    result: Result, path: Path, sheets: Sequence[BoundSheet], options: Options
) -> Result:
    if not sheets:
        note = "No report was written, as no sheet was read."
        return replace(result, notes=[*result.notes, note])
    pages = []
    with_keys = with_real_keys(sheets, result.groups)
    for sheet, cells, rows in zip(sheets, with_keys, result.groups):
        names, targets = list(sheet.change_set.table.position), sheet.targets
        columns = [names[target.position] if target else None for target in targets]
        pages.append((cells, columns, rows))
    try:
        write_report(path, pages, result, options.progress)
    except Exception as error:
        # The run is over, and its result must reach the caller whatever becomes of the report.
        return _without_report(result, error)
    return result


def _without_report(result: Result, cause: Exception) -> Result:
    """A committed run is no less complete for it, so there it is a note and not an error."""
    if not isinstance(cause, CrudsyncError):
        cause = CrudsyncError(f"Unexpected {cause!r}.")
    error = CrudsyncError(f"The report was not written. {cause.message}", cause.hint)
    if result.status is Status.COMMITTED or result.error:
        return replace(result, notes=[str(error), *result.notes])
    return replace(result, error=error)
