"""The stored rows that a list lacks: scopes, soft deletes, and the guards against a short list."""

import os

import openpyxl
import pytest
from list_support import diff, reasons, sync

from crudsync.api.list_job import ListJob
from crudsync.errors import InputError


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id integer NOT NULL PRIMARY KEY, supplier STRING, price integer,"
        " active integer NOT NULL DEFAULT 1, gone MOMENT)",
        "INSERT INTO t (id, supplier, price) VALUES"
        " (1, 'acme', 10), (2, 'acme', 20), (3, 'globex', 30), (4, NULL, 40)",
    )
    return db


def ids(db, where="1 = 1"):
    return [id for (id,) in db.rows(f"t WHERE {where}", "id")]


def grown(db, size):
    db.sql(
        "DELETE FROM t", f"INSERT INTO t (id) VALUES {', '.join(map('({})'.format, range(size)))}"
    )
    return lambda listed: "|".join(["id", *map(str, range(listed))])


@pytest.mark.parametrize("keep_going", [False, True])
def test_a_run_that_is_not_told_what_to_do_with_them_fails_and_counts_them(t, keep_going):
    result = sync(t, "id,price|1,11", keep_going=keep_going)
    assert (result.exit_code, result.counts.applied, result.counts.failed) == (1, 0, 3)
    assert "The list lacks 3 rows of t." in str(result.error)
    assert sync(t, "id,price|1,11", missing="keep").counts.applied == 1
    assert ids(t) == [1, 2, 3, 4]


def test_a_scope_of_the_lists_own_values(t):
    assert sync(t, "id,supplier|1,acme|5,new", scope="supplier", missing="delete").ok
    assert ids(t) == [1, 3, 4, 5]
    assert sync(t, "id,supplier|6,", scope="supplier", missing="delete").ok
    assert ids(t) == [1, 3, 5, 6]


def test_a_scope_of_several_columns_has_only_the_lists_combinations(t):
    rows = "id,supplier,price|5,acme,30|6,globex,20"
    assert sync(t, rows, scope=["supplier", "price"]).counts.applied == 2


@pytest.mark.parametrize(
    "options",
    [
        {"scope": "supplier=acme"},
        {"scope": {"supplier": "acme"}},
        {"scope": "supplier", "set": "supplier=acme"},
    ],
)
def test_a_list_needs_no_column_for_a_scope_of_one_value(t, options):
    assert sync(t, "id,price|1,10|5,50", missing="delete", **options).counts.applied == 2
    assert (ids(t), ids(t, "supplier = 'acme'")) == ([1, 3, 4, 5], [1, 5])


def test_a_listed_row_outside_the_scope_fails(t):
    rows = "id,supplier|1,acme|2,globex|3,acme|4,|5,other"
    result = sync(t, rows, scope="supplier=acme", missing="delete")
    assert [(row.row, row.reason) for row in result.rows[1:]] == [
        (3, "It has supplier 'globex', which is outside the scope."),
        (4, "The stored row has supplier 'globex', which is outside the scope."),
        (5, "It has supplier NULL, which is outside the scope."),
        (6, "It has supplier 'other', which is outside the scope."),
    ]
    assert "outside" in reasons(sync(t, "id,supplier|3,acme", scope="supplier", missing="keep"))


def test_a_scope_matches_as_the_table_compares(db):
    db.skip_on_babelfish("it has no such collation")
    db.sql("CREATE TABLE t (id integer NOT NULL PRIMARY KEY, supplier CASELESS)")
    db.sql("INSERT INTO t VALUES (1, 'acme'), (2, 'ACME'), (3, 'Acme'), (4, 'other')")
    result = sync(db, "id,supplier|1,acme|2,ACME", scope="supplier", missing="delete")
    assert (result.counts.applied, ids(db)) == (1, [1, 2, 4])


def test_a_soft_delete_flags_once_and_a_set_revives(t):
    options = {"scope": "supplier", "missing_set": "active=0", "set": "active=1"}
    assert sync(t, "id,supplier|1,acme", **options).counts.applied == 1
    assert ids(t, "active = 0") == [2]
    assert not diff(t, "id,supplier|1,acme", **options).differs
    assert sync(t, "id,supplier|2,acme", **options).counts.applied == 2
    assert ids(t, "active = 0") == [1]


