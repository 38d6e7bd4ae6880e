"""The tables of a web page, which many web applications send as an .xls file.

As in Excel, they make one sheet, one under another. Every cell is the text that it shows.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree

from crudsync.errors import InputError
from crudsync.model.sheets import Origin
from crudsync.sources.formats.book import Book, Tab, doctype_error
from crudsync.sources.formats.file import File
from crudsync.sources.formats.grid_builder import GridBuilder
from crudsync.sources.formats.text import decode
from crudsync.sources.limits import check_extent

_CHARSET = re.compile(r"""<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.I)
_SPACES = re.compile(r"[ \t\r\n\f]+")
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_NOT_SHOWN = ("script", "style", "template")
_OWN_LINE = ("p", "div", "li")
_SAVE_AS_XLSX = "If Excel opens it, save it from there as xlsx."


def read(file: File) -> Book:
    """Read the tables of a web page as one sheet."""
    name, encoding = file.source.name, file.options.encoding
    file.allowance.check(len(file.data))
    if "<!ENTITY" in file.start:
        raise doctype_error(name)
    declared = _CHARSET.search(file.start)
    # A page whose declaration can be read as ASCII is not in UTF-16, whatever that says.
    if declared and encoding == "utf-8" and not declared[1].lower().startswith(("utf", "unicode")):
        encoding = declared[1]
    text = decode(name, file.data, encoding)
    page = _Page(name)
    parser = etree.HTMLParser(target=page, huge_tree=True, encoding="utf-8")
    etree.fromstring(text.encode(), parser)
    if not page.sheet.rows and not page.sheet.error:
        raise InputError(f"{name} is a web page (HTML) with no table in it.", _SAVE_AS_XLSX)
    # The parser closes what the page leaves open, and tells of nothing but its own limits.
    if (
        len(re.findall(r"</table\s*>", text, re.I)) < page.tables
        or parser.error_log.filter_from_fatals()
    ):
        raise ValueError("a table has no end")
    return Book(file.source, Origin.TEXT, [Tab(None, page.sheet.grid)])


@dataclass
class _Table:
    """A table that is being read."""

    spans: dict[int, int] = field(default_factory=dict)
    """For each column that a cell above reaches down into, the row where that ends."""
    row_is_hidden: bool = False
    row_has_table: bool = False


class _Page:
    """Builds the sheet from the parser's events."""

    def __init__(self, name: str) -> None:
        self.sheet = GridBuilder(name)
        self.tables = 0
        self._open: list[_Table] = []
        self._hidden = [False]
        """For each open element, whether it is out of sight."""
        self._cell: Mapping[str, str] | None = None
        self._lines: list[list[str]] = []
        self._skipping = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        """Handle an opening tag."""
        is_hidden = bool(attributes) and _is_hidden(attributes)
        self._hidden.append(is_hidden or self._hidden[-1])
        is_cell = tag in ("td", "th")
        in_cell = self._cell is not None and not is_cell and tag not in ("table", "tr")
        if self._skipping or tag in _NOT_SHOWN or (in_cell and is_hidden):
            self._skipping += 1
        elif tag == "table":
            self._start_table()
        elif not self._open:
            return
        elif tag == "tr":
            self._end_cell()
            if self.sheet.column:  # The row before was left open.
                self._end_row()
            self._open[-1].row_is_hidden = self._hidden[-1]
        elif is_cell:
            self._end_cell()
            self._cell, self._lines = attributes, [[]]
        elif in_cell and tag == "br":
            self._lines.append([])
        elif in_cell and tag in _OWN_LINE:
            self._end_line()

    def data(self, text: str) -> None:
        """Handle the text between tags."""
        if self._cell is not None and not self._skipping:
            self._lines[-1].append(text)

    def end(self, tag: str) -> None:
        """Handle a closing tag."""
        self._hidden.pop()
        if self._skipping:
            self._skipping -= 1
        elif not self._open:
            return
        elif tag in ("td", "th"):
            self._end_cell()
        elif tag == "tr":
            self._end_row()
        elif tag == "table":
            if self.sheet.column:
                self._end_row()
            self._open.pop()
            self.sheet.number = len(self.sheet.rows) + bool(self.sheet.rows)  # A blank row follows.
        elif tag in _OWN_LINE and self._cell is not None:
            self._end_line()

    def close(self) -> None:
        """Handle the end of the page. lxml requires this."""

    def _start_table(self) -> None:
        """A table may lie in a row of another, if that row is only there to position it."""
        if self._open:
            self._open[-1].row_has_table = True
            self._end_cell()
            if self.sheet.row:
                raise self._nested_error()
            self.sheet.column = 0
        self._open.append(_Table())
        self.tables += 1

    def _end_line(self) -> None:
        """Begin a new line in the cell, unless this one shows nothing yet."""
        if not _shown(self._lines[-1]):
            self._lines.pop()
        self._lines.append([])

    def _end_cell(self) -> None:
        if self._cell is None:
            return
        sheet, table, cell = self.sheet, self._open[-1], self._cell
        self._cell = None
        text = "\n".join(map(_shown, self._lines)).strip("\n")
        if table.row_has_table and text.strip():
            raise self._nested_error()
        while table.spans.get(sheet.column, 0) > sheet.number:
            sheet.column += 1
        height = width = 1
        if cell:
            height, width = _span(cell, "rowspan", 65_534), _span(cell, "colspan", 1000)
        if height > 1:
            check_extent(sheet.label, sheet.number + height, sheet.column + width)
            columns = range(sheet.column, sheet.column + width)
            table.spans |= dict.fromkeys(columns, sheet.number + height)
        # Excel also spans the empty cells that a long text runs into, and says so.
        if height * width > 1 and "mso-ignore:colspan" not in cell.get("style", ""):
            sheet.merge(height, width)
        sheet.add_cell(text if text.strip() else None, 1)
        sheet.column += width - 1

    def _end_row(self) -> None:
        self._end_cell()
        table = self._open[-1]
        self.sheet.end_row(int(not table.row_has_table), table.row_is_hidden)
        table.row_has_table = False

    def _nested_error(self) -> InputError:
        row = self.sheet.number + 1
        return InputError(f"{self.sheet.label} has a table inside row {row}.", _SAVE_AS_XLSX)


def _is_hidden(attributes: Mapping[str, str]) -> bool:
    return "hidden" in attributes or bool(_HIDDEN.search(attributes.get("style", "")))


def _shown(pieces: list[str]) -> str:
    """A line as a browser shows it. A page writes &nbsp; for a space that must stay."""
    return _SPACES.sub(" ", "".join(pieces)).strip(" ").replace("\xa0", " ")


def _span(cell: Mapping[str, str], name: str, most: int) -> int:
    """A rowspan or a colspan, within the bounds that HTML sets."""
    digits = re.match(r"\s*([0-9]{1,9})", cell.get(name, ""))
    return min(max(int(digits[1]), 1), most) if digits else 1
