"""What the page says, and the command on it. test_page_in_browser.py has how it behaves."""

import html
import re
import shlex
import sys
from pathlib import Path

import pytest
from cli_support import crudsync as command
from cli_support import unwrapped

import crudsync
from crudsync.api.command_line import Call, to_apply


@pytest.fixture
def shop(db):
    db.sql(
        "CREATE TABLE kinds (id integer PRIMARY KEY, label STRING)",
        "CREATE TABLE parts (id integer PRIMARY KEY, name STRING, api_key STRING,"
        " kind_id integer, FOREIGN KEY (kind_id) REFERENCES kinds (id) ON DELETE CASCADE)",
        "INSERT INTO kinds VALUES (1, 'metal'), (2, 'wood')",
        "INSERT INTO parts VALUES (1, 'bolt', 'zq81xv', 1), (2, 'peg', NULL, 2)",
    )
    db.page = db.folder / "page.html"
    return db


def text_of(page):
    body = page.read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]
    body = re.sub(r"</(h\d|p|t[dh]|dt|dd|li)>", " ", body)
    return unwrapped(html.unescape(re.sub(r"<[^>]*>", "", body)))


def command_on(page):
    found = re.search(r"<pre><code>(crudsync .*)</code>", page.read_text(encoding="utf-8"))
    return found and html.unescape(found[1])


def test_a_preview_begins_with_its_verdict_and_counts(shop):
    rows = "Action,id,kind_id,api_key|UPSERT,1,2,n3wzyx|UPSERT,3,1,|EDIT,2,2,"
    result = shop.apply(rows, "parts", dry_run=True, report=shop.page, note="Ticket 7")
    text = text_of(shop.page)
    assert text.startswith(
        "Preview 2 changes are ready to apply Nothing has been changed yet. This would add 1 row"
        " and change 1 row. 1 To add 1 To change 0 To delete 1 Skipped 0 Failed"
    )
    assert "bolt id 1 api_key ••• → ••• kind_id 1 (metal) → 2 (wood)" in text
    assert all(part in text for part in (result.database, result.plan, "Ticket 7"))
    assert not re.search("zq81xv|n3wzyx", shop.page.read_text(encoding="utf-8"))


def test_a_committed_run_shows_its_cascades_and_how_to_reverse_it(shop):
    shop.apply("Action,id|DELETE,1", "kinds", cascade=True, report=shop.page)
    text = text_of(shop.page)
    assert "2 changes were applied It deleted 1 row. It also deleted 1 linked row." in text
    assert "kind_id 1 (metal)" in text
    assert command_on(shop.page).startswith("crudsync undo 1 --db ")


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("options", "verdict", "has_command"),
    [
        ({}, "Not applied Nothing was changed 1 row failed", False),
        ({"dry_run": True}, "Preview 1 row has a problem", False),
        ({"dry_run": True, "keep_going": True}, "Preview 1 row has a problem", True),
        ({"keep_going": True}, "Partly applied 1 change was applied, and 1 row failed", True),
        ({"max_deletes": 0, "keep_going": True}, "Not applied Nothing was changed", False),
    ],
)
def test_a_failure_is_never_shown_as_success(shop, options, verdict, has_command):
    shop.apply("Action,id,name|DELETE,1,|EDIT,9,nut", "parts", report=shop.page, **options)
    assert text_of(shop.page).startswith(verdict)
    assert "Cell B3: No row has this key." in text_of(shop.page)
    assert bool(command_on(shop.page)) == has_command


@pytest.mark.only("sqlite")
def test_what_triggers_did_is_shown(shop):
    shop.trigger("parts", "UPDATE", "INSERT INTO kinds VALUES (9, 'new')")
    shop.apply("Action,id,name|EDIT,1,nut", "parts", rehearse=True, report=shop.page)
    assert "Table Added Changed Deleted kinds 1 0 0" in text_of(shop.page)


@pytest.mark.only("sqlite")
def test_a_long_list_is_cut_but_keeps_its_few_deletes(shop):
    rows = "Action,id,name|" + "|".join(f"ADD,{n},p{n}" for n in range(10, 1010)) + "|DELETE,2,"
    shop.apply(rows, "parts", dry_run=True, report=shop.page)
    assert "251 of 1,001 rows" in text_of(shop.page)
    assert "It leaves out 750 (add: 750)" in text_of(shop.page)
    assert "Delete peg" in text_of(shop.page)
    shop.apply(rows, "parts", dry_run=True, report=shop.page, all=True)
    assert shop.page.read_text(encoding="utf-8").count("<tr data-kind") == 1001


@pytest.mark.only("sqlite")
@pytest.mark.skipif(sys.platform == "win32", reason="shlex splits as a POSIX shell does")
def test_the_command_of_a_job_applies_just_that_plan(shop):
    shop.csv("Id,Part|1,screw", "my list.csv")
    (shop.folder / "job.toml").write_text(
        'source = "my list.csv"\ndb = "test.db"\ntable = "parts"\naction = "edit"\n'
        'report = ["page.html", "rows.xlsx"]\nmax-deletes = 0\n[map]\nPart = "name"\n'
    )
    elsewhere = shop.folder / "elsewhere"
    elsewhere.mkdir()
    assert command("apply", "--job", "../job.toml", "--dry-run", cwd=elsewhere).returncode == 0
    assert (shop.folder / "rows.xlsx").exists()
    _, *arguments = shlex.split(command_on(shop.page))
    shop.sql("UPDATE parts SET name = 'nail' WHERE id = 1")
    assert command(*arguments, cwd=elsewhere).returncode == 1
    shop.sql("UPDATE parts SET name = 'bolt' WHERE id = 1")
    assert command(*arguments, cwd=elsewhere).returncode == 0
    assert shop.rows("parts", "name") == [("peg",), ("screw",)]


