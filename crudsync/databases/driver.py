"""A session on a DB-API driver's own connection, as the tuned back ends have it."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import Any, ClassVar, override

from crudsync.databases.address import Address
from crudsync.databases.session import ConnectionLostError, P, Session, TransactionEndedError
from crudsync.errors import CrudsyncError, InputError, RefusedError
from crudsync.libraries import import_library
from crudsync.model.schema import Record

STREAMED_ROWS = 5000


class DriverSession(Session):
    """The driver runs in autocommit mode, and SQL begins and ends each transaction."""

    drivers: ClassVar[tuple[str, ...]]
    """The names in a URL that mean the driver that `open` uses."""
    placeholder: ClassVar[str] = "?"
    login_sql: ClassVar[str] = "CURRENT_USER"
    savepoint_sql: ClassVar[tuple[str, str, str | None]] = (
        "SAVEPOINT crudsync",
        "ROLLBACK TO SAVEPOINT crudsync",
        "RELEASE SAVEPOINT crudsync",
    )

    def __init__(
        self, connection: Any, address: Address, lock_timeout: float, pooled: Any = None
    ) -> None:
        super().__init__(address, lock_timeout)
        self.connection = connection
        self.pooled = pooled
        """The pool's handle on the connection, if it came from a SQLAlchemy engine."""
        self.cursor = connection.cursor()
        self._at_savepoint = False
        """Whether the last statement went back to the savepoint, which then serves again."""
        driver = sys.modules[type(connection).__module__.partition(".")[0]]
        self.driver_error: type[Exception] = getattr(connection, "Error", None) or driver.Error

    @classmethod
    @abstractmethod
    def open(cls, address: Address, *, create: bool) -> Any:
        """Gets a connection from the driver. `create` allows a new database file."""

    @abstractmethod
    def explain(self, error: Exception) -> CrudsyncError:
        """Turns a driver's error into the one that crudsync raises for it."""

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Surrounds every statement, to `explain` its errors."""
        self._at_savepoint = False
        try:
            yield
        except self.driver_error as error:
            raise self.explain(error) from None

    @override
    def revive(self) -> None:
        try:
            self.query("SELECT 1")
        except ConnectionLostError:
            if self.pooled:  # Only its engine knows how that connection was made.
                raise
            self.connection = self.open(self.address, create=False)
            self.cursor = self.connection.cursor()
            self.prepare()

    @override
    def close(self) -> None:
        with suppress(self.driver_error):
            if self.pooled:
                self.pooled.invalidate()  # Our settings must not go back into the caller's pool.
            else:
                self.connection.close()

    @override
    def release(self) -> None:
        self.close()
        # The driver's finalizers run now, while a committed run still holds Ctrl-C back.
        del self.cursor, self.connection

    @override
    def login(self) -> str | None:
        name = self.scalar(f"SELECT {self.login_sql}")
        return str(name) if name else None

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        with self.explained():
            self._send(sql, parameters)
            return list(self.cursor.fetchall())

    @override
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        with self.explained():
            self._send(sql, parameters)
            return int(self.cursor.rowcount)

    def stream(self, sql: str) -> Iterator[Sequence[Any]]:
        """Runs a query, and yields its rows in blocks, so that they need not fit in memory."""
        with self.explained():
            self.cursor.execute(sql)
            while rows := self.cursor.fetchmany(STREAMED_ROWS):
                yield rows

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Runs a statement once for each set of parameters, and returns the rows touched in all."""
        with self.explained():
            self.cursor.executemany(self._for_driver(sql), rows)
            return int(self.cursor.rowcount)

    def _send(self, sql: str, parameters: Sequence[Any]) -> None:
        if parameters:
            self.cursor.execute(self._for_driver(sql), parameters)
        else:
            self.cursor.execute(sql)

    @override
    def as_shown(self, sql: str) -> str:
        return sql.replace(P, self.placeholder)

    def _for_driver(self, sql: str) -> str:
        if self.placeholder == "%s":
            sql = sql.replace("%", "%%")
        return self.as_shown(sql)

    @override
    def snapshot(self) -> AbstractContextManager[None]:
        return self.transaction(write=False)

    @override
    def rollback(self) -> None:
        self.execute("ROLLBACK")

    @override
    def _commit(self) -> None:
        self.execute("COMMIT")

    @contextmanager
    @override
    def savepoint(self) -> Iterator[None]:
        save, restore, release = self.savepoint_sql
        if not self._at_savepoint:
            self.execute(save)
        try:
            yield
        except TransactionEndedError:
            raise
        except RefusedError as refusal:
            try:
                self.execute(restore)
            except RefusedError, InputError:
                # The first error is the cause. This one only says that the savepoint is gone.
                raise TransactionEndedError(refusal.message, refusal.hint) from None
            self._at_savepoint = True
            raise
        if release:
            self.execute(release)


def import_driver(module: str, extra: str) -> Any:
    """Imports an optional driver. `extra` is the one of crudsync's that installs it."""
    return import_library(module, "This database", extra)


def with_marks(sql: str, marks: Iterable[str]) -> str:
    """The statement with some SQL in the place of each parameter."""
    return "".join(chain.from_iterable(zip(sql.split(P), [*marks, ""], strict=True)))
