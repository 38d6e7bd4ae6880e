"""`sync` of files: what it adds and edits, and what it makes of blanks and keys."""

import re
import sqlite3
from contextlib import closing

import openpyxl
import pytest
from harness import failures
from list_support import diff, reasons, sync, told

import crudsync
from crudsync.errors import InputError


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id integer NOT NULL PRIMARY KEY, name STRING,"
        " n integer NOT NULL DEFAULT 7)",
        "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2), (3, 'c', 3)",
    )
    return db


START = [(1, "a", 1), (2, "b", 2), (3, "c", 3)]


def test_it_adds_edits_and_deletes_once_and_can_be_undone(t):
    path = t.csv("id,name|4,d|1,a|2,B")
    result = sync(t, path, missing="delete")
    assert told(result) == [
        (2, "add", "applied", 4),
        (3, "edit", "skipped", 1),
        (4, "edit", "applied", 2),
        (None, "delete", "applied", 3),
    ]
    assert list(result.missing) == [1]
    assert t.rows("t") == [(1, "a", 1), (2, "B", 2), (4, "d", 7)]
    again = sync(t, path, missing="delete")
    assert (again.ok, again.run, again.counts.applied, again.counts.skipped) == (True, None, 0, 3)
    [run] = crudsync.history(t.url).runs
    assert (run.counts.applied, run.counts.skipped, run.files) == (3, 1, [str(path)])
    assert t.undo(result.run).ok
    assert t.rows("t") == START


def test_it_is_never_skipped_as_applied_and_leaves_the_file_new_to_apply(t):
    path = t.csv("id,name|1,x")
    for _ in range(2):
        assert sync(t, path, missing="keep").counts.applied == 1
        t.sql("UPDATE t SET name = 'moved on'")
    assert t.apply(path, "t", action="upsert").counts.applied == 1


def test_blanks(t):
    t.sql("UPDATE t SET name = '' WHERE id = 2")
    rows = "id,name,n|1,,|2,,|3,c,|4,,"
    assert diff(t, rows, blank="keep").counts.planned == 1
    assert sync(t, rows).counts.applied == 2
    assert t.rows("t") == [(1, None, 1), (2, "", 2), (3, "c", 3), (4, None, 7)]
    assert not diff(t, rows).differs
    assert sync(t, "id,name|2,NULL", missing="keep").counts.applied == 1


def test_a_blank_in_a_new_row_is_null_although_the_column_has_a_default(db):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, n integer DEFAULT 7)")
    assert sync(db, "id,n|1,").ok
    assert sync(db, "id,n|1,|2,", blank="keep").ok
    assert db.rows("t") == [(1, None), (2, 7)]


@pytest.mark.parametrize("rows", ["1,a|1,a", "1,a|1,x", "9,x|9,y"])
def test_a_key_that_comes_twice_fails_both_rows(t, rows):
    result = sync(t, f"id,name|{rows}", missing="keep", keep_going=True)
    assert failures(result) == {
        "A2": "This key is in row 3 too. A list has each key once.",
        "A3": "This key is in row 2 too. A list has each key once.",
    }
    assert t.rows("t") == START


def test_all_files_for_a_table_are_one_list(t):
    files = [t.csv("id,name|1,a"), t.csv("n,id|20,2|3,3")]
    assert sync(t, files).counts.applied == 1
    assert t.rows("t") == [(1, "a", 1), (2, "b", 20), (3, "c", 3)]
    twice = sync(t, [*files, t.csv("id|1")])
    assert f"This key is in row 2 of {files[0]} too." in reasons(twice)


def test_keys_match_as_the_table_compares_them(db):
    db.skip_on_babelfish("it has no such collation")
    db.sql("CREATE TABLE t (k CASELESS NOT NULL PRIMARY KEY, v STRING)")
    db.sql("INSERT INTO t VALUES ('abc', 'x'), ('def', 'y')")
    assert not diff(db, "k,v|ABC,x|def,y").differs
    for rows in ("abc,x|ABC,x|def,y", "abc,x|def,y|new,1|NEW,2"):
        assert sync(db, f"k,v|{rows}", missing="delete").exit_code == 1
    assert sync(db, "k,v|ABC,X|def,y").counts.applied == 1
    assert db.rows("t") == [("abc", "X"), ("def", "y")]


def test_a_row_needs_a_key_even_where_the_database_would_make_one(db):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, name STRING NOT NULL UNIQUE)")
    assert "The key id is blank." in reasons(sync(db, "id,name|,a"))
    assert "cannot be a placeholder" in reasons(sync(db, "id,name|@a,a"))
    with pytest.raises(InputError, match="has no column id, which is the key"):
        sync(db, "name|a")
    assert sync(db, "name|a|b", key="name").ok
    assert sync(db, "name|b|c", key="name", missing="delete").counts.applied == 2
    assert db.rows("t", "name") == [("b",), ("c",)]


def test_missing_rows_that_the_key_cannot_tell_apart_go_by_the_primary_key(t):
    t.sql("INSERT INTO t VALUES (4, NULL, 4), (5, NULL, 5), (6, 'c', 6)")
    assert "matches 2 rows" in reasons(sync(t, "name|a|c", key="name", missing="delete"))
    assert sync(t, "name|a|b", key="name", missing="delete").counts.applied == 4
    assert t.rows("t") == START[:2]


