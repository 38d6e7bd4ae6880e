"""Drops the row values of old runs, and with them their undo."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from crudsync.blocks import blocks
from crudsync.journal.records import Mark
from crudsync.journal.store import Journal

_RUNS_PER_STATEMENT = 500


class OldRuns(NamedTuple):
    """The runs that are to be pruned. One that commits later is never among them."""

    runs: list[int]

    @property
    def number(self) -> int:
        """How many they are."""
        return len(self.runs)


def old_runs(journal: Journal, days: int) -> OldRuns:
    """The runs that are at least that many days old, and still have their row values."""
    if not journal.version:
        return OldRuns([])
    since = (datetime.now(UTC) - timedelta(days=min(days, 36_500))).replace(tzinfo=None)
    # Compared here, as no one way to send a time suits every database.
    sql = f"SELECT run, committed_at FROM {journal.table('runs')} WHERE pruned = 0"
    if journal.is_current:
        sql += " AND forgot IS NULL"
    rows = journal.backend.query(sql)
    return OldRuns([run for run, time in rows if datetime.fromisoformat(str(time)) <= since])


def pruned_runs(journal: Journal) -> list[int]:
    """The runs that have lost their row values."""
    sql = f"SELECT run FROM {journal.table('runs')} WHERE pruned = 1"
    return [run for (run,) in journal.backend.query(sql)]


def prune(journal: Journal, old: OldRuns) -> None:
    """Deletes the row values of these runs. What tells that their files were applied stays."""
    table, execute = journal.table, journal.backend.execute
    with_values = f"kind IN ('{Mark.SEALED}', '{Mark.WRITTEN}', '{Mark.ORPHANS}')"
    for some in blocks(old.runs, _RUNS_PER_STATEMENT):
        of_runs = f"run IN ({', '.join(map(str, some))})"
        execute(f"DELETE FROM {table('changes')} WHERE {of_runs}")
        execute(f"DELETE FROM {table('marks')} WHERE {with_values} AND {of_runs}")
        execute(f"UPDATE {table('runs')} SET pruned = 1 WHERE {of_runs}")
