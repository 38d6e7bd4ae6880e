"""Binds an exported sheet to its table, with the values that its rows had when it was exported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from crudsync.changes.bind import BoundSheet, KnownRows, bind
from crudsync.changes.headers import Target, choose_key, mapped, match_headers, position_of
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.schema import Table
from crudsync.model.sheets import Cell, Exported, Sheet
from crudsync.model.values import BLANK, Value
from crudsync.options import Options
from crudsync.roundtrip.row_matching import with_key_masked


@dataclass(frozen=True, eq=False)
class BoundExport:
    """An exported sheet whose change set has the cells that were edited, and the keys."""

    bound: BoundSheet
    exported: Exported
    places: Mapping[int, int]
    """For a position in the table, the place of its value in an exported row."""
    key: tuple[int, ...]
    """The positions of the key that the rows were exported by."""
    lookups: frozenset[int]
    """The foreign keys whose exported values are names of their parents."""
    parents: Mapping[int, Mapping[Value, Value]]
    """For those that `export --names` wrote from this database, the key behind each name."""
    from_other_database: bool

    def exported_row(self, index: int) -> dict[int, Value]:
        """What a row held when it was exported, by position. Empty for a new row."""
        origin = self.exported.origins[index]
        if origin is None:
            return {}
        values = self.exported.values[origin]
        return {position: values[place] for position, place in self.places.items()}

    def typed(self, index: int) -> dict[str, Any]:
        """The cells of a row that a person typed, by column name. An emptied one is NULL."""
        change_set = self.bound.change_set
        targets = [self.bound.targets[header] for header in self.exported.touched.get(index, ())]
        edited = {target.position for target in targets if target}
        typed = {}
        for position, vector in change_set.vectors.items():
            cell = vector[index]
            if position not in change_set.key and (cell is not BLANK or position in edited):
                typed[change_set.table.columns[position].name] = None if cell is BLANK else cell
        return typed


def bind_export(
    sheet: Sheet, table: Table, catalog: Catalog, options: Options, now: datetime
) -> BoundExport:
    """Like `bind`, for a sheet that has `exported`. Cells that nobody edited say nothing."""
    exported = sheet.exported
    assert exported
    targets, _ = match_headers(sheet, table, catalog, options)
    places, lookups = _follow_columns(exported, table, targets, options)
    positions = {exported.columns[place]: position for position, place in places.items()}
    lost = [name for name in exported.key if name not in positions]
    if lost and not options.key:
        raise InputError(
            f"{table.label} has no column {lost[0]}, the key that {sheet.label} was exported by.",
            "Send it to another column with --map, or choose another key with --key.",
        )
    exported_key = tuple(positions[name] for name in exported.key if name in positions)
    key = choose_key(table, options, exported_key)
    if any(column.masked for column in table.at(exported_key)):
        problems = {row: with_key_masked(problem) for row, problem in sheet.problems.items()}
        sheet = replace(sheet, problems=problems)
    known = KnownRows(
        {index for index, origin in enumerate(exported.origins) if origin is not None},
        [_edited_cells(exported, header, cells) for header, cells in enumerate(sheet.cells)],
        key,
        {position: _values(exported, places[position]) for position in key if position in places},
    )
    bound = replace(bind(sheet, table, catalog, options, now, known), blanks=0)
    from_other_database = exported.database is not None and exported.database != catalog.identity
    parents = {}
    if not from_other_database:  # There, the same parent may have another key.
        for name in positions.keys() & exported.parents.keys():
            parents[positions[name]] = exported.parents[name]
    return BoundExport(bound, exported, places, exported_key, lookups, parents, from_other_database)


def _follow_columns(
    exported: Exported, table: Table, targets: Sequence[Target | None], options: Options
) -> tuple[dict[int, int], frozenset[int]]:
    """Which column each exported one has become, through --map and --table; and which look up."""
    places = {}
    lookups = set()
    without_header = []
    for place, name in enumerate(exported.columns):
        target = targets[exported.headers[name]] if name in exported.headers else None
        if target:
            places[target.position] = place
            if target.lookup:
                lookups.add(target.position)
        else:
            without_header.append((place, name))
    # A column that has left the sheet, or has a parent's name in its place, is still checked.
    for place, name in without_header:
        if name in exported.parents:
            name = name.rpartition(".")[0]
        position = position_of(mapped(name, options), table)
        if position is not None:
            places.setdefault(position, place)
    return places, frozenset(lookups)


def _edited_cells(exported: Exported, header: int, cells: Sequence[Cell]) -> list[Cell]:
    return [
        cell if origin is None or header in exported.touched.get(index, ()) else None
        for index, (cell, origin) in enumerate(zip(cells, exported.origins))
    ]


def _values(exported: Exported, place: int) -> list[Any]:
    rows = exported.values
    return [BLANK if origin is None else rows[origin][place] for origin in exported.origins]
