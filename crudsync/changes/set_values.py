"""The values that --set puts in every row."""

import getpass
from dataclasses import replace
from datetime import datetime

from crudsync.changes.headers import position_of
from crudsync.changes.masked_cells import masked_problems
from crudsync.changes.server_validation import validate_on_server
from crudsync.convert import literal
from crudsync.databases.base import Backend
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Column
from crudsync.model.sheets import Source
from crudsync.model.values import BLANK, Kind, Value
from crudsync.options import Options


def current_user() -> str:
    """The name of whoever runs the command, for {user} and for the journal."""
    try:
        return getpass.getuser()
    except KeyError, OSError:  # A container's user may have no name.
        return "unknown"


def with_set_values(
    change_set: ChangeSet, source: Source, backend: Backend, options: Options, now: datetime
) -> ChangeSet:
    """Converts those values of --set that are for columns of this table."""
    values: dict[int, Value] = {}
    volatile = set()
    for name, given in options.set.items():
        position = position_of(name, change_set.table)
        if position is None:
            continue
        column = change_set.table.columns[position]
        if column.computed:
            raise InputError(f"--set cannot fill {column.name}: the database works it out.")
        value = _converted(given, column, source, options, now)
        if not isinstance(value, Problem):
            [value], problems = validate_on_server(backend, column, [value])
            value = problems.get(0, value)
        if column.masked:
            problems = {0: value} if isinstance(value, Problem) else {}
            value = masked_problems(problems, [given], column).get(0, value)
        if isinstance(value, Problem):
            raise InputError(f"--set {name}: {value.message}", value.hint)
        values[position] = value
        if isinstance(given, str) and ("{now}" in given or "{user}" in given):
            volatile.add(position)
    return replace(change_set, set_values=values, volatile=volatile)


def with_set_as_the_change(change_set: ChangeSet) -> ChangeSet:
    """In a sheet that has only keys, the values of --set are what its EDIT rows ask for.

    Elsewhere they go only into rows that change anyway. So does {now} here, beside another value:
    a row that already has that value keeps its time. Alone, {now} changes an EDIT row but not an
    UPSERT, or the same list would change its rows every time that it is synced.
    """
    if not change_set.set_values or change_set.vectors.keys() - set(change_set.key):
        return change_set
    positions = change_set.set_values.keys() - change_set.volatile
    editing = {Action.EDIT, Action.UPSERT}
    if not positions:
        positions, editing = set(change_set.volatile), {Action.EDIT}
    edits = [action in editing for action in change_set.actions]
    if not any(edits):
        return change_set
    vectors = dict(change_set.vectors)
    for position, value in change_set.set_values.items():
        if position in positions:
            vectors[position] = [value if is_edit else BLANK for is_edit in edits]
    return replace(change_set, vectors=vectors)


def _converted(
    given: object, column: Column, source: Source, options: Options, now: datetime
) -> Value | Problem:
    if given == "{now}" and column.type.kind in (Kind.DATE, Kind.TIME, Kind.TIMESTAMP):
        moment = now.astimezone() if column.type.zoned else now
        value = moment.timetz() if column.type.kind is Kind.TIME else moment
        return literal(value, column.type, replace(options, round=True))
    if isinstance(given, str):
        file = source.name.replace("\\", "/").rpartition("/")[2]
        for word, meaning in (("{now}", str(now)), ("{user}", current_user()), ("{file}", file)):
            given = given.replace(word, meaning)
    return literal(given, column.type, options)
