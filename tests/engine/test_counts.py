"""What the database did beyond the plan: refused if a cascade did it, shown if a trigger did."""

import pytest
from harness import failures, outcomes

import crudsync
from crudsync.databases.catalog import Catalog
from crudsync.model.results import SideEffect

counts_by_table = pytest.mark.only("sqlite", "postgresql")


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer)",
        "CREATE TABLE notes (owner integer)",
        "INSERT INTO t VALUES (1, 0), (2, 0)",
        "INSERT INTO notes VALUES (1), (1), (2)",
    )
    return db


def add_child(db, parent="t", declared="integer", action="CASCADE"):
    db.sql(
        f"CREATE TABLE child (id integer PRIMARY KEY, up {declared},"
        f" FOREIGN KEY (up) REFERENCES {parent} (id) ON DELETE {action})",
        "INSERT INTO child VALUES (7, '1')",
    )


@pytest.fixture
def planner_misses_children(monkeypatch):
    """Stands for any gap in what the planner reads from the catalogue."""
    monkeypatch.setattr(Catalog, "can_see", lambda *_: False)
    monkeypatch.setattr("crudsync.engine.plan.DatabaseSnapshot.blind_spots", lambda *_: [])


@pytest.mark.only("sqlite", "postgresql", "mysql")
@pytest.mark.usefixtures("planner_misses_children")
@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@pytest.mark.parametrize("cascade", [False, True])
def test_a_cascade_that_the_plan_missed_stops_the_run(t, action, cascade):
    add_child(t, action=action)
    result = t.apply("Action,id|DELETE,2|DELETE,1", "t", cascade=cascade)
    said = str(result.error or failures(result)["B3"])
    assert ("1 row" in said, "child" in said) == (True, True)
    assert (result.exit_code, len(t.rows("t")), t.rows("child")) == (1, 2, [(7, 1)])
    assert t.apply("Action,id|DELETE,2", "t").ok


@counts_by_table
@pytest.mark.usefixtures("planner_misses_children")
def test_a_trigger_is_no_excuse_for_a_missed_cascade(t):
    add_child(t)
    t.trigger("t", "DELETE", "DELETE FROM notes WHERE owner = NEW.id")
    result = t.apply("Action,id|DELETE,2|DELETE,1", "t", keep_going=True)
    assert (outcomes(result), t.rows("child")) == (["applied", "failed"], [(7, 1)])
    assert result.side_effects == [SideEffect("notes", 0, 0, 1)]


@pytest.mark.only("sqlite")
def test_a_child_that_holds_its_key_as_text(t):
    add_child(t, declared="")
    assert "1 row of child" in failures(t.apply("Action,id|DELETE,1", "t"))["B2"]


@pytest.mark.only("postgresql")
def test_a_key_that_refers_to_one_partition(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5)",
        "INSERT INTO t VALUES (1)",
    )
    add_child(db, "low")
    assert "1 row of child" in failures(db.apply("Action,id|DELETE,1", "t"))["B2"]


@pytest.mark.only("postgresql")
def test_a_cascade_that_does_not_happen_stops_the_run(t):
    add_child(t)
    t.sql("ALTER TABLE t DISABLE TRIGGER ALL")
    result = t.apply("Action,id|DELETE,1", "t", cascade=True)
    assert "did not do to id 7 of child" in failures(result)[2]


@pytest.mark.parametrize("mode", [{}, {"rehearse": True}])
def test_what_triggers_did_elsewhere_is_shown(t, mode):
    t.trigger("t", "DELETE", "DELETE FROM notes WHERE owner = NEW.id")
    t.trigger("t", "INSERT", "INSERT INTO notes VALUES (NEW.id)", name="noted")
    sheet = t.csv("Action,id|DELETE,1|ADD,3")
    assert t.apply(sheet, "t", dry_run=True).side_effects is None
    result = t.apply(sheet, "t", **mode)
    if t.dialect in ("mysql", "mssql", "firebird"):
        assert (result.side_effects, "does not count" in result.notes[-1]) == (None, True)
        return
    assert result.side_effects == [SideEffect("notes", 1, 0, 2)]
    if result.run:
        notes = t.undo(result.run, dry_run=True).notes
        assert (
            "Undo will not reverse what triggers did in run 1: notes: 1 inserted, 2 deleted."
            in notes
        )


@counts_by_table
def test_work_that_was_taken_back_is_not_counted(t):
    t.sql("CREATE UNIQUE INDEX once ON t (n) WHERE n > 0", "UPDATE t SET n = id")
    t.trigger("t", "UPDATE", "INSERT INTO notes VALUES (NEW.id)")
    result = t.apply("Action,id,n|EDIT,2,3|EDIT,1,2|ADD,5,3", "t", keep_going=True)
    assert (result.counts.applied, result.side_effects) == (2, [SideEffect("notes", 2, 0, 0)])


