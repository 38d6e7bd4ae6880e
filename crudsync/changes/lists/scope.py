"""Which stored rows a list is the whole truth about."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from crudsync.blocks import blocks
from crudsync.changes.lists.sifting import find_rows, first_equals, is_whole
from crudsync.changes.lists.terms import Terms
from crudsync.databases.base import Backend
from crudsync.model.schema import Record, picker
from crudsync.model.values import Kind

_VALUES_AT_A_TIME = 1000


@dataclass(frozen=True)
class Scope:
    """The rows that have one of some values in `terms.scope`, as the database compares them."""

    backend: Backend
    terms: Terms
    values: Sequence[Record]

    def scan(self, positions: Sequence[int], *, ordered: bool = False) -> Iterator[list[Record]]:
        """Some columns of the stored rows in the scope, a block at a time."""
        table = self.terms.table
        if not table.exists:
            return
        if not self.terms.scope:
            order = table.at(self.terms.key) if ordered else []
            yield from self.backend.scan(table, table.at(positions), order)
            return
        for values in blocks(self.values, _VALUES_AT_A_TIME):
            _, rows = find_rows(self.backend, table, self.terms.scope, values, positions)
            yield list(map(picker(positions), rows))

    def outside(self, rows: Iterable[Record]) -> set[Record]:
        """The values that some of these rows have in the scope's columns, and that it has not."""
        if not self.terms.scope:
            return set()
        others = set(map(picker(self.terms.scope), rows)).difference(self.values)
        asked = [*self.values, *filter(is_whole, others)]
        firsts = first_equals(self.backend, self.terms.table.at(self.terms.scope), asked)
        return others - {value for value, first in zip(asked, firsts) if first < len(self.values)}


def scope_of(backend: Backend, terms: Terms, listed: Iterable[Record]) -> Scope:
    """`listed` has the list's values in the columns of `terms.open_scope`."""
    if not terms.scope:
        return Scope(backend, terms, [])
    columns = terms.table.at(terms.scope)
    values: list[Record] = []
    for own in filter(is_whole, dict.fromkeys(listed) if terms.open_scope else [()]):
        choices = [
            [None, ""] if value is None and column.type.kind is Kind.TEXT else [value]
            for column, value in zip(columns, own)
        ]
        values += product(*choices, *terms.fixed_scope.values())
    # Two values that the database takes to be equal would find each row twice.
    firsts = first_equals(backend, columns, values)
    return Scope(backend, terms, [values[first] for first in sorted(set(firsts))])
