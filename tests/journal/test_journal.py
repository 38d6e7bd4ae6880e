"""The journal, history, undo, and applying a file once."""

import json
import re
import shutil
from pathlib import Path

import pytest
from harness import failures, outcomes

import crudsync
from crudsync.databases.catalog import Catalog
from crudsync.journal import migrate, records
from crudsync.journal.store import VERSION

MANUAL = Path(__file__).parents[2] / "docs" / "journal.md"
BEFORE = [(1, "bolt", 10), (2, "nut", 20)]


@pytest.fixture
def items(db):
    db.sql(
        "CREATE TABLE items (id integer PRIMARY KEY, name STRING,"
        " stock integer CHECK (stock >= 0))",
        "CREATE TABLE sales (what STRING, amount integer CHECK (amount < 100))",
        "INSERT INTO items VALUES (1, 'bolt', 10), (2, 'nut', 20)",
    )
    return db


def test_the_revisions_give_the_tables_that_the_code_expects(db):
    assert (crudsync.init(db.url).changed, crudsync.init(db.url).changed) == (True, False)
    catalog = Catalog(db.backend)
    for name, row in (
        ("sheets", records.SheetRow),
        ("changes", records.ChangesRow),
        ("marks", records.MarksRow),
    ):
        assert tuple(catalog.columns_of(f"crudsync_{name}")) == row._fields
    newest = max(path.name[:4] for path in (migrate.revisions_folder() / "versions").glob("*.py"))
    assert db.rows("crudsync_version") == [(VERSION,)] == [(newest,)]


def test_a_dba_can_run_the_script(items):
    script = crudsync.init(items.url, sql=True).sql
    assert items.tables() == ["items", "sales"]
    items.sql(*filter(str.strip, script.split(";\n")))
    assert crudsync.init(items.url, sql=True).sql == ""
    assert items.apply("Action,id|DELETE,1", "items").run == 1


def test_a_newer_journal_is_left_alone(items):
    crudsync.init(items.url)
    items.sql("UPDATE crudsync_version SET version_num = '9999'")
    with pytest.raises(crudsync.InputError, match="newer"):
        items.apply("Action,id|DELETE,1", "items")


def test_the_stored_format(items):
    """Every later release must be able to read this."""
    items.apply("Action,id,name|ADD,3,nail|EDIT,1,Bolt|DELETE,2,", "items")
    [(columns, key, changes)] = items.rows("crudsync_changes", "column_names, key_names, changes")
    assert (json.loads(columns), json.loads(key)) == (["id", "name", "stock"], ["id"])
    entries = [
        ["delete", 4, [2, "nut", 20], []],
        ["update", 3, [1, "bolt"], [1, "Bolt"], None, [], [0, 1]],
        ["insert", 2, [], [3, "nail", None]],
    ]
    # They come in the order written, which on Firebird is the sheet's.
    assert json.loads(changes) == items.pick(firebird=entries[::-1], default=entries)


def test_the_manual_answers_who_changed_this_row(items):
    items.skip_on_firebird("it has no JSON functions")
    items.apply("Action,id,stock|EDIT,1,11|EDIT,2,21", "items", note="recount")
    title = {
        "sqlite": "SQLite",
        "postgresql": "PostgreSQL",
        "mysql": "MySQL",
        "mssql": "SQL Server",
    }
    sql = re.search(
        rf"```sql\n-- {title[items.dialect]}.*?\n(.*?)```", MANUAL.read_text("utf-8"), re.S
    )[1]
    if not getattr(items.backend, "reads_json", True):
        pytest.skip("the query needs OPENJSON")
    [(run, _, user, verb, old, new)] = items.backend.query(sql.replace("= '3'", "= '2'"))
    assert (run, "@" in user, verb) == (1, True, "update")
    assert (json.loads(old), json.loads(new)) == ([2, 20], [2, 21])


def test_history(items):
    assert crudsync.history(items.url).runs == []
    first = items.apply("Action,id,stock|EDIT,1,11|EDIT,2,20", "items", note="é\n'x'")
    nothing = items.apply("Action,id|DELETE,9", "items")
    undone = items.undo(first.run)
    runs = crudsync.history(items.url).runs
    assert [(r.run, r.undoes, r.undone_by) for r in runs] == [
        (undone.run, first.run, None),
        (nothing.run, None, None),
        (first.run, None, undone.run),
    ]
    assert (runs[2].note, runs[2].counts, runs[2].plan) == ("é\n'x'", first.counts, first.plan)
    [row] = crudsync.history(items.url, first.run).rows
    assert (row.row, row.key, row.changes) == (2, {"id": 1}, {"stock": (10, 11)})


