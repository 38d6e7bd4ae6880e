"""Reads rows back once everything is written, where something could have changed them since.

Those are the rows that cascades reach, and all written rows if a later trigger may have altered
them or if a change set is `exact`. A cascade that did not do what was planned fails the row that
caused it. An exact row is judged by `exact_rows`. Any other difference is just noted.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

from crudsync.databases.base import Backend
from crudsync.engine.execute.stored_rows import StoredRows
from crudsync.engine.verify.exact_rows import ExactRows
from crudsync.model.changes import spelled_out
from crudsync.model.plan import Change, Plan
from crudsync.model.results import Problem
from crudsync.model.schema import Column, Record, Table, picker
from crudsync.model.values import UNKNOWN


class _LastChange(NamedTuple):
    """The last change to a row."""

    change: Change
    key: tuple[int, ...]
    """The columns to find the row by. Empty if there are none."""
    cause: Change
    """The change itself, unless a cascade made it."""


class EndState:
    """Compares the rows of a written plan with what the tables now hold."""

    def __init__(self, backend: Backend, plan: Plan, stored: StoredRows) -> None:
        self._backend = backend
        self._plan = plan
        self._stored = stored
        self._exact = any(sheet_plan.change_set.exact for sheet_plan in plan.sheets)
        self._exact_rows = ExactRows(backend, stored)
        # A trigger may have gone on to change a row that was written earlier, in any table.
        has_triggers = any(table.must_be_read_back for table in plan.tables)
        has_later_writes = len(plan.batches) > 1 or bool(plan.effects)
        self._reads_all = self._exact or (has_triggers and has_later_writes)
        self._failures: dict[Change, Problem] = {}
        self.removed_by_triggers: dict[Table, None] = {}
        """The tables in which `check` found an updated row gone, as an ordered set."""

    def notes(self, also_changed: Iterable[tuple[Table, Column]]) -> list[str]:
        """What is worth telling but fails no row, with the unread columns that have changed."""
        return self._exact_rows.notes(also_changed) if self._exact else []

    def check(self) -> dict[Change, Problem]:
        """Returns the rows that fail. Others that differ from the plan are noted as stored."""
        if not (self._reads_all or self._plan.effects):
            return {}
        for table, rows in self._last_changes().items():
            by_key: defaultdict[tuple[int, ...], list[_LastChange]] = defaultdict(list)
            for last in rows.values():
                by_key[last.key].append(last)
            for key, group in by_key.items():
                if key:
                    self._read_back(table, key, group, rows.values())
                elif self._exact:
                    direct = [last.change for last in group if last.change is last.cause]
                    for change, problem in self._exact_rows.problems_without_a_key(table, direct):
                        self._failures.setdefault(change, problem)
        return self._failures

    def _last_changes(self) -> dict[Table, dict[Hashable, _LastChange]]:
        latest: defaultdict[Table, dict[Hashable, _LastChange]] = defaultdict(dict)
        for batch in self._plan.batches:
            # By now, another row may have been given the value of a key that is not unique.
            key = batch.table.positions(batch.table.primary_key)
            if not key or batch.table.withheld.intersection(key):
                key = batch.key
            if batch.changes[0].change_set.by_value:
                key = ()
            rows = latest[batch.table]
            for cause in batch.changes:
                rows[cause.row_id] = _LastChange(cause, key, cause)
                for effect in reversed(cause.effects):
                    table, change = effect.table, effect.change
                    primary_key = table.positions(table.primary_key)
                    latest[table][change.row_id] = _LastChange(change, primary_key, cause)
        return latest

    def _read_back(
        self,
        table: Table,
        key: tuple[int, ...],
        group: list[_LastChange],
        all_rows: Collection[_LastChange],
    ) -> None:
        stored, pick = self._stored, picker(key)
        causes = {
            last.change: last.cause
            for last in group
            if last.change is not last.cause or (self._reads_all and last.change.new)
        }
        keys_in_use = None
        for change, row in stored.read(self._backend, table, key, list(causes)):
            planned = stored.after(change)
            if row == planned and (row == change.new or not self._exact):
                continue
            if not planned:
                if keys_in_use is None:
                    remaining = (stored.after(last.change) for last in all_rows)
                    keys_in_use = {pick(other) for other in remaining if other}
                if pick(row) in keys_in_use:
                    continue  # It was deleted, and another row of the run has taken its key.
            problem = self._problem(table, change, causes[change], row)
            if problem:
                self._failures.setdefault(causes[change], problem)
            elif row:
                stored[change] = row
            elif change.old:
                self.removed_by_triggers[table] = None

    def _problem(self, table: Table, change: Change, cause: Change, row: Record) -> Problem | None:
        """Why a row that differs from the plan must fail, if it must."""
        if change is not cause and not _cascade_happened(change, row):
            which = spelled_out(table, table.positions(table.primary_key), change.old)
            return Problem(
                f"Its cascade did not do to {which} of {table.label} what the plan showed.",
                "A trigger, or a foreign key that is turned off, may be the cause.",
            )
        if change is cause and self._exact:
            return self._exact_rows.problem(table, change, row)
        return None


def _cascade_happened(change: Change, row: Record) -> bool:
    """Whether a cascade was to update a row, and the cells that it was to set have all changed."""
    if not (row and change.new):
        return False
    cells = zip(change.old, change.new, row)
    return all(now != old for old, new, now in cells if old != new and new is not UNKNOWN)
