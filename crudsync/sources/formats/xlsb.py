"""Binary workbooks. calamine reads the values, and a walk over the records finds the rest."""

import struct
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain

from crudsync.model.sheets import Origin, Source, sheet_label
from crudsync.sources.formats import calamine
from crudsync.sources.formats.archive import Archive
from crudsync.sources.formats.book import Area, Book, FindHeader, Grid, NamedArea, Tab, error_cell
from crudsync.sources.formats.file import File
from crudsync.sources.formats.padding import Padding, padding_of
from crudsync.sources.formats.references import XLSB_TOKENS
from crudsync.sources.limits import check_extent, check_repeated_text

_WORKBOOK, _STYLES, _STRINGS = "xl/workbook.bin", "xl/styles.bin", "xl/sharedStrings.bin"

# Record types, from [MS-XLSB] 2.3.2.
_ROW = 0
_SHARED_TEXT = (7, 18)
_FORMULA_NUMBER = 9
_FORMULA_ERROR = 11
_STRING = 19
_NAME = 39
_NUMBER_FORMAT = 44
_STYLE = 47
_SHEET = 156
_MERGED = 176
_TABLE = 343
_OWN_BOOK = 357
_OTHER_BOOKS = (355, 358, 667)
_SHEET_REFERENCES = 362
_SHARED_FORMULA = 427
_CELL_STYLES = 617
_CELLS = {*range(1, 19), 62}
_BLANKS = (1, 12)
_SHORT_CELLS = range(12, 19)
"""Cells that give no column, and follow the one before."""
_SIGN_BYTE = {2: 3, 13: 3, 5: 7, 9: 7, 16: 7}
"""For each record that holds a number, the byte of it that has the sign."""
_HIDDEN_FLAG = 0x1000
_BUILT_IN_FLAG = 0x20
_ONE_RANGE = b"\x0f\0\0\0\x3b"
"""Begins a formula of 15 bytes, which is one range on a sheet."""

_ERRORS = {
    0: "#NULL!",
    7: "#DIV/0!",
    15: "#VALUE!",
    23: "#REF!",
    29: "#NAME?",
    36: "#NUM!",
    42: "#N/A",
}


def read(file: File) -> Book:
    """Open an xlsb workbook. Each sheet is read when it is asked for."""
    workbook = _Workbook(file.source, calamine.with_usual_names(file.archive, "bin"))
    return Book(file.source, Origin.WORKBOOK, list(workbook.tabs()))


class _Workbook:
    def __init__(self, source: Source, archive: Archive) -> None:
        self._source = source
        self._archive = archive
        self._paddings = _paddings(archive.read(_STYLES)) if _STYLES in archive else {}
        # calamine would unpack the strings past their declared size, and copies one for each cell.
        self._text_sizes = _text_sizes(archive.read(_STRINGS)) if _STRINGS in archive else {}
        self._values = calamine.open_workbook(archive)

    def tabs(self) -> Iterator[Tab]:
        """The worksheets, in their order in the workbook."""
        parts = {entry.id: entry.part for entry in self._archive.relationships(_WORKBOOK)}
        data = self._archive.read(_WORKBOOK)
        sheets = (offset for kind, offset in _records(data) if kind == _SHEET)
        for number, offset in enumerate(sheets):
            relationship, name_offset = _text(data, offset + 8)
            name, _ = _text(data, name_offset)
            part = parts.get(relationship, "")
            if "worksheets/" in part:
                names = partial(self._named_areas, number, part)
                yield Tab(name, partial(self._grid, name, part), not data[offset], names)

    def _named_areas(self, sheet: int, part: str) -> list[NamedArea]:
        tables = map(self._archive.read, self._archive.related(part, "table"))
        return [*chain.from_iterable(map(_tables, tables)), *self._ranges.get(sheet, ())]

    @cached_property
    def _ranges(self) -> dict[int, list[NamedArea]]:
        return _ranges(self._archive.read(_WORKBOOK))

    def _grid(self, name: str, part: str, find_header: FindHeader) -> Grid:
        label = sheet_label(self._source, name)
        data = self._archive.read(part)
        row = column = height = width = filled = text_size = 0
        hidden, merged, padded, errors, negatives = set(), [], [], [], []
        sums: dict[int, int] = {}
        for kind, offset in _records(data):
            if kind in _CELLS:
                # A cell is 4 bytes for its column (unless short), 4 for its style, then its value.
                if kind in _SHORT_CELLS:
                    column += 1
                else:
                    column = int.from_bytes(data[offset : offset + 4], "little")
                    offset += 4
                if kind in _BLANKS:
                    continue
                height = max(height, row + 1)
                width = max(width, column + 1)
                filled += 1
                style = data[offset] | data[offset + 1] << 8
                if style in self._paddings:
                    padded.append((row, column, self._paddings[style]))
                if kind in _SHARED_TEXT:
                    text_size += self._text_sizes.get(data[offset + 4 : offset + 8], 0)
                elif kind in _SIGN_BYTE and data[offset + 4 + _SIGN_BYTE[kind]] > 127:
                    negatives.append((row, column))
                elif kind == _FORMULA_ERROR:
                    shown = _ERRORS.get(data[offset + 4], "#ERROR")
                    errors.append((row, column, error_cell(shown)))
                if kind == _FORMULA_NUMBER and XLSB_TOKENS.sums_above(
                    data, offset + 18, row, column
                ):
                    sums.setdefault(row, column)
            elif kind == _SHARED_FORMULA:  # It follows the first cell that uses it.
                if XLSB_TOKENS.sums_above(data, offset + 20, row, column):
                    sums.setdefault(row, column)
            elif kind == _ROW:
                row, _, row_height, flags = struct.unpack_from("<IIHH", data, offset)
                column = -1
                if flags & _HIDDEN_FLAG or not row_height:
                    hidden.add(row)
            elif kind == _MERGED:
                merged.append(_area(data, offset))
        check_extent(label, height, width, filled)
        check_repeated_text(label, text_size)
        grid = calamine.read_grid(self._values, name, label, lambda: negatives)
        grid.hidden_rows, grid.merged, grid.sums = hidden, merged, sums
        calamine.pad(grid, padded)
        grid.put_all(errors)
        return grid


