"""Headers that name no column, and a key for each table."""

import re

import pytest

from crudsync import InputError

pytestmark = pytest.mark.only("sqlite", "postgresql")


def refusal(db, source, table=None, **options):
    with pytest.raises(InputError) as caught:
        db.apply(source, table, **options)
    return caught.value


def test_all_unknown_headers_come_in_one_message_whose_hint_works(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, code STRING, amount integer)")
    sheet = "Action,id,cod,kode,amont,remark | ADD,1,a,b,3,x"
    error = refusal(db, sheet, "t")
    assert re.fullmatch(
        r"t has no columns cod, kode, amont, remark \(.*, cells C1, D1, E1, F1\)\.", error.message
    )
    maps = dict(re.findall(r'--map "(\w+)=(\w+)"', error.hint))
    ignored = re.findall(r'--ignore "(\w+)"', error.hint)
    assert (maps, ignored) == ({"cod": "code", "amont": "amount"}, ["kode", "remark"])
    assert db.apply(sheet, "t", map=maps, ignore=ignored).ok
    assert db.rows("t") == [(1, "a", 3)]


def test_no_hint_offers_a_column_that_has_a_header(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, name STRING, n integer)")
    error = refusal(db, "Action,id,name,names | ADD,1,a,b", "t")
    assert '--map "names=n" uses that' in error.hint


@pytest.fixture
def book(db):
    for table in ("a", "b", "c"):
        db.sql(
            f"CREATE TABLE {table} (id integer PRIMARY KEY, code STRING, name STRING, n integer)",
            f"INSERT INTO {table} VALUES (1, 'x', 'y', 0), (2, 'y', 'x', 0)",
        )
    return db.workbook(
        a="Action,code,n | EDIT,x,1", b="Action,name,n | EDIT,x,2", c="Action,id,n | EDIT,1,3"
    )


@pytest.mark.parametrize("key", [["a.code", "B.Name"], ["code", "b.name", "c.id"]])
def test_each_table_has_its_own_key(db, book, key):
    assert db.apply(book, key=key).ok
    assert [db.rows(table, "id, n") for table in "abc"] == [
        [(1, 1), (2, 0)],
        [(1, 0), (2, 2)],
        [(1, 3), (2, 0)],
    ]


def test_a_key_may_name_the_schema_too(db, book):
    schema = db.pick(sqlite="main", postgresql="public")
    assert db.apply(book, key=[f"{schema}.a.code", f"{schema}.b.name"]).ok


def test_a_key_for_a_misspelled_table_or_column_is_refused(db, book):
    assert refusal(db, book, key=["aa.code"]).message == "There is no table aa."
    assert "a has no column kode" in refusal(db, book, key=["a.kode"]).message


@pytest.mark.parametrize("key", ["part.no", "t.part.no"])
def test_a_key_column_may_have_a_dot_in_its_name(db, key):
    db.sql('CREATE TABLE t ("part.no" integer, n integer)', "INSERT INTO t VALUES (7, 0)")
    assert db.apply("Action,part.no,n | EDIT,7,1", "t", key=key).ok
    assert db.rows("t") == [(7, 1)]


def test_new_tables_get_their_own_keys(db):
    book = db.workbook(a="Action,code,n | ADD,x,1", b="Action,name,n | ADD,x,2")
    assert db.apply(book, key=["a.code", "b.name"], create=True).ok
    assert db.apply("Action,name,n | EDIT,x,5", "b").ok
