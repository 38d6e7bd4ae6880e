"""A complete list that is a table of another database."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, repeat, zip_longest

from crudsync.blocks import transposed
from crudsync.changes.lists.files import bind_list
from crudsync.changes.lists.scope import scope_of
from crudsync.changes.lists.sifting import ONCE, Part, Sifted, in_order
from crudsync.changes.lists.terms import Terms
from crudsync.changes.lists.transfer import spelled_alike, transferred
from crudsync.changes.masked_cells import masked_problems
from crudsync.changes.server_validation import validate_on_server
from crudsync.databases.base import Backend
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet, Lookup
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Column, Record, Table, Vector, picker
from crudsync.model.sheets import Origin, Sheet, Source
from crudsync.model.values import UNKNOWN, Value
from crudsync.options import Options


@dataclass(frozen=True, eq=False)
class TableList:
    """The rows of a table or view. They are read anew each time, in the caller's snapshot."""

    terms: Terms
    source: Backend
    table: Table
    """The table that is read."""
    columns: Mapping[int, Column]
    """Its column for each position of the other table."""
    constants: Mapping[int, Value]
    """The columns that an option gives every row, and that rows are compared in."""
    template: ChangeSet
    """One without rows."""
    rounds: bool
    notes: Sequence[str]
    blank_is_null = False

    @property
    def unseen(self) -> str | None:
        """See `CompleteList`."""
        if self.table.hides_rows:
            return f"a row policy may hide some rows of {self.template.file}"
        return None

    def sift(self, backend: Backend, renamed: Set[Lookup]) -> Sifted:
        """See `CompleteList`."""
        scope = scope_of(backend, self.terms, self._scope_values(backend))
        positions = [*self.columns, *self.constants]
        key_of = picker([positions.index(position) for position in self.terms.key])
        sieve = _Sieve(key_of if self._may_repeat_keys() else None, self._has_unique_key())
        for listed, stored in zip_longest(self._blocks(), scope.scan(positions, ordered=True)):
            sieve.add(listed or [], stored or [])
        rows = sorted([*sieve.listed, *sieve.repeated], key=lambda row: in_order(key_of(row)))
        change_set = self._change_set(backend, dict(zip(positions, transposed(rows))), len(rows))
        twice = set(map(key_of, sieve.repeated))
        problem = Problem(f"Several rows of {self.table.label} have this key.", ONCE)
        failures = [(index, problem) for index, row in enumerate(rows) if key_of(row) in twice]
        change_set = change_set.with_problems(failures)
        part = Part(change_set, change_set, range(len(rows)), sieve.listed_count)
        stored_keys = Counter(map(key_of, chain(sieve.stored, sieve.stored_again)))
        return Sifted([part], stored_keys, sieve.stored_count, scope)

    def _has_unique_key(self) -> bool:
        key = self.terms.table.at(self.terms.key)
        return self.terms.table.is_unique(key) and not any(column.nullable for column in key)

    def _may_repeat_keys(self) -> bool:
        own = [position for position in self.terms.key if position in self.columns]
        if any(map(self._is_converted_early, own)):
            return True
        return self.table.inherited or not self.table.is_unique(self.columns[at] for at in own)

    def _is_converted_early(self, position: int) -> bool:
        """Most columns are compared as they come, and converted only in the rows that differ."""
        target = self.terms.table.columns[position]
        return not spelled_alike(self.columns[position].type, target.type)

    def _converted(self, position: int, values: Vector) -> Vector:
        source, target = self.columns[position].type, self.terms.table.columns[position].type
        return transferred(values, source, target, round=self.rounds)

    def _blocks(self) -> Iterator[list[Record]]:
        order = [self.columns[at] for at in self.terms.key if at in self.columns]
        early = set(filter(self._is_converted_early, self.columns))
        for rows in self.source.scan(self.table, list(self.columns.values()), order):
            if rows and (early or self.constants):
                vectors = [
                    self._converted(position, values) if position in early else values
                    for position, values in zip(self.columns, zip(*rows))
                ]
                rows = list(zip(*vectors, *map(repeat, self.constants.values())))
            yield rows

    def _scope_values(self, backend: Backend) -> Iterator[Record]:
        """The values that the rows have in the open scope, which takes a pass of its own."""
        own = [position for position in self.terms.open_scope if position in self.columns]
        distinct: set[Record] = {()}
        if own:
            blocks = self.source.scan(self.table, [self.columns[position] for position in own])
            distinct = set(chain.from_iterable(blocks))
        vectors: dict[int, Vector] = {at: [v] * len(distinct) for at, v in self.constants.items()}
        for position, values in zip(own, zip(*distinct)):
            vectors[position], _ = self._checked(
                backend, position, self._converted(position, values)
            )
        yield from zip(*(vectors.get(position, ()) for position in self.terms.open_scope))

    def _checked(
        self, backend: Backend, position: int, values: Vector
    ) -> tuple[Vector, dict[int, Problem]]:
        """Converted values as the server would store them, with UNKNOWN for each problem."""
        problems = {index: each for index, each in enumerate(values) if isinstance(each, Problem)}
        values = [None if isinstance(value, Problem) else value for value in values]
        values, refused = validate_on_server(backend, self.terms.table.columns[position], values)
        problems |= refused
        return [UNKNOWN if at in problems else value for at, value in enumerate(values)], problems

    def _change_set(self, backend: Backend, raw: Mapping[int, Vector], size: int) -> ChangeSet:
        table = self.terms.table
        vectors: dict[int, Vector] = {at: [value] * size for at, value in self.constants.items()}
        failures = []
        for position in self.columns:
            values, name = raw.get(position, []), table.columns[position].name
            if not self._is_converted_early(position):
                values = self._converted(position, values)
            values, problems = self._checked(backend, position, values)
            if table.columns[position].masked:
                problems = masked_problems(problems, values, table.columns[position])
            if position in self.terms.key:
                blank = [index for index, value in enumerate(values) if value is None]
                problems |= dict.fromkeys(blank, Problem("The key is NULL."))
                values = [UNKNOWN if value is None else value for value in values]
                values = backend.as_spelled(table, position, values)
            vectors[position] = values
            for index, problem in problems.items():
                failures.append((index, replace(problem, message=f"{name}: {problem.message}")))
        rows = replace(
            self.template,
            actions=[Action.UPSERT] * size,
            vectors=vectors,
            row_numbers=[None] * size,
        )
        return rows.with_problems(failures)


