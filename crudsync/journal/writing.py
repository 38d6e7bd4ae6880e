"""Records a run, inside the run's own transaction."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import chain, count, groupby, repeat
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from crudsync.blocks import blocks
from crudsync.changes.set_values import current_user
from crudsync.errors import InputError
from crudsync.journal.entries import Entries, Fields, Stretch, is_plain_updates
from crudsync.journal.records import OUTLINE, PIECE, ChangesRow, Entry, Mark, MarksRow, SheetRow
from crudsync.journal.row_index import index_of
from crudsync.journal.store import Journal
from crudsync.model.changes import ChangeSet, Orphan
from crudsync.model.encoding import dumps
from crudsync.model.plan import Change, Plan
from crudsync.model.results import Counts, Result
from crudsync.model.values import UNKNOWN

_MOST_ENTRIES = 2000
_LONGEST_CELL_OF_AN_OUTLINE = 1000
NOTHING = "[]"

Marks = Mapping[Mark, Sequence[Any]]


class SheetRecord(NamedTuple):
    """What the journal keeps about one change set, besides its changes."""

    row: SheetRow
    marks: Marks


@dataclass(frozen=True)
class RunRecord:
    """All that the journal keeps about a run."""

    plan: Plan
    result: Result
    sheets: Mapping[ChangeSet, SheetRecord]
    orphans: Sequence[Orphan]
    note: str | None
    undoes: int | None
    on_behalf_of: str | None = None


def write_run(journal: Journal, record: RunRecord) -> int:
    """Adds a run to the journal, and returns its number."""
    try:
        counts = record.result.counts
        if counts.applied > _MOST_ENTRIES:
            journal.backend.expect_long_texts()
        run = insert_run(
            journal,
            counts,
            plan_id=record.result.plan,
            note=record.note,
            undoes=record.undoes,
            on_behalf_of=record.on_behalf_of,
        )
        sheets = {
            change_set: sheet.row._replace(run=run, sheet=number)
            for number, (change_set, sheet) in enumerate(record.sheets.items(), 1)
        }
        add, limit = journal.backend.add_to_journal, journal.backend.journal_bytes
        add(journal.table_name("sheets"), SheetRow._fields, sheets.values())
        parts = count(1)
        public: list[MarksRow] = []
        private: list[ChangesRow] = []
        for sheet, lists in zip(sheets.values(), _marks(record)):
            for kind, items in lists.items():
                rows: list[Any] = private if kind.is_private else public
                numbers = parts if kind.is_private else count(len(public) + 1)
                rows += rows_of_list(sheet, kind, items, numbers, limit)
        changes = chain(private, _changes(record.plan, sheets, parts, limit))
        add(journal.table_name("changes"), ChangesRow._fields, changes)
        add(journal.table_name("marks"), MarksRow._fields, public)
    except InputError as error:
        raise InputError(
            f"The journal cannot be written, so the run was rolled back. {error.message}",
            "The login needs INSERT on the tables crudsync_*. `crudsync init --sql` prints the"
            " grants.",
        ) from None
    return run


def insert_run(journal: Journal, counts: Counts, **details: object) -> int:
    """Adds a row to crudsync_runs, and returns its number. `details` are further columns."""
    values = {
        "committed_at": datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="seconds"),
        "os_user": f"{current_user()}@{socket.gethostname()}"[:256],
        "applied": counts.applied,
        "skipped": counts.skipped,
        "failed": counts.failed,
        "pruned": 0,
        **details,
    }
    return journal.backend.add_run(journal.table_name("runs"), values)


def _marks(record: RunRecord) -> Iterator[Marks]:
    """The lists of each sheet. Those about the whole run go with the first."""
    effects = record.result.side_effects or ()
    of_run: Marks = {
        Mark.EFFECTS: [(each.table, each.inserted, each.updated, each.deleted) for each in effects],
        Mark.ORPHANS: [(tuple(table), columns, value) for table, columns, value in record.orphans],
    }
    for number, sheet in enumerate(record.sheets.values(), 1):
        yield {**sheet.marks, **of_run} if number == 1 else sheet.marks


def rows_of_list(
    sheet: SheetRow, kind: Mark, items: Sequence[Any], parts: Iterator[int], limit: int
) -> Iterator[ChangesRow | MarksRow]:
    """The rows that hold a list about a sheet: of crudsync_changes if it is private."""
    for _, text in _in_parts(items, limit):
        if kind.is_private:
            head = sheet.run, next(parts), sheet.sheet, *sheet.table
            yield ChangesRow(*head, NOTHING, NOTHING, NOTHING, None, kind.value, text.decode())
        else:
            yield MarksRow(sheet.run, sheet.sheet, next(parts), kind.value, text.decode())


def _changes(
    plan: Plan, sheets: Mapping[ChangeSet, SheetRow], parts: Iterator[int], limit: int
) -> Iterator[ChangesRow]:
    for change_set, stretch in _stretches(plan):
        yield from _batches(sheets[change_set], stretch, parts, limit)


def _stretches(plan: Plan) -> Iterator[tuple[ChangeSet, Stretch]]:
    """Small batches are joined, as a plan may have one for each row."""
    entries_of = cache(Entries)
    for are_plain, batches in groupby(plan.batches, is_plain_updates):
        if are_plain:
            for batch in batches:
                change_set = batch.changes[0].change_set
                stretches = entries_of(change_set).of_plain_updates(batch, _MOST_ENTRIES)
                yield from zip(repeat(change_set), stretches)
            continue
        everything = chain.from_iterable(batch.changes for batch in batches)
        for change_set, changes in groupby(everything, attrgetter("change_set")):
            for some in blocks(changes, _MOST_ENTRIES):
                yield from zip(repeat(change_set), entries_of(change_set).stretches(some))


def _batches(
    sheet: SheetRow, stretch: Stretch, parts: Iterator[int], limit: int
) -> Iterator[ChangesRow]:
    table = stretch.table
    names = dumps(list(table.position)).decode(), dumps(stretch.key).decode()
    for span, text in _in_parts(stretch.entries, limit):
        head = sheet.run, next(parts), sheet.sheet, *table.name
        index = _index(stretch, stretch.changes[span])
        if len(text) <= limit:
            yield ChangesRow(*head, *names, text.decode(), index)
            continue
        outline = _outline(stretch, stretch.entries[span.start], limit)
        yield ChangesRow(*head, *names, outline, index, OUTLINE)
        for piece in _pieces(text, limit):
            head = sheet.run, next(parts), sheet.sheet, *table.name
            yield ChangesRow(*head, NOTHING, NOTHING, NOTHING, None, PIECE, piece)


def _index(stretch: Stretch, changes: Sequence[Change]) -> str | None:
    table, key = stretch.table, stretch.table.primary_key
    if not all(column.readable for column in table.named(key)):
        key = tuple(stretch.key)
    if not key:
        return None
    pick = itemgetter(*table.positions(key))
    before = [pick(change.old or change.new) for change in changes]
    if stretch.keeps_keys:
        return index_of(key, before)
    after = [pick(change.new) for change in changes if change.old and change.new]
    return index_of(key, before if before == after else before + after)


def _outline(stretch: Stretch, fields: Fields, limit: int) -> str:
    """A change without its long cells, for queries and searches. It keeps its keys."""
    entry, table = Entry(*fields), stretch.table
    keys = table.positions(table.referable.union(stretch.key))
    # A character can take six bytes of JSON.
    longest = min(_LONGEST_CELL_OF_AN_OUTLINE, limit // (6 * (len(entry.old) + len(entry.new))))

    def shortened(position: int, cell: object) -> object:
        is_long = isinstance(cell, str | bytes) and len(cell) > longest
        is_key = position in keys and len(str(cell)) <= _LONGEST_CELL_OF_AN_OUTLINE
        return UNKNOWN if is_long and not is_key else cell

    positions = entry.kept or range(len(table.columns))
    old, new = (list(map(shortened, positions, row)) for row in (entry.old, entry.new))
    return dumps([(*fields[:2], old, new, *fields[4:])]).decode()


def _pieces(text: bytes, limit: int) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + limit
        while end < len(text) and text[end] & 0xC0 == 0x80:  # Not in the middle of a character.
            end -= 1
        yield text[start:end].decode()
        start = end


def _in_parts(items: Sequence[Any], limit: int) -> Iterator[tuple[slice[int, int], bytes]]:
    """JSON arrays, each with the items that it has. Only a single item can be over the limit."""
    start, size = 0, _MOST_ENTRIES
    while start < len(items):
        span = slice(start, min(start + size, len(items)))
        text = dumps(items[span])
        taken = span.stop - start
        size = min(_MOST_ENTRIES, max(1, taken * limit // len(text) * 9 // 10))
        if len(text) <= limit or taken == 1:
            yield span, text
            start = span.stop
