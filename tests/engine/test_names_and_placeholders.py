"""Several headers that name one parent, and placeholders for keys that the database generates."""

import openpyxl
import pytest
from harness import edit, failures, outcomes

import crudsync

one_database = pytest.mark.only("sqlite")


@pytest.fixture
def cities(db):
    db.sql(
        "CREATE TABLE cities (id AUTO PRIMARY KEY, name STRING, country STRING)",
        "CREATE TABLE t (id integer PRIMARY KEY, city integer,"
        " FOREIGN KEY (city) REFERENCES cities (id))",
        "INSERT INTO cities (name, country) VALUES ('Paris', 'FR'), ('Paris', 'US'),"
        " ('Hull', 'GB'), ('Paris', NULL)",
    )


NAMES = "Action,id,city.name,city.country"


@pytest.mark.usefixtures("cities")
def test_several_headers_name_one_parent(db):
    rows = "ADD,1,Paris,US | ADD,2,Paris,FR | ADD,3,Hull, | ADD,4,, | ADD,5,Paris,NULL"
    assert db.apply(f"{NAMES} | {rows}", "t").ok
    assert db.rows("t") == [(1, 2), (2, 1), (3, 3), (4, None), (5, 4)]
    assert db.apply(f"{NAMES} | EDIT,1,NULL,NULL | EDIT,2,, | EDIT,4,,GB", "t").ok
    assert db.rows("t") == [(1, None), (2, 1), (3, 3), (4, 3), (5, 4)]


@pytest.mark.usefixtures("cities")
def test_names_must_mean_one_row(db):
    assert list(failures(db.apply(f"{NAMES} | ADD,1,Paris, | ADD,2,Hull,US", "t")).values()) == [
        "3 rows of cities have name 'Paris'.",
        "No row of cities has name 'Hull' and country 'US'.",
    ]


@pytest.mark.usefixtures("cities")
def test_names_may_mean_a_new_row_and_be_the_key(db):
    book = db.workbook(t=f"{NAMES} | ADD,1,Hull,CA", cities="Action,name,country | ADD,Hull,CA")
    assert db.apply(book).ok
    sheet = "Action,city.country,city.name | DELETE,CA,Hull"
    assert db.rows("t") == [(1, 5)]
    assert outcomes(db.apply(sheet, "t", key="city")) == ["applied"]


@one_database
@pytest.mark.usefixtures("cities")
def test_a_list_may_name_its_parents_so_too(db):
    db.sql("INSERT INTO t VALUES (1, 2), (2, 2), (3, 3)")
    path = db.csv("id,city.name,city.country | 1,Paris,US | 2,Paris,FR | 3,Hull,", "t.csv")
    assert crudsync.sync(path, db.url).counts.applied == 1
    assert db.rows("t") == [(1, 2), (2, 1), (3, 3)]


@one_database
@pytest.mark.usefixtures("cities")
@pytest.mark.parametrize("headers", ["city,city.name", "city.name,City.Name"])
def test_other_headers_cannot_share_a_column(db, headers):
    with pytest.raises(crudsync.InputError, match="two headers for city"):
        db.apply(f"Action,id,{headers} | ADD,1,1,Paris", "t")


@pytest.fixture
def shop(db):
    db.sql(
        "CREATE TABLE firms (id AUTO PRIMARY KEY, name STRING)",
        "CREATE TABLE orders (id AUTO PRIMARY KEY, firm integer, note STRING,"
        " FOREIGN KEY (firm) REFERENCES firms (id))",
        "CREATE TABLE items (sale integer, line integer, qty integer CHECK (qty > 0),"
        " PRIMARY KEY (sale, line), FOREIGN KEY (sale) REFERENCES orders (id))",
        "INSERT INTO firms (name) VALUES ('old')",
    )


def order(db, firm="Acme", qty=3):
    return db.workbook(
        items=f"Action,sale,line,qty | ADD,@o,1,2 | ADD,@o,2,{qty}",
        orders="Action,id,firm,note | ADD,,1,other | ADD,@o,@acme,@acme",
        firms=f"Action,id,name | ADD,@acme,{firm}",
    )


