"""`history --table`, `--row` and `--forget`, and `--user`."""

import json

import pytest
from harness import edit, failures, outcomes
from journals import everything_in

import crudsync
from crudsync.databases.session import P
from crudsync.errors import DeclinedError
from crudsync.journal import sealing


@pytest.fixture
def people(db):
    db.sql(
        "CREATE TABLE people (id integer PRIMARY KEY, email STRING UNIQUE, city STRING)",
        "CREATE TABLE cards (n integer PRIMARY KEY, person integer, label STRING, FOREIGN KEY"
        " (person) REFERENCES people (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO people VALUES (1, 'ann@x', 'Leeds'), (2, 'bob@x', 'York'),"
        " (11, 'cy@x', 'Rye')",
        "INSERT INTO cards VALUES (7, 1, 'gold')",
    )
    return db


def history(db, *row, table="people", **options):
    return crudsync.history(db.url, table=table, row=row or None, **options)


def runs_of(db, *row, **options):
    return [change.run for change in history(db, *row, **options).rows]


def forget(db, *row, **options):
    return history(db, *row, forget=True, **options)


def found_in_journal(db, *words):
    kept = everything_in(db)
    return [word for word in words if word in kept]


def test_the_runs_of_a_table(people):
    people.apply("Action,id,city|EDIT,2,Ely", "people")
    people.apply("Action,n,label|EDIT,7,gold", "cards")  # It changes nothing.
    people.apply("Action,id|DELETE,1", "people", cascade=True)
    assert [run.run for run in history(people, table="PEOPLE").runs] == [3, 1]
    assert [run.run for run in history(people, limit=1).runs] == [3]
    assert [run.run for run in history(people, table="cards").runs] == [3]
    assert [row.key for row in history(people, table="cards", run=3).rows] == [{"n": 7}]
    assert history(people, table="cards", run=1).notes == ["Run 1 did not change cards."]


def test_the_changes_of_a_row(people):
    people.apply(
        people.csv("Action,id,city|EDIT,1,Hull|EDIT,11,Ely", "a.csv"), "people", user="Dee"
    )
    people.undo(1, user="Eve")
    new, old = history(people, "id=1").rows
    assert (new.run, new.on_behalf_of, new.changes) == (2, "Eve", {"city": ("Hull", "Leeds")})
    assert (old.run, old.on_behalf_of, old.row, old.key) == (1, "Dee", 2, {"id": 1})
    assert (old.file.endswith("a.csv"), "@" in old.user, old.at.year > 2000) == (True, True, True)
    assert runs_of(people, "id=1", limit=1) == [2]


def test_a_row_is_followed_through_other_keys_and_new_keys(people):
    people.apply("Action,id,city|EDIT,1,Hull", "people")
    people.apply("Action,email,id|EDIT,ann@x,5", "people", key="email", cascade=True)
    people.apply("Action,id,email|EDIT,5,anna@x|EDIT,2,bobby@x", "people")
    people.apply("Action,id,city|EDIT,5,Ely", "people")
    for row in ("id=1", "id=5", "email=ann@x", "email=anna@x"):
        assert runs_of(people, row) == [4, 3, 2, 1]
    people.apply("Action,id|DELETE,5", "people", cascade=True)
    assert runs_of(people, "email=anna@x") == [5, 4, 3, 2, 1]
    cascaded = history(people, "n=7", table="cards").rows
    assert [(row.run, row.reason) for row in cascaded] == [
        (n, "Made by a cascade.") for n in (5, 2)
    ]


def test_a_row_is_told_from_another_that_took_its_old_key(people):
    people.apply("Action,id,city|EDIT,2,Hull", "people")
    people.apply("Action,email,id|EDIT,bob@x,5", "people", key="email")
    people.apply("Action,id,email|ADD,2,new@x", "people")
    assert (runs_of(people, "id=5"), runs_of(people, "email=new@x")) == ([2, 1], [3])
    both = history(people, "id=2")
    assert ([row.run for row in both.rows], both.notes[0][:6]) == ([3, 2, 1], "2 rows")


def test_a_row_is_told_from_another_that_got_its_id_after_it_was_deleted(people):
    people.undo(people.apply("Action,id|DELETE,2", "people").run)
    people.apply("Action,id|DELETE,2", "people")
    people.apply("Action,id,email|ADD,2,new@x", "people")
    people.apply("Action,id,city|EDIT,2,Hull", "people")
    assert (runs_of(people, "email=bob@x"), runs_of(people, "email=new@x")) == ([3, 2, 1], [5, 4])
    assert forget(people, "email=bob@x").forgotten == 3
    assert runs_of(people, "id=2") == [5, 4]