def test_pruning_keeps_the_record_of_files(items):
    sheet = items.csv("what,amount|a,1")
    run = items.apply(sheet, "sales", action="add").run
    assert crudsync.history(items.url, prune=1).pruned == 0
    assert crudsync.history(items.url, prune=0).pruned == 1
    assert items.rows("crudsync_changes") == []
    assert items.apply(sheet, "sales", action="add").files[0].already_applied
    with pytest.raises(crudsync.InputError, match="pruned"):
        items.undo(run)


def test_undo_fails_only_for_what_has_changed_since(items):
    run = items.apply("Action,id,name|EDIT,1,Bolt|ADD,3,nail|DELETE,2,", "items").run
    items.sql("UPDATE items SET stock = 99")
    assert "stock has changed since run 1" in failures(items.undo(run))[3]
    items.sql("UPDATE items SET stock = NULL, name = 'nail' WHERE id = 3")
    assert outcomes(items.undo(run, dry_run=True)) == ["planned"] * 3
    assert items.undo(run).ok
    assert items.rows("items") == [(1, "bolt", 99), (2, "nut", 20)]
    with pytest.raises(crudsync.InputError, match="undone already"):
        items.undo(run)


def test_undo_does_not_take_newer_children_with_it(items):
    items.sql(
        "CREATE TABLE c (item integer, FOREIGN KEY (item) REFERENCES items (id) ON DELETE CASCADE)"
    )
    run = items.apply("Action,id|ADD,3", "items").run
    items.sql("INSERT INTO c VALUES (3)")
    assert "1 row of c" in failures(items.undo(run))[2]


def test_a_cell_that_a_trigger_keeps_stamping_does_not_stop_an_undo(items):
    if items.dialect == "mysql":
        items.sql(
            "CREATE TRIGGER n BEFORE UPDATE ON items FOR EACH ROW SET NEW.stock = OLD.stock + 1"
        )
    else:
        renamed = items.pick(mssql="UPDATE(name)", default="NEW.name <> OLD.name")
        items.trigger(
            "items", "UPDATE", "UPDATE items SET stock = stock + 1 WHERE id = NEW.id", when=renamed
        )
    runs = [items.apply(f"Action,id,name|EDIT,1,{name}", "items").run for name in "ab"]
    assert [items.undo(run).ok for run in reversed(runs)] == [True, True]
    assert items.rows("items", "name") == [("bolt",), ("nut",)]


def test_undo_without_a_key(items):
    items.skip_on_firebird("deleting one of several identical rows is refused")
    items.sql("INSERT INTO sales VALUES ('old', 1)")
    run = items.apply("what,amount|a,1|a,1|,2|b,", "sales", action="add").run
    items.sql("INSERT INTO sales VALUES ('a', 1)")
    undone = items.undo(run)
    assert (undone.counts.applied, items.rows("sales")) == (4, [("a", 1), ("old", 1)])
    assert items.undo(undone.run).counts.applied == len(items.rows("sales")) - 2 == 4


def test_undo_after_a_column_was_added(items):
    run = items.apply("Action,id,stock|DELETE,1,|EDIT,2,0|ADD,3,1", "items").run
    items.sql("ALTER TABLE items ADD extra integer")
    assert items.undo(run).ok
    assert items.rows("items", "id, name, stock") == BEFORE


def test_a_file_is_applied_once(items):
    sheet = items.csv("Action,id,stock|EDIT,1,11")
    first = items.apply(sheet, "items")
    items.sql("UPDATE items SET stock = 12 WHERE id = 1")
    again = items.apply(sheet, "items")
    assert (again.ok, again.run, again.files[0].run) == (True, None, first.run)
    assert (again.rows[0].reason, items.rows("items")[0][2]) == ("Already applied in run 1.", 12)
    forced = items.apply(sheet, "items", again=True)
    assert items.undo(forced.run).ok
    assert items.apply(sheet, "items").counts.applied == 1


def test_after_keep_going_only_the_failed_rows_are_tried(items):
    items.sql("CREATE TABLE c (item integer, FOREIGN KEY (item) REFERENCES items (id))")
    sheet = items.csv("item|1|3|1")
    options = {"action": "add", "keep_going": True}
    assert outcomes(items.apply(sheet, "c", **options)) == ["applied", "failed", "applied"]
    assert outcomes(items.apply(sheet, "c", **options)) == ["skipped", "failed", "skipped"]
    items.sql("INSERT INTO items (id) VALUES (3)")
    assert outcomes(items.apply(sheet, "c", action="add")) == ["skipped", "applied", "skipped"]
    assert items.apply(sheet, "c", action="add").files[0].already_applied
    assert items.rows("c") == [(1,), (1,), (3,)]


