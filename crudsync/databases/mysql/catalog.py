"""Reads a table's definition from the information schema of MySQL or MariaDB."""

import re
from typing import NamedTuple

from crudsync.databases.mysql.types import column_type, within_timestamp_range
from crudsync.databases.reflection import (
    ForeignKeyRow,
    default_of,
    foreign_keys,
    grouped,
    query_as,
    triggers,
)
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased
from crudsync.errors import InputError
from crudsync.model.schema import Column, Table, TableName, Unique
from crudsync.model.values import Kind

_NOT_SYSTEM = "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"

LISTING = f"""
SELECT table_schema, table_name, table_schema = DATABASE() FROM information_schema.tables
WHERE table_schema {_NOT_SYSTEM}
"""

_THIS = f"table_schema = {P} AND table_name = {P}"

_TABLE = f"""
SELECT table_type, (SELECT transactions = 'YES' FROM information_schema.engines e
    WHERE e.engine = t.engine)
FROM information_schema.tables t WHERE {_THIS}
"""

_VIEW = f"SELECT view_definition FROM information_schema.views WHERE {_THIS}"

_COLUMNS = f"""
SELECT column_name, CAST(column_type AS CHAR), character_set_name, collation_name,
    is_nullable = 'YES', CAST(column_default AS CHAR), UPPER(extra), privileges LIKE '%select%'
FROM information_schema.columns WHERE {_THIS} ORDER BY ordinal_position
"""

# MariaDB adds the end of a row's lifetime to each key of a versioned table.
_INDEXES = f"""
SELECT non_unique, index_name, column_name, sub_part IS NULL AND column_name IS NOT NULL
FROM information_schema.statistics WHERE {_THIS}
    AND (column_name IS NULL OR column_name NOT IN (
        SELECT column_name FROM information_schema.columns
        WHERE {_THIS} AND generation_expression = 'ROW END'))
ORDER BY index_name, seq_in_index
"""

_REFERENCES = f"""
SELECT constraint_name, table_schema, table_name, referenced_table_schema, referenced_table_name,
    column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema {_NOT_SYSTEM} AND referenced_table_name IS NOT NULL
    AND (BINARY {_THIS.replace("AND", "AND BINARY")}
        OR BINARY referenced_table_schema = {P} AND BINARY referenced_table_name = {P})
ORDER BY table_schema, table_name, constraint_name, ordinal_position
"""

_ACTIONS = f"""
SELECT constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints
WHERE constraint_schema = {P} AND table_name = {P}
"""

_DECLARED_KEY = re.compile(
    r"""^  CONSTRAINT [`"](.+)[`"] FOREIGN KEY .*\)"""
    r"(?: ON DELETE (.+?))?(?: ON UPDATE (.+?))?,?$",
    re.MULTILINE,
)

_TRIGGERS = f"""
SELECT trigger_name, action_timing, LOWER(event_manipulation), action_statement
FROM information_schema.triggers
WHERE event_object_schema = {P} AND event_object_table = {P} ORDER BY 1
"""

_MARIADB_CHECKS = f"""
SELECT check_clause FROM information_schema.check_constraints
WHERE constraint_schema = {P} AND table_name = {P}
"""

_MYSQL_CHECKS = f"""
SELECT constraint_name FROM information_schema.table_constraints
WHERE {_THIS} AND constraint_type = 'CHECK'
"""


class _ColumnRow(NamedTuple):
    name: str
    declared: str
    charset: str | None
    collation: str | None
    nullable: int
    default: str | None
    extra: str
    readable: int


class _IndexRow(NamedTuple):
    non_unique: int
    index_name: str
    column: str
    is_whole_column: int
    """False for a prefix or an expression."""


