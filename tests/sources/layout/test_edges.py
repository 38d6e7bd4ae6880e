"""Where a sheet's data starts and ends: what is passed over, what is refused, and what is data."""

import datetime as dt

import pytest
from reading_files import (
    as_csv,
    as_ods,
    as_parquet,
    as_xls,
    as_xlsb,
    as_xlsx,
    found,
    rows_of,
    sheet_of,
)

from crudsync.errors import InputError

GRIDS = [as_csv, as_xlsx, as_xls, as_xlsb, as_ods]
STOCK = {"items": ["code", "n", "town"]}.get
CLEAN = [["a", "1"], ["b", "2"]]


def read(data, **options):
    """The rows of a file's one sheet, and the notes."""
    (sheet,), notes = found(data, **{"columns_of": STOCK, "action": "add", **options})
    return rows_of(sheet), " ".join(notes)


def refusal(data, **options):
    with pytest.raises(InputError) as caught:
        read(data, **options)
    return str(caught.value)


@pytest.mark.parametrize("write", GRIDS)
@pytest.mark.parametrize("where", ["B3:C5", "$b$3:$c$5", "B2:C5"])
def test_a_range_keeps_the_addresses_of_its_cells(write, where):
    rows = [["code", "n", "x"], ["x"], ["x", "code", "n"], ["x", "a", "1"], ["", "b", "2"]]
    sheet = sheet_of(write([*rows, ["x", "y", "z"]]), range=where, action="add")
    assert (sheet.headers, rows_of(sheet), sheet.address(1, 1)) == (["code", "n"], CLEAN, "C5")


def test_a_range_may_start_far_down():
    assert read("x\n" * 1500 + "code;n\na;1\nb;2\n", range="A1501:", separator=";")[0] == CLEAN


def test_a_cell_that_spills_out_of_a_range_fails_its_row():
    sheet = sheet_of("code,n\na,1,,note\nb,2,5\n", range="A1:B3", action="add")
    assert list(sheet.problems) == [1]


@pytest.mark.parametrize("where", ["C1:A5", "A5:B2", ":", "A5", "Stock", "A0:", "Other!A1:", "Z9:"])
def test_a_range_that_means_nothing_is_refused(where):
    assert "--range" in refusal(as_xlsx(), range=where)


def with_table(book, sheet):
    columns = [{"header": "code", "total_string": "All"}, {"header": "n"}]
    sheet.add_table("A2:B5", {"name": "Stock", "total_row": True, "columns": columns})
    book.define_name("Top", "=items!$A$2:$B$3")


def test_an_excel_table_ends_above_its_totals():
    rows = [["Stock"], ["code", "n"], *CLEAN, ["All", 3]]
    data = as_xlsx(rows, with_table)
    for options in ({}, {"skip_last": 1}, {"skip_last": 0}, {"range": "stock"}):
        cells, notes = read(data, **options)
        assert (cells, "Passed over row 5" in notes) == (CLEAN, True)
    assert read(data, range="Top")[0] == CLEAN[:1]
    assert "It has: Stock, Top" in refusal(data, range="Stok")
    assert "--range Stock" in refusal(as_xlsx([*rows, [], ["c", 4]], with_table))


@pytest.mark.parametrize("write", GRIDS)
def test_headers_name_the_columns_of_a_file_without_any(write):
    sheet = sheet_of(write([["ADD", "a"], ["DELETE", "b"]]), headers="Action, id")
    assert (sheet.actions, sheet.headers, list(sheet.rows)) == (["add", "delete"], ["id"], [1, 2])


def test_headers_must_fit_the_file():
    assert "has those names" in refusal("Code,N\na,1\n", headers="code,n")
    assert "names 3 columns" in refusal("a,1\n", headers="code,n,town")
    assert "its own columns" in refusal(as_parquet(), headers="code,n")
    assert read("x,y\na,1\nb,2\n", headers=["code", "n"], range="A2:")[0] == CLEAN
    assert read(as_xlsx([["a", "1"]]), headers="code,n,town")[0] == [["a", "1", None]]


@pytest.mark.parametrize(
    "text",
    [
        "code,n\n----,-\na,1\nb,2\n\n(2 rows affected)\n",
        "code|n\n----+--\na|1\nb|2\n(2 rows)\n",
        "code,n\na,1\nb,2\n\n(2 row(s) affected)\n\nCompletion time: 2027-01-04T09:30:00.1+01:00\n",
        "code,n\na,1\nb,2\n\n2 rows selected.\n",
    ],
)
def test_what_a_client_prints_around_the_rows_is_passed_over(text):
    cells, notes = read(text)
    assert (cells, "Passed over row" in notes) == (CLEAN, True)


