"""A script for psql. Each part is a DO block, and any error aborts the transaction."""

from typing import override

from crudsync.databases.postgresql.literals import (
    BLOCK_QUOTE,
    PostgreSQLLiterals,
    with_escaped_names,
)
from crudsync.databases.script.steps import Advance, Check, Keep, Variable, Write
from crudsync.databases.script.writer import (
    NOT_AS_PLANNED,
    STOPPED,
    WITHHELD,
    Lines,
    ScriptWriter,
    ended,
    indented,
)
from crudsync.model.schema import Table

_EXPECT = (
    "GET DIAGNOSTICS crudsync_count = ROW_COUNT;"
    " IF crudsync_count <> {} THEN RAISE SQLSTATE 'CS001'; END IF;"
)

_START = """\
\\set ON_ERROR_STOP on
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL datestyle = ISO;
SET LOCAL intervalstyle = iso_8601;
SET LOCAL extra_float_digits = 3;
SET LOCAL timezone = {timezone};
SET LOCAL lock_timeout = {milliseconds:d};
-- The foreign key refuses any COMMIT until the last statement has run.
CREATE TEMPORARY TABLE crudsync_script (
  done integer PRIMARY KEY,
  last integer CONSTRAINT the_script_must_run_to_its_end
    REFERENCES crudsync_script DEFERRABLE INITIALLY DEFERRED
) ON COMMIT DROP;
INSERT INTO crudsync_script VALUES (0, -1);
CREATE TEMPORARY TABLE crudsync_keys (number integer PRIMARY KEY, value text) ON COMMIT DROP;"""

_BEFORE_A_PART = f"""\
DO {BLOCK_QUOTE}
#variable_conflict use_column
DECLARE
  crudsync_row text := 'part {{number}}';
  crudsync_masked integer := 0;
  crudsync_count bigint;
  crudsync_key text;
BEGIN
  UPDATE pg_temp.crudsync_script SET done = {{number}} WHERE done = {{number}} - 1;
  IF NOT FOUND THEN RAISE 'The part before it has not run.'; END IF;"""

# The error is raised anew, as its DETAIL and CONTEXT would quote the whole row.
_AFTER_A_PART = f"""\
EXCEPTION
  WHEN SQLSTATE 'CS001' THEN
    RAISE '{STOPPED} at %: {NOT_AS_PLANNED}', crudsync_row;
  WHEN OTHERS THEN
    RAISE '{STOPPED} at %: %', crudsync_row,
      CASE WHEN crudsync_masked = 1 THEN '{WITHHELD}' || SQLSTATE ELSE SQLERRM END;
END {BLOCK_QUOTE};"""


class PostgreSQLScript(ScriptWriter):
    """Writes for PostgreSQL."""

    literals = PostgreSQLLiterals()
    usage = "psql -d DATABASE -f FILE"
    assignment = "crudsync_{} := {};"

    @override
    def start(self) -> Lines:
        # Some types, such as tstzrange, were read as text in this zone.
        timezone = self.literals.text(self.backend.scalar("SHOW timezone"))
        milliseconds = max(1, round(self.backend.lock_timeout * 1000))
        return _START.format(timezone=timezone, milliseconds=milliseconds).splitlines()

    @override
    def part(self, number: int, body: Lines) -> Lines:
        return [_BEFORE_A_PART.format(number=number), *indented(body), _AFTER_A_PART]

    @override
    def end(self, parts: int) -> Lines:
        masked = any(table.masked for table in self.tables)
        last_part = [
            "",
            "crudsync_row := 'the deferred constraints';",
            f"crudsync_masked := {masked:d};",
            "UPDATE crudsync_script SET done = last;",
            "SET CONSTRAINTS ALL IMMEDIATE;",
        ]
        return [*self.part(parts + 1, last_part), "", "COMMIT;"]

    @override
    def write(self, write: Write) -> Lines:
        lines = self.statement(write)
        if write.keeps:
            lines.append(f"RETURNING {self.name(write.keeps.column.name)}::text INTO crudsync_key")
        lines = ended(lines)
        if write.counted:
            lines.append(_EXPECT.format(1))
        if write.keeps:
            lines.append(f"INSERT INTO crudsync_keys VALUES ({write.keeps.number}, crudsync_key);")
        return lines

    @override
    def check(self, check: Check) -> Lines:
        table = check.rows.table
        # A view that needs triggers to be written cannot be locked.
        lock = "" if table.is_view and table.triggers else " FOR UPDATE"
        return [
            f"PERFORM FROM {self.table(table)} WHERE {self.condition(check.rows)}{lock};",
            _EXPECT.format(check.count),
        ]

    @override
    def keep(self, keep: Keep) -> Lines:
        number, column = keep.variable
        return [
            f"INSERT INTO crudsync_keys SELECT {number}, {self.name(column.name)}::text",
            f"FROM {self.table(keep.rows.table)} WHERE {self.condition(keep.rows)};",
        ]

    @override
    def advance(self, advance: Advance) -> Lines:
        assert advance.column.sequence
        sequence = advance.column.sequence
        return [
            "PERFORM setval(seqrelid, furthest)",
            f"FROM pg_sequence, {with_escaped_names(sequence)},",
            f"  coalesce(CASE WHEN seqincrement > 0 THEN {advance.highest} END, {advance.lowest})"
            " AS furthest",
            f"WHERE seqrelid = {self.literals.text(sequence)}::regclass",
            "  AND (furthest::numeric - last_value) * seqincrement >= is_called::integer;",
        ]

    @override
    def create(self, table: Table) -> Lines:
        return [with_escaped_names(line) for line in super().create(table)]

    @override
    def new_row(self, write: Write, values: str) -> str:
        if any(column.identity for column, _ in write.cells):
            return f"OVERRIDING SYSTEM VALUE VALUES ({values})"
        return super().new_row(write, values)

    @override
    def filter(self, write: Write, condition: str) -> str:
        if not write.one_of_many:
            return condition
        first = f"SELECT tableoid, ctid FROM {self.table(write.table)} WHERE {condition} LIMIT 1"
        return f"(tableoid, ctid) = ({first} FOR UPDATE)"

    @override
    def variable(self, variable: Variable) -> str:
        value = f"value::{with_escaped_names(variable.column.type.name)}"
        return f"(SELECT {value} FROM crudsync_keys WHERE number = {variable.number})"

    @override
    def quote(self, name: str) -> str:
        return with_escaped_names(super().quote(name))


writer_for = PostgreSQLScript
