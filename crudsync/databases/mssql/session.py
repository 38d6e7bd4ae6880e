"""The connection to SQL Server: T-SQL batches, and a transaction that is known to be intact."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, override

from crudsync.databases.address import Address
from crudsync.databases.driver import DriverSession, with_marks
from crudsync.databases.mssql import connecting, messages
from crudsync.databases.session import P, TransactionEndedError, locked
from crudsync.errors import CrudsyncError, InputError, RefusedError
from crudsync.model.schema import Record

# A trigger can end the transaction without an error, and begin another. Only in the first does
# the marker table exist. Nesting keeps a trigger's COMMIT from committing anything.
_BEGIN = "BEGIN TRANSACTION; BEGIN TRANSACTION; CREATE TABLE #crudsync_marker (here bit)"
IS_INTACT = (
    "@@TRANCOUNT = 2 AND OBJECT_ID('tempdb..#crudsync_marker') IS NOT NULL"
    " AND XACT_STATE() = 1"  # Otherwise an error has doomed it.
)
INTACT = f"CASE WHEN {IS_INTACT} THEN 1 ELSE 0 END"
_COMMIT = (
    f"IF {IS_INTACT} BEGIN DROP TABLE #crudsync_marker; COMMIT TRANSACTION; COMMIT TRANSACTION;"
    " SELECT 1; END ELSE SELECT 0"
)

# A server's "user options" can change any of these. Indexed views and filtered indexes need the
# ANSI ones, and without ANSI_WARNINGS a long text is silently cut.
_SETTINGS = (
    "SET NOCOUNT ON; SET XACT_ABORT OFF; SET IMPLICIT_TRANSACTIONS OFF; SET ARITHABORT ON;"
    " SET ANSI_WARNINGS ON; SET ANSI_NULLS ON; SET ANSI_PADDING ON; SET QUOTED_IDENTIFIER ON;"
    " SET CONCAT_NULL_YIELDS_NULL ON; SET NUMERIC_ROUNDABORT OFF; SET TEXTSIZE 2147483647;"
    " SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
)
_SERVER_INFO = """
SELECT @@SERVERNAME, DB_NAME(), COL_LENGTH('sys.columns', 'is_masked'),
    (SELECT compatibility_level FROM sys.databases WHERE name = DB_NAME())
