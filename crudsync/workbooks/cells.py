"""The cell that a value gets in a workbook, chosen so that Excel cannot damage it.

`exported_cells` is part of the stored format: a workbook's edits are found by comparing its cells
with what that function gives for the exported values.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from crudsync.model.sheets import (
    EXCEL_DIGITS,
    FIRST_WORKBOOK_DATE,
    BadCell,
    Cell,
    Origin,
    as_excel_shows,
)
from crudsync.model.values import Kind, Value, plain

MAX_TEXT = 32_767
PLACEHOLDER = "[crudsync: this value does not fit in a cell]"
TOO_MANY_DIGITS = 10**EXCEL_DIGITS
"""The first number with more digits than a workbook keeps."""

_TOO_SMALL = 1e-300
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TIME = r"([01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(\.[0-9]{1,3})?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_OVERLAPPING_ESCAPES = re.compile("(_x[0-9A-Fa-f]{4}){2}_")  # LibreOffice garbles these on saving.
_SURROGATE = re.compile("[\ud800-\udfff]")
# It leaves out -5, +44 (0)20 7946 0000 and @name, which can do no harm.
_FORMULA = re.compile(r"\s*(?:=.|[-+@].*(?:[A-Za-z][\w.]*\(|\|.*!))", re.DOTALL)

type _Converters = Mapping[type, Callable[[Any], Cell]]


def exported_cells(values: Sequence[Value], kind: Kind) -> list[Cell]:
    """The cells for a database column's values.

    `kind` only says how to read text, as SQLite lets any column hold any type.
    """
    converters: _Converters = {
        str: _TEXT_BY_KIND.get(kind, _text_or_placeholder),
        int: _integer,
        float: _float,
        bytes: lambda value: _text_or_placeholder(exact_text(value)),
    }
    return _convert(values, converters)


def copied_cells(cells: Sequence[Cell], origin: Origin) -> list[Cell]:
    """Cells that mean in a workbook what these mean in a file of that origin."""
    return _convert(cells, _FROM_WORKBOOK if origin is Origin.WORKBOOK else _FROM_EXACT)


def is_formula(text: str) -> bool:
    """Whether Excel would run this text, on opening a CSV file that has it."""
    return _FORMULA.match(text) is not None


def exact_text(cell: Cell) -> str:
    """Text that reads as the same value."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return _NOT_FINITE.get(text, text)
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    if isinstance(cell, timedelta):
        sign = "-" if cell < timedelta() else ""
        seconds, fraction = divmod(abs(cell), timedelta(seconds=1))
        number = f"{seconds}.{fraction.microseconds:06}".rstrip("0").rstrip(".")
        return f"{sign}PT{number}S"
    if isinstance(cell, bytes):
        return str(plain(cell))
    return str(cell)


def fits_in_cell(text: str) -> bool:
    """Whether the text is valid Unicode, and within Excel's limit, which counts UTF-16 units."""
    if text.isascii():
        return len(text) <= MAX_TEXT
    return not _SURROGATE.search(text) and len(text.encode("utf-16-le")) <= 2 * MAX_TEXT


def _convert(cells: Sequence[Cell], converters: _Converters) -> list[Cell]:
    return [converters[type(cell)](cell) if type(cell) in converters else cell for cell in cells]


def _text_or_placeholder(text: str) -> Cell:
    if not fits_in_cell(text) or ("_x" in text and _OVERLAPPING_ESCAPES.search(text)):
        return PLACEHOLDER
    return text or None


def _text_or_error(text: str) -> Cell:
    if not fits_in_cell(text):
        return BadCell("#VALUE!", f"A workbook's cell holds at most {MAX_TEXT:,} characters.")
    return text or None


def _integer(number: int) -> Cell:
    return number if abs(number) < TOO_MANY_DIGITS else str(number)


def _float(number: float) -> Cell:
    in_range = number == 0 or _TOO_SMALL < abs(number) < TOO_MANY_DIGITS
    if in_range and as_excel_shows(number) == number:
        return number
    return exact_text(number)


def _decimal(text: str) -> Cell:
    if _DECIMAL.fullmatch(text):
        if len(text) <= EXCEL_DIGITS:
            return float(text)
        number = _float(float(text))
        if isinstance(number, float) and Decimal(repr(number)) == Decimal(text):
            return number
    return _text_or_placeholder(text)


def _date_or_time(value: date | time) -> Cell:
    if isinstance(value, date) and value.toordinal() < FIRST_WORKBOOK_DATE.toordinal():
        return str(value)
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond % 1000):
        return str(value)
    return value


def _iso_reader(pattern: str, parse: Callable[[str], date | time]) -> Callable[[str], Cell]:
    """Makes a converter from ISO text to a date or time cell. Other text stays as it is."""
    matches = re.compile(pattern).fullmatch

    def read(text: str) -> Cell:
        if not matches(text):
            return _text_or_placeholder(text)
        try:
            cell = _date_or_time(parse(text))
        except ValueError:  # 0000-00-00
            return text
        return text if isinstance(cell, str) else cell

    return read


def _duration(duration: timedelta) -> Cell:
    if timedelta() <= duration < timedelta(days=1_000_000) and duration.microseconds % 1000 == 0:
        return duration
    return exact_text(duration)


_TEXT_BY_KIND: dict[Kind, Callable[[str], Cell]] = {
    Kind.DECIMAL: _decimal,
    Kind.DATE: _iso_reader(_DATE, date.fromisoformat),
    Kind.TIME: _iso_reader(_TIME, time.fromisoformat),
    Kind.TIMESTAMP: _iso_reader(f"{_DATE} {_TIME}", datetime.fromisoformat),
}
_FROM_WORKBOOK: _Converters = {
    str: _text_or_error,
    date: _date_or_time,
    datetime: _date_or_time,
    timedelta: _duration,
}
_FROM_EXACT: _Converters = {
    **_FROM_WORKBOOK,
    int: _integer,
    float: _float,
    Decimal: lambda number: _decimal(exact_text(number)),
    bytes: lambda value: _text_or_error(exact_text(value)),
    time: _date_or_time,
}
