"""An EDIT reads only the cells that it needs, and a deleted row is read whole."""

import pytest
from harness import edit
from sql_clients import commits

import crudsync
from crudsync.databases.catalog import Catalog

BODY = b"x" * 50_000
STORES_THE_HEX = "CONVERT to varbinary stores the text of the hex digits"
with_logins = pytest.mark.only("postgresql", "mysql")
tuned = pytest.mark.only("sqlite", "postgresql", "mysql", "mssql")
"""The generic back end sees no triggers, and so must watch every cell."""


@pytest.fixture
def fetched(db, monkeypatch):
    """Every value that a run looks up in a table."""
    values = []
    find = type(db.backend).find

    def watched(*arguments, **options):
        indexes, rows = find(*arguments, **options)
        values.extend(cell for row in rows for cell in row)
        return indexes, rows

    monkeypatch.setattr(type(db.backend), "find", watched)
    return values


def body(number):
    return BODY + bytes([number])


def docs(db, more=""):
    """Three documents, each with a body and a salary of its own."""
    blob = db.pick(postgresql="bytea", mysql="longblob", mssql="varbinary(max)", default="blob")
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, title STRING, salary integer,"
        f" edits integer DEFAULT 0, body {blob}{more})"
    )
    rows = [["ADD", n, f"t{n}", 7000 + n, f"0x{body(n).hex()}"] for n in (1, 2, 3)]
    assert db.apply([["Action", "id", "title", "salary", "body"], *rows], "t", no_journal=True).ok


def stored(db, table="t"):
    with db.backend.transaction(write=False):
        table = Catalog(db.backend).require(table)
        return sorted(db.backend.select(table, table.columns))


@tuned
def test_an_edit_and_its_undo_read_only_the_key_and_the_given_cells(db, fetched):
    docs(db)
    before = stored(db)
    fetched.clear()
    result = db.apply("Action,id,title,salary | EDIT,1,new, | UPSERT,2,newer,", "t")
    assert db.undo(result.run).ok
    assert {1, 2, "t1", "t2", "new", "newer"} <= set(fetched)
    assert not {7001, 7002, body(1), body(2)} & set(fetched)
    assert stored(db) == before


@tuned
def test_other_rows_of_the_sheet_do_not_widen_an_edit(db, fetched):
    db.skip_on_babelfish(STORES_THE_HEX)
    docs(db)
    before = stored(db)
    sheet = "Action,id,title,body | EDIT,1,new, | DELETE,2,, | EDIT,3,,0x01 | ADD,4,four,0x04"
    assert db.undo(db.apply(sheet, "t").run).ok
    assert body(1) not in fetched
    assert stored(db) == before


def test_a_row_that_is_edited_and_then_deleted_comes_back_whole(db):
    db.skip_on_babelfish(STORES_THE_HEX)
    docs(db)
    before = stored(db)
    assert db.undo(db.apply("Action,id,title | EDIT,1,new | DELETE,1,", "t").run).ok
    assert stored(db) == before


def test_an_add_of_a_stored_key_is_compared_with_its_row(db):
    docs(db)
    result = db.apply("Action,id,title,salary | EDIT,1,new, | ADD,2,,7002", "t")
    assert [row.outcome for row in result.rows] == ["applied", "skipped"]


def test_a_unique_constraint_reads_its_other_columns(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, a integer, b integer, UNIQUE (a, b))",
        "INSERT INTO t VALUES (1, 1, 5), (2, 2, 5)",
    )
    [row] = db.apply("Action,id,a | EDIT,1,2", "t", dry_run=True).rows
    assert row.reason.startswith("Another row of t has a 2 and b 5.")


