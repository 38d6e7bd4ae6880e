"""In a table that refers to itself, a row waits for its parent, and a delete for its children."""

import random

import pytest
from harness import failures, outcomes

import crudsync
from crudsync.engine.plan.simulate import Simulation

cascading = pytest.mark.only("sqlite", "postgresql", "mysql", "firebird")


def staff(db, rows="", on_delete="", key="integer"):
    db.sql(
        f"CREATE TABLE t (id {key} PRIMARY KEY, email STRING NOT NULL UNIQUE, up integer,"
        f" n integer, FOREIGN KEY (up) REFERENCES t (id) {on_delete})"
    )
    if rows:
        db.sql(f"INSERT INTO t (id, email, up) VALUES {rows}")


CHAIN = "(1, 'a', NULL), (2, 'b', 1), (3, 'c', 2), (9, 'z', NULL)"


@pytest.mark.parametrize("header", ["up", "up.email"])
def test_a_tree_is_added_and_deleted_in_any_order(db, header):
    staff(db)
    rng = random.Random(1)
    tree = [(n, f"e{n}", rng.randrange(1, n) if n > 1 else None) for n in range(1, 13)]
    prefix = "e" if header == "up.email" else ""
    rows = [["ADD", n, email, f"{prefix}{up}" if up else ""] for n, email, up in tree]
    rng.shuffle(rows)
    added = db.apply([["Action", "id", "email", header], *rows], "t")
    assert db.rows("t", "id, email, up") == tree
    deleted = db.apply([["Action", "id"], *(["DELETE", row[1]] for row in rows)], "t")
    assert (deleted.counts.applied, db.rows("t")) == (12, [])
    assert db.undo(deleted.run).ok
    assert db.rows("t", "id, email, up") == tree
    assert db.undo(added.run).ok


def managers(db):
    rows = db.rows("t", "id, email, up")
    emails = {key: email for key, email, _ in rows}
    return {email: emails.get(up) for _, email, up in rows}


@pytest.mark.parametrize(
    "sheet",
    [
        "Action,email,up.email | ADD,c,b | ADD,b,a | ADD,a,",
        "Action,id,email,up | ADD,@c,c,@b | ADD,@b,b,@a | ADD,@a,a,",
    ],
)
def test_a_row_waits_for_a_parent_whose_key_is_generated(db, sheet):
    staff(db, key="AUTO")
    result = db.apply(sheet, "t")
    assert managers(db) == {"a": None, "b": "a", "c": "b"}
    assert db.undo(result.run).ok


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        # Rows of one key keep their order.
        ("ADD,4,d,5 | EDIT,4,e, | ADD,5,f,", {"e": "f", "f": None}),
        ("DELETE,2,, | ADD,2,x, | EDIT,3,,1", {"x": None, "b": 0, "c": "a"}),
        # What a waiting row gives up is waited for too.
        ("DELETE,2,, | ADD,4,b, | EDIT,3,,1", {"b": None, "c": "a"}),
        ("DELETE,2,, | ADD,2,x, | ADD,4,d,2 | DELETE,3,,", {"b": 0, "c": 0, "x": None, "d": "x"}),
        # A cycle can be closed by an edit.
        ("ADD,4,d,5 | ADD,5,e, | EDIT,5,,4", {"d": "e", "e": "d"}),
    ],
)
def test_what_waits_behind_a_waiting_row(db, sheet, expected):
    staff(db, CHAIN)
    before = managers(db)
    result = db.apply(f"Action,id,email,up | {sheet}", "t")
    assert managers(db) == {name: up for name, up in (before | expected).items() if up != 0}
    assert db.undo(result.run).ok
    assert managers(db) == before


def test_a_row_may_name_itself_as_its_parent(db):
    staff(db)
    assert db.apply("Action,id,email,up.email | ADD,2,b,a | ADD,1,a,a", "t").ok
    assert managers(db) == {"a": "a", "b": "a"}


def test_rows_wait_across_the_sheets_of_a_table_and_for_other_tables(db):
    db.sql(
        "CREATE TABLE sites (id integer PRIMARY KEY, head integer)",
        "CREATE TABLE t (id integer PRIMARY KEY, up integer, site integer,"
        " FOREIGN KEY (up) REFERENCES t (id), FOREIGN KEY (site) REFERENCES sites (id))",
        "ALTER TABLE sites ADD FOREIGN KEY (head) REFERENCES t (id)"
        if db.dialect != "sqlite"
        else "SELECT 1",
    )
    book = db.workbook(
        t="Action,id,up,site | ADD,3,2, | ADD,2,1,7",
        T_="Action,id | ADD,1",
        sites="Action,id,head | ADD,7,1",
    )
    assert db.apply(book).ok
    assert db.rows("t") == [(1, None, None), (2, 1, 7), (3, 2, None)]


