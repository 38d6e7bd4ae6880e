"""A complete list that comes as sheets."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, compress, count, repeat
from operator import is_
from typing import Any

from crudsync.changes.bind import BoundSheet, bind
from crudsync.changes.blanks import with_blanks_as_null
from crudsync.changes.headers import position_of, renamed
from crudsync.changes.lists.names import with_parents_keys
from crudsync.changes.lists.scope import Scope, scope_of
from crudsync.changes.lists.sifting import Part, Sifted, key_twice, require_columns_of_terms
from crudsync.changes.lists.terms import Terms, fixed_scope
from crudsync.databases.base import Backend
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet, Lookup
from crudsync.model.results import Problem
from crudsync.model.schema import Record, Table, Vector, picker
from crudsync.model.sheets import FILE_HEADER, Sheet, fold, is_blank
from crudsync.model.values import BLANK, UNKNOWN, Kind
from crudsync.options import Options
from crudsync.rules import ACTION_HEADERS


def bind_list(
    sheet: Sheet, terms: Terms, catalog: Catalog, options: Options, now: datetime
) -> BoundSheet:
    """Like `bind`, for a sheet of a list. Its blanks stay BLANK until their rows are compared."""
    table = terms.table
    ignore = [*options.ignore, *_empty_action_columns(sheet, table, options)]
    own = replace(options, blank="keep", ignore=ignore)
    own = replace(own, set={**_scope_to_set(sheet, terms, own), **options.set})
    bound = bind(sheet, table, catalog, own, now)
    change_set = bound.change_set
    if options.blank == "null" and FILE_HEADER in sheet.headers:
        with_blanks_as_null(change_set, sheet, set())  # It refuses the gaps that a merge leaves.
    vectors = dict(change_set.vectors)
    for position in change_set.set_values.keys() & {*terms.scope, *terms.flags}:
        vectors[position] = [change_set.set_values[position]] * len(change_set)
    require_columns_of_terms(sheet.label, vectors.keys(), terms)
    notes = list(bound.notes)
    derived = [at for at in vectors if table.columns[at].computed and at not in terms.key]
    for position in set(derived) - set(terms.scope):
        del vectors[position]
        notes.append(f"{table.columns[position].name} is not compared: the database works it out.")
    change_set = replace(change_set, vectors=vectors, warns_of_repeats=False)
    return replace(bound, change_set=change_set, notes=notes)


def _empty_action_columns(sheet: Sheet, table: Table, options: Options) -> Iterator[str]:
    """An export has one. With words in it, this is a change sheet, which must not be synced."""
    for name, cells in zip(renamed(sheet, options), sheet.cells):
        if not name or fold(name) not in map(fold, ACTION_HEADERS):
            continue
        if position_of(name, table) is not None:
            continue
        if not all(map(is_blank, cells)):
            raise InputError(
                f"{sheet.label} has an action column, {name}, so it is not a complete list.",
                f"Use `crudsync apply`. If it is one all the same, add --ignore {name}.",
            )
        yield name


def _scope_to_set(sheet: Sheet, terms: Terms, options: Options) -> dict[str, str]:
    """A sheet needs no column for a scope of one value: all its rows have that value."""
    table = terms.table
    names = [name for name in renamed(sheet, options) if name] + list(options.set)
    names += [name.rpartition(".")[0] for name in names if "." in name]
    lacking = terms.fixed_scope.keys() - {position_of(name, table) for name in names}
    single = {position for position in lacking if len(terms.fixed_scope[position]) == 1}
    return {
        name: value for name, value in fixed_scope(options) if position_of(name, table) in single
    }


@dataclass(frozen=True, eq=False)
class FileList:
    """All the sheets for one table."""

    terms: Terms
    sheets: Sequence[BoundSheet]
    blank_is_null: bool
    notes: Sequence[str]
    files_unseen: str | None
    """Why more files may belong to it, if they may."""

    @property
    def unseen(self) -> str | None:
        """See `CompleteList`."""
        if any(each.sheet.problems or each.sheet.left_out for each in self.sheets):
            return "a listed row is hidden, or cannot be read"
        return self.files_unseen

    def sift(self, backend: Backend, renamed: Set[Lookup]) -> Sifted:
        """See `CompleteList`."""
        sheets = [each.change_set for each in self.sheets]
        resolved = [with_parents_keys(sheet, backend, renamed) for sheet in sheets]
        vectors = [self._as_stored(sheet) for sheet in resolved]
        listed = (zip(*map(each.__getitem__, self.terms.open_scope)) for each in vectors)
        scope = scope_of(backend, self.terms, chain.from_iterable(listed))
        repeats = _repeated_keys(resolved)
        left, stored_keys, in_scope = self._left_over(vectors, scope)
        for each in self.sheets:
            _require_no_row_above_header(each, stored_keys)
        parts = []
        for sheet, own, indexes, failures in zip(sheets, resolved, left, repeats):
            sheet = sheet.with_problems(failures)
            # A stored row that is left must not seem to be missing while its key is listed.
            indexes.update(compress(count(), map(stored_keys.__contains__, _keys(own))))
            indexes.update(sheet.problems, sheet.skipped)
            size = len(sheet)
            whole = Part(sheet, own if sheet.indirect else sheet, range(size), size, sheet)
            parts.append(whole.subset(sorted(indexes)))
        return Sifted(parts, stored_keys, in_scope, scope)

    def _as_stored(self, sheet: ChangeSet) -> dict[int, Vector]:
        """A sheet's columns, with what a stored row that agrees will mostly have for a blank."""
        vectors = dict(sheet.vectors)
        for position, vector in sheet.vectors.items():
            column = sheet.table.columns[position]
            may_empty = self.blank_is_null and column.nullable
            if position in sheet.key or (position in self.terms.scope and not may_empty):
                continue
            if any(map(is_, vector, repeat(BLANK))):
                empty = "" if column.type.kind is Kind.TEXT and not column.nullable else None
                vectors[position] = [empty if cell is BLANK else cell for cell in vector]
        return vectors

    def _left_over(
        self, sheets: Sequence[dict[int, Vector]], scope: Scope
    ) -> tuple[list[set[int]], Counter[Record], int]:
        """The rows of each sheet, and the stored keys, that have no equal; and how many are stored.

        Every loop over rows here runs in C.
        """
        positions = sorted(set().union(*sheets))
        starts = [0]
        by_columns: defaultdict[tuple[int, ...], dict[Record, int]] = defaultdict(dict)
        for vectors, sheet in zip(sheets, self.sheets):
            own = sorted(vectors)
            rows = zip(*map(vectors.__getitem__, own))
            by_columns[tuple(map(positions.index, own))].update(zip(rows, count(starts[-1])))
            starts.append(starts[-1] + len(sheet.change_set))
        key_of = picker([positions.index(position) for position in self.terms.key])
        stored_keys: Counter[Record] = Counter()
        in_scope = 0
        for stored in scope.scan(positions):
            in_scope += len(stored)
            for columns, listed in by_columns.items():
                cells = stored if len(columns) == len(positions) else map(picker(columns), stored)
                numbers = map(listed.pop, cells, repeat(None))
                stored = list(compress(stored, map(is_, numbers, repeat(None))))
            stored_keys.update(map(key_of, stored))
        left: list[set[int]] = [set() for _ in sheets]
        for number in chain.from_iterable(listed.values() for listed in by_columns.values()):
            sheet_number = bisect_right(starts, number) - 1
            left[sheet_number].add(number - starts[sheet_number])
        return left, stored_keys, in_scope


