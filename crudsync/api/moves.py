"""--archive and --rejects: which files leave their folder when a command ends, and with what.

A file is marked as rejected when it fails. Nothing is moved until the last transaction is over.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from crudsync.api.context import Context
from crudsync.api.reports import workbook_tabs
from crudsync.changes.bind import BoundSheet
from crudsync.errors import CrudsyncError, DeclinedError, InputError, PlanChangedError
from crudsync.model.results import FileResult, Outcome, Result, RowGroup, Status, no_progress
from crudsync.model.sheets import Sheet, Source
from crudsync.options import Options
from crudsync.sources.stores.moving import Report, StoredFile, moving_as_group
from crudsync.sources.stores.store import ChangedError
from crudsync.wording import some_of

type _Tabs = list[tuple[Sheet, list[str | None], RowGroup]]


def reject(source: Source, reason: str) -> None:
    """Marks a file that fails as a whole, and not row by row."""
    if isinstance(source.stored, StoredFile):
        text = f"{source.name} was rejected.\n\n{reason}\n"
        source.stored.report = Report(".report.txt", text.encode(errors="backslashreplace"))


def reject_failed(result: Result, sheets: Sequence[BoundSheet], options: Options) -> None:
    """Marks the files that failed in one transaction, and not those that it only held back.

    `sheets` are those that the result's first groups of rows belong to.
    """
    if result.ok or not options.rejects or options.is_preview:
        return
    if isinstance(result.error, DeclinedError | PlanChangedError):
        return
    outcomes = {file.file: file for file in result.files}
    tried: dict[Source, _Tabs] = {}
    for sheet, columns, rows in workbook_tabs(sheets, result):
        if not outcomes[sheet.source.name].passed_over:
            tried.setdefault(sheet.source, []).append((sheet, columns, rows))
    for source, tabs in tried.items():
        if outcomes[source.name].error:
            _reject_for_rows(source, tabs, result)
        elif result.error and (len(tried) == 1 or _move_together(options)):
            reject(source, str(result.error))  # Such as --max-deletes.


def _reject_for_rows(source: Source, tabs: _Tabs, result: Result) -> None:
    """Its report is a workbook to mend and send again, or text if no workbook can be written."""
    from crudsync.roundtrip.report import write_report  # Few runs reject a file.

    assert isinstance(source.stored, StoredFile)
    with suppress(CrudsyncError, OSError), TemporaryDirectory(prefix="crudsync-") as folder:
        path = Path(folder, "report.xlsx")
        write_report(path, tabs, result, no_progress)
        source.stored.report = Report(".report.xlsx", path.read_bytes())
        return
    lines = [f"Run {result.run} applied the rows that are not listed here."] if result.run else []
    for sheet, _, rows in tabs:
        for row in rows.where(Outcome.FAILED):
            lines.append(f"{sheet.label}, {row.cell or f'row {row.row}'}: {row.reason}")
    reject(source, "\n".join(lines))


def _move_together(options: Options) -> bool:
    """Whether the files are lists, of which a part that stayed behind would remove rows."""
    return options.missing == "delete" or bool(options.missing_set)


class Mover:
    """Moves the files of one command."""

    def __init__(self, sources: Sequence[Source], context: Context) -> None:
        self._options = context.options
        self._interrupts = context.interrupts
        self._sources = {source.name: source for source in sources}
        self._files: dict[str, StoredFile] = {}
        for source in sources:
            if isinstance(source.stored, StoredFile) and not self._options.is_preview:
                self._files[source.name] = source.stored
        self._together = _move_together(self._options)
        self._troubles: list[str] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surrounds the runs. A file that stops them is rejected, and the error says so."""
        if self._together:
            for file in self._files.values():
                file.require_whole_group(self._files.values())
        try:
            yield
        except InputError as error:
            if not self._rejected():
                raise
            files = self._move([FileResult(name, Status.ERROR) for name in self._files])
            hint = " ".join(filter(None, [error.hint, *self._troubles, *_moved_notes(files)]))
            raise InputError(error.message, hint) from None

    def move_files(self, result: Result, sheets: Sequence[BoundSheet]) -> Result:
        """Moves them. A move that fails is a note, as the run stands whatever becomes of it."""
        if not self._files:
            return result
        if not self._options.per_file:  # There, each transaction has been judged as it ended.
            reject_failed(result, sheets, self._options)
        files = self._move(result.files)
        notes = [*self._troubles, *_moved_notes(files), *result.notes]
        return replace(result, files=files, notes=notes)

    def _rejected(self) -> list[str]:
        if not self._options.rejects:
            return []
        return [name for name, file in self._files.items() if file.report]

    def _choose(self, results: Sequence[FileResult]) -> dict[str, str]:
        """For each file that is to move, the option that has its folder, in the order to move."""
        # Rejects go first. After a kill, one might not fail again without the files that it met.
        chosen = dict.fromkeys(self._rejected(), "rejects")
        with_sheets = {name: file for name, file in self._files.items() if file.has_sheets}
        if self._together and chosen:
            for name in with_sheets.keys() - chosen.keys():
                reject(self._sources[name], f"It is one list with {some_of(list(chosen))}.")
            return dict.fromkeys(with_sheets, "rejects")
        if self._options.archive:
            for file in results:
                if file.status is Status.COMMITTED and not file.error and file.file in with_sheets:
                    chosen[file.file] = "archive"
        return chosen

    def _move(self, results: Sequence[FileResult]) -> list[FileResult]:
        files = {file.file: file for file in results}
        chosen = self._choose(results)
        group = [self._files[name] for name in chosen] if self._together else []
        try:
            with moving_as_group(group):
                for done, (name, option) in enumerate(chosen.items()):
                    if self._interrupts.pending:
                        raise CrudsyncError("The command was interrupted.")
                    self._options.progress("Moving files", done, len(chosen))
                    files[name] = self._move_one(files[name], option)
                    if group and not files[name].moved_to:
                        raise CrudsyncError("They are one list.")
        except CrudsyncError as error:
            left = [name for name in chosen if not files[name].moved_to]
            if left:
                self._troubles.append(f"Not moved: {some_of(left)}. {error}")
        return list(files.values())

    def _move_one(self, file: FileResult, option: str) -> FileResult:
        try:
            moved_to, report = self._files[file.file].move(option, file.run)
        except ChangedError:
            self._troubles.append(f"Not moved: {file.file}. It has changed since it was read.")
        except CrudsyncError as error:
            self._troubles.append(f"Not moved: {file.file}. {error}")
        else:
            return replace(file, moved_to=moved_to, report=report)
        return file


def _moved_notes(files: Iterable[FileResult]) -> Iterator[str]:
    moved = [file for file in files if file.moved_to]
    rejected = [file for file in moved if file.report]
    if len(rejected) == 1:
        yield f"Rejected as {rejected[0].moved_to}, with the report {rejected[0].report}."
    elif rejected:
        yield f"Rejected as {some_of([str(file.moved_to) for file in rejected])}, with reports."
    archived = [str(file.moved_to) for file in moved if not file.report]
    if archived:
        yield f"Archived as {some_of(archived)}."
