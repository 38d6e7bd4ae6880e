"""All that the planner may ask of a database, and the answers of a real one.

The planner sees nothing else, so it can be run against tables in memory.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol, override

from crudsync.databases.catalog import Catalog
from crudsync.engine.plan import aliases
from crudsync.engine.plan.blind_spots import find_blind_spots
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import BlindSpot
from crudsync.model.schema import Column, ForeignKey, Record, Table, TableName
from crudsync.rules import Verb
from crudsync.wording import some_of


class Snapshot(Protocol):
    """A database as one transaction sees it.

    To subclass it takes `table` and the four methods that read rows. The rest default to a database
    that has no views or partitions, and hides nothing from the login.
    """

    is_server: bool = False
    """It reads pages through buffers of its own, so rows with near keys should go together."""
    restores_orphans: bool = False
    """It can store a foreign key that refers to no row, if asked to."""
    self_reference_blocks: bool = False
    """A foreign key stops the delete of a row that refers to itself."""
    updates_identities: bool = True
    """A stored row's identity column can be given another value."""

    def table(self, name: TableName) -> Table:
        """A table's definition. It is the same object each time."""

    # Rows

    def find(
        self,
        table: Table,
        key: Sequence[Column],
        values: Sequence[Record],
        columns: Sequence[Column],
        *,
        lock: bool,
    ) -> tuple[list[int], list[Record]]:
        """Some columns of the rows that have these values, after the index of each one's value."""

    def count(self, table: Table, key: Sequence[Column], values: Sequence[Record]) -> list[int]:
        """How many rows have each of these values."""

    def equivalents(self, columns: Sequence[Column], values: Sequence[Record]) -> list[int]:
        """For each value, the index of the first that the database takes to be equal to it."""

    def sample(self, table: Table, column: Column, limit: int) -> list[object]:
        """Some of a column's values."""

    # What the login sees

    def may_read(self, table: Table) -> bool:
        """Whether the login may select from a table."""
        return True

    def can_see(self, foreign_key: ForeignKey) -> bool:
        """Whether the login sees the columns at both ends of a foreign key."""
        return True

    def blind_spots(self, table: Table, verb: Verb) -> Sequence[BlindSpot]:
        """Where a delete or an update could cascade into rows that the login cannot see."""
        return ()

    def can_count(self, tables: Iterable[Table]) -> bool:
        """Whether the count of changed rows would expose an unseen cascade from these tables."""
        return False

    def require_writable(self, table: Table) -> None:
        """Raises InputError if what the login reads from a table is not what is stored there."""
        return

    # Views and partitions

    def share_rows(self, one: Table, other: Table) -> bool:
        """Whether two different tables or views may show the same stored row."""
        return False

    def require_no_aliases(self, change_sets: Sequence[ChangeSet]) -> None:
        """Raises InputError if these may reach one stored row under two names."""
        return


class DatabaseSnapshot(Snapshot):
    """The database behind a catalog. It is good for one transaction."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._backend = catalog.backend
        self._blind_spots: dict[tuple[Table, Verb], list[BlindSpot]] = {}
        self.is_server = self._backend.is_server
        self.restores_orphans = self._backend.restores_orphans
        self.self_reference_blocks = self._backend.self_reference_blocks
        self.updates_identities = self._backend.updates_identities

    @override
    def table(self, name: TableName) -> Table:
        return self._catalog[name]

    @override
    def find(
        self,
        table: Table,
        key: Sequence[Column],
        values: Sequence[Record],
        columns: Sequence[Column],
        *,
        lock: bool,
    ) -> tuple[list[int], list[Record]]:
        withheld = [column.name for column in columns if not column.readable]
        if withheld and table.withheld and values:
            why = "A row is read before it is changed, and whole before it is deleted."
            grant = f"SELECT ({', '.join(withheld)}) ON {self._backend.qualified(table.name)}"
            raise InputError(
                f"This login cannot read {some_of(withheld)} of {table.label}. {why}",
                f"It needs: GRANT {grant} TO this login.",
            )
        return self._backend.find(table, key, values, lock=lock, columns=columns)

    @override
    def count(self, table: Table, key: Sequence[Column], values: Sequence[Record]) -> list[int]:
        return self._backend.count(table, key, values)

    @override
    def equivalents(self, columns: Sequence[Column], values: Sequence[Record]) -> list[int]:
        return self._backend.equivalents(columns, values)

    @override
    def sample(self, table: Table, column: Column, limit: int) -> list[object]:
        return [value for (value,) in self._backend.select(table, [column], limit=limit)]

    @override
    def may_read(self, table: Table) -> bool:
        return self._catalog.may_read(table.name)

    @override
    def can_see(self, foreign_key: ForeignKey) -> bool:
        return self._catalog.can_see(foreign_key)

    @override
    def blind_spots(self, table: Table, verb: Verb) -> Sequence[BlindSpot]:
        if (table, verb) not in self._blind_spots:
            self._blind_spots[table, verb] = find_blind_spots(self._catalog, table, verb)
        return self._blind_spots[table, verb]

    @override
    def can_count(self, tables: Iterable[Table]) -> bool:
        layers = [layer for table in tables for layer in self._catalog.layers(table)]
        return self._backend.can_count(layers)

    @override
    def require_writable(self, table: Table) -> None:
        for layer in self._catalog.layers(table):
            self._backend.require_writable(layer)

    @override
    def share_rows(self, one: Table, other: Table) -> bool:
        return aliases.share_rows(self._catalog, one, other)

    @override
    def require_no_aliases(self, change_sets: Sequence[ChangeSet]) -> None:
        aliases.require_no_aliases(self._catalog, change_sets)
