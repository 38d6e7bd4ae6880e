"""No way of showing a run gives a masked value away."""

import sqlite3
import traceback
from contextlib import closing
from types import SimpleNamespace

import openpyxl
import pytest
from cli_support import crudsync as command
from cli_support import summary_of
from harness import edit, failures

import crudsync
from crudsync.databases.catalog import Catalog
from crudsync.engine.masked_errors import without_masked_values
from crudsync.model.masking import MASK, holds_credential
from crudsync.model.plan import Change
from crudsync.model.values import Kind
from crudsync.rules import Verb

SECRETS = ["zq81xv", "kj42wm", "n3wzyx"]


@pytest.fixture
def users(db):
    db.sql(
        "CREATE TABLE users (id integer PRIMARY KEY, city STRING, salary integer, born date,"
        " api_key varchar(12) UNIQUE)",
        "INSERT INTO users (id, city, salary, api_key)"
        " VALUES (1, 'Leeds', 73519, 'zq81xv'), (2, 'York', 64127, 'kj42wm')",
    )
    return db


def assert_hidden(result, *others):
    shown = summary_of(result, show_all=True) + repr([result, result.rows, result.cascaded])
    assert [secret for secret in (*SECRETS, *others) if secret in shown] == []


CREDENTIALS = """password PasswordHash PASSWORDHASH pwd user_pwd apiKey APIKey api_keys API_KEY
    refresh_token refreshtoken client_secret secret token user_pass pass passwd hashed_password
    password2 password_reset_token SecretAccessKey private_key totp_seed pw_hash session_key
    password_salt password_sha256 encrypted_password ConnectionString tokenValue Passwort
    user_activation_key authentication_string"""
OTHERS = """secretary secretary_name token_count password_changed_at token_type TokenExpiry
    passport passenger boarding_pass compass key sort_key public_key has_password tokenizer
    api_key_id secret_name shipping hash file_hash salt_grams hotpot token_endpoint max_tokens
    last_password_change PasswordLastSet"""


@pytest.mark.parametrize("name", [*CREDENTIALS.split(), *OTHERS.split()])
def test_the_name_rule(name):
    assert holds_credential(name, Kind.TEXT) == (name in CREDENTIALS.split())
    assert not holds_credential(name, Kind.INTEGER)


def test_results_and_history_are_masked_and_undo_restores(users):
    before = users.rows("users")
    rows = "Action,id,api_key|DELETE,1,|EDIT,2,n3wzyx|ADD,3,zq81xv"
    result = users.apply(rows, "users", show_sql=True)
    assert [row.changes["api_key"] for row in result.rows] == [
        (MASK, None),
        (MASK, MASK),
        (None, MASK),
    ]
    assert_hidden(result)
    assert not any(secret in repr(crudsync.history(users.url, 1)) for secret in SECRETS)
    assert "kj42wm" in repr(crudsync.history(users.url, 1, unmask="api_key"))
    assert "73519" not in repr(crudsync.history(users.url, 1, mask="users.salary"))
    assert_hidden(users.undo(1, show_sql=True, mask="salary"), "73519")
    assert users.rows("users") == before


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ("Action,id,api_key|EDIT,1,kj42wm", {}),
        ("Action,id,api_key|ADD,1,n3wzyx", {}),
        ("Action,id,api_key|EDIT,1,n3wzyx-is-too-long", {}),
        ("Action,id,api_key|DELETE,1,n3wzyx", {"strict": True}),
        ("Action,api_key,city|EDIT,n3wzyx,Hull", {"key": "api_key"}),
        ("Action,id,salary|EDIT,1,n3wzyx", {"mask": "salary"}),
    ],
)
def test_a_failure_does_not_quote_the_value(users, rows, options):
    result = users.apply(rows, "users", **options)
    assert result.counts.failed == 1
    assert_hidden(result)


def test_a_conflict_does_not_quote_the_values(users):
    users.apply("Action,id,api_key|EDIT,1,n3wzyx", "users")
    users.sql("UPDATE users SET api_key = 'later9' WHERE id = 1")
    result = users.undo(1)
    assert "from ••• to •••" in result.rows[0].reason
    assert_hidden(result, "later9")