@pytest.mark.only("postgresql")
def test_a_change_by_a_login_that_may_not_read_the_primary_key(people, clerk):
    clerk.use_journal()
    clerk.grant("SELECT (email, city), UPDATE (city)", "people")
    run = clerk.apply("Action,email,city|EDIT,bob@x,Hull", "people", key="email").run
    assert runs_of(people, "id=2") == runs_of(people, "email=bob@x") == [run]
    assert people.undo(run).ok


def test_a_credential_is_masked_and_a_list_records_its_user(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, api_key STRING, pay integer)")
    crudsync.sync(db.csv("id,api_key,pay|1,hush,5"), db.url, table="t", user="Dee")
    [row] = history(db, "id=1", table="t", mask="pay").rows
    assert row.changes == {"api_key": (None, "•••"), "pay": (None, "•••")}
    assert row.on_behalf_of == "Dee"
    assert history(db, "id=1", table="t", unmask="api_key").rows[0].changes["api_key"][1] == "hush"


def test_a_row_is_found_by_a_column_that_no_run_has_kept(people):
    people.apply("Action,id,city|EDIT,2,Hull", "people")
    assert runs_of(people, "Email=bob@x") == [1]


def test_a_table_without_a_primary_key(db):
    db.sql(
        "CREATE TABLE t (code STRING, name STRING, n integer)",
        "INSERT INTO t VALUES ('a', 'ann', 0), ('b', 'bob', 0)",
    )
    db.apply("Action,code,n|EDIT,a,1|EDIT,b,1", "t", key="code")
    db.apply("Action,name,n|EDIT,ann,2", "t", key="name")
    assert runs_of(db, "code=a", table="t") == runs_of(db, "name=ann", table="t") == [2, 1]
    assert forget(db, "name=ann", table="t").forgotten == 2
    assert runs_of(db, "code=b", table="t") == [1]


KEYS = [
    ("integer", "1200", " 1200 "),
    ("decimal(8,2)", "2.50", "2.5"),
    ("decimal(8,2)", "0.50", ".5"),
    ("date", "2027-01-04", "4 Jan 2027"),
    ("MOMENT", "2027-01-04 09:30:00", "2027-01-04T09:30"),
    ("STRING", "007", "007"),
    ("STRING", "NULL!", "NULL!"),
    ("STRING", 'a=b, [c] "d" 5%_\\é', 'a=b, [c] "d" 5%_\\é'),
    ("STRING", "東京", "東京"),
    ("CASELESS", "Zoë Smith", "zoë SMITH"),
]


@pytest.mark.parametrize("indexed", [True, False])
def test_keys_are_typed_as_people_type_them(db, indexed):
    for number, (kind, stored, _) in enumerate(KEYS):
        db.sql(f"CREATE TABLE t{number} (v integer, k {kind} NOT NULL PRIMARY KEY)")
        rows = [
            ["Action", "k", "v"],
            ["ADD", stored, 1],
            ["EDIT", stored, 2],
            ["DELETE", stored, ""],
        ]
        assert db.apply(rows, f"t{number}").ok
    if not indexed:
        db.sql("UPDATE crudsync_changes SET row_keys = NULL")
    found = [len(runs_of(db, f"K={key[2]}", table=f"t{n}")) for n, key in enumerate(KEYS)]
    assert found == [3] * len(KEYS)


@pytest.mark.only("mysql", "sqlite", "postgresql")
def test_keys_that_the_database_tells_apart_stay_apart(db):
    binary = db.pick(mysql="COLLATE utf8mb4_bin", default="")
    db.sql(f"CREATE TABLE t (k varchar(9) {binary} PRIMARY KEY)")
    db.apply("Action,k|ADD,ab|ADD,AB|ADD,abc", "t")
    assert [row.key for row in history(db, "k=ab", table="t").rows] == [{"k": "ab"}]


def test_a_key_of_several_columns(db):
    db.sql("CREATE TABLE t (a integer NOT NULL, b STRING NOT NULL, v integer, PRIMARY KEY (a, b))")
    db.apply("Action,a,b,v|ADD,1,x,1|ADD,1,y,2|ADD,2,x,3", "t")
    [row] = crudsync.history(db.url, table="t", row={"b": "y", "a": 1}).rows
    assert (row.changes, len(runs_of(db, "a=1", table="t"))) == ({"v": (None, 2)}, 2)
    with pytest.raises(crudsync.InputError, match=r"matches 2 rows.*key: a, b"):
        forget(db, "a=1", table="t")
    assert forget(db, "a=1", "b=x", table="t").forgotten == 1
    assert [len(runs_of(db, *key, table="t")) for key in (["a=1"], ["a=2", "b=x"])] == [1, 1]


