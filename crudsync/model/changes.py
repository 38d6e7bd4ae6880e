"""The change set: rows that are wanted, in a table's own terms. It is all that the engine is given.

A sheet, an edited export and an undo each become change sets.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from crudsync.model.masking import MASK
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Column, ForeignKey, Record, Table, TableName, Vector
from crudsync.model.values import BLANK, Value, plain


class Lookup(NamedTuple):
    """A foreign key that is given by another column of the parent, as in category_id.name."""

    foreign_key: ForeignKey
    parent: Table
    position: int
    others: tuple[int, ...] = ()
    """The parent's further columns, if several headers name it. Each cell is then `Names`."""

    @property
    def column(self) -> Column:
        """The parent's column that the names are from."""
        return self.parent.columns[self.position]

    @property
    def positions(self) -> tuple[int, ...]:
        """All of the parent's columns that it goes by."""
        return self.position, *self.others

    def condition(self, cell: Value) -> tuple[tuple[int, ...], Record]:
        """The parent's columns that a cell names it by, and the values that it must have there."""
        if isinstance(cell, Names):
            return tuple(cell.values), tuple(cell.values.values())
        return (self.position,), (cell,)


class Names(str):
    """The cells of several headers that name one parent. As text, it says what they are."""

    values: dict[int, Value]
    """By position in the parent. A blank cell is left out."""


class Placeholder(str):
    """Such as @acme, in a foreign key: the key that the database gives to a row of the run."""


class Definition(NamedTuple):
    """A placeholder in the key of a new row, whose cell is BLANK in its change set."""

    name: Placeholder
    position: int


class Orphan(NamedTuple):
    """A stored value of a foreign key that refers to no row."""

    table: TableName
    columns: tuple[str, ...]
    value: Record


class Expected(NamedTuple):
    """What rows must still hold for their actions to be safe: an optimistic concurrency check."""

    rows: Mapping[int, Record] = {}
    """By index. A cell that is BLANK is not checked."""
    since: str = ""
    """When the rows held that, to complete "It has changed since"."""
    hint: str | None = None
    """What to do about a cell that has changed."""
    lookups: Set[int] = frozenset()
    """The foreign keys for which `rows` has the parent's name in place of its key."""
    optional: Mapping[int, Sequence[int]] = {}
    """By index: cells, such as updated_at, that are left alone if they are not as expected."""
    parents: Mapping[int, Mapping[Value, Value]] = {}
    """For a lookup: the key that each name stood for, and must still."""


