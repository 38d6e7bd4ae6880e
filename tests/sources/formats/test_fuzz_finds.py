"""Small files that once took minutes, all the memory or all the stack."""

import struct

import pytest
from reading_files import (
    as_html,
    as_ods,
    as_spreadsheetml,
    as_xls,
    as_xlsb,
    as_xlsx,
    found,
    ods_row,
    parts_of,
    record,
    rewritten,
    sheet_of,
    wide,
    xlsb_row,
    zipped,
)

from crudsync.errors import InputError

MANY = 200_000


def xlsx_with(xml, before='<c r="C3"'):
    return rewritten(as_xlsx(), lambda sheet: sheet.replace(before, xml + before, 1))


def ods_with(attributes, text="a", rows=1):
    cell = f"<t:table-cell {attributes}><x:p>{text}</x:p></t:table-cell>"
    return as_ods(more=ods_row(["ADD", 3, cell.encode()]) * rows)


def xlsx_of_one_long_string():
    data = as_xlsx([["Action"]] + [["Bolt"]] * 3000)
    return rewritten(data, lambda xml: xml.replace("Bolt", "a" * 10**6), "xl/sharedStrings.xml")


def xlsb_of_one_long_string():
    cells = (record(7, struct.pack("<III", column, 0, 0)) for column in range(3000))
    parts = parts_of(as_xlsb(more=xlsb_row(3, []) + b"".join(cells)))
    strings = record(159, struct.pack("<II", 1, 1)) + record(19, b"\0" + wide("a" * 10**6))
    return zipped({**parts, "xl/sharedStrings.bin": strings + record(160)})


def xls_whose_folder_holds_itself():
    data = bytearray(as_xls())
    struct.pack_into("<I", data, data.index("Root Entry".encode("utf-16-le")) + 76, 0)
    return bytes(data)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (xlsx_of_one_long_string, "unpacks to 3,000 MB"),
        (xlsb_of_one_long_string, "unpacks to 3,000 MB"),
        (xls_whose_folder_holds_itself, "not a workbook"),
        (lambda: xlsx_with("<c " * MANY + "/>"), "no valid address"),
        (lambda: ods_with("", '<x:s x:c="32767"/>' * 100, rows=50), "unpacks to over 100 MB"),
        (lambda: ods_with(f't:number-columns-spanned="{"9" * 3000}"'), "impossible"),
        (lambda: ods_with('t:number-columns-repeated="-1"'), "impossible"),
        (
            lambda: as_spreadsheetml(more=f'<Row><Cell ss:Index="{"3" * 3000}"/></Row>'),
            "impossible",
        ),
        (lambda: as_html(more="<tr>" + "<td rowspan=65534 colspan=1000>" * 16), "the limit"),
    ],
)
def test_it_is_refused(write, cause):
    with pytest.raises(InputError, match=cause):
        found(write())


@pytest.mark.parametrize(
    "write",
    [
        lambda: xlsx_with('<c r="D1">' + "<f>SUM(D1:D2)</f>" * MANY + "<v>1</v></c>"),
        lambda: xlsx_with("<!--" + "<mergeCell " * MANY + "-->", before="<pageMargins"),
        lambda: as_html(more="<tr><td>" + "<p> </p>" * MANY),
    ],
)
def test_it_is_read(write):
    assert list(sheet_of(write()).rows) == [2, 3]
