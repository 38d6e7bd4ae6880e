"""What a database must provide, besides the connection that session.py describes.

A back end implements the abstract methods. It overrides the others only where its database
differs from the usual. There are two implementations to build on or to learn from:

- set_based.py sends many rows in each statement. The four tuned back ends extend it.
- generic/ sends one row at a time through SQLAlchemy, and so serves any other database.

Values cross this interface in the forms that model/values.py lists.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from crudsync.databases.counter import Describe, RowCounter
from crudsync.databases.session import Session
from crudsync.model.plan import Plan
from crudsync.model.schema import Column, Record, Table, TableName, Vector
from crudsync.model.values import ValueType
from crudsync.rules import Verb


class Listing(NamedTuple):
    """A table or view that the login can see."""

    name: TableName
    unqualified: bool
    """Whether its name alone finds it."""


class Statement(NamedTuple):
    """A write that is ready for `Backend.write`. Only its back end reads the parameters."""

    sql: str
    parameters: Any
    rows: int
    many: bool = False
    """Whether there is a set of parameters for each row."""


class Assignment(NamedTuple):
    """The new values of one column, for each row of an update."""

    column: Column
    values: Vector
    partial: bool = False
    """Whether some rows keep what they have. Their value here is NULL."""
    flags: Sequence[int] = ()
    """A 1 for each row that gets its value, where NULL is among the new values too."""


@dataclass(frozen=True)
class NewRows:
    """The columns that an insert names, and the values of each."""

    columns: Sequence[Column]
    vectors: Sequence[Vector]


class Write(NamedTuple):
    """The changes to some rows of a table, which have one verb and name the same columns."""

    table: Table
    content: NewRows | Iterable[Statement]
    """The rows to insert, or the statements that update or delete."""
    fetch: bool = False
    """Whether the answer is to have the rows: new ones as stored, or deleted ones as they were."""
    orphans: bool = False
    """Whether it puts back rows without a parent."""


class Answer(NamedTuple):
    """What the database says that a write has done."""

    changed: int
    rows: Sequence[Record] = ()


class Backend(Session):
    """A database, as the rest of crudsync sees it."""

    # The catalogue

    @abstractmethod
    def listing(self) -> list[Listing]:
        """Every table and view that the login can see now."""

    @abstractmethod
    def default_schema(self) -> str:
        """The schema that new tables go in. Empty if the database has no schemas."""

    @abstractmethod
    def describe(self, name: TableName, label: str) -> Table:
        """Reads a table's columns, keys and triggers, and the foreign keys to it and from it."""

    @abstractmethod
    def identity(self) -> Sequence[object]:
        """What tells this database from a copy of it, however the connection was addressed."""

    @abstractmethod
    def qualified(self, name: TableName) -> str:
        """A table's name as SQL."""

    @abstractmethod
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        """Designs a column for a table that --create is to make."""

    @abstractmethod
    def create_sql(self, table: Table) -> str:
        """The statement that makes a table of such columns."""

    # Reading. Keys match as the database compares them, and NULL matches NULL.

    @abstractmethod
    def find(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Record],
        *,
        lock: bool = False,
        columns: Sequence[Column] | None = None,
    ) -> tuple[list[int], list[Record]]:
        """Finds the rows that have these keys. Returns each row's index in `keys`, and the rows.

        The rows have just the `columns`, if those are given.
        With `lock`, in a transaction that may write, no other session can change them afterwards.
        """

    @abstractmethod
    def count(self, table: Table, key: Sequence[Column], keys: Sequence[Record]) -> list[int]:
        """How many rows have each of these keys."""

    @abstractmethod
    def size(self, table: Table) -> int:
        """How many rows the table has."""

    @abstractmethod
    def select(
        self,
        table: Table,
        columns: Sequence[Column],
        order: Sequence[Column] = (),
        where: str | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        """Reads some columns of a table. `where` is the user's own SQL."""

    def scan(
        self, table: Table, columns: Sequence[Column], order: Sequence[Column] = ()
    ) -> Iterator[list[Record]]:
        """Like `select`, a block of rows at a time. Send no other statement until it has ended."""
        yield self.select(table, columns, order)

    @abstractmethod
    def equivalents(self, columns: Sequence[Column], values: Sequence[Record]) -> list[int]:
        """For each value, the index of the first one that the database takes to be equal."""

    @abstractmethod
    def as_stored(self, column: Column, values: Vector) -> list[Any]:
        """The values as they would come back from the column, without storing them."""

    # Writing. `vectors` has the values of each column, and rows are written in their order.

    @abstractmethod
    def inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        """The statements that add these rows."""

    @abstractmethod
    def updates(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Vector],
        assignments: Sequence[Assignment],
    ) -> Iterator[Statement]:
        """The statements that change the rows which have these keys."""

    @abstractmethod
    def deletes(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> Iterator[Statement]:
        """The statements that delete the rows which have these keys."""

    @abstractmethod
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        """The statement that deletes so many of the rows that have this value, and no more."""

    @abstractmethod
    def write(self, statement: Statement) -> int:
        """Runs one of those statements, and returns how many rows it changed."""

    @abstractmethod
    def insert_and_fetch(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> list[Record]:
        """Inserts rows, and returns them as stored, in the same order.

        What they have in the table's `not_returned` columns means nothing.
        """

    # The journal. The rest of its SQL is standard, and goes through `query` and `execute`.

    @abstractmethod
    def add_run(self, table: TableName, values: Mapping[str, Any]) -> int:
        """Inserts a run, with this login as its db_login. Returns the number that it was given."""

    @abstractmethod
    def add_to_journal(
        self, table: TableName, columns: Sequence[str], rows: Iterable[Record]
    ) -> None:
        """Inserts rows into another of the journal's tables. Their texts may be long."""

    @abstractmethod
    def first_rows(self, sql: str, limit: int) -> list[Record]:
        """Like `query`, but for no more than so many rows."""

    # All that follows is optional. First, how the database behaves.

    row_by_row: ClassVar[bool] = False
    """Whether a statement for many rows fires triggers just as one for each row would."""
    self_reference_blocks: ClassVar[bool] = False
    """Whether a foreign key stops the delete of a row that refers to itself."""
    restores_orphans: ClassVar[bool] = False
    """Whether a row can be put back although its foreign key refers to no row."""
    updates_identities: ClassVar[bool] = True
    """Whether a stored row's identity column can be given another value."""
    can_delete_some: ClassVar[bool] = True
    """Whether `delete_some` works. If not, `require_supported` refuses a plan that needs it."""
    schemas_are_databases: ClassVar[bool] = False
    returns_rows = True
    """Whether `insert_and_fetch` gets every value from the database."""
    unlocked: frozenset[Table] = frozenset()
    """The tables in which `find` has come upon rows that it could not lock."""

    def database_name(self) -> str | None:
        """This database's name, if a table's name can start with it: database.schema.table."""
        return None

    def parents(self) -> dict[TableName, TableName]:
        """For each partition or inheriting table, the table that its rows also belong to."""
        return {}

    def as_created(self, table: Table) -> Table:
        """A table that is yet to be made, under the names that the catalogue will list."""
        return table

    def as_spelled(self, table: Table, position: int, keys: Vector) -> Vector:
        """Values of a key column, each spelled as a stored value that means the same, if any is."""
        return keys

    def abridged(self, column: Column) -> Sequence[Column]:
        """Two columns for `find`, which spare fetching a value that is longer than `LARGE`.

        The first reads the value unless it is that long, and the second a hash of it if it is.
        Empty if the database cannot do that.
        """
        return ()

    def as_line(
        self, columns: Sequence[Column], between: str, words: Sequence[Mapping[Any, str]]
    ) -> Column | None:
        """A column for `scan` that joins these as text, if the server does that faster than we do.

        A value is as `str` prints it, but NULL is empty, and a boolean is as its `words` say.
        """
        return None

    def count_concurrent(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> list[int]:
        """Like `count`, once other sessions that are adding such rows have finished."""
        return self.count(table, key, keys)

    def write_each(self, writes: Sequence[Write]) -> Iterator[Answer]:
        """Makes the writes in order. Answers for each, or raises in the place of one that fails.

        None of them needs the answer to another, so an override may send many in one round trip.
        """
        for write in writes:
            with self.allowing_orphans() if write.orphans else nullcontext():
                answer = self._write_one(write)
            yield answer

    def _write_one(self, write: Write) -> Answer:
        table, content = write.table, write.content
        if not write.fetch:
            if isinstance(content, NewRows):
                content = self.inserts(table, content.columns, content.vectors)
            return Answer(sum(map(self.write, content)))
        if isinstance(content, NewRows):
            rows = self.insert_and_fetch(table, content.columns, content.vectors)
        else:
            rows = [row for each in content for row in self.delete_and_fetch(table, each)]
        return Answer(len(rows), rows)

    def allowing_orphans(self) -> AbstractContextManager[None]:
        """Surrounds writes that put back rows without a parent, if `restores_orphans`."""
        return nullcontext()

    def delete_and_fetch(self, table: Table, statement: Statement) -> list[Record]:
        """Runs one of `deletes`, and returns the rows as they were. Only for `unlocked` tables."""
        raise NotImplementedError

    def advance(self, column: Column, values: Vector, *, for_good: bool) -> None:
        """Moves the column's sequence past `values`. Only `for_good` may outlast a rollback."""

    # What the login cannot see or do

    may_hide_foreign_keys = False
    """Whether a table that the login is not shown may refer to any other, whatever its grants."""

    def may_read(self, table: Table) -> bool:
        """False where the catalogue shows a table whose rows the login may not see."""
        return True

    def grant_to_see_inbound_keys(self, table: Table, verb: Verb, describe: Describe) -> str | None:
        """The grant that is lacking, if a table that the login is not shown may refer to this."""
        return None

    def grant_to_read_view(self, view: Table) -> str:
        """The grant that shows a view's definition."""
        return f"VIEW DEFINITION ON {self.qualified(view.name)}"

    def require_writable(self, table: Table) -> None:
        """Raises if no change to the table would be safe."""

    def require_supported(self, plan: Plan) -> None:
        """Raises if the plan does something for which crudsync's guarantees would not hold."""

    def require_explicit(self, table: Table, column: Column, values: Vector) -> None:
        """Raises, naming the grant, if the login cannot put its own values in a counted column."""

    # The database's own count of changed rows, which is held against the plan

    def can_count(self, tables: Sequence[Table]) -> bool:
        """Whether `counting` would show up a cascade that a plan for these tables had missed."""
        return False

    def counting(
        self, written: Sequence[Table], describe: Describe
    ) -> AbstractContextManager[RowCounter | None]:
        """Surrounds the writes to these tables. Gives None where there is no count to be had."""
        return nullcontext()

    def truncated(self) -> list[TableName]:
        """The tables that the transaction may have emptied without its count showing that."""
        return []

    def cascading_children(self, table: Table) -> list[str]:
        """The tables that a cascade from this one reaches, where a count does not name them."""
        return []

    # The journal's tables

    reads_journal_back: ClassVar[bool] = False
    """Whether a run needs to read the rows that it adds to the journal, and to lock its version."""

    @property
    def journal_bytes(self) -> int:
        """How long a text in the journal may be, for its statement to fit the server's packets."""
        return 500_000

    @property
    def longest_value(self) -> int | None:
        """The bytes that a value may have to be written, if the server can store longer ones."""
        return None

    def erase_thoroughly(self) -> None:
        """Is told that what the session deletes from now on should not stay in the files."""

    def shared_schema(self) -> str | None:
        """Where a new journal goes, if other logins would not look in the default schema."""
        return None

    def ddl_dialect(self) -> tuple[str, tuple[Any, ...] | None]:
        """The SQLAlchemy dialect that writes the journal's DDL, and any server version it needs."""
        return self.address.dialect, None

    def upgrade_journal(self, statements: Sequence[str]) -> None:
        """Runs the journal's DDL, in a transaction that the caller commits."""
        for sql in statements:
            self.migrate(sql)

    def migrate(self, sql: str) -> None:
        """Runs one of those statements."""
        self.execute(sql)

    def use_journal(self, version_table: TableName) -> None:
        """Is told which journal this session's runs go in, once that exists."""

    def expect_long_texts(self) -> None:
        """Is told that the rest of the transaction writes a large journal entry."""
