"""Judges a row of an `exact` change set that was stored otherwise than it was given.

Such a row fails, with one exception: a cell that the database fills in on every write, such as
updated_at or updated_by. No write could get that exact, so it is only named in a note.
"""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property

from crudsync.convert import mean_the_same
from crudsync.databases.base import Backend
from crudsync.engine.execute.stored_rows import StoredRows, changed_columns
from crudsync.model.changes import shown
from crudsync.model.plan import Change
from crudsync.model.results import Problem
from crudsync.model.schema import Column, Record, Table, picker
from crudsync.model.values import BLANK, Gap, Kind

_CAUSES = "A trigger, or a column that has been made narrower, may be the cause."


class ExactRows:
    """Tells which differences fail a row, and remembers the others."""

    def __init__(self, backend: Backend, stored: StoredRows) -> None:
        self._backend = backend
        self._stored = stored
        self._excused: dict[str, None] = {}

    def notes(self, also_changed: Iterable[tuple[Table, Column]]) -> list[str]:
        """Names the columns in which a difference has been let through, and these too."""
        for table, column in also_changed:
            self._excused[f"{table.label}.{column.name}"] = None
        if not self._excused:
            return []
        return [f"The database has set its own value in: {', '.join(self._excused)}."]

    def problem(self, table: Table, change: Change, row: Record) -> Problem | None:
        """Why a row fails, if it does. `change` is the last to it, and `row` is what is stored."""
        if not row:
            return Problem("The row is not there after being written.", _CAUSES)
        given, touched = self._given_and_touched(change)
        for position, (column, wanted, now) in enumerate(zip(table.columns, change.new, row)):
            if (
                column.computed
                or isinstance(wanted, Gap)
                or mean_the_same(column.type, wanted, now)
            ):
                continue
            automatic = position in touched or (
                table.must_be_read_back and self._looks_automatic(column, now)
            )
            if position in given and not automatic:
                message = f"{column.name} must be {shown(wanted, column)}, but would be stored as"
                return Problem(f"{message} {shown(now, column)}.", _CAUSES)
            self._excused[f"{table.label}.{column.name}"] = None
        return None

    def problems_without_a_key(
        self, table: Table, changes: Sequence[Change]
    ) -> Iterator[tuple[Change, Problem]]:
        """Judges such rows as their inserts returned them, and then looks for them by value."""
        inserts = [change for change in changes if change.new]
        for change in inserts:
            if change in self._stored:
                problem = self.problem(table, change, self._stored[change])
                if problem:
                    yield change, problem
        rows = list(map(self._stored.after, inserts))
        key = []
        for position, column in enumerate(table.columns):
            is_time = column.type.kind in (Kind.DATE, Kind.TIMESTAMP)
            if not column.storage.comparable or (is_time and table.must_be_read_back):
                continue
            if not any(isinstance(row[position], Gap) for row in rows):
                key.append(position)
        if not key:
            return
        counts = self._backend.count(table, table.at(key), list(map(picker(key), rows)))
        for change, count in zip(inserts, counts):
            if not count:
                yield change, Problem("The row would be stored with other values.", _CAUSES)

    def _given_and_touched(self, last: Change) -> tuple[set[int], set[int]]:
        """The cells of a row that the plan sets, and those that the database is known to set."""
        given: set[int] = set()
        touched: set[int] = set()
        change: Change | None = last
        while change and change.new:
            change_set = change.change_set
            if change.old:
                asked = changed_columns(change.old, change.new)
                happened = changed_columns(self._stored.before(change), self._stored.after(change))
                given |= asked
                touched |= happened - asked
            else:
                cells = enumerate(change_set.records[change.index])
                given.update(position for position, cell in cells if cell is not BLANK)
            if change_set.table is last.change_set.table:
                touched.update(change_set.expected.optional.get(change.index, ()))
            change = change.before
        return given, touched

    def _looks_automatic(self, column: Column, value: object) -> bool:
        """Whether a value is the present time, in any zone, or the login's name."""
        if isinstance(value, int | float) and column.type.kind is not Kind.BOOLEAN:
            # Unix time, in seconds or milliseconds.
            return any(abs(value / unit - time.time()) < 3600 for unit in (1, 1000))
        if not isinstance(value, str):
            return False
        if re.match(r"2\d{3}-(0[1-9]|1[0-2])-[0-3]\d", value):
            today = datetime.fromtimestamp(time.time(), UTC).date()
            return value[:10] in [str(today + timedelta(days)) for days in (-1, 0, 1)]
        return value.partition("@")[0] == self._login

    @cached_property
    def _login(self) -> str | None:
        login = self._backend.login()
        return login.partition("@")[0] if login else None
