"""The way from files to a committed run.

    find → read → bind → plan → execute → verify → record → show

`run_pipeline` is that way. What differs between commands is only how the change sets are made,
which is the job's part: a `SheetJob` reads and binds files, and an `UndoJob` inverts a run.
"""

from dataclasses import replace

from crudsync.api import results, retries
from crudsync.api.context import Context, Job
from crudsync.api.planning import Attempt, make_plan, objection_to
from crudsync.api.row_names import with_parent_names
from crudsync.api.script import with_scripts
from crudsync.api.transaction import Transaction
from crudsync.databases.session import ConnectionLostError
from crudsync.engine.execute import execute
from crudsync.engine.masked_errors import mask_error
from crudsync.engine.verify import verify
from crudsync.errors import CrudsyncError, DeclinedError, RefusedError, UnknownOutcomeError
from crudsync.journal.store import VERSION
from crudsync.model.results import Result


def run_pipeline(job: Job, context: Context, attempt: Attempt) -> Result | Attempt:
    """Takes a job through one transaction, which is rolled back unless it reaches the last line.

    Returns the result. If the database refused rows, it may return the next attempt instead.
    """
    with Transaction(context, job.tables).open(write=attempt.writes) as transaction:
        work = job.prepare(transaction.new_tables)  # The change sets, less what was applied before.
        planned = make_plan(work, context, transaction, attempt)
        objection = objection_to(planned)  # --expect and --max-deletes
        if context.options.script:
            return with_scripts(planned, results.not_written(planned, objection))
        if objection or not attempt.writes:
            return results.not_written(planned, objection)
        try:
            with execute(context.catalog, planned.plan, retries.write_settings(planned)) as written:
                if planned.is_doomed or written.failures or written.ended_by is not None:
                    return retries.after_writing(planned, written)
                verified = verify(context.catalog, planned.plan, written)
            if verified.failures or verified.write_again:
                return retries.after_verifying(planned, verified)
            planned = planned.as_stored(verified)
            result = results.written(planned, verified)
            if context.options.rehearse:
                return result
            run = transaction.record(planned.for_journal(result))
            transaction.commit()
            return results.with_run(result, run)
        except RefusedError as error:
            return results.refused(planned, error)
        except CrudsyncError as error:  # A trigger can raise its own text under any error code.
            mask_error(error, planned.plan.changes)
            raise


def run_job(job: Job, context: Context) -> Result:
    """Runs the pipeline as often as it takes: to preview, to write, and again after refusals."""
    options, journal = context.options, context.journal
    context.catalog.require_masks_match()
    attempt = Attempt(writes=False, expected_plan=options.expect)
    if options.dry_run:
        return _until_done(job, context, attempt)
    if options.confirm and not options.rehearse:
        preview = _until_done(job, context, attempt)
        if preview.error or (preview.counts.failed and not options.keep_going):
            return results.rolled_back(preview)
        makes_journal = journal and journal.version != VERSION
        makes_tables = makes_journal or not all(table.exists for table in job.tables)
        preview = with_parent_names(preview, context)
        if (preview.counts.planned or makes_tables) and not options.confirm(preview):
            return replace(preview, error=DeclinedError())
        attempt = replace(attempt, expected_plan=preview.plan)
    if journal and not options.rehearse:
        try:
            journal.upgrade()
        except UnknownOutcomeError:
            raise ConnectionLostError("the journal's tables were being made") from None
    return _until_done(job, context, replace(attempt, writes=True))


def _until_done(job: Job, context: Context, attempt: Attempt) -> Result:
    outcome = run_pipeline(job, context, attempt)
    while isinstance(outcome, Attempt):
        outcome = run_pipeline(job, context, outcome)
    return outcome
