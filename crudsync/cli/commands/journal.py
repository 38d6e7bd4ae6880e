"""The commands that work on the journal: `history`, `undo` and `init`."""

from collections.abc import Callable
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
from crudsync.output.screen import Screen


def history(
    ctx: typer.Context,
    run: Annotated[int | None, argument("RUN", parser=run_number)] = None,
    db: shared.Db = None,
    table: Annotated[
        shared.Text, option(Panel.EVERYDAY, "Only the runs that changed this table.", "NAME")
    ] = None,
    row: Annotated[
        shared.Texts, option(Panel.EVERYDAY, "List the changes to this row of it.", "KEY=VALUE...")
    ] = None,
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
    forget: Annotated[
        bool, option(Panel.JOURNAL, "Erase the values of that --row from every run.")
    ] = False,
    note: shared.Note = None,
    user: shared.User = None,
    journal_schema: shared.JournalSchema = None,
    all: shared.All = False,
    json: shared.Json = False,
    mask: shared.Mask = None,
    unmask: shared.Unmask = None,
    report: Annotated[
        shared.Texts, option(Panel.OUTPUT, "Write the run as a page (.html).", "FILE...")
    ] = None,
) -> None:
    """List the runs, or the changes of one run or one row.

    Reads the journal: who applied what and when, with old and new values.
    For a key of several columns, repeat --row.
    """
    session: Session = ctx.obj
    if limit is None and run is None and not (json or all or forget):
        limit = records.RUNS_SHOWN
    to_read = limit
    if limit is not None and not json:
        to_read = limit + 1  # One more than is listed, to learn whether there are older runs.
    question: Callable[[Screen, Any], None] = records.show_pruning_question
    if forget:
        question = partial(records.show_forgetting_question, show_all=all)
    with session.working() as progress:
        found = crudsync.history(
            require_db(db),
            run,
            table=table,
            row=row,
            forget=forget,
            prune=prune,
            limit=to_read,
            note=note,
            user=user,
            mask=mask or (),
            unmask=unmask or (),
            report=report or (),
            all=all,
            parent_names=not json,
            journal_schema=journal_schema,
            confirm=session.confirmation(progress, question),
        )
    if json:
        session.print_json(json_output.of_history(found, with_rows=run is not None or bool(row)))
    elif forget:
        records.show_forgotten(session.screen, found)
    elif row:
        records.show_row(session.screen, found, limit, all)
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
    keep_going: Annotated[
        bool, option(Panel.TRANSACTION, "If a row was forgotten, restore the others.")
    ] = False,
    **options: Any,
) -> None:
    """Reverse a run.

    An undo is a run like any other: it is previewed, journalled, and can be
    undone. It changes nothing if a cell that it would restore has changed since.
    RUN is a number that crudsync history lists.
    """
    session: Session = ctx.obj
    session.run_transaction(
        partial(crudsync.undo, run, require_db(db), keep_going=keep_going, **options)
    )


def init(
    ctx: typer.Context,
    db: shared.Db = None,
    sql: Annotated[
        bool, option(Panel.EVERYDAY, "Print DDL and grants for a DBA; change nothing.")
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
