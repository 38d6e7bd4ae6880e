"""--report, for every command: the files are tried before the work, and written after it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from crudsync.api import command_line, report_path
from crudsync.api.command_line import Call
from crudsync.api.context import Context
from crudsync.api.row_names import own_names, parent_names
from crudsync.changes.bind import BoundSheet
from crudsync.changes.placeholder_cells import with_real_keys
from crudsync.databases.catalog import Catalog
from crudsync.errors import CrudsyncError
from crudsync.libraries import import_library
from crudsync.model.results import History, Result, RowGroup, Status
from crudsync.model.sheets import Sheet, Source
from crudsync.options import StrPath
from crudsync.output.verdict import new_runs
from crudsync.workbooks.output_file import check_target, replacing, require_writable

PAGE = (".html",)
WORKBOOK_OR_PAGE = (".xlsx", ".html")


def check_reports(
    reports: Iterable[StrPath],
    inputs: Sequence[Source] = (),
    suffixes: Sequence[str] = PAGE,
    day: date | None = None,
) -> list[Path]:
    """Refuses a report that could not be written. Only a command with sheets has a workbook."""
    names = [report_path.on_day(report, day or date.today()) for report in reports]
    for name in names:
        check_target(report_path.stand_in(name), inputs, suffixes)
    paths = list(dict.fromkeys(map(Path, names)))
    if any(map(_is_page, paths)):
        import_library("crudsync.output.page", "Writing a page")
    return paths


def guarding_reports(paths: Sequence[Path], context: Context) -> Context:
    """Refuses to replace someone's edits. The new context tries the files again before a commit."""
    if not paths:
        return context
    from crudsync.roundtrip.pending_edits import require_no_pending_edits  # Few runs get here.

    catalog, options = context.catalog, context.options
    if not options.overwrite:
        with catalog.backend.transaction(write=False):
            for path in paths:
                require_no_pending_edits(path, catalog, options.journal_schema)
    if options.per_file:  # There, stopping would leave some files applied.
        return context

    def try_again() -> None:  # Someone may open a file while the run goes on.
        for path in paths:
            require_writable(Path(report_path.stand_in(path)))

    return replace(context, before_commit=try_again)


def write_reports(
    paths: Sequence[Path],
    result: Result,
    context: Context,
    call: Call | None,
    sheets: Sequence[BoundSheet] = (),
) -> Result:
    """Writes each report, and returns the result with a word on any that was not written.

    `sheets` are those that the first groups of rows belong to. `call` gives a page its commands.
    """
    if not paths:
        return result
    # Few runs get here.
    from crudsync.roundtrip.pending_edits import require_no_pending_edits
    from crudsync.roundtrip.report import write_report

    for name in sorted(paths, key=_is_page):  # A page then tells of a workbook that failed.
        try:
            path = report_path.of_run(name, result.run)
            if path != name and not context.options.overwrite:  # It had no name to check till now.
                require_no_pending_edits(path)
            if _is_page(path):
                context.options.progress(f"Writing {path.name}", 0, None)
                details = _details(result, context, call)
                _write_page(path, result, context.catalog, context.options.all, **details)
            elif sheets:
                write_report(path, workbook_tabs(sheets, result), result, context.options.progress)
            else:
                note = "No report was written, as no sheet was read."
                result = replace(result, notes=list(dict.fromkeys([*result.notes, note])))
        except Exception as error:
            # The run is over, and its result must reach the caller whatever becomes of a report.
            result = _without_report(result, error)
    return result


def write_history_pages(
    paths: Sequence[Path], history: History, catalog: Catalog, show_all: bool
) -> None:
    """Writes the page of the one run that `history` has. No transaction may be open."""
    for path in paths:
        _write_page(report_path.of_run(path, history.runs[0].run), history, catalog, show_all)


def _write_page(
    path: Path, subject: Result | History, catalog: Catalog, show_all: bool, **details: Any
) -> None:
    """Writes the page of a result, or of one run from the journal. `details` are for `Page`."""
    from crudsync.output.page import Page  # Jinja2 is slow to import.
    from crudsync.output.page_rows import select

    selection = select(subject, show_all)
    parents = parent_names(selection.rows, subject, catalog)
    own = own_names(selection.rows, subject, catalog)
    page = Page(subject, selection, parents, own, show_all, **details)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(page.render())


def _is_page(path: Path) -> bool:
    return path.suffix.lower() in PAGE


def _details(result: Result, context: Context, call: Call | None) -> dict[str, Any]:
    """What a page says that is not in the result."""
    details: dict[str, Any] = {"note": context.options.note}
    if not call or result.differs is not None:
        return details
    if call.command == "undo":
        details["undoes"] = call.sources
    counts, runs = result.counts, new_runs(result)
    would_commit = not result.error and (result.ok or context.options.keep_going)
    if counts.planned and would_commit and result.plan:
        masked = context.catalog.masked_names()
        details["apply_command"] = command_line.to_apply(call, result.plan, masked)
    if counts.applied and result.undoable and len(runs) == 1:
        details["undo_command"] = command_line.to_undo(call, runs[0])
    return details


def workbook_tabs(
    sheets: Sequence[BoundSheet], result: Result
) -> list[tuple[Sheet, list[str | None], RowGroup]]:
    """What `write_report` takes: each sheet, its headers' columns, and its rows' results."""
    tabs = []
    with_keys = with_real_keys(sheets, result.groups)
    for sheet, cells, rows in zip(sheets, with_keys, result.groups):
        names, targets = list(sheet.change_set.table.position), sheet.targets
        columns = [names[target.position] if target else None for target in targets]
        tabs.append((cells, columns, rows))
    return tabs


def _without_report(result: Result, cause: Exception) -> Result:
    """A committed run is no less complete for it, so there it is a note and not an error."""
    if not isinstance(cause, CrudsyncError):
        cause = CrudsyncError(f"Unexpected {cause!r}.")
    error = CrudsyncError(f"The report was not written. {cause.message}", cause.hint)
    if result.status is Status.COMMITTED or result.error:
        return replace(result, notes=[str(error), *result.notes])
    return replace(result, error=error)
