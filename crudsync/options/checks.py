"""A check takes an option's name and a caller's value, and returns the value that is kept."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, SupportsIndex

from crudsync.errors import InputError
from crudsync.model.results import Action

DATE_WORDS = ("dmy", "mdy", "swapped")
"""What --dates takes besides a pattern."""


def as_names(value: object) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def as_pairs(name: str, value: object) -> dict[str, Any]:
    """The `Pairs` given for the option `name`, as a dict."""
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise InputError(f"{flag(name)} takes a dict whose keys are text.")
        return dict(value)
    if not isinstance(value, Iterable):
        raise wrong_kind(name, "a dict, or a list of NAME=VALUE", value)
    pairs = {}
    for pair in as_names(value):
        left, equals, right = pair.partition("=")
        if not left or not equals:
            # The text is not repeated, as it may be a password.
            raise InputError(f"{flag(name)} takes NAME=VALUE.")
        pairs[left] = right
    return pairs


def flag(name: str) -> str:
    """An option as the command line spells it."""
    return "--" + name.replace("_", "-")


def wrong_kind(name: str, wanted: str, value: object, hint: str | None = None) -> InputError:
    """The error for an argument that only Python could give. The value may hold a password."""
    return InputError(f"{name} takes {wanted}, not {type(value).__name__}.", hint)


def check_switch(name: str, value: object) -> bool:
    """True or False."""
    if not isinstance(value, bool):
        raise wrong_kind(name, "True or False", value)
    return value


def check_text(name: str, value: object) -> str:
    """Any text."""
    if not isinstance(value, str):
        raise wrong_kind(name, "text", value)
    return value


def check_user_name(name: str, value: object) -> str:
    """A name that fits the journal."""
    text = check_text(name, value).strip()
    # On SQL Server, the journal's column counts UTF-16 units.
    if not (text.isprintable() and 0 < len(text.encode("utf-16-le")) // 2 <= 256):
        raise InputError("--user takes a name of 1 to 256 printable characters.")
    return text


def check_path(name: str, value: object) -> str:
    """A path, or a URL."""
    path = value.__fspath__() if isinstance(value, PathLike) else value
    if not isinstance(path, str):
        raise wrong_kind(name, "a path, as a str or a Path", value)
    if not path or "\0" in path:
        raise InputError(f"{flag(name)} needs a path.")
    return path


def check_number(name: str, value: object) -> float:
    """A finite number, 0 or more."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise InputError(f"{flag(name)} takes a number, 0 or more.")
    return value


def check_count(name: str, value: object) -> int:
    """A whole number, 0 or more."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex) or value.__index__() < 0:
        raise InputError(f"{flag(name)} takes a whole number, 0 or more.")
    return value.__index__()


def check_function(name: str, value: object) -> object:
    """Anything that can be called."""
    if not callable(value):
        raise wrong_kind(name, "a function", value)
    return value


def check_database(name: str, value: Any) -> object:
    """A URL, a connection string, a path or a blocking Engine."""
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


def check_run_number(name: str, value: object) -> int:
    """A run's number."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_kind(name, "a run's number, such as result.run", value)
    if not 0 <= value.__index__() < 2**31:
        raise InputError(f"There is no run {value}.", "`crudsync history` lists the runs.")
    return value.__index__()


def check_date(name: str, value: object) -> datetime.date:
    """A day, as a date or in ISO 8601."""
    try:
        return datetime.datetime.fromisoformat(str(value)).date()
    except ValueError:
        raise InputError(f"{flag(name)} takes a date like 2027-01-04, not {value!r}.") from None


def check_names(name: str, value: object) -> tuple[str, ...]:
    """One text or several."""
    wanted = "text, or a list of such"
    if isinstance(value, bytes | Mapping) or not isinstance(value, Iterable):
        raise wrong_kind(name, wanted, value)
    names = (value,) if isinstance(value, str) else tuple(value)
    for each in names:
        if not isinstance(each, str):
            raise wrong_kind(name, wanted, each)
    return names


def check_name_pairs(name: str, value: object) -> dict[str, str]:
    """Pairs whose values are text."""
    return {left: check_text(name, right) for left, right in as_pairs(name, value).items()}


def check_paths(name: str, value: object) -> tuple[str, ...]:
    """One path or several."""
    paths = value if isinstance(value, list | tuple) else [value]
    return tuple(check_path(name, path) for path in paths)


def one_of(*choices: str) -> Callable[[str, object], str]:
    """Makes the check for one of these words, in any case."""

    def check(name: str, value: object) -> str:
        for choice in choices:
            if str(value).strip().lower() == choice:
                return choice
        raise InputError(f"{flag(name)} takes one of {', '.join(choices)}, not {value!r}.")

    return check


def check_action_words(name: str, value: object) -> dict[str, str]:
    """Pairs whose values are actions."""
    pairs = as_pairs(name, value).items()
    return {word.strip().upper(): one_of(*Action)(name, action) for word, action in pairs}


def check_some_text(name: str, value: object) -> str:
    """Text that is not empty."""
    if not isinstance(value, str) or not value:
        raise InputError(f"{flag(name)} takes text, not {value!r}.")
    return value


def check_headers(name: str, value: object) -> tuple[str, ...]:
    """Names, which commas may separate."""
    names = check_names(name, value)
    return tuple(header.strip() for listed in names for header in listed.split(","))


def check_null_words(name: str, value: object) -> str | tuple[str, ...]:
    """One word stays a str, which is how the journal's hashes have it."""
    words = tuple(sorted(set(check_names(name, value)))) or ("NULL",)
    return words[0] if len(words) == 1 else words


def check_dates(name: str, value: object) -> str:
    """One of `DATE_WORDS`, or a pattern."""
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


def check_replacements(name: str, value: object) -> dict[str, dict[str, str]]:
    """For each column, the text that replaces each text."""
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


def check_plan_id(name: str, value: object) -> object:
    """Text that is not blank, as it is when a shell variable is unset."""
    if not str(value).strip():
        raise InputError("--expect needs a plan id.")
    return check_text(name, value)
