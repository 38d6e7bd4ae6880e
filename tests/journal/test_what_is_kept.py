"""The journal keeps what undo needs and no more, and those who apply need not see it."""

import os

import pytest
from harness import JOURNAL, edit, failures, outcomes
from journals import entries, everything_in, grant_as_printed

import crudsync
from crudsync.databases.catalog import Catalog
from crudsync.journal import sealing
from crudsync.journal.entries import Entries
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Change
from crudsync.model.values import UNREAD
from crudsync.rules import Verb

READABLE = [name for name in JOURNAL if name != "crudsync_changes"]
on_servers = pytest.mark.only("postgresql", "mysql")


@pytest.fixture
def staff(db):
    db.sql(
        "CREATE TABLE staff (id integer PRIMARY KEY, code STRING UNIQUE, city STRING, pay integer)",
        "INSERT INTO staff VALUES (1, 'AB', 'Leeds', 7351942), (2, 'CD', 'York', 6412783)",
    )
    return db


@pytest.fixture
def applier(staff, clerk):
    crudsync.init(staff.url)
    grant_as_printed(clerk, 0)
    clerk.grant("SELECT, INSERT, UPDATE, DELETE", "staff")
    clerk.grant("REFERENCES", *staff.pick(postgresql=[], mysql=["*.*"]))
    return clerk


def cells(db, run):
    return sorted(entry[2:4] for entry in entries(db, run))


def test_each_edit_keeps_its_key_and_its_own_changed_cells(staff):
    before = staff.rows("staff")
    run = staff.apply("Action,id,city,pay|EDIT,1,Hull,7351942|EDIT,2,York,1", "staff").run
    assert cells(staff, run) == [[[1, "Leeds"], [1, "Hull"]], [[2, 6412783], [2, 1]]]
    undone = staff.undo(run).run
    assert staff.rows("staff") == before
    assert staff.undo(undone).ok
    assert [word for word in ("7351942", "York", "'AB'") if word in everything_in(staff)] == []


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("key", ["id", "code"])
def test_many_edits_are_kept_as_a_few_are(db, monkeypatch, key):
    db.sql("CREATE TABLE t (a integer, id integer PRIMARY KEY, code STRING UNIQUE, b STRING)")
    db.apply(
        [["a", "id", "code", "b"], *([0, n, f"c{n}", "x"] for n in range(300))], "t", action="add"
    )
    rows = [[n % 2, n, f"c{n}", "x" if n % 3 else n] for n in range(300)]

    def edited():
        run = db.apply([["a", "id", "code", "b"], *rows], "t", action="edit", key=key).run
        assert db.undo(run).ok
        return db.backend.query(f"SELECT changes, row_keys FROM crudsync_changes WHERE run = {run}")

    in_bulk = edited()
    monkeypatch.setattr("crudsync.journal.entries._MANY", 1000)
    assert edited() == in_bulk


def test_an_edit_by_another_key_keeps_both_keys(staff):
    run = staff.apply("Action,code,id,city|EDIT,AB,,Hull|EDIT,CD,9,", "staff", key="code").run
    assert cells(staff, run) == [[[1, "AB", "Leeds"], [1, "AB", "Hull"]], [[2, "CD"], [9, "CD"]]]
    assert staff.undo(run).ok
    assert staff.rows("staff", "id, city") == [(1, "Leeds"), (2, "York")]


def test_a_stamped_cell_is_kept(staff):
    staff.skip_on_babelfish("the trigger would fire itself")
    staff.rewriting_trigger(
        "staff", "UPDATE", "pay", "OLD.pay + 1" if staff.dialect != "mssql" else "1"
    )
    [entry] = entries(staff, staff.apply("Action,id,city|EDIT,1,Hull", "staff").run)
    assert (entry[2], entry[4:]) == ([1, "Leeds", 7351942], ["stamped", [3], [0, 2, 3]])


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
@pytest.mark.parametrize("key", ["PRIMARY KEY", "NOT NULL UNIQUE", ""])
def test_a_cascaded_update_keeps_only_what_undo_needs(staff, action, key):
    staff.sql(
        f"CREATE TABLE desks (n integer {key}, owner integer, drawer STRING,"
        f" FOREIGN KEY (owner) REFERENCES staff (id) ON UPDATE {action})",
        "INSERT INTO desks VALUES (5, 1, 'diary')",
    )
    run = staff.apply("Action,code,id|EDIT,AB,9", "staff", key="code", cascade=True).run
    found_by_its_values = action == "SET NULL" and not key
    assert ("diary" in everything_in(staff)) == found_by_its_values
    assert staff.undo(run).ok
    assert staff.rows("desks") == [(5, 1, "diary")]


