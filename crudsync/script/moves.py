"""A plan's changes as a script makes them: one row at a time, each with the cells that guard it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from crudsync.model.plan import Change, GeneratedKey, Plan
from crudsync.model.schema import Record, Table
from crudsync.model.values import Gap, Kind
from crudsync.script.triggers import Stamps


@dataclass(slots=True)
class Move:
    """Takes one row from `old` to `new`. If it sets no cell and deletes nothing, it only checks."""

    table: Table
    key: tuple[int, ...]
    """Columns that find the row if no unique ones do."""
    old: Record
    new: Record
    guards: Sequence[int]
    """The cells of `old` that the row must still hold."""
    sets: Sequence[int] = ()
    origin: str = ""
    """Where the change came from, such as: prices.xlsx, row 4."""
    effects: Sequence[Move] = ()
    """What its cascades do to other rows."""
    keeps: Sequence[GeneratedKey] = ()
    """The cells of its row that later moves need."""
    exact: Sequence[int] = ()
    """The cells of `new` that no trigger may alter."""
    orphans: bool = False


def forward(plan: Plan, stamps: Mapping[Table, Stamps]) -> Iterator[Move]:
    """The moves that do what `apply` would."""
    yield from _early_checks(plan, stamps)
    needed = generated_keys(plan)
    for batch in plan.batches:
        table, key = batch.table, key_of(batch.changes[0])
        for change in batch.changes:
            sets = cells_set(change)
            guards = _guards(table, change, stamps[table], change.change_set.vectors)
            move = Move(table, key, change.old, change.new, guards, sets, origin_of(change))
            move.keeps = needed.get(change, ())
            move.orphans = bool(change.change_set.orphans)
            if change.effects:
                move.effects = _effects(change, stamps)
            if change.change_set.exact:
                may_differ = change.change_set.expected.optional.get(change.index, ())
                move.exact = without_times(table, sets, stamps[table].all, also=may_differ)
            yield move


def _early_checks(plan: Plan, stamps: Mapping[Table, Stamps]) -> Iterator[Move]:
    """Guards at the start the cells that a trigger may set before their own row's turn comes."""
    for batch in plan.batches:
        positions = sorted(stamps[batch.table].from_elsewhere)
        for change in batch.changes if positions else ():
            if change.old and not change.before and key_of(change):
                guards = known(batch.table, change.old, positions)
                old = change.old
                yield Move(batch.table, batch.key, old, old, guards, origin=origin_of(change))


def _guards(table: Table, change: Change, stamps: Stamps, given: Iterable[int] = ()) -> list[int]:
    """All the cells of a deleted row. Of an updated one, those that change or are given."""
    old, new = change.old, change.new
    positions: Iterable[int] = range(len(old))
    if old and new and (given or table.primary_key):
        vectors = change.change_set.vectors
        positions = changed(old, new)
        positions += [at for at in given if not isinstance(vectors[at][change.index], Gap)]
        positions = sorted(set(positions))
    unsure = stamps.all if change.before else stamps.from_elsewhere
    return known(table, old, positions, unsure) if old else []


def _effects(cause: Change, stamps: Mapping[Table, Stamps]) -> list[Move]:
    moves = []
    for table, change, *_ in cause.effects:
        if not is_same_row(table, change, cause):
            guards = _guards(table, change, stamps[table])
            moves.append(Move(table, (), change.old, change.new, guards))
    return moves


def cells_set(change: Change) -> list[int]:
    """The columns that a change's statement names, as `apply` picks them."""
    change_set, old, new = change.change_set, change.old, change.new
    table = change_set.table
    if not new:
        return []
    if old:
        return changed(old, new) + (automatic(table, old, new) if change_set.exact else [])
    defaults, given = table.defaults, change_set.vectors
    positions = [at for at, value in enumerate(new) if at in given or value != defaults[at]]
    return writable(table, new, positions) or table.with_known_default[:1]


def changed(old: Record, new: Record) -> list[int]:
    """The positions at which two states of a row differ."""
    return [position for position, value in enumerate(new) if value != old[position]]


def automatic(table: Table, old: Record, new: Record) -> list[int]:
    """The cells that stay as they are only if an update names them, such as ON UPDATE NOW()."""
    stamped = [at for at, column in enumerate(table.columns) if column.touched_by_database]
    return [at for at in known(table, new, stamped) if old[at] == new[at]]


def known(
    table: Table, row: Record, positions: Iterable[int], but: Set[int] = frozenset()
) -> list[int]:
    """Those of the positions at which the plan has the row's stored value."""
    columns = table.columns
    return [
        at
        for at in positions
        if type(row[at]) is not Gap and not columns[at].computed and at not in but
    ]


def writable(table: Table, row: Record, positions: Iterable[int]) -> list[int]:
    """Those of the positions at which a statement can give the row its value."""
    return [at for at in known(table, row, positions) if table.columns[at].storage.writable]


def without_times(
    table: Table, positions: Iterable[int], stamped: Set[int], also: Sequence[int] = ()
) -> list[int]:
    """Leaves out the times that the database stamps, which no write could get exact."""
    times = {at for at in stamped if table.columns[at].type.kind in (Kind.DATE, Kind.TIMESTAMP)}
    return [at for at in positions if at not in times and at not in also]


def key_of(change: Change) -> tuple[int, ...]:
    """The columns by which the plan has found a change's row, if those are a key."""
    return () if change.change_set.by_value else change.change_set.key


def is_same_row(table: Table, effect: Change, cause: Change) -> bool:
    """Whether a cascade has come back to the row that caused it."""
    return table is cause.change_set.table and effect.row_id == cause.row_id


def generated_keys(plan: Plan) -> dict[Change, list[GeneratedKey]]:
    """For each insert whose generated values other rows refer to, those values."""
    keys: dict[GeneratedKey, None] = {}
    for batch in plan.batches:
        for change in batch.changes:
            if GeneratedKey in map(type, change.new):
                keys.update((value, None) for value in change.new if type(value) is GeneratedKey)
    by_insert = defaultdict(list)
    for key in keys:
        by_insert[key.change].append(key)
    return by_insert


def origin_of(change: Change) -> str:
    """Its file, sheet and row, as far as it has them."""
    change_set = change.change_set
    if not change_set.file:
        return ""
    parts = [change_set.file.replace("\\", "/").rpartition("/")[2], change_set.sheet]
    if change_set.row_numbers[change.index]:
        parts.append(f"row {change_set.row_numbers[change.index]}")
    return ", ".join(filter(None, parts))
