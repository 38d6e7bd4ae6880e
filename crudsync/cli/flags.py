"""Every option of the command line, declared once. Parsing, help and job files all read this."""

from enum import Enum, auto
from typing import NamedTuple


class Takes(Enum):
    NOTHING = auto()
    TEXT = auto()
    PATH = auto()
    COUNT = auto()
    SECONDS = auto()
    NAMES = auto()
    PAIRS = auto()


class Flag(NamedTuple):
    name: str
    """As the Python API and a job file spell it."""
    help: str
    value: str = ""
    takes: Takes = Takes.NOTHING
    short: str | None = None

    @property
    def spelled(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def opposite(self) -> str:
        """Turns off a switch that a job file turns on."""
        if self.name.startswith("no_"):
            return self.spelled.replace("--no-", "--")
        return self.spelled.replace("--", "--no-")

    @property
    def repeats(self) -> bool:
        return self.takes in (Takes.NAMES, Takes.PAIRS)


def _text(name: str, value: str, help: str, takes: Takes = Takes.TEXT) -> Flag:
    return Flag(name, help, value, takes)


DB = _text(
    "db",
    "DB",
    "A database URL, an ODBC or ADO.NET connection string, or a SQLite file. Default: CRUDSYNC_DB.",
)
JOB = _text("job", "FILE.toml", "Take sources and options from a job file.", Takes.PATH)
JOB_DATABASE = JOB._replace(help="Use the database and journal of this job file.")
JOURNAL_SCHEMA = _text("journal_schema", "SCHEMA", "The schema that holds the journal tables.")
JSON = Flag("json", "Print one JSON object and nothing else.")
ALL = Flag("all", "Show every row, and values in full.")
NOTE = _text("note", "TEXT", "Record why, such as a ticket number.")
SHOW_SQL = Flag("show_sql", "Print the statements that write.")
CASCADE = Flag("cascade", "Let foreign keys delete or alter referring rows.")
MAX_DELETES = _text("max_deletes", "N", "Fail a run that would delete more rows.", Takes.COUNT)
LOCK_TIMEOUT = _text(
    "lock_timeout", "SECONDS", "How long to wait for a lock. Default: 30.", Takes.SECONDS
)
KEY = _text("key", "COLUMN", "Match rows by these, not by the primary key.", Takes.NAMES)
REPORT = _text("report", "FILE.xlsx", "Write the rows back with each one's status.", Takes.PATH)

OVERWRITE = Flag("overwrite", "Replace a workbook even if it holds unapplied edits.")
YES = Flag("yes", "Do not ask first. Scripts are never asked.", short="-y")

APPROVAL = (
    Flag("dry_run", "Only read: show the plan and what would fail."),
    Flag("rehearse", "Run everything, triggers too, then roll back."),
    _text("expect", "PLAN", "Apply only if the plan still has this id."),
    YES,
)

SHEETS = (
    _text("sheet", "NAME[=TABLE]", "Read this sheet. Default: all with actions.", Takes.NAMES),
    _text("table", "[SCHEMA.]NAME", "The table. Default: the sheet's or file's name."),
    _text("action", "ACTION", "Give every row add, edit, delete or upsert."),
    _text("action_column", "HEADER", "The action column, if not Action, Operation or Op."),
    _text("action_word", "WORD=ACTION", "Another word for an action, like C=add.", Takes.PAIRS),
    _text("hidden", "include|skip", "What to do with hidden and filtered-out rows."),
)

COLUMNS = (
    KEY,
    _text("map", "HEADER=COLUMN", "Send a sheet's column to a table's column.", Takes.PAIRS),
    _text("ignore", "HEADER", "Leave a sheet's column out.", Takes.NAMES),
    _text(
        "set",
        "COLUMN=VALUE",
        "Fill a column in added and changed rows. VALUE may hold {now}, {user} and {file}.",
        Takes.PAIRS,
    ),
    Flag("create", "Make the table if it is missing."),
)

SPELLING = (
    _text("dates", "dmy|mdy", "How to read a date like 03/04/2027."),
    _text("decimal", "point|comma", "The decimal mark in a number like 1,250."),
    _text("encoding", "NAME", "Of text files, like cp1252. Default: utf-8."),
)

VALUES = (
    _text("blank", "keep|null", "What a blank cell means. Default: keep."),
    _text("null_word", "WORD", "The cell that means SQL NULL. Default: NULL."),
    Flag("round", "Round extra decimals; drop a time from a date."),
    *SPELLING,
)

GUARDS = (
    Flag("strict", "Fail the rows that are only worth a look."),
    MAX_DELETES,
    CASCADE,
    Flag("keep_going", "Commit the rows that pass, even if others fail."),
    Flag("per_file", "Give each file its own transaction."),
    LOCK_TIMEOUT,
)

FILES = (
    Flag("recursive", "Look in subfolders too.", short="-r"),
    _text("date", "YYYY-MM-DD", "The day that {date:...} means. Default: today."),
    _text("since", "YYYY-MM-DD", "Catch up on every day from this one."),
    _text("order", "name|modified", "Run files in this order, and let later ones win."),
    _text("min_age", "SECONDS", "Leave newer files for the next run.", Takes.SECONDS),
    _text("storage_option", "KEY=VALUE", "A setting for the store behind a URL.", Takes.PAIRS),
)

JOURNAL = (
    NOTE,
    Flag("again", "Apply a file that has been applied, or undone, before."),
    Flag("no_journal", "Record nothing. The run cannot be undone."),
    JOURNAL_SCHEMA,
)

EXPORT = (
    _text("out", "FILE.xlsx", "The workbook to write.", Takes.PATH),
    _text("where", "CONDITION", "Only the rows that meet this SQL condition."),
    _text("columns", "A,B", "Only these columns, and the key.", Takes.NAMES),
    Flag("empty", "Headers only: a form for new rows."),
    KEY,
    OVERWRITE,
)

MERGE_OUT = _text("out", "FILE", "The xlsx, CSV or Parquet file to write.", Takes.PATH)

HISTORY = (
    _text("limit", "N", "List only the newest N runs.", Takes.COUNT),
    _text("prune", "DAYS", "Drop the row values of older runs, and so their undo.", Takes.COUNT),
    YES,
)

SQL = Flag("sql", "Print the DDL for a DBA, and change nothing.")
