"""The commands that work on the journal: `history`, `undo` and `init`."""

from functools import partial
from typing import Annotated, Any

import typer

import crudsync
from crudsync.cli import parameters as shared
from crudsync.cli.api_options import takes
from crudsync.cli.parameters import (
    Panel,
    argument,
    option,
    require_db,
    run_number,
    whole_number,
)
from crudsync.cli.session import Session
from crudsync.options import UndoOptions
from crudsync.output import json as json_output
from crudsync.output import records


def history(
    ctx: typer.Context,
    run: Annotated[int | None, argument("RUN", parser=run_number)] = None,
    db: shared.Db = None,
    limit: Annotated[
        int | None, option(Panel.EVERYDAY, "List only the newest N runs.", "N", parser=whole_number)
    ] = None,
    yes: shared.Yes = False,
    job: shared.JobDb = None,
    prune: Annotated[
        int | None,
        option(
            Panel.JOURNAL,
            "Drop the row values of older runs, which then cannot be undone.",
            "DAYS",
            parser=whole_number,
        ),
    ] = None,
    journal_schema: shared.JournalSchema = None,
    all: shared.All = False,
    json: shared.Json = False,
) -> None:
    """List the runs, or the changes of one run.

    Reads the journal: who applied what and when, with old and new values.
    """
    session: Session = ctx.obj
    if limit is None and run is None and not (json or all):
        limit = records.RUNS_SHOWN
    to_read = limit
    if limit is not None and not json:
        to_read = limit + 1  # One more than is listed, to learn whether there are older runs.
    with session.working() as progress:
        found = crudsync.history(
            require_db(db),
            run,
            prune=prune,
            limit=to_read,
            journal_schema=journal_schema,
            confirm=session.confirmation(progress, records.show_pruning_question),
        )
    if json:
        session.print_json(json_output.of_history(found, with_rows=run is not None))
    elif run is None:
        records.show_runs(session.screen, found, limit)
    else:
        records.show_run(session.screen, found, all)


@takes(UndoOptions)
def undo(
    ctx: typer.Context,
    run: Annotated[int, argument("RUN", parser=run_number)],
    db: shared.Db = None,
    yes: shared.Yes = False,
    job: shared.JobDb = None,
    all: shared.All = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Reverse a run.

    An undo is a run like any other: it is previewed, journalled, and can be
    undone. It changes nothing if a cell that it would restore has changed since.
    RUN is a number that crudsync history lists.
    """
    session: Session = ctx.obj
    session.run_transaction(partial(crudsync.undo, run, require_db(db), **options))


def init(
    ctx: typer.Context,
    db: shared.Db = None,
    sql: Annotated[
        bool, option(Panel.EVERYDAY, "Print the DDL for a DBA, and change nothing.")
    ] = False,
    job: shared.JobDb = None,
    journal_schema: shared.JournalSchema = None,
    json: shared.Json = False,
) -> None:
    """Create or upgrade the journal tables.

    apply does this by itself where the login may create tables. Where it may
    not, a DBA runs this command, or the DDL that --sql prints.
    """
    session: Session = ctx.obj
    with session.working():
        journal = crudsync.init(require_db(db), sql=sql, journal_schema=journal_schema)
    if json:
        session.print_json(json_output.of_journal(journal))
    else:
        records.show_journal(session.screen, journal)