def test_a_row_keeps_the_time_at_which_it_first_went_missing(t):
    t.sql("UPDATE t SET gone = '2020-01-01 00:00:00' WHERE id IN (1, 2)")
    options = {"missing_set": "gone={now}", "set": "gone=NULL"}
    assert sync(t, "id|1|3", **options).counts.applied == 2
    assert (ids(t, "gone IS NULL"), ids(t, "gone < '2021-01-01'")) == ([1, 3], [2])
    assert sync(t, "id|1|3", **options).counts.applied == 0


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("options", [{"missing": "delete"}, {"missing_set": "active=0"}])
@pytest.mark.parametrize(
    ("stored", "listed", "most", "passes"),
    [
        (4, 0, None, False),
        (4, 0, 4, True),
        (11, 1, None, True),
        (12, 1, None, False),
        (55, 44, None, True),
        (54, 43, None, False),
        (54, 43, 11, True),
        (54, 52, 1, False),
    ],
)
def test_a_short_list_must_not_empty_a_table(t, options, stored, listed, most, passes):
    result = sync(t, grown(t, stored)(listed), max_deletes=most, keep_going=True, **options)
    assert result.exit_code == (0 if passes else 1)
    assert len(ids(t, "active = 1")) == (listed if passes else stored)


@pytest.mark.only("sqlite")
def test_rows_that_were_flagged_before_do_not_make_a_short_list_look_long(t):
    rows = grown(t, 200)
    t.sql("UPDATE t SET active = 0 WHERE id >= 20")
    assert "19 of the 20 rows" in str(sync(t, rows(1), missing_set="active=0").error)


@pytest.mark.parametrize("row", ["two,20", ",20", "2,20,too wide"])
def test_no_row_is_missing_while_a_key_cannot_be_read(t, row):
    result = sync(t, f"id,price|1,11|{row}", missing="delete", keep_going=True)
    assert (result.counts.applied, result.counts.failed, ids(t)) == (1, 1, [1, 2, 3, 4])
    assert any("No row of t counts as missing" in note for note in result.notes)


def test_a_row_with_another_bad_cell_is_not_missing(t):
    result = sync(t, "id,price|1,10|2,much|3,30", missing="delete", keep_going=True)
    assert (result.counts.failed, ids(t)) == (1, [1, 2, 3])


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(("hidden", "left"), [(None, 4), ("skip", 4), ("include", 2)])
def test_no_row_is_missing_while_a_listed_one_is_hidden(t, hidden, left):
    path = t.workbook(t="id,price|1,10|2,20")
    book = openpyxl.load_workbook(path)
    book["t"].row_dimensions[3].hidden = True
    book.save(path)
    sync(t, path, missing="delete", keep_going=True, hidden=hidden)
    assert len(ids(t)) == left


@pytest.mark.only("sqlite")
def test_no_row_is_missing_while_a_file_is_too_new_to_read(t):
    os.utime(t.csv("id|1|2", "in/a.csv"), (0, 0))
    t.csv("id|3|4", "in/b.csv")
    assert sync(t, t.folder / "in", missing="delete", min_age=600).ok
    assert ids(t) == [1, 2, 3, 4]


@pytest.mark.only("postgresql", "mysql")
@pytest.mark.parametrize("id", [1, 2])
def test_a_row_that_leaves_the_scope_after_the_comparison_is_left_alone(t, monkeypatch, id):
    prepare = ListJob.prepare

    def prepare_and_move(*arguments):
        work = prepare(*arguments)
        t.sql(f"UPDATE t SET supplier = 'globex' WHERE id = {id}")
        return work

    monkeypatch.setattr(ListJob, "prepare", prepare_and_move)
    result = sync(t, "id,supplier,price|1,acme,11", scope="supplier", missing="delete")
    assert "supplier has changed since it was compared" in reasons(result)
    assert t.rows("t WHERE id < 3", "id, price") == [(1, 10), (2, 20)]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scope": "vendor"}, "has no column vendor, which --scope names"),
        ({"scope": "supplier"}, "has no column supplier, which --scope names"),
        ({"scope": "price=dear"}, '--scope price: "dear" is not a number'),
        ({"missing_set": "id=0"}, "cannot change id"),
        ({"missing_set": "active=no"}, "--missing-set active"),
        ({"missing_set": "active=0", "missing": "delete"}, "cannot be used together"),
    ],
)
def test_options_that_do_not_fit_are_refused(t, options, message):
    with pytest.raises(InputError, match=message):
        sync(t, "id|1", **options)
