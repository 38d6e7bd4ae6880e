"""A SQLAlchemy connection: its errors, its transactions, and the checks that those are real."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Any, override

import sqlalchemy as sa

from crudsync.databases.address import Address
from crudsync.databases.generic import errors
from crudsync.databases.generic.errors import BusyError
from crudsync.databases.session import (
    ConnectionLostError,
    P,
    Session,
    TransactionEndedError,
    locked,
)
from crudsync.errors import CrudsyncError, InputError, RefusedError
from crudsync.model.schema import Record

type CursorResult = sa.CursorResult[*tuple[Any, ...]]

_DDL = re.compile(r"\s*(CREATE|ALTER|DROP)\b", re.IGNORECASE)
_PAUSE = 0.1
_SHORTEST_WAIT = 2
"""Seconds. A shorter --lock-timeout would cut off statements that are not waiting at all."""

# Without a handler, Python prints the pool's traceback for each broken connection that it drops.
logging.getLogger("sqlalchemy.pool").addHandler(logging.NullHandler())


class CoreSession(Session):
    """A connection that is known only by what its dialect says and what it is seen to do."""

    # Some databases commit DDL unasked, and others cannot use a table until it is committed.
    transactional_ddl = False

    def __init__(self, engine: sa.Engine, address: Address, lock_timeout: float) -> None:
        super().__init__(address, lock_timeout)
        self.title = address.dialect.capitalize()
        self.engine = engine
        self.dialect = engine.dialect
        self.version_table: sa.TableClause | None = None
        """The journal's table of one row, whose lock makes runs wait for each other."""
        self._in_transaction = False
        self._connection: sa.Connection | None = self._connect()

    @property
    def connection(self) -> sa.Connection:
        """SQLAlchemy's connection, unless it has been closed or given up."""
        if self._connection is None:
            raise ConnectionLostError("it is closed")
        return self._connection

    def _connect(self) -> sa.Connection:
        try:
            connection = self.engine.connect()
        except Exception as error:  # A missing client library can raise anything.
            raise errors.cannot_connect(error, self.title, self.address) from None
        self._close = partial(_close, connection, connection.connection.dbapi_connection)
        return connection

    @property
    @override
    def label(self) -> str:
        if self.address.host:
            return super().label
        return f"{self.title} {self.address.database or ''}".strip()

    @override
    def revive(self) -> None:
        if self._connection is None or self._connection.invalidated:
            self.close()
            self._connection = self._connect()

    @override
    def close(self) -> None:
        self._in_transaction = False
        if self._connection is not None:
            self._close()
        self._connection = None

    @override
    def login(self) -> str | None:
        row = self.attempt(sa.select(sa.func.user()))
        return str(row[0]).strip() if row else self.address.user

    # Statements

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Surrounds all use of the connection, to turn its errors into crudsync's."""
        try:
            yield
        # Drivers raise the built-in ones for a value that they cannot convert.
        except (sa.exc.SQLAlchemyError, ValueError, TypeError, OverflowError) as error:
            if not self._in_transaction:
                with suppress(sa.exc.SQLAlchemyError):
                    self.connection.rollback()
            raise errors.explain(error, self.title) from None

    @contextmanager
    def statement(self) -> Iterator[sa.Connection]:
        """Gives the connection for a statement, which commits if no transaction was begun."""
        with self.explained():
            yield self.connection
            if not self._in_transaction:
                self.connection.commit()

    def fetch(self, query: sa.Executable) -> list[Record]:
        """Runs a Core statement, and returns its rows."""
        with self.statement() as connection:
            return fetch_all(query, connection)

    def fetch_locked(self, query: sa.Select[*tuple[Any, ...]]) -> list[Record]:
        """Like `fetch`, and locks the rows until the transaction ends."""

        def once() -> list[Record]:
            with self.savepoint():
                return self.waiting(partial(fetch_all, for_update(query)))

        return self._retried(once, BusyError)

    def change(self, statement: sa.Executable) -> CursorResult:
        """Runs a Core statement that writes."""
        return self.waiting(lambda connection: connection.execute(statement))

    def waiting[Result](self, work: Callable[[sa.Connection], Result]) -> Result:
        """Runs a statement that may wait for a lock, for no longer than --lock-timeout.

        No driver call cancels a statement everywhere. So it runs in a thread, which is left to
        close the connection, and so to roll back, if the wait is given up or interrupted.
        """
        outcome = Future[Result]()

        def run() -> None:
            try:
                outcome.set_result(work(connection))
            except BaseException as error:
                outcome.set_exception(error)

        with self.statement() as connection:
            try:
                Thread(target=run, daemon=True).start()
                wait([outcome], max(self.lock_timeout, _SHORTEST_WAIT))
            finally:
                if not outcome.done():
                    self._connection, close = None, self._close
                    outcome.add_done_callback(lambda _: close())
            if self._connection is None:
                raise locked("a statement has not finished in time")
            return outcome.result()

    def attempt(self, query: sa.Select[*tuple[Any, ...]]) -> Record | None:
        """The first row of a query that the database may not accept. None if it does not."""
        try:
            with self.savepoint():
                rows = self.fetch(query)
        except RefusedError, InputError:
            return None
        return rows[0] if rows else ()

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        with self.statement() as connection:
            return list(map(tuple, _send(sql, parameters, connection)))

    def first_rows(self, sql: str, limit: int) -> list[Record]:
        """Runs a query, and fetches no more than so many of its rows."""
        with self.statement() as connection, connection.exec_driver_sql(sql) as result:
            return [tuple(row) for _, row in zip(range(limit), result)]

    @override
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        count = self.waiting(partial(_send, sql, parameters)).rowcount
        if _DDL.match(sql):
            self.waiting(sa.Connection.commit)
        return count

    # Transactions

    @override
    def begin(self, *, write: bool) -> None:
        def once() -> None:
            self.rollback()
            self._in_transaction = True
            if write and self.version_table is not None:
                self._lock_journal(self.version_table)

        try:
            self._retried(once, errors.ConflictError)
        except CrudsyncError:
            with suppress(CrudsyncError):
                self.rollback()
            raise

    @override
    def advisory_lock(self, name: str) -> None:
        """SQL has no such lock. Instead `begin` has locked the journal, for all tables at once."""

    @override
    def rollback(self) -> None:
        self._in_transaction = False
        with self.explained():
            self.connection.rollback()

    @override
    def _commit(self) -> None:
        self._in_transaction = False
        with self.explained():
            self.connection.commit()

    @contextmanager
    @override
    def savepoint(self) -> Iterator[None]:
        """These do nest."""
        if not self._in_transaction:
            yield  # Each statement is a transaction of its own.
            return
        with self.explained():
            savepoint = self.connection.begin_nested()
        try:
            yield
        except (RefusedError, InputError, BusyError) as refusal:
            try:
                with self.explained():
                    savepoint.rollback()
            except RefusedError, InputError:
                raise TransactionEndedError(refusal.message, refusal.hint) from None
            raise
        with self.explained():
            savepoint.commit()

    def _retried[Result](self, work: Callable[[], Result], error: type[CrudsyncError]) -> Result:
        """Repeats work that meets another session's lock, until --lock-timeout has passed."""
        deadline = time.monotonic() + self.lock_timeout
        while True:
            try:
                return work()
            except error:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(_PAUSE)

    def _lock_journal(self, table: sa.TableClause) -> None:
        """Waits for other runs, and tries on the journal's own row that a write can be undone.

        The row is also written. So where a transaction reads from a snapshot, one that began
        before another run's commit meets a conflict here, and begins again.
        """
        read = sa.select(table.c.version_num)
        versions = self.fetch_locked(read)
        if len(versions) != 1:
            raise InputError(f"The journal's table {table.name} must have one row.")
        with self.explained():
            savepoint = self.connection.begin_nested()
            counted = self.change(table.update().values(version_num="0")).rowcount
            savepoint.rollback()
        undone = self.fetch(read) == versions
        self.change(table.update().values(version_num=versions[0][0]))
        if not undone:
            self._commit()  # The update that has put the version back.
            raise self._cannot_guarantee("did not take back a change that was rolled back")
        if counted != 1:
            raise self._cannot_guarantee("does not count the rows that a statement changes")

    # What is checked of every connection

    @override
    def prepare(self) -> None:
        any_query = sa.select(sa.table("t", sa.column("c")))
        if self.compiled(for_update(any_query)) == self.compiled(any_query):
            raise self._cannot_guarantee("has no way to lock the rows that a run reads")
        if not self.dialect.supports_sane_rowcount:
            raise self._cannot_guarantee("does not count the rows that a statement changes")
        if not self._savepoint_works(after_rollback=False):
            raise self._cannot_guarantee("has no savepoints, or commits each statement by itself")
        if self._savepoint_works(after_rollback=True):
            raise self._cannot_guarantee("accepts ROLLBACK, but does not end the transaction")

    def _savepoint_works(self, *, after_rollback: bool) -> bool:
        """Whether a later statement can go back to a savepoint. Nothing is written to find out."""
        with self.transaction(write=False):
            try:
                with self.explained():
                    self.dialect.do_savepoint(self.connection, "crudsync")
                    if after_rollback:
                        self.connection.rollback()
                    self.dialect.do_rollback_to_savepoint(self.connection, "crudsync")
            except RefusedError, InputError, NotImplementedError:
                return False
        return True

    def _cannot_guarantee(self, reason: str) -> InputError:
        return InputError(
            f"crudsync cannot work safely with {self.label}: this connection {reason}.",
            "It needs transactions with savepoints, row locks and row counts, and no autocommit.",
        )

    def compiled(self, statement: sa.ClauseElement) -> str:
        """A Core statement as this database's SQL, on one line."""
        with self.explained():
            sql = str(statement.compile(dialect=self.dialect))
        return re.sub(r" *\n\t?", " ", sql).strip()


def fetch_all(query: sa.Executable, connection: sa.Connection) -> list[Record]:
    """Runs a Core statement on a connection, and returns its rows."""
    return list(map(tuple, connection.execute(query)))


def _send(sql: str, parameters: Sequence[Any], connection: sa.Connection) -> CursorResult:
    if not parameters:
        return connection.exec_driver_sql(sql)
    named = {f"p{number}": value for number, value in enumerate(parameters)}
    sql = sql.replace(":", r"\:")
    for name in named:
        sql = sql.replace(P, f":{name}", 1)
    return connection.execute(sa.text(sql), named)


def _close(connection: sa.Connection, of_the_driver: Any) -> None:
    """No setting was changed, so the connection can go back into the caller's pool."""
    if connection.invalidated:
        # SQLAlchemy has dropped it, but its locks last if the dialect failed to close it.
        with suppress(Exception):
            of_the_driver.close()
    with suppress(sa.exc.SQLAlchemyError):
        connection.close()


def for_update(query: sa.Select[*tuple[Any, ...]]) -> sa.Select[*tuple[Any, ...]]:
    """The query with row locks. SQL cannot limit a wait, so it asks not to wait at all."""
    return query.with_for_update(nowait=True)