def _records(data: bytes) -> Iterator[tuple[int, int]]:
    """The type of each record, and the offset of its content.

    A record begins with its type and size, 7 bits to a byte. A high bit means that more follow.
    """
    offset, end = 0, len(data)
    while offset < end:
        kind = data[offset]
        if kind > 127:
            offset += 1
            kind = kind & 127 | data[offset] << 7
        size = shift = 0
        while True:
            offset += 1
            size |= (data[offset] & 127) << shift
            shift += 7
            if data[offset] < 128 or shift == 28:
                break
        if offset + 1 + size > end:
            raise ValueError("a record runs past the end")
        yield kind, offset + 1
        offset += 1 + size


def _text(data: bytes, offset: int) -> tuple[str, int]:
    """The string at an offset, and the offset after it."""
    (length,) = struct.unpack_from("<i", data, offset)
    end = offset + 4 + 2 * max(length, 0)
    return data[offset + 4 : end].decode("utf-16-le"), end


def _text_sizes(data: bytes) -> dict[bytes, int]:
    """The length of each shared string, by its number as a cell stores it."""
    offsets = (offset for kind, offset in _records(data) if kind == _STRING)
    return {
        number.to_bytes(4, "little"): int.from_bytes(data[offset + 1 : offset + 5], "little")
        for number, offset in enumerate(offsets)
    }


def _area(data: bytes, offset: int) -> Area:
    top, bottom, left, right = struct.unpack_from("<4I", data, offset)
    return Area(top, left, bottom, right)


def _tables(data: bytes) -> Iterator[NamedArea]:
    """The Excel table that a part describes."""
    for kind, offset in _records(data):
        if kind == _TABLE:
            header_rows, totals_rows = struct.unpack_from("<II", data, offset + 24)
            name, end = _text(data, offset + 64)
            shown_name, _ = _text(data, end)
            yield NamedArea(shown_name or name, _area(data, offset), True, header_rows, totals_rows)


def _ranges(data: bytes) -> dict[int, list[NamedArea]]:
    """The named ranges of each sheet, by its number. A name gives its sheet through two lists."""
    books: list[int] = []
    references: list[tuple[int, ...]] = []
    ranges: dict[int, list[NamedArea]] = {}
    for kind, offset in _records(data):
        if kind == _OWN_BOOK or kind in _OTHER_BOOKS:
            books.append(kind)
        elif kind == _SHEET_REFERENCES:
            end = offset + 4 + 12 * struct.unpack_from("<I", data, offset)[0]
            references = list(struct.iter_unpack("<Iii", data[offset + 4 : end]))
        elif kind == _NAME and not data[offset] & _BUILT_IN_FLAG:
            name, end = _text(data, offset + 9)
            if data.startswith(_ONE_RANGE, end):
                book, first, last = references[struct.unpack_from("<H", data, end + 5)[0]]
                if books[book] == _OWN_BOOK and first == last:
                    area = XLSB_TOKENS.area(data, end + 7)
                    ranges.setdefault(first, []).append(NamedArea(name, area))
    return ranges


def _paddings(data: bytes) -> dict[int, Padding]:
    """The cell styles that pad with zeros, by their number."""
    formats: dict[bytes, Padding | None] = {}
    styles: list[Padding | None] = []
    for kind, offset in _records(data):
        if kind == _NUMBER_FORMAT:
            code, _ = _text(data, offset + 2)
            formats[data[offset : offset + 2]] = padding_of(code)
        elif kind == _CELL_STYLES:
            styles.clear()  # Those before it are the named styles.
        elif kind == _STYLE:
            styles.append(formats.get(data[offset + 2 : offset + 4]))
    return {number: padding for number, padding in enumerate(styles) if padding}
