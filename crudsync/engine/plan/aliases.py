"""Finds, for `DatabaseSnapshot`, rows that a run could reach under two names.

A view and its table are two such names, as are a table and its partition. The planner takes them
for separate tables, so it would miss what the run does to a row under the other name. Such a run is
refused, unless its keys show that no row is reached twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet
from crudsync.model.results import Action
from crudsync.model.schema import CASCADING, Record, Table, TableName, loose_key
from crudsync.model.values import BLANK


def share_rows(catalog: Catalog, one: Table, other: Table) -> bool:
    """Whether two different tables or views may show the same stored row."""
    if one is other:
        return False
    firsts = [layer.name for layer in catalog.layers(one) if not layer.is_view]
    seconds = [layer.name for layer in catalog.layers(other) if not layer.is_view]
    return any(a in catalog.lineage(b) or b in catalog.lineage(a) for a in firsts for b in seconds)


def require_no_aliases(catalog: Catalog, change_sets: Sequence[ChangeSet]) -> None:
    """Raises InputError if these may reach one stored row under two names."""
    # An exact change set is let through, as every row of it is read back.
    checked = [each for each in change_sets if any(each.actions) and not each.exact]
    by_table: defaultdict[Table, list[ChangeSet]] = defaultdict(list)
    for change_set in checked:
        by_table[change_set.table].append(change_set)
    reached = _reached_by_cascades(catalog, by_table)
    tables = list(dict.fromkeys([*by_table, *reached]))
    if len(tables) < 2:
        return
    if not all(change_set.only_adds for change_set in checked):
        for table in by_table:
            _require_readable_views(catalog, table, tables)
    for one, other in _pairs_sharing_rows(catalog, tables):
        both = by_table[one] + by_table[other]
        if one in reached or other in reached or _may_overlap(catalog, one, other, both):
            raise InputError(
                f"This run may reach one row both through {one.label} and through {other.label}.",
                "Apply all of it to one of the two, or give each its own run, as --per-file does.",
            )


def _pairs_sharing_rows(catalog: Catalog, tables: Sequence[Table]) -> Iterator[tuple[Table, Table]]:
    by_storage: defaultdict[TableName, list[Table]] = defaultdict(list)
    for table in tables:
        for name in catalog.storage_of(table):
            by_storage[name].append(table)
    for group in by_storage.values():
        for one, other in combinations(group, 2):
            if share_rows(catalog, one, other):
                yield one, other


def _require_readable_views(catalog: Catalog, table: Table, tables: Sequence[Table]) -> None:
    """A view whose query the login cannot read may show the rows of any other table."""
    for layer in catalog.layers(table):
        if layer.view == "":
            grant = catalog.backend.grant_to_read_view(layer)
            other = next(other for other in tables if other is not table)
            raise InputError(
                f"This run may reach one row both through {table.label} and through {other.label},"
                f" as the login cannot read what {layer.label} stands for.",
                f"Give each its own run, or GRANT {grant} TO this login.",
            )


def _reached_by_cascades(
    catalog: Catalog, by_table: Mapping[Table, Sequence[ChangeSet]]
) -> list[Table]:
    reached: list[TableName] = []

    def reach(name: TableName) -> None:
        if name in catalog.labels and name not in reached:
            reached.append(name)

    for table, change_sets in by_table.items():
        for change_set in change_sets:
            for key in table.inbound_keys:
                if key.on_delete in CASCADING and Action.DELETE in change_set.actions:
                    reach(key.child)
                if key.on_update in CASCADING and _may_update(change_set, key.parent_columns):
                    reach(key.child)
    for name in reached:  # The list grows as it is read.
        for key in catalog[name].inbound_keys:
            if key.cascades:
                reach(key.child)
    return [catalog[name] for name in reached]


def _may_update(change_set: ChangeSet, columns: Sequence[str]) -> bool:
    given = {*change_set.vectors, *change_set.set_values} - set(change_set.key)
    names = {column.name for column in change_set.table.at(given)}
    return not change_set.only_adds and not names.isdisjoint(columns)


def _may_overlap(
    catalog: Catalog, one: Table, other: Table, change_sets: Sequence[ChangeSet]
) -> bool:
    """They cannot if all go by the same stored key, and the two name different values of it."""
    keys = set()
    for change_set in change_sets:
        if change_set.has_indirect_key:
            return True
        keys.add(tuple(column.name for column in change_set.table.at(change_set.key)))
    if keys == {()} and all(change_set.only_adds for change_set in change_sets):
        return False
    if len(keys) > 1:
        return True
    [key] = keys
    for view in (table for table in (one, other) if table.is_view):
        if len(catalog.storage_of(view)) > 1 or not catalog.plain_columns(view).issuperset(key):
            return True
    named: dict[Table, set[Record]] = {one: set(), other: set()}
    for change_set in change_sets:
        for value, action in zip(change_set.keys, change_set.actions):
            if action and BLANK not in value:
                named[change_set.table].add(loose_key(value))
    return not named[one].isdisjoint(named[other])
