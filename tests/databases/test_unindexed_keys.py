"""A key without an index is joined, and must match just the rows that = would."""

import pytest


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("definition", "ids"),
    [
        ("(id INTEGER PRIMARY KEY, k text)", (1, 2, 3)),
        ("(id text PRIMARY KEY, k text)", ("NULL", "NULL", "'c'")),
        ("(id text PRIMARY KEY COLLATE NOCASE, k text) WITHOUT ROWID", ("'a'", "'B'", "'c'")),
        ("(id int, k text, n DEFAULT 0, PRIMARY KEY (n, id)) WITHOUT ROWID", (1, 2, 3)),
        (
            "(id text COLLATE NOCASE, k text, PRIMARY KEY (id COLLATE BINARY)) WITHOUT ROWID",
            ("'a'", "'A'", "'c'"),
        ),
    ],
)
def test_sqlite_deletes_only_the_rows_that_are_named(db, definition, ids):
    db.sql(f"CREATE TABLE t {definition}")
    db.sql("INSERT INTO t (id, k) VALUES ({}, 'x'), ({}, 'y'), ({}, 'z')".format(*ids))
    result = db.apply("Action,k | DELETE,x | DELETE,z", "t", key="k")
    assert (result.counts.applied, db.rows("t", "k")) == (2, [("y",)])


@pytest.mark.only("sqlite")
def test_sqlite_fires_delete_triggers_in_the_order_of_the_sheet(db):
    db.sql("CREATE TABLE t (id INTEGER PRIMARY KEY, k text)")
    db.sql("CREATE TABLE log (n INTEGER PRIMARY KEY, k text)")
    db.sql("CREATE TRIGGER g AFTER DELETE ON T BEGIN INSERT INTO log (k) VALUES (old.k); END")
    db.sql("INSERT INTO t (k) VALUES ('x'), ('y'), ('z')")
    db.apply("Action,k | DELETE,y | DELETE,z | DELETE,x", "t", key="k")
    assert db.rows("log") == [(1, "y"), (2, "z"), (3, "x")]


@pytest.mark.only("mysql")
@pytest.mark.parametrize(
    ("declared", "stored", "typed"),
    [
        ("varchar(20) COLLATE utf8mb4_general_ci", "Äb  ", "aB"),
        ("char(20) CHARACTER SET latin1", "Éb", "eB"),
        ("varchar(255) CHARACTER SET latin7", "ab ", "AB"),
        ("text COLLATE utf8mb4_unicode_ci", "ß" * 200, "ss" * 200),
        ("text COLLATE utf8mb4_bin", "o" * 300 + "a", "o" * 300 + "a"),
    ],
    ids=["accents", "latin1", "padding", "expansion", "long"],
)
def test_mysql_matches_text_by_the_collation_of_its_column(db, declared, stored, typed):
    db.sql(f"CREATE TABLE t (id integer PRIMARY KEY, k {declared}, n integer)")
    other = "o" * 300 + "b" if declared.startswith("text") else "other"
    db.sql(f"INSERT INTO t VALUES (1, '{stored}', 0), (2, '{other}', 0), (3, NULL, 0)")
    db.apply([["Action", "k", "n"], ["EDIT", typed, 5]], "t", key="k")
    assert db.rows("t", "id, n") == [(1, 5), (2, 0), (3, 0)]
    db.apply([["Action", "k"], ["DELETE", typed]], "t", key="k")
    assert db.rows("t", "id") == [(2,), (3,)]
