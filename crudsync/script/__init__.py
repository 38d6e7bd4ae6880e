"""A plan as a SQL script, and as the script that undoes it, for a DBA to read and run.

    moves, undo   the plan's changes, forward and back, each with the cells that guard it
    triggers      the cells that cannot be guarded once a trigger has fired
    tasks         a move's write, with the checks around it

`databases/script/` writes those as SQL.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from textwrap import wrap

from crudsync.databases.catalog import Catalog
from crudsync.databases.script import script_writer
from crudsync.databases.script.literals import comment
from crudsync.errors import InputError
from crudsync.model.plan import Plan
from crudsync.model.schema import Table
from crudsync.rules import Verb
from crudsync.script.moves import Move, forward
from crudsync.script.tasks import Tasks
from crudsync.script.triggers import stamps_of
from crudsync.script.undo import NotExactError, backward
from crudsync.wording import counted, some_of

__all__ = ["NotExactError", "Scripts"]

_OPPOSITES = {Verb.INSERT: Verb.DELETE, Verb.UPDATE: Verb.UPDATE, Verb.DELETE: Verb.INSERT}
_PROMISES = (
    "It is one transaction. Each change is guarded by the row's old values. If a row is not as"
    " planned, or a statement fails, nothing is changed and the error names the row.",
    "It is not journalled: crudsync history will not list it, and crudsync undo cannot reverse it.",
)


class Scripts:
    """The two scripts of a plan that has no failed rows. Use it in the plan's transaction."""

    def __init__(
        self,
        catalog: Catalog,
        plan: Plan,
        plan_id: str,
        new_tables: Sequence[Table],
        note: str | None,
    ) -> None:
        if plan.unseen:
            spot = plan.unseen.spots[0]
            raise InputError(
                f"A script could also change {spot.rows}, which this login cannot see.", spot.remedy
            )
        self._catalog = catalog
        self._plan = plan
        self._id = plan_id
        self._new_tables = new_tables
        self._note = note
        self._stamps = {table: stamps_of(table, plan.tables) for table in plan.tables}

    def script(self) -> Iterator[str]:
        """The lines of the script that makes the changes."""
        heading = self._heading(f"This script applies crudsync's plan {self._id}.", undoes=False)
        return self._lines(heading, forward(self._plan, self._stamps), self._new_tables)

    def undo_script(self) -> Iterator[str]:
        """The lines of the script that takes them back. Reading them may raise NotExactError."""
        heading = self._heading(f"This script undoes crudsync's plan {self._id}.", undoes=True)
        heading += self.notes_on_undo()
        return self._lines(heading, backward(self._plan, self._stamps, self._catalog), ())

    def notes(self) -> list[str]:
        """What whoever handles the files should know."""
        masked = [f"{t.label}.{c.name}" for t in self._plan.tables for c in t.at(t.masked)]
        if not masked:
            return []
        return [
            f"A script holds the real values of masked columns, so keep it safe: {some_of(masked)}."
        ]

    def notes_on_undo(self) -> list[str]:
        """What the undo script leaves."""
        notes = [
            f"The undo script leaves the new table {table.label}, empty."
            for table in self._new_tables
        ]
        labels = [table.label for table in self._plan.tables if table.triggers]
        if labels:
            notes.append(
                f"The undo script fires the triggers of {some_of(labels)} again. It does not"
                " put back the cells that they stamp, or what they do elsewhere."
            )
        return notes

    def _lines(
        self, heading: list[str], moves: Iterable[Move], new_tables: Sequence[Table]
    ) -> Iterator[str]:
        writer = script_writer(self._catalog.backend, [*self._plan.tables, *new_tables])
        for paragraph in [*heading, f"Run it whole, in a session of its own: {writer.usage}"]:
            for line in paragraph.split("\n"):
                yield from map(
                    comment, wrap(line, 97, break_long_words=False, break_on_hyphens=False)
                )
            yield "--"
        yield ""
        yield from writer.lines(Tasks(self._catalog).of(moves, new_tables))

    def _heading(self, title: str, *, undoes: bool) -> list[str]:
        """Paragraphs."""
        facts = [
            f"Database: {self._catalog.backend.label}",
            f"Written:  {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        ]
        if self._note:
            facts.append(f"Note:     {self._note}")
        return [title, "\n".join(facts), "\n".join(self._counts(undoes)), *_PROMISES, *self.notes()]

    def _counts(self, undoes: bool) -> Iterator[str]:
        counts: dict[Table, Counter[str]] = {table: Counter() for table in self._plan.tables}
        for batch in self._plan.batches:
            for verb, part in batch.by_verb():
                counts[batch.table][_OPPOSITES[verb] if undoes else verb] += len(part.changes)
        for _, effect in self._plan.effects:
            verb = effect.change.verb
            counts[effect.table][_OPPOSITES[verb] if undoes else f"cascaded {verb}"] += 1
        for table, verbs in counts.items():
            yield f"{table.label}: {', '.join(counted(n, verb) for verb, n in verbs.items())}"
