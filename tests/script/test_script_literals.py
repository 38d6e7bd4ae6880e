"""Every value and every name reaches the database as it is, and is compared exactly."""

import random
import struct

import pytest
from awkward_text import PIECES, awkward
from column_types import FAMILIES, Sampler, cell, types_of
from harness import with_setting
from sql_clients import TUNED, commits, scripted, stops

import crudsync
from crudsync.databases.session import P

pytestmark = pytest.mark.only(*TUNED)

CODE_PAGES = {
    "postgresql": {
        "PGCLIENTENCODING": "SJIS",
        "PGOPTIONS": "-c standard_conforming_strings=off -c datestyle=German",
    },
    "mysql": {"options": ["--default-character-set=gbk"]},
}


@pytest.fixture(params=FAMILIES)
def types(request, db):
    return types_of(db, request.param)


def test_each_type_is_added_edited_and_deleted_as_apply_would(db, types):
    t = Sampler(db, types)
    edits = t.sheet("EDIT")
    rotated = [
        edits[0],
        *([*row[:2], *other[2:]] for row, other in zip(edits[1:], [*edits[2:], edits[1]])),
    ]
    deletes = [["Action", "id"], *(["DELETE", row[1]] for row in edits[1:])]
    for sheet in (t.sheet("ADD"), rotated, deletes):
        start, result = t.stored(), scripted(db, sheet, "t")
        assert result.script.read_bytes().isascii()
        commits(db, result.script)
        by_script = t.stored()
        commits(db, result.undo_script)
        assert t.stored() == start
        assert db.apply(sheet, "t").ok
        assert t.stored() == by_script


def test_each_type_is_guarded(db, types):
    t = Sampler(db, types)
    assert db.apply([t.header, ["ADD", 1, *(cell(each, 0) for each in types)]], "t").ok
    script = scripted(db, "Action,id|DELETE,1", "t").script
    for column, each in zip(t.columns, types):
        edit = db.apply([["Action", "id", column], ["EDIT", 1, cell(each, 1)]], "t")
        stops(db, script, "t id 1 ")
        assert db.undo(edit.run).ok
    commits(db, script)
    assert db.rows("t", "id") == []


def test_each_type_finds_a_row_as_a_key(db, types):
    types, sheets = [each for each in types if each.key], {}
    for at, each in enumerate(types):
        declared = each.declared.removesuffix(" NULL")
        db.sql(f"CREATE TABLE k{at} (k {declared} NOT NULL PRIMARY KEY, n integer)")
        one, two = cell(each, 0), cell(each, 1)
        sheets[f"k{at}"] = [
            ["Action", "k", "n"],
            ["ADD", one, 0],
            ["ADD", two, 2],
            ["EDIT", one, 1],
        ]
    result = scripted(db, db.workbook(**sheets))
    commits(db, result.script)
    assert [db.rows(name, "n") for name in sheets] == [[(1,), (2,)]] * len(types)
    commits(db, result.undo_script)
    assert [db.rows(name, "n") for name in sheets] == [[]] * len(types)


def test_text_stays_text_whatever_the_clients_code_page(db):
    rng = random.Random(1)
    texts = [*(f"<{piece}>" for piece in PIECES), *(awkward(rng) for _ in range(60))]
    texts += ["x" * 5000 + "\n" + "y" * 5000, ("z" * 200 + "日") * 60]
    if not db.is_babelfish:  # It reads a binary as UTF-8.
        texts.append("é'\n" * 3000)
    if db.dialect in ("sqlite", "mysql"):
        texts.append("a\0b")
    long_text = db.pick(mssql="nvarchar(max)", default="text")
    db.sql(f"CREATE TABLE t (id integer PRIMARY KEY, a {long_text})")
    result = scripted(db, [["id", "a"], *enumerate(texts)], "t", action="add", note="".join(PIECES))
    for path in (result.script, result.undo_script):
        text = path.read_text()
        assert text.isascii()
        assert "$(" not in text or db.dialect != "mssql"
    settings = CODE_PAGES.get(db.dialect, {})
    commits(db, result.script, **settings)
    assert db.rows("t") == list(enumerate(texts))
    commits(db, result.undo_script, **settings)
    assert db.rows("t") == []


