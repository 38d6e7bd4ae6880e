"""A journal of revision 0001 is read as it is, upgraded in place, and loses nothing.

released/people/ has the DDL that commit e32a6e7 printed and the rows that it wrote, on SQLite,
PostgreSQL and MariaDB. Other databases get the rows from SQLite. released/record.py makes them.
"""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import JOURNAL, edit, failures, outcomes
from journals import RELEASED, everything_in, load_rows, make_first_revision

import crudsync
from crudsync.databases.catalog import Catalog
from crudsync.journal import migrate

RECORDED = RELEASED / "people"
TABLES = (
    "CREATE TABLE people (id integer PRIMARY KEY, email STRING UNIQUE, city STRING)",
    "CREATE TABLE cards (id integer PRIMARY KEY, person integer, label STRING,"
    " FOREIGN KEY (person) REFERENCES people (id) ON DELETE CASCADE)",
    "CREATE TABLE visits (id AUTO PRIMARY KEY, who STRING)",
    "INSERT INTO people VALUES (1, 'ann@x', 'Leeds'), (2, 'bob@x', 'York'), (3, 'cy@x', 'Bath')",
    "INSERT INTO cards VALUES (7, 3, 'gold')",
)
SHEETS = [
    ("people", "Action,id,city|EDIT,1,Hull|EDIT,2,Ely|DELETE,3,", None),
    ("people", "Action,email,city|EDIT,ann@x,Wells", "email"),
    ("visits", "Action,who|ADD,Annabel|ADD,Robert", None),
]
"""Runs 1 to 3. Run 4 applied an export of people, with the cities Ripon and Derby."""
on_servers = pytest.mark.only("postgresql", "mysql")


@pytest.fixture
def old(db):
    db.sql(*TABLES)
    for table, rows, key in SHEETS:
        db.apply(rows, table, key=key, cascade=True, no_journal=True)
    db.apply("Action,id,city|EDIT,1,Ripon|EDIT,2,Derby", "people", no_journal=True)
    recording = json.loads(recorded(db, "json").read_text())
    if recorded(db, "json").stem == db.dialect:
        db.sql(*recording["ddl"])
    else:
        make_first_revision(db)
    load_rows(db, recording["rows"])
    return db


def recorded(db, suffix):
    own = RECORDED / f"{db.dialect}.{suffix}"
    return own if own.exists() else own.with_stem("sqlite")


def workbook(db):
    return Path(shutil.copy(recorded(db, "xlsx"), db.folder / "people.xlsx"))


def version(db):
    return db.rows("crudsync_version")[0][0]


def cities(db, **row):
    rows = crudsync.history(db.url, table="people", row=row).rows
    return [(each.run, each.changes["city"][1]) for each in rows]


def layout(db):
    catalog = Catalog(db.backend)
    columns = [column for name in JOURNAL for column in catalog.require(name).columns]
    return [(column.name, column.type, column.nullable) for column in columns]


def test_reading_and_previews_leave_it_as_it_is(old):
    assert [run.run for run in crudsync.history(old.url).runs] == [4, 3, 2, 1]
    assert [run.run for run in crudsync.history(old.url, table="cards").runs] == [1]
    assert (
        cities(old, id=1) == cities(old, email="ann@x") == [(4, "Ripon"), (2, "Wells"), (1, "Hull")]
    )
    assert old.undo(4, dry_run=True).counts.planned == 2
    preview = old.apply(edit(workbook(old), D3="Truro"), dry_run=True)
    assert outcomes(preview) == ["skipped", "planned"]
    assert "first upgrades the journal" in preview.notes[-1]
    assert crudsync.history(old.url, prune=0).pruned == 4
    assert version(old) == "0001"


def test_a_run_upgrades_it_and_old_runs_are_undone(old):
    assert [old.undo(run).ok for run in (4, 3, 2, 1)] == [True] * 4
    assert old.rows("people", "city") == [("Bath",), ("Leeds",), ("York",)]
    assert (old.rows("cards"), old.rows("visits"), version(old)) == ([(7, 3, "gold")], [], "0002")
    assert [run for run, _ in cities(old, id=1)] == [8, 7, 5, 4, 2, 1]


def test_an_upgraded_journal_is_like_a_new_one(old):
    assert crudsync.init(old.url).changed
    upgraded = layout(old)
    old.sql(*(f"DROP TABLE {name}" for name in JOURNAL))
    crudsync.init(old.url)
    assert layout(old) == upgraded


