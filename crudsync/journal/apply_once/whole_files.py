"""Knows a whole file when it comes again by the same path."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

from crudsync.journal import reading
from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.fingerprints import Fingerprint, file_fingerprint
from crudsync.journal.apply_once.moved_files import before_it_was_moved
from crudsync.journal.records import Mark, SheetRow
from crudsync.journal.store import Journal
from crudsync.model.results import Action, FileResult, Problem, Status
from crudsync.model.sheets import Sheet, Source
from crudsync.options import Options
from crudsync.rules import Rule, Verb
from crudsync.wording import some_of

_AGAIN = "--again applies it once more."


@dataclass(frozen=True)
class Decision:
    """What the journal has to say about a sheet."""

    outcomes: Mapping[int, Rule | Sequence[Problem]] = field(default_factory=dict)
    """The rows to skip or to fail."""
    applied: SheetRow | None = None
    """Where the journal has the whole sheet as applied already."""
    retried: SheetRow | None = None
    """Where it has the sheet as applied in part. The rows that failed are tried again."""
    undone_by: int = 0
    """The run that undid the sheet, if it is passed over for that reason."""

    @property
    def passed_over(self) -> bool:
        """Whether the whole sheet is left alone."""
        return bool(self.applied or self.undone_by)


def unchanged_in_store(
    journal: Journal, sources: Sequence[Source], options: Options
) -> dict[Source, list[SheetRow]]:
    """The files that their store shows to be as they were when applied, without a download."""
    if options.again:
        return {}
    sources = [source for source in sources if source.fingerprint]
    by_path: dict[str | None, list[SheetRow]] = {}
    for row in reading.sheets(journal, "path_hash", [source.path_hash for source in sources]):
        by_path.setdefault(row.path_hash, []).append(row)
    undone = journal.undone() if by_path else {}

    def stands(row: SheetRow) -> bool:
        if row.failed or row.table not in journal.catalog.labels or journal.predates_table(row):
            return False
        return not _undone_by(row, by_path[row.path_hash], undone)

    unchanged = {}
    for source in sources:
        latest = {(row.table, row.sheet_name): row for row in by_path.get(source.path_hash, [])}
        now = file_fingerprint(source, options)
        if latest and all(row.file_stamp == now and stands(row) for row in latest.values()):
            unchanged[source] = list(latest.values())
    return unchanged


def decide_file(
    sheets: Sequence[Fingerprint], earlier: EarlierRuns, options: Options
) -> dict[Fingerprint, Decision]:
    """Compares the sheets of one file with the last run from its path.

    Its sheets for one table go together, as a later one may build on an earlier.
    """
    source = sheets[0].sheet.source
    decisions = dict.fromkeys(sheets, Decision())
    undone: dict[Fingerprint, int] = {}
    for table in dict.fromkeys(sheet.row.table for sheet in sheets):
        for_table = [sheet for sheet in sheets if sheet.row.table == table]
        of_path = earlier.having(table, "path_hash", source.path_hash)
        of_path = of_path or before_it_was_moved(for_table[0], earlier)
        last = [row for row in of_path if row.run == of_path[-1].run]
        if not _are_the_same(last, for_table, earlier, options):
            continue
        undone_by = max(_undone_by(row, of_path, earlier.undone) for row in last)
        for sheet, row in zip(for_table, last):
            if undone_by:
                undone[sheet] = undone_by
            else:
                finished = not any(recorded.failed for recorded in last)
                decisions[sheet] = _applied(sheet, row, earlier, finished=finished)
    # A file that was undone comes again only if it is named on its own, or has changed.
    if source.swept and all(decisions[sheet].applied or sheet in undone for sheet in sheets):
        for sheet, run in undone.items():
            skips = _skip_all(sheet, f"Undone by run {run}, and unchanged since.")
            decisions[sheet] = Decision(skips, undone_by=run)
    return decisions


def file_passed_over(source: Source, decisions: Sequence[Decision]) -> FileResult | None:
    """What became of a file, if the journal has every sheet of it as applied or as undone."""
    if not decisions or not all(decision.passed_over for decision in decisions):
        return None
    undone_by = max(decision.undone_by for decision in decisions)
    if undone_by:
        return FileResult(source.name, Status.ROLLED_BACK, undone_by=undone_by)
    run = max(decision.applied.run for decision in decisions if decision.applied)
    return FileResult(source.name, Status.COMMITTED, run, already_applied=True)


def notes_on_sheets(sheets: Sequence[tuple[Sheet, Decision]]) -> Iterator[str]:
    """Tells the user which parts of one file are left out, unless that is the whole file."""
    if all(decision.passed_over for _, decision in sheets):
        return
    for sheet, decision in sheets:
        if decision.retried:
            run = decision.retried.run
            yield f"{sheet.label}: only the rows that failed in run {run} are tried."
        elif decision.applied:
            yield f"{sheet.label} was already applied in run {decision.applied.run}. {_AGAIN}"


def notes_on_files(files: Sequence[FileResult]) -> Iterator[str]:
    """Names the files that were passed over. Nothing says that the table still agrees with them."""
    applied = [file for file in files if file.already_applied]
    if len(applied) == 1:
        yield f"{applied[0].file} was already applied in run {applied[0].run}. {_AGAIN}"
    elif applied:
        runs = [str(run) for run in sorted({file.run or 0 for file in applied})]
        where = f"runs {some_of(runs)}" if len(runs) > 1 else f"run {runs[0]}"
        yield f"{len(applied):,} files were already applied in {where}. --again applies them again."
    undone = [file.file for file in files if file.undone_by]
    if undone:
        yield (
            f"Passed over, as undone and unchanged since: {some_of(undone)}. To apply such a file,"
            " name it on its own, or use --again."
        )


def _applied(
    sheet: Fingerprint, row: SheetRow, earlier: EarlierRuns, *, finished: bool
) -> Decision:
    failed = set(earlier.marks(row, Mark.FAILED)) if row.failed else set()
    skips = _skip_all(sheet, f"Already applied in run {row.run}.", but=failed)
    return Decision(skips, applied=row) if finished else Decision(skips, retried=row)


def _skip_all(sheet: Fingerprint, reason: str, but: Collection[int] = ()) -> dict[int, Rule]:
    with_action = compress(range(len(sheet.change_set)), sheet.change_set.actions)
    rule = Rule(Verb.SKIP, reason)
    return {index: rule for index in with_action if index not in but}


def _are_the_same(
    last: Sequence[SheetRow], sheets: Sequence[Fingerprint], earlier: EarlierRuns, options: Options
) -> bool:
    if len(last) != len(sheets):
        return False
    for row, sheet in zip(last, sheets):
        if row.cells_hash:
            same = are_alike(row, sheet.row)
        else:
            same_values = row.values_hash == sheet.old_values_hash
            same = same_values or has_the_same_bytes(row, sheet, earlier.journal, options)
        if not same:
            return False
    # Another sheet of the same file may happen to have the same rows.
    names = {sheet.row.sheet_name for sheet in sheets}
    return last[0].file_hash != sheets[0].row.file_hash or last[0].sheet_name in names


def has_the_same_bytes(
    row: SheetRow, sheet: Fingerprint, journal: Journal, options: Options
) -> bool:
    """Knows a sheet that version 0.1.0 recorded, with no hash of its cells, by its file's hash."""
    same = (row.file_hash, row.sheet_name) == (sheet.row.file_hash, sheet.row.sheet_name)
    if row.cells_hash or not same:
        return False
    if not options.action:
        return True
    # The same file may first add rows and then, with another --action, delete them.
    # A login that may not read the changes takes them for no deletes, as after pruning.
    parts = reading.changes(journal, row.run, row.sheet) if journal.may_read("changes") else ()
    deleted = any(entry.verb == Verb.DELETE for part in parts for entry in part.entries)
    return deleted == (options.action is Action.DELETE)


def _undone_by(sheet: SheetRow, of_path: Sequence[SheetRow], undone: Mapping[int, int]) -> int:
    """The run that undid this one, or an earlier one whose failed rows it went on with; else 0."""
    unfinished = [row for row in of_path if row.failed and are_alike(row, sheet)]
    latest = max(undone.get(row.run, 0) for row in (sheet, *unfinished))
    return latest if latest > sheet.run else 0


def are_alike(one: SheetRow, other: SheetRow) -> bool:
    """Whether two sheets have the same values, or the same cells."""
    if one.values_hash == other.values_hash:
        return True
    return one.cells_hash is not None and one.cells_hash == other.cells_hash
