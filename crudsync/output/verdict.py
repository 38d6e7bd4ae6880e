"""The last lines of a summary: whether the database changed, and what to do next."""

from collections import Counter
from dataclasses import asdict

from crudsync.errors import UnknownOutcomeError
from crudsync.model.results import Action, Counts, Outcome, Result, Status
from crudsync.output.screen import Screen, words
from crudsync.wording import counted

SUCCESS, FAILURE, PARTIAL, PREVIEW = "✓", "✗", "!", "○"
_STYLES = {SUCCESS: "bold green", FAILURE: "bold red", PARTIAL: "bold yellow", PREVIEW: "bold cyan"}
_TO_DO: dict[str | None, str] = {"insert": "to add", "update": "to change", "delete": "to delete"}


def announce(screen: Screen, mark: str, headline: str, detail: str = "") -> None:
    """Prints how a command ended, in the colour of its mark."""
    body = words(headline, _STYLES[mark])
    if detail:
        body += words(detail)
    screen.wrap([(f"{mark} ", _STYLES[mark])], body)


def format_counts(counts: Counts) -> str:
    """The counts as a phrase, like `6 applied, 1 skipped`."""
    parts = [f"{n:,} {name.replace('_', ' ')}" for name, n in asdict(counts).items() if n]
    return ", ".join(parts) or "no rows"


def show_question(screen: Screen, preview: Result) -> None:
    """Asks whether to apply a plan. It repeats the counts, which a long plan has scrolled away."""
    planned: Counter[Action | None] = Counter()
    for (_, action, outcome), count in preview.tally.items():
        if outcome is Outcome.PLANNED:
            planned[action] += count
    parts = [counted(planned[action], action) for action in Action if planned[action]]
    if preview.cascaded:
        parts.append(counted(len(preview.cascaded), "cascaded change"))
    screen.line()
    screen.paragraph(f"Apply {', '.join(parts) or 'this'} to {preview.database}?", "bold")


def show_verdict(screen: Screen, result: Result) -> None:
    """Says whether the database changed, and why the run stopped if it did."""
    mark, headline = _headline(result)
    screen.line()
    announce(screen, mark, headline, _totals(result))
    if result.error:
        hint = words(result.error.hint, "dim") if result.error.hint else []
        screen.wrap([("  ", "")], words(result.error.message) + hint)


def show_next_steps(
    screen: Screen, result: Result, database_flags: str, offer_expect: bool
) -> None:
    """Prints the plan's id, and the command to run next, which ends in `database_flags`."""
    counts, runs = result.counts, new_runs(result)
    if result.plan and (counts.applied or counts.planned or counts.rolled_back):
        advice = []
        if result.status is Status.PREVIEW and result.ok and counts.planned and offer_expect:
            advice = [(" To apply exactly this plan, use ", "dim"), (f"--expect {result.plan}", "")]
        screen.line((f"  Plan {result.plan}.", "dim"), *advice)
    if result.script:
        screen.line(("  For the DBA to run: ", "dim"), (str(result.script), ""))
    if result.undo_script:
        screen.line(("  To reverse that: ", "dim"), (str(result.undo_script), ""))
    if len(runs) > 1:
        screen.line(("  To list the runs: ", "dim"), (f"crudsync history{database_flags}", ""))
    elif runs and counts.applied and not result.undoable:
        screen.line(("  This run cannot be undone.", "yellow"))
    elif runs and counts.applied:
        screen.line(("  To reverse it: ", "dim"), (f"crudsync undo {runs[0]}{database_flags}", ""))


def new_runs(result: Result) -> list[int]:
    """The runs that this command added to the journal."""
    runs = {file.run for file in result.files if not file.already_applied} | {result.run}
    return sorted(run for run in runs if run)


def _headline(result: Result) -> tuple[str, str]:
    """The verdict's mark and its first sentence."""
    if isinstance(result.error, UnknownOutcomeError):
        return FAILURE, "The outcome is unknown."
    if result.differs is not None:
        return _headline_of_comparison(result)
    if result.status is Status.PREVIEW and not result.error:
        kind = "Rehearsal" if result.rehearsed else "Preview"
        if result.ok:
            return PREVIEW, f"{kind} only: nothing was changed."
        return FAILURE, f"{kind} found problems: nothing was changed."
    if not result.counts.applied:
        if result.ok:
            return SUCCESS, why_nothing_changed(result)
        return FAILURE, "Nothing was changed."
    runs = new_runs(result)
    journalled = ""
    if len(runs) > 1:
        journalled = f" as {len(runs):,} runs"
    elif runs:
        journalled = f" as run {runs[0]}"
    if result.ok:
        return SUCCESS, f"Committed{journalled}."
    return PARTIAL, f"Partly committed{journalled}."


def _headline_of_comparison(result: Result) -> tuple[str, str]:
    if result.error:
        return FAILURE, "The comparison is not complete."
    if result.differs:
        return PARTIAL, "The database and the list differ."
    return SUCCESS, "The database and the list agree."


def _differences(result: Result) -> str:
    """The counts of a comparison, like `1 to add, 2 not in the list, 7 the same`."""
    counts: Counter[str] = Counter()
    for number, group in enumerate(result.groups):
        if number in result.missing:
            counts["not in the list"] += len(group)
        else:
            counts.update(_TO_DO[row.verb] for row in group.where(Outcome.PLANNED))
    counts.update({"the same": result.counts.skipped, "failed": result.counts.failed})
    order = [*_TO_DO.values(), "not in the list", "the same", "failed"]
    return ", ".join(f"{counts[words]:,} {words}" for words in order if counts[words])


def why_nothing_changed(result: Result) -> str:
    """The verdict on a run that went well, and had nothing to write."""
    files = result.files
    if files and all(file.already_applied for file in files):
        runs = {file.run for file in files}
        return f"Already applied in run {runs.pop()}." if len(runs) == 1 else "Already applied."
    # A sheet that the journal knows was not compared with the table, which may have changed.
    return "Nothing new to apply." if result.passed_over else "Nothing to change."


def _totals(result: Result) -> str:
    applied_before = sum(file.already_applied for file in result.files)
    undone = sum(bool(file.undone_by) for file in result.files)
    failed = sum(bool(file.error) for file in result.files)
    parts = []
    if result.differs is not None and result.counts != Counts():
        parts.append(_differences(result))
    elif result.counts != Counts():
        parts.append(format_counts(result.counts))
    if result.cascaded:
        parts.append(f"{len(result.cascaded):,} more by cascade")
    if applied_before:
        parts.append(f"{counted(applied_before, 'file')} already applied")
    if undone:
        parts.append(f"{counted(undone, 'undone file')} skipped")
    if failed and len(result.files) > 1:
        parts.append(f"{counted(failed, 'file')} failed")
    return "; ".join(parts) + "." if parts else ""
