"""Reads a table's definition from PostgreSQL's catalogue."""

from dataclasses import replace
from typing import NamedTuple

from crudsync.databases.postgresql.types import column_type
from crudsync.databases.reflection import (
    ForeignKeyRow,
    default_of,
    foreign_keys,
    query_as,
    triggers,
)
from crudsync.databases.session import P, Session
from crudsync.model.schema import Column, Table, TableName, Unique
from crudsync.model.values import Kind

LISTING = """
SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'f') AND n.nspname !~ '^pg_|^information_schema$'
"""

PARENTS = """
SELECT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_inherits
JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
WHERE inhseqno = 1 AND p.relkind IN ('r', 'p', 'f')
"""

_TABLE = f"""
SELECT c.oid, CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END,
    ARRAY(WITH RECURSIVE family AS (SELECT c.oid UNION
        SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = family.oid) TABLE family),
    EXISTS (SELECT FROM pg_constraint WHERE contype = 'c' AND (conrelid = c.oid
        OR contypid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid))),
    current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII'),
    c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    row_security_active(c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname = {P} AND c.relname = {P}
"""

# A domain is followed down to the type that it is made of.
_COLUMNS = f"""
WITH RECURSIVE typed AS (
    SELECT attrelid, attnum, atttypid AS type, atttypmod AS sizes, attnotnull AS required,
        NULL::text COLLATE "C" AS fallback
    FROM pg_attribute WHERE attrelid = {P} AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attrelid, attnum, typbasetype, greatest(sizes, typtypmod), required OR typnotnull,
        coalesce(fallback, typdefault)
    FROM typed JOIN pg_type t ON t.oid = type AND typtype = 'd'
)
SELECT attname, format_type(type, sizes), format_type(type, -1),
    ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder),
    CASE WHEN NOT collisdeterministic THEN attcollation::regcollation::text END,
    scale(0::money::numeric), type <> atttypid,
    t.typtype = 'c' OR EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typtype IN ('c', 'd')),
    required, coalesce(pg_get_expr(adbin, adrelid), fallback),
    attidentity <> '', attgenerated <> '',
    coalesce(
        pg_get_serial_sequence(attrelid::regclass::text, attname),
        substring(pg_get_expr(adbin, adrelid) FROM '^nextval\\(''(.*)''::regclass\\)$')),
    has_column_privilege(attrelid, attnum, 'SELECT')
FROM typed JOIN pg_attribute USING (attrelid, attnum)
JOIN pg_type t ON t.oid = type AND typtype <> 'd'
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
LEFT JOIN pg_collation l ON l.oid = attcollation
ORDER BY attnum
"""

_UNIQUES = f"""
SELECT c.relname, indisprimary, coalesce(condeferred, false),
    coalesce(to_jsonb(i) ->> 'indnullsnotdistinct' = 'true', false),
    bool_and(indrelid = me.oid AND indpred IS NULL AND indexprs IS NULL AND NOT indisexclusion
        AND indcollation[k.at - 1] = attcollation),
    array_agg(attname::text ORDER BY k.at)
FROM (SELECT {P}::oid AS oid) me CROSS JOIN pg_index i
JOIN pg_class c ON c.oid = indexrelid AND (indrelid = me.oid OR NOT c.relispartition)
LEFT JOIN pg_constraint ON conindid = indexrelid AND contype IN ('p', 'u')
JOIN unnest(indkey::int2[]) WITH ORDINALITY k(number, at) ON k.at <= indnkeyatts
LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = k.number
WHERE indrelid = ANY({P}::oid[]) AND (indisunique OR indisexclusion)
GROUP BY 1, 2, 3, 4 ORDER BY 1
"""

# A key that involves a partitioned table is repeated for each partition. Those copies count
# only for the partition itself.
_REFERENCES = f"""
SELECT f.conname, cn.nspname, c.relname, pn.nspname, p.relname, f.confdeltype::text,
    f.confupdtype::text, f.condeferred, f.convalidated, ca.attname, pa.attname,
    to_jsonb(f) -> 'confdelsetcols' @> to_jsonb(k.child)
FROM (SELECT {P}::oid AS oid) me JOIN pg_constraint f ON me.oid IN (f.conrelid, f.confrelid)
JOIN pg_class c ON c.oid = f.conrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
JOIN pg_class p ON p.oid = f.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY k(child, parent, at)
JOIN pg_attribute ca ON ca.attrelid = c.oid AND ca.attnum = k.child
JOIN pg_attribute pa ON pa.attrelid = p.oid AND pa.attnum = k.parent
WHERE f.contype = 'f' AND NOT EXISTS (
    SELECT FROM pg_constraint o WHERE o.oid = f.conparentid AND me.oid IN (o.conrelid, o.confrelid))
ORDER BY f.oid, k.at
"""

