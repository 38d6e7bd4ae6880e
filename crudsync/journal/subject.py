"""What `history --table` and `--row` are about: a table and a row, from the words that were typed.

The journal outlives tables and columns, so either may be known only to the journal.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

from crudsync.changes.headers import position_of
from crudsync.changes.server_validation import validate_on_server
from crudsync.convert import literal, normal_form
from crudsync.databases.catalog import nearest
from crudsync.databases.session import P
from crudsync.errors import InputError
from crudsync.journal import reading
from crudsync.journal.row_index import ignores_case
from crudsync.journal.store import Journal
from crudsync.model.encoding import loads
from crudsync.model.results import Problem
from crudsync.model.schema import Column, Table, TableName
from crudsync.model.sheets import fold
from crudsync.model.values import Gap, Kind, Value
from crudsync.options import Options

type Cells = Mapping[str, Value]
"""Some of a row's values, by column name."""


@dataclass(frozen=True)
class JournalledTable:
    """A table as the journal names it."""

    journal: Journal
    name: TableName
    table: Table | None
    """None if it has been dropped, or the login cannot see it."""

    @property
    def label(self) -> str:
        """Its name for people."""
        return self.journal.catalog.label(self.name)

    @property
    def primary_key(self) -> tuple[str, ...]:
        """As it is now."""
        return self.table.primary_key if self.table else ()

    def column(self, name: str) -> Column | None:
        """The column of that name, if the table still has it."""
        if self.table and name in self.table.position:
            return self.table.named([name])[0]
        return None

    def select(self, columns: str, condition: str = "", *parameters: object) -> list[Any]:
        """Some columns of the table's batches in crudsync_changes."""
        journal = self.journal
        if not journal.version:
            return []
        journal.require_right_to_read("changes")
        rows = journal.backend.query(
            f"SELECT table_schema, table_name, {columns} FROM {journal.table('changes')}"
            f" WHERE table_name = {P} AND {condition or reading.is_a_batch(journal)}",
            [self.name.name, *parameters],
        )
        # The server may ignore the case of a name.
        return [row[2:] for row in rows if (row[0] or "", row[1]) == self.name]

    def journalled_columns(self) -> list[str]:
        """The columns that it has had in any run."""
        texts = dict.fromkeys(text for (text,) in self.select("column_names"))
        return list(dict.fromkeys(name for text in texts for name in loads(text)))

    def runs(self) -> set[int]:
        """The runs that changed it, by a sheet or by a cascade, or erased one of its rows."""
        journal = self.journal
        runs = {run for (run,) in self.select("run")}
        if journal.version:
            without_changes = "(r.pruned = 1 AND r.applied > 0)"
            if journal.is_current:
                without_changes += " OR r.forgot IS NOT NULL"
            rows = journal.backend.query(
                f"SELECT s.table_schema, s.table_name, s.run FROM {journal.table('sheets')} s"
                f" JOIN {journal.table('runs')} r ON r.run = s.run WHERE {without_changes}"
            )
            runs.update(run for schema, name, run in rows if (schema or "", name) == self.name)
        return runs

    def speller(self, name: str) -> Callable[[Value], str]:
        """Gives the values of a column one spelling, whatever type the column had at the time."""
        column = self.column(name)
        if column and column.type.kind is Kind.DECIMAL:
            return _number
        if column and column.storage.loose:
            normal = normal_form(column.type)
            return lambda value: str(normal(value))
        return str

    def typed_cells(self, typed: Mapping[str, object]) -> Cells:
        """The columns and values of --row, as the database has them."""
        cells: dict[str, Value] = {}
        for spelled, given in typed.items():
            name = self._column_name(spelled)
            if name in cells:
                raise InputError(f"--row names {name} twice.", "Ask for one row at a time.")
            cells[name] = self._value(name, given)
        return cells

    def _column_name(self, spelled: str) -> str:
        position = position_of(spelled, self.table) if self.table else None
        if self.table and position is not None:
            return self.table.columns[position].name
        known = self.journalled_columns()
        for name in (spelled, *(name for name in known if fold(name) == fold(spelled))):
            if name in known:
                return name
        close = nearest(spelled, [*known, *(self.table.position if self.table else ())])
        raise InputError(
            f"{self.label} has no column {spelled}, which --row names.",
            f"Did you mean {close}?" if close else None,
        )

    def _value(self, name: str, given: object) -> Value:
        column = self.column(name)
        if given is None or given == "":
            raise InputError(f"--row {name} needs a value.")
        if not column:
            return given if isinstance(given, bytes) else str(given)
        # A column may have been made shorter since a row was deleted.
        holds = replace(column.type, length=None) if column.type.kind is Kind.TEXT else column.type
        value = literal(given, holds, Options(null_word=""))
        if not isinstance(value, Problem) and column.storage.server_check == "spelling":
            [value], problems = validate_on_server(self.journal.backend, column, [value])
            value = problems.get(0, value)
        if isinstance(value, Problem) and column.masked:
            raise InputError(f"--row {name}: that is not a value that {column.type.name} can hold.")
        if isinstance(value, Problem):
            raise InputError(f"--row {name}: {value.message}", value.hint)
        return value

    def test_for(self, name: str, wanted: Value) -> Callable[[Value], bool]:
        """Tells whether a journalled value of a column is this one, as the database would say."""
        column, spell = self.column(name), self.speller(name)
        spelled = spell(wanted)
        if not (column and ignores_case(column)):
            return lambda value: spell(value) == spelled and _is_a_value(value)
        loosely = spelled.rstrip().casefold()

        @cache
        def is_equal_there(text: str) -> bool:
            return self.journal.backend.equivalents([column], [(spelled,), (text,)])[1] == 0

        def test(value: Value) -> bool:
            text = str(value)
            if text.rstrip().casefold() != loosely or not _is_a_value(value):
                return False
            return text == spelled or is_equal_there(text)

        return test

    def stored_rows(self, cells: Cells, columns: Iterable[str]) -> list[Cells] | None:
        """Some columns of the rows that have these cells now. None if there is no telling."""
        table, backend = self.table, self.journal.backend
        key = [column for name in cells if (column := self.column(name))]
        if not (table and len(key) == len(cells)):
            return None
        if not all(column.readable and column.storage.comparable for column in key):
            return None
        if not self.journal.catalog.may_read(self.name) and all(c.readable for c in table.columns):
            return None
        wanted = {*columns, *cells}
        names = [each.name for each in table.columns if each.readable and each.name in wanted]
        positions = table.positions(cells)
        values = [
            backend.as_spelled(table, position, [value])[0]
            for position, value in zip(positions, cells.values())
        ]
        _, rows = backend.find(table, key, [tuple(values)], columns=table.named(names))
        return [dict(zip(names, row)) for row in rows]


