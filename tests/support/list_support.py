"""Calls `sync` and `diff` on a test database, as `Database.apply` calls `apply`."""

import crudsync


def sync(db, rows, table="t", **options):
    return crudsync.sync(_source(db, rows), db.url, table=table, **options)


def diff(db, rows, table="t", **options):
    return crudsync.diff(_source(db, rows), db.url, table=table, **options)


def _source(db, rows):
    """Text is the rows of a CSV file, with | for a new line."""
    return db.csv(rows) if isinstance(rows, str) else rows


def told(result):
    """Each row's number, action, outcome and key."""
    return [(row.row, row.action, row.outcome.value, *row.key.values()) for row in result.rows]


def reasons(result):
    return " ".join(row.reason for row in result.rows if row.outcome == "failed")