@pytest.mark.only("sqlite", "postgresql")
def test_a_cascade_that_comes_back_to_its_own_row(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, code STRING UNIQUE, secret STRING,"
        " boss integer, FOREIGN KEY (boss) REFERENCES t (id) ON UPDATE CASCADE)",
        "INSERT INTO t VALUES (1, 'a', 'hush', 1), (2, 'b', 'hush', 1)",
    )
    run = db.apply("Action,code,id|EDIT,a,9", "t", key="code", cascade=True).run
    assert (db.undo(run).ok, db.rows("t", "id, boss")) == (True, [(1, 1), (2, 1)])
    assert "hush" not in everything_in(db)


def test_an_edit_is_undone_after_an_untouched_column_has_gone(staff):
    run = staff.apply("Action,id,city|EDIT,1,Hull", "staff").run
    paid = staff.apply("Action,id,pay|EDIT,1,1", "staff").run
    staff.sql(f"ALTER TABLE staff DROP {staff.pick(firebird='', default='COLUMN')} pay")
    assert staff.undo(run).ok
    with pytest.raises(crudsync.InputError, match="no column pay"):
        staff.undo(paid)


@pytest.mark.only("postgresql")
def test_some_cells_are_never_taken_for_a_whole_row(staff):
    staff.sql(
        "CREATE TABLE desks (n integer CONSTRAINT one UNIQUE, drawer STRING,"
        " owner integer, FOREIGN KEY (owner) REFERENCES staff (id) ON DELETE SET NULL)",
        "INSERT INTO desks VALUES (5, 'diary', 1)",
    )
    run = staff.apply("Action,id|DELETE,1", "staff", cascade=True).run
    staff.sql("ALTER TABLE desks DROP CONSTRAINT one")
    with pytest.raises(crudsync.InputError, match="desks has no key"):
        staff.undo(run)


@pytest.mark.only("sqlite")
def test_a_cell_that_was_not_read_is_never_kept(staff):
    change_set = ChangeSet(Catalog(staff.backend).require("staff"), (0,), [], {}, [2])
    old = 1, UNREAD, "a", UNREAD
    changes = [
        Change(Verb.UPDATE, old, (key, UNREAD, "b", UNREAD), 1, None, change_set, 0)
        for key in (1, 2)
    ]
    [stretch] = Entries(change_set).stretches(changes)
    assert [entry[6] for entry in stretch.entries] == [[0, 2], [0, 2]]


@pytest.mark.only("sqlite")
def test_one_cell_of_fifty_takes_under_a_tenth_of_the_rows(db):
    names = [f"c{n}" for n in range(49)]
    db.sql(f"CREATE TABLE t (id integer PRIMARY KEY, {', '.join(names)})")
    rows = [["id", *names], *([n, *["some text"] * 49] for n in range(500))]
    db.apply(rows, "t", action="add")
    db.apply([["id", "c7"], *([n, "other"] for n in range(500))], "t", action="edit")
    sql = "SELECT SUM(LENGTH(changes) + LENGTH(row_keys)) FROM crudsync_changes GROUP BY run"
    (one_whole_row,), (edits,) = db.backend.query(sql)
    assert edits < 2 * one_whole_row / 10


# Large rows


@pytest.fixture
def docs(db):
    text = db.pick(
        mysql="longtext", mssql="nvarchar(max)", firebird="blob sub_type text", default="text"
    )
    db.sql(f"CREATE TABLE docs (id integer PRIMARY KEY, title STRING, body {text})")
    return db


