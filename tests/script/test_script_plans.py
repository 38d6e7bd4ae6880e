"""What a script makes of cascades, generated keys, stamps, triggers, views and new tables."""

import pytest
from sql_clients import TUNED, commits, scripted, stops

import crudsync

pytestmark = pytest.mark.only(*TUNED)


def dump(db, *tables):
    return [db.rows(table) for table in tables]


def there_and_back(db, result, **expected):
    start = dump(db, *expected)
    commits(db, result.script)
    assert dump(db, *expected) == list(expected.values())
    commits(db, result.undo_script)
    assert dump(db, *expected) == start


def no_undo(result, because):
    assert result.undo_script is None
    assert not result.script.with_suffix(".undo.sql").exists()
    assert result.notes[0].startswith("No undo script was written")
    assert because in result.notes[0]


@pytest.fixture
def family(db):
    db.sql(
        "CREATE TABLE p (id integer PRIMARY KEY, code CASELESS NOT NULL UNIQUE)",
        "CREATE TABLE c (id integer PRIMARY KEY, code CASELESS, n integer, FOREIGN KEY (code)"
        " REFERENCES p (code) ON DELETE CASCADE ON UPDATE CASCADE)",
        "CREATE TABLE g (c integer, n integer, FOREIGN KEY (c) REFERENCES c (id)"
        " ON DELETE SET NULL)",
        "INSERT INTO p VALUES (1, 'a'), (2, 'b'), (3, 'c')",
        "INSERT INTO c VALUES (1, 'a', 1), (2, 'A', 2), (3, 'b', 3)",
        "INSERT INTO g VALUES (1, 0), (1, 0), (3, 0), (NULL, 0)",
    )
    return db


CASCADING = "Action,id,code|DELETE,1,|EDIT,2,z|DELETE,3,"


def test_cascades_go_and_come_back(family, monkeypatch):
    monkeypatch.setattr("crudsync.script.tasks._MOST_STEPS", 2)
    result = scripted(family, CASCADING, "p", cascade=True)
    there_and_back(family, result, p=[(2, "z")], c=[(3, "z", 3)], g=[(None, 0)] * 3 + [(3, 0)])


@pytest.mark.parametrize(
    ("meanwhile", "row"),
    [
        ("INSERT INTO c VALUES (9, 'A', 9)", 1),
        ("INSERT INTO g VALUES (2, 0)", 1),
        ("UPDATE c SET n = 7 WHERE id = 2", 1),
        ("DELETE FROM c WHERE id = 2", 1),
        ("INSERT INTO c VALUES (9, 'b', 9)", 2),
        ("INSERT INTO c VALUES (9, 'c', 9)", 3),
    ],
)
def test_a_cascade_reaches_only_the_planned_rows(family, meanwhile, row):
    result = scripted(family, CASCADING, "p", cascade=True)
    family.sql(meanwhile)
    before = dump(family, "p", "c", "g")
    stops(family, result.script, f"p id {row} ")
    assert dump(family, "p", "c", "g") == before


@pytest.mark.only("sqlite", "postgresql")
def test_a_cascade_that_the_plan_misses_stops_it(db):
    """The child holds its key as text on SQLite, and refers to one partition on PostgreSQL."""
    if db.dialect == "sqlite":
        db.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    else:
        db.sql(
            "CREATE TABLE t (id integer PRIMARY KEY) PARTITION BY RANGE (id)",
            "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5)",
        )
    reference = db.pick(sqlite="REFERENCES t", postgresql="integer REFERENCES low")
    db.sql(f"CREATE TABLE c (up {reference} (id) ON DELETE CASCADE)")
    db.sql("INSERT INTO t VALUES (1), (2)", "INSERT INTO c VALUES ('1')")
    stops(db, scripted(db, "Action,id|DELETE,2|DELETE,1", "t").script, "t id 1 ")
    commits(db, scripted(db, "Action,id|DELETE,2", "t").script)
    assert (db.rows("t"), len(db.rows("c"))) == ([(1,)], 1)


@pytest.mark.only("postgresql")
def test_a_cascade_that_does_not_happen_stops_it(family):
    result = scripted(family, "Action,id|DELETE,1", "p", cascade=True)
    family.sql("ALTER TABLE p DISABLE TRIGGER ALL")
    stops(family, result.script, "p id 1 ")


