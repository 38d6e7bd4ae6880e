"""Shortcuts that convert a whole batch of cells at once. They nearly halve the time of a run.

The converters in `numbers.py`, `texts.py` and `times.py` define what a cell means, at the cost of
several Python calls for each. But most columns are uniform: all whole numbers, or all ISO dates.
A shortcut proves that for a batch with a few calls that loop in C (`join`, `translate`, `min`,
`map`), and converts it in the same way. Hence the style of this file.

A shortcut returns exactly what the converter would, or None if any cell needs a closer look: the
batch then goes to the converter. So it never words an error, and None is always a safe answer.
tests/convert/test_value_properties.py checks that the two ways agree.

Texts are judged by their *shape*, which has 0 for every digit: "-12.50" has the shape "-00.00".
A batch has only a few shapes, so a regular expression runs on those and not on each cell.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import repeat
from operator import attrgetter
from typing import Any

import orjson

from crudsync.convert.cells import ERROR_TEXTS, UnfitError
from crudsync.convert.conventions import Conventions
from crudsync.convert.numbers import BOOLEANS, single, whole_digits
from crudsync.convert.texts import length_of
from crudsync.convert.times import within
from crudsync.model.sheets import EXCEL_DIGITS, FIRST_WORKBOOK_DATE, Origin, as_excel_shows
from crudsync.model.values import Kind, Value, ValueType

type Values = Sequence[Value] | None
type Shortcut = Callable[[Sequence[Any], ValueType, Conventions], Values]

_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_HEX_ZEROS = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_ROUNDER = 1.5 * 2**52
"""Floats this large are whole, so adding it and taking it away again is a fast round()."""
_AMBIGUOUS_POINT = re.compile(rb"-?0{1,3}\.000")
"""The shape of 1.250, whose point may be a thousands mark."""
_ODD_ZERO = re.compile(r"\n(?:0[0-9]|-0(?!\.0*[1-9]))")
"""A line that starts with a leading zero (007) or a signed zero (-0.00), which must be dropped."""
_BOOLEANS = {
    spelling: value
    for word, value in BOOLEANS.items()
    for spelling in (word, word.upper(), word.title())
}


def in_bulk(cells: Sequence[Any], target: ValueType, conventions: Conventions) -> Values:
    """Convert cells of one Python type, none empty or a null word. None if no shortcut fits."""
    shortcut = _SHORTCUTS.get((target.kind, type(cells[0])))
    if not shortcut:
        return None
    if conventions.null_numbers and any(map(conventions.is_null, cells)):
        return None
    try:
        return shortcut(cells, target, conventions)
    except ValueError, OverflowError, UnfitError:  # Such as text that is not ASCII.
        return None


def _integers(cells: Sequence[int], target: ValueType, conventions: Conventions) -> Values:
    if _in_range(cells, target, 10**EXCEL_DIGITS):
        return cells
    return None


def _integers_from_floats(
    cells: Sequence[float], target: ValueType, conventions: Conventions
) -> Values:
    if not all(map(float.is_integer, cells)):
        return None
    return _integers(list(map(float.__trunc__, cells)), target, conventions)


def _integers_from_text(
    cells: Sequence[str], target: ValueType, conventions: Conventions
) -> Values:
    if "".join(cells).encode("ascii").translate(None, b"-0123456789"):
        return None
    return _integers(list(map(int, cells)), target, conventions)


def _decimals_from_floats(
    cells: Sequence[float], target: ValueType, conventions: Conventions
) -> Values:
    scale = target.scale
    if scale is None:
        texts = [text.removesuffix(".0") for text in map(repr, _without_noise(cells, conventions))]
        return _decimals_from_text(texts, target, Conventions(decimal="point"))
    if not 0 <= scale <= EXCEL_DIGITS:
        return None
    numbers = _rounded(cells, scale)
    if numbers != list(cells) and numbers != _without_noise(cells, conventions):
        return None  # A number has more decimals than the column.
    if not _in_range(numbers, target, 10 ** _safe_whole_digits(target)):
        return None
    template = f"%.{scale}f " * len(numbers)  # One formatting call prints them all.
    return (template % tuple(numbers)).split()


def _decimals_from_text(
    cells: Sequence[str], target: ValueType, conventions: Conventions
) -> Values:
    scale, whole = target.scale, _safe_whole_digits(target)
    if whole < 1 or (scale or 0) < 0:
        return None
    decimals = EXCEL_DIGITS - whole if scale is None else scale
    fraction = rf"(\.0{{1,{decimals}}})?" if decimals else ""
    shapes = _number_shapes(cells, rf"-?0{{1,{whole}}}{fraction}", conventions)
    if not shapes or _ODD_ZERO.search("\n" + "\n".join(cells)):
        return None
    bounded = target.minimum is not None or target.maximum is not None
    if bounded and not _in_range(list(map(float, cells)), target, math.inf):
        return None
    # The texts are valid. What is left is to trim their decimals, or pad them to the scale.
    if scale is None:
        return [cell.rstrip("0").rstrip(".") if "." in cell else cell for cell in cells]
    if all(len(shape.partition(b".")[2]) == scale for shape in shapes):
        return cells
    zeros = "." + "0" * scale
    return [
        cell + zeros[len(cell) - cell.find(".") :] if "." in cell else cell + zeros
        for cell in cells
    ]


def _decimals(cells: Sequence[Decimal], target: ValueType, conventions: Conventions) -> Values:
    return _decimals_from_text(list(map(str, cells)), target, Conventions(decimal="point"))


def _floats(cells: Sequence[float], target: ValueType, conventions: Conventions) -> Values:
    numbers = _without_noise(cells, conventions)
    if target.scale is not None or not _in_range(numbers, target, 1e38):
        return None
    if target.precision != 24:
        return numbers
    singles = list(map(single, numbers))
    if singles.count(0) != numbers.count(0):
        return None  # A number is too small for 32 bits.
    return singles


def _floats_from_text(cells: Sequence[str], target: ValueType, conventions: Conventions) -> Values:
    if not _number_shapes(cells, r"-?0{1,20}(\.0{1,30})?([eE][-+]?00?)?", conventions):
        return None
    return _floats(list(map(float, cells)), target, Conventions())


def _texts(cells: Sequence[str], target: ValueType, conventions: Conventions) -> Values:
    joined = "".join(cells)
    if any(map(str.isspace, cells)) or "\0" in joined:
        return None
    if conventions.origin is Origin.TEXT and (
        "E+" in joined or not ERROR_TEXTS.isdisjoint(map(str.strip, cells))
    ):
        return None  # Excel may have saved a shortened number, or an error.
    if target.padded:
        cells = list(map(str.rstrip, cells, repeat(" ")))
    units = length_of(joined, target)  # Also raises for a character that the column cannot hold.
    if target.length is None:
        return cells
    if units == len(joined):
        longest = max(map(len, cells))
    else:
        longest = max(map(length_of, cells, repeat(target)))
    return cells if longest <= target.length else None


def _texts_from_floats(
    cells: Sequence[float], target: ValueType, conventions: Conventions
) -> Values:
    numbers = _integers_from_floats(cells, target, conventions)
    if numbers is None:
        return None
    return _texts(list(map(str, numbers)), target, conventions)


def _booleans(cells: Sequence[bool], target: ValueType, conventions: Conventions) -> Values:
    return cells


def _booleans_from_floats(
    cells: Sequence[float], target: ValueType, conventions: Conventions
) -> Values:
    if {0, 1}.issuperset(cells):
        return list(map(bool, cells))
    return None


def _booleans_from_text(
    cells: Sequence[str], target: ValueType, conventions: Conventions
) -> Values:
    values = list(map(_BOOLEANS.get, cells))
    return None if None in set(values) else values


def _dates(cells: Sequence[date], target: ValueType, conventions: Conventions) -> Values:
    if min(cells) < FIRST_WORKBOOK_DATE:
        return None
    midnight = " 00:00:00" if target.kind is Kind.TIMESTAMP else ""
    return _bounded(_iso_texts(cells, midnight), target)


def _dates_from_text(cells: Sequence[str], target: ValueType, conventions: Conventions) -> Values:
    # fromisoformat raises for a day that is not in the calendar.
    if _shapes(cells) == {b"0000-00-00"} and all(map(date.fromisoformat, cells)):
        return _bounded(cells, target)
    return None


def _timestamps(cells: Sequence[datetime], target: ValueType, conventions: Conventions) -> Values:
    if any(map(attrgetter("tzinfo"), cells)) or min(cells).date() < FIRST_WORKBOOK_DATE:
        return None
    return _stored_timestamps(_iso_texts(cells), target)


def _iso_texts(cells: Sequence[date], suffix: str = "") -> list[str]:
    """Print dates or timestamps. orjson does so several times as fast as isoformat()."""
    quoted = orjson.dumps(cells).decode().replace("T", " ")
    return (quoted[2:-2].replace('","', suffix + ",") + suffix).split(",")


def _timestamps_from_text(
    cells: Sequence[str], target: ValueType, conventions: Conventions
) -> Values:
    shapes = _shapes(cells)
    if not _all_match(shapes, r"0000-00-00[ T]00:00:00(\.0{1,9})?"):
        return None
    if any(b"T" in shape for shape in shapes):
        cells = "\n".join(cells).replace("T", " ").split("\n")
    if " 24:" not in "".join(cells) and all(map(datetime.fromisoformat, cells)):
        return _stored_timestamps(cells, target)
    return None


def _stored_timestamps(texts: Sequence[str], target: ValueType) -> Values:
    """Valid timestamps without trailing zeros, if the column holds them without rounding."""
    if target.tick == "minute":
        return None
    if "." in "".join(texts):
        texts = [text.rstrip("0").rstrip(".") if "." in text else text for text in texts]
        digits = max(map(len, texts)) - len("2027-01-04 09:30:00.")
        scale = 9 if target.scale is None else target.scale
        if digits > scale or (digits > 0 and target.tick):
            return None
    return _bounded(texts, target)


def _uuids(cells: Sequence[str], target: ValueType, conventions: Conventions) -> Values:
    joined = "\n".join(cells).lower()
    shape = joined.encode("ascii").translate(_HEX_ZEROS)
    expected = b"\n".join([b"00000000-0000-0000-0000-000000000000"] * len(cells))
    if shape == expected and set(map(len, cells)) == {36}:
        return joined.split("\n")
    return None


def _shapes(cells: Sequence[str]) -> set[bytes]:
    """The distinct shapes of these texts."""
    shapes = "\n".join(cells).encode("ascii").translate(_ZEROS).split(b"\n")
    if len(shapes) != len(cells):
        return set()  # A cell has a line break.
    return set(shapes)


def _all_match(shapes: set[bytes], pattern: str) -> bool:
    return bool(shapes) and all(map(re.compile(pattern.encode()).fullmatch, shapes))


def _number_shapes(cells: Sequence[str], pattern: str, conventions: Conventions) -> set[bytes]:
    """The shapes, if all are of this pattern and every point is a decimal point."""
    shapes = _shapes(cells)
    if not _all_match(shapes, pattern):
        return set()
    if any(map(_AMBIGUOUS_POINT.fullmatch, shapes)) and not conventions.is_decimal("."):
        return set()
    return shapes


def _without_noise(cells: Sequence[float], conventions: Conventions) -> list[float]:
    """The numbers as `number_of` reads them. Adding 0.0 takes the sign off a zero."""
    if conventions.origin is not Origin.WORKBOOK:
        return [cell + 0.0 for cell in cells]
    # Up to 9 digits before the point and 6 after it are within 15, and need no printing.
    return [
        short if short == cell and -1e9 < cell < 1e9 else as_excel_shows(cell)
        for cell, short in zip(cells, _rounded(cells, 6))
    ]


def _rounded(cells: Sequence[float], decimals: int) -> list[float]:
    unit, rounder = 10.0**decimals, _ROUNDER
    return [(cell * unit + rounder - rounder) / unit for cell in cells]


def _safe_whole_digits(target: ValueType) -> int:
    """Digits before the point that fit the column and, with its decimals, a float."""
    scale = 6 if target.scale is None else target.scale
    whole = EXCEL_DIGITS - scale
    digits = whole_digits(target)
    return whole if digits is None else min(whole, digits)


def _in_range(numbers: Sequence[float], target: ValueType, limit: float) -> bool:
    """Whether all the numbers are within the column's bounds, and smaller than `limit`."""
    low, high = min(numbers), max(numbers)
    return (
        -limit < low <= high < limit
        and not math.isnan(sum(numbers))
        and (target.minimum is None or low >= float(target.minimum))
        and (target.maximum is None or high <= float(target.maximum))
    )