@pytest.mark.parametrize("change", ["DELETE,2,", "EDIT,2,short"])
def test_a_large_row_is_kept_in_pieces(docs, monkeypatch, change):
    monkeypatch.setattr(type(docs.backend), "journal_bytes", 2000)
    body = 'é€😀 "\\\n' * 2000 + "end"
    rows = [["id", "title", "body"], [1, "a", "x"], [2, "b", body], [3, "c", body]]
    docs.apply(rows, "docs", action="add")
    run = docs.apply(f"Action,id,body|{change}", "docs").run
    texts = docs.backend.query("SELECT changes, content FROM crudsync_changes")
    assert max(len((text or "").encode()) for row in texts for text in row) <= 2000
    assert entries(docs, run)[0][2][-1] == {"gap": "unknown"}  # Every `changes` is still JSON.
    history = crudsync.history(docs.url, table="docs", row="id=2").rows
    assert (history[0].changes["body"][0], history[1].changes["body"][1]) == (body, body)
    assert docs.undo(run).ok
    assert docs.rows("docs", "id, body")[1] == (2, body)

    crudsync.history(docs.url, table="docs", row="id=2", forget=True)
    assert everything_in(docs).count("end") == 1
    assert crudsync.history(docs.url, 1).rows[2].changes["body"][1] == body


@pytest.mark.only("sqlite")
def test_a_large_row_is_found_by_a_long_key(db, monkeypatch):
    monkeypatch.setattr(type(db.backend), "journal_bytes", 500)
    db.sql("CREATE TABLE t (k text PRIMARY KEY, body text)")
    db.apply([["k", "body"], ["k" * 100, "x" * 1000]], "t", action="add")
    assert crudsync.history(db.url, table="t", row={"k": "k" * 100}, forget=True).forgotten == 1


@pytest.mark.only("mysql")
def test_a_server_with_small_packets(docs):
    packet = docs.backend.scalar("SELECT @@max_allowed_packet")
    docs.sql("SET GLOBAL max_allowed_packet = 131072")
    try:
        rows = [["id", "body"], *([n, '€"' * 20] for n in range(5000)), [-1, "€" * 25_000]]
        assert docs.undo(docs.apply(rows, "docs", action="add").run).ok
    finally:
        docs.sql(f"SET GLOBAL max_allowed_packet = {packet}")


# Who can read what


def test_only_one_table_has_values(staff):
    book = crudsync.export("staff", staff.url, staff.folder / "staff.xlsx").path
    staff.apply(edit(book, A2="EDIT", D2="Kirkwall", A3="DELETE"))
    staff.apply("Action,id,city|ADD,3,Penzance", "staff", report=staff.folder / "report.xlsx")
    readable = everything_in(staff, READABLE)
    assert [word for word in ("Kirkwall", "Penzance", "York", "6412783") if word in readable] == []
    secrets = staff.backend.query("SELECT content FROM crudsync_changes WHERE kind = 'secret'")
    assert [text[2:34] in readable for (text,) in secrets] == [False, False]


@pytest.mark.only("sqlite")
def test_an_orphans_value_is_private_and_is_forgotten_with_its_last_row(staff):
    staff.sql(
        "CREATE TABLE desks (n integer PRIMARY KEY, owner integer REFERENCES staff (id))",
        "PRAGMA foreign_keys = 0",
        "INSERT INTO desks VALUES (1, 4040404), (2, 4040404)",
    )
    run = staff.apply("Action,n|DELETE,1|DELETE,2", "desks").run
    assert "4040404" not in everything_in(staff, READABLE)
    crudsync.history(staff.url, table="desks", row="n=1", forget=True)
    assert staff.undo(run, keep_going=True).counts.applied == 1
    crudsync.history(staff.url, table="desks", row="n=2", forget=True)
    assert "4040404" not in everything_in(staff)


def test_a_sealed_list_opens_only_with_its_secret():
    items = [[[1], "x" * 50_000, {"name": b"\x00"}]]
    sealed = sealing.seal("one", items)
    assert (sealing.unseal("one", sealed), sealing.unseal("other", sealed)) == (items, [])
    assert sealing.seal("one", items)[1:] != sealed[1:]
    with pytest.raises(crudsync.InputError, match="damaged"):
        sealing.unseal("one", [*sealed[:2], sealed[2][4:]])


