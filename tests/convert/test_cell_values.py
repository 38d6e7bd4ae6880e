"""The right value, or the right refusal, for each kind of cell."""

import gc
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pytest
import value_types as t
from value_types import read

from crudsync.convert import literal, normal_form, single
from crudsync.model.results import Problem
from crudsync.model.sheets import BadCell, Origin, PaddedNumber
from crudsync.model.values import BLANK
from crudsync.options import Options

ID = "0e984725-c51c-4bf4-9960-e1c80e27aba0"
DECLARED_XML = '<?xml version="1.0" encoding="utf-16"?><é/>'

VALUES = [
    (12345.0, t.TEXT, "12345"),
    (PaddedNumber(123.0, "00123"), t.TEXT, "00123"),
    (PaddedNumber(123.0, "00123"), t.BIGINT, 123),
    *((text, t.TEXT, text) for text in ("00601", "1E5", "TRUE", " a ", "NA", "null", "#N/A")),
    *((blank, t.TEXT, BLANK) for blank in (None, "", "  ", "\u00a0")),
    ("NULL", t.DATE, None),
    (1e-7, t.TEXT, "0.0000001"),
    (True, t.TEXT, "TRUE"),
    (date(2027, 1, 4), t.TEXT, "2027-01-04"),
    (datetime(2027, 1, 4, 9, 30), t.TEXT, "2027-01-04 09:30:00"),
    (time(9, 30), t.TEXT, "09:30:00"),
    ("ab      ", t.CHAR, "ab"),
    ("😀😀", t.NVARCHAR, "😀😀"),
    (0.1 + 0.2, t.TEXT, "0.3"),
    (0.1 + 0.2, t.PRICE, "0.30"),
    (0.1 + 0.2, t.DOUBLE, 0.3),
    ("0.30000000000000004", t.PRICE, "0.30"),
    ("0.30000000000000004", t.DOUBLE, 0.30000000000000004),
    (2.9999999999999996, t.BIGINT, 3),
    (0.0, t.BIGINT, 0),
    ("0", t.DOUBLE, 0.0),
    (1803.6, t.PRICE, "1803.60"),
    (-0.0, t.PRICE, "0.00"),
    ("-0.00", t.PRICE, "0.00"),
    ("2.50", t.NUMERIC, "2.5"),
    ("1200", t.HUNDREDS, "1200"),
    (999999999999999.0, t.BIGINT, 999999999999999),
    ("9007199254740993", t.BIGINT, 9007199254740993),
    ("9007199254740993", t.LITE_DECIMAL, "9007199254740993"),
    ("18446744073709551615", t.UNSIGNED, 2**64 - 1),
    ("1" * 28 + "." + "2" * 10, t.WIDE, "1" * 28 + "." + "2" * 10),
    ("1.2E+03", t.BIGINT, 1200),
    *((text, t.PRICE, "1234.50") for text in ("1.234,5", "1 234,5", "1,234.5", "1'234.5")),
    *((text, t.PRICE, "1234.50") for text in ("1\u00a0234,5", "1\u202f234.5", " +1234.5 ")),
    *((text, t.PRICE, "-12.50") for text in ("-12,5", "\u221212.5", "(12.50)", "-$12.5")),
    *((text, t.PRICE, "-12.50") for text in ("($12.50)", "$(12.50)", "-12,50 €", "£-12.5")),
    ("0,250", t.PRICE, "0.25"),
    (".5", t.PRICE, "0.50"),
    ("1,234,567", t.BIGINT, 1234567),
    ("12,34,567", t.BIGINT, 1234567),
    ("0.15000000596", t.REAL, 0.15),
    ("-inf", t.REAL, "-Infinity"),
    ("NaN", t.NUMERIC, "NaN"),
    *((cell, t.BOOLEAN, True) for cell in (True, 1.0, "TRUE", " Yes", "y", "t", "1")),
    *((cell, t.BOOLEAN, False) for cell in (False, 0.0, "false", "NO", "n", "F", "0")),
    *(
        (cell, t.DATE, "2027-01-04")
        for cell in (
            *(date(2027, 1, 4), datetime(2027, 1, 4), "2027-01-04", "2027/01/04", "20270104"),
            *("4 Jan 2027", "January 4, 2027", "04-Jan-2027", "Monday, 4th January 2027"),
            *("04JAN2027", "Jan. 4 2027", "2027-01-04T00:00:00", " 2027-1-4 "),
        )
    ),
    ("1899-12-31", t.DATE, "1899-12-31"),
    ("13/04/2027", t.DATE, "2027-04-13"),
    ("4.13.2027", t.DATE, "2027-04-13"),
    ("03-03-2027", t.DATE, "2027-03-03"),
    ("Infinity", t.ENDLESS_DATE, "infinity"),
    (date(2027, 1, 4), t.TIMESTAMP, "2027-01-04 00:00:00"),
    ("Jan 4, 2027 12:05 AM", t.TIMESTAMP, "2027-01-04 00:05:00"),
    ("Jan  4 2027  9:30PM", t.TIMESTAMP, "2027-01-04 21:30:00"),
    ("2027-01-04T09:30:00.250", t.TIMESTAMP, "2027-01-04 09:30:00.25"),
    ("2027-01-04 09:30:00.123456789", t.LITE_TIMESTAMP, "2027-01-04 09:30:00.123456789"),
    ("2027-01-04T09:30Z", t.ZONED, "2027-01-04 09:30:00+00:00"),
    ("2027-01-04 09:30:00 -0530", t.ZONED, "2027-01-04 09:30:00-05:30"),
    ("2027-01-04 09:30", t.ZONED, "2027-01-04 09:30:00"),
    (
        datetime(2027, 1, 4, tzinfo=timezone(-timedelta(hours=3, minutes=30))),
        t.ZONED,
        "2027-01-04 00:00:00-03:30",
    ),
    *(
        (f"2027-01-04 09:30:00.{given}", t.DATETIME, f"2027-01-04 09:30:00{stored}")
        for given, stored in (("001", ""), ("002", ".003"), ("005", ".007"), ("009", ".01"))
    ),
    ("12 pm", t.TIME, "12:00:00"),
    (timedelta(hours=9), t.TIME, "09:00:00"),
    ("09:30+01", t.TIMETZ, "09:30:00+01:00"),
    (timedelta(hours=26), t.INTERVAL, "PT26H"),
    (-timedelta(hours=26), t.INTERVAL, "PT-26H"),
    ("26:00:00.5", t.INTERVAL, "PT26H0.5S"),
    (time(0), t.INTERVAL, "PT0S"),
    ("1 day", t.INTERVAL, "1 day"),
    ("-100:30", t.ELAPSED, "-100:30:00"),
    ("P1DT2H", t.ELAPSED, "26:00:00"),
    *((text, t.UUID, ID) for text in (ID.upper(), f"{{{ID}}}", ID.replace("-", ""))),
    ('{"a": [1, 2.50]}', t.JSON, '{"a": [1, 2.50]}'),
    (True, t.JSON, "true"),
    ("<a/>text<b/>", t.XML, "<a/>text<b/>"),
    (DECLARED_XML, t.XML, DECLARED_XML),
    (" large", t.ENUM, "Large"),
    ("MB", t.ENUM, "MB"),
    (1.0, t.ENUM, "1"),
    *((text, t.BINARY, b"\x1f\x8b") for text in ("0x1F8B", "\\x1f8b", "1f8b")),
    ("0x", t.BINARY, b""),
    ("0x01", t.BINARY4, b"\1\0\0\0"),
    ("POINT (1 2)", t.OTHER, "POINT (1 2)"),
    (7.0, t.ANY, 7),
    (7.5, t.ANY, 7.5),
    ("007", t.ANY, "007"),
    (date(2027, 1, 4), t.ANY, "2027-01-04"),
]  # fmt: skip

