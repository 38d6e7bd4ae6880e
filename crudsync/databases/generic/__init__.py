"""Any other database, through SQLAlchemy Core and its Inspector.

Rows are written one at a time and then read back. No statement here is one vendor's. What a
guarantee rests on is tried on the database, and what cannot be guaranteed is refused.
"""

import re
import socket
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, override

import sqlalchemy as sa

from crudsync.databases.address import Address
from crudsync.databases.base import Assignment, Backend, Listing, Statement
from crudsync.databases.encoding import decoded, encoded, storages_of
from crudsync.databases.generic import refusals
from crudsync.databases.generic.catalog import Reflection
from crudsync.databases.generic.collation import Collations
from crudsync.databases.generic.matching import match, require_one_spelling
from crudsync.databases.generic.migrating import make_journal
from crudsync.databases.generic.session import CoreSession, fetch_all
from crudsync.databases.generic.statements import NEVER, Query, Statements, storage_of
from crudsync.databases.generic.types import Types
from crudsync.errors import InputError, RefusedError, UnavailableError
from crudsync.model.plan import Plan
from crudsync.model.schema import Column, Record, Table, TableName, Vector, picker
from crudsync.model.values import ValueType

_SAFE_LENGTH = 1000
"""No database cuts a text that is this short."""
_SUBSTRING = re.compile(r"SUBSTRING\((\w+), (\d+), (\d+)\)")


