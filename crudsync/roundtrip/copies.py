"""What earlier runs of an exported workbook wrote, and which of them were of this very copy.

One export may go to several people, and come back under any name. So nothing proves that a run was
of this copy. What is concluded here may spare a row a conflict, but never puts an old value back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.records import SheetRow
from crudsync.model.plan import Change, SheetPlan
from crudsync.model.results import Action
from crudsync.model.schema import Record
from crudsync.model.values import BLANK, Gap
from crudsync.roundtrip.binding import BoundExport


class WrittenRow(NamedTuple):
    """What a run of a workbook did to one row, by column name. The journal stores it."""

    key: Record
    action: str
    typed: dict[str, Any]
    """The cells that the person had changed."""
    stored: dict[str, Any]
    """Those as they were stored, and whatever else the write changed."""


@dataclass
class RowHistory:
    """What the runs of this copy did to one row. It counts as exported after that."""

    action: str = ""
    typed: dict[str, list[Any]] = field(default_factory=dict)
    """Each value that a cell was given, in order."""
    stored: dict[str, Any] = field(default_factory=dict)

    @property
    def last_typed(self) -> dict[str, Any]:
        """The latest value that each cell was given."""
        return {name: values[-1] for name, values in self.typed.items()}


class Copies:
    """The earlier runs of one exported sheet, whichever copy of the workbook they applied."""

    def __init__(self, export: BoundExport, sheet: SheetRow, earlier: EarlierRuns | None) -> None:
        self._export = export
        self.own_runs: set[int] = set()
        self.history: dict[Record, RowHistory] = {}
        self.edited_by: dict[Record, int] = {}
        """For each row, the last run of any copy that edited it."""
        if not earlier:
            return
        self._index_of = {key: index for index, key in enumerate(export.bound.change_set.keys)}
        runs = []
        for run in earlier.standing(sheet.table, "export_id", sheet.export_id):
            marks = earlier.written(run, export.exported.id)
            rows = [WrittenRow(tuple(key), *rest) for key, *rest in marks]
            runs.append((run.run, rows))
            if self._may_be_own(rows, same_path=run.path_hash == sheet.path_hash):
                self.own_runs.add(run.run)
        for number, rows in runs:
            for row in rows:
                self._note(number, row)

    def _may_be_own(self, rows: Sequence[WrittenRow], *, same_path: bool) -> bool:
        """It came by this path or has left a trace here, and no row of it is here as exported."""
        actions = self._export.bound.change_set.actions
        has_trace = False
        for row in rows:
            if row.key not in self._index_of:
                continue
            index = self._index_of[row.key]
            typed = self._export.typed(index)
            if not (typed or actions[index]):
                return False
            both_delete = row.action == Action.DELETE == actions[index]
            has_trace |= both_delete or bool(typed.items() & row.typed.items())
        return has_trace or same_path

    def _note(self, run: int, row: WrittenRow) -> None:
        if row.action == Action.EDIT:
            self.edited_by[row.key] = run
        if run in self.own_runs:
            history = self.history.setdefault(row.key, RowHistory())
            history.action = row.action
            history.stored |= row.stored
            for name, value in row.typed.items():
                history.typed.setdefault(name, []).append(value)


def written_rows(sheet: SheetPlan) -> Iterator[WrittenRow]:
    """What the journal is to keep of this run of an exported sheet, for the next one."""
    change_set = sheet.change_set
    if not change_set.key:
        return
    names = list(change_set.table.position)
    looked_up = {names[position] for position in change_set.lookups}
    for index, outcome in enumerate(sheet.outcomes):
        action = change_set.actions[index]
        if outcome is None or action is None or index in change_set.skipped:
            continue
        typed = {
            names[position]: vector[index]
            for position, vector in change_set.vectors.items()
            if position not in change_set.key and vector[index] is not BLANK
        }
        if isinstance(outcome, Change):
            cells = zip(names, outcome.old or [BLANK] * len(names), outcome.new)
            stored = {name: new for name, old, new in cells if old != new or name in typed}
            row = outcome.new or outcome.old
        elif typed:
            stored = {name: value for name, value in typed.items() if name not in looked_up}
            row = change_set.records[index]
        else:
            continue
        given = change_set.records[index]  # A sheet goes on knowing a row by its parent's name.
        key = tuple((given if each in change_set.lookups else row)[each] for each in change_set.key)
        if not any(isinstance(value, Gap) for value in key):
            yield WrittenRow(key, action, typed, stored)
