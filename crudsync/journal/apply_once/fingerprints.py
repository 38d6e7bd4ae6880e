"""Hashes by which the journal knows a sheet, or a row without a key, when it comes again.

Each has two. The one of its cells as they were read holds if the table is altered, or the time
zone or --set changes. The one of its values holds if the file is saved again in another form.
Both are stored formats.
"""

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import orjson

from crudsync.journal import reading, sealing
from crudsync.journal.records import HASH_DIGITS, Mark, SheetRow
from crudsync.journal.store import Journal
from crudsync.model.changes import ChangeSet
from crudsync.model.encoding import dumps
from crudsync.model.plan import Change, SheetPlan
from crudsync.model.results import Action, Outcome
from crudsync.model.sheets import STATUS_HEADER, Cell, Origin, Sheet, Source, fold
from crudsync.model.values import BLANK
from crudsync.options import Options

# The options that give a file, or its cells, another meaning. Their order is part of the hashes.
_FILE_OPTIONS = (
    *("sheet", "table", "action", "action_column", "action_word", "hidden", "encoding", "dates"),
    *("decimal", "key", "map", "ignore", "set", "blank", "null_word", "round"),
)
_CELL_OPTIONS = ("dates", "decimal", "key", "map", "ignore", "blank", "null_word", "round")
# These count only when given, so that the hashes of other runs stay as they were. The options that
# pick out the cells need no place in the hash of those cells.
_LATER_CELL_OPTIONS = ("trim", "value")
_LATER_FILE_OPTIONS = (
    *("range", "headers", "skip_last", "separator", "quote", "fill_down"),
    *_LATER_CELL_OPTIONS,
)

_NO_SALT = "[]"
_BEFORE_SECRET = "."
_short_hash = partial(hashlib.blake2b, digest_size=8)


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """All that is needed to compare a sheet with those in the journal."""

    sheet: Sheet
    change_set: ChangeSet
    row: SheetRow
    """What crudsync_sheets is to get, but for the numbers of the run and the sheet."""
    keyless_cells: Mapping[int, str]
    """A hash of the cells of each row that adds without a key."""
    reported: Sequence[int]
    """In a report that is sent again: the rows whose status says that they were applied."""
    old_salt: str
    """What version 0.1.0 would have mixed into its hashes: the values of --set."""

    @cached_property
    def keyless_values(self) -> dict[int, str]:
        """A hash of the values of each row that adds without a key."""
        return _hash_rows(self.change_set, list(self.keyless_cells), _NO_SALT)

    @cached_property
    def old_keyless_values(self) -> dict[int, str]:
        """The same, as version 0.1.0 recorded it."""
        return _hash_rows(self.change_set, list(self.keyless_cells), self.old_salt)

    @cached_property
    def old_values_hash(self) -> str:
        """The hash of the sheet's values, as version 0.1.0 recorded it."""
        if self.old_salt == _NO_SALT:
            return self.row.values_hash
        return _hash_values(self.sheet, self.change_set, self.old_salt)

    def marks(self, plan: SheetPlan) -> dict[Mark, Sequence[object]]:
        """What the journal must keep of this run, to tell next time which rows are still to do."""
        added = [index for index in self.keyless_cells if isinstance(plan.outcomes[index], Change)]
        return {
            Mark.FOLDERS: self.sheet.source.destinations,
            Mark.FAILED: sorted(plan.problems),
            Mark.ADDED: [self.keyless_values[index] for index in added],
            Mark.CELLS: [self.keyless_cells[index] for index in added],
            Mark.ROWS: [self.change_set.row_numbers[index] for index in added],
        }

    def marks_for_export(self, rows: Sequence[object]) -> dict[Mark, Sequence[object]]:
        """The marks that keep what this exported sheet wrote to its rows."""
        assert self.sheet.exported
        if self.row.export_id == self.sheet.exported.id:  # It is no secret, so it seals nothing.
            return {Mark.WRITTEN: rows}
        return self.sealed(self.sheet.exported.id, rows)

    def sealed(self, secret: str, rows: Sequence[object]) -> dict[Mark, Sequence[object]]:
        """The marks that keep some rows for the workbook which has this secret."""
        if not rows:
            return {}
        key = [column.name for column in self.change_set.table.at(self.change_set.key)]
        return {Mark.SEALED: sealing.seal(secret, rows), Mark.SECRET: [secret, key]}


