"""The first half of what a back end must provide: a connection, and transactions on it.

base.py has the other half.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar

from crudsync.databases.address import Address
from crudsync.errors import (
    CrudsyncError,
    InputError,
    RefusedError,
    UnavailableError,
    UnknownOutcomeError,
)
from crudsync.model.schema import Record, Table

P = "\0"
"""Marks a parameter in SQL. Unlike ? and %s, it cannot be part of a name."""


class ConnectionLostError(UnavailableError):
    """The connection broke, so the database has rolled back what was not committed."""

    def __init__(self, detail: str) -> None:
        super().__init__(
            f"The connection to the database was lost: {detail.rstrip('.')}.",
            "What was not committed is rolled back. Try again.",
        )


class TransactionEndedError(RefusedError):
    """A refusal that took the whole transaction with it."""


def locked(detail: str) -> UnavailableError:
    """The error for a deadlock, or for a lock that was waited for in vain."""
    return UnavailableError(
        f"Another session holds what this run needs: {detail.rstrip('.')}.",
        "Nothing was changed. Try again, or wait longer with --lock-timeout.",
    )


class Session(ABC):
    """One connection. It raises crudsync's own errors: RefusedError if a row is to blame."""

    title: str
    """The database's name, for messages."""
    is_server: ClassVar[bool] = True
    """Whether other sessions can write while this one does."""
    transactional_ddl: ClassVar[bool] = True
    """False where CREATE and DROP commit by themselves."""

    def __init__(self, address: Address, lock_timeout: float) -> None:
        self.address = address
        self.lock_timeout = lock_timeout
        self.locking = False
        """Whether a transaction that may write is open, so that reads are to take locks."""

    @property
    def label(self) -> str:
        """Names this database in a run's summary."""
        server = self.address.host or "localhost"
        if self.address.port:
            server += f":{self.address.port}"
        return f"{self.title} {server}/{self.address.database or ''}"

    @abstractmethod
    def prepare(self) -> None:
        """Sets up a new connection, and refuses a database that cannot be used."""

    @abstractmethod
    def revive(self) -> None:
        """Connects again if the connection has gone."""

    @abstractmethod
    def close(self) -> None:
        """Gives up the connection, and with it what was not committed. It may be called twice."""

    def release(self) -> None:
        """Closes the connection for good."""
        self.close()

    @abstractmethod
    def login(self) -> str | None:
        """The name that the database knows this session's user by."""

    # Statements. One that is sent outside a transaction commits by itself.

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        """Runs a query, in which `P` marks each parameter, and returns all its rows."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Runs any other statement, and returns how many rows it touched."""

    def scalar(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first value of a query's first row, or None if it has no row."""
        rows = self.query(sql, parameters)
        return rows[0][0] if rows else None

    def as_shown(self, sql: str) -> str:
        """A statement as --show-sql prints it."""
        return sql

    # Transactions

    @abstractmethod
    def begin(self, *, write: bool) -> None:
        """Starts a transaction."""

    @abstractmethod
    def rollback(self) -> None:
        """Takes back the open transaction, if there is one, and frees its locks."""

    @abstractmethod
    def _commit(self) -> None:
        """Sends the commit."""

    @abstractmethod
    def savepoint(self) -> AbstractContextManager[None]:
        """Surrounds statements that are all undone if one is refused. Callers do not nest these."""

    @abstractmethod
    def advisory_lock(self, name: str) -> None:
        """Waits for any other run that has taken this name, and holds it until the commit."""

    def check_deferred(self) -> None:  # noqa: B027
        """Raises what the commit would, while the outcome is still certain."""

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        """Surrounds a transaction, which is rolled back at the end unless `commit` was called."""
        self.begin(write=write)
        self.locking = write
        try:
            yield
        except KeyboardInterrupt, UnknownOutcomeError:
            # The driver may be halfway through a message. Closing rolls back just as surely.
            self.close()
            raise
        finally:
            self.locking = False
            with suppress(CrudsyncError):
                self.rollback()

    def snapshot(self) -> AbstractContextManager[None]:
        """Surrounds reads that all see the database as it was at one moment."""
        raise InputError(
            f"crudsync cannot be sure to read {self.title} in one snapshot.",
            "Export its tables to files, and use those.",
        )

    def commit(self) -> None:
        """Commits, or raises UnknownOutcomeError if there is no telling whether that worked."""
        try:
            self._commit()
        except ConnectionLostError:
            raise UnknownOutcomeError(
                "The connection was lost during the commit, so the outcome is unknown.",
                "All of the run was applied, or none of it: `crudsync history` tells which.",
            ) from None

    def lock_out_other_runs(self, tables: Iterable[Table]) -> None:
        """Makes other runs on these tables wait until this transaction ends."""
        # In one order, so that two runs cannot each hold what the other waits for.
        for name in sorted({table.name for table in tables}):
            self.advisory_lock(f"crudsync {'.'.join(name)}")
