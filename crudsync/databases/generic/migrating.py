"""Makes the journal's tables, where each statement of DDL commits by itself.

So a run that was cut short may have made some of them, and no lock of the session that runs the DDL
lasts. A second connection holds the lock instead: the version's row, which it adds first and
commits last.
"""

import re
from collections.abc import Sequence
from contextlib import closing

from crudsync.databases.generic.catalog import Reflection
from crudsync.databases.generic.errors import ConflictError
from crudsync.databases.generic.session import CoreSession
from crudsync.errors import InputError, RefusedError

_TARGET = re.compile(
    r"(?:CREATE TABLE|INSERT INTO|CREATE INDEX (?:\S+\.)?(?P<index>\w+) ON) (?P<table>\S+)"
)
_NEW_COLUMN = re.compile(r"ALTER TABLE (?P<table>\S+) ADD (?:COLUMN )?(?P<column>\w+)")


def make_journal(session: CoreSession, reflection: Reflection, statements: Sequence[str]) -> None:
    """Runs those of Alembic's statements that no other run has, while other runs wait."""
    if not statements[0].startswith("CREATE"):
        _upgrade(session, reflection, statements)
        return
    create_version_table, *others, insert_version = statements
    _run_unless_done(session, reflection, create_version_table)
    with closing(CoreSession(session.engine, session.address, session.lock_timeout)) as lock:
        lock.begin(write=True)
        if _run_unless_done(lock, reflection, insert_version):
            for sql in others:
                _run_unless_done(session, reflection, sql)
            lock.commit()


def _upgrade(session: CoreSession, reflection: Reflection, statements: Sequence[str]) -> None:
    """Each step can be taken twice. The caller commits the moved rows with the new version."""
    for sql in statements:
        _run_unless_done(session, reflection, sql)
        if sql.startswith("ALTER"):
            session.begin(write=True)  # The DDL has committed, and given up the journal's lock.


def _run_unless_done(session: CoreSession, reflection: Reflection, sql: str) -> bool:
    """False if the statement was refused, and what it would have made is there."""
    try:
        session.execute(sql)
    except InputError, RefusedError, ConflictError:
        session.begin(write=True)  # A new transaction sees what others have committed.
        if _is_done(session, reflection, sql):
            return False
        raise
    return True


def _is_done(session: CoreSession, reflection: Reflection, sql: str) -> bool:
    if added := _NEW_COLUMN.match(sql):
        return _has_column(session, added["table"], added["column"])
    target = _TARGET.match(sql)
    if not target:
        return False
    if sql.startswith("INSERT"):
        return "crudsync_version" in target["table"] and bool(
            session.first_rows(f"SELECT 1 FROM {target['table']}", 1)
        )
    for name in reflection.listing():
        if reflection.qualified(name) == target["table"]:
            return not target["index"] or reflection.has_index(name, target["index"])
    return False


def _has_column(session: CoreSession, table: str, column: str) -> bool:
    try:
        session.query(f"SELECT {column} FROM {table} WHERE 1 = 0")
    except InputError, RefusedError:
        return False
    return True
