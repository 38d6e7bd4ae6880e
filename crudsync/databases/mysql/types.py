"""The column types of MySQL and MariaDB."""

import re
from array import array
from dataclasses import replace

from crudsync.convert import single
from crudsync.databases import reflection
from crudsync.databases.reflection import ColumnType, integer, per_value, short_fraction, split_type
from crudsync.model.schema import Storage
from crudsync.model.values import Kind, ValueType

_DECLARED = {
    Kind.INTEGER: "bigint",
    Kind.DECIMAL: "decimal({precision},{scale})",
    Kind.FLOAT: "double",
    Kind.TEXT: "longtext",
    Kind.BOOLEAN: "tinyint(1)",
    Kind.DATE: "date",
    Kind.TIME: "time(6)",
    Kind.TIMESTAMP: "datetime(6)",
    Kind.BINARY: "longblob",
}

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_BYTES_BY_PREFIX = {"tiny": 2**8 - 1, "": 2**16 - 1, "medium": 2**24 - 1, "long": 2**32 - 1}
# For each Unicode character set: the codec that counts its code units, and the bytes in one.
_UNITS: dict[str, tuple[str | None, int]] = {
    **dict.fromkeys(("utf8", "utf8mb3", "utf8mb4"), ("utf-8", 1)),
    **dict.fromkeys(("ucs2", "utf16", "utf16le"), ("utf-16-le", 2)),
    "utf32": (None, 4),
}
_SHAPES = ("geometry", "point", "linestring", "polygon", "multi", "geomcollection")
_AS_TEXT = "CAST({} AS CHAR)"
_AS_NUMBER = "({} + 0)"  # Drops ZEROFILL, and makes a number of a BIT or a YEAR.
_SHORT = "VARCHAR(64)"
_LONG = "LONGTEXT CHARACTER SET utf8mb4"
_IN_UTC = (
    "IF({} = 0, CAST({} AS CHAR), CONCAT(CAST('1970-01-01' AS DATETIME(6))"
    " + INTERVAL ROUND(UNIX_TIMESTAMP({}) * 1000000) MICROSECOND, '+00:00'))"
)
# A TIMESTAMP is written in the session's zone, where the clocks skip one hour and repeat another.
_HAS_OFFSET = "SUBSTRING({}, -6, 1) IN ('+', '-')"
_WITHOUT_OFFSET = "LEFT({}, LENGTH({}) - 6)"
_LOCAL = f"CONVERT_TZ({_WITHOUT_OFFSET}, RIGHT({{}}, 6), @@session.time_zone)"
_SAME_INSTANT = (
    f"UNIX_TIMESTAMP({_LOCAL}) + TIME_TO_SEC(REPLACE(RIGHT({{}}, 6), '+', ''))"
    f" = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {_WITHOUT_OFFSET}) * 0.000001"
)
_INSTANT = Storage(
    _SHORT,
    _IN_UTC,
    # Where the local time would be another instant, MySQL reads the offset and MariaDB refuses.
    write=f"IF({_HAS_OFFSET}, IF({_SAME_INSTANT}, {_LOCAL}, {{}}), {{}})",
    match=f"CAST(IF({_HAS_OFFSET}, {_LOCAL}, {{}}) AS DATETIME(6))",
    check=f"CAST(IF({_HAS_OFFSET}, IF({_SAME_INSTANT}, {_LOCAL}, NULL),"
    " IF(FROM_UNIXTIME(UNIX_TIMESTAMP({})) = {}, {}, NULL)) AS DATETIME(6))",
    decode=per_value(lambda text: short_fraction(text[:-6]) + text[-6:] if "+" in text else text),
    server_check="spelling",
)
_ESCAPES = {"''": "'", r"\\": "\\", r"\n": "\n", r"\r": "\r", r"\0": "\0"}
_SHAPE_AS_TEXT = "CONCAT(IF(ST_SRID({}), CONCAT('SRID=', ST_SRID({}), ';'), ''), ST_AsText({}))"
_SHAPE_FROM_TEXT = (
    "ST_GeomFromText(SUBSTRING_INDEX({}, ';', -1),"
    " IF({} LIKE 'SRID=%', CAST(SUBSTRING(SUBSTRING_INDEX({}, ';', 1), 6) AS UNSIGNED), 0))"
)


