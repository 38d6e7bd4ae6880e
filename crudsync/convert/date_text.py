"""Dates and times as people write them."""

import re
from datetime import date
from functools import cache
from typing import NamedTuple

from crudsync.convert.cells import UnfitError

# Times are counted in nanoseconds.
SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number for number, name in enumerate(_MONTH_NAMES, 1) for spelling in (name, name[:3])
}
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_THEN_TIME = r"(?:(?:t|,? (?:at )?)(?P<time>\d.*))?"
_DATES = [
    re.compile(f"{_WEEKDAY}{pattern}{_THEN_TIME}", re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<either>[-/.]) ?(?P<month>\d\d?)(?P=either) ?{_YEAR}",
        rf"{_DAY}(?: of |[-/ ])?{_NAME},?[-/ ]?{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<year>\d{{4}})[-/ ]{_NAME}[-/ ]{_DAY}",
        r"(?P<year>(?:19|2\d)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
]
_TIME = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)"
    r"(?:[.,](?P<fraction>\d{1,9})0*)?)?)?(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?P<utc>z|utc|gmt))?"
    r"(?: ?(?P<sign>[-+])(?P<hours>0\d|1[0-5])(?::?(?P<minutes>[0-5]\d))?)?",
    re.ASCII,
)

SHORT_YEARS = range(1950, 2050)
"""What a pattern's two-digit years stand for. It is fixed, so that a file keeps its meaning."""


class Clock(NamedTuple):
    """A time of day, with its offset from UTC if it has one."""

    nanoseconds: int
    """Since midnight."""
    offset: str = ""
    """Like +01:00."""


class WrittenDate(NamedTuple):
    """A date as it was parsed from text, and the text of any time after it."""

    readings: dict[str, date]
    """The real dates that it could be, by order ("dmy", "mdy"), or under "" if none is needed."""
    time: str | None


def parse_date(text: str) -> WrittenDate | None:
    """Parse a date in any of the usual layouts. None if the text is not one."""
    text = _normalised(text)
    for pattern in _DATES:
        match = pattern.fullmatch(text)
        if match:
            break
    else:
        return None
    month = int(match["month"]) if match["month"].isdigit() else _MONTHS.get(match["month"])
    if month is None:
        return None
    if len(match["year"]) == 2:
        raise UnfitError(
            "has a two-digit year, so its century is unknown",
            "Write all 4 digits, or give --dates the pattern, such as dd.mm.yy or mm/dd/yy.",
        )
    year, day = int(match["year"]), int(match["day"])
    if "either" in pattern.groupindex and day != month:  # 03/04/2027 can be read either way.
        dates = {"dmy": _real_date(year, month, day), "mdy": _real_date(year, day, month)}
    else:
        dates = {"": _real_date(year, month, day)}
    return WrittenDate({order: real for order, real in dates.items() if real}, match["time"])


def parse_by_pattern(text: str, pattern: str) -> WrittenDate | None:
    """Parse a date as a pattern like dd.mm.yy says. None if the text has another shape."""
    match = _compiled(pattern).fullmatch(_normalised(text))
    if not match:
        return None
    month = int(match["month"]) if match["month"].isdigit() else _MONTHS.get(match["month"], 0)
    year = int(match["year"])
    if len(match["year"]) == 2:
        year = SHORT_YEARS[(year - SHORT_YEARS.start) % 100]
    real = _real_date(year, month, int(match["day"]))
    return WrittenDate({"": real} if real else {}, match["time"])


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Where no mark divides two numbers, only their widths can.
    is_packed = re.search(r"([dmy])(?!\1)[dmy]", pattern.replace("mmmm", "-").replace("mmm", "-"))
    digits = r"\d\d" if is_packed else r"\d\d?"
    fields = {
        **dict.fromkeys(("d", "dd"), f"(?P<day>{digits})"),
        **dict.fromkeys(("m", "mm"), f"(?P<month>{digits})"),
        **dict.fromkeys(("mmm", "mmmm"), "(?P<month>[a-z]{3,9})"),
        "yy": r"(?P<year>\d\d)",
        "yyyy": r"(?P<year>\d{4})",
    }
    parts = re.findall("d+|m+|y+|.", _normalised(pattern))
    expression = "".join(fields.get(part) or re.escape(part) for part in parts)
    return re.compile(expression + _THEN_TIME, re.ASCII)


def parse_time(text: str) -> Clock | None:
    """Parse a time of day, like 09:30, 9:30:15.25 pm or 09:30+01:00. None if it is not one."""
    match = _TIME.fullmatch(_normalised(text))
    if not match or not (match["minute"] or match["half"]):
        return None
    hour = int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            return None
        hour %= 12
        if match["half"] == "p":
            hour += 12
    time = nanoseconds(hour, match["minute"], match["second"], match["fraction"])
    if time > DAY:
        return None
    offset = "+00:00" if match["utc"] else ""
    if match["sign"]:
        offset = f"{match['sign']}{match['hours']}:{match['minutes'] or '00'}"
    return Clock(time, offset.replace("-00:00", "+00:00"))


def nanoseconds(hours: int, minutes: str | None, seconds: str | None, fraction: str | None) -> int:
    """Add up the parts of a time. `fraction` is the digits after the seconds' point."""
    whole = hours * HOUR + int(minutes or 0) * MINUTE + int(seconds or 0) * SECOND
    return whole + int((fraction or "").ljust(9, "0"))


def clock_text(time: int) -> str:
    """Print nanoseconds since midnight like 09:30:00.25."""
    text = f"{time // HOUR:02}:{time // MINUTE % 60:02}:{time // SECOND % 60:02}"
    if time % SECOND:
        text += f".{time % SECOND:09}".rstrip("0")
    return text


def _normalised(text: str) -> str:
    return " ".join(text.lower().split())


def _real_date(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None