@pytest.mark.parametrize(
    "name", ["größe 日", 'it\'s "a" `b` [c]', "$(x) $crudsync$ :y {} %s\\", "a\nGO\n.quit\n\\q"]
)
def test_a_name_stays_a_name(db, name):
    key = "AUTO"
    if db.is_babelfish:  # It trips over these characters, and over IDENTITY_INSERT with a space.
        name, key = name.replace("日", "é").replace("]", ""), "integer"
    table, column = db.quote(f"t {name}"), db.quote(f"c {name}")
    db.sql(f"CREATE TABLE {table} (id {key} PRIMARY KEY, {column} STRING)")
    if db.is_babelfish:
        db.sql(f"INSERT INTO {table} VALUES (1, 'a'), (2, 'b')")
    else:
        db.sql(f"INSERT INTO {table} ({column}) VALUES ('a'), ('b')")
    rows = [
        ["Action", "id", f"c {name}"],
        ["EDIT", 1, "x"],
        ["DELETE", 2, ""],
        ["ADD", 7, name[:9]],
    ]
    result = scripted(db, db.csv(rows, f"{name[:9].replace('"', '')}.csv"), f"t {name}")
    settings = CODE_PAGES.get(db.dialect, {})
    commits(db, result.script, **settings)
    assert db.rows(table) == [(1, "x"), (7, name[:9])]
    stops(db, result.script, "t ")
    commits(db, result.undo_script, **settings)
    assert db.rows(table) == [(1, "a"), (2, "b")]


def test_a_double_keeps_its_last_bit_and_is_guarded_by_it(db):
    rng = random.Random(2)
    numbers = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(100)]
    numbers = [number for number in numbers if 1e-300 < abs(number) < 1e308]
    numbers += [round(rng.random() * 10 ** (n % 12), n % 17) for n in range(300)]
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, n double precision)")
    result = scripted(db, [["id", "n"], *enumerate(map(repr, [0.3, *numbers]))], "t", action="add")
    commits(db, result.script)
    assert db.rows("t") == list(enumerate([0.3, *numbers]))
    db.backend.execute(f"UPDATE t SET n = {P} WHERE id = 0", [0.1 + 0.2])
    stops(db, result.undo_script, "t id 0 ")


def test_a_key_that_is_only_equal_by_its_collation_is_not_the_planned_one(db):
    db.sql("CREATE TABLE t (k CASELESS PRIMARY KEY, n integer)", "INSERT INTO t VALUES ('a', 1)")
    script = scripted(db, "Action,k,n|EDIT,A,2", "t").script
    db.sql("UPDATE t SET k = 'A'")
    stops(db, script, "t k 'a' ")
    db.sql("UPDATE t SET k = 'a'")
    commits(db, script)
    assert db.rows("t") == [("a", 2)]


@pytest.mark.only("mysql")
def test_an_instant_and_a_zero_date_in_another_zone(db):
    db.sql(
        "SET sql_mode = ''", "CREATE TABLE t (id integer PRIMARY KEY, at timestamp NULL, d date)"
    )
    db.sql("INSERT INTO t VALUES (1, 0, 0), (2, FROM_UNIXTIME(1800000000), '2027-00-00')")
    result = scripted(db, "Action,id,at,d|EDIT,1,2027-01-15 08:00:01Z,2027-01-01|DELETE,2,,", "t")
    commits(db, result.script, options=["--init-command=SET time_zone = '+05:30'"])
    assert db.rows("t", "id, UNIX_TIMESTAMP(at)") == [(1, 1800000001)]


@pytest.mark.only("postgresql")
def test_a_value_that_is_read_in_the_sessions_zone(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, r tstzrange)")
    db.sql("INSERT INTO t VALUES (1, '[2027-01-01, 2027-02-01)')")
    url = with_setting(db.url, "options=-c%20timezone%3DAsia/Tokyo")
    result = crudsync.apply(
        db.csv("Action,id|DELETE,1"), url, table="t", script=db.folder / "a.sql"
    )
    commits(db, result.script)
    assert db.rows("t") == []
