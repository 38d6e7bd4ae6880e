"""Looks into a journal as a DBA would, and sets up journals and logins as they are in the field."""

import json
import re
from pathlib import Path
from unittest.mock import patch

from alembic import command
from harness import JOURNAL

import crudsync
from crudsync.databases.session import P
from crudsync.journal import migrate

RELEASED = Path(__file__).parents[1] / "journal" / "released"


def everything_in(db, tables=JOURNAL):
    """All that these tables of the journal hold, as text."""
    return repr([db.backend.query(f"SELECT * FROM {table}") for table in tables])


def entries(db, run):
    sql = f"SELECT changes FROM crudsync_changes WHERE run = {run} ORDER BY part"
    return [entry for (text,) in db.backend.query(sql) for entry in json.loads(text)]


def grant_as_printed(clerk, *sets):
    """Runs the grants that `init --sql` prints: 0 is for applying, 1 for reading, 2 for erasing."""
    paragraphs = crudsync.init(clerk.db.url, sql=True).grants.split("--\n")
    for number in sets:
        for rights, table in re.findall(r"^-- GRANT (.+) ON (.+) TO", paragraphs[number], re.M):
            clerk.grant(rights, table)


def make_first_revision(db):
    """Makes the tables of revision 0001, on a database of which there is no recording."""
    upgrade = command.upgrade
    dialect, version = db.backend.ddl_dialect()
    with patch.object(command, "upgrade", lambda config, *_, **k: upgrade(config, "0001", **k)):
        statements = migrate.upgrade_sql(dialect, None, "base", version)
    db.sql(*statements)


def load_rows(db, tables):
    for table, rows in tables.items():
        for row in rows:
            row = dict(row)
            if table == "crudsync_runs":
                del row["run"]  # The database numbers them.
                if db.dialect == "firebird":
                    row["committed_at"] = row["committed_at"].replace("T", " ")
            if "table_schema" in row:
                row["table_schema"] = db.backend.default_schema()
            sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join(P * len(row))})"
            db.backend.execute(sql, list(row.values()))
