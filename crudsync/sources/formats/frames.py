"""Rows that a Python caller holds: a list of dicts, or a pandas or polars DataFrame.

Neither library is imported. A caller who has a DataFrame has done that.
"""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import chain
from operator import methodcaller
from types import NoneType
from typing import Any

import orjson

from crudsync.errors import InputError
from crudsync.model.sheets import Source
from crudsync.sources.formats.book import Book
from crudsync.sources.formats.typed import OUT_OF_RANGE, typed_book, with_nanoseconds
from crudsync.sources.limits import check_extent

type _Columns = list[tuple[object, Sequence[Any]]]
"""Each column's name and values."""

_PLAIN = {NoneType, bool, int, str, bytes, date, datetime, time, timedelta}


def is_frame(rows: object) -> bool:
    """Whether an object is a DataFrame, or a list that begins with a dict."""
    if isinstance(rows, list | tuple):
        return bool(rows) and isinstance(rows[0], Mapping)
    return _is_a(rows, "pandas", "DataFrame") or _is_a(rows, "polars", "DataFrame")


def read_frame(source: Source, rows: Any) -> Book:
    """Copy the rows into a book of one sheet, in which None, NaN and NaT are blank."""
    if isinstance(rows, list | tuple):
        columns = _from_dicts(source.name, rows)
    else:
        check_extent(source.name, rows.shape[0] + 1, rows.shape[1])
        if _is_a(rows, "pandas", "DataFrame"):
            columns = _from_pandas(source.name, rows)
        else:
            columns = [(series.name, _polars_values(series)) for series in rows.get_columns()]
    names = [str(name) for name, _ in columns]
    return typed_book(source, names, (_plain_column(values) for _, values in columns))


def digest(book: Book) -> str:
    """A hash of the cells that `read_frame` gave, which stands in for that of a file's bytes."""
    cells = hashlib.sha256()
    for column in book.grid(book.tabs[0]).columns:
        try:
            cells.update(orjson.dumps(column, default=repr))
        except orjson.JSONEncodeError:  # Half a surrogate pair, or an integer past 64 bits.
            cells.update(ascii(column).encode())
    return cells.hexdigest()


def _is_a(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _from_dicts(name: str, rows: Sequence[Any]) -> _Columns:
    """The columns are all the keys that occur. A row that lacks one is blank there."""
    if not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
        index = next(index for index, row in enumerate(rows) if not isinstance(row, Mapping))
        raise InputError(
            f"Item {index} of {name} is of type {type(rows[index]).__name__}, not a dict.",
            "Pass a list of dicts, one for each row.",
        )
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_extent(name, len(rows) + 1, len(keys))
    return [(key, list(map(methodcaller("get", key), rows))) for key in keys]


def _from_pandas(name: str, frame: Any) -> _Columns:
    if frame.columns.nlevels > 1:
        raise InputError(f"The columns of {name} have several levels.", "Give each one name.")
    # set_index(drop=False) leaves a column in both places.
    columns = [
        (level_name, frame.index.get_level_values(level).to_series())
        for level, level_name in enumerate(frame.index.names)
        if level_name is not None and level_name not in frame.columns
    ]
    return [(name, _pandas_values(series)) for name, series in [*columns, *frame.items()]]


def _pandas_values(series: Any) -> Sequence[Any]:
    kind = series.dtype
    if kind.name == "category":
        categories = [*_pandas_values(kind.categories.to_series()), None]  # A blank has code -1.
        return list(map(categories.__getitem__, series.cat.codes.tolist()))
    if kind.kind == "f" and getattr(kind, "itemsize", 8) < 8:
        # By way of its shortest text, so that 0.1 is not 0.10000000149011612.
        numbers = series.to_numpy(f"f{kind.itemsize}", na_value=float("nan"))
        return list(map(float, numbers.astype(str).tolist()))
    if kind.name.startswith("datetime64") and _fits_datetime(series):
        values = series.dt.to_pydatetime().to_numpy(copy=True)  # Far faster than Timestamps.
    else:
        values = series.to_numpy(dtype=object, copy=True)
    if kind.name != "object":
        values[series.isna().to_numpy()] = None
    return values.tolist()  # type: ignore[no-any-return]


def _fits_datetime(series: Any) -> bool:
    known = series.dropna().dt
    return bool(known.year.between(1, 9999).all() and not known.nanosecond.any())


def _polars_values(series: Any) -> Sequence[Any]:
    polars, kind = sys.modules["polars"], series.dtype
    if kind.is_float() and kind != polars.Float64:
        series = series.cast(polars.String).cast(polars.Float64)
    if kind in (polars.Date, polars.Datetime):
        is_outside = ~series.dt.year().is_between(1, 9999).fill_null(False) & series.is_not_null()
        if is_outside.any():
            rows = is_outside.arg_true()
            values = list(_polars_values(series.clone().scatter(rows, None)))
            for row in rows:
                values[row] = OUT_OF_RANGE
            return values
    if kind == polars.Time or getattr(kind, "time_unit", None) == "ns":
        counts = series.to_physical()
        rests = counts % 1000
        if rests.sum():
            floored = (counts - rests).cast(kind).to_list()
            return list(map(with_nanoseconds, floored, rests.to_list()))
    return series.to_list()  # type: ignore[no-any-return]


def _plain_column(values: Sequence[Any]) -> Sequence[Any]:
    types = set(map(type, values))
    if types <= _PLAIN:
        return values
    if types <= _PLAIN | {float}:
        return [value if value == value else None for value in values]  # Only NaN is unequal.
    return list(map(_plain, values))


def _plain(value: Any) -> Any:
    """A value of one of Python's own types, in place of a library's or a subclass's."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    if isinstance(value, float):
        return float(value) if value == value else None
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple) or _is_a(value, "numpy", "ndarray"):
        return list(map(_plain, value))
    if _is_a(value, "numpy", "generic"):
        return _from_numpy(value)
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime):
        if not 1 <= value.year <= 9999:
            return OUT_OF_RANGE
        moment = datetime.combine(value.date(), value.timetz())
        return with_nanoseconds(moment, getattr(value, "nanosecond", 0))
    if isinstance(value, timedelta):
        length = timedelta(value.days, value.seconds, value.microseconds)
        return with_nanoseconds(length, getattr(value, "nanoseconds", 0))
    return value


def _from_numpy(value: Any) -> Any:
    kind = value.dtype
    if kind.kind == "f":
        return _plain(float(str(value)))
    if kind.kind not in "mM":
        return value.item()
    # item() gives a bare count for a time that Python's types cannot hold.
    if kind.name.endswith("[ns]") and value == value:
        microseconds, rest = divmod(value.item(), 1000)
        return with_nanoseconds(type(value)(microseconds, "us").item(), rest)
    return OUT_OF_RANGE if isinstance(value.item(), int) else value.item()
