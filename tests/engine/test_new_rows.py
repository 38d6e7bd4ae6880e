"""New rows that other rows of the run refer to, before the database has given them their keys."""

import pytest
from harness import failures
from sql_clients import commits

import crudsync


@pytest.fixture
def book(db):
    db.sql(
        "CREATE TABLE orders (id AUTO PRIMARY KEY, state integer DEFAULT 7)",
        "CREATE TABLE items (id integer PRIMARY KEY, sale integer,"
        " FOREIGN KEY (sale) REFERENCES orders (id))",
    )
    return db.workbook(
        orders="Action,id | ADD,@a | ADD,@b", items="Action,id,sale | ADD,1,@b | ADD,2,@a"
    )


def test_a_placeholder_may_be_the_only_cell_of_its_row(db, book):
    result = db.apply(book)
    assert db.rows("orders") == [(1, 7), (2, 7)]
    assert db.rows("items") == [(1, 2), (2, 1)]
    assert crudsync.undo(result.run, db.url).ok
    assert db.rows("orders") == []


@pytest.mark.only("sqlite")
def test_a_preview_says_which_new_row_is_referred_to(db, book):
    rows = db.apply(book, dry_run=True, parent_names=True).rows
    assert [row.changes["sale"][1] for row in rows if row.table == "items"] == [
        "(new key: orders row 3)",
        "(new key: orders row 2)",
    ]


@pytest.mark.only("sqlite")
def test_a_row_of_which_no_value_is_known_is_refused(db):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, made text DEFAULT CURRENT_TIMESTAMP)")
    assert "besides its placeholder" in failures(db.apply("Action,id | ADD,@a", "t"))["B2"]


@pytest.mark.only("sqlite")
def test_a_script_adds_a_row_that_has_only_its_placeholder(db, book):
    script = db.folder / "change.sql"
    assert db.apply(book, script=script).ok
    commits(db, script)
    assert db.rows("items") == [(1, 2), (2, 1)]
