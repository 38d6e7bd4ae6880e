"""A shortcut for a large text file that spells each column's values in one plain way.

Splitting and converting the cells is most of the time of a run, and nearly all of it is spent on
rows that agree. So here each stored row is printed as a line, and a line of the file that is the
same, letter for letter, is never parsed. The other lines are read as a file of their own.

That must give what reading the whole file would. So at the first sign of anything unusual (a note,
a failed row, a key that comes twice) the shortcut is given up, and the whole file is read.
tests/lists/test_lines.py checks that the two ways agree.
"""

import csv
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress, count, repeat
from operator import contains, is_, itemgetter
from typing import Any, NamedTuple, override

from crudsync.background import Background
from crudsync.changes.bind import BoundSheet
from crudsync.changes.lists.files import FileList
from crudsync.changes.lists.scope import scope_of
from crudsync.changes.lists.sifting import Part, Sifted
from crudsync.changes.lists.terms import Terms
from crudsync.convert import Conventions
from crudsync.convert.columns import convert_cell
from crudsync.databases.base import Backend
from crudsync.errors import InputError
from crudsync.model.changes import Lookup
from crudsync.model.results import Action
from crudsync.model.schema import Record, Vector, picker
from crudsync.model.sheets import Origin
from crudsync.model.values import BLANK, Kind, ValueType
from crudsync.options import Options
from crudsync.options.keywords import ReadingOptions

SMALLEST_BYTES = 1_000_000
TOP, BOTTOM = 1000, 20
"""So many lines are always read, for the checks on what is above and below a table."""
_MOST_DIFFERING = 0.5

_BETWEEN = "\x1f"
"""Stands between the cells of a line, so that no cell needs quotes."""
_PRINTED_KINDS = frozenset(Kind) - {Kind.BINARY, Kind.ANY}
_PLAIN = Conventions(Origin.TEXT)
_FIND_FILES = ("recursive", "storage_option", "min_age", "date", "since", "table", "name")


def _trimmed(number: str) -> str:
    return number.rstrip("0").rstrip(".") if "." in number else number


def _like_a_float(number: str) -> str:
    number = _trimmed(number)
    return number if "." in number else f"{number}.0"


_RESPELLINGS: Mapping[Kind, Sequence[Callable[[str], str]]] = {
    Kind.DECIMAL: [_trimmed, _like_a_float],  # As Excel saves 12.50 and 3.00, and as pandas does.
    Kind.FLOAT: [lambda number: number.removesuffix(".0")],
    Kind.TIMESTAMP: [lambda moment: moment.replace(" ", "T", 1)],
}
"""Other ways to spell a value, none of which changes what it means."""


class _Spelling(NamedTuple):
    """How one column of the file spells its values."""

    words: Mapping[Any, str]
    """For the values that `str` would spell otherwise: None, and booleans."""
    respell: Callable[[str], str] | None = None

    def cells(self, values: Vector) -> Iterable[Any]:
        """The values, as `str` is to print them."""
        if self.respell:
            return ["" if value is None else self.respell(str(value)) for value in values]
        if len(self.words) > 1 or None in values:
            return map(self.words.get, values, values)
        return values


def may_be_plain(options: Options) -> bool:
    """Whether every cell stands for itself, and nothing needs the cells of the rows that agree."""
    defaults = Options()
    how_to_read = ReadingOptions.__annotations__.keys() - {*_FIND_FILES, "null_word"}
    if any(getattr(options, name) != getattr(defaults, name) for name in how_to_read):
        return False
    return not (options.scope or options.create or options.wants_workbook or options.rejects)


def line_list(data: bytes, read: Callable[[bytes], FileList], options: Options) -> LineList | None:
    """None if the file is not plain. `read` reads and binds some bytes as if they were the file."""
    text = _text_of(data) if len(data) >= SMALLEST_BYTES else None
    if text is None:
        return None
    top = text.split("\n", TOP + 1)[:-1]
    sample = _read_if_plain(top, read) if len(top) > TOP else None
    if not sample:
        return None
    [bound] = sample.sheets
    separator, change_set = bound.sheet.separator, bound.change_set
    assert separator
    positions = [target.position for target in bound.targets if target]
    if not _has_only_columns(bound, positions, sample.terms):
        return None
    split = _split(text, separator)
    if not split or set(map(str.count, split[0], repeat(_BETWEEN))) != {len(positions) - 1}:
        return None
    lines, quoted = split
    spellings = []
    for position, cells in zip(
        positions, zip(*(line.split(_BETWEEN) for line in lines[1 : TOP + 1]))
    ):
        kind = change_set.table.columns[position].type.kind
        spelling = _spelling_of(change_set.vectors[position], cells, kind, options)
        if not spelling:
            return None
        spellings.append(spelling)
    # Such a cell does not mean the text that it spells.
    marks = [mark for mark in (*options.null_words, '="') if mark and mark in text]
    return LineList(sample, data, read, separator, lines, quoted, positions, spellings, marks)


