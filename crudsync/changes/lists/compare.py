"""Looks closely at the rows that sifting has left, and says which to add and which to change."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from crudsync.changes.lists.missing import Missing, expecting, find_missing
from crudsync.changes.lists.scope import Scope
from crudsync.changes.lists.sifting import (
    ONCE,
    CompleteList,
    Part,
    find_rows,
    first_equals,
    is_whole,
    key_twice,
)
from crudsync.changes.lists.terms import Terms
from crudsync.convert import normal_form
from crudsync.databases.base import Backend
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet, Lookup, spelled_out
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Record, Table, picker
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.options import Options


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a table differs from its list."""

    terms: Terms
    parts: Sequence[Part]
    """For each sheet, the rows that differ or fail."""
    missing: Missing
    changed: Set[int]
    """The columns that change in any stored row."""

    @property
    def listed(self) -> int:
        """How many rows the list has."""
        return sum(part.listed for part in self.parts)


@dataclass(eq=False, slots=True)
class _Row:
    """A listed row that may differ."""

    change_set: ChangeSet
    index: int
    cells: Record
    """As wide as the table, with the keys of stored parents in place of their names."""
    key: Record
    stored: list[Record] = field(default_factory=list)
    problem: Problem | None = None

    def fail(self, message: str, hint: str | None, *positions: int) -> None:
        self.problem = self.problem or self.change_set.problem(
            self.index, message, hint, *positions
        )


def compare_all(
    lists: Sequence[CompleteList], backend: Backend, options: Options
) -> list[Comparison]:
    """Compares each list with its table."""
    tables = {each.terms.table for each in lists}
    comparisons = []
    for each in lists:
        options.progress(f"Comparing {each.terms.table.label}", 0, None)
        comparisons.append(_compare(each, backend, options, tables, frozenset()))
    changed = {each.terms.table: each.changed for each in comparisons}
    for number, (each, comparison) in enumerate(zip(lists, comparisons)):
        renamed = set(_renamed(comparison, changed))
        if renamed:
            comparisons[number] = _compare(each, backend, options, tables, renamed)
    return comparisons


def _renamed(comparison: Comparison, changed: dict[Table, Set[int]]) -> Iterator[Lookup]:
    """The lookups in which a name may mean another parent once the run has changed that table."""
    terms = comparison.terms
    for part in comparison.parts:
        for position, lookup in part.change_set.lookups.items():
            if changed.get(lookup.parent, set()).isdisjoint(lookup.positions):
                continue
            if position in (*terms.key, *terms.scope):
                raise InputError(
                    f"The rows of {terms.table.label} are found by names in {lookup.parent.label},"
                    " some of which this run would change.",
                    f"Sync {lookup.parent.label} on its own first.",
                )
            yield lookup


def _compare(
    listed: CompleteList,
    backend: Backend,
    options: Options,
    tables: Set[Table],
    renamed: Set[Lookup],
) -> Comparison:
    terms, sifted = listed.terms, listed.sift(backend, renamed)
    by_part = [
        [
            _Row(part.change_set, index, cells, key)
            for index, (cells, key) in enumerate(zip(part.resolved.records, part.resolved.keys))
        ]
        for part in sifted.parts
    ]
    rows = [row for own in by_part for row in own]
    given = {position for part in sifted.parts for position in part.change_set.vectors}
    _find_stored(rows, terms, given, backend)
    _check_scope(rows, sifted.scope, blank_is_null=listed.blank_is_null)
    _check_keys(rows, terms, backend, sifted.stored_keys)
    key_of = picker(terms.key)
    matched = {key_of(stored) for row in rows for stored in row.stored}
    unlisted = Counter({key: n for key, n in sifted.stored_keys.items() if key not in matched})
    unseen = listed.unseen or _why_keys_are_unknown(rows, tables)
    missing = find_missing(unlisted, sifted.in_scope, sifted.scope, options, unseen)
    changed: set[int] = set()
    parts = [_differing(part, own, listed, changed) for part, own in zip(sifted.parts, by_part)]
    return Comparison(terms, parts, missing, changed)


def _find_stored(rows: Sequence[_Row], terms: Terms, given: Set[int], backend: Backend) -> None:
    rows = [row for row in rows if is_whole(row.key)]
    positions = {*given, *terms.flags}
    owners, found = find_rows(backend, terms.table, terms.key, [row.key for row in rows], positions)
    for owner, stored in zip(owners, found):
        rows[owner].stored.append(stored)


def _check_scope(rows: Sequence[_Row], scope: Scope, *, blank_is_null: bool) -> None:
    """Fails the rows that lie outside the scope, in the list or in the table."""
    terms, table = scope.terms, scope.terms.table
    if not terms.scope:
        return
    as_listed = {}
    for row in rows:
        cells = list(row.cells)
        for position in terms.scope:
            if cells[position] is BLANK and blank_is_null and table.columns[position].nullable:
                cells[position] = None
            elif cells[position] is BLANK and not row.stored:
                name = table.columns[position].name
                row.fail(f"The new row has no {name}, which the scope goes by.", None, position)
        as_listed[row] = tuple(cells)
    pick = picker(terms.scope)
    outside = scope.outside([*as_listed.values(), *(each for row in rows for each in row.stored)])
    for row, listed in as_listed.items():
        # A blank keeps the stored value. A new parent is in the scope, as the list has it.
        may_be_inside = BLANK in pick(listed) or UNKNOWN in pick(listed)
        may_be_inside |= not is_whole(picker(terms.open_scope)(listed))
        if pick(listed) in outside and not may_be_inside:
            has = "another parent"
            if is_whole(pick(listed)):
                has = spelled_out(table, terms.scope, listed)
            row.fail(f"It has {has}, which is outside the scope.", None, *terms.scope)
        elif len(row.stored) == 1 and pick(row.stored[0]) in outside:
            has = spelled_out(table, terms.scope, row.stored[0])
            row.fail(f"The stored row has {has}, which is outside the scope.", None, *terms.key)