REFUSALS = [
    (BadCell("#N/A", "The cell holds the error #N/A."), t.BIGINT, "error #N/A"),
    *((9007199254740992.0, target, "16 or more digits") for target in (t.BIGINT, t.TEXT, t.WHOLE)),
    (2.155, t.PRICE, "--round"),
    ("1234567890123.456", t.WHOLE, "--round"),
    (1.5, t.BIGINT, "not a whole number"),
    (256.0, t.TINYINT, "256 is out of range for tinyint (0 to 255)."),
    ("1000000", t.PRICE, "out of range"),
    ("214748.3648", t.SMALLMONEY, "out of range"),
    *((text, t.REAL, "out of range") for text in ("1e39", "1e-46")),
    *((text, t.DOUBLE, "out of range") for text in ("1e400", "1e-400")),
    ("12345678901234567.89", t.LITE_DECIMAL, "more digits"),
    *(
        (text, t.DOUBLE, "not a number")
        for text in ("1_000", "nan", "١٢", "1,2,3", "1 2", "(5", "(-5)", "--5", "$5€", ".", "0x10")
    ),
    ("15%", t.PRICE, "percent"),
    (True, t.BIGINT, "not a number"),
    (date(2027, 1, 4), t.PRICE, "date or time"),
    ("abcde", t.CHAR, '"abcde" is too long for char(4)'),
    ("😀😀a", t.NVARCHAR, "too long"),
    ("ééa", t.UTF8, "too long"),
    ("a\0b", t.TEXT, "U+0000"),
    ("a\ud800", t.TEXT, "U+D800"),
    *((cell, t.BOOLEAN, "neither true nor false") for cell in (2.0, "maybe")),
    (datetime(2027, 1, 4, 9), t.DATE, "--round"),
    *((cell, t.DATE, "is a number") for cell in (46391.0, "46391")),
    (time(9), t.DATE, "without a date"),
    (date(1900, 2, 28), t.DATE, "before March 1900"),
    *((text, t.DATE, "calendar") for text in ("2027-02-29", "13/13/2027", "0000-00-00")),
    *((text, t.DATE, "century") for text in ("13/04/27", "4-Jan-27")),
    *((text, t.DATE, "not a date") for text in ("Jan 2027", "2027-W01-1", "infinity", "4 Foo 27")),
    ("03/04/2027", t.DATE, "--dates dmy"),
    ("2027-01-04 09:30+01:00", t.TIMESTAMP, "time zone"),
    (datetime(2027, 1, 4, tzinfo=UTC), t.DATE, "time zone"),
    ("2027-01-04 09:30:00.5", t.SECONDS, "--round"),
    ("2027-01-04 09:30:00.0031", t.DATETIME, "--round"),
    ("2027-01-04 23:59:59.999", t.DATETIME, "next day"),
    ("1752-12-31", t.DATETIME, "out of range"),
    ("2027-01-04 09:30:01", t.SMALLDATETIME, "has seconds"),
    *((cell, t.TIME, "not a time") for cell in ("9", "13 pm", "25:00", 0.5, timedelta(hours=25))),
    *((cell, t.INTERVAL, "units") for cell in (90.0, "90")),
    ("1 day", t.ELAPSED, "units"),
    ("839:00:00", t.ELAPSED, "out of range"),
    (ID[:-1], t.UUID, "not a UUID"),
    *((text, t.JSON, "JSON") for text in ("{a: 1}", "NaN", "[" * 100_000)),
    *((text, t.XML, "not XML") for text in ("<a>", "<a>&x;</a>", "</root><root>")),
    ('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', t.XML, "declares entities"),
    ("smal", t.ENUM, 'Did you mean "small"?'),
    ("Mb", t.ENUM, '"mb" or "MB"'),
    *((cell, t.BINARY, "hex") for cell in ("0x123", 1234.0)),
    ("0x0102030405", t.BINARY4, "too long"),
]  # fmt: skip


