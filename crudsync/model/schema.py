"""What a table is: its columns, keys, constraints and triggers."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import add, itemgetter
from typing import Any, Literal, NamedTuple

from crudsync.model.values import UNKNOWN, UNREAD, Gap, Value, ValueType
from crudsync.rules import Verb

type Record = tuple[Any, ...]
"""Some or all of a row's values. Where a plan has no value yet, a `Gap` stands."""
type Vector = Sequence[Any]
"""One column's values, for many rows."""


def picker(positions: Sequence[int]) -> Callable[[Record], Record]:
    """A function that takes the cells at these positions out of a row, as a tuple."""
    if len(positions) == 1:
        return itemgetter(slice(positions[0], positions[0] + 1))
    if not positions:
        return lambda _: ()
    return itemgetter(*positions)


def loose_key(key: Record) -> Record:
    """A form that is the same for keys that a collation may take for equal, such as abc and ABC."""
    return tuple(str(value).rstrip().casefold() for value in key)


class TableName(NamedTuple):
    """A table's name, as the database spells it. The schema is empty where there are none."""

    schema: str
    name: str


@dataclass(frozen=True, slots=True)
class Storage:
    """How a column's values travel. In the templates, {} stands for a SQL expression."""

    carrier: str
    """The SQL type that values are sent as. It is wide, so that nothing is cut on the way."""
    read: str = "{}"
    write: str = "{}"
    match: str | None = None
    """Like `write`, for comparing with the column, where that needs more."""
    check: str | None = None
    """Like `write`, for `server_check`: NULL for a value that would be cut, rounded or shifted."""
    encode: Callable[[Vector], Vector] | None = None
    decode: Callable[[Vector], Vector] | None = None
    respell: Callable[[Vector], Vector] | None = None
    """Gives a sheet's values the spelling that the column's stored values have."""
    exact: bool = True
    """Values are equal for the database exactly when they are equal for Python."""
    comparable: bool = True
    """The type has an = operator."""
    loose: bool = False
    """One value can be stored in several spellings."""
    writable: bool = True
    server_check: Literal["spelling", "characters", "survival"] | None = None
    """What only the server knows: how it spells a value, which characters beyond ASCII it can
    store, or whether a text comes back as it went in."""


@dataclass(frozen=True, eq=False)
class Column:
    """A column of a table or a view."""

    name: str
    type: ValueType
    storage: Storage
    nullable: bool = True
    default: Value | Gap = None
    """What an insert stores if it names no value. UNKNOWN unless that is a constant."""
    identity: bool = False
    sequence: str | None = None
    """The quoted name of a counter that explicit values do not move by themselves."""
    computed: bool = False
    touched_by_database: bool = False
    """The database rewrites it on every update, as with ON UPDATE CURRENT_TIMESTAMP."""
    masked: bool = False
    """Its values are not to be shown. See `masking.py`."""
    readable: bool = True
    """False if the login may not select it."""


@dataclass(frozen=True, slots=True)
class Unique:
    """A primary key, or a unique constraint or index."""

    name: str
    columns: tuple[str, ...]
    deferred: bool = False
    nulls_clash: bool = False


CASCADING = frozenset({"CASCADE", "SET NULL", "SET DEFAULT"})


@dataclass(frozen=True, slots=True)
class ForeignKey:
    """A foreign key. The child has it, and refers to the parent."""

    name: str
    child: TableName
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]
    on_delete: str
    on_update: str
    """NO ACTION, RESTRICT, CASCADE, SET NULL or SET DEFAULT."""
    deferred: bool = False
    reset_on_delete: tuple[str, ...] = ()
    """The columns that ON DELETE SET NULL or SET DEFAULT names, if it names any."""
    trusted: bool = False
    """The database vouches that every stored row has its parent."""

    def action(self, verb: Verb) -> str:
        """What the key does when a parent is deleted or updated."""
        return self.on_delete if verb is Verb.DELETE else self.on_update

    @property
    def cascades(self) -> bool:
        """Whether a delete or an update of a parent can change its children."""
        return self.on_delete in CASCADING or self.on_update in CASCADING

    @property
    def alters_children(self) -> bool:
        """Whether the key may give its own columns another value."""
        return self.on_update in CASCADING or self.on_delete.startswith("SET")


@dataclass(frozen=True, slots=True)
class Trigger:
    """A trigger, for one verb. What it may do is guessed from its text, erring towards yes."""

    name: str
    timing: str
    """BEFORE, AFTER or INSTEAD."""
    verb: Verb
    body: str | None
    """None where the login may not see it."""

    def may_set(self, columns: Iterable[str]) -> bool:
        """Whether it might rewrite one of these columns of the row, going by its text."""
        named = "|".join(map(re.escape, columns))
        return self.timing == "INSTEAD" or (self.timing == "BEFORE" and self._may_say(named))

    def may_write(self, table: TableName) -> bool:
        """Whether it might change rows of this table."""
        return self._may_say(
            rf"(update|from|into|insert|delete)\W+(\w+\W+)?{re.escape(table.name)}"
        )

    def updates(self, table: TableName) -> bool:
        """Whether its own text has an UPDATE of the table."""
        statement = rf"(?<!\w)update\W+(\w+\W+)?{re.escape(table.name)}(?!\w)"
        return bool(re.search(statement, self.body or "", re.IGNORECASE))

    def _may_say(self, pattern: str) -> bool:
        """A trigger that calls other code may do anything."""
        words = rf"(?<!\w)({pattern}|call|exec|execute|perform)(?!\w)"
        return self.body is None or bool(re.search(words, self.body, re.IGNORECASE))


