"""The job of `sync` and `diff`: complete lists are compared with their tables."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from crudsync.api import blame
from crudsync.api.context import Context, FileWork, Work
from crudsync.api.list_rows import ListRows
from crudsync.api.reading import Download, download
from crudsync.api.sheet_job import find_tables, read_files
from crudsync.background import Background
from crudsync.changes.bind import BoundSheet, cascades_through_view
from crudsync.changes.headers import position_of, require_columns
from crudsync.changes.lists import lines
from crudsync.changes.lists.compare import Comparison, compare_all
from crudsync.changes.lists.files import FileList, bind_list
from crudsync.changes.lists.guards import objections
from crudsync.changes.lists.sifting import CompleteList, Part
from crudsync.changes.lists.tables import source_of, table_list
from crudsync.changes.lists.terms import Terms, terms_for
from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import SheetRows
from crudsync.errors import InputError
from crudsync.journal.records import Mark, SheetRow
from crudsync.journal.writing import SheetRecord
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import SheetPlan
from crudsync.model.results import Action, Result
from crudsync.model.schema import Table
from crudsync.model.sheets import BadCell, Sheet, Source, is_blank
from crudsync.options import Options
from crudsync.workbooks.cells import PLACEHOLDER

_NO_ACTION_COLUMN = "\0"
"""A header that no file has, so that a column called Action is read as any other."""
_NOT_EXPORTED = BadCell(
    PLACEHOLDER, "It stands for a value that was too long to export.", "--ignore its column."
)
_NOT_NULL = "It is the stored text, which a list would take for NULL."


class Entry(NamedTuple):
    """A sheet, or a table of another database, that is all or part of one table's list."""

    source: Source
    table: Table
    bound: BoundSheet | None = None
    file_hash: str | None = None


def list_reading(options: Options) -> Options:
    """The options under which every row of a file is read as a row of a list."""
    return replace(options, action=Action.UPSERT, action_column=_NO_ACTION_COLUMN)


def files_job(sources: Sequence[Source], context: Context, unseen: str | None = None) -> ListJob:
    """Reads and binds some files. `unseen` is why more files may belong to the lists."""
    now = datetime.now().replace(microsecond=0)
    with context.catalog.backend.transaction(write=False):
        if len(sources) == 1 and sources[0].rows is None and lines.may_be_plain(context.options):
            return _one_file_job(sources[0], context, unseen, now)
        lists, entries = _read_lists(download(sources), context, unseen, now)
    return ListJob(lists, entries, context)


def _one_file_job(source: Source, context: Context, unseen: str | None, now: datetime) -> ListJob:
    """A large text file may need only some of its lines read."""

    def read(data: bytes) -> tuple[list[FileList], list[Entry]]:
        return _read_lists([Download(source, Background(lambda: data))], context, unseen, now)

    context.options.progress(f"Reading {source.name}", 0, None)
    data = next(download([source])).data.result()
    plain = lines.line_list(data, lambda some: read(some)[0][0], context.options)
    if not plain:
        return ListJob(*read(data), context)
    entry = Entry(source, plain.terms.table, file_hash=hashlib.sha256(data).hexdigest())
    return ListJob([plain], [entry], context)


def _read_lists(
    downloads: Iterable[Download], context: Context, unseen: str | None, now: datetime
) -> tuple[list[FileList], list[Entry]]:
    catalog, options = context.catalog, context.options
    files = read_files(downloads, replace(context, options=list_reading(options)))
    sheets = [(file, _as_list(sheet, options)) for file in files for sheet in file.sheets]
    tables = find_tables([sheet for _, sheet in sheets], context)
    terms: dict[Table, Terms] = {}
    entries = []
    notes = [note for file in files for note in file.notes]
    for done, ((file, sheet), table) in enumerate(zip(sheets, tables)):
        options.progress("Checking values", done, len(sheets) if sheets[1:] else None)
        if table not in terms:
            terms[table] = terms_for(table, file.source, catalog, options, now)
        with blame.binding(sheet, table, context):
            bound = bind_list(sheet, terms[table], catalog, options, now)
        if not (options.wants_workbook or options.rejects):
            bound = replace(bound, sheet=sheet.without_cells())
        entries.append(Entry(file.source, table, bound, file.hash))
        notes += bound.notes
    lists = []
    for table, own in terms.items():
        bound_sheets = [each.bound for each in entries if each.bound and each.table is table]
        lists.append(FileList(own, bound_sheets, options.blank == "null", notes, unseen))
    return lists, entries


def _as_list(sheet: Sheet, options: Options) -> Sheet:
    """An exported workbook is a list like any other: all its cells count, edited or not."""
    if not sheet.exported:
        return sheet
    cells = [[_NOT_EXPORTED if cell == PLACEHOLDER else cell for cell in c] for c in sheet.cells]
    for position, column in enumerate(cells):
        for row, cell in enumerate(column):
            is_no_value = cell and (is_blank(cell) or cell in options.null_words)
            is_exported = sheet.exported.origins[row] is not None
            if is_no_value and is_exported and position not in sheet.exported.touched.get(row, ()):
                column[row] = BadCell(repr(cell), _NOT_NULL, "--ignore its column.")
    return replace(sheet, exported=None, cells=cells)


