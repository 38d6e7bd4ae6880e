"""The values of a list of dicts or a DataFrame arrive exactly."""

import enum
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from crudsync.errors import InputError
from crudsync.model.sheets import Source
from crudsync.sources.formats.frames import digest, is_frame, read_frame
from crudsync.sources.formats.typed import OUT_OF_RANGE

SOURCE = Source("the rows", "rows", bytes)
SECOND_TIME = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))
BEFORE_1970 = "1969-12-31T23:59:59.999999999"
Size = enum.StrEnum("Size", ["small"])


def columns_of(rows):
    assert is_frame(rows)
    book = read_frame(SOURCE, rows)
    return book.grid(book.tabs[0]).columns


def assert_exact(rows, cell):
    [[_, first, blank]] = columns_of(rows)
    assert (type(first), str(first), blank) == (type(cell), str(cell), None)


@pytest.mark.parametrize(
    ("value", "kind", "cell"),
    [
        (2**63 - 1, "Int64", 2**63 - 1),
        (2**64 - 1, "uint64[pyarrow]", 2**64 - 1),
        (10**30, object, 10**30),
        (True, "boolean", True),
        (0.1, "float64", 0.1),
        (0.1, "float32", 0.1),
        (0.1, "Float32", 0.1),
        (0.1, "float32[pyarrow]", 0.1),
        ("007", "str", "007"),
        ("a", "category", "a"),
        (2**60 + 1, pd.CategoricalDtype([2**60 + 1]), 2**60 + 1),
        (Decimal("1.10"), pd.ArrowDtype(pa.decimal128(9, 2)), Decimal("1.10")),
        (b"\0\xff", object, b"\0\xff"),
        (SECOND_TIME, "datetime64[us, Europe/Paris]", SECOND_TIME),
        (SECOND_TIME, pd.ArrowDtype(pa.timestamp("us", "Europe/Paris")), SECOND_TIME),
        (BEFORE_1970, "datetime64[ns]", BEFORE_1970),
        (np.datetime64("12000-01-01"), "datetime64[s]", OUT_OF_RANGE),
        (timedelta(hours=-30), "timedelta64[us]", timedelta(hours=-30)),
        (pd.Timedelta(-1), "timedelta64[ns]", "-PT0.000000001S"),
        ([1, 2], pd.ArrowDtype(pa.list_(pa.int8())), "[1,2]"),
    ],
)
def test_pandas(value, kind, cell):
    frame = pd.DataFrame({"a": pd.Series([value, None], dtype=kind)})
    before = frame.copy()
    assert_exact(frame, cell)
    assert frame.equals(before)


@pytest.mark.parametrize(
    ("value", "kind", "cell"),
    [
        (10**30, pl.Int128, 10**30),
        (0.1, pl.Float32, 0.1),
        (float("nan"), pl.Float64, None),
        ("a", pl.Categorical, "a"),
        (Decimal("1.10"), pl.Decimal(9, 2), Decimal("1.10")),
        (b"\0\xff", pl.Binary, b"\0\xff"),
        (SECOND_TIME.astimezone(UTC), pl.Datetime("us", "Europe/Paris"), SECOND_TIME),
        (-1, pl.Datetime("ns"), BEFORE_1970),
        (2**30, pl.Date, OUT_OF_RANGE),
        (100, pl.Time, "00:00:00.000000100"),
        (time(1, 2), pl.Time, time(1, 2)),
        (-1, pl.Duration("ns"), "-PT0.000000001S"),
        ({"b": [1]}, None, '{"b":[1]}'),
    ],
)
def test_polars(value, kind, cell):
    assert_exact(pl.DataFrame({"a": pl.Series([value, None], dtype=kind)}), cell)


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *[
            (blank, None)
            for blank in (np.nan, pd.NA, pd.NaT, Decimal("NaN"), np.datetime64("NaT", "ns"))
        ],
        (float("inf"), float("inf")),
        (np.int64(7), 7),
        (np.float32(0.1), 0.1),
        (np.str_("a"), "a"),
        (np.True_, True),
        (np.datetime64("2027-01-04"), date(2027, 1, 4)),
        (np.datetime64(BEFORE_1970), BEFORE_1970),
        (pd.Timestamp(SECOND_TIME), SECOND_TIME),
        (Size.small, "small"),
        (bytearray(b"a"), b"a"),
        (UUID(int=7), str(UUID(int=7))),
        ({"b": np.array([1, 2])}, '{"b":[1,2]}'),
    ],
)
def test_dicts(value, cell):
    assert_exact([{"a": value}, {}], cell)


def test_the_columns_of_dicts_are_all_their_keys():
    assert columns_of([{"a": 1}, {"b": 2, "a": 3}]) == [["a", 1, 3], ["b", None, 2]]


def test_an_index_is_a_column_only_if_it_is_named():
    frame = pd.DataFrame({"id": [7], "n": [1]}, index=[5])
    both = [["id", 7], ["n", 1]]
    assert columns_of(frame) == columns_of(frame.set_index("id")) == both
    assert columns_of(frame.set_index("id", drop=False)) == both
    assert columns_of(frame.set_index("id", append=True)) == both


def test_what_is_not_rows():
    assert not any(map(is_frame, ["a.csv", ["a.csv"], [], {"a": [1]}, pd.Series([1])]))
    with pytest.raises(InputError, match="Item 1 of the rows is of type tuple"):
        columns_of([{"a": 1}, (2,)])
    with pytest.raises(InputError, match="several levels"):
        columns_of(pd.DataFrame({("a", "b"): [1]}))


def test_the_digest_follows_the_cells():
    hashes = [digest(read_frame(SOURCE, [{"a": value}])) for value in (1, 1, "1", 10**30, b"1")]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 4
