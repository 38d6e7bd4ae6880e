"""The `init` and `history` commands, which look after the journal and look into it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from crudsync.api import row_names
from crudsync.api.arguments import public
from crudsync.api.reports import check_reports, write_history_pages
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.engine.outcomes import ACTIONS, differences, known, with_masked_cells
from crudsync.errors import DeclinedError, InputError, UnavailableError
from crudsync.journal import forgetting, pruning, reading
from crudsync.journal.grants import grants_as_comments
from crudsync.journal.records import SheetRow, TableChanges
from crudsync.journal.row_history import RowHistory, row_history
from crudsync.journal.store import Journal
from crudsync.journal.subject import JournalledTable, find_table, journalled_tables
from crudsync.model import results
from crudsync.model.encoding import loads
from crudsync.model.masking import Masks
from crudsync.model.results import History, Outcome, PastChange, Run
from crudsync.model.schema import Table, TableName
from crudsync.model.values import BLANK, Kind
from crudsync.options import Names, Options, Pairs, StrPath, as_names, as_pairs, checked
from crudsync.output.records import CHANGES_OF_A_RUN
from crudsync.rules import Verb
from crudsync.wording import counted, some_of

_ERASING = "crudsync erasing"
"""A lock. --forget writes batches and lists anew, which must not bring back what another erased."""


@public
def init(db: Database, *, sql: bool = False, journal_schema: str | None = None) -> results.Journal:
    """Creates or upgrades the journal's tables. With `sql`, only returns the script for that."""
    with connect(db) as backend:
        journal = Journal(Catalog(backend), journal_schema)
        if sql:
            script = "".join(f"{statement};\n\n" for statement in journal.upgrade_sql())
            return results.Journal(backend.label, False, script, grants_as_comments(journal))
        return results.Journal(backend.label, changed=journal.upgrade())


@public
def history(
    db: Database,
    run: int | None = None,
    *,
    table: str | None = None,
    row: Pairs | None = None,
    forget: bool = False,
    prune: int | None = None,
    limit: int | None = None,
    note: str | None = None,
    user: str | None = None,
    mask: Names = (),
    unmask: Names = (),
    report: StrPath | Sequence[StrPath] = (),
    all: bool = False,
    parent_names: bool = False,
    journal_schema: str | None = None,
    confirm: Callable[[Any], bool] | None = None,
) -> History:
    """The runs, newest first; or one run, with its changes.

    `table` keeps to the runs that changed a table. With `row`, such as `{"id": 3}`, the result has
    that row's changes, newest first. `forget` erases them from the journal, and records that with
    `note` and `user`. `confirm` is first shown the row's `History`, and must return True.

    `prune` first drops the row values of runs that are at least that many days old. `confirm`
    is told how many runs would so lose their undo, and they are pruned only if it returns True.

    `report` gets the page of one run. It, `all` and `parent_names` are as for `apply`.
    """
    options = checked({"table": table, "note": note, "user": user, "mask": mask, "unmask": unmask})
    typed = _typed_row(row)
    _check_arguments(run, options, bool(typed), forget, prune, limit)
    paths = checked({"report": report}).report
    if paths and (run is None or table is not None):
        raise InputError("--report shows one whole run.", "Name a RUN, and leave out --table.")
    reports = check_reports(paths)
    with connect(db) as backend:
        journal = Journal(Catalog(backend, Masks(options.mask, options.unmask)), journal_schema)
        if options.mask or options.unmask:
            with backend.transaction(write=False):
                journal.catalog.require_masks_match(_journalled_columns(journal, run, table))
        if forget:
            return _forget(journal, typed, options, confirm)
        pruned = None if prune is None else _prune(journal, prune, confirm)
        with backend.transaction(write=False):
            subject = None if table is None else find_table(journal, table)
            if run is not None:
                found = _of_run(journal, run, subject)
            elif subject and typed:
                found = _of_row(subject, row_history(subject, subject.typed_cells(typed)), limit)
            elif subject:
                return _of_table(subject, limit)
            else:
                return History(backend.label, reading.runs(journal, limit=limit), pruned=pruned)
        write_history_pages(reports, found, journal.catalog, all)
        if not parent_names:
            return found
        shown = found.rows if all or typed else found.rows[:CHANGES_OF_A_RUN]
        return replace(found, names=row_names.parent_names(shown, found, journal.catalog))


