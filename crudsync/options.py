"""The options of a run. The command line, a job file and the Python API share these names.

To add one, give it a field in `Options`, a key in the TypedDict of the commands that take it, and
a parameter in `cli/api_options.py`.
"""

import datetime
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Annotated, Any, Literal, SupportsIndex, TypedDict, get_args

from crudsync.errors import InputError
from crudsync.model.results import Action, Progress, Result, no_progress

type StrPath = str | PathLike[str]
type Names = str | Sequence[str]
type Pairs = str | Sequence[str] | Mapping[str, Any]
"""A mapping, or NAME=VALUE strings."""
type Replacements = str | Sequence[str] | Mapping[str, Mapping[Any, Any]]
"""COLUMN:FROM=TO strings, or a mapping like {"status": {"Active": 1}}."""

DATE_WORDS = ("dmy", "mdy", "swapped")
"""What --dates takes besides a pattern."""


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
    name: str | None
    action: str | None
    action_column: str | None
    action_word: Pairs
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
    progress: Progress


class MergeOptions(FileOptions, total=False):
    """The keywords of `crudsync.merge`."""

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
    script: StrPath | None
    note: str | None
    user: str | None
    journal_schema: str | None
    confirm: Callable[[Result], bool] | None
    mask: Names
    unmask: Names
    all: bool
    parent_names: bool


class UndoOptions(RunOptions, total=False):
    """The keywords of `crudsync.undo`."""

    keep_going: bool
    progress: Progress


class ApplyOptions(FileOptions, RunOptions, total=False):
    """The keywords of `crudsync.apply`."""

    key: Names
    map: Pairs
    ignore: Names
    set: Pairs
    blank: Literal["keep", "null"]
    exact_keys: bool
    round: bool
    strict: bool
    keep_going: bool
    per_file: bool
    create: bool
    no_journal: bool
    again: bool
    archive: StrPath | None
    rejects: StrPath | None
    report: StrPath | Sequence[StrPath] | None
    overwrite: bool


class ListOptions(TypedDict, total=False):
    """What a complete list is the whole truth about, and where it comes from."""

    missing: Literal["delete", "keep"] | None
    missing_set: Pairs
    scope: Names
    from_db: object


class SyncOptions(ApplyOptions, ListOptions, total=False):
    """The keywords of `crudsync.sync`, but for those in `NOT_FOR_LISTS`."""


class DiffOptions(FileOptions, ListOptions, total=False):
    """The keywords of `crudsync.diff`, but for those in `NOT_FOR_LISTS`."""

    key: Names
    map: Pairs
    ignore: Names
    set: Pairs
    blank: Literal["keep", "null"]
    exact_keys: bool
    round: bool
    lock_timeout: float
    mask: Names
    unmask: Names
    all: bool
    parent_names: bool
    report: StrPath | Sequence[StrPath] | None
    overwrite: bool


NOT_FOR_LISTS = {
    **dict.fromkeys(("action", "action_column", "action_word"), "A list has no actions."),
    **dict.fromkeys(("per_file", "order"), "All the files for one table are one list."),
    "again": "A list is never skipped as already applied.",
}


def as_names(value: object) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def as_pairs(name: str, value: object) -> dict[str, Any]:
    """The `Pairs` given for the option `name`, as a dict."""
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InputError(f"{_flag(name)} takes a dict whose keys are text.")
        return dict(value)
    if not isinstance(value, Iterable):
        raise wrong_kind(name, "a dict, or a list of NAME=VALUE", value)
    pairs = {}
    for pair in as_names(value):
        left, equals, right = pair.partition("=")
        if not left or not equals:
            # The text is not repeated, as it may be a password.
            raise InputError(f"{_flag(name)} takes NAME=VALUE.")
        pairs[left] = right
    return pairs


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def wrong_kind(name: str, wanted: str, value: object, hint: str | None = None) -> InputError:
    """The error for an argument that only Python could give. The value may hold a password."""
    return InputError(f"{name} takes {wanted}, not {type(value).__name__}.", hint)


# A check takes an option's name and the caller's value, and returns the value that `Options` keeps.


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_kind(name, "True or False", value)
    return value


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_kind(name, "text", value)
    return value