@pytest.mark.parametrize(
    "sheet",
    [
        "Action,id,email,up | ADD,4,d,5 | ADD,5,e,4 | ADD,6,f,4",
        "Action,id,email,up.email | ADD,4,d,e | ADD,5,e,d | ADD,6,f,d",
        "Action,id,email,up | ADD,@d,d,@e | ADD,@e,e,@d | ADD,@f,f,@d",
    ],
)
def test_new_rows_that_refer_to_each_other_fail_and_say_so(db, sheet):
    staff(db, key="AUTO")
    reasons = failures(db.apply(sheet, "t", dry_run=True))
    assert list(reasons) == ["D2", "D3", "D4"]
    said = ["These wait for each other: row 2, row 3." in each for each in reasons.values()]
    assert said == [True, True, False]


def test_deletes_of_rows_that_refer_to_each_other_fail_and_say_so(db):
    staff(db, CHAIN)
    db.sql("UPDATE t SET up = 3 WHERE id = 1")
    reasons = failures(db.apply("Action,id | DELETE,1 | DELETE,2 | DELETE,3", "t"))
    assert "These refer to each other: row 2, row 3, row 4." in reasons["B2"]
    assert db.apply("Action,id,up | DELETE,2, | DELETE,3, | EDIT,1,NULL | DELETE,1,", "t").ok


@pytest.mark.only("sqlite", "postgresql")
def test_a_deferred_foreign_key_takes_a_cycle(db):
    staff(db, on_delete="DEFERRABLE INITIALLY DEFERRED")
    assert db.apply("Action,id,email,up | ADD,4,d,5 | ADD,5,e,4", "t").ok


@cascading
@pytest.mark.parametrize("cascade", [False, True])
def test_a_delete_does_not_cascade_to_rows_that_the_sheet_moves_or_deletes(db, cascade):
    staff(db, CHAIN, "ON DELETE CASCADE")
    result = db.apply("Action,id,up | DELETE,1, | DELETE,2, | EDIT,3,9", "t", cascade=cascade)
    assert (outcomes(result), list(result.cascaded)) == (["applied"] * 3, [])
    assert managers(db) == {"c": "z", "z": None}


@cascading
def test_a_row_that_a_waiting_cascade_will_delete_can_be_added_again(db):
    staff(db, CHAIN, "ON DELETE CASCADE")
    sheet = "Action,id,email,up | DELETE,1,, | UPSERT,2,new, | EDIT,3,,9"
    assert db.apply(sheet, "t", cascade=True).ok
    assert managers(db) == {"new": None, "c": "z", "z": None}


@pytest.mark.only("sqlite", "postgresql", "mysql")
def test_rows_wait_in_a_table_with_a_trigger(db):
    staff(db)
    db.rewriting_trigger("t", "INSERT", "n", "coalesce(NEW.up, 0)")
    assert db.apply("Action,id,email,up | ADD,3,c,2 | ADD,2,b,1 | ADD,1,a,", "t").ok
    assert db.rows("t", "id, n") == [(1, 0), (2, 1), (3, 2)]


@pytest.mark.only("sqlite")
def test_the_work_on_a_deep_chain_grows_with_its_length(db, monkeypatch):
    staff(db, on_delete="ON DELETE CASCADE")
    db.sql("CREATE INDEX ups ON t (up)")
    tried, run_rows = [], Simulation._run_rows  # noqa: SLF001

    def counted(self, decider, indexes):
        tried.extend(indexes)
        return run_rows(self, decider, indexes)

    def tries(rows, **options):
        tried.clear()
        assert db.apply(rows, "t", **options).ok
        return len(tried)

    monkeypatch.setattr(Simulation, "_run_rows", counted)
    levels = range(1, 2001)
    adds = [["ADD", n, n, n - 1 or ""] for n in reversed(levels)]
    assert tries([["Action", "id", "email", "up"], *adds], dry_run=True) < 5 * len(levels)
    assert tries([["Action", "id", "email", "up.email"], *adds]) < 7 * len(levels)
    assert tries([["Action", "id"], ["DELETE", 1]], cascade=True, dry_run=True) < 4
    deletes = [["Action", "id"], *(["DELETE", n] for n in levels)]
    assert tries(deletes, cascade=True, dry_run=True) < 5 * len(levels)
    assert tries(deletes) < 5 * len(levels)


@pytest.mark.parametrize("header", ["up", "up.email"])
def test_a_list_needs_no_order(db, header):
    staff(db, CHAIN)
    up = {"up": "5 6", "up.email": "e f"}[header].split()
    rows = f"id,email,{header} | 3,c,{up[0]} | 5,e,{up[1]} | 6,f, | 7,b,"
    before, path = managers(db), db.csv(rows, "t.csv")
    result = crudsync.sync(path, db.url, missing="delete")
    assert managers(db) == {"c": "e", "e": "f", "f": None, "b": None}
    assert not crudsync.sync(path, db.url, missing="delete").counts.applied
    assert db.undo(result.run).ok
    assert managers(db) == before
