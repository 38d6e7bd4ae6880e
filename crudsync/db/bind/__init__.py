"""Turns a sheet into requests: headers become columns, and cells become values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import compress, repeat
from operator import is_
from typing import Any

from crudsync.db.bind.exported_columns import ExportedColumns, follow_columns
from crudsync.db.bind.fingerprints import CellHashes
from crudsync.db.bind.headers import Target, match, require_columns
from crudsync.db.bind.settle import settle
from crudsync.db.bind.stamps import stamps
from crudsync.db.catalog import Catalog
from crudsync.db.requests import Requests
from crudsync.db.schema import CASCADING, Table, Vector
from crudsync.errors import InputError
from crudsync.model.results import Action, Problem
from crudsync.model.sheets import FILE_HEADER, Cell, Sheet, column_letters
from crudsync.model.values import BLANK, UNKNOWN, Value
from crudsync.options import Options
from crudsync.values import conventions_of, convert
from crudsync.wording import counted

_NEEDS_KEY = (Action.EDIT, Action.DELETE)


@dataclass(frozen=True, eq=False)
class Bound:
    sheet: Sheet
    requests: Requests
    targets: Sequence[Target | None]
    notes: list[str]
    blanks: int
    """How many cells of EDIT rows are blank, and so keep the stored value."""
    baseline: ExportedColumns
    hashes: CellHashes | None = None
    """None in a run without a journal."""
    reported: Sequence[int] = ()
    """In a report that is sent again: the rows whose status says that they were applied."""

    def exported_row(self, index: int) -> dict[int, Value]:
        """What a row held when it was exported, by position. Empty for a new row."""
        assert self.sheet.exported
        if (origin := self.sheet.exported.origins[index]) is None:
            return {}
        values = self.sheet.exported.values[origin]
        return {at: values[place] for at, place in self.baseline.places.items()}

    def said(self, index: int) -> dict[str, Any]:
        """The cells of an export's row that were typed, by column name. An emptied one is NULL."""
        assert self.sheet.exported
        touched = (self.targets[at] for at in self.sheet.exported.touched.get(index, ()))
        emptied = {target.position for target in touched if target}
        said = {}
        for at, vector in self.requests.vectors.items():
            if at not in self.requests.key and (vector[index] is not BLANK or at in emptied):
                name = self.requests.table.columns[at].name
                said[name] = None if vector[index] is BLANK else vector[index]
        return said


def bind(sheet: Sheet, table: Table, catalog: Catalog, options: Options, now: datetime) -> Bound:
    _check_table(table, catalog)
    targets, notes = match(sheet, table, catalog, options)
    baseline = follow_columns(sheet, table, targets, catalog, options)
    key = require_columns(options.key, table, "--key") or baseline.key
    requests = Requests(
        table,
        key or table.positions(table.primary_key),
        sheet.actions,
        {},
        sheet.rows,
        sheet.source.name,
        sheet.name,
        problems={index: [problem] for index, problem in sheet.problems.items()},
        left_out=dict(sheet.left_out),
    )
    requests.stamps, requests.fleeting = stamps(catalog.backend, table, sheet.source, options, now)
    if overruled := [
        h for h, t in zip(sheet.headers, targets) if t and t.position in requests.stamps
    ]:
        notes.append(f"--set takes the place of the sheet's {', '.join(overruled)}.")
    notes += _convert(sheet, targets, requests, catalog, options)
    for at in set(requests.stamps).intersection(requests.key):
        requests.vectors[at] = [requests.stamps.pop(at)] * len(requests)
    if sheet.exported:
        _restore_keys(sheet, requests, baseline)
    _check_keys(sheet, requests)
    for at in set(requests.key).intersection(requests.vectors):
        requests.vectors[at] = catalog.backend.as_spelled(table, at, requests.vectors[at])
    _check_view(requests, catalog)
    if options.blank == "null":
        _check_merged(sheet, requests)
        _blanks_to_null(sheet, requests)
    blanks = 0 if sheet.exported or options.blank == "null" else _blanks_kept(requests)
    return Bound(sheet, requests, targets, notes, blanks, baseline)


def _check_table(table: Table, catalog: Catalog) -> None:
    if table.name.name.casefold().startswith("crudsync_"):
        raise InputError(f"{table.label} is part of the journal, which sheets cannot change.")
    for each in catalog.layers(table):
        if not each.transactional:
            raise InputError(
                f"{each.label} cannot roll back, so a failed run would be left half done.",
                f"Convert it first: ALTER TABLE {each.label} ENGINE=InnoDB",
            )


def _convert(
    sheet: Sheet,
    targets: Sequence[Target | None],
    requests: Requests,
    catalog: Catalog,
    options: Options,
) -> Sequence[str]:
    conventions = conventions_of(sheet, [each and each.column.type for each in targets], options)
    for at, target in enumerate(targets):
        if not target or target.position in requests.stamps:
            continue
        position, column, naming = target
        values, problems = convert(_said(sheet, at), column.type, conventions)
        values, refused = settle(catalog.backend, column, values)
        requests.vectors[position] = values
        requests.letters[position] = column_letters(sheet.positions[at])
        if naming:
            requests.names[position] = naming
        if problems := problems | refused:
            requests.vectors[position] = _with_problems(requests, position, values, problems)
    return conventions.notes


def _said(sheet: Sheet, column: int) -> Sequence[Cell]:
    """A cell that is still as it was exported says nothing."""
    if not (exported := sheet.exported):
        return sheet.cells[column]
    return [
        cell if origin is None or column in exported.touched.get(index, ()) else None
        for index, (cell, origin) in enumerate(zip(sheet.cells[column], exported.origins))
    ]