@dataclass(frozen=True, eq=False)
class ChangeSet:
    """Rows for one table, each with its action.

    A column is known by its position in the table, and a row by its index here.
    """

    table: Table
    key: tuple[int, ...]
    actions: Sequence[Action | None]
    vectors: Mapping[int, Vector]
    """The values of each column that is given. BLANK keeps the stored value, or the default."""

    # Where the rows came from, for messages.
    row_numbers: Sequence[int | None]
    file: str | None = None
    sheet: str | None = None
    letters: Mapping[int, str] = field(default_factory=dict)

    # Rows that are not to run, and why.
    problems: Mapping[int, Sequence[Problem]] = field(default_factory=dict)
    skipped: Mapping[int, str] = field(default_factory=dict)

    set_values: Mapping[int, Value] = field(default_factory=dict)
    """Put in every row that is added or changed."""
    volatile: Set[int] = frozenset()
    """The set values that differ from one moment to the next, and so are no part of a plan's id."""
    lookups: Mapping[int, Lookup] = field(default_factory=dict)
    definitions: Mapping[int | None, Definition] = field(default_factory=dict)
    """By row number, so that they hold for any choice of the rows."""
    expected: Expected = field(default_factory=Expected)

    by_value: bool = False
    """The table has no key, so `key` is every column that can be compared, NULLs and all."""
    warns_of_repeats: bool = True
    """Whether a key that comes twice is worth pointing out."""
    exact: bool = False
    """Every cell must end just as it is given, whatever the database would make of it.

    So columns that the database would touch are written too, and every row is read back.
    """
    followers: Set[tuple[Table, Record]] | None = None
    """If given: the only rows, by `Table.identify`, that may follow a parent's changed key.

    They do not need --cascade for that.
    """
    orphans: Set[Orphan] = frozenset()
    """Values of foreign keys that may be stored although they have no parent."""

    def __len__(self) -> int:
        return len(self.actions)

    @cached_property
    def only_adds(self) -> bool:
        """Whether no row can change or delete a stored one."""
        return set(self.actions) <= {Action.ADD, None}

    @cached_property
    def indirect(self) -> tuple[int, ...]:
        """The foreign keys whose values the planner must find, from names or placeholders."""
        names = {name for key in self.table.outbound_keys for name in key.columns}
        return tuple(
            position
            for position, vector in self.vectors.items()
            if self.table.columns[position].name in names
            if position in self.lookups or Placeholder in map(type, vector)
        )

    @cached_property
    def has_indirect_key(self) -> bool:
        """Whether only the planner can tell which of the table's rows a row means."""
        return any(position in self.key for position in self.indirect)

    def placeholders(self) -> Iterator[tuple[int, int, Placeholder]]:
        """Each placeholder in a foreign key, after its index and its position."""
        for position in self.indirect:
            for index, cell in enumerate(self.vectors[position]):
                if isinstance(cell, Placeholder):
                    yield index, position, cell

    def defined(self) -> Iterator[tuple[int, Definition]]:
        """Each placeholder in a new row's key, after its index."""
        for index, number in enumerate(self.row_numbers if self.definitions else ()):
            if number in self.definitions:
                yield index, self.definitions[number]

    def row_label(self, index: int, seen_from: ChangeSet) -> str:
        """Names a row, in a message about a row of some change set."""
        label = f"row {self.row_numbers[index]}"
        if self.row_numbers[index] is None:
            return f"the row with {spelled_out(self.table, self.key, self.records[index])}"
        if (self.file, self.sheet) != (seen_from.file, seen_from.sheet):
            label += f" of {self.sheet or self.file}"
        if self.sheet and self.file != seen_from.file:
            label += f" in {self.file}"
        return label

    @cached_property
    def records(self) -> list[Record]:
        """Each row's cells, as wide as the table."""
        return self._zipped(range(len(self.table.columns)))

    @cached_property
    def keys(self) -> list[Record]:
        """Each row's cells in the columns of the key."""
        return self._zipped(self.key) if self.key else [()] * len(self)

    def _zipped(self, positions: Sequence[int]) -> list[Record]:
        vectors = [self.vectors.get(position, repeat(BLANK, len(self))) for position in positions]
        return list(zip(*vectors))

    def is_open(self, index: int) -> bool:
        """Whether a row has neither failed nor been skipped so far."""
        return index not in self.problems and index not in self.skipped

    def problem(self, index: int, message: str, hint: str | None, *positions: int) -> Problem:
        """A row's problem, with the address of the first of these columns that the sheet has."""
        for position in positions:
            if position in self.letters:
                return Problem(message, hint, f"{self.letters[position]}{self.row_numbers[index]}")
        return Problem(message, hint)

    def with_problems(self, found: Iterable[tuple[int, Problem]]) -> ChangeSet:
        """A copy in which these rows, given by index, fail too."""
        problems = dict(self.problems)
        for index, problem in found:
            problems[index] = [*problems.get(index, ()), problem]
        return self if problems == self.problems else replace(self, problems=problems)


def shown(value: object, column: Column | None = None) -> str:
    """A value as it stands inside a message: short, in quotes if it is text, or masked.

    Pass its column whenever it has one.
    """
    if value is None:
        return "NULL"
    if column and column.masked:
        return MASK
    text = str(plain(value) if isinstance(value, bytes) else value)
    if len(text) > 40:
        text = f"{text[:39]}…"
    return f"'{text}'" if isinstance(value, str) else text


def spelled_out(table: Table, positions: Sequence[int], record: Record) -> str:
    """Some cells of a row for a message, such as: id 3 and name 'Ann'."""
    cells = zip(table.at(positions), (record[position] for position in positions))
    return " and ".join(f"{column.name} {shown(value, column)}" for column, value in cells)
