"""Where Oracle's MySQL and MariaDB differ from each other, or from their usual settings."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import JOURNAL, failures, outcomes, with_setting
from journals import make_first_revision

import crudsync
from crudsync.errors import InputError

pytestmark = pytest.mark.only("mysql")

MANUAL = Path(__file__).parents[2] / "docs" / "privileges.md"


@pytest.fixture
def t(db):
    db.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, code integer UNIQUE, name STRING)",
        "INSERT INTO t VALUES (1, 10, 'a'), (2, 20, 'b')",
    )
    return db


def add_child(db):
    db.sql(
        "CREATE TABLE child (id integer PRIMARY KEY, up integer,"
        " FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE)",
        "INSERT INTO child VALUES (7, 1)",
    )


def rights_in_the_manual(db):
    """For each job in the manual's table, its rights on this server, each with its objects."""
    section = MANUAL.read_text().split("### MySQL and MariaDB")[1].split("\n## ")[0]
    rights = {}
    for job, mysql, mariadb in re.findall(r"^\| (.+) \| (`.+) \| (.+) \|$", section, re.MULTILINE):
        cell = mysql if db.is_oracle_mysql or mariadb == "the same" else mariadb
        rights[job] = []
        for listed, on in re.findall(r"`(.+?) ON (.+?)`", cell):
            on = on.replace("shop", db.backend.default_schema())
            rights[job] += [(right, on) for right in listed.split(", ")]
    return rights


def applies(rows, **options):
    return lambda clerk: clerk.apply(rows, no_journal=True, **options).counts.applied == 1


def reads(clerk):
    planned = clerk.apply("Action,id,name|EDIT,1,x", dry_run=True).counts.planned
    exported = crudsync.export("t", clerk.url, out=clerk.db.folder / "t.xlsx").rows
    return (planned, exported) == (1, {"t": 2})


def cascades(clerk):
    result = clerk.apply("Action,id|DELETE,1", cascade=True, no_journal=True)
    return (result.counts.applied, len(result.cascaded)) == (1, 1)


def creates(clerk):
    options = {"create": True, "key": "id", "no_journal": True}
    clerk.apply("Action,id|ADD,1|EDIT,2", "new", **options)
    return "new" not in clerk.db.tables() and clerk.apply("Action,id|ADD,1", "new", **options).ok


JOBS = {
    "run `--dry-run` or `export`": reads,
    "ADD": applies("Action,id|ADD,3"),
    "EDIT": applies("Action,id,name|EDIT,1,x"),
    "EDIT a column that has an index": applies("Action,id,code|EDIT,1,11"),
    "DELETE": applies("Action,id|DELETE,1"),
    "DELETE with `--cascade`": cascades,
    "ADD with `--create`": creates,
    "create the journal, by `init` or the first run": lambda clerk: bool(crudsync.init(clerk.url)),
    "upgrade the journal": lambda clerk: crudsync.init(clerk.url).changed,
}


def test_every_job_in_the_manual_is_tried(db):
    assert rights_in_the_manual(db).keys() == JOBS.keys()


@pytest.mark.parametrize("job", JOBS)
def test_the_manuals_rights_are_enough_and_none_is_spare(t, clerk, job):
    if "--cascade" in job:
        add_child(t)

    def works_with(rights):
        t.sql("REVOKE ALL PRIVILEGES, GRANT OPTION FROM clerk", "DROP TABLE IF EXISTS new")
        if "--cascade" in job:  # It goes ahead even where it cannot see the child.
            t.sql("INSERT IGNORE INTO t (id) VALUES (1)", "INSERT IGNORE INTO child VALUES (7, 1)")
        if "journal" in job:
            t.sql(f"DROP TABLE IF EXISTS {', '.join(JOURNAL)}")
        if job.startswith("upgrade"):
            make_first_revision(t)
        for right, *objects in rights:
            clerk.grant(right, *objects)
        try:
            return JOBS[job](clerk)
        except InputError:
            return False

    rights = rights_in_the_manual(t)[job]
    spare = [right for right in rights if works_with(each for each in rights if each != right)]
    assert spare == []
    assert works_with(rights)


def test_the_right_to_lock_a_child_is_named(t, clerk):
    if not t.is_oracle_mysql:
        pytest.skip("MariaDB lets any reader lock rows.")
    add_child(t)
    clerk.grant("SELECT, DELETE", "t")
    clerk.grant("SELECT", "child")
    with pytest.raises(InputError, match=r"'child'.*UPDATE or DELETE on that table"):
        cascades(clerk)
    clerk.grant("UPDATE", "child")
    assert cascades(clerk)


def test_no_row_is_deleted_of_which_the_login_sees_only_part(t, clerk):
    clerk.grant("SELECT (id, name), UPDATE (name), DELETE", "t")
    assert applies("Action,id,name|EDIT,1,x")(clerk)
    for mode in ({"dry_run": True}, {"no_journal": True}):
        with pytest.raises(InputError, match=r"every column of t.*GRANT SELECT"):
            clerk.apply("Action,id|DELETE,1", cascade=True, **mode)
    clerk.grant("SELECT (code)", "t")
    assert applies("Action,id|DELETE,1", cascade=True)(clerk)