@dataclass(frozen=True, eq=False)
class Table:
    """A table or a view, with all that bears on a change to it."""

    name: TableName
    label: str
    """Its name for people: with the schema, unless that is the default one."""
    columns: Sequence[Column]
    primary_key: tuple[str, ...] = ()
    uniques: Sequence[Unique] = ()
    """These include the primary key."""
    foreign_keys: Sequence[ForeignKey] = ()
    """Its own, and those of other tables that refer to it."""
    triggers: Sequence[Trigger] = ()
    has_checks: bool = False
    has_unreadable_uniques: bool = False
    """It has a uniqueness rule that a plan cannot follow, such as one on an expression."""
    view: str | None = None
    """The query, if it is a view. Empty if the login may not read it."""
    inherited: bool = False
    """Some of its rows may live in tables that inherit from it (PostgreSQL)."""
    hides_rows: bool = False
    """A row policy may keep some of its rows from the login."""
    hides_triggers: bool = False
    """It may have triggers that the login is not shown."""
    hides_columns: bool = False
    """It may have columns that the login is not shown (MySQL)."""
    indexed: frozenset[str] = frozenset()
    """Columns beyond those of `uniques` that a foreign key could refer to (MySQL)."""
    holds_anything: bool = False
    """Any column may hold a value of any type (SQLite)."""
    versioned: bool = False
    """The database keeps each old row in the table itself (MariaDB)."""
    replaces_on_conflict: bool = False
    """A constraint of its own deletes the row that is in a write's way (SQLite)."""
    transactional: bool = True
    exists: bool = True

    @cached_property
    def position(self) -> dict[str, int]:
        """For each column's name, its position."""
        return {column.name: position for position, column in enumerate(self.columns)}

    @cached_property
    def masked(self) -> tuple[int, ...]:
        """The positions of the columns whose values are not to be shown."""
        return tuple(position for position, column in enumerate(self.columns) if column.masked)

    def positions(self, names: Iterable[str]) -> tuple[int, ...]:
        """The positions of the columns with these names."""
        return tuple(self.position[name] for name in names)

    def at(self, positions: Iterable[int]) -> list[Column]:
        """The columns at these positions."""
        return [self.columns[position] for position in positions]

    def named(self, names: Iterable[str]) -> list[Column]:
        """The columns with these names."""
        return self.at(self.positions(names))

    def picker(self, names: Iterable[str]) -> Callable[[Record], Record]:
        """A function that takes these columns' cells out of a row."""
        return picker(self.positions(names))

    def widened(self, positions: Sequence[int], rows: list[Record]) -> list[Record]:
        """Rows that have only these cells, in the table's order, with UNREAD for the others."""
        if len(positions) == len(self.columns):
            return rows
        places = {position: place for place, position in enumerate(positions)}
        pick = picker([places.get(position, -1) for position in range(len(self.columns))])
        return list(map(pick, map(add, rows, repeat((UNREAD,)))))

    @cached_property
    def withheld(self) -> frozenset[int]:
        """The columns that a login with rights on only some may not read."""
        unreadable = [at for at, column in enumerate(self.columns) if not column.readable]
        return frozenset(unreadable if len(unreadable) < len(self.columns) else ())

    @cached_property
    def not_returned(self) -> frozenset[int]:
        """Those that an insert does not give back. Its primary key it must."""
        return self.withheld.difference(self.positions(self.primary_key))

    @cached_property
    def defaults(self) -> Record:
        """The row that an insert without values would store."""
        return tuple(
            UNKNOWN if column.identity or column.computed or self.is_view else column.default
            for column in self.columns
        )

    @cached_property
    def with_known_default(self) -> list[int]:
        """The columns that an insert can give their defaults, as it must name at least one."""
        writable = (at for at, column in enumerate(self.columns) if column.storage.writable)
        return [at for at in writable if self.defaults[at] is not UNKNOWN]

    @property
    def is_view(self) -> bool:
        """Whether it is a view."""
        return self.view is not None

    @cached_property
    def has_triggers_or_is_view(self) -> bool:
        """Whether a write can do more, less or other than it says."""
        return bool(self.triggers) or self.is_view

    @property
    def must_be_read_back(self) -> bool:
        """Whether a row may be stored otherwise than it was sent."""
        return self.has_triggers_or_is_view or self.hides_triggers

    @property
    def may_have_triggers(self) -> bool:
        """Whether it has triggers, or the login cannot tell."""
        return bool(self.triggers) or self.hides_triggers

    @property
    def referable(self) -> frozenset[str]:
        """The columns that a foreign key could refer to."""
        return self.indexed.union(self.primary_key, *(unique.columns for unique in self.uniques))

    @property
    def inbound_keys(self) -> list[ForeignKey]:
        """The foreign keys that refer to it."""
        return [key for key in self.foreign_keys if key.parent == self.name]

    @property
    def outbound_keys(self) -> list[ForeignKey]:
        """Its own foreign keys."""
        return [key for key in self.foreign_keys if key.child == self.name]

    def fires(self, verb: Verb, *timings: str) -> bool:
        """Whether this verb fires a trigger, with one of these timings if any are given."""
        return any(
            trigger.verb is verb and (not timings or trigger.timing in timings)
            for trigger in self.triggers
        )

    def identify(self, row: Record) -> Record:
        """A row's primary key or, failing that, the values of its foreign keys."""
        names = self.primary_key or [name for key in self.outbound_keys for name in key.columns]
        return tuple(row[self.position[name]] for name in names)

    def is_unique(self, columns: Iterable[Column]) -> bool:
        """Whether no two rows can have the same values in these columns."""
        names = {column.name for column in columns}
        return any(names.issuperset(unique.columns) for unique in self.uniques)