@tuned
def test_what_a_trigger_changes_is_undone_and_an_untouched_blob_is_not_fetched(db, fetched):
    docs(db)
    action = "UPDATE t SET edits = 1 WHERE id = NEW.id"
    if db.dialect in ("postgresql", "mysql"):
        value = "CASE WHEN NEW.title = 'new' THEN 1 ELSE NEW.edits END"
        db.rewriting_trigger("t", "UPDATE", "edits", value)
    else:
        db.trigger("t", "UPDATE", action, when="NEW.title = 'new' AND NEW.edits = 0")
    before = stored(db)
    result = db.apply("Action,id,title | EDIT,1,new | EDIT,2,other", "t")
    assert [row.changes for row in result.rows] == [
        {"title": ("t1", "new"), "edits": (0, 1)},
        {"title": ("t2", "other")},
    ]
    assert not result.side_effects
    assert db.undo(result.run).ok
    assert stored(db) == before
    assert not {body(1), body(2)} & set(fetched)


@pytest.mark.only("sqlite", "postgresql", "mysql")
@pytest.mark.parametrize("sheet", ["EDIT,1,new", "EDIT,1,new | EDIT,2,b | EDIT,1,newer"])
def test_a_large_value_that_a_trigger_changes_is_undone(db, sheet):
    docs(db)
    value = "CASE WHEN NEW.title = 'new' THEN NULL ELSE NEW.body END"
    if db.dialect == "sqlite":
        action = "UPDATE t SET body = NULL WHERE id = NEW.id"
        db.trigger("t", "UPDATE", action, when="NEW.title = 'new' AND OLD.title = 't1'")
    else:
        db.rewriting_trigger(
            "t", "UPDATE", "body", value.replace("THEN", "AND OLD.title = 't1' THEN")
        )
    before = stored(db)
    result = db.apply(f"Action,id,title | {sheet}", "t")
    assert stored(db)[0][-1] is None
    assert db.undo(result.run).ok
    assert stored(db) == before


@pytest.mark.only("sqlite")
def test_a_row_whose_only_key_a_trigger_respells_is_undone_whole(db):
    db.sql(
        "CREATE TABLE t (code CASELESS, n integer, kept integer, body text)",
        "INSERT INTO t VALUES ('a', 1, 7, hex(zeroblob(9000)))",
    )
    db.trigger("t", "UPDATE", "UPDATE t SET code = upper(code) WHERE code = NEW.code")
    before = stored(db)
    assert db.undo(db.apply("Action,code,n | EDIT,a,2", "t", key="code").run).ok
    assert stored(db) == before


@tuned
@pytest.mark.parametrize("action", ["SET NULL", "CASCADE"])
def test_a_cascade_reads_a_child_whole_only_to_delete_it(db, fetched, action):
    if action == "CASCADE":
        db.skip_on_babelfish(STORES_THE_HEX)
    db.sql("CREATE TABLE p (id integer PRIMARY KEY)", "INSERT INTO p VALUES (1), (2)")
    docs(db, f", up integer DEFAULT 1, FOREIGN KEY (up) REFERENCES p (id) ON DELETE {action}")
    before = stored(db)
    result = db.apply("Action,id | DELETE,1", "p", cascade=True)
    assert len(result.cascaded) == 3
    assert db.undo(result.run).ok
    assert stored(db) == before
    assert (body(1) in fetched) == (action == "CASCADE")


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (code)", ", PRIMARY KEY (code, up)"])
@pytest.mark.parametrize("code", ["NULL", "'a'"])
def test_a_child_that_no_key_finds_again_is_put_back_whole(db, key, code):
    db.sql(
        "CREATE TABLE p (id integer PRIMARY KEY)",
        f"CREATE TABLE t (code text, up integer REFERENCES p ON DELETE SET NULL, n integer{key})",
        "INSERT INTO p VALUES (1)",
        f"INSERT INTO t VALUES ({code}, 1, 7)",
    )
    before = stored(db)
    assert db.undo(db.apply("Action,id | DELETE,1", "p", cascade=True).run).ok
    assert stored(db) == before


@pytest.mark.only("sqlite")
def test_an_exported_row_is_checked_whole_where_a_table_goes_by_two_keys(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, up integer UNIQUE, n integer, m integer)",
        "INSERT INTO t VALUES (1, 1, 7, 8), (2, 2, 7, 8)",
    )
    by_id, by_up = db.folder / "a.xlsx", db.folder / "b.xlsx"
    crudsync.export("t", db.url, out=by_id)
    crudsync.export("t", db.url, out=by_up, key="up")
    assert db.apply([edit(by_id, A2="DELETE"), edit(by_up, A3="EDIT", D3=9)]).ok
    assert db.rows("t") == [(2, 2, 9, 8)]


