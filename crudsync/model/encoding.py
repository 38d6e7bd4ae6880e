"""Values as JSON, for hashes and for the journal. What JSON has no form for becomes an object."""

import math
from collections.abc import Sequence
from typing import Any

import orjson

from crudsync.model.values import BLANK, UNKNOWN, UNREAD

INFINITIES = frozenset({math.inf, -math.inf})
_PASS_ON = orjson.OPT_PASSTHROUGH_DATACLASS


def dumps(values: object) -> bytes:
    """Values, or lists of them, as JSON."""
    return orjson.dumps(values, default=_tagged, option=_PASS_ON)


def loads(text: str) -> Any:
    """The reverse of `dumps`. A gap of any kind comes back as UNKNOWN."""
    values = orjson.loads(text)
    tagged = any(tag in text for tag in ('{"hex":', '{"gap":', '{"float":'))
    return _untagged(values) if tagged else values


def name_infinities(row: Sequence[Any]) -> list[Any]:
    """A row in which infinite floats will survive `dumps`."""
    return [{"float": str(value)} if value in INFINITIES else value for value in row]


def _tagged(value: Any) -> object:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    return {"row": value.change.index}  # A GeneratedKey.


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_untagged, value))
    if not isinstance(value, dict):
        return value
    if value in (UNKNOWN.value, BLANK.value, UNREAD.value):
        return UNKNOWN
    if len(value) == 1 and type(value.get("hex")) is str:
        return bytes.fromhex(value["hex"])
    if len(value) == 1 and value.get("float") in ("inf", "-inf"):
        return float(value["float"])
    return {name: _untagged(cell) for name, cell in value.items()}  # Cells, by column.
