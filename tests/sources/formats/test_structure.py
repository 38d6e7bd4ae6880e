"""Excel tables, named ranges and totals, and workbooks that are put together unusually."""

import re
import struct

import pytest
import xlwt
from reading_files import (
    ROWS,
    as_ods,
    as_xls,
    as_xlsb,
    as_xlsx,
    book_of,
    found,
    parts_of,
    record,
    rewritten,
    rows_of,
    sheet_of,
    wide,
    xlsb_row,
    zipped,
)

from crudsync.errors import InputError
from crudsync.sources.formats.book import Area, NamedArea

CELLS = [[1, "Bolt"], [2, "Nut"]]


def names_of(data):
    book = book_of(data)
    return {tab.name: list(book.named_areas(tab)) for tab in book.tabs}


def sums_of(data):
    book = book_of(data)
    return book.grid(book.tabs[0]).sums


def with_table(book, sheet):
    columns = [{"header": name, "total_function": "sum"} for name in ROWS[0]]
    sheet.add_table("A1:C4", {"name": "Stock", "total_row": True, "columns": columns})


def test_the_tables_and_named_ranges_of_xlsx():
    def then(book, sheet):
        with_table(book, sheet)
        sheet.print_area("A1:C3")
        book.define_name("Top", "='Jo''s list'!$B$2:$C$9")
        book.define_name("Whole", "=items!$A:$B")
        book.define_name("Two", "=items!$A$1,items!$B$2")
        book.define_name("Rate", "=0.2")

    assert names_of(as_xlsx(then=then, others={"Jo's list": []})) == {
        "items": [
            NamedArea("Stock", Area(0, 0, 3, 2), True, 1, 1),
            NamedArea("Whole", Area(0, 0, 1_048_575, 1)),
        ],
        "Jo's list": [NamedArea("Top", Area(1, 1, 8, 2))],
    }


def test_the_tables_and_named_ranges_of_xlsb():
    parts = parts_of(as_xlsb())
    name = bytes(9) + wide("Top") + struct.pack("<IBHIIHH", 15, 0x3B, 0, 1, 8, 1, 2) + bytes(8)
    names = record(357) + record(362, struct.pack("<IIii", 1, 0, 0, 0)) + record(39, name)
    parts["xl/workbook.bin"] = parts["xl/workbook.bin"].replace(record(144), record(144) + names)
    parts["xl/worksheets/_rels/sheet1.bin.rels"] = '<R><R Type="a/table" Target="../t.bin"/></R>'
    table = struct.pack("<8I32x", 0, 3, 0, 2, 0, 1, 1, 1) + wide("Table1") + wide("Stock")
    parts["xl/t.bin"] = record(343, table)
    assert names_of(zipped(parts))["items"] == [
        NamedArea("Stock", Area(0, 0, 3, 2), True, 1, 1),
        NamedArea("Top", Area(1, 1, 8, 2)),
    ]


def test_the_named_ranges_of_ods():
    names = (
        '<t:named-range t:name="Top" t:cell-range-address="$items.$B$2:.$C$9"/>'
        "<t:database-range t:name=\"Stock\" t:target-range-address=\"'items'.A1:'items'.C3\"/>"
    )
    assert names_of(as_ods(tables=names))["items"] == [
        NamedArea("Top", Area(1, 1, 8, 2)),
        NamedArea("Stock", Area(0, 0, 2, 2)),
    ]


TOTALS = ["SUM(B2:B3)", "SUM($B$2:B3)", "SUBTOTAL(9,B2:B3)", "ROUND(SUM(B2:B3),2)"]
OTHERS = ["SUM(C2:C3)", "SUM(C4:D4)", "SUM(B5:B6)", "B3+C4", "MAX(B2:B3)+1", "SUM(A2:C3)"]


