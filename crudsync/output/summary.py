"""The summary of a run: what it touched, what changed and what failed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice

from crudsync.model.results import Action, FileResult, Outcome, Result, Row, RowGroup, Status
from crudsync.output.rows import CHANGES_SHOWN, RowLists, SheetRows, action_span, sample
from crudsync.output.screen import Screen, Span, words
from crudsync.wording import counted, some_of

_OUTCOME_STYLES = {
    Outcome.APPLIED: "green",
    Outcome.PLANNED: "cyan",
    Outcome.ROLLED_BACK: "yellow",
    Outcome.SKIPPED: "",
    Outcome.FAILED: "bold red",
}
_COMPARED_TITLES = {"planned": "differ", "skipped": "agree"}
_ACTION_ORDER = [*Action, None]
_FAILURES_SHOWN = 30
_CASCADED_SHOWN = 10
_ITEMS_SHOWN = 12
"""Of a list of tables, files or notes."""
_ROWS_SEARCHED_FOR_KEYS = 1000


def show_notes(screen: Screen, notes: Sequence[str]) -> None:
    """Prints a run's notes as a bulleted list."""
    if notes:
        screen.heading("Notes")
    for note in notes:
        screen.wrap([("  · ", "dim")], words(note))


def changes_shown(result: Result, show_all: bool) -> Iterator[Row]:
    """The rows whose values the summary lists."""
    for _, sheets, limit in _lists_of_changes(result, show_all):
        yield from sample(sheets, None if show_all else limit)


def _lists_of_changes(result: Result, show_all: bool) -> Iterator[tuple[str, list[SheetRows], int]]:
    """The title and the rows of each, and how many it has room for."""
    missing = [result.groups[number] for number in result.missing]
    listed = [group for number, group in enumerate(result.groups) if number not in result.missing]
    lacking = _rows(missing, Outcome.APPLIED) + _rows(missing, Outcome.PLANNED)
    yield "Not in the list", lacking, CHANGES_SHOWN
    yield "Changes", _rows(listed, Outcome.APPLIED), CHANGES_SHOWN
    title = "Planned changes" if result.differs is None else "Differences"
    yield title, _rows(listed, Outcome.PLANNED), CHANGES_SHOWN
    cascaded = SheetRows(len(result.cascaded), result.cascaded)
    yield "Cascaded by foreign keys", [cascaded], _CASCADED_SHOWN
    if show_all:
        yield "Rolled back", _rows(result.groups, Outcome.ROLLED_BACK), CHANGES_SHOWN


def _rows(groups: Sequence[RowGroup], outcome: Outcome) -> list[SheetRows]:
    sheets = []
    for group in groups:
        total = sum(count for (_, _, kind), count in group.tally.items() if kind is outcome)
        if total:
            sheets.append(SheetRows(total, group.where(outcome)))
    return sheets