def _bounded(texts: Sequence[str], target: ValueType) -> Values:
    if target.minimum is None and target.maximum is None:
        return texts
    if within(min(texts), target) and within(max(texts), target):
        return texts
    return None


_SHORTCUTS: dict[tuple[Kind, type], Shortcut] = {
    (Kind.INTEGER, int): _integers,
    (Kind.INTEGER, float): _integers_from_floats,
    (Kind.INTEGER, str): _integers_from_text,
    (Kind.DECIMAL, float): _decimals_from_floats,
    (Kind.DECIMAL, Decimal): _decimals,
    (Kind.DECIMAL, str): _decimals_from_text,
    (Kind.FLOAT, float): _floats,
    (Kind.FLOAT, str): _floats_from_text,
    (Kind.TEXT, str): _texts,
    (Kind.TEXT, float): _texts_from_floats,
    (Kind.ANY, str): _texts,
    (Kind.BOOLEAN, bool): _booleans,
    (Kind.BOOLEAN, float): _booleans_from_floats,
    (Kind.BOOLEAN, str): _booleans_from_text,
    (Kind.DATE, date): _dates,
    (Kind.DATE, str): _dates_from_text,
    (Kind.TIMESTAMP, date): _dates,
    (Kind.TIMESTAMP, datetime): _timestamps,
    (Kind.TIMESTAMP, str): _timestamps_from_text,
    (Kind.UUID, str): _uuids,
}