@pytest.mark.parametrize(
    ("formula", "is_total"),
    [
        *[(formula, True) for formula in (*TOTALS, "B2+B3", "SUM(B2,B3)", "AGGREGATE(9,6,B2:B3)")],
        *[(formula, False) for formula in (*OTHERS, "SUM(Other!B2:B3)", "B3+1", "B2+B5")],
    ],
)
def test_a_formula_that_sums_the_rows_above(formula, is_total):
    expected = {3: 1} if is_total else {}
    assert sums_of(as_xlsx(then=lambda _, sheet: sheet.write_formula("B4", formula))) == expected
    spelled = re.sub(r"(\w+!)?(\$?[A-D]\$?\d)(:B3|:[A-D]\d)?", r"[\1.\2\3]", formula)
    spelled = spelled.replace(":", ":.").replace(",", ";").replace("!", "")
    cell = f'<t:table-cell t:formula="of:={spelled}" o:value-type="float" o:value="3"/>'
    assert sums_of(as_ods([*ROWS, ["Total", cell.encode()]])) == expected


@pytest.mark.parametrize("formula", [*TOTALS, *OTHERS])
def test_a_sum_in_xls(formula):
    data = as_xls(then=lambda _, sheet: sheet.write(3, 1, xlwt.Formula(formula)))
    assert sums_of(data) == ({3: 1} if formula in TOTALS else {})


def test_a_sum_in_xlsb():
    def total(tokens, after=b""):
        cell = struct.pack("<IIdHI", 1, 0, 3, 0, len(tokens)) + tokens + bytes(4)
        return sums_of(as_xlsb(more=xlsb_row(3, ["Total"]) + record(9, cell) + after))

    assert total(struct.pack("<BIIHH", 0x25, 1, 2, 0xC001, 0xC001) + b"\x19\x10\0\0") == {3: 1}
    assert total(struct.pack("<BIIHH", 0x25, 1, 2, 0xC002, 0xC002) + b"\x19\x10\0\0") == {}
    shared = struct.pack("<5IBiiHH", 3, 3, 1, 2, 17, 0x2D, -2, -1, 0xC000, 0xC000) + b"\x19\x10\0\0"
    assert total(b"\x01\x03\0\0\0", record(427, shared + bytes(4))) == {3: 1}


def test_a_sum_of_a_table_and_a_sum_that_was_copied():
    def then(book, sheet):
        with_table(book, sheet)
        sheet.write_formula("B6", "SUM(Stock[id])")
        sheet.write_formula("E2", "SUM(Stock[id])")
        sheet.write_formula("B8", "SUM(B6:B7)")
        sheet.write_formula("B9", "COPY")

    def shared(xml):
        xml = xml.replace("<f>SUM(B6", '<f t="shared" ref="B8:B9" si="0">SUM(B6')
        return xml.replace("<f>COPY</f>", '<f t="shared" si="0"/>')

    assert sums_of(rewritten(as_xlsx(then=then), shared)) == {3: 0, 5: 1, 7: 1, 8: 1}


@pytest.mark.parametrize("write", [as_xlsx, as_xlsb])
@pytest.mark.parametrize("folder", ["", "book/"])
def test_parts_outside_the_usual_folder(write, folder):
    def moved(text):
        return text.replace(b"xl/", folder.encode()).replace(b"worksheets/", b"")

    parts = {
        moved(name.encode()).decode(): moved(content) if name.endswith("rels") else content
        for name, content in parts_of(write()).items()
    }
    assert rows_of(sheet_of(zipped(parts))) == CELLS


def test_cells_that_have_a_number_for_an_address():
    def numbered(numbers):
        def change(xml):
            return re.sub(r'<c r="([ABC])\d"', lambda c: f'<c r="{numbers[ord(c[1]) - 65]}"', xml)

        return rewritten(as_xlsx(), change)

    assert rows_of(sheet_of(numbered("012"))) == rows_of(sheet_of(numbered("123"))) == CELLS
    with pytest.raises(InputError, match="no valid address"):
        found(numbered("015"))


def test_an_xls_file_whose_header_miscounts_its_small_sectors():
    data = bytearray(as_xls())
    root = data.index("Root Entry".encode("utf-16-le"))
    # xlwt writes no small streams. Give the root one, in a spare sector that the table ends at.
    spare, table = len(data) // 512 - 1, 512 + 512 * struct.unpack_from("<I", data, 76)[0]
    data += bytes(512)
    struct.pack_into("<i", data, table + 4 * spare, -2)
    struct.pack_into("<II", data, root + 116, spare, 64)
    struct.pack_into("<I", data, 64, 17)
    assert rows_of(sheet_of(bytes(data))) == CELLS
