"""A missing key that is all but the same as a stored one fails its row."""

import pytest
from harness import failures, outcomes

import crudsync
from crudsync.engine.plan import near_keys

PAIRS = [
    ("AB1", " AB1"),
    ("AB2", "AB2\u00a0"),
    ("AB3", "\u200bAB3"),
    ("Jos\u00e9", "Jose\u0301"),
    ("123", "00123"),
    ("AB4", "AB4  "),
]
ACTIONS = ["UPSERT", "ADD", "EDIT", "DELETE"]


@pytest.fixture(params=["read", "guessed"])
def size(request, monkeypatch):
    """In a large table, keys are found by guessing their spellings."""
    if request.param == "guessed":
        monkeypatch.setattr(near_keys, "LEAST_READ", 0)
        monkeypatch.setattr(near_keys, "READ_PER_KEY", 0)


def fill(db, keys, kind="STRING"):
    db.sql(f"CREATE TABLE t (code {kind} NOT NULL PRIMARY KEY, n integer)")
    assert change(db, [("ADD", key) for key in keys], n=1).ok


def change(db, rows, n=2, **options):
    return db.apply([("Action", "code", "n"), *((*row, n) for row in rows)], "t", **options)


@pytest.mark.parametrize("damaged", ["typed", "stored"])
def test_a_near_key_makes_no_twin(db, size, damaged):
    stored, typed = zip(*(pair[:: 1 if damaged == "typed" else -1] for pair in PAIRS))
    fill(db, stored)
    for action in ACTIONS:
        result = change(db, [(action, key) for key in typed], dry_run=True)
        for row in result.rows:
            # A collation may take the two for equal, and then the row has been found.
            is_found = row.verb in ("update", "delete") or "Already in" in (row.reason or "")
            assert is_found or "--exact-keys" in str(row.problems[0]), (action, row)
        assert {"B2", "B6"} <= failures(result).keys() or action == "ADD"


@pytest.mark.only("sqlite")
def test_the_message_shows_what_cannot_be_seen_and_the_way_on(db):
    fill(db, ["AB1", "00123"])
    first, second = change(db, [("UPSERT", "AB1\u00a0"), ("UPSERT", "123")]).rows
    assert "'AB1<U+00A0>', but one has 'AB1'" in first.reason
    assert ("--trim" in first.problems[0].hint, "--trim" in second.problems[0].hint) == (
        True,
        False,
    )
    assert "leading zeros" in second.reason
    assert change(db, [("UPSERT", "AB1\u00a0")], trim=True).ok
    added = change(db, [("UPSERT", "123")], exact_keys=True)
    assert db.rows("t") == [("00123", 1), ("123", 2), ("AB1", 2)]
    assert db.undo(db.undo(added.run).run).ok


def test_keys_that_differ_on_purpose_are_applied(db, size):
    fill(db, ["1", "01", "A01", "A B", "10"])
    rows = [("EDIT", "1"), ("EDIT", "01"), ("ADD", "A1"), ("ADD", "AB"), ("ADD", "100")]
    assert outcomes(change(db, rows)) == ["applied"] * 5


def test_a_stored_key_can_be_replaced_by_its_right_spelling(db):
    fill(db, [" AB1"])
    assert change(db, [("DELETE", " AB1"), ("ADD", "AB1")]).ok
    assert db.rows("t") == [("AB1", 2)]


def test_every_part_of_a_key_counts(db, size):
    columns = "site integer NOT NULL, a STRING NOT NULL, b STRING NOT NULL"
    db.sql(f"CREATE TABLE t ({columns}, PRIMARY KEY (site, a, b))")
    db.sql("INSERT INTO t VALUES (1, '007', 'x')")
    rows = [("site", "a", "b"), (1, "7", "x"), (2, "7", "x"), (1, "7", " x"), (1, "7", "y")]
    assert list(failures(db.apply(rows, "t", action="add"))) == ["B2", "B4"]


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_case_counts_as_the_collation_says(db):
    fill(db, [" AB1"], "CASELESS")
    assert list(failures(change(db, [("ADD", "ab1")]))) == ["B2"]


@pytest.mark.parametrize("missing", [{"missing": "delete"}, {"missing_set": "n=0"}])
def test_a_list_does_not_replace_a_row_by_its_twin(db, missing):
    fill(db, ["00123", "b"])
    file = db.csv("code,n|123,1|b,2", "t.csv")
    assert "leading zeros" in failures(crudsync.sync(file, db.url, **missing))["A2"]
    crudsync.sync(file, db.url, keep_going=True, **missing)
    assert db.rows("t") == [("00123", 1), ("b", 1)]
    assert crudsync.sync(file, db.url, exact_keys=True, **missing).ok


@pytest.mark.only("sqlite")
def test_a_key_without_an_index_is_read_and_not_guessed(db, size):
    db.sql("CREATE TABLE t (code STRING, n integer)")
    assert change(db, [("ADD", "x"), ("ADD", "A\u200bB")]).ok
    assert "invisible" in failures(change(db, [("UPSERT", "AB")], key="code"))["B2"]