def declare(value_type: ValueType, *, key: bool) -> str:
    """The SQL type for a new column that is to hold such values."""
    if value_type.zoned:
        return "varchar(40)"  # TIMESTAMP ends in 2038, and forgets the offset.
    if key and value_type.kind in (Kind.TEXT, Kind.BINARY):  # TEXT and BLOB cannot be keys.
        name = "varchar" if value_type.kind is Kind.TEXT else "varbinary"
        return f"{name}({max(255, value_type.length or 0)})"
    return reflection.declare(_DECLARED, value_type)


def column_type(
    declared: str,
    charset: str | None = None,
    collation: str | None = None,
    *,
    is_json: bool = False,
) -> ColumnType:
    """Interprets a declared type. `is_json` marks a text column that must hold JSON."""
    words, sizes = split_type(declared)
    name = words.partition(" ")[0]
    size = sizes[0] if sizes else 0
    if name in _INTEGER_BITS or name in ("bit", "year", "decimal"):
        return _exact_number(declared, words, sizes)
    if name in ("float", "double"):
        return _float(declared, name, sizes, signed="unsigned" not in words)
    if name in ("date", "datetime", "timestamp", "time"):
        return _date_or_time(declared, name, size)
    if name.endswith(("binary", "blob")):
        return _binary(declared, name, size)
    if name.endswith(("char", "text")) or name in ("enum", "set"):
        value_type = _text_type(declared, name, size, charset)
        if is_json:
            value_type = replace(value_type, kind=Kind.JSON)
        return value_type, _text_storage(name, size, charset, collation)
    if name == "uuid":
        return ValueType(Kind.UUID, declared), Storage(_SHORT, _AS_TEXT, "CAST({} AS UUID)")
    if name == "json":
        storage = Storage(
            _LONG, _AS_TEXT, "CAST({} AS JSON)", comparable=False, server_check="spelling"
        )
        return ValueType(Kind.JSON, declared), storage
    return ValueType(Kind.OTHER, declared), _other_storage(name)


def within_timestamp_range(storage: Storage, *, mariadb: bool) -> Storage:
    """Adds a TIMESTAMP's range to its check, whose functions take more than the column does."""
    seconds = f"FLOOR(UNIX_TIMESTAMP({storage.check}))"
    # MariaDB's range depends on its version, and its UNIX_TIMESTAMP is NULL beyond that.
    fits = f"{seconds} >= 1" if mariadb else f"{seconds} BETWEEN 1 AND {2**31 - 1}"
    return replace(storage, check=f"IF({fits}, {storage.check}, NULL)")


def _exact_number(declared: str, words: str, sizes: list[int]) -> ColumnType:
    name = words.partition(" ")[0]
    size = sizes[0] if sizes else 0
    signed = "unsigned" not in words and name != "bit"
    read = _AS_NUMBER if "zerofill" in words or name in ("bit", "year") else "{}"
    if name in ("tinyint", "bit") and size == 1:
        decode = per_value(lambda number: bool(number) if number in (0, 1) else number)
        storage = Storage("INT", read, encode=per_value(int), decode=decode)
        return ValueType(Kind.BOOLEAN, declared), storage
    if name == "year":
        return ValueType(Kind.INTEGER, declared, minimum=1901, maximum=2155), Storage("INT", read)
    if name == "decimal":
        precision, scale = sizes
        lowest = None if signed else "0"
        value_type = ValueType(
            Kind.DECIMAL, declared, precision=precision, scale=scale, minimum=lowest
        )
        return value_type, Storage(f"DECIMAL(65, {scale})", f"CAST({read} AS CHAR)")
    value_type = integer(declared, _INTEGER_BITS.get(name, size), signed=signed)
    if signed:
        return value_type, Storage("BIGINT", read)
    return value_type, Storage("DECIMAL(20)", read, "CAST({} AS UNSIGNED)")


def _float(declared: str, name: str, sizes: list[int], *, signed: bool) -> ColumnType:
    value_type = ValueType(Kind.FLOAT, declared, precision=53)
    # Sent as text, because MySQL 8.4 drops the last digit of some JSON numbers.
    storage = Storage(
        "DOUBLE", "CAST({} AS DOUBLE)", encode=per_value(repr), decode=per_value(float)
    )
    if name == "float":
        value_type = replace(value_type, precision=24)
        # Sent with all its digits, as the shortest decimal of the largest float is out of range.
        all_digits = per_value(lambda number: repr(array("f", [number])[0]))
        storage = replace(storage, encode=all_digits, decode=per_value(single))
    if len(sizes) == 2:
        digits, scale = sizes
        largest = f"{'9' * (digits - scale) or 0}.{'9' * scale}".rstrip(".")
        value_type = replace(value_type, scale=scale, minimum=f"-{largest}", maximum=largest)
        # The server's own rounding to the scale can be one bit out.
        storage = replace(storage, match=f"CAST({{}} AS DECIMAL(65, {scale}))")
        if name == "double":
            storage = replace(storage, decode=per_value(lambda number: round(float(number), scale)))
    if not signed:
        value_type = replace(value_type, minimum="0")
    return value_type, storage


