"""The `sync` and `diff` commands."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Unpack

from crudsync.api.arguments import public
from crudsync.api.command_line import Call
from crudsync.api.context import Context
from crudsync.api.diff_job import DiffJob, with_workbook
from crudsync.api.file_command import run_on_files
from crudsync.api.in_memory import Sources, as_list
from crudsync.api.list_job import ListJob, files_job, tables_job
from crudsync.api.pipeline import run_job
from crudsync.api.reading import find_files
from crudsync.api.script import remove_old_scripts
from crudsync.changes.bind import BoundSheet
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError, UnavailableError
from crudsync.model.masking import holds_credential
from crudsync.model.results import Result
from crudsync.model.sheets import Source
from crudsync.model.values import Kind
from crudsync.options import (
    DiffOptions,
    Options,
    StrPath,
    SyncOptions,
    checked,
)
from crudsync.options.keywords import ReadingOptions
from crudsync.roundtrip.pending_edits import require_no_pending_edits
from crudsync.workbooks.output_file import check_target

_ONLY_FOR_FILES = (*ReadingOptions.__annotations__, "blank", "archive", "rejects")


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
            result = run_job(DiffJob(job), context)
            return with_workbook(result, path, context) if path else result, job.sheets

        return run_on_files(run, lists.files, lists.notes, db, settings)


def _checked(given: Mapping[str, Any], taken: type) -> Options:
    scope = given.get("scope")
    if isinstance(scope, Mapping):
        scope = [f"{name}={'NULL' if value is None else value}" for name, value in scope.items()]
    options = checked({**given, "scope": scope}, taken)
    if given.get("blank") is None:
        options = replace(options, blank="null")
    if options.from_db is None:
        return options
    if options.create:
        raise InputError("--from cannot be used with --create.", "Make the table first.")
    for name in _ONLY_FOR_FILES:
        if given.get(name) and name not in ("table", "null_word"):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} is for files, and --from reads tables.", "Leave it out.")
    # A credential stays masked under another name.
    renamed = [new for old, new in options.map.items() if holds_credential(old, Kind.TEXT)]
    return replace(options, mask=[*options.mask, *set(renamed).difference(options.unmask)])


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
            hint = (error.hint or "").replace("--db", "--from")
            if "--create" in hint:
                hint = ""
            raise kind(f"--from: {error.message}", hint or None) from None
        yield _Lists(
            lambda context: tables_job(names, Catalog(backend, context.catalog.masks), context)
        )
