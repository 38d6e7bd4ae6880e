"""The `init` and `history` commands, which look after the journal and look into it."""

from collections.abc import Callable, Iterator

from crudsync.api.arguments import public
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import ACTIONS, differences, known
from crudsync.errors import DeclinedError, InputError
from crudsync.journal import pruning, reading
from crudsync.journal.store import Journal
from crudsync.model import results
from crudsync.model.results import History, Outcome, Row
from crudsync.rules import Verb


@public
def init(db: Database, *, sql: bool = False, journal_schema: str | None = None) -> results.Journal:
    """Creates or upgrades the journal's tables. With `sql`, only returns the script for that."""
    with connect(db) as backend:
        journal = Journal(Catalog(backend), journal_schema)
        if sql:
            script = "".join(f"{statement};\n\n" for statement in journal.upgrade_sql())
            return results.Journal(backend.label, changed=False, sql=script)
        return results.Journal(backend.label, changed=journal.upgrade())


@public
def history(
    db: Database,
    run: int | None = None,
    *,
    prune: int | None = None,
    limit: int | None = None,
    journal_schema: str | None = None,
    confirm: Callable[[int], bool] | None = None,
) -> History:
    """The runs, newest first; or one run, with its changes.

    `prune` first drops the row values of runs that are at least that many days old. `confirm`
    is told how many runs would so lose their undo, and they are pruned only if it returns True.
    """
    if prune is not None and run is not None:
        raise InputError(
            "--prune goes by age, over all runs, so it does not take a RUN.", "Leave one out."
        )
    with connect(db) as backend:
        journal = Journal(Catalog(backend), journal_schema)
        pruned = None if prune is None else _prune(journal, prune, confirm)
        with backend.transaction(write=False):
            if run is None:
                return History(backend.label, reading.runs(journal, limit=limit), pruned=pruned)
            runs = [reading.require_run(journal, run)]
            return History(backend.label, runs, list(_rows(journal, run)))


def _prune(journal: Journal, days: int, confirm: Callable[[int], bool] | None) -> int:
    backend = journal.backend
    with backend.transaction(write=False):
        old = pruning.old_runs(journal, days)
    if not old.number:
        return 0
    if confirm and not confirm(old.number):
        raise DeclinedError
    with backend.transaction(write=True):
        pruning.prune(journal, old)
        backend.commit()
    return old.number


def _rows(journal: Journal, run: int) -> Iterator[Row]:
    sheets = {sheet.sheet: sheet for sheet in reading.sheets(journal, "run", [run])}
    for part in reading.changes(journal, run):
        sheet, label = sheets[part.sheet], journal.catalog.label(part.table)
        key = [part.columns.index(name) for name in part.key]
        for entry in part.entries:
            row = entry.old or entry.new
            yield Row(
                sheet.file_name,
                sheet.sheet_name,
                entry.row_number,
                label,
                ACTIONS[Verb(entry.verb)],
                {part.columns[position]: known(row[position]) for position in key},
                Outcome.APPLIED,
                differences(part.columns, key, tuple(entry.old), tuple(entry.new)),
                entry.verb,
                "Made by a cascade." if entry.by_cascade else None,
            )