def test_a_note_does_not_cite_a_masked_date(users):
    rows = "Action,id,born|EDIT,1,25/03/1980|EDIT,2,01/02/1990"
    result = users.apply(rows, "users", mask="born")
    assert any("••• in C2 proves" in note for note in result.notes)
    assert_hidden(result, "1980")


def test_foreign_keys_to_a_masked_column_cascades_and_hints(users):
    users.sql(
        "CREATE TABLE calls (id integer PRIMARY KEY, owner integer, caller varchar(12),"
        " FOREIGN KEY (owner) REFERENCES users (id),"
        " FOREIGN KEY (caller) REFERENCES users (api_key) ON DELETE CASCADE)",
        "INSERT INTO calls VALUES (1, NULL, 'zq81xv')",
    )
    assert_hidden(users.apply("Action,id,caller|ADD,2,n3wzyx", "calls"))
    assert_hidden(users.apply("Action,id,owner.api_key|ADD,2,zq81xw", "calls"), "zq81xw")
    result = users.apply("Action,id|DELETE,1", "users", cascade=True)
    assert result.cascaded[0].changes["caller"] == (MASK, None)


def test_the_plan_id_has_all_but_the_masked_values(users):
    def plan(row, **options):
        return users.apply(f"Action,id,api_key|{row}", "users", dry_run=True, **options).plan

    assert plan("EDIT,1,a") == plan("EDIT,1,b")
    assert plan("ADD,3,a") == plan("ADD,3,b")
    assert len({plan("EDIT,1,a"), plan("EDIT,2,a"), plan("EDIT,1,NULL")}) == 3
    assert plan("EDIT,1,a", unmask="api_key") != plan("EDIT,1,b", unmask="api_key")
    deleting = plan("DELETE,1,")
    users.sql("UPDATE users SET api_key = 'other' WHERE id = 1")
    assert plan("DELETE,1,") == deleting
    notes = users.apply("Action,id,api_key|EDIT,1,a", "users", dry_run=True).notes
    assert any("users.api_key change, but not their values" in note for note in notes)


@pytest.mark.parametrize("option", ["mask", "unmask"])
@pytest.mark.parametrize("name", ["salery", "users.salery", "user.salary"])
def test_a_name_that_matches_nothing_stops_the_run(users, option, name):
    users.apply("Action,id,city|EDIT,2,Hull", "users")
    for call in (
        lambda **given: users.apply("Action,id|DELETE,1", "users", **given),
        lambda **given: users.undo(1, **given),
        lambda **given: crudsync.history(users.url, 1, **given),
    ):
        with pytest.raises(crudsync.InputError, match=rf"no column {name}.*mean .*salary"):
            call(**{option: name})
    assert users.rows("users", "city") == [("Hull",), ("Leeds",)]


def test_the_more_exact_name_wins_and_reaches_views(users):
    users.skip_on_firebird("a view cannot be changed")
    users.sql("CREATE VIEW staff AS SELECT id, salary FROM users")
    options = {"dry_run": True, "key": "id"}
    rows = "Action,id,salary|EDIT,1,5"
    assert_hidden(users.apply(rows, "staff", mask="USERS.Salary", **options), "73519")
    shown = users.apply(rows, "users", mask="salary", unmask="users.salary", **options)
    assert shown.rows[0].changes == {"salary": (73519, 5)}


def test_the_mask_itself_is_never_stored(users):
    assert failures(users.apply("Action,id,api_key|EDIT,1,•••", "users")).keys() == {"C2"}
    for value in ("•••", "n3wzyx-is-too-long"):
        with pytest.raises(crudsync.InputError, match="--set api_key: •••"):
            users.apply("Action,id,city|EDIT,1,Hull", "users", set={"api_key": value})


