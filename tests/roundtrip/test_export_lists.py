"""export to CSV and Parquet: complete lists, which `diff` finds nothing in."""

import sqlite3
from contextlib import closing
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from harness import Database

import crudsync
from crudsync import InputError

FORMATS = ["csv", "parquet"]


@pytest.fixture
def shop(db):
    db.sql(
        "CREATE TABLE parts (code CASELESS NOT NULL PRIMARY KEY, price decimal(8,2), sold BOOL)",
        "CREATE TABLE notes (id integer PRIMARY KEY, body STRING)",
    )
    assert db.apply("code,price,sold|b,1.5,no|C,-20,yes|a,,|007,3,", "parts", action="add").ok
    return db


@pytest.fixture
def lite(tmp_path):
    with Database(str(tmp_path / "lite.db"), tmp_path) as database:
        yield database


def note(db, text):
    assert db.apply([["id", "body"], [1, "x"]], "notes", action="add").ok
    db.execute(f"UPDATE notes SET body = '{text}'")


def test_csv_has_the_same_bytes_on_every_database(shop):
    path = crudsync.export("parts", shop.url, shop.folder / "parts.csv").path
    text = "code,price,sold\n007,3.00,\nC,-20.00,TRUE\na,,\nb,1.50,FALSE\n"
    assert path.read_bytes() == text.encode("utf-8-sig")


def test_parquet_keeps_the_types_and_is_repeatable(shop):
    path = crudsync.export("parts", shop.url, shop.folder / "parts.parquet").path
    first = path.read_bytes()
    assert pq.read_table(path).to_pylist()[1] == {"code": "C", "price": Decimal(-20), "sold": True}
    assert crudsync.export("parts", shop.url, path).path.read_bytes() == first


@pytest.mark.parametrize("format", FORMATS)
def test_a_folder_gets_a_file_for_each_table(shop, format):
    written = crudsync.export(["parts", "notes"], shop.url, shop.folder / "ref", format=format)
    assert sorted(file.name for file in written.path.iterdir()) == [
        f"notes.{format}",
        f"parts.{format}",
    ]
    assert written.rows == {"parts": 4, "notes": 0}


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "NULL", "#N/A", "4.00638E+12", "  "])
def test_what_csv_cannot_give_back_is_refused_and_no_file_is_replaced(shop, text):
    note(shop, text)
    (shop.folder / "ref").mkdir()
    (shop.folder / "ref" / "parts.csv").write_text("old")
    with pytest.raises(InputError, match=r"In notes, body .* of id 1 would"):
        crudsync.export(["parts", "notes"], shop.url, shop.folder / "ref", format="csv")
    assert [file.read_text() for file in (shop.folder / "ref").iterdir()] == ["old"]


def test_rows_without_a_key_are_sorted_by_value(db):
    db.sql(
        "CREATE TABLE t (n decimal(5,1), s STRING)",
        "INSERT INTO t VALUES (10, 'b'), (9, 'z'), (10, 'a'), (NULL, 'c')",
    )
    path = crudsync.export("t", db.url, db.folder / "t.csv").path
    assert path.read_text("utf-8-sig").split() == ["n,s", ",c", "9.0,z", "10.0,a", "10.0,b"]


@pytest.mark.parametrize(
    ("out", "format", "message"),
    [
        ("both.csv", None, "only one table"),
        ("ref", "json", "csv or parquet"),
        ("both.xlsx", "csv", r"must end in \.csv"),
    ],
)
def test_an_output_that_does_not_fit_is_refused(shop, out, format, message):
    with pytest.raises(InputError, match=message):
        crudsync.export(["parts", "notes"], shop.url, shop.folder / out, format=format)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "rows",
    [
        "Action,code|DELETE,a|,b",
        "code|a;b|c;d|e\tf",
        "code,amount|a,1|b,2|Total,3",
        "code,words|a,1.250|b,03/04/2027|c,12.50-|d, x |(2 rows),",
        [["code", "words"], ["a", "x\r\ny"], ["b", '"'], ["c", "\x1ax"]],
    ],
)
def test_diff_finds_nothing_in_an_export(lite, rows, format):
    if isinstance(rows, str):
        rows = [line.split(",") for line in rows.split("|")]
    header, *rows = rows
    lite.sql(f"CREATE TABLE t ({' text, '.join(header)} text, PRIMARY KEY (code))")
    with closing(sqlite3.connect(lite.url)) as connection, connection:
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(header))})", rows)
    path = crudsync.export("t", lite.url, lite.folder / f"t.{format}").path
    assert crudsync.diff(path, lite.url).exit_code == 0


def test_masked_and_computed_columns_are_left_out_unless_named(lite):
    lite.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, api_key text, pay int, twice int AS (id * 2))",
        "INSERT INTO t VALUES (1, 's3cret', 5)",
    )
    path = lite.folder / "t.csv"
    assert len(crudsync.export("t", lite.url, path, mask="pay").notes) == 3
    assert path.read_text("utf-8-sig") == "id\n1\n"
    crudsync.export("t", lite.url, path, columns=["api_key", "twice"])
    assert path.read_text("utf-8-sig") == "id,api_key,twice\n1,s3cret,2\n"
