"""OpenDocument spreadsheets, in one pass over `content.xml`.

calamine is not used: it tells neither hidden rows nor merged cells here, reads Excel's errors
as 0, and expands repeated cells before their number can be checked.
"""

import re
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from xml.parsers import expat

from crudsync.errors import InputError
from crudsync.model.sheets import Cell, Origin, sheet_label
from crudsync.sources.formats.book import (
    NO_RESULT,
    Book,
    NamedArea,
    Tab,
    doctype_error,
    error_cell,
    password_error,
)
from crudsync.sources.formats.file import File
from crudsync.sources.formats.grid_builder import GridBuilder, count_of
from crudsync.sources.formats.ods_styles import OFFICE, TABLE, TEXT, Styles
from crudsync.sources.formats.references import area_of, sums_above
from crudsync.sources.limits import MAX_COLUMNS

_MANIFEST = "META-INF/manifest.xml"
_CELLS = (f"{TABLE}table-cell", f"{TABLE}covered-table-cell")
_PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")
_SPACES = {f"{TEXT}s": " ", f"{TEXT}tab": "\t", f"{TEXT}line-break": "\n"}
_TYPE, _FORMULA, _STYLE = f"{OFFICE}value-type", f"{TABLE}formula", f"{TABLE}style-name"
_RESULTS = {f"{OFFICE}{kind}value" for kind in ("", "date-", "time-", "boolean-")}
_REPEATS = f"{TABLE}number-columns-repeated"
_ROW_SPAN, _COLUMN_SPAN = f"{TABLE}number-rows-spanned", f"{TABLE}number-columns-spanned"
_CALC_TYPE = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]?|Err:\d+")
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_RANGE = re.compile(r"\$?(?:'((?:[^']|'')+)'|([^.']+))\.([$\w]+)(?::.*\.([$\w]+))?")
_OWN_SHEET = re.compile(r"^\w*:?=|\[\.|(?<=:)\.|\]")
"""What makes SUM(B2:B4) into of:=SUM([.B2:.B4])."""
_MAX_SPACES = 32_767


def read(file: File) -> Book:
    """Read every sheet of an ods file."""
    source, archive = file.source, file.archive
    if _MANIFEST in archive and b"encryption-data" in archive.read(_MANIFEST):
        raise password_error(source.name)
    if "mimetype" in archive and b"spreadsheet" not in archive.read("mimetype"):
        raise InputError(f"{source.name} is an OpenDocument file, but not a spreadsheet.")
    content = _Content(file)
    for part in ("styles.xml", "content.xml"):
        if part in archive:
            parser = expat.ParserCreate(namespace_separator="}")
            parser.buffer_text = True
            parser.StartElementHandler = content.start
            parser.EndElementHandler = content.end
            parser.CharacterDataHandler = content.text
            parser.StartDoctypeDeclHandler = content.doctype
            for chunk in archive.chunks(part):
                parser.Parse(chunk)
            parser.Parse(b"", True)
    return Book(source, Origin.WORKBOOK, content.tabs)