def short(parameter):
    return ascii(getattr(parameter, "name", parameter))[:40]


@pytest.mark.parametrize(("cell", "target", "expected"), VALUES, ids=short)
def test_value(cell, target, expected):
    assert repr(read(cell, target)) == repr(expected)


@pytest.mark.parametrize(("cell", "target", "words"), REFUSALS, ids=short)
def test_refusal(cell, target, words):
    gc.disable()  # Otherwise other tests' garbage may be finalized at the depth of nested JSON.
    try:
        problem = read(cell, target)
    finally:
        gc.enable()
    assert isinstance(problem, Problem)
    assert words in str(problem)


@pytest.mark.parametrize(
    ("cell", "target", "expected"),
    [
        (2.675, t.PRICE, "2.68"),
        ("-2.665", t.PRICE, "-2.67"),
        ("-0.001", t.PRICE, "0.00"),
        (-2.5, t.BIGINT, -3),
        ("2027-01-04 23:59", t.DATE, "2027-01-04"),
        ("2027-12-31 23:59:59.5", t.SECONDS, "2028-01-01 00:00:00"),
        ("2027-01-04 23:59:59.999", t.DATETIME, "2027-01-05 00:00:00"),
        ("2027-01-04 09:30:30", t.SMALLDATETIME, "2027-01-04 09:31:00"),
    ],
    ids=short,
)
def test_round_goes_half_away_from_zero(cell, target, expected):
    assert read(cell, target, round=True) == expected