def _check_keys(
    rows: Sequence[_Row], terms: Terms, backend: Backend, left: Counter[Record]
) -> None:
    """Fails the keys that differ, but that the table takes for one, such as abc and ABC."""
    table, key_of = terms.table, picker(terms.key)
    rows = [row for row in rows if is_whole(row.key) and row.index not in row.change_set.skipped]
    firsts = first_equals(backend, table.at(terms.key), [row.key for row in rows])
    for row, first in zip(rows, map(rows.__getitem__, firsts)):
        # Sifting has seen to a sheet's equal keys. A table's may be equal only once converted.
        in_table = row.change_set.row_numbers[row.index] is None
        if first is not row and in_table:
            row.fail(_same_key(table, terms.key, first.cells), ONCE)
            first.fail(_same_key(table, terms.key, row.cells), ONCE)
        elif first is not row:
            row.problem = key_twice(row.change_set, row.index, first.change_set, first.index)
            first.problem = key_twice(first.change_set, first.index, row.change_set, row.index)
        if len(row.stored) != 1 or key_of(row.stored[0]) in left:
            continue
        if in_table or key_of(row.stored[0]) != row.key:  # Another listed row agrees with it.
            row.fail(_same_key(table, terms.key, row.stored[0]), ONCE, *terms.key)


def _same_key(table: Table, key: Sequence[int], other: Record) -> str:
    return f"The list also has {spelled_out(table, key, other)}: to {table.label}, the same key."


def _why_keys_are_unknown(rows: Sequence[_Row], tables: Set[Table]) -> str | None:
    """A row that is not understood may be any stored row, so then none can be called missing."""
    for row in rows:
        change_set = row.change_set
        if BLANK in row.key or UNKNOWN in row.key:
            return "the key of a listed row cannot be read"
        for position in change_set.key:
            lookup = change_set.lookups.get(position)
            if lookup and lookup.parent not in tables and not is_whole((row.cells[position],)):
                return "the key of a listed row cannot be read"
    return None


def _differing(part: Part, rows: Sequence[_Row], listed: CompleteList, changed: set[int]) -> Part:
    """The rows of a part that differ or fail, each as an ADD or an EDIT. Adds to `changed`."""
    change_set, terms, table = part.change_set, listed.terms, listed.terms.table
    vectors = {position: list(vector) for position, vector in change_set.vectors.items()}
    values = [position for position in vectors if position not in terms.key]
    may_empty = set()
    if listed.blank_is_null:
        may_empty = {at for at in values if table.columns[at].nullable}
    revived = change_set.set_values.keys() & terms.flags.keys() - set(terms.scope)
    normal = {at: normal_form(table.columns[at].type) for at in values}
    differing = []
    for row in rows:
        if BLANK in row.key and change_set.is_open(row.index):
            _fail_without_key(row, terms)
        stored = row.stored[0] if len(row.stored) == 1 else ()
        differs = not stored or row.problem or not change_set.is_open(row.index)
        for position in values:
            cell: Any = row.cells[position]
            if cell is BLANK and position in may_empty and not (stored and stored[position] == ""):
                cell = vectors[position][row.index] = None
            elif position in revived and stored and not terms.is_flagged(stored):
                cell = vectors[position][row.index] = BLANK
            if not stored or cell is BLANK or cell == stored[position]:
                continue
            is_loose = table.columns[position].storage.loose and isinstance(cell, str)
            if not (is_loose and normal[position](cell) == normal[position](stored[position])):
                differs = True
                changed.add(position)
        if differs:
            differing.append(row)
    differing = _in_working_order(differing, table, vectors.keys())
    change_set = replace(
        change_set,
        vectors=vectors,
        actions=[Action.EDIT if row.stored else Action.ADD for row in rows],
    ).with_problems(
        (row.index, row.problem) for row in rows if row.problem and change_set.is_open(row.index)
    )
    part = part._replace(change_set=change_set, resolved=change_set)
    part = part.subset([row.index for row in differing])
    stored_rows = {at: row.stored[0] for at, row in enumerate(differing) if len(row.stored) == 1}
    change_set = replace(part.change_set, expected=expecting(stored_rows, terms.scope))
    return part._replace(change_set=change_set, resolved=change_set)


def _fail_without_key(row: _Row, terms: Terms) -> None:
    name = terms.table.columns[terms.key[row.key.index(BLANK)]].name
    if row.change_set.row_numbers[row.index] in row.change_set.definitions:
        message = f"A list's rows are found by {name}, so that cannot be a placeholder."
        row.fail(message, "Find them by other columns, with --key.", *terms.key)
    else:
        row.fail(f"The key {name} is blank.", "A list needs a key in every row.", *terms.key)


def _in_working_order(rows: list[_Row], table: Table, given: Set[int]) -> list[_Row]:
    """A list has no order, so a row that takes over another's unique value goes after that row."""
    waits_for: defaultdict[_Row, list[_Row]] = defaultdict(list)
    for unique in table.uniques:
        positions = table.positions(unique.columns)
        if not given >= set(positions):
            continue
        pick = picker(positions)
        holders = {pick(row.stored[0]): row for row in rows if row.stored}
        for row in rows:
            holder = holders.get(pick(row.cells), row)
            if holder is not row and None not in pick(row.cells):
                waits_for[row].append(holder)
    try:
        chained = list(TopologicalSorter(waits_for).static_order())
    except CycleError:  # Two rows swap their values. The planner says so.
        return rows
    return list(dict.fromkeys([*chained, *rows]))
