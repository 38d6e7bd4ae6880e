"""Database values, and the types of the columns that hold them.

A value has one form from the moment that its cell is converted: it is compared, sent, hashed,
journalled and shown in that form, so no driver's idea of a date or a decimal comes into it.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum
from operator import attrgetter
from typing import Final

type Value = bool | int | float | str | bytes | None


class Kind(StrEnum):
    """A family of column types. The comments give the form of its values."""

    INTEGER = "integer"  # int
    DECIMAL = "decimal"  # "-2.10": no exponent, padded to the column's scale if it has one
    FLOAT = "float"  # float, or "NaN", "Infinity", "-Infinity"
    TEXT = "text"  # str, without the padding of a char(n)
    BOOLEAN = "boolean"  # bool
    DATE = "date"  # "2027-01-04"
    TIME = "time"  # "09:30:00", "09:30:00.25": a fraction has no trailing zeros
    TIMESTAMP = "timestamp"  # "2027-01-04 09:30:00.25", with "+01:00" if the column has a zone
    INTERVAL = "interval"  # ISO 8601, "P1DT2H"; or, with a `maximum` (MySQL's TIME), "-100:30:00"
    UUID = "uuid"  # lower case, with hyphens
    JSON = "json"  # its text
    XML = "xml"  # its text
    ENUM = "enum"  # one of the labels
    BINARY = "binary"  # bytes
    OTHER = "other"  # text that only the server can read: geography, inet, an array
    ANY = "any"  # a SQLite column without a type: a number, text or bytes, as it comes


LARGE: Final = 8000
"""A value is large if it is longer than this."""
_OF_ANY_SIZE = frozenset({Kind.TEXT, Kind.JSON, Kind.XML, Kind.BINARY, Kind.OTHER, Kind.ANY})


NUMBER_KINDS: Final = (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)


@dataclass(frozen=True, slots=True)
class ValueType:
    """What a column can hold. A limit of None is no limit."""

    kind: Kind
    name: str
    """As the database spells it, for messages."""
    length: int | None = None
    """Text: in `unit`s. Binary: in bytes."""
    unit: str | None = None
    """None counts characters. A codec ("utf-8", "utf-16-le") counts its code units."""
    padded: bool = False
    """char(n) and binary(n): the database fills the value up to `length`."""
    holds_nul: bool = True
    """Whether text may contain U+0000."""
    precision: int | None = None
    """Decimal: digits in all. Float: bits of mantissa, 24 or 53."""
    scale: int | None = None
    """Digits after the point: of a decimal, a float(m, d), or the seconds of a time."""
    minimum: int | str | None = None
    maximum: int | str | None = None
    """Inclusive bounds, in the kind's own form."""
    tick: str | None = None
    """A clock coarser than `scale` says: "1/300" of a second (datetime), or a "minute"."""
    zoned: bool | None = False
    """Whether times carry an offset. None (SQLite) keeps one if the cell has it."""
    finite: bool = True
    """False where NaN and the infinities can be stored."""
    as_double: bool = False
    """A decimal that the database keeps as a 64-bit integer or float (SQLite)."""
    labels: tuple[str, ...] = ()

    @property
    def may_be_large(self) -> bool:
        """Whether it can hold a value that is not worth reading without need."""
        return self.kind in _OF_ANY_SIZE and (self.length is None or self.length > LARGE)


class Gap(Enum):
    """Stands in a row where there is no value."""

    # The values are what JSON gets, where a plain string could be taken for data.
    BLANK = {"gap": "blank"}  # noqa: RUF012
    """The cell says nothing."""
    UNKNOWN = {"gap": "unknown"}  # noqa: RUF012
    """The database will choose the value, or has chosen it unseen."""
    UNREAD = {"gap": "unread"}  # noqa: RUF012
    """A stored cell that the run leaves alone, and so has not read."""

    # Enum's own are written in Python, and rows are hashed and encoded in bulk.
    __hash__ = object.__hash__
    value = property(attrgetter("_value_"))


BLANK: Final = Gap.BLANK
UNKNOWN: Final = Gap.UNKNOWN
UNREAD: Final = Gap.UNREAD


def plain(value: Value) -> bool | int | float | str | None:
    """The value as JSON and people get it: bytes become hex."""
    return f"0x{value.hex().upper()}" if isinstance(value, bytes) else value