"""

_ALLOWS_SNAPSHOTS = "SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()"

_SQL_DRIVER_NAME = 6
_SQL_WVARCHAR = -9
_UNKNOWN_TO_PYODBC = (-150, -151, -155)  # sql_variant, CLR types, datetimeoffset


class SqlServerSession(DriverSession):
    """A pyodbc connection that reads every result of a batch, so that no error is missed."""

    title = "SQL Server"
    drivers = ("pyodbc",)
    login_sql = "SUSER_SNAME()"
    savepoint_sql = ("SAVE TRANSACTION crudsync", "ROLLBACK TRANSACTION crudsync", None)
    notices: list[str]
    """What the last batch printed without raising an error."""

    @classmethod
    @override
    def open(cls, address: Address, *, create: bool) -> Any:
        return connecting.connect(address)

    @override
    def prepare(self) -> None:
        self.notices = []
        if not hasattr(self.connection, "getinfo"):
            raise InputError("crudsync reaches SQL Server through pyodbc only.")
        driver = self.connection.getinfo(_SQL_DRIVER_NAME).lower()
        if driver == "sqlsrv32.dll":  # It knows neither nvarchar(max) nor the newer date types.
            raise InputError(
                'The ODBC driver "SQL Server", which comes with Windows, is too old for crudsync.',
                f"Connect through a newer one. {connecting.how_to_get_a_driver()}",
            )
        self.connection.autocommit = True
        # A size of 0 is nvarchar(max) to Microsoft's drivers. FreeTDS refuses it.
        self._long_text_size = None if "tds" in driver else (_SQL_WVARCHAR, 0, 0)
        for odbc_type in _UNKNOWN_TO_PYODBC:
            # We never select these, but a trigger may, and its results must be read to be passed.
            self.connection.add_output_converter(odbc_type, lambda raw: raw)
        self.execute(f"{_SETTINGS}; SET LOCK_TIMEOUT {self._timeout_ms:d}")
        [(server, database, mask_column, compatibility_level)] = self.query(_SERVER_INFO)
        self._label = f"{self.title} {server or self.address.host or ''}/{database}"
        self._database = str(database)
        self.since_2016 = mask_column is not None  # Azure SQL's version number says 2014.
        self.has_openjson = (compatibility_level or 0) >= 130

    @property
    @override
    def label(self) -> str:
        return self._label

    @property
    def _timeout_ms(self) -> int:
        return round(min(self.lock_timeout * 1000, 2**31 - 1))

    @override
    def explain(self, error: Exception) -> CrudsyncError:
        return messages.explain(error, self.notices)

    @override
    def _send(self, sql: str, parameters: Sequence[Any]) -> None:
        if None in parameters:
            # pyodbc asks the server for a NULL's type, and a failure to tell ends the transaction.
            sql = with_marks(sql, ("NULL" if value is None else P for value in parameters))
            parameters = [value for value in parameters if value is not None]
        self.cursor.setinputsizes(list(map(self._input_size, parameters)) or None)
        super()._send(sql, parameters)

    def _input_size(self, value: object) -> tuple[int, int, int] | None:
        """Declares every text as one of two sizes of nvarchar.

        Left alone, pyodbc costs a query plan for each length of text, and sends a long one as
        ntext, which a database with a UTF-8 or _SC collation refuses.
        """
        if not isinstance(value, str):
            return None
        # A character can take four bytes, and FreeTDS counts the size in bytes.
        return (_SQL_WVARCHAR, 4000, 0) if len(value) <= 1000 else self._long_text_size

    def results(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[list[Record]]:
        """Runs a batch and yields its results. Read them all: an error is raised on reaching it."""
        self.notices = []
        with self.explained():
            self._send(sql, parameters)
            while True:
                self.notices += [text for _, text in self.cursor.messages or ()]
                if self.cursor.description:
                    yield list(map(tuple, self.cursor.fetchall()))
                if not self.cursor.nextset():
                    return

    @contextmanager
    @override
    def explained(self) -> Iterator[None]:
        try:
            with super().explained():
                yield
        except UnicodeDecodeError:
            raise InputError(
                "A stored text has half of a character, so it cannot be read without loss.",
                "An emoji that was cut in two is the usual cause. Repair it in the database.",
            ) from None

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        """Returns the last result, as earlier ones may be a trigger's."""
        results = list(self.results(sql, parameters))
        return results[-1] if results else []

    @override
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> int:
        """Returns 0, as NOCOUNT is on. A write of a plan selects its own count."""
        self.query(sql, parameters)
        return 0

    @override
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        return sum(self.execute(sql, row) for row in rows)

    @override
    def begin(self, *, write: bool) -> None:
        if write:
            self.execute(_BEGIN)

    @contextmanager
    @override
    def snapshot(self) -> Iterator[None]:
        """In a database that does not allow snapshots, writers wait for the reads to end."""
        level = "SNAPSHOT" if self.scalar(_ALLOWS_SNAPSHOTS) == 1 else "SERIALIZABLE"
        self.execute(f"SET TRANSACTION ISOLATION LEVEL {level}")
        try:
            with self.transaction(write=False):
                self.execute("BEGIN TRANSACTION")
                yield
        finally:
            with suppress(CrudsyncError):
                self.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")

    @override
    def rollback(self) -> None:
        self.execute("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION")

    @override
    def close(self) -> None:
        """A caller's process may have ODBC's pooling on, and a pooled session keeps its locks."""
        if self.locking:
            with suppress(CrudsyncError):
                self.rollback()
        super().close()

    @override
    def check_deferred(self) -> None:
        self.require_intact(self.scalar(f"SELECT {INTACT}"))

    @override
    def _commit(self) -> None:
        self.require_intact(self.scalar(_COMMIT))

    @contextmanager
    @override
    def savepoint(self) -> Iterator[None]:
        """Also notices a refusal after which the transaction is no longer ours."""
        if not self.locking:
            yield  # Reads run outside any transaction, so there is nothing to go back to.
            return
        try:
            with super().savepoint():
                yield
        except TransactionEndedError:
            raise
        except RefusedError as refusal:
            if not self.scalar(f"SELECT {INTACT}"):
                raise TransactionEndedError(refusal.message, refusal.hint) from None
            raise

    def require_intact(self, intact: object) -> None:
        """Raises if the value of `INTACT` shows that a trigger has ended our transaction."""
        if not intact:
            raise TransactionEndedError(messages.ended_by_trigger(self.notices))

    @override
    def advisory_lock(self, name: str) -> None:
        answer = self.scalar(
            "DECLARE @answer int; EXEC @answer = sp_getapplock"
            f" @Resource = {P}, @LockMode = 'Exclusive', @LockOwner = 'Transaction',"
            f" @LockTimeout = {self._timeout_ms:d}; SELECT @answer",
            [name[:255]],
        )
        if answer is None or answer < 0:
            raise locked("another run is at work on the same table")
