"""`diff`, and the change workbook that it writes."""

import pytest
from list_support import diff, reasons, told

import crudsync
from crudsync.errors import InputError

LIST = "id,name,price|1,a,1.50|2,,2.25|4,d,"


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id integer NOT NULL PRIMARY KEY, name STRING,"
        " price decimal(8, 2) DEFAULT 9, note STRING)",
        "INSERT INTO t VALUES (1, 'a', 1.5, 'x'), (2, 'b', 2, 'y'), (3, 'c', 3, 'z')",
    )
    return db


def test_it_only_reads_and_exits_with_5_if_they_differ(t):
    result = diff(t, LIST)
    assert (result.differs, result.exit_code) == (True, 5)
    assert told(result) == [
        (2, "edit", "skipped", 1),
        (3, "edit", "planned", 2),
        (4, "add", "planned", 4),
        (None, "delete", "planned", 3),
    ]
    assert result.rows[1].changes == {"name": ("b", None), "price": ("2.00", "2.25")}
    assert (t.tables(), len(t.rows("t"))) == (["t"], 3)
    assert diff(t, "id,price|3,3|2,2.0|1,1.5").exit_code == 0
    assert diff(t, "id|1", missing="keep").exit_code == 0
    assert diff(t, "id").exit_code == 5


def test_a_row_that_cannot_be_read_is_a_failure_and_not_a_difference(t):
    result = diff(t, "id,price|1,1.5|2,2|3,three")
    assert (result.exit_code, result.differs) == (1, False)


def test_constraints_do_not_hide_a_difference(db):
    db.sql(
        "CREATE TABLE t (id integer NOT NULL PRIMARY KEY, name STRING NOT NULL UNIQUE)",
        "CREATE TABLE child (id integer, FOREIGN KEY (id) REFERENCES t (id))",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        "INSERT INTO child VALUES (3)",
    )
    result = diff(db, "id,name|1,b|2,a")
    assert (result.exit_code, result.counts.planned) == (5, 3)
    assert diff(db, "id|1|2|3|4").exit_code == 5


@pytest.mark.only("postgresql", "mysql")
def test_it_needs_only_select(t, clerk):
    clerk.grant("SELECT", "t")
    assert crudsync.diff(t.csv(LIST, "t.csv"), clerk.url).counts.planned == 3


@pytest.mark.parametrize("options", [{}, {"missing_set": "note=gone"}])
def test_applying_its_workbook_makes_them_agree(t, options):
    out = t.folder / "drift.xlsx"
    assert diff(t, LIST, out=out, **options).exit_code == 5
    assert t.apply(out).counts.applied == 3
    assert t.rows("t WHERE id <> 3", "note") == [(None,), ("x",), ("y",)]
    assert diff(t, LIST, out=out, **options).exit_code == 0
    assert t.apply(out).counts.applied == 0


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("UPDATE t SET price = 5 WHERE id = 2", "price has changed since the export"),
        ("UPDATE t SET note = 'new' WHERE id = 3", "note has changed since the export"),
        ("DELETE FROM t WHERE id = 2", "has been deleted since"),
        ("INSERT INTO t (id) VALUES (4)", "Already in the table"),
    ],
)
def test_its_workbook_fails_where_the_table_has_moved_on(t, statement, message):
    diff(t, LIST, out=(out := t.folder / "drift.xlsx"))
    t.sql(statement)
    assert message in reasons(t.apply(out))


@pytest.mark.only("sqlite")
def test_no_workbook_is_written_that_would_apply_another_value(t):
    out = t.folder / "drift.xlsx"
    with pytest.raises(InputError, match="cannot hold the new name of t with id 1"):
        diff(t, "id,name|1,NULL", out=out, null_word="none")
    assert diff(t, "id,price|1,dear", out=out).exit_code == 1
    assert not out.exists()
