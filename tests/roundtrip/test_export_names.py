"""export --names: a foreign key is edited by its parent's name."""

import openpyxl
import pytest
from harness import edit, failures, outcomes

import crudsync


@pytest.fixture
def shop(db):
    db.sql(
        "CREATE TABLE kinds (id integer PRIMARY KEY, label STRING UNIQUE)",
        "CREATE TABLE parts (id integer PRIMARY KEY, kind_id integer, stock integer,"
        " FOREIGN KEY (kind_id) REFERENCES kinds (id))",
        "INSERT INTO kinds VALUES (1, 'metal'), (2, 'wood'), (3, 'glass')",
        "INSERT INTO parts VALUES (1, 1, 10), (2, 1, 20), (3, NULL, 30)",
    )
    return db


def export(db, table="parts"):
    return crudsync.export(table, db.url, db.folder / "named.xlsx", names=True)


def rename(db, *renames):
    db.sql(*(f"UPDATE kinds SET label = '{label}' WHERE id = {id}" for id, label in renames))


def test_names_stand_in_for_keys_with_a_list_to_pick_from(shop):
    tab = openpyxl.load_workbook(export(shop).path)["parts"]
    assert [cell.value for cell in tab["C"]] == ["kind_id.label", "metal", "metal", None]
    lists = [rule.formula1 for rule in tab.data_validations.dataValidation if "C2" in rule.sqref]
    assert lists == ['"glass,metal,wood"']


def test_each_table_can_have_its_own_key(shop):
    path = shop.folder / "both.xlsx"
    crudsync.export(["kinds", "parts"], shop.url, path, key="kinds.label")
    book = openpyxl.load_workbook(path)
    assert [cell.value for cell in book["kinds"]["C"]] == ["label", "glass", "metal", "wood"]
    assert [cell.value for cell in book["parts"]["B"]] == ["id", 1, 2, 3]


def test_an_edited_name_points_the_row_at_that_parent(shop):
    book = edit(export(shop).path, A2="EDIT", C2="wood", A3="EDIT", C3=None, A4="EDIT", C4="glass")
    assert shop.apply(edit(book, A5="ADD", B5=4, C5="metal")).ok
    assert shop.rows("parts", "id, kind_id") == [(1, 2), (2, None), (3, 3), (4, 1)]
    assert shop.apply(edit(book, C2="glass")).counts.applied == 1
    assert shop.rows("parts", "id, kind_id")[0] == (1, 3)


def test_a_renamed_parent_moves_no_row_and_is_no_conflict(shop):
    book = export(shop).path
    rename(shop, (1, "steel"), (2, "metal"))
    result = shop.apply(edit(book, A2="EDIT", D2=11, A3="EDIT", C3="glass"))
    assert outcomes(result)[:2] == ["applied", "applied"]
    assert shop.rows("parts")[:2] == [(1, 1, 11), (2, 3, 20)]


def test_a_name_that_has_passed_to_another_parent_fails(shop):
    book = export(shop).path
    rename(shop, (2, "timber"), (3, "wood"))
    found = failures(shop.apply(edit(book, A2="EDIT", C2="wood")))
    assert "another row of kinds since the export" in found["C2"]


@pytest.mark.parametrize("cells", [{"A2": "EDIT", "C2": "glass"}, {"A2": "DELETE"}])
def test_a_row_that_was_moved_meanwhile_is_a_conflict_whatever_the_names(shop, cells):
    book = export(shop).path
    shop.sql("UPDATE parts SET kind_id = 2 WHERE id = 1")
    rename(shop, (1, "steel"), (2, "metal"))
    assert outcomes(shop.apply(edit(book, **cells)))[0] == "failed"


def test_names_in_a_key_never_pick_another_row(shop):
    shop.sql(
        "CREATE TABLE limits (kind_id integer NOT NULL, yr integer NOT NULL, most integer,"
        " PRIMARY KEY (kind_id, yr), FOREIGN KEY (kind_id) REFERENCES kinds (id))",
        "INSERT INTO limits VALUES (1, 2027, 5), (2, 2027, 5)",
    )
    book = export(shop, "limits").path
    assert shop.apply(edit(book, A2="EDIT", D2=6)).ok
    assert shop.apply(edit(book, D2=7)).ok
    rename(shop, (1, "steel"), (2, "metal"))
    assert outcomes(shop.apply(edit(book, D2=8)))[0] == "failed"
    assert shop.rows("limits") == [(1, 2027, 7), (2, 2027, 5)]


@pytest.mark.parametrize("name", ["'Ann'", "NULL", "' '"])
def test_keys_stay_where_names_would_not_tell_the_parents_apart(db, name):
    db.sql(
        "CREATE TABLE staff (id integer PRIMARY KEY, name STRING, boss integer,"
        " FOREIGN KEY (boss) REFERENCES staff (id))",
        f"INSERT INTO staff VALUES (1, {name}, NULL), (2, 'Ann', 1)",
    )
    written = export(db, "staff")
    tab = openpyxl.load_workbook(written.path)["staff"]
    assert [cell.value for cell in tab["D"]] == ["boss", None, 1]
    assert "staff.boss has keys, not names" in written.notes[0]
