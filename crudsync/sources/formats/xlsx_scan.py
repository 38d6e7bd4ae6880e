"""Searches in the bytes of an xlsx sheet, for what calamine passes over in silence.

Parsing the XML a second time would take longer than all the rest of a run. So each search first
looks for one letter that an ordinary sheet's cells do not contain, which is nearly free.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from crudsync.model.sheets import column_letters
from crudsync.sources.formats.book import Area, NamedArea
from crudsync.sources.formats.padding import Padding
from crudsync.sources.formats.references import column_number, sums_above
from crudsync.sources.limits import HEADER_ROWS, MAX_SPARSE_CELLS, check_extent

_SHEET_DATA = re.compile(rb"<([\w.-]+:)?sheetData\b[^<>]*>")
_CELL = re.compile(rb'<c r="([A-Z]{1,7})(\d{1,12})"')
_ROW_OR_CELL = re.compile(rb"<(row|c)(?=[\s/>])([^<>]*)>")
_ADDRESS = re.compile(rb'\sr\s*=\s*"([A-Za-z]*+)(\d+)"')
# hidden="1", or a height of nothing: ht="0".
_HIDDEN = re.compile(rb"""h(?:idden\s*=\s*["'](?:1|true)|t=["']0(?:\.0*)?)["']""")
_MERGED = re.compile(rb"""<mergeCell\s[^<>]*?ref=["']([A-Z]{1,7})(\d+):([A-Z]{1,7})(\d+)""")
# A formula that no value follows. The groups are its attributes, and any empty <v> after it.
_FORMULA = rb"<f(?=[\s/>])([^<>]*+)>(?:(?<=/>)|[^<]*+</f>)\s*+"
_NO_RESULT = re.compile(_FORMULA + rb"(?!<v[^<>]*+(?<!/)>[^<]|<is>)(<v)?")
_NO_RESULT_OR_ZERO = re.compile(_FORMULA + rb"(?!<v[^<>]*+(?<!/)>(?!0(?:\.0)?<)[^<]|<is>)(<v)?")
_ARRAY_RANGE = re.compile(rb'ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
# A formula that may sum a column. The first group is its attributes, and the last its text.
_MAY_SUM = re.compile(
    rb"""<f([^<>]*+)>(?=
        \+?(?:SUM\()?\$?([A-Za-z]++)\$?\d++\ ?[+,]\ ?\$?\2\$?\d  # B2+B3
        | (?:[^<(]*+\()+?(?:\d++,\ ?)*+(?:
            \$?([A-Za-z]++)\$?\d++:\$?\3\$?\d                  # (B2:B3
            | [\w.\x80-\xff]*+\[(?!@|\[\#This)                  # (Stock[price]
        )
    )([^<]*+)""",
    re.VERBOSE,
)
_SHARED = re.compile(rb'si="(\d+)"')
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<v[^<>]*+>\s*+(\d{1,12})""")
_NEGATIVE = re.compile(rb"<v>-")
_LEAST_HEIGHT = 9_999
"""All small sheets get this height as their guess, and so share one compiled pattern."""


class SheetXml:
    """A sheet's XML. Call `check_size` first: it gives every cell an address.

    Rows and columns are counted from 0.
    """

    def __init__(self, xml: bytes) -> None:
        self._has_bad_addresses = False
        sheet_data = _SHEET_DATA.search(xml)
        if not sheet_data:
            raise ValueError("the sheet has no cells part")
        prefix = sheet_data[1]
        if prefix:
            xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
        self._set_xml(xml)

    def _set_xml(self, xml: bytes) -> None:
        self._xml = xml
        self._start = xml.index(b"<sheetData")
        is_empty = xml[xml.index(b">", self._start) - 1] == ord("/")
        self._end = self._start if is_empty else xml.rindex(b"</sheetData")

    def _has(self, text: bytes) -> bool:
        return self._xml.find(text, self._start + len("<sheetData"), self._end) >= 0

    def _find(
        self, pattern: re.Pattern[bytes], after: bytes
    ) -> Iterator[tuple[re.Match[bytes], int]]:
        """The first match after each opening of a tag, and the offset of that tag."""
        searched = self._start
        for found in pattern.finditer(self._xml, self._start, self._end):
            start = self._xml.rfind(after, searched, found.start())
            searched = found.start()
            if start >= 0:
                yield found, start

    def _find_in_cells(
        self, pattern: re.Pattern[bytes]
    ) -> Iterator[tuple[re.Match[bytes], tuple[int, int]]]:
        """The first match in each cell, with the cell's row and column."""
        for found, start in self._find(pattern, after=b"<c "):
            cell = _CELL.match(self._xml, start)
            if cell:
                yield found, _position(cell[1], cell[2])

    def check_size(self, label: str) -> None:
        """Refuse a sheet that is too large to load."""
        size = self._measure()
        if size is None:
            self._add_addresses()
            size = self._measure()
        if size is None:
            raise ValueError("a cell has no valid address")
        height, width = size
        filled = self._xml.count(b"</c>") if height * width > MAX_SPARSE_CELLS else None
        check_extent(label, height, width, filled)

    def _measure(self) -> tuple[int, int] | None:
        """A height and a width that hold every value. None if a cell has no plain address.

        It guesses a box from the last cell, and grows it for each cell that is found outside.
        """
        xml, position = self._xml, self._start
        last_end = max(0, xml.rfind(b"</c>"))
        last = _CELL.match(xml, max(0, xml.rfind(b"<c ", 0, last_end)))
        height = max(_LEAST_HEIGHT, int(last[2])) if last else _LEAST_HEIGHT
        width = max(1, min(26, MAX_SPARSE_CELLS // height))
        while found := _cell_outside(height, width).search(xml, position, self._end):
            cell = _CELL.match(xml, found.start())
            if not cell or cell[2].startswith(b"0"):
                return None
            row, column = _position(cell[1], cell[2])
            if row >= height:
                height = max(row + 1, height + height // 8)
            if column >= width:
                width = max(column + 1, width + width // 16)
            position = cell.end()
        if height == _LEAST_HEIGHT and last and height * width > MAX_SPARSE_CELLS:
            # A few very wide rows: the guess at their number is too generous.
            height = max(map(int, re.findall(rb'<c r="[A-Z]+(\d+)"[^<>]*(?<!/)>', xml)))
        return height, width

    def _add_addresses(self) -> None:
        """Rewrite each row and cell to begin with its address, as Excel writes them."""
        row, column = 0, -1

        def addressed(tag: re.Match[bytes]) -> bytes:
            nonlocal row, column
            attributes = tag[2].replace(b"'", b'"')
            given = _ADDRESS.search(attributes)
            rest = _ADDRESS.sub(b"", attributes)
            if tag[1] == b"row":
                row = int(given[2]) if given else row + 1
                column = -1
                return b'<row r="%d"%s>' % (row, rest)
            if given and given[1]:
                cell_row = int(given[2])
                _, column = _position(given[1].upper(), given[2])
            else:
                cell_row = row
                column += 1
            if given and not given[1]:  # Some programs number the cells of a row, from 0 or 1.
                self._has_bad_addresses = True
                if int(given[2]) not in (column, column + 1):
                    raise ValueError("a cell has no valid address")
            return b'<c r="%s%d"%s>' % (column_letters(column).encode(), cell_row, rest)

        self._set_xml(_ROW_OR_CELL.sub(addressed, self._xml))

    def mended(self) -> bytes | None:
        """The XML with valid addresses, if it had some that calamine would refuse."""
        return self._xml if self._has_bad_addresses else None

    def top(self) -> bytes:
        """The XML of a sheet with only the cells where a header may be."""
        box = _up_to("ZZ", "A", "Z") + _up_to(str(HEADER_ROWS), "0", "9")
        cell = re.compile(rb'<c r="%s"[^<>]*(?<!/)>.*?</c>' % box.encode(), re.DOTALL)
        cells = cell.findall(self._xml, self._start, min(self._end, self._start + 5_000_000))
        return b"<worksheet><sheetData><row>%s</row></sheetData></worksheet>" % b"".join(cells)

    def hidden_rows(self) -> set[int]:
        """The rows that are hidden, filtered out or of no height."""
        rows: set[int] = set()
        if not self._has(b"h"):
            return rows
        for found, start in self._find(_HIDDEN, after=b"<"):
            tag = _ROW_OR_CELL.match(self._xml, start)
            if tag and tag[1] == b"row" and tag.end() > found.start():
                address = _ADDRESS.search(tag[2])
                if not address:
                    self._add_addresses()
                    return self.hidden_rows()
                rows.add(int(address[2]) - 1)
        return rows

    def merged_areas(self) -> list[Area]:
        """The ranges of merged cells."""
        return [_area(found) for found in _MERGED.finditer(self._xml, self._end)]

    def formulas_without_result(self, uncalculated: bool) -> list[tuple[int, int]]:
        """The formulas with no stored result, or with the 0 of a workbook never calculated."""
        cells: list[tuple[int, int]] = []
        if not self._has(b"f"):
            return cells
        pattern = _NO_RESULT_OR_ZERO if uncalculated else _NO_RESULT
        for formula, start in self._find(pattern, after=b"<c "):
            attributes, empty_value = formula.groups()
            before = self._xml[start : formula.start()]
            is_empty_text = empty_value and b't="str"' in before and not uncalculated
            if is_empty_text or re.search(rb"<v>[^<]", before):
                continue
            array_range = _ARRAY_RANGE.search(attributes)
            cell = _CELL.match(before)
            if array_range and b't="array"' in attributes:
                cells += _cells_of(_area(array_range), len(cells))
            elif cell:
                cells.append(_position(cell[1], cell[2]))
        return cells

    def sums(self, names: Sequence[NamedArea]) -> dict[int, int]:
        """The rows with a formula that adds up the cells above it, each with its column."""
        sums: dict[int, int] = {}
        if not self._has(b"f"):
            return sums
        shared = set()
        for formula, cell in self._find_in_cells(_MAY_SUM):
            if sums_above(formula[4].decode(errors="replace"), *cell, names):
                sums.setdefault(*cell)
                shared.update(_SHARED.findall(formula[1]))
        if shared:  # A formula that was filled down or across is written in its first cell only.
            for copy, cell in self._find_in_cells(_SHARED):
                if copy[1] in shared:
                    sums.setdefault(*cell)
        return sums

    def negative_cells(self) -> list[tuple[int, int]]:
        """The row and column of each negative number."""
        return [cell for _, cell in self._find_in_cells(_NEGATIVE)]

    def shared_text_size(self, sizes: Sequence[int]) -> int:
        """The bytes that the shared strings of these sizes take, once each cell has its copy."""
        numbers = map(int, _SHARED_TEXT.findall(self._xml, self._start, self._end))
        return sum(sizes[number] for number in numbers if number < len(sizes))

    def padded_cells(self, styles: Mapping[int, Padding]) -> list[tuple[int, int, Padding]]:
        """The row, column and padding of each value that is in one of these styles."""
        if not styles:
            return []
        in_style = rb'[^<>]*?\ss="(%s)"' % "|".join(map(str, styles)).encode()
        if 0 in styles:
            in_style += rb'|(?![^<>]*\ss=")'  # A cell that names no style has style 0.
        cell = re.compile(_CELL.pattern + rb"(?:%s)[^<>]*+(?<!/)>" % in_style)
        return [
            (*_position(letters, row), styles[int(style or 0)])
            for letters, row, style in cell.findall(self._xml, self._start, self._end)
        ]


def _cell_outside(height: int, width: int) -> re.Pattern[bytes]:
    """A pattern for a cell that holds something, unless its address is plainly within this box."""
    box = _up_to(column_letters(width - 1), "A", "Z") + "(?!0)" + _up_to(str(height), "0", "9")
    return re.compile(rb'<c(?! r="%s"|[^<>]*/>|[^<>]*></c>)[\s>]' % box.encode())


def _up_to(bound: str, low: str, high: str) -> str:
    """A pattern for the numerals up to `bound`, whose digits run from `low` to `high`.

    For 250 that is: one or two digits, [0-1][0-9][0-9], 2[0-4][0-9] or 25[0-0].
    """
    any_digit = f"[{low}-{high}]"
    choices = []
    if len(bound) > 1:
        choices.append(f"{any_digit}{{1,{len(bound) - 1}}}")
    for index, digit in enumerate(bound[:-1]):
        if digit != low:
            smaller_digit = f"[{low}-{chr(ord(digit) - 1)}]"
            choices.append(bound[:index] + smaller_digit + any_digit * (len(bound) - index - 1))
    choices.append(f"{bound[:-1]}[{low}-{bound[-1]}]")
    return f"(?:{'|'.join(choices)})"


def _position(letters: bytes, row: bytes) -> tuple[int, int]:
    """The row and column of an address: B and 3 give (2, 1)."""
    if len(letters) > 7:
        raise ValueError("a cell has no valid address")
    return int(row) - 1, column_number(letters.decode())


def _area(found: re.Match[bytes]) -> Area:
    top, left = _position(found[1], found[2])
    bottom, right = _position(found[3], found[4])
    return Area(top, left, bottom, right)


def _cells_of(area: Area, so_far: int) -> list[tuple[int, int]]:
    if so_far + (area.bottom + 1) * (area.right + 1) > MAX_SPARSE_CELLS:
        raise ValueError(f"the formula over {area} was never calculated")
    columns = range(area.left, area.right + 1)
    return [(row, column) for row in range(area.top, area.bottom + 1) for column in columns]
