"""What a list must provide, and the helpers that both kinds of list use."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from crudsync.changes.lists.terms import Terms
from crudsync.databases.base import Backend
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet, Lookup
from crudsync.model.results import Problem
from crudsync.model.schema import Column, Record, Table
from crudsync.model.values import Gap

if TYPE_CHECKING:
    from crudsync.changes.lists.scope import Scope

ONCE = "A list has each key once."


@dataclass(frozen=True, slots=True)
class Unmatched:
    """Stands for a parent's name that no single stored row has. It equals no stored value."""

    name: object


class Part(NamedTuple):
    """Some rows of one sheet, or of one table of another database."""

    change_set: ChangeSet
    resolved: ChangeSet
    """The same rows, with the keys of stored parents in place of their names."""
    indexes: Sequence[int]
    """Where each row is in its sheet."""
    listed: int
    """How many rows the sheet or table has in all."""
    whole: ChangeSet | None = None
    """All the rows of a sheet, with at least their keys. Those of a table are not kept."""

    def subset(self, indexes: Sequence[int]) -> Part:
        """Only these of its rows, in this order."""
        change_set = resolved = _subset(self.change_set, indexes)
        if self.resolved is not self.change_set:
            resolved = _subset(self.resolved, indexes)
        places = [self.indexes[index] for index in indexes]
        return self._replace(change_set=change_set, resolved=resolved, indexes=places)


class Sifted(NamedTuple):
    """What is left of a list and its table, once the rows that are equal have been dropped."""

    parts: Sequence[Part]
    stored_keys: Counter[Record]
    """The keys of the stored rows that are left."""
    in_scope: int
    """How many stored rows there were."""
    scope: Scope


class CompleteList(Protocol):
    """All the rows that one table should have."""

    @property
    def terms(self) -> Terms:
        """What the options say about it."""

    @property
    def blank_is_null(self) -> bool:
        """Whether a BLANK cell asks for NULL."""

    @property
    def unseen(self) -> str | None:
        """Why it may have more rows than were read, if it may."""

    @property
    def notes(self) -> Sequence[str]:
        """What the user should know of how it was read."""

    def sift(self, backend: Backend, renamed: Set[Lookup]) -> Sifted:
        """Drops the rows that are stored as they are listed, and fails a key that comes twice.

        `renamed` are the lookups whose stored names cannot be relied on, as the run changes them.
        """


def require_columns_of_terms(label: str, given: Set[int], terms: Terms) -> None:
    """Refuses a list that lacks a column of the key or of the scope."""
    for position in (*terms.key, *terms.scope):
        if position in given:
            continue
        lacks = f"{label} has no column {terms.table.columns[position].name}"
        if position in terms.key:
            raise InputError(
                f"{lacks}, which is the key of {terms.table.label}.",
                "Add it, rename another with --map, or choose another key with --key.",
            )
        raise InputError(f"{lacks}, which --scope names.", "Give it one value: COLUMN=VALUE.")


def key_twice(change_set: ChangeSet, index: int, other: ChangeSet, other_index: int) -> Problem:
    """The problem of a row whose key is that of another row of the list."""
    place = f"row {other.row_numbers[other_index]}"
    if other is not change_set:
        place += f" of {other.file}" + (f", sheet {other.sheet}," if other.sheet else "")
    return change_set.problem(index, f"This key is in {place} too.", ONCE, *change_set.key)


def is_whole(values: Record) -> bool:
    """Whether these are all values that a database could be asked about."""
    return {Gap, Unmatched}.isdisjoint(map(type, values))


def in_order(key: Record) -> list[tuple[str, Any]]:
    """What to sort keys by, so that a plan's id does not depend on the order of a server's rows."""
    return [
        (type(value).__name__, value if isinstance(value, int | float | str | bytes) else 0)
        for value in key
    ]


def first_equals(
    backend: Backend, columns: Sequence[Column], values: Sequence[Record]
) -> list[int]:
    """For each value, the index of the first that the database takes to be equal to it."""
    if values and not all(column.storage.exact for column in columns):
        return backend.equivalents(columns, values)
    firsts: dict[Record, int] = {}
    return list(map(firsts.setdefault, values, range(len(values))))


def find_rows(
    backend: Backend,
    table: Table,
    key: Sequence[int],
    keys: Sequence[Record],
    positions: Iterable[int],
) -> tuple[list[int], list[Record]]:
    """Like `Backend.find`, without locks. Its rows are UNREAD but for the key and `positions`."""
    read = sorted({*key, *positions})
    owners, rows = backend.find(table, table.at(key), keys, columns=table.at(read))
    return owners, table.widened(read, rows)


def _subset(change_set: ChangeSet, indexes: Sequence[int]) -> ChangeSet:
    problems, skipped = change_set.problems, change_set.skipped
    return replace(
        change_set,
        actions=[change_set.actions[index] for index in indexes],
        vectors={
            position: list(map(vector.__getitem__, indexes))
            for position, vector in change_set.vectors.items()
        },
        row_numbers=[change_set.row_numbers[index] for index in indexes],
        problems={new: problems[old] for new, old in enumerate(indexes) if old in problems},
        skipped={new: skipped[old] for new, old in enumerate(indexes) if old in skipped},
    )
