"""What a command returns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Protocol, override

from crudsync.errors import CrudsyncError
from crudsync.model.values import Value

type Progress = Callable[[str, int, int | None], None]
"""Told what is being done, how much of it is done, and the total if that is known."""


def no_progress(doing: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller who does not watch."""


type RowNames = Mapping[tuple[str, str, Value], str]
"""By a table's label, a column and a value there: the name of the row that the value stands for."""


class Action(StrEnum):
    """What a row of a sheet asks for."""

    ADD = "add"
    EDIT = "edit"
    DELETE = "delete"
    UPSERT = "upsert"


class Outcome(StrEnum):
    """What became of a row."""

    APPLIED = "applied"
    PLANNED = "planned"
    SKIPPED = "skipped"
    FAILED = "failed"
    ROLLED_BACK = "rolled_back"


class Status(StrEnum):
    """What became of a run, or of one file of it."""

    COMMITTED = "committed"
    ROLLED_BACK = "rolled_back"
    PREVIEW = "preview"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a row fails."""

    message: str
    hint: str | None = None
    cell: str | None = None
    """Like D3."""

    @override
    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


@dataclass(slots=True)
class Row:
    """What became of one row of a sheet, or of a row that a cascade reached."""

    file: str | None
    sheet: str | None
    row: int | None
    table: str
    action: Action | None
    key: dict[str, Value]
    """A key that the database has yet to generate is None."""
    outcome: Outcome
    changes: dict[str, tuple[Value, Value]]
    """Old and new, for the cells that change. An added row has no old, a deleted one no new."""
    verb: str | None = None
    """insert, update or delete, if the row changes the table."""
    reason: str | None = None
    """Why it failed, was skipped or has a warning."""
    problems: Sequence[Problem] = ()

    @property
    def cell(self) -> str | None:
        """The address of the first bad cell, such as D3."""
        return next((problem.cell for problem in self.problems if problem.cell), None)


class RowGroup(Protocol):
    """The rows of one sheet. Each `Row` is built when it is asked for, as there may be millions."""

    @property
    def tally(self) -> Counter[tuple[str, Action | None, Outcome]]:
        """How many rows there are of each table, action and outcome."""

    @property
    def notable(self) -> Sequence[int]:
        """The indexes of the rows that did not fail, but have a warning."""

    def where(self, outcome: Outcome) -> Iterator[Row]:
        """The rows that have this outcome."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Row: ...

    def __iter__(self) -> Iterator[Row]: ...


@dataclass(frozen=True, slots=True)
class Counts:
    """How many rows had each outcome."""

    applied: int = 0
    planned: int = 0
    skipped: int = 0
    failed: int = 0
    rolled_back: int = 0


@dataclass(frozen=True, slots=True)
class SideEffect:
    """How many rows of a table triggers changed, beyond the plan."""

    table: str
    inserted: int
    updated: int
    deleted: int

    @override
    def __str__(self) -> str:
        counts = {"inserted": self.inserted, "updated": self.updated, "deleted": self.deleted}
        return f"{self.table}: {', '.join(f'{n:,} {verb}' for verb, n in counts.items() if n)}"


@dataclass(frozen=True, slots=True)
class FileResult:
    """What became of one file."""

    file: str
    status: Status
    run: int | None = None
    """The run that applied it: this one, or an earlier one if `already_applied`."""
    already_applied: bool = False
    error: str | None = None
    undone_by: int | None = None
    """If it was passed over because its run had been undone: the run that did that."""
    moved_to: str | None = None
    """Where `archive` or `rejects` put it."""
    report: str | None = None
    """If it was rejected: the report beside it."""

    @property
    def passed_over(self) -> bool:
        """Whether the file was left alone, as the journal has it as applied or as undone."""
        return self.already_applied or bool(self.undone_by)