class Summary:
    """Prints the result of `apply` or `undo`, all but the verdict that ends it."""

    def __init__(self, screen: Screen, result: Result, show_all: bool = False) -> None:
        self._screen = screen
        self._result = result
        self._show_all = show_all
        self._limit = None if show_all else _ITEMS_SHOWN
        self._lists = RowLists(screen, show_all, result.names)

    def show(self) -> None:
        """Prints every section that has something to say."""
        result, lists = self._result, self._lists
        self._screen.field("Database", result.database, "bold")
        if result.files:
            label = "Files" if len(result.files) > 1 else "File"
            self._screen.field(label, some_of([file.file for file in result.files]))
        self._show_counts()
        for title, sheets, limit in _lists_of_changes(result, self._show_all):
            lists.changes(title, sheets, limit)
        if self._show_all:
            lists.reasons("Skipped", "bold", _rows(result.groups, Outcome.SKIPPED))
        notable = [
            SheetRows(len(group.notable), map(group.__getitem__, group.notable))
            for group in result.groups
        ]
        lists.reasons("Warnings", "bold yellow", notable)
        self._show_side_effects()
        self._show_statements()
        self._show_notes(result.notes)
        self._show_failures()

    def show_since(self, preview: Result) -> None:
        """Prints only what differs from the preview, which is still on the screen."""
        result = self._result
        if result.status is Status.PREVIEW:
            return
        if result.plan == preview.plan and result.counts.applied == preview.counts.planned:
            self._show_generated_keys(preview)
        self._show_side_effects()
        if result.statements != preview.statements:
            self._show_statements()
        self._show_notes([note for note in result.notes if note not in preview.notes])
        if result.counts.failed != preview.counts.failed or len(result.files) > 1:
            self._show_failures()

    def _show_generated_keys(self, preview: Result) -> None:
        pairs = zip(preview.where(Outcome.PLANNED), self._result.where(Outcome.APPLIED))
        limit = None if self._show_all else _ROWS_SEARCHED_FOR_KEYS
        rows = [row for planned, row in islice(pairs, limit) if row.key != planned.key]
        title = "New keys"
        if limit and self._result.counts.applied > limit:
            title, rows = "The first new keys", rows[:_ITEMS_SHOWN]
        self._lists.changes(title, [SheetRows(len(rows), rows)])

    def _show_counts(self) -> None:
        """Prints a table with a line for each table and action, and a column for each outcome."""
        tally = self._result.tally
        if not tally:
            return
        actions: defaultdict[str, set[Action | None]] = defaultdict(set)
        not_skipped: Counter[str] = Counter()
        for (table, action, outcome), count in tally.items():
            actions[table].add(action)
            if outcome is not Outcome.SKIPPED:
                not_skipped[table] += count
        # Tables in which every row was skipped come last, and are the first to be left out.
        tables = sorted(actions, key=lambda table: not not_skipped[table])
        outcomes = self._outcome_columns()
        lines = []
        for table in tables[: self._limit]:
            name = table
            for action in sorted(actions[table], key=_ACTION_ORDER.index):
                counts = [_count_span(tally[table, action, kind], kind) for kind in outcomes]
                lines.append([(name, "bold"), action_span(action), *counts])
                name = ""
        self._screen.line()
        titles = [outcome.replace("_", " ") for outcome in outcomes]
        if self._result.differs is not None:
            titles = [_COMPARED_TITLES.get(title, title) for title in titles]
        self._screen.table(["table", "action"], titles, lines)
        self._show_omitted(len(tables), "table")

    def _outcome_columns(self) -> list[Outcome]:
        totals = asdict(self._result.counts)
        success = Outcome.PLANNED if self._result.status is Status.PREVIEW else Outcome.APPLIED
        always = (success, Outcome.SKIPPED, Outcome.FAILED)
        return [outcome for outcome in _OUTCOME_STYLES if totals[outcome] or outcome in always]

    def _show_side_effects(self) -> None:
        effects = self._result.side_effects or ()
        if effects:
            self._screen.heading("Changed by triggers, which undo does not reverse", "bold yellow")
        for effect in effects[: self._limit]:
            self._screen.paragraph(str(effect), indent=2)
        self._show_omitted(len(effects), "table")

    def _show_statements(self) -> None:
        if self._result.statements:
            self._screen.heading("SQL")
        for statement, rows in self._result.statements.items():
            if rows:
                self._screen.paragraph(f"-- {counted(rows, 'row')}", "dim", indent=2)
            for line in statement.strip().expandtabs(4).splitlines():
                self._screen.paragraph(line.rstrip(), indent=2)

    def _show_notes(self, notes: Sequence[str]) -> None:
        show_notes(self._screen, notes[: self._limit])
        self._show_omitted(len(notes), "note")

    def _show_failures(self) -> None:
        """What went wrong comes last, next to the verdict, where the eye lands."""
        if files_need_listing(self._result):
            self._show_files(self._result.files)
        failed = _rows(self._result.groups, Outcome.FAILED)
        self._lists.reasons("Failed", "bold red", failed, _FAILURES_SHOWN)

    def _show_files(self, files: Sequence[FileResult]) -> None:
        if self._limit and len(files) > self._limit:
            # Not all will be shown, so those that failed go first.
            files = sorted(files, key=lambda file: (not file.error, file.passed_over))
        self._screen.heading("Files")
        names = [self._screen.escape(file.file) for file in files[: self._limit]]
        width = max(map(len, names))
        if width > self._screen.width // 2:
            width = 0
        for name, file in zip(names, files):
            text, style = file_status(file)
            self._screen.wrap([(f"  {name.ljust(width)}  ", "cyan")], words(text, style), indent=4)
        self._show_omitted(len(files), "file")

    def _show_omitted(self, total: int, noun: str) -> None:
        if self._limit:
            self._screen.omitted(total - self._limit, noun)


def _count_span(count: int, outcome: Outcome) -> Span:
    return (f"{count:,}", _OUTCOME_STYLES[outcome]) if count else ("·", "dim")


def files_need_listing(result: Result) -> bool:
    """Whether a line for each file would say more than the failed rows and the verdict do."""
    files = result.files
    if len(files) == 1 and (result.counts.failed or files[0].passed_over):
        return False
    if any(file.error or file.passed_over for file in files):
        return True
    return len({(file.status, file.run) for file in files}) > 1


def file_status(file: FileResult) -> Span:
    """What became of a file, in a few words."""
    if file.already_applied:
        return f"already applied in run {file.run}", "dim"
    if file.undone_by:
        return f"undone by run {file.undone_by}, and unchanged since", "dim"
    if file.error:
        return file.error, "red"
    if file.status in (Status.ROLLED_BACK, Status.ERROR):
        return "not applied", "yellow"
    if file.status is Status.PREVIEW:
        return "previewed", ""
    if file.run:
        return f"applied in run {file.run}", "green"
    return "applied", "green"
