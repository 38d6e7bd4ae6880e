"""The `sync` and `diff` commands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Unpack, override

from crudsync.api.arguments import public
from crudsync.api.command_line import Call
from crudsync.api.context import Context, Work
from crudsync.api.file_command import run_on_files
from crudsync.api.in_memory import Sources, as_list
from crudsync.api.list_job import ListJob, ListRows, files_job, tables_job
from crudsync.api.pipeline import run_job
from crudsync.api.reading import find_files
from crudsync.api.script import remove_old_scripts
from crudsync.changes.bind import BoundSheet
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import SheetRows
from crudsync.engine.plan.snapshot import DatabaseSnapshot
from crudsync.errors import CrudsyncError, InputError, UnavailableError
from crudsync.model.plan import BlindSpot, SheetPlan
from crudsync.model.results import Result
from crudsync.model.schema import Column, ForeignKey, Record, Table
from crudsync.model.sheets import Source
from crudsync.options import (
    DiffOptions,
    Options,
    StrPath,
    SyncOptions,
    checked,
)
from crudsync.roundtrip.differences import write_differences
from crudsync.roundtrip.pending_edits import require_no_pending_edits
from crudsync.rules import Verb
from crudsync.wording import counted
from crudsync.workbooks.output_file import check_target


@public
def sync(source: Sources, db: Database, **options: Unpack[SyncOptions]) -> Result:
    """Adds, edits and removes rows until tables agree with complete lists, in one transaction.

    With `from_db`, `source` names tables of that database. Failures are as for `apply`.
    """
    settings = _checked(options, SyncOptions)
    remove_old_scripts(settings)
    with _lists(source, settings) as lists:

        def run(_: Sequence[Source], context: Context) -> tuple[Result, Sequence[BoundSheet]]:
            job = lists.job(context)
            return run_job(job, context), job.sheets

        call = Call("sync", source, db, options)
        return run_on_files(run, lists.files, lists.notes, db, settings, call)


@public
def diff(
    source: Sources,
    db: Database,
    out: StrPath | None = None,
    **options: Unpack[DiffOptions],
) -> Result:
    """Compares tables with their complete lists, and only reads. `result.differs` is the answer.

    `out` gets the differences as a change workbook, which carries the old values.
    """
    settings = replace(_checked(options, DiffOptions), dry_run=True, no_journal=True)
    if not (settings.missing or settings.missing_set):
        settings = replace(settings, missing="delete")
    with _lists(source, settings) as lists:
        path = None if out is None else check_target(out, lists.files, [".xlsx"])

        def run(_: Sequence[Source], context: Context) -> tuple[Result, Sequence[BoundSheet]]:
            if path and not settings.overwrite:
                with context.catalog.backend.transaction(write=False):
                    require_no_pending_edits(path, context.catalog)
            job = lists.job(context)
            result = run_job(_DiffJob(job), context)
            return _with_workbook(result, path, context) if path else result, job.sheets

        return run_on_files(run, lists.files, lists.notes, db, settings)


def _checked(given: Mapping[str, Any], taken: type) -> Options:
    scope = given.get("scope")
    if isinstance(scope, Mapping):
        scope = [f"{name}={'NULL' if value is None else value}" for name, value in scope.items()]
    options = checked({**given, "scope": scope, "blank": given.get("blank") or "null"}, taken)
    if options.from_db is not None and options.create:
        raise InputError("--from cannot be used with --create.", "Make the table first.")
    return options


class _Lists(NamedTuple):
    """Where the lists are, before the database that they are for has been opened."""

    job: Callable[[Context], ListJob]
    files: Sequence[Source] = ()
    notes: Sequence[str] = ()


@contextmanager
def _lists(source: Sources, options: Options) -> Iterator[_Lists]:
    """Finds the files, or opens the other database for as long as the command takes."""
    if options.from_db is None:
        files, notes = find_files(source, options)
        unseen = None
        if options.min_age and len(find_files(source, replace(options, min_age=0))[0]) > len(files):
            unseen = "--min-age has left a file for later"
        yield _Lists(partial(files_job, files, unseen=unseen), files, notes)
        return
    names = as_list(source)
    if not all(isinstance(name, str) for name in names):
        raise InputError("With from_db, source takes the name of a table, or a list of such.")
    with ExitStack() as stack:
        try:
            backend = stack.enter_context(connect(options.from_db, options.lock_timeout))
        except (InputError, UnavailableError) as error:
            kind = InputError if isinstance(error, InputError) else UnavailableError
            hint = None if "--create" in (error.hint or "") else error.hint
            raise kind(f"--from: {error.message}", hint) from None
        yield _Lists(
            lambda context: tables_job(names, Catalog(backend, context.catalog.masks), context)
        )


@dataclass(frozen=True)
class _DiffJob:
    """Asks how tables differ from their lists, and not whether they could be made to agree."""

    job: ListJob

    @property
    def tables(self) -> Sequence[Table]:
        return self.job.tables

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        work = self.job.prepare(new_tables)
        completed = partial(_as_differences, work)
        return replace(work, snapshot=_WithoutConstraints, objection=None, completed=completed)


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


def _as_differences(work: Work, preview: Result) -> Result:
    """A row that only the planner fails differs all the same. One that cannot be read may not."""
    assert work.completed
    result = work.completed(preview)
    unread = sum(len(change_set.problems) for stage in work.stages for change_set in stage)
    error = CrudsyncError(f"{counted(unread, 'row')} could not be compared.") if unread else None
    differs = bool(result.counts.planned or result.counts.failed > unread)
    return replace(result, plan=None, notes=work.notes, differs=differs, error=error)


def _with_workbook(result: Result, path: Path, context: Context) -> Result:
    """It is written even if it has no rows, so that no earlier one can be taken for this diff's."""
    if result.counts.failed:
        rows = counted(result.counts.failed, "row")
        return replace(result, error=CrudsyncError(f"{path} was not written, as {rows} failed."))
    plans: list[SheetPlan] = []
    for group in result.groups:
        rows_of_plan = group.differing if isinstance(group, ListRows) else group
        assert isinstance(rows_of_plan, SheetRows)
        plans.append(rows_of_plan.sheet_plan)
    with context.catalog.backend.transaction(write=False):
        notes = write_differences(path, plans, context.catalog, context.options.progress)
    written = f"Wrote the differences to {path}. `crudsync apply` applies them."
    return replace(result, notes=[*result.notes, written, *notes])
