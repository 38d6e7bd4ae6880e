"""Checks what a run did to the database against its plan, before the commit.

Each batch was checked as it was written. What is left shows only at the end: deferred constraints,
rows that a later cascade or trigger changed, keys that another session has added too, and the
database's count of all the rows that it changed.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from crudsync.databases.catalog import Catalog
from crudsync.engine.execute import Written
from crudsync.engine.execute.row_counts import SurplusError
from crudsync.engine.execute.unread_cells import ColumnName
from crudsync.engine.verify.duplicate_keys import duplicate_keys
from crudsync.engine.verify.end_state import EndState
from crudsync.model.plan import Change, Plan
from crudsync.model.results import Problem, SideEffect
from crudsync.model.schema import Table


@dataclass(frozen=True)
class Verified:
    """What the checks found. The run may commit unless it has `failures` or must `write_again`."""

    plan: Plan
    """The plan with its rows as they were really stored. The same object if nothing differs."""
    failures: Mapping[Change, Problem] = field(default_factory=dict)
    """Rows that did not end as planned, by their change in the plan that was written."""
    side_effects: Sequence[SideEffect] | None = None
    """What triggers did beyond the plan. None if the database cannot tell."""
    notes: Sequence[str] = ()
    removed_by_triggers: Sequence[Table] = ()
    """The tables from which a trigger removed a row that the plan updated."""
    count_again: bool = False
    """The count of changed rows is off. Writing again with `count_each_batch` will tell why."""
    read_whole: Set[ColumnName] = frozenset()
    """A trigger changed large values of these. Writing again with `read_whole` will keep them."""

    @property
    def write_again(self) -> bool:
        """Whether it takes another attempt to judge the run."""
        return self.count_again or bool(self.read_whole)


def verify(catalog: Catalog, plan: Plan, written: Written) -> Verified:
    """Checks a plan that was written without failures. Call it inside the `with` of `execute`.

    If all is well and the run is to commit, this also moves sequences past the values that were
    inserted. A refusal that is no one row's is raised as RefusedError.
    """
    catalog.backend.check_deferred()
    end_state = EndState(catalog.backend, plan, written.stored)
    failures = end_state.check()
    for change, problem in duplicate_keys(catalog.backend, plan, written.stored):
        failures.setdefault(change, problem)
    if failures:
        return Verified(plan, failures)
    written.unread.finish()
    if written.unread.needed_whole:
        return Verified(plan, read_whole=written.unread.needed_whole)
    try:
        side_effects = written.counts.finish()
    except SurplusError:
        if written.counts.could_check_each_batch:
            return Verified(plan, count_again=True)
        raise
    if written.settings.commits:
        written.advance_sequences()
    return Verified(
        written.stored.amend(plan),
        side_effects=side_effects,
        notes=[*written.counts.notes, *end_state.notes(written.unread.changed)],
        removed_by_triggers=list(end_state.removed_by_triggers),
    )
