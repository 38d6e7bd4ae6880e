"""What the commands' parameters are made of, and those that several commands declare."""

import math
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

from crudsync.errors import InputError


class Panel(StrEnum):
    """The headings of --help, in order."""

    EVERYDAY = "Options"
    LISTS = "What the list covers"
    APPROVAL = "Checking the plan first"
    SHEETS = "Sheets"
    UNTIDY = "Untidy files"
    COLUMNS = "Columns"
    VALUES = "Values"
    TRANSACTION = "Transaction"
    FILES = "Folders and remote storage"
    JOURNAL = "Journal"
    OUTPUT = "Output"


def option(panel: Panel, help: str, metavar: str = "", *names: str, **settings: Any) -> Any:
    """A `typer.Option` in a panel of the help.

    A job file goes by the metavar too: FILE is a path, and A=B is a set of pairs.
    """
    return typer.Option(
        *names, help=help, metavar=metavar, rich_help_panel=panel, show_default=False, **settings
    )


def argument(metavar: str, **settings: Any) -> Any:
    """A `typer.Argument` that the command's docstring explains, and so needs no panel."""
    return typer.Argument(metavar=metavar, hidden=True, **settings)


def whole_number(text: str) -> int:
    """Parses a count of rows, runs or days."""
    with suppress(ValueError):
        if int(text) >= 0:
            return int(text)
    raise typer.BadParameter("takes a whole number, 0 or more")


def seconds(text: str) -> float:
    """Parses a length of time."""
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise typer.BadParameter("takes a number, 0 or more")


def run_number(text: str) -> int:
    """Parses the RUN of `undo` and `history`."""
    if not text.isdecimal() or len(text) >= 10:
        raise InputError("RUN must be a run's number.", "crudsync history lists the runs.")
    return int(text)


Text = str | None
Texts = list[str] | None
"""An option that can be repeated."""

Sources = Annotated[Texts, argument("SOURCE")]
_DB_HELP = (
    "A URL (mssql://, postgresql://, mysql:// or any other of SQLAlchemy's), "
    "an ODBC or ADO.NET connection string, or a SQLite file."
)
Db = Annotated[Text, option(Panel.EVERYDAY, _DB_HELP, "DB", envvar="CRUDSYNC_DB")]
Yes = Annotated[
    bool,
    option(
        Panel.EVERYDAY, "Do not ask first. Scripts are never asked.", "", "--yes/--no-yes", "-y"
    ),
]
Key = Annotated[
    Texts, option(Panel.EVERYDAY, "Match rows by these, not the primary key.", "COLUMN...")
]
Job = Annotated[
    Text, option(Panel.EVERYDAY, "Take sources and options from a TOML job file.", "FILE")
]
JobDb = Annotated[
    Text, option(Panel.EVERYDAY, "Use the database and journal of this job file.", "FILE")
]


Note = Annotated[Text, option(Panel.JOURNAL, "Record why, such as a ticket number.", "TEXT")]
User = Annotated[Text, option(Panel.JOURNAL, "Record on whose behalf this is done.", "NAME")]
JournalSchema = Annotated[
    Text, option(Panel.JOURNAL, "The schema of the journal tables.", "SCHEMA")
]

All = Annotated[bool, option(Panel.OUTPUT, "Show every row, and values in full.")]
Json = Annotated[bool, option(Panel.OUTPUT, "Print one JSON object and nothing else.")]
Mask = Annotated[Texts, option(Panel.OUTPUT, "Hide the values of [TABLE.]COLUMN.", "COLUMN...")]
Unmask = Annotated[Texts, option(Panel.OUTPUT, "Show a column, even a password.", "COLUMN...")]
Overwrite = Annotated[
    bool, option(Panel.OUTPUT, "Replace a workbook even if it has unapplied edits.")
]


# Typer cannot require these three, as a job file may give them.


def require_sources(ctx: typer.Context, sources: list[str] | None) -> list[str]:
    """The sources, from the command line or the job file."""
    if not sources:
        raise InputError(f"{ctx.info_name} needs a SOURCE.", f"See {ctx.command_path} --help.")
    return sources


def require_db(db: str | None) -> str:
    """The database, from the command line, the job file or the environment."""
    if not db:
        raise InputError("No database was given.", "Pass --db, or set CRUDSYNC_DB.")
    return db


def require_out(out: str | None) -> str:
    """The file to write, from the command line or the job file."""
    if out is None:
        raise InputError("No output file was given.", "Pass --out.")
    return out
