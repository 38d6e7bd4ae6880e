"""Converters for dates, times, timestamps and intervals."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from crudsync.convert.cells import UnfitError, out_of_range
from crudsync.convert.conventions import Conventions
from crudsync.convert.date_text import (
    DAY,
    HOUR,
    MINUTE,
    SECOND,
    Clock,
    WrittenDate,
    clock_text,
    nanoseconds,
    parse_date,
    parse_time,
)
from crudsync.convert.number_text import readings
from crudsync.model.sheets import FIRST_WORKBOOK_DATE, Cell, Origin
from crudsync.model.values import Value, ValueType

_ROUND = "Use --round to round it."
_ELAPSED = re.compile(r"([-+]?)(\d{1,12}):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9})0*)?)?", re.ASCII)
_ISO_DURATION = re.compile(
    r"(-?)P(?=.)(?:(-?\d{1,12})D)?"
    r"(?:T(?=.)(?:(-?\d{1,12})H)?(?:(-?\d{1,12})M)?(?:(-?\d{1,15}(?:\.\d{1,9})?)S)?)?",
    re.ASCII,
)


def to_date(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a date column."""
    if not target.finite and _is_infinity(cell):
        return str(cell).strip().lower()
    day, clock = moment_of(cell, conventions)
    _check_zone(clock, target)
    if clock.nanoseconds and not conventions.round:
        raise UnfitError(
            f"has a time of day, which {target.name} does not hold", "Use --round to drop it."
        )
    return _bounded(day.isoformat(), target)


