"""SQL Server, through pyodbc."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, override

import orjson

from crudsync.databases.base import Answer, Listing, NewRows, Statement, Write
from crudsync.databases.counter import Describe
from crudsync.databases.encoding import decoded, fill, storages_of
from crudsync.databases.mssql import batches, catalog, returning, types
from crudsync.databases.mssql.batches import MOST_PARAMETERS, Step
from crudsync.databases.mssql.session import SqlServerSession
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased, select_from
from crudsync.errors import InputError
from crudsync.model.schema import CASCADING, Column, Record, Storage, Table, TableName, Vector
from crudsync.model.values import Kind, ValueType
from crudsync.rules import Verb


class SqlServer(SqlServerSession, SetBased):
    """Sends each batch as one JSON text or, below compatibility level 130, as a VALUES list."""

    flag = Storage("int")
    fingerprint = "CHECKSUM({})"
    # 5,000 locks in one statement become a lock on the table, and a row's page takes one too.
    most_locked = 2000
    updates_identities = False

    @cached_property
    def _masked(self) -> dict[TableName, list[str]]:
        """For each table that was described, the columns that this login sees masked."""
        return {}

    @override
    def quote(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    # The catalogue

    @override
    def listing(self) -> list[Listing]:
        """A bare name finds a table in the login's default schema or, failing that, in dbo."""
        rows = self.query(catalog.LISTING)
        in_default_schema = {name for schema, name, default in rows if schema == default}
        listings = []
        for schema, name, default in rows:
            found_in = default if name in in_default_schema else "dbo"
            listings.append(Listing(TableName(schema, name), schema == found_in))
        return listings

    @override
    def default_schema(self) -> str:
        return str(self.scalar("SELECT SCHEMA_NAME()") or "dbo")

    @override
    def database_name(self) -> str:
        return self._database

    @override
    def describe(self, name: TableName, label: str) -> Table:
        table, masked = catalog.describe(self, name, label, self.qualified(name))
        self._masked[name] = masked
        return table

    @override
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        value_type, storage = types.column_type(types.declare(holds, key=key))
        return Column(name, value_type, storage, nullable=not key)

    @override
    def identity(self) -> Sequence[object]:
        return [self.label]  # The server's own name for itself, and the database's.

    @override
    def shared_schema(self) -> str | None:
        # A login is not shown a journal in another's schema, and would start a second one.
        return "dbo"

    # The login's rights

    @override
    def may_read(self, table: Table) -> bool:
        return self._may("SELECT", self.qualified(table.name))

    @override
    def grant_to_see_inbound_keys(self, table: Table, verb: Verb, describe: Describe) -> str | None:
        sees_definitions, reads_everything = self._database_rights
        if sees_definitions:
            return None
        # SELECT shows every table, and no key leaves a database. But it shows no row policy, and
        # a cascade also reaches the rows that a policy hides.
        cascades = any(key.action(verb) in CASCADING for key in table.inbound_keys)
        if reads_everything and not (cascades and self._has_row_policies):
            return None
        return "VIEW DEFINITION"

    @cached_property
    def _database_rights(self) -> Record:
        """Whether the login has VIEW DEFINITION, and SELECT, on the whole database."""
        rights = ", ".join(
            f"HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', '{right}')"
            for right in ("VIEW DEFINITION", "SELECT")
        )
        return self.query(f"SELECT {rights}")[0]

    @cached_property
    def _has_row_policies(self) -> bool:
        """Whether this server has the feature. It came with 2016."""
        return self.scalar("SELECT OBJECT_ID('sys.security_predicates')") is not None

    def _may(self, right: str, name: str) -> bool:
        return bool(self.scalar(f"SELECT HAS_PERMS_BY_NAME({P}, 'OBJECT', '{right}')", [name]) != 0)

    @override
    def require_writable(self, table: Table) -> None:
        masked = self._masked.get(table.name)
        if masked:
            raise InputError(
                f"This login sees {', '.join(masked)} of {table.label} masked, so a run would"
                " compare, journal and write back the masks in place of the values.",
                "Use a login that has UNMASK, or GRANT UNMASK TO this one.",
            )

    # Reading

    @override
    def chunk_rows(self, width: int) -> int:
        if self.has_openjson:
            return super().chunk_rows(width)
        # A long VALUES list takes longer to compile than several short ones.
        return max(1, min(250, MOST_PARAMETERS // width))

    @override
    def _lookalikes(
        self, columns: Sequence[Column], values: Sequence[Record]
    ) -> Iterator[Sequence[int]]:
        """Fingerprints every type as text: only CHECKSUM equates two offsets of one instant."""
        texts = [replace(column, type=replace(column.type, kind=Kind.TEXT)) for column in columns]
        return super()._lookalikes(texts, values)

    @override
    def pack(self, storages: Sequence[Storage], vectors: Sequence[Vector]) -> tuple[str, list[Any]]:
        numbers = range(1, len(vectors[0]) + 1)
        if self.has_openjson:
            columns = "".join(
                f", c{index} {storage.carrier} '$[{index + 1}]'"
                for index, storage in enumerate(storages)
            )
            source = f"OPENJSON(CAST({P} AS nvarchar(max))) WITH (n int '$[0]'{columns}) AS s"
            return source, [orjson.dumps(list(zip(numbers, *vectors))).decode()]
        casts = "".join(f", CAST({P} AS {storage.carrier})" for storage in storages)
        rows = ", ".join(f"({n}{casts})" for n in numbers)
        names = "".join(f", c{index}" for index in range(len(vectors)))
        return f"(VALUES {rows}) AS s (n{names})", list(chain.from_iterable(zip(*vectors)))

    @override
    def compared(self, column: Column, stored: str) -> str:
        """text, ntext and image have no =, but the types that replace them do."""
        if not column.storage.comparable and column.type.kind in (Kind.TEXT, Kind.BINARY):
            return fill(column.storage.read, stored)
        return stored

    @override
    def join_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        # The hints hold what is read for a plan, and the gaps where nothing was, until the commit.
        hints = " WITH (UPDLOCK, HOLDLOCK)" if self.locking else ""
        return f"{source} JOIN {self.qualified(table.name)} AS t{hints} ON {on}"

    @override
    def length_and_hash(self, column: Column) -> tuple[str, str] | None:
        if not self.since_2016:
            return None  # Until then, HASHBYTES took only 8,000 bytes.
        value = column.storage.read
        digest = f"HASHBYTES('SHA2_256', CAST({value} AS varbinary(max)))"
        return f"DATALENGTH({value})", f"CONVERT(varchar(64), {digest}, 2)"

    @override
    def limited(self, select: str, rows: int) -> str:
        return select.replace("SELECT", f"SELECT TOP {rows:d}", 1)

    # Writing

    @override
    def update_sql(
        self, table: Table, key: Sequence[Column], sets: Mapping[str, str], source: str, on: str
    ) -> str:
        if _cannot_be_joined(table, Verb.UPDATE):
            assigned = ", ".join(
                f"{name} = (SELECT {value} FROM s WHERE {on})" for name, value in sets.items()
            )
            return self._without_join(f"UPDATE t SET {assigned}", table, source, on)
        assigned = ", ".join(f"{name} = {value}" for name, value in sets.items())
        return f"UPDATE t SET {assigned} FROM {self.join_sql(table, key, source, on)}"

    @override
    def delete_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        if _cannot_be_joined(table, Verb.DELETE):
            return self._without_join("DELETE t", table, source, on)
        return super().delete_sql(table, key, source, on)

    @override
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        [(chunk, on, _)] = self._matching(key, [value])
        sql = self._without_join(f"DELETE TOP ({rows:d}) t", table, chunk.source, on)
        return Statement(sql, chunk.parameters, rows)

    def _without_join(self, write: str, table: Table, source: str, on: str) -> str:
        return (
            f"WITH s AS (SELECT * FROM {source}) {write} FROM {self.qualified(table.name)} AS t"
            f" WHERE EXISTS (SELECT 1 FROM s WHERE {on})"
        )

    @override
    def write_each(self, writes: Sequence[Write]) -> Iterator[Answer]:
        """Sends as many statements in each round trip as a batch can take."""
        steps = [list(self._steps(write)) for write in writes]
        answers = batches.run(self, list(chain.from_iterable(steps)))
        for write, own_steps in zip(writes, steps):
            own = list(islice(answers, len(own_steps)))
            if write.fetch and isinstance(write.content, NewRows):
                rows = decoded(write.table.columns, [row for each in own for row in each.rows])
                yield Answer(len(rows), returning.in_order_sent(rows, write.table, write.content))
            else:
                yield Answer(sum(each.changed for each in own))

    def _steps(self, write: Write) -> Iterator[Step]:
        if not isinstance(write.content, NewRows):
            for statement in write.content:
                yield Step(statement.sql, statement.parameters)
            return
        table, columns, vectors = write.table, write.content.columns, write.content.vectors
        identity_table = ""
        if any(column.identity for column in columns):
            identity_table = self.qualified(table.name)
        for chunk in self.chunks(storages_of(columns), vectors):
            if write.fetch:
                select = select_from(chunk.source, columns)
                sql, read_back = returning.insert_then_select(self, table, columns, select)
            else:
                sql, read_back = self.insert_sql(table, columns, chunk.source), ""
            yield Step(sql, chunk.parameters, read_back, identity_table)

    @override
    def insert_numbered(self, sql: str, parameters: Sequence[Any], column: str) -> int:
        return int(self.scalar(f"{sql}; SELECT SCOPE_IDENTITY()", parameters))

    # Identity columns and sequences

    @override
    def require_explicit(self, table: Table, column: Column, values: Vector) -> None:
        if column.sequence == catalog.HIDDEN_SEQUENCE:
            raise InputError(
                f"This login cannot see how {column.name} is generated, so it cannot keep later"
                " keys from colliding with the sheet's.",
                f"Leave it blank, or GRANT VIEW DEFINITION ON {self.qualified(table.name)}"
                " TO this login.",
            )
        if column.sequence and self._restart_value(column.sequence, values) is None:
            return
        altered = column.sequence or self.qualified(table.name)
        if not self._may("ALTER", altered):
            raise InputError(
                f"This login cannot give {column.name} a value, as the database generates it.",
                f"Leave it blank, or GRANT ALTER ON {altered} TO this login.",
            )

    @override
    def advance(self, column: Column, values: Vector, *, for_good: bool) -> None:
        assert column.sequence
        if not for_good:
            return
        start = self._restart_value(column.sequence, values)
        if start is not None:
            self.execute(f"ALTER SEQUENCE {column.sequence} RESTART WITH {start:d}")

    def _restart_value(self, sequence: str, values: Vector) -> int | None:
        """Where the sequence must go on from, or None if it has passed these values."""
        found = self.query(
            "SELECT CAST(current_value AS bigint), CAST(increment AS bigint),"
            f" CAST(start_value AS bigint) FROM sys.sequences WHERE object_id = OBJECT_ID({P})",
            [sequence],
        )
        current, step, start = found[0] if found else (0, 1, 0)
        if current == start:  # Until its first use, its current value is the next that it gives.
            current -= step
        numbers = map(int, values)
        furthest = max(numbers) if step > 0 else min(numbers)
        is_behind = (furthest - current) * step > 0
        return int(furthest + step) if is_behind else None


def _cannot_be_joined(table: Table, verb: Verb) -> bool:
    """Errors 414 and 415: a view with an INSTEAD OF trigger cannot be written through a join."""
    return table.is_view and table.fires(verb, "INSTEAD")
