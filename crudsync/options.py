"""The options of a run. The command line, a job file and the Python API share these names."""

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from crudsync.errors import InputError
from crudsync.model.results import Action, Progress, Result, no_progress

StrPath: TypeAlias = str | PathLike[str]
Names: TypeAlias = str | Sequence[str]
Pairs: TypeAlias = str | Sequence[str] | Mapping[str, Any]
"""A mapping, or NAME=VALUE strings."""


class FileOptions(TypedDict, total=False):
    """Which files, and how to find the rows in them."""

    recursive: bool
    storage_option: Pairs
    min_age: float
    date: datetime.date | str | None
    since: datetime.date | str | None
    order: Literal["name", "modified"] | None
    sheet: Names
    table: str | None
    action: str | None
    action_column: str | None
    action_word: Pairs
    hidden: Literal["include", "skip"] | None
    encoding: str
    dates: Literal["dmy", "mdy"] | None
    decimal: Literal["point", "comma"] | None
    progress: Progress


class MergeOptions(FileOptions, total=False):
    overwrite: bool


class RunOptions(TypedDict, total=False):
    """How the transaction is run."""

    dry_run: bool
    rehearse: bool
    expect: str | None
    cascade: bool
    max_deletes: int | None
    lock_timeout: float
    show_sql: bool
    note: str | None
    journal_schema: str | None
    confirm: Callable[[Result], bool] | None


class UndoOptions(RunOptions, total=False):
    progress: Progress


class ApplyOptions(FileOptions, RunOptions, total=False):
    key: Names
    map: Pairs
    ignore: Names
    set: Pairs
    blank: Literal["keep", "null"]
    null_word: str
    round: bool
    strict: bool
    keep_going: bool
    per_file: bool
    create: bool
    no_journal: bool
    again: bool
    report: StrPath | None
    overwrite: bool


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every option, checked and with its default."""

    recursive: bool = False
    storage_option: Mapping[str, Any] = field(default_factory=dict, repr=False)
    min_age: float = 0
    date: datetime.date | None = None
    since: datetime.date | None = None
    order: str | None = None
    sheet: Sequence[str] = ()
    table: str | None = None
    action: Action | None = None
    action_column: str | None = None
    action_word: Mapping[str, Action] = field(default_factory=dict)
    hidden: str | None = None
    encoding: str = "utf-8"
    dates: str | None = None
    decimal: str | None = None
    progress: Progress = no_progress

    dry_run: bool = False
    rehearse: bool = False
    expect: str | None = None
    cascade: bool = False
    max_deletes: int | None = None
    lock_timeout: float = 30
    show_sql: bool = False
    note: str | None = None
    journal_schema: str | None = None
    confirm: Callable[[Result], bool] | None = None
    """Shown a preview while no lock is held. That plan is applied only if it answers True."""

    key: Sequence[str] = ()
    map: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    set: Mapping[str, Any] = field(default_factory=dict)
    blank: str = "keep"
    null_word: str = "NULL"
    round: bool = False
    strict: bool = False
    keep_going: bool = False
    per_file: bool = False
    create: bool = False
    no_journal: bool = False
    again: bool = False
    report: StrPath | None = None
    overwrite: bool = False


_CHOICES = {
    "order": ("name", "modified"),
    "action": tuple(Action),
    "hidden": ("include", "skip"),
    "dates": ("dmy", "mdy"),
    "decimal": ("point", "comma"),
    "blank": ("keep", "null"),
}
_CLASHES = (("dry_run", "rehearse"), ("per_file", "expect"))


def checked(given: Mapping[str, Any], taken: type = ApplyOptions) -> Options:
    """Options as a caller gave them, in the one form that the stages read.

    `taken` lists those of the command. Any other would be passed over, and so is refused.
    """
    defaults = Options()
    known = {option.name for option in fields(Options)}
    if unknown := sorted(given.keys() - known):
        raise InputError(f"There is no option called {unknown[0]}.")
    for name in sorted(given.keys() - taken.__annotations__.keys()):
        if given[name] not in (None, getattr(defaults, name)):
            raise InputError(f"This command does not take {name}.", "Leave it out.")
    options = Options(
        **{
            name: _checked(name, value, getattr(defaults, name))
            for name, value in given.items()
            if value is not None
        }
    )
    for one, other in _CLASHES:
        if getattr(options, one) and getattr(options, other):
            raise InputError(f"{_flag(one)} and {_flag(other)} cannot be used together.")
    return options


def _checked(name: str, value: Any, default: object) -> Any:
    if name in _CHOICES:
        return _choice(name, value, _CHOICES[name])
    if name in ("date", "since"):
        return _date(name, value)
    if name == "expect" and not str(value).strip():
        raise InputError("--expect needs a plan id.")
    if name == "action_word":
        words = _pairs(name, value).items()
        return {word.strip().upper(): _choice(name, to, tuple(Action)) for word, to in words}
    if name in ("min_age", "lock_timeout", "max_deletes"):
        if not isinstance(value, int | float) or not value >= 0:
            raise InputError(f"{_flag(name)} takes a number, 0 or more.")
        return value
    if isinstance(default, dict):
        return _pairs(name, value)
    if isinstance(default, tuple):
        return as_names(value)
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"{_flag(name)} is true or false, not {value!r}.")
    if name not in ("progress", "confirm") and not isinstance(value, bool | str | PathLike):
        raise InputError(f"{_flag(name)} takes text, not {value!r}.")
    return value


def _choice(name: str, value: object, choices: Sequence[str]) -> str:
    for choice in choices:
        if str(value).strip().lower() == choice:
            return choice
    raise InputError(f"{_flag(name)} takes one of {', '.join(choices)}, not {value!r}.")


def _date(name: str, value: object) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise InputError(f"{_flag(name)} takes a date like 2027-01-04, not {value!r}.") from None


def as_names(value: object) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, value)) if several else (str(value),)  # type: ignore[call-overload]


def _pairs(name: str, value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    pairs = [pair.partition("=") for pair in as_names(value)]
    if not all(left and equals for left, equals, _ in pairs):
        # The text is not repeated, as it may be a password.
        raise InputError(f"{_flag(name)} takes NAME=VALUE.")
    return {left: right for left, _, right in pairs}


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