@on_servers
def test_the_printed_grants_are_enough_and_apart(staff, applier):
    sheet = staff.csv("Action,id,city|EDIT,1,Hull|DELETE,2,|ADD,3,Ely", "staff.csv")
    assert crudsync.apply(sheet, applier.url, user="Ann").run == 1
    assert crudsync.apply(sheet, applier.url).files[0].already_applied
    assert crudsync.history(applier.url).runs[0].on_behalf_of == "Ann"
    row = {"table": "staff", "row": "id=1"}
    reading = [
        lambda: crudsync.history(applier.url, 1).rows,
        lambda: crudsync.history(applier.url, **row).rows,
        lambda: crudsync.undo(1, applier.url).ok,
    ]
    for read in reading:
        with pytest.raises(crudsync.InputError, match=r"GRANT SELECT ON .crudsync_changes"):
            read()
    grant_as_printed(applier, 1)
    assert all(read() for read in reading)
    with pytest.raises(crudsync.InputError, match="nothing was erased"):
        crudsync.history(applier.url, **row, forget=True)
    grant_as_printed(applier, 2)
    assert crudsync.history(applier.url, **row, forget=True).forgotten == 2
    assert crudsync.history(applier.url, prune=0).pruned == 2


@on_servers
def test_an_applier_sends_an_export_again(staff, applier):
    book = crudsync.export("staff", applier.url, staff.folder / "staff.xlsx").path
    stale = edit(book, "copy.xlsx", A2="EDIT")
    for city in ("Hull", "Ely"):
        assert crudsync.apply(edit(book, A2="EDIT", D2=city), applier.url).counts.applied == 1
    assert "copy of this workbook" in str(failures(crudsync.apply(stale, applier.url)))


@on_servers
def test_an_applier_sends_a_report_again(staff, applier):
    report = staff.folder / "report.xlsx"
    rows = "Action,id,city,pay|EDIT,1,Leeds,5|EDIT,2,Ely,|EDIT,9,Wick,"
    applier.apply(rows, "staff", keep_going=True, report=report)
    staff.sql("UPDATE staff SET city = 'Later'")
    again = crudsync.apply(edit(report, C3="Ripon", A4="ADD"), applier.url)
    assert outcomes(again) == ["skipped", "applied", "applied"]
    again = crudsync.apply(edit(report, C3="Ely"), applier.url)
    assert outcomes(again) == ["skipped", "applied", "skipped"]
    assert staff.rows("staff", "id, city") == [(1, "Later"), (2, "Ely"), (9, "Wick")]


@on_servers
def test_an_applier_is_kept_from_overwriting_another_file(staff, applier):
    def drop(name, city):
        os.utime(staff.csv(f"Action,id,city|EDIT,1,{city}", f"in/{name}.csv"), (1e9, 1e9))

    def catch_up():
        days = {"since": "2027-01-01", "date": "2027-01-02", "table": "staff"}
        return crudsync.apply(f"{staff.folder}/in/{{date:ddmmyyyy}}.csv", applier.url, **days)

    drop("02012027", "Ely")
    assert catch_up().ok
    drop("01012027", "Hull")
    assert "a later date" in failures(catch_up())["C2"]
    drop("02012027", "Wick")
    with pytest.raises(crudsync.InputError, match="changed or gone since run 1"):
        catch_up()

    drop("a", "Ripon")
    drop("b", "Truro")
    for expected in (["applied", "failed"], ["skipped", "failed"]):
        source = f"{staff.folder}/in/?.csv"
        assert (
            outcomes(crudsync.apply(source, applier.url, table="staff", per_file=True)) == expected
        )


@on_servers
def test_the_hashes_of_rows_can_be_withheld_too(staff, applier):
    staff.sql("CREATE TABLE visits (who STRING)")
    applier.grant("SELECT, INSERT", "visits")
    staff.sql("REVOKE SELECT ON crudsync_marks FROM clerk")
    sheet = staff.csv("Action,who|ADD,ann", "visits.csv")
    assert crudsync.apply(sheet, applier.url).ok
    assert crudsync.apply(sheet, applier.url).files[0].already_applied
    with pytest.raises(crudsync.InputError, match=r"crudsync_marks.*--again"):
        crudsync.apply(staff.csv("Action,who|ADD,ann|ADD,bob", "visits.csv"), applier.url)
    assert staff.rows("visits") == [("ann",)]
