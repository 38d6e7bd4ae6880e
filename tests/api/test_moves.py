"""Which files --archive and --rejects move, and what applied-once then makes of them."""

import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import openpyxl
import pytest
from cli_support import make_items, query
from harness import edit, outcomes

import crudsync
from crudsync.errors import InputError, NoFilesError, UnavailableError

GOOD, BAD = "ADD,3,pin", "EDIT,99,x"


@pytest.fixture(autouse=True)
def in_a_job_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_items(tmp_path)


def drop(name, *rows, header="Action,id,name"):
    path = Path("in", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([header, *rows, ""]))


def run(source="in", db="items.db", **options):
    usual = {"table": "items", "archive": "done", "rejects": "bad"}
    return crudsync.apply(source, db, **usual | options)


def files():
    found = (path for path in Path().glob("*/**") if path.is_file())
    return sorted(path.as_posix() for path in found)


def names():
    return [name for (name,) in query("items.db", "SELECT name FROM items ORDER BY id")]


def test_in_one_transaction_a_good_file_waits_for_the_next_run():
    drop("a.csv", GOOD)
    drop("b.csv", BAD)
    result = run()
    assert files() == ["bad/b.csv", "bad/b.csv.report.xlsx", "in/a.csv"]
    assert [file.report for file in result.files] == [None, str(Path("bad/b.csv.report.xlsx"))]
    assert run().ok
    assert files() == ["bad/b.csv", "bad/b.csv.report.xlsx", "done/a.csv"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "is empty"), (b"%PDF-1.7", "PDF"), (b"Action,id,colour\nADD,5,red\n", "colour")],
)
def test_a_file_that_stops_the_whole_run_is_rejected_with_the_reason(content, reason):
    drop("a.csv", GOOD)
    Path("in/b.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"{reason}.*Rejected as bad"):
        run()
    assert files() == ["bad/b.csv", "bad/b.csv.report.txt", "in/a.csv"]
    assert reason in Path("bad/b.csv.report.txt").read_text()


def test_a_file_that_is_named_after_no_table_is_rejected():
    drop("items.csv", GOOD)
    drop("junk.csv", GOOD)
    run(table=None, per_file=True)
    assert files() == ["bad/junk.csv", "bad/junk.csv.report.txt", "done/items.csv"]


@pytest.mark.parametrize(
    "mistake", [{"table": "itmes"}, {"key": "sku"}, {"set": {"price": "x"}}, {"set": {"no": 1}}]
)
def test_a_mistake_in_the_job_rejects_nothing(mistake):
    drop("a.csv", GOOD)
    assert not run(per_file=True, **mistake).ok
    with pytest.raises(InputError):
        run(**mistake)
    assert files() == ["in/a.csv"]


@pytest.mark.parametrize(
    "options",
    [
        {"dry_run": True},
        {"rehearse": True},
        {"dry_run": True, "per_file": True},
        {"expect": "0123456789ab"},
        {"keep_going": True, "confirm": lambda preview: False},
    ],
)
def test_a_run_that_is_only_previewed_or_is_not_approved_moves_nothing(options):
    drop("a.csv", GOOD)
    drop("b.csv", BAD)
    run(**options)
    assert files() == ["in/a.csv", "in/b.csv"]


def test_files_that_meet_a_locked_database_stay():
    drop("a.csv", BAD)
    crudsync.init("items.db")
    with closing(sqlite3.connect("items.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert run(per_file=True, lock_timeout=0).exit_code == 3
        with pytest.raises(UnavailableError):
            run(lock_timeout=0)
    assert files() == ["in/a.csv"]


def test_too_many_deletes_reject_a_file_only_if_it_is_alone():
    drop("a.csv", "DELETE,1,")
    drop("b.csv", GOOD)
    run(max_deletes=0)
    assert files() == ["in/a.csv", "in/b.csv"]
    run(max_deletes=0, per_file=True)
    assert files() == ["bad/a.csv", "bad/a.csv.report.txt", "done/b.csv"]
    assert "--max-deletes is 0" in Path("bad/a.csv.report.txt").read_text()


def test_each_option_works_without_the_other():
    drop("a.csv", GOOD)
    drop("b.csv", BAD)
    run(per_file=True, archive=None)
    drop("b.csv", BAD)
    result = run(per_file=True, rejects=None)
    assert result.files[0].already_applied
    assert files() == ["bad/b.csv", "bad/b.csv.report.xlsx", "done/a.csv", "in/b.csv"]


def test_a_zip_of_other_things_and_an_undone_file_stay():
    drop("a.csv", GOOD)
    crudsync.undo(run(archive=None).run, "items.db")
    with zipfile.ZipFile("in/photos.zip", "w") as photos:
        photos.writestr("cat.png", "x")
    assert run().ok
    assert files() == ["in/a.csv", "in/photos.zip"]


def test_dated_folders_inside_the_inbox_are_never_searched():
    options = {"archive": "in/{date:yyyy/mm}/run-{run}", "rejects": "in/no-{run}"}
    options |= {"recursive": True, "per_file": True}
    drop("east/a.csv", GOOD)
    drop("b.csv", BAD)
    run(date="2026-12-31", **options)
    assert files() == [
        "in/2026/12/run-1/east/a.csv",
        "in/no-none/b.csv",
        "in/no-none/b.csv.report.xlsx",
    ]
    for source in ("in", "in/**/*.csv"):
        with pytest.raises(NoFilesError):
            run(source, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"archive": "in"}, "never searched"),
        ({"rejects": "."}, "never searched"),
        ({"archive": "bad/"}, "different folders"),
        ({"archive": "items.csv/done"}, "is not a folder"),
        ({"archive": "{date:hh}"}, "not a date layout"),
    ],
)
def test_a_folder_that_cannot_work_is_refused_first(options, message):
    drop("a.csv", GOOD)
    with pytest.raises(InputError, match=message):
        run(**options)
    assert (files(), names()) == (["in/a.csv"], ["bolt", "nut"])


