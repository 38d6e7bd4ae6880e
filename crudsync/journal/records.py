"""The rows of the journal's tables, which docs/journal.md describes. This is a stored format."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from crudsync.model.schema import TableName
from crudsync.model.values import BLANK

HASH_DIGITS = 31
"""`rows_hash` has this many digits of the hash of the values, a dash, and as many of the cells'."""
FORGOTTEN_HASH = ""
"""Takes the place of a row's hash once the row has been forgotten."""


class SheetRow(NamedTuple):
    """A row of crudsync_sheets: one sheet of one run, and how to know it again."""

    run: int
    sheet: int
    table_schema: str
    table_name: str
    file_name: str | None = None
    sheet_name: str | None = None
    file_path: str | None = None
    path_hash: str | None = None
    file_hash: str | None = None
    file_stamp: str | None = None
    """The file's fingerprint, as its store gave it, hashed with the options that it was read by."""
    rows_hash: str | None = None
    export_id: str | None = None
    """The public name of the export's id. Before revision 0002, the id itself."""
    report_of: str | None = None
    failed: int = 0

    @property
    def table(self) -> TableName:
        """The table that the sheet was applied to."""
        return TableName(self.table_schema, self.table_name)

    @property
    def values_hash(self) -> str:
        """The half of `rows_hash` that stands for the converted values."""
        return (self.rows_hash or "")[:HASH_DIGITS]

    @property
    def cells_hash(self) -> str | None:
        """The half that stands for the cells as read. Version 0.1.0 did not record it."""
        return (self.rows_hash or "").partition("-")[2] or None


class ChangesRow(NamedTuple):
    """A row of crudsync_changes: some of a run's changes to one table, as JSON.

    Every row value of the journal is in this table, so that one grant decides who reads them.
    """

    run: int
    part: int
    sheet: int
    table_schema: str
    table_name: str
    column_names: str
    key_names: str
    changes: str
    row_keys: str | None = None
    """See row_index.py. None if the table has no primary key, and before revision 0002."""
    kind: str | None = None
    """`OUTLINE`, `PIECE` or a private `Mark`. None for an ordinary batch."""
    content: str | None = None
    """The text of a piece, or of a private mark. Their `changes` is empty."""


OUTLINE = "outline"
"""One change that is too large for a statement, without its long cells. Its pieces follow."""
PIECE = "piece"
"""Part of the text that the outline before it would have had in `changes`."""


class MarksRow(NamedTuple):
    """A row of crudsync_marks: part of a JSON list about one sheet."""

    run: int
    sheet: int
    part: int
    kind: str
    marks: str


class Mark(StrEnum):
    """The kinds of list that are kept about a sheet."""

    FAILED = "failed"  # the index of each row that is still to be applied
    ADDED = "added"  # a hash of each row without a key that has been added
    CELLS = "cells"  # like ADDED, but of the cells as they were read
    ROWS = "rows"  # the row number that goes with each hash of ADDED and CELLS
    SEALED = "sealed"  # what an export or a report must know of each row, encrypted
    CREATED = "created"  # the run made the sheet's table
    FOLDERS = "folders"  # where --archive and --rejects were to move the sheet's file
    EFFECTS = "effects"  # for the whole run: how many rows triggers changed in each table
    SECRET = "secret"  # the secret of SEALED, and the names of its key, for --forget
    WRITTEN = "written"  # in place of SEALED, for an export whose id is in crudsync_sheets
    ORPHANS = "orphans"  # for the whole run: old values of foreign keys that had no parent

    @property
    def is_private(self) -> bool:
        """Whether it gives row values away, and so is in crudsync_changes, not crudsync_marks."""
        return self in (Mark.SECRET, Mark.WRITTEN, Mark.ORPHANS)


class Remark(StrEnum):
    """What is special about an `Entry`."""

    CASCADE = "cascade"  # a foreign key deleted or reset the row
    FOLLOWS = "follows"  # the row followed its parent's new key
    TOUCHED = "stamped"  # the row was asked for, and the database changed other cells of it too


class Entry(NamedTuple):
    """One changed row. An added row has no `old`, a deleted one no `new`, a forgotten one neither.

    Once it has been read, both are as wide as the table was, with BLANK for a cell not kept.
    """

    verb: str
    row_number: int | None
    old: Sequence[Any]
    new: Sequence[Any]
    remark: str | None = None
    touched: Sequence[int] = ()
    """The cells that the database changed without being asked."""
    kept: Sequence[int] = ()
    """For an update: the cells that the journal has. Empty if it has them all."""

    @classmethod
    def widened(cls, fields: Sequence[Any], width: int) -> Entry:
        """The entry for these stored fields, in a table of so many columns."""
        entry = cls(*fields)
        if not entry.kept or len(entry.kept) == width:
            return entry
        old, new = [BLANK] * width, [BLANK] * width
        for position, was, now in zip(entry.kept, entry.old, entry.new):
            old[position], new[position] = was, now
        return cls(entry.verb, entry.row_number, old, new, *fields[4:])

    @property
    def is_forgotten(self) -> bool:
        """Whether its values have been erased."""
        return not (self.old or self.new)

    @property
    def by_cascade(self) -> bool:
        """Whether a foreign key made the change, as the effect of the next entry that has none."""
        return self.remark in (Remark.CASCADE, Remark.FOLLOWS)


class TableChanges(NamedTuple):
    """A `ChangesRow`, decoded."""

    sheet: int
    table: TableName
    columns: Sequence[str]
    key: Sequence[str]
    entries: Sequence[Entry]