def to_timestamp(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a timestamp column, with its offset if it has one."""
    if not target.finite and _is_infinity(cell):
        return str(cell).strip().lower()
    day, clock = moment_of(cell, conventions)
    _check_zone(clock, target)
    stored = _round_to_column(clock.nanoseconds, target, conventions)
    if stored == DAY:
        if clock.nanoseconds != DAY and not conventions.round:
            raise UnfitError(f"would become the next day in {target.name}", _ROUND)
        if day == date.max:
            raise out_of_range(target)
        day, stored = day + timedelta(days=1), 0
    return _bounded(f"{day} {clock_text(stored)}", target) + clock.offset


def to_time(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a time-of-day column."""
    clock = None
    if isinstance(cell, str):
        clock = parse_time(cell)
    elif isinstance(cell, time):
        clock = clock_of(cell)
    elif isinstance(cell, timedelta) and 0 <= _in_nanoseconds(cell) <= DAY:
        clock = Clock(_in_nanoseconds(cell))
    if clock is None:
        raise UnfitError("is not a time of day", "Write it like 09:30:00.")
    _check_zone(clock, target)
    stored = _round_to_column(clock.nanoseconds, target, conventions)
    if stored == DAY and target.maximum is None:
        raise out_of_range(target)
    return _bounded(clock_text(stored), target) + clock.offset


def to_interval(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for an interval column, or for MySQL's TIME, which has a `maximum`."""
    span = _parse_interval(cell)
    if span is None:
        text = cell.strip() if isinstance(cell, str) else ""
        if text and text.isprintable() and target.maximum is None and not readings(text):
            return text  # "1 day", "P1M": the server reads these.
        raise UnfitError("is not a length of time with its units", "Write it like 1:30:00.")
    days, rest = span
    sign = -1 if rest < 0 else 1
    rest = sign * _round_to_column(abs(rest), target, conventions)
    if target.maximum is None:
        return _iso_duration(days, rest)
    total = days * DAY + rest
    _, longest = _parse_interval(str(target.maximum)) or (0, 0)
    if abs(total) > longest:
        raise out_of_range(target)
    return _elapsed_text(total)


def iso_text(cell: date | time | timedelta, conventions: Conventions) -> str:
    """The ISO 8601 text of a date or time cell, for a column of text."""
    if isinstance(cell, timedelta):
        return _elapsed_text(_in_nanoseconds(cell))
    if isinstance(cell, time):
        clock = clock_of(cell)
        return clock_text(clock.nanoseconds) + clock.offset
    day, clock = moment_of(cell, conventions)
    if isinstance(cell, datetime):
        return f"{day} {clock_text(clock.nanoseconds)}{clock.offset}"
    return day.isoformat()


def moment_of(cell: Cell, conventions: Conventions) -> tuple[date, Clock]:
    """The day and the time of day that a cell gives."""
    written = conventions.patterned_date(cell)
    if written:
        return _written_moment(written, conventions)
    if isinstance(cell, str):
        return _parse_moment(cell, conventions)
    if isinstance(cell, date):
        day = date(cell.year, cell.month, cell.day)
        if conventions.origin is Origin.WORKBOOK and day < FIRST_WORKBOOK_DATE:
            raise UnfitError(
                "is before March 1900, where a workbook's dates cannot be trusted",
                "Format the cell as Text and write it like 1899-12-31.",
            )
        if isinstance(cell, datetime):
            return day, clock_of(cell)
        return day, Clock(0)
    if isinstance(cell, time | timedelta):
        raise UnfitError("is a time without a date", "Write it like 2027-01-04 09:30.")
    if isinstance(cell, bool | bytes):
        raise UnfitError("is not a date")
    raise _number_for_date()


def clock_of(cell: datetime | time) -> Clock:
    """The time of day of a Python time or datetime."""
    seconds = (cell.hour * 60 + cell.minute) * 60 + cell.second
    since_midnight = seconds * SECOND + cell.microsecond * 1000
    offset = cell.utcoffset()
    if offset is None:
        return Clock(since_midnight)
    if _in_nanoseconds(offset) % MINUTE:
        raise UnfitError("has an offset that is not in whole minutes", "Give the time in UTC.")
    sign = "-" if _in_nanoseconds(offset) < 0 else "+"
    return Clock(since_midnight, sign + clock_text(abs(_in_nanoseconds(offset)))[:5])


def _parse_moment(text: str, conventions: Conventions) -> tuple[date, Clock]:
    try:
        written = parse_date(text)
    except UnfitError:
        if not conventions.date_pattern:
            raise
        written = None
    if written:
        return _written_moment(written, conventions)
    if conventions.date_pattern:
        reason = f"is not a date like {conventions.date_pattern}"
        raise UnfitError(reason, "Check the cell, and --dates.")
    raise _number_for_date() if readings(text) else _not_a_date()


def _written_moment(written: WrittenDate, conventions: Conventions) -> tuple[date, Clock]:
    clock = parse_time(written.time) if written.time else Clock(0)
    if clock is None:
        raise _not_a_date()
    if not written.readings:
        raise UnfitError("is not a day in the calendar")
    if len(written.readings) == 2:
        order = conventions.date_order()
    else:
        [order] = written.readings
    if order and conventions.dates not in (None, order):
        raise UnfitError(
            f"is not a date in the order {conventions.dates}", "Check the cell, and --dates."
        )
    return written.readings[order], clock


def _not_a_date() -> UnfitError:
    return UnfitError("is not a date", "Write it like 2027-01-04 or 2027-01-04 09:30.")


def _number_for_date() -> UnfitError:
    return UnfitError(
        "is a number, not a date", "Format the cell as a date, or write it like 2027-01-04."
    )


def _is_infinity(cell: Cell) -> bool:
    """Whether a cell names one of PostgreSQL's dates before and after all others."""
    return isinstance(cell, str) and cell.strip().lower() in ("infinity", "-infinity")


def _check_zone(clock: Clock, target: ValueType) -> None:
    if clock.offset and target.zoned is False:
        raise UnfitError(
            f"has a time zone, which {target.name} does not hold",
            "Write the time as it should be stored, without an offset.",
        )


def _round_to_column(moment: int, target: ValueType, conventions: Conventions) -> int:
    """Round nanoseconds to the column's precision. Losing any is an error, without --round."""
    if target.tick == "minute":
        step = MINUTE
    elif target.tick == "1/300":
        step = SECOND // 1000
    elif target.scale is None:
        step = 1
    else:
        step = 10 ** (9 - min(target.scale, 9))
    if moment % step and not conventions.round:
        finer = "seconds" if step == MINUTE else "finer fractions of a second"
        raise UnfitError(f"has {finer}, which {target.name} does not hold", _ROUND)
    if target.tick == "1/300":  # SQL Server's datetime, whose milliseconds end in 0, 3 or 7.
        ticks = (moment * 300 + SECOND // 2) // SECOND
        return (ticks * 10 + 1) // 3 * step
    return (moment + step // 2) // step * step


def within(text: str, target: ValueType) -> bool:
    """Whether an ISO date or time is within the column's bounds. They sort as their texts do."""
    return str(target.minimum or "") <= text <= str(target.maximum or text)


def _bounded(text: str, target: ValueType) -> str:
    if not within(text, target):
        raise out_of_range(target)
    return text


def _in_nanoseconds(span: timedelta) -> int:
    return span // timedelta(microseconds=1) * 1000


def _parse_interval(cell: Cell) -> tuple[int, int] | None:
    """Days and nanoseconds. They stay apart, as a day is not always 24 hours to PostgreSQL."""
    if isinstance(cell, timedelta):
        return 0, _in_nanoseconds(cell)
    if isinstance(cell, time) and cell.tzinfo is None:
        return 0, clock_of(cell).nanoseconds
    if not isinstance(cell, str):
        return None
    match = _ELAPSED.fullmatch(cell.strip())
    if match:
        length = nanoseconds(int(match[2]), match[3], match[4], match[5])
        sign = -1 if match[1] == "-" else 1
        return 0, sign * length
    match = _ISO_DURATION.fullmatch(cell.strip().upper())
    if match:
        sign = -1 if match[1] else 1
        days, hours, minutes = (int(part or 0) for part in match.group(2, 3, 4))
        seconds = int(Decimal(match[5] or 0) * SECOND)
        return sign * days, sign * (hours * HOUR + minutes * MINUTE + seconds)
    return None


def _elapsed_text(length: int) -> str:
    sign = "-" if length < 0 else ""
    return sign + clock_text(abs(length))


def _iso_duration(days: int, rest: int) -> str:
    """An ISO 8601 duration as PostgreSQL writes it, with a sign on each part."""
    sign = "-" if rest < 0 else ""
    parts = zip(map(Decimal, clock_text(abs(rest)).split(":")), "HMS")
    clock = "".join(f"{sign}{amount:f}{unit}" for amount, unit in parts if amount)
    if not days:
        return f"PT{clock or '0S'}"
    return f"P{days}DT{clock}" if clock else f"P{days}D"