def test_a_file_in_the_archive_is_already_applied(db):
    db.sql("CREATE TABLE items (id integer PRIMARY KEY, name STRING)")
    for name in ("old", "new"):
        drop("a.csv", f"UPSERT,1,{name}")
        run(db=db.url, archive="done/{run}")
    again = crudsync.apply("done", db.url, table="items", recursive=True)
    assert [(file.already_applied, file.run) for file in again.files] == [(True, 1), (True, 2)]
    assert db.rows("items") == [(1, "new")]

    drop("b.csv", "UPSERT,1,old")  # The same bytes, but a new delivery.
    assert outcomes(run(db=db.url)) == ["applied"]


def test_a_file_in_the_archive_can_be_applied_again_after_an_undo():
    drop("a.csv", GOOD)
    crudsync.undo(run().run, "items.db")
    assert outcomes(run("done/a.csv")) == ["applied"]
    assert files() == ["done/a.csv"]


def test_a_rejected_file_that_is_named_is_archived_once_it_applies():
    drop("a.csv", "EDIT,3,peg")
    run()
    drop("b.csv", GOOD)
    run()
    assert run("bad/a.csv").ok
    assert files() == ["bad/a.csv.report.xlsx", "done/a.csv", "done/b.csv"]


def test_a_file_that_is_mended_twice_adds_each_keyless_row_once():
    too_long = "x" * 30
    seen = []
    for second, third in ((too_long, too_long), ("b", too_long), ("b", "c")):
        drop("a.csv", "ADD,,a", f"ADD,,{second}", f"ADD,,{third}")
        seen.append(outcomes(run(keep_going=True)))
    assert seen == [
        ["applied", "failed", "failed"],
        ["skipped", "applied", "failed"],
        ["skipped", "skipped", "applied"],
    ]
    assert (names(), "done/a.csv" in files()) == (["bolt", "nut", "a", "b", "c"], True)


def test_another_file_of_the_same_name_is_not_taken_for_the_mended_one():
    drop("a.csv", "ADD,,a", BAD)
    run(keep_going=True)
    drop("a.csv", "ADD,,a", "ADD,,b", "ADD,,c")
    assert outcomes(run(keep_going=True)) == ["failed", "applied", "applied"]


