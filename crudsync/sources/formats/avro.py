"""Avro container files, read by fastavro."""

import io
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import fastavro

from crudsync.convert import single
from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.sources.formats.book import Book
from crudsync.sources.formats.file import File
from crudsync.sources.formats.typed import since_epoch, typed_book
from crudsync.sources.limits import check_extent

# fastavro gives the first two as bare integers, which a column would take for numbers.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "timestamp-nanos": partial(since_epoch, zoned=True),
    "local-timestamp-nanos": partial(since_epoch, zoned=False),
    "float": single,
}


def read(file: File) -> Book:
    """Read an Avro file as one sheet, with a column for each field."""
    name = file.source.name
    blocks = fastavro.block_reader(io.BytesIO(file.data))
    if blocks.codec == "snappy":
        # fastavro hides why this did not load, and raises what it does for a damaged block.
        import_library("cramjam", f"Reading {name}", "avro")
    schema = blocks.writer_schema
    if not isinstance(schema, dict) or schema["type"] != "record":
        raise InputError(f"{name} holds single values, not records with named fields.")
    fields = schema["fields"]
    count = 0
    for block in blocks:
        count += block.num_records
        check_extent(name, count + 1, len(fields))
        size = block.bytes_.getbuffer().nbytes  # type: ignore[attr-defined]
        file.allowance.spend(size, is_whole=False)
    records: list[Any] = list(fastavro.reader(io.BytesIO(file.data)))
    columns = (_column(records, field) for field in fields)
    return typed_book(file.source, [field["name"] for field in fields], columns)


def _column(records: list[Any], field: dict[str, Any]) -> list[Any]:
    values = list(map(itemgetter(field["name"]), records))
    convert = _CONVERTERS.get(_type_name(field["type"]))
    if not convert:
        return values
    return [None if value is None else convert(value) for value in values]


def _type_name(schema: Any) -> str:
    """The name of a field's type, nullable or not. "" for a union of several types."""
    if isinstance(schema, list):
        members = [member for member in schema if member != "null"]
        if len(members) == 1:
            return _type_name(members[0])
        return ""
    if isinstance(schema, dict):
        return str(schema.get("logicalType", schema["type"]))
    return str(schema)
