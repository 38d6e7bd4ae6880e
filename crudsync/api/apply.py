"""The `apply` command."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Unpack

from crudsync.api.arguments import public
from crudsync.api.command_line import Call
from crudsync.api.context import Context
from crudsync.api.file_command import run_on_files
from crudsync.api.in_memory import Sources
from crudsync.api.pipeline import run_job
from crudsync.api.reading import download, find_files
from crudsync.api.script import remove_old_scripts
from crudsync.api.sheet_job import read_again, read_and_bind
from crudsync.changes.bind import BoundSheet
from crudsync.databases import Database
from crudsync.journal.apply_once.file_conflicts import FileConflicts
from crudsync.journal.apply_once.whole_files import unchanged_in_store
from crudsync.model.results import FileResult, Result, Status
from crudsync.model.sheets import Source
from crudsync.options import ApplyOptions, checked


@public
def apply(source: Sources, db: Database, **options: Unpack[ApplyOptions]) -> Result:
    """Applies change sheets to a database, in one transaction.

    Rows that fail are in the result, and `result.ok` is false. What stops a run from being tried,
    or from finishing, raises a `CrudsyncError`.
    """
    settings = checked(options)
    remove_old_scripts(settings)
    sources, notes = find_files(source, settings)
    call = Call("apply", source, db, options)
    return run_on_files(_apply_files, sources, notes, db, settings, call)


def _apply_files(
    sources: Sequence[Source], context: Context
) -> tuple[Result, Sequence[BoundSheet]]:
    """The result, and the sheets that its groups of rows belong to."""
    catalog, journal, options = context.catalog, context.journal, context.options
    with catalog.backend.transaction(write=False):
        unchanged = unchanged_in_store(journal, sources, options) if journal else {}
    conflicts = FileConflicts(sources, catalog, journal, options, partial(read_again, context))
    with closing(conflicts):
        for source, rows in unchanged.items():
            conflicts.was_applied(source, *rows)
        downloads = download(source for source in sources if source not in unchanged)
        if options.per_file:
            from crudsync.api.per_file import apply_each_file  # Most runs are one transaction.

            result, sheets = apply_each_file(downloads, context, conflicts)
        else:
            job = read_and_bind(downloads, context, conflicts)
            result, sheets = run_job(job, context), job.sheets
    by_name = {file.file: file for file in result.files}
    for source, rows in unchanged.items():
        run = max(row.run for row in rows)
        by_name[source.name] = FileResult(source.name, Status.COMMITTED, run, already_applied=True)
    files = [by_name[source.name] for source in sources if source.name in by_name]
    result = replace(result, files=files, passed_over=result.passed_over or bool(unchanged))
    return result, [sheet.bound for sheet in sheets]
