"""Has the journal upgrade itself, and find and forget a row, on a scripted connection."""

from contextlib import suppress

from sql_server_script import error

import crudsync
from crudsync.journal.store import TABLES, VERSION

DB = "mssql://script/shop"
CHANGE = '[["insert",2,[],[1,"a"]]]'
RUN = (1, "2027-01-04", "ann@host", "sa", None, "plan", 1, 0, 0, None, 0, None, None)
SHEET = (1, 1, "dbo", "t", *[None] * 9, 0)


def with_journal(server, version):
    listed = [("dbo", f"crudsync_{name}", "dbo") for name in TABLES]
    server.answers["FROM sys.tables"] = [[("dbo", "t", "dbo"), *listed]]
    server.answers["SELECT version_num"] = [[(version,)]]


def upgraded_journal(server):
    with_journal(server, "0001")
    assert crudsync.init(DB).changed


def unreadable_values(server):
    with_journal(server, VERSION)
    server.answers["HAS_PERMS_BY_NAME(?, 'OBJECT'"] = [[(0,)]]
    server.answers["WHERE 1 = 0"] = [error("42000", "The SELECT permission was denied.", 229)]
    with suppress(crudsync.InputError):
        crudsync.history(DB, table="t", journal_schema="dbo")


def forgotten_row(server):
    """The row was added without a key by an export, and is kept in pieces."""
    with_journal(server, VERSION)
    batch = (1, 1, 1, "dbo", "t", '["id","name"]', '["id"]', CHANGE, None, "outline")
    server.answers |= {
        "table_name, run, part FROM": [[("dbo", "t", 1, 1)]],
        "SELECT run, part, sheet": [[batch]],
        "SELECT DISTINCT run, sheet, kind": [[(1, 1, "written")]],
        "SELECT run, sheet, table_schema": [[SHEET]],
        "SELECT run, committed_at, os_user": [[RUN]],
        "table_name, run FROM": [[("dbo", "t", 1)]],
        "SELECT MIN(part)": [[(9,)]],
        "SELECT MAX(part)": [[(9,)]],
        "AND part < 9 ORDER BY": [[(CHANGE,)]],
        "SELECT marks FROM": [[("[2]",)]],
        "PARTITION BY": [[]],
    }
    assert crudsync.history(DB, table="t", row="name=a").rows
    assert crudsync.history(DB).runs
    assert crudsync.history(DB, table="t", row="id=1").rows
    assert crudsync.history(DB, table="t", row="id=1", forget=True).runs


SCENARIOS = [upgraded_journal, unreadable_values, forgotten_row]
