"""The files that --script writes, and those that it does not leave."""

import pytest
from cli_support import crudsync as command
from cli_support import crudsync_json, make_items, query

import crudsync


@pytest.fixture
def items(tmp_path, monkeypatch):
    make_items(tmp_path)
    sheet(tmp_path, "EDIT,1,3")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def sheet(folder, row):
    (folder / "items.csv").write_text(f"Action,id,price\n{row}\n")


def apply(source="items.csv", **options):
    return crudsync.apply(source, "items.db", **{"script": "a.sql"} | options)


def scripts(folder):
    return sorted(path.name for path in folder.glob("*.sql*"))


def test_the_heading_names_the_plan_and_the_database(items):
    plan = crudsync.apply("items.csv", "items.db", dry_run=True).plan
    result = apply(note="CHG-7\nDROP TABLE items", expect=plan)
    assert (result.status, result.plan, result.run, result.undoable) == (
        "preview",
        plan,
        None,
        False,
    )
    for path in (result.script, result.undo_script):
        heading = path.read_text().partition("\n\n")[0]
        assert all(line.startswith("--") for line in heading.splitlines())
        for fact in (plan, "SQLite items.db", "CHG-7", "items: 1 update", "not journalled"):
            assert fact in heading
    assert query(items / "items.db", "SELECT name FROM sqlite_master") == [("items",)]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ("EDIT,1,x", {}),
        ("EDIT,1,3\nEDIT,2,x", {"keep_going": True}),
        ("EDIT,1,3", {"expect": "0123456789ab"}),
        ("DELETE,1,", {"max_deletes": 0}),
        ("EDIT,1,2", {}),
    ],
)
def test_a_plan_that_fails_or_is_empty_leaves_no_script(items, row, options):
    apply()
    assert scripts(items) == ["a.sql", "a.undo.sql"]
    sheet(items, row)
    result = apply(**options)
    assert (result.script, result.undo_script, scripts(items)) == (None, None, [])
    assert any(note.startswith("No script was written") for note in result.notes)


@pytest.mark.parametrize(
    "call",
    [
        lambda: apply("gone.csv"),
        lambda: crudsync.sync("gone.csv", "items.db", script="a.sql"),
        lambda: crudsync.undo(9, "items.db", script="a.sql"),
    ],
)
def test_a_command_that_cannot_start_leaves_no_script(items, call):
    apply()
    with pytest.raises(crudsync.CrudsyncError):
        call()
    assert scripts(items) == []


def test_a_failure_removes_no_file_but_a_script_of_its_own(items):
    (items / "a.sql").write_text("-- This script is mine.")
    sheet(items, "EDIT,1,x")
    assert not apply().ok
    assert (items / "a.sql").read_text() == "-- This script is mine."


def test_no_input_is_replaced(items):
    (items / "items.csv").rename(items / "a.undo.sql")
    with pytest.raises(crudsync.InputError, match="one of the input files"):
        apply("a.undo.sql", table="items")
    (items / "items.db").rename(items / "b.sql")
    with pytest.raises(crudsync.InputError, match="one of the input files"):
        crudsync.apply("a.undo.sql", "sqlite:///b.sql", table="items", script="b.sql")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"script": "a.txt"}, "must end in .sql"),
        ({"script": "no/a.sql"}, "does not exist"),
        ({"rehearse": True}, "--script and --rehearse"),
        ({"per_file": True}, "--script and --per-file"),
    ],
)
def test_options_that_cannot_work(items, options, message):
    with pytest.raises(crudsync.InputError, match=message):
        apply(**options)


def test_the_command_line_and_a_job_file(items):
    done = command("apply", "items.csv", "--db", "items.db", "--script", "a.sql", cwd=items)
    assert done.returncode == 0
    assert "For the DBA to run: a.sql\n  To reverse that: a.undo.sql" in done.stdout
    (items / "jobs").mkdir()
    (items / "jobs/a.toml").write_text(
        'source = "../items.csv"\ndb = "../items.db"\nscript = "b.sql"'
    )
    printed = crudsync_json("apply", "--job", "jobs/a.toml", cwd=items)
    assert [items / printed[name] for name in ("script", "undo_script")] == sorted(
        items.glob("jobs/*.sql")
    )
    assert query(items / "items.db", "SELECT price FROM items WHERE id = 1") == [(2,)]


@pytest.mark.only("firebird")
def test_the_generic_back_end_refuses(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY)")
    with pytest.raises(crudsync.InputError, match=r"cannot write SQL for Firebird.*--expect"):
        db.apply("Action,id|ADD,1", "t", script=db.folder / "a.sql")
    assert scripts(db.folder) == []
