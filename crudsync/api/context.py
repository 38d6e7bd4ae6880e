"""What the pipeline is given: a connection with its options, and a job to do there."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from crudsync.api.process import Interrupts
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.engine.plan.snapshot import DatabaseSnapshot, Snapshot
from crudsync.errors import CrudsyncError
from crudsync.journal.store import Journal
from crudsync.journal.writing import SheetRecord
from crudsync.model.changes import ChangeSet
from crudsync.model.masking import Masks
from crudsync.model.plan import Plan, PriorOutcomes, SheetPlan
from crudsync.model.results import FileResult, Result
from crudsync.model.schema import Table
from crudsync.options import Options


@dataclass(frozen=True)
class Context:
    """What stays the same throughout a command."""

    catalog: Catalog
    journal: Journal | None
    options: Options
    interrupts: Interrupts
    before_commit: Callable[[], None] | None = None
    """A last check. If it raises, the run is rolled back."""


@contextmanager
def open_context(db: Database, options: Options) -> Iterator[Context]:
    """Connects, for as long as the command takes."""
    with (
        Interrupts() as interrupts,
        connect(db, options.lock_timeout, create=options.create) as backend,
    ):
        catalog = Catalog(backend, Masks(options.mask, options.unmask))
        journal = None if options.no_journal else Journal(catalog, options.journal_schema)
        yield Context(catalog, journal, options, interrupts)


class FileWork(NamedTuple):
    """One file's share of some work."""

    name: str
    change_sets: Sequence[ChangeSet]
    passed_over: FileResult | None
    """Its result, if the journal has all of it as applied or as undone."""


@dataclass(frozen=True)
class Work:
    """What one transaction is to do."""

    stages: Sequence[Sequence[ChangeSet]]
    """Stages run in order. Within one, such as a workbook's sheets, foreign keys decide."""
    records: Mapping[ChangeSet, Callable[[SheetPlan], SheetRecord]]
    """What the journal is to keep of each change set. One that is passed over is not here."""
    prior_outcomes: PriorOutcomes = field(default_factory=dict)
    notes: Sequence[str] = ()
    files: Sequence[FileWork] = ()
    passed_over: bool = False
    """Whether any sheet is left alone, as the journal has it as applied or as undone."""
    undoes: int | None = None
    snapshot: Callable[[Catalog], Snapshot] = DatabaseSnapshot
    """How the planner sees the database."""
    objection: Callable[[Plan], CrudsyncError | None] | None = None
    """Why a plan of this work must not be written, if it must not."""
    completed: Callable[[Result], Result] | None = None
    """Adds to a result what its plan does not have, such as rows that needed no planning."""


class Job(Protocol):
    """A way to make change sets."""

    @property
    def tables(self) -> Sequence[Table]:
        """The tables that its change sets are for."""

    def prepare(self, new_tables: Sequence[Table]) -> Work:
        """Called in each transaction, once no other run can change what the journal says.

        `new_tables` are those that the transaction makes.
        """
