"""The opposite of a recorded run, as change sets for the engine."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from crudsync.blocks import transposed
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.journal import reading
from crudsync.journal.records import Entry, Mark, Remark, TableChanges
from crudsync.journal.store import Journal
from crudsync.journal.undo.ordering import Step, in_workable_order
from crudsync.model.changes import ChangeSet, Expected, Orphan
from crudsync.model.results import Action, Problem, SideEffect
from crudsync.model.schema import Record, Table, TableName, picker
from crudsync.model.values import BLANK, UNKNOWN
from crudsync.rules import Verb

_NO_VALUE = frozenset({None, BLANK, UNKNOWN})
_OPPOSITES: dict[str, Action] = {
    Verb.INSERT: Action.DELETE,
    Verb.UPDATE: Action.EDIT,
    Verb.DELETE: Action.ADD,
}

Followers = set[tuple[Table, Record]]
"""The rows that followed a parent's new key. They will follow it back by themselves."""


class Inverse(NamedTuple):
    """What undoes a run, in the order to run in, and notes on what it will leave."""

    change_sets: list[ChangeSet]
    notes: list[str]
    forgotten: int
    """How many of the run's changes have been erased. Each is a row that fails."""


def invert(journal: Journal, run: int) -> Inverse:
    """Reads a run from the journal, and turns it round: last change first, new to old."""
    recorded = reading.require_run(journal, run)
    if recorded.forgot is not None:
        raise InputError(f"Run {run} cannot be undone: it erased a row from the journal for good.")
    if recorded.pruned:
        raise InputError(f"Run {run} cannot be undone: its row values have been pruned.")
    catalog = journal.catalog
    orphans = {
        Orphan(TableName(*table), tuple(columns), tuple(value))
        for table, columns, value in reading.marks(journal, run, 1, Mark.ORPHANS)
    }
    parts = list(reading.changes(journal, run))
    steps, followers = _steps(run, parts, catalog)
    for table in dict.fromkeys(step.table for step in steps if not step.now):
        if catalog.hides_columns(table):
            raise InputError(
                f"Run {run} cannot be undone: it deleted rows through {table.label}, which does"
                " not show all their columns."
            )
    ordered = in_workable_order(steps[::-1], catalog)
    change_sets = [
        _change_set(run, list(stretch), followers, orphans)
        for _, stretch in groupby(ordered, attrgetter("table", "key"))
    ]
    forgotten = list(_forgotten(parts, catalog))
    change_sets += forgotten
    tables = list(dict.fromkeys(change_set.table for change_set in change_sets))
    journal.require_original(run, [table.name for table in tables])
    return Inverse(change_sets, list(_notes(journal, run, tables)), sum(map(len, forgotten)))


def _forgotten(parts: Iterable[TableChanges], catalog: Catalog) -> Iterator[ChangeSet]:
    """For each table, a row that fails for each change that has been erased."""
    by_table: dict[TableName, list[Entry]] = {}
    for part in parts:
        for entry in part.entries:
            if entry.is_forgotten:
                by_table.setdefault(part.table, []).append(entry)
    problem = Problem(
        "Its values have been erased from the journal.", "--keep-going restores the other rows."
    )
    for name, entries in by_table.items():
        yield ChangeSet(
            catalog[name],
            (),
            [_OPPOSITES[entry.verb] for entry in entries],
            {},
            [entry.row_number for entry in entries],
            problems={index: [problem] for index in range(len(entries))},
            warns_of_repeats=False,
        )


def _notes(journal: Journal, run: int, tables: Sequence[Table]) -> Iterator[str]:
    for table in tables:
        names = ", ".join(dict.fromkeys(trigger.name for trigger in table.triggers))
        if names:
            yield (
                f"The triggers of {table.label} fire again, and what they did elsewhere stays:"
                f" {names}."
            )
    effects = [str(SideEffect(*mark)) for mark in reading.marks(journal, run, 1, Mark.EFFECTS)]
    if effects:
        yield f"Undo will not reverse what triggers did in run {run}: {'; '.join(effects)}."


def _steps(
    run: int, recorded: Iterable[TableChanges], catalog: Catalog
) -> tuple[list[Step], Followers]:
    """A step for each recorded change, in the run's order."""
    steps: list[Step] = []
    followers: Followers = set()
    effects: list[Step] = []  # In the journal, a cascade's rows come before their cause.
    for part in recorded:
        table = _table(run, part, catalog)
        widen = _widener(table, part.columns)
        choose_key = _key_chooser(table, part)
        for _, row_number, old, new, remark, touched, kept in part.entries:
            now, then = widen(new), widen(old)
            if touched:
                touched = table.positions(part.columns[place] for place in touched)
            cascaded, key = remark == Remark.CASCADE, choose_key(now, then)
            step = Step(table, key, row_number, now, then, cascaded, touched)
            if 0 < len(kept) < len(part.columns) and remark != Remark.FOLLOWS:
                _require_key(run, step)
            if cascaded or remark == Remark.FOLLOWS:
                effects.append(step)
                continue
            if effects:
                step = _with_its_own_cascade(step, effects)
                for effect in effects:
                    if effect.cascaded:
                        steps.append(effect)
                    elif effect.now:
                        followers.add((effect.table, effect.table.identify(effect.now)))
                effects.clear()
            steps.append(step)
    return [step for step in steps if step.now or step.then], followers