class _Content:
    """Builds the tabs from the XML parser's events."""

    def __init__(self, file: File) -> None:
        self.tabs: list[Tab] = []
        self._source = file.source
        self._allowance = file.allowance
        self._styles = Styles()
        self._names: dict[str, list[NamedArea]] = {}
        self._table = GridBuilder("")
        self._row: Mapping[str, str] = {}
        self._cell: Mapping[str, str] | None = None
        self._pieces: list[str] = []
        """Of the cell's text, with a line break before each paragraph."""
        self._in_paragraph = False
        self._skipping = 0
        """How deep we are in a comment or a drawing, whose text is not the cell's."""

    def doctype(self, *declared: object) -> None:
        """Refuse a DOCTYPE."""
        raise doctype_error(self._source.name)

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle an opening tag."""
        if self._skipping:
            self._skipping += 1
        elif self._cell is not None:
            self._start_in_cell(tag, attributes)
        elif tag in _CELLS:
            self._cell, self._pieces = attributes, []
        elif tag == f"{TABLE}table-row":
            self._row = attributes
        elif tag == f"{TABLE}table-column":
            styles = self._table.column_styles
            repeats = min(count_of(attributes.get(_REPEATS, 1)), MAX_COLUMNS - len(styles))
            styles += [attributes.get(f"{TABLE}default-cell-style-name", "")] * repeats
        elif tag == f"{TABLE}table":
            name = attributes.get(f"{TABLE}name") or f"Sheet{len(self.tabs) + 1}"
            self._table = GridBuilder(sheet_label(self._source, name))
            visible = attributes.get(_STYLE) not in self._styles.hidden_tables
            self.tabs.append(
                Tab(name, self._table.grid, visible, lambda: self._names.get(name, ()))
            )
        elif tag in (f"{TABLE}named-range", f"{TABLE}database-range"):
            self._add_name(attributes)
        elif tag in (f"{TABLE}shapes", f"{TABLE}tracked-changes", f"{TABLE}dde-links"):
            self._skipping = 1
        else:
            self._styles.start(tag, attributes)

    def _add_name(self, attributes: Mapping[str, str]) -> None:
        name = attributes.get(f"{TABLE}name", "")
        address = attributes.get(f"{TABLE}cell-range-address")
        found = _RANGE.fullmatch(address or attributes.get(f"{TABLE}target-range-address", ""))
        if not found or name.startswith(("__Anonymous", "_xlnm.")):
            return
        area = area_of(f"{found[3]}:{found[4] or found[3]}")
        if area:
            sheet = found[2] or found[1].replace("''", "'")
            self._names.setdefault(sheet, []).append(NamedArea(name, area))

    def _start_in_cell(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._in_paragraph and tag in _PARAGRAPHS:
            self._in_paragraph = True
            self._pieces.append("\n")
        elif not self._in_paragraph or not tag.startswith(TEXT):
            self._skipping = 1
        elif tag in _SPACES:
            count = min(count_of(attributes.get(f"{TEXT}c", 1)), _MAX_SPACES)
            self._allowance.spend(count, is_whole=False)
            self._pieces.append(_SPACES[tag] * count)

    def text(self, text: str) -> None:
        """Handle the text between tags."""
        if self._in_paragraph and not self._skipping:
            self._pieces.append(text)
        elif self._cell is None:
            self._styles.text(text)

    def end(self, tag: str) -> None:
        """Handle a closing tag."""
        table = self._table
        if self._skipping:
            self._skipping -= 1
        elif tag in _PARAGRAPHS:
            self._in_paragraph = False
        elif tag in _CELLS and self._cell is not None:
            cell = self._cell
            if _ROW_SPAN in cell or _COLUMN_SPAN in cell:
                table.merge(count_of(cell.get(_ROW_SPAN, 1)), count_of(cell.get(_COLUMN_SPAN, 1)))
            if _FORMULA in cell:
                formula = _OWN_SHEET.sub("", cell[_FORMULA])
                if sums_above(formula, table.number, table.column):
                    table.sums.setdefault(table.number, table.column)
            table.add_cell(self._value(cell), count_of(cell.get(_REPEATS, 1)))
            self._cell = None
        elif tag == f"{TABLE}table-row":
            hidden = self._row.get(f"{TABLE}visibility", "visible") != "visible"
            table.end_row(count_of(self._row.get(f"{TABLE}number-rows-repeated", 1)), hidden)
        else:
            self._styles.end(tag)

    def _value(self, cell: Mapping[str, str]) -> Cell:
        kind, shown = cell.get(_TYPE), "".join(self._pieces)[1:]
        if "error" in (kind, cell.get(_CALC_TYPE)):
            return error_cell(shown)
        is_typed_text = kind in ("string", None) and _FORMULA not in cell
        if not is_typed_text and _ERROR.fullmatch(shown):
            return error_cell(shown)  # Excel stores an error as 0, and only its text tells.
        if (
            _FORMULA in cell
            and not self._pieces
            and kind != "string"
            and not cell.keys() & _RESULTS
        ):
            return NO_RESULT
        if kind == "float" and shown in ("TRUE", "FALSE"):
            return shown == "TRUE"  # As LibreOffice saves the booleans of an xlsx file.
        if kind in ("float", "percentage", "currency"):
            number = float(cell[f"{OFFICE}value"])
            padding = self._styles.padding(cell.get(_STYLE) or self._table.column_style())
            return padding.apply(number) if padding else number
        if kind == "date":
            return _date(cell[f"{OFFICE}date-value"])
        if kind == "time":
            return _time(cell[f"{OFFICE}time-value"])
        if kind == "boolean":
            return cell[f"{OFFICE}boolean-value"].lower() in ("true", "1")
        return cell.get(f"{OFFICE}string-value") or shown or None


def _date(text: str) -> Cell:
    try:
        if "T" in text:
            return datetime.fromisoformat(text)
        return date.fromisoformat(text)
    except ValueError:
        return text


def _time(text: str) -> Cell:
    """A time of day or, if it is negative or lasts a day or more, a duration."""
    parts = _DURATION.fullmatch(text)
    if not parts:
        return text
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[1:])
    length = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    if parts[1]:
        return -length
    if length.days:
        return length
    return (datetime.min + length).time()
