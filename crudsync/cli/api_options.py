"""The options that commands hand on to the Python API, each declared once.

An option has the name that it has there and in a job file. Its default and its checks are in
`crudsync.options`, so here None stands for "not given".
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, get_args

import typer

from crudsync.cli import parameters as shared
from crudsync.cli.parameters import Panel, Text, Texts, option, seconds, whole_number

type _Command = Callable[..., None]


def _declarations(
    *,
    dry_run: Annotated[
        bool, option(Panel.EVERYDAY, "Only read: show the plan and what would fail.")
    ] = False,
    table: Annotated[
        Text,
        option(
            Panel.EVERYDAY, "The table, or SCHEMA.TABLE. Default: the sheet or file name.", "NAME"
        ),
    ] = None,
    key: shared.Key = None,
    rehearse: Annotated[
        bool, option(Panel.APPROVAL, "Run everything, triggers too, then roll back.")
    ] = False,
    expect: Annotated[
        Text, option(Panel.APPROVAL, "Apply only if the plan still has this id.", "PLAN")
    ] = None,
    sheet: Annotated[
        Texts,
        option(Panel.SHEETS, "Read this sheet. Default: all that have actions.", "NAME[=TABLE]..."),
    ] = None,
    action: Annotated[
        Text, option(Panel.SHEETS, "Give every row add, edit, delete or upsert.", "ACTION")
    ] = None,
    action_column: Annotated[
        Text, option(Panel.SHEETS, "The action column, if not Action, Operation or Op.", "HEADER")
    ] = None,
    action_word: Annotated[
        Texts, option(Panel.SHEETS, "Another word for an action, like C=add.", "WORD=ACTION...")
    ] = None,
    hidden: Annotated[
        Text, option(Panel.SHEETS, "What to do with hidden and filtered-out rows.", "include|skip")
    ] = None,
    range: Annotated[
        Text,
        option(
            Panel.UNTIDY, "The header and data: A5:F200, A5:, or an Excel table or name.", "RANGE"
        ),
    ] = None,
    headers: Annotated[
        Texts, option(Panel.UNTIDY, "Name the columns of a file that has no header.", "A,B...")
    ] = None,
    skip_last: Annotated[
        int | None,
        option(
            Panel.UNTIDY,
            "Leave out the last N rows. 0 says that all are data.",
            "N",
            parser=whole_number,
        ),
    ] = None,
    separator: Annotated[
        Text,
        option(
            Panel.UNTIDY,
            "Between the cells of a text file, like ~ or tab. Default: detected.",
            "TEXT",
        ),
    ] = None,
    quote: Annotated[
        Text,
        option(
            Panel.UNTIDY, "How a text file quotes its cells: none, double or backslash.", "STYLE"
        ),
    ] = None,
    trim: Annotated[
        bool, option(Panel.UNTIDY, "Strip outer spaces and invisible characters.")
    ] = False,
    fill_down: Annotated[
        Texts, option(Panel.UNTIDY, "A blank or merged cell takes the value above.", "COLUMN...")
    ] = None,
    value: Annotated[
        Texts,
        option(Panel.UNTIDY, "Replace whole cells, as in status:Active=1.", "COLUMN:FROM=TO..."),
    ] = None,
    exact_keys: Annotated[
        bool, option(Panel.UNTIDY, "Keys like 123 and 00123 differ on purpose.")
    ] = False,
    map: Annotated[
        Texts,
        option(Panel.COLUMNS, "Send a sheet's column to a table's column.", "HEADER=COLUMN..."),
    ] = None,
    ignore: Annotated[
        Texts, option(Panel.COLUMNS, "Leave a sheet's column out.", "HEADER...")
    ] = None,
    set: Annotated[
        Texts,
        option(
            Panel.COLUMNS,
            "Fill a column in added and changed rows. VALUE may hold {now}, {user} and {file}.",
            "COLUMN=VALUE...",
        ),
    ] = None,
    create: Annotated[bool, option(Panel.COLUMNS, "Create the table if it is missing.")] = False,
    blank: Annotated[
        Text, option(Panel.VALUES, "What a blank cell means. Default: keep.", "keep|null")
    ] = None,
    null_word: Annotated[
        Texts, option(Panel.VALUES, "A cell that means SQL NULL. Default: NULL.", "WORD...")
    ] = None,
    round: Annotated[
        bool, option(Panel.VALUES, "Round extra decimals; drop a time from a date.")
    ] = False,
    dates: Annotated[
        Text,
        option(
            Panel.VALUES,
            "How to read 03/04/27: dmy, mdy, swapped, or a pattern like dd/mm/yy.",
            "FORMAT",
        ),
    ] = None,
    decimal: Annotated[
        Text, option(Panel.VALUES, "The decimal mark in a number like 1,250.", "point|comma")
    ] = None,
    encoding: Annotated[
        Text, option(Panel.VALUES, "Of text files, like cp1252. Default: utf-8.", "NAME")
    ] = None,
    strict: Annotated[bool, option(Panel.TRANSACTION, "Fail the rows that have warnings.")] = False,
    max_deletes: Annotated[
        int | None,
        option(Panel.TRANSACTION, "Fail a run that deletes over N rows.", "N", parser=whole_number),
    ] = None,
    cascade: Annotated[
        bool, option(Panel.TRANSACTION, "Let foreign keys delete or update child rows.")
    ] = False,
    keep_going: Annotated[
        bool, option(Panel.TRANSACTION, "Commit the rows that pass, even if others fail.")
    ] = False,
    per_file: Annotated[
        bool, option(Panel.TRANSACTION, "Give each file its own transaction.")
    ] = False,
    lock_timeout: Annotated[
        float | None,
        option(
            Panel.TRANSACTION,
            "How long to wait for a lock. Default: 30.",
            "SECONDS",
            parser=seconds,
        ),
    ] = None,
    recursive: Annotated[
        bool, option(Panel.FILES, "Look in subfolders too.", "", "--recursive/--no-recursive", "-r")
    ] = False,
    date: Annotated[
        Text, option(Panel.FILES, "The day for {date:...}. Default: today.", "YYYY-MM-DD")
    ] = None,
    since: Annotated[
        Text, option(Panel.FILES, "Catch up on every day from this one.", "YYYY-MM-DD")
    ] = None,
    order: Annotated[
        Text, option(Panel.FILES, "Run files in this order. Later ones win.", "name|modified")
    ] = None,
    min_age: Annotated[
        float | None,
        option(Panel.FILES, "Leave newer files for the next run.", "SECONDS", parser=seconds),
    ] = None,
    storage_option: Annotated[
        Texts, option(Panel.FILES, "A setting for the storage behind a URL.", "KEY=VALUE...")
    ] = None,
    archive: Annotated[
        Text, option(Panel.FILES, "Move each file here once it is applied.", "DIR")
    ] = None,
    rejects: Annotated[
        Text, option(Panel.FILES, "Move a file that fails here, with its report.", "DIR")
    ] = None,
    note: shared.Note = None,
    user: shared.User = None,
    again: Annotated[bool, option(Panel.JOURNAL, "Reapply an applied or undone file.")] = False,
    no_journal: Annotated[
        bool,
        option(Panel.JOURNAL, "Record nothing. There is no undo.", "", "--no-journal/--journal"),
    ] = False,
    journal_schema: shared.JournalSchema = None,
    report: Annotated[
        Texts, option(Panel.OUTPUT, "Write a page (.html), or the rows (.xlsx).", "FILE...")
    ] = None,
    overwrite: shared.Overwrite = False,
    show_sql: Annotated[bool, option(Panel.OUTPUT, "Print the statements that write.")] = False,
    script: Annotated[
        Text, option(Panel.APPROVAL, "Change nothing: write SQL for a DBA, and its undo.", "FILE")
    ] = None,
    mask: shared.Mask = None,
    unmask: shared.Unmask = None,
) -> None:
    """Never called: `takes` copies these parameters."""


def takes(keywords: type) -> Callable[[_Command], _Command]:
    """Gives a command, as `**options`, an option for each keyword of an API function's TypedDict.

    One that the command declares itself is left as it is, and so can have other help there.
    """

    def add_options(command: _Command) -> _Command:
        own = inspect.signature(command).parameters
        arguments, options = [], []
        for parameter in own.values():
            if _panel(parameter):
                options.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            elif parameter.kind is not parameter.VAR_KEYWORD:
                arguments.append(parameter)
        for name, parameter in inspect.signature(_declarations).parameters.items():
            if name in keywords.__annotations__ and name not in own:
                options.append(parameter)
        # Typer shows the panels in the order in which the parameters first use them.
        options.sort(key=lambda parameter: [*Panel].index(Panel(_panel(parameter))))
        signature = inspect.Signature([*arguments, *options])

        @wraps(command)
        def call(ctx: typer.Context, **_: object) -> None:
            command(ctx, **ctx.params)  # Typer's own copy would make a list of a job's table.

        call.__signature__ = signature  # type: ignore[attr-defined]
        call.__annotate__ = lambda _: {p.name: p.annotation for p in [*arguments, *options]}  # type: ignore[attr-defined]
        return call

    return add_options


def _panel(parameter: inspect.Parameter) -> str:
    """Where --help shows an option. Empty for any other parameter."""
    match get_args(parameter.annotation):
        case (_, declaration):
            return declaration.rich_help_panel or ""
    return ""