@pytest.mark.only("postgresql")
def test_a_key_in_another_letter_case_that_cascades_to_its_own_row(db):
    db.sql(
        "CREATE TABLE t (id CASELESS PRIMARY KEY, n integer UNIQUE,"
        " up CASELESS REFERENCES t ON UPDATE CASCADE)",
        "INSERT INTO t VALUES ('A', 1, NULL)",
    )
    stops(db, scripted(db, "Action,n,id,up|EDIT,1,a,A", "t", key="n").script, "t n 1 ")
    commits(db, scripted(db, "Action,n,id|EDIT,1,a", "t", key="n").script)
    assert db.rows("t") == [("a", 1, None)]


@pytest.fixture
def orders(db):
    db.sql(
        "CREATE TABLE o (id AUTO PRIMARY KEY, name STRING NOT NULL UNIQUE)",
        "CREATE TABLE l (o integer NOT NULL, n integer NOT NULL, PRIMARY KEY (o, n),"
        " FOREIGN KEY (o) REFERENCES o (id) ON DELETE CASCADE)",
    )
    return db


def test_a_generated_key_reaches_the_rows_that_name_it(orders):
    book = orders.workbook(o="Action,name|ADD,x|ADD,y", l="Action,o.name,n|ADD,y,1|ADD,x,2|ADD,y,3")
    result = scripted(orders, book)
    orders.sql("INSERT INTO o (name) VALUES ('w')")
    there_and_back(orders, result, o=[(1, "w"), (2, "x"), (3, "y")], l=[(2, 2), (3, 1), (3, 3)])


def test_a_placeholder_gets_the_generated_key(orders):
    book = orders.workbook(o="Action,id,name|ADD,@a,x|ADD,@b,y", l="Action,o,n|ADD,@b,1|ADD,@a,2")
    there_and_back(orders, scripted(orders, book), o=[(1, "x"), (2, "y")], l=[(1, 2), (2, 1)])


def test_new_rows_that_refer_to_each_other(db):
    db.sql(
        "CREATE TABLE t (id AUTO PRIMARY KEY, name STRING NOT NULL UNIQUE, boss integer,"
        " FOREIGN KEY (boss) REFERENCES t (id))"
    )
    result = scripted(db, "Action,id,name,boss|ADD,@b,b,@a|ADD,@a,a,|ADD,,c,@b", "t")
    there_and_back(db, result, t=[(1, "a", None), (2, "b", 1), (3, "c", 2)])


def test_an_undo_script_keeps_a_child_that_was_added_since(orders):
    result = scripted(orders, "Action,name|ADD,x", "o")
    commits(orders, result.script)
    orders.sql("INSERT INTO l VALUES (1, 1)")
    stops(orders, result.undo_script, "o name 'x' ")
    assert dump(orders, "o", "l") == [[(1, "x")], [(1, 1)]]


def test_a_generated_key_that_nothing_else_identifies(db):
    db.sql(
        "CREATE TABLE o (id AUTO PRIMARY KEY, name STRING)",
        "CREATE TABLE l (id integer PRIMARY KEY, o integer, FOREIGN KEY (o) REFERENCES o (id))",
    )
    assert scripted(db, "Action,id|ADD,9", "l").undo_script
    result = scripted(db, db.workbook(o="Action,name|ADD,x|ADD,y", l="Action,id,o.name|ADD,1,y"))
    no_undo(result, "the database sets o.id, and nothing else identifies such a row")
    db.sql("INSERT INTO o (name) VALUES ('y')")
    commits(db, result.script)
    assert dump(db, "o", "l") == [[(1, "y"), (2, "x"), (3, "y")], [(1, 3)]]


def test_a_key_that_is_a_random_default(db):
    key = db.pick(
        sqlite="text DEFAULT (hex(randomblob(8)))",
        postgresql="uuid DEFAULT gen_random_uuid()",
        mysql="char(36) DEFAULT (uuid())",
        mssql="uniqueidentifier DEFAULT NEWID()",
    )
    db.sql(
        f"CREATE TABLE o (id {key} PRIMARY KEY, name STRING)",
        f"CREATE TABLE l (n integer PRIMARY KEY, o {key.split()[0]},"
        " FOREIGN KEY (o) REFERENCES o (id))",
    )
    book = db.workbook(o="Action,name|ADD,x|ADD,y", l="Action,n,o.name|ADD,1,y")
    if db.dialect == "mysql":
        with pytest.raises(crudsync.InputError, match="cannot learn which id"):
            scripted(db, book)
        assert list(db.folder.glob("*.sql*")) == []
        return
    commits(db, scripted(db, book).script)
    assert db.rows("l JOIN o ON o.id = l.o", "n, name") == [(1, "y")]