def _with_problems(
    requests: Requests, position: int, values: Vector, problems: dict[int, Problem]
) -> Vector:
    """A bad cell fails its row only if the row needs it. A DELETE needs only its key."""
    marked = list(values)
    for index, problem in problems.items():
        marked[index] = UNKNOWN
        action = requests.actions[index]
        if action and (action is not Action.DELETE or position in requests.key):
            requests.fail(index, problem.message, problem.hint, position)
    return marked


def _restore_keys(sheet: Sheet, requests: Requests, baseline: ExportedColumns) -> None:
    assert sheet.exported
    values, origins = sheet.exported.values, sheet.exported.origins
    for at in set(requests.key).intersection(baseline.places):
        cells, place = requests.vectors.get(at, repeat(BLANK)), baseline.places[at]
        requests.vectors[at] = [
            values[origin][place] if origin is not None and cell is BLANK else cell
            for cell, origin in zip(cells, origins)
        ]


def _check_keys(sheet: Sheet, requests: Requests) -> None:
    table, actions = requests.table, set(requests.actions)
    if not requests.key and actions - {Action.ADD, None}:
        raise InputError(
            f"{table.label} has no primary key, so it takes only ADD.",
            "Name the columns that tell its rows apart with --key.",
        )
    for at in requests.key:
        column = table.columns[at]
        default = table.defaults[at]
        if default is None and any(
            t.verb == "insert" and t.may_set([column.name]) for t in table.triggers
        ):
            default = UNKNOWN
        if at not in requests.vectors and (
            actions & set(_NEEDS_KEY) or (default is None and any(actions))
        ):
            raise InputError(
                f"{sheet.label} has no column {column.name}, which is the key of {table.label}.",
                "Add it, rename another with --map, or choose another key with --key.",
            )
        vector = list(requests.vectors.get(at, repeat(BLANK, len(requests))))
        if not {type(None), type(BLANK)}.intersection(map(type, vector)):
            continue
        for index, (value, action) in enumerate(zip(vector, requests.actions)):
            if value is None or value is BLANK:
                vector[index] = (
                    BLANK if action in _NEEDS_KEY or default in (None, UNKNOWN) else default
                )
                if action in _NEEDS_KEY or (action and default is None):
                    requests.fail(index, f"The key {column.name} is blank.", None, at)
        if at in requests.vectors or default is not UNKNOWN:
            requests.vectors[at] = vector
    _check_empty_rows(sheet, requests)


def _check_empty_rows(sheet: Sheet, requests: Requests) -> None:
    """An ADD with no values at all is a slip of the hand."""
    empty: Sequence[int] = range(len(requests))
    for vector in requests.vectors.values():
        empty = list(compress(empty, map(is_, map(vector.__getitem__, empty), repeat(BLANK))))
    for index in empty:
        fresh = not sheet.exported or sheet.exported.origins[index] is None
        if requests.actions[index] and index not in requests.problems and fresh:
            requests.fail(index, "The row has an action, but no values.", None, *requests.letters)


def _check_view(requests: Requests, catalog: Catalog) -> None:
    """Through a view, there is no telling which rows a cascade would reach."""
    key = {column.name for column in requests.table.at(requests.key)}
    for table in catalog.beneath(requests.table):
        for reference in table.referrers:
            risky = {Action.DELETE} if reference.on_delete in CASCADING else set()
            if reference.on_update in CASCADING and not key.issuperset(reference.parent_columns):
                risky |= {Action.EDIT, Action.UPSERT}
            for index, action in enumerate(requests.actions):
                if action in risky and index not in requests.problems:
                    message = f"It could cascade to {catalog.label(reference.child)} unseen."
                    requests.fail(index, message, f"Apply it to {table.label}, not to a view.")


def _check_merged(sheet: Sheet, requests: Requests) -> None:
    """A merged sheet has blanks where a file had no column at all, which must not become NULL."""
    files = dict(zip(sheet.headers, sheet.cells)).get(FILE_HEADER, ())
    for at, vector in requests.vectors.items() if len(set(files)) > 1 else ():
        acting = {f for f, a in zip(files, requests.actions) if a and a is not Action.DELETE}
        if lacking := acting - {file for file, value in zip(files, vector) if value is not BLANK}:
            raise InputError(
                f"{sheet.label} was merged, and {min(map(str, lacking))} may have had no column"
                f" {requests.table.columns[at].name} for --blank null to empty.",
                "Apply the files themselves.",
            )


def _blanks_to_null(sheet: Sheet, requests: Requests) -> None:
    origins = sheet.exported.origins if sheet.exported else repeat(None)
    kept = [
        a is Action.DELETE or origin is not None for a, origin in zip(requests.actions, origins)
    ]
    for at, vector in requests.vectors.items():
        column = requests.table.columns[at]
        if at not in requests.key and not (column.computed or column.identity or column.sequence):
            cells = zip(vector, kept)
            requests.vectors[at] = [None if v is BLANK and not keep else v for v, keep in cells]


def _blanks_kept(requests: Requests) -> int:
    edits = list(map(is_, requests.actions, repeat(Action.EDIT)))
    vectors = (vector for at, vector in requests.vectors.items() if at not in requests.key)
    return sum(sum(map(is_, compress(vector, edits), repeat(BLANK))) for vector in vectors)


def blanks_note(count: int) -> list[str]:
    keep = "keeps its stored value" if count == 1 else "keep their stored values"
    note = f"{counted(count, 'blank cell')} in EDIT rows {keep}. Write NULL to empty a cell."
    return [note] if count else []