def _typed_row(row: Pairs | None) -> Mapping[str, object]:
    if row is None:
        return {}
    pairs = as_pairs("row", row)
    if not isinstance(row, Mapping) and len(pairs) < len(as_names(row)):
        raise InputError(
            "--row names one column twice.",
            "Ask for one row at a time. Repeat --row for a key of several columns.",
        )
    return pairs


def _check_arguments(
    run: int | None, options: Options, row: bool, forget: bool, prune: int | None, limit: int | None
) -> None:
    if prune is not None and run is not None:
        raise InputError(
            "--prune goes by age, over all runs, so it does not take a RUN.", "Leave one out."
        )
    if prune is not None and (options.table is not None or row or forget):
        raise InputError(
            "--prune goes by age, over all tables, so it does not take --table, --row or --forget.",
            "Leave one out.",
        )
    if row and options.table is None:
        raise InputError("--row needs --table, to say which table the row is in.")
    if row and run is not None:
        raise InputError(
            "--row looks through all runs, so it does not take a RUN.", "Leave it out."
        )
    if forget and not row:
        raise InputError("--forget erases one row.", "Name it with --table and --row KEY=VALUE.")
    if forget and limit is not None:
        raise InputError("--forget erases a row from every run, so it does not take --limit.")
    if not forget and (options.note is not None or options.user is not None):
        raise InputError("--note and --user are recorded by --forget. They do not filter the runs.")


def _journalled_columns(
    journal: Journal, run: int | None, table: str | None
) -> list[tuple[TableName, str]]:
    """The columns whose values may be shown. Some may have been dropped since."""
    if run is not None and journal.version:
        return [
            (part.table, name) for part in reading.changes(journal, run) for name in part.columns
        ]
    if table is not None:
        subject = find_table(journal, table)
        return [(subject.name, name) for name in subject.journalled_columns()]
    return []


def _prune(journal: Journal, days: int, confirm: Callable[[int], bool] | None) -> int:
    backend = journal.backend
    with backend.transaction(write=False):
        old = pruning.old_runs(journal, days)
    if not old.number:
        return 0
    if confirm and not confirm(old.number):
        raise DeclinedError
    with backend.transaction(write=True):
        backend.advisory_lock(_ERASING)
        pruning.prune(journal, old)
        backend.commit()
    return old.number


def _forget(
    journal: Journal,
    typed: Mapping[str, object],
    options: Options,
    confirm: Callable[[History], bool] | None,
) -> History:
    backend = journal.backend
    with backend.transaction(write=False):
        subject = find_table(journal, str(options.table))
        cells = subject.typed_cells(typed)
        shown = forgetting.plan_erasure(subject, cells)
        found = _of_row(subject, shown.history, None)
        notes = list(_notes_on_other_names(subject))
    if shown.is_empty:
        return replace(found, forgotten=0, notes=[*found.notes, *notes])
    if confirm and not confirm(found):
        raise DeclinedError
    backend.erase_thoroughly()  # The upgrade moves values too.
    journal.upgrade()
    with backend.transaction(write=True):
        backend.lock_out_other_runs([subject.table or Table(subject.name, subject.label, ())])
        backend.advisory_lock(_ERASING)
        erasure = forgetting.plan_erasure(subject, cells)
        if confirm and len(erasure.history.changes) != len(shown.history.changes):
            raise UnavailableError(
                "The row's history has just changed, so nothing was erased.", "Run this again."
            )
        run = forgetting.erase(erasure, options.note, options.user)
        record = reading.require_run(journal, run)
        backend.commit()
    if erasure.history.in_table:
        notes.insert(0, f"The row itself is still in {subject.label}.")
    if erasure.history.in_table is None:
        notes += found.notes
    return History(backend.label, [record], forgotten=record.forgot, notes=notes)


def _notes_on_other_names(subject: JournalledTable) -> Iterator[str]:
    """The journal has a change under the name that its sheet used: a view, or a partition."""
    catalog = subject.journal.catalog
    if not subject.table:
        return
    storage = set(catalog.storage_of(subject.table))
    for name in journalled_tables(subject.journal):
        is_another = name != subject.name and name in catalog.labels
        if is_another and not storage.isdisjoint(catalog.storage_of(catalog[name])):
            label = catalog.label(name)
            yield f"Runs have reached the same rows through {label}. Repeat this for that name."


