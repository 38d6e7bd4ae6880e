"""Damaged, foreign and oversized files end in a message that names the cause."""

import random
import re

import pyarrow as pa
import pytest
from reading_files import (
    ROWS,
    WRITERS,
    as_avro,
    as_ods,
    as_parquet,
    as_xls,
    as_xlsb,
    as_xlsx,
    found,
    ods_row,
    parquet_of,
    parts_of,
    rewritten,
    sheet_of,
    xlsb_row,
    zipped,
)

from crudsync.errors import InputError
from crudsync.sources import limits


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\n ,\n", "is empty"),
        (b"\xef\xbb\xbf\n<html><p>Log in", "web page"),
        (b'<?xml version="1.0"?><Workbook>', "is XML"),
        (b"%PDF-1.7", "PDF"),
        (zipped({"word/document.xml": "", "[Content_Types].xml": ""}), "not a workbook"),
        (zipped({"content.xml": "", "META-INF/manifest.xml": "<encryption-data>"}), "password"),
        (
            as_xls().replace("Workbook".encode("utf-16-le"), "Document".encode("utf-16-le")),
            "not a workbook",
        ),
        *[(write()[:-30], "cut short") for write in (as_xlsx, as_ods, as_parquet, as_avro)],
        (as_xls()[:1000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        found(data)


def test_an_address_of_thousands_of_letters():
    data = rewritten(as_xlsx(), lambda xml: xml.replace('r="B2"', f'r="{"B" * 3000}2"'))
    with pytest.raises(InputError, match="no valid address"):
        found(data)


def far_cell(_, sheet):
    sheet.write("CQ1048576", "x")


@pytest.mark.parametrize(
    "data",
    [
        as_xlsx(then=far_cell),
        rewritten(as_xlsx(), lambda xml: xml.replace('r="B2"', 'r="CQ1048576"')),
        rewritten(as_xlsx(then=far_cell), lambda xml: re.sub(r' r="[A-C]\d"', "", xml)),
        as_xlsb(more=xlsb_row(1_048_575, ["x"], first=94)),
        as_xls(then=lambda _, sheet: sheet.write(65_535, 255, "x")),
        as_ods(more=ods_row([], 't:number-rows-repeated="1048000"') + ods_row(["x"] * 95)),
        b"Action,id\n" + b"ADD,1\n" * 2000 + b"," * 10_000 + b"x\n",
    ],
    ids=["xlsx", "out of order", "few addresses", "xlsb", "xls", "ods", "csv"],
)
def test_a_stray_far_cell_is_refused(data):
    with pytest.raises(InputError, match="stray cell"):
        found(data)


def test_an_error_in_an_unwanted_sheet_does_not_count():
    data = as_xlsx(
        others={"Notes": [["Hello"]]}, then=lambda book, _: far_cell(book, book.worksheets()[1])
    )
    assert sheet_of(data).name == "items"
    damaged = rewritten(data, lambda xml: xml[:-200], "xl/worksheets/sheet2.xml")
    assert sheet_of(damaged, sheet="items").name == "items"


def test_the_last_row_of_a_sheet_can_be_used():
    data = as_xlsx(then=lambda _, sheet: sheet.write_row("A1048576", ["ADD", 3]))
    assert list(sheet_of(data).rows) == [2, 3, 1_048_576]


@pytest.mark.parametrize("write", WRITERS)
def test_too_many_cells(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 8)
    with pytest.raises(InputError, match="more than 8 cells"):
        found(write(ROWS))


def test_a_file_that_unpacks_to_too_much(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to 10 MB"):
        found(rewritten(as_xlsx(), lambda xml: xml + " " * 10_000_000))


def test_repeated_parquet_text_counts_at_its_whole_size():
    text = pa.DictionaryArray.from_arrays([0] * 30_000, ["x" * 100_000])
    with pytest.raises(InputError, match="unpacks to 3,000 MB"):
        found(parquet_of({"name": text}, store_schema=False))


def mutated(data, chance):
    """The file with one random change. In a zip, that is usually inside one of its parts."""
    if data.startswith(b"PK") and chance.random() < 0.9:
        parts = parts_of(data)
        name = chance.choice([name for name in parts if re.search("sheet|book|Str|sty|cont", name)])
        return zipped({**parts, name: mutated(parts[name], chance)})
    start = chance.randrange(len(data))
    change = chance.choice([b"", b"99999999", b"\xff\xff\xff\x7f", chance.randbytes(1)])
    removed = chance.choice([0, len(change), 5, len(data)])
    return data[:start] + change + data[start + removed :]


@pytest.mark.parametrize("write", [*WRITERS, lambda: random.Random(0).randbytes(64)])
def test_any_bytes_end_in_a_result_or_a_clear_error(write, capfd):
    chance, data = random.Random(1), write()
    for _ in range(150):
        try:
            sheets, _ = found(mutated(data, chance))
        except InputError as error:
            message = error.message
        else:
            assert all(len(cells) == len(sheet.rows) for sheet in sheets for cells in sheet.cells)
            continue
        assert "items.dat" in message
    assert capfd.readouterr() == ("", "")