def test_nothing_found_is_said(people):
    never = ["No recorded run has changed people."]
    assert history(people).notes == history(people, "id=1").notes == never
    assert (forget(people, "id=1").forgotten, people.tables()) == (0, ["cards", "people"])
    people.apply("Action,id,city|EDIT,1,Hull", "people")
    assert history(people, table="cards").notes == ["No recorded run has changed cards."]
    assert "That row is in people" in history(people, "id=2").notes[0]
    assert "people has no such row" in history(people, "id=404").notes[0]
    crudsync.history(people.url, prune=0)
    assert "1 pruned run" in history(people, "id=1").notes[1]


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": "peple"}, "Did you mean people"),
        ({"table": "people", "row": "mail=x"}, "Did you mean email"),
        ({"table": "people", "row": "id=x"}, "--row id: "),
        ({"table": "people", "row": "id="}, "needs a value"),
        ({"table": "people", "row": "3"}, "NAME=VALUE"),
        ({"table": "people", "row": ["id=1", "id=2"]}, "twice"),
        ({"table": "people", "row": ["id=1", "ID=2"]}, "twice"),
        ({"row": "id=1"}, "needs --table"),
        ({"table": "people", "forget": True}, "erases one row"),
        ({"table": "people", "row": "id=1", "forget": "no"}, "True or False"),
        ({"table": "people", "row": "id=1", "run": 1}, "does not take a RUN"),
        ({"table": "people", "row": "id=1", "forget": True, "limit": 1}, "--limit"),
        ({"table": "people", "prune": 0}, "over all tables"),
        ({"user": "Ann"}, "do not filter"),
        ({"table": "people", "row": "id=1", "forget": True, "user": " "}, "--user takes"),
    ],
)
def test_what_makes_no_sense_is_refused(people, arguments, message):
    with pytest.raises(crudsync.InputError, match=message):
        crudsync.history(people.url, **arguments)


# Forgetting


def test_a_row_is_erased_from_every_run_and_the_erasure_is_recorded(people):
    people.apply("Action,id,city|EDIT,2,Kirkwall|EDIT,1,Ely", "people")
    people.apply("Action,email,id|EDIT,bob@x,9090909", "people", key="email")
    people.undo(people.apply("Action,id|DELETE,9090909", "people").run)
    done = forget(people, "email=bob@x", note="request 12", user="Dee")
    assert (done.forgotten, done.rows, done.notes) == (
        4,
        (),
        ["The row itself is still in people."],
    )
    assert found_in_journal(people, "bob@x", "York", "Kirkwall", "9090909", "Ely") == ["Ely"]
    record = history(people).runs[0]
    assert (record.run, record.forgot, record.note) == (5, 4, "request 12")
    assert (record.on_behalf_of, record.tables, done.runs) == ("Dee", ["people"], [record])
    assert "run 5 erased a row" in history(people, "email=bob@x").notes[-1]
    assert (forget(people, "email=bob@x").runs, runs_of(people, "id=1")) == ([], [1])
    assert "erased" in crudsync.history(people.url, 2).rows[0].reason
    with pytest.raises(crudsync.InputError, match="for good"):
        people.undo(5)


def test_undo_fails_for_a_forgotten_row_and_can_restore_the_rest(people):
    run = people.apply("Action,id,city|EDIT,2,Hull|DELETE,11,|ADD,3,Ely", "people").run
    with pytest.raises(crudsync.InputError, match="all or nothing"):
        people.undo(run, keep_going=True)
    forget(people, "id=11")
    assert "--keep-going" in failures(people.undo(run))[3]
    assert people.rows("people", "id") == [(1,), (2,), (3,)]
    result = people.undo(run, keep_going=True)
    assert (result.counts.applied, result.counts.failed, result.exit_code) == (2, 1, 1)
    assert people.rows("people", "id, city") == [(1, "Leeds"), (2, "York")]


@pytest.mark.parametrize(("table", "row", "left"), [("people", "id=1", 2), ("cards", "n=7", 3)])
def test_one_end_of_a_cascade_is_forgotten(people, table, row, left):
    run = people.apply("Action,id|DELETE,1|DELETE,2", "people", cascade=True).run
    forget(people, row, table=table)
    assert not people.undo(run, keep_going=True).ok
    assert (len(people.rows("people")), people.rows("cards")) == (left, [])