def test_rows_without_a_key_are_not_added_twice(items):
    def add(rows, name="day.csv", **options):
        return outcomes(items.apply(items.csv(rows, name), "sales", action="add", **options))

    assert add("what,amount|a,1|b,2") == ["applied"] * 2
    assert add("what,amount|a,1|b,2", "copy.csv") == ["failed"] * 2
    assert add("amount,what|1,a|2,b|3,c") == ["failed", "failed", "rolled_back"]
    assert add("what,amount|a,1|b,2|c,3", keep_going=True) == ["failed", "failed", "applied"]
    assert add("what,amount|a,1|c,3|d,4", keep_going=True) == ["failed", "failed", "applied"]
    assert len(items.rows("sales")) == 4
    assert add("what,amount|a,1|c,3|d,4", again=True) == ["applied"] * 3


def test_a_copy_in_the_same_run_is_not_added_twice(items):
    sheet = items.csv("what,amount|a,1")
    copy = shutil.copy(sheet, sheet.with_name("copy.csv"))
    result = crudsync.apply([sheet, copy], items.url, table="sales", action="add")
    assert outcomes(result) == ["rolled_back", "failed"]


def test_only_the_changed_sheet_of_a_workbook_is_applied_again(items):
    book = items.workbook(sales="Action,what|ADD,a", items="Action,id,stock|EDIT,1,11")
    items.apply(book)
    for stock in (12, 13):
        items.workbook(sales="Action,what|ADD,a", items=f"Action,id,stock|EDIT,1,{stock}").replace(
            book
        )
        assert outcomes(items.apply(book)) == ["skipped", "applied"]


def test_sheets_cannot_change_the_journal(items):
    items.apply("Action,id|DELETE,1", "items")
    with pytest.raises(crudsync.InputError, match="part of the journal"):
        items.apply("Action,run|DELETE,1", "crudsync_runs")


def test_undo_goes_by_the_primary_key_whatever_the_run_went_by(items):
    run = items.apply("Action,name,stock|EDIT,bolt,11", "items", key="name").run
    items.sql(
        "UPDATE items SET name = 'old' WHERE id = 1", "INSERT INTO items VALUES (9, 'bolt', 11)"
    )
    assert items.undo(run).ok
    assert items.rows("items") == [(1, "old", 10), (2, "nut", 20), (9, "bolt", 11)]


def test_the_sheets_of_one_table_are_applied_again_together(items):
    book, sheets = items.folder / "b.xlsx", ["a=items", "b=items"]
    for first in "pz":
        items.workbook(a=f"Action,id,name|EDIT,1,{first}", b="Action,id,name|EDIT,1,q").replace(
            book
        )
        assert outcomes(items.apply(book, sheet=sheets)) == ["applied"] * 2


def test_another_sheet_with_the_same_rows_is_not_passed_over_in_silence(items):
    book = items.workbook(jan="Action,what|ADD,rent", feb="Action,what|ADD,rent")
    assert items.apply(book, sheet="jan=sales").ok
    assert "--again" in failures(items.apply(book, sheet="feb=sales"))[2]


def test_a_file_is_not_applied_once_its_first_part_is_undone(items):
    items.sql(
        "CREATE TABLE c (id integer PRIMARY KEY, item integer,"
        " FOREIGN KEY (item) REFERENCES items (id))"
    )
    sheet = items.csv("Action,id,item|ADD,1,1|ADD,2,3")
    first = items.apply(sheet, "c", keep_going=True)
    items.sql("INSERT INTO items (id) VALUES (3)")
    assert outcomes(items.apply(sheet, "c")) == ["skipped", "applied"]
    assert items.undo(first.run).ok
    assert outcomes(items.apply(sheet, "c")) == ["applied", "skipped"]
    assert items.apply(sheet, "c").files[0].already_applied


@pytest.mark.parametrize("keyed", [True, False])
def test_a_large_run_is_journalled_as_stored(db, keyed):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, n integer)")
    if keyed:
        db.skip_on_firebird("a generated key cannot be given a new value")
    sheet = db.csv([["id", "n"], *([n if keyed else "", -n] for n in range(1, 2501))])
    preview = db.apply(sheet, "t", action="add", dry_run=True)
    result = db.apply(sheet, "t", action="add")
    rows = crudsync.history(db.url, result.run).rows
    assert [(row.key["id"], row.changes["n"][1]) for row in rows] == db.rows("t")
    assert (result.plan, len(rows)) == (preview.plan, 2500)
