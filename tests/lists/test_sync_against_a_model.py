"""Random lists, judged by a model: the table as a dict."""

import os
import random

import pytest
from harness import Database

import crudsync

EXAMPLES = int(os.environ.get("CRUDSYNC_TEST_EXAMPLES", "30"))
SEED = int(os.environ.get("CRUDSYNC_TEST_SEED", "0"))
COLUMNS = ["shop", "name", "n", "live"]
TABLE = "shop integer, name STRING, n integer NOT NULL DEFAULT 7, live integer NOT NULL DEFAULT 1"


def drawn_rows(draw, names):
    choices = [[1, 1, 2, None], names, [1, 2], [1, 1, 0]]
    ids = draw.sample(range(1, 9), draw.randint(1, 7))
    return {id: dict(zip(COLUMNS, map(draw.choice, choices))) for id in ids}


def fill(db, table, rows):
    def literal(value):
        return "NULL" if value is None else repr(value)

    values = [", ".join(map(literal, [id, *row.values()])) for id, row in rows.items()]
    db.sql(f"DELETE FROM {table}", f"INSERT INTO {table} VALUES ({'), ('.join(values)})")


def as_tuples(rows):
    return [(id, *rows[id].values()) for id in sorted(rows)]


def expected(stored, listed, options):
    """The table after `sync`, or None if the run must fail."""
    shops = {None, 1, 2}
    if "scope" in options:
        shops = {1} if "=" in options["scope"] else {row["shop"] for row in listed.values()}
    after = {id: dict(row) for id, row in stored.items()}
    for id, cells in listed.items():
        old = stored.get(id)
        if cells["shop"] not in shops or (old and old["shop"] not in shops):
            return None
        row = after.setdefault(id, {"shop": None, "name": None, "n": 7, "live": 1})
        for column, cell in cells.items():
            is_blank = cell is None and "from_db" not in options
            keeps = column == "n" or row[column] == "" or options.get("blank") == "keep"
            if not (is_blank and keeps):
                row[column] = cell
        if "set" in options:
            row["live"] = 1
    for id, row in stored.items():
        if id in listed or row["shop"] not in shops or options.get("missing") == "keep":
            continue
        if "missing" in options:
            del after[id]
        elif "missing_set" in options:
            after[id]["live"] = 0
        else:
            return None
    return after


def as_source(draw, db, other, listed, options):
    """The list as a table, as a workbook, or shared out between two CSV files."""
    columns = list(next(iter(listed.values())))
    if "from_db" in options:
        other.sql("DROP TABLE IF EXISTS t")
        types = {"shop": "integer", "name": "text", "n": "integer"}
        declared = ", ".join(f"{name} {types[name]}" for name in columns)
        other.sql(f"CREATE TABLE t (id integer {draw.choice(['', 'PRIMARY KEY'])}, {declared})")
        fill(other, "t", listed)
        return "t"
    header, rows = ["id", *columns], [[id, *row.values()] for id, row in listed.items()]
    if draw.random() < 0.2:
        return db.workbook(t=[header, *rows])
    return [db.csv([header, *rows[start::2]]) for start in range(min(2, len(rows)))]


def test_sync_does_what_the_model_does(db, tmp_path):
    db.sql(f"CREATE TABLE t (id integer NOT NULL PRIMARY KEY, {TABLE})")
    with Database(str(tmp_path / "other.db"), tmp_path) as other:
        for seed in range(SEED, SEED + EXAMPLES // db.pick(sqlite=1, default=3)):
            try:
                one_example(random.Random(seed), db, other)
            except AssertionError as error:
                pytest.fail(f"Seed {seed}: {error}")


def one_example(draw, db, other):
    options = draw.choice(
        [{}, {"missing": "keep"}, {"missing_set": "live=0"}]
        + [{"missing": "delete"}, {"missing_set": "live=0", "set": "live=1"}] * 2
    )
    options |= draw.choice([{}, {"scope": "shop"}, {"scope": "shop=1"}])
    options |= draw.choice(
        [{}, {}, {"from_db": other.url}, {} if "scope" in options else {"blank": "keep"}]
    )
    from_db = "from_db" in options
    stored = drawn_rows(draw, ["a", "A", "", None])
    listed = drawn_rows(draw, ["a", "A", None, *[""] * from_db])
    columns = ["shop", *draw.sample(["name", "n"], draw.randint(0, 2))]
    for id, row in listed.items():
        if not from_db and draw.random() < 0.3:
            row["n"] = None
        if id in stored and draw.random() < 0.6:
            row = stored[id] | {
                "name": stored[id]["name"] if from_db else stored[id]["name"] or None
            }
        listed[id] = {column: row[column] for column in columns}
    if options.get("scope") == "shop=1" and draw.random() < 0.8:
        for id, row in listed.items():
            row["shop"] = stored.get(id, row)["shop"] = 1
    fill(db, "t", stored)
    source = as_source(draw, db, other, listed, options)
    after = expected(stored, listed, options)

    before = crudsync.diff(source, db.url, table="t", **options)
    result = crudsync.sync(source, db.url, table="t", **options)
    assert (result.ok, db.rows("t")) == (
        after is not None,
        as_tuples(stored if after is None else after),
    )
    if after is None:
        assert before.exit_code in (1, 5)
        return
    assert before.differs == (after != stored) == bool(result.run)
    assert crudsync.diff(source, db.url, table="t", **options).exit_code == 0
    assert crudsync.sync(source, db.url, table="t", **options).run is None
    if result.run:
        assert db.undo(result.run).ok
        assert db.rows("t") == as_tuples(stored)
