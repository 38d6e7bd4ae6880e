"""What the journal has on the sheets of a run, from the runs before it."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Any

from crudsync.journal import reading, sealing
from crudsync.journal.records import HASH_DIGITS, Mark, SheetRow
from crudsync.journal.store import Journal
from crudsync.model.schema import TableName

_AS_SQL = {
    "values_hash": f"SUBSTRING(rows_hash, 1, {HASH_DIGITS})",
    "cells_hash": f"SUBSTRING(rows_hash, {HASH_DIGITS + 2}, {HASH_DIGITS})",
}


class EarlierRuns:
    """A cache of recorded sheets, by a field of `SheetRow`. It is good for one transaction."""

    def __init__(self, journal: Journal, new_tables: Collection[TableName]) -> None:
        self.journal = journal
        self._new_tables = new_tables
        self._sheets: dict[tuple[TableName, str, str | None], list[SheetRow]] = {}

    def fetch(self, field: str, values: Iterable[str | None]) -> None:
        """Looks up the sheets that have one of these values in a field, for `having`."""
        found: dict[tuple[TableName, str, str | None], list[SheetRow]] = {}
        wanted = [value for value in values if value]
        for row in reading.earlier_sheets(self.journal, _AS_SQL.get(field, field), wanted):
            if row.table not in self._new_tables:  # A table that this run makes has no past.
                found.setdefault((row.table, field, getattr(row, field)), []).append(row)
        self._sheets |= found

    def having(self, table: TableName, field: str, value: str | None) -> list[SheetRow]:
        """The fetched sheets of a table that have this value in a field, oldest first."""
        return self._sheets.get((table, field, value), [])

    def standing(self, table: TableName, field: str, value: str | None) -> list[SheetRow]:
        """Those of `having` whose runs have not been undone."""
        return [row for row in self.having(table, field, value) if row.run not in self.undone]

    def of_the_same_file(self, sheet: SheetRow) -> Iterator[SheetRow]:
        """The sheets that stand from this file, from its reports, or from the file it reports."""
        for path in (sheet.path_hash, sheet.report_of):
            yield from self.standing(sheet.table, "path_hash", path)
            yield from self.standing(sheet.table, "report_of", path)

    @cached_property
    def undone(self) -> dict[int, int]:
        """Each run that stands undone, and the run that undid it."""
        return self.journal.undone()

    def marks(self, row: SheetRow, kind: Mark) -> list[Any]:
        """One of the lists that the journal keeps about a sheet."""
        self.journal.require_right_to_read("marks", "--again applies the file without them.")
        return reading.marks(self.journal, row.run, row.sheet, kind)

    def sealed(self, row: SheetRow, secret: str) -> list[Any]:
        """What a run kept for the workbook that has this secret. Empty if there is no such."""
        self.journal.require_right_to_read("marks")
        return sealing.unseal(secret, reading.marks(self.journal, row.run, row.sheet, Mark.SEALED))

    def written(self, row: SheetRow, export_id: str) -> list[Any]:
        """What a run of an exported workbook wrote to each row."""
        if row.export_id != export_id:
            return self.sealed(row, export_id)
        table, _ = reading.place_of(self.journal, Mark.WRITTEN)
        hint = f"Or export again: run {row.run} applied this workbook under an earlier release."
        self.journal.require_right_to_read(table, hint)
        return reading.marks(self.journal, row.run, row.sheet, Mark.WRITTEN)
