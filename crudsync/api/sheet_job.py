"""The job of `apply`: files are read, bound to their tables, and compared with the journal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

from crudsync.api import blame
from crudsync.api.context import Context, FileWork, Work
from crudsync.api.reading import Download, File, download, read_file
from crudsync.changes.bind import BoundSheet, bind
from crudsync.changes.blanks import blanks_note
from crudsync.changes.headers import position_of
from crudsync.changes.new_table import design_table
from crudsync.changes.placeholder_cells import for_fingerprints
from crudsync.errors import InputError
from crudsync.journal.apply_once.decide import decide
from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.file_conflicts import FileConflicts, merged_conflicts
from crudsync.journal.apply_once.fingerprints import Fingerprint, fingerprint, with_report_secret
from crudsync.journal.apply_once.reports import marks_for_report, skip_by_status
from crudsync.journal.apply_once.whole_files import Decision, file_passed_over, notes_on_sheets
from crudsync.journal.records import Mark
from crudsync.journal.writing import SheetRecord
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import SheetPlan
from crudsync.model.schema import Table
from crudsync.model.sheets import Sheet, Source, fold
from crudsync.roundtrip.binding import BoundExport, bind_export
from crudsync.roundtrip.copies import Copies, written_rows
from crudsync.roundtrip.exported_values import only_edits
from crudsync.sources.layout.mending import require_named_columns
from crudsync.sources.limits import MAX_ROWS_PER_RUN


@dataclass(frozen=True, eq=False)
class JobSheet:
    """A bound sheet, and how the journal knows it."""

    bound: BoundSheet
    fingerprint: Fingerprint
    export: BoundExport | None


class JobFile(NamedTuple):
    """A file whose sheets have been bound."""

    source: Source
    sheets: Sequence[JobSheet]
    notes: Sequence[str]


def read_and_bind(
    downloads: Iterable[Download], context: Context, conflicts: FileConflicts
) -> SheetJob:
    """Makes one job of some files. What is wrong with a whole file or sheet is raised."""
    with context.catalog.backend.transaction(write=False):
        files = read_files(downloads, context)
        sheets = [sheet for file in files for sheet in file.sheets]
        tables = iter(find_tables(sheets, context))
        now = datetime.now().replace(microsecond=0)
        bound = []
        for done, file in enumerate(files):
            context.options.progress("Checking values", done, len(files) if files[1:] else None)
            own = []
            for sheet, table in zip(file.sheets, tables):
                with blame.binding(sheet, table, context):
                    own.append(_bind(sheet, table, context, now))
            bound.append(JobFile(file.source, _fingerprinted(own, file.hash, context), file.notes))
    return SheetJob(bound, context, conflicts)


def read_again(context: Context, source: Source) -> list[Fingerprint]:
    """The sheets of a file that an earlier run applied. Call it inside a transaction."""
    [file] = read_files(download([source]), context)
    now = datetime.now().replace(microsecond=0)
    tables = find_tables(file.sheets, context)
    own = [_bind(sheet, table, context, now) for sheet, table in zip(file.sheets, tables)]
    return [sheet.fingerprint for sheet in _fingerprinted(own, file.hash, context)]


def read_files(downloads: Iterable[Download], context: Context) -> list[File]:
    """Reads the files of one run, which may have only so many rows."""
    options = context.options
    files = []
    rows = 0
    for each in downloads:
        options.progress(f"Reading {each.source.name}", 0, None)
        files.append(read_file(each, options, context.catalog.columns_of))
        rows += sum(len(sheet.rows) for sheet in files[-1].sheets)
        if rows > MAX_ROWS_PER_RUN:
            raise InputError(
                f"A run takes at most {MAX_ROWS_PER_RUN:,} rows.",
                "--per-file gives each file a run of its own.",
            )
    if options.wants_workbook:
        from crudsync.roundtrip.report import check_report  # Few runs write a report.

        check_report([sheet for file in files for sheet in file.sheets])
    return files


def find_tables(sheets: Sequence[Sheet], context: Context) -> list[Table]:
    """Each sheet's table. With --create, one that is missing is designed."""
    catalog, options = context.catalog, context.options
    require_named_columns(sheets, options)
    for sheet in sheets:
        if options.create and not catalog.find(sheet.table):
            for_table = [other for other in sheets if fold(other.table) == fold(sheet.table)]
            catalog.add(design_table(sheet.table, for_table, catalog, options))
    hint = "Name the table with --table, or make it with --create."
    tables = []
    for sheet in sheets:
        with blame.finding_table(sheet, options):
            tables.append(catalog.require(sheet.table, hint))
    catalog.require_masks_match()  # Before a message about --set can quote its value.
    for name in options.set:
        if tables and all(position_of(name, table) is None for table in tables):
            raise InputError(f"{tables[0].label} has no column {name}, which --set names.")
    return tables


def _bind(
    sheet: Sheet, table: Table, context: Context, now: datetime
) -> tuple[BoundSheet, BoundExport | None]:
    catalog, options = context.catalog, context.options
    export = bind_export(sheet, table, catalog, options, now) if sheet.exported else None
    bound = export.bound if export else bind(sheet, table, catalog, options, now)
    change_set = skip_by_status(sheet, bound.change_set)
    if not options.order:
        change_set = change_set.with_problems(merged_conflicts(sheet, change_set))
    return replace(bound, change_set=change_set), export