@pytest.mark.parametrize("rights", ["DELETE", "SELECT (name), UPDATE (name)"])
def test_a_key_that_the_login_is_not_shown(t, clerk, rights):
    clerk.grant(rights, "t")
    with pytest.raises(InputError, match="t has no"):
        clerk.apply("Action,id,name|EDIT,1,x", no_journal=True)


def test_the_rights_of_a_role_count(t, clerk):
    default = "SET DEFAULT ROLE deleter TO" if t.is_oracle_mysql else "SET DEFAULT ROLE deleter FOR"
    t.sql("DROP ROLE IF EXISTS deleter", "CREATE ROLE deleter", "GRANT deleter TO clerk")
    t.sql("GRANT SELECT, DELETE, REFERENCES ON *.* TO deleter", f"{default} clerk")
    result = clerk.apply("Action,id|DELETE,1", no_journal=True)
    t.sql("DROP ROLE deleter")
    assert outcomes(result) == ["applied"]


@pytest.mark.parametrize("change", ["PASSWORD EXPIRE", "ACCOUNT LOCK"])
def test_a_login_that_is_shut_out_is_not_worth_trying_again(t, clerk, change):
    clerk.grant("SELECT", "t")
    t.sql(f"ALTER USER clerk {change}")
    with pytest.raises(InputError, match=r"(?i)password|locked"):
        clerk.apply("Action,id|ADD,3", dry_run=True)


def test_a_login_that_must_use_tls(t, clerk):
    if not t.is_oracle_mysql:
        pytest.skip("MariaDB has no certificate unless it is given one.")
    clerk.grant("SELECT, UPDATE", "t")
    t.sql("ALTER USER clerk REQUIRE SSL")
    clerk.url = clerk.url.replace("ssl_disabled=true", "ssl_disabled=false")
    assert applies("Action,id,name|EDIT,1,x")(clerk)


def test_a_first_sign_in_without_tls(t, clerk):
    if not t.is_oracle_mysql:
        pytest.skip("MariaDB does not sign in with caching_sha2_password.")
    clerk.grant("SELECT", "t")
    clerk.url = with_setting(clerk.url, "ssl_disabled=true")
    program = "import sys; sys.modules['cryptography'] = None; import crudsync.__main__"
    command = [sys.executable, "-c", program, "history", "--db", clerk.url]
    without_rsa = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (without_rsa.returncode, ".[mysql]" in without_rsa.stderr) == (2, True)
    assert outcomes(clerk.apply("Action,id|ADD,3", dry_run=True)) == ["planned"]


@pytest.mark.parametrize("journal", ["none", "new", "there"])
def test_a_log_of_statements_stops_the_run_and_blames_no_row(t, journal):
    if not t.backend.scalar("SELECT @@log_bin"):
        pytest.skip("The server keeps no binary log.")
    if journal == "there":
        crudsync.init(t.url)
    sheet = t.csv("Action,id|ADD,3", "t.csv")
    url = with_setting(t.url, "init_command=SET binlog_format = ")
    with pytest.raises(InputError, match="needs ROW or MIXED"):
        crudsync.apply(sheet, f"{url}STATEMENT", keep_going=True, no_journal=journal == "none")
    assert t.rows("t", "id") == [(1,), (2,)]
    assert crudsync.apply(sheet, f"{url}MIXED").counts.applied == 1


def test_a_dry_run_knows_the_range_of_a_timestamp(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, at timestamp(3) NULL)")
    db.url = with_setting(db.url, "init_command=SET time_zone = '%2B01:00'")
    stored = ["1970-01-01 01:00:01", "2038-01-19 04:14:07.999", "2038-01-19 05:14:07+02:00"]
    refused = ["1970-01-01 01:00", "1970-01-01 01:00+01:00", "2107-01-01"]
    if db.is_oracle_mysql:  # MariaDB goes on until 2106, from 11.5.
        refused += ["2038-01-19 04:14:08", "2038-01-19 03:14:07-02:00", "2040-01-01"]
    rows = [["Action", "id", "at"], *(["ADD", *row] for row in enumerate(stored + refused))]
    preview, result = db.apply(rows, "t", dry_run=True), db.apply(rows, "t", keep_going=True)
    assert outcomes(result) == ["applied"] * len(stored) + ["failed"] * len(refused)
    assert failures(preview) == failures(result)


def test_doubles_keep_their_last_digit(db):
    db.sql("CREATE TABLE t (id integer PRIMARY KEY, x double)")
    chance = random.Random(1)
    rows = list(enumerate([449.49106478873813, *(chance.uniform(0, 1000) for _ in range(200))]))
    assert db.apply([["id", "x"], *rows], "t", action="add").ok
    assert db.rows("t") == rows
