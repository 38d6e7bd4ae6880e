"""Finds rows whose result would hang on an accident of order.

That is the order of two files that only their names tell apart, or of a day's file that turns up
after a later day's has been applied.
"""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from crudsync.changes.headers import choose_key
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.journal import reading
from crudsync.journal.apply_once.cells_by_file import CellsByFile, CellsByKey
from crudsync.journal.apply_once.fingerprints import Fingerprint
from crudsync.journal.apply_once.moved_files import later_days
from crudsync.journal.apply_once.whole_files import are_alike
from crudsync.journal.records import SheetRow
from crudsync.journal.store import Journal
from crudsync.model.changes import ChangeSet, Placeholder
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Record, Table, TableName, loose_key, picker
from crudsync.model.sheets import FILE_HEADER, ORDER_HEADER, Sheet, Source
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.options import Options

_FILES_KEPT = 4
_BY_NAME = "Only their names put the two files in order. If that is meant, use --order name."
_MERGED = "If the file that was merged later is meant to win, use --order name."
_OVERTAKEN = "Take the row out, or use --again to apply every one of these files in order."


class FileConflicts:
    """Remembers what the files of one command set, and compares each next file with that."""

    def __init__(
        self,
        sources: Sequence[Source],
        catalog: Catalog,
        journal: Journal | None,
        options: Options,
        read_again: Callable[[Source], Sequence[Fingerprint]],
    ) -> None:
        self._read_again = lru_cache(_FILES_KEPT)(read_again)
        self._sources = sources
        self._backend = catalog.backend
        self._options = options
        self._journal = None if options.again else journal
        ranks = Counter(source.rank for source in sources)
        self._unordered = {each: n for n, each in enumerate(sources) if ranks[each.rank] > 1}
        """The files that share their rank with another, and their numbers."""
        self._cells = CellsByFile()
        self._not_loaded: dict[tuple[int, TableName], dict[SheetRow, Source]] = {}
        """By rank and table: sheets that earlier runs applied, and that `_cells` lacks so far."""
        self._applied_at: dict[Source, float] = {}
        self._run_times: dict[int, float] = {}

    def close(self) -> None:
        """Frees what was remembered."""
        self._cells.close()

    def forget(self, sources: Iterable[Source]) -> None:
        """Forgets files that were not applied after all, or that are about to be checked again."""
        self._cells.forget(self._unordered[file] for file in sources if file in self._unordered)

    def was_applied(self, source: Source, *rows: SheetRow) -> None:
        """Notes a file of an earlier run. It still conflicts with those that were there then."""
        if source in self._unordered:
            for row in rows:
                self._not_loaded.setdefault((source.rank, row.table), {})[row] = source

    def check(
        self, source: Source, change_set: ChangeSet, decided: Container[int]
    ) -> dict[int, list[Problem]]:
        """The rows that conflict with another file. The others are remembered for this one."""
        if not change_set.key or (source not in self._unordered and not source.series):
            return {}
        rows = _rows_to_run(change_set, self._common_keys(change_set), decided)
        cells = _combined(rows.values())
        conflicts = {}
        for subject, hint, other_cells in self._other_files(source, change_set, cells):
            for index, (key, record) in rows.items():
                if key in other_cells and index not in conflicts:
                    problem = _conflict(change_set, index, record, other_cells[key], subject, hint)
                    if problem:
                        conflicts[index] = [problem]
        if source in self._unordered:
            if conflicts:
                cells = _combined(row for index, row in rows.items() if index not in conflicts)
            self._cells.add(self._unordered[source], (source.rank, change_set.table.name), cells)
        return conflicts

    def _common_key(self, change_set: ChangeSet) -> tuple[int, ...]:
        """The key that the files of a table are compared by. An export may have its own."""
        return choose_key(change_set.table, self._options) or change_set.key

    def _common_keys(self, change_set: ChangeSet) -> list[Record]:
        table, common = change_set.table, self._common_key(change_set)
        if common == change_set.key:
            return _comparable(table, common, change_set.keys)
        keys = list(map(picker(common), change_set.records))
        indexes = [
            index
            for index, key in enumerate(change_set.keys)
            if change_set.actions[index] and BLANK not in key and UNKNOWN not in key
        ]
        own_keys = [change_set.keys[index] for index in indexes]
        own_key = table.at(change_set.key)
        found = self._backend.find(table, own_key, own_keys, columns=table.at(common))
        for place, row in zip(*found):
            keys[indexes[place]] = row
        return _comparable(table, common, keys)

    def _other_files(
        self, source: Source, change_set: ChangeSet, cells: CellsByKey
    ) -> Iterator[tuple[str, str, CellsByKey]]:
        """Each file that this one must agree with: its name, the way out, and its cells."""
        for later, row in self._applied_days.get((source.series, change_set.table.name), ()):
            if later.day and source.day and later.day > source.day:
                subject = f"{later.name}, a later date that run {row.run} applied,"
                yield subject, _OVERTAKEN, self._applied_cells(later, row, change_set)
        if source not in self._unordered:
            return
        group = source.rank, change_set.table.name
        self._load_applied(source, change_set, self._not_loaded.get(group, {}))
        for number, other_cells in self._cells.overlapping(self._unordered[source], group, cells):
            other = self._sources[number]
            if (source.modified or 0) < self._applied_at.get(other, math.inf):
                yield other.name, _BY_NAME, other_cells

    @cached_property
    def _applied_days(self) -> dict[tuple[str | None, TableName], list[tuple[Source, SheetRow]]]:
        """For each series of dated files, those that were applied before this command."""
        days: dict[tuple[str | None, TableName], list[tuple[Source, SheetRow]]] = {}
        sources = [*later_days(self._sources, self._options), *self._sources]
        dated = {source.path_hash: source for source in sources if source.series}
        if self._journal and dated:
            undone = self._journal.undone()
            for row in reading.earlier_sheets(self._journal, "path_hash", list(dated)):
                if row.run not in undone:
                    source = dated[row.path_hash or ""]
                    days.setdefault((source.series, row.table), []).append((source, row))
        return days

    def _load_applied(
        self, source: Source, change_set: ChangeSet, not_loaded: dict[SheetRow, Source]
    ) -> None:
        """Reads the cells of the files that were applied while this one was there already."""
        for row, other in list(not_loaded.items()):
            if other is not source and (source.modified or 0) < self._time_of(row.run):
                del not_loaded[row]
                self._applied_at[other] = self._time_of(row.run)
                cells = self._applied_cells(other, row, change_set)
                self._cells.add(self._unordered[other], (other.rank, row.table), cells)

    def _time_of(self, run: int) -> float:
        if self._journal and run not in self._run_times:
            # The journal drops the fraction of a second.
            self._run_times[run] = reading.require_run(self._journal, run).at.timestamp() + 1
        return self._run_times.get(run, 0)

    def _applied_cells(self, source: Source, row: SheetRow, change_set: ChangeSet) -> CellsByKey:
        """What an earlier run set. A login that may not read that reads the run's file instead."""
        assert self._journal
        if self._journal.may_read("changes"):
            return self._recorded_cells(row, change_set)
        is_there = source in self._sources  # --archive may have moved it.
        for sheet in self._read_again(source) if is_there else ():
            same_sheet = (sheet.row.table, sheet.row.sheet_name) == (row.table, row.sheet_name)
            if same_sheet and (sheet.row.file_hash == row.file_hash or are_alike(sheet.row, row)):
                own = sheet.change_set
                return _combined(_rows_to_run(own, self._common_keys(own), ()).values())
        raise InputError(
            f"{change_set.file} cannot be checked against {source.name}, which has changed or gone"
            f" since run {row.run} applied it. This login may not read what that run wrote.",
            "Use a login that may run undo, or --again to apply it unchecked.",
        )

    def _recorded_cells(self, row: SheetRow, change_set: ChangeSet) -> CellsByKey:
        assert self._journal
        table, common = change_set.table, self._common_key(change_set)
        keys, cells = [], []
        for part in reading.changes(self._journal, row.run, row.sheet):
            if (part.table, part.columns) != (table.name, list(table.position)):
                continue
            for entry in part.entries:
                if entry.is_forgotten:
                    continue
                keys.append(tuple((entry.new or entry.old)[position] for position in common))
                pairs = zip(entry.old or [BLANK] * len(entry.new), entry.new)
                cells.append(tuple(BLANK if old == new else new for old, new in pairs))
        return _combined(zip(_comparable(table, common, keys), cells))


