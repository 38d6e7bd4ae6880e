"""xlsx and xlsm. calamine reads the values, and `xlsx_scan` finds what it does not report.

The list of sheets and the number formats are read here, not by openpyxl. Importing it would add
0.05 to 0.15 s to every run. Its readers also find no sheets in strict OOXML, and reject a workbook
over a font or a fill that Excel accepts.
"""

import re
from collections.abc import Iterator
from functools import cached_property, partial

from python_calamine import CalamineWorkbook

from crudsync.background import Background
from crudsync.errors import InputError
from crudsync.model.sheets import Origin, Source, sheet_label
from crudsync.sources.formats import calamine
from crudsync.sources.formats.archive import Archive
from crudsync.sources.formats.book import NO_RESULT, Book, FindHeader, Grid, NamedArea, Tab
from crudsync.sources.formats.file import File
from crudsync.sources.formats.padding import Padding, padding_of
from crudsync.sources.formats.references import area_of, split_sheet
from crudsync.sources.formats.xlsx_scan import SheetXml
from crudsync.sources.limits import MAX_UNPACKED_BYTES, check_repeated_text

_WORKBOOK, _STYLES, _STRINGS = "xl/workbook.xml", "xl/styles.xml", "xl/sharedStrings.xml"
_LARGE_BYTES = 200_000
_END_OF_STRING = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si\s*/>")
_SMALLEST_CELL = len('<c t="s"><v>0</v></c>')


def read(file: File) -> Book:
    """Open an xlsx workbook. Each sheet is read when it is asked for."""
    workbook = _Workbook(file.source, calamine.with_usual_names(file.archive, "xml"))
    return Book(file.source, Origin.WORKBOOK, list(workbook.tabs()))


class _Workbook:
    def __init__(self, source: Source, archive: Archive) -> None:
        self._source = source
        self._archive = archive
        self._root = archive.xml(_WORKBOOK)
        # Libraries that cannot calculate store 0 as the result, and ask Excel to do it.
        self._uncalculated = any(
            settings.get("fullCalcOnLoad") in ("1", "true")
            for settings in self._root.iterfind("{*}calcPr")
        )
        self._paddings = _paddings(archive)
        # calamine reads a large workbook's strings while the first sheet is scanned.
        self._values = Background(partial(_open_values, archive), len(archive.data) > _LARGE_BYTES)

    def tabs(self) -> Iterator[Tab]:
        """The worksheets, in their order in the workbook."""
        parts = {entry.id: entry.part for entry in self._archive.relationships(_WORKBOOK)}
        for sheet in self._root.iterfind("{*}sheets/{*}sheet"):
            name = sheet.attrib["name"]
            # The namespace of r:id differs between ordinary and strict OOXML.
            relationship = next((value for key, value in sheet.items() if key.endswith("}id")), "")
            part = parts.get(relationship)
            if part and not re.search("(chart|dialog|macro)sheets/", part):
                read_grid = partial(self._grid, name, part)
                visible = sheet.get("state", "visible") == "visible"
                yield Tab(name, read_grid, visible, partial(self._named_areas, name, part))

    def _named_areas(self, sheet: str, part: str) -> list[NamedArea]:
        return [*self._tables(part), *self._ranges.get(sheet, ())]

    def _tables(self, sheet_part: str) -> Iterator[NamedArea]:
        for part in self._archive.related(sheet_part, "table"):
            table = self._archive.xml(part)
            area = area_of(table.get("ref", ""))
            if area:
                yield NamedArea(
                    table.get("displayName") or table.get("name", ""),
                    area,
                    is_table=True,
                    header_rows=int(table.get("headerRowCount", 1)),
                    totals_rows=int(table.get("totalsRowCount", 0)),
                )

    @cached_property
    def _ranges(self) -> dict[str, list[NamedArea]]:
        """The named ranges of each sheet, without Excel's own, such as the print area."""
        ranges: dict[str, list[NamedArea]] = {}
        for element in self._root.iterfind("{*}definedNames/{*}definedName"):
            name = element.get("name", "")
            sheet, reference = split_sheet(element.text or "")
            area = area_of(reference)
            if area and not name.startswith("_xlnm."):
                ranges.setdefault(sheet, []).append(NamedArea(name, area))
        return ranges

    def _grid(self, name: str, part: str, find_header: FindHeader) -> Grid:
        label = sheet_label(self._source, name)
        data = self._archive.read(part)
        xml = SheetXml(data)
        error = None
        try:
            xml.check_size(label)
        except InputError as too_large:
            error = too_large
        values, longest_text = self._values.result()
        if longest_text * (len(data) // _SMALLEST_CELL) > MAX_UNPACKED_BYTES:
            sizes = list(map(len, _END_OF_STRING.split(self._archive.read(_STRINGS))))
            check_repeated_text(label, xml.shared_text_size(sizes))
        if error:
            top = calamine.open_workbook(self._archive, {part: xml.top()})
            return Grid(calamine.read_grid(top, name, label).columns, error=error)
        mended = xml.mended()
        if mended:
            values = calamine.open_workbook(self._archive, {part: mended})
        sums, hidden = xml.sums(list(self._tables(part))), xml.hidden_rows()
        merged, padded = xml.merged_areas(), xml.padded_cells(self._paddings)
        formulas = xml.formulas_without_result(self._uncalculated)
        del data, xml, mended  # The XML takes as much memory as the cells will.
        grid = calamine.read_grid(values, name, label, partial(self._negative_cells, part, label))
        grid.sums, grid.hidden_rows, grid.merged = sums, hidden, merged
        calamine.pad(grid, padded)
        grid.put_all([(row, column, NO_RESULT) for row, column in formulas])
        return grid

    def _negative_cells(self, part: str, label: str) -> list[tuple[int, int]]:
        xml = SheetXml(self._archive.read(part))
        xml.check_size(label)
        return xml.negative_cells()


def _paddings(archive: Archive) -> dict[int, Padding]:
    """The cell styles that pad with zeros, by their number."""
    if _STYLES not in archive:
        return {}
    styles = archive.xml(_STYLES)
    by_format = {
        number_format.attrib["numFmtId"]: padding_of(number_format.get("formatCode", ""))
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt[@numFmtId]")
    }
    by_style = {}
    for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        padding = by_format.get(style.get("numFmtId", ""))
        if padding:
            by_style[number] = padding
    return by_style


def _open_values(archive: Archive) -> tuple[CalamineWorkbook, int]:
    """The workbook in calamine, and a length that none of its shared strings exceeds."""
    longest = 0
    # calamine unpacks the strings without bound, and makes room for the count that they declare.
    if _STRINGS in archive:
        strings = archive.read(_STRINGS)
        count = re.search(rb"uniqueCount=.(\d+)", strings[:2000])
        if count and int(count[1]) > max(len(strings), 1_000_000):
            raise ValueError("it declares more text than it holds")
        longest = max(map(len, strings.split(b"</si>")))
        del strings
    return calamine.open_workbook(archive), longest