def find_table(journal: Journal, spelled: str) -> JournalledTable:
    """The table that a typed name means: one that exists, or else one that the journal knows."""
    catalog = journal.catalog
    table = catalog.find(spelled)
    if table:
        return JournalledTable(journal, table.name, table)
    gone = [
        name
        for name in journalled_tables(journal)
        if fold(spelled) in (fold(name.name), fold(".".join(name)))
    ]
    exact = [name for name in gone if spelled in (name.name, ".".join(name))]
    match exact or gone:
        case [name]:
            return JournalledTable(journal, name, None)
        case []:
            table = catalog.require(spelled)  # It raises, with a suggestion.
            return JournalledTable(journal, table.name, table)
        case several:
            listed = " and ".join(map(catalog.label, several))
            raise InputError(f"{spelled} could be {listed}.", "Spell it exactly with --table.")


def journalled_tables(journal: Journal) -> Sequence[TableName]:
    """Every table that a sheet was for, or that the journal has changes of."""
    if not journal.version:
        return []
    journal.require_right_to_read("changes")
    sql = "SELECT DISTINCT table_schema, table_name FROM "
    return sorted(
        {
            TableName(schema or "", name)
            for table in ("sheets", "changes")
            for schema, name in journal.backend.query(sql + journal.table(table))
        }
    )


def _is_a_value(value: object) -> bool:
    return value is not None and type(value) is not Gap


def _number(value: Value) -> str:
    try:
        text = f"{Decimal(str(value)):f}"
    except InvalidOperation:
        return str(value)
    return text.rstrip("0").removesuffix(".") if "." in text else text
