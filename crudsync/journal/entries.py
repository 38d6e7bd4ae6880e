"""Chooses what the journal keeps of each change: what undo needs, and no more.

An added or a deleted row is kept whole. An update keeps its keys and the cells that changed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, groupby, islice, repeat
from operator import attrgetter, call, itemgetter, ne, or_
from typing import Any, NamedTuple

from crudsync.blocks import blocks
from crudsync.journal.records import Remark
from crudsync.model.changes import ChangeSet
from crudsync.model.encoding import INFINITIES, name_infinities
from crudsync.model.plan import Batch, Change
from crudsync.model.schema import Record, Table, picker
from crudsync.model.values import UNREAD, Gap, Kind
from crudsync.rules import Verb

type Fields = tuple[Any, ...]
"""Those of an `Entry`, less any at the end that it has no use for."""

_NO_VALUE = frozenset({None, *Gap})
_NEVER_INFINITE = (Kind.FLOAT, Kind.DECIMAL, Kind.TEXT)
"""A column of floats has an infinity as text."""
_MANY = 100


class Stretch(NamedTuple):
    """Changes to one table that follow each other, and the entry for each."""

    table: Table
    key: Sequence[str]
    changes: Sequence[Change]
    entries: Sequence[Fields]
    keeps_keys: bool = False
    """Whether it is known that no change gives its row another key."""


class _Cells(NamedTuple):
    """A choice of cells to keep. It will do for a row that has a value in each column of `key`."""

    key: Callable[[Record], Record]
    pick: Callable[[Record], Record]
    positions: Sequence[int]


class _Narrowing:
    """Cuts the updates of one table down. Rows that change the same columns share the thinking."""

    def __init__(self, table: Table, key: Sequence[str], *, follows: bool = False) -> None:
        self._always = {*table.positions(table.primary_key), *table.positions(key)}
        # The keys that undo may find a row by, in the order in which it tries them.
        keys = (table.primary_key, key, *(unique.columns for unique in table.uniques))
        self._keys = [table.positions(names) for names in keys if names]
        if follows:  # Undo does not look for such a row. It only has to know it again.
            self._always.update(table.identify(tuple(range(len(table.columns)))))
            self._keys.append(())
        self._choices: dict[bytes, list[_Cells]] = {}

    def entry(
        self, change: Change, number: int | None, remark: Remark | None, changed: bytes = b""
    ) -> Fields:
        """The entry for an update. `changed` has a 1 for each column that counts as changed."""
        old, new = change.old, change.new
        changed = changed or bytes(map(ne, old, new))
        for key, pick, positions in self._choices.get(changed) or self._choose(changed):
            if _NO_VALUE.isdisjoint(key(old)):
                return change.verb, number, pick(old), pick(new), remark, change.touched, positions
        # No key holds still. Undo must find the row by its values, delete it, and add the old one.
        positions = [position for position, cell in enumerate(old) if cell is not UNREAD]
        pick = picker(positions)
        return change.verb, number, pick(old), pick(new), remark, change.touched, positions

    def in_bulk(self, batch: Batch, numbers: Iterable[int | None]) -> Iterator[Fields] | None:
        """Like `entry` for each update, in loops that run in C. None unless the first key holds."""
        if not self._keys:
            return None
        moving = [each.position for each in batch.differences]
        keys_hold = self._always.isdisjoint(moving) and self._always.issuperset(self._keys[0])
        if not (moving and keys_hold):
            return None
        if not all(_NO_VALUE.isdisjoint(batch.old[position]) for position in self._keys[0]):
            return None

        @cache
        def cells_for(*changed: bool) -> _Cells:
            positions = sorted(self._always.union(compress(moving, changed)))
            return _Cells(picker(self._keys[0]), picker(positions), positions)

        cells = list(map(cells_for, *(each.changed for each in batch.differences)))
        picks = list(map(attrgetter("pick"), cells))
        old = map(call, picks, map(attrgetter("old"), batch.changes))
        new = map(call, picks, map(attrgetter("new"), batch.changes))
        positions = map(attrgetter("positions"), cells)
        verbs = repeat(Verb.UPDATE.value)
        return zip(verbs, numbers, old, new, repeat(None), repeat(()), positions)

    def _choose(self, changed: bytes) -> list[_Cells]:
        moving = set(compress(range(len(changed)), changed))
        choices = []
        for key in filter(moving.isdisjoint, self._keys):
            positions = sorted(self._always.union(moving, key))
            choices.append(_Cells(picker(key), picker(positions), positions))
        self._choices[changed] = choices
        return choices


class Entries:
    """Makes the entries for the changes of one change set, and for their cascades."""

    def __init__(self, change_set: ChangeSet) -> None:
        self._table = table = change_set.table
        self._numbers = change_set.row_numbers
        self._key = [] if change_set.by_value else [each.name for each in table.at(change_set.key)]
        self._own = _Narrowing(table, self._key)
        self._of_cascades: dict[tuple[Table, bool], _Narrowing] = {}

    def stretches(self, changes: Sequence[Change]) -> Iterator[Stretch]:
        """The entries for these changes, in order. A cascade's rows come before their cause."""
        if not any(change.effects for change in changes):
            yield self._stretch(self._table, changes, self._without_cascades(changes))
            return
        everything = chain.from_iterable(map(self._with_cascades, changes))
        for table, group in groupby(everything, itemgetter(0)):
            _, made, entries = zip(*group)
            yield self._stretch(table, made, entries)

    def of_plain_updates(self, batch: Batch, size: int) -> Iterator[Stretch]:
        """Like `stretches`, but quicker, for a batch that `is_plain_updates`."""
        numbers = map(self._numbers.__getitem__, map(attrgetter("index"), batch.changes))
        entries = self._own.in_bulk(batch, numbers)
        for some in blocks(batch.changes, size):
            if entries is None:
                yield from self.stretches(some)
            else:
                stretch = self._stretch(self._table, some, list(islice(entries, len(some))))
                yield stretch._replace(keeps_keys=True)

    def _key_of(self, table: Table) -> Sequence[str]:
        return self._key if table is self._table else table.primary_key

    def _stretch(
        self, table: Table, changes: Sequence[Change], entries: Sequence[Fields]
    ) -> Stretch:
        if table.holds_anything and _has_infinities(table, changes):
            entries = [
                (verb, number, name_infinities(old), name_infinities(new), *rest)
                for verb, number, old, new, *rest in entries
            ]
        return Stretch(table, self._key_of(table), changes, entries)

    def _without_cascades(self, changes: Iterable[Change], changed: bytes = b"") -> list[Fields]:
        numbers, narrowed = self._numbers, self._own.entry
        entries = []
        for change in changes:
            if change.old and change.new:
                remark = Remark.TOUCHED if change.touched else None
                entries.append(narrowed(change, numbers[change.index], remark, changed))
            else:
                entries.append((change.verb, numbers[change.index], change.old, change.new))
        return entries

    def _with_cascades(self, cause: Change) -> Iterator[tuple[Table, Change, Fields]]:
        number = self._numbers[cause.index]
        changed = b""
        for effect in cause.effects:
            table, change = effect.table, effect.change
            remark = Remark.FOLLOWS if effect.follows else Remark.CASCADE
            if not change.new:
                entry: Fields = change.verb, number, change.old, change.new, remark
            elif table is self._table and change.old == cause.new:
                # The cascade has come back to its own row. Undo joins the two, cell by cell.
                by_cause, by_cascade = map(ne, cause.old, cause.new), map(ne, cause.new, change.new)
                changed = bytes(map(or_, by_cause, by_cascade))
                entry = self._own.entry(change, number, remark, changed)
            else:
                entry = self._narrowing(table, effect.follows).entry(change, number, remark)
            yield table, change, entry
        yield self._table, cause, self._without_cascades([cause], changed)[0]

    def _narrowing(self, table: Table, follows: bool) -> _Narrowing:
        if (table, follows) not in self._of_cascades:
            narrowing = _Narrowing(table, self._key_of(table), follows=follows)
            self._of_cascades[table, follows] = narrowing
        return self._of_cascades[table, follows]


def is_plain_updates(batch: Batch) -> bool:
    """Whether it has many updates from one change set, with no cascade and no stamped cell."""
    changes = batch.changes
    if len(changes) < _MANY or batch.table.has_triggers_or_is_view or not changes[0].old:
        return False
    if not changes[0].new or len(set(map(attrgetter("change_set"), changes))) > 1:
        return False
    return not any(map(attrgetter("effects"), changes)) and not any(
        map(attrgetter("touched"), changes)
    )


def _has_infinities(table: Table, changes: Iterable[Change]) -> bool:
    """JSON would have null for an infinite float, which SQLite can hold in a column of any type."""
    kinds = enumerate(column.type.kind for column in table.columns)
    pick = picker([position for position, kind in kinds if kind not in _NEVER_INFINITE])
    old_rows = filter(None, map(attrgetter("old"), changes))
    return not INFINITIES.isdisjoint(chain.from_iterable(map(pick, old_rows)))
