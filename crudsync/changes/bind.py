"""Binds a sheet to its table. Each step takes a change set and returns a fuller one."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress, repeat
from operator import is_
from typing import NamedTuple

from crudsync.changes.blanks import blanks_kept, with_blanks_as_null, with_default_keys
from crudsync.changes.headers import Target, choose_key, match_headers
from crudsync.changes.masked_cells import masked_problems
from crudsync.changes.new_table import require_every_column
from crudsync.changes.references import References
from crudsync.changes.server_validation import validate_on_server
from crudsync.changes.set_values import with_set_as_the_change, with_set_values
from crudsync.convert import conventions_of, convert
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet
from crudsync.model.results import Action, Problem
from crudsync.model.schema import CASCADING, Table, Vector
from crudsync.model.sheets import Cell, Sheet, column_letters
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.options import Options
from crudsync.sources.layout.mending import mended, options_for


@dataclass(frozen=True, eq=False)
class BoundSheet:
    """A sheet, and the change set that it asks for."""

    sheet: Sheet
    change_set: ChangeSet
    targets: Sequence[Target | None]
    """For each header, its column. None if it is left out."""
    notes: Sequence[str]
    blanks: int
    """How many cells of EDIT rows are blank, and so keep the stored value."""


class KnownRows(NamedTuple):
    """What is known where some rows of a sheet were copied from the table, as in an export."""

    indexes: Set[int]
    cells: Sequence[Sequence[Cell]]
    """The sheet's cells, with None for those that are still as they were copied."""
    key: tuple[int, ...]
    key_values: Mapping[int, Vector]
    """For columns of the key, the values that were copied. BLANK in the other rows."""


def bind(
    sheet: Sheet,
    table: Table,
    catalog: Catalog,
    options: Options,
    now: datetime,
    known: KnownRows | None = None,
) -> BoundSheet:
    """Converts and checks a sheet's cells. A bad cell fails its row, and a bad header raises."""
    _require_changeable(table, catalog)
    targets, notes = match_headers(sheet, table, catalog, options)
    if options.create:
        require_every_column(sheet, targets, table, options)
    known = known or KnownRows(frozenset(), sheet.cells, choose_key(table, options), {})
    change_set = ChangeSet(
        table,
        known.key,
        sheet.actions,
        vectors={},
        row_numbers=sheet.rows,
        file=sheet.source.name,
        sheet=sheet.name,
        problems={index: [problem] for index, problem in sheet.problems.items()},
        skipped=sheet.left_out,
    )
    change_set = with_set_values(change_set, sheet.source, catalog.backend, options, now)
    change_set, value_notes = _with_values(change_set, sheet, known, targets, catalog, options)
    change_set = _with_given_keys(change_set, known.key_values)
    change_set = with_default_keys(change_set, sheet)
    change_set = change_set.with_problems(_empty_rows(change_set, known.indexes))
    change_set = _with_keys_as_stored(change_set, catalog)
    change_set = change_set.with_problems(cascades_through_view(change_set, catalog))
    blanks = 0
    if options.blank == "null":
        change_set = with_blanks_as_null(change_set, sheet, known.indexes)
    else:
        blanks = blanks_kept(change_set)
    if not sheet.exported:
        change_set = with_set_as_the_change(change_set)
    return BoundSheet(sheet, change_set, targets, [*notes, *value_notes], blanks)


def _require_changeable(table: Table, catalog: Catalog) -> None:
    if table.name.name.casefold().startswith("crudsync_"):
        raise InputError(f"{table.label} is part of the journal, which sheets cannot change.")
    for layer in catalog.layers(table):
        if not layer.transactional:
            raise InputError(
                f"{layer.label} cannot roll back, so a failed run would be left half done.",
                f"Convert it first: ALTER TABLE {layer.label} ENGINE=InnoDB",
            )


