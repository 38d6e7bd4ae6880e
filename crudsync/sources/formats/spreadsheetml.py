"""SpreadsheetML, the XML workbooks of Excel 2003, which reporting tools still save as .xls."""

import io
import re
from datetime import datetime, time, timedelta
from typing import Any

from lxml import etree

from crudsync.model.sheets import FIRST_WORKBOOK_DATE, Cell, Origin, column_letters, sheet_label
from crudsync.sources.formats.book import (
    NO_RESULT,
    Book,
    NamedArea,
    Tab,
    doctype_error,
    early_date,
    error_cell,
)
from crudsync.sources.formats.file import File
from crudsync.sources.formats.grid_builder import GridBuilder, count_of
from crudsync.sources.formats.padding import DURATION_FORMAT, padding_of
from crudsync.sources.formats.references import area_of, split_sheet, sums_above
from crudsync.sources.limits import MAX_COLUMNS

_SS = "{urn:schemas-microsoft-com:office:spreadsheet}"
_CELL, _DATA, _TYPE = f"{_SS}Cell", f"{_SS}Data", f"{_SS}Type"
_TAGS = [_SS + tag for tag in ("Workbook", "Style", "NamedRange", "Worksheet", "Column", "Row")]
_R1C1 = re.compile(r"\bR(\[-?\d{1,9}\]|\d{0,9})C(\[-?\d{1,9}\]|\d{0,9})(?![\w(])")
_DAY_ZERO = datetime(1899, 12, 31)


def read(file: File) -> Book:
    """Read every sheet of a SpreadsheetML file."""
    workbook = _Workbook(file)
    events = etree.iterparse(
        io.BytesIO(file.data.lstrip()),  # Web applications often print a blank line first.
        events=("start", "end"),
        tag=_TAGS,
        resolve_entities=False,
        remove_comments=True,
    )
    for event, element in events:
        tag = element.tag.removeprefix(_SS)
        if event == "end":
            workbook.end(tag, element)
        elif tag == "Worksheet":
            workbook.start_sheet(element)
        elif tag == "Workbook" and element.getroottree().docinfo.doctype:
            raise doctype_error(file.source.name)
    return Book(file.source, Origin.WORKBOOK, workbook.tabs)


class _Workbook:
    """Builds the tabs from elements, each as it ends."""

    def __init__(self, file: File) -> None:
        self.tabs: list[Tab] = []
        self._source = file.source
        self._formats: dict[str, str] = {}
        self._names: dict[str, list[NamedArea]] = {}
        self._sheet = GridBuilder("")

    def start_sheet(self, element: Any) -> None:
        """Begin a tab."""
        name = _attributes(element).get("Name") or f"Sheet{len(self.tabs) + 1}"
        self._sheet = GridBuilder(sheet_label(self._source, name))
        self.tabs.append(Tab(name, self._sheet.grid, True, lambda: self._names.get(name, ())))

    def end(self, tag: str, element: Any) -> None:
        """Take in a whole element, and free it."""
        attributes = _attributes(element)
        if tag == "Row":
            self._add_row(element, attributes)
        elif tag == "Column":
            styles = self._sheet.column_styles
            first = min(count_of(attributes.get("Index", len(styles) + 1)) - 1, MAX_COLUMNS)
            styles += [""] * (first - len(styles))
            repeats = min(count_of(attributes.get("Span", 0)) + 1, MAX_COLUMNS - len(styles))
            styles += [attributes.get("StyleID", "")] * repeats
        elif tag == "Style":
            code = self._formats.get(attributes.get("Parent", ""), "")
            for number_format in element.iterfind(f"{_SS}NumberFormat"):
                code = _attributes(number_format).get("Format", code)
            self._formats[attributes.get("ID", "")] = code
        elif tag == "NamedRange":
            name = attributes.get("Name", "")
            sheet, reference = split_sheet(attributes.get("RefersTo", "").removeprefix("="))
            area = area_of(_as_a1(reference, 0, 0)) if _R1C1.match(reference) else None
            if area and not name.startswith(("Print_", "_FilterDatabase")):
                self._names.setdefault(sheet, []).append(NamedArea(name, area))
        elif tag == "Worksheet":
            state = element.findtext("{*}WorksheetOptions/{*}Visible") or ""
            self.tabs[-1].visible = "Hidden" not in state
        element.clear()

    def _add_row(self, row: Any, row_attributes: dict[str, str]) -> None:
        sheet = self._sheet
        sheet.number = _position(row_attributes, sheet.number)
        for cell in row.iterchildren(_CELL):
            attributes = _attributes(cell)
            sheet.column = _position(attributes, sheet.column)
            width = _count(attributes, "MergeAcross")
            if width > 1 or "MergeDown" in attributes:
                sheet.merge(_count(attributes, "MergeDown"), width)
            formula = attributes.get("Formula", "").removeprefix("=")
            place = (sheet.number, sheet.column)
            if formula and sums_above(_as_a1(formula, *place), *place):
                sheet.sums.setdefault(*place)
            style = attributes.get("StyleID") or row_attributes.get("StyleID")
            code = self._formats.get(style or sheet.column_style(), "")
            sheet.add_cell(_value(cell, code, bool(formula)), 1)
            sheet.column += width - 1
        is_flat = not float(row_attributes.get("Height", 1))
        sheet.end_row(1, is_flat or row_attributes.get("Hidden") in ("1", "true"))
        sheet.number += _count(row_attributes, "Span") - 1


