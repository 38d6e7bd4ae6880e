"""The commands that take complete lists: `sync` and `diff`."""

from functools import partial
from typing import Annotated, Any

import typer

import crudsync
from crudsync.cli import parameters as shared
from crudsync.cli.api_options import takes
from crudsync.cli.parameters import Panel, Text, Texts, option, require_db, require_sources
from crudsync.cli.session import Session
from crudsync.options import DiffOptions, SyncOptions

From = Annotated[
    Text,
    option(Panel.EVERYDAY, "Each SOURCE is a table of this other database.", "DB", "--from"),
]
Missing = Annotated[
    Text, option(Panel.LISTS, "What becomes of stored rows that the list lacks.", "delete|keep")
]
MissingSet = Annotated[
    Texts,
    option(Panel.LISTS, "Flag them instead. A --set of COLUMN revives one.", "COLUMN=VALUE..."),
]
Scope = Annotated[
    Texts,
    option(
        Panel.LISTS,
        "Only the rows with this value, or with one that the list has.",
        "COLUMN[=VALUE]...",
    ),
]
Sheet = Annotated[
    Texts, option(Panel.SHEETS, "Read this sheet. Default: all visible ones.", "NAME[=TABLE]...")
]
Blank = Annotated[
    Text, option(Panel.VALUES, "What a blank cell means. Default: null.", "null|keep")
]


@takes(SyncOptions)
def sync(
    ctx: typer.Context,
    sources: shared.Sources = None,
    db: shared.Db = None,
    from_db: From = None,
    yes: shared.Yes = False,
    job: shared.Job = None,
    missing: Missing = None,
    missing_set: MissingSet = None,
    scope: Scope = None,
    max_deletes: Annotated[
        int | None,
        option(
            Panel.LISTS,
            "The most rows to delete or flag. Default: 10, or a fifth if that is more.",
            "N",
            parser=shared.whole_number,
        ),
    ] = None,
    sheet: Sheet = None,
    blank: Blank = None,
    all: shared.All = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Make a table match a complete list, in one transaction.

    Adds and edits rows until the table agrees with the list, which needs no
    Action column. If the table has rows that the list lacks, say what becomes
    of them with --missing or --missing-set.

    A SOURCE is a file, a folder, a quoted glob or a URL, as for apply. All the
    files for one table are one list.
    An option whose value ends in ... can be repeated.
    """
    session: Session = ctx.obj
    sources, db = require_sources(ctx, sources), require_db(db)
    session.run_transaction(partial(crudsync.sync, sources, db, **_keywords(ctx)))


@takes(DiffOptions)
def diff(
    ctx: typer.Context,
    sources: shared.Sources = None,
    db: shared.Db = None,
    from_db: From = None,
    out: Annotated[
        Text, option(Panel.EVERYDAY, "Write the differences as an xlsx to apply.", "FILE")
    ] = None,
    job: shared.Job = None,
    missing: Missing = None,
    missing_set: MissingSet = None,
    scope: Scope = None,
    sheet: Sheet = None,
    blank: Blank = None,
    all: shared.All = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Show how a table differs from a complete list. It only reads.

    Lists the rows to add, those to change, and those that the list lacks.
    Exits with 0 if the two agree, and with 5 if they differ.

    It takes the same SOURCE as sync.
    An option whose value ends in ... can be repeated.
    """
    session: Session = ctx.obj
    sources, db = require_sources(ctx, sources), require_db(db)
    session.run_transaction(
        lambda confirm, **shown: crudsync.diff(sources, db, **shown, **_keywords(ctx))
    )


def _keywords(ctx: typer.Context) -> dict[str, Any]:
    own = ("sources", "db", "job", "yes", "all", "json")
    return {name: value for name, value in ctx.params.items() if name not in own}
