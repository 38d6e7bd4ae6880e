"""MySQL and MariaDB, through PyMySQL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, repeat
from typing import Any, override

import orjson

from crudsync.databases.base import Assignment, Listing, Statement
from crudsync.databases.counter import Describe, RowCounter
from crudsync.databases.encoding import decoded, encoded, fill, storages_of
from crudsync.databases.mysql import catalog, counting, large_values, types
from crudsync.databases.mysql.grants import SHOWS_A_TABLE, Grants
from crudsync.databases.mysql.session import MySQLSession
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased
from crudsync.errors import InputError
from crudsync.model.plan import Plan
from crudsync.model.schema import Column, Record, Storage, Table, TableName, Vector
from crudsync.model.values import Kind, ValueType
from crudsync.rules import Verb

_SAFE_IN_JSON = {
    Kind.INTEGER,
    Kind.DECIMAL,
    Kind.FLOAT,
    Kind.BOOLEAN,
    Kind.DATE,
    Kind.TIMESTAMP,
    Kind.ENUM,
}
_EXISTS_ALREADY = {1050, 1060, 1061}  # The error numbers for a table, a column and an index.
_SEE_EVERY_KEY = "REFERENCES ON *.*"


class MySQL(MySQLSession, SetBased):
    """Sends each batch as one JSON text, which JSON_TABLE turns into rows."""

    self_reference_blocks = True
    schemas_are_databases = True
    flag = Storage("INT")
    fingerprint = "CRC32(WEIGHT_STRING(RTRIM({})))"

    @override
    def prepare(self) -> None:
        super().prepare()
        self.returns_rows = self.mariadb  # MySQL has no RETURNING.
        # A character can take four bytes, and base64 adds a third to those.
        self.chunk_bytes = min(self.chunk_bytes, self.max_packet // 6)

    @override
    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    # The catalogue

    @override
    def listing(self) -> list[Listing]:
        rows = self.query(catalog.LISTING)
        return [Listing(TableName(schema, name), bool(current)) for schema, name, current in rows]

    @override
    def default_schema(self) -> str:
        schema = self.scalar("SELECT DATABASE()")
        if not schema:
            raise InputError("The URL names no database.", "Add it: mysql://user@host/name.")
        return str(schema)

    @override
    def describe(self, name: TableName, label: str) -> Table:
        table = catalog.describe(self, name, label, mariadb=self.mariadb)
        shows_triggers = ["TRIGGER"]
        if self.mariadb and self.version >= (10, 11):
            shows_triggers += ["INSERT", "UPDATE", "DELETE"]
        return replace(
            table,
            hides_triggers=not self._grants.on(name, *shows_triggers),
            hides_columns=not self._grants.on(name, *SHOWS_A_TABLE),
        )

    @override
    def identity(self) -> Sequence[object]:
        return self.query("SELECT @@hostname, @@port, @@datadir, DATABASE()")[0]

    @override
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        value_type, storage = types.column_type(types.declare(holds, key=key))
        return Column(name, value_type, storage, nullable=not key)

    @override
    def create_sql(self, table: Table) -> str:
        return f"{super().create_sql(table)} ENGINE=InnoDB DEFAULT CHARSET=utf8mb4"

    @override
    def migrate(self, sql: str) -> None:
        """Skips what exists: DDL commits by itself, so an interrupted upgrade is half done."""
        with self.explained():
            try:
                self.cursor.execute(sql)
            except self.driver_error as error:
                if error.args[0] not in _EXISTS_ALREADY:
                    raise
        if sql.startswith("ALTER"):
            self.begin(write=True)  # The rows that an upgrade moves commit with its version.

    @property
    @override
    def journal_bytes(self) -> int:
        # A statement may hold two batches with their indexes, and base64 adds a third.
        return min(super().journal_bytes, self.max_packet // 10)

    @property
    @override
    def longest_value(self) -> int:
        return int(self.max_packet)

    # The login's rights

    @cached_property
    def _grants(self) -> Grants:
        if self.skips_grant_tables:
            return Grants(["GRANT ALL PRIVILEGES ON *.* TO anyone"])
        return Grants(line for (line,) in self.query("SHOW GRANTS"))

    @override
    def may_read(self, table: Table) -> bool:
        return self._grants.on(table.name, "SELECT")

    @override
    def require_supported(self, plan: Plan) -> None:
        """A deleted row must be journalled whole, and the catalogue may hide some columns."""
        for batch in plan.batches:
            if self.may_read(batch.table) or all(change.new for change in batch.changes):
                continue
            name = self.qualified(batch.table.name)
            try:
                self.query(f"SELECT * FROM {name} LIMIT 0")
            except InputError:
                raise InputError(
                    f"This login cannot read every column of {batch.table.label}, so a deleted row"
                    " could not be shown or restored.",
                    f"It needs: GRANT SELECT ON {name} TO this login.",
                ) from None

    @override
    def grant_to_read_view(self, view: Table) -> str:
        return f"SHOW VIEW ON {self.qualified(view.name)}"

    @override
    def grant_to_see_inbound_keys(self, table: Table, verb: Verb, describe: Describe) -> str | None:
        """A foreign key may come from any database of the server."""
        if self._grants.everywhere(*SHOWS_A_TABLE):
            return None
        if not self.mariadb or table.is_view:
            return _SEE_EVERY_KEY
        if not self._grants.on(TableName(table.name.schema, ""), *SHOWS_A_TABLE):
            return f"REFERENCES ON {self.quote(table.name.schema)}.*"
        if counting.may_cascade_unseen(self, table, verb, describe):
            return _SEE_EVERY_KEY
        return None

    # Counting changed rows

    @override
    def can_count(self, tables: Sequence[Table]) -> bool:
        # There is one figure for all tables, which triggers and old versions of rows add to.
        if any(table.may_have_triggers or table.versioned for table in tables):
            return False
        return self._grants.everywhere("PROCESS")

    @override
    def counting(
        self, written: Sequence[Table], describe: Describe
    ) -> AbstractContextManager[RowCounter | None]:
        """The count is slow to read, so it is left out where no cascade is possible."""
        may_cascade = (
            any(key.cascades for table in written for key in table.inbound_keys)
            or not self._grants.everywhere(*SHOWS_A_TABLE)
            or any(table.view == "" for table in written)
        )
        if not (self.can_count(written) and may_cascade):
            return nullcontext()
        read = partial(counting.rows_modified, self)
        return nullcontext(RowCounter(read, lambda _: False, at_the_end=True))

    @override
    def cascading_children(self, table: Table) -> list[str]:
        keys = "innodb_sys_foreign" if self.mariadb else "innodb_foreign"
        # The four lowest bits of the type stand for the actions that change rows.
        sql = f"SELECT for_name FROM information_schema.{keys} WHERE ref_name = {P} AND type & 15"
        children = self.query(sql, ["/".join(table.name)])
        return sorted({name.replace("/", ".") for (name,) in children})

    # Reading

    @override
    def pack(self, storages: Sequence[Storage], vectors: Sequence[Vector]) -> tuple[str, list[Any]]:
        columns = "".join(
            f", c{index} {storage.carrier} PATH '$[{index}]'"
            for index, storage in enumerate(storages)
        )
        source = f"JSON_TABLE({P}, '$[*]' COLUMNS (n FOR ORDINALITY{columns})) AS s"
        return source, [orjson.dumps(list(zip(*vectors))).decode()]

    @override
    def join_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        name = self.qualified(table.name)
        if table.is_unique(key):
            return f"{source} STRAIGHT_JOIN {name} AS t ON {on}"
        # The table may have no index to use. LIMIT has the server copy our rows and index those.
        copied = ["s.*"]
        for index, column in enumerate(key):
            # MariaDB cannot index a text that is long or has to be converted. MySQL joins by hash.
            if self.mariadb and column.type.kind is Kind.TEXT:
                sent = fill(column.storage.write, f"s.c{index}")
                copied.append(f"{_text_hash(column, sent)} AS h{index}")
                on += f" AND s.h{index} <=> {_text_hash(column, f't.{self.quote(column.name)}')}"
        copy = f"SELECT {', '.join(copied)} FROM {source} LIMIT {2**63}"
        return f"({copy}) AS s JOIN {name} AS t ON {on}"

    @override
    def select_list(self, columns: Sequence[Column]) -> list[str]:
        selected = super().select_list(columns)
        if _are_fetched_as_json(columns):
            return [f"JSON_ARRAY({', '.join(selected)})"]
        return selected

    @override
    def find_sql(self, table: Table, selected: Sequence[str], join: str, *, lock: bool) -> str:
        sql = super().find_sql(table, selected, join, lock=lock)
        if not lock:
            return sql
        # MySQL refuses to lock a JSON_TABLE, and MariaDB cannot name the table to lock.
        return f"{sql} FOR UPDATE" if self.mariadb else f"{sql} FOR UPDATE OF t"

    @override
    def fetch(
        self, columns: Sequence[Column], sql: str, parameters: Sequence[Any]
    ) -> Sequence[Sequence[Any]]:
        rows = self.query(sql, parameters)
        if _are_fetched_as_json(columns):
            return _from_json(rows)
        return rows

    @override
    def scan(
        self, table: Table, columns: Sequence[Column], order: Sequence[Column] = ()
    ) -> Iterator[list[Record]]:
        if not _are_fetched_as_json(columns):
            yield from super().scan(table, columns, order)
            return
        selected = [f"JSON_ARRAY({', '.join(self.reads(columns, ''))})"]
        for rows in self.stream(self.select_sql(table, selected, order)):
            yield decoded(columns, _from_json(rows))

    @override
    def length_and_hash(self, column: Column) -> tuple[str, str]:
        return "LENGTH({})", "SHA2({}, 256)"

    @override
    def count_concurrent(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> list[int]:
        """A locking read waits for another session's new rows."""
        locking = " LOCK IN SHARE MODE" if self.mariadb else " FOR SHARE OF t"
        return self.count(table, key, keys, locking=locking)

    # Writing

    @override
    def update_sql(
        self, table: Table, key: Sequence[Column], sets: Mapping[str, str], source: str, on: str
    ) -> str:
        assigned = ", ".join(f"t.{name} = {value}" for name, value in sets.items())
        return f"UPDATE {self.join_sql(table, key, source, on)} SET {assigned}"

    @override
    def updates(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Vector],
        assignments: Sequence[Assignment],
    ) -> Iterator[Statement]:
        columns = [assignment.column for assignment in assignments]
        vectors = [assignment.values for assignment in assignments]
        for part in large_values.split(columns, vectors, self.max_packet):
            own = []
            for assignment, column, values in zip(assignments, part.columns, part.vectors):
                some_rows = assignment.partial and column is assignment.column
                flags = assignment.flags[part.rows] if some_rows else ()
                own.append(Assignment(column, values, some_rows, flags))
            own_keys = [vector[part.rows] for vector in keys]
            yield from map(part.with_variables, super().updates(table, key, own_keys, own))

    @override
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        """Only a DELETE without a join takes a LIMIT, and MariaDB's takes no alias."""
        name = self.qualified(table.name)
        [(chunk, on, _)] = self._matching(key, [value], alias=name)
        matches = f"EXISTS (SELECT 1 FROM (SELECT * FROM {chunk.source} LIMIT 1) AS s WHERE {on})"
        sql = self.limited(f"DELETE FROM {name} WHERE {matches}", rows)
        return Statement(sql, chunk.parameters, rows)

    @override
    def inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        for part in large_values.split(columns, vectors, self.max_packet):
            yield from map(part.with_variables, self._inserts(table, part.columns, part.vectors))

    def _inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        """Uses VALUES where keys are generated: INSERT ... SELECT would leave gaps in them."""
        if not any(column.identity and column not in columns for column in table.columns):
            yield from super().inserts(table, columns, vectors)
            return
        storages = storages_of(columns)
        row = f"({', '.join(fill(storage.write, P) for storage in storages)})"
        for chunk in self.chunks(storages, vectors):
            sliced = [vector[chunk.start : chunk.start + chunk.size] for vector in vectors]
            by_mark: list[Vector] = []
            for storage, values in zip(storages, encoded(storages, sliced)):
                by_mark += [values] * storage.write.count("{}")  # A template may repeat its value.
            sql = f"{self.insert_into(table, columns)} VALUES {', '.join([row] * chunk.size)}"
            yield Statement(sql, list(chain.from_iterable(zip(*by_mark))), chunk.size)

    @override
    def insert_and_fetch(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> list[Record]:
        """On MySQL, builds the rows from what was sent, the defaults and the generated keys."""
        if self.returns_rows:
            return super().insert_and_fetch(table, columns, vectors)
        keys: list[int] = []
        for statement in self.inserts(table, columns, vectors):
            count = self.write(statement)
            first = self.cursor.lastrowid  # The statement's other keys follow on from its first.
            keys += range(first, first + count * self.identity_step, self.identity_step)
        sent = dict(zip(columns, vectors))
        stored: list[Iterable[Any]] = []
        for column, default in zip(table.columns, table.defaults):
            if column in sent:
                stored.append(sent[column])
            elif column.identity:
                stored.append(keys)
            else:
                stored.append(repeat(default, len(keys)))
        return list(zip(*stored))[: len(keys)]

    @override
    def insert_numbered(self, sql: str, parameters: Sequence[Any], column: str) -> int:
        self.execute(sql, parameters)
        return int(self.cursor.lastrowid)

    # Sequences, which only MariaDB has

    @override
    def require_explicit(self, table: Table, column: Column, values: Vector) -> None:
        if not column.sequence:
            return
        try:
            # A sequence never moves back, so this only tests the right.
            self.query(f"SELECT SETVAL({column.sequence}, {1 - 2**63:d})")
        except InputError:
            raise InputError(
                f"Giving {column.name} a value means moving its sequence.",
                f"It needs: GRANT SELECT, INSERT ON {column.sequence} TO this login.",
            ) from None

    @override
    def advance(self, column: Column, values: Vector, *, for_good: bool) -> None:
        if for_good:
            self.query(f"SELECT SETVAL({column.sequence}, {max(values):d})")


def _text_hash(column: Column, text: str) -> str:
    """SQL for a number that is the same for any two texts that the column takes to be equal."""
    if "nopad" not in column.storage.write:  # The name of its collation.
        text = f"RTRIM({text})"
    return f"CRC32(WEIGHT_STRING({text} AS CHAR(255)))"


def _from_json(rows: Sequence[Record]) -> Sequence[Sequence[Any]]:
    """Rows that each have one JSON array, as the values in those."""
    values: list[list[Any]] = orjson.loads(f"[{','.join(chain.from_iterable(rows))}]")
    return values


def _are_fetched_as_json(columns: Sequence[Column]) -> bool:
    """PyMySQL reads a row as JSON in half the time of separate values. Not every type suits it."""
    return all(
        column.type.kind in _SAFE_IN_JSON
        or (column.type.kind is Kind.TEXT and (column.type.length or 0) < 2**16)
        for column in columns
    )
