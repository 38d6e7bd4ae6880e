"""Lists that are tables of another database."""

import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from column_types import FAMILIES, Sampler, types_of
from harness import Database
from list_support import reasons

import crudsync
from crudsync.changes.lists.tables import TableList
from crudsync.changes.lists.transfer import transferred
from crudsync.databases.mssql.types import column_type as mssql
from crudsync.databases.mysql.types import column_type as mysql
from crudsync.databases.postgresql.types import column_type as postgresql
from crudsync.databases.sqlite.types import column_type as sqlite
from crudsync.errors import InputError, UnavailableError
from crudsync.model.results import Problem

TUNED = ("sqlite", "postgresql", "mysql", "mssql")


@pytest.fixture
def other(tmp_path):
    """A SQLite database beside the one under test."""
    with Database(str(tmp_path / "other.db"), tmp_path) as database:
        yield database


def sync(source, target, *tables, **options):
    return crudsync.sync(tables or "t", target.url, from_db=source.url, **options)


def differs(source, target, *tables):
    return crudsync.diff(tables or "t", target.url, from_db=source.url).differs


def test_foreign_keys_order_the_tables(db, other):
    for each in (db, other):
        each.sql(
            "CREATE TABLE kinds (id integer NOT NULL PRIMARY KEY, name STRING)",
            "CREATE TABLE parts (id integer NOT NULL PRIMARY KEY,"
            " kind_id integer, FOREIGN KEY (kind_id) REFERENCES kinds (id))",
            "INSERT INTO kinds VALUES (1, 'metal')",
            "INSERT INTO parts VALUES (1, 1)",
        )
    db.sql("INSERT INTO kinds VALUES (2, 'wood')", "INSERT INTO parts VALUES (2, 2), (3, 2)")
    other.sql("INSERT INTO kinds VALUES (3, 'glass')", "INSERT INTO parts VALUES (2, 3), (4, 3)")
    result = sync(other, db, "parts", "kinds", missing="delete")
    assert (result.counts.applied, result.counts.skipped) == (5, 2)
    assert (db.rows("kinds"), db.rows("parts")) == (other.rows("kinds"), other.rows("parts"))
    assert not differs(other, db, "parts", "kinds")
    assert db.undo(result.run).ok
    assert db.rows("parts") == [(1, 1), (2, 2), (3, 2)]


@pytest.mark.only(*TUNED)
def test_values_go_there_and_back(db, other):
    columns = "id integer NOT NULL PRIMARY KEY, s STRING, d decimal(12, {}), b BOOL, m MOMENT, x {}"
    blob = db.pick(postgresql="bytea", sqlite="blob", default="varbinary(9)")
    db.sql(f"CREATE TABLE t ({columns.format(4, blob)})")
    other.sql(*(f"CREATE TABLE {name} ({columns.format(2, 'blob')})" for name in ("t", "back")))
    other.sql(
        "INSERT INTO t VALUES (1, '', 0.1, 1, '2027-01-04 09:30:00', x'00ff'),"
        " (2, 'NULL', -12345678.25, 0, NULL, x''), (3, ' ', NULL, NULL, NULL, NULL),"
        " (4, NULL, 0, 1, '1999-12-31 23:59:59', x'41'), (5, '#N/A é', 1.25, 0, NULL, NULL)"
    )
    if db.is_babelfish:  # Its CONVERT stores the hex digits themselves.
        other.sql("UPDATE t SET x = NULL")
    assert sync(other, db).counts.applied == 5
    assert not differs(other, db)
    assert sync(db, other, table="back").counts.applied == 5
    assert other.rows("back") == other.rows("t")
    db.sql("UPDATE t SET s = NULL WHERE id = 1", "UPDATE t SET d = 0.1234 WHERE id = 2")
    result = sync(db, other, table="back", keep_going=True)
    assert result.counts.applied == 1
    assert "has more decimals than the 2" in reasons(result)


UUID = "123e4567-e89b-12d3-a456-426614174000"
ZONED, NAIVE = "timestamp with time zone", "timestamp without time zone"
FAILS = object()


