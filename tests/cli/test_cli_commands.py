"""Each command, from the command line to the database and back."""

import os
import re

import pytest
from cli_support import crudsync, crudsync_json, make_items, query, unwrapped

DB = ["--db", "items.db"]


@pytest.fixture(autouse=True)
def _items(tmp_path, monkeypatch):
    make_items(tmp_path, "EDIT,1,,2.15", "DELETE,2,,")
    monkeypatch.chdir(tmp_path)


def test_the_plan_of_a_preview_is_the_one_to_expect():
    [plan] = re.findall(r"--expect (\w+)", crudsync("apply", "items.csv", *DB, "--dry-run").stdout)
    other = crudsync_json("apply", "items.csv", *DB, "--expect", "0" * 12, exit_code=1)
    assert other["error"]
    applied = crudsync_json("apply", "items.csv", *DB, "--expect", plan)
    assert (applied["status"], applied["run"], applied["plan"]) == ("committed", 1, plan)
    assert applied["rows"][0]["changes"] == {"price": ["2.00", "2.15"]}


@pytest.mark.parametrize(("flags", "variables"), [(DB, {}), ([], {"CRUDSYNC_DB": "items.db"})])
def test_the_printed_undo_command_undoes(flags, variables):
    summary = crudsync("apply", "items.csv", *flags, **variables).stdout
    [undo] = re.findall(r"crudsync (undo .*)", summary)
    assert crudsync(*undo.split(), **variables).returncode == 0
    assert query("items.db", "SELECT id, price FROM items") == [(1, 2), (2, 0.5)]


def test_a_file_that_was_applied_says_when():
    crudsync("apply", "items.csv", *DB)
    again = crudsync("apply", "items.csv", *DB).stdout
    assert "already applied in run 1" in again
    assert ("✓ Already applied in run 1." in again, "--again" in again) == (True, True)
    assert "undo" not in again


def test_history_lists_runs_and_shows_one():
    crudsync("apply", "items.csv", *DB, "--note", "Ticket 7")
    crudsync("undo", "1", *DB)
    runs = crudsync_json("history", *DB)["runs"]
    assert [(run["run"], run["note"], run["counts"]["applied"]) for run in runs] == [
        (2, None, 2),
        (1, "Ticket 7", 2),
    ]
    listed = unwrapped(crudsync("history", *DB).stdout)
    assert "undo of run 1 → items" in listed
    assert "(undone by run 2) items.csv → items Ticket 7" in listed
    assert "price: 2.00 → 2.15" in crudsync("history", "1", *DB).stdout
    assert len(crudsync_json("history", "1", *DB)["rows"]) == 2
    assert crudsync_json("history", *DB, "--prune", "30")["pruned"] == 0


def test_init_prints_ddl_or_makes_the_journal():
    assert "CREATE TABLE crudsync_" in crudsync("init", *DB, "--sql").stdout
    assert crudsync_json("init", *DB)["changed"] is True
    assert "already up to date" in crudsync("init", *DB).stdout
    first, *grants = crudsync("init", *DB, "--sql").stdout.splitlines()
    assert first == "-- The journal tables are up to date."
    assert all(line.startswith("--") for line in grants if line)


def test_export_and_merge_say_what_they_wrote():
    exported = crudsync("export", "items", *DB, "--out", "a.xlsx", "--columns", "name, price")
    assert "✓ Wrote a.xlsx. 2 rows from 1 table." in exported.stdout
    merged = crudsync_json("merge", "items.csv", "--out", "b.csv")
    assert (merged["path"], merged["written"]) == ("b.csv", {"items.csv": 2})


def test_show_sql_prints_the_statements():
    assert "DELETE FROM" in crudsync("apply", "items.csv", *DB, "--show-sql").stdout


def test_pruning_takes_no_run_and_says_what_is_lost():
    crudsync("apply", "items.csv", *DB)
    assert crudsync("history", "1", "--prune", "0", *DB).returncode == 2
    assert "1 run, which can no longer be undone" in crudsync("history", "--prune", "0", *DB).stdout


def test_a_limit_of_0_lists_no_run():
    crudsync("apply", "items.csv", *DB)
    assert crudsync_json("history", "--limit", "0", *DB)["runs"] == []
    listed = crudsync("history", "--limit", "0", *DB).stdout
    assert ("run 1" in listed, "older runs" in listed) == (False, True)


def test_an_empty_plan_has_no_id_to_show(tmp_path):
    (tmp_path / "items.csv").write_text("Action,id,name\nEDIT,1,bolt\n")
    for arguments in (
        ["apply", "items.csv", "--dry-run"],
        ["apply", "items.csv"],
        ["history", "1"],
    ):
        assert "Plan" not in crudsync(*arguments, *DB).stdout


def test_side_effects_are_shown_and_a_run_that_cannot_be_undone_offers_no_undo(tmp_path):
    for sql in (
        "CREATE VIEW v AS SELECT id FROM items",
        "CREATE TABLE gone (id integer)",
        "CREATE TRIGGER d INSTEAD OF DELETE ON v"
        " BEGIN DELETE FROM items WHERE id = OLD.id; INSERT INTO gone VALUES (OLD.id); END",
    ):
        query(tmp_path / "items.db", sql)
    (tmp_path / "v.csv").write_text("Action,id\nDELETE,1\n")
    command = ["apply", "v.csv", "--key", "id", *DB]
    effect = {"table": "gone", "inserted": 1, "updated": 0, "deleted": 0}
    assert crudsync_json(*command, "--rehearse")["side_effects"] == [effect]
    shown = crudsync(*command).stdout
    assert ("gone: 1 inserted" in shown, "cannot be undone" in shown) == (True, True)
    assert "crudsync undo" not in shown


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize(
    ("arguments", "moment"),
    [
        (["export", "items", "--out", "items.xlsx"], "Saving the workbook"),
        (["apply", "items.csv"], "Writing"),
    ],
)
def test_sigterm_is_handled_as_ctrl_c_is(tmp_path, arguments, moment):
    stop = (
        "import os, signal; from crudsync.output.progress import ProgressLine\n"
        f"ProgressLine.__call__ = lambda _, step, *rest: step == {moment!r}"
        " and os.kill(os.getpid(), signal.SIGTERM)"
    )
    before = query(tmp_path / "items.db", "SELECT * FROM items")
    done = crudsync(*arguments, *DB, before=stop)
    assert (done.returncode, "Interrupted" in done.stderr) == (130, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["items.csv", "items.db"]
    assert query(tmp_path / "items.db", "SELECT * FROM items") == before