def test_later_keys_come_after_those_that_it_gives(orders):
    sheet = "Action,id,name|ADD,5,a|ADD,,b|ADD,9,c"
    commits(orders, scripted(orders, sheet, "o").script)
    orders.sql("INSERT INTO o (name) VALUES ('d')")
    assert orders.rows("o") == [(5, "a"), (6, "b"), (9, "c"), (10, "d")]


@pytest.mark.only("postgresql", "mysql")
def test_a_sequence_is_moved_on_and_never_back(db):
    db.skip_on_oracle_mysql("it has no sequences")
    default = db.pick(postgresql="nextval('s')", mysql="nextval(s)")
    db.sql(
        "CREATE SEQUENCE s", f"CREATE TABLE t (id integer DEFAULT {default} PRIMARY KEY, n integer)"
    )
    for given in (1, 7, 3):
        script = scripted(db, f"Action,id,n|ADD,{given},0", "t").script
        assert "`shop`" not in script.read_text()
        commits(db, script)
        db.sql("INSERT INTO t (n) VALUES (1)")
    assert db.rows("t", "id") == [(1,), (2,), (3,), (7,), (8,), (9,)]


def test_a_key_without_a_unique_index_is_not_added_twice(db):
    db.sql("CREATE TABLE t (k STRING, n integer)", "INSERT INTO t VALUES ('a', 1)")
    result = scripted(db, "Action,k,n|EDIT,a,2|ADD,b,3", "t", key="k")
    there_and_back(db, result, t=[("a", 2), ("b", 3)])
    db.sql("INSERT INTO t VALUES ('b', 0)")
    stops(db, result.script, "t k 'b' ")
    db.sql("UPDATE t SET k = 'a', n = 1")
    stops(db, result.script, "t k 'a' ")


def test_one_of_identical_rows_is_taken_from_a_table_without_a_key(db):
    db.sql("CREATE TABLE t (a STRING, n integer)", "INSERT INTO t VALUES ('a', NULL), ('A', NULL)")
    result = scripted(db, "Action,a,n|ADD,a,|ADD,a,|ADD,b,1", "t")
    there_and_back(db, result, t=[("A", None), *[("a", None)] * 3, ("b", 1)])


def test_a_new_table(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    book = db.workbook(**{"né": "Action,id,name|ADD,1,a|ADD,2,b", "t": "Action,id|DELETE,1"})
    result = scripted(db, book, create=True, key="id")
    db.sql("DELETE FROM t")
    stops(db, result.script, "t id 1 ")
    assert db.tables() == ["t"]
    db.sql("INSERT INTO t VALUES (1)")
    commits(db, result.script)
    stops(db, result.script, "the new table né")
    assert dump(db, db.quote("né"), "t") == [[(1, "a"), (2, "b")], []]
    commits(db, result.undo_script)
    assert dump(db, db.quote("né"), "t") == [[], [(1,)]]
    assert "The undo script leaves the new table né, empty." in result.notes


@pytest.mark.only("mysql")
def test_on_update_now_is_stamped_and_put_back(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer, at timestamp NULL ON UPDATE now())",
        "INSERT INTO t VALUES (1, 1, '2020-01-01'), (2, 2, '2020-01-01')",
    )
    start, result = db.rows("t"), scripted(db, "Action,id,n|EDIT,1,5|EDIT,2,6|DELETE,2,", "t")
    commits(db, result.script)
    assert db.rows("t", "id, n, at > '2021-01-01'") == [(1, 5, 1)]
    commits(db, result.undo_script)
    assert db.rows("t") == start


@pytest.fixture
def plain(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer, edits integer)",
        "INSERT INTO t VALUES (1, 1, 0), (2, 2, 0)",
    )
    return db


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_a_cell_that_a_trigger_stamps_is_guarded_only_until_it_has_fired(plain):
    plain.rewriting_trigger("t", "UPDATE", "edits", "OLD.edits + 1")
    result = scripted(plain, "Action,id,n|EDIT,1,5|EDIT,2,6|DELETE,2,", "t")
    commits(plain, result.script)
    assert plain.rows("t") == [(1, 5, 1)]
    commits(plain, result.undo_script)
    assert plain.rows("t", "id, n") == [(1, 1), (2, 2)]
    assert any("fires the triggers of t again" in note for note in result.notes)


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_a_trigger_that_rewrites_a_cell_leaves_no_undo_script(plain):
    plain.rewriting_trigger("t", "UPDATE", "n", "NEW.n * 2")
    result = scripted(plain, "Action,id,n|EDIT,1,5", "t")
    no_undo(result, "a trigger may rewrite t.n")
    commits(plain, result.script)
    assert plain.rows("t", "n") == [(2,), (10,)]


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_a_trigger_that_swallows_an_edit_stops_it(plain):
    plain.rewriting_trigger("t", "UPDATE", "n", "OLD.n")
    stops(plain, scripted(plain, "Action,id,n|EDIT,1,5", "t").script, "t id 1 ")