# A rule counts as a trigger whose body is unknown.
_TRIGGERS = f"""
SELECT tgname::text, CASE WHEN tgtype & 64 > 0 THEN 'INSTEAD' WHEN tgtype & 2 > 0 THEN 'BEFORE'
    ELSE 'AFTER' END, verb, prosrc || ' ' || replace(encode(tgargs, 'escape'), '\\000', ' ')
FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid
JOIN (VALUES (4, 'insert'), (8, 'delete'), (16, 'update')) v(bit, verb) ON tgtype & v.bit > 0
WHERE tgrelid = ANY({P}::oid[]) AND NOT tgisinternal AND tgenabled IN ('O', 'A')
UNION
SELECT rulename::text, CASE WHEN is_instead THEN 'INSTEAD' ELSE 'AFTER' END, verb, NULL
FROM pg_rewrite JOIN (VALUES ('2', 'update'), ('3', 'insert'), ('4', 'delete')) v(code, verb)
    ON ev_type::text = code
WHERE ev_class = {P}
ORDER BY 1, 3
"""

_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}


class _TableRow(NamedTuple):
    oid: int
    view: str | None
    family: list[int]
    """Its own oid, and those of its partitions and inheriting tables."""
    has_checks: bool
    has_code_page: bool
    """The database's encoding cannot store every character."""
    inherited: bool
    row_security: bool


class _ColumnRow(NamedTuple):
    name: str
    declared: str
    unsized: str
    enum_labels: list[str]
    inexact_collation: str | None
    money_scale: int
    is_domain: bool
    is_composite: bool
    """Also true of an array of composites or of domains."""
    required: bool
    default: str | None
    identity: bool
    computed: bool
    sequence: str | None
    readable: bool


class _UniqueRow(NamedTuple):
    name: str
    primary: bool
    deferred: bool
    nulls_clash: bool
    plain: bool
    """It covers all rows, and compares whole columns in their own collations."""
    columns: list[str]


def describe(session: Session, name: TableName, label: str) -> Table:
    """Reads the definition of a table or view."""
    [table] = query_as(_TableRow, session, _TABLE, name)
    indexes = query_as(_UniqueRow, session, _UNIQUES, [table.oid, table.family])
    plain = [index for index in indexes if index.plain]
    columns = query_as(_ColumnRow, session, _COLUMNS, [table.oid])
    return Table(
        name,
        label,
        columns=[_column(row, has_code_page=table.has_code_page) for row in columns],
        primary_key=next((tuple(index.columns) for index in plain if index.primary), ()),
        uniques=[
            Unique(index.name, tuple(index.columns), index.deferred, index.nulls_clash)
            for index in plain
        ],
        has_unreadable_uniques=len(plain) < len(indexes),
        foreign_keys=foreign_keys(
            row._replace(on_delete=_ACTIONS[row.on_delete], on_update=_ACTIONS[row.on_update])
            for row in query_as(ForeignKeyRow, session, _REFERENCES, [table.oid])
        ),
        triggers=triggers(session.query(_TRIGGERS, [table.family, table.oid])),
        has_checks=table.has_checks,
        view=table.view,
        inherited=table.inherited,
        hides_rows=table.row_security,
    )


def _column(row: _ColumnRow, *, has_code_page: bool) -> Column:
    value_type, storage = column_type(
        row.declared, row.unsized, tuple(row.enum_labels), row.inexact_collation, row.money_scale
    )
    if row.enum_labels and row.is_domain:
        storage = replace(storage, comparable=False)  # PostgreSQL has no = for these.
    if row.is_composite:
        # Its parts may round. Only a text that comes back the same shows that none did.
        storage = replace(storage, server_check="survival")
    if has_code_page and value_type.kind is Kind.TEXT and not storage.server_check:
        storage = replace(storage, server_check="characters")
    return Column(
        row.name,
        value_type,
        storage,
        nullable=not row.required,
        default=default_of(row.default, value_type),
        identity=row.identity,
        sequence=row.sequence,
        computed=row.computed,
        readable=row.readable,
    )