def test_a_unique_value_can_pass_from_row_to_row_in_any_order(db):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, name STRING NOT NULL UNIQUE)")
    db.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')")
    assert sync(db, "id,name|4,a|1,b|2,c", missing="delete").ok
    assert db.rows("t") == [(1, "b"), (2, "c"), (4, "a")]


@pytest.fixture
def shop(db):
    db.sql(
        "CREATE TABLE kinds (id integer NOT NULL PRIMARY KEY, name STRING)",
        "CREATE TABLE parts (id integer NOT NULL PRIMARY KEY,"
        " kind_id integer, FOREIGN KEY (kind_id) REFERENCES kinds (id) ON DELETE CASCADE)",
        "INSERT INTO kinds VALUES (1, 'metal'), (2, 'wood')",
        "INSERT INTO parts VALUES (1, 1), (2, 2)",
    )
    return db


def test_foreign_keys_order_the_tables(shop):
    book = shop.workbook(parts="id,kind_id.name|1,metal|3,glass", kinds="id,name|1,metal|3,glass")
    assert sync(shop, book, None, missing="delete").counts.applied == 4
    assert shop.rows("parts") == [(1, 1), (3, 3)]
    assert not diff(shop, book, None).differs


def test_a_name_means_the_parent_that_has_it_after_the_run(shop):
    book = shop.workbook(parts="id,kind_id.name|1,metal|2,wood", kinds="id,name|1,wood|2,metal")
    assert sync(shop, book, None).ok
    assert shop.rows("parts") == [(1, 2), (2, 1)]


def test_a_cascade_does_not_take_a_listed_row(shop):
    book = shop.workbook(parts="id,kind_id|1,1|2,2", kinds="id,name|1,metal")
    result = sync(shop, book, None, missing="delete", cascade=True)
    assert "would cascade to the row of parts with id 2" in str(result.error)
    assert sync(shop, "id,name|1,metal", "kinds", missing="delete", cascade=True).ok
    assert shop.rows("parts") == [(1, 1)]


@pytest.mark.only("sqlite")
def test_a_change_sheet_is_not_a_list(t):
    with pytest.raises(InputError, match="has an action column, Action"):
        sync(t, "Action,id,name|DELETE,1,a", missing="keep")
    with pytest.raises(InputError, match="does not take per_file"):
        sync(t, "id|1", per_file=True)


@pytest.mark.only("sqlite")
def test_an_export_is_a_list_of_its_table(t):
    crudsync.export("t", t.url, book := t.folder / "t.xlsx")
    assert not diff(t, book).differs
    t.sql("UPDATE t SET name = 'x' WHERE id = 1")
    assert sync(t, book).counts.applied == 1
    assert t.rows("t") == START


@pytest.mark.only("sqlite")
def test_the_report_has_every_row_of_the_list_and_is_one_itself(t):
    report = t.folder / "report.xlsx"
    sync(t, "id,name|1,a|2,x", missing="delete", report=report)
    statuses = [row[2] for row in openpyxl.load_workbook(report).worksheets[0].values]
    assert statuses == ["#Status", "skipped", "applied"]
    assert not diff(t, report).differs


def test_it_can_make_the_table(db):
    assert sync(db, "id,name|1,a|2,b", create=True, key="id").counts.applied == 2
    assert not diff(db, "id,name|1,a|2,b").differs


def test_the_plan_that_was_approved_is_the_one_that_is_applied(t):
    options = {"missing_set": "n=0", "set": "name={now}"}
    plan = sync(t, "id|1", dry_run=True, **options).plan

    def confirm(preview):
        assert (preview.plan, preview.counts.planned, preview.counts.skipped) == (plan, 2, 1)
        t.sql("INSERT INTO t VALUES (4, 'new', 4)")
        return True

    assert "The plan is now" in str(sync(t, "id|1", confirm=confirm, **options).error)
    t.sql("DELETE FROM t WHERE id = 4")
    assert sync(t, "id|1", expect=plan, **options).counts.applied == 2


def test_rows_that_the_database_refuses_are_traced(db):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, n integer CHECK (n > 0))")
    db.sql("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    result = sync(db, "id,n|1,1|2,-2|4,4", missing="delete", keep_going=True)
    assert [row.outcome for row in result.rows] == ["skipped", "failed", "applied", "applied"]
    assert db.rows("t") == [(1, 1), (2, 2), (4, 4)]


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_a_missing_row_of_a_view_does_not_cascade_unseen(shop):
    shop.sql("CREATE VIEW t AS SELECT id, name FROM kinds")
    assert diff(shop, "id|1", key="id").exit_code == 5
    result = sync(shop, "id|1", key="id", missing="delete", cascade=True)
    assert "It could cascade to parts unseen." in reasons(result)


@pytest.mark.only("postgresql", "mysql")
def test_a_login_needs_rights_only_on_the_lists_columns(t, clerk):
    clerk.grant("SELECT (id, name), UPDATE (name)", "t")
    clerk.use_journal()
    assert crudsync.sync(t.csv("id,name|1,a|2,x|3,c", "t.csv"), clerk.url).counts.applied == 1


@pytest.mark.only("sqlite")
def test_a_list_of_dicts_and_a_script(t):
    script = t.folder / "sync.sql"
    rows = [{"id": 1, "name": None}, {"id": 4, "name": "d"}]
    assert sync(t, rows, missing="delete", script=script).counts.planned == 4
    with closing(sqlite3.connect(t.url)) as connection:
        connection.executescript(re.sub(r"(?m)^\..*", "", script.read_text("utf-8")))
    assert t.rows("t") == [(1, None, 1), (4, "d", 7)]