class Generic(CoreSession, Backend):
    """A database that is known only through its SQLAlchemy dialect."""

    row_by_row = True
    can_delete_some = False
    reads_journal_back = True

    def __init__(self, engine: sa.Engine, address: Address, lock_timeout: float) -> None:
        super().__init__(engine, address, lock_timeout)
        self._types = Types(self)
        self._reflection = Reflection(self, self._types)
        # A catalogue with schemas may show each login only the tables that it has rights to.
        self.may_hide_foreign_keys = bool(self._reflection.default_schema)
        self._collations = Collations(self)
        self._built: dict[Table, Statements] = {}
        self._journal_tables: dict[TableName, Table] = {}

    def _statements(self, table: Table) -> Statements:
        if table not in self._built:
            self._built[table] = Statements(table, self._reflection.locate(table.name))
        return self._built[table]

    # The catalogue

    @override
    def listing(self) -> list[Listing]:
        names = self._reflection.listing()
        return [Listing(name, name.schema == self.default_schema()) for name in names]

    @override
    def default_schema(self) -> str:
        return self._reflection.default_schema

    @override
    def describe(self, name: TableName, label: str) -> Table:
        return self._reflection.describe(name, label)

    @override
    def identity(self) -> Sequence[object]:
        """The address has to do, so another address counts as another database."""
        address = self.address
        host = address.host or socket.gethostname()
        settings = sorted((k, address.scrub(v)) for k, v in address.settings.items())
        return [address.dialect, host, address.port, address.database, settings]

    @override
    def qualified(self, name: TableName) -> str:
        return self._reflection.qualified(name)

    @override
    def as_created(self, table: Table) -> Table:
        return self._reflection.as_created(table)

    @override
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        holds, storage = self._types.measure(self._types.for_new_column(holds))
        if not storage.writable:
            raise InputError(f"{self.title} has no type {holds.name} for the new column {name}.")
        return Column(name, holds, replace(storage, identifier=name), nullable=not key)

    @override
    def create_sql(self, table: Table) -> str:
        return self.compiled(sa.schema.CreateTable(self._statements(table).table))

    # What cannot be seen or guaranteed

    @override
    def may_read(self, table: Table) -> bool:
        located = self._reflection.locate(table.name)
        no_rows: Query = sa.select(sa.literal_column("1")).select_from(located).where(NEVER)
        return self.attempt(no_rows) is not None

    @override
    def require_writable(self, table: Table) -> None:
        refusals.require_table(table, self.title)

    @override
    def require_supported(self, plan: Plan) -> None:
        returns_rows = self.dialect.insert_returning
        refusals.require_supported(plan, self.title, self._value_range, returns_rows=returns_rows)
        for table in plan.tables:
            # Its CREATE has committed, and so let other runs in. The plan takes it to be empty.
            if self.locking and not table.exists and self.size(table):
                raise UnavailableError(
                    f"Another session has just put rows in the new table {table.label}.",
                    "Run this again.",
                )

    def _value_range(self, table: Table, column: Column) -> Record:
        [core] = self._statements(table).columns([column])
        return self.fetch(sa.select(sa.func.min(core), sa.func.max(core)))[0]

    # Reading

    @override
    def find(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Record],
        *,
        lock: bool = False,
        columns: Sequence[Column] | None = None,
    ) -> tuple[list[int], list[Record]]:
        if lock:
            self.require_writable(table)
        fetch = self.fetch_locked if lock and self.locking else self.fetch
        columns = columns or table.columns
        selected = list(dict.fromkeys([*columns, *table.named(column.name for column in key)]))
        names = [column.name for column in selected]
        key_of = picker([names.index(column.name) for column in key])
        statements = self._statements(table)

        def rows_of(some_keys: Sequence[Record]) -> list[tuple[Record, Record]]:
            query = statements.find(key, some_keys).with_only_columns(*statements.columns(selected))
            return [(key_of(row), row) for row in decoded(selected, fetch(query))]

        owners, rows = match(table, key, keys, rows_of)
        if lock:
            require_one_spelling(key, keys, owners, map(key_of, rows))
        return owners, [row[: len(columns)] for row in rows]

    @override
    def count(self, table: Table, key: Sequence[Column], keys: Sequence[Record]) -> list[int]:
        def counts_of(some_keys: Sequence[Record]) -> list[tuple[Record, int]]:
            rows = self.fetch(self._statements(table).count(key, some_keys))
            return list(zip(decoded(key, rows), (int(row[-1]) for row in rows)))

        counts = [0] * len(keys)
        for owner, count in zip(*match(table, key, keys, counts_of)):
            counts[owner] += count
        return counts

    @override
    def size(self, table: Table) -> int:
        query = sa.select(sa.func.count()).select_from(self._statements(table).table)
        return int(self.fetch(query)[0][0])

    @override
    def select(
        self,
        table: Table,
        columns: Sequence[Column],
        order: Sequence[Column] = (),
        where: str | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        statements = self._statements(table)
        query: Query = sa.select(*statements.columns(columns))
        if where:
            query = query.where(sa.literal_column(f"({where}\n)"))  # It may end in a comment.
        query = query.order_by(*statements.columns(order)).limit(limit)
        return decoded(columns, self.fetch(query))

    @override
    def equivalents(self, columns: Sequence[Column], values: Sequence[Record]) -> list[int]:
        return self._collations.equivalents(columns, values)

    @override
    def as_stored(self, column: Column, values: Vector) -> list[Any]:
        return [self._types.as_stored(column.type, storage_of(column), value) for value in values]

    # Writing. A Statement's parameters are the Core statements for its rows, and its SQL is only
    # to be shown.

    def _statement(self, sample: sa.ClauseElement, writes: Iterable[Any], rows: int) -> Statement:
        return Statement(self.compiled(sample), writes, rows, many=True)

    @override
    def write(self, statement: Statement) -> int:
        count = 0
        for write in statement.parameters:
            result = self.change(write)
            # Drivers need not count an insert. Reading the row back shows that it happened.
            count += 1 if result.is_insert else result.rowcount
        return count

    @override
    def inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        insert = self._statements(table).insert
        writes = (insert(dict(zip(columns, row))).inline() for row in _sent(columns, vectors))
        yield self._statement(insert(dict.fromkeys(columns, 0)).inline(), writes, len(vectors[0]))

    @override
    def insert_and_fetch(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> list[Record]:
        statements = self._statements(table)
        stored: list[Record] = []
        for row in _sent(columns, vectors):
            insert = statements.insert(dict(zip(columns, row)))
            if self.dialect.insert_returning:
                returning = insert.returning(*statements.table.columns)
                stored += self.waiting(partial(fetch_all, returning))
                continue
            generated = tuple(self.change(insert).inserted_primary_key or ())
            key = table.at(table.positions(table.primary_key))
            stored += self.fetch(statements.find(key, [generated]))
        return decoded(table.columns, stored)

    @override
    def updates(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Vector],
        assignments: Sequence[Assignment],
    ) -> Iterator[Statement]:
        update = self._statements(table).update
        columns = [assignment.column for assignment in assignments]
        new_rows = _sent(columns, [assignment.values for assignment in assignments])

        def writes() -> Iterator[sa.Update]:
            for index, (key_values, row) in enumerate(zip(_sent(key, keys), new_rows)):
                given = zip(assignments, row)
                values = {a.column: value for a, value in given if _is_assigned(a, index)}
                yield update(key, key_values, values)

        sample = update(key, (0,) * len(key), dict.fromkeys(columns, 0))
        yield self._statement(sample, writes(), len(keys[0]))

    @override
    def deletes(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> Iterator[Statement]:
        delete = self._statements(table).delete

        def writes() -> Iterator[sa.Delete]:
            # Rows of a table without a key may be identical, and one statement deletes them all.
            for key_values in dict.fromkeys(_sent(key, list(zip(*keys)))):
                yield delete(key, key_values)

        yield self._statement(delete(key, (0,) * len(key)), writes(), len(keys))

    @override
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        raise refusals.cannot_delete_one(table, self.title)

    # The journal

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        """Respells the journal's one function, SUBSTRING(text, start, length)."""
        if _SUBSTRING.search(sql):
            sql = _SUBSTRING.sub(self._substring, sql)
        return super().query(sql, parameters)

    @cached_property
    def _substring(self) -> str:
        if self.attempt(sa.select(sa.literal_column("SUBSTRING('ab' FROM 1 FOR 1)"))):
            return r"SUBSTRING(\1 FROM \2 FOR \3)"
        return r"SUBSTR(\1, \2, \3)"

    @override
    def ddl_dialect(self) -> tuple[str, tuple[Any, ...] | None]:
        return self.engine.url.drivername, self.dialect.server_version_info

    @override
    def use_journal(self, version_table: TableName) -> None:
        located = self._reflection.locate(version_table)
        version = sa.column("version_num", sa.String(32))
        self.version_table = sa.table(located.name, version, schema=located.schema)

    @override
    def upgrade_journal(self, statements: Sequence[str]) -> None:
        make_journal(self, self._reflection, statements)

    @override
    def add_run(self, table: TableName, values: Mapping[str, Any]) -> int:
        values = {**values, "db_login": self.login()}
        stored = self._add_journal_row(table, values)
        return int(stored["run"])

    @override
    def add_to_journal(
        self, table: TableName, columns: Sequence[str], rows: Iterable[Record]
    ) -> None:
        for row in rows:
            self._add_journal_row(table, dict(zip(columns, row)))

    def _add_journal_row(self, name: TableName, values: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the row as it was stored, having checked that its texts are whole."""
        name = TableName(name.schema or self.default_schema(), name.name)
        if name not in self._journal_tables:
            self._journal_tables[name] = self.describe(name, name.name)
        table = self._journal_tables[name]
        # The name of a column is in upper case if the dialect takes it for a reserved word.
        by_name = {column.name.lower(): column for column in table.columns}
        columns = [by_name[column] for column in values]
        [row] = self.insert_and_fetch(table, columns, [[value] for value in values.values()])
        stored = dict(zip(by_name, row))
        for column, value in values.items():
            at_risk = isinstance(value, str) and (len(value) > _SAFE_LENGTH or not value.isascii())
            if at_risk and stored[column] != value:
                raise RefusedError(
                    f"The journal's column {name.name}.{column} did not keep its text whole, so the"
                    " run was rolled back.",
                    "It needs a type and a character set that hold any text.",
                )
        return stored


def _sent(columns: Sequence[Column], vectors: Sequence[Vector]) -> Iterator[Record]:
    """The rows of some columns, with their values as the driver takes them."""
    return zip(*encoded(storages_of(columns), vectors))


def _is_assigned(assignment: Assignment, index: int) -> bool:
    if assignment.flags:
        return bool(assignment.flags[index])
    return not assignment.partial or assignment.values[index] is not None
