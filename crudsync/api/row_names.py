"""Looks up what rows are called, so that `kind_id: 1` can be shown as `kind_id: 1 (metal)`.

It reads in a transaction of its own, once the run is over or previewed. A name is only a help,
so one that cannot be read is left out.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from crudsync.api.context import Context
from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import NewKey
from crudsync.errors import CrudsyncError
from crudsync.model.masking import Masked
from crudsync.model.names import name_column, usual_name_columns
from crudsync.model.results import History, Result, Row, RowGroup, RowNames
from crudsync.model.schema import Column, Table
from crudsync.model.values import Kind, Value
from crudsync.output.summary import changes_shown


class _Target(NamedTuple):
    """Where to find a value, and the name that goes with it."""

    table: Table
    key: Column
    named_by: Column


_ROWS_WORTH_SEARCHING = 20_000


def with_parent_names(result: Result, context: Context) -> Result:
    """Adds the names for the rows that the summary lists, if the caller will show them."""
    if not context.options.parent_names:
        return result
    rows = changes_shown(result, context.options.all)
    return replace(result, names=parent_names(rows, result, context.catalog))


def parent_names(rows: Iterable[Row], run: Result | History, catalog: Catalog) -> RowNames:
    """For each foreign key of one column in these rows of a run: its parent's name."""

    def parent_of(table: Table, column: str) -> _Target | None:
        for key in table.outbound_keys:
            if key.columns == (column,) and catalog.can_see(key):
                parent = catalog[key.parent]
                [referred] = parent.named(key.parent_columns)
                named_by = name_column(parent, key.parent_columns)
                if named_by and not referred.masked:
                    return _Target(parent, referred, named_by)
        return None

    return _names(chain.from_iterable(map(_cells, rows)), parent_of, run, catalog)


def own_names(rows: Iterable[Row], run: Result | History, catalog: Catalog) -> RowNames:
    """For each of these rows that a key of one column finds: its own name.

    Any other unique text is passed over. It may be an email address that the run has no need of.
    """

    def itself(table: Table, column: str) -> _Target | None:
        if column not in table.position or not table.is_unique(table.named([column])):
            return None
        named_by = usual_name_columns(table, [column])
        return _Target(table, table.named([column])[0], named_by[0]) if named_by else None

    keys = [(row.table, *cell) for row in rows if len(row.key) == 1 for cell in row.key.items()]
    return _names(keys, itself, run, catalog)


def _cells(row: Row) -> Iterator[tuple[str, str, Value]]:
    for column, value in row.key.items():
        yield row.table, column, value
    for column, (old, new) in row.changes.items():
        yield row.table, column, old
        yield row.table, column, new


def _names(
    cells: Iterable[tuple[str, str, Value]],
    target_of: Callable[[Table, str], _Target | None],
    run: Result | History,
    catalog: Catalog,
) -> RowNames:
    values: defaultdict[tuple[str, str], set[Value]] = defaultdict(set)
    for label, column, value in cells:
        if value is not None and not isinstance(value, Masked | NewKey):
            values[label, column].add(value)
    targets = {}
    with _reading(catalog):
        tables = {label: name for name, label in catalog.labels.items()}
        for label, column in values:
            if label in tables:
                targets[label, column] = target_of(catalog[tables[label]], column)
    names = {}
    for (label, column), target in targets.items():
        if target:
            for value, name in _look_up(target, values[label, column], run, catalog).items():
                names[label, column, value] = name
    return names


@contextmanager
def _reading(catalog: Catalog) -> Iterator[None]:
    """No error gets out: the run may have committed, and its result must reach the caller."""
    with suppress(CrudsyncError), catalog.backend.transaction(write=False):
        yield


def _look_up(
    target: _Target, wanted: set[Value], run: Result | History, catalog: Catalog
) -> dict[Value, str]:
    """The names of the rows that have these values in a column."""
    table, key, named_by = target
    names: dict[Value, Value] = {}
    keys = [(value,) for value in wanted if _could_be_in(key, value)]
    if table.exists and key.readable and named_by.readable:
        with _reading(catalog):
            owners, found = catalog.backend.find(table, [key], keys, columns=[named_by])
            names = {keys[owner][0]: name for owner, (name,) in zip(owners, found)}
    groups = _groups_of(run, table)
    if wanted - names.keys() or sum(map(len, groups)) <= _ROWS_WORTH_SEARCHING:
        names |= _added_or_deleted(chain.from_iterable(groups), table, key, named_by)
    return {key: name for key, name in names.items() if key in wanted and isinstance(name, str)}


def _could_be_in(column: Column, value: Value) -> bool:
    """The journal's values may be from before the column was given another type."""
    if column.type.kind is Kind.INTEGER:
        return isinstance(value, int)
    return isinstance(value, str) or column.type.kind in (Kind.BINARY, Kind.ANY, Kind.FLOAT)


def _groups_of(run: Result | History, table: Table) -> Sequence[Sequence[Row] | RowGroup]:
    """Those of a run's rows among which some may be from this table."""
    if isinstance(run, History):
        return [run.rows]
    own = [group for group in run.groups if any(label == table.label for label, *_ in group.tally)]
    return [*own, run.cascaded]


def _added_or_deleted(
    rows: Iterable[Row], table: Table, key: Column, named_by: Column
) -> dict[Value, Value]:
    """The table lacks a row that a preview adds or that a run deleted, but the run has its name."""
    names: dict[Value, Value] = {}
    for row in rows:
        if row.table == table.label and row.verb in ("insert", "delete"):
            cells = {column: value for _, column, value in _cells(row) if value is not None}
            value, name = cells.get(key.name), cells.get(named_by.name)
            # A key that passes from one row to another has no one name.
            names[value] = name if names.get(value, name) == name else None
    return names