def _require_key(run: int, step: Step) -> None:
    """Of an update the journal may have only some cells, and then it must have a key that held."""
    pick = picker(step.key)
    value = pick(step.now)
    if not value or not _NO_VALUE.isdisjoint(value) or value != pick(step.then):
        raise InputError(
            f"Run {run} cannot be undone: {step.table.label} has no key that would find the"
            " rows which it updated."
        )


def _with_its_own_cascade(cause: Step, effects: list[Step]) -> Step:
    """An update can cascade to the very row that it changes. That is taken out of `effects`."""
    if not cause.now:
        return cause
    for index in reversed(range(len(effects))):
        if effects[index].table is cause.table and effects[index].then == cause.now:
            cause = cause._replace(now=effects.pop(index).now)
    return cause


def _key_chooser(table: Table, part: TableChanges) -> Callable[[Record, Record], tuple[int, ...]]:
    """Picks the key to find a row by: one that is known, and that the change left as it was.

    The primary key comes before the one that the run used, which may have passed to another row.
    """
    candidates = (table.primary_key, part.key, *(unique.columns for unique in table.uniques))
    existing = [names for names in candidates if set(names).issubset(table.position)]
    keys = {key: picker(key) for key in map(table.positions, existing) if key}
    primary = table.positions(table.primary_key)
    if not set(table.primary_key).issubset(part.columns):
        primary = ()  # Its column is newer than the run, so the journal has no value to look for.

    def choose(now: Record, then: Record) -> tuple[int, ...]:
        if not (now or then):
            return ()
        for key, pick in keys.items():
            value = pick(now or then)
            if _NO_VALUE.isdisjoint(value) and (not then or value == pick(then)):
                return key
        return primary

    return choose


def _table(run: int, part: TableChanges, catalog: Catalog) -> Table:
    if part.table not in catalog.labels:
        raise InputError(f"Run {run} changed {catalog.label(part.table)}, which has since gone.")
    table = catalog[part.table]
    for place, name in enumerate(part.columns):
        if name in table.position:
            continue
        rows = (entry.old or entry.new for entry in part.entries if not entry.is_forgotten)
        if any(row[place] is not BLANK for row in rows):
            raise InputError(f"Run {run} cannot be undone: {table.label} has no column {name} now.")
    return table


def _widener(table: Table, columns: Sequence[str]) -> Callable[[Sequence[Any]], Record]:
    """Lays a recorded row out as the table is now.

    What the database works out for itself is neither restored nor held against an undo.
    """
    places = [
        columns.index(column.name) if column.name in columns and not column.computed else None
        for column in table.columns
    ]

    def widen(row: Sequence[Any]) -> Record:
        if not row:
            return ()
        return tuple(BLANK if place is None else row[place] for place in places)

    return tuple if places == list(range(len(columns))) else widen


def _change_set(
    run: int, steps: list[Step], followers: Followers, orphans: Set[Orphan]
) -> ChangeSet:
    """For steps that share a table and a key."""
    table, key = steps[0].table, steps[0].key
    actions, row_numbers, cells, expected, touched = transposed(_actions(steps, key))
    vectors = dict(enumerate(transposed(cells)))
    with_gaps = [at for at, vector in vectors.items() if type(BLANK) in set(map(type, vector))]
    problems = {}
    for position in with_gaps:
        for index, value in enumerate(vectors[position]):
            if value is UNKNOWN:
                vectors[position][index] = BLANK
                if position in key:
                    problems[index] = [Problem("The database did not tell which key it generated.")]
    by_value = not key and Action.DELETE in actions
    if by_value:
        comparable = [at for at, column in enumerate(table.columns) if column.storage.comparable]
        key = tuple(position for position in comparable if position not in with_gaps)
    if by_value and not key:
        problem = Problem("It cannot be found again: no column can be compared.")
        problems = {index: [problem] for index in range(len(actions))}
    return ChangeSet(
        table,
        key,
        actions,
        vectors,
        row_numbers,
        problems=problems,
        expected=Expected(
            {index: values for index, values in enumerate(expected) if values},
            since=f"run {run}",
            optional={index: positions for index, positions in enumerate(touched) if positions},
        ),
        by_value=by_value,
        warns_of_repeats=False,
        exact=True,
        followers=followers,
        orphans={orphan for orphan in orphans if orphan.table == table.name},
    )


def _actions(
    steps: list[Step], key: Sequence[int]
) -> Iterator[tuple[Action, int | None, Record, Record, Sequence[int]]]:
    """For each step: its action, row number and cells, what the row must hold, and what may differ.

    A step that changes the key becomes a DELETE and an ADD.
    """
    pick = picker(key)
    for _, _, row_number, now, then, _, touched in steps:
        if now and then and key and pick(now) == pick(then):
            cells = [BLANK if new == old else old for new, old in zip(now, then)]
            expected = tuple([BLANK if cell is BLANK else new for new, cell in zip(now, cells)])
            for position in key:
                cells[position] = now[position]
            yield Action.EDIT, row_number, tuple(cells), expected, touched
            continue
        if now:
            yield Action.DELETE, row_number, now, now, ()
        if then:
            yield Action.ADD, row_number, then, (), ()
