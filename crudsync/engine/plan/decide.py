"""Decides what one row is to do, by comparing its cells with the table's row and asking `RULES`.

It also makes the checks that need no other row: that the key is not ambiguous, that the row is
still as expected, and that no NOT NULL or read-only column is misused.
"""

from collections.abc import Callable, Hashable
from operator import eq
from typing import Any

from crudsync.convert import mean_the_same, normal_form
from crudsync.engine.plan.pending_rows import PendingTable
from crudsync.model.changes import shown, spelled_out
from crudsync.model.plan import Change, SheetPlan
from crudsync.model.results import Action
from crudsync.model.schema import Column, Record, picker
from crudsync.model.values import BLANK, UNKNOWN, Kind
from crudsync.rules import RULES, Rule, Verb
from crudsync.wording import counted

# A global is read much faster than an enum's member, and `decide` runs for every row.
_DELETE, _SKIP, _FAIL = Verb.DELETE, Verb.SKIP, Verb.FAIL
_MOST_CELLS_SHOWN = 3

Equality = Callable[[Any, Any], bool]


class Decider:
    """Decides for the rows of one change set, and notes their outcomes in its `SheetPlan`."""

    def __init__(
        self,
        sheet_plan: SheetPlan,
        pending: PendingTable,
        *,
        strict: bool,
        keys_repeat: bool,
        updates_identities: bool,
    ) -> None:
        self.sheet_plan = sheet_plan
        self.change_set = change_set = sheet_plan.change_set
        self.table = table = change_set.table
        self.pending = pending
        self.keys_repeat = keys_repeat
        self.expected = dict(change_set.expected.rows)
        """What rows must still hold. The caller puts keys in place of any names."""
        self._strict = strict
        self._may_conflict = bool(self.expected or pending.ambiguous)
        self._first_index: dict[Hashable, int] = {}

        self._equality: dict[int, Equality] = {}
        """For the columns in which one value can have several spellings."""
        self._keeps_spelling: list[tuple[int, Equality]] = []
        """The columns that keep their stored value if the new one is only another spelling."""
        self._read_only: list[int] = []
        self._not_null: list[int] = []
        for position, column in enumerate(table.columns):
            if column.storage.loose:
                self._equality[position] = _equality_for(column)
            if not column.nullable:
                self._not_null.append(position)
        for position in change_set.key:
            if not table.columns[position].storage.exact:
                self._keeps_spelling.append((position, lambda *_: True))  # The key has matched.
        for position in change_set.vectors:
            column = table.columns[position]
            if column.storage.loose:
                self._keeps_spelling.append((position, self._equality[position]))
            if column.computed or not column.storage.writable:
                self._read_only.append(position)
        self._pick_not_null = picker(self._not_null)
        self._insert_only: list[int] = []
        if not (updates_identities or table.fires(Verb.UPDATE, "INSTEAD")):
            given = {*change_set.vectors, *change_set.set_values} - set(change_set.key)
            self._insert_only = [at for at in given if table.columns[at].identity]

    def decide(self, index: int, row_id: Hashable, cells: Record) -> Change | None:
        """The change that a row asks for. None if it is skipped or fails, which is then noted.

        This runs for every row, so it calls other methods only in the uncommon cases.
        """
        change_set = self.change_set
        before = self.pending.latest.get(row_id)
        old = before.new if before else self.pending.stored.get(row_id, ())
        base = old or self.table.defaults
        new = cells
        if BLANK in cells:
            new = tuple([was if cell is BLANK else cell for was, cell in zip(base, cells)])

        rules = RULES[change_set.actions[index]]  # type: ignore[index]
        if old:
            for position, equal in self._keeps_spelling:
                if old[position] != new[position] and equal(old[position], new[position]):
                    new = _keeping(position, old, new)
            if change_set.expected.optional:
                new = self._without_stale_cells(index, old, new)
            rule = rules.same if new == old else rules.other
        else:
            rule = rules.missing

        if self._may_conflict and not self._check_conflicts(index, row_id, old, new):
            return None
        if self.keys_repeat:
            first = self._first_index.setdefault(row_id, index)
            if first != index and change_set.warns_of_repeats:
                self._warn(index, f"This key is in row {change_set.row_numbers[first]} too.")
                if self._strict:
                    return None
        if rule.notable:
            self._warn(index, self._explain(rule, old, new))
            if self._strict:
                return None

        verb = rule.verb
        if verb is _SKIP:
            self.sheet_plan.outcomes[index] = rule
            return None
        if verb is _DELETE:
            return Change(verb, old, (), row_id, before, change_set, index)
        if verb is _FAIL:
            blamed = _differing(old, new) if old else change_set.key
            self.fail(index, self._explain(rule, old, new), rule.hint, *blamed)
            return None
        if change_set.set_values:
            # Each cell is the default for its own position.
            new = tuple(map(change_set.set_values.get, range(len(new)), new))
        needs_checking = self._read_only or self._insert_only or None in self._pick_not_null(new)
        if needs_checking and not self._check_columns(index, verb, base, new):
            return None
        return Change(verb, old, new, row_id, before, change_set, index)

    def fail(self, index: int, message: str, hint: str | None, *positions: int) -> None:
        """Fails a row, and blames the first of these columns that the input has."""
        if not self.change_set.file:
            hint = None  # A hint says how to correct the file.
        problem = self.change_set.problem(index, message, hint, *positions)
        self.sheet_plan.problems.setdefault(index, []).append(problem)
        self.sheet_plan.warnings.pop(index, None)

    def fail_as_ambiguous(self, index: int, matches: int) -> None:
        """Fails a row whose key matches several rows of the table."""
        message = f"This key matches {counted(matches, 'row')}."
        self.fail(index, message, "Add a --key that tells them apart.", *self.change_set.key)

    def _warn(self, index: int, message: str) -> None:
        """Under --strict, a warning fails the row."""
        earlier = self.sheet_plan.warnings.get(index, "")
        if self._strict:
            self.fail(index, message, "--strict does not allow that.", *self.change_set.key)
        elif message not in earlier:
            self.sheet_plan.warnings[index] = f"{earlier} {message}".lstrip()

    def _explain(self, rule: Rule, old: Record, new: Record) -> str:
        differing = _differing(old, new)[:_MOST_CELLS_SHOWN]
        if not differing:
            return str(rule.reason)
        return f"{rule.reason} It has {spelled_out(self.table, differing, old)}."

    def _without_stale_cells(self, index: int, old: Record, new: Record) -> Record:
        """An optional cell is left alone if it no longer holds what was expected."""
        expected = self.change_set.expected
        for position in expected.optional.get(index, ()):
            if old[position] != expected.rows[index][position]:
                new = _keeping(position, old, new)
        return new

    def _check_conflicts(self, index: int, row_id: Hashable, old: Record, new: Record) -> bool:
        """Fails the row unless its key means one row, which is still as expected."""
        change_set = self.change_set
        if row_id in self.pending.ambiguous and row_id not in self.pending.latest:
            self.fail_as_ambiguous(index, len(self.pending.ambiguous[row_id]))
            return False
        expected, since = self.expected.get(index, ()), change_set.expected.since
        if expected and not old and change_set.actions[index] is Action.EDIT:
            message = f"The row has been deleted since {since}."
            self.fail(index, message, "Mark it ADD to put it back.", *change_set.key)
        for position, (was, now, wanted) in enumerate(zip(expected, old, new)):
            if was is BLANK or was == now or was is UNKNOWN or now is UNKNOWN:
                continue
            equal: Equality = self._equality.get(position, eq)
            if equal(was, now):
                continue
            column = self.table.columns[position]
            already_as_wanted = now == wanted and change_set.records[index][position] is not BLANK
            if not (mean_the_same(column.type, was, now) or already_as_wanted):
                values = f"from {shown(was, column)} to {shown(now, column)}"
                message = f"{column.name} has changed since {since}, {values}."
                self.fail(index, message, change_set.expected.hint, position)
        return index not in self.sheet_plan.problems

    def _check_columns(self, index: int, verb: Verb, base: Record, new: Record) -> bool:
        """Fails the row if it sets a read-only column, or leaves a NOT NULL column empty."""
        for position in self._read_only:
            if new[position] != base[position]:
                column = self.table.columns[position]
                why = f"it is {column.type.name}"
                if column.computed:
                    why = "the database works it out"
                message = f"{column.name} cannot be set: {why}."
                self.fail(index, message, "Leave it blank.", position)
        for position in self._insert_only:
            if verb is Verb.UPDATE and new[position] != base[position]:
                name = self.table.columns[position].name
                message = f"{name} cannot be changed: it is an identity column."
                self.fail(index, message, "Leave it blank, or DELETE the row and ADD it.", position)
        for position in self._not_null:
            if new[position] is None and (verb is Verb.INSERT or base[position] is not None):
                self._report_null(index, verb, position)
        return index not in self.sheet_plan.problems

    def _report_null(self, index: int, verb: Verb, position: int) -> None:
        name = self.table.columns[position].name
        if any(trigger.verb is verb and trigger.may_set([name]) for trigger in self.table.triggers):
            self.sheet_plan.doubts[index] = f"{name} needs a value, unless a trigger gives one."
        else:
            hint = None if position in self.change_set.vectors else f"Add a column {name}."
            self.fail(index, f"{name} needs a value.", hint, position)


def _equality_for(column: Column) -> Equality:
    """A test of whether two values of a column are the same, however they are spelled."""
    normal = normal_form(column.type)
    starts_with_date = column.type.kind in (Kind.DATE, Kind.TIMESTAMP)

    def equal(one: Any, other: Any) -> bool:
        if type(one) is not str or type(other) is not str:
            return bool(one == other)
        if starts_with_date and one[:10] != other[:10]:
            return False
        return normal(one) == normal(other)

    return equal


def _keeping(position: int, old: Record, new: Record) -> Record:
    """The new row, with its old value in one column."""
    return (*new[:position], old[position], *new[position + 1 :])


def _differing(old: Record, new: Record) -> list[int]:
    return [position for position, (was, now) in enumerate(zip(old, new)) if was != now]
