"""What follows when the database refuses rows: another attempt without them, or the result.

Most refusals are traced to their row inside the transaction. One that ends the whole transaction
takes a new attempt to trace, and so does --keep-going to commit the other rows.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from crudsync.api import results
from crudsync.api.planning import Attempt, Place, Planned
from crudsync.engine.execute import WriteSettings, Written
from crudsync.engine.verify import Verified
from crudsync.errors import RefusedError
from crudsync.model.plan import Change
from crudsync.model.results import Problem, Result
from crudsync.wording import counted

_MOST_TRACED = 100
_MOST_ROWS_REWRITTEN = 100_000


def write_settings(planned: Planned) -> WriteSettings:
    """How this attempt is to write its plan."""
    options, attempt, sheets = planned.context.options, planned.attempt, planned.plan.sheets
    return WriteSettings(
        options.progress,
        count_each_batch=attempt.count_each_batch,
        commits=not (planned.is_doomed or options.rehearse),
        most_failures=None if options.keep_going else _MOST_TRACED - len(attempt.refused),
        suspects={(sheets[number].change_set, index) for number, index in attempt.suspects},
        read_whole=attempt.read_whole,
    )


def after_writing(planned: Planned, written: Written) -> Result | Attempt:
    """For a write that cannot be committed."""
    if written.ended_by is None:
        return _after_failures(planned, written.failures, gave_up=written.gave_up)
    attempt = planned.attempt
    suspects = attempt.suspects.union(_places(planned, written.ended_by))
    if not written.failures and suspects == attempt.suspects:
        # Another attempt would know no more than this one did, and so would never end.
        error = RefusedError("The database ended the transaction, and no row is to blame.")
        return results.not_written(planned, error)
    attempt = replace(attempt, suspects=suspects, restarts=attempt.restarts + 1)
    gave_up = written.gave_up
    if len(written.ended_by) == 1:
        # Every restart writes all the earlier rows again, so there is a limit to them.
        attempt = replace(attempt, rows_rewritten=attempt.rows_rewritten + written.rows_tried)
        costly = attempt.rows_rewritten > _MOST_ROWS_REWRITTEN
        gave_up |= attempt.restarts >= _MOST_TRACED
        gave_up |= costly and not planned.context.options.keep_going
    planned = replace(planned, attempt=attempt)
    return _after_failures(planned, written.failures, gave_up=gave_up, unfinished=True)


def after_verifying(planned: Planned, verified: Verified) -> Result | Attempt:
    """For a write that went through, but did not leave what was planned."""
    if verified.count_again:
        return replace(planned.attempt, count_each_batch=True)
    if verified.read_whole:
        return replace(planned.attempt, read_whole=planned.attempt.read_whole | verified.read_whole)
    return _after_failures(planned, verified.failures, gave_up=False)


def _after_failures(
    planned: Planned, failures: Mapping[Change, Problem], *, gave_up: bool, unfinished: bool = False
) -> Result | Attempt:
    refused = {
        **planned.attempt.refused,
        **dict(zip(_places(planned, failures), failures.values())),
    }
    notes = []
    if gave_up:
        rows = counted(len(refused), "row")
        notes.append(f"Tracing stopped after {rows} that the database refused. More may fail.")
    elif unfinished or (failures and planned.context.options.keep_going):
        return replace(planned.attempt, refused=refused)
    planned = replace(planned, plan=planned.plan.with_failures(failures))
    return results.not_written(planned, notes=notes)


def _places(planned: Planned, changes: Iterable[Change]) -> list[Place]:
    numbers = {sheet.change_set: number for number, sheet in enumerate(planned.plan.sheets)}
    return [(numbers[change.change_set], change.index) for change in changes]
