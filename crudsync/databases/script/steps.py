"""What a script does, in no database's terms. Any step that fails ends the whole script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crudsync.model.schema import Column, Table

type Cells = Sequence[tuple[Column, Any]]
"""Columns, each with a value or a `Variable`."""


class Variable(NamedTuple):
    """Holds a value that the database has generated, for later steps."""

    number: int
    column: Column


class Rows(NamedTuple):
    """Picks rows of a table."""

    table: Table
    key: Cells
    """Compared as the database compares them, so that an index can find the rows."""
    guards: Cells = ()
    """Compared exactly: letter case and trailing spaces count."""
    parent_columns: Sequence[Column] = ()
    """If `key` is a foreign key: what it refers to, and so takes its collation from."""


@dataclass(slots=True)
class Check:
    """Locks some rows, and fails unless there are just so many."""

    rows: Rows
    count: int


@dataclass(slots=True)
class Write:
    """Inserts, updates or deletes one row. It fails if the database counts any other number."""

    table: Table
    rows: Rows | None
    """None for an insert."""
    cells: Cells
    """Empty for a delete."""
    counted: bool = True
    """False where a trigger stands in for the write, so that its count says nothing."""
    one_of_many: bool = False
    """Identical rows may match, of which it takes any one."""
    keeps: Variable | None = None
    """Gets the value that an insert generates for the variable's column."""
    orphans: bool = False
    """It puts back a row without a parent."""


@dataclass(slots=True)
class Keep:
    """Sets a variable from one stored row."""

    rows: Rows
    variable: Variable


@dataclass(slots=True)
class Advance:
    """Moves a column's sequence past the values that the script has given it."""

    column: Column
    lowest: int
    highest: int


@dataclass(slots=True)
class Create:
    """Makes a table."""

    table: Table


type Step = Check | Write | Keep | Advance | Create


class Task(NamedTuple):
    """The steps that concern one row, under the name that an error gives it."""

    name: str
    steps: Sequence[Step]
    masked: bool = False
    """The database's own message might quote a masked value, so only its code is to be shown."""