def test_a_cell_that_another_tables_trigger_sets_is_guarded_at_the_start(plain):
    plain.sql(
        "CREATE TABLE l (id integer PRIMARY KEY, t integer, FOREIGN KEY (t) REFERENCES t (id))",
        "INSERT INTO l VALUES (1, 1)",
    )
    plain.trigger("l", "DELETE", "UPDATE t SET n = n - 1 WHERE id = NEW.t")
    result = scripted(plain, plain.workbook(l="Action,id|DELETE,1", t="Action,id|DELETE,1"))
    no_undo(result, "a trigger may rewrite t.n")
    plain.sql("UPDATE t SET n = n + 1")
    stops(plain, result.script, "t id 1 ")
    plain.sql("UPDATE t SET n = n - 1")
    commits(plain, result.script)
    assert dump(plain, "t", "l") == [[(2, 2, 0)], []]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("clause", ["REPLACE", "IGNORE"])
def test_a_conflict_clause_loses_no_row(db, clause):
    db.sql(f"CREATE TABLE t (id integer PRIMARY KEY, n integer UNIQUE ON CONFLICT {clause})")
    result = scripted(db, "Action,id,n|ADD,1,5", "t")
    db.sql("INSERT INTO t VALUES (2, 5)")
    stops(db, result.script, "t id 1 ")
    assert db.rows("t") == [(2, 5)]


def test_a_script_for_an_undo(family):
    start = dump(family, "p", "c", "g")
    run = family.apply(CASCADING, "p", cascade=True).run
    end = dump(family, "p", "c", "g")
    result = family.undo(run, script=family.folder / "undo.sql")
    assert (
        f"A script is not journalled, so history will not show run {run} as undone." in result.notes
    )
    assert dump(family, "p", "c", "g") == end
    commits(family, result.script)
    assert dump(family, "p", "c", "g") == start
    commits(family, result.undo_script)
    assert dump(family, "p", "c", "g") == end


def test_a_script_for_a_sync(plain):
    sheet = plain.csv("id,n|2,5|3,3", "t.csv")
    result = crudsync.sync(sheet, plain.url, missing="delete", script=plain.folder / "sync.sql")
    there_and_back(plain, result, t=[(2, 5, 0), (3, 3, None)])


@pytest.mark.only("postgresql", "mysql")
def test_select_is_all_that_it_needs(orders, clerk):
    orders.sql("INSERT INTO o (name) VALUES ('w')")
    crudsync.init(orders.url)
    clerk.grant("SELECT", orders.pick(postgresql="o, l", mysql="*.*"))
    result = clerk.apply("Action,id,name|DELETE,1,|ADD,7,x", "o", script=orders.folder / "a.sql")
    there_and_back(orders, result, o=[(7, "x")])


@pytest.mark.only("postgresql")
def test_a_cascade_that_the_login_cannot_see_is_refused(orders, clerk):
    orders.sql("INSERT INTO o (name) VALUES ('w')")
    clerk.grant("SELECT", "o")
    with pytest.raises(crudsync.InputError, match=r"could also change rows of l.*GRANT SELECT"):
        clerk.apply("Action,id|DELETE,1", "o", script=orders.folder / "a.sql")
    no_undo(clerk.apply("Action,id,name|ADD,2,x", "o", script=orders.folder / "a.sql"), "rows of l")


def test_a_masked_value_is_in_the_sql_and_in_no_error(db):
    db.sql("CREATE TABLE t (token STRING NOT NULL PRIMARY KEY, n integer)")
    result = scripted(db, "Action,token,n|ADD,hunter2,1", "t")
    assert any(
        "real values of masked columns" in note and "t.token" in note for note in result.notes
    )
    lines = result.script.read_text().splitlines()
    assert len([line for line in lines if "hunter2" in line]) == 1
    commits(db, result.script)
    assert db.rows("t") == [("hunter2", 1)]
    said = stops(db, result.script, "t token ")
    assert "hunter2" not in said or db.is_oracle_mysql  # It has no way to catch its own message.
