"""The options for untidy files, from the file to the table and back through a report."""

import datetime as dt

import openpyxl
import pytest
from cli_support import crudsync as command
from harness import edit, outcomes

import crudsync
from crudsync.errors import InputError

sqlite = pytest.mark.only("sqlite")

UNTIDY = " a ,1,03.04.27,Hull|b,0,-,|c,oops,05.04.27,|Total,1,,"
OPTIONS = {
    "headers": "code,n,due,town",
    "skip_last": 1,
    "trim": True,
    "fill_down": "town",
    "value": ["n:1=0", "n:0=1"],
    "dates": "dd.mm.yy",
    "null_word": ["-", "?"],
}
TIDY = [("a", 0, "2027-04-03", "Hull"), ("b", 1, None, "Hull"), ("c", 5, "2027-04-05", "Hull")]


@pytest.fixture
def t(db):
    db.sql("CREATE TABLE t (code STRING NOT NULL PRIMARY KEY, n integer, due date, town STRING)")
    return db


@sqlite
@pytest.mark.parametrize("again", [OPTIONS, {}], ids=["same options", "none"])
@pytest.mark.parametrize("keep_going", [False, True])
def test_a_report_can_be_sent_back(t, again, keep_going):
    report = t.folder / "report.xlsx"
    first = t.apply(UNTIDY, "t", action="add", report=report, keep_going=keep_going, **OPTIONS)
    assert "Two-digit years were read as 1950 to 2049." in first.notes
    assert openpyxl.load_workbook(report).worksheets[0]["F4"].value.startswith("B4: ")
    assert t.apply(edit(report, B4="5"), action="add", **again).ok
    assert t.rows("t") == TIDY


@sqlite
@pytest.mark.parametrize("again", [{"range": "B3:C", "dates": "swapped"}, {}])
def test_a_report_is_neither_cut_nor_swapped_twice(t, again):
    rows = [["x"], [], [1, "code", "due"], [2, "a", dt.date(2027, 3, 4)], [3, "b", "13/04/2027"]]
    report = t.folder / "report.xlsx"
    options = {"range": "B3:C", "dates": "swapped", "report": report}
    assert t.apply(t.workbook(t=rows), action="add", dry_run=True, **options).ok
    assert t.apply(report, action="add", **again).ok
    assert t.rows("t", "due") == [("2027-04-03",), ("2027-04-13",)]


@sqlite
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_merged_file_has_the_tidy_rows(t, suffix):
    out = t.folder / f"all.{suffix}"
    notes = crudsync.merge(t.csv(UNTIDY.replace("oops", "5")), out, table="t", **OPTIONS).notes
    assert 'Apply the result with --null-word "-" --null-word "?" too.' in notes
    assert t.apply(out, "t", action="add", dates="dd.mm.yy", null_word="-", skip_last=1).ok
    assert t.rows("t") == TIDY


@sqlite
def test_a_job_file_takes_the_options(t):
    t.csv(UNTIDY.replace("oops", "5"), "t.csv")
    lines = [f"{name} = {value!r}".replace("True", "true") for name, value in OPTIONS.items()]
    job = t.folder / "job.toml"
    job.write_text("\n".join(["source = 't.csv'", "db = 'test.db'", "action = 'add'", *lines]))
    assert command("apply", "--job", job).returncode == 0
    assert t.rows("t") == TIDY


@sqlite
def test_an_option_that_changes_the_values_makes_a_file_new(t):
    file = t.csv("code,n|a,1")
    for value, outcome in [(None, "applied"), (None, "skipped"), ({"n": {1: 2}}, "applied")]:
        assert outcomes(t.apply(file, "t", action="upsert", value=value)) == [outcome]


@sqlite
@pytest.mark.parametrize("option", [{"value": "m:1=2"}, {"fill_down": "m"}])
def test_an_option_for_a_column_that_no_sheet_has_is_refused(t, option):
    with pytest.raises(InputError, match="No sheet has a column m"):
        t.apply("code,n|a,1", "t", action="add", **option)


@sqlite
def test_only_the_edited_cells_of_an_export_are_mended(t):
    t.sql("INSERT INTO t VALUES (' a', NULL, NULL, ' Hull'), ('b', 1, NULL, 'x')")
    crudsync.export("t", t.url, path := t.folder / "t.xlsx")
    assert t.apply(edit(path, A2="EDIT", A3="EDIT", E3=" York "), trim=True, value="n:=9").ok
    assert t.rows("t") == [(" a", None, None, " Hull"), ("b", 1, None, "York")]


def test_a_sheet_of_keys_takes_its_change_from_set(db):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, gone integer, since MOMENT)")
    db.sql("INSERT INTO t VALUES (1, 0, NULL), (2, 1, NULL), (3, 0, NULL)")
    result = db.apply("id|1|2", "t", action="edit", set={"gone": 1, "since": "{now}"})
    assert outcomes(result) == ["applied", "skipped"]
    assert db.apply("id|3", "t", action="edit", set={"since": "{now}"}).ok
    assert [(gone, bool(since)) for _, gone, since in db.rows("t")] == [(1, 1), (1, 0), (0, 1)]
    assert db.undo(result.run).ok
    assert db.rows("t")[0] == (1, 0, None)


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_new_table_fits_every_file_under_per_file(db, dry_run):
    db.csv("code,n|1,1", "in/a.csv")
    db.csv("code,,n|5,x,5", "in/b.csv")
    db.csv("code,n,town|007,2.5,Hull", "in/c.csv")
    options = {"action": "add", "create": True, "per_file": True, "dry_run": dry_run}
    result = db.apply(db.folder / "in", "t", **options)
    assert [bool(file.error) for file in result.files] == [False, True, False]
    if not dry_run:
        assert db.rows("t") == [("007", 2.5, "Hull"), ("1", 1, None)]


@sqlite
def test_create_drops_no_column_that_has_data(db):
    with pytest.raises(InputError, match="column B, which has no header"):
        db.apply("code,,town|a,1,x", "t", action="add", create=True)
    assert db.apply("code,due|a,03.04.27", "t", action="add", create=True, dates="dd.mm.yy").ok
    assert db.rows("t") == [("a", "2027-04-03")]
    with pytest.raises(InputError, match='--ignore "town"'):
        db.apply("code,due,town|b,,x", "t", action="add", create=True)


@sqlite
def test_sync_and_diff_read_the_same_way(t):
    file = t.csv(UNTIDY.replace("oops", "5"), "t.csv")
    assert crudsync.sync(file, t.url, **OPTIONS).ok
    assert t.rows("t") == TIDY
    assert not crudsync.diff(file, t.url, **OPTIONS).differs
    assert not crudsync.sync(t.csv("code|a|b|c", "t.csv"), t.url, set="town={now}").counts.applied
