"""Erases one row's values from every run, and from the lists that are kept about its sheets.

A change leaves a stub with its verb and its row number, so that undo knows what it cannot restore.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby
from typing import Any, NamedTuple

import orjson

from crudsync.errors import InputError
from crudsync.journal import reading, sealing
from crudsync.journal.records import (
    FORGOTTEN_HASH,
    OUTLINE,
    ChangesRow,
    Entry,
    Mark,
    MarksRow,
    SheetRow,
)
from crudsync.journal.row_history import Found, RowHistory, row_history
from crudsync.journal.row_index import index_of
from crudsync.journal.store import Journal
from crudsync.journal.subject import Cells, JournalledTable
from crudsync.journal.writing import insert_run, rows_of_list
from crudsync.model.encoding import loads
from crudsync.model.results import Counts
from crudsync.model.schema import TableName
from crudsync.model.values import Gap
from crudsync.rules import Verb
from crudsync.wording import counted


class _List(NamedTuple):
    """A list about a sheet, as it is to be without the row."""

    sheet: SheetRow
    kind: Mark
    items: Sequence[Any]


class _Workbook(NamedTuple):
    """A sheet of which the journal keeps rows for an export or a report."""

    sheet: SheetRow
    key: Sequence[str]
    secret: str | None


@dataclass(frozen=True)
class Erasure:
    """What is to be erased."""

    subject: JournalledTable
    history: RowHistory
    lists: Sequence[_List]

    @property
    def is_empty(self) -> bool:
        """Whether the journal has nothing on the row."""
        return not (self.history.changes or self.lists)


def plan_erasure(subject: JournalledTable, cells: Cells) -> Erasure:
    """Finds all that the journal has on a row. It only reads."""
    workbooks = list(_workbooks(subject))
    history = row_history(subject, cells, {name for each in workbooks for name in each.key})
    table = subject.table
    if table and table.primary_key and len(history.lives) > 1:
        columns = [column for name in cells if (column := subject.column(name))]
        if not table.is_unique(columns):
            raise InputError(
                f"--row matches {counted(len(history.lives), 'row')} of {subject.label}, and"
                " --forget takes one.",
                f"Name it by its key: {', '.join(table.primary_key)}.",
            )
    states = [cells, *(state for life in history.lives for state in life.states)]
    journal, changes = subject.journal, history.changes[::-1]
    lists = [
        *_without_written_rows(subject, workbooks, states),
        *_without_hashes(journal, changes),
        *_without_orphans(subject, changes),
    ]
    return Erasure(subject, history, lists)


def erase(erasure: Erasure, note: str | None, on_behalf_of: str | None) -> int:
    """Erases it, and adds a run that says so and has no value of the row. Returns that run."""
    subject, changes = erasure.subject, erasure.history.changes[::-1]
    journal = subject.journal
    try:
        for batch, of_batch in groupby(changes, lambda found: found.batch):
            _erase_changes(subject, batch, {found.place for found in of_batch})
        for each in erasure.lists:
            _replace_list(journal, each)
        details = {"note": note, "on_behalf_of": on_behalf_of, "forgot": len(changes)}
        run = insert_run(journal, Counts(), plan_id="none", **details)
        sheet = SheetRow(run, 1, *subject.name)
        journal.backend.add_to_journal(journal.table_name("sheets"), SheetRow._fields, [sheet])
    except InputError as error:
        raise InputError(
            f"The journal cannot be changed, so nothing was erased. {error.message}",
            "`crudsync init --sql` prints the grants that --forget needs.",
        ) from None
    return run


def _erase_changes(subject: JournalledTable, batch: ChangesRow, places: set[int]) -> None:
    journal = subject.journal
    table, this = journal.table("changes"), f"run = {batch.run:d} AND part = {batch.part:d}"
    [batch] = reading.batches(journal, this)
    if batch.kind == OUTLINE:
        journal.backend.execute(f"DELETE FROM {table} WHERE {reading.pieces_of(journal, batch)}")
    entries = orjson.loads(batch.changes)  # As they are stored, so that the others stay just so.
    for place in places:
        entry = Entry(*entries[place])
        entries[place] = [entry.verb, entry.row_number, [], []]
        if entry.by_cascade:
            entries[place].append(entry.remark)
    batch = batch._replace(changes=orjson.dumps(entries).decode(), kind=None)
    batch = batch._replace(row_keys=_index(batch, subject.primary_key))
    journal.backend.execute(f"DELETE FROM {table} WHERE {this}")
    journal.backend.add_to_journal(journal.table_name("changes"), ChangesRow._fields, [batch])


def _index(batch: ChangesRow, key: Sequence[str]) -> str | None:
    """The index of a batch as it is now. None if its changes do not all have the key."""
    columns = loads(batch.column_names)
    if not (key and set(key).issubset(columns)):
        return None
    entries = [Entry.widened(fields, len(columns)) for fields in loads(batch.changes)]
    rows = [row for entry in entries for row in (entry.old, entry.new) if row]
    positions = list(map(columns.index, key))
    values = dict.fromkeys(tuple(row[position] for position in positions) for row in rows)
    if any(type(cell) is Gap for value in values for cell in value):
        return None
    return index_of(key, list(values))


def _replace_list(journal: Journal, new: _List) -> None:
    sheet, backend = new.sheet, journal.backend
    name, _ = reading.place_of(journal, new.kind)
    table, of_run = journal.table(name), f"run = {sheet.run:d}"
    last = backend.scalar(f"SELECT MAX(part) FROM {table} WHERE {of_run}")
    backend.execute(
        f"DELETE FROM {table} WHERE {of_run} AND sheet = {sheet.sheet:d} AND kind = '{new.kind}'"
    )
    rows = rows_of_list(sheet, new.kind, new.items, count(last + 1), backend.journal_bytes)
    columns = ChangesRow._fields if new.kind.is_private else MarksRow._fields
    backend.add_to_journal(journal.table_name(name), columns, rows)


# What exports and reports keep of each row


def _workbooks(subject: JournalledTable) -> Iterator[_Workbook]:
    journal = subject.journal
    if not journal.version:
        return
    table, _ = reading.place_of(journal, Mark.WRITTEN)
    journal.require_right_to_read(table)
    rows = journal.backend.query(
        f"SELECT DISTINCT run, sheet, kind FROM {journal.table(table)}"
        f" WHERE kind IN ('{Mark.SECRET}', '{Mark.WRITTEN}')"
    )
    kinds = {(run, sheet): kind for run, sheet, kind in rows}
    for sheet in reading.sheets(journal, "run", [run for run, _ in kinds]):
        kind = kinds.get((sheet.run, sheet.sheet)) if sheet.table == subject.name else None
        if kind == Mark.SECRET:
            secret, key = reading.marks(journal, sheet.run, sheet.sheet, Mark.SECRET)
            yield _Workbook(sheet, key, secret)
        elif kind:
            of_sheet = f"run = {sheet.run:d} AND sheet = {sheet.sheet:d}"
            batches = subject.select("key_names", f"{reading.is_a_batch(journal)} AND {of_sheet}")
            yield _Workbook(sheet, loads(batches[0][0]) if batches else subject.primary_key, None)


def _without_written_rows(
    subject: JournalledTable, workbooks: Iterable[_Workbook], states: Sequence[Cells]
) -> Iterator[_List]:
    """Each item of these lists starts with a row's key."""
    for sheet, key, secret in workbooks:
        kind = Mark.SEALED if secret else Mark.WRITTEN
        items = reading.marks(subject.journal, sheet.run, sheet.sheet, kind)
        if secret:
            items = sealing.unseal(secret, items)
        is_the_row = _test_for_key(subject, key, states)
        others = [item for item in items if not is_the_row(item[0])]
        if len(others) < len(items):
            yield _List(sheet, kind, sealing.seal(secret, others) if secret else others)