def sales(db):
    firms, orders = dict(db.rows("firms")), dict(db.rows("orders", "id, firm"))
    return [(firms[orders[sale]], line, qty) for sale, line, qty in db.rows("items")]


@pytest.mark.usefixtures("shop")
def test_one_workbook_adds_an_order_and_its_lines(db):
    book = order(db)
    preview = db.apply(book, dry_run=True)
    result = db.apply(book, expect=preview.plan)
    assert sales(db) == [("Acme", 1, 2), ("Acme", 2, 3)]
    assert db.rows("orders", "note") == [("@acme",), ("other",)]
    assert not db.apply(book).counts.applied
    assert db.undo(result.run).ok
    assert (db.rows("orders"), db.rows("items")) == ([], [])


@pytest.mark.usefixtures("shop")
def test_a_placeholder_holds_across_files_in_either_order(db):
    first = db.csv("Action,id,firm | ADD,,@acme", "a/orders.csv")
    second = db.csv("Action,id,name | ADD,@acme,Acme", "b/firms.csv")
    assert db.apply([first, second]).ok
    assert db.rows("orders", "firm") == [(2,)]


@one_database
@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize(
    ("firms", "reasons"),
    [
        ("ADD,@acne,a", ["No row of this run has @acme for its key. Did you mean @acne?"]),
        ("ADD,@acme,a | ADD,@acme,b", ["@acme is the key of both row 2"] * 3),
        (f"ADD,@acme,{'x' * 50}", ["@acme stands for row 2 of firms, which failed.", ""]),
        ("EDIT,@acme,a", ["No row of this run has @acme", '"@acme" is not a']),
    ],
)
def test_a_placeholder_must_stand_for_one_new_row(db, firms, reasons):
    book = db.workbook(orders="Action,firm | ADD,@acme", firms=f"Action,id,name | {firms}")
    found = [row.reason for row in db.apply(book).rows if row.outcome == "failed"]
    assert [said[: len(start)] for said, start in zip(found, reasons, strict=True)] == reasons


@one_database
@pytest.mark.usefixtures("shop")
def test_a_placeholder_must_be_of_the_table_that_is_referred_to(db):
    book = db.workbook(firms="Action,id,name | ADD,@a,a", items="Action,sale,line | ADD,@a,1")
    assert failures(db.apply(book)) == {"B2": "@a is a key of firms, which sale does not refer to."}


@one_database
def test_in_a_text_key_it_is_text(db):
    db.sql(
        "CREATE TABLE p (id text PRIMARY KEY DEFAULT (hex(randomblob(4))))",
        "CREATE TABLE c (id integer PRIMARY KEY, p text REFERENCES p)",
    )
    assert db.apply(db.workbook(p="Action,id | ADD,@a", c="Action,id,p | ADD,1,@a")).ok
    assert db.rows("c") == [(1, "@a")]


@one_database
@pytest.mark.usefixtures("shop")
def test_it_passes_through_a_table_that_shares_the_key(db):
    db.sql(
        "CREATE TABLE banks (firm integer PRIMARY KEY REFERENCES firms)",
        "CREATE TABLE cards (id integer PRIMARY KEY, bank integer REFERENCES banks)",
    )
    book = db.workbook(
        cards="Action,bank | ADD,@a",
        banks="Action,firm | ADD,@a",
        firms="Action,id,name | ADD,@a,a",
    )
    assert db.apply(book).ok
    assert db.rows("cards") == [(1, 2)]


@one_database
@pytest.mark.usefixtures("shop")
def test_an_upsert_by_another_key_stands_for_the_row_that_it_finds(db):
    book = db.workbook(
        firms="Action,id,name | UPSERT,@a,old | UPSERT,@b,new",
        orders="Action,firm | ADD,@b | ADD,@a",
    )
    assert db.apply(book, key="firms.name").ok
    assert db.rows("orders", "id, firm") == [(1, 2), (2, 1)]