def tables_job(names: Sequence[str], source: Catalog, context: Context) -> ListJob:
    """Makes a list of each named table of another database. No row is read yet."""
    catalog, options = context.catalog, context.options
    now = datetime.now().replace(microsecond=0)
    lists = []
    entries: list[Entry] = []
    with catalog.backend.transaction(write=False):
        found = {_source_table(source, name): name for name in names}
        for table, name in found.items():
            wanted = options.table or (name if catalog.find(name) else table.name.name)
            target = catalog.require(wanted, "Name the table to change with --table.")
            if any(entry.table is target for entry in entries):
                raise InputError(f"Several tables of --from would be the list for {target.label}.")
            origin = source_of(source.backend, table)
            terms = terms_for(target, origin, catalog, options, now)
            lists.append(table_list(source.backend, table, terms, catalog, options, now))
            entries.append(Entry(origin, target))
    for name in options.set:
        if all(position_of(name, entry.table) is None for entry in entries):
            require_columns([name], entries[0].table, "--set")
    return ListJob(lists, entries, context, source.backend.snapshot)


def _source_table(source: Catalog, name: str) -> Table:
    try:
        return source.require(name)
    except InputError as error:
        raise InputError(f"--from {source.backend.label}: {error.message}", error.hint) from None


@dataclass(eq=False)
class ListJob:
    """Lists to bring their tables in line with, in one transaction."""

    lists: Sequence[CompleteList]
    entries: Sequence[Entry]
    context: Context
    reading: Callable[[], AbstractContextManager[None]] = nullcontext
    """Surrounds the reading of the lists."""
    in_doubt: int = field(default=0, init=False)
    """How many stored rows may or may not be missing, by the last comparison."""
    _written: Sequence[Comparison] = field(default=(), init=False)

    @property
    def tables(self) -> list[Table]:
        """The tables that the lists are for."""
        return [each.terms.table for each in self.lists]

    @property
    def sheets(self) -> list[BoundSheet]:
        """The sheets that a result's first groups of rows belong to."""
        return [entry.bound for entry in self.entries if entry.bound]

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        """Compares the lists with their tables, and leaves the planner only what differs."""
        comparisons = self._compare()
        self.in_doubt = sum(each.missing.in_doubt for each in comparisons)
        of_table = {each.terms.table: iter(each.parts) for each in comparisons}
        parts = [next(of_table[entry.table]) for entry in self.entries]
        missing = [each.missing.change_set for each in comparisons if each.missing.change_set]
        by_file: dict[Source, list[ChangeSet]] = {}
        records = {}
        for entry, part in zip(self.entries, parts):
            by_file.setdefault(entry.source, []).append(part.change_set)
            records[part.change_set] = partial(_record, entry, entry.table in new_tables)
        records |= dict.fromkeys(missing, partial(_record, None, False))
        if not (new_tables or any(records)):
            records.clear()  # There is no run to record.
        notes = [note for each in self.lists for note in each.notes]
        notes += [note for each in comparisons for note in each.missing.notes]
        options, catalog = self.context.options, self.context.catalog
        # A missing row goes first, as a listed one may be about to take its unique values.
        stage = [*missing, *(part.change_set for part in parts)]
        unsafe = {
            each: {index: [problem] for index, problem in cascades_through_view(each, catalog)}
            for each in stage
        }
        return Work(
            [stage],
            records,
            unsafe,
            notes=list(dict.fromkeys(notes)),
            files=[FileWork(source.name, own, None) for source, own in by_file.items()],
            objection=lambda plan: next(objections(comparisons, options, plan), None),
            completed=partial(self._completed, parts),
        )

    def _compare(self) -> Sequence[Comparison]:
        """A write that is tried again keeps its rows, as those that were refused go by index."""
        backend = self.context.catalog.backend
        if self._written:
            return self._written
        with self.reading():
            comparisons = compare_all(self.lists, backend, self.context.options)
        if backend.locking:
            self._written = comparisons
        return comparisons

    def _completed(self, parts: Sequence[Part], result: Result) -> Result:
        """Puts back the rows that agree, and moves the missing ones after the lists' own."""
        missing = len(result.groups) - len(parts)
        groups = []
        for part, rows in zip(parts, result.groups[missing:]):
            assert isinstance(rows, SheetRows)
            groups.append(ListRows(rows, rows.good, part))
        last = range(len(groups), len(result.groups))
        return replace(result, groups=[*groups, *result.groups[:missing]], missing=last)


def _record(entry: Entry | None, makes_table: bool, plan: SheetPlan) -> SheetRecord:
    """It has no hash of the path or of the rows, so that `apply` never takes it for applied."""
    row = SheetRow(0, 0, *plan.change_set.table.name, failed=len(plan.problems))
    if entry:
        texts = entry.source.name, entry.source.path  # They may hold bytes that are no text.
        name, path = (text.encode(errors="replace").decode() for text in texts)
        row = row._replace(
            file_name=name,
            file_path=path,
            file_hash=entry.file_hash,
            sheet_name=plan.change_set.sheet,
        )
    return SheetRecord(row, {Mark.CREATED: [True]} if makes_table else {})
