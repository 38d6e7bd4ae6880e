"""The connection to MySQL or MariaDB: its settings, errors, transactions and locks."""

import hashlib
import math
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple, override

from crudsync.databases.address import Address
from crudsync.databases.driver import STREAMED_ROWS, DriverSession, import_driver, with_marks
from crudsync.databases.session import ConnectionLostError, P, locked
from crudsync.errors import CrudsyncError, InputError, RefusedError, UnavailableError
from crudsync.model.schema import Record
from crudsync.wording import how_to_install

# Error numbers.
_LOST = {0, 1053, 1152, 1927, 2006, 2013, 2055, 4031}
_LOCKED = {1205, 1213, 3572}
_OUT_OF_SERVICE = {3, 1021, 1026, 1030, 1037, 1041, 1114, 1180, 1197, 1290, 1317, 1836}
_NOT_ALLOWED = {1044, 1049, 1054, 1064, 1142, 1143, 1146, 1227, 1288, 1348, 1370, 1395, 1471}
_RESULT_TOO_LONG = 1301
_LOGS_STATEMENTS = 1665
_PASSWORD_EXPIRED = 1820  # MariaDB lets such a login in, and then refuses its statements.

_FOUND_ROWS = 2  # A client flag: an UPDATE counts the rows that it matched, changed or not.
# Without a strict mode, MySQL cuts and replaces bad values with only a warning.
_MODES = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
_DROPPED_MODES = {"PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL", "ORACLE", "MSSQL", ""}
_LONG_TEXT = 10_000
_HOW_TO_LOCK = "Locking rows needs UPDATE or DELETE on that table, or LOCK TABLES on its database."


class Variable(NamedTuple):
    """Follows a statement's parameters, to have a variable of the session set before it runs."""

    name: str
    value: bytes


