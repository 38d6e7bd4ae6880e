"""Reads a table's definition from SQL Server's catalogue views."""

import re
from typing import NamedTuple

from crudsync.databases.mssql.session import SqlServerSession
from crudsync.databases.mssql.types import column_type, declaration
from crudsync.databases.reflection import ForeignKeyRow, default_of, foreign_keys, grouped, query_as
from crudsync.databases.session import P
from crudsync.model.schema import Column, Table, TableName, Trigger, Unique
from crudsync.model.values import UNKNOWN, Kind
from crudsync.rules import Verb

HIDDEN_SEQUENCE = "?"
"""Stands for the sequence that a key's default may use, where the login cannot see the default."""

LISTING = """
SELECT SCHEMA_NAME(schema_id), name, SCHEMA_NAME() FROM sys.tables WHERE is_ms_shipped = 0
UNION ALL
SELECT SCHEMA_NAME(schema_id), name, SCHEMA_NAME() FROM sys.views WHERE is_ms_shipped = 0
"""

_TABLE = f"""
SELECT o.id, (SELECT COUNT(*) FROM sys.views WHERE object_id = o.id),
    (SELECT COUNT(*) FROM sys.check_constraints WHERE parent_object_id = o.id AND is_disabled = 0)
FROM (SELECT OBJECT_ID({P}) AS id) AS o
"""

# An alias type is followed to its base. A CLR type, such as geography, has none. The base of
# vector is varbinary, to which it cannot be cast.
_COLUMNS = f"""
SELECT c.name,
    CASE WHEN c.user_type_id = TYPE_ID('sys.vector') THEN 'vector'
        ELSE COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)) END,
    c.max_length, c.precision, c.scale, c.collation_name, c.is_nullable, c.is_identity,
    c.is_computed, c.is_column_set, c.default_object_id, d.definition, {{period_and_mask}},
    HAS_PERMS_BY_NAME(
        QUOTENAME(OBJECT_SCHEMA_NAME(c.object_id)) + '.' + QUOTENAME(OBJECT_NAME(c.object_id)),
        'OBJECT', 'SELECT', QUOTENAME(c.name), 'COLUMN')
FROM sys.columns AS c LEFT JOIN sys.default_constraints AS d
    ON d.parent_object_id = c.object_id AND d.parent_column_id = c.column_id
WHERE c.object_id = {P} ORDER BY c.column_id
"""

# Before 2022, UNMASK is granted only on the whole database.
_UNMASKED = f"""
SELECT HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'),
    HAS_PERMS_BY_NAME({P}, 'OBJECT', 'UNMASK', QUOTENAME({P}), 'COLUMN')
"""

_UNIQUES = f"""
SELECT i.name, i.is_primary_key, i.has_filter, i.filter_definition, c.name
FROM sys.indexes AS i
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = {P} AND i.is_unique = 1 AND i.is_disabled = 0 AND k.key_ordinal > 0
ORDER BY i.name, k.key_ordinal
"""

_REFERENCES = f"""
SELECT f.name, OBJECT_SCHEMA_NAME(f.parent_object_id), OBJECT_NAME(f.parent_object_id),
    OBJECT_SCHEMA_NAME(f.referenced_object_id), OBJECT_NAME(f.referenced_object_id),
    f.delete_referential_action_desc, f.update_referential_action_desc, 0,
    CASE WHEN f.is_not_trusted = 0 THEN 1 ELSE 0 END,
    COL_NAME(k.parent_object_id, k.parent_column_id),
    COL_NAME(k.referenced_object_id, k.referenced_column_id), 0
FROM sys.foreign_keys AS f JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
WHERE {P} IN (f.parent_object_id, f.referenced_object_id) AND f.is_disabled = 0
ORDER BY f.object_id, k.constraint_column_id
"""

_TRIGGERS = f"""
SELECT name, is_instead_of_trigger, OBJECT_DEFINITION(object_id),
    OBJECTPROPERTY(object_id, 'ExecIsInsertTrigger'),
    OBJECTPROPERTY(object_id, 'ExecIsUpdateTrigger'),
    OBJECTPROPERTY(object_id, 'ExecIsDeleteTrigger')
FROM sys.triggers WHERE parent_id = {P} AND is_disabled = 0 ORDER BY name
"""

_POLICIES = f"""
IF OBJECT_ID('sys.security_predicates') IS NOT NULL
SELECT 1 FROM sys.security_predicates AS p
JOIN sys.security_policies AS s ON s.object_id = p.object_id
WHERE p.target_object_id = {P} AND p.predicate_type = 0 AND s.is_enabled = 1
"""

