"""The options of a run. The command line, a job file and the Python API share these names.

To add one, give it a field in `Options`, a key in `keywords.py`, and a parameter in
`cli/api_options.py`.
"""

import datetime
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, get_args

from crudsync.errors import InputError
from crudsync.model.results import Action, Progress, Result, no_progress
from crudsync.options.checks import (
    DATE_WORDS,
    as_names,
    as_pairs,
    check_action_words,
    check_count,
    check_database,
    check_date,
    check_dates,
    check_function,
    check_headers,
    check_name_pairs,
    check_names,
    check_null_words,
    check_number,
    check_path,
    check_paths,
    check_plan_id,
    check_replacements,
    check_run_number,
    check_some_text,
    check_switch,
    check_text,
    check_user_name,
    flag,
    one_of,
    wrong_kind,
)
from crudsync.options.keywords import (
    ApplyOptions,
    DiffOptions,
    MergeOptions,
    Names,
    Pairs,
    StrPath,
    SyncOptions,
    UndoOptions,
)

__all__ = [
    "DATE_WORDS",
    "ApplyOptions",
    "DiffOptions",
    "MergeOptions",
    "Names",
    "Options",
    "Pairs",
    "StrPath",
    "SyncOptions",
    "UndoOptions",
    "as_names",
    "as_pairs",
    "checked",
    "checked_argument",
    "unknown_option",
    "wrong_kind",
]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every option, as the stages read it. A field gives its type, its check and its default."""

    recursive: Annotated[bool, check_switch] = False
    storage_option: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict, repr=False)
    min_age: Annotated[float, check_number] = 0
    date: Annotated[datetime.date | None, check_date] = None
    since: Annotated[datetime.date | None, check_date] = None
    order: Annotated[str | None, one_of("name", "modified")] = None
    sheet: Annotated[Sequence[str], check_names] = ()
    table: Annotated[str | None, check_text] = None
    name: Annotated[str | None, check_text] = None
    """What to call a source that is in memory, and so has no path."""
    action: Annotated[Action | None, one_of(*Action)] = None
    action_column: Annotated[str | None, check_text] = None
    action_word: Annotated[Mapping[str, Action], check_action_words] = field(default_factory=dict)
    hidden: Annotated[str | None, one_of("include", "skip")] = None
    encoding: Annotated[str, check_text] = "utf-8"
    dates: Annotated[str | None, check_dates] = None
    decimal: Annotated[str | None, one_of("point", "comma")] = None
    null_word: Annotated[str | tuple[str, ...], check_null_words] = "NULL"
    """Read it through `null_words`."""
    range: Annotated[str | None, check_some_text] = None
    headers: Annotated[Sequence[str], check_headers] = ()
    skip_last: Annotated[int | None, check_count] = None
    separator: Annotated[str | None, check_some_text] = None
    quote: Annotated[str | None, one_of("none", "double", "backslash")] = None
    trim: Annotated[bool, check_switch] = False
    fill_down: Annotated[Sequence[str], check_names] = ()
    value: Annotated[Mapping[str, Mapping[str, str]], check_replacements] = field(
        default_factory=dict
    )
    progress: Annotated[Progress, check_function] = no_progress

    missing: Annotated[str | None, one_of("delete", "keep")] = None
    missing_set: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict)
    scope: Annotated[Sequence[str], check_names] = ()
    from_db: Annotated[Any, check_database] = field(default=None, repr=False)

    dry_run: Annotated[bool, check_switch] = False
    rehearse: Annotated[bool, check_switch] = False
    expect: Annotated[str | None, check_plan_id] = None
    cascade: Annotated[bool, check_switch] = False
    max_deletes: Annotated[int | None, check_count] = None
    lock_timeout: Annotated[float, check_number] = 30
    show_sql: Annotated[bool, check_switch] = False
    script: Annotated[StrPath | None, check_path] = None
    note: Annotated[str | None, check_text] = None
    user: Annotated[str | None, check_user_name] = None
    journal_schema: Annotated[str | None, check_text] = None
    confirm: Annotated[Callable[[Result], bool] | None, check_function] = None
    """Shown a preview while no lock is held. That plan is applied only if it answers True."""
    mask: Annotated[Sequence[str], check_names] = ()
    unmask: Annotated[Sequence[str], check_names] = ()

    key: Annotated[Sequence[str], check_names] = ()
    map: Annotated[Mapping[str, str], check_name_pairs] = field(default_factory=dict)
    ignore: Annotated[Sequence[str], check_names] = ()
    set: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict)
    blank: Annotated[str, one_of("keep", "null")] = "keep"
    exact_keys: Annotated[bool, check_switch] = False
    round: Annotated[bool, check_switch] = False
    strict: Annotated[bool, check_switch] = False
    keep_going: Annotated[bool, check_switch] = False
    per_file: Annotated[bool, check_switch] = False
    create: Annotated[bool, check_switch] = False
    no_journal: Annotated[bool, check_switch] = False
    again: Annotated[bool, check_switch] = False
    archive: Annotated[StrPath | None, check_path] = None
    rejects: Annotated[StrPath | None, check_path] = None
    report: Annotated[Sequence[StrPath], check_paths] = ()
    overwrite: Annotated[bool, check_switch] = False
    all: Annotated[bool, check_switch] = False
    """No list or value is cut short."""
    parent_names: Annotated[bool, check_switch] = False
    """The result is to have `names`, as the command line shows them."""

    @property
    def wants_workbook(self) -> bool:
        """Whether a report is to give the sheets back, so that their cells must be kept."""
        return any(str(path).lower().endswith(".xlsx") for path in self.report)

    @property
    def null_words(self) -> tuple[str, ...]:
        """The cells that mean NULL."""
        return as_names(self.null_word)

    @cached_property
    def day(self) -> datetime.date:
        """What `{date}` stands for. It stays the same if the command goes on past midnight."""
        return self.date or datetime.date.today()

    @property
    def is_preview(self) -> bool:
        """Whether nothing is to be committed."""
        return self.dry_run or self.rehearse


_MUTUALLY_EXCLUSIVE = (
    ("dry_run", "rehearse"),
    ("per_file", "expect"),
    ("missing", "missing_set"),
    ("script", "rehearse"),
    ("script", "per_file"),
)


def checked(given: Mapping[str, Any], taken: type = ApplyOptions) -> Options:
    """Checks a caller's keywords, and fills in the defaults. None stands for the default.

    `taken` is the command's TypedDict. Any other option would have no effect, and so is refused.
    """
    defaults = Options()
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in Options.__annotations__:
            raise unknown_option(name, taken.__annotations__)
        if value is None:
            continue
        if name not in taken.__annotations__ and value != getattr(defaults, name):
            raise InputError(f"This command does not take {name}.", "Leave it out.")
        values[name] = _check_of(name)(name, value)
    for one, other in _MUTUALLY_EXCLUSIVE:
        if values.get(one) and values.get(other):
            raise InputError(f"{flag(one)} and {flag(other)} cannot be used together.")
    if values.get("script"):
        values["dry_run"] = True
    return Options(**values)


def unknown_option(name: str, taken: Collection[str]) -> InputError:
    """The error for a keyword that a function does not have."""
    from difflib import get_close_matches  # It would slow every start.

    nearest = get_close_matches(name.lower(), taken, n=1)
    hint = f"Did you mean {nearest[0]}?" if nearest else f"It takes {', '.join(sorted(taken))}."
    return InputError(f"There is no option called {name}.", hint)


def _check_of(name: str) -> Callable[[str, object], object]:
    check: Callable[[str, object], object] = get_args(Options.__annotations__[name])[1]
    return check


_OTHER_ARGUMENTS: Mapping[str, Callable[[str, object], object]] = {
    **dict.fromkeys(("out", "directory"), check_path),
    **dict.fromkeys(("tables", "columns"), check_names),
    **dict.fromkeys(("prune", "limit"), check_count),
    **dict.fromkeys(("empty", "sql", "forget", "names"), check_switch),
    "where": check_text,
    "db": check_database,
    "run": check_run_number,
}


def checked_argument(name: str, value: object) -> object:
    """Checks a named parameter of a public function, as the option of its name would be."""
    if name in _OTHER_ARGUMENTS:
        return _OTHER_ARGUMENTS[name](name, value)
    if name in Options.__annotations__:
        return _check_of(name)(name, value)
    return value