def test_a_dba_can_run_the_script_which_takes_the_values_out_of_the_marks(old):
    assert "Ripon" in everything_in(old, ["crudsync_marks"])
    old.sql(*filter(str.strip, crudsync.init(old.url, sql=True).sql.split(";\n")))
    assert not crudsync.init(old.url).changed
    assert "Ripon" not in everything_in(old, ["crudsync_marks"])
    book = edit(workbook(old), D3="Truro")
    assert outcomes(old.apply(book)) == ["skipped", "applied"]
    assert outcomes(old.apply(edit(book, D3="Wick"))) == ["skipped", "applied"]


@pytest.mark.parametrize("done", range(1, 8))
@pytest.mark.only("mysql", "firebird")
def test_an_interrupted_upgrade_is_finished(old, done):
    old.sql(*migrate.upgrade_sql(*old.backend.ddl_dialect()[:1], None, "0001")[:done])
    assert crudsync.init(old.url).changed
    assert len(old.backend.query("SELECT 1 FROM crudsync_changes WHERE kind = 'written'")) == 1


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_several_upgrades_at_once(old):
    with ThreadPoolExecutor() as pool:
        changed = list(pool.map(lambda _: crudsync.init(old.url).changed, range(3)))
    assert (sum(changed), version(old)) == (1, "0002")


def test_a_row_is_forgotten_in_old_runs(old):
    done = crudsync.history(old.url, table="people", row="id=1", forget=True)
    assert (done.forgotten, cities(old, id=1)) == (3, [])
    kept = everything_in(old)
    assert [word for word in ("ann@x", "Leeds", "Hull", "Wells", "Ripon") if word in kept] == []
    assert "erased" in failures(old.undo(4))[2]
    assert old.undo(4, keep_going=True).counts.applied == 1
    assert old.rows("people", "id, city") == [(1, "Ripon"), (2, "Ely")]


@pytest.mark.only("sqlite")
def test_the_upgrade_that_forgetting_makes_leaves_no_trace_in_the_file(old):
    old.sql("DELETE FROM people WHERE id = 1", "VACUUM")
    crudsync.history(old.url, table="people", row="id=1", forget=True)
    data = (old.folder / "test.db").read_bytes()
    assert [word for word in (b"ann@x", b"Hull", b"Wells", b"Ripon") if word in data] == []


def test_the_hash_of_a_forgotten_row_goes_too(old):
    def hashes():
        return json.loads(
            old.backend.scalar("SELECT marks FROM crudsync_marks WHERE kind = 'added'")
        )

    _, other = hashes()
    crudsync.history(old.url, table="visits", row="who=Annabel", forget=True)
    assert (hashes(), "Annabel" in everything_in(old)) == (["", other], False)


@on_servers
def test_a_login_that_may_not_upgrade_is_told_before_any_change(old, clerk):
    clerk.grant("SELECT, UPDATE", "people")
    clerk.grant("SELECT, INSERT", *JOURNAL)
    before = old.rows("people"), everything_in(old)
    sheet = "Action,id,city|EDIT,1,Wick"
    assert clerk.apply(sheet, "people", dry_run=True).counts.planned == 1
    assert len(crudsync.history(clerk.url, table="people", row="id=2").rows) == 2
    for attempt in (
        lambda: clerk.apply(sheet, "people"),
        lambda: crudsync.undo(4, clerk.url),
        lambda: crudsync.history(clerk.url, table="people", row="id=2", forget=True),
    ):
        with pytest.raises(crudsync.InputError, match=r"cannot be upgraded.*init --sql"):
            attempt()
    assert (old.rows("people"), everything_in(old)) == before

    old.sql(*filter(str.strip, crudsync.init(clerk.url, sql=True).sql.split(";\n")))
    assert clerk.apply(sheet, "people").run == 5  # It needs no new grant.


@on_servers
def test_a_workbook_from_before_the_upgrade_needs_a_reader_or_a_new_export(old, clerk):
    crudsync.init(old.url)
    clerk.grant("SELECT, UPDATE", "people")
    clerk.grant("SELECT", "crudsync_version", "crudsync_runs", "crudsync_sheets", "crudsync_marks")
    clerk.grant("INSERT", *JOURNAL)
    with pytest.raises(crudsync.InputError, match="export again"):
        crudsync.apply(edit(workbook(old), D3="Truro"), clerk.url)