def _attributes(element: Any) -> dict[str, str]:
    """Some programs leave out the namespace of an attribute."""
    return {name.removeprefix(_SS): value for name, value in element.items()}


def _position(attributes: dict[str, str], following: int) -> int:
    """Where a row or a cell stands: at its index, or else after the one before."""
    position = count_of(attributes.get("Index", following + 1)) - 1
    if position < following:
        raise ValueError("its rows or cells are out of order")
    return position


def _count(attributes: dict[str, str], name: str) -> int:
    """How many rows or columns something takes, given how many more than one."""
    return count_of(attributes.get(name, 0)) + 1


def _value(cell: Any, code: str, has_formula: bool) -> Cell:
    for data in cell:
        if data.tag == _DATA:
            break
    else:
        return NO_RESULT if has_formula else None
    kind = data.get(_TYPE) or data.get("Type")
    text: str = "".join(data.itertext()) if len(data) else data.text or ""
    if not text:
        return NO_RESULT if has_formula and kind != "String" else None
    if kind == "Error":
        return error_cell(text)
    if kind == "Boolean" and text.strip() in ("0", "1"):
        return text.strip() == "1"
    try:
        if kind == "Number":
            padding = padding_of(code)
            return padding.apply(float(text)) if padding else float(text)
        if kind == "DateTime":
            return _moment(datetime.fromisoformat(text.strip()), code)
    except ValueError:
        pass  # Its column will judge the text.
    return text


def _moment(moment: datetime, code: str) -> Cell:
    """Dates, times of day and durations are all stored as timestamps."""
    if moment.tzinfo:
        return moment
    is_early = moment.date() < FIRST_WORKBOOK_DATE
    if DURATION_FORMAT.search(code):
        # Excel counts a 29 February 1900.
        return moment - _DAY_ZERO + timedelta(days=0 if is_early else 1)
    if moment.date() == _DAY_ZERO.date():
        return moment.time()
    if is_early:
        return early_date(moment)
    return moment.date() if moment.time() == time() else moment


def _as_a1(formula: str, row: int, column: int) -> str:
    """A formula with R2C3 and R[-1]C written as C2 is. It stands at this row and column."""

    def number(text: str, own: int) -> int:
        if text.isdigit():
            return max(0, int(text) - 1)
        return max(0, own + int(text.strip("[]") or 0))

    def address(found: re.Match[str]) -> str:
        return f"{column_letters(number(found[2], column))}{number(found[1], row) + 1}"

    return _R1C1.sub(address, formula)
