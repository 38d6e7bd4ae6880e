"""The connection to PostgreSQL: its settings, errors, transactions and locks."""

from collections.abc import Iterator, Sequence
from typing import Any, override

from crudsync.databases.address import Address
from crudsync.databases.driver import STREAMED_ROWS, DriverSession, import_driver
from crudsync.databases.session import ConnectionLostError, P, locked
from crudsync.errors import CrudsyncError, InputError, RefusedError, UnavailableError

# SQLSTATE codes, or the classes that they begin with.
_LOST = ("08", "57P")
_LOCKED = ("55P03", "40P01", "40001")
_OUT_OF_SERVICE = ("53", "57", "58", "25006")
_NOT_ALLOWED = ("42", "3F", "0A", "55")


class PostgreSQLSession(DriverSession):
    """A psycopg connection, or a psycopg2 one from a SQLAlchemy engine."""

    title = "PostgreSQL"
    drivers = ("psycopg",)
    placeholder = "%s"

    @classmethod
    @override
    def open(cls, address: Address, *, create: bool) -> Any:
        psycopg = import_driver("psycopg", "postgres")
        settings = {
            "host": address.host,
            "port": address.port,
            "user": address.user,
            "password": address.password,
            "dbname": address.database,
            "connect_timeout": 30,
            "client_encoding": "utf8",
            "fallback_application_name": "crudsync",
            **address.settings,
        }
        try:
            # Prepared statements would not survive PgBouncer.
            return psycopg.connect(prepare_threshold=None, **settings)
        except psycopg.Error as error:
            message = f"Cannot connect to PostgreSQL: {address.scrub(str(error)).splitlines()[0]}"
            if isinstance(error, psycopg.ProgrammingError):  # A setting that libpq does not know.
                raise InputError(message) from None
            raise UnavailableError(message) from None

    @override
    def prepare(self) -> None:
        if not hasattr(self.connection, "info"):
            raise InputError("crudsync reaches PostgreSQL through psycopg or psycopg2 only.")
        self.connection.autocommit = True
        info = self.connection.info
        self._label = f"{self.title} {info.host}:{info.port}/{info.dbname}"

    @property
    @override
    def label(self) -> str:
        return self._label

    @override
    def explain(self, error: Exception) -> CrudsyncError:
        details = getattr(error, "diag", None)
        state = getattr(details, "sqlstate", None) or ""
        message = getattr(details, "message_primary", None) or str(error).strip().split("\n")[0]
        if self.connection.closed or state.startswith(_LOST):
            return ConnectionLostError(message)
        if state in _LOCKED:
            return locked(message)
        if state.startswith(_OUT_OF_SERVICE):
            return UnavailableError(f"PostgreSQL cannot go on: {message}.")
        if getattr(details, "source_function", None) == "ExecWithCheckOptions":
            return RefusedError(message)  # A row policy, which has the code of a missing grant.
        if state.startswith(_NOT_ALLOWED):
            return InputError(f"PostgreSQL says: {message}.")
        return RefusedError(message)

    @override
    def begin(self, *, write: bool) -> None:
        # Every setting is local, so that none outlives the transaction behind a connection pooler.
        mode = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        self.execute(
            f"BEGIN ISOLATION LEVEL {mode}; SET LOCAL datestyle = ISO; SET LOCAL jit = off;"
            "SET LOCAL intervalstyle = iso_8601; SET LOCAL extra_float_digits = 3;"
            "SET LOCAL work_mem = '64MB';"
            # At the usual cost, the server scans the whole table for each large batch of keys.
            "SET LOCAL random_page_cost = 1.1;"
            f"SET LOCAL lock_timeout = {max(1, round(self.lock_timeout * 1000)):d}"
        )

    @override
    def stream(self, sql: str) -> Iterator[Sequence[Any]]:
        """Needs a transaction. Without a cursor, the driver would fetch every row at once."""
        self.execute(f"DECLARE crudsync NO SCROLL CURSOR FOR {sql}")
        while rows := self.query(f"FETCH {STREAMED_ROWS} FROM crudsync"):
            yield rows
        self.execute("CLOSE crudsync")

    @override
    def advisory_lock(self, name: str) -> None:
        self.query(f"SELECT pg_advisory_xact_lock(hashtextextended({P}, 0))", [name])

    @override
    def check_deferred(self) -> None:
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")