_SEQUENCE = re.compile(r"\(+NEXT VALUE FOR ((?:\[(?:[^]]|]])+]\.?)+)\)+", re.IGNORECASE)


class _ColumnRow(NamedTuple):
    name: str
    type_name: str
    size_in_bytes: int
    precision: int
    scale: int
    collation: str | None
    nullable: bool
    identity: bool
    computed: bool
    is_column_set: bool
    default_id: int
    default: str | None
    is_period: int
    """It is the start or the end of a temporal table's row."""
    masked: bool
    readable: int | None = None


class _IndexRow(NamedTuple):
    index_name: str
    primary: bool
    filtered: bool
    condition: str | None
    column: str


def describe(
    session: SqlServerSession, name: TableName, label: str, quoted: str
) -> tuple[Table, list[str]]:
    """Reads the definition of a table or view, and which of its columns the login sees masked."""
    [(object_id, is_view, checks)] = session.query(_TABLE, [quoted])
    index_rows = query_as(_IndexRow, session, _UNIQUES, [object_id])
    primary_key = tuple(row.column for row in index_rows if row.primary)
    indexes = grouped(index_rows, lambda row: row.index_name)
    uniques = [unique for unique in map(_unique, indexes) if unique]

    period_and_mask = "c.generated_always_type, c.is_masked" if session.since_2016 else "0, 0"
    sql = _COLUMNS.format(period_and_mask=period_and_mask)
    columns = query_as(_ColumnRow, session, sql, [object_id])
    masked = [
        column.name
        for column in columns
        if column.masked and 1 not in session.query(_UNMASKED, [quoted, column.name])[0]
    ]
    view = None
    if is_view:
        view = session.scalar(f"SELECT OBJECT_DEFINITION({P})", [object_id]) or ""
    references = query_as(ForeignKeyRow, session, _REFERENCES, [object_id])
    table = Table(
        name,
        label,
        columns=[_column(row, primary_key) for row in columns],
        primary_key=primary_key,
        uniques=uniques,
        has_unreadable_uniques=len(uniques) < len(indexes),
        # A name is NULL where the login has no right on the other table.
        foreign_keys=foreign_keys(row for row in references if None not in row),
        triggers=_triggers(session, object_id),
        has_checks=bool(checks),
        view=view,
        hides_rows=bool(session.query(_POLICIES, [object_id])),
    )
    return table, masked


def _unique(rows: list[_IndexRow]) -> Unique | None:
    """None for a filtered index, unless its filter only lets NULL repeat."""
    index = rows[0]
    skips_nulls = len(rows) == 1 and index.condition == f"([{index.column}] IS NOT NULL)"
    if index.filtered and not skips_nulls:
        return None
    columns = tuple(row.column for row in rows)
    return Unique(index.index_name, columns, nulls_clash=not index.filtered)


def _triggers(session: SqlServerSession, object_id: int) -> list[Trigger]:
    triggers = []
    for name, is_instead_of, body, *fires_on in session.query(_TRIGGERS, [object_id]):
        timing = "INSTEAD" if is_instead_of else "AFTER"
        for verb, fires in zip((Verb.INSERT, Verb.UPDATE, Verb.DELETE), fires_on):
            if fires != 0:  # NULL where the login may not know.
                triggers.append(Trigger(name, timing, verb, body))
    return triggers


def _column(row: _ColumnRow, primary_key: tuple[str, ...]) -> Column:
    declared = declaration(row.type_name, row.size_in_bytes, row.precision, row.scale)
    value_type, storage = column_type(declared, row.collation)
    default = default_of(row.default, value_type)
    next_value = _SEQUENCE.fullmatch(row.default or "")
    sequence = next_value[1] if next_value else None
    if row.default_id and row.default is None:  # Its text is hidden without VIEW DEFINITION.
        default = UNKNOWN
        if value_type.kind is Kind.INTEGER and primary_key == (row.name,):
            sequence = HIDDEN_SEQUENCE
    is_rowversion = row.type_name in ("timestamp", "rowversion")
    return Column(
        row.name,
        value_type,
        storage,
        nullable=bool(row.nullable),
        default=default,
        identity=bool(row.identity),
        sequence=sequence,
        computed=bool(row.computed or row.is_column_set or row.is_period or is_rowversion),
        readable=row.readable != 0,
    )
