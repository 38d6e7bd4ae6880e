"""Turns a batch into statements. The backend spells the SQL, and this says what goes in it.

One statement has one verb and one list of columns. The rows of a batch can differ in both, as when
only some inserts leave a column to its default. So a batch is first split into uniform groups.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import compress, groupby, repeat
from operator import is_, itemgetter, ne

from crudsync.databases.base import Assignment, Backend, NewRows, Statement
from crudsync.model.plan import Batch, Change, Plan
from crudsync.model.schema import Column, picker
from crudsync.model.values import UNKNOWN, UNREAD, Gap, Kind
from crudsync.rules import Verb

_UNCHANGED_BY_CASE = {Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.TEXT, Kind.BOOLEAN, Kind.DATE}
"""The kinds of value that come out of a SQL CASE expression exactly as they went in."""


def uniform_groups(backend: Backend, batch: Batch) -> Iterator[Batch]:
    """Parts of a batch that one statement can take, in an order that they can run in."""
    if batch.table.has_triggers_or_is_view:
        yield from _groups_for_triggers(backend, batch)
        return
    verb = batch.changes[0].verb
    flags: list[list[bool]] = []  # For each column that the rows must agree on, a flag a row.
    generates_keys = False
    if verb is Verb.INSERT:
        for column, vector, default in zip(batch.table.columns, batch.new, batch.table.defaults):
            if default is UNKNOWN and UNKNOWN in vector:
                flags.append([value is UNKNOWN for value in vector])
                generates_keys |= column.identity or bool(column.sequence)
    elif verb is Verb.UPDATE:
        for difference in batch.differences:
            if not _can_be_set_in_some_rows(batch.table.columns[difference.position]):
                flags.append(difference.changed)
    flags = [column_flags for column_flags in flags if not all(column_flags)]
    if not flags:
        yield batch
        return
    rows = list(zip(zip(*flags), batch.changes))
    if not generates_keys:  # Keys must be generated in the order of the input.
        rows.sort(key=itemgetter(0))
    for _, group in groupby(rows, itemgetter(0)):
        yield batch.subset([change for _, change in group])


def sent_together(groups: Sequence[Batch]) -> Iterator[Sequence[Batch]]:
    """Splits a batch's groups wherever one must wait until the earlier ones have been written.

    That is where a sequence is to generate a key, as it must first be moved past the given ones.
    """
    columns = groups[0].table.columns
    sequences = [position for position, column in enumerate(columns) if column.sequence]
    start = 0
    given: set[int] = set()
    for number, group in enumerate(groups):
        first = group.changes[0]
        if first.verb is not Verb.INSERT:
            continue
        if any(first.new[position] is UNKNOWN for position in given):
            yield groups[start:number]
            start, given = number, set()
        given.update(position for position in sequences if first.new[position] is not UNKNOWN)
    yield groups[start:]


def inserted_columns(group: Batch) -> NewRows:
    """The columns that an insert names, and their values. The rest are left to their defaults."""
    table, given = group.table, group.changes[0].change_set.vectors
    positions = []
    for position, (column, vector) in enumerate(zip(table.columns, group.new)):
        if isinstance(vector[0], Gap) or not column.storage.writable:
            continue
        if position in given or vector.count(table.defaults[position]) < len(vector):
            positions.append(position)
    positions = positions or table.with_known_default[:1]
    return NewRows(table.at(positions), [group.new[position] for position in positions])


def updates(backend: Backend, group: Batch) -> Iterator[Statement]:
    """The statements for a uniform group of updates."""
    table, assignments = group.table, _assignments(group)
    if group.changes[0].change_set.exact:
        # Naming a column stops the database from setting it, as with ON UPDATE CURRENT_TIMESTAMP.
        named = {assignment.column for assignment in assignments}
        for column, values in zip(table.columns, group.new):
            if column.touched_by_database and column not in named and values[0] is not UNREAD:
                assignments.append(Assignment(column, values))
    keys = [group.old[position] for position in group.key]
    return backend.updates(table, table.at(group.key), keys, assignments)


def deletes(backend: Backend, group: Batch) -> Iterator[Statement]:
    """The statements for a group of deletes."""
    pick = picker(group.key)
    keys = [pick(change.old) for change in group.changes]
    return backend.deletes(group.table, group.table.at(group.key), keys)


def partial_deletes(
    backend: Backend, group: Batch, partial: Container[Change]
) -> Iterator[Statement]:
    """Like `deletes`, where those in `partial` must leave an identical row in place."""
    others = [change for change in group.changes if change not in partial]
    if others:
        yield from deletes(backend, group.subset(others))
    pick = picker(group.key)
    values = Counter(pick(change.old) for change in group.changes if change in partial)
    for value, count in values.items():
        yield backend.delete_some(group.table, group.table.at(group.key), value, count)


def sql_of(backend: Backend, plan: Plan) -> dict[str, int]:
    """Each statement that a plan needs, as it is for one row, and how many rows it is given."""
    rows: dict[str, int] = {}
    for batch in plan.batches:
        for group in uniform_groups(backend, batch):
            sql = backend.as_shown(next(_for_a_dummy_row(backend, group)).sql)
            rows[sql] = rows.get(sql, 0) + len(group.changes)
    return rows


def _for_a_dummy_row(backend: Backend, group: Batch) -> Iterator[Statement]:
    table, verb, key = group.table, group.changes[0].verb, group.table.at(group.key)
    if verb is Verb.INSERT:
        columns = inserted_columns(group).columns
        return backend.inserts(table, columns, [[None]] * len(columns))
    if verb is Verb.DELETE:
        # Not NULL, which would make the condition IS NULL.
        value = tuple(b"" if column.type.kind is Kind.BINARY else 0 for column in key)
        return backend.deletes(table, key, [value])
    assignments = [
        assignment._replace(values=[None], flags=assignment.flags[:1])
        for assignment in _assignments(group)
    ]
    return backend.updates(table, key, [[None]] * len(key), assignments)


def _groups_for_triggers(backend: Backend, batch: Batch) -> Iterator[Batch]:
    """Triggers must see the rows in order, and just the columns that each row sets."""
    for _, grouped in groupby(batch.changes, _verb_and_columns):
        changes = list(grouped)
        has_triggers = batch.table.fires(changes[0].verb) or batch.table.is_view
        if has_triggers and not (backend.row_by_row or changes[0].change_set.by_value):
            yield from (batch.subset([change]) for change in changes)
        else:
            yield batch.subset(changes)


def _verb_and_columns(change: Change) -> tuple[Verb, tuple[bool, ...]]:
    """The flags are for the columns that an update sets, or that an insert leaves out."""
    if change.old:
        return change.verb, tuple(map(ne, change.old, change.new))
    return change.verb, tuple(map(is_, change.new, repeat(UNKNOWN)))


def _can_be_set_in_some_rows(column: Column) -> bool:
    """Whether one statement can set a column in some rows, and leave it as it is in others."""
    kind = column.type.kind
    unchanged = kind in _UNCHANGED_BY_CASE or (kind is Kind.TIMESTAMP and not column.type.zoned)
    return unchanged and column.storage.comparable and not column.touched_by_database


def _assignments(group: Batch) -> list[Assignment]:
    assignments = []
    for position, _, new, changed in group.differences:
        column = group.table.columns[position]
        if all(changed):
            assignments.append(Assignment(column, new))
            continue
        # NULL stands for "leave it", unless NULL is a new value too. Then flags must tell.
        values = [value if flag else None for value, flag in zip(new, changed)]
        flags = list(bytes(changed)) if None in compress(new, changed) else ()
        assignments.append(Assignment(column, values, partial=True, flags=flags))
    return assignments