def _fingerprinted(
    sheets: Sequence[tuple[BoundSheet, BoundExport | None]], file_hash: str, context: Context
) -> list[JobSheet]:
    """The sheets of one file. They come together, as one may stand for rows of another."""
    options, journal = context.options, context.journal
    job_sheets = []
    for (bound, export), copy in zip(sheets, for_fingerprints([bound for bound, _ in sheets])):
        identity = fingerprint(copy.sheet, copy.change_set, file_hash, options, journal)
        if options.wants_workbook or (options.rejects and options.keep_going):
            bound = replace(bound, sheet=with_report_secret(bound.sheet))
        if not (options.wants_workbook or options.rejects):
            bound = replace(bound, sheet=bound.sheet.without_cells())
        job_sheets.append(
            JobSheet(bound, identity, replace(export, bound=bound) if export else None)
        )
    return job_sheets


@dataclass(frozen=True)
class SheetJob:
    """Files to apply in one transaction."""

    files: Sequence[JobFile]
    context: Context
    conflicts: FileConflicts

    @cached_property
    def sheets(self) -> list[JobSheet]:
        """The sheets of all the files, in order."""
        return [sheet for file in self.files for sheet in file.sheets]

    @cached_property
    def tables(self) -> list[Table]:
        """The tables that the sheets are for."""
        return list(dict.fromkeys(sheet.bound.change_set.table for sheet in self.sheets))

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        """Takes out what earlier runs have applied, and fails rows that files disagree on."""
        change_sets, decisions = self._compare_with_journal(new_tables)
        self.conflicts.forget(file.source for file in self.files)
        prior_outcomes, records, files = {}, {}, []
        for file in self.files:
            for sheet in file.sheets:
                change_set, decision = change_sets[sheet], decisions[sheet]
                if earlier := decision.applied or decision.retried:
                    self.conflicts.was_applied(file.source, earlier)
                conflicts = {}
                if not decision.passed_over:
                    conflicts = self.conflicts.check(file.source, change_set, decision.outcomes)
                    records[change_set] = partial(_record, sheet, change_set.table in new_tables)
                prior_outcomes[change_set] = {**conflicts, **decision.outcomes}
            passed_over = file_passed_over(file.source, [decisions[each] for each in file.sheets])
            own = [change_sets[sheet] for sheet in file.sheets]
            files.append(FileWork(file.source.name, own, passed_over))
        if not new_tables and all(_is_untouched_export(*each) for each in change_sets.items()):
            records.clear()
        stages = [file.change_sets for file in files if file.change_sets]
        notes = list(self._notes(decisions))
        any_passed_over = any(decision.passed_over for decision in decisions.values())
        return Work(stages, records, prior_outcomes, notes, files, any_passed_over)

    def _compare_with_journal(
        self, new_tables: Sequence[Table]
    ) -> tuple[dict[JobSheet, ChangeSet], dict[JobSheet, Decision]]:
        journal, options = self.context.journal, self.context.options
        fingerprints = [sheet.fingerprint for sheet in self.sheets]
        earlier = None
        if journal:
            journal.require_no_other_journal(table.name for table in self.tables)
            earlier = EarlierRuns(journal, {table.name for table in new_tables})
            earlier.fetch("export_id", [each.row.export_id for each in fingerprints])
        change_sets, own_runs = {}, {}
        for sheet in self.sheets:
            change_sets[sheet] = sheet.bound.change_set
            if sheet.export:
                copies = Copies(sheet.export, sheet.fingerprint.row, earlier)
                change_sets[sheet] = only_edits(sheet.export, copies)
                own_runs[sheet.fingerprint] = copies.own_runs
        decisions = dict.fromkeys(fingerprints, Decision())
        if earlier and not options.again:
            decisions = decide(fingerprints, earlier, own_runs, options)
        return change_sets, {sheet: decisions[sheet.fingerprint] for sheet in self.sheets}

    def _notes(self, decisions: dict[JobSheet, Decision]) -> Iterator[str]:
        for file in self.files:
            yield from file.notes
        for sheet in self.sheets:
            yield from sheet.bound.notes
        for file in self.files:
            yield from notes_on_sheets(
                [(each.bound.sheet, decisions[each]) for each in file.sheets]
            )
        to_run = [sheet for sheet in self.sheets if not decisions[sheet].passed_over]
        yield from blanks_note(sum(sheet.bound.blanks for sheet in to_run))


def _is_untouched_export(sheet: JobSheet, change_set: ChangeSet) -> bool:
    """It asks for nothing, so there is no run to record. Rows that are all skipped did ask."""
    return bool(sheet.export) and not any(change_set.actions)


def _record(sheet: JobSheet, makes_table: bool, plan: SheetPlan) -> SheetRecord:
    marks = sheet.fingerprint.marks(plan)
    if sheet.export:
        marks |= sheet.fingerprint.marks_for_export(list(map(tuple, written_rows(plan))))
    else:
        marks |= marks_for_report(sheet.fingerprint, sheet.bound.sheet, plan)
    if makes_table:
        marks[Mark.CREATED] = [True]
    return SheetRecord(sheet.fingerprint.row._replace(failed=len(plan.problems)), marks)