def _text_of(data: bytes) -> str | None:
    try:
        text = data.decode().replace("\r\n", "\n")
    except UnicodeDecodeError:
        return None
    return None if "\r" in text or _BETWEEN in text else text


def _read_if_plain(lines: Sequence[str], read: Callable[[bytes], FileList]) -> FileList | None:
    """Reads a header and some lines, if each line is one row and there is nothing to say of any."""
    try:
        listed = read("".join(f"{line}\n" for line in lines).encode())
    except InputError:
        return None
    if listed.notes or len(listed.sheets) != 1:
        return None
    sheet, change_set = listed.sheets[0].sheet, listed.sheets[0].change_set
    is_text = sheet.origin is Origin.TEXT and len(sheet.separator or "") == 1
    if not is_text or change_set.problems or change_set.skipped or change_set.indirect:
        return None
    return listed if list(sheet.rows) == list(range(2, len(lines) + 1)) else None


def _has_only_columns(bound: BoundSheet, positions: Sequence[int], terms: Terms) -> bool:
    """Whether a stored row can be printed as a line of this sheet, and be known by that alone."""
    table, columns = terms.table, terms.table.at(positions)
    if len(positions) != len(bound.targets) or set(positions) != bound.change_set.vectors.keys():
        return False
    # With semicolons, 1.250 may well be 1250.
    in_doubt = {Kind.DECIMAL, Kind.FLOAT} if bound.sheet.separator == ";" else set()
    kinds = {column.type.kind for column in columns}
    is_unique = table.is_unique(table.at(terms.key)) and not table.inherited
    return is_unique and len(positions) > 1 and kinds <= _PRINTED_KINDS - in_doubt


def _split(text: str, separator: str) -> tuple[list[str], dict[int, str]] | None:
    """The lines with `_BETWEEN` between their cells, and those that had quotes as they were."""
    lines = text.replace(separator, _BETWEEN).split("\n")
    if not lines[-1]:
        lines.pop()
    if '"' not in text:
        return lines, {}
    indexes = compress(count(), map(contains, lines, repeat('"')))
    quoted = {index: lines[index].replace(_BETWEEN, separator) for index in indexes}
    try:
        rows = csv.reader(quoted.values(), delimiter=separator, strict=True)
        unquoted = list(map(_BETWEEN.join, rows))
    except csv.Error:
        return None
    if len(unquoted) != len(quoted):  # A cell has a line break.
        return None
    for index, line in zip(quoted, unquoted):
        lines[index] = line
    return lines, quoted


def _spelling_of(
    values: Vector, cells: Sequence[str], kind: Kind, options: Options
) -> _Spelling | None:
    """The spelling that gives back these cells from their values, if there is one."""
    values = [None if value is BLANK else value for value in values]
    words = {None: ""} | {value: cell for value, cell in zip(values, cells) if type(value) is bool}
    expected = ["" if cell in options.null_words else cell for cell in cells]
    for respell in (None, *_RESPELLINGS.get(kind, ())):
        spelling = _Spelling(words, respell)
        if list(map(str, spelling.cells(values))) == expected:
            return spelling
    return None


def _printed(rows: Iterable[Record], spellings: Sequence[_Spelling]) -> Iterator[str]:
    """Each row as a line."""
    columns = map(_Spelling.cells, spellings, zip(*rows))
    return map(_BETWEEN.join(["%s"] * len(spellings)).__mod__, zip(*columns))


def _ahead(blocks: Iterator[list[Record]], worth_a_thread: bool) -> Generator[list[Record]]:
    """Has the server make the next block while this one is used."""
    rows = next(blocks, None)
    while rows is not None:
        coming = Background(partial(next, blocks, None), worth_a_thread)
        try:
            yield rows
        finally:  # Also after Ctrl-C, as nothing else may use the connection meanwhile.
            rows = coming.result()


