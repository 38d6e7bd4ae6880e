"""Files and their sheets, before any table has a say."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any

from crudsync.model.results import Action, Problem
from crudsync.model.values import Value, ValueType

EXCEL_DIGITS = 15
FIRST_WORKBOOK_DATE = date(1900, 3, 1)
"""Excel takes 1900 for a leap year, so spreadsheets disagree about the days before this one."""
FILE_HEADER = "#File"
"""In a merged sheet: the file that each row came from."""
ORDER_HEADER = "#Order"
"""In a sheet that was merged with --order: the place of that file."""
STATUS_HEADER = "#Status"
"""In a report: what became of each row."""
ROW_ID_PREFIX = "#crudsync "
"""In an export: begins the header of the hidden column of row ids. This is a stored format."""
DATA_HEADER = "#crudsync-data"
"""In an exported list of which a row could pass for a total or the like: that each row is data."""


@dataclass(frozen=True, slots=True)
class Source:
    """A file that was found, and not yet fetched."""

    name: str
    """For people: as it was typed or listed, without secrets."""
    path: str
    """For the journal: the absolute path or URL, without secrets."""
    read: Callable[[], bytes]
    fingerprint: str | None = None
    """A store's word for this version of the file, where equal fingerprints prove equal bytes."""
    modified: float | None = None
    """Seconds since the epoch."""
    rank: int = 0
    """Files of equal rank are in order by their names alone."""
    series: str | None = None
    """The path without its `{date}`: the files of one series must be applied in order."""
    swept: bool = False
    """A folder or a pattern found it. It was not named on its own."""
    day: date | None = None
    """In a series: the day that its `{date}` stood for."""
    destinations: tuple[str, ...] = ()
    """The folders of --archive and --rejects, spelled like `path`, with their placeholders."""
    stored: object = field(default=None, compare=False, repr=False)
    """With those options: the store's `StoredFile`, which can move it."""
    rows: object = field(default=None, compare=False, repr=False)
    """A caller's DataFrame or list of dicts, which stands in for the bytes of a file."""

    @property
    def path_hash(self) -> str:
        """What the journal looks the path up by."""
        return hashlib.sha256(self.path.encode(errors="surrogateescape")).hexdigest()


@dataclass(frozen=True, slots=True)
class BadCell:
    """A cell that gives no value: an error, a formula without a result, part of a merged range."""

    shown: str
    reason: str
    hint: str | None = None


@dataclass(frozen=True, slots=True)
class PaddedNumber:
    """A number that its format shows with leading zeros."""

    number: float
    shown: str


type Cell = (
    Value | Decimal | date | datetime | time | timedelta | PaddedNumber | BadCell
)  # fmt: skip


class Origin(StrEnum):
    """How far the type of a cell can be trusted."""

    WORKBOOK = "workbook"  # numbers are good to 15 digits
    TEXT = "text"  # CSV: every cell is a str, and an empty one may be "" or None
    TYPED = "typed"  # Parquet, Avro: every cell is exact


@dataclass(frozen=True, slots=True)
class Exported:
    """What a sheet held when `export` wrote it."""

    id: str
    """The same for every copy of the workbook."""
    key: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[Value]]
    """The exported rows."""
    origins: Sequence[int | None]
    """For each row of the sheet, the exported row that it still is. None for a new row."""
    touched: Mapping[int, Sequence[int]]
    """For each row with an origin that has been edited, the indexes of its edited `cells`."""
    headers: Mapping[str, int]
    """For each exported column that the sheet still has, the index of its `cells`."""
    unmarked: Sequence[int]
    """The rows that are none of the exported ones, and have no action."""
    database: str | None
    """Stands for the database that it came from. None in a workbook of version 1."""
    parents: Mapping[str, Mapping[Value, Value]]
    """For each column of names, such as kind_id.label, the key that each name stood for."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """The rows under a header, held by column. A row's index is its place in `rows`."""

    source: Source
    name: str | None
    """None in a format without sheets."""
    table: str
    """The table that it is meant for, as it was spelled."""
    origin: Origin
    header_row: int
    """Under --headers, the row above the data, which may be 0."""
    headers: Sequence[str]
    """Of every column but the action column, as written. "" for data under no header."""
    positions: Sequence[int]
    """Where each header stands: 0 is column A."""
    rows: Sequence[int]
    """The number that Excel shows for each row that is not empty."""
    actions: Sequence[Action | None]
    cells: Sequence[Sequence[Cell]]
    """One sequence for each header."""
    action_header: str | None = None
    action_position: int | None = None
    action_words: Sequence[Cell] = ()
    """The action column as written."""
    separator: str | None = None
    above: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """What was passed over above the header: by row number, the text under each column letter."""
    problems: Mapping[int, Problem] = field(default_factory=dict)
    """Rows that fail whatever the table is: an unknown action, hidden, wider than the header."""
    left_out: Mapping[int, str] = field(default_factory=dict)
    """Rows to skip whatever their action is, and why."""
    exported: Exported | None = None
    report_of: str | None = None
    """In a report: the `path_hash` of the file that its rows first came from."""
    read_with: Mapping[str, Any] = field(default_factory=dict)
    """The options that its cells need, such as --dates. A report takes them along."""

    @property
    def label(self) -> str:
        """The file and the sheet, for messages."""
        return sheet_label(self.source, self.name)

    def column(self, header: str) -> Sequence[Cell]:
        """The cells under a header. Empty if the sheet has no such header."""
        return dict(zip(self.headers, self.cells)).get(header, ())

    def without_cells(self) -> Sheet:
        """A copy that lets go of the cells, which take much memory once they are converted."""
        return replace(self, cells=(), action_words=())

    def address(self, index: int, column: int) -> str:
        """Where `cells[column][index]` is: D3."""
        return f"{column_letters(self.positions[column])}{self.rows[index]}"


@dataclass(frozen=True, slots=True)
class ExportColumn:
    """A column of an `ExportTable`, with what the workbook shows about it."""

    name: str
    type: ValueType
    required: bool = False
    read_only: bool = False
    choices: Sequence[Value] = ()
    """The keys, or the names, of a small lookup table that the column refers to."""
    parents: Mapping[Value, Value] | None = None
    """Where the column has names in place of a foreign key: the key that each name stands for."""
    masked: bool = False


@dataclass(frozen=True, slots=True)
class ExportTable:
    """A table on its way into a workbook."""

    name: str
    columns: Sequence[ExportColumn]
    key: Sequence[str]
    rows: Sequence[Sequence[Value]]


def sheet_label(source: Source, name: str | None) -> str:
    """A file and its sheet, for messages."""
    return f"{source.name}, sheet {name}" if name else source.name


def is_blank(cell: Cell) -> bool:
    """Whether a cell is empty, or has only spaces."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def as_excel_shows(number: float) -> float:
    """A number without the noise that arithmetic leaves beyond the digits that Excel keeps."""
    return float(f"{number:.{EXCEL_DIGITS}g}")


def column_letters(position: int) -> str:
    """A column's name in a spreadsheet: 0 is A, and 26 is AA."""
    rest, last = divmod(position, 26)
    return (column_letters(rest - 1) if rest else "") + chr(ord("A") + last)


def fold(name: str) -> str:
    """The form in which names are matched: regardless of case, spaces and underscores."""
    return "".join(name.casefold().replace("_", " ").split())
