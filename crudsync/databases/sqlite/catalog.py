"""Reads a table's definition from SQLite's pragmas."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from crudsync.databases.reflection import default_of, grouped, query_as
from crudsync.databases.session import P
from crudsync.databases.set_based import SetBased
from crudsync.databases.sqlite.spelling import respeller
from crudsync.databases.sqlite.types import column_type
from crudsync.model.schema import Column, ForeignKey, Record, Table, TableName, Trigger, Unique
from crudsync.model.values import UNKNOWN
from crudsync.rules import Verb

LISTING = """
SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""

_TABLES = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view')"

_COLUMNS = f"""
SELECT name, type, "notnull", dflt_value, pk, hidden > 1 FROM pragma_table_xinfo({P})
WHERE hidden <> 1 ORDER BY cid
"""

_UNIQUES = f"""
SELECT i.name, i.origin = 'pk', i.partial, c.name, upper(c.coll)
FROM pragma_index_list({P}) i, pragma_index_xinfo(i.name) c
WHERE i."unique" AND c.key ORDER BY i.name, c.seqno
"""

_REFERENCES = """
SELECT c.name, f.id, f.seq, f."table", f.on_delete, f.on_update, f."from", f."to"
FROM sqlite_master c, pragma_foreign_key_list(c.name) f
WHERE c.type = 'table' ORDER BY c.name, f.id, f.seq
"""

_TRIGGERS = "SELECT tbl_name, name, sql FROM sqlite_master WHERE type = 'trigger'"

_COLUMN_CALLED = f"SELECT name FROM pragma_table_xinfo({P}) WHERE name = {P} COLLATE NOCASE"
_KEY_COLUMN_AT = f"SELECT name FROM pragma_table_xinfo({P}) WHERE pk = {P} + 1"

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--[^\n]*|/\*.*?\*/""", re.S)
_TRIGGER_EVENT = re.compile(r"\b(?:(BEFORE|AFTER|INSTEAD) (?:OF )?)?(INSERT|UPDATE|DELETE)\b")


class _ColumnRow(NamedTuple):
    name: str
    declared: str
    required: int
    default: str | None
    key_position: int
    """Its place in the primary key, from 1. It is 0 for other columns."""
    computed: int


class _IndexRow(NamedTuple):
    index_name: str
    primary: int
    partial: int
    column: str
    collation: str


class _ReferenceRow(NamedTuple):
    child: str
    number: int
    position: int
    parent: str
    on_delete: str
    on_update: str
    column: str
    parent_column: str | None
    """As the child spells it. None stands for the parent's primary key."""


class Schema:
    """One version of sqlite_master, by table. It has no index, so it is read only once."""

    def __init__(self, backend: SetBased, version: int) -> None:
        self.version = version
        self.definitions = {name: (kind, sql) for name, kind, sql in backend.query(_TABLES)}
        self._triggers: dict[bytes, list[tuple[str, str]]] = {}
        for table, name, sql in backend.query(_TRIGGERS):
            self._triggers.setdefault(_folded(table), []).append((name, sql))
        tables = {
            _folded(name): name for name, (kind, _) in self.definitions.items() if kind == "table"
        }
        self.references: dict[str, list[_ReferenceRow]] = {}
        for row in query_as(_ReferenceRow, backend, _REFERENCES, []):
            parent = tables.get(_folded(row.parent))
            if parent is not None:
                for table in {row.child, parent}:
                    self.references.setdefault(table, []).append(row._replace(parent=parent))

    def triggers(self, table: str) -> list[Trigger]:
        """The triggers on a table or a view."""
        return [_trigger(name, sql) for name, sql in self._triggers.get(_folded(table), ())]


def _folded(name: str) -> bytes:
    """A foreign key or a trigger may spell its table in another case, but only as ASCII goes."""
    return name.encode().lower()