@pytest.mark.only("postgresql", "mysql")
@pytest.mark.parametrize("code", ["45000", "42501"])
def test_a_trigger_cannot_quote_the_value(users, code):
    text = "concat('no reuse of ', upper(substr(OLD.api_key, 1, 5)))"
    action = users.pick(
        postgresql=f"RAISE '%', {text} USING ERRCODE = '{code}'",
        mysql=f"SET @m = {text}; SIGNAL SQLSTATE '{code}' SET MESSAGE_TEXT = @m",
    )
    users.trigger("users", "UPDATE", action)
    try:
        shown = summary_of(users.apply("Action,id,city|EDIT,1,Hull", "users"))
    except crudsync.InputError as error:
        shown = "".join(traceback.format_exception(error))
    assert "masked" in shown
    assert "ZQ81" not in shown


@pytest.mark.only("sqlite")
@pytest.mark.parametrize(
    ("value", "message", "expected"),
    [
        ("it's", "Duplicate entry 'it's' for key 'k'", "Duplicate entry ••• for key 'k'"),
        ("abcdef", "Duplicate entry 'ab' for key 'k'", "Duplicate entry ••• for key 'k'"),
        ("a)b", "No. Failing row contains (1, a)b).", "No. Failing row contains •••"),
        ("abc", "The duplicate key value is (abc).", "The duplicate key value is •••"),
        ("😀", r"bad value: '\xF0\x9F' for column 'c'", "bad value: ••• for column 'c'"),
        ("apiary77", "check users_api_key_check", "check users_api_key_check"),
        ("zq81xv", "not today", "not today"),
        ("a'b\\c'd", r"not a\'b\\c''d", None),
        ("zq81xvzq", "not zq81x...", None),
        ("😀", r"not \xF0\x9F", None),
        (b"\xde\xad\xbe\xef", "not 0xDEADBE", None),
        ("7", "not 7", None),
        ("check", "violates check constraint", None),
    ],
)
def test_error_texts(users, value, message, expected):
    change_set = SimpleNamespace(table=Catalog(users.backend).require("users"))
    change = Change(Verb.INSERT, (), (1, None, None, None, value), 1, None, change_set, 0)
    safe = without_masked_values(message, [change])
    assert safe == expected if expected else safe.startswith("the reason is not shown")


@pytest.mark.only("sqlite")
def test_a_report_masks_its_messages_and_keeps_the_senders_cells(users):
    report = users.folder / "report.xlsx"
    users.apply("Action,id,api_key|EDIT,1,n3wzyx", "users", report=report)
    _, row = openpyxl.load_workbook(report).worksheets[0].values
    assert row[2:] == ("n3wzyx", "applied", "api_key: ••• → •••")


@pytest.mark.only("sqlite")
def test_a_masked_key_that_was_typed_over_in_an_export_is_not_quoted(users):
    path = users.folder / "users.xlsx"
    crudsync.export("users", users.url, path, key="city", columns=["salary", "id"])
    result = users.apply(edit(path, A2="EDIT", B2="Hull"), mask="city")
    assert "exported with the key •••" in result.rows[0].reason


@pytest.mark.only("sqlite")
def test_a_jobs_masks_hold_for_history_and_typed_ones_add_to_them(users):
    users.csv("Action,id|DELETE,1", "users.csv")
    (users.folder / "job.toml").write_text('source = "users.csv"\ndb = "test.db"\nmask = "salary"')
    applied = command("apply", "--job", "job.toml", "--mask", "city", "--all", cwd=users.folder)
    assert "crudsync undo 1 --job job.toml --mask salary --mask city" in applied.stdout
    assert "city: •••, salary: •••, api_key: •••" in applied.stdout
    history = command("history", 1, "--job", "job.toml", "--all", cwd=users.folder)
    assert "city: Leeds, salary: •••, api_key: •••" in history.stdout


@pytest.mark.only("sqlite")
def test_a_list_from_another_database_is_masked_too(users):
    other = users.folder / "other.db"
    with closing(sqlite3.connect(other)) as connection:
        connection.executescript(
            "CREATE TABLE users (id integer PRIMARY KEY, api_key text);"
            "INSERT INTO users VALUES (1, 'n3wzyx-is-too-long'), (3, 'n3wzyx');"
        )
    result = crudsync.diff("users", users.url, from_db=other)
    assert (result.counts.failed, result.counts.planned) == (1, 2)
    assert_hidden(result)