def _with_values(
    change_set: ChangeSet,
    sheet: Sheet,
    known: KnownRows,
    targets: Sequence[Target | None],
    catalog: Catalog,
    options: Options,
) -> tuple[ChangeSet, list[str]]:
    """Converts each column of cells. Returns notes on how they were read, too."""
    types = [target.column.type if target else None for target in targets]
    masked = {index for index, target in enumerate(targets) if target and target.column.masked}
    sheet, columns = _mended(sheet, known, options)
    conventions = conventions_of(sheet, types, options_for(sheet, options))
    conventions = replace(conventions, masked=masked)
    vectors, letters, lookups = {}, {}, {}
    references = References(change_set)
    overruled = []
    failures = []
    for header, target, cells, place in zip(sheet.headers, targets, columns, sheet.positions):
        if not target:
            continue
        position = target.position
        if position in change_set.set_values:
            overruled.append(header)
            continue
        cells = references.take_out(target, cells)
        values, problems = convert(cells, target.column.type, conventions)
        values, refused = validate_on_server(catalog.backend, target.column, values)
        letters[position] = column_letters(place)
        if target.lookup:
            lookups[position] = target.lookup
        problems |= refused
        if target.column.masked:
            problems = masked_problems(problems, cells, target.column)
        if problems:
            values = list(values)
            for index, problem in problems.items():
                values[index] = UNKNOWN
                action = change_set.actions[index]
                # A bad cell fails its row only if the row needs it. A DELETE needs only its key.
                if action and (action is not Action.DELETE or position in change_set.key):
                    cell = f"{letters[position]}{sheet.rows[index]}"
                    failures.append((index, replace(problem, cell=cell)))
        vectors[position] = references.put_in(target, values)
    notes = list(conventions.notes)
    if overruled:
        notes.insert(0, f"--set takes the place of the sheet's {', '.join(overruled)}.")
    change_set = replace(change_set, vectors=vectors, letters=letters, lookups=lookups)
    change_set = replace(change_set, definitions=references.definitions)
    return change_set.with_problems(failures), notes


def _mended(
    sheet: Sheet, known: KnownRows, options: Options
) -> tuple[Sheet, Sequence[Sequence[Cell]]]:
    """The sheet after --trim and --value, and its cells less those that are as they were copied."""
    after = mended(sheet, options)
    if after is sheet:
        return sheet, known.cells
    if not known.indexes:
        return after, after.cells
    columns = [
        [
            None if old is None and index in known.indexes else new
            for index, (old, new) in enumerate(zip(before, cells))
        ]
        for before, cells in zip(known.cells, after.cells)
    ]
    return after, columns


def _with_given_keys(change_set: ChangeSet, copied: Mapping[int, Vector]) -> ChangeSet:
    """Fills in the key where --set gives it, or where its cell is still as it was copied."""
    vectors, set_values = dict(change_set.vectors), dict(change_set.set_values)
    for position in change_set.key:
        if position in set_values:
            vectors[position] = [set_values.pop(position)] * len(change_set)
        if position in copied:
            pairs = zip(vectors.get(position, repeat(BLANK)), copied[position])
            vectors[position] = [old if cell is BLANK else cell for cell, old in pairs]
    return replace(change_set, vectors=vectors, set_values=set_values)


def _with_keys_as_stored(change_set: ChangeSet, catalog: Catalog) -> ChangeSet:
    """Spells each key as the table does, where one value can have several spellings."""
    vectors = dict(change_set.vectors)
    for position in vectors.keys() & set(change_set.key):
        vectors[position] = catalog.backend.as_spelled(
            change_set.table, position, vectors[position]
        )
    return replace(change_set, vectors=vectors)


def _empty_rows(change_set: ChangeSet, copied: Set[int]) -> Iterator[tuple[int, Problem]]:
    """An action with no values at all is a slip of the hand, unless it has a placeholder."""
    empty: Sequence[int] = range(len(change_set))
    for vector in change_set.vectors.values():
        is_blank = map(is_, map(vector.__getitem__, empty), repeat(BLANK))
        empty = list(compress(empty, is_blank))
    for index in empty:
        if not change_set.actions[index] or index in change_set.problems or index in copied:
            continue
        if change_set.row_numbers[index] not in change_set.definitions:
            message = "The row has an action, but no values."
            yield index, change_set.problem(index, message, None, *change_set.letters)
        elif not change_set.table.with_known_default:
            message = "The database would work out every value of this row."
            hint = "Give it one besides its placeholder."
            yield index, change_set.problem(index, message, hint, *change_set.letters)


def cascades_through_view(change_set: ChangeSet, catalog: Catalog) -> Iterator[tuple[int, Problem]]:
    """Through a view, there is no telling which rows a cascade would reach."""
    key = {column.name for column in change_set.table.at(change_set.key)}
    failed = set(change_set.problems)
    for table in catalog.beneath(change_set.table):
        for foreign_key in table.inbound_keys:
            risky = set()
            if foreign_key.on_delete in CASCADING:
                risky.add(Action.DELETE)
            if foreign_key.on_update in CASCADING and not key >= set(foreign_key.parent_columns):
                risky |= {Action.EDIT, Action.UPSERT}
            problem = Problem(
                f"It could cascade to {catalog.label(foreign_key.child)} unseen.",
                f"Apply it to {table.label}, not to a view.",
            )
            for index, action in enumerate(change_set.actions):
                if action in risky and index not in failed:
                    failed.add(index)
                    yield index, problem
