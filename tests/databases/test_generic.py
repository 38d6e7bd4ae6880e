"""The generic back end: what it refuses, and what it does on other dialects than Firebird's.

The rest of the database suite runs through it on Firebird.
"""

import subprocess
import sys

import pytest
import sqlalchemy as sa
from harness import edit, failures, outcomes
from sqlalchemy.dialects import oracle

import crudsync
from crudsync import InputError, UnavailableError
from crudsync.databases import TUNED, connect
from crudsync.databases.catalog import Catalog
from crudsync.databases.generic import collation, errors
from crudsync.databases.generic.session import for_update
from crudsync.databases.generic.statements import Statements
from crudsync.databases.generic.types import CoreStorage
from crudsync.journal.migrate import upgrade_sql
from crudsync.model.schema import Column, Table, TableName
from crudsync.model.values import Kind, ValueType

on_firebird = pytest.mark.only("firebird")
BEFORE = [(1, "a"), (2, "b")]


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id AUTO PRIMARY KEY, name STRING)",
        "INSERT INTO t (name) VALUES ('a'), ('b')",
    )
    return db


@pytest.fixture
def engine(db, monkeypatch):
    """An engine for the test's database, which then goes through the generic back end."""
    monkeypatch.delitem(TUNED, db.dialect, raising=False)
    url = db.pick(sqlite=f"sqlite:///{db.url}", default=db.url)
    url = url.replace("postgresql:", "postgresql+psycopg:").replace("mysql:", "mysql+pymysql:")
    engine = sa.create_engine(url)
    yield engine
    engine.dispose()


def rewriting(engine, rewrite):
    """Makes the database misbehave, by changing each statement and its parameters on the way."""

    @sa.event.listens_for(engine, "before_cursor_execute", retval=True)
    def _(connection, cursor, sql, parameters, context, many):
        return rewrite(sql, parameters)


def apply(db, engine, rows, **options):
    return crudsync.apply(db.csv(rows), engine, table="t", **options)


# Connecting