def test_the_report_can_be_mended_and_dropped_in():
    drop("a.csv", "ADD,,a", BAD)
    run(keep_going=True)
    report = Path("bad/a.csv.report.xlsx")
    assert openpyxl.load_workbook(report).active["D3"].value == "failed"
    edit(report, B3=1).rename("in/mended.xlsx")
    assert outcomes(run()) == ["skipped", "applied"]
    assert (names(), files()) == (["x", "nut", "a"], ["bad/a.csv", "done/mended.xlsx"])


def test_a_mended_day_does_not_overwrite_a_later_one_that_is_archived():
    days = {"source": "in/a-{date}.csv", "since": "2026-03-01", "date": "2026-03-02"}
    drop("a-2026-03-01.csv", "EDIT,1,first", BAD)
    drop("a-2026-03-02.csv", "EDIT,1,second")
    run(per_file=True, **days)
    assert "in/a-2026-03-02.csv" in files()  # It is only held back.
    assert run(per_file=True, **days).ok

    drop("a-2026-03-01.csv", "EDIT,1,first", "EDIT,2,fine")
    [stale, _] = run(days["source"], date="2026-03-01").rows
    assert "a later date that run 1 applied" in stale.reason
    assert names() == ["second", "nut"]


def test_a_link_is_archived_as_the_file_that_it_leads_to():
    drop("../store/real.csv", GOOD)
    try:
        Path("in/a.csv").symlink_to("../store/real.csv")
    except OSError:
        pytest.skip("This account may not make links.")
    run(archive="done/deep")
    assert files() == ["done/deep/a.csv", "store/real.csv"]


def test_a_script_moves_nothing():
    drop("a.csv", GOOD)
    assert run(script="plan.sql").ok
    assert files() == ["in/a.csv"]


def sync(**options):
    usual = {"table": "items", "missing": "delete", "archive": "done", "rejects": "bad"}
    return crudsync.sync("in", "items.db", **usual | options)


def drop_list(first="1,bolt", second="2,NUT"):
    drop("a.csv", first, header="id,name")
    drop("b.csv", second, header="id,name")


def test_the_files_of_a_list_are_archived_even_if_nothing_changes():
    drop_list(second="2,nut")
    assert sync().ok
    assert files() == ["done/a.csv", "done/b.csv"]


@pytest.mark.parametrize(("second", "report"), [("x,nut", "xlsx"), ('2,"nut', "txt")])
def test_the_files_of_a_list_are_rejected_together(second, report):
    drop_list(second=second)
    with suppress(InputError):
        sync()
    assert files() == [
        "bad/a.csv",
        "bad/a.csv.report.txt",
        "bad/b.csv",
        f"bad/b.csv.report.{report}",
    ]


@pytest.mark.parametrize("moved", [0, 1])
def test_what_a_kill_leaves_of_a_list_is_not_taken_for_all_of_it(moved):
    def kill(step, done, total):
        if (step, done) == ("Moving files", moved):
            raise SystemExit

    drop_list()
    with pytest.raises(SystemExit):
        sync(progress=kill)
    if moved:
        with pytest.raises(InputError, match="only a part of its list"):
            sync()
        drop_list()
    assert sync().ok
    assert (files(), names()) == (["done/a.csv", "done/b.csv"], ["bolt", "NUT"])


def test_the_report_has_the_real_key_of_a_placeholder():
    drop("a.csv", "ADD,@new,a", BAD)
    run(keep_going=True)
    assert openpyxl.load_workbook("bad/a.csv.report.xlsx").active["B2"].value == "3"


def test_rows_that_no_workbook_can_hold_are_reported_as_text(monkeypatch):
    monkeypatch.setattr("crudsync.roundtrip.report.MAX_ROWS", 2)
    drop("a.csv", GOOD, BAD)
    run(keep_going=True)
    report = Path("bad/a.csv.report.txt").read_text()
    assert ("Run 1 applied" in report, "B3: No row has this key." in report) == (True, True)