@pytest.mark.parametrize("write", [as_csv, as_xlsx])
@pytest.mark.parametrize(
    "footer",
    [
        "Total,3",
        "Grand Total:,99",
        "Summe,3",
        ",3",
        "Total stock,3",
        "Total,3||(3 rows affected)",
        "-----,---|Total,3",
        "Total,3||Average,1.5",
        "|Generated:,2027-01-04",
        "TRAILER,2",
        "TRL,000004",
        "EOF",
        "2 records",
        "*** End of report ***",
        "Source: the warehouse",
        "|Report run on 4 January 2027",
        "All prices exclude tax",
        "Total,3||Checked by,7",
        "|Printed by Jo|Page 1 of 1",
    ],
)
def test_a_footer_is_refused_until_it_is_skipped_or_called_data(write, footer):
    rows = [line.split(",") for line in footer.split("|")]
    count = sum(map(any, rows))
    data = write([["code", "n"], *CLEAN, *rows])
    assert f"--skip-last {count}" in refusal(data)
    assert read(data, skip_last=count)[0] == CLEAN
    assert len(read(data, skip_last=0)[0]) == 2 + count - ("affected" in footer)


@pytest.mark.parametrize(
    "text",
    [
        "code,n\na,1\nTotal,1\nb,2",
        "code,n,town\na,1,Hull\nb,2,York\nTotal,3,Paris",
        "code,n\nShell,1\nBP,2\nTotal Energies,7",
        "code,n\nTractor,10\nPlough,20\nTrailer,70",
        "code,n\na,1\nb,2\nc,3",
        "code,n\na,1\nb,2\n\nc,",
        "code,n\nAcme Ltd,1\nBolt and Sons,2\nNuts and Bolts Ltd,",
        "code\nShell\nTotal",
        "n,code\n1,Shell\n2,Total",
        'code,town\na,Hull\nb,"Up the\nhill"',
        "code,n\n-,-\nb,2",
        "code,n\na,1\n\nb,n/a\nc,3",
        "code,town\na,Hull\n\nb,York\nc,Bath",
        "code,n,,town,x\na,1,,Hull,\nb,2,,,",
    ],
)
def test_data_that_is_only_a_little_like_a_footer_is_read(text):
    cells, notes = read(text)
    assert (cells[-1][0], notes) == (text.replace("\nhill", "").split("\n")[-1].split(",")[0], "")


def test_a_row_with_an_action_of_its_own_is_meant_and_one_with_none_does_nothing():
    for last, action in (("ADD,Total,3", "add"), (",Total,3", None)):
        sheet = sheet_of(f"Action,id,name\nADD,a,1\nADD,b,2\n{last}\n")
        assert sheet.actions[-1] == action
    assert "--skip-last 1" in refusal("Action,code,n\nADD,a,1\nTotal,,1\n", action=None)


def test_a_footer_does_not_take_the_action_above_it():
    text = "Action,code,n\nADD,a,1\n,b,2\n,Total,3\n"
    assert "--skip-last 1" in refusal(text, action=None, fill_down="Action")
    assert sheet_of(text, fill_down="Action", skip_last=1).actions == ["add", "add"]


def test_a_merged_file_is_cut_only_under_the_rows_that_were_merged():
    text = "code,n,#File,#Row\na,1,x,2\nTotal,1,x,3\n"
    assert len(read(text)[0]) == len(read(text, skip_last=1, range="B1:B3")[0]) == 2
    assert "Leave out --range" in refusal(text, range="A1:B2")
    assert "--skip-last 1" in refusal(text + "Total,2,,\n")
    assert len(read(text + "Total,2,,\n", skip_last=2)[0]) == 2


def test_a_formula_that_sums_the_rows_above_is_refused_anywhere():
    rows = [["code", "n"], ["a", 1], ["b", 2], ["North"], ["c", 4]]
    data = as_xlsx(rows, lambda _, sheet: sheet.write_formula("B4", "=SUM(B2:B3)", None, 3))
    assert "formula in B4" in refusal(data)
    assert "formula in B4" in refusal(data, skip_last=1)
    assert len(read(data, skip_last=0)[0]) == 4


def test_skip_last_counts_what_a_person_sees():
    assert read("code,n\na,1\nb,2\n\n(2 rows)\n\n", skip_last=1)[0] == CLEAN
    assert "cut short" in refusal("code,n\na,1\n", skip_last=2)


def test_skipping_a_printed_line_does_not_vouch_for_the_total_above_it():
    assert "--skip-last 2" in refusal("code,n\na,1\nb,2\nTotal,3\n(3 rows)\n", skip_last=1)