def test_sqlalchemy_is_not_imported_for_a_tuned_back_end(tmp_path):
    script = (
        "import sys; from crudsync.databases import connect\n"
        "with connect(sys.argv[1], create=True): assert 'sqlalchemy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "new.db"], check=True)


def test_a_dialect_that_is_not_installed():
    with pytest.raises(InputError, match="install SQLAlchemy's dialect") as raised:
        crudsync.history("nosuch://me:hunter2@localhost/shop")
    assert "hunter2" not in str(raised.value)


@on_firebird
def test_a_missing_file_is_a_mistake_in_the_command(db):
    with pytest.raises(InputError, match="Cannot connect to Firebird"):
        crudsync.history(db.url.replace("test.fdb", "none.fdb"))


# Databases and connections that are refused


@pytest.mark.only("sqlite")
def test_a_database_without_row_locks(t, engine):
    with pytest.raises(InputError, match="no way to lock"):
        apply(t, engine, "Action,id|DELETE,1")
    assert (t.rows("t"), t.tables()) == (BEFORE, ["t"])


@pytest.mark.only("postgresql")
def test_an_engine_that_commits_each_statement(t, engine):
    with pytest.raises(InputError, match="commits each statement"):
        apply(t, engine.execution_options(isolation_level="AUTOCOMMIT"), "Action,id|DELETE,1")
    assert (t.rows("t"), t.tables()) == (BEFORE, ["t"])


@on_firebird
@pytest.mark.parametrize(
    ("ignored", "reason"),
    [("crudsync", "does not end the transaction"), ("sa_savepoint", "did not take back")],
)
def test_a_rollback_that_does_nothing(t, engine, ignored, reason):
    crudsync.init(t.url)
    rewriting(
        engine,
        lambda sql, parameters: (
            sql.replace(f"ROLLBACK TO SAVEPOINT {ignored}", f"SAVEPOINT {ignored}"),
            parameters,
        ),
    )
    with pytest.raises(InputError, match=reason):
        apply(t, engine, "Action,id|DELETE,1")
    assert (t.rows("t"), t.rows("crudsync_version")) == (BEFORE, [("0002",)])


@on_firebird
@pytest.mark.parametrize("admitted", [True, False])
def test_a_driver_that_does_not_count_rows(t, engine, monkeypatch, admitted):
    if admitted:
        engine.dialect.supports_sane_rowcount = False
    else:
        monkeypatch.setattr("firebird.driver.Cursor.rowcount", -1)
    with pytest.raises(InputError, match="does not count the rows"):
        apply(t, engine, "Action,id|DELETE,1")
    assert t.rows("t") == BEFORE


# Changes that are refused


@on_firebird
@pytest.mark.parametrize("dry_run", [True, False])
@pytest.mark.parametrize(
    ("table", "rows", "key", "reason"),
    [
        ("v", "Action,id,name|EDIT,1,x", "id", "is a view"),
        ("v", "Action,name|ADD,x", None, "is a view"),
        ("t", "Action,id,name|EDIT,1,x|ADD,3,c", None, "cannot move its sequence"),
        ("t", "Action,name|DELETE,a|ADD,c", "name", "no unique index on name"),
    ],
)
def test_a_change_without_its_guarantee(t, table, rows, key, reason, dry_run):
    t.sql("CREATE VIEW v AS SELECT * FROM t")
    with pytest.raises(InputError, match=reason):
        t.apply(rows, table, key=key, dry_run=dry_run)
    assert t.rows("t") == BEFORE


@on_firebird
def test_a_view_can_be_exported(t):
    t.sql("CREATE VIEW v AS SELECT * FROM t")
    written = crudsync.export("v", t.url, t.folder / "v.xlsx", where="name <> ':a' -- all")
    assert list(written.rows.values()) == [2]


@on_firebird
def test_a_generated_key_may_be_given_where_the_sequence_has_been(t):
    t.sql("INSERT INTO t (name) VALUES ('c')", "DELETE FROM t WHERE id = 2")
    assert t.apply("Action,id,name|ADD,2,again", "t").ok
    assert t.undo(t.apply("Action,id|DELETE,3", "t").run).ok
    assert t.rows("t") == [(1, "a"), (2, "again"), (3, "c")]


@on_firebird
def test_one_of_several_identical_rows_cannot_be_deleted(db):
    db.sql("CREATE TABLE t (n integer)", "INSERT INTO t VALUES (1)")
    assert db.undo(db.apply("Action,n|ADD,2|ADD,2", "t").run).ok
    result = db.apply("Action,n|ADD,1", "t")
    assert (result.undoable, "cannot be undone" in result.notes[0]) == (False, True)
    with pytest.raises(InputError, match="identical rows"):
        db.undo(result.run, dry_run=True)


@pytest.mark.only("postgresql")
def test_a_cascade_into_another_schema_may_be_hidden(t, engine):
    t.sql(
        "CREATE SCHEMA other",
        "CREATE TABLE other.c (id integer PRIMARY KEY, up integer REFERENCES t ON DELETE CASCADE)",
        "INSERT INTO other.c VALUES (7, 1)",
    )
    assert apply(t, engine, "Action,id,name|EDIT,1,x").ok
    assert "may refer to t" in failures(apply(t, engine, "Action,id|DELETE,2"))["B2"]
    result = apply(t, engine, "Action,id|DELETE,1", cascade=True)
    assert [row.table for row in result.cascaded] == ["other.c"]
    assert crudsync.undo(result.run, engine).ok
    assert t.rows("other.c") == [(7, 1)]


@on_firebird
def test_names_that_differ_only_in_case(db):
    db.sql('CREATE TABLE t (id integer PRIMARY KEY, n integer, "n" integer)')
    with pytest.raises(InputError, match="differs only in case"):
        db.apply("Action,id|ADD,1", "t")


# Values


@pytest.mark.only("postgresql")
def test_a_column_of_an_unknown_type_is_only_read(db, engine):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer, address inet)",
        "INSERT INTO t VALUES (1, 0, '192.0.2.1')",
    )
    assert apply(db, engine, "Action,id,n|EDIT,1,5").ok
    assert "cannot be set" in failures(apply(db, engine, "Action,id,address|EDIT,1,::1"))["C2"]
    assert not apply(db, engine, "Action,id|DELETE,1", cascade=True, dry_run=True).undoable


@on_firebird
def test_a_value_that_is_not_of_its_columns_type_stops_the_run(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, many integer[2])")
    db.backend.execute("INSERT INTO t VALUES (1, \0)", [[1, 2]])
    with pytest.raises(InputError, match="cannot read without loss"):
        db.apply("Action,id|DELETE,1", "t")