def _date_or_time(declared: str, name: str, scale: int) -> ColumnType:
    decode = per_value(short_fraction) if scale else None
    if name == "date":
        return ValueType(Kind.DATE, declared), Storage(_SHORT, _AS_TEXT, match="CAST({} AS DATE)")
    if name == "datetime":
        storage = Storage(_SHORT, _AS_TEXT, match="CAST({} AS DATETIME(6))", decode=decode)
        return ValueType(Kind.TIMESTAMP, declared, scale=scale), storage
    if name == "time":
        value_type = ValueType(
            Kind.INTERVAL, declared, scale=scale, minimum="-838:59:59", maximum="838:59:59"
        )
        return value_type, Storage(_SHORT, _AS_TEXT, match="CAST({} AS TIME(6))", decode=decode)
    first = "1970-01-01 00:00:01"
    return ValueType(Kind.TIMESTAMP, declared, scale=scale, zoned=True, minimum=first), _INSTANT


def _binary(declared: str, name: str, size: int) -> ColumnType:
    length = _BYTES_BY_PREFIX.get(name.removesuffix("blob"), size)
    carrier = f"VARCHAR({2 * size + 2})" if 0 < size < 500 else _LONG
    # Read as it is: a function's result, unlike a stored value, must fit max_allowed_packet.
    storage = Storage(carrier, write="UNHEX({})", encode=per_value(bytes.hex))
    return ValueType(Kind.BINARY, declared, length=length, padded=name == "binary"), storage


def _text_type(declared: str, name: str, size: int, charset: str | None) -> ValueType:
    if name in ("enum", "set"):
        labels = tuple(
            re.sub(r"''|\\[\\nr0]", lambda escape: _ESCAPES[escape[0]], label)
            for label in re.findall(r"'((?:[^']|'')*)'", declared)
        )
        return ValueType(Kind.ENUM if name == "enum" else Kind.OTHER, name, labels=labels)
    if name.endswith("char"):
        return ValueType(Kind.TEXT, declared, length=size, padded=name == "char")
    unit, unit_bytes = _UNITS.get(charset or "utf8", (None, 1))
    length = _BYTES_BY_PREFIX[name.removesuffix("text")] // unit_bytes
    return ValueType(Kind.TEXT, declared, length=length, unit=unit)


def _text_storage(name: str, size: int, charset: str | None, collation: str | None) -> Storage:
    storage = Storage(_LONG, exact=False)
    if name.endswith("char") and 0 < size < 500:
        # One character to spare, so that a longer text that was cut on the way matches nothing.
        storage = replace(storage, carrier=f"VARCHAR({size + 1}) CHARACTER SET utf8mb4")
    if charset != "utf8mb4":
        storage = replace(storage, read="CONVERT({} USING utf8mb4)")
    if charset not in (None, "utf8mb4"):
        storage = replace(storage, server_check="characters")
    if collation:
        storage = replace(storage, write=f"CONVERT({{}} USING {charset}) COLLATE {collation}")
    return storage


def _other_storage(name: str) -> Storage:
    """Network addresses and shapes are sent as text. A type that we do not know is read-only."""
    if name in ("inet4", "inet6"):
        return Storage(_SHORT, _AS_TEXT, f"CAST({{}} AS {name})", server_check="spelling")
    if not name.startswith(_SHAPES):
        return Storage(_LONG, "HEX({})", comparable=False, writable=False)
    storage = Storage(
        _LONG, _SHAPE_AS_TEXT, _SHAPE_FROM_TEXT, comparable=False, server_check="spelling"
    )
    if name.startswith("geom"):
        return storage
    fits = f"ST_GeometryType({_SHAPE_FROM_TEXT}) = '{name.upper()}'"
    return replace(storage, check=f"IF({fits}, {_SHAPE_FROM_TEXT}, NULL)")