def test_nothing_is_erased_without_a_yes(people):
    people.apply("Action,id,city|EDIT,2,Hull", "people")
    with pytest.raises(DeclinedError):
        forget(people, "id=2", confirm=lambda found: len(found.rows) != 1)
    with pytest.raises(crudsync.UnavailableError, match="just changed"):
        forget(people, "id=2", confirm=lambda _: people.undo(1).ok)
    assert runs_of(people, "id=2") == [2, 1]


def test_an_undo_that_was_read_before_does_not_bring_the_row_back(people):
    people.apply("Action,id|DELETE,2", "people")
    with pytest.raises(crudsync.UnavailableError, match="just been erased"):
        people.undo(1, confirm=lambda _: bool(forget(people, "id=2").forgotten))
    assert found_in_journal(people, "bob@x") == []


def test_what_workbooks_left_in_the_marks_is_erased(people):
    def sealed():
        sql = f"SELECT {{}} FROM crudsync_{{}} WHERE run = {P} AND kind = {P}"
        for run in (1, 2):
            secret = people.backend.scalar(sql.format("content", "changes"), [run, "secret"])
            marks = people.backend.scalar(sql.format("marks", "marks"), [run, "sealed"])
            yield [row[0] for row in sealing.unseal(json.loads(secret)[0], json.loads(marks))]

    book = crudsync.export("people", people.url, people.folder / "people.xlsx").path
    people.apply(edit(book, A2="EDIT", D2="Hull", A3="EDIT", D3="Ely"))
    rows = "Action,email,city|EDIT,ann@x,Wick|EDIT,cy@x,Wick"
    people.apply(rows, "people", key="email", report=people.folder / "report.xlsx")
    assert list(sealed()) == [[[1], [2]], [["ann@x"], ["cy@x"]]]
    forget(people, "id=1")
    assert list(sealed()) == [[[2]], [["cy@x"]]]
    assert outcomes(people.apply(edit(book, A2=None, D2="Leeds", D3="Truro")))[1] == "applied"


def test_the_hashes_of_a_row_are_erased_and_its_file_stays_applied(db):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, who STRING)")
    sheet = db.csv("Action,id,who|ADD,,ann|DELETE,90,|ADD,,bob")
    db.apply(sheet, "t")
    forget(db, "who=bob", table="t")
    lists = db.backend.query("SELECT marks FROM crudsync_marks WHERE kind IN ('added', 'cells')")
    assert [list(map(bool, json.loads(text))) for (text,) in lists] == [[True, False]] * 2
    assert db.apply(sheet, "t").files[0].already_applied


@pytest.mark.only("sqlite")
def test_a_workbook_does_not_add_a_forgotten_row_again(db):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, who STRING)", "INSERT INTO t VALUES (1, 'ann')")
    book = crudsync.export("t", db.url, db.folder / "t.xlsx").path
    db.apply(edit(book, A3="ADD", C3="bob"))
    forget(db, "who=bob", table="t")
    assert "has been forgotten" in failures(db.apply(edit(book, A2="EDIT", C2="Ann")))[3]
    assert db.apply(edit(book, A3=None, C3=None)).counts.applied == 1


def test_a_row_of_a_dropped_table_is_forgotten(people):
    people.apply("Action,n,label|EDIT,7,platinum", "cards")
    people.sql("DROP TABLE cards")
    assert forget(people, "N=7", table="Cards").forgotten == 1
    assert found_in_journal(people, "platinum") == []


@pytest.mark.only("postgresql", "mysql")
def test_a_view_of_the_same_rows_is_named(people):
    people.sql("CREATE VIEW folk AS SELECT id, email, city FROM people")
    people.apply("Action,id,city|EDIT,2,Hull", "folk", key="id")
    assert "through folk" in forget(people, "id=2").notes[-1]
    assert forget(people, "id=2", table="folk").forgotten == 1


@pytest.mark.only("sqlite")
def test_the_file_keeps_no_trace_and_other_rows_are_untouched(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, v)", "INSERT INTO t VALUES (1, 9e999), (2, x'00')"
    )
    db.apply("Action,id,v|ADD,3," + "hush-hush" * 2000, "t")
    run = db.apply("Action,id|DELETE,1|DELETE,2|DELETE,3", "t").run
    db.sql("VACUUM")
    forget(db, "id=3", table="t")
    assert b"hush-hush" not in (db.folder / "test.db").read_bytes()
    db.undo(run, keep_going=True)
    assert db.rows("t") == [(1, float("inf")), (2, b"\0")]
