"""Separators, quotes, and what programs add to a text file."""

import csv
import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading_files import book_of, found, rows_of, sheet_of

from crudsync.blocks import BLOCK
from crudsync.errors import InputError
from crudsync.options import checked
from crudsync.sources.formats.text_rows import Dialect, split_rows
from crudsync.sources.layout.header import HeaderFinder


def read(text, **options):
    return rows_of(sheet_of(text, action="add", **options))


def grid_of(text, **options):
    book = book_of(text.encode(), **options)
    return book.grid(book.tabs[0], HeaderFinder(checked(options), ["id", "name"]).find_header)


@pytest.mark.parametrize("separator", ["~", "||", "|~|", " ", "::", "\x1f", "\u00a7", "\\", ", "])
def test_any_separator(separator):
    text = 'id$name\r\n1$a\r\n2$"b$\n""c"""\r\n3$\r\n'.replace("$", separator)
    rows = [["1", "a"], ["2", f'b{separator}\n"c"'], ["3", ""]]
    assert read(text, separator=separator, quote="double") == rows


@pytest.mark.parametrize("spelling", ["\t", "\\t", "tab", "TAB"])
def test_a_tab_can_be_spelled_out(spelling):
    assert read("id\tname\n1\ta,b\n", separator=spelling) == [["1", "a,b"]]


@pytest.mark.parametrize("separator", ["\n", '"'])
def test_what_cannot_be_a_separator(separator):
    with pytest.raises(InputError, match="--separator"):
        read("id\n1\n", separator=separator)


def test_part_of_a_separator_is_text():
    assert read('id||name\n"1"||a|b\n2||a|b\n', separator="||") == [["1", "a|b"], ["2", "a|b"]]


def test_backslashes():
    text = 'id,name\n1,"a\\"b\\\\"\n2,a\\,b\\\nc\n3,C:\\new\n4,\\N\n'
    cells = [row[1] for row in read(text, quote="backslash")]
    assert cells == ['a"b\\', "a,b\nc", "C:\\new", "\\N"]
    with pytest.raises(InputError, match="--quote backslash"):
        read(text)


@settings(max_examples=500, derandomize=True)
@given(st.text('a," \r\n\\', max_size=20), st.booleans())
def test_rows_are_split_as_csv_splits_them(text, padded):
    rows = split_rows("a", text, Dialect(",", padded=padded))
    try:
        lines = io.StringIO(text, newline="")
        expected = list(csv.reader(lines, strict=True, skipinitialspace=padded))
    except csv.Error:
        with pytest.raises(InputError):
            list(rows)
    else:
        assert list(rows) == expected


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('id\tname\n"big\t1\nb\t2\n12"\t3\n', "A2"),
        ('id,name\n0,a\n1,"big\r\n\r\n2,12"\n', "B3"),
        ('id,name\n"big,1\nb,2\nc,12"\n', "A2"),
        ('id,name\n1,"big\nb,2\n12",3\n', "B2"),
        ('id,name\n"big,1,\nb,2,\n12",3,\n', "A2"),
    ],
)
def test_a_stray_quote_must_not_swallow_rows(text, cell):
    with pytest.raises(InputError, match=f"{cell} .* --quote none.* --quote double"):
        read(text)
    assert len(read(text, quote="none")) == 3
    assert len(read(text, quote="double")) < 3


def test_a_short_row_does_not_hide_the_swallowed_ones():
    with pytest.raises(InputError, match="runs over 5 lines"):
        read('id,name\n"big,1\nb,2\nc\nd,4\n12",5\n')


@pytest.mark.parametrize(
    "cell", ["a\nb", "a,b\nc,d,e", "1 High St\nHull, UK", "a,b\nc,d", "a\n\nb\n"]
)
def test_a_real_line_break_loads(cell):
    assert read(f'id,name\n1,"{cell}"\n') == [["1", cell]]


def test_text_that_is_guarded_for_excel():
    text = 'id,name\n="007","=""008"""\n="1,5",=A1\n'
    assert read(text) == [["007", "008"], ["1,5", "=A1"]]
    assert read('id,name\n="007",a="b"\n') == [["007", 'a="b"']]
    assert read('id,name\n="007",a\n', quote="none") == [['="007"', "a"]]


@pytest.mark.parametrize("ending", ["\x1a", "\n\x1a", "\r\n\x1a\r\n", "\n" + "\x1a" * 50])
def test_ctrl_z(ending):
    grid = grid_of("id,name\n1,a" + ending)
    assert grid.columns == [["id", "1"], ["name", "a"]]
    assert "Ctrl-Z" in grid.notes[0]


@pytest.mark.parametrize("title", ["", "Stock\n", "w,x,y,z\n"])
def test_a_separator_at_the_end_of_every_row(title):
    sheet = sheet_of(f"{title}Action,id,name\nADD,1,a,\n\nADD,2,,\n")
    assert (rows_of(sheet), sheet.problems) == ([["1", "a"], ["2", ""]], {})


@pytest.mark.parametrize("rows", ["1,a,\n2,b\n", "1,a\n2,b,\n", "1,a,\n2,b,c\n", "1,a,,\n"])
def test_a_separator_at_the_end_of_some_rows_fails_them(rows):
    assert sheet_of(f"id,name\n{rows}", action="add").problems


def test_what_surrounds_the_rows_need_not_end_in_a_separator():
    assert grid_of("id,name\n--,----\n1,a,\n\n(1 rows affected)\n").notes
    assert grid_of("id,name\n1,a,\nTotal,1\n", skip_last=1).notes
    assert read("1;a;\n2;b;\n", headers="id,name") == [["1", "a"], ["2", "b"]]


def test_without_a_header_two_separators_may_fit():
    with pytest.raises(InputError, match=r"could be ',' or ';'.*--separator"):
        read("Bolt;1,5\nNut;2,5\n", headers="name,id")
    assert read("Bolt;1,5\nNut;2\n", headers="name,id") == [["Bolt", "1,5"], ["Nut", "2"]]


@pytest.mark.parametrize(
    "text",
    [
        " id | name \n----+------\n  1 | a, b\n(1 row)\n\n",
        "Changed, to shop; ok\nid  ;name  \n----;------\n   1;a, b  \n\n(1 rows affected)\n",
        "Stock, by site, 2027\nid\tname\n--\t----\n1\ta, b\n\n(1 rows affected)\n",
    ],
)
def test_the_output_of_psql_and_sqlcmd(text):
    rows = list(zip(*grid_of(text).columns))
    assert rows[rows.index(("id", "name")) + 2] == ("1", "a, b")


def test_a_value_that_psql_wrapped_is_refused():
    with pytest.raises(InputError, match=r"B3 .* psql --csv"):
        found(" id | name \n----+------\n  1 | a   +\n    | b\n(1 row)\n", action="add")
    assert grid_of(" id | name \n----+------\n  1 | C++\n").columns[1][2] == "C++"


def test_a_long_cell_far_down_is_read_with_the_limit_of_csv_untouched():
    long = "x" * 200_000
    rows = read("id,name\n" + "1,a\n" * (BLOCK + 5) + f'2,"{long}"\n3,b\n')
    assert rows == [["1", "a"]] * (BLOCK + 5) + [["2", long], ["3", "b"]]
    code = "import csv, crudsync.sources.formats.text; print(csv.field_size_limit())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "131072"
