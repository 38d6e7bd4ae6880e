"""Scripts for the mysql and mariadb clients.

After a lost connection, the client may connect again and go on in autocommit mode. The variables
are gone then, so that no further step runs.
"""

from abc import abstractmethod
from typing import cast, override

from crudsync.databases.mysql import MySQL
from crudsync.databases.mysql.literals import AWKWARD, MySQLLiterals, is_instant, same_instant
from crudsync.databases.script.steps import Advance, Check, Keep, Task, Variable, Write
from crudsync.databases.script.writer import (
    NOT_AS_PLANNED,
    STOPPED,
    WITHHELD,
    Lines,
    ScriptWriter,
    cannot_keep,
    ended,
    indented,
)
from crudsync.databases.set_based import SetBased
from crudsync.errors import InputError
from crudsync.model.schema import Column, Table

_CLIENT_PACKET = 16 * 2**20
"""The client's own max_allowed_packet, unless it is given another."""

_START = """\
-- This ends any transaction that a script which was cut short has left open.
ROLLBACK;
SET NAMES utf8mb4;
-- Nothing runs unless @crudsync_done shows that all before it has ended well.
SET @crudsync_done = NULL, @crudsync_made = 0, @crudsync_row = 'its start', @crudsync_why = NULL,
  @crudsync_masked = FALSE, @crudsync_autocommit = @@autocommit, @crudsync_mode = @@sql_mode;
SET SESSION autocommit = 0, foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0,
  innodb_lock_wait_timeout = {seconds:d}, lock_wait_timeout = {seconds:d},
  sql_mode = {mode}, @crudsync_done = 0;"""

_MESSAGE = (
    "IF(@crudsync_row IS NULL,\n"
    "  'The connection was lost. All of the script was committed or none of it.',\n"
    f"  CONCAT_WS('', '{STOPPED} at ', @crudsync_row, ': ', @crudsync_why))"
)

_BEFORE_A_BLOCK = f"""\
DELIMITER //
BEGIN NOT ATOMIC
DECLARE not_as_planned CONDITION FOR SQLSTATE 'CS001';
DECLARE EXIT HANDLER FOR not_as_planned SET @crudsync_why = '{NOT_AS_PLANNED}';
DECLARE EXIT HANDLER FOR SQLEXCEPTION BEGIN
  GET DIAGNOSTICS @crudsync_count = NUMBER;
  GET DIAGNOSTICS CONDITION @crudsync_count
    @crudsync_why = MESSAGE_TEXT, @crudsync_code = MYSQL_ERRNO;
  IF @crudsync_masked THEN
    SET @crudsync_why = CONCAT('{WITHHELD}', @crudsync_code);
  END IF;
END;"""


def writer_for(backend: SetBased, tables: list[Table]) -> ScriptWriter:
    """Only MariaDB has IF and error handlers outside a stored procedure."""
    if cast("MySQL", backend).mariadb:
        return MariaDBScript(backend, tables)
    return MySQLScript(backend, tables)


class _Script(ScriptWriter):
    """What the two have in common."""

    literals = MySQLLiterals()

    def __init__(self, backend: SetBased, tables: list[Table]) -> None:
        super().__init__(backend, tables)
        self._made: list[Table] = []
        # Run in a copy of the database, the script must not change the original.
        current = backend.scalar("SELECT DATABASE()")
        self._names_schemas = any(table.name.schema != current for table in tables)

    @abstractmethod
    def _run(self, statement: Lines, condition: str = "") -> Lines:
        """A step that runs a statement, if there is one, after which a condition must hold."""

    @override
    def start(self) -> Lines:
        mode = self.literals.text(self.backend.scalar("SELECT @@sql_mode"))
        seconds = max(1, round(self.backend.lock_timeout))
        return _START.format(mode=mode, seconds=seconds).splitlines()

    @override
    def steps(self, task: Task) -> Lines:
        """Refuses a row that would not fit a packet, with room for those that are sent with it."""
        lines = super().steps(task)
        packet = min(cast("MySQL", self.backend).max_packet, _CLIENT_PACKET)
        if sum(map(len, lines)) > packet * 3 // 4:
            raise InputError(
                f"A script cannot carry the values of {task.name}: the client and the server take"
                f" {packet:,} bytes at once.",
                "Apply this row without --script.",
            )
        return lines

    def _end(self, done: int) -> Lines:
        """Leaves @crudsync_committed true, or everything as it was."""
        lines = [
            *_prepared(f"IF(@crudsync_done = {done}, 'COMMIT', 'DO 0')"),
            f"SET @crudsync_committed = ROW_COUNT() = 0 AND @crudsync_done <=> {done};",
            "ROLLBACK;",
        ]
        for number, table in enumerate(self._made, 1):  # CREATE has committed by itself.
            drop = self.literals.text(f"DROP TABLE {self.table(table)}")
            lines += _prepared(
                f"IF(NOT @crudsync_committed AND @crudsync_made >= {number}, {drop}, 'DO 0')"
            )
        lines += [
            "SET SESSION autocommit = IFNULL(@crudsync_autocommit, 1),",
            "  sql_mode = IFNULL(@crudsync_mode, @@sql_mode);",
            "SELECT 'Committed.' AS crudsync FROM DUAL WHERE @crudsync_committed;",
        ]
        return lines

    @override
    def write(self, write: Write) -> Lines:
        lines = []
        for column, value in write.cells:
            if is_instant(column, value):
                lines += self._run([], same_instant(self.value(column, value), value))
        lines += self._run(self.statement(write), "ROW_COUNT() = 1")
        if write.keeps:
            column = write.keeps.column
            if not (column.identity or column.sequence):
                raise cannot_keep(write.table, column)
            value = "LAST_INSERT_ID()" if column.identity else f"LASTVAL({self._sequence(column)})"
            lines += self._run([f"SET {self.variable(write.keeps)} = {value}"], "ROW_COUNT() = 0")
        return lines

    @override
    def check(self, check: Check) -> Lines:
        rows = f"{self.table(check.rows.table)} WHERE {self.condition(check.rows)}"
        select = f"SELECT COUNT(*) INTO @crudsync_count FROM {rows} FOR UPDATE"
        return self._run([select], f"ROW_COUNT() = 1 AND @crudsync_count = {check.count}")

    @override
    def keep(self, keep: Keep) -> Lines:
        select = [
            f"SELECT {self.name(keep.variable.column.name)} INTO {self.variable(keep.variable)}",
            f"FROM {self.table(keep.rows.table)} WHERE {self.condition(keep.rows)} FOR UPDATE",
        ]
        return self._run(select, "ROW_COUNT() = 1")

    @override
    def advance(self, advance: Advance) -> Lines:
        return self._run([f"DO SETVAL({self._sequence(advance.column)}, {advance.highest})"])

    def _sequence(self, column: Column) -> str:
        assert column.sequence
        if self._names_schemas:
            return column.sequence
        return column.sequence.removeprefix(f"{self.name(self.tables[0].name.schema)}.")

    @override
    def create(self, table: Table) -> Lines:
        self._made.append(table)
        sql = self.backend.create_sql(table)
        sql = sql.replace(self.backend.qualified(table.name), self.table(table), 1)
        return self._create(sql, len(self._made))

    @abstractmethod
    def _create(self, sql: str, number: int) -> Lines:
        """Makes a table, and then sets @crudsync_made to its number."""

    @override
    def filter(self, write: Write, condition: str) -> str:
        return f"{condition} LIMIT 1" if write.one_of_many else condition

    @override
    def variable(self, variable: Variable) -> str:
        return f"@crudsync_key_{variable.number}"

    @override
    def table(self, table: Table) -> str:
        return super().table(table) if self._names_schemas else self.name(table.name.name)

    def _in_ascii(self, statement: Lines) -> Lines:
        """A name cannot be escaped, so a statement with an awkward one is run from a text."""
        if not statement:
            return []
        sql = " ".join(statement)
        return _prepared(self.literals.text(sql)) if AWKWARD.search(sql) else ended(statement)