class MySQLSession(DriverSession):
    """A PyMySQL connection, or a mysqlclient one from a SQLAlchemy engine."""

    title = "MySQL"
    drivers = ("pymysql",)
    placeholder = "%s"
    login_sql = "CURRENT_USER()"
    transactional_ddl = False

    @classmethod
    @override
    def open(cls, address: Address, *, create: bool) -> Any:
        pymysql = import_driver("pymysql", "mysql")
        settings = {
            "host": address.host,
            "port": address.port or 3306,
            "user": address.user,
            "password": (address.password or "").encode(),
            "database": address.database,
            "connect_timeout": 30,
            **{name: _typed_setting(name, value) for name, value in address.settings.items()},
            "charset": "utf8mb4",
            "client_flag": _FOUND_ROWS,
        }
        try:
            return pymysql.connect(**settings)
        except (TypeError, ValueError, OSError) as error:
            raise InputError(f"The URL's settings are wrong: {address.scrub(str(error))}") from None
        except RuntimeError as error:  # Without TLS, MySQL's sign-in needs PyMySQL's rsa extra.
            raise InputError(f"Cannot sign in: {error}.", how_to_install("mysql")) from None
        except pymysql.Error as error:
            detail = address.scrub(str(error.args[-1]))
            raise UnavailableError(f"Cannot connect to MySQL: {detail}") from None

    @override
    def prepare(self) -> None:
        if not hasattr(self.connection, "get_server_info"):
            raise InputError("crudsync reaches MySQL through PyMySQL or mysqlclient only.")
        self.connection.set_character_set("utf8mb4")
        [(version, modes, self.max_packet, self.identity_step, login)] = self.query(
            "SELECT VERSION(), @@sql_mode, @@max_allowed_packet, @@auto_increment_increment,"
            " CURRENT_USER()"
        )
        self.skips_grant_tables = login == "@" or login.startswith("skip-grants")
        self.mariadb = "MariaDB" in version
        self.version = tuple(map(int, re.findall(r"\d+", version)[:3]))
        oldest = (10, 6) if self.mariadb else (8, 0, 19)
        if self.version < oldest:
            raise InputError(f"{version} is too old. MariaDB 10.6 or MySQL 8.0.19 is needed.")
        kept_modes = [mode for mode in modes.split(",") if mode not in _DROPPED_MODES]
        wait = max(1, math.ceil(self.lock_timeout))
        self.execute(
            f"SET SESSION sql_mode = {P}, autocommit = 1, foreign_key_checks = 1,"
            f" unique_checks = 1, sql_safe_updates = 0, sql_select_limit = {2**64 - 1},"
            f" innodb_lock_wait_timeout = {wait:d}, lock_wait_timeout = {wait:d}",
            [",".join([*kept_modes, _MODES])],
        )
        self.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    @property
    @override
    def label(self) -> str:
        if self.mariadb:
            return super().label.replace(self.title, "MariaDB", 1)
        return super().label

    @override
    def explain(self, error: Exception) -> CrudsyncError:
        code, message = error.args if len(error.args) == 2 else (0, str(error))
        if code in _LOST or not self.connection.open:
            return ConnectionLostError(message or "it is closed")
        if code in _LOCKED:
            return locked(message)
        if code in _OUT_OF_SERVICE:
            return UnavailableError(f"The database cannot go on: {message}.")
        if code == _LOGS_STATEMENTS:
            # The format is not ours to change: a replica may depend on it.
            return InputError(
                "The server's binlog_format is STATEMENT, which allows no write at READ COMMITTED."
                " crudsync needs ROW or MIXED."
            )
        if code in _NOT_ALLOWED or code == _PASSWORD_EXPIRED:
            hint = _HOW_TO_LOCK if "SELECT with locking clause" in message else None
            return InputError(f"The database says: {message}.", hint)
        return RefusedError(message)

    @override
    def _send(self, sql: str, parameters: Sequence[Any]) -> None:
        """Sends long texts as base64, because PyMySQL is slow at text that needs escaping."""
        while parameters and isinstance(parameters[-1], Variable):
            self._set_in_parts(parameters[-1])
            parameters = parameters[:-1]
        long_texts = [
            index
            for index, value in enumerate(parameters)
            if type(value) is str and len(value) > _LONG_TEXT
        ]
        if long_texts:
            parameters = list(parameters)
            marks = [P] * len(parameters)
            for index in long_texts:
                marks[index] = f"CONVERT(FROM_BASE64({P}) USING utf8mb4)"
                parameters[index] = b64encode(parameters[index].encode()).decode()
            sql = with_marks(sql, marks)
            size = len(sql) + sum(len(value) for value in parameters if type(value) is str)
            if size > self.max_packet:
                raise self._too_long()  # The server would hang up.
        super()._send(sql, parameters)

    def _set_in_parts(self, variable: Variable) -> None:
        name, value = variable
        if len(value) > self.max_packet:  # CONCAT would give NULL.
            raise InputError(
                f"A value of {len(value):,} bytes cannot be written: the server's"
                f" max_allowed_packet is {self.max_packet:,} bytes.",
                "Raise that above the size of the value.",
            )
        size = self.max_packet // 2
        for start in range(0, len(value), size):
            part = f"FROM_BASE64('{b64encode(value[start : start + size]).decode()}')"
            if start:
                part = f"CONCAT({name}, {part})"
            self.cursor.execute(f"SET {name} = {part}")

    @override
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Record]:
        """Raises where a function's result is too long, which gives NULL and only a warning."""
        rows = super().query(sql, parameters)
        if getattr(self.cursor, "warning_count", True):
            self._require_whole_results()
        return rows

    @override
    def stream(self, sql: str) -> Iterator[Sequence[Any]]:
        """The usual cursor would fetch every row at once."""
        driver = type(self.connection).__module__.partition(".")[0]
        with self.explained():
            cursor = self.connection.cursor(import_module(f"{driver}.cursors").SSCursor)
            cursor.execute(sql)
            while rows := cursor.fetchmany(STREAMED_ROWS):
                yield rows
            cursor.close()
        self._require_whole_results()

    def _require_whole_results(self) -> None:
        if any(code == _RESULT_TOO_LONG for _, code, _ in super().query("SHOW WARNINGS")):
            raise self._too_long()

    def _too_long(self) -> InputError:
        return InputError(
            "A value is too large to be sent or read whole: the server's max_allowed_packet"
            f" is {self.max_packet:,} bytes.",
            "Raise that to six times the size of the largest value.",
        )

    @override
    def begin(self, *, write: bool) -> None:
        self.execute("START TRANSACTION" if write else "START TRANSACTION READ ONLY")

    @contextmanager
    @override
    def snapshot(self) -> Iterator[None]:
        self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")  # For the next one only.
        with self.transaction(write=False):
            yield

    @override
    def advisory_lock(self, name: str) -> None:
        # A lock's name has at most 64 characters.
        short_name = "crudsync " + hashlib.sha256(name.encode()).hexdigest()[:40]
        if self.scalar(f"SELECT GET_LOCK({P}, {P})", [short_name, self.lock_timeout]) != 1:
            raise locked("another run is at work on the same table")

    @override
    def rollback(self) -> None:
        """Releases the advisory locks too, which belong to the session."""
        super().rollback()
        self.query("SELECT RELEASE_ALL_LOCKS()")


def _typed_setting(name: str, value: str) -> bool | int | str:
    """A URL has only text, where PyMySQL wants numbers and booleans."""
    if name.endswith(("timeout", "port", "packet")):
        with suppress(ValueError):
            return int(value)
    return {"true": True, "false": False}.get(value.lower(), value)