def test_a_lookup_reads_only_the_name_and_the_key(db, fetched):
    docs(db)
    db.sql(
        "CREATE TABLE c (id integer PRIMARY KEY, doc integer, FOREIGN KEY (doc) REFERENCES t (id))"
    )
    fetched.clear()
    assert db.apply("Action,id,doc.title | ADD,9,t2", "c").ok
    assert set(fetched) <= {9, 2, "t2"}


# Rights on some columns


@pytest.fixture
def users(db, clerk):
    stamp = db.pick(mysql=" ON UPDATE CURRENT_TIMESTAMP", default="")
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, city STRING, salary integer DEFAULT 5,"
        f" seen MOMENT DEFAULT CURRENT_TIMESTAMP{stamp}, UNIQUE (city, salary))",
        "INSERT INTO t (id, city, salary) VALUES (1, 'Leeds', 70), (2, 'York', 70)",
    )
    clerk.use_journal()
    clerk.grant("SELECT (id, city), UPDATE (city), INSERT (id, city)", "t")
    if (
        db.is_oracle_mysql
    ):  # There, a table that the login cannot see could refer to an indexed city.
        clerk.grant("REFERENCES", "*.*")


@with_logins
@pytest.mark.usefixtures("users")
def test_a_login_with_rights_on_some_columns_can_edit_add_and_undo(db, clerk):
    result = clerk.apply("Action,id,city | EDIT,1,Hull")
    assert db.rows("t", "city") == [("Hull",), ("York",)]
    assert crudsync.undo(result.run, clerk.url).ok
    result = clerk.apply("Action,id,city | UPSERT,2,Bath | UPSERT,3,Ely")
    assert db.rows("t", "id, city, salary") == [(1, "Leeds", 70), (2, "Bath", 70), (3, "Ely", 5)]
    assert db.undo(result.run).ok
    assert db.rows("t", "id, city, salary") == [(1, "Leeds", 70), (2, "York", 70)]


@with_logins
@pytest.mark.usefixtures("users")
def test_it_exports_the_columns_that_it_may_read(db, clerk):
    book = db.folder / "t.xlsx"
    crudsync.export(["t"], clerk.url, out=book)
    assert crudsync.apply(edit(book, A2="EDIT", C2="Hull"), clerk.url).ok
    assert db.rows("t", "city, salary") == [("Hull", 70), ("York", 70)]


@with_logins
@pytest.mark.usefixtures("users")
def test_a_constraint_that_the_login_cannot_check_is_left_to_the_database(db, clerk):
    [row] = clerk.apply("Action,id,city | EDIT,1,York").rows
    assert row.reason.startswith("The database refused it")


@with_logins
@pytest.mark.usefixtures("users")
@pytest.mark.parametrize("dry_run", [True, False])
def test_it_is_told_what_a_trigger_may_change_unseen(db, clerk, dry_run):
    db.rewriting_trigger("t", "UPDATE", "salary", "OLD.salary + 1")
    result = clerk.apply("Action,id,city | EDIT,1,Hull", dry_run=dry_run)
    assert result.ok
    hides_columns = db.dialect == "mysql" and not db.is_oracle_mysql
    which = "every column" if hides_columns else "salary, seen"
    assert any(note.startswith(f"This login cannot read {which} of t.") for note in result.notes)


@with_logins
@pytest.mark.usefixtures("users")
def test_it_cannot_delete_a_row_that_it_cannot_read_whole(db, clerk):
    clerk.grant("DELETE", "t")
    with pytest.raises(crudsync.InputError) as caught:
        clerk.apply("Action,id | DELETE,1", cascade=True)
    assert "GRANT SELECT" in caught.value.hint
    assert len(db.rows("t")) == 2


