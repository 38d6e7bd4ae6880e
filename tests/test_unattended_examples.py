"""The manual's examples of jobs and uploads, and the sample job."""

import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cli_support import COMMAND, ROOT, crudsync, crudsync_json, query
from harness import edit

from crudsync.api.demo import build_samples


@pytest.fixture
def shop(tmp_path):
    build_samples(tmp_path)
    return tmp_path


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def files(folder, *patterns):
    found = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def test_the_sample_job_archives_rejects_and_writes_a_dated_report(shop):
    job = ["apply", "--job", shop / "daily.toml", "--since", "2027-01-04", "--date", "2027-01-05"]
    result = crudsync_json(*job, exit_code=1)
    assert files(shop, "drop/**", "reports/*") == [
        "drop/Acme-03012027.xlsx",
        "drop/archive/2027-01/Acme-04012027.xlsx",
        "drop/archive/2027-01/Acme-05012027.xlsx",
        "drop/archive/2027-01/Globex-04012027.xlsx",
        "drop/rejects/Globex-05012027.xlsx",
        "drop/rejects/Globex-05012027.xlsx.report.xlsx",
        "reports/2027-01-05-run-3.xlsx",
    ]
    assert all(Path(file["moved_to"]).is_file() for file in result["files"])
    crudsync_json(*job, "--recursive", exit_code=4)


def test_a_dated_report_in_the_inbox_is_not_taken_for_a_source(shop):
    job = ["apply", "drop", "-r", "--db", "shop.db", "--table", "partner_sales", "--action", "add"]
    job += ["--per-file", "--date", "2027-01-05", "--report", "drop/{date}/{run}/all.xlsx"]
    first, second = (crudsync_json(*job, cwd=shop, exit_code=1) for _ in "12")
    assert len(first["files"]) == len(second["files"])
    assert files(shop, "drop/*/**") == [f"drop/2027-01-05/{run}/all.xlsx" for run in (4, "none")]


def test_the_example_of_archiving(shop):
    [command] = blocks("archiving.md", "sh")
    assert crudsync(*shlex.split(command)[1:], cwd=shop).returncode == 1
    assert files(shop, "drop/*", "done/*", "failed/*") == blocks("archiving.md", "text")[0].split()


@pytest.mark.skipif(sys.platform == "win32", reason="cron's command is for sh.")
def test_the_cron_entry_prints_only_when_something_is_wrong(shop):
    command = blocks("scheduling.md", "text")[0].split(maxsplit=5)[5]
    command = command.replace("/opt/crudsync/bin/crudsync", shlex.join(COMMAND))
    command = re.sub("/etc/crudsync|/var/log", shlex.quote(str(shop)), command)
    (shop / "env").write_text("export DAY=2027-01-04\n")
    with (shop / "daily.toml").open("a") as job:
        job.write('date = "${DAY}"\n')
    printed = [
        subprocess.run(["/bin/sh", "-c", command], env={}, cwd=ROOT, capture_output=True).stdout
        for _ in "12"
    ]
    assert printed == [b"", b"crudsync exited with 4\n"]
    assert query(shop / "shop.db", "SELECT count(*) FROM partner_sales") == [(3,)]


def test_the_drift_check(shop):
    [command] = re.findall(r"run: crudsync (.*)", blocks("scheduling.md", "yaml")[0])
    (shop / "reference").mkdir()
    here = {"cwd": shop, "CRUDSYNC_DB": "shop.db"}
    crudsync_json("export", "products", "--out", "reference/products.csv", **here)
    assert crudsync(*command.split(), **here).returncode == 0
    crudsync_json("apply", "changes.xlsx", **here)
    assert crudsync(*command.split(), **here).returncode == 5
    assert (shop / "drift.xlsx").is_file()


def test_the_flask_upload(shop, monkeypatch):
    pytest.importorskip("flask")
    monkeypatch.setenv("CRUDSYNC_DB", str(shop / "shop.db"))
    [code] = blocks("web-upload.md", "python")
    module = {"__name__": __name__}
    exec(code, module)
    browser = module["app"].test_client()

    def preview(*rows):
        sheet = io.BytesIO("\n".join(["Action,id,name", *rows]).encode())
        return browser.post("/", data={"sheet": (sheet, "changes.csv")})

    def confirm(page):
        return browser.post("/", data=dict(re.findall(r'name=(\w+) value="(\w+)"', page.text)))

    def name():
        return query(shop / "shop.db", "SELECT name FROM products WHERE id = 1")[0][0]

    assert browser.get("/").status_code == 200
    before, first, second = name(), preview("EDIT,1,<b>"), preview("EDIT,1,other")
    assert ("&lt;b&gt;" in first.text, name()) == (True, before)
    assert (confirm(first).status_code, name()) == (200, "<b>")
    for stale in (first, second):
        assert ("The plan is now" in confirm(stale).text, name()) == (True, "<b>")
    failing = preview("EDIT,99,x")
    assert (failing.status_code, "Apply</button>" in failing.text) == (422, False)
    assert browser.post("/", data={"sheet": (io.BytesIO(b"%PDF-"), "a.pdf")}).status_code == 400


def test_a_numbered_report_does_not_replace_one_that_is_being_mended(shop):
    job = ["apply", "mistakes.xlsx", "--db", "shop.db", "--report", "run-{run}.xlsx"]
    crudsync_json(*job, cwd=shop, exit_code=1)
    mended = edit(shop / "run-none.xlsx", E3=1.5).read_bytes()
    assert "may hold edits" in crudsync_json(*job, cwd=shop, exit_code=1)["error"]
    assert (shop / "run-none.xlsx").read_bytes() == mended