def table_list(
    source: Backend, table: Table, terms: Terms, catalog: Catalog, options: Options, now: datetime
) -> TableList:
    """Matches the columns of a table of `source` with those of the table that it is a list for."""
    source.require_writable(table)  # It refuses a login that would read masks in place of values.
    target, names = terms.table, list(table.position)
    # Its columns are matched as a sheet's headers are. One blank row keeps the options' values.
    sheet = Sheet(
        source_of(source, table),
        name=None,
        table=target.label,
        origin=Origin.TYPED,
        header_row=1,
        headers=names,
        positions=range(len(names)),
        rows=[2],
        actions=[None],
        cells=[[None]] * len(names),
    )
    bound = bind_list(sheet, terms, catalog, options, now)
    given = bound.change_set
    if given.lookups:
        raise InputError(
            "--from cannot look up a parent by its name.", "Make a view that has the parent's key."
        )
    columns = {
        each.position: column
        for each, column in zip(bound.targets, table.columns)
        if each and each.position in given.letters and each.position in given.vectors
    }
    constants = {at: values[0] for at, values in given.vectors.items() if at not in columns}
    template = replace(given, actions=[], vectors={}, row_numbers=[], letters={}, problems={})
    return TableList(terms, source, table, columns, constants, template, options.round, bound.notes)


def source_of(source: Backend, table: Table) -> Source:
    """Stands for a table where a file's name is shown or recorded. It has no password."""
    label = f"{table.label} in {source.label}"
    return Source(label, label, bytes)


class _Sieve:
    """Takes blocks of rows from two tables, and keeps the rows that have no equal in the other.

    Where both come in about the same order, it never holds much more than their differences.
    """

    def __init__(self, key_of: Callable[[Record], Record] | None, stored_are_unique: bool) -> None:
        """With `key_of`, it also looks for listed keys that come twice, and so keeps every key."""
        self.listed: set[Record] = set()
        self.stored: set[Record] = set()
        self.repeated: list[Record] = []
        """The listed rows whose key has come before."""
        self.stored_again: list[Record] = []
        """The stored rows that are just like another, which a set would lose."""
        self.listed_count = self.stored_count = 0
        self._key_of = key_of
        self._keys: set[Record] = set()
        self._stored_are_unique = stored_are_unique

    def add(self, listed: list[Record], stored: list[Record]) -> None:
        """Takes the next block of each table."""
        self.listed_count += len(listed)
        self.stored_count += len(stored)
        if self._key_of:
            listed = list(_new(listed, map(self._key_of, listed), self._keys, self.repeated))
        if not self._stored_are_unique:
            stored = list(_new(stored, stored, self.stored, self.stored_again))
        new_listed, new_stored = set(listed), set(stored)
        self.listed |= new_listed
        self.stored |= new_stored
        equal = (new_listed & self.stored) | (new_stored & self.listed)
        self.listed -= equal
        self.stored -= equal


def _new(
    rows: Iterable[Record], marks: Iterable[Record], seen: set[Record], others: list[Record]
) -> Iterator[Record]:
    """The rows whose marks have not been seen, which they now are. The rest go to `others`."""
    for row, mark in zip(rows, marks):
        if mark in seen:
            others.append(row)
        else:
            seen.add(mark)
            yield row
