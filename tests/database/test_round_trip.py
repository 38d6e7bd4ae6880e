"""Export, edit, apply; and a report that is fixed and sent again."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from harness import failures, outcomes

import crudsync


@pytest.fixture
def book(db):
    db.sql(
        "CREATE TABLE items (id AUTO PRIMARY KEY, name STRING, stock integer DEFAULT 5)",
        "INSERT INTO items (name, stock) VALUES ('bolt', 10), ('nut', 20), ('', NULL), ('NULL', 0)",
    )
    return crudsync.export("items", db.url, db.folder / "items.xlsx").path


def edit(path, **cells):
    workbook = openpyxl.load_workbook(path)
    for address, value in cells.items():
        workbook.active[address] = value
    workbook.save(path)
    return path


def test_only_edited_cells_are_written(db, book):
    db.sql("UPDATE items SET stock = 99 WHERE id = 1")
    result = db.apply(edit(book, A2="EDIT", C2="Bolt", A3="EDIT", D3=None, A4="EDIT", A5="UPSERT"))
    assert outcomes(result) == ["applied", "applied", "skipped", "skipped"]
    assert db.rows("items") == [(1, "Bolt", 99), (2, "nut", None), (3, "", None), (4, "NULL", 0)]
    assert not any("left out" in note for note in result.notes)


def test_conflicts(db, book):
    db.sql("UPDATE items SET stock = 99")
    edit(book, A2="EDIT", D2=11, A3="DELETE", C4="unmarked", A5="EDIT", D5=99)
    result = db.apply(book)
    assert outcomes(result) == ["failed", "failed", "failed", "skipped"]
    found = failures(result)
    assert "from 10 to 99" in found["D2"]
    assert "no action" in found["C4"]


def test_an_overwritten_key(db, book):
    assert outcomes(db.apply(edit(book, A2="EDIT", B2=2)))[0] == "failed"


def test_the_same_workbook_again(db, book):
    assert db.apply(edit(book, A2="EDIT", D2=11, A3="EDIT", C3="Nut", A6="ADD", B6=9, C6="nail")).ok
    assert db.apply(edit(book, D2=12, C3="Wing nut", A6="EDIT", C6=None)).counts.applied == 3
    assert db.rows("items")[:2] == [(1, "bolt", 12), (2, "Wing nut", 20)]
    assert db.rows("items")[-1] == (9, None, 5)
    db.sql("UPDATE items SET name = 'theirs' WHERE id = 2")
    last = db.apply(edit(book, A2="DELETE", A3=None))
    assert (last.counts.applied, db.rows("items")[0]) == (1, (2, "theirs", 20))


def test_a_new_row_is_added_once_from_a_workbook_that_is_saved_under_another_name(db, book):
    assert db.apply(edit(book, A6="ADD", C6="nail")).ok
    renamed = edit(book, A2="EDIT", D2=11).rename(book.with_name("second.xlsx"))
    assert db.apply(renamed).counts.applied == 1
    assert len(db.rows("items")) == 5


def test_two_people_with_copies_of_one_export(db, book):
    theirs = Path(shutil.copy(book, book.with_name("theirs.xlsx")))
    assert db.apply(edit(book, A2="EDIT", D2=11, A3="EDIT", D3=21)).ok
    assert db.apply(edit(theirs, A2="EDIT", C2="Bolt")).ok
    assert db.rows("items")[:2] == [(1, "Bolt", 11), (2, "nut", 21)]
    assert "from 10 to 11" in failures(db.apply(edit(theirs, D2=12)))["D2"]
    assert db.apply(edit(book.rename(book.with_name("mine-2.xlsx")), D2=12)).counts.applied == 1


def test_a_delete_left_in_a_workbook_is_not_run_again(db, book):
    assert db.apply(edit(book, A3="DELETE")).ok
    assert db.apply("Action,id,name,stock|ADD,2,nut,20", "items").ok
    assert outcomes(db.apply(edit(book, A2="EDIT", D2=11)))[:2] == ["applied", "skipped"]


def test_export_options(db, book):
    def exported(**options):
        sheet = openpyxl.load_workbook(
            crudsync.export("ITEMS", db.url, book, **options).path
        ).active
        return [row[1:3] for row in sheet.values]

    assert exported(where="name LIKE 'n%t'", columns=["STOCK"]) == [("id", "stock"), (2, 20)]
    assert db.apply(edit(book, A2="DELETE")).counts.applied == 1
    assert exported(empty=True) == [("id", "name")]
    with pytest.raises(crudsync.InputError):
        exported(where="nonsense >")


def test_a_fixed_report_adds_nothing_twice(db, book):
    db.sql("CREATE TABLE log (n integer)")
    sheets = db.workbook(items="Action,name,stock|ADD,a,1|ADD,b,x", log="Action,n|ADD,1|ADD,x")
    report = db.folder / "report.xlsx"
    assert db.apply(sheets, keep_going=True, report=report).counts.applied == 2
    workbook = openpyxl.load_workbook(report)
    for cell in (c for sheet in workbook for row in sheet.rows for c in row if c.value == "x"):
        cell.value = 2
    workbook.save(report)
    assert outcomes(db.apply(report)) == ["skipped", "applied"] * 2
    assert (db.rows("log"), len(db.rows("items"))) == ([(1,), (2,)], 6)


def test_a_report_does_not_run_a_repeated_key_again(db, book):
    report = db.folder / "report.xlsx"
    db.apply("Action,id,stock|ADD,7,1|EDIT,7,2|ADD,8,x", "items", keep_going=True, report=report)
    assert outcomes(db.apply(edit(report, C4=3))) == ["skipped", "skipped", "applied"]


@pytest.mark.parametrize("report_first", [False, True])
def test_a_file_and_its_report_do_not_both_add_a_row(db, book, report_first):
    report, sheet = db.folder / "report.xlsx", db.csv("Action,name,stock|ADD,a,1|ADD,b,x")
    db.apply(sheet, "items", dry_run=True, report=report)
    first, second = [sheet, edit(report, C3=2)][:: -1 if report_first else 1]
    db.apply(first, "items", keep_going=True)
    assert "Run 1 added this row" in failures(db.apply(second, "items", keep_going=True))[2]
    assert db.rows("items", "name, stock")[2:4] == [("a", 1), ("b", 2)]
    assert len(db.rows("items")) == 6


def test_the_same_edit_in_two_copies_takes_no_other_edit_back(db, book):
    theirs = Path(shutil.copy(book, book.with_name("theirs.xlsx")))
    assert db.apply(edit(book, A2="EDIT", C2="Bolt", D2=11)).ok
    assert "typed back" in failures(db.apply(edit(theirs, A2="EDIT", C2="Bolt")))["D2"]
    assert db.rows("items")[0] == (1, "Bolt", 11)


def test_a_corrected_new_row_does_not_become_a_second_one(db, book):
    assert db.apply(edit(book, A6="ADD", C6="nial")).ok
    assert db.apply(edit(book, A7="ADD", C7="pin")).counts.applied == 1
    assert "second row" in failures(db.apply(edit(book, C6="nail")))[6]
    assert len(db.rows("items")) == 6