def report_secret(sheet: Sheet) -> str | None:
    """The secret that a report carries. One from before revision 0002 has none."""
    return (sheet.report_of or "").partition(_BEFORE_SECRET)[2] or None


def with_report_secret(sheet: Sheet) -> Sheet:
    """A sheet that a report is to be made of. The report keeps its `report_of` as it is."""
    if sheet.exported or report_secret(sheet):
        return sheet
    origin = sheet.report_of or sheet.source.path_hash
    return replace(sheet, report_of=f"{origin}{_BEFORE_SECRET}{sealing.new_secret()}")


def fingerprint(
    sheet: Sheet, change_set: ChangeSet, file_hash: str, options: Options, journal: Journal | None
) -> Fingerprint:
    """Takes a sheet's fingerprint. A run without a journal has no use for the hashes."""
    source = sheet.source
    rows_hash = None
    keyless_cells: dict[int, str] = {}
    if journal:
        cells_hash, keyless_cells = _hash_cells(sheet, _keyless(sheet, change_set), options)
        rows_hash = f"{_hash_values(sheet, change_set, _NO_SALT)}-{cells_hash}"
    row = SheetRow(
        0,
        0,
        *change_set.table.name,
        file_name=_storable(source.name),
        sheet_name=sheet.name,
        file_path=_storable(source.path),
        path_hash=source.path_hash,
        file_hash=file_hash,
        file_stamp=file_fingerprint(source, options),
        rows_hash=rows_hash,
        export_id=_export_name(sheet.exported.id, journal) if sheet.exported else None,
        report_of=(sheet.report_of or "").partition(_BEFORE_SECRET)[0] or None,
    )
    reported = [index for index in reported_as_applied(sheet) if index not in change_set.skipped]
    old_salt = repr(sorted(options.set.items()))
    return Fingerprint(sheet.without_cells(), change_set, row, keyless_cells, reported, old_salt)


def _export_name(export_id: str, journal: Journal | None) -> str:
    """An export's id is its secret, unless a run from before revision 0002 has recorded it."""
    if journal and reading.sheets(journal, "export_id", [export_id]):
        return export_id
    return sealing.public_name(export_id)


def file_fingerprint(source: Source, options: Options) -> str | None:
    """Stands for a version of a file in a store, read with options that give it one meaning."""
    if not source.fingerprint:
        return None
    meaning = repr([source.fingerprint, *_meaning(options, _FILE_OPTIONS, _LATER_FILE_OPTIONS)])
    return hashlib.sha256(meaning.encode()).hexdigest()


def reported_as_applied(sheet: Sheet) -> list[int]:
    """If the sheet is a report that is sent again: the rows whose status is applied."""
    statuses = enumerate(sheet.column(STATUS_HEADER))
    return [index for index, status in statuses if status == Outcome.APPLIED]


def _meaning(options: Options, always: Sequence[str], if_given: Sequence[str]) -> list[object]:
    """The values of some options, for a hash."""
    given = [(name, getattr(options, name)) for name in if_given if getattr(options, name)]
    return [*(getattr(options, name) for name in always), *given]


def _storable(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="replace").decode()