@with_logins
def test_it_need_not_read_the_primary_key_or_a_column_that_it_may_only_write(db, clerk):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, code STRING UNIQUE, n integer, pin integer)",
        "INSERT INTO t VALUES (1, 'a', 1, 9)",
    )
    clerk.use_journal()
    clerk.grant("SELECT (code, n), UPDATE", "t")
    result = clerk.apply("Action,code,n | EDIT,a,2", key="code")
    assert db.rows("t") == [(1, "a", 2, 9)]
    assert crudsync.undo(result.run, clerk.url).ok
    assert db.rows("t") == [(1, "a", 1, 9)]
    with pytest.raises(crudsync.InputError, match="cannot read pin of t"):
        clerk.apply("Action,code,pin | EDIT,a,2", key="code")


# Values that would not fit one of MySQL's packets


@pytest.fixture
def small_packets(db):
    was = db.backend.scalar("SELECT @@global.max_allowed_packet")
    db.sql(f"SET GLOBAL max_allowed_packet = {2**20}")
    yield
    db.sql(f"SET GLOBAL max_allowed_packet = {was}")


@pytest.mark.only("mysql")
@pytest.mark.usefixtures("small_packets")
@pytest.mark.parametrize("key", ["integer", "AUTO"])
def test_values_as_large_as_a_packet_are_written_and_read(db, key):
    db.sql(f"CREATE TABLE t (id {key} PRIMARY KEY, a longblob, b longtext, n integer)")
    blob, text = bytes(range(256)) * 4000, 'é"\\😀\n' * 110_000 + "."
    given = "" if key == "AUTO" else None
    rows = [[1, "0x01", "a", 1], [2, f"0x{blob.hex()}", text, 2], [3, "0x03", "c", 3]]
    rows = [["ADD", number if given is None else given, *cells] for number, *cells in rows]
    header = ["Action", "id", "a", "b", "n"]
    assert db.apply([header, *rows], "t", no_journal=True).ok
    assert stored(db) == [(1, b"\1", "a", 1), (2, blob, text, 2), (3, b"\3", "c", 3)]
    rows = [["EDIT", 1, "", text, ""], ["EDIT", 2, "", "", "NULL"], ["EDIT", 3, "", "d", 4]]
    assert db.apply([header, *rows], "t", no_journal=True).ok
    assert stored(db) == [(1, b"\1", text, 1), (2, blob, text, None), (3, b"\3", "d", 4)]
    [row] = db.apply("Action,id | DELETE,2", "t", no_journal=True).rows
    assert row.changes == {"a": (blob, None), "b": (text, None)}


@pytest.mark.only("mysql")
@pytest.mark.parametrize(
    ("row", "undoable"),
    [("DELETE,1,,", False), ("EDIT,1,short,", False), ("EDIT,1,,2", True), ("DELETE,2,,", True)],
)
def test_losing_a_value_longer_than_a_packet_cannot_be_undone(db, request, row, undoable):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, b longtext, n integer)",
        "INSERT INTO t VALUES (1, REPEAT('é', 600000), 1), (2, REPEAT('e', 600000), 1)",
    )
    request.getfixturevalue("small_packets")
    result = db.apply(f"Action,id,b,n | {row}", "t")
    assert (result.ok, result.undoable) == (True, undoable)
    assert any("longer than the 1,048,576 bytes" in note for note in result.notes) != undoable


@pytest.mark.only("mysql")
@pytest.mark.usefixtures("small_packets")
def test_no_script_is_written_that_would_not_fit_a_packet(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, a longblob)",
        "INSERT INTO t VALUES (1, REPEAT('e', 600000)), (2, REPEAT('e', 100000))",
    )
    script = db.folder / "change.sql"
    with pytest.raises(crudsync.InputError, match="cannot carry the values of t id 1"):
        db.apply("Action,id | DELETE,1", "t", script=script)
    assert list(db.folder.glob("*.sql")) == []
    assert db.apply("Action,id | DELETE,2", "t", script=script).ok
    commits(db, script)
    assert db.rows("t", "id") == [(1,)]