@dataclass(eq=False)
class LineList:
    """A list that is one plain text file. Line 0 is its header."""

    sample: FileList
    data: bytes
    read: Callable[[bytes], FileList]
    separator: str
    lines: Sequence[str]
    quoted: Mapping[int, str]
    positions: Sequence[int]
    """The table's column for each of the file's."""
    spellings: Sequence[_Spelling]
    marks: Sequence[str]
    """A line that has one of these must be read."""
    _whole: FileList | None = field(default=None, init=False)

    @property
    def terms(self) -> Terms:
        """See `CompleteList`."""
        return self.sample.terms

    @property
    def blank_is_null(self) -> bool:
        """See `CompleteList`."""
        return self.sample.blank_is_null

    @property
    def unseen(self) -> str | None:
        """See `CompleteList`."""
        return (self._whole or self.sample).unseen

    @property
    def notes(self) -> Sequence[str]:
        """See `CompleteList`."""
        return (self._whole or self.sample).notes

    def sift(self, backend: Backend, renamed: Set[Lookup]) -> Sifted:
        """See `CompleteList`."""
        if not self._whole:
            sifted = self._sift_lines(backend)
            if sifted:
                return sifted
            self.lines = ()  # Their memory is needed.
            self._whole = self.read(self.data)
        return self._whole.sift(backend, renamed)

    def _sift_lines(self, backend: Backend) -> Sifted | None:
        lines, terms = self.lines, self.terms
        left = dict(zip(lines, count()))
        if len(left) < len(lines):
            return None
        to_read = {*range(TOP + 1), *range(len(lines) - BOTTOM, len(lines))}
        for mark in self.marks:
            to_read.update(compress(count(), map(contains, lines, repeat(mark))))
        for number in to_read:
            del left[lines[number]]
        stored_keys, in_scope = self._drop_stored(left, backend)
        if len(left) > len(lines) * _MOST_DIFFERING:
            return None
        part = self._part(sorted(to_read.union(left.values())))
        if not part:
            return None
        # A key that is stored, but was not left over, is in a line that agrees too.
        keys = part.change_set.keys
        others = [key for key in keys if key not in stored_keys]
        if BLANK in chain.from_iterable(keys) or len(set(keys)) < len(keys):
            return None
        if any(backend.count(terms.table, terms.table.at(terms.key), others)):
            return None
        return Sifted([part], stored_keys, in_scope, scope_of(backend, terms, ()))

    def _drop_stored(self, left: dict[str, int], backend: Backend) -> tuple[Counter[Record], int]:
        """Drops the lines of stored rows. Returns the other rows' keys, and how many are stored."""
        table, key = self.terms.table, self.terms.key
        columns = table.at(self.positions)
        key_of = picker([self.positions.index(position) for position in key])
        line = None
        if not any(each.respell for each in self.spellings):
            line = backend.as_line(columns, _BETWEEN, [each.words for each in self.spellings])
        if line:
            columns, key_of = [*table.at(key), line], picker(range(len(key)))
        others: Counter[Record] = Counter()
        stored = 0
        with closing(_ahead(backend.scan(table, columns), bool(line))) as blocks:
            for rows in blocks:
                stored += len(rows)
                printed = map(itemgetter(-1), rows) if line else _printed(rows, self.spellings)
                numbers = map(left.pop, printed, repeat(None))
                others.update(map(key_of, compress(rows, map(is_, numbers, repeat(None)))))
        return others, stored

    def _part(self, numbers: Sequence[int]) -> Part | None:
        """Reads these lines, the first of which is the header."""
        chosen = [
            self.quoted.get(number) or self.lines[number].replace(_BETWEEN, self.separator)
            for number in numbers
        ]
        listed = _read_if_plain(chosen, self.read)
        if not listed or listed.sheets[0].sheet.separator != self.separator:
            return None
        indexes = [number - 1 for number in numbers[1:]]
        change_set = replace(listed.sheets[0].change_set, row_numbers=[at + 2 for at in indexes])
        size, table = len(self.lines) - 1, change_set.table
        keys = {
            position: _Column(
                self.lines, self.positions.index(position), table.columns[position].type
            )
            for position in change_set.key
        }
        actions = [Action.UPSERT] * size
        whole = replace(change_set, actions=actions, vectors=keys, row_numbers=range(2, size + 2))
        return Part(change_set, change_set, indexes, size, whole)


@dataclass(frozen=True)
class _Column(Sequence[Any]):
    """One column's values, each converted only if it is asked for."""

    lines: Sequence[str]
    place: int
    type: ValueType

    @override
    def __len__(self) -> int:
        return len(self.lines) - 1

    @override
    def __getitem__(self, index: Any) -> Any:
        cell = self.lines[index + 1].split(_BETWEEN)[self.place]
        return convert_cell(cell, self.type, _PLAIN)