@pytest.mark.parametrize(
    ("source", "value", "target", "expected"),
    [
        (postgresql("numeric"), "0.30000000000000004", mysql("decimal(9,2)"), FAILS),
        (postgresql("numeric"), "1.5", mysql("decimal(9,3)"), "1.500"),
        (postgresql("numeric(9,3)"), "1.250", mssql("float"), 1.25),
        (postgresql("numeric"), "NaN", mysql("double"), FAILS),
        (postgresql("numeric"), "NaN", postgresql("real"), "NaN"),
        (postgresql("numeric(30,2)"), "12345678901234567.89", sqlite("decimal(30,2)"), FAILS),
        (postgresql("bigint"), 2**53 + 1, mysql("double"), FAILS),
        (postgresql("bigint"), 2**31, mysql("int"), FAILS),
        (mysql("double"), 0.1 + 0.2, postgresql("numeric(9,2)"), FAILS),
        (mysql("double"), 0.123456789, postgresql("real"), FAILS),
        (mysql("double"), 0.1, postgresql("numeric(9,2)"), "0.10"),
        (mysql("tinyint(1)"), True, postgresql("smallint"), 1),
        (mysql("int"), 2, postgresql("boolean"), FAILS),
        (sqlite("text"), "12", postgresql("integer"), 12),
        (sqlite("text"), "007", postgresql("integer"), FAILS),
        (sqlite("text"), "1,250", postgresql("integer"), FAILS),
        (sqlite("text"), "", postgresql("integer"), FAILS),
        (sqlite("text"), "ab ", postgresql("character(5)"), FAILS),
        (sqlite("text"), "a\0", postgresql("text"), FAILS),
        (sqlite("text"), "Red", mysql("enum('red')"), FAILS),
        (sqlite("text"), "abcd", postgresql("bytea"), FAILS),
        (sqlite("text"), UUID.upper(), postgresql("uuid"), UUID),
        (postgresql("uuid"), UUID, mysql("char(36)"), UUID),
        (postgresql("uuid"), UUID, mysql("binary(16)"), FAILS),
        (postgresql("bytea"), b"a", mysql("binary(2)"), FAILS),
        (postgresql("bytea"), b"a", mysql("text"), FAILS),
        (postgresql(ZONED), "2027-01-04 09:30:00+00:00", mysql("datetime"), FAILS),
        (mysql("datetime"), "2027-01-04 09:30:00", postgresql(ZONED), FAILS),
        (mysql("datetime"), "2027-01-04 09:30:00", postgresql("date"), FAILS),
        (mysql("date"), "0000-00-00", postgresql("date"), FAILS),
        (mysql("date"), "2027-01-04", postgresql(NAIVE), "2027-01-04 00:00:00"),
        (postgresql(NAIVE), "2027-01-04 09:30:00.5", mysql("datetime"), FAILS),
        (postgresql(NAIVE), "2027-01-04 09:30:00.001", mssql("datetime"), FAILS),
        (
            postgresql(NAIVE),
            "2027-01-04 09:30:00.003",
            mssql("datetime"),
            "2027-01-04 09:30:00.003",
        ),
        (mysql("time"), "09:30:00", postgresql("time without time zone"), "09:30:00"),
    ],
)
def test_a_value_arrives_exactly_or_fails(source, value, target, expected):
    new, null = transferred([value, None], source[0], target[0], round=False)
    assert (FAILS if isinstance(new, Problem) else new, null) == (expected, None)


@pytest.mark.parametrize("stored", ["abc", "other"])
def test_keys_that_only_the_source_tells_apart_fail(db, other, stored):
    db.skip_on_babelfish("it has no such collation")
    db.sql("CREATE TABLE t (k CASELESS NOT NULL PRIMARY KEY)", f"INSERT INTO t VALUES ('{stored}')")
    other.sql("CREATE TABLE t (k text PRIMARY KEY)", "INSERT INTO t VALUES ('abc'), ('ABC')")
    assert "k 'abc': to t, the same key" in reasons(sync(other, db, missing="keep"))


def test_a_staging_table_without_a_key(db, other):
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, s STRING, shop integer)")
    db.sql("INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2)")
    other.sql(
        "CREATE TABLE stage (no text, s text)", "INSERT INTO stage VALUES ('1', 'a'), ('4', 'd')"
    )
    options = {"table": "t", "map": "no=id", "scope": "shop=1", "missing": "delete"}
    for row, reason in [("'1', 'a'", "Several rows"), ("NULL, 'x'", "The key is NULL")]:
        other.sql(f"INSERT INTO stage VALUES ({row})")
        assert reason in reasons(sync(other, db, "stage", **options))
        other.sql("DELETE FROM stage WHERE rowid > 2")
    assert sync(other, db, "stage", **options).ok
    assert db.rows("t") == [(1, "a", 1), (3, "c", 2), (4, "d", 1)]