def test_a_total_is_known_by_its_sum_or_by_being_all_that_a_file_has():
    assert "a total" in refusal("code,n,town\na,10,EUR\nb,20,EUR\nTotal,30,EUR\n")
    assert "--skip-last 1" in refusal("code,n\nTRAILER,0\n")


def test_a_second_table_of_text_is_known_by_its_capitals():
    assert "second table" in refusal("code,town\na,Hull\nb,York\n\nsite,city\nx,Bath\n")


def test_an_open_range_does_not_vouch_for_the_last_row():
    text = "code,n\na,1\nb,2\nTotal,3\n"
    assert "--skip-last" in refusal(text, range="A1:")
    assert len(read(text, range="A1:B4")[0]) == 3


@pytest.mark.parametrize("title", [[], [["Sites"]]])
def test_a_second_table_below_is_refused(title):
    data = as_xlsx([["code", "n"], *CLEAN, [], *title, ["site", "city"], ["x", "Hull"]])
    assert "--range A1:B3" in refusal(data)
    assert read(data, range="A1:B3")[0] == CLEAN


def test_a_second_table_beside_is_refused():
    data = as_xlsx([["code", "n", "", "site", "city"], ["a", "1", "", "x", "Hull"], ["b", "2"]])
    assert "--range A1:B or --range D1:E" in refusal(data)
    assert read(data, range="A1:B")[0] == CLEAN
    assert read(data, range="D1:E")[0] == [["x", "Hull"]]


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("a,1\nb,2\n", {"headers": "code,n"}),
        ("Stock,January\ncode,n\na,1\nb,2\n", {"range": "A2:"}),
        ("code,2027\na,1\nb,2\n", {"range": "A1:"}),
    ],
)
def test_a_new_table_needs_a_header_that_is_beyond_doubt(text, settled):
    new = {"table": "new", "create": True}
    assert f"--{next(iter(settled))}" in refusal(text, **new)
    assert read(text, **new, **settled)[0] == CLEAN


LEGEND = [["Action", "Meaning"], ["ADD", "a new row"], ["DELETE", "removes it"]]


@pytest.mark.parametrize("create", [False, True])
def test_a_legend_of_actions_is_passed_over(create):
    sheets, [note] = found(as_xlsx(others={"Help": LEGEND}), create=create)
    assert ([sheet.name for sheet in sheets], '--sheet "Help=TABLE"' in note) == (["items"], True)


def test_changes_on_a_tab_with_a_misspelled_name_are_not_passed_over():
    with pytest.raises(InputError, match=r'no table knids.*--sheet "items" leaves it out'):
        found(as_xlsx(others={"knids": [["Action", "id", "label"], ["ADD", 1, "Very small"]]}))
    rows = [["id", "name"], [1, "Bolt"]]
    with pytest.raises(InputError, match=r"no table items \(2\)"):
        found(as_xlsx(rows, others={"items (2)": rows}), action="add")


def test_fill_down_reads_merged_and_blank_cells():
    rows = [["code", "town"], ["a", "Hull"], ["b"], ["c"], ["d", "York"], ["e"]]
    data = as_xlsx(rows, lambda _, sheet: sheet.merge_range("B2:B3", "Hull"))
    assert [town for _, town in read(data, fill_down="Town")[0]] == ["Hull"] * 3 + ["York"] * 2


def dated(*cells):
    rows = [["code", "n"], *(["a", cell] for cell in cells)]
    return as_xlsx(rows, default_date_format="yyyy-mm-dd")


def test_dates_that_excel_swapped_are_refused_until_an_option_settles_them():
    data = dated(dt.date(2027, 3, 4), "13/04/2027", dt.datetime(2027, 9, 4, 8, 30))
    assert "--dates swapped reads B2 as 2027-04-03. --dates dmy" in refusal(data)
    assert "2027" not in refusal(data, mask="n")
    mended = [cell for _, cell in read(data, dates="swapped")[0]]
    assert mended == ["2027-04-03", "13/04/2027", "2027-04-09 08:30:00"]
    assert read(data, dates="dmy")[0][0][1] == dt.date(2027, 3, 4)


@pytest.mark.parametrize(
    "others",
    [[], ["2027-04-13"], ["13/04/2027", "05/04/2027"], ["13/04/2027", dt.date(2027, 4, 20)]],
)
def test_other_mixtures_of_dates_and_text_are_read(others):
    assert read(dated(dt.date(2027, 3, 4), *others))[0][0][1] == dt.date(2027, 3, 4)