def _keyless(sheet: Sheet, change_set: ChangeSet) -> list[int]:
    """The rows that add without a key. In an export, also new rows that have no action."""
    key_vectors = [change_set.vectors.get(position, [BLANK]) for position in change_set.key]
    if key_vectors and not any(type(BLANK) in set(map(type, vector)) for vector in key_vectors):
        return []
    unmarked = set(sheet.exported.unmarked if sheet.exported else ())
    return [
        index
        for index, (action, key) in enumerate(zip(change_set.actions, change_set.keys))
        if action in (Action.ADD, Action.UPSERT) or index in unmarked
        if not key or BLANK in key
        if index not in change_set.problems and index not in change_set.skipped
    ]


def _hash_cells(
    sheet: Sheet, keyless: Sequence[int], options: Options
) -> tuple[str, dict[int, str]]:
    """The hash of a sheet's cells, and of those of some rows. The table has no part in them."""
    columns = sorted(_named_cells(sheet), key=lambda column: column[0])
    names = [name for name, _ in columns]
    asked = [sheet.actions, sorted(sheet.left_out), sorted(sheet.problems)]
    meaning = ascii(_meaning(options, _CELL_OPTIONS, _LATER_CELL_OPTIONS))
    export = sheet.exported.id if sheet.exported else None
    digest = hashlib.sha256(_serialised([asked, meaning, export, names]))
    for _, cells in columns:
        digest.update(_serialised(cells))
    layout = _short_hash(_serialised(names)).hexdigest()
    rows = zip(repeat(layout, len(keyless)), *(_picked(cells, keyless) for _, cells in columns))
    hashes = [_short_hash(text).hexdigest() for text in map(_serialised, rows)]
    return digest.hexdigest()[:HASH_DIGITS], dict(zip(keyless, hashes))


def _hash_values(sheet: Sheet, change_set: ChangeSet, salt: str) -> str:
    edits = None
    if sheet.exported:
        touched = sorted([row, *columns] for row, columns in sheet.exported.touched.items())
        edits = [sheet.exported.id, sheet.exported.origins, touched]
    asked = [change_set.actions, change_set.key, sorted(change_set.skipped), sorted(sheet.problems)]
    digest = hashlib.sha256(dumps([*asked, edits, salt]))
    for name, vector in _named_vectors(change_set):
        digest.update(dumps([name, vector]))
    return digest.hexdigest()[:HASH_DIGITS]


def _hash_rows(change_set: ChangeSet, indexes: Sequence[int], salt: str) -> dict[int, str]:
    if not indexes:
        return {}
    columns = dict(_named_vectors(change_set))
    hashes = {}
    for index, *row in zip(indexes, *(_picked(vector, indexes) for vector in columns.values())):
        given = dict(zip(columns, row))
        if BLANK in row:
            given = {name: value for name, value in given.items() if value is not BLANK}
        hashes[index] = _short_hash(dumps((salt, given))).hexdigest()
    return hashes


def _serialised(cells: object) -> bytes:
    try:
        return orjson.dumps(cells, default=repr, option=orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:  # Half a surrogate pair, or an integer past 64 bits.
        return ascii(cells).encode()


def _picked(values: Sequence[Any], indexes: Sequence[int]) -> Iterable[Any]:
    return map(values.__getitem__, indexes)


def _named_cells(sheet: Sheet) -> Iterator[tuple[str, Sequence[Cell]]]:
    """The sheet's columns, without those for notes and those that are empty."""
    for header, cells in zip(sheet.headers, sheet.cells):
        if header.lstrip().startswith("#") or all(cell in (None, "") for cell in cells):
            continue
        if sheet.origin is Origin.TYPED and float in set(map(type, cells)):
            # JSON has null for NaN and the infinities.
            cells = [repr(c) if type(c) is float and not math.isfinite(c) else c for c in cells]
        yield fold(header), cells


def _named_vectors(change_set: ChangeSet) -> Iterator[tuple[str, Sequence[object]]]:
    """By name, and without empty columns, so that only a change of values changes a hash."""
    columns = change_set.table.columns
    for position in sorted(change_set.vectors, key=lambda position: columns[position].name):
        vector = change_set.vectors[position]
        if any(value is not BLANK for value in vector):
            yield columns[position].name, vector
