"""--per-file: each file gets a transaction of its own, and their results are added up."""

import gc
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from crudsync.api.context import Context
from crudsync.api.moves import reject_failed
from crudsync.api.new_tables import NewTables
from crudsync.api.pipeline import run_job
from crudsync.api.reading import Download
from crudsync.api.sheet_job import JobSheet, SheetJob, read_and_bind
from crudsync.api.spill import Spill
from crudsync.errors import CrudsyncError, DeclinedError, UnavailableError
from crudsync.journal.apply_once.file_conflicts import FileConflicts
from crudsync.model.results import FileResult, Result, Row, RowGroup, SideEffect, Status
from crudsync.model.sheets import Source
from crudsync.process import owns_process

_FILES_BETWEEN_COLLECTIONS = 50


def apply_each_file(
    downloads: Iterable[Download], context: Context, conflicts: FileConflicts
) -> tuple[Result, Sequence[JobSheet]]:
    """Returns one result for all the files. For a report, it returns their sheets too."""
    totals = _Totals(context)
    new_tables = None
    if context.options.create:
        new_tables = NewTables(downloads, context)
        downloads = new_tables.download_again()
    jobs = _readable(downloads, totals, conflicts, new_tables)
    if context.options.is_preview:
        files = [file for job in jobs for file in job.files]
        _preview(SheetJob(files, context, conflicts), totals)
    else:
        _apply(jobs, totals)
    return totals.result(), totals.sheets


def _readable(
    downloads: Iterable[Download],
    totals: _Totals,
    conflicts: FileConflicts,
    new_tables: NewTables | None,
) -> Iterator[SheetJob]:
    """A job for each file that can be read, and that does not have to wait for another."""
    for download in downloads:
        if totals.holds_back(download.source):
            continue
        try:
            if new_tables:
                new_tables.add_to_catalog()
            job = read_and_bind([download], totals.context, conflicts)
        except CrudsyncError as error:
            totals.refuse(download.source, str(error))
            if isinstance(error, UnavailableError):
                totals.error = totals.error or error
        else:
            yield job


def _apply(jobs: Iterable[SheetJob], totals: _Totals) -> None:
    context = totals.context
    if owns_process():
        gc.freeze()  # The collections below then pass over all that the imports have made.
    for done, job in enumerate(jobs, 1):
        source = job.files[0].source
        try:
            result = run_job(job, context)
        except CrudsyncError as error:
            totals.refuse(source, str(error))
            if isinstance(error, UnavailableError):
                totals.error = error
                return
        else:
            totals.add(result, job.sheets)
            reject_failed(result, [sheet.bound for sheet in job.sheets], context.options)
            if isinstance(result.error, DeclinedError):
                return
            if not result.ok:
                totals.block_series_of(source)
            if result.status is not Status.COMMITTED:
                job.conflicts.forget([source])
        if not all(table.exists for table in job.tables):
            context.catalog.forget()
        if done % _FILES_BETWEEN_COLLECTIONS == 0 and owns_process():
            gc.collect()  # The command line has it off, and a file that fails leaves cycles behind.
        context.interrupts.release()
        if context.interrupts.pending:
            raise KeyboardInterrupt


def _preview(job: SheetJob, totals: _Totals) -> None:
    """A file may build on earlier ones, so all are planned together, less any that fail."""
    while job.files:
        result = run_job(job, job.context)
        failed = [number for number, file in enumerate(result.files) if file.error]
        if not failed or job.context.options.keep_going:
            totals.add(result, job.sheets)
            return
        number = failed[0]
        bad = job.files[number]
        groups = [rows for sheet, rows in zip(job.sheets, result.groups) if sheet in bad.sheets]
        files = [result.files[number]]
        totals.add(Result(result.status, result.database, groups=groups, files=files), bad.sheets)
        totals.block_series_of(bad.source)
        later = [file.source for file in job.files[number + 1 :]]
        dropped = {bad.source, *filter(totals.holds_back, later)}
        job.conflicts.forget(dropped)
        job = replace(job, files=[file for file in job.files if file.source not in dropped])


class _Totals:
    """The results of several transactions, added up."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.error: CrudsyncError | None = None
        self.sheets: list[JobSheet] = []
        self._spill = Spill()
        self._groups: list[RowGroup] = []
        self._cascaded: list[Row] = []
        self._files: list[FileResult] = []
        self._notes: dict[str, None] = {}
        self._statements: Counter[str] = Counter()
        self._side_effects: list[SideEffect] | None = []
        self._waiting_for: dict[str | None, str] = {}
        """For each series of dated files that must wait, the file that it waits for."""
        self._undoable = bool(context.journal)
        self._passed_over = False
        self._changed = False

    def add(self, result: Result, sheets: Sequence[JobSheet]) -> None:
        if self.context.options.wants_workbook:
            self.sheets += sheets
        self._groups += map(self._spill.keep, result.groups)
        self._cascaded += result.cascaded
        reason = str(result.error) if result.error else None
        self._files += [replace(file, error=file.error or reason) for file in result.files]
        self._notes.update(dict.fromkeys(result.notes))
        self._statements.update(result.statements)
        self._passed_over |= result.passed_over
        counts = result.counts
        self._changed |= bool(counts.applied)
        if counts.applied or (counts.planned and result.plan):
            self._undoable &= result.undoable
            self._side_effects = _added_up(self._side_effects, result.side_effects)

    def refuse(self, source: Source, reason: str) -> None:
        self._files.append(FileResult(source.name, Status.ERROR, error=reason))
        self.block_series_of(source)

    def block_series_of(self, source: Source) -> None:
        if source.series is not None:
            self._waiting_for.setdefault(source.series, source.name)

    def holds_back(self, source: Source) -> bool:
        """Refuses a dated file if an earlier one of its series has failed."""
        if source.series not in self._waiting_for:
            return False
        self.refuse(source, f"Held back until {self._waiting_for[source.series]} is applied.")
        return True

    def result(self) -> Result:
        options = self.context.options
        status = Status.COMMITTED
        if options.is_preview:
            status = Status.PREVIEW
        elif not self._changed and (self.error or any(file.error for file in self._files)):
            status = Status.ROLLED_BACK
        runs = [file.run for file in self._files if file.run and not file.already_applied]
        return Result(
            status,
            self.context.catalog.backend.label,
            run=max(runs, default=None),
            error=self.error,
            groups=self._groups,
            cascaded=self._cascaded,
            files=self._files,
            notes=list(self._notes),
            statements=self._statements,
            rehearsed=options.rehearse,
            side_effects=None if options.dry_run else self._side_effects,
            undoable=self._undoable,
            passed_over=self._passed_over,
        )


def _added_up(
    one: Sequence[SideEffect] | None, other: Sequence[SideEffect] | None
) -> list[SideEffect] | None:
    """Side effects by table. None if any are unknown."""
    if one is None or other is None:
        return None
    totals = {effect.table: effect for effect in one}
    for effect in other:
        so_far = totals.get(effect.table, SideEffect(effect.table, 0, 0, 0))
        totals[effect.table] = SideEffect(
            effect.table,
            so_far.inserted + effect.inserted,
            so_far.updated + effect.updated,
            so_far.deleted + effect.deleted,
        )
    return [totals[table] for table in sorted(totals)]
