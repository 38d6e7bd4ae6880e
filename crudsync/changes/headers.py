"""Which column of the table each header of a sheet stands for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from crudsync.databases.catalog import Catalog, nearest
from crudsync.errors import InputError
from crudsync.model.changes import Lookup
from crudsync.model.schema import Column, Table, TableName
from crudsync.model.sheets import Sheet, column_letters, fold
from crudsync.options import Options

_MOST_MATCHED = 100
"""How many unknown headers get a suggestion. Each is compared with every column."""


class Target(NamedTuple):
    """The column that a header's cells go to."""

    position: int
    column: Column
    """The one whose type the cells have: for category_id.name, the parent's."""
    lookup: Lookup | None = None


def position_of(name: str, table: Table) -> int | None:
    """Finds a column by its exact name, then in any case, then with any spacing."""
    if name in table.position:
        return table.position[name]
    for simplify in (lambda text: text.strip().casefold(), fold):
        matches = [column for column in table.position if simplify(column) == simplify(name)]
        if len(matches) > 1:
            listed = " or ".join(matches)
            raise InputError(f"{name} could be {listed} in {table.label}.", "Spell it exactly.")
        if matches:
            return table.position[matches[0]]
    return None


def require_columns(names: Iterable[str], table: Table, option: str) -> tuple[int, ...]:
    """The positions of the columns that an option names, all of which must exist."""
    positions = []
    for name in names:
        position = position_of(name, table)
        if position is None:
            close = nearest(name, table.position)
            hint = f"Did you mean {close}?" if close else None
            raise InputError(f"{table.label} has no column {name}, which {option} names.", hint)
        positions.append(position)
    return tuple(dict.fromkeys(positions))


def choose_key(table: Table, options: Options, own_key: tuple[int, ...] = ()) -> tuple[int, ...]:
    """The columns that rows are found by: --key, else the sheet's own key, else the primary key."""
    chosen = require_columns(key_names(table.name, table.position, options), table, "--key")
    return chosen or own_key or table.positions(table.primary_key)


def key_names(table: TableName, columns: Iterable[str], options: Options) -> list[str]:
    """The columns that --key names for a table: as TABLE.COLUMN or, failing that, for any table."""
    spellings = {fold(table.name), fold(f"{table.schema or 'main'}.{table.name}")}
    own, for_any = [], []
    for name in options.key:
        for_table, column = _split_key(name, columns)
        if not for_table:
            for_any.append(column)
        elif fold(for_table) in spellings:
            own.append(column)
    return own or for_any


def _split_key(name: str, columns: Iterable[str]) -> tuple[str, str]:
    """The table that a --key names, if any, and its column. A column's name may have a dot too."""
    with_dots = [column.casefold() for column in columns if "." in column]
    if name.casefold() in with_dots:
        return "", name
    for column in with_dots:
        if name.casefold().endswith(f".{column}"):
            return name[: -len(column) - 1], name[-len(column) :]
    table, _, column = name.rpartition(".")
    return table, column


def require_key_tables(table: Table, catalog: Catalog, options: Options) -> None:
    """Were a misspelled table passed over, its rows would go by another key than was meant."""
    for name in options.key:
        for_table, _ = _split_key(name, table.position)
        if not for_table:
            continue
        named = catalog.require(for_table, f"--key {name} names it.")
        if not key_names(named.name, named.position, replace(options, key=[name])):
            raise InputError(f"--key {name} must spell its table as {named.label}, without quotes.")


def mapped(header: str, options: Options) -> str:
    """The name that --map gives to a header."""
    names = {fold(old): new for old, new in options.map.items()}
    return names.get(fold(header), header)


def renamed(sheet: Sheet, options: Options) -> list[str | None]:
    """The headers after --map. None for those that --ignore names."""
    ignored = set(map(fold, options.ignore))
    return [None if fold(name) in ignored else mapped(name, options) for name in sheet.headers]


def match_headers(
    sheet: Sheet, table: Table, catalog: Catalog, options: Options
) -> tuple[list[Target | None], list[str]]:
    """A target for each header, or None if its column is left out; and a note about those."""
    require_key_tables(table, catalog, options)
    names = renamed(sheet, options)
    targets = [_target(name, table, catalog) if name else None for name in names]
    targets = _with_shared_lookups(sheet, table, targets)
    filled = {position_of(name, table) for name in options.set}
    filled.update(target.position for target in targets if target)
    lacking = [
        column.name
        for position, column in enumerate(table.columns)
        if position not in filled and not column.computed
    ]
    left_out = [header for header, target in enumerate(targets) if not target]
    unknown = {
        header: name
        for header, name in enumerate(names)
        if header in left_out and name is not None and not name.lstrip().startswith("#")
    }
    # While a column has no header, an unknown header may be its misspelled name.
    if lacking and unknown:
        raise _unknown_headers(sheet, unknown, table, lacking)
    return targets, _left_out_note(sheet, left_out)


