"""PostgreSQL, through psycopg."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, NamedTuple, override

import orjson

from crudsync.databases.base import Listing, Statement
from crudsync.databases.counter import Changed, Describe, Reading, RowCounter
from crudsync.databases.postgresql import catalog, types
from crudsync.databases.postgresql.session import PostgreSQLSession
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased, select_from
from crudsync.errors import InputError, RefusedError
from crudsync.model.schema import Column, Record, Storage, Table, TableName, Vector
from crudsync.model.values import Kind, ValueType

_MOST_ARGUMENTS = 100  # Of a function.

_SEQUENCE = f"""
SELECT seqincrement, has_sequence_privilege(seqrelid, 'SELECT'),
    has_sequence_privilege(seqrelid, 'UPDATE'), pg_has_role(relowner, 'USAGE'),
    CASE WHEN has_sequence_privilege(seqrelid, 'USAGE') THEN pg_sequence_last_value(seqrelid) END
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid WHERE seqrelid = {P}::regclass
"""

# What pg_stat_xact_user_tables shows, without the cost of its join to every index.
_CHANGED = """
SELECT (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname,
    pg_stat_get_xact_tuples_inserted(oid), pg_stat_get_xact_tuples_updated(oid),
    pg_stat_get_xact_tuples_deleted(oid)
FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't'
    AND pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
        + pg_stat_get_xact_tuples_deleted(oid) > 0
"""

# TRUNCATE counts no rows, but its lock stays until the commit.
_EXCLUSIVELY_LOCKED = """
SELECT DISTINCT nspname, relname
FROM pg_locks JOIN pg_class AS c ON c.oid = relation JOIN pg_namespace AS n ON n.oid = relnamespace
WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
    AND relkind = 'r' AND relpersistence <> 't'
"""

# A copy of the server's files keeps the cluster's id, so its address counts too.
_IDENTITY = """
SELECT oid, current_setting('port'),
    CASE WHEN NOT (inet_server_addr() << '127/8' OR inet_server_addr() = '::1')
        THEN inet_server_addr()::text END,
    has_function_privilege('pg_control_system()', 'EXECUTE')
FROM pg_database WHERE datname = current_database()
"""

# Other logins do not look in a schema that is named after this one.
_SHARED_SCHEMA = """
SELECT nspname FROM pg_namespace
WHERE nspname = 'public' AND current_schema() = current_user AND has_schema_privilege(oid, 'CREATE')
"""


class _SequenceState(NamedTuple):
    step: int
    move_to: int | None
    """The furthest of the explicit values, or None if the sequence has passed them all."""
    may_set: bool
    is_owner: bool


class PostgreSQL(PostgreSQLSession, SetBased):
    """Sends each column of a batch as one array, which `unnest` turns into rows."""

    flag = Storage("integer")
    fingerprint = "hashtext(lower({}))"

    # The catalogue

    @override
    def listing(self) -> list[Listing]:
        rows = self.query(catalog.LISTING)
        return [Listing(TableName(schema, name), visible) for schema, name, visible in rows]

    @override
    def default_schema(self) -> str:
        return str(self.scalar("SELECT current_schema()") or "public")

    @override
    def describe(self, name: TableName, label: str) -> Table:
        return catalog.describe(self, name, label)

    @override
    def new_column(self, name: str, holds: ValueType, *, key: bool) -> Column:
        value_type, storage = types.column_type(types.declare(holds))
        return Column(name, value_type, storage, nullable=not key)

    @override
    def parents(self) -> dict[TableName, TableName]:
        return {
            TableName(schema, name): TableName(parent_schema, parent)
            for schema, name, parent_schema, parent in self.query(catalog.PARENTS)
        }

    @override
    def identity(self) -> Sequence[object]:
        [(database_oid, port, host, may_read_cluster_id)] = self.query(_IDENTITY)
        cluster_id = False
        if may_read_cluster_id:
            cluster_id = self.scalar("SELECT system_identifier FROM pg_control_system()")
        return [database_oid, port, host, cluster_id]

    @override
    def shared_schema(self) -> str | None:
        schema: str | None = self.scalar(_SHARED_SCHEMA)
        return schema

    @override
    def may_read(self, table: Table) -> bool:
        # Without USAGE on the schema, even asking about the table is an error.
        if not self.scalar(f"SELECT has_schema_privilege({P}, 'USAGE')", [table.name.schema]):
            return False
        name = self.qualified(table.name)
        return bool(self.scalar(f"SELECT has_table_privilege({P}, 'SELECT')", [name]))

    # Counting changed rows

    @override
    def can_count(self, tables: Sequence[Table]) -> bool:
        return self._tracks_counts

    @cached_property
    def _tracks_counts(self) -> bool:
        return bool(self.scalar("SELECT current_setting('track_counts')::boolean"))

    @override
    def counting(
        self, written: Sequence[Table], describe: Describe
    ) -> AbstractContextManager[RowCounter | None]:
        if not self._tracks_counts:
            return nullcontext()
        return nullcontext(RowCounter(self._changed_rows, lambda _: True))

    def _changed_rows(self) -> Reading:
        by_table = {
            TableName(schema, name): Changed(inserted, updated, deleted)
            for schema, name, inserted, updated, deleted in self.query(_CHANGED)
        }
        return Reading(by_table)

    @override
    def truncated(self) -> list[TableName]:
        return [TableName(schema, name) for schema, name in self.query(_EXCLUSIVELY_LOCKED)]

    # Reading

    @override
    def pack(self, storages: Sequence[Storage], vectors: Sequence[Vector]) -> tuple[str, list[Any]]:
        arrays = ", ".join(f"{P}::{storage.carrier}[]" for storage in storages)
        names = "".join(f"c{index}, " for index in range(len(vectors)))
        return f"unnest({arrays}) WITH ORDINALITY AS s({names}n)", list(map(_array, vectors))

    @override
    def join_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        # With many sorted keys the server walks the index, and does not hash the whole table.
        # Only integers are cheap enough to sort.
        if key[0].type.kind is Kind.INTEGER:
            source = _in_key_order(source)
        return super().join_sql(table, key, source, on)

    @override
    def find_sql(self, table: Table, selected: Sequence[str], join: str, *, lock: bool) -> str:
        # Fetched in the order asked for, rows lie in memory as the planner will visit them.
        sql = f"{super().find_sql(table, selected, join, lock=lock)} ORDER BY s.n"
        # A view that needs triggers to be written cannot be locked either.
        if lock and not (table.is_view and table.triggers):
            sql += " FOR UPDATE OF t"
        return sql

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
        """Reads twice under a row policy: FOR UPDATE skips rows that may be seen, not updated."""
        if not (lock and self.locking and table.hides_rows):
            return super().find(table, key, keys, lock=lock, columns=columns)
        _, locked_rows = super().find(table, key, keys, lock=True, columns=key)
        key_positions, rows = super().find(table, key, keys, columns=columns)
        if len(rows) > len(locked_rows):
            self.unlocked |= {table}
        return key_positions, rows

    @override
    def length_and_hash(self, column: Column) -> tuple[str, str]:
        value = as_bytes = column.storage.read
        if column.type.kind is not Kind.BINARY:
            as_bytes = f"convert_to({value}, current_setting('server_encoding'))"
        return f"octet_length({value})", f"encode(sha256({as_bytes}), 'hex')"

    @override
    def as_line(
        self, columns: Sequence[Column], between: str, words: Sequence[Mapping[Any, str]]
    ) -> Column | None:
        needs_python = any(column.storage.decode or "{}" in column.name for column in columns)
        if needs_python or len(columns) >= _MOST_ARGUMENTS:
            return None
        cells = []
        for column, read, own in zip(columns, self.reads(columns, ""), words):
            if column.type.kind is Kind.BOOLEAN:
                yes, no = (_literal(own.get(value, str(value))) for value in (True, False))
                read = f"CASE {read} WHEN true THEN {yes} WHEN false THEN {no} END"
            elif column.type.kind is Kind.INTEGER:
                read += "::text"
            cells.append(f"coalesce({read} COLLATE \"C\", '')")
        line = f"concat_ws({_literal(between)}, {', '.join(cells)})"
        return Column("line", ValueType(Kind.TEXT, "text"), Storage("text", read=line))

    @override
    def count_concurrent(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> list[int]:
        """Waits by locking the table, as no query waits for another session's new rows."""
        name = self.qualified(table.name)
        may_lock = f"SELECT has_table_privilege({P}, 'UPDATE, DELETE, TRUNCATE')"
        if not table.is_view and self.scalar(may_lock, [name]):
            self.execute(f"LOCK TABLE {name} IN SHARE MODE")
        return self.count(table, key, keys)

    @override
    def as_stored(self, column: Column, values: Vector) -> list[Any]:
        try:
            return super().as_stored(column, values)
        except InputError as error:
            # Some types, tsquery for one, report bad text as a syntax error.
            raise RefusedError(error.message.removeprefix("PostgreSQL says: ")) from None

    # Writing

    @override
    def insert_sql(self, table: Table, columns: Sequence[Column], source: str) -> str:
        insert = self.insert_into(table, columns)
        if any(column.identity for column in columns):
            insert += " OVERRIDING SYSTEM VALUE"  # GENERATED ALWAYS refuses a value otherwise.
        return f"{insert} {select_from(source, columns)}"

    @override
    def update_sql(
        self, table: Table, key: Sequence[Column], sets: Mapping[str, str], source: str, on: str
    ) -> str:
        order_matters = (
            len(table.uniques) > 1 or table.has_unreadable_uniques or table.has_triggers_or_is_view
        )
        if not order_matters:
            source = _in_key_order(source)  # Each page is then visited once.
        return super().update_sql(table, key, sets, source, on)

    @override
    def delete_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        return f"DELETE FROM {self.qualified(table.name)} AS t USING {source} WHERE {on}"

    @override
    def delete_some(
        self, table: Table, key: Sequence[Column], value: Record, rows: int
    ) -> Statement:
        """DELETE takes no LIMIT, so a subquery picks the rows by their physical addresses."""
        [(chunk, on, _)] = self._matching(key, [value])
        matched = f"SELECT t.tableoid, t.ctid FROM {self.join_sql(table, key, chunk.source, on)}"
        picked = f"(tableoid, ctid) IN ({self.limited(matched, rows)})"
        sql = f"DELETE FROM {self.qualified(table.name)} WHERE {picked}"
        return Statement(sql, chunk.parameters, rows)

    @override
    def expect_long_texts(self) -> None:
        """Switches to lz4, as the default compression takes longer than the write itself."""
        self.query(
            "SELECT set_config(name, 'lz4', true) FROM pg_settings"
            " WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)"
        )

    # Sequences

    @override
    def require_explicit(self, table: Table, column: Column, values: Vector) -> None:
        if not column.sequence:
            return
        state = self._sequence_state(column.sequence, values)
        if state.move_to is not None and not state.may_set:
            raise InputError(
                f"Giving {column.name} a value means moving its sequence, which this login cannot.",
                f"It needs: GRANT SELECT, UPDATE ON SEQUENCE {column.sequence} TO this login.",
            )

    @override
    def advance(self, column: Column, values: Vector, *, for_good: bool) -> None:
        """setval outlasts a rollback. RESTART does not, but only the owner may use it."""
        assert column.sequence
        state = self._sequence_state(column.sequence, values)
        if state.move_to is None:
            return
        if for_good:
            self.query(f"SELECT setval({P}::regclass, {P})", [column.sequence, state.move_to])
        elif state.is_owner:
            next_value = state.move_to + state.step
            self.execute(f"ALTER SEQUENCE {column.sequence} RESTART WITH {next_value:d}")

    def _sequence_state(self, sequence: str, values: Vector) -> _SequenceState:
        [(step, may_read, may_set, is_owner, current)] = self.query(_SEQUENCE, [sequence])
        numbers = map(int, values)
        furthest = max(numbers) if step > 0 else min(numbers)
        if may_read:
            [(current, is_called)] = self.query(f"SELECT last_value, is_called FROM {sequence}")
            if not is_called:
                current -= step
        if current is None:  # Set without knowing where it stands, it might be moved back.
            return _SequenceState(step, furthest, may_set=False, is_owner=is_owner)
        is_behind = (furthest - current) * step > 0
        return _SequenceState(step, furthest if is_behind else None, may_set, is_owner)


def _literal(text: str) -> str:
    return "E'" + "".join(f"\\U{ord(character):08X}" for character in text) + "'"


def _in_key_order(source: str) -> str:
    return f"(SELECT * FROM {source} ORDER BY s.c0) AS s"


def _array(values: Vector) -> str:
    """An array literal. It is the same as JSON, but for the brackets and the escapes."""
    elements = orjson.dumps(values).decode()[1:-1]
    if "\\" in elements:
        elements = ",".join(
            "null" if v is None else '"' + str(v).replace("\\", "\\\\").replace('"', '\\"') + '"'
            for v in values
        )
    return "{" + elements + "}"