def describe(backend: SetBased, schema: Schema, name: TableName, label: str) -> Table:
    """Reads the definition of a table or view. What no pragma tells is found in its SQL."""
    kind, sql = schema.definitions[name.name]
    keywords = _keywords(sql)
    column_rows = query_as(_ColumnRow, backend, _COLUMNS, [name.name])
    index_rows = query_as(_IndexRow, backend, _UNIQUES, [name.name])

    collations = {row.name: "BINARY" for row in column_rows}
    if "COLLATE" in keywords or kind == "view":
        collations = {column: _collation(backend, name, column) for column in collations}
    collations |= {row.column: row.collation for row in index_rows if row.primary}

    indexes = grouped(index_rows, lambda row: row.index_name)
    uniques = [
        Unique(rows[0].index_name, tuple(row.column for row in rows))
        for rows in indexes
        if all(not row.partial and row.collation == collations.get(row.column) for row in rows)
    ]
    has_unreadable_uniques = len(uniques) < len(indexes)
    in_key_order = sorted(column_rows, key=lambda row: row.key_position)
    primary_key = tuple(row.name for row in in_key_order if row.key_position)
    # A primary key without an index of its own is the rowid, which SQLite generates.
    key_is_rowid = bool(primary_key) and not any(row.primary for row in index_rows)
    if key_is_rowid:
        uniques.append(Unique("primary key", primary_key))

    is_strict = kind == "table" and "STRICT" in keywords.rpartition(")")[2]
    columns = []
    for row in column_rows:
        if is_strict and row.declared.upper() == "ANY":
            row = row._replace(declared="")  # Only in a strict table does ANY mean no type.
        is_rowid = key_is_rowid and row.name in primary_key
        columns.append(_column(backend, name, row, collations[row.name], is_rowid=is_rowid))
    return Table(
        name,
        label,
        columns,
        primary_key,
        uniques=uniques,
        has_unreadable_uniques=has_unreadable_uniques,
        foreign_keys=list(_foreign_keys(backend, schema, name)),
        triggers=schema.triggers(name.name),
        has_checks=bool(re.search(r"\bCHECK\b", keywords)),
        view=sql if kind == "view" else None,
        # A virtual table's module writes to tables of its own, as a trigger would.
        hides_triggers=keywords.startswith("CREATE VIRTUAL TABLE"),
        holds_anything=True,
        replaces_on_conflict="ON CONFLICT REPLACE" in keywords,
    )


def _keywords(sql: str) -> str:
    """The SQL in upper case, without its comments, texts and quoted names."""
    return " ".join(_QUOTED_OR_COMMENT.sub(" ", sql).upper().split())


def _column(
    backend: SetBased, table: TableName, row: _ColumnRow, collation: str, *, is_rowid: bool
) -> Column:
    value_type, storage = column_type(row.declared, collation)
    default = default_of(row.default, value_type)
    if row.default and storage.server_check:
        default = UNKNOWN  # The column's affinity may change it.
    return Column(
        row.name,
        value_type,
        replace(storage, respell=respeller(backend, table, row.name, value_type.kind)),
        nullable=not (row.required or is_rowid),
        default=default,
        identity=is_rowid,
        computed=bool(row.computed),
    )


def _collation(backend: SetBased, table: TableName, column: str) -> str:
    """No pragma gives a column's collation, but a union takes on that of its first part."""
    probe = f"SELECT {backend.quote(column)} AS c FROM {backend.qualified(table)} WHERE 0"
    [(ignores_case, ignores_spaces)] = backend.query(
        f"SELECT c = 'A', c = 'a ' FROM ({probe} UNION ALL SELECT 'a' LIMIT 1)"
    )
    if ignores_case:
        return "NOCASE"
    return "RTRIM" if ignores_spaces else "BINARY"


def _foreign_keys(backend: SetBased, schema: Schema, table: TableName) -> Iterator[ForeignKey]:
    rows = schema.references.get(table.name, [])
    for pairs in grouped(rows, lambda row: (row.child, row.number)):
        parent_columns = [name for pair in pairs for (name,) in _parent_column(backend, pair)]
        if len(parent_columns) < len(pairs):
            continue  # SQLite itself refuses any change that needs this broken key.
        first = pairs[0]
        _, child_sql = schema.definitions[first.child]
        # Only the table's own SQL says which keys are deferred. They are numbered from the last.
        clause = re.split(r"\bREFERENCES\b", _keywords(child_sql))[-1 - first.number]
        yield ForeignKey(
            name=f"{first.child} {first.number}",
            child=TableName("", first.child),
            columns=tuple(pair.column for pair in pairs),
            parent=TableName("", first.parent),
            parent_columns=tuple(parent_columns),
            on_delete=first.on_delete,
            on_update=first.on_update,
            deferred=bool(re.search(r"(?<!NOT )DEFERRABLE INITIALLY DEFERRED", clause)),
        )


def _parent_column(backend: SetBased, pair: _ReferenceRow) -> list[Record]:
    """The column's name as the parent spells it, or no row if there is no such column."""
    if pair.parent_column is None:
        return backend.query(_KEY_COLUMN_AT, [pair.parent, pair.position])
    return backend.query(_COLUMN_CALLED, [pair.parent, pair.parent_column])


def _trigger(name: str, sql: str) -> Trigger:
    event = _TRIGGER_EVENT.search(_keywords(sql))
    assert event
    # Even a BEFORE trigger cannot rewrite the row here, which is all that the timing is asked for.
    timing = "INSTEAD" if event[1] == "INSTEAD" else "AFTER"
    return Trigger(name, timing, Verb(event[2].lower()), sql)
