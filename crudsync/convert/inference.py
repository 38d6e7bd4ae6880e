"""Chooses the type of a new column from the cells that it is to hold."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal

from crudsync.convert.cells import UnfitError, is_error_text
from crudsync.convert.columns import convert
from crudsync.convert.conventions import Conventions
from crudsync.convert.numbers import INT64, number_of
from crudsync.convert.times import clock_of, moment_of
from crudsync.model.sheets import BadCell, Cell, Origin, is_blank
from crudsync.model.values import Kind, ValueType

type Columns = Sequence[tuple[Sequence[Cell], Conventions]]

_WIDEST_DECIMAL = 38
_AMPLE_PRECISION = 18
_MOST_DECIMALS_TYPED = 9
"""A workbook's number with more came out of a calculation, and tomorrow's may have more still."""

_NUMBER = re.compile(r"(?!-0[.,]?0*$)-?(?:0|[1-9][0-9]*)(?:([.,])[0-9]+)?")
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([ T](?!24)\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?:Z|[-+]\d\d:\d\d)?)?", re.ASCII
)
_KIND_OF_TYPE: dict[type, Kind] = {
    bool: Kind.BOOLEAN,
    int: Kind.DECIMAL,
    float: Kind.DECIMAL,
    Decimal: Kind.DECIMAL,
    date: Kind.DATE,
    datetime: Kind.TIMESTAMP,
    time: Kind.TIME,
    bytes: Kind.BINARY,
}


def infer(columns: Columns) -> ValueType:
    """A type that holds every value exactly, for the same column of several sheets."""
    columns = [(_filled(cells, conventions), conventions) for cells, conventions in columns]
    kinds = {_kind(cell, conventions) for cells, conventions in columns for cell in cells}
    with suppress(UnfitError):
        patterned = _patterned_type(columns)
        if patterned:
            return patterned
    with suppress(UnfitError):  # A text that only looks like a number or a date is text.
        specific = _specific_type(columns, kinds)
        if specific:
            return specific
    kind = Kind.BINARY if kinds == {Kind.BINARY} else Kind.TEXT
    lengths = (
        len(value)
        for cells, conventions in columns
        for value in convert(cells, ValueType(kind, kind), conventions)[0]
        if isinstance(value, str | bytes)
    )
    return ValueType(kind, kind.value, length=max(lengths, default=None))


def _patterned_type(columns: Columns) -> ValueType | None:
    """A date or timestamp type, if some cells have the pattern of --dates and all are dates."""
    if not any(conventions.date_pattern for _, conventions in columns):
        return None
    # The first cell that is no date raises.
    clocks = [moment_of(cell, conventions)[1] for cells, conventions in columns for cell in cells]
    written = [conventions.patterned_date(cell) for cells, conventions in columns for cell in cells]
    zoned = {bool(clock.offset) for clock in clocks}
    if not any(written) or len(zoned) > 1:
        return None
    if any(each and each.time for each in written) or any(map(any, clocks)):
        return ValueType(Kind.TIMESTAMP, "timestamp", scale=6, zoned=zoned.pop())
    return ValueType(Kind.DATE, "date")


def _specific_type(columns: Columns, kinds: set[Kind]) -> ValueType | None:
    """A boolean, number, date or time type, if one holds all the cells."""
    if kinds == {Kind.BOOLEAN}:
        return ValueType(Kind.BOOLEAN, "boolean")
    if kinds == {Kind.DECIMAL}:
        return _number_type(columns)
    if kinds == {Kind.TIME} or (kinds and kinds <= {Kind.DATE, Kind.TIMESTAMP}):
        return _time_type(columns, kinds)
    return None


def _filled(cells: Sequence[Cell], conventions: Conventions) -> list[Cell]:
    """The cells that hold a value, with each text once."""
    texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
    others = [cell for cell in cells if not isinstance(cell, (str, BadCell))]
    return [
        cell
        for cell in (*texts, *others)
        if not (
            is_blank(cell) or conventions.is_null(cell) or is_error_text(cell, conventions.origin)
        )
    ]


def _kind(cell: Cell, conventions: Conventions) -> Kind:
    """The kind of column that one cell suggests. DECIMAL stands for every number."""
    if not isinstance(cell, str):
        return _KIND_OF_TYPE.get(type(cell), Kind.TEXT)
    number = _NUMBER.fullmatch(cell)
    if number:
        decimal_commas = conventions.decimal == "comma" or conventions.semicolons
        if number[1] != "," or decimal_commas:
            return Kind.DECIMAL
        return Kind.TEXT
    iso_date = _ISO_DATE.fullmatch(cell)
    if iso_date:
        return Kind.TIMESTAMP if iso_date[1] else Kind.DATE
    return Kind.TEXT


def _number_type(columns: Columns) -> ValueType | None:
    double = ValueType(Kind.FLOAT, "float", precision=53)
    cell_types = {type(cell) for cells, _ in columns for cell in cells}
    origins = {conventions.origin for cells, conventions in columns if cells}
    only_floats = cell_types == {float}
    if only_floats and Origin.TYPED in origins:
        return double
    numbers: list[Decimal] = []
    for cells, conventions in columns:
        written = [number_of(cell, conventions) for cell in cells if isinstance(cell, str)]
        if len(set(written)) < len(written):
            return None  # Versions 1.1 and 1.10 would become one.
        numbers += written
        numbers += (number_of(cell, conventions) for cell in cells if not isinstance(cell, str))
    if not all(map(Decimal.is_finite, numbers)):
        return double if only_floats else None
    low, high = min(numbers), max(numbers)
    whole = max(low.adjusted(), high.adjusted(), 0) + 1  # Digits before the point.
    scale = max(0, *(-int(number.as_tuple().exponent) for number in numbers))
    if not scale and INT64.start <= low and high < INT64.stop:
        return ValueType(Kind.INTEGER, "integer", minimum=INT64.start, maximum=INT64.stop - 1)
    if only_floats and (scale > _MOST_DECIMALS_TYPED or whole > _AMPLE_PRECISION + 2):
        return double
    # Longer runs of digits in text are card, parcel or account numbers.
    is_code = not scale and str in cell_types
    if is_code or whole + scale > _WIDEST_DECIMAL:
        return None
    precision = min(max(_AMPLE_PRECISION, whole + scale + 4), _WIDEST_DECIMAL)
    name = f"decimal({precision},{scale})"
    return ValueType(Kind.DECIMAL, name, precision=precision, scale=scale)


def _time_type(columns: Columns, kinds: set[Kind]) -> ValueType | None:
    clocks = []
    for cells, _ in columns:
        for cell in cells:
            if isinstance(cell, time | datetime):
                clock = clock_of(cell)
            else:
                _, clock = moment_of(cell, Conventions())  # Raises for a day that does not exist.
            clocks.append(clock)
    if kinds == {Kind.DATE}:
        return ValueType(Kind.DATE, "date")
    zoned = {bool(clock.offset) for clock in clocks}
    if len(zoned) > 1:
        return None  # Some have an offset and some do not.
    kind = Kind.TIME if Kind.TIME in kinds else Kind.TIMESTAMP
    return ValueType(kind, kind.value, scale=6, zoned=zoned.pop())
