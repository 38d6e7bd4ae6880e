"""Turns a plan, and what became of it, into the `Result` that callers get."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from crudsync.api.planning import Planned
from crudsync.engine.masked_errors import without_masked_values
from crudsync.engine.outcomes import SheetRows, cascaded
from crudsync.engine.verify import Verified
from crudsync.errors import CrudsyncError, RefusedError
from crudsync.journal.store import VERSION
from crudsync.journal.undo.obstacles import notes_on_undo
from crudsync.model.masking import MASK, masked
from crudsync.model.plan import Change, Plan
from crudsync.model.results import FileResult, Outcome, Result, Status
from crudsync.model.schema import Table
from crudsync.rules import Verb
from crudsync.wording import counted

_OUTCOME_OF_CHANGES = {
    Status.COMMITTED: Outcome.APPLIED,
    Status.PREVIEW: Outcome.PLANNED,
    Status.ROLLED_BACK: Outcome.ROLLED_BACK,
}


def not_written(
    planned: Planned, error: CrudsyncError | None = None, notes: Sequence[str] = ()
) -> Result:
    """For a preview, or a run that is rolled back."""
    journal = planned.context.journal
    status = Status.PREVIEW
    if not planned.attempt.writes:
        notes = [*_untried(planned.plan), *_not_in_the_id(planned.plan)]
        if journal and journal.version != VERSION and not planned.context.options.script:
            verb = "upgrades" if journal.version else "makes"
            notes.append(f"Applying this first {verb} the journal's tables, crudsync_*.")
    elif not planned.context.options.rehearse:
        status = Status.ROLLED_BACK
    result = _result(planned, status, notes)
    return replace(result, error=error or result.error)


def refused(planned: Planned, error: RefusedError) -> Result:
    """For a refusal that is no one row's. Ours come with a hint, and the database's do not."""
    if not error.hint:
        reason = without_masked_values(error.message, planned.plan.changes)
        error = RefusedError(f"The database refused the run as a whole: {reason}")
    return not_written(planned, error)


def written(planned: Planned, verified: Verified) -> Result:
    """For a plan that has been written and verified, and is now committed or was a rehearsal."""
    status = Status.PREVIEW if planned.context.options.rehearse else Status.COMMITTED
    return replace(_result(planned, status, verified.notes), side_effects=verified.side_effects)


def with_run(result: Result, run: int | None) -> Result:
    """Adds the number that the journal gave to the run."""
    files = [file if file.passed_over else replace(file, run=run) for file in result.files]
    return replace(result, run=run, files=files)


def rolled_back(preview: Result) -> Result:
    """For a run that ends at its preview, as that shows that it would fail."""
    status = Status.ROLLED_BACK
    groups = [replace(group, good=Outcome.ROLLED_BACK) for group in preview.groups]  # type: ignore[type-var]
    files = [file if file.passed_over else replace(file, status=status) for file in preview.files]
    return replace(preview, status=status, groups=groups, cascaded=(), files=files)


def _result(planned: Planned, status: Status, last_notes: Sequence[str]) -> Result:
    context, plan = planned.context, planned.plan
    backend = context.catalog.backend
    notes = [] if status is Status.ROLLED_BACK else list(notes_on_undo(plan, planned.outlook))
    if status is not Status.ROLLED_BACK:
        notes += plan.notes
    notes += planned.work.notes
    made = "Made" if status is Status.COMMITTED else "Would make"
    notes += [f"{made} a table: {backend.create_sql(table)}" for table in planned.new_tables]
    notes += last_notes
    outcome = _OUTCOME_OF_CHANGES[status]
    result = Result(
        status,
        backend.label,
        planned.id,
        groups=[SheetRows(sheet, outcome, not planned.attempt.writes) for sheet in plan.sheets],
        cascaded=cascaded(plan, outcome),
        files=list(_files(planned, status)),
        notes=list(dict.fromkeys(notes)),
        statements=planned.statements,
        rehearsed=context.options.rehearse,
        undoable=bool(context.journal) and not planned.outlook.obstacles,
        passed_over=planned.work.passed_over,
    )
    return planned.work.completed(result) if planned.work.completed else result


def _files(planned: Planned, status: Status) -> Iterator[FileResult]:
    failures = {sheet.change_set: len(sheet.problems) for sheet in planned.plan.sheets}
    for file in planned.work.files:
        failed = sum(failures[change_set] for change_set in file.change_sets)
        error = f"{counted(failed, 'row')} failed." if failed else None
        yield file.passed_over or FileResult(file.name, status, error=error)


def _not_in_the_id(plan: Plan) -> Iterator[str]:
    """A note on the masked values that could be swapped for others without --expect noticing."""
    names: dict[str, None] = {}
    for batch in plan.batches:
        table = batch.table
        for position in table.masked:
            if position in batch.key or any(_sets(each, position) for each in batch.changes):
                names[f"{table.label}.{table.columns[position].name}"] = None
    if names:
        yield (
            f"The plan id covers which cells of {', '.join(names)} change, but not their values,"
            " which are masked."
        )


def _sets(change: Change, position: int) -> bool:
    if not change.new or masked(change.new[position]) is not MASK:
        return False
    return not change.old or change.old[position] != change.new[position]


def _untried(plan: Plan) -> Iterator[str]:
    """Notes on what a dry run leaves out, as only writing can try it."""
    verbs: defaultdict[Table, set[Verb]] = defaultdict(set)
    for batch in plan.batches:
        verbs[batch.table].update(verb for verb, _ in batch.by_verb())
    for table, used in verbs.items():
        writes_values = bool(used - {Verb.DELETE})
        parts = []
        if table.has_checks and writes_values:
            parts.append("CHECK constraints")
        if table.has_unreadable_uniques and writes_values:
            parts.append("unique rules on expressions or on some rows")
        if table.is_view:
            parts.append("the rules of the tables beneath it")
        fired = dict.fromkeys(trigger.name for trigger in table.triggers if trigger.verb in used)
        parts += [f"trigger {name}" for name in fired]
        if parts:
            yield f"Not tried on {table.label}: {', '.join(parts)}. --rehearse tries everything."
    if plan.unseen and plan.unseen.counted:
        for spot in plan.unseen.spots:
            yield (
                f"Not tried: a cascade into {spot.rows}, which this login cannot see. The run"
                " fails if there is one. --rehearse tries everything."
            )
