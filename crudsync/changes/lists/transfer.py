"""Converts one database's values for a column of another. A value arrives exactly, or not at all.

These are not cells: an empty text is not blank, and the text NULL is just text.
"""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any

from crudsync.convert import Conventions
from crudsync.convert.bulk import in_bulk
from crudsync.convert.cells import UnfitError, quoted
from crudsync.convert.columns import CONVERTERS
from crudsync.model.results import Problem
from crudsync.model.schema import Vector
from crudsync.model.values import NUMBER_KINDS, Kind, Value, ValueType

_TEXTS = (Kind.TEXT, Kind.ENUM, Kind.JSON, Kind.XML, Kind.OTHER)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_ZONE = re.compile(r"[-+]\d\d:\d\d$|infinity")


def spelled_alike(source: ValueType, target: ValueType) -> bool:
    """Whether a value that both types can hold has the same form in both."""
    if source.kind is Kind.DECIMAL and source.scale != target.scale:
        return False
    return source.kind is target.kind


def transferred(values: Vector, source: ValueType, target: ValueType, *, round: bool) -> Vector:
    """Each value as the target would store it, or the `Problem` why it cannot."""
    conventions = Conventions(decimal="point", round=round)
    distinct = list(set(values) - {None})
    if not distinct:
        return values
    is_plain = (
        source.kind is target.kind and not target.zoned and len(set(map(type, distinct))) == 1
    )
    if is_plain and in_bulk(distinct, target, conventions) == distinct:
        return values
    converted: dict[Value, Value | Problem] = {None: None}
    for value in distinct:
        try:
            converted[value] = _exactly(value, source, target, conventions)
        except UnfitError as unfit:
            hint = unfit.hint if "--round" in (unfit.hint or "") else None  # Others are for sheets.
            converted[value] = replace(unfit.about(value), hint=hint)
    return list(map(converted.__getitem__, values))


def _exactly(value: Any, source: ValueType, target: ValueType, conventions: Conventions) -> Value:
    convert = CONVERTERS[target.kind]
    if target.kind in NUMBER_KINDS:
        number = _number(value, source)
        new = convert(number, target, conventions)
        # Compared as printed, so that the float 0.1 is the decimal 0.1, and NaN is NaN.
        was, now = Decimal(str(number)), Decimal(str(new))
        if was != now and not (conventions.round or now.is_nan()):
            raise UnfitError(
                f"has more digits than {target.name} keeps", "Use --round to round it."
            )
        return new
    if target.kind is Kind.BINARY and not isinstance(value, bytes):
        raise UnfitError("is not binary data")
    new = convert(value, target, conventions)
    if target.zoned and not _ZONE.search(str(new)):
        raise UnfitError(f"has no time zone, which {target.name} needs")
    meant = new
    if isinstance(value, str | bytes) and target.kind in (*_TEXTS, Kind.BINARY):
        meant = value
    elif target.tick and not conventions.round:
        meant = convert(value, replace(target, tick=None), conventions)
    if new != meant:
        raise UnfitError(f"would become {quoted(new)} in {target.name}")
    return new


def _number(value: Any, source: ValueType) -> Any:
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, str):
        return value
    if source.kind in NUMBER_KINDS or _PLAIN_NUMBER.fullmatch(value):
        with suppress(InvalidOperation):  # SQLite lets any column hold any text.
            return Decimal(value)
    raise UnfitError("is text that a number would not give back")
