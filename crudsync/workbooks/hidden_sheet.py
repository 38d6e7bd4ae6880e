"""The hidden sheet of an export, a report or a merge. docs/round-trip.md gives its layout.

This is a stored format: every later release must open what this one writes.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from crudsync.errors import InputError
from crudsync.model.sheets import ROW_ID_PREFIX, Cell, Origin
from crudsync.model.values import Kind, Value

SHEET = "_crudsync"
VERSION = 2
EXPORT_AGAIN = "Export the table again, and repeat the edits there."

_TITLE = "crudsync needs this sheet. Do not change or delete it."
_CHUNK = 30_000
_MAX_BYTES = 2**31
_VALUE_TYPES = {bool, int, float, str, bytes, type(None)}


@dataclass(frozen=True, slots=True)
class Baseline:
    """A table's values as they were exported. The field names are the stored JSON keys."""

    id: str
    number: int
    """Which table of that export this is, from 1."""
    key: Sequence[str]
    columns: Sequence[str]
    kinds: Sequence[Kind]
    values: Sequence[Sequence[Value]]
    """One sequence for each column."""
    database: str | None = None
    """A hash that identifies the source database. Version 1 does not have it."""
    parents: Sequence[Sequence[Value]] = ()
    """A column of names, one of its names, and the key that it stood for. Not in version 1."""

    @property
    def row_id_header(self) -> str:
        """The header of the hidden column of row ids, which also links a tab to this baseline."""
        return f"{ROW_ID_PREFIX}{self.id[:8]}-{self.number}"


@dataclass(frozen=True, slots=True)
class Tab:
    """What the hidden sheet records about one visible tab."""

    sheet: str
    table: str
    origin: Origin = Origin.WORKBOOK
    separator: str | None = None
    baseline: Baseline | None = None
    report_of: str | None = None
    read_with: Mapping[str, Any] = field(default_factory=dict)
    """In a report: the options that its cells were read with, such as --dates."""


def pack(tabs: Sequence[Tab]) -> list[Cell]:
    """Encodes the tabs' descriptions as the cells of the hidden sheet's column A."""
    entries = [_tab_to_json(tab) for tab in tabs]
    document = json.dumps(entries, separators=(",", ":"), default=_bytes_to_json)
    text = b64encode(zlib.compress(document.encode(), level=1)).decode()
    # The colon keeps a chunk from looking like a formula or a number.
    chunks = [":" + text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)]
    return [_TITLE, VERSION, *chunks]


def unpack(rows: Sequence[Sequence[Cell]], file: str) -> list[Tab]:
    """Decodes the rows of a hidden sheet. Refuses one that is damaged or too new."""
    column: list[Any] = [row[0] for row in rows if row and row[0] is not None]
    try:
        _title, version, *chunks = column
        if version > VERSION:
            raise InputError(
                f"{file} was written by a newer release of crudsync.", "Upgrade crudsync."
            )
        packed = b64decode("".join(chunk[1:] for chunk in chunks), validate=True)
        decompressor = zlib.decompressobj()
        document = decompressor.decompress(packed, _MAX_BYTES)
        if version not in (1, VERSION) or not decompressor.eof:
            raise ValueError
        entries = json.loads(document, object_hook=_bytes_from_json)
        return [_tab_from_json(**entry) for entry in entries]
    except ValueError, TypeError, RecursionError, zlib.error:
        raise InputError(
            f"The hidden sheet {SHEET} of {file} is damaged, so its edits cannot be found.",
            EXPORT_AGAIN,
        ) from None


def _tab_to_json(tab: Tab) -> dict[str, object]:
    export = None
    if tab.baseline:
        export = {each.name: getattr(tab.baseline, each.name) for each in fields(Baseline)}
    return {
        "sheet": tab.sheet,
        "table": tab.table,
        "origin": tab.origin,
        "separator": tab.separator,
        "report_of": tab.report_of,
        "export": export,
        "read_with": tab.read_with,
    }


def _tab_from_json(
    sheet: str,
    table: str,
    origin: str,
    separator: str | None,
    export: Any,
    report_of: Any = None,
    read_with: Any = (),
) -> Tab:
    if not all(isinstance(text, str) for text in (sheet, table, report_of or "")):
        raise TypeError
    baseline = _baseline_from_json(export) if export else None
    return Tab(sheet, table, Origin(origin), separator, baseline, report_of, dict(read_with))


def _baseline_from_json(export: Any) -> Baseline:
    baseline = Baseline(**export)
    columns, values = baseline.columns, baseline.values
    is_valid = (
        len(columns) == len(baseline.kinds) == len(values)
        and len({len(column) for column in values}) == 1
        and set(baseline.key) <= set(columns)
        and all(isinstance(text, str) for text in (baseline.id, baseline.database or "", *columns))
        and all(set(map(type, each)) <= _VALUE_TYPES for each in (*values, *baseline.parents))
        and all(len(parent) == 3 and parent[0] in columns for parent in baseline.parents)
    )
    if not is_valid:
        raise ValueError
    return replace(baseline, kinds=[Kind(kind) for kind in baseline.kinds])


def _bytes_to_json(value: bytes) -> dict[str, str]:
    return {"hex": value.hex()}


def _bytes_from_json(entry: dict[str, Any]) -> object:
    return bytes.fromhex(entry["hex"]) if "hex" in entry else entry