def merged_conflicts(sheet: Sheet, change_set: ChangeSet) -> Iterator[tuple[int, Problem]]:
    """The same check for the files in a merged sheet, unless it was merged in a stated order."""
    files, ranks = sheet.column(FILE_HEADER), sheet.column(ORDER_HEADER)
    if not change_set.key or len(set(files)) < 2:
        return
    keys = _comparable(change_set.table, change_set.key, change_set.keys)
    seen: dict[tuple[object, Record], dict[object, Record]] = {}
    for index, (key, record) in _rows_to_run(change_set, keys, ()).items():
        by_file = seen.setdefault((ranks[index] if ranks else None, key), {})
        for file, other in by_file.items():
            problem = _conflict(change_set, index, record, other, str(file), _MERGED)
            if problem and file != files[index]:
                yield index, problem
                break
        else:
            by_file[files[index]] = _laid_over(by_file.get(files[index], ()), record)


def _rows_to_run(
    change_set: ChangeSet, keys: Sequence[Record], decided: Container[int]
) -> dict[int, tuple[Record, Record]]:
    """For each row that is to run, its key and the cells that it sets."""
    rows = {}
    for index, action in enumerate(change_set.actions):
        key = keys[index]
        if change_set.has_indirect_key and Placeholder in map(type, change_set.keys[index]):
            continue  # With --per-file, another file may use that name for another row.
        if action and BLANK not in key and index not in decided and change_set.is_open(index):
            rows[index] = key, () if action is Action.DELETE else change_set.records[index]
    return rows


def _conflict(
    change_set: ChangeSet, index: int, cells: Record, other: Record, subject: str, hint: str
) -> Problem | None:
    """A row's problem, if another file sets one of its cells otherwise, or only one deletes."""
    if cells and other:
        what = "cell"
        blamed = [
            position
            for position, pair in enumerate(zip(cells, other))
            if position not in change_set.key and BLANK not in pair and pair[0] != pair[1]
        ]
    else:
        what = "row"
        blamed = list(change_set.key) if cells or other else []
    if not blamed:
        return None
    return change_set.problem(index, f"{subject} changes this {what} differently.", hint, *blamed)


def _combined(rows: Iterable[tuple[Record, Record]]) -> CellsByKey:
    combined: CellsByKey = {}
    for key, cells in rows:
        combined[key] = _laid_over(combined[key], cells) if key in combined else cells
    return combined


def _laid_over(earlier: Record, cells: Record) -> Record:
    if not earlier:
        return cells
    return tuple(old if new is BLANK else new for old, new in zip(earlier, cells))


def _comparable(table: Table, positions: Sequence[int], keys: list[Record]) -> list[Record]:
    """Where a collation may take two keys for one, they are taken for one."""
    if all(column.storage.exact for column in table.at(positions)):
        return keys
    return [key if BLANK in key else loose_key(key) for key in keys]
