"""Finds the changes to one row, through all the runs.

An update has only the keys and the changed cells, and a key can change too. So a row is followed:

1. It is found by the typed cells, in the table and in the journal.
2. The changes that share a key's value with those are gathered, until no new value turns up.
3. These are replayed in order, to tell the row from another that had its key before or after it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from crudsync.blocks import blocks
from crudsync.databases.session import P
from crudsync.journal import reading, row_index
from crudsync.journal.records import OUTLINE, ChangesRow, Entry
from crudsync.journal.subject import Cells, JournalledTable
from crudsync.model.encoding import loads
from crudsync.model.values import Gap, Value

type Key = tuple[str, ...]
type Identity = tuple[Key, tuple[str, ...]]
"""A key's columns, and a row's values in them, each in one spelling."""

_MOST_PATTERNS = 20
_BATCHES_PER_QUERY = 100


class Found(NamedTuple):
    """A change, and where the journal has it."""

    batch: ChangesRow
    place: int
    columns: Sequence[str]
    entry: Entry

    def cells(self, row: Sequence[Any]) -> Cells:
        """The cells of its old or its new row that have a value."""
        cells = zip(self.columns, row)
        return {name: cell for name, cell in cells if cell is not None and type(cell) is not Gap}


@dataclass(eq=False)
class Life:
    """One row of the table, which may be deleted and put back."""

    changes: list[Found] = field(default_factory=list)
    states: list[Cells] = field(default_factory=list)
    """What it has held, as far as that is known."""
    is_wanted: bool = False


class RowHistory(NamedTuple):
    """The rows that have, or once had, some cells."""

    lives: Sequence[Life]
    in_table: bool | None
    """Whether the table has such a row now. None if the login cannot tell."""

    @property
    def changes(self) -> list[Found]:
        """Newest first."""
        changes = [found for life in self.lives for found in life.changes]
        return sorted(changes, key=_order, reverse=True)


def row_history(subject: JournalledTable, cells: Cells, also: Iterable[str] = ()) -> RowHistory:
    """Follows each row that has or had these cells. `also` names more columns to read from it."""
    return _Search(subject, cells).run(also)


class _Search:
    def __init__(self, subject: JournalledTable, cells: Cells) -> None:
        self._subject = subject
        self._journal = subject.journal
        self._cells = cells
        self._tests = {name: subject.test_for(name, value) for name, value in cells.items()}
        self._found: dict[tuple[int, int, int], Found] = {}

    def run(self, also: Iterable[str]) -> RowHistory:
        columns = [name for key in self._keys for name in key]
        stored = self._subject.stored_rows(self._cells, [*columns, *also])
        rows = [*(stored or ())]
        sought: set[Identity] = set()
        # A key in its one spelling is found in the first round below. Other cells need their own.
        own_key = next((key for key in self._keys if set(key) == set(self._cells)), None)
        if own_key and not any(row_index.ignores_case(self._subject.column(n)) for n in own_key):
            rows.append(self._cells)
        else:
            names = own_key or tuple(self._cells)
            tests = [self._tests[name] for name in names]
            rows += self._gather(names, [[self._cells[name] for name in names]], tests)
        while rows:
            new = {
                each: row for row in rows for each in self._identities(row) if each not in sought
            }
            sought.update(new)
            rows = []
            for key in self._keys:
                values = [[row[name] for name in key] for (of, _), row in new.items() if of == key]
                if values:
                    rows += self._gather(key, values, self._tests_for(key, values))
        lives = [life for life in self._replay(stored or ()) if life.is_wanted]
        return RowHistory(lives, None if stored is None else bool(stored))

    @cached_property
    def _keys(self) -> list[Key]:
        """What changes are linked by: the primary key, and other keys for those that lack it."""
        subject, primary = self._subject, self._subject.primary_key
        keys = [primary]
        if not primary and subject.table:
            keys += [unique.columns for unique in subject.table.uniques]
        condition, parameters = self._not_indexed()
        batches = f"{reading.is_a_batch(self._journal)} AND {condition}"
        # An index of another key means that the primary key was another, or could not be read.
        has_index = (
            "CASE WHEN row_keys IS NULL THEN 0 ELSE 1 END" if self._journal.is_current else 0
        )
        rows = subject.select(f"column_names, key_names, {has_index}", batches, *parameters)
        for columns, key, of_another_key in set(rows):
            if of_another_key or not (primary and set(primary).issubset(loads(columns))):
                keys.append(tuple(loads(key)))
        return sorted(set(filter(None, keys)))

    def _not_indexed(self) -> tuple[str, list[str]]:
        """The condition that a batch has no index of the primary key that the table has now."""
        if not (self._journal.is_current and self._subject.primary_key):
            return "1 = 1", []
        start = row_index.prefix(self._subject.primary_key)
        return f"(row_keys IS NULL OR row_keys NOT LIKE {P})", [f"{start},%"]

    def _identities(self, row: Cells) -> list[Identity]:
        return [
            (key, tuple(self._spellers[name](row[name]) for name in key))
            for key in self._keys
            if all(row.get(name) is not None for name in key)
        ]

    @cached_property
    def _spellers(self) -> dict[str, Callable[[Value], str]]:
        return {name: self._subject.speller(name) for key in self._keys for name in key}

    def _tests_for(
        self, key: Key, values: Sequence[Sequence[Value]]
    ) -> list[Callable[[Value], bool]]:
        """For each column of a key, whether a cell is among its values. The replay is exact."""

        def test(spell: Callable[[Value], str], wanted: Iterable[Value]) -> Callable[[Value], bool]:
            spelled = set(map(spell, wanted))
            return lambda cell: spell(cell) in spelled

        return [test(self._spellers[name], wanted) for name, wanted in zip(key, zip(*values))]

    def _gather(
        self, names: Key, values: Sequence[Sequence[Value]], tests: Sequence[Callable[[Any], bool]]
    ) -> list[Cells]:
        """Notes the changes whose old or new cells pass the tests. Returns their rows."""
        rows = []
        for batch in self._candidates(names, values):
            columns = loads(batch.column_names)
            if not set(names).issubset(columns):
                continue
            entries = loads(batch.changes)
            for place in _passing(entries, [columns.index(name) for name in names], tests):
                if (batch.run, batch.part, place) in self._found:
                    continue
                if batch.kind == OUTLINE:
                    entries = loads(reading.whole_text(self._journal, batch))
                entry = Entry.widened(entries[place], len(columns))
                found = Found(batch._replace(changes=""), place, columns, entry)
                self._found[_order(found)] = found
                rows += [found.cells(entry.old), found.cells(entry.new)]
        return rows

    def _candidates(self, names: Key, values: Sequence[Sequence[Value]]) -> Iterator[ChangesRow]:
        """The batches that may have one of these values. The server rules out most others."""
        condition, parameters = self._condition(names, values)
        batches = f"{reading.is_a_batch(self._journal)} AND {condition}"
        places = sorted(self._subject.select("run, part", batches, *parameters))
        for some in blocks(places, _BATCHES_PER_QUERY):
            conditions = []
            for run, of_run in groupby(some, itemgetter(0)):
                parts = ", ".join(f"{part:d}" for _, part in of_run)
                conditions.append(f"(run = {run:d} AND part IN ({parts}))")
            yield from reading.batches(self._journal, f"({' OR '.join(conditions)})")

    def _condition(self, names: Key, values: Sequence[Sequence[Value]]) -> tuple[str, list[str]]:
        if len(values) > _MOST_PATTERNS:
            return "1 = 1", []
        columns = list(map(self._subject.column, names))

        def like(text: str, lower: bool) -> str:
            return f"LOWER({text}) LIKE {P}" if lower else f"{text} LIKE {P}"

        lower = list(map(row_index.ignores_case, columns))
        has_cells = " AND ".join(like("changes", each) for each in lower)
        in_changes = " OR ".join([f"({has_cells})"] * len(values))
        cells = [row_index.cell_pattern(*each) for row in values for each in zip(columns, row)]
        if not (self._journal.is_current and names == self._subject.primary_key):
            # An outline lacks its long cells, but no key is that long.
            return f"({in_changes})", cells
        in_index = " OR ".join([like("row_keys", any(lower))] * len(values))
        keys = [row_index.index_pattern(columns, row) for row in values]
        if any(lower):
            keys = [key if key.isascii() else "%" for key in map(str.lower, keys)]
        not_indexed, start = self._not_indexed()
        return f"({in_index} OR ({not_indexed} AND ({in_changes})))", [*keys, *start, *cells]

    def _replay(self, stored: Iterable[Cells]) -> Collection[Life]:
        lives: dict[Life, None] = {}
        holders: dict[Identity, list[Life]] = {}
        """The rows that have each key. Two do for a moment, while they swap their keys."""

        def step(before: Cells, after: Cells) -> Life:
            held = [holders[each].pop(0) for each in self._identities(before) if holders.get(each)]
            held = [life for life in held if not self._is_replaced(life, before)]
            life, *same = dict.fromkeys(held or [Life()])
            for other in same:  # Two keys have turned out to be one row's.
                life.changes += other.changes
                life.states += other.states
                life.is_wanted |= other.is_wanted
                del lives[other]
                for waiting in holders.values():
                    waiting[:] = [life if each is other else each for each in waiting]
            lives[life] = None
            life.states += [before, after]
            life.is_wanted |= self._has_the_cells(before) or self._has_the_cells(after)
            for each in self._identities(after):
                staying = [other for other in holders.get(each, ()) if not _is_deleted(other)]
                holders[each] = [*(other for other in staying if other is not life), life]
            return life

        for _, found in sorted(self._found.items()):
            old, new = found.entry.old, found.entry.new
            step(found.cells(old or new), found.cells(new or old)).changes.append(found)
        for row in stored:
            step(row, row).is_wanted = True
        return lives

    def _is_replaced(self, life: Life, row: Cells) -> bool:
        """Whether a row with a deleted row's key is another one, as where ids are used again."""
        if not _is_deleted(life):
            return False
        table, deleted = self._subject.table, life.states[-1]
        names = [name for unique in (table.uniques if table else ()) for name in unique.columns]
        return any(
            name in row and name in deleted and str(row[name]) != str(deleted[name])
            for name in (*names, *self._cells)
        )

    def _has_the_cells(self, row: Cells) -> bool:
        return all(name in row and test(row[name]) for name, test in self._tests.items())


def _passing(
    entries: Sequence[Any], positions: Sequence[int], tests: Sequence[Callable[[Any], bool]]
) -> Iterator[int]:
    """The places of the stored entries whose old or new row passes a test in each column."""
    first, test = positions[0], tests[0]
    for place, fields in enumerate(entries):
        old, new, at = fields[2], fields[3], first
        kept = fields[6] if len(fields) > 6 else None
        if kept:
            if first not in kept:
                continue
            at = kept.index(first)
        if not ((old and test(old[at])) or (new and test(new[at]))):
            continue
        if kept and not set(positions).issubset(kept):
            continue
        places = list(map(kept.index, positions)) if kept else positions
        for row in filter(None, (old, new)):
            if all(passes(row[each]) for each, passes in zip(places, tests)):
                yield place
                break


def _is_deleted(life: Life) -> bool:
    return bool(life.changes) and not life.changes[-1].entry.new


def _order(found: Found) -> tuple[int, int, int]:
    return found.batch.run, found.batch.part, found.place