class MariaDBScript(_Script):
    """Each part is a block, whose handlers note the error. The last statement raises it."""

    usage = "mariadb DATABASE < FILE"

    @override
    def part(self, number: int, body: Lines) -> Lines:
        return [
            _BEFORE_A_BLOCK,
            f"IF @crudsync_done = {number - 1} THEN",
            *indented([*body, "", f"SET @crudsync_done = {number};"]),
            "END IF;",
            "END//",
            "DELIMITER ;",
        ]

    @override
    def end(self, parts: int) -> Lines:
        signal = "'SIGNAL SQLSTATE ''45000'' SET MESSAGE_TEXT = @crudsync_why'"
        return [
            *self._end(parts),
            f"SET @crudsync_why = LEFT({_MESSAGE}, 500);",
            f"EXECUTE IMMEDIATE IF(@crudsync_committed, 'DO 0', {signal});",
        ]

    @override
    def _run(self, statement: Lines, condition: str = "") -> Lines:
        lines = self._in_ascii(statement)
        if condition:
            lines.append(f"IF ({condition}) IS NOT TRUE THEN SIGNAL not_as_planned; END IF;")
        return lines

    @override
    def _create(self, sql: str, number: int) -> Lines:
        return [*self._run([sql]), f"SET @crudsync_made = {number};"]


class MySQLScript(_Script):
    """Each write has the condition that all steps before it are done."""

    usage = "mysql DATABASE < FILE"
    _steps_written = 0

    @property
    def _all_is_well(self) -> str:
        return f"@crudsync_done = {self._steps_written}"

    @override
    def task(self, task: Task) -> Lines:
        name = self.literals.text(task.name)
        lines = [f"SET @crudsync_row = IF({self._all_is_well}, {name}, @crudsync_row);"]
        return lines + self.steps(task)

    @override
    def end(self, parts: int) -> Lines:
        return [
            *self._end(self._steps_written),
            f"SET @crudsync_why = '{NOT_AS_PLANNED[:-1]}, or an error above says why.';",
            "-- MySQL has no IF here. A bad setting raises the error, and quotes our text.",
            f"SET SESSION sql_warnings = IF(@crudsync_committed, 'OFF', {_MESSAGE});",
        ]

    @override
    def _run(self, statement: Lines, condition: str = "") -> Lines:
        condition = f"{self._all_is_well} AND {condition or 'ROW_COUNT() >= 0'}"
        self._steps_written += 1
        done = f"SET @crudsync_done = IF({condition}, {self._steps_written}, @crudsync_done);"
        return [*self._in_ascii(statement), done]

    @override
    def _create(self, sql: str, number: int) -> Lines:
        create = _prepared(f"IF({self._all_is_well}, {self.literals.text(sql)}, 'DO 0')")
        create += self._run([])
        return [*create, f"SET @crudsync_made = IF({self._all_is_well}, {number}, @crudsync_made);"]

    @override
    def new_row(self, write: Write, values: str) -> str:
        return f"SELECT {values} FROM DUAL WHERE {self._all_is_well}"

    @override
    def filter(self, write: Write, condition: str) -> str:
        return f"{self._all_is_well} AND {super().filter(write, condition)}"


def _prepared(text: str) -> Lines:
    """Runs the statement that an expression gives."""
    return [
        f"SET @crudsync_sql = {text};",
        "PREPARE crudsync FROM @crudsync_sql; EXECUTE crudsync;",
    ]
