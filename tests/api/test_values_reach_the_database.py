"""Values of every kind go through each file format into a database, and are read by its driver."""

import random
import struct
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from harness import failures, outcomes
from reading_files import (
    as_csv,
    as_ods,
    as_parquet,
    as_xls,
    as_xlsb,
    as_xlsx,
    avro_of,
    rewritten,
)

import crudsync

PIECES = [*"a0 ,;|\t\n\"'\\=<>&#%é漢🙂", "NULL", "1E5", "TRUE", "007", "{}", "2027-01-04"]
COLUMNS = {
    "id": ("integer PRIMARY KEY", "long"),
    "whole": ("bigint", "long"),
    "exact": (
        "decimal(15,4)",
        {"type": "bytes", "logicalType": "decimal", "precision": 15, "scale": 4},
    ),
    "rough": ("double precision", "double"),
    "words": ({"mssql": "nvarchar(max)", "default": "text"}, "string"),
    "flag": ("BOOL", "boolean"),
    "day": ("date", {"type": "int", "logicalType": "date"}),
    "moment": (
        {"mssql": "datetime2(6)", "mysql": "datetime(6)", "default": "timestamp"},
        {"type": "long", "logicalType": "local-timestamp-micros"},
    ),
    "clock": ("time(6)", {"type": "long", "logicalType": "time-micros"}),
    "data": ({"mssql": "varbinary(max)", "postgresql": "bytea", "default": "blob"}, "bytes"),
}


def random_rows(seed, count=60):
    chance = random.Random(seed)

    def number(digits):
        return chance.randint(-(size := 9 * 10 ** chance.randint(0, digits - 1)), size)

    def moment():
        step = chance.choice([1, 1000, 10**6])
        start = datetime(chance.choice([1, 1899, 1970, 2027, 9997]), 1, 1)
        return start + timedelta(microseconds=chance.randrange(0, 6 * 10**13, step))

    def double():
        [value] = struct.unpack("d", chance.randbytes(8))
        return value if value - value == 0 and chance.random() < 0.5 else number(9) / 1000

    return [
        [
            n,
            number(19),
            Decimal(number(15)).scaleb(-4),
            double(),
            "".join(chance.choices(PIECES, k=chance.randrange(6))) + chance.choice("x9"),
            chance.random() < 0.5,
            moment().date(),
            moment(),
            moment().time(),
            chance.randbytes(chance.randint(1, 9)),
        ]
        for n in range(count)
    ]


def as_text(value):
    return f"0x{value.hex()}" if isinstance(value, bytes) else str(value)


def as_cell(value):
    """A number is a number if a workbook can hold it."""
    is_number = type(value) in (int, float, Decimal) and abs(value) < 10**15
    return float(value) if is_number and float(f"{value:.15g}") == float(value) else as_text(value)


def as_dated_cell(value):
    in_calendar = not isinstance(value, date) or value.year > 1900
    native = isinstance(value, bool | date) and not getattr(value, "microsecond", 0) % 1000
    return value if native and in_calendar else as_cell(value)


def each_cell(form, write, **settings):
    return lambda rows: write([list(COLUMNS), *(list(map(form, row)) for row in rows)], **settings)


FORMATS = {
    "csv": each_cell(as_text, as_csv),
    "xlsx": each_cell(as_dated_cell, as_xlsx, default_date_format="yyyy-mm-dd hh:mm:ss.000"),
    "xls": each_cell(as_cell, as_xls),
    "xlsb": each_cell(as_cell, as_xlsb),
    "ods": each_cell(as_cell, as_ods),
    "parquet": each_cell(lambda value: value, as_parquet),
    "avro": lambda rows: avro_of({name: avro for name, (_, avro) in COLUMNS.items()}, rows),
}


def like(stored, meant):
    """What a driver gives, as the type of the value that was meant."""
    if isinstance(stored, timedelta):
        return (datetime.min + stored).time()
    if isinstance(meant, date | time) and isinstance(stored, str):
        return type(meant).fromisoformat(stored)
    if isinstance(meant, bytes) and isinstance(stored, str):
        return bytes.fromhex(stored[2:])
    if isinstance(meant, bool) and isinstance(stored, str):
        return {"True": True, "False": False}[stored]
    if isinstance(meant, Decimal | float):
        return type(meant)(str(stored))
    return stored