@one_database
@pytest.mark.usefixtures("shop")
def test_a_list_with_another_key_may_have_placeholders(db):
    book = db.workbook(firms="id,name | ,old | @b,new", orders="id,firm | 1,@b")
    assert crudsync.sync(book, db.url, key="firms.name").ok
    assert db.rows("orders", "id, firm") == [(1, 2)]


@one_database
@pytest.mark.usefixtures("shop")
def test_the_same_lines_for_another_firm_are_new(db):
    path = db.folder / "in" / "today.xlsx"
    path.parent.mkdir()
    for firm in ("Acme", "Globex"):
        db.workbook(
            items="Action,sale,line,qty | ADD,@o,1,2",
            orders="Action,id,firm | ADD,@o,@firm",
            firms=f"Action,id,name | ADD,@firm,{firm}",
        ).replace(path)
        assert db.apply(path).counts.applied == 3
    assert sales(db) == [("Acme", 1, 2), ("Globex", 1, 2)]


@one_database
@pytest.mark.usefixtures("shop")
def test_a_new_parent_is_not_added_without_children_that_were_applied_before(db):
    orders = db.csv("Action,firm | ADD,@firm", "orders.csv")
    assert db.apply([db.csv("Action,id,name | ADD,@firm,Acme", "firms.csv"), orders]).ok
    result = db.apply([db.csv("Action,id,name | ADD,@firm,Globex", "firms.csv"), orders])
    assert "which refers to it, was applied before" in failures(result)["B2"]


@pytest.mark.only("sqlite", "postgresql")
@pytest.mark.usefixtures("shop")
def test_the_report_has_the_real_keys_and_can_be_sent_back(db):
    book, report = order(db, qty=0), db.folder / "report.xlsx"
    assert db.apply(book, keep_going=True, report=report).counts.failed == 1
    [(firm, sale)] = db.backend.query("SELECT firm, id FROM orders WHERE note = '@acme'")
    tabs = openpyxl.load_workbook(report)
    assert [tabs["items"][cell].value for cell in ("B2", "B3")] == [sale, sale]
    assert [cell.value for cell in tabs["orders"][3][1:4]] == [sale, firm, "@acme"]
    assert tabs["firms"]["B2"].value == firm

    [reason] = failures(db.apply(book, keep_going=True)).values()
    assert reason.startswith("@o stands for row 3 of orders, which this run passes over.")
    result = db.apply(edit(report, D3=3))
    assert (result.ok, result.counts.applied) == (True, 1)
    assert sales(db) == [("Acme", 1, 2), ("Acme", 2, 3)]


@one_database
@pytest.mark.usefixtures("shop")
def test_the_report_of_a_failed_run_keeps_its_placeholders(db):
    report = db.folder / "report.xlsx"
    assert not db.apply(order(db, qty=0), report=report).ok
    assert db.apply(edit(report, D3=3)).ok
    assert sales(db) == [("Acme", 1, 2), ("Acme", 2, 3)]


@one_database
@pytest.mark.usefixtures("shop")
def test_an_export_takes_placeholders_and_can_be_sent_twice(db):
    db.sql("INSERT INTO orders VALUES (1, 1, 'first')")
    path = db.folder / "shop.xlsx"
    crudsync.export(["firms", "orders"], db.url, out=path)
    book = openpyxl.load_workbook(path)
    for address, cell in {"A3": "ADD", "B3": "@new", "C3": "New"}.items():
        book["firms"][address] = cell
    book["orders"]["A2"], book["orders"]["C2"] = "EDIT", "@new"
    book.save(path)
    assert db.apply(path).counts.applied == 2
    book["orders"]["D2"] = "second"
    book.save(path)
    assert db.apply(path).counts.applied == 1
    assert (db.rows("orders"), len(db.rows("firms"))) == ([(1, 2, "second")], 2)


@one_database
@pytest.mark.usefixtures("shop")
def test_files_with_a_run_each_may_use_the_same_names(db):
    books = [order(db, "Acme", 3), order(db, "Globex", 4)]
    assert db.apply(books[0].with_name("book*.xlsx"), per_file=True).ok
    assert sales(db) == [("Acme", 1, 2), ("Acme", 2, 3), ("Globex", 1, 2), ("Globex", 2, 4)]
