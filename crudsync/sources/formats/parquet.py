"""Parquet, read by pyarrow."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from crudsync.errors import InputError
from crudsync.sources.formats.book import Book, password_error
from crudsync.sources.formats.file import File
from crudsync.sources.formats.typed import OUT_OF_RANGE, typed_book, with_nanoseconds
from crudsync.sources.limits import check_extent, check_repeated_text


def read(file: File) -> Book:
    """Read a Parquet file as one sheet."""
    name, data = file.source.name, file.data
    if data.startswith(b"PARE"):
        raise password_error(name)
    metadata = pq.read_metadata(pa.BufferReader(data))
    check_extent(name, metadata.num_rows + 1, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    file.allowance.spend(sum(group.total_byte_size for group in groups))
    parquet = pq.ParquetFile(
        pa.BufferReader(data),
        # In nanoseconds, Spark's INT96 timestamps wrap around after the year 2262.
        coerce_int96_timestamp_unit="us",
        # Repeated text is stored once, and stays so until its whole size is known.
        read_dictionary=[
            field.name for field in metadata.schema.to_arrow_schema() if _is_text(field.type)
        ],
    )
    table = parquet.read(use_threads=False)
    table.validate(full=True)
    check_repeated_text(name, sum(map(_text_size, table.columns)))
    int96 = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    columns = []
    with _time_zones_explained(name):
        for header, column in zip(table.column_names, table.columns):
            if header in int96:
                columns.append(_int96_values(column, data, header))
            else:
                columns.append(_values(column))
    return typed_book(file.source, table.column_names, columns)


@contextmanager
def _time_zones_explained(name: str) -> Iterator[None]:
    """Windows has no time zone data. pyarrow then raises what it does for a damaged file."""
    try:
        yield
    except pa.ArrowInvalid as error:
        if not re.search(r"zoneinfo module|Cannot locate", str(error)):
            raise
        raise InputError(
            f"Reading {name} needs time zone data that pyarrow does not find ({error}).",
            "Run: pip install --upgrade pyarrow tzdata",
        ) from error


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _text_size(column: Any) -> int:
    """The bytes that a column of dictionary-encoded text takes once it is expanded."""
    if not (pa.types.is_dictionary(column.type) and _is_text(column.type.value_type)):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(chunk).as_py() or 0 for chunk in lengths)


def _values(column: Any) -> list[Any]:
    """A column as Python values, with nothing rounded."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _values(column.cast(kind.value_type))
    if pa.types.is_float32(kind):
        # By way of its shortest text, so that 0.1 is not 0.10000000149011612.
        return _to_list(column.cast(pa.string()).cast(pa.float64()))
    if getattr(kind, "unit", None) == "ns":
        counts = column.cast(pa.int64()).to_pylist()
        # `count and` lets None through.
        floored = pa.array([count and count // 1000 for count in counts], _in_microseconds(kind))
        return _add_nanoseconds(floored, [count and count % 1000 for count in counts])
    if pa.types.is_nested(kind):
        return _to_list(column.cast(_for_json(kind)), maps_as_pydicts="strict")
    return _to_list(column)


def _in_microseconds(kind: Any) -> Any:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_time(kind):
        return pa.time64("us")
    return pa.duration("us")


def _for_json(kind: Any) -> Any:
    """The type with text in place of the nanosecond times in it."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_for_json(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _for_json(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.large_list(_for_json(kind.value_type))
    if getattr(kind, "unit", None) == "ns" and not pa.types.is_duration(kind):
        return pa.string()
    return kind


def _int96_values(column: Any, data: bytes, name: str) -> list[Any]:
    """Timestamps that were read in microseconds, with their nanoseconds from a second reading.

    That reading may wrap around, but its difference from the first is still right modulo 2**64.
    """
    wrapped = pq.ParquetFile(pa.BufferReader(data)).read([name], use_threads=False).column(0)
    pairs = zip(wrapped.cast(pa.int64()).to_pylist(), column.cast(pa.int64()).to_pylist())
    rests = [0 if nano is None else (nano - micro * 1000) % 2**64 % 1000 for nano, micro in pairs]
    return _add_nanoseconds(column, rests)


def _add_nanoseconds(column: Any, nanoseconds: list[int]) -> list[Any]:
    return [
        with_nanoseconds(value, rest) if rest and value is not OUT_OF_RANGE else value
        for value, rest in zip(_to_list(column), nanoseconds)
    ]


def _to_list(column: Any, **options: str) -> list[Any]:
    try:
        return column.to_pylist(**options)  # type: ignore[no-any-return]
    except OverflowError:
        return [_to_python(scalar, **options) for scalar in column]


def _to_python(scalar: Any, **options: str) -> Any:
    try:
        return scalar.as_py(**options)
    except OverflowError:
        return OUT_OF_RANGE