def _test_for_key(
    subject: JournalledTable, key: Sequence[str], states: Iterable[Cells]
) -> Callable[[Sequence[Any]], bool]:
    values = {tuple(map(state.get, key)) for state in states}
    tests = [list(map(subject.test_for, key, value)) for value in values if None not in value]

    def is_the_row(cells: Sequence[Any]) -> bool:
        if len(cells) != len(key):
            return False
        return any(all(test(cell) for test, cell in zip(each, cells)) for each in tests)

    return is_the_row


# The hashes of rows that were added without a key


def _without_hashes(journal: Journal, changes: Iterable[Found]) -> Iterator[_List]:
    added: defaultdict[tuple[int, int], set[int | None]] = defaultdict(set)
    for found in changes:
        if found.entry.verb == Verb.INSERT:
            added[found.batch.run, found.batch.sheet].add(found.entry.row_number)
    for sheet in reading.sheets(journal, "run", [run for run, _ in added]):
        numbers = added.get((sheet.run, sheet.sheet))
        if not numbers:
            continue
        lists = {
            kind: reading.marks(journal, sheet.run, sheet.sheet, kind)
            for kind in (Mark.ADDED, Mark.CELLS)
        }
        places = _places_of_hashes(journal, sheet, numbers, len(lists[Mark.ADDED]))
        for kind, hashes in lists.items():
            if hashes and places:
                kept = [FORGOTTEN_HASH if at in places else each for at, each in enumerate(hashes)]
                yield _List(sheet, kind, kept)


def _places_of_hashes(
    journal: Journal, sheet: SheetRow, numbers: set[int | None], hashes: int
) -> set[int]:
    """Which of a sheet's hashes are, or may be, those of the rows with these numbers."""
    if not hashes:
        return set()
    rows = reading.marks(journal, sheet.run, sheet.sheet, Mark.ROWS)
    if rows:
        return {place for place, number in enumerate(rows) if number in numbers}
    # Before revision 0002 there is only their order, and the ADDs that had a key have no hash.
    parts = reading.changes(journal, sheet.run, sheet.sheet)
    entries = (entry for part in parts for entry in part.entries)
    added = sorted(entry.row_number or 0 for entry in entries if entry.verb == Verb.INSERT)
    with_a_key = len(added) - hashes
    ranks = [rank for rank, number in enumerate(added) if number in numbers]
    return {place for rank in ranks for place in range(rank - with_a_key, rank + 1)}


# Old values of foreign keys that had no parent


def _without_orphans(subject: JournalledTable, changes: Sequence[Found]) -> Iterator[_List]:
    """A value stays if another row of the run had it too, as undo needs it for that one."""
    journal = subject.journal
    for run, group in groupby(changes, lambda found: found.batch.run):
        orphans = reading.marks(journal, run, 1, Mark.ORPHANS)
        if not orphans:
            continue
        own = [found.cells(found.entry.old) for found in group]
        everyone = [
            dict(zip(part.columns, entry.old))
            for part in reading.changes(journal, run)
            if part.table == subject.name
            for entry in part.entries
        ]
        kept = [
            [table, columns, value]
            for table, columns, value in orphans
            if TableName(*table) != subject.name
            or not 0 < _having(own, columns, value) == _having(everyone, columns, value)
        ]
        if len(kept) < len(orphans):
            yield _List(reading.sheets(journal, "run", [run])[0], Mark.ORPHANS, kept)


def _having(rows: Iterable[Mapping[str, Any]], columns: Sequence[str], value: list[Any]) -> int:
    return sum(list(map(row.get, columns)) == value for row in rows)
