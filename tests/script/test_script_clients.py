"""A script is all or nothing in the database's own client, however it is fed."""

import subprocess
import time

import pytest
from sql_clients import TUNED, WAYS, command, commits, run_script, scripted, stops

from crudsync.databases.mssql.script import SqlServerScript
from crudsync.databases.script.writer import ScriptWriter

pytestmark = pytest.mark.only(*TUNED)

START = [(1, "bolt", 1), (2, "nut", 2), (3, "pin", 3), (4, "rod", 4)]
END = [(2, "Nut", 2), (3, "pin", 30), (4, "rod", 40), (5, "cap", 5), (6, "lid", 6)]
SHEET = "Action,id,name,n|DELETE,1,,|EDIT,2,Nut,|EDIT,3,,30|EDIT,4,,40|ADD,5,cap,5|ADD,6,lid,6"


@pytest.fixture
def shop(db, monkeypatch):
    for writer in (ScriptWriter, SqlServerScript):
        monkeypatch.setattr(writer, "tasks_in_a_part", 2)
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, name STRING, n integer CHECK (n < 100))",
        f"INSERT INTO t VALUES {', '.join(map(str, START))}",
    )
    return db


def test_it_changes_nothing_until_it_is_run_and_its_undo_script_takes_that_back(shop):
    result = scripted(shop, SHEET, "t")
    assert (shop.rows("t"), shop.tables()) == (START, ["t"])
    for way in WAYS:
        commits(shop, result.script, way)
        assert shop.rows("t") == END
        stops(shop, result.script, "t id 1 (sheet1.csv, row 2)", way)
        commits(shop, result.undo_script, way)
        assert shop.rows("t") == START
        stops(shop, result.undo_script, "t id 6", way)
    assert (shop.rows("t"), shop.tables()) == (START, ["t"])


@pytest.mark.parametrize(
    ("meanwhile", "row"),
    [
        ("UPDATE t SET name = 'Bolt' WHERE id = 1", 1),
        ("UPDATE t SET n = NULL WHERE id = 1", 1),
        ("UPDATE t SET name = 'nut ' WHERE id = 2", 2),
        ("UPDATE t SET n = 30 WHERE id = 3", 3),
        ("DELETE FROM t WHERE id = 4", 4),
        ("INSERT INTO t VALUES (6, 'lid', 6)", 6),
    ],
)
def test_a_row_that_is_not_as_planned_stops_it(shop, meanwhile, row):
    result = scripted(shop, SHEET, "t")
    shop.sql(meanwhile)
    before = shop.rows("t")
    for way in WAYS:
        stops(shop, result.script, f"t id {row} ", way)
        assert shop.rows("t") == before


def test_a_cell_that_it_does_not_touch_may_change_meanwhile(shop):
    result = scripted(shop, "Action,id,n|EDIT,3,30", "t")
    shop.sql("UPDATE t SET name = 'peg' WHERE id = 3")
    commits(shop, result.script)
    commits(shop, result.undo_script)
    assert shop.rows("t")[2] == (3, "peg", 3)


@pytest.mark.parametrize("cause", ["check", "trigger", "dropped column"])
def test_a_statement_that_fails_stops_it(shop, cause):
    sheet = "Action,id,n|EDIT,1,10|EDIT,2,20|EDIT,3,{}|EDIT,4,40|ADD,5,5"
    result = scripted(shop, sheet.format(300 if cause == "check" else 30), "t")
    if cause == "trigger":
        shop.trigger("t", "UPDATE", "raise", when="NEW.n = 30")
    row = "t id 3 "
    if cause == "dropped column":
        result, row = scripted(shop, "Action,id,name,n|EDIT,1,,10|EDIT,3,x,|EDIT,4,,40", "t"), ""
        shop.sql("ALTER TABLE t DROP COLUMN name")
    before = shop.rows("t")
    for way in WAYS:
        stops(shop, result.script, row, way)
        assert shop.rows("t") == before


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("how", ["ROLLBACK, 'no'", "FAIL, 'no'"])
def test_a_trigger_that_ends_the_transaction_or_keeps_the_write(shop, how):
    result = scripted(shop, SHEET, "t")
    shop.trigger("t", "UPDATE", f"SELECT RAISE({how})", when="NEW.n = 30")
    for way in WAYS:
        stops(shop, result.script, "t id 3 ", way)
        assert shop.rows("t") == START


