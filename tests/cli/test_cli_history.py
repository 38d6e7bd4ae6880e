"""One row's history, forgetting it, and --user, on the command line."""

import pytest
from cli_support import crudsync, crudsync_json, make_items, unwrapped

DB = ["--db", "items.db"]
ROW = ["history", "--table", "items", "--row", "id=1", *DB]


@pytest.fixture
def folder(tmp_path):
    make_items(tmp_path, "EDIT,1,,2.15", "EDIT,2,,0.75")
    assert crudsync("apply", "items.csv", *DB, "--user", "Ann Lee", cwd=tmp_path).returncode == 0
    return tmp_path


def said(folder, *arguments, exit_code=0):
    done = crudsync(*arguments, cwd=folder)
    assert done.returncode == exit_code, done.stderr
    return unwrapped(done.stdout)


def test_a_row_as_text_and_as_json(folder):
    assert "for Ann Lee items.csv → items row 2 edit id 1 price: 2.00 → 2.15" in said(folder, *ROW)
    found = crudsync_json(*ROW, cwd=folder)
    [row], [run] = found["rows"], found["runs"]
    assert (row["run"], row["at"], row["user"]) == (1, run["at"], run["user"])
    assert (row["file"], row["changes"]) == ("items.csv", {"price": ["2.00", "2.15"]})
    assert row["on_behalf_of"] == run["on_behalf_of"] == "Ann Lee"


def test_the_user_is_shown_with_the_run(folder):
    assert "for Ann Lee: 2 applied" in said(folder, "history", *DB)
    assert "For Ann Lee" in said(folder, "history", "1", *DB)


def test_no_empty_screen(folder):
    nobody = ["history", "--table", "items", "--row", "id=9", *DB]
    assert "items has no such row" in said(folder, *nobody)
    assert "Nothing was erased." in said(folder, *nobody, "--forget")
    found = crudsync_json(*nobody, cwd=folder)
    assert (found["rows"], len(found["notes"])) == ([], 1)


def test_forgetting_and_the_undo_after_it(folder):
    assert crudsync_json(*ROW, "--forget", "--user", "Dee", cwd=folder)["forgotten"] == 1
    assert "for Dee: 1 change erased" in said(folder, "history", *DB)
    assert "--keep-going" in said(folder, "undo", "1", *DB, exit_code=1)
    assert "Partly committed" in said(folder, "undo", "1", *DB, "--keep-going", exit_code=1)


def test_init_prints_only_comments_for_a_current_journal(folder):
    lines = crudsync("init", "--sql", *DB, cwd=folder).stdout.splitlines()
    assert [line[:2] for line in lines] == ["--", "", "--"]
