"""`sync` and `diff` as commands."""

import re
import sqlite3
from contextlib import closing

from cli_support import ROOT, crudsync, crudsync_json, query

from crudsync.api.demo import build_samples


def test_the_examples_of_the_manual_work(tmp_path):
    build_samples(tmp_path)
    assert crudsync("diff", "prices.xlsx", "--db", "shop.db", cwd=tmp_path).returncode == 5
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sync.md").read_text("utf-8"), re.DOTALL)
    for command in script.splitlines():
        assert crudsync(*command.split()[1:], cwd=tmp_path).returncode == 0
    ids = query(tmp_path / "shop.db", "SELECT id FROM products")
    assert sorted(ids) == [(1,), (2,), (3,), (4,), (6,), (10,)]


def test_missing_rows_follow_the_lists_in_the_json(tmp_path):
    build_samples(tmp_path)
    found = crudsync_json("diff", "prices.xlsx", "--db", "shop.db", cwd=tmp_path, exit_code=5)
    assert [row["row"] for row in found["rows"]] == [2, 3, 4, 5, 6, 7, None]
    assert (found["rows"][-1]["action"], found["rows"][-1]["key"]) == ("delete", {"id": 5})


def test_the_job_file_of_the_manual_serves_sync_diff_and_undo(tmp_path):
    [job] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/sync.md").read_text("utf-8"), re.DOTALL)
    (path := tmp_path / "job.toml").write_text(job)
    for name, rows in (("staging.db", "(1), (2)"), ("shop.db", "(2), (3)")):
        for table in ("kinds", "parts"):
            query(tmp_path / name, f"CREATE TABLE {table} (id INTEGER PRIMARY KEY)")
            with closing(sqlite3.connect(tmp_path / name, autocommit=True)) as connection:
                connection.execute(f"INSERT INTO {table} VALUES {rows}")
    commands = (["diff"], ["sync"], ["diff"], ["undo", "1"], ["diff"])
    assert [crudsync(*each, "--job", path).returncode for each in commands] == [5, 0, 0, 0, 5]


def test_a_password_in_from_does_not_show(tmp_path):
    build_samples(tmp_path)
    for source in ("postgresql://me:hunter2@127.0.0.1:1/x", "me:hunter2@host/x"):
        done = crudsync("sync", "products", "--from", source, "--db", "shop.db", cwd=tmp_path)
        assert done.stderr.startswith("Error: --from: ")
        assert "hunter2" not in done.stdout + done.stderr