def _user_name(name: str, value: object) -> str:
    text = _text(name, value).strip()
    # On SQL Server, the journal's column counts UTF-16 units.
    if not (text.isprintable() and 0 < len(text.encode("utf-16-le")) // 2 <= 256):
        raise InputError("--user takes a name of 1 to 256 printable characters.")
    return text


def _path(name: str, value: object) -> str:
    path = value.__fspath__() if isinstance(value, PathLike) else value
    if not isinstance(path, str):
        raise wrong_kind(name, "a path, as a str or a Path", value)
    if not path or "\0" in path:
        raise InputError(f"{_flag(name)} needs a path.")
    return path


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{_flag(name)} takes a number, 0 or more.")
    return value


def _count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or value.__index__() < 0:
        raise InputError(f"{_flag(name)} takes a whole number, 0 or more.")
    return value.__index__()


def _function(name: str, value: object) -> object:
    if not callable(value):
        raise wrong_kind(name, "a function", value)
    return value


def _database(name: str, value: Any) -> object:
    path = value.__fspath__() if isinstance(value, PathLike) else value
    is_async = getattr(getattr(value, "dialect", None), "is_async", False)
    if isinstance(path, str) or (hasattr(value, "raw_connection") and not is_async):
        return value
    hint = None
    if is_async:
        hint = "Pass an Engine that has a blocking driver, and call crudsync in a thread."
    elif hasattr(value, "render_as_string"):
        hint = "Pass create_engine(url)."
    elif hasattr(value, "commit"):
        hint = "crudsync runs its own transactions, so pass the Engine or the URL."
    wanted = "a URL, a connection string, the path of a SQLite file or a SQLAlchemy Engine"
    raise wrong_kind(name, wanted, value, hint)


def _run(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_kind(name, "a run's number, such as result.run", value)
    if not 0 <= value.__index__() < 2**31:
        raise InputError(f"There is no run {value}.", "`crudsync history` lists the runs.")
    return value.__index__()


def _date(name: str, value: object) -> datetime.date:
    try:
        return datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise InputError(f"{_flag(name)} takes a date like 2027-01-04, not {value!r}.") from None


def _names(name: str, value: object) -> tuple[str, ...]:
    wanted = "text, or a list of such"
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise wrong_kind(name, wanted, value)
    names = (value,) if isinstance(value, str) else tuple(value)
    for each in names:
        if not isinstance(each, str):
            raise wrong_kind(name, wanted, each)
    return names


def _name_pairs(name: str, value: object) -> dict[str, str]:
    return {left: _text(name, right) for left, right in as_pairs(name, value).items()}


def _paths(name: str, value: object) -> tuple[StrPath, ...]:
    paths = value if isinstance(value, list | tuple) else [value]
    return tuple(_path(name, path) for path in paths)


def _one_of(*choices: str) -> Callable[[str, object], str]:
    def check(name: str, value: object) -> str:
        for choice in choices:
            if str(value).strip().lower() == choice:
                return choice
        raise InputError(f"{_flag(name)} takes one of {', '.join(choices)}, not {value!r}.")

    return check


def _action_words(name: str, value: object) -> dict[str, str]:
    pairs = as_pairs(name, value).items()
    return {word.strip().upper(): _one_of(*Action)(name, action) for word, action in pairs}


def _some_text(name: str, value: object) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"{_flag(name)} takes text, not {value!r}.")
    return value


def _headers(name: str, value: object) -> tuple[str, ...]:
    names = _names(name, value)
    return tuple(header.strip() for listed in names for header in listed.split(","))


def _null_words(name: str, value: object) -> str | tuple[str, ...]:
    """One word stays a str, which is how the journal's hashes have it."""
    words = tuple(sorted(set(_names(name, value)))) or ("NULL",)
    return words[0] if len(words) == 1 else words


def _dates(name: str, value: object) -> str:
    text = str(value).strip().lower()
    if text in DATE_WORDS:
        return text
    parts = re.findall(r"d+|m+|y+|[a-z0-9]", text)
    is_pattern = sorted(part[0] for part in parts) == ["d", "m", "y"]
    if not is_pattern or not all(re.fullmatch("dd?|m{1,4}|yy|yyyy", part) for part in parts):
        raise InputError(
            f"--dates takes dmy, mdy, swapped or a pattern like dd.mm.yy, not {value!r}.",
            "A pattern has dd, mm or mmm, and yy or yyyy. A time after the date needs none.",
        )
    if re.fullmatch("yyyy-dd?-mm?", text):
        raise InputError(f"--dates {text} could not be told from ISO dates, which are yyyy-mm-dd.")
    return text


def _replacements(name: str, value: object) -> dict[str, dict[str, str]]:
    triples: list[tuple[object, object, object]] = []
    wrong = InputError("--value takes COLUMN:FROM=TO, as in status:Active=1.")
    if isinstance(value, Mapping):
        for column, pairs in value.items():
            if not isinstance(pairs, Mapping):
                raise wrong
            triples += [(column, old, new) for old, new in pairs.items()]
    else:
        for text in as_names(value):
            match = re.fullmatch(r"([^:]+):(.*)=(.*)", text, re.DOTALL)
            if not match:
                raise wrong
            triples.append((match[1], match[2], match[3]))
    by_column: dict[str, dict[str, str]] = {}
    for triple in triples:
        header, before, after = map(_as_cell_text, triple)
        if by_column.setdefault(header, {}).setdefault(before, after) != after:
            raise InputError(f"--value gives {header}:{before} two meanings.")
    return by_column


def _as_cell_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return "" if value is None else str(value)


def _plan_id(name: str, value: object) -> object:
    if not str(value).strip():
        raise InputError("--expect needs a plan id.")
    return _text(name, value)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Every option, as the stages read it. A field gives its type, its check and its default."""

    recursive: Annotated[bool, _switch] = False
    storage_option: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict, repr=False)
    min_age: Annotated[float, _number] = 0
    date: Annotated[datetime.date | None, _date] = None
    since: Annotated[datetime.date | None, _date] = None
    order: Annotated[str | None, _one_of("name", "modified")] = None
    sheet: Annotated[Sequence[str], _names] = ()
    table: Annotated[str | None, _text] = None
    name: Annotated[str | None, _text] = None
    """What to call a source that is in memory, and so has no path."""
    action: Annotated[Action | None, _one_of(*Action)] = None
    action_column: Annotated[str | None, _text] = None
    action_word: Annotated[Mapping[str, Action], _action_words] = field(default_factory=dict)
    hidden: Annotated[str | None, _one_of("include", "skip")] = None
    encoding: Annotated[str, _text] = "utf-8"
    dates: Annotated[str | None, _dates] = None
    decimal: Annotated[str | None, _one_of("point", "comma")] = None
    null_word: Annotated[str | tuple[str, ...], _null_words] = "NULL"
    """Read it through `null_words`."""
    range: Annotated[str | None, _some_text] = None
    headers: Annotated[Sequence[str], _headers] = ()
    skip_last: Annotated[int | None, _count] = None
    separator: Annotated[str | None, _some_text] = None
    quote: Annotated[str | None, _one_of("none", "double", "backslash")] = None
    trim: Annotated[bool, _switch] = False
    fill_down: Annotated[Sequence[str], _names] = ()
    value: Annotated[Mapping[str, Mapping[str, str]], _replacements] = field(default_factory=dict)
    progress: Annotated[Progress, _function] = no_progress

    missing: Annotated[str | None, _one_of("delete", "keep")] = None
    missing_set: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict)
    scope: Annotated[Sequence[str], _names] = ()
    from_db: Annotated[Any, _database] = field(default=None, repr=False)

    dry_run: Annotated[bool, _switch] = False
    rehearse: Annotated[bool, _switch] = False
    expect: Annotated[str | None, _plan_id] = None
    cascade: Annotated[bool, _switch] = False
    max_deletes: Annotated[int | None, _count] = None
    lock_timeout: Annotated[float, _number] = 30
    show_sql: Annotated[bool, _switch] = False
    script: Annotated[StrPath | None, _path] = None
    note: Annotated[str | None, _text] = None
    user: Annotated[str | None, _user_name] = None
    journal_schema: Annotated[str | None, _text] = None
    confirm: Annotated[Callable[[Result], bool] | None, _function] = None
    """Shown a preview while no lock is held. That plan is applied only if it answers True."""
    mask: Annotated[Sequence[str], _names] = ()
    unmask: Annotated[Sequence[str], _names] = ()

    key: Annotated[Sequence[str], _names] = ()
    map: Annotated[Mapping[str, str], _name_pairs] = field(default_factory=dict)
    ignore: Annotated[Sequence[str], _names] = ()
    set: Annotated[Mapping[str, Any], as_pairs] = field(default_factory=dict)
    blank: Annotated[str, _one_of("keep", "null")] = "keep"
    exact_keys: Annotated[bool, _switch] = False
    round: Annotated[bool, _switch] = False
    strict: Annotated[bool, _switch] = False
    keep_going: Annotated[bool, _switch] = False
    per_file: Annotated[bool, _switch] = False
    create: Annotated[bool, _switch] = False
    no_journal: Annotated[bool, _switch] = False
    again: Annotated[bool, _switch] = False
    archive: Annotated[StrPath | None, _path] = None
    rejects: Annotated[StrPath | None, _path] = None
    report: Annotated[Sequence[StrPath], _paths] = ()
    overwrite: Annotated[bool, _switch] = False
    all: Annotated[bool, _switch] = False
    """No list or value is cut short."""
    parent_names: Annotated[bool, _switch] = False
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
            raise InputError(f"{_flag(one)} and {_flag(other)} cannot be used together.")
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
    **dict.fromkeys(("out", "directory"), _path),
    **dict.fromkeys(("tables", "columns"), _names),
    **dict.fromkeys(("prune", "limit"), _count),
    **dict.fromkeys(("empty", "sql", "forget"), _switch),
    "where": _text,
    "db": _database,
    "run": _run,
}


def checked_argument(name: str, value: object) -> object:
    """Checks a named parameter of a public function, as the option of its name would be."""
    if name in _OTHER_ARGUMENTS:
        return _OTHER_ARGUMENTS[name](name, value)
    if name in Options.__annotations__:
        return _check_of(name)(name, value)
    return value