def assert_stored(db, rows):
    stored = db.backend.query("SELECT * FROM t ORDER BY id")
    assert [list(map(like, *pair)) for pair in zip(stored, rows, strict=True)] == rows


def saved(db, name, data):
    (db.folder / name).write_bytes(data)
    return db.folder / name


def test_every_value_survives_every_format(db):
    db.skip_on_firebird("its driver has no timestamp before 1858, and no microseconds")
    declared = {name: d if isinstance(d, str) else db.pick(**d) for name, (d, _) in COLUMNS.items()}
    db.sql(f"CREATE TABLE t ({', '.join(map(' '.join, declared.items()))})")
    for format, write in FORMATS.items():
        rows = random_rows(format)
        file = saved(db, f"t.{format}", write(rows))
        merged = crudsync.merge(file, db.folder / "merged.xlsx", action="add").path
        db.sql("DELETE FROM t")
        assert failures(db.apply(file, "t", action="add")) == {}, format
        assert_stored(db, rows)
        for same in (file, merged):
            again = db.apply(same, "t", action="add", again=True)
            assert set(outcomes(again)) == {"skipped"}, (format, failures(again))
    db.sql("DELETE FROM t WHERE words LIKE '%=%'")  # CSV takes no formula.
    for name in ("t.csv", "t.parquet"):
        exported = crudsync.export("t", db.url, db.folder / name).path
        assert crudsync.diff(exported, db.url).exit_code == 0, name


@pytest.mark.parametrize("format", ["csv", "xlsx", "parquet", "avro"])
def test_create_holds_every_value(db, format):
    db.skip_on_firebird("its driver has no timestamp before 1858, and no microseconds")
    rows = random_rows(f"create {format}")
    file = saved(db, f"t.{format}", FORMATS[format](rows))
    options = {"action": "add", "key": "id", "create": True}
    assert failures(db.apply(file, "t", **options)) == {}
    assert_stored(db, rows)
    assert set(outcomes(db.apply(file, "t", again=True, **options))) == {"skipped"}


def test_inputs_that_other_tools_got_wrong(db):
    db.sql(
        "CREATE TABLE t (code varchar(9) PRIMARY KEY, name STRING, n bigint,"
        " price decimal(8,2), land char(2), rate double precision)",
        "INSERT INTO t (code, n, price) VALUES ('4711', 5, 1803.60)",
    )

    def apply(name, data, **options):
        return db.apply(saved(db, name, data), "t", **options)

    header = ["Action", "code", "name"]
    mixed = [header, *(["ADD", f"k{n}", name] for n, name in enumerate([*"abcdefgh", 1, 2]))]
    short = rewritten(as_xlsx(mixed), lambda xml: xml.replace('ref="A1:C11"', 'ref="A1:B2"'))
    assert outcomes(apply("mixed.xlsx", short)) == ["applied"] * 10
    assert db.rows("t WHERE code IN ('k8', 'k9')", "name") == [("1",), ("2",)]

    def with_error(_, sheet):
        sheet.row(1).set_cell_error(2, "#N/A!")

    zero = [["Action", "code", "n"], ["EDIT", 4711, 0]]
    assert "#N/A" in failures(apply("error.xls", as_xls(zero, with_error)))["C2"]
    assert outcomes(apply("zero.xls", as_xls(zero))) == ["applied"]
    assert db.rows("t WHERE code = '4711'", "n") == [(0,)]
    price = [["Action", "code", "price"], ["EDIT", 4711, 1803.6]]
    assert outcomes(apply("price.xlsx", as_xlsx(price))) == ["skipped"]

    apply("marked.csv", b"\xef\xbb\xbfAction,code,land,rate,n\nADD,00987,NA,0,1.2E+03\n")
    assert db.rows("t WHERE land = 'NA'", "code, rate, n") == [("00987", 0.0, 1200)]
    lost = apply("lost.csv", b"Action,code,n\nADD,a,4.00638E+12\nADD,4.0E+12,1\n")
    assert list(failures(lost)) == ["C2", "B3"]


def test_create_keeps_more_digits_than_a_float_has(db):
    db.skip_on_firebird("a decimal has at most 18 digits")
    digits = "12345678901234567890.123"
    assert failures(db.apply(f"Action,n | ADD,{digits}", "t", create=True)) == {}
    assert [str(n) for (n,) in db.rows("t")] == [digits]
