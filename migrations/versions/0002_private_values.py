"""Gathers every row value in crudsync_changes, and makes room for --user, --row and --forget.

It adds no table, so the grants that logins have on the journal stay good.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mssql, mysql

revision = "0002"
down_revision = "0001"

TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql").with_variant(mssql.NVARCHAR(), "mssql")

# A moved list gets a part number beyond those of any run's changes. The last condition is for
# databases in which an interrupted upgrade is half done.
MOVE = """\
INSERT INTO {changes}
    (run, part, sheet, table_schema, table_name, column_names, key_names, changes, kind, content)
SELECT m.run, 1000000000 + ROW_NUMBER() OVER (PARTITION BY m.run ORDER BY m.sheet, m.part),
    m.sheet, s.table_schema, s.table_name, '[]', '[]', '[]', m.kind, m.marks
FROM {marks} m JOIN {sheets} s ON s.run = m.run AND s.sheet = m.sheet
WHERE m.kind IN ('written', 'orphans')
    AND NOT EXISTS (SELECT 1 FROM {changes} c WHERE c.run = m.run AND c.part > 1000000000)"""
# A DBA's client may go on after an error, so only what has been moved is removed.
REMOVE = """\
DELETE FROM {marks} WHERE kind IN ('written', 'orphans')
    AND run IN (SELECT run FROM {changes} WHERE part > 1000000000)"""


def new_columns() -> dict[str, list[sa.Column[object]]]:
    """By table. A new journal is made with these in place, which takes fewer rights."""

    def column(name: str, kind: sa.types.TypeEngine[str] | sa.Integer) -> sa.Column[object]:
        return sa.Column(name, kind, quote=False)

    return {
        "crudsync_runs": [column("on_behalf_of", sa.Unicode(256)), column("forgot", sa.Integer())],
        "crudsync_changes": [
            column("row_keys", TEXT),
            column("kind", sa.String(16)),
            column("content", TEXT),
        ],
    }


def upgrade(schema: str | None) -> None:
    """Adds the columns, and moves the lists that hold values out of crudsync_marks."""
    dialect = op.get_context().dialect
    send = op.get_context().impl.static_output

    def quoted(table: str) -> str:
        return dialect.identifier_preparer.format_table(sa.table(table, schema=schema))

    for table, columns in new_columns().items():
        for column in columns:
            # Not op.add_column, which says ADD COLUMN. Firebird takes only ADD, as all others do.
            kind = column.type.compile(dialect)
            send(f"ALTER TABLE {quoted(table)} ADD {column.name} {kind}")
    names = {name: quoted(f"crudsync_{name}") for name in ("changes", "marks", "sheets")}
    move = MOVE.format(**names)
    if dialect.name == "mssql":
        # A script is one batch there, which is compiled before its new columns exist.
        move = "EXEC(N'" + move.replace("'", "''") + "')"
    send(move)
    send(REMOVE.format(**names))
