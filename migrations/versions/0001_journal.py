"""The journal's tables. docs/journal.md describes them."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mssql, mysql

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql").with_variant(mssql.NVARCHAR(), "mssql")
NAME = sa.Unicode(256)
HASH = sa.String(64)


def upgrade(
    schema: str | None, later: Mapping[str, Sequence[sa.schema.SchemaItem]] | None = None
) -> None:
    """Makes the tables. No column is quoted, even where its name is a keyword, as no query is.

    `later` has, by table, the columns of later revisions, for a journal that starts with them.
    """

    def create(name: str, *columns: sa.schema.SchemaItem) -> None:
        columns += tuple((later or {}).get(name, ()))
        op.create_table(
            name, *columns, schema=schema, mysql_engine="InnoDB", mysql_charset="utf8mb4"
        )

    def number(name: str) -> sa.Column[int]:
        return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False, quote=False)

    create(
        "crudsync_runs",
        sa.Column("run", sa.Integer, sa.Identity(), primary_key=True, quote=False),
        sa.Column("committed_at", sa.DateTime, nullable=False),
        sa.Column("os_user", NAME, nullable=False),
        sa.Column("db_login", NAME),
        sa.Column("note", TEXT),
        sa.Column("plan_id", HASH, nullable=False),
        sa.Column("applied", sa.Integer, nullable=False),
        sa.Column("skipped", sa.Integer, nullable=False),
        sa.Column("failed", sa.Integer, nullable=False),
        sa.Column("undoes", sa.Integer),
        sa.Column("pruned", sa.SmallInteger, nullable=False),
    )
    create(
        "crudsync_sheets",
        number("run"),
        number("sheet"),
        sa.Column("table_schema", NAME, nullable=False),
        sa.Column("table_name", NAME, nullable=False),
        sa.Column("file_name", TEXT),
        sa.Column("sheet_name", NAME),
        sa.Column("file_path", TEXT),
        sa.Column("path_hash", HASH),
        sa.Column("file_hash", HASH),
        sa.Column("file_stamp", HASH),
        sa.Column("rows_hash", HASH),
        sa.Column("export_id", HASH),
        sa.Column("report_of", HASH),
        sa.Column("failed", sa.Integer, nullable=False),
    )
    create(
        "crudsync_changes",
        number("run"),
        number("part"),
        sa.Column("sheet", sa.Integer, nullable=False),
        sa.Column("table_schema", NAME, nullable=False),
        sa.Column("table_name", NAME, nullable=False),
        sa.Column("column_names", TEXT, nullable=False),
        sa.Column("key_names", TEXT, nullable=False),
        sa.Column("changes", TEXT, nullable=False),
    )
    create(
        "crudsync_marks",
        number("run"),
        number("sheet"),
        number("part"),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("marks", TEXT, nullable=False),
    )
    for column in ("path_hash", "rows_hash", "export_id", "report_of"):
        op.create_index(f"crudsync_sheets_{column}", "crudsync_sheets", [column], schema=schema)
    op.create_index("crudsync_runs_undoes", "crudsync_runs", ["undoes"], schema=schema)
