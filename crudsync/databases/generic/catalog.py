"""Reads tables' definitions through SQLAlchemy's Inspector."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn, ReflectedForeignKeyConstraint

from crudsync.databases.generic.session import CoreSession
from crudsync.databases.generic.statements import storage_of
from crudsync.databases.generic.types import Types
from crudsync.databases.reflection import default_of
from crudsync.errors import InputError
from crudsync.model.schema import Column, ForeignKey, Table, TableName, Unique
from crudsync.model.values import UNKNOWN
from crudsync.process import warnings_hidden

_FROM_A_SEQUENCE = re.compile(r"\bnextval\b|\bnext value for\b", re.IGNORECASE)


class _TableWithUnseenTriggers(Table):
    """Triggers can tell one order of rows from another, so it is written in the sheet's order."""

    has_triggers_or_is_view = True


class Reflection:
    """The catalogue as the Inspector shows it, which is without triggers.

    Names are SQLAlchemy's: one that the database folds to upper case is in lower case here.
    """

    def __init__(self, session: CoreSession, types: Types) -> None:
        self._session = session
        self._types = types
        self.default_schema = str(session.dialect.default_schema_name or "")
        self._tables: dict[TableName, sa.TableClause] = {}
        self._views: set[TableName] = set()
        self._ambiguous: set[TableName] = set()

    @contextmanager
    def _inspector(self) -> Iterator[sa.Inspector]:
        """A new one each time, as it would remember tables that have since been made or dropped."""
        # It warns of the types and indexes that it cannot read. Those are handled here.
        with self._session.statement() as connection, warnings_hidden(sa.exc.SAWarning):
            yield sa.inspect(connection)

    def listing(self) -> list[TableName]:
        """Every table and view of every schema."""
        self._tables, self._views, self._ambiguous = {}, set(), set()
        with self._inspector() as inspector:
            for schema in self._schemas(inspector):
                views = _optional(inspector.get_view_names, schema)
                for identifier in [*inspector.get_table_names(schema), *views]:
                    name = self._name(schema, identifier)
                    if name in self._tables:
                        self._ambiguous.add(name)
                    self._tables[name] = sa.table(identifier, schema=schema)
                self._views.update(self._name(schema, view) for view in views)
        return list(self._tables)

    def _schemas(self, inspector: sa.Inspector) -> list[str | None]:
        """None is the default one."""
        others = [s for s in _optional(inspector.get_schema_names) if s != self.default_schema]
        return [None, *others]

    def _name(self, schema: str | None, table: str) -> TableName:
        return TableName(str(schema or self.default_schema), str(table))

    def locate(self, name: TableName) -> sa.TableClause:
        """The table's name and schema, as Core must be given them. It need not exist."""
        if name in self._tables:
            return self._tables[name]
        schema = None if name.schema in ("", self.default_schema) else name.schema
        return sa.table(name.name, schema=schema)

    def qualified(self, name: TableName) -> str:
        """A table's name as SQL."""
        return self._session.dialect.identifier_preparer.format_table(self.locate(name))

    def as_created(self, table: Table) -> Table:
        """A new table, with lower case for each name that the database would fold."""
        dialect = self._session.dialect
        if not dialect.requires_name_normalize:
            return table

        def listed(name: str) -> str:
            return str(dialect.normalize_name(name))

        columns = []
        for column in table.columns:
            storage = replace(storage_of(column), identifier=listed(column.name))
            columns.append(replace(column, name=listed(column.name), storage=storage))
        name = TableName(table.name.schema, listed(table.name.name))
        return replace(
            table,
            name=name,
            label=table.label.removesuffix(table.name.name) + name.name,
            columns=columns,
            primary_key=tuple(map(listed, table.primary_key)),
            uniques=[replace(u, columns=tuple(map(listed, u.columns))) for u in table.uniques],
        )

    def has_index(self, table: TableName, index: str) -> bool:
        """Whether a table has an index of that name."""
        located = self.locate(table)
        with self._inspector() as inspector:
            return inspector.has_index(located.name, index, located.schema)

    def describe(self, name: TableName, label: str) -> Table:
        """Reads a table's definition. As it may have triggers, its rows will be read back."""
        located = self.locate(name)
        where = (located.name, located.schema)
        with self._inspector() as inspector:
            reflected = inspector.get_columns(*where)
        columns = [self._column(located, column) for column in reflected]
        if name in self._ambiguous or len({column.name for column in columns}) < len(columns):
            raise InputError(
                f"SQLAlchemy cannot tell {label}, or a column of it, from another whose name"
                " differs only in case.",
                "Rename one of them.",
            )
        with self._inspector() as inspector:
            if name in self._views:
                definition = _optional(inspector.get_view_definition, *where)
                return Table(name, label, columns, view=str(definition or ""))
            primary_key = _names(inspector.get_pk_constraint(*where)["constrained_columns"])
            uniques, has_unreadable_uniques = _uniques(inspector, located, primary_key)
            has_checks = bool(_optional(inspector.get_check_constraints, *where))
        return _TableWithUnseenTriggers(
            name,
            label,
            columns,
            primary_key,
            uniques,
            foreign_keys=[key for key in self._foreign_keys if name in (key.child, key.parent)],
            has_checks=has_checks,
            has_unreadable_uniques=has_unreadable_uniques,
            hides_triggers=True,
        )

    def _column(self, table: sa.TableClause, reflected: ReflectedColumn) -> Column:
        holds, storage = self._types.measure(reflected["type"])
        storage = replace(storage, identifier=reflected["name"], table=table)
        default = reflected.get("default")
        identity = reflected.get("identity")
        if identity and identity.get("always"):
            storage = replace(storage, writable=False)
        generated = bool(identity) or reflected.get("autoincrement") is True
        value = default_of(default and default.strip(), holds)
        return Column(
            str(reflected["name"]),
            holds,
            storage,
            nullable=reflected["nullable"],
            default=UNKNOWN if value == "" else value,  # It may be stored as NULL.
            identity=generated or bool(_FROM_A_SEQUENCE.search(default or "")),
            computed="computed" in reflected,
        )

    @cached_property
    def _foreign_keys(self) -> list[ForeignKey]:
        """Those of all tables, as the Inspector cannot say which refer to a given one."""
        keys = []
        with self._inspector() as inspector:
            for schema in dict.fromkeys(table.schema for table in self._tables.values()):
                for (_, child), reflected in inspector.get_multi_foreign_keys(schema).items():
                    keys += [self._foreign_key(self._name(schema, child), key) for key in reflected]
        return keys

    def _foreign_key(self, child: TableName, key: ReflectedForeignKeyConstraint) -> ForeignKey:
        # Where a dialect leaves an action out, the plan lets no parent go that has children.
        options = key.get("options", {})
        return ForeignKey(
            name=str(key["name"]),
            child=child,
            columns=_names(key["constrained_columns"]),
            parent=self._name(key["referred_schema"], key["referred_table"]),
            parent_columns=_names(key["referred_columns"]),
            on_delete=(options.get("ondelete") or "NO ACTION").upper(),
            on_update=(options.get("onupdate") or "NO ACTION").upper(),
            deferred=(options.get("initially") or "").upper() == "DEFERRED",
        )


def _uniques(
    inspector: sa.Inspector, table: sa.TableClause, primary_key: tuple[str, ...]
) -> tuple[list[Unique], bool]:
    """The unique keys, and whether there are others: on expressions, or on some rows only."""
    names = {primary_key: "primary key"} if primary_key else {}
    for constraint in _optional(inspector.get_unique_constraints, table.name, table.schema):
        names.setdefault(_names(constraint["column_names"]), str(constraint["name"]))
    unreadable = False
    for index in _optional(inspector.get_indexes, table.name, table.schema):
        if not index["unique"]:
            continue
        options = index.get("dialect_options", {})
        partial = any(options[name] is not None for name in options if name.endswith("_where"))
        if partial or index.get("expressions") or None in index["column_names"]:
            unreadable = True
        else:
            names.setdefault(_names(index["column_names"]), str(index["name"]))
    return [Unique(name, columns) for columns, name in names.items()], unreadable


def _optional(method: Callable[..., Any], *arguments: str | None) -> Any:
    """Calls a method of the Inspector that a dialect need not have."""
    try:
        return method(*arguments)
    except NotImplementedError:
        return []


def _names(identifiers: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str, identifiers))
