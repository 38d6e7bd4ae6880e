"""A run as one web page, for whoever approves it. The page loads nothing from elsewhere.

This module works out what the page says. `templates/` has how it looks.
"""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from crudsync.model.masking import Masked
from crudsync.model.results import History, Outcome, Result, Row, RowNames, Run, Status
from crudsync.model.values import Value
from crudsync.output import page_verdict
from crudsync.output.page_rows import Kind, Part, Selection
from crudsync.output.page_verdict import ACTIONS, heading_of
from crudsync.output.shell import Command
from crudsync.output.summary import file_status, files_need_listing
from crudsync.output.values import NEEDS_QUOTES_IN_A_BOX, format_change, format_value, printable
from crudsync.output.verdict import new_runs
from crudsync.wording import counted, some_of

_VALUE_WIDTH = 200
_MOST_ITEMS = 50
"""Of a list of files or notes."""
_PLANNED = {"add": "To add", "edit": "To change", "delete": "To delete"}
_DONE = {"add": "Added", "edit": "Changed", "delete": "Deleted"}
_COMPARED = {"add": "Only in the list", "edit": "Different", "delete": "Not in the list"}
_COMPARED_BADGES = {Part.MISSING: "Missing", Part.SKIPPED: "Same"}
_OUTCOME_WORDS = {outcome: outcome.capitalize() for outcome in Outcome} | {
    Outcome.ROLLED_BACK: "Not kept"
}
_ACTION_WORDS = {
    "add": "Add",
    "edit": "Change",
    "delete": "Delete",
    "upsert": "Add or change",
    "none": "No action",
}


class Shown(NamedTuple):
    """A value on the page."""

    text: str
    style: str
    """null, masked or empty."""
    name: str | None
    """That of the row which it refers to."""


class Cell(NamedTuple):
    """A column of a row. An added row has no old value, and a deleted one no new value."""

    column: str
    old: Shown | None
    new: Shown | None


class Listing(NamedTuple):
    """The rows of one table in one part of the page."""

    table: str
    rows: list[tuple[Kind, Row]]
    omitted: Counter[str]
    """How many more there are of each action."""


@dataclass(frozen=True)
class Page:
    """All that goes on a page."""

    subject: Result | History
    selection: Selection
    parent_names: RowNames
    own_names: RowNames
    """By a row's key: what the row itself is called."""
    show_all: bool = False
    apply_command: Command | None = None
    undo_command: Command | None = None
    undoes: int | None = None
    note: str | None = None

    def render(self) -> Iterator[str]:
        """The page's HTML, in pieces."""
        environment = Environment(
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_harmless,
        )
        environment.filters.update(number="{:,}".format, counted=counted)
        style, script = _template("page.css"), _template("page.js")
        totals = self.selection.totals
        stream = environment.from_string(_template("page.html")).stream(
            page=self,
            style=Markup(style),
            script=Markup(script),
            style_hash=_hash(style),
            script_hash=_hash(script),
            kinds={kind: number for number, kind in enumerate(totals)},
            kinds_as_data=[[*kind[1:], total] for kind, total in totals.items()],
            action_words=_ACTION_WORDS,
            outcome_words=_OUTCOME_WORDS,
            Part=Part,
            **self._overview(),
        )
        stream.enable_buffering(1000)
        return stream

    def listings(self, part: Part) -> list[Listing]:
        """One part of the page, table by table."""
        tables: dict[str, Listing] = {}
        for kind, total in self.selection.totals.items():
            if kind.part is part:
                listing = tables.setdefault(kind.table, Listing(kind.table, [], Counter()))
                listing.omitted[kind.action] += total
        for kind, row in self.selection.listed:
            if kind.part is part:
                tables[kind.table].rows.append((kind, row))
                tables[kind.table].omitted[kind.action] -= 1
        return [listing._replace(omitted=+listing.omitted) for listing in tables.values()]

    def total(self, part: Part) -> int:
        """How many rows a part has, listed or not."""
        return sum(total for kind, total in self.selection.totals.items() if kind.part is part)

    def key(self, row: Row) -> list[tuple[str, Shown]]:
        """The columns and values that tell a row from the others."""
        key = []
        for column, value in row.key.items():
            shown = self._shown(row, column, value)
            if value is None:
                shown = Shown("new" if row.verb == "insert" else "blank", "null", None)
            key.append((column, shown))
        return key

    def own_name(self, row: Row) -> str | None:
        """What people call a row, if its table has names."""
        for column, value in row.key.items():
            name = self.own_names.get((row.table, column, value))
            if name is not None:
                return self._text(name)
        return None

    def cells(self, row: Row) -> Iterator[Cell]:
        """The cells that change."""
        for column, (old, new) in row.changes.items():
            if row.verb == "insert":
                yield Cell(column, None, self._shown(row, column, new))
            elif row.verb == "delete":
                yield Cell(column, self._shown(row, column, old), None)
            else:
                before, after = format_change(old, new, self._width, NEEDS_QUOTES_IN_A_BOX)
                yield Cell(
                    column,
                    self._shown(row, column, old, before),
                    self._shown(row, column, new, after),
                )

    @property
    def _width(self) -> int | None:
        return None if self.show_all else _VALUE_WIDTH

    def _text(self, value: Value) -> str:
        return format_value(value, self._width, quote=NEEDS_QUOTES_IN_A_BOX)

    def _shown(self, row: Row, column: str, value: Value, text: str | None = None) -> Shown:
        if value is None:
            return Shown("no value", "null", None)
        if isinstance(value, Masked):
            return Shown(value, "masked", None)
        name = self.parent_names.get((row.table, column, value))
        return Shown(text or self._text(value), "", name and self._text(name))

    def _overview(self) -> dict[str, Any]:
        """What the template needs besides the rows."""
        subject, totals, rows = self.subject, self.selection.totals, self.selection.rows
        if isinstance(subject, History):
            run = subject.runs[0]
            verdict = page_verdict.of_run(run, totals)
            facts = _facts_of_run(run)
            result = Result(Status.COMMITTED, subject.database, notes=subject.notes)
        else:
            verdict = page_verdict.of_result(subject, totals)
            facts = _facts_of_result(subject, self.undoes, self.note)
            result = subject
        by_table: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for kind, total in totals.items():
            is_lacking = kind.part is Part.MISSING and result.differs is not None
            by_table[kind.table]["delete" if is_lacking else heading_of(kind)] += total
        counts = sum(by_table.values(), Counter[str]())
        failed_first = sorted(result.files, key=lambda file: not file.error)
        statuses = [(file.file, file_status(file)[0]) for file in failed_first]
        origins = {(row.file, row.sheet, row.table) for row in rows if row.file}
        return {
            "result": result,
            "verdict": verdict,
            "facts": {"Database": subject.database, **facts},
            "headings": _DONE if isinstance(subject, History) else _headings(result, counts),
            "counts": counts,
            "by_table": by_table,
            "changes_title": _changes_title(result),
            "badges": {} if result.differs is None else _COMPARED_BADGES,
            "has_masks": any(map(_has_mask, rows)),
            "names_origin": len(origins) > len({table for _, _, table in origins}),
            "files": self._cut(statuses if files_need_listing(result) else []),
            "notes": self._cut(result.notes),
        }

    def _cut[Item](self, items: Sequence[Item]) -> tuple[Sequence[Item], int]:
        """The items to list, and how many more there are."""
        shown = items if self.show_all else items[:_MOST_ITEMS]
        return shown, len(items) - len(shown)