@on_firebird
def test_texts_that_the_database_would_change(t, engine):
    def as_oracle_might(value):
        return (value.replace("€", "?") or None) if isinstance(value, str) else value

    t.sql("UPDATE t SET name = '' WHERE id = 2")
    book = crudsync.export("t", t.url, t.folder / "t.xlsx").path
    rewriting(engine, lambda sql, parameters: (sql, tuple(map(as_oracle_might, parameters))))
    result = crudsync.apply(edit(book, A2="EDIT", C2="5 €", A3="EDIT"), engine, dry_run=True)
    assert "stored as '5 ?'" in failures(result)["C2"]
    with connect(engine) as backend:
        name = backend.describe(TableName("", "t"), "t").columns[1]
        assert backend.as_stored(name, ["", "é"]) == [None, "é"]


@on_firebird
def test_keys_are_compared_by_the_columns_own_collation(db):
    db.sql("CREATE TABLE t (code CASELESS PRIMARY KEY, name STRING UNIQUE)")
    sheet = [["Action", "code", "name"], ["ADD", "a", "x"], ["EDIT", "A", "y"]]
    sheet += [["ADD", "b", "Y"], ["ADD", "c", "y "]]
    result = db.apply(sheet, "t", dry_run=True)
    assert outcomes(result) == ["planned", "planned", "planned", "failed"]


@on_firebird
@pytest.mark.parametrize("rule", ["PRIMARY KEY", ""])
def test_each_spelling_of_a_key_finds_its_rows(db, rule):
    stored = ["a", "B", "c", *([] if rule else ["A"])]
    db.sql(f"CREATE TABLE t (code CASELESS {rule})")
    db.sql(*(f"INSERT INTO t VALUES ('{code}')" for code in stored))
    table = Catalog(db.backend).require("t")
    keys = [(code,) for code in ("a", "A", "b", "c ", "d", "a")]
    a = 1 if rule else 2
    assert db.backend.count(table, table.columns, keys) == [a, a, 1, 1, 0, a]


@on_firebird
def test_two_keys_that_only_the_database_knows_for_one(db, monkeypatch):
    db.sql("CREATE TABLE t (code CASELESS PRIMARY KEY, n integer)", "INSERT INTO t VALUES ('a', 0)")
    monkeypatch.setattr(collation, "_simplified", lambda _, value: value)
    with pytest.raises(InputError, match="name the same row"):
        db.apply("Action,code,n|EDIT,a,1|EDIT,A,2", "t")


@on_firebird
def test_a_parents_key_that_its_children_cannot_hold(db):
    db.sql(
        "CREATE TABLE t (code varchar(9) PRIMARY KEY)",
        "CREATE TABLE c (code varchar(2) REFERENCES t)",
        "INSERT INTO t VALUES ('long')",
    )
    assert db.apply("Action,code|DELETE,long", "t").counts.applied == 1


@on_firebird
def test_create_with_names_in_any_case(db):
    rows = "Action,ID,Name,order,day of week|ADD,1,a,2,3"
    result = db.apply(rows, "SALES", create=True, key="ID")
    assert db.rows("sales", 'id, "Name", "order", "day of week"') == [(1, "a", 2, 3)]
    assert db.undo(result.run).counts.applied == 1


# The journal


@on_firebird
def test_a_journal_that_would_cut_a_long_text(t):
    crudsync.init(t.url)
    t.rewriting_trigger("crudsync_runs", "INSERT", "note", "LEFT(NEW.note, 4000)")
    assert t.apply("Action,id,name|EDIT,1,a1", "t", note="x" * 4000).ok
    result = t.apply("Action,id|DELETE,2", "t", note="x" * 4001)
    assert ("did not keep its text whole" in str(result.error), len(t.rows("t"))) == (True, 2)


@on_firebird
@pytest.mark.parametrize("done", [1, 3, 7])
def test_an_init_that_was_cut_short_is_finished(db, done):
    db.sql(*crudsync.init(db.url, sql=True).sql.split(";\n")[:done])
    assert (crudsync.init(db.url).changed, crudsync.init(db.url).changed) == (True, False)


