"""SpreadsheetML and web pages, as reporting tools save them under the name .xls."""

from datetime import date, datetime, time, timedelta

import pytest
from reading_files import ROWS, as_html, as_spreadsheetml, book_of, found, rows_of, sheet_of

from crudsync.errors import InputError
from crudsync.model.sheets import PaddedNumber
from crudsync.sources.formats.book import NO_RESULT, Area, NamedArea, early_date, error_cell


def grid_of(data):
    book = book_of(data)
    return book.grid(book.tabs[0])


@pytest.mark.parametrize(
    ("attributes", "kind", "text", "cell"),
    [
        ("", "String", " a&#10;<B>b</B><!-- c -->d", " a\nbd"),
        ("", "String", "007", "007"),
        ("", "Number", "n/a", "n/a"),
        ('ss:StyleID="zeros"', "Number", "12", PaddedNumber(12, "00012")),
        ("", "Boolean", "0", False),
        ("", "Error", "#N/A", error_cell("#N/A")),
        ("", "DateTime", "2027-01-04T00:00:00.000", date(2027, 1, 4)),
        ("", "DateTime", "2027-01-04T10:30:00.000", datetime(2027, 1, 4, 10, 30)),
        ("", "DateTime", "1899-12-31T10:30:00.000", time(10, 30)),
        ("", "DateTime", "1900-01-02T00:00:00.000", early_date(datetime(1900, 1, 2))),
        ('ss:StyleID="hours"', "DateTime", "1900-01-01T06:00:00.000", timedelta(hours=30)),
        ('ss:Formula="=RC[-1]"', "Number", "", NO_RESULT),
    ],
)
def test_spreadsheetml_cells(attributes, kind, text, cell):
    comment = "<Comment><Data>note</Data></Comment>"
    xml = f'<Cell ss:Index="3" {attributes}>{comment}<Data ss:Type="{kind}">{text}</Data></Cell>'
    assert grid_of(as_spreadsheetml(more=f"<Row>{xml}</Row>")).columns[2][3] == cell


def test_spreadsheetml_structure():
    row = (
        '<Row ss:Index="6" ss:Hidden="1"><Cell ss:MergeAcross="1"/>'
        '<Cell ss:Formula="=SUM(R[-4]C:R[-1]C)"><Data ss:Type="Number">3</Data></Cell></Row>'
    )
    hidden = (
        '<Worksheet ss:Name="old"><WorksheetOptions xmlns="urn:schemas-microsoft-com:office:excel">'
        "<Visible>SheetHidden</Visible></WorksheetOptions></Worksheet>"
    )
    book = book_of(b"\r\n" + as_spreadsheetml(more=row, after=hidden))
    grid = book.grid(book.tabs[0])
    assert (grid.hidden_rows, grid.merged, grid.sums) == ({5}, [Area(5, 0, 5, 1)], {5: 2})
    assert [(tab.name, tab.visible) for tab in book.tabs] == [("items", True), ("old", False)]
    assert book.named_areas(book.tabs[0]) == [NamedArea("Top", Area(0, 0, 1, 2))]


@pytest.mark.parametrize("write", [as_spreadsheetml, as_html])
def test_markup_in_utf_16_and_cut_short(write):
    data = write([ROWS[0], ["ADD", "1", "Zoë"]])
    assert rows_of(sheet_of(data.decode().encode("utf-16"))) == [["1", "Zoë"]]
    with pytest.raises(InputError, match="cut short"):
        found(data[: data.index(b"Zo") + 2])


@pytest.mark.parametrize(
    ("html", "cell"),
    [
        ("\n  007\n", "007"),
        ("<b>a</b>\n <i>b</i>c", "a bc"),
        ("a<br>b<p>c</p><p>d</p>e", "a\nb\nc\nd\ne"),
        ("a&nbsp; b &amp; &euro;", "a  b & \u20ac"),
        ("&nbsp;", None),
        ('<span style="display: none">9</span>a<script>b</script><!-- c -->', "a"),
        ("<font>" * 3000 + "a", "a"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_cell_of_a_page_is_what_it_shows(html, cell):
    grid = grid_of(as_html(more=f"<tr><td>ADD<td>3<td>{html}</td><tr><td>ADD<td>4<td>z"))
    assert list(grid.columns[2][3:]) == [cell, "z"]


def test_spans_and_hidden_rows_of_a_page():
    more = '<tr><td rowspan=2>ADD<td colspan=2>x<tr style="display:none"><td>4<td>y'
    grid = grid_of(as_html(more=more))
    assert list(zip(*grid.columns))[3:] == [("ADD", "x", None), (None, "4", "y")]
    assert (grid.merged, grid.hidden_rows) == ([Area(3, 0, 4, 0), Area(3, 1, 3, 2)], {4})


def test_the_tables_of_a_page_make_one_sheet():
    table = "<table><tr><th>Action<th>id<tr><td>ADD<td>1</table>"
    sheet = sheet_of(f"<table><tr><td>Stock<tr><td><td>{table}</table>")
    assert (sheet.table, rows_of(sheet)) == ("items", [["1"]])
    with pytest.raises(InputError, match="table inside row 4"):
        found(as_html(more=f"<tr><td>ADD<td>{table}"))


def test_a_page_is_read_in_the_encoding_that_it_declares():
    page = "<table><tr><td>Action<td>name<tr><td>ADD<td>Zoë</table>"
    declared = '<meta http-equiv=Content-Type content="text/html; charset=windows-1252">'
    assert rows_of(sheet_of((declared + page).encode("cp1252"))) == [["Zoë"]]
    with pytest.raises(InputError, match="--encoding"):
        found(page.encode("cp1252"))
