"""A script for sqlcmd or SSMS. Each part is a batch, and both go on after one that fails."""

from typing import override

from crudsync.databases.encoding import fill
from crudsync.databases.mssql.catalog import HIDDEN_SEQUENCE
from crudsync.databases.mssql.literals import AWKWARD, SqlServerLiterals
from crudsync.databases.script.steps import Advance, Check, Keep, Step, Variable, Write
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
from crudsync.errors import InputError
from crudsync.rules import Verb

_FAIL = f"THROW 50000, '{NOT_AS_PLANNED}', 1;"

# sqlcmd starts with QUOTED_IDENTIFIER off, which a filtered index refuses.
_START = """\
SET NOCOUNT ON; SET XACT_ABORT ON; SET IMPLICIT_TRANSACTIONS OFF; SET QUOTED_IDENTIFIER ON;
SET ANSI_NULLS ON; SET ANSI_PADDING ON; SET ANSI_WARNINGS ON; SET ARITHABORT ON;
SET CONCAT_NULL_YIELDS_NULL ON; SET NUMERIC_ROUNDABORT OFF; SET LOCK_TIMEOUT {milliseconds};
-- This ends any transaction that a script which was cut short has left open.
IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
IF OBJECT_ID('tempdb..#crudsync_script') IS NOT NULL DROP TABLE #crudsync_script;
IF OBJECT_ID('tempdb..#crudsync_keys') IS NOT NULL DROP TABLE #crudsync_keys;
GO
-- A batch runs only if done is the number of the one before it.
CREATE TABLE #crudsync_script (done int NULL, failed nvarchar(2000) NULL);
CREATE TABLE #crudsync_keys (number int PRIMARY KEY, value sql_variant NULL);
INSERT INTO #crudsync_script VALUES (NULL, NULL);
-- Twice, so that a COMMIT in a trigger commits nothing.
BEGIN TRANSACTION; BEGIN TRANSACTION;
UPDATE #crudsync_script SET done = 0;
GO"""

_ALL_IS_WELL = "@@TRANCOUNT = 2 AND EXISTS (SELECT 1 FROM #crudsync_script WHERE done = {})"

_CATCH = f"""\
END TRY
BEGIN CATCH
  IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
  UPDATE #crudsync_script SET failed = LEFT(@row + ': ' + CASE
    WHEN @masked = 0 OR ERROR_MESSAGE() = '{NOT_AS_PLANNED}' THEN ERROR_MESSAGE()
    ELSE '{WITHHELD}' + CAST(ERROR_NUMBER() AS varchar(10)) END, 1900);"""

_END = f"""\
IF {{all_is_well}}
BEGIN
  COMMIT TRANSACTION; COMMIT TRANSACTION;
  PRINT 'Committed.';
END
ELSE
BEGIN
  DECLARE @failed nvarchar(2000);
  SELECT @failed = COALESCE(failed, 'the error above.') FROM #crudsync_script;
  IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION;
  -- State 127 has sqlcmd exit with an error code.
  RAISERROR('{STOPPED} at %s', 16, 127, @failed);
END
GO"""


