"""The top of the page: what happened, in words for someone who does not know databases."""

from collections import Counter
from typing import NamedTuple

from crudsync.errors import UnknownOutcomeError
from crudsync.model.results import Outcome, Result, Run, Status
from crudsync.output.page_rows import Kind, Part
from crudsync.output.verdict import new_runs, why_nothing_changed
from crudsync.wording import counted

ACTIONS = ("add", "edit", "delete")
_DONE = {"add": "added", "edit": "changed", "delete": "deleted"}
_TO_DO = {"add": "add", "edit": "change", "delete": "delete"}


class Verdict(NamedTuple):
    """How a run ended."""

    tone: str
    """preview, good, partial or bad."""
    label: str
    headline: str
    detail: str


def heading_of(kind: Kind) -> str:
    """The count that rows of this kind go towards: an action, skipped, failed or rolled_back."""
    if kind.outcome in (Outcome.PLANNED, Outcome.APPLIED):
        return kind.action
    return kind.outcome


def of_result(result: Result, totals: Counter[Kind]) -> Verdict:
    """The verdict on a preview, a run or a comparison."""
    counts = result.counts
    if isinstance(result.error, UnknownOutcomeError):
        detail = "The connection was lost at the last step. Check the history before trying again."
        return Verdict("bad", "Unknown", "It is not known whether this was applied", detail)
    if result.differs is not None:
        return _of_comparison(result, totals)
    if counts.applied:
        return _of_applied(result, totals)
    if result.status is Status.PREVIEW and not result.error:
        return _of_preview(result, totals)
    if result.ok:
        return Verdict("good", "Done", why_nothing_changed(result).rstrip("."), _UNTOUCHED)
    detail = "The run was stopped, and the database is as it was."
    if counts.failed:
        detail = f"{counted(counts.failed, 'row')} failed, so the database is as it was."
    if counts.rolled_back:
        detail += f" {_are(counts.rolled_back, 'other change', past=True)} not kept."
    return Verdict("bad", "Not applied", "Nothing was changed", detail)


def of_run(run: Run, totals: Counter[Kind]) -> Verdict:
    """The verdict on a run that the journal has."""
    headline = f"Run {run.run} applied {counted(totals.total() or run.counts.applied, 'change')}"
    sentences = [_what(totals, done=True)]
    if run.counts.failed:
        sentences.append(f"{counted(run.counts.failed, 'row')} failed.")
    if run.pruned:
        sentences.append("Its old and new values are no longer kept.")
    if run.undone_by:
        sentences.append(f"Run {run.undone_by} has since undone it.")
        return Verdict("partial", "Undone", headline, " ".join(sentences))
    return Verdict("good", "History", headline, " ".join(sentences))


_UNTOUCHED = "The database was not changed."


def _of_preview(result: Result, totals: Counter[Kind]) -> Verdict:
    counts, label = result.counts, "Rehearsal" if result.rehearsed else "Preview"
    detail = f"Nothing has been changed yet. {_what(totals, done=False)}"
    if counts.failed:
        problems = "has a problem" if counts.failed == 1 else "have problems"
        detail = "Nothing has been changed. Correct what is listed below, and try again."
        return Verdict("bad", label, f"{counted(counts.failed, 'row')} {problems}", detail)
    if not result.ok:
        return Verdict("bad", label, "Some files cannot be applied", detail)
    if not counts.planned:
        return Verdict("good", label, why_nothing_changed(result).rstrip("."), _UNTOUCHED)
    changes = _are(counts.planned + len(result.cascaded), "change")
    return Verdict("preview", label, f"{changes} ready to apply", detail)


def _of_applied(result: Result, totals: Counter[Kind]) -> Verdict:
    changes = result.counts.applied + len(result.cascaded)
    headline = f"{_are(changes, 'change', past=True)} applied"
    detail = _what(totals, done=True)
    if new_runs(result) and not result.undoable:
        detail += " It cannot be undone."
    if result.ok:
        return Verdict("good", "Applied", headline, detail)
    failed_files = sum(bool(file.error) for file in result.files)
    if result.counts.failed:
        headline += f", and {counted(result.counts.failed, 'row')} failed"
    elif failed_files:
        headline += f", and {counted(failed_files, 'file')} failed"
    return Verdict("partial", "Partly applied", headline, detail)


def _of_comparison(result: Result, totals: Counter[Kind]) -> Verdict:
    if result.error:
        return Verdict("bad", "Comparison", "The comparison is not complete", _UNTOUCHED)
    if not result.differs:
        return Verdict("good", "Comparison", "The database and the list agree", _UNTOUCHED)
    counts: Counter[str] = Counter()
    for kind, count in totals.items():
        counts["missing" if kind.part is Part.MISSING else heading_of(kind)] += count
    phrases = {"add": "only in the list", "edit": "different", "missing": "not in the list"}
    parts = [f"{_are(counts[key], 'row')} {text}" for key, text in phrases.items() if counts[key]]
    detail = f"{_and(parts)}. {_UNTOUCHED}" if parts else _UNTOUCHED
    return Verdict("partial", "Comparison", "The database and the list differ", detail)


def _what(totals: Counter[Kind], *, done: bool) -> str:
    """Such as: It would add 2 rows and delete 1 row."""
    direct: Counter[str] = Counter()
    linked: Counter[str] = Counter()
    for kind, count in totals.items():
        (linked if kind.part is Part.CASCADED else direct)[heading_of(kind)] += count
    verbs = _DONE if done else _TO_DO
    sentences = []
    for counts, start, noun in (
        (direct, "It" if done else "This would", "row"),
        (linked, "It also" if done else "It would also", "linked row"),
    ):
        parts = [f"{verbs[each]} {counted(counts[each], noun)}" for each in ACTIONS if counts[each]]
        if parts:
            sentences.append(f"{start} {_and(parts)}.")
    return " ".join(sentences)


def _are(count: int, noun: str, *, past: bool = False) -> str:
    one, many = ("was", "were") if past else ("is", "are")
    return f"{counted(count, noun)} {one if count == 1 else many}"


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
