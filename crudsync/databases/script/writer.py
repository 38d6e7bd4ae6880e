"""What the four databases share in writing a script's statements.

A script is one transaction, sent in parts that are small enough for any server. Clients go on
after an error, so the script cannot count on being stopped. It keeps count of what has been done:
a part runs only if the one before it ended well, and the commit only if the last one did.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, ClassVar

from crudsync.databases.script.literals import Literals, joined
from crudsync.databases.script.steps import (
    Advance,
    Check,
    Create,
    Keep,
    Rows,
    Step,
    Task,
    Variable,
    Write,
)
from crudsync.databases.set_based import SetBased
from crudsync.errors import InputError
from crudsync.model.schema import Column, Table

NOT_AS_PLANNED = "The row is not as planned."
STOPPED = "Nothing was changed. The script stopped"
WITHHELD = "The message is left out, as it may quote a masked value. Error "
_MOST_CHARACTERS = 200_000

type Lines = list[str]


class ScriptWriter(ABC):
    """Writes one script."""

    literals: ClassVar[Literals]
    usage: ClassVar[str]
    """The command that runs a script."""
    assignment: ClassVar[str] = "SET @crudsync_{} = {};"
    """Gives one of the script's own variables a value."""
    tasks_in_a_part: ClassVar[int] = 500

    def __init__(self, backend: SetBased, tables: list[Table]) -> None:
        self.backend = backend
        self.tables = tables
        self.name = cache(self.quote)

    def lines(self, tasks: Iterable[Task]) -> Iterator[str]:
        """The whole script, but for its heading."""
        yield from self.start()
        parts = 0
        for parts, body in enumerate(self._bodies(tasks), 1):
            yield ""
            yield from self.part(parts, body)
        yield ""
        yield from self.end(parts)

    def _bodies(self, tasks: Iterable[Task]) -> Iterator[Lines]:
        body: Lines = []
        count = size = 0
        for task in tasks:
            lines = self.task(task)
            body += ["", *lines]
            count += 1
            size += sum(map(len, lines))
            if count == self.tasks_in_a_part or size > _MOST_CHARACTERS:
                yield body
                body, count, size = [], 0, 0
        if body:
            yield body

    # The frame

    @abstractmethod
    def start(self) -> Lines:
        """Sets up the session, and begins the transaction."""

    def part(self, number: int, body: Lines) -> Lines:
        """Surrounds the lines of some tasks. Parts count from 1."""
        return body[1:]

    def task(self, task: Task) -> Lines:
        """A task's steps, after the variables by which an error handler names it."""
        lines = self.steps(task)
        if task.masked:
            on, off = (self.assignment.format("masked", flag) for flag in (1, 0))
            lines = [on, *lines, off]
        return [self.assignment.format("row", self.literals.text(task.name)), *lines]

    @abstractmethod
    def end(self, parts: int) -> Lines:
        """Commits if all has been done. Otherwise rolls back, and raises an error."""

    # Steps

    def steps(self, task: Task) -> Lines:
        """The statements for all the steps of a task."""
        return [line for step in task.steps for line in self.step(step)]

    def step(self, step: Step) -> Lines:
        """The statements for a step, each with its semicolon."""
        match step:
            case Write():
                return self.write(step)
            case Check():
                return self.check(step)
            case Keep():
                return self.keep(step)
            case Advance():
                return self.advance(step)
            case Create():
                return self.create(step.table)

    @abstractmethod
    def write(self, write: Write) -> Lines:
        """Runs `statement`, checks its count, and keeps what it has generated."""

    @abstractmethod
    def check(self, check: Check) -> Lines:
        """Locks and counts rows."""

    @abstractmethod
    def keep(self, keep: Keep) -> Lines:
        """Sets a variable."""

    @abstractmethod
    def advance(self, advance: Advance) -> Lines:
        """Moves a sequence, unless it is far enough already."""

    def create(self, table: Table) -> Lines:
        """Makes a table."""
        return [f"{self.backend.create_sql(table)};"]

    # Statements

    def statement(self, write: Write) -> Lines:
        """An INSERT, UPDATE or DELETE, a clause to a line, without its semicolon."""
        names = [self.name(column.name) for column, _ in write.cells]
        values = [self.value(column, value) for column, value in write.cells]
        target = self.target(write)
        if not write.rows:
            return [f"INSERT {target} ({', '.join(names)})", self.new_row(write, ", ".join(values))]
        where = f"WHERE {self.filter(write, self.condition(write.rows))}"
        if not write.cells:
            return [f"DELETE {target}", where]
        assigned = ", ".join(map("{} = {}".format, names, values))
        return [f"UPDATE {target} SET {assigned}", where]

    def target(self, write: Write) -> str:
        """What follows a statement's verb, up to the table's name."""
        name = self.table(write.table)
        if not write.rows:
            return f"INTO {name}"
        return name if write.cells else f"FROM {name}"

    def new_row(self, write: Write, values: str) -> str:
        """What follows an insert's columns."""
        return f"VALUES ({values})"

    def filter(self, write: Write, condition: str) -> str:
        """What follows WHERE in an update or a delete."""
        return condition

    def condition(self, rows: Rows) -> str:
        """A condition that picks these rows."""
        tests = []
        if rows.parent_columns:
            for (column, value), parent in zip(rows.key, rows.parent_columns):
                tests.append(self.refers_to(column, parent, value))
        else:
            for column, value in rows.key:
                tests.append(self._test(self.name(column.name), column, value, exactly=False))
        for column, value in rows.guards:
            tests.append(self._test(self.name(column.name), column, value, exactly=True))
        return joined(list(dict.fromkeys(tests)), " AND ")

    def refers_to(self, column: Column, parent: Column, value: Any) -> str:
        """Compares a foreign key's column with its parent's value, as a cascade would."""
        return self._test(self.name(column.name), parent, value, exactly=False)

    def _test(self, stored: str, column: Column, value: Any, *, exactly: bool) -> str:
        if value is None:
            return f"{stored} IS NULL"
        if type(value) is Variable:
            return f"{stored} = {self.variable(value)}"
        if not column.storage.comparable or (exactly and not self.literals.equals_is_exact(column)):
            return self.literals.is_exactly(stored, column, value)
        return self.literals.equals(stored, column, value)

    def value(self, column: Column, value: Any) -> str:
        """An expression for a cell."""
        if value is None:
            return "NULL"
        if type(value) is Variable:
            return self.variable(value)
        return self.literals.value(column, value)

    @abstractmethod
    def variable(self, variable: Variable) -> str:
        """An expression for a variable's value."""

    def quote(self, name: str) -> str:
        """An identifier as SQL. Use `name`, which remembers the answer."""
        return self.backend.quote(name)

    def table(self, table: Table) -> str:
        """A table's name as SQL."""
        return ".".join(map(self.name, filter(None, table.name)))


def cannot_keep(table: Table, column: Column) -> InputError:
    """The error for a generated key that other rows need, and that SQL cannot read back."""
    return InputError(
        f"A script cannot learn which {column.name} the database gives to a new row of"
        f" {table.label}, and other rows refer to it.",
        f"Give those rows their {column.name}.",
    )


def indented(lines: Lines) -> Lines:
    """The lines, one level further in."""
    return [f"  {line}" if line else "" for line in lines]


def ended(lines: Lines, end: str = ";") -> Lines:
    """The lines, with this after the last."""
    return [*lines[:-1], lines[-1] + end]
