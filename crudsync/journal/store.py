"""Finds the journal's tables, makes or upgrades them, and keeps one journal apart from another."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from crudsync.blocks import blocks
from crudsync.databases.catalog import Catalog
from crudsync.databases.session import P
from crudsync.errors import InputError, RefusedError
from crudsync.journal.records import Mark, SheetRow
from crudsync.model.schema import Record, Table, TableName
from crudsync.wording import some_of

VERSION = "0002"
"""The newest revision in migrations/."""
TABLES = ("runs", "sheets", "changes", "marks", "version")
_MOST_PARAMETERS = 500
_HOLDS = {"changes": "old and new values", "marks": "notes on earlier sheets"}
_CHOOSE = "Say which journal to use with --journal-schema."


class Journal:
    """The tables crudsync_* of one database. They need not exist yet."""

    def __init__(self, catalog: Catalog, schema: str | None) -> None:
        if schema and not catalog.backend.default_schema():
            raise InputError("This database has no schemas for --journal-schema to name.")
        self.catalog = catalog
        self.backend = catalog.backend
        self._chosen_schema = schema
        self._only_known_here: set[TableName] = set()
        self._readable: dict[str, bool] = {}

    @cached_property
    def schema(self) -> str | None:
        """Where the tables are, or are to be made. None is the login's default schema."""
        return self._find_schema(self.catalog)

    @cached_property
    def version(self) -> str | None:
        """The revision that the tables are at. None if there is no journal yet."""
        return self._read_version(self.catalog)

    def require_readable(self) -> None:
        """Raises now if this login or this release cannot use the journal."""
        self.version = self._read_version(self.catalog)

    @property
    def is_current(self) -> bool:
        """Whether the tables exist, and need no upgrade. Older ones can still be read."""
        return self.version == VERSION

    def may_read(self, name: str) -> bool:
        """Whether the login may select from one of `TABLES`. Applying needs only some of them."""
        if name not in self._readable:
            own = self.table_name(name)
            listed = [each for each in self.catalog.labels if each.name == own.name]
            listed = [each for each in listed if self._is_own(each, self.catalog)]
            if not listed:  # The tables may be newer than the catalogue.
                listed = [own._replace(schema=own.schema or self.backend.default_schema())]
            self._readable[name] = self._may_read(listed[0])
        return self._readable[name]

    def require_right_to_read(self, name: str, hint: str = "") -> None:
        """Raises, naming the grant, if the login may not select from `changes` or from `marks`."""
        if self.may_read(name):
            return
        try:  # The right may have come in a way that the catalogue does not show.
            self.backend.query(f"SELECT {name} FROM {self.table(name)} WHERE 1 = 0")
        except InputError:
            raise InputError(
                f"This login may not read the journal's {_HOLDS[name]}.",
                f"It needs: GRANT SELECT ON {self.table(name)} TO this login. {hint}".rstrip(),
            ) from None
        self._readable[name] = True

    def table_name(self, name: str) -> TableName:
        """The full name of one of `TABLES`."""
        return TableName(self.schema or "", f"crudsync_{name}")

    def table(self, name: str) -> str:
        """The quoted name of one of `TABLES`, for use in SQL."""
        return self.backend.qualified(self.table_name(name))

    def _find_schema(self, catalog: Catalog) -> str | None:
        """Every login must find the same journal, whatever its default schema."""
        if self._chosen_schema:
            return self._chosen_schema
        found = _version_tables(catalog)
        if any(catalog.label(name) == name.name for name in found):
            return None
        if not found or self.backend.schemas_are_databases:
            return self.backend.shared_schema()
        if len(found) > 1:
            schemas = some_of(sorted(name.schema for name in found))
            raise InputError(f"There are journals in several schemas: {schemas}.", _CHOOSE)
        return found[0].schema

    def _read_version(self, catalog: Catalog) -> str | None:
        own = [name for name in _version_tables(catalog) if self._is_own(name, catalog)]
        if not own:
            return None
        if self.schema and not self._chosen_schema and not self._may_read(own[0]):
            raise InputError(
                f"This login cannot read the journal, which is in the schema {own[0].schema}.",
                "Grant it the use of the tables crudsync_* there. To keep a separate journal, name"
                " its schema with --journal-schema.",
            )
        version = self.backend.scalar(f"SELECT version_num FROM {self.table('version')}")
        if version and version > VERSION:
            raise InputError("A newer crudsync has upgraded this journal.", "Upgrade crudsync too.")
        if not version:
            return None
        self.backend.use_journal(own[0])
        return str(version)

    def _is_own(self, name: TableName, catalog: Catalog) -> bool:
        if self.schema:
            return name.schema.casefold() == self.schema.casefold()
        return catalog.label(name) == name.name

    def _may_read(self, name: TableName) -> bool:
        return self.backend.may_read(Table(name, name.name, columns=()))

    def upgrade_sql(self) -> list[str]:
        """The statements that make the tables or bring them up to date."""
        if self.is_current:
            return []
        from crudsync.journal.migrate import upgrade_sql  # Alembic is slow to import.

        dialect, server_version = self.backend.ddl_dialect()
        return upgrade_sql(dialect, self.schema, self.version, server_version)

    def upgrade(self) -> bool:
        """Makes or upgrades the tables, in a transaction of its own. False if they were current."""
        if self.is_current:
            return False
        backend = self.backend
        try:
            with backend.transaction(write=True):
                backend.advisory_lock("crudsync journal")
                catalog = Catalog(backend)  # Another run may have made them while this one waited.
                self.schema = self._find_schema(catalog)
                self.version = self._read_version(catalog)
                statements = self.upgrade_sql()
                if statements:
                    backend.upgrade_journal(statements)
                backend.commit()
        except (InputError, RefusedError) as error:
            what = "upgraded, so nothing was changed" if self.version else "made"
            raise InputError(
                f"The journal's tables cannot be {what}. {error.message}",
                "Give a DBA the output of `crudsync init --sql`, or go without: --no-journal.",
            ) from None
        self.version = VERSION
        backend.use_journal(self.table_name("version"))
        return bool(statements)

    def select(self, sql: str, column: str, values: Iterable[Any]) -> Iterator[Record]:
        """The rows of a query that have one of these values in a column."""
        for some in blocks(dict.fromkeys(values), _MOST_PARAMETERS):
            if self.version:
                marks = ", ".join(P * len(some))
                yield from self.backend.query(f"{sql} WHERE {column} IN ({marks})", some)

    @cached_property
    def created(self) -> dict[TableName, int]:
        """For each table that a run has made, the last such run."""
        if not self.may_read("marks"):
            return {}  # Its earlier sheets then count as applied, which is the safe side.
        rows = self.backend.query(
            f"SELECT s.table_schema, s.table_name, s.run FROM {self.table('marks')} m"
            f" JOIN {self.table('sheets')} s ON s.run = m.run AND s.sheet = m.sheet"
            f" WHERE m.kind = '{Mark.CREATED}' ORDER BY s.run"
        )
        return {TableName(schema, name): run for schema, name, run in rows}

    def predates_table(self, sheet: SheetRow) -> bool:
        """Whether the table that a sheet was applied to has since been made again by a run."""
        return sheet.run < self.created.get(sheet.table, 0)

    def undone(self) -> dict[int, int]:
        """Each run that stands undone, and the run that undid it."""
        if not self.version:
            return {}
        sql = f"SELECT undoes, run FROM {self.table('runs')} WHERE undoes IS NOT NULL"
        undone: dict[int, int] = {}
        for undone_run, run in self.backend.query(f"{sql} ORDER BY run DESC"):
            if run not in undone:  # An undo can be undone in its turn.
                undone[undone_run] = run
        return undone

    # A database may hold other journals, in other schemas.

    def _other_schemas(self) -> list[str]:
        names = _version_tables(self.catalog)
        return [name.schema for name in names if not self._is_own(name, self.catalog)]

    def require_no_other_journal(self, tables: Iterable[TableName]) -> None:
        """Refuses tables that another journal has runs for, as this one would not know of those."""
        unchecked = set(tables) - self._only_known_here
        if self._chosen_schema or not unchecked:
            return
        for schema in self._other_schemas():
            shared = self._known_only_to(schema, unchecked)
            if shared:
                label = self.catalog.label(min(shared))
                message = f"The journal in {schema} may have earlier runs for {label}."
                raise InputError(message, _CHOOSE)
        self._only_known_here |= unchecked

    def _known_only_to(self, schema: str, tables: set[TableName]) -> set[TableName]:
        """The tables for which another journal has, or may have, runs that this one lacks."""
        sheets = TableName(schema, "crudsync_sheets")
        if sheets not in self.catalog.labels or not self._may_read(sheets):
            own_schema = self.schema or self.backend.default_schema()
            return {name for name in tables if name.schema != own_schema}

        def runs_in(sheets_table: str) -> set[Record]:
            sql = f"SELECT table_schema, table_name, run, rows_hash FROM {sheets_table}"
            among = f"table_schema IN ({', '.join(P * len(tables))})"
            rows = self.backend.query(f"{sql} WHERE {among}", [name.schema for name in tables])
            return {row for row in map(tuple, rows) if row[:2] in tables}

        other_runs = runs_in(self.backend.qualified(sheets))
        if other_runs and self.version:
            other_runs -= runs_in(self.table("sheets"))  # It may be a copy of this journal.
        return {TableName(*row[:2]) for row in other_runs}

    def require_original(self, run: int, tables: Sequence[TableName]) -> None:
        """Refuses a run of a copied schema's journal, which still names the original's tables."""
        sql = f"SELECT plan_id, committed_at FROM {{}} WHERE run = {P}"
        for schema in self._other_schemas():
            runs = TableName(schema, "crudsync_runs")
            in_schema = [name for name in tables if name.schema == schema]
            if not in_schema or not self._may_read(runs):
                continue
            original = self.backend.query(sql.format(self.backend.qualified(runs)), [run])
            if original == self.backend.query(sql.format(self.table("runs")), [run]):
                raise InputError(
                    f"This journal is a copy of the one in {schema}, and run {run} changed"
                    f" {self.catalog.label(in_schema[0])}, not a copy of that table.",
                    f"To undo it there, use --journal-schema {schema}.",
                )


def _version_tables(catalog: Catalog) -> list[TableName]:
    return [name for name in catalog.labels if name.name == "crudsync_version"]