@pytest.mark.parametrize(
    ("source", "db", "options"),
    [
        ("a.csv", "postgresql://ann:hunter2@host/shop", {}),
        ("a.csv", "postgresql://host/shop?password=hunter2", {}),
        ("a.csv", "mssql:///?odbc_connect=Server%3Dh%3BPWD%3Dhunter2", {}),
        ("a.csv", "Server=h;User Id=ann;Password={hunter2;x}", {}),
        ("sftp://ann:hunter2@host/a.csv", "shop.db", {}),
        ("https://host/a.csv?sig=hunter2", "shop.db", {}),
        ("https://hunter2@host/a.csv", "shop.db", {}),
        ("s3://bucket/a.csv", "shop.db", {"storage_option": {"secret": "hunter2"}}),
        ("a.csv", "shop.db", {"archive": "az://drop/done?sig=hunter2"}),
        ("kinds", "shop.db", {"from_db": "mysql://ann:hunter2@host/old"}),
        ("a.csv", "shop.db", {"set": ["API Key=hunter2"]}),
        ("a.csv", "shop.db", {"set": {"api_key": "x\nhunter2"}}),
        ("a.csv", "shop.db", {"value": "api_key:hunter2=hunter2"}),
    ],
)
def test_a_command_has_no_secret_and_says_what_to_fill_in(source, db, options):
    spelled = to_apply(Call("apply", source, db, options), "3fa9", {"api_key"})
    assert "hunter2" not in repr(spelled)
    assert len(spelled.to_fill_in) == 1


def test_a_dated_source_keeps_its_day():
    spelled = to_apply(Call("apply", "a-{date:ddmmyyyy}.csv", Path("shop.db"), {}), "3fa9", ())
    assert re.search(r"--db shop.db --date \d{4}-\d\d-\d\d --expect 3fa9$", spelled.text)


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("name", ["page.pdf", "nowhere/page.html"])
def test_a_report_that_cannot_be_written_stops_the_run(shop, name):
    with pytest.raises(crudsync.InputError):
        shop.apply("Action,id|DELETE,1", "parts", report=[shop.page, shop.folder / name])
    assert len(shop.rows("parts")) == 2
    assert not shop.page.exists()


LIST = "id,name|1,screw|3,nut"


@pytest.mark.only("sqlite")
def test_a_diff_shows_first_what_the_list_lacks(shop):
    shop.csv(LIST, "parts.csv")
    done = command("diff", "parts.csv", "--db", "test.db", "--report", "page.html", cwd=shop.folder)
    assert done.returncode == 5
    assert "differ. 1 to add, 1 to change, 1 not in the list." in unwrapped(done.stdout)
    assert done.stdout.index("Not in the list") < done.stdout.index("Differences")
    text = text_of(shop.page)
    assert text.startswith("Comparison The database and the list differ")
    assert "1 Only in the list 1 Different 1 Not in the list 0 The same" in text
    assert text.index("peg") < text.index("screw")
    assert not command_on(shop.page)
    crudsync.diff(shop.csv("id|1|2"), shop.url, table="parts", report=shop.page)
    assert text_of(shop.page).startswith("Comparison The database and the list agree")


@pytest.mark.only("sqlite")
def test_a_sync_has_its_own_command(shop):
    source = shop.csv(LIST, "parts.csv")
    crudsync.sync(source, shop.url, missing="delete", dry_run=True, report=shop.page)
    assert "1 row in the database is not in the list." in text_of(shop.page)
    assert re.fullmatch(r"crudsync sync .* --missing delete --expect \w+", command_on(shop.page))


def test_history_has_a_page_and_names(shop):
    shop.apply("Action,id|DELETE,1", "kinds", cascade=True, note="Ticket 7")
    found = crudsync.history(shop.url, 1, report=shop.page, parent_names=True)
    assert found.names == {("parts", "kind_id", 1): "metal"}
    text = text_of(shop.page)
    assert text.startswith("History Run 1 applied 2 changes It deleted 1 row. It also deleted 1 l")
    assert all(part in text for part in ("Ticket 7", "api_key •••", "kind_id 1 (metal)"))
    shop.undo(1)
    crudsync.history(shop.url, 1, report=shop.page)
    assert "Run 2 has since undone it." in text_of(shop.page)
    with pytest.raises(crudsync.InputError, match="one whole run"):
        crudsync.history(shop.url, report=shop.page)


@pytest.mark.only("sqlite")
def test_an_undo_has_a_page_and_names(shop):
    shop.apply("Action,id,kind_id|EDIT,1,2", "parts")
    there = {"cwd": shop.folder, "CRUDSYNC_DB": "test.db"}
    assert "1 (metal) → 2 (wood)" in command("history", 1, **there).stdout
    done = command("undo", 1, "--dry-run", "--report", "page.html", **there)
    assert "2 (wood) → 1 (metal)" in done.stdout
    assert "Undoes Run 1" in text_of(shop.page)
    assert re.fullmatch(r"crudsync undo 1 --db test.db --expect \w+", command_on(shop.page))
