"""The opposite of a run, as requests for the planner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from crudsync.blocks import transposed
from crudsync.db.catalog import Catalog
from crudsync.db.journal.records import Entries
from crudsync.db.journal.restoring import Step, in_workable_order
from crudsync.db.requests import Requests
from crudsync.db.schema import Record, Table, picker
from crudsync.errors import InputError
from crudsync.model.results import Action
from crudsync.model.values import BLANK, UNKNOWN


def opposite(run: int, recorded: Iterable[Entries], catalog: Catalog) -> list[Requests]:
    """Last change first. Rows that followed a parent's key will follow it back by themselves."""
    steps: list[Step] = []
    keys: dict[Table, Sequence[str]] = {}
    for part in recorded:
        table = _table(run, part, catalog)
        if table not in keys or any(e[4:] not in (["cascade"], ["follows"]) for e in part.entries):
            keys[table] = part.key  # The run's own key, before the one that a cascade went by.
        widen, places = _widener(table, part.columns), table.positions(part.columns)
        for _, row, old, new, *remarks in part.entries:
            if remarks != ["follows"]:
                stamped = [places[at] for at in remarks[1]] if remarks[1:] else ()
                steps.append(
                    Step(table, row, widen(new), widen(old), remarks == ["cascade"], stamped)
                )
    for table in keys:
        if catalog.hides_columns(table) and any(s.table is table and not s.now for s in steps):
            raise InputError(
                f"Run {run} cannot be undone: it deleted rows through {table.label}, which does"
                " not show all their columns."
            )
    steps = in_workable_order(steps[::-1], catalog)
    positions = {table: _key(table, names, steps) for table, names in keys.items()}
    return [
        _requests(run, table, positions[table], list(alike))
        for table, alike in groupby(steps, attrgetter("table"))
    ]


def _key(table: Table, names: Sequence[str], steps: list[Step]) -> tuple[int, ...]:
    """The primary key where that will do, as any other may have passed to another row since."""
    primary = table.positions(table.primary_key)
    if primary and tuple(names) != table.primary_key:
        pick = picker(primary)
        values = (
            {pick(row) for row in (step.now, step.then) if row}
            for step in steps
            if step.table is table
        )
        if all(len(each) == 1 and not {UNKNOWN, BLANK, None} & set(*each) for each in values):
            return primary
    return table.positions(names)


def _table(run: int, part: Entries, catalog: Catalog) -> Table:
    if part.table not in catalog.labels:
        raise InputError(f"Run {run} changed {catalog.label(part.table)}, which has since gone.")
    table = catalog[part.table]
    if gone := [column for column in part.columns if column not in table.position]:
        raise InputError(f"Run {run} cannot be undone: {table.label} has no column {gone[0]} now.")
    return table


def _widener(table: Table, columns: Sequence[str]) -> Callable[[Sequence[Any]], Record]:
    """Lays a journalled row out as the table is now.

    What the database works out for itself is neither restored nor held against an undo.
    """
    places = [
        columns.index(column.name) if column.name in columns and not column.computed else None
        for column in table.columns
    ]
    if places == list(range(len(columns))):
        return tuple
    return lambda row: tuple(BLANK if at is None else row[at] for at in places) if row else ()


def _requests(run: int, table: Table, key: tuple[int, ...], steps: list[Step]) -> Requests:
    actions, rows, cells, expected = transposed(_actions(steps, key))
    vectors = dict(enumerate(transposed(cells)))
    requests = Requests(table, key, actions, dict(vectors), rows, reversing=True)
    requests.expected = {index: values for index, values in enumerate(expected) if values}
    if key:
        requests.stamped = {index: step.stamped for index, step in enumerate(steps) if step.stamped}
    requests.expected_since = f"run {run}"
    gaps = {at for at, vector in vectors.items() if type(BLANK) in set(map(type, vector))}
    if not key and Action.DELETE in actions:
        requests.by_value = True
        comparable = (at for at in vectors if table.columns[at].storage.comparable)
        requests.key = tuple(at for at in comparable if at not in gaps)
        for index in () if requests.key else range(len(requests)):
            requests.fail(index, "It cannot be found again: no column can be compared.", None)
    for at in gaps:
        for index, value in enumerate(vectors[at] if at in key else ()):
            if value is UNKNOWN:
                requests.fail(index, "The database did not tell which key it generated.", None)
        requests.vectors[at] = [BLANK if value is UNKNOWN else value for value in vectors[at]]
    return requests


def _actions(
    steps: list[Step], key: Sequence[int]
) -> Iterator[tuple[Action, int | None, Record, Record]]:
    """For each step: its action, its cells, and what the row must hold beforehand."""
    add, edit, delete = Action.ADD, Action.EDIT, Action.DELETE
    for _, row, now, then, _, _ in steps:
        if now and then and key:
            cells = [BLANK if one == other else other for one, other in zip(now, then)]
            expected = tuple([BLANK if cell is BLANK else one for one, cell in zip(now, cells)])
            for at in key:
                cells[at] = now[at]
            yield edit, row, tuple(cells), expected
            continue
        if now:
            yield delete, row, now, now
        if then:
            yield add, row, then, ()
