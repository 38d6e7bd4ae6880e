"""Lists, with the guards for untidy files and the files that crudsync itself writes."""

import os
import sqlite3
from contextlib import closing

import pytest
from list_support import diff

import crudsync
from crudsync import InputError


def database(path, header, rows=()):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE t ({' text, '.join(header)} text, PRIMARY KEY (code))")
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(header))})", rows)
    return path


def stored(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT * FROM t ORDER BY code").fetchall()


def test_diff_does_not_offer_to_replace_a_row_for_a_near_key(db):
    db.sql("CREATE TABLE t (code STRING NOT NULL PRIMARY KEY)", "INSERT INTO t VALUES ('007')")
    out = db.folder / "drift.xlsx"
    result = diff(db, "code|7", out=out)
    assert "leading zeros" in result.rows[0].reason
    assert (result.exit_code, out.exists()) == (1, False)
    assert diff(db, "code|7", exact_keys=True).counts.planned == 2


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["code", "n"], [("Count", "1"), ("Mean", "2"), ("Total", "7")]),
        (["code", "n"], [("BOF", "begin"), ("EOF", None)]),
        (["code", "n"], [("Chad", "TD"), ("United States of America", None)]),
        (["code", "n"], [("--", "--"), ("a", "b")]),
        (["code", "address"], [("a", "1 High St\nLeeds,UK"), ("b", None)]),
        (["code"], [("a\nb",), ("c",)]),
    ],
)
def test_an_export_is_read_whole_whatever_its_rows_look_like(tmp_path, header, rows):
    source = database(tmp_path / "source.db", header, rows)
    copy = database(tmp_path / "copy.db", header)
    path = crudsync.export("t", source, tmp_path / "t.csv").path
    assert crudsync.diff(path, source).exit_code == 0
    assert crudsync.sync(path, copy).ok
    assert stored(copy) == rows


def test_a_total_that_is_typed_under_an_export_is_refused(tmp_path):
    source = database(tmp_path / "source.db", ["code", "n"], [("A", "1"), ("Sum", "2")])
    path = crudsync.export("t", source, tmp_path / "t.csv").path
    path.write_bytes(path.read_bytes() + b"Total,3\n")
    with pytest.raises(InputError, match=r"Row 4 .* looks like a total"):
        crudsync.diff(path, source)


def test_a_merged_cell_of_several_lines_is_not_doubted(tmp_path):
    target = database(tmp_path / "t.db", ["code", "n"])
    text = "a,b,c\nd,e,f,g\nh,i,j"
    crudsync.merge([{"code": "x", "n": text}], tmp_path / "t.csv", table="t")
    assert crudsync.apply(tmp_path / "t.csv", target, action="add").ok
    assert stored(target) == [("x", text)]


def test_a_stray_quote_is_refused_under_a_quoted_header(tmp_path):
    target = database(tmp_path / "t.db", ["code", "n"])
    (tmp_path / "t.csv").write_text('"code","n"\n"big,1\nnut,2\n12",3\n')
    with pytest.raises(InputError, match="could be rows of their own"):
        crudsync.sync(tmp_path / "t.csv", target)


@pytest.mark.parametrize("text", ["NULL", " "])
def test_an_exported_workbook_does_not_turn_stored_text_into_null(tmp_path, text):
    source = database(tmp_path / "t.db", ["code", "n"], [("a", text), ("b", None)])
    path = crudsync.export("t", source, tmp_path / "t.xlsx").path
    result = crudsync.sync(path, source)
    assert (result.counts.failed, result.counts.skipped) == (1, 1)
    assert stored(source) == [("a", text), ("b", None)]


@pytest.mark.parametrize(
    ("footer", "kind"),
    [("Subtotal,,3|VAT,,1|To pay,,4", "a total"), ("T,2", "a trailer record")],
)
def test_a_footer_does_not_become_rows_of_a_list(tmp_path, footer, kind):
    target = database(tmp_path / "t.db", ["code", "name", "n"])
    path = tmp_path / "t.csv"
    path.write_text(f"code,name,n|A,x,1|B,y,2|{footer}".replace("|", "\n"))
    with pytest.raises(InputError, match=f"Row 4 .* looks like {kind}"):
        crudsync.sync(path, target)
    path.write_text("code,name,n\nA,x,1\nB,y,2\nTotal,z,3\nU,,9\nT,2,5\n")
    assert crudsync.sync(path, target).counts.applied == 5


def test_a_row_that_a_sort_left_above_the_header_is_not_deleted(tmp_path):
    rows = [("bolt", "1"), ("nut", "2")]
    target = database(tmp_path / "t.db", ["code", "n"], rows)
    path = tmp_path / "t.csv"
    path.write_text("bolt,1\ncode,n\nnut,2\n")
    with pytest.raises(InputError, match=r"Row 1 .* above the header, which is row 2"):
        crudsync.sync(path, target, missing="delete")
    assert stored(target) == rows
    assert crudsync.diff(path, target, range="A2:").counts.planned == 1
    path.write_text("Supplier,bolt\ncode,n\nnut,2\n")
    assert crudsync.sync(path, target, missing="delete").counts.applied == 1


def test_diff_does_not_say_that_unread_rows_agree(db):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    assert diff(db, "id|1|1").error.message == "2 rows could not be compared."


def test_diff_does_not_say_that_a_part_of_a_list_agrees(tmp_path):
    target = database(tmp_path / "t.db", ["code"], [("a",), ("b",)])
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "new.csv").write_text("code\nc\n")
    (tmp_path / "in" / "old.csv").write_text("code\na\n")
    os.utime(tmp_path / "in" / "old.csv", (0, 0))
    options = {"table": "t", "min_age": 600}
    result = crudsync.diff(tmp_path / "in", target, tmp_path / "drift.xlsx", **options)
    assert (result.exit_code, (tmp_path / "drift.xlsx").exists()) == (1, False)
    assert crudsync.diff(tmp_path / "in", target, missing="keep", **options).exit_code == 0
