"""SQL Server's column types."""

from dataclasses import replace

from crudsync.convert import single
from crudsync.databases import reflection
from crudsync.databases.reflection import ColumnType, integer, per_value, short_fraction, split_type
from crudsync.model.schema import Storage
from crudsync.model.values import Kind, ValueType

_DECLARED = {
    Kind.INTEGER: "bigint",
    Kind.DECIMAL: "decimal({precision},{scale})",
    Kind.FLOAT: "float",
    Kind.TEXT: "nvarchar(max)",
    Kind.BOOLEAN: "bit",
    Kind.DATE: "date",
    Kind.TIME: "time(7)",
    Kind.TIMESTAMP: "datetime2(7)",
    Kind.BINARY: "varbinary(max)",
}

_SHORT = "nvarchar(64)"
_MEDIUM = "nvarchar(4000)"
_LONG = "nvarchar(max)"
_AS_TEXT = "CAST({} AS nvarchar(max))"
_AS_ISO = "CONVERT(varchar(40), {}, 121)"
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
_MONEY_RANGES = {
    "money": ("-922337203685477.5808", "922337203685477.5807"),
    "smallmoney": ("-214748.3648", "214748.3647"),
}
_LEGACY_TIMESTAMPS = {
    "datetime": ValueType(
        Kind.TIMESTAMP,
        "datetime",
        scale=3,
        tick="1/300",
        minimum="1753-01-01 00:00:00",
        maximum="9999-12-31 23:59:59.997",
    ),
    "smalldatetime": ValueType(
        Kind.TIMESTAMP,
        "smalldatetime",
        scale=0,
        tick="minute",
        minimum="1900-01-01 00:00:00",
        maximum="2079-06-06 23:59:00",
    ),
}
_USUAL_SRID = {"geography": 4326, "geometry": 0}


def declare(value_type: ValueType, *, key: bool) -> str:
    """The SQL type for a new column that is to hold such values."""
    if value_type.zoned and value_type.kind is Kind.TIMESTAMP:
        return "datetimeoffset(7)"
    declared = reflection.declare(_DECLARED, value_type)
    return declared.replace("max", "450") if key else declared  # An index key holds 900 bytes.


def declaration(name: str, size_in_bytes: int, precision: int, scale: int) -> str:
    """A type as CREATE TABLE spells it, from its row in sys.columns."""
    if name in ("decimal", "numeric"):
        return f"{name}({precision},{scale})"
    if name in ("time", "datetime2", "datetimeoffset"):
        return f"{name}({scale})"
    if not name.endswith(("char", "binary")):
        return name
    if size_in_bytes < 0:
        return f"{name}(max)"
    length = size_in_bytes // 2 if name.startswith("n") else size_in_bytes
    return f"{name}({length})"


def column_type(declared: str, collation: str | None = None) -> ColumnType:
    """Interprets a declared type."""
    name, sizes = split_type(declared)
    size = sizes[0] if sizes else None
    if name in _INTEGER_BITS:
        return integer(declared, _INTEGER_BITS[name], signed=name != "tinyint"), Storage("bigint")
    if name == "bit":
        return ValueType(Kind.BOOLEAN, declared), Storage("bit", encode=per_value(int))
    if name in ("decimal", "numeric"):
        value_type = ValueType(Kind.DECIMAL, declared, precision=size, scale=sizes[1])
        return value_type, Storage(_SHORT, "CAST({} AS varchar(50))", f"CAST({{}} AS {declared})")
    if name in _MONEY_RANGES:
        low, high = _MONEY_RANGES[name]
        value_type = ValueType(Kind.DECIMAL, name, precision=19, scale=4, minimum=low, maximum=high)
        read = "CAST(CAST({} AS decimal(19,4)) AS varchar(50))"
        return value_type, Storage(_SHORT, read, f"CAST(CAST({{}} AS decimal(19,4)) AS {name})")
    if name == "float":
        return ValueType(Kind.FLOAT, declared, precision=53), Storage("float")
    if name == "real":
        storage = Storage("float", write="CAST({} AS real)", decode=per_value(single))
        return ValueType(Kind.FLOAT, declared, precision=24), storage
    if name.endswith(("char", "text")):
        return _text(declared, name, size, collation)
    if name.startswith(("date", "smalldate")) or name == "time":
        return _date_or_time(declared, name, size)
    if name == "uniqueidentifier":
        storage = Storage(_SHORT, "LOWER(CAST({} AS char(36)))", "CAST({} AS uniqueidentifier)")
        return ValueType(Kind.UUID, declared), storage
    if name.endswith("binary") or name in ("image", "timestamp", "rowversion"):
        if name in ("timestamp", "rowversion"):
            size = 8
        storage = Storage(
            _LONG,
            read="CAST({} AS varbinary(max))",
            write="CONVERT(varbinary(max), {}, 1)",
            encode=per_value(lambda value: f"0x{value.hex()}"),
            decode=per_value(bytes),
            comparable=name != "image",
        )
        return ValueType(Kind.BINARY, declared, length=size, padded=name == "binary"), storage
    return _parsed_by_the_server(name)