@pytest.mark.only("postgresql", "mysql")
def test_all_tables_are_read_in_one_snapshot_and_only_with_select(db, clerk, other, monkeypatch):
    for each in (db, other):
        each.sql(*(f"CREATE TABLE {name} (id integer PRIMARY KEY)" for name in "ab"))
    db.sql("INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (1)")
    clerk.grant("SELECT", "a", "b")
    sift = TableList.sift

    def sift_and_insert(*arguments):
        sifted = sift(*arguments)
        db.sql("UPDATE b SET id = 2")
        return sifted

    monkeypatch.setattr(TableList, "sift", sift_and_insert)
    assert sync(clerk, other, "a", "b").ok
    assert other.rows("b") == [(1,)]


@pytest.mark.only("postgresql")
def test_no_row_is_missing_while_a_policy_hides_some_of_the_source(db, clerk, other):
    for each in (db, other):
        each.sql("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    db.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY", "CREATE POLICY p ON t USING (id = 1)")
    clerk.grant("SELECT", "t")
    assert "a row policy may hide" in " ".join(sync(clerk, other, missing="delete").notes)
    assert other.rows("t") == [(1,), (2,)]


@pytest.mark.only("firebird")
def test_a_source_without_a_snapshot_is_refused(db, other):
    for each in (db, other):
        each.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY)")
    with pytest.raises(InputError, match="in one snapshot"):
        sync(db, other)


@pytest.mark.only("postgresql", "mysql")
def test_a_password_does_not_show(db, other):
    other.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    url = (
        db.url.replace("//", "//nobody:hunter2@", 1)
        .replace("@postgres@", "@")
        .replace("@root@", "@")
    )
    with pytest.raises((InputError, UnavailableError), match=r"^--from: ") as raised:
        crudsync.diff("t", other.url, from_db=url)
    assert "hunter2" not in str(raised.value)


def test_memory_does_not_grow_with_the_rows_that_agree(tmp_path):
    def peak(rows):
        path = tmp_path / f"{rows}.db"
        with closing(sqlite3.connect(path, autocommit=True)) as connection:
            connection.executescript(
                "CREATE TABLE t (id integer PRIMARY KEY, s text);"
                f"WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT {rows})"
                " INSERT INTO t SELECT i, 'row ' || i FROM n;"
                "CREATE TABLE u (id integer PRIMARY KEY, s text);"
                "INSERT INTO u SELECT * FROM t WHERE id % 5000"
            )
        tracemalloc.start()
        result = crudsync.diff("t", path, from_db=path, table="u")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert result.counts.planned == rows // 5000
        return most

    assert peak(20_000) * 1.5 > peak(80_000)


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("stored", [UUID, UUID[::-1]])
def test_keys_that_are_equal_once_converted_fail(db, other, stored):
    db.sql(
        "CREATE TABLE t (k uuid PRIMARY KEY, n integer)", f"INSERT INTO t VALUES ('{stored}', 1)"
    )
    other.sql("CREATE TABLE t (k uuid PRIMARY KEY, n integer)")
    other.sql(f"INSERT INTO t VALUES ('{UUID}', 1), ('{UUID.upper()}', 2)")
    assert "the same key" in reasons(sync(other, db, missing="keep"))


@pytest.mark.only("sqlite")
def test_a_credential_stays_masked_under_another_name(db, other):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, p varchar(9))")
    other.sql("CREATE TABLE t (id integer PRIMARY KEY, password text)")
    other.sql("INSERT INTO t VALUES (1, 'hunter2'), (2, 'hunter2 and more')")
    result = sync(other, db, map="password=p", keep_going=True)
    assert db.rows("t") == [(1, "hunter2")]
    assert "hunter2" not in str(result.rows)


@pytest.mark.parametrize("option", [{"trim": True}, {"blank": "keep"}, {"create": True}])
def test_options_for_files_are_refused(other, option):
    with pytest.raises(InputError, match="--from"):
        sync(other, other, **option)


@pytest.mark.only(*TUNED)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_type_arrives_as_it_is_stored(db, family):
    types = types_of(db, family)
    source, t = Sampler(db, types, "source").fill(), Sampler(db, types)
    result = sync(db, db, "source", table="t")
    assert (reasons(result), t.stored()) == ("", source.stored())
    assert crudsync.diff("source", db.url, from_db=db.url, table="t").exit_code == 0
    assert crudsync.diff(db.csv(t.sheet("")), db.url, table="t").exit_code == 0
