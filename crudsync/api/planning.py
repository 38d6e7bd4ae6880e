"""A plan, with all that is worked out about it before anything is written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from crudsync.api.context import Context, Work
from crudsync.api.transaction import Transaction
from crudsync.background import Background
from crudsync.engine.execute.statements import sql_of
from crudsync.engine.execute.unread_cells import ColumnName
from crudsync.engine.plan import Planner
from crudsync.engine.verify import Verified
from crudsync.errors import CrudsyncError, PlanChangedError, UnavailableError
from crudsync.journal.undo.obstacles import (
    UndoOutlook,
    outlook_after_writing,
    outlook_before_writing,
)
from crudsync.journal.writing import RunRecord
from crudsync.model.plan import Plan
from crudsync.model.results import Problem, Result
from crudsync.model.schema import Table
from crudsync.wording import counted

_LARGE = 2000

Place = tuple[int, int]
"""A row, as its change set's number and its index there. These hold from attempt to attempt."""


@dataclass(frozen=True)
class Attempt:
    """How to take a job through the pipeline, with what earlier attempts have found out."""

    writes: bool
    expected_plan: str | None
    refused: Mapping[Place, Problem] = field(default_factory=dict)
    """The rows that the database has refused. They are left out."""
    suspects: frozenset[Place] = frozenset()
    """The rows of statements that ended the transaction. Each gets a statement of its own."""
    restarts: int = 0
    rows_rewritten: int = 0
    count_each_batch: bool = False
    read_whole: frozenset[ColumnName] = frozenset()
    """The columns in which a trigger changes large values, which undo needs."""


@dataclass(frozen=True)
class Planned:
    """A plan for some work."""

    context: Context
    work: Work
    attempt: Attempt
    new_tables: Sequence[Table]
    plan: Plan
    hashing: Background[str]
    """Works out the id. For a large plan, that goes on while the server writes."""
    statements: Mapping[str, int]
    outlook: UndoOutlook

    @property
    def id(self) -> str:
        """That of the plan which a dry run shows, and which knows of no refusals."""
        return self.hashing.result()

    @property
    def is_doomed(self) -> bool:
        """Whether rows have failed already. The others are then written only to find more."""
        return self.plan.failed and not (self.context.options.keep_going and self.plan.size)

    def as_stored(self, verified: Verified) -> Planned:
        """A copy with the rows as the database really stored them."""
        outlook = self.outlook
        if self.context.journal:
            outlook = outlook_after_writing(outlook, verified.plan, verified.removed_by_triggers)
        return replace(self, plan=verified.plan, outlook=outlook)

    def for_journal(self, result: Result) -> RunRecord | None:
        """What to record. None if there is no journal, or every sheet was passed over."""
        records = self.work.records
        if not (self.context.journal and records):
            return None
        sheets = {
            sheet.change_set: records[sheet.change_set](sheet)
            for sheet in self.plan.sheets
            if sheet.change_set in records
        }
        options, orphans, undoes = self.context.options, self.outlook.orphans, self.work.undoes
        return RunRecord(self.plan, result, sheets, orphans, options.note, undoes, options.user)


def make_plan(work: Work, context: Context, transaction: Transaction, attempt: Attempt) -> Planned:
    """Plans the work, without the rows that the database refused in earlier attempts."""
    catalog, options = context.catalog, context.options
    if transaction.made_by_others and work.records:
        # The plan would take the table to be empty, which is harmless only with nothing to do.
        raise UnavailableError(
            f"Another session has just made the table {transaction.made_by_others[0].label}.",
            "Run this again.",
        )
    planner = Planner(work.snapshot(catalog), work.stages, options)
    plan = planner.plan(work.prior_outcomes)
    hashing = Background(plan.identify, catalog.backend.is_server and plan.size > _LARGE)
    if attempt.refused:
        change_sets = [sheet.change_set for sheet in plan.sheets]
        outcomes = {each: dict(work.prior_outcomes.get(each, {})) for each in change_sets}
        for (number, index), problem in attempt.refused.items():
            outcomes[change_sets[number]][index] = [problem]
        plan = planner.plan(outcomes)
    catalog.backend.require_supported(plan)
    outlook = UndoOutlook()
    if context.journal and not options.script and (options.keep_going or not plan.failed):
        outlook = outlook_before_writing(catalog, plan)
    statements = sql_of(catalog.backend, plan) if options.show_sql else {}
    new_tables = transaction.new_tables
    return Planned(context, work, attempt, new_tables, plan, hashing, statements, outlook)


def objection_to(planned: Planned) -> CrudsyncError | None:
    """Why the plan must not be written, if it is not the one that was approved, or too large."""
    expected, limit = planned.attempt.expected_plan, planned.context.options.max_deletes
    if expected and expected.strip().lower() != planned.id:
        return PlanChangedError(
            f"The plan is now {planned.id}, not {expected}.",
            "The sheet or the data has changed. Preview it again.",
        )
    objection = planned.work.objection(planned.plan) if planned.work.objection else None
    if objection:
        return objection
    if limit is not None and planned.plan.deletes > limit:
        rows = counted(planned.plan.deletes, "row")
        return CrudsyncError(f"It would delete {rows}; --max-deletes is {limit}.")
    return None
