"""What version 0.1.0 stored still works.

released/ holds what commit e32a6e7 wrote on SQLite, for the steps of `history_so_far`. Its files
came from fsspec's memory store, so that their paths are the same everywhere.
"""

import json
import shutil
from pathlib import Path

import fsspec
import pytest
from harness import edit, failures, outcomes
from journals import RELEASED, load_rows, make_first_revision

import crudsync

TABLES = (
    "CREATE TABLE items (id integer PRIMARY KEY, name STRING, price decimal(8,2))",
    "CREATE TABLE parts (id integer PRIMARY KEY, item integer,"
    " FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE)",
    "CREATE TABLE sales (who STRING, amount decimal(8,2), batch integer)",
    "INSERT INTO items VALUES (1, 'bolt', 2), (2, 'nut', 0.5)",
    "INSERT INTO parts VALUES (7, 2)",
)
ITEMS = b"Action,id,name,price\nEDIT,1,,2.25\nDELETE,2,,\nADD,3,nail,0.5\n"
SALES = b"who,amount\nann,1.5\nbob,2\n"


def stored(name, content):
    fsspec.filesystem("memory").pipe(f"/released/{name}", content)
    return f"memory://released/{name}"


def history_so_far(db, **options):
    """Runs 1 to 3. The release exported items.xlsx after run 2, and ran it with C2 edited."""
    db.apply(stored("items.csv", ITEMS), cascade=True, **options)
    db.apply(stored("sales.csv", SALES), action="add", set="batch=1", **options)
    db.sql("UPDATE items SET name = 'Bolt' WHERE id = 1")


@pytest.fixture
def old(db):
    db.sql(*TABLES)
    history_so_far(db, no_journal=True)
    make_first_revision(db)
    load_rows(db, json.loads((RELEASED / "journal.json").read_text()))
    return db


def copy_of(db, name):
    return Path(shutil.copy(RELEASED / name, db.folder / name))


def prices(db):
    return [(key, name, float(price)) for key, name, price in db.rows("items")]


def test_old_runs_are_listed_and_undone(old):
    assert [run.counts.applied for run in crudsync.history(old.url).runs] == [1, 2, 3]
    assert crudsync.history(old.url, 3).rows[0].changes == {"name": ("bolt", "Bolt")}
    assert [old.undo(run).ok for run in (3, 2, 1)] == [True] * 3
    assert prices(old) == [(1, "bolt", 2), (2, "nut", 0.5)]
    assert (old.rows("parts"), old.rows("sales")) == ([(7, 2)], [])


def test_files_that_the_release_applied_do_not_look_new(old):
    def sales(name, content, **options):
        return crudsync.apply(
            stored(name, content), old.url, table="sales", action="add", **options
        )

    saved_again = SALES.replace(b"1.5", b"1.50")
    assert sales("sales.csv", saved_again, set="batch=1").files[0].already_applied
    assert sales("sales.csv", SALES, set="batch=2").files[0].already_applied
    assert outcomes(sales("copy.csv", SALES, set="batch=1")) == ["failed"] * 2
    longer = sales("sales.csv", SALES + b"cy,3\n", set="batch=1")
    assert outcomes(longer) == ["failed", "failed", "rolled_back"]
    old.sql("DROP TABLE sales", "CREATE TABLE sales (who STRING, amount decimal(12,4))")
    assert sales("sales.csv", SALES).files[0].already_applied
    old.sql("UPDATE items SET price = 9")
    assert old.apply(stored("items.csv", ITEMS + b"\n")).files[0].run == 1


def test_a_workbook_that_the_release_exported(old):
    book = edit(copy_of(old, "items.xlsx"), A2="EDIT", C2="Bolt", A3="EDIT", D3=0.75)
    old.sql("UPDATE items SET name = 'theirs' WHERE id = 3")
    assert outcomes(old.apply(book)) == ["skipped", "applied"]
    assert prices(old) == [(1, "Bolt", 2.25), (3, "theirs", 0.75)]
    assert "from 'nail' to 'theirs'" in failures(old.apply(edit(book, C3="pin")))["C3"]


def test_a_report_that_the_release_wrote(old):
    report = copy_of(old, "report.xlsx")
    assert old.apply(edit(report, "fixed.xlsx", C2=3)).counts.applied == 1
    with pytest.raises(crudsync.InputError, match="--overwrite"):
        crudsync.export("items", old.url, edit(report, "other.xlsx", C2=4))
    assert old.apply("Action,id|DELETE,9", "items", report=report).ok