def test_rounding_cannot_leave_the_range():
    assert "out of range" in str(read("999999.995", t.PRICE, round=True))
    assert "out of range" in str(read("9999-12-31 23:59:59.9", t.SECONDS, round=True))


@pytest.mark.parametrize("target", [t.BIGINT, t.WIDE, t.TEXT], ids=short)
def test_csv_cells_that_a_spreadsheet_damaged_fail(target):
    assert "error" in str(read("#N/A", target, Origin.TEXT))
    assert "digits are lost" in str(read("4.00638E+12", target, Origin.TEXT))
    assert "digits are lost" in str(read("4,00638E+12", target, Origin.TEXT))


def test_csv_exponents_that_lost_nothing_pass():
    assert read("1.2E+03", t.BIGINT, Origin.TEXT) == 1200
    assert read("4.006381333931E+12", t.BIGINT, Origin.TEXT) == 4006381333931
    assert read("4.00638E+12", t.DOUBLE, Origin.TEXT) == 4.00638e12


def test_typed_cells_are_exact():
    assert read(2**63 - 1, t.BIGINT, Origin.TYPED) == 2**63 - 1
    assert read(0.1 + 0.2, t.DOUBLE, Origin.TYPED) == 0.1 + 0.2
    assert read(Decimal("2.50"), t.TEXT, Origin.TYPED) == "2.50"
    assert read(date(1, 1, 1), t.DATE, Origin.TYPED) == "0001-01-01"
    assert "last digits" in str(read(2.0**60, t.BIGINT, Origin.TYPED))


def test_another_null_word():
    assert read("\\N", t.BIGINT, null_word="\\N") is None
    assert read("NULL", t.TEXT, null_word="\\N") == "NULL"
    assert read("#N/A", t.BIGINT, Origin.TEXT, null_word="#N/A") is None


@pytest.mark.parametrize("target", [t.BIGINT, t.PRICE, t.TEXT], ids=short)
def test_a_null_word_that_is_a_number_is_null_in_numeric_cells_too(target):
    assert read(-999.0, target, beside=[1.0], null_word="-999") is None


def test_a_message_is_short_and_has_no_control_codes():
    message = read("\x1b[2J" + "x" * 10_000, t.BIGINT).message
    assert len(message) < 80
    assert message.startswith('"\\x1b[2Jxxx')


def test_literals_ignore_the_conventions_of_sheets():
    options = Options(decimal="comma", dates="dmy")
    assert literal("1.250", t.PRICE, options) == "1.25"
    assert literal("NULL", t.PRICE, options) is None
    assert literal("", t.TEXT, options) == ""
    assert literal(uuid.UUID(ID), t.UUID, options) == ID
    assert "like 2027-01-04" in literal("03/04/2027", t.DATE, options).hint
    assert isinstance(literal("", t.INTERVAL, options), Problem)
    assert isinstance(literal(object(), t.TEXT, options), Problem)


@pytest.mark.parametrize(
    ("stored", "target", "expected"),
    [
        ("2027-01-04T09:30:00.000000", t.LITE_TIMESTAMP, "2027-01-04 09:30:00"),
        ("2027-01-04 00:00:00", t.DATE, "2027-01-04"),
        ("2027-01-04 09:30:00", t.DATE, "2027-01-04 09:30:00"),
        (ID.upper(), t.UUID, ID),
        ("2.50", t.NUMERIC, "2.5"),
        (1803.6, t.PRICE, "1803.60"),
        ("1.239", t.PRICE, "1.239"),
        (0.15000000596046448, t.REAL, 0.15),
        ("ab  ", t.CHAR, "ab"),
        ("ab  ", t.TEXT, "ab  "),
        ("NULL", t.DATE, "NULL"),
        (1799055000, t.LITE_TIMESTAMP, 1799055000),
        (None, t.DATE, None),
    ],
    ids=short,
)
def test_normal_form(stored, target, expected):
    assert normal_form(target)(stored) == expected


def test_single():
    assert single(0.15000000596) == 0.15
    assert single(16777217.0) == 16777216.0
    assert single(1.4e-45) == 1e-45
