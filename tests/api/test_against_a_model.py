"""Random sheets must do what the database itself does when it is given one row at a time.

In a table that refers to itself, rows may wait for others. There the database gets them in the
order in which the planner settled them, which must keep that of the rows with one key.
"""

import random

import pytest
from harness import outcomes

from crudsync.databases.session import P
from crudsync.engine.plan.waiting_rows import WaitingRows
from crudsync.errors import RefusedError

COLUMNS = ("code", "up", "n")
SHAPES = {
    "plain": "code integer, up integer, n integer DEFAULT 3 CHECK (n <> 9)",
    "unique": "code integer NOT NULL UNIQUE, up integer, n integer",
    "tree": "code integer NOT NULL UNIQUE, up integer, n integer,"
    " FOREIGN KEY (up) REFERENCES {t} (id)",
    "cascade": "code integer, up integer, n integer,"
    " FOREIGN KEY (up) REFERENCES {t} (id) ON DELETE CASCADE",
    "set null": "code integer, up integer, n integer,"
    " FOREIGN KEY (up) REFERENCES {t} (id) ON DELETE SET NULL",
}


@pytest.fixture(params=["small", "large"])
def run_size(request):
    if request.param == "large":
        request.getfixturevalue("three_rows_are_many")


@pytest.fixture
def settled(monkeypatch):
    """The indexes of the rows in the order of their last tries, if any could wait."""
    order, tries = {}, WaitingRows.__iter__

    def watched(self):
        order.clear()
        for decider, index in tries(self):
            order.pop(index, None)
            order[index] = None
            yield decider, index

    monkeypatch.setattr(WaitingRows, "__iter__", watched)
    return order


def random_row(rng):
    def cell(highest):
        return rng.choice(["", "", "NULL", *(rng.randint(1, highest) for _ in range(6))])

    action = rng.choice(["ADD", "EDIT", "EDIT", "DELETE", "UPSERT", "UPSERT"])
    cells = ["", "", ""] if action == "DELETE" else [cell(12), cell(8), cell(9)]
    return [action, rng.randint(1, 8), *cells]


def one_row(backend, row):
    """The rule table, written out as plainly as it can be."""
    action, key, *cells = row
    given = {name: None if cell == "NULL" else cell for name, cell in zip(COLUMNS, cells) if cell}
    found = backend.query(f"SELECT {', '.join(COLUMNS)} FROM model WHERE id = {P}", [key])
    same = found and given.items() <= dict(zip(COLUMNS, found[0])).items()
    if (action == "DELETE" and not found) or (action != "DELETE" and same):
        return "skipped"
    if action == ("ADD" if found else "EDIT"):
        return "failed"
    if action == "DELETE":
        sql = f"DELETE FROM model WHERE id = {P}"
    elif found:
        sql = f"UPDATE model SET {', '.join(f'{name} = {P}' for name in given)} WHERE id = {P}"
    else:
        names = [*given, "id"]
        sql = f"INSERT INTO model ({', '.join(names)}) VALUES ({', '.join(P * len(names))})"
    try:
        backend.execute(sql, [*given.values(), key])
    except RefusedError:
        return "failed"
    return "applied"


def in_order(backend, rows, order):
    """What becomes of each row, if the model gets them in this order."""
    for key in {row[1] for row in rows}:
        with_key = [index for index in order if rows[index][1] == key]
        assert with_key == sorted(with_key)
    found = {index: one_row(backend, rows[index]) for index in order}
    return [found[index] for index in range(len(rows))]


def refill_model(db, rows):
    db.sql("UPDATE model SET up = NULL", "DELETE FROM model")
    for key, code, _, n in rows:
        sql = f"INSERT INTO model (id, code, n) VALUES ({P}, {P}, {P})"
        db.backend.execute(sql, [key, code, n])
    for key, _, up, _ in rows:
        db.backend.execute(f"UPDATE model SET up = {P} WHERE id = {P}", [up, key])


@pytest.mark.usefixtures("run_size")
@pytest.mark.parametrize("shape", SHAPES)
def test_random_sheets(db, shape, settled):
    if db.dialect == "mssql" and "ON DELETE" in SHAPES[shape]:
        shape = "tree"  # SQL Server allows no cascade within one table.
    for table in ("model", "t"):
        db.sql(f"CREATE TABLE {table} (id integer PRIMARY KEY, {SHAPES[shape].format(t=table)})")
    rng = random.Random(shape)
    for _ in range(12):
        before = db.rows("t")
        rows = [random_row(rng) for _ in range(rng.randint(1, 25))]
        checked = shape == "plain" and any(row[4] == 9 for row in rows)
        while rows:  # Each time without the rows that fail, until none does.
            sheet = [["Action", "id", *COLUMNS], *rows]
            preview = outcomes(db.apply(sheet, "t", dry_run=True, cascade=True))
            expected = in_order(db.backend, rows, list(settled) or range(len(rows)))
            planned = [each.replace("applied", "planned") for each in expected]
            assert checked or preview == planned, rows
            result = db.apply(sheet, "t", cascade=True)
            if "failed" not in expected:
                assert outcomes(result) == expected, rows
                break
            assert outcomes(result).index("failed") == expected.index("failed"), rows
            assert db.rows("t") == before
            refill_model(db, before)
            rows = [row for row, outcome in zip(rows, expected) if outcome != "failed"]
        assert db.rows("t") == db.rows("model"), rows

        if result.counts.applied:
            undone = db.undo(result.run)
            assert (undone.ok, db.rows("t")) == (True, before), rows
            assert db.undo(undone.run).ok
            assert db.rows("t") == db.rows("model")


@pytest.mark.usefixtures("run_size")
def test_generated_keys_come_in_sheet_order(db):
    for table in ("model", "t"):
        db.sql(
            f"CREATE TABLE {table} (id AUTO PRIMARY KEY, n integer, day date DEFAULT '2027-01-04')"
        )
    rng = random.Random(1)
    for _ in range(8):
        keys = [key for (key,) in db.rows("t", "id")]
        doomed = rng.sample(keys, len(keys) // 2)
        rows = [["DELETE", key, "", ""] for key in doomed]
        rows += [
            ["ADD", "", rng.randint(1, 10**6), rng.choice(["", "2027-02-02"])] for _ in range(6)
        ]
        rng.shuffle(rows)
        for action, key, n, day in rows:
            added = f"(n, day) VALUES ({n}, '{day}')" if day else f"(n) VALUES ({n})"
            db.sql(
                f"INSERT INTO model {added}"
                if action == "ADD"
                else f"DELETE FROM model WHERE id = {key}"
            )
        assert db.apply([["Action", "id", "n", "day"], *rows], "t").ok
        assert db.rows("t") == db.rows("model"), rows
