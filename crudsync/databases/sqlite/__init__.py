"""SQLite, through the standard library."""

import hashlib
import socket
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from typing import Any, override

from crudsync.databases.base import Assignment, Listing, Statement
from crudsync.databases.counter import Describe, RowCounter
from crudsync.databases.encoding import encoded, fill, storages_of
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased
from crudsync.databases.sqlite import catalog, counting, spelling, types
from crudsync.databases.sqlite.session import SQLiteSession
from crudsync.model.schema import Column, Record, Storage, Table, TableName, Vector
from crudsync.model.values import ValueType
from crudsync.rules import Verb

_MOST_PARAMETERS = 30_000  # SQLite's own limit is 32,766.


class SQLite(SQLiteSession, SetBased):
    """Writes with `executemany` wherever a key has an index, as no network is in the way."""

    row_by_row = True
    restores_orphans = True
    flag = types.UNCONVERTED
    fingerprint = "lower(rtrim({}))"
    _schema: catalog.Schema | None = None

    @override
    def prepare(self) -> None:
        super().prepare()
        self.connection.create_function("crudsync_hash", 1, _hash, deterministic=True)

    # The catalogue

    @override
    def listing(self) -> list[Listing]:
        self._schema = None  # After a rollback, other DDL can arrive at the same version.
        return [Listing(TableName("", name), True) for (name,) in self.query(catalog.LISTING)]

    @override
    def default_schema(self) -> str:
        return ""

    @override
    def describe(self, name: TableName, label: str) -> Table:
        version = self.scalar("PRAGMA schema_version")
        if not self._schema or self._schema.version != version:
            self._schema = catalog.Schema(self, version)
        return catalog.describe(self, self._schema, name, label)

    @override
    def identity(self) -> Sequence[object]:
        path = self.scalar("SELECT file FROM pragma_database_list WHERE name = 'main'")
        return [socket.gethostname(), path]

    @override
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        value_type, storage = types.column_type(types.declare(holds))
        return Column(name, value_type, storage, nullable=not key)

    @override
    def erase_thoroughly(self) -> None:
        self.query("PRAGMA secure_delete = ON")

    # Counting changed rows

    @override
    def can_count(self, tables: Sequence[Table]) -> bool:
        return True

    @override
    def counting(
        self, written: Sequence[Table], describe: Describe
    ) -> AbstractContextManager[RowCounter | None]:
        return counting.counting(self, written, describe)

    # Reading

    @override
    def chunk_rows(self, width: int) -> int:
        return max(1, min(2000, _MOST_PARAMETERS // width))

    @override
    def pack(self, storages: Sequence[Storage], vectors: Sequence[Vector]) -> tuple[str, list[Any]]:
        marks = f", {P}" * len(vectors)
        rows = ", ".join([f"({n}{marks})" for n in range(1, len(vectors[0]) + 1)])
        names = "".join(f", column{index + 2} AS c{index}" for index in range(len(vectors)))
        source = f"(SELECT column1 AS n{names} FROM (VALUES {rows})) AS s"
        return source, list(chain.from_iterable(zip(*vectors)))

    @override
    def length_and_hash(self, column: Column) -> tuple[str, str]:
        return "length({})", "crudsync_hash(CAST({} AS BLOB))"

    @override
    def as_stored(self, column: Column, values: Vector) -> list[Any]:
        """Only storing a value applies a column's affinity, so a scratch database stores it."""
        with closing(sqlite3.connect(":memory:")) as scratch:
            scratch.execute("CREATE TABLE t (c NUMERIC)")
            scratch.executemany("INSERT INTO t VALUES (?)", zip(values))
            stored = [value for (value,) in scratch.execute("SELECT c FROM t ORDER BY rowid")]
        return list(column.storage.decode(stored)) if column.storage.decode else stored

    @override
    def as_spelled(self, table: Table, position: int, keys: Vector) -> Vector:
        if not table.exists:
            return keys
        return spelling.as_spelled(self, table, table.columns[position], keys)

    # Writing

    @contextmanager
    @override
    def allowing_orphans(self) -> Iterator[None]:
        # Foreign keys cannot be turned off in a transaction. Ending this forgets what it deferred.
        self.execute("PRAGMA defer_foreign_keys = 1")
        try:
            yield
        finally:
            self.execute("PRAGMA defer_foreign_keys = 0")

    @override
    def inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        sql = f"{self.insert_into(table, columns)} VALUES ({', '.join([P] * len(columns))})"
        rows = zip(*encoded(storages_of(columns), vectors))
        yield Statement(_or_abort(sql, table), rows, len(vectors[0]), many=True)

    @override
    def updates(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Vector],
        assignments: Sequence[Assignment],
    ) -> Iterator[Statement]:
        if not table.is_unique(key):  # Without an index, each row would cost a scan.
            yield from super().updates(table, key, keys, assignments)
            return
        sets = []
        vectors: list[Vector] = []
        for assignment in assignments:
            name = self.quote(assignment.column.name)
            if assignment.flags:
                sets.append(f"{name} = iif({P}, {P}, {name})")
                vectors.append(assignment.flags)
            elif assignment.partial:
                sets.append(f"{name} = ifnull({P}, {name})")
            else:
                sets.append(f"{name} = {P}")
            vectors += encoded([assignment.column.storage], [assignment.values])
        vectors += encoded(storages_of(key), keys)
        sql = f"UPDATE {self.qualified(table.name)} SET {', '.join(sets)} WHERE {self._where(key)}"
        yield Statement(_or_abort(sql, table), zip(*vectors), len(keys[0]), many=True)

    @override
    def delete_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        """DELETE takes no join, so a subquery finds the rows' primary keys or rowids."""
        names = found = ["_rowid_"]
        primary_key = table.named(table.primary_key)
        # Only a table that has rowids can have NULL in its primary key.
        if primary_key and not any(column.nullable for column in primary_key):
            names = [self.quote(column.name) for column in primary_key]
            found = [
                fill(column.storage.match or "{} COLLATE BINARY", name)
                for column, name in zip(primary_key, names)
            ]
        matched = f"SELECT t.{', t.'.join(found)} FROM {self.join_sql(table, key, source, on)}"
        return f"DELETE FROM {self.qualified(table.name)} WHERE ({', '.join(names)}) IN ({matched})"

    @override
    def deletes(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> Iterator[Statement]:
        """Joins where the key may have no index, as each row would cost a scan."""
        in_order = table.is_view or (table.primary_key and table.fires(Verb.DELETE))
        if not in_order and not table.is_unique(key):
            yield from super().deletes(table, key, keys)
            return
        sql = f"DELETE FROM {self.qualified(table.name)} WHERE {self._where(key)}"
        yield Statement(sql, _encoded_rows(key, keys), len(keys), many=True)

    @override
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        name = self.qualified(table.name)
        newest = f"SELECT _rowid_ FROM {name} WHERE {self._where(key)} ORDER BY _rowid_ DESC"
        sql = f"DELETE FROM {name} WHERE _rowid_ IN ({self.limited(newest, rows)})"
        [parameters] = _encoded_rows(key, [value])
        return Statement(sql, parameters, rows)

    def _where(self, key: Sequence[Column]) -> str:
        """Compares with IS, which matches NULL too."""
        return " AND ".join(
            f"{self.quote(column.name)} IS {fill(column.storage.match or '{}', P)}"
            for column in key
        )


def _hash(value: bytes) -> str:
    return hashlib.sha256(value).hexdigest()


def _encoded_rows(columns: Sequence[Column], rows: Sequence[Record]) -> Iterator[Record]:
    vectors = list(zip(*rows))
    return zip(*encoded(storages_of(columns), vectors))


def _or_abort(sql: str, table: Table) -> str:
    """Overrules a table's ON CONFLICT REPLACE, which would silently delete a row."""
    if table.has_triggers_or_is_view:
        return sql  # It would overrule the OR IGNORE of the triggers' statements too.
    return sql.replace(" ", " OR ABORT ", 1)