def describe(backend: SetBased, name: TableName, label: str, *, mariadb: bool) -> Table:
    """Reads the definition of a table or view."""
    [(table_type, transactional)] = backend.query(_TABLE, name)
    columns = query_as(_ColumnRow, backend, _COLUMNS, name)
    shown = {row.name for row in columns}  # A login is shown only those that it has a right on.
    index_rows = query_as(_IndexRow, backend, _INDEXES, [*name, *name])
    unique_rows = [row for row in index_rows if not row.non_unique]
    indexes = grouped(unique_rows, lambda row: row.index_name)
    primary_key = tuple(row.column for row in unique_rows if row.index_name == "PRIMARY")
    uniques = [
        Unique(rows[0].index_name, tuple(row.column for row in rows))
        for rows in indexes
        if all(row.is_whole_column and row.column in shown for row in rows)
    ]
    clauses = backend.query(_MARIADB_CHECKS if mariadb else _MYSQL_CHECKS, name)
    checks = {clause.replace('"', "`") for (clause,) in clauses}  # The quotes follow the sql_mode.
    view = None
    if table_type == "VIEW":
        # Without its escapes, a text in the query is quoted as in any other database.
        view = re.sub(r"\\.", "", backend.scalar(_VIEW, name) or "")
    return Table(
        name,
        label,
        columns=[_column(row, checks, mariadb=mariadb) for row in columns],
        primary_key=primary_key if shown.issuperset(primary_key) else (),
        uniques=uniques,
        has_unreadable_uniques=len(uniques) < len(indexes),
        foreign_keys=foreign_keys(_foreign_key_rows(backend, name)),
        triggers=triggers(backend.query(_TRIGGERS, name)),
        has_checks=bool(checks),
        view=view,
        indexed=frozenset(row.column for row in index_rows if row.is_whole_column),
        versioned=table_type == "SYSTEM VERSIONED",
        transactional=table_type == "VIEW" or bool(transactional),
    )


def _foreign_key_rows(backend: SetBased, name: TableName) -> list[ForeignKeyRow]:
    rows = []
    actions: dict[TableName, dict[str, tuple[str, str]]] = {}
    for pair in backend.query(_REFERENCES, [*name, *name]):
        key, child_schema, child, parent_schema, parent, column, parent_column = pair
        child_name = TableName(child_schema, child)
        if child_name not in actions:
            actions[child_name] = _actions(backend, child_name)
        # The worst is assumed of a key whose actions the login is not shown.
        on_delete, on_update = actions[child_name].get(key, ("CASCADE", "CASCADE"))
        rows.append(
            ForeignKeyRow(
                key,
                child_schema,
                child,
                parent_schema,
                parent,
                on_delete,
                on_update,
                deferred=False,
                trusted=False,  # Any session can turn foreign_key_checks off.
                column=column,
                parent_column=parent_column,
                reset_on_delete=False,
            )
        )
    return rows


def _actions(backend: SetBased, child: TableName) -> dict[str, tuple[str, str]]:
    """What each foreign key of a table does on a delete and on an update."""
    rows = backend.query(_ACTIONS, child)
    if rows:
        return {key: (on_delete, on_update) for key, on_delete, on_update in rows}
    # To a login that may only read, MariaDB shows them nowhere but in the table's DDL.
    try:
        definition = backend.query(f"SHOW CREATE TABLE {backend.qualified(child)}")[0][1]
    except InputError:
        return {}
    return {
        key: (on_delete or "RESTRICT", on_update or "RESTRICT")
        for key, on_delete, on_update in _DECLARED_KEY.findall(definition)
    }


def _column(row: _ColumnRow, checks: set[str], *, mariadb: bool) -> Column:
    is_json = f"json_valid(`{row.name}`)" in checks  # MariaDB's JSON is text with this check.
    value_type, storage = column_type(row.declared, row.charset, row.collation, is_json=is_json)
    if value_type.zoned:
        storage = within_timestamp_range(storage, mariadb=mariadb)
    default = row.default
    if default is not None and not mariadb and "DEFAULT_GENERATED" not in row.extra:
        default = f"'{default}'"  # MySQL lists a constant without its quotes.
    sequence = None
    if value_type.kind is Kind.INTEGER and default and default.startswith("nextval("):
        sequence = default[len("nextval(") : -1]
    return Column(
        row.name,
        value_type,
        storage,
        nullable=bool(row.nullable),
        default=default_of(default, value_type),
        identity="AUTO_INCREMENT" in row.extra,
        sequence=sequence,
        computed=any(word in row.extra for word in ("VIRTUAL", "STORED", "PERSISTENT")),
        touched_by_database="ON UPDATE" in row.extra,
        readable=bool(row.readable),
    )
