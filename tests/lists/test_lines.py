"""The shortcut for a large text file gives what reading the whole file gives."""

import os
import random

import pytest
from list_support import diff, sync

from crudsync.changes.lists import lines
from crudsync.changes.lists.files import FileList
from crudsync.errors import InputError

EXAMPLES = int(os.environ.get("CRUDSYNC_TEST_EXAMPLES", "60"))
HEADER = "id,name,price,live,day"
ODD_CELLS = [
    ["", "x", "7", "007", "99", "Total", " 9"],
    ["", "NULL", "a,b", '"a,b"', '"a ""b"""', '"a\nb"', '="007"', '"007"', '3" nail', '"x', "\x1f"],
    ["", "NULL", "1.5", "1.250", '"1,5"', "2.00", "dear", "(3.25)"],
    ["", "TRUE", "FALSE", "False", "no", "1", "maybe"],
    ["", "2027-01-04", "03/04/2027", "13/04/2027", "2027-02-30"],
]


@pytest.fixture
def t(db, monkeypatch):
    for name, value in {"SMALLEST_BYTES": 0, "TOP": 2, "BOTTOM": 2}.items():
        monkeypatch.setattr(lines, name, value)
    db.sql(
        "CREATE TABLE t (id integer NOT NULL PRIMARY KEY, name STRING, price decimal(8, 2),"
        " live BOOL, day date)"
    )
    rows = [
        [id, f"é {id}", f"{id}.50", ["TRUE", "FALSE"][id % 2], "2027-01-04"] for id in range(20)
    ]
    for id, name in enumerate(["NULL", "a,b", 'a "b"', "a\nb", "007", "\x1f", None], 6):
        rows[id][1] = name
    rows[14][2:] = None, None, None
    assert db.apply([HEADER.split(","), *rows], "t", action="add", null_word="none").ok
    db.sql("UPDATE t SET name = '' WHERE id = 13", """UPDATE t SET name = '="007"' WHERE id = 15""")
    return db


def plain_rows():
    return [
        [str(id), f"é {id}", f"{id}.50", ["TRUE", "FALSE"][id % 2], "2027-01-04"]
        for id in range(20)
    ]


def written(db, rows, end="\n"):
    path = db.folder / "list.csv"
    path.write_bytes("".join(f"{line}{end}" for line in [HEADER, *map(",".join, rows)]).encode())
    return path


def outcome(db, path, **options):
    try:
        result = sync(db, path, dry_run=True, **options)
    except InputError as error:
        return str(error)
    return result.plan, str(result.error), result.notes, result.tally, result.rows


def test_it_is_taken_and_can_write(t, monkeypatch):
    rows = plain_rows()
    rows[7][1], rows[16][2], rows[17][0] = '"a,b"', "9", "30"
    path = written(t, rows, "\r\n")
    monkeypatch.setattr(lines, "_MOST_DIFFERING", 1)
    with monkeypatch.context() as patch:
        patch.delattr(FileList, "sift")
        result = sync(t, path, missing="delete")
    assert (result.counts.applied, result.counts.skipped) == (12, 9)
    assert [row.key["id"] for row in result.rows] == [*range(17), 30, 18, 19, 17]
    monkeypatch.setattr(lines, "SMALLEST_BYTES", 10**9)
    assert not diff(t, path).differs


@pytest.mark.parametrize("spelled", [["10", "0.5", "3", "1e+30"], ["10.0", "0.5", "3.0", "1e+30"]])
@pytest.mark.only("sqlite", "postgresql")
def test_it_follows_the_usual_spellings_of_numbers_and_times(t, monkeypatch, spelled):
    ten, half, three, huge = spelled
    t.sql("CREATE TABLE u (id integer PRIMARY KEY, d decimal(8, 2), f double precision, m MOMENT)")
    cells = [[ten, three, "2027-01-04T09:30:00"], [half, huge, ""]]
    rows = [["id", "d", "f", "m"], *([id, *cells[id % 2]] for id in range(20))]
    assert t.apply(rows, "u", action="add").ok
    t.sql("UPDATE u SET d = 100 WHERE id = 8", "UPDATE u SET f = 1e3 WHERE id = 9")
    monkeypatch.delattr(FileList, "sift")
    assert diff(t, t.csv(rows), "u").counts.planned == 2


def test_both_ways_agree(t, monkeypatch):
    monkeypatch.setattr(lines, "_MOST_DIFFERING", 1)
    for seed in range(EXAMPLES // t.pick(sqlite=1, default=4)):
        draw, rows = random.Random(seed), plain_rows()
        for id, name in {
            6: "NULL",
            7: '"a,b"',
            8: '"a ""b"""',
            12: "",
            13: "",
            15: '="007"',
        }.items():
            if draw.random() < 0.4:
                rows[id][1] = name
        for _ in range(draw.randint(0, 2)):
            column = draw.randrange(5)
            draw.choice(rows[2:])[column] = draw.choice(ODD_CELLS[column])
        for _ in range(draw.randint(0, 1)):
            extra = [
                [""],
                [""] * 5,
                HEADER.split(","),
                draw.choice(rows),
                [*draw.choice(rows), "x"],
            ]
            rows.insert(draw.randint(2, 20), draw.choice([*extra, *[["50", *rows[0][1:]]] * 5]))
        gone = draw.randint(2, 30)
        del rows[gone : gone + 1]
        path = written(t, rows, draw.choice(["\n", "\r\n"]))
        options = {"missing": "delete", "blank": draw.choice(["null", "keep"])}
        monkeypatch.setattr(lines, "SMALLEST_BYTES", 0)
        short = outcome(t, path, **options)
        monkeypatch.setattr(lines, "SMALLEST_BYTES", 10**9)
        assert short == outcome(t, path, **options), f"Seed {seed}: {rows}"
