"""Reads a table for `export`: chooses its columns, and puts parents' names in place of keys."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crudsync.changes.headers import choose_key, position_of, require_key_tables
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError, RefusedError
from crudsync.model.names import name_column
from crudsync.model.schema import Column, Record, Table
from crudsync.model.sheets import ExportColumn, ExportTable, is_blank
from crudsync.model.values import Value
from crudsync.options import Options
from crudsync.sources.limits import MAX_ROWS_PER_RUN
from crudsync.workbooks.workbook import MAX_ROWS

_MOST_KEYS_LISTED = 200
_MOST_NAMES_LISTED = 5000


@dataclass(frozen=True)
class Selection:
    """What to export of each table."""

    columns: Sequence[str]
    key: Sequence[str]
    where: str | None
    names: bool
    for_workbook: bool
    """A list has no drop-downs, and none of the columns that only the database can write."""


def read_table(
    catalog: Catalog, table: Table, selection: Selection
) -> tuple[ExportTable, list[str]]:
    """The table's rows, sorted by key, and notes on what was left out."""
    options = Options(key=selection.key)
    require_key_tables(table, catalog, options)
    key = choose_key(table, options)
    columns, notes = _choose_columns(table, key, selection)
    most_rows = MAX_ROWS if selection.for_workbook else MAX_ROWS_PER_RUN
    try:
        rows = catalog.backend.select(table, columns, table.at(key), selection.where, most_rows + 1)
    except RefusedError as error:
        raise InputError(f"{table.label} cannot be read: {error.message}") from None
    headers = {}
    described = []
    for place, column in enumerate(columns):
        exported = _described(table, column)
        parent_key = _parent_key(catalog, table, column)
        if parent_key and selection.names:
            try:
                exported, rows = _with_names(catalog, *parent_key, exported, rows, place)
            except _NoNamesError as why:
                notes.append(f"{table.label}.{column.name} has keys, not names, as {why}.")
        if parent_key and selection.for_workbook and exported.parents is None:
            exported = replace(exported, choices=_key_choices(catalog, *parent_key))
        headers[column.name] = exported.name
        described.append(exported)
    key_headers = [headers[column.name] for column in table.at(key)]
    return ExportTable(table.label, described, key_headers, rows), notes


def _choose_columns(
    table: Table, key: tuple[int, ...], selection: Selection
) -> tuple[list[Column], list[str]]:
    found = [position_of(name, table) for name in selection.columns]
    chosen = list(dict.fromkeys(position for position in found if position is not None))
    for position in key:
        if table.columns[position].masked and position not in chosen:
            name = table.columns[position].name
            raise InputError(
                f"{table.label}.{name} is masked, and an export needs it as its key.",
                f"Include it with --unmask {name}, or choose another key with --key.",
            )
    if chosen:  # The key always comes along, as no row could be sent back without it.
        return table.at([position for position in key if position not in chosen] + chosen), []
    columns, notes = [], []
    for position, column in enumerate(table.columns):
        why = None
        if column.masked:
            why = "is masked"
        elif _is_read_only(column) and not selection.for_workbook:
            why = "the database fills in"
        if not column.readable and position not in key:
            notes.append(f"Left out {table.label}.{column.name}, which this login may not read.")
        elif why and position not in key:
            notes.append(
                f"Left out {table.label}.{column.name}, which {why}. --columns includes it."
            )
        else:
            columns.append(column)
    return columns, notes


def _is_read_only(column: Column) -> bool:
    return column.computed or not column.storage.writable


def _described(table: Table, column: Column) -> ExportColumn:
    has_default = table.defaults[table.position[column.name]] is not None
    required = not (column.nullable or has_default)
    return ExportColumn(
        column.name, column.type, required, _is_read_only(column), masked=column.masked
    )


def _parent_key(catalog: Catalog, table: Table, column: Column) -> tuple[Table, Column] | None:
    """The table and the column that this one refers to, if it does and the login may read them."""
    for foreign_key in table.outbound_keys:
        if foreign_key.columns == (column.name,) and catalog.can_see(foreign_key):
            parent = catalog[foreign_key.parent]
            if not catalog.backend.may_read(parent):
                break
            [key] = parent.named(foreign_key.parent_columns)
            return parent, key
    return None


def _key_choices(catalog: Catalog, parent: Table, key: Column) -> list[Value]:
    """The values for a drop-down, if the parent is a small table."""
    if key.masked:
        return []
    rows = catalog.backend.select(parent, [key], [key], limit=_MOST_KEYS_LISTED + 1)
    if len(rows) > _MOST_KEYS_LISTED:
        return []
    return [value for (value,) in rows if value is not None]


class _NoNamesError(Exception):
    """Names would not tell the parents apart. The text says why."""


def _with_names(
    catalog: Catalog,
    parent: Table,
    key: Column,
    column: ExportColumn,
    rows: Sequence[Record],
    place: int,
) -> tuple[ExportColumn, list[Record]]:
    """The column at `place`, and the rows, with each key replaced by its parent's name."""
    name = name_column(parent, [key.name])
    if name is None:
        raise _NoNamesError(f"{parent.label} has no other column that names its rows")
    stored = catalog.backend.select(parent, [key, name], [name])
    names = {id: text for id, text in stored if id is not None and _can_be_typed(text)}
    firsts = catalog.backend.equivalents([name], [(text,) for text in names.values()])
    if len(set(firsts)) < len(names):
        raise _NoNamesError(f"rows of {parent.label} share a {name.name}")
    used = {row[place] for row in rows} - {None}
    if not used <= names.keys():
        raise _NoNamesError(f"not all of them have a {name.name} in {parent.label}")
    choices = list(names.values()) if len(names) <= _MOST_NAMES_LISTED else []
    parents = {text: id for id, text in names.items() if choices or id in used}
    header = f"{column.name}.{name.name}"
    named = replace(column, name=header, type=name.type, choices=choices, parents=parents)
    return named, [(*row[:place], names.get(row[place]), *row[place + 1 :]) for row in rows]


def _can_be_typed(name: Value) -> bool:
    return isinstance(name, str) and not is_blank(name) and name != Options().null_word