def _facts_of_result(result: Result, undoes: int | None, note: str | None) -> dict[str, object]:
    return {
        **_origin([file.file for file in result.files], undoes),
        "Note": note,
        "Page made": _local(datetime.now()),
        "Run": some_of([str(run) for run in new_runs(result)]),
        "Plan id": result.plan,
    }


def _facts_of_run(run: Run) -> dict[str, object]:
    return {
        **_origin(run.files, run.undoes),
        "Note": run.note,
        "Applied": _local(run.at),
        "By": f"{run.user}, as {run.login}" if run.login else run.user,
        "For": run.on_behalf_of,
        "Plan id": run.plan,
    }


def _origin(sources: Sequence[str], undoes: int | None) -> dict[str, str]:
    if undoes:
        return {"Undoes": f"Run {undoes}"}
    return {"File" if len(sources) == 1 else "Files": some_of(sources)}


def _headings(result: Result, counts: Counter[str]) -> dict[str, str]:
    """Which counts the page has, each with its words."""
    others = {"skipped": "Skipped", "failed": "Failed"}
    if result.differs is not None:
        return _COMPARED | others | {"skipped": "The same"}
    if result.status is Status.PREVIEW:
        return _PLANNED | others
    if not counts["rolled_back"]:
        return _DONE | others
    if any(counts[action] for action in ACTIONS):  # Some files of --per-file were kept.
        return _DONE | {"rolled_back": "Not kept"} | others
    return {"failed": "Failed", "rolled_back": "Not kept", "skipped": "Skipped"}


def _changes_title(result: Result) -> str:
    if result.differs is not None:
        return "Differences"
    if result.status is Status.PREVIEW:
        return "Planned changes"
    return "Changes that were not kept" if result.status is Status.ROLLED_BACK else "Changes"


def _has_mask(row: Row) -> bool:
    values = [*row.key.values(), *(value for pair in row.changes.values() for value in pair)]
    return Masked in map(type, values)


def _local(moment: datetime) -> str:
    moment = moment.astimezone()
    return f"{moment.day} {moment:%B %Y, %H:%M %Z}"


def _harmless(value: object) -> object:
    """Escaping stops markup, but not a character that reverses or hides the text around it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value)
    return value


def _template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    """How a content security policy names the one style or script that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
