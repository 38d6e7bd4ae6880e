"""Reads runs back from the journal."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import starmap
from operator import itemgetter
from typing import Any

from crudsync.databases.session import P
from crudsync.errors import InputError
from crudsync.journal.records import OUTLINE, PIECE, ChangesRow, Entry, Mark, SheetRow, TableChanges
from crudsync.journal.store import Journal
from crudsync.model.encoding import loads
from crudsync.model.results import Counts, Run
from crudsync.model.schema import Record, TableName

_RUNS = (
    "run, committed_at, os_user, db_login, note, plan_id, applied, skipped, failed, undoes, pruned"
)
_RUNS_SINCE_0002 = "on_behalf_of, forgot"


def sheets(journal: Journal, column: str, values: Sequence[Any]) -> list[SheetRow]:
    """The recorded sheets that have one of these values in a column, oldest first."""
    sql = f"SELECT {', '.join(SheetRow._fields)} FROM {journal.table('sheets')}"
    return sorted(SheetRow(*row) for row in journal.select(sql, column, values))


def earlier_sheets(journal: Journal, column: str, values: Sequence[Any]) -> list[SheetRow]:
    """Like `sheets`, less those whose table has since been dropped and made again by a run."""
    return [row for row in sheets(journal, column, values) if not journal.predates_table(row)]


def runs(
    journal: Journal, *, only: Collection[int] | None = None, limit: int | None = None
) -> list[Run]:
    """The recorded runs, newest first."""
    if not journal.version:
        return []
    columns = f"{_RUNS}, {_RUNS_SINCE_0002}" if journal.is_current else _RUNS
    sql = f"SELECT {columns} FROM {journal.table('runs')}"
    if only is not None:
        newest = sorted(only, reverse=True)[:limit]
        rows = sorted(journal.select(sql, "run", newest), key=itemgetter(0), reverse=True)
    elif limit is None:
        rows = journal.backend.query(f"{sql} ORDER BY run DESC")
    else:
        rows = journal.backend.first_rows(f"{sql} ORDER BY run DESC", limit)
    sheets_of: dict[int, list[SheetRow]] = {row[0]: [] for row in rows}
    for sheet in sheets(journal, "run", list(sheets_of)):
        sheets_of[sheet.run].append(sheet)
    undone = journal.undone()
    return [_run(journal, row, sheets_of[row[0]], undone.get(row[0])) for row in rows]


def _run(journal: Journal, row: Record, own: Sequence[SheetRow], undone_by: int | None) -> Run:
    run, time, user, login, note, plan, applied, skipped, failed, undoes, pruned, *newer = row
    return Run(
        run,
        datetime.fromisoformat(str(time)).replace(tzinfo=UTC),
        user,
        login,
        note,
        plan,
        Counts(applied=applied, skipped=skipped, failed=failed),
        list(dict.fromkeys(sheet.file_name for sheet in own if sheet.file_name)),
        list(dict.fromkeys(journal.catalog.label(sheet.table) for sheet in own)),
        undoes,
        undone_by,
        bool(pruned),
        *newer,
    )


def require_run(journal: Journal, run: int) -> Run:
    """The run with this number, which must exist."""
    found = runs(journal, only=[run])
    if not found:
        raise InputError(f"There is no run {run}.", "`crudsync history` lists the runs.")
    return found[0]


def erasures(journal: Journal) -> list[int]:
    """The runs of --forget, oldest first."""
    if not journal.is_current:
        return []
    sql = f"SELECT run FROM {journal.table('runs')} WHERE forgot IS NOT NULL ORDER BY run"
    return [run for (run,) in journal.backend.query(sql)]


def changes(journal: Journal, run: int, sheet: int | None = None) -> Iterator[TableChanges]:
    """The changes of a run, or of one of its sheets, in the order that they were made."""
    only = "" if sheet is None else f" AND sheet = {sheet:d}"
    for row in batches(journal, f"run = {run:d}{only}"):
        columns = loads(row.column_names)
        yield TableChanges(
            row.sheet,
            TableName(row.table_schema, row.table_name),
            columns,
            loads(row.key_names),
            [Entry.widened(fields, len(columns)) for fields in loads(whole_text(journal, row))],
        )


def batches(journal: Journal, condition: str, parameters: Sequence[Any] = ()) -> list[ChangesRow]:
    """The rows of crudsync_changes that hold changes and meet a condition, oldest first."""
    journal.require_right_to_read("changes")
    columns = ChangesRow._fields[: ChangesRow._fields.index("row_keys")]
    if journal.is_current:
        columns += ("row_keys", "kind")
    rows = journal.backend.query(
        f"SELECT {', '.join(columns)} FROM {journal.table('changes')}"
        f" WHERE {is_a_batch(journal)} AND {condition}",
        parameters,
    )
    # Not ORDER BY, for which a server may copy the long texts to a temporary table.
    return sorted(starmap(ChangesRow, rows), key=itemgetter(0, 1))


def is_a_batch(journal: Journal) -> str:
    """The SQL condition that a row of crudsync_changes is neither a piece nor a mark."""
    return f"(kind IS NULL OR kind = '{OUTLINE}')" if journal.is_current else "1 = 1"


def whole_text(journal: Journal, row: ChangesRow) -> str:
    """A batch's changes as JSON. Those of an outline are put together from its pieces."""
    if row.kind != OUTLINE:
        return row.changes
    sql = f"SELECT content FROM {journal.table('changes')} WHERE {pieces_of(journal, row)}"
    return "".join(text for (text,) in journal.backend.query(f"{sql} ORDER BY part"))


def pieces_of(journal: Journal, outline: ChangesRow) -> str:
    """The SQL condition for the pieces of an outline."""
    later = f"run = {outline.run:d} AND part > {outline.part:d}"
    end = journal.backend.scalar(
        f"SELECT MIN(part) FROM {journal.table('changes')}"
        f" WHERE {later} AND (kind IS NULL OR kind <> '{PIECE}')"
    )
    return later if end is None else f"{later} AND part < {end:d}"


def marks(journal: Journal, run: int, sheet: int, kind: Mark) -> list[Any]:
    """A list about a sheet. Those about a whole run go with sheet 1."""
    table, column = place_of(journal, kind)
    journal.require_right_to_read(table)
    rows = journal.backend.query(
        f"SELECT {column} FROM {journal.table(table)}"
        f" WHERE run = {P} AND sheet = {P} AND kind = {P} ORDER BY part",
        [run, sheet, kind.value],
    )
    return [mark for (text,) in rows for mark in loads(text)]


def place_of(journal: Journal, kind: Mark) -> tuple[str, str]:
    """The table and the column that have the lists of one kind."""
    return ("changes", "content") if kind.is_private and journal.is_current else ("marks", "marks")
