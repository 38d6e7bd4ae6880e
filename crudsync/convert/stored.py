"""Values that a database already holds, perhaps as another program spelled them."""

import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal, InvalidOperation

from crudsync.convert.cells import UnfitError
from crudsync.convert.columns import CONVERTERS
from crudsync.convert.conventions import Conventions
from crudsync.convert.numbers import single
from crudsync.model.values import NUMBER_KINDS, Kind, Value, ValueType

_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d(?:\.\d*[1-9])?(?:\+\d\d:\d\d)?"
_NO_TEXT = r"(?!)"
_NORMAL = {
    Kind.BOOLEAN: _NO_TEXT,
    Kind.DATE: _DATE,
    Kind.TIME: _TIME,
    Kind.TIMESTAMP: f"{_DATE} {_TIME}",
    Kind.INTERVAL: _NO_TEXT,
    Kind.UUID: r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}
"""The kinds with several spellings, and the texts of each that need no second reading."""


def normal_form(type: ValueType) -> Callable[[Value], Value]:
    """A function that respells a stored value, so that two spellings of one value compare equal.

    What it cannot read comes back unchanged.
    """
    if type.kind is Kind.FLOAT and type.precision == 24:
        return lambda value: single(value) if isinstance(value, float) else value
    if type.kind is Kind.TEXT and type.padded:
        return lambda value: value.rstrip(" ") if isinstance(value, str) else value
    if type.kind is Kind.DECIMAL:
        return _normaliser(replace(type, as_double=False), _normal_decimal(type.scale))
    if type.kind in _NORMAL:
        return _normaliser(type, _NORMAL[type.kind])
    return lambda value: value


def mean_the_same(type: ValueType, one: Value, other: Value) -> bool:
    """Whether two stored values are equal, if the column's type was widened between them."""
    if one == other:
        return True
    if type.kind not in NUMBER_KINDS:
        return type.kind is Kind.TIMESTAMP and f"{one!s} 00:00:00" == other
    try:
        return Decimal(str(one)) == Decimal(str(other))
    except InvalidOperation:
        return False


def _normal_decimal(scale: int | None) -> str:
    """A pattern for the decimals that are in normal form at this scale."""
    whole = r"(?:0|-?[1-9]\d*)"
    if scale is None:
        return whole + r"(?:\.\d*[1-9])?"
    if scale > 0:
        return whole + rf"\.\d{{{scale}}}"
    return whole


def _normaliser(target: ValueType, normal: str) -> Callable[[Value], Value]:
    is_normal = re.compile(normal).fullmatch
    converter, conventions = CONVERTERS[target.kind], Conventions()

    def normalise(value: Value) -> Value:
        if value is None or (isinstance(value, str) and is_normal(value)):
            return value
        try:
            return converter(value, target, conventions)
        except UnfitError:
            return value

    return normalise
