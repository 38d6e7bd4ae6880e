"""A script for the sqlite3 shell.

SQLite has no IF. So each statement has the condition that all steps before it are done. After an
error the shell skips the rest of the line, which is where a step counts itself as done.
"""

from typing import Any, override

from crudsync.databases.script.literals import comment
from crudsync.databases.script.steps import Advance, Check, Keep, Task, Variable, Write
from crudsync.databases.script.writer import (
    NOT_AS_PLANNED,
    STOPPED,
    Lines,
    ScriptWriter,
    cannot_keep,
)
from crudsync.databases.sqlite.literals import SQLiteLiterals
from crudsync.model.schema import Column, Table
from crudsync.model.values import NUMBER_KINDS

_ROLL_BACK_ANY = "SAVEPOINT crudsync; ROLLBACK;"

_START = f"""\
-- This ends any transaction that a script which was cut short has left open.
{_ROLL_BACK_ANY}
PRAGMA foreign_keys = ON;
PRAGMA busy_timeout = {{milliseconds:d}};
DROP TABLE IF EXISTS temp.crudsync_script;
DROP TABLE IF EXISTS temp.crudsync_keys;
-- A step runs only if `done` is the number of the one before it. `failed` names the row.
CREATE TEMP TABLE crudsync_script (
  done, failed, ended CONSTRAINT the_script_must_run_to_its_end CHECK (ended)
);
CREATE TEMP TABLE crudsync_keys (number INTEGER PRIMARY KEY, value);
INSERT INTO crudsync_script DEFAULT VALUES;
BEGIN IMMEDIATE; UPDATE crudsync_script SET done = 0;
UPDATE crudsync_script SET failed = 'its start' WHERE done IS NULL;"""

_END = f"""\
-- Outside a trigger, a bad JSON path is the one way to raise an error with a text of our own.
SELECT json_extract(0, '{STOPPED} at ' || failed
  || ': {NOT_AS_PLANNED[:-1]}, or an error above says why.')
FROM crudsync_script WHERE failed IS NOT NULL;
UPDATE OR ROLLBACK crudsync_script SET ended = done IS {{steps}}; COMMIT; SELECT 'Committed.';
{_ROLL_BACK_ANY}"""


class SQLiteScript(ScriptWriter):
    """Writes for SQLite."""

    literals = SQLiteLiterals()
    usage = 'sqlite3 DATABASE ".read FILE"'
    _steps_written = 0

    @override
    def start(self) -> Lines:
        return _START.format(milliseconds=round(self.backend.lock_timeout * 1000)).splitlines()

    @override
    def task(self, task: Task) -> Lines:
        return [
            comment(task.name),
            *self.steps(task),
            f"UPDATE crudsync_script SET failed = {self.literals.text(task.name)}"
            f" WHERE failed IS NULL AND done IS NOT {self._steps_written};",
        ]

    @override
    def end(self, parts: int) -> Lines:
        return _END.format(steps=self._steps_written).splitlines()

    @property
    def _all_is_well(self) -> str:
        return f"(SELECT done FROM crudsync_script) = {self._steps_written}"

    def _done(self, condition: str = "") -> str:
        """Counts a step as done, if the one before it is and a condition holds."""
        number = self._steps_written = self._steps_written + 1
        sql = f"UPDATE crudsync_script SET done = {number} WHERE done = {number - 1}"
        return f"{sql} AND {condition};" if condition else f"{sql};"

    @override
    def write(self, write: Write) -> Lines:
        # Cut short, a statement loses its conditions. The savepoint then keeps it from committing,
        # even if an error has ended the transaction.
        lines = ["SAVEPOINT crudsync;", *self.statement(write)]
        gate = f"{'  AND' if write.rows else 'WHERE'} {self._all_is_well}"
        done = self._done("changes() = 1" if write.counted else "")
        lines.append(f"{gate}; {done} RELEASE crudsync;")
        if write.keeps:
            if write.table.is_view:
                raise cannot_keep(write.table, write.keeps.column)
            lines += self._keep(write.keeps, write.table, "_rowid_ = last_insert_rowid()")
        if write.orphans:  # Ending this forgets what it has deferred.
            return ["PRAGMA defer_foreign_keys = ON;", *lines, "PRAGMA defer_foreign_keys = OFF;"]
        return lines

    @override
    def check(self, check: Check) -> Lines:
        rows = f"{self.table(check.rows.table)} WHERE {self.condition(check.rows)}"
        return [self._done(f"(SELECT count(*) FROM {rows}) = {check.count}")]

    @override
    def keep(self, keep: Keep) -> Lines:
        return self._keep(keep.variable, keep.rows.table, self.condition(keep.rows))

    def _keep(self, variable: Variable, table: Table, condition: str) -> Lines:
        number, column = variable
        return [
            f"INSERT INTO crudsync_keys SELECT {number}, {self.name(column.name)}",
            f"FROM {self.table(table)} WHERE {condition}; {self._done('changes() = 1')}",
        ]

    @override
    def advance(self, advance: Advance) -> Lines:
        return []  # It has no sequences.

    @override
    def create(self, table: Table) -> Lines:
        # CREATE takes no condition. The savepoint keeps it from committing if BEGIN has failed.
        return [f"SAVEPOINT crudsync; {self.backend.create_sql(table)}; {self._done()}"]

    @override
    def target(self, write: Write) -> str:
        if write.cells and write.table.replaces_on_conflict:
            return f"OR ABORT {super().target(write)}"
        return super().target(write)

    @override
    def new_row(self, write: Write, values: str) -> str:
        return f"SELECT {values}"

    @override
    def filter(self, write: Write, condition: str) -> str:
        if not write.one_of_many:
            return condition
        matches = f"SELECT _rowid_ FROM {self.table(write.table)} WHERE {condition}"
        return f"_rowid_ = ({matches} ORDER BY _rowid_ DESC)"

    @override
    def refers_to(self, column: Column, parent: Column, value: Any) -> str:
        test = super().refers_to(column, parent, value)
        if column.type.kind is parent.type.kind:
            return test
        # A cascade from the number 1 also reaches the text '1', and the other way round.
        child, key = self.name(column.name), self.value(parent, value)
        affinity = "NUMERIC" if parent.type.kind in NUMBER_KINDS else "TEXT"
        return f"({test} OR CAST({child} AS TEXT) = {key} OR {child} = CAST({key} AS {affinity}))"

    @override
    def variable(self, variable: Variable) -> str:
        return f"(SELECT value FROM crudsync_keys WHERE number = {variable.number})"


writer_for = SQLiteScript