def _with_shared_lookups(
    sheet: Sheet, table: Table, targets: list[Target | None]
) -> list[Target | None]:
    """Only lookups by different columns may share a foreign key. They then name one parent."""
    groups: dict[int, dict[int, Target]] = {}
    for header, target in enumerate(targets):
        if not target:
            continue
        group = groups.setdefault(target.position, {})
        for first, other in group.items():
            # An export knows each parent by one name.
            together = target.lookup and other.lookup and not sheet.exported
            if not together or target.column is other.column:
                raise InputError(
                    f"{sheet.label} has two headers for {table.columns[target.position].name}:"
                    f" {_described(sheet, first)} and {_described(sheet, header)}.",
                    "Remove one, or put # in front of it.",
                )
        group[header] = target
    targets = list(targets)
    for group in groups.values():
        lookups = [target.lookup for target in group.values() if target.lookup]
        if len(lookups) > 1:
            shared = lookups[0]._replace(others=tuple(each.position for each in lookups[1:]))
            for header, target in group.items():
                targets[header] = target._replace(lookup=shared)
    return targets


def _target(name: str, table: Table, catalog: Catalog) -> Target | None:
    if name.lstrip().startswith("#") and name not in table.position:
        return None
    position = position_of(name, table)
    if position is not None:
        return Target(position, table.columns[position])
    column, _, parent_column = name.rpartition(".")
    position = position_of(column, table) if column else None
    if position is None:
        return None
    for foreign_key in table.outbound_keys:
        if foreign_key.columns == (table.columns[position].name,):
            parent = catalog[foreign_key.parent]
            [in_parent] = require_columns([parent_column], parent, f"the header {name}")
            lookup = Lookup(foreign_key, parent, in_parent)
            return Target(position, parent.columns[in_parent], lookup)
    raise InputError(f"The header {name} needs {column} to be a foreign key of {table.label}.")


def _unknown_headers(
    sheet: Sheet, unknown: Mapping[int, str], table: Table, lacking: Sequence[str]
) -> InputError:
    """One error for all the headers that name no column. `unknown` has their names after --map."""
    named = {header: name for header, name in unknown.items() if name.strip()}
    messages, hints = [], []
    if named:
        # Under --headers, they are in no row of the file.
        place, row = ("cell", sheet.header_row) if sheet.header_row else ("column", "")
        cells = [f"{column_letters(sheet.positions[each])}{row}" for each in named]
        plural = "s" * (len(named) > 1)
        messages.append(
            f"{table.label} has no column{plural} {', '.join(named.values())}"
            f" ({sheet.label}, {place}{plural} {', '.join(cells)})."
        )
        hints.append(_ways_on(sheet, named, lacking))
    unnamed = [_described(sheet, header) for header in unknown if header not in named]
    if unnamed:
        messages.append(f"{sheet.label} has values under no header, in {', '.join(unnamed)}.")
        hints.append("Give each column a header. One that starts with # leaves the column out.")
    return InputError(" ".join(messages), " ".join(hints))


def _ways_on(sheet: Sheet, unknown: Mapping[int, str], lacking: Sequence[str]) -> str:
    """The options that would settle some unknown headers. They can all be given together."""
    columns = _nearest_columns(unknown, lacking)
    maps = " ".join(f'--map "{sheet.headers[header]}={name}"' for header, name in columns.items())
    ignores = {header: f'--ignore "{sheet.headers[header]}"' for header in unknown}
    if len(unknown) == 1:
        [(header, column)] = columns.items()
        return f"The nearest is {column}: {maps} uses that, and {ignores[header]} leaves it out."
    others = " ".join(option for header, option in ignores.items() if header not in columns)
    if others:
        return f"{maps} uses the nearest columns, and {others} leaves the rest out."
    return f"{maps} uses the nearest columns, and --ignore HEADER leaves one out."


def _nearest_columns(unknown: Mapping[int, str], lacking: Sequence[str]) -> dict[int, str]:
    """Pairs headers with columns, the most alike first, so that no column is offered twice."""
    pairs = [
        (-SequenceMatcher(None, fold(name), fold(column)).ratio(), header, column)
        for header, name in islice(unknown.items(), _MOST_MATCHED)
        for column in lacking
    ]
    columns: dict[int, str] = {}
    for _, header, column in sorted(pairs):
        if header not in columns and column not in columns.values():
            columns[header] = column
    return dict(sorted(columns.items()))


def _described(sheet: Sheet, header: int) -> str:
    column = f"column {column_letters(sheet.positions[header])}"
    return f"{sheet.headers[header]} ({column})" if sheet.headers[header] else column


def _left_out_note(sheet: Sheet, headers: Sequence[int]) -> list[str]:
    names = [sheet.headers[header] or _described(sheet, header) for header in headers]
    names = [name for name in names if not name.startswith("#crudsync")]  # Those are our own.
    if not names:
        return []
    subject = f"Sheet {sheet.name}" if sheet.name else sheet.source.name
    return [f"{subject}: left out {', '.join(names)}."]
