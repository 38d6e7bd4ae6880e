"""The wildcards and dates in a source."""

import datetime
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from crudsync.errors import InputError

_DATE = re.compile(r"\{date(?::([^{}]*))?\}", re.IGNORECASE)
_DATE_PART = re.compile(r"yyyy|yy|mm|dd")
_FIELD = re.compile(r"\{(yyyy|yy|mm|dd)\}")
_RUN = re.compile(r"\{run\}", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(\{(?:yyyy|yy|mm|dd|(?i:run))\})")
_NO_RUN = "none"
_STRFTIME = {"yyyy": "%Y", "yy": "%y", "mm": "%m", "dd": "%d"}
_WILDCARD = re.compile(r"\*+|\?|\[!?[^\]/]+\]")
_TOKEN = re.compile(rf"{_FIELD.pattern}|{_WILDCARD.pattern}|\.\w+$|.", re.DOTALL)


def is_dated(source: str) -> bool:
    """Whether a source has a `{date}` in it."""
    return bool(_DATE.search(source))


def has_wildcard(text: str) -> bool:
    """Whether a path or a name has a *, a ? or a [set] in it."""
    return bool(_WILDCARD.search(text))


def with_fields(source: str) -> str:
    """Rewrite `{date:yyyy/mm}` as the fields `{yyyy}/{mm}`, so that it splits at its slashes."""

    def fields(date: re.Match[str]) -> str:
        layout = "yyyy-mm-dd" if date[1] is None else date[1].lower()
        separators = _DATE_PART.sub("", layout)
        if separators == layout or any(map(str.isalpha, separators)):
            raise InputError(
                f"{date[0]} is not a date layout.",
                "Write it with dd, mm, yy and yyyy, like {date:ddmmyyyy} or {date:yyyy-mm-dd}.",
            )
        return _DATE_PART.sub(r"{\g<0>}", layout)

    return _DATE.sub(fields, source)


def as_typed(name: str, source: str) -> str:
    """Put the dates of a source back into its name, for a message."""
    for date in _DATE.finditer(source):
        fields = with_fields(date[0])
        # On Windows, a name has backslashes for the slashes of a layout.
        start = name.replace("\\", "/").find(fields.replace("\\", "/"))
        if start >= 0:
            name = name[:start] + date[0] + name[start + len(fields) :]
    return name


def on_day(text: str, day: datetime.date | None) -> str:
    """Fill in the date fields for a day."""
    if day is None:
        return text
    return _FIELD.sub(lambda field: day.strftime(_STRFTIME[field[1]]), text)


def with_run(text: str, run: int | None) -> str:
    """An output's path, with `{run}` filled in."""
    return _RUN.sub(str(run or _NO_RUN), text)


def has_placeholder(text: str) -> bool:
    """Whether an output's path has a date field or `{run}` in it."""
    return bool(_PLACEHOLDER.search(text))


def has_run(text: str) -> bool:
    """Whether an output's path has `{run}` in it."""
    return bool(_RUN.search(text))


def lies_in(address: str, output: str) -> bool:
    """Whether an address is that of an output, on any day and for any run, or is below it."""
    return bool(_output_regex(output).match(address))


@lru_cache
def _output_regex(output: str) -> re.Pattern[str]:
    pieces = _PLACEHOLDER.split(output.rstrip("/" + os.sep))
    pieces[::2] = map(re.escape, pieces[::2])  # Text and placeholders alternate.
    pieces[1::2] = [
        rf"(?:\d+|{_NO_RUN})" if has_run(name) else rf"\d{{{len(name) - 2}}}"
        for name in pieces[1::2]
    ]
    flags = re.IGNORECASE if os.name == "nt" else re.NOFLAG
    return re.compile(rf"{''.join(pieces)}(?:[/{re.escape(os.sep)}]|\Z)", flags)


def fixed_folder(path: str) -> str:
    """The folders before the first wildcard or placeholder, with the slash that ends them."""
    folders = path.split("/")[:-1]
    fixed = takewhile(lambda name: not (has_wildcard(name) or has_placeholder(name)), folders)
    return "".join(f"{name}/" for name in fixed)


def distinct_days(text: str, days: Iterable[datetime.date]) -> list[datetime.date]:
    """The first day to give each spelling: a layout without dd stays the same for a month."""
    first: dict[str, datetime.date] = {}
    for day in days:
        first.setdefault(on_day(text, day), day)
    return list(first.values())


@dataclass(frozen=True, slots=True)
class Pattern:
    """A name with wildcards and date fields, on one day."""

    text: str
    day: datetime.date | None

    @property
    def literal(self) -> str:
        """The name with its date filled in, and its wildcards left as they are."""
        return on_day(self.text, self.day)

    def regex(self) -> re.Pattern[str]:
        """A regular expression for the names that match, with a group for each date field."""
        flags = re.IGNORECASE if os.name == "nt" else re.NOFLAG
        return re.compile(_TOKEN.sub(self._token_regex, self.text), flags | re.DOTALL)

    def undated(self, name: str) -> str:
        """A name that matches, with the date fields back in place of their digits."""
        match = self.regex().fullmatch(name)
        if match and self.day:
            fields = _FIELD.findall(self.text)
            for group, field in reversed(list(enumerate(fields, 1))):
                name = f"{name[: match.start(group)]}{{{field}}}{name[match.end(group) :]}"
        return name

    def _token_regex(self, match: re.Match[str]) -> str:
        token = match[0]
        if match[1] and self.day:
            return f"({on_day(token, self.day)})"
        if token.startswith("*"):
            return ".*"
        if token == "?":
            return "."
        if _WILDCARD.fullmatch(token):
            return f"(?:{_one_of(token[1:-1])}|{re.escape(token)})"
        if token.startswith("."):
            return f"(?i:{re.escape(token)})"  # People save .XLSX too.
        return re.escape(token)


def _one_of(members: str) -> str:
    """The inside of `[a-c]` or `[!x]` as a regular expression. A backward range holds nothing."""
    ranges = re.findall(r"(.)(?:-(.))?", members.removeprefix("!"))
    spans = ""
    for first, last in ranges:
        last = last or first
        if first <= last:
            spans += f"{re.escape(first)}-{re.escape(last)}"
    inside = f"[{spans}]" if spans else "(?!)"
    if members.startswith("!"):
        return f"(?!{inside})."
    return inside
