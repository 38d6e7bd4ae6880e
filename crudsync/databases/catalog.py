"""The tables of one database: finds them by name, and caches their definitions."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from itertools import chain

from crudsync.databases.base import Backend
from crudsync.databases.view_query import derived_columns, tables_read
from crudsync.errors import InputError, RefusedError
from crudsync.model.masking import MAY_HOLD_CREDENTIALS, Masks, holds_credential
from crudsync.model.schema import ForeignKey, Table, TableName
from crudsync.model.sheets import fold
from crudsync.model.values import Kind

type _Normalise = Callable[[str], str]

_PART = re.compile(r'\[((?:[^]]|]])*)]|"([^"]*)"|`([^`]*)`|([^.]+)')


class Catalog:
    """Answers questions about the schema. It reads each table's definition only once."""

    def __init__(self, backend: Backend, masks: Masks | None = None) -> None:
        self.backend = backend
        self.masks = masks or Masks()
        self._definitions: dict[TableName, Table] = {}
        """As the back end describes them. Those in `_tables` have their masked columns marked."""
        self._tables: dict[TableName, Table] = {}
        self._spellings: dict[_Normalise, dict[str, list[TableName]]] = {}
        self._readable: dict[TableName, bool] = {}
        self._beneath: dict[TableName, list[Table]] = {}
        self._plain_columns: dict[TableName, set[str]] = {}

    @cached_property
    def labels(self) -> dict[TableName, str]:
        """Every table and view that the login sees, with its name for messages."""
        return {
            name: name.name if unqualified else f"{name.schema}.{name.name}"
            for name, unqualified in self.backend.listing()
        }

    @cached_property
    def identity(self) -> str:
        """A hash that tells this database from any copy of it, and gives no address away."""
        return hashlib.sha256(repr(list(self.backend.identity())).encode()).hexdigest()[:32]

    def __getitem__(self, name: TableName) -> Table:
        if name not in self._tables:
            self._tables[name] = self._with_masks(self._definition(name))
        return self._tables[name]

    def _definition(self, name: TableName) -> Table:
        if name not in self._definitions:
            self._definitions[name] = self.backend.describe(name, self.label(name))
        return self._definitions[name]

    def label(self, name: TableName) -> str:
        """A table's name for messages: with its schema, unless the name alone finds it."""
        return self.labels.get(name) or ".".join(filter(None, name))

    def add(self, table: Table) -> None:
        """Registers a table that is yet to be created, so that a plan can refer to it."""
        table = self.backend.as_created(table)
        self.labels[table.name] = table.label
        self._definitions[table.name] = table
        self._tables[table.name] = self._with_masks(table)
        self._spellings.clear()

    def forget(self) -> None:
        """Drops all that is cached about tables, which DDL has made stale."""
        self.__dict__.pop("labels", None)
        self.__dict__.pop("_parents", None)
        self._definitions.clear()
        self._tables.clear()
        self._spellings.clear()
        self._readable.clear()
        self._beneath.clear()
        self._plain_columns.clear()

    # Names as people type them

    def find(self, spelled: str) -> Table | None:
        """The table that a typed name means, if there is one. Raises if it could mean several."""
        names = self._matching(spelled)
        if len(names) > 1:
            listed = " and ".join(map(self.label, names))
            raise InputError(f"{spelled} could be {listed}.", "Spell it exactly with --table.")
        return self[names[0]] if names else None

    def require(self, spelled: str, hint: str = "") -> Table:
        """Like `find`, but raises if there is no such table, and suggests a similar name."""
        table = self.find(spelled)
        if table:
            return table
        self._require_this_database(spelled)
        in_other_schemas = (
            label for name, label in self.labels.items() if fold(name.name) == fold(spelled)
        )
        similar = next(in_other_schemas, None) or nearest(spelled, self.labels.values())
        if similar:
            hint = f"Did you mean {similar}? {hint}"
        raise InputError(f"There is no table {spelled}.", hint.strip() or None)

    def columns_of(self, spelled: str) -> list[str] | None:
        """The column names of the first table that a typed name could mean, if there is one."""
        names = self._matching(spelled)
        if not names:
            return None
        return [column.name for column in self[names[0]].columns]

    def new_name(self, spelled: str) -> TableName:
        """The full name for a table that is to be created under a typed name."""
        self._require_this_database(spelled)
        *qualifiers, name = self._local_parts(spelled) or [spelled]
        default = self.backend.default_schema()
        if not qualifiers or not default:
            return TableName(default, name)
        schemas = {table.schema.casefold(): table.schema for table in self.labels}
        schemas[default.casefold()] = default
        schema = qualifiers[-1]
        return TableName(schemas.get(schema.casefold(), schema), name)

    def _local_parts(self, spelled: str) -> list[str]:
        """The parts of a typed name, less this database's own in shop.dbo.items or shop..items."""
        parts, database = _parts(spelled), self.backend.database_name()
        if database and _names_a_database(spelled) and parts[0].casefold() == database.casefold():
            return parts[1:]
        return parts

    def _require_this_database(self, spelled: str) -> None:
        database = self.backend.database_name()
        if (
            database
            and _names_a_database(spelled)
            and self._local_parts(spelled) == _parts(spelled)
        ):
            raise InputError(
                f"{spelled} is not a table of the database {database}.",
                "Name the table's database in --db, or the table with --table.",
            )

    def _matching(self, spelled: str) -> list[TableName]:
        """An exact match wins over one in another case, and that over one in other spacing."""
        unquoted = ".".join(self._local_parts(spelled))
        for normal in (str, str.casefold, fold):
            for wanted in (normal(spelled), normal(unquoted)):
                names = self._by_spelling(normal).get(wanted)
                if names:
                    return names
        return []

    def _by_spelling(self, normal: _Normalise) -> dict[str, list[TableName]]:
        if normal not in self._spellings:
            tables: dict[str, list[TableName]] = {}
            for name, label in self.labels.items():
                for spelling in {normal(label), normal(f"{name.schema or 'main'}.{name.name}")}:
                    tables.setdefault(spelling, []).append(name)
            self._spellings[normal] = tables
        return self._spellings[normal]

    # Masking

    def is_masked(self, table: TableName, column: str, kind: Kind) -> bool:
        """Whether a column's values are not to be shown. It need not exist any longer.

        A foreign key holds its parent's values, so it is masked if the parent's column is.
        """
        if not self.masks.mask and kind not in MAY_HOLD_CREDENTIALS:
            return False
        links = [(table, column)]
        for name, link in links:  # The list grows as it is walked.
            choice = self.masks.choice(self._known_as(name), link)
            if choice is False:
                continue
            if choice or holds_credential(link, kind):
                return True
            keys = self._definition(name).outbound_keys if name in self.labels else []
            for key in keys:
                for own, parents in zip(key.columns, key.parent_columns):
                    if own == link and (key.parent, parents) not in links:
                        links.append((key.parent, parents))
        return False

    def masked_names(self) -> set[str]:
        """The names of the masked columns, in the tables that have been read so far."""
        return {column.name for table in self._tables.values() for column in table.at(table.masked)}

    def require_masks_match(self, former: Iterable[tuple[TableName, str]] = ()) -> None:
        """Refuses a --mask or --unmask that names no column, as a typo would show a secret.

        `former` are columns that count although they may have been dropped.
        """
        former = list(former)
        for option, names in (("--mask", self.masks.mask), ("--unmask", self.masks.unmask)):
            for spelled in names:
                wanted, others = Masks([spelled]), []
                for table, column in chain(former, self._every_column()):
                    if wanted.choice(self._known_as(table), column):
                        break
                    others.append(f"{self.label(table)}.{column}" if "." in spelled else column)
                else:
                    close = nearest(spelled, others)
                    hint = f"Did you mean {close}?" if close else None
                    raise InputError(f"There is no column {spelled}, which {option} names.", hint)

    def _every_column(self) -> Iterator[tuple[TableName, str]]:
        """Those of the tables in use come first, so the others seldom need to be read."""
        for name in dict.fromkeys([*self._definitions, *self.labels]):
            with suppress(InputError, RefusedError):  # Such as a view whose table is gone.
                yield from ((name, column.name) for column in self._definition(name).columns)

    def _with_masks(self, table: Table) -> Table:
        columns = [
            replace(column, masked=True)
            if self.is_masked(table.name, column.name, column.type.kind)
            else column
            for column in table.columns
        ]
        return table if columns == list(table.columns) else replace(table, columns=columns)

    def _known_as(self, name: TableName) -> list[str]:
        """What TABLE may be in TABLE.COLUMN: the table, or one that holds the same rows."""
        if not any("." in spelled for spelled in (*self.masks.mask, *self.masks.unmask)):
            return []
        names = self.lineage(name)
        for layer in names:  # The list grows as it is walked.
            query = self._definition(layer).view if layer in self.labels else None
            for parts in tables_read(query or ""):
                names += [each for each in self._resolve(parts, layer.schema) if each not in names]
        return [each.name for each in names] + [f"{s or 'main'}.{table}" for s, table in names]

    # The login's rights

    def can_see(self, foreign_key: ForeignKey) -> bool:
        """Whether the login sees the columns at both ends of a foreign key."""
        ends = (
            (foreign_key.child, foreign_key.columns),
            (foreign_key.parent, foreign_key.parent_columns),
        )
        return all(
            name in self.labels and set(columns).issubset(self[name].position)
            for name, columns in ends
        )

    def may_read(self, name: TableName) -> bool:
        """Whether the login may select from a table."""
        if name not in self._readable:
            self._readable[name] = name in self.labels and self.backend.may_read(self[name])
        return self._readable[name]

    def sees_all(self, name: TableName) -> bool:
        """Whether the login can read every row of a table."""
        return self.may_read(name) and not self[name].hides_rows

    # Views

    def beneath(self, view: Table) -> list[Table]:
        """The tables and views that a view reads, and so may write to, at any depth."""
        if view.name not in self._beneath:
            found = [view]
            for layer in found:  # The list grows as it is walked.
                for parts in tables_read(layer.view or ""):
                    tables = [self[name] for name in self._resolve(parts, layer.name.schema)]
                    found += [table for table in tables if table not in found]
            self._beneath[view.name] = found[1:]
        return self._beneath[view.name]

    def layers(self, table: Table) -> list[Table]:
        """The table or view itself, followed by all that is `beneath` it."""
        return [table, *self.beneath(table)]

    def _resolve(self, parts: Sequence[str], schema: str) -> list[TableName]:
        """The tables that a dotted name may mean in the query of a view of that schema."""
        if not parts:
            return []
        *qualifiers, wanted = [part.casefold() for part in parts]
        named = [name for name in self.labels if name.name.casefold() == wanted]
        if qualifiers:
            return [name for name in named if name.schema.casefold() in ("", qualifiers[-1])]
        return [name for name in named if name.schema == schema or self.labels[name] == name.name]

    def plain_columns(self, view: Table) -> set[str]:
        """The columns of a view that are known to be a stored column of the same name."""
        if view.name not in self._plain_columns:
            tables = self._base_tables(view)
            plain = {column.name.casefold() for table in tables for column in table.columns}
            for layer in self.layers(view):
                if layer.view == "":  # The login may not read its query, so nothing is known.
                    plain.clear()
                elif layer.view:
                    plain -= derived_columns(layer.view)
            self._plain_columns[view.name] = {
                column.name for column in view.columns if column.name.casefold() in plain
            }
        return self._plain_columns[view.name]

    def hides_columns(self, table: Table) -> bool:
        """Whether a row read through the table or view may be only part of the stored one."""
        if not table.is_view:
            return table.inherited
        shown = {name.casefold() for name in self.plain_columns(table)}
        bases = self._base_tables(table)
        if not shown or any(base.inherited for base in bases):
            return True
        stored = [column for base in bases for column in base.columns if not column.computed]
        return any(column.name.casefold() not in shown for column in stored)

    def _base_tables(self, table: Table) -> list[Table]:
        return [layer for layer in self.layers(table) if not layer.is_view]

    # Partitions and inheritance

    @cached_property
    def _parents(self) -> dict[TableName, TableName]:
        return self.backend.parents()

    def lineage(self, name: TableName) -> list[TableName]:
        """The table, the one that it is a partition of or inherits from, and so on to the top."""
        names = [name]
        while names[-1] in self._parents:
            names.append(self._parents[names[-1]])
        return names

    def root(self, name: TableName) -> TableName:
        """The top table of a partition's hierarchy. An ordinary table is its own root."""
        return self.lineage(name)[-1]

    def storage_of(self, table: Table) -> list[TableName]:
        """The root tables that hold the rows which are written through a table or a view."""
        return list(dict.fromkeys(self.root(base.name) for base in self._base_tables(table)))


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The candidate that is most like a mistyped name, for a "Did you mean" hint."""
    folded = {fold(candidate): candidate for candidate in candidates}
    close = get_close_matches(fold(name), folded, n=1, cutoff=cutoff)
    return folded[close[0]] if close else None


def _parts(spelled: str) -> list[str]:
    """Splits a typed name at its dots, and removes any dialect's quotes."""
    return ["".join(part).replace("]]", "]") for part in _PART.findall(spelled)]


def _names_a_database(spelled: str) -> bool:
    """Whether a typed name has two dots outside its quotes."""
    return _PART.sub("", spelled) == ".." and bool(_parts(spelled))