def _require_no_row_above_header(bound: BoundSheet, unmatched: Iterable[Record]) -> None:
    """A sort that includes the header leaves rows above it, which must not count as missing."""
    sheet, change_set = bound.sheet, bound.change_set
    letters = [change_set.letters.get(position, "") for position in change_set.key]
    numbers = {
        tuple(map(texts.get, letters)): number
        for number, texts in sheet.above.items()
        if len(texts) > 1 or len(sheet.headers) == 1  # A title may be a year.
    }
    if not numbers:
        return
    for key in unmatched:
        number = numbers.get(tuple(map(str, key)))
        if number:
            raise InputError(
                f"Row {number} of {sheet.label} has the key of a stored row, but is above the"
                f" header, which is row {sheet.header_row}.",
                f"Move the header back to the top. --range A{sheet.header_row}: says that the"
                " rows above it are not data.",
            )


def _keys(sheet: ChangeSet) -> Iterable[Record]:
    """Unlike `ChangeSet.keys`, these are not kept, as there may be millions."""
    return zip(*(sheet.vectors[position] for position in sheet.key))


def _repeated_keys(sheets: Sequence[ChangeSet]) -> list[list[tuple[int, Problem]]]:
    """For each sheet, a problem for every row whose key another row of the list has too."""
    failures: list[list[tuple[int, Problem]]] = [[] for _ in sheets]
    first, *others = sheets[0].key
    keys: Iterable[Any] = chain.from_iterable(sheet.vectors[first] for sheet in sheets)
    if others:
        keys = chain.from_iterable(map(_keys, sheets))
    if len(set(keys)) == sum(map(len, sheets)):
        return failures
    places: defaultdict[Record, list[tuple[int, int]]] = defaultdict(list)
    for number, sheet in enumerate(sheets):
        for index, key in enumerate(_keys(sheet)):
            if index not in sheet.skipped:
                places[key].append((number, index))
    for key, same in places.items():
        if len(same) == 1 or BLANK in key or UNKNOWN in key:
            continue
        for number, index in same:
            other_number, other = same[1] if same[0] == (number, index) else same[0]
            problem = key_twice(sheets[number], index, sheets[other_number], other)
            failures[number].append((index, problem))
    return failures