def test_a_script_that_is_cut_short_commits_nothing(shop):
    script = scripted(shop, SHEET, "t").script
    text = script.read_text()
    last = max(
        text.rindex(word) for word in ("COMMIT;", "EXECUTE crudsync", "\nEND\nGO") if word in text
    )
    ends = [at for at, each in enumerate(text[:last]) if each == "\n"]
    cuts = [*ends[20::7], *ends[-6:], text.index("WHERE", text.index("DELETE"))]
    for number, cut in enumerate(cuts):
        script.write_text(text[:cut])
        run_script(shop.url, script, WAYS[number % 3], then=b"\nGO\n" * (shop.dialect == "mssql"))
        assert shop.rows("t") == START, text[cut - 80 : cut]


def test_the_whole_script_can_follow_one_that_was_cut_short_in_a_session(shop):
    script = scripted(shop, SHEET, "t").script
    text = script.read_text()
    first_part = {
        "postgresql": "END $crudsync$;\n",
        "mysql": "DELIMITER ;\n",
        "mssql": "END CATCH\nGO\n",
    }
    mark = "\n\n-- t id 3" if shop.dialect == "sqlite" else first_part[shop.dialect]
    if mark not in text:
        mark = "@crudsync_done);\n"
    cut = text[: text.index(mark) + len(mark)] + "\n"
    script.write_text(cut + text)
    run_script(shop.url, script)
    assert shop.rows("t") == (START if shop.dialect == "postgresql" else END)


@pytest.mark.only("sqlite")
def test_a_statement_that_is_cut_short_after_a_rollback_commits_nothing(shop):
    script = scripted(shop, SHEET, "t").script
    shop.trigger("t", "DELETE", "SELECT RAISE(ROLLBACK, 'no')")
    text = script.read_text()
    script.write_text(text[: text.index("WHERE", text.index('UPDATE "t"'))])
    run_script(shop.url, script)
    assert shop.rows("t") == START


@pytest.mark.only("postgresql")
def test_psql_cannot_commit_half_of_it(shop):
    script = scripted(shop, SHEET, "t").script
    text = script.read_text()
    script.write_text(text[: text.rindex("DO $crudsync$")])
    ran = run_script(shop.url, script, "file", ["--single-transaction"])
    assert "the_script_must_run_to_its_end" in ran.errors
    assert shop.rows("t") == START


@pytest.mark.only("mysql")
def test_nothing_runs_after_the_client_has_connected_again(shop):
    script = scripted(shop, SHEET, "t").script
    text = script.read_text()
    at = text.rindex("DELIMITER //" if "DELIMITER" in text else "\n\n", 0, text.index("t id 4"))
    script.write_text(f"{text[:at]}\nconnect;\n{text[at:]}")
    assert "The connection was lost." in run_script(shop.url, script, "source").errors
    assert shop.rows("t") == START


@pytest.mark.only("sqlite")
def test_a_locked_file_stops_it(shop):
    result = scripted(shop, SHEET, "t", lock_timeout=0)
    with shop.backend.transaction(write=True):
        stops(shop, result.script, "its start")
    assert shop.rows("t") == START


@pytest.mark.only("postgresql", "mysql")
def test_a_child_that_is_being_added_is_waited_for(shop):
    shop.sql("CREATE TABLE c (t integer, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE)")
    arguments, fed = command(shop.url, scripted(shop, SHEET, "t").script)
    with shop.backend.transaction(write=True):
        shop.sql("INSERT INTO c VALUES (1)")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(arguments, **pipes) as client:
            client.stdin.write(fed)
            client.stdin.close()
            waits = shop.pick(
                postgresql="SELECT count(*) FROM pg_locks WHERE NOT granted",
                mysql="SELECT count(*) FROM information_schema.innodb_trx"
                " WHERE trx_state = 'LOCK WAIT'",
            )
            while client.poll() is None and not shop.backend.scalar(waits):
                time.sleep(0.15)
            shop.backend.commit()
            assert b"stopped at t id 1 " in client.stderr.read()
    assert (shop.rows("t"), shop.rows("c")) == (START, [(1,)])


@pytest.mark.only("mysql")
def test_run_in_a_copy_it_leaves_the_original_alone(shop):
    script = scripted(shop, SHEET, "t").script
    shop.sql("CREATE DATABASE other", "CREATE TABLE other.t LIKE t")
    shop.sql("INSERT INTO other.t SELECT * FROM t")
    assert run_script(shop.url.replace("/shop", "/other"), script).code == 0
    assert (shop.rows("t"), shop.rows("other.t")) == (START, END)
