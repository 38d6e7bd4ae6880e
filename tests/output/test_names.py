"""A foreign key is shown with its parent's name."""

import pytest
from cli_support import summary_of

from crudsync.databases.catalog import Catalog
from crudsync.model.names import name_column


@pytest.fixture
def parts(db):
    db.sql(
        "CREATE TABLE kinds (id integer PRIMARY KEY, label STRING)",
        "CREATE TABLE parts (id integer PRIMARY KEY, kind_id integer,"
        " FOREIGN KEY (kind_id) REFERENCES kinds (id))",
        "INSERT INTO kinds VALUES (1, 'metal'), (2, 'wood')",
        "INSERT INTO parts VALUES (1, 1)",
    )
    return db


MOVE = "Action,id,kind_id|EDIT,1,2"


def test_the_question_and_the_result_have_names(parts):
    asked = []

    def confirm(preview):
        asked.append(summary_of(preview))
        return True

    result = parts.apply(MOVE, "parts", parent_names=True, confirm=confirm)
    for shown in (*asked, summary_of(result)):
        assert "kind_id: 1 (metal) → 2 (wood)" in shown
    assert result.rows[0].changes == {"kind_id": (1, 2)}


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_parent_that_the_run_adds_or_deletes_has_its_name(parts, dry_run):
    book = parts.workbook(
        kinds="Action,id,label|ADD,3,glass|DELETE,1,", parts="Action,id,kind_id|EDIT,1,3"
    )
    result = parts.apply(book, parent_names=True, dry_run=dry_run)
    assert "kind_id: 1 (metal) → 3 (glass)" in summary_of(result)


@pytest.mark.parametrize("mask", ["label", "kind_id", "kinds.id"])
def test_a_name_gives_no_masked_value_away(parts, mask):
    assert parts.apply(MOVE, "parts", parent_names=True, mask=mask).names == {}


@pytest.mark.only("sqlite")
def test_only_rows_that_are_shown_are_looked_up(parts):
    parts.sql(*(f"INSERT INTO kinds VALUES ({n}, 'k{n}')" for n in range(10, 60)))
    rows = "Action,id,kind_id|" + "|".join(f"ADD,{n},{n}" for n in range(10, 60))
    for options, names in [({}, 20), ({"all": True}, 50), ({"parent_names": False}, 0)]:
        result = parts.apply(rows, "parts", dry_run=True, **{"parent_names": True} | options)
        assert len(result.names) == names


@pytest.mark.only("postgresql", "mysql")
def test_a_name_that_the_login_may_not_read_is_left_out(parts, clerk):
    clerk.use_journal()
    clerk.grant("SELECT, UPDATE", "parts")
    clerk.grant("SELECT (id)", "kinds")
    options = {"parent_names": True, "cascade": True}  # MySQL may hide tables from this login.
    assert "kind_id: 1 → 2" in summary_of(clerk.apply(MOVE, "parts", dry_run=True, **options))
    clerk.grant("SELECT (label)", "kinds")
    assert "kind_id: 1 (metal) → 2 (wood)" in summary_of(clerk.apply(MOVE, "parts", **options))


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("name text, code text UNIQUE", "code"),
        ("code text UNIQUE, Name text UNIQUE", "Name"),
        ("label text, title text", "title"),
        ("api_key text UNIQUE, label text", "label"),
        ("name integer, remark text", None),
    ],
)
def test_the_name_column(db, columns, expected):
    db.sql(f"CREATE TABLE t (id text PRIMARY KEY, {columns})")
    column = name_column(Catalog(db.backend).require("t"), ["id"])
    assert (column and column.name) == expected
