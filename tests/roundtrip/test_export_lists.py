"""export to CSV and Parquet: complete lists, which `diff` finds nothing in."""

from decimal import Decimal

import pyarrow.parquet as pq
import pytest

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