def _of_run(journal: Journal, number: int, subject: JournalledTable | None) -> History:
    run = reading.require_run(journal, number)
    sheets = {sheet.sheet: sheet for sheet in reading.sheets(journal, "run", [number])}
    rows: list[PastChange] = []
    erased = 0
    for part in reading.changes(journal, number):
        if not subject or part.table == subject.name:
            rows += _rows(journal.catalog, run, sheets[part.sheet], part)
            erased += sum(entry.is_forgotten for entry in part.entries)
    notes = []
    if erased:
        notes.append(f"--forget has erased the values of {counted(erased, 'change')}.")
    if subject and not (rows or run.pruned):
        notes.append(f"Run {number} did not change {subject.label}.")
    return History(journal.backend.label, [run], rows, notes=notes)


def _of_table(subject: JournalledTable, limit: int | None) -> History:
    journal, numbers = subject.journal, subject.runs()
    notes = [] if numbers else [f"No recorded run has changed {subject.label}."]
    runs = reading.runs(journal, only=numbers, limit=limit)
    return History(journal.backend.label, runs, notes=notes)


def _of_row(subject: JournalledTable, found: RowHistory, limit: int | None) -> History:
    journal, changes = subject.journal, found.changes
    runs = reading.runs(journal, only={change.batch.run for change in changes}, limit=limit)
    by_number = {run.run: run for run in runs}
    sheets = {each[:2]: each for each in reading.sheets(journal, "run", list(by_number))}
    rows: list[PastChange] = []
    for batch, _, columns, entry in changes:
        if batch.run in by_number:
            run, sheet = by_number[batch.run], sheets[batch.run, batch.sheet]
            part = TableChanges(batch.sheet, subject.name, columns, loads(batch.key_names), [entry])
            rows += _rows(journal.catalog, run, sheet, part)
    return History(journal.backend.label, runs, rows, notes=list(_notes_on_row(subject, found)))


def _notes_on_row(subject: JournalledTable, found: RowHistory) -> Iterator[str]:
    """They never repeat the typed values, which may be personal."""
    label = subject.label
    if len(found.lives) > 1 and found.changes:
        yield f"{len(found.lives):,} rows of {label} have these values, or once had them."
    if found.in_table is None and subject.table:
        yield f"{label} itself could not be searched, so only changes that have these cells count."
    numbers = subject.runs()
    if not numbers:
        yield f"No recorded run has changed {label}."
        return
    if not found.changes and found.in_table:
        yield f"That row is in {label}, and the journal has no change to it."
    elif not found.changes and found.in_table is None:
        yield f"The journal has no change to such a row of {label}."
    elif not found.changes:
        yield f"{label} has no such row, and the journal has no change to one."
    pruned = numbers.intersection(pruning.pruned_runs(subject.journal))
    if pruned:
        yield f"{counted(len(pruned), 'pruned run')} of {label} could not be searched."
    erasures = [f"run {run}" for run in reading.erasures(subject.journal) if run in numbers]
    if erasures and not found.changes:
        yield f"It may have been forgotten: {some_of(erasures[::-1])} erased a row of {label}."


def _rows(catalog: Catalog, run: Run, sheet: SheetRow, part: TableChanges) -> Iterator[PastChange]:
    """Every value that `history` shows passes through here."""
    columns, label, masked = part.columns, catalog.label(part.table), _masked_columns(catalog, part)
    key = list(map(columns.index, part.key))
    for entry in part.entries:
        row = entry.old or entry.new
        reason = "Made by a cascade." if entry.by_cascade else None
        change = PastChange(
            sheet.file_name,
            sheet.sheet_name,
            entry.row_number,
            label,
            ACTIONS[Verb(entry.verb)],
            {columns[at]: known(row[at]) for at in key if row and row[at] is not BLANK},
            Outcome.APPLIED,
            differences(columns, key, tuple(entry.old), tuple(entry.new)),
            entry.verb,
            "Its values have been erased." if entry.is_forgotten else reason,
            run=run.run,
            at=run.at,
            user=run.user,
            login=run.login,
            on_behalf_of=run.on_behalf_of,
        )
        with_masked_cells(change, masked)
        yield change


def _masked_columns(catalog: Catalog, part: TableChanges) -> list[str]:
    """A column may have been altered or dropped since, so its values tell what kind it was."""
    rows = [row for entry in part.entries for row in (entry.old, entry.new) if row]
    masked = []
    for position, name in enumerate(part.columns):
        is_text = any(isinstance(row[position], str | bytes) for row in rows)
        if catalog.is_masked(part.table, name, Kind.TEXT if is_text else Kind.INTEGER):
            masked.append(name)
    return masked