@counts_by_table
def test_a_stamp_is_no_side_effect_but_another_row_of_the_table_is(t):
    t.sql("ALTER TABLE t ADD seen integer DEFAULT 0")
    t.trigger("t", "INSERT", "UPDATE t SET seen = 1 WHERE id = NEW.n")
    assert t.apply("Action,id,n|ADD,3,3", "t").side_effects == []
    assert t.apply("Action,id,n|ADD,4,1", "t").side_effects == [SideEffect("t", 0, 1, 0)]


@counts_by_table
def test_the_side_effects_of_several_files_add_up(t):
    t.trigger("t", "DELETE", "DELETE FROM notes WHERE owner = NEW.id")
    files = [t.csv(f"Action,id|DELETE,{key}") for key in (1, 2)]
    result = crudsync.apply(files, t.url, table="t", per_file=True)
    assert result.side_effects == [SideEffect("notes", 0, 0, 3)]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("clause", ["REPLACE", "IGNORE"])
@pytest.mark.parametrize("row", ["EDIT,1,b", "ADD,9,b"])
def test_a_conflict_clause_under_a_trigger(db, clause, row):
    db.sql(
        f"CREATE TABLE t (id integer PRIMARY KEY, code text UNIQUE ON CONFLICT {clause}, n)",
        "CREATE TABLE seen (id integer PRIMARY KEY)",
        "INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)",
    )
    body = "UPDATE t SET n = 1 WHERE id = NEW.id; INSERT OR REPLACE INTO seen VALUES (0)"
    db.trigger("t", "UPDATE", body)
    result = db.apply(f"Action,id,code|EDIT,3,y|EDIT,3,z|{row}", "t", keep_going=True)
    assert db.rows("t", "id, code") == [(1, "a"), (2, "b"), (3, "z")]
    assert (outcomes(result)[2], result.side_effects[0]) == ("failed", SideEffect("seen", 2, 0, 1))


@pytest.mark.only("mssql")
def test_a_row_that_ignore_dup_key_drops(db):
    db.skip_on_babelfish("it has no IGNORE_DUP_KEY")
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer, twice AS n * 2)",
        "CREATE UNIQUE INDEX once ON t (twice) WITH (IGNORE_DUP_KEY = ON)",
    )
    assert outcomes(db.apply("Action,id,n|ADD,1,5|ADD,2,5", "t")) == ["rolled_back", "failed"]


@pytest.mark.only("sqlite")
def test_a_full_text_index_is_no_surplus(t):
    t.sql("CREATE VIRTUAL TABLE words USING fts5 (body)")
    t.trigger("t", "INSERT", "INSERT INTO words VALUES (NEW.id)")
    assert t.apply("Action,id|ADD,3", "t").ok
    assert t.apply("Action,body|ADD,bolt", "words").ok
    assert t.rows("words", "rowid, body") == [(1, 3), (2, "bolt")]


@pytest.mark.only("mysql")
def test_a_row_that_moves_to_another_primary_key_is_no_surplus(t):
    t.sql(
        "CREATE TABLE c (up integer, line integer, PRIMARY KEY (up, line),"
        " FOREIGN KEY (up) REFERENCES t (id) ON UPDATE CASCADE)",
        "INSERT INTO c VALUES (1, 1)",
        "UPDATE t SET n = id",
    )
    assert t.apply("Action,n,id|EDIT,1,5", "t", key="n", cascade=True).ok
    assert t.rows("c") == [(5, 1)]


@pytest.mark.only("mysql")
def test_a_row_larger_than_a_packet_is_deleted_and_undone_whole(db):
    db.skip_on_oracle_mysql("it sends megabytes, which is slow under emulation")
    size = int(db.backend.scalar("SELECT @@max_allowed_packet") * 0.6)
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, a longblob, b longtext)",
        f"INSERT INTO t VALUES (1, REPEAT('x', {size}), REPEAT('y', {size}))",
    )
    before = db.rows("t", "md5(a), md5(b)")
    run = db.apply("Action,id|DELETE,1", "t").run
    assert (db.rows("t"), db.undo(run).ok) == ([], True)
    assert db.rows("t", "md5(a), md5(b)") == before


@pytest.mark.only("postgresql")
def test_a_table_that_a_trigger_empties_is_named(t):
    t.sql("CREATE TABLE cache (n integer)", "INSERT INTO cache VALUES (1)")
    t.trigger("t", "DELETE", "TRUNCATE cache")
    result = t.apply("Action,id|DELETE,1", "t")
    assert (result.ok, result.side_effects) == (True, None)
    assert "Triggers emptied or remade cache" in result.notes[0]


@pytest.mark.only("sqlite")
def test_a_missed_reset_in_the_table_itself_stops_the_run(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, up REFERENCES t (id) ON DELETE SET NULL)",
        "INSERT INTO t VALUES (1, NULL), (2, '1')",
    )
    assert (db.apply("Action,id|DELETE,1", "t").ok, db.rows("t")) == (False, [(1, None), (2, "1")])