@pytest.mark.only("firebird", "postgresql", "mysql")
def test_every_command_on_an_engine(t, engine):
    if t.dialect == "mysql":  # It stands in for a database without RETURNING.
        engine.connect().close()
        engine.dialect.insert_returning = False
    sheet = t.csv("Action,id,name|EDIT,1,é|ADD,,c", "t.csv")
    assert crudsync.apply(sheet, engine, rehearse=True).ok
    result = crudsync.apply(sheet, engine, show_sql=True)
    assert (t.rows("t", "name"), len(result.statements)) == ([("b",), ("c",), ("é",)], 2)
    assert crudsync.apply(sheet, engine).files[0].already_applied
    assert crudsync.undo(result.run, engine, cascade=True).ok
    assert t.rows("t") == BEFORE
    history = crudsync.history(engine, prune=0, limit=1)
    assert (history.pruned, [run.run for run in history.runs]) == (2, [2])


@pytest.mark.only("postgresql")
def test_a_lock_that_is_refused_at_once_is_asked_for_again(t, engine):
    crudsync.init(engine)
    asked = []
    with t.backend.transaction(write=True):
        t.sql("UPDATE t SET name = 'theirs' WHERE id = 1")
        with pytest.raises(UnavailableError, match="--lock-timeout"):
            apply(t, engine, "Action,id,name|EDIT,1,x", lock_timeout=0)

        def commit_at_the_third_try(sql, parameters):
            if "FROM t" in sql and "NOWAIT" in sql:
                asked.append(sql)
                if len(asked) == 3:
                    t.backend.commit()
            return sql, parameters

        rewriting(engine, commit_at_the_third_try)
        result = apply(t, engine, "Action,id,name|EDIT,1,x")
    assert result.rows[0].changes == {"name": ("theirs", "x")}


# Oracle, without a server


def test_the_journals_ddl_for_oracle():
    sql = "\n".join(upgrade_sql("oracle+oracledb", "hr", None, (19, 0)))
    assert "CREATE TABLE hr.crudsync_runs" in sql
    assert "run INTEGER GENERATED BY DEFAULT AS IDENTITY" in sql
    assert "changes CLOB NOT NULL" in sql
    assert not {"/", "RETURNING", "TEXT", "DATETIME"} & set(sql.split())


def test_the_statements_for_oracle():
    located = sa.table("Items", schema="hr")

    def column(name, kind, sql_type):
        storage = CoreStorage("", sql_type=sql_type, identifier=name, table=located)
        return Column(name, ValueType(kind, ""), storage)

    key, size = column("id", Kind.INTEGER, sa.Integer()), column("size", Kind.TEXT, sa.String(9))
    built = Statements(Table(TableName("hr", "Items"), "Items", [key, size], ("id",)), located)
    statements = [
        for_update(built.find([key], [(1,), (2,)])),
        built.count([size], [(None,)]),
        built.insert({size: "s"}).returning(built.table.c.id),
        built.update([key], (1,), {size: None}),
        built.delete([key], (1,)),
        collation.comparison(size, "a", "A"),
    ]
    compiled = [str(each.compile(dialect=oracle.dialect())) for each in statements]
    assert [" ".join(sql.replace('hr."Items"', "T").split()) for sql in compiled] == [
        'SELECT T.id, T."size" FROM T WHERE T.id = :param_1 OR T.id = :param_2 FOR UPDATE NOWAIT',
        'SELECT T."size", count(*) AS count_1 FROM T WHERE T."size" IS NULL GROUP BY T."size"',
        'INSERT INTO T ("size") VALUES (:"size") RETURNING T.id INTO :ret_0',
        'UPDATE T SET "size"=NULL WHERE T.id = :param_1',
        "DELETE FROM T WHERE T.id = :param_1",
        'SELECT anon_1.v FROM (SELECT "size" AS v FROM T WHERE 1 = 0'
        " UNION ALL SELECT :param_1 AS v FROM DUAL) anon_1 WHERE anon_1.v = :param_2",
    ]


@pytest.mark.parametrize(
    ("message", "exit_code"),
    [
        ("ORA-00001: unique constraint (HR.PK) violated", 1),
        ("ORA-20001: this account is locked", 1),
        ("ORA-00054: resource busy and acquire with NOWAIT specified or timeout expired", 3),
        ("ORA-00060: deadlock detected while waiting for resource", 3),
        ("SQL0911N The current transaction has been rolled back. SQLSTATE=40001", 3),
        ("SQL0551N The user does not have the required privilege. SQLSTATE=42501", 2),
    ],
)
def test_errors_of_drivers_without_a_sqlstate_attribute(message, exit_code):
    error = sa.exc.DatabaseError("UPDATE t", None, Exception(message))
    assert errors.explain(error, "Other").exit_code == exit_code