class SqlServerScript(ScriptWriter):
    """Writes for SQL Server."""

    literals = SqlServerLiterals()
    usage = "sqlcmd -S SERVER -d DATABASE -i FILE"
    assignment = "SET @{} = {};"
    tasks_in_a_part = 100  # The time to compile a batch grows faster than its length.

    @override
    def start(self) -> Lines:
        milliseconds = round(min(self.backend.lock_timeout * 1000, 2**31 - 1))
        return _START.format(milliseconds=milliseconds).splitlines()

    @override
    def part(self, number: int, body: Lines) -> Lines:
        # A step that fails does not reach its own SET.
        switches = (line for line in body if line.startswith("SET IDENTITY_INSERT"))
        switches_off = dict.fromkeys(line for line in switches if line.endswith(" OFF;"))
        done = f"UPDATE #crudsync_script SET done = {number} WHERE done = {number - 1};"
        return [
            f"DECLARE @row nvarchar(1000) = 'part {number}', @masked bit = 0, @sql nvarchar(max);",
            f"IF {_ALL_IS_WELL.format(number - 1)}",
            "BEGIN TRY",
            *indented([*body, "", done]),
            _CATCH,
            *indented(list(switches_off)),
            "END CATCH",
            "GO",
        ]

    @override
    def end(self, parts: int) -> Lines:
        return _END.format(all_is_well=_ALL_IS_WELL.format(parts)).splitlines()

    @override
    def step(self, step: Step) -> Lines:
        """A name cannot be escaped, so a step with an awkward one is run from a text."""
        lines = super().step(step)
        sql = " ".join(lines)
        if AWKWARD.search(sql):
            return [f"SET @sql = {self.literals.text(sql)};", "EXEC sp_executesql @sql;"]
        return lines

    @override
    def write(self, write: Write) -> Lines:
        lines = ended(self.statement(write))
        if write.counted:
            lines.append(f"IF @@ROWCOUNT <> 1 {_FAIL}")
        if not write.rows and any(column.identity for column, _ in write.cells):
            switch = f"SET IDENTITY_INSERT {self.table(write.table)}"
            return [f"{switch} ON;", *lines, f"{switch} OFF;"]
        return lines

    @override
    def check(self, check: Check) -> Lines:
        rows = f"{self.table(check.rows.table)} WITH (UPDLOCK, HOLDLOCK)"
        return [
            f"IF (SELECT COUNT(*) FROM {rows} WHERE {self.condition(check.rows)}) <> {check.count}",
            f"  {_FAIL}",
        ]

    @override
    def keep(self, keep: Keep) -> Lines:
        number, column = keep.variable
        return [
            f"INSERT INTO #crudsync_keys SELECT {number}, {self.name(column.name)}",
            f"FROM {self.table(keep.rows.table)} WHERE {self.condition(keep.rows)};",
        ]

    @override
    def advance(self, advance: Advance) -> Lines:
        sequence = advance.column.sequence
        assert sequence
        if sequence == HIDDEN_SEQUENCE:
            raise InputError(
                f"This login cannot see how {advance.column.name} is generated, so a script could"
                " not keep later keys from colliding with those that it gives.",
                "Use a login that has VIEW DEFINITION.",
            )
        restart = self.literals.text(f"ALTER SEQUENCE {sequence} RESTART WITH ")
        return [
            # Until its first use, its current value is the next that it gives.
            f"SET @sql = (SELECT CONCAT({restart}, furthest + step) FROM (",
            "  SELECT CAST(increment AS bigint) AS step, CAST(current_value AS bigint) AS reached,",
            f"    IIF(CAST(increment AS bigint) > 0, {advance.highest}, {advance.lowest})"
            " AS furthest",
            f"  FROM sys.sequences WHERE object_id = OBJECT_ID({self.literals.text(sequence)})",
            ") AS s WHERE (furthest - reached) * SIGN(step) >= 0);",
            "IF @sql IS NOT NULL EXEC sp_executesql @sql;",
        ]

    @override
    def target(self, write: Write) -> str:
        return f"TOP (1) {super().target(write)}" if write.one_of_many else super().target(write)

    @override
    def new_row(self, write: Write, values: str) -> str:
        if not write.keeps:
            return super().new_row(write, values)
        number, column = write.keeps
        if write.table.fires(Verb.INSERT, "INSTEAD"):  # OUTPUT would show the row as it was sent.
            raise cannot_keep(write.table, column)
        output = f"OUTPUT {number}, inserted.{self.name(column.name)}"
        return f"{output} INTO #crudsync_keys (number, value) VALUES ({values})"

    @override
    def variable(self, variable: Variable) -> str:
        number, column = variable
        value = f"(SELECT value FROM #crudsync_keys WHERE number = {number})"
        return fill(column.storage.match or "{}", f"CAST({value} AS {column.type.name})")


writer_for = SqlServerScript