@dataclass(frozen=True)
class Result:
    """What `apply`, `sync` or `undo` did or would do, or what `diff` found."""

    status: Status
    database: str
    """The server and database, without a password."""
    plan: str | None = None
    run: int | None = None
    error: CrudsyncError | None = None
    """Why the run did not commit, where no single row is to blame."""
    groups: Sequence[RowGroup] = field(default=(), repr=False)
    cascaded: Sequence[Row] = field(default=(), repr=False)
    """Rows that foreign keys delete or alter under `cascade`. They are not in the counts."""
    files: Sequence[FileResult] = ()
    notes: Sequence[str] = ()
    """What else the reader should know: columns left out, what a dry run could not try."""
    statements: Mapping[str, int] = field(default_factory=dict, repr=False)
    """With `show_sql`: the SQL that writes, and how many rows each statement is given."""
    rehearsed: bool = False
    side_effects: Sequence[SideEffect] | None = None
    """What triggers did. None if nothing was written, or the database cannot tell."""
    undoable: bool = False
    """Whether `undo` can reverse the run. If it is journalled and cannot, a note says why."""
    script: Path | None = None
    undo_script: Path | None = None
    """With `script`: the files that were written. If one was not, a note says why."""
    passed_over: bool = False
    """Whether any sheet was left alone because the journal has it as applied, or as undone."""
    missing: Sequence[int] = ()
    """The indexes of the groups of stored rows that a list lacks. They are the last groups."""
    differs: bool | None = None
    """Whether `diff` found that tables and lists differ. None from any other command."""
    names: RowNames = field(default_factory=dict, repr=False)
    """With `parent_names`: what the foreign keys in the first rows refer to."""

    @property
    def tally(self) -> Counter[tuple[str, Action | None, Outcome]]:
        """How many rows there are of each table, action and outcome."""
        total: Counter[tuple[str, Action | None, Outcome]] = Counter()
        for group in self.groups:
            total.update(group.tally)
        return +total  # Without the zeros.

    @property
    def counts(self) -> Counts:
        """How many rows had each outcome."""
        totals: Counter[str] = Counter()
        for (_, _, outcome), count in self.tally.items():
            totals[outcome.value] += count
        return Counts(**totals)

    @property
    def rows(self) -> list[Row]:
        """Every row that is not empty, in sheet order."""
        return list(chain.from_iterable(self.groups))

    def where(self, outcome: Outcome) -> Iterator[Row]:
        """The rows that have this outcome. Each is built only when it is asked for."""
        return chain.from_iterable(group.where(outcome) for group in self.groups)

    def notable(self) -> Iterator[Row]:
        """The rows that did not fail, but have a warning."""
        return (group[index] for group in self.groups for index in group.notable)

    @property
    def exit_code(self) -> int:
        """What the command line exits with."""
        if self.error:
            return self.error.exit_code
        if self.differs:
            return 5
        return int(bool(self.counts.failed or any(file.error for file in self.files)))

    @property
    def ok(self) -> bool:
        """Whether no row and no file failed, and nothing stopped the run."""
        return self.exit_code == 0


@dataclass(frozen=True, slots=True)
class Run:
    """A committed run, as the journal has it."""

    run: int
    at: datetime
    user: str
    """Who ran the command: user@host."""
    login: str | None
    """Their name in the database."""
    note: str | None
    plan: str
    counts: Counts
    files: Sequence[str]
    tables: Sequence[str]
    undoes: int | None = None
    undone_by: int | None = None
    pruned: bool = False
    on_behalf_of: str | None = None
    """Whom the command named with --user."""
    forgot: int | None = None
    """For a run of --forget: how many changes it erased."""


@dataclass(slots=True, kw_only=True)
class PastChange(Row):
    """A change that the journal has, with when it was made and by whom."""

    run: int
    at: datetime
    user: str
    login: str | None
    on_behalf_of: str | None


@dataclass(frozen=True, slots=True)
class History:
    """What `history` found."""

    database: str
    runs: Sequence[Run]
    """Newest first."""
    rows: Sequence[PastChange] = ()
    """The changes of one run, in their order. Or those of one row, newest first."""
    pruned: int | None = None
    """How many runs lost their row values, when pruning was asked for."""
    names: RowNames = field(default_factory=dict, repr=False)
    """With `parent_names`: what the foreign keys in the first rows refer to."""
    forgotten: int | None = None
    """How many changes were erased, when that was asked for. `runs` then has the record of it."""
    notes: Sequence[str] = ()
    """Why nothing was found, or what the answer may lack."""


@dataclass(frozen=True, slots=True)
class Journal:
    """What `init` found or did."""

    database: str
    changed: bool
    sql: str | None = None
    grants: str | None = None
    """With `sql`: the grants for those who apply, and for those who read values, as comments."""


@dataclass(frozen=True, slots=True)
class Written:
    """The file that `export` or `merge` wrote."""

    path: Path
    rows: Mapping[str, int]
    """How many rows came from each table or file."""
    notes: Sequence[str] = ()
