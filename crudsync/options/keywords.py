"""The keywords that each function of the API takes. Its command takes the same options."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypedDict

from crudsync.model.results import Progress, Result

type StrPath = str | PathLike[str]
type Names = str | Sequence[str]
type Pairs = str | Sequence[str] | Mapping[str, Any]
"""A mapping, or NAME=VALUE strings."""
type Replacements = str | Sequence[str] | Mapping[str, Mapping[Any, Any]]
"""COLUMN:FROM=TO strings, or a mapping like {"status": {"Active": 1}}."""


class ReadingOptions(TypedDict, total=False):
    """Which files, and how to find the rows in them."""

    recursive: bool
    storage_option: Pairs
    min_age: float
    date: datetime.date | str | None
    since: datetime.date | str | None
    sheet: Names
    table: str | None
    name: str | None
    hidden: Literal["include", "skip"] | None
    encoding: str
    dates: str | None
    decimal: Literal["point", "comma"] | None
    null_word: Names
    range: str | None
    headers: Names
    skip_last: int | None
    separator: str | None
    quote: Literal["none", "double", "backslash"] | None
    trim: bool
    fill_down: Names
    value: Replacements


class ActionOptions(TypedDict, total=False):
    """What the rows of change sheets ask for, and in which order."""

    action: str | None
    action_column: str | None
    action_word: Pairs
    order: Literal["name", "modified"] | None


class ListOptions(TypedDict, total=False):
    """What a complete list is the whole truth about, and where it comes from."""

    missing: Literal["delete", "keep"] | None
    missing_set: Pairs
    scope: Names
    from_db: object


class BindingOptions(TypedDict, total=False):
    """How cells become a table's values."""

    key: Names
    map: Pairs
    ignore: Names
    set: Pairs
    blank: Literal["keep", "null"]
    exact_keys: bool
    round: bool


class OutputOptions(TypedDict, total=False):
    """What a command tells while it works, and what its files may replace."""

    progress: Progress
    overwrite: bool


class PlanOptions(OutputOptions, total=False):
    """How a plan is read and shown."""

    lock_timeout: float
    mask: Names
    unmask: Names
    all: bool
    parent_names: bool
    report: StrPath | Sequence[StrPath] | None


class RunOptions(PlanOptions, total=False):
    """How the transaction is run."""

    dry_run: bool
    rehearse: bool
    expect: str | None
    cascade: bool
    max_deletes: int | None
    keep_going: bool
    show_sql: bool
    script: StrPath | None
    note: str | None
    user: str | None
    journal_schema: str | None
    confirm: Callable[[Result], bool] | None


class LoadOptions(ReadingOptions, BindingOptions, RunOptions, total=False):
    """For a run that writes rows from files."""

    strict: bool
    create: bool
    no_journal: bool
    archive: StrPath | None
    rejects: StrPath | None


class ApplyOptions(LoadOptions, ActionOptions, total=False):
    """The keywords of `crudsync.apply`."""

    per_file: bool
    again: bool


class SyncOptions(LoadOptions, ListOptions, total=False):
    """The keywords of `crudsync.sync`."""


class DiffOptions(ReadingOptions, BindingOptions, ListOptions, PlanOptions, total=False):
    """The keywords of `crudsync.diff`."""


class UndoOptions(RunOptions, total=False):
    """The keywords of `crudsync.undo`."""


class MergeOptions(ReadingOptions, ActionOptions, OutputOptions, total=False):
    """The keywords of `crudsync.merge`."""