def _text(declared: str, name: str, length: int | None, collation: str | None) -> ColumnType:
    value_type = ValueType(Kind.TEXT, declared, length=length, padded=name in ("char", "nchar"))
    collate = f" COLLATE {collation}" if collation else ""
    carrier = _MEDIUM if length and length < 4000 else _LONG  # (max) is much slower to fetch.
    storage = Storage(
        carrier, write="{}" + collate, exact=False, comparable=not name.endswith("text")
    )
    if name not in ("nchar", "nvarchar"):
        storage = replace(storage, read=f"CAST({{}} AS {carrier})")
    if value_type.padded:
        storage = replace(storage, decode=per_value(lambda text: text.rstrip(" ")))
    if name.startswith("n"):
        return replace(value_type, unit="utf-16-le"), storage
    if "UTF8" in collate.upper():
        value_type = replace(value_type, unit="utf-8")
    # Compared with nvarchar, a varchar column is converted row by row and its index is lost.
    varchar = "varchar(8000)" if length else "varchar(max)"
    match = f"CAST({{}}{collate} AS {varchar}){collate}"
    return value_type, replace(storage, match=match, server_check="characters")


def _date_or_time(declared: str, name: str, scale: int | None) -> ColumnType:
    cast = f"CAST({{}} AS {declared})"
    if name == "date":
        return ValueType(Kind.DATE, declared), Storage(_SHORT, "CAST({} AS varchar(10))", cast)
    storage = Storage(_SHORT, _AS_ISO, cast, decode=per_value(short_fraction))
    if name == "time":
        return ValueType(Kind.TIME, declared, scale=scale), storage
    if name in _LEGACY_TIMESTAMPS:
        # Cast straight from text, these two would read the day and month by the login's language.
        return _LEGACY_TIMESTAMPS[name], replace(storage, write=f"CONVERT({name}, {{}}, 121)")
    if name == "datetimeoffset":
        # The server puts a space before the offset, which is the last six characters.
        decode = per_value(lambda text: short_fraction(text[:-6].rstrip()) + text[-6:])
        storage = replace(storage, decode=decode, exact=False, server_check="spelling")
        return ValueType(Kind.TIMESTAMP, declared, scale=scale, zoned=True), storage
    return ValueType(Kind.TIMESTAMP, declared, scale=scale), storage


def _parsed_by_the_server(name: str) -> ColumnType:
    """Any other type is sent as text, for the server to parse."""
    storage = Storage(
        _LONG, _AS_TEXT, f"CAST({{}} AS {name})", comparable=False, server_check="spelling"
    )
    if name == "xml":
        # Style 1 keeps white space between elements, which would otherwise be dropped.
        return ValueType(Kind.XML, name), replace(storage, write="CONVERT(xml, {}, 1)")
    if name == "json":
        return ValueType(Kind.JSON, name), storage
    if name == "hierarchyid":
        read = f"CAST({{}} AS {_MEDIUM})"
        storage = replace(storage, carrier=_MEDIUM, read=read, comparable=True)
    elif name in _USUAL_SRID:
        # A shape is well-known text, after "SRID=n;" unless its SRID is the usual one.
        usual = _USUAL_SRID[name]
        prefix = f"CASE {{}}.STSrid WHEN {usual} THEN '' ELSE CONCAT('SRID=', {{}}.STSrid, ';') END"
        srid = "CAST(SUBSTRING({}, 6, ABS(CHARINDEX(';', {}) - 6)) AS int)"
        shape = "STUFF({}, 1, CHARINDEX(';', {}), '')"
        storage = replace(
            storage,
            read=f"{prefix} + {{}}.AsTextZM()",
            write=f"{name}::STGeomFromText({shape},"
            f" CASE WHEN {{}} LIKE 'SRID=%;%' THEN {srid} ELSE {usual} END)",
        )
    else:
        # From text, a sql_variant would come back as another type. A vector's text has eight
        # digits of each number, and it takes nine to get the same number back.
        storage = replace(storage, server_check=None, writable=False)
    return ValueType(Kind.OTHER, name), storage
