"""crudsync runs these revisions offline: the same SQL is executed, or printed for a DBA."""

from alembic import context
from alembic.ddl.impl import DefaultImpl
from alembic.operations import Operations
from sqlalchemy import make_url

settings = context.config.attributes
dialect = make_url(f"{settings['dialect']}://").get_dialect()
try:
    DefaultImpl.get_by_dialect(dialect())
except KeyError:
    # Alembic knows few dialects. Defining a subclass gives another one its standard DDL.
    type("StandardImpl", (DefaultImpl,), {"__dialect__": dialect.name})

context.configure(
    dialect_name=settings["dialect"],
    output_buffer=settings["statements"],
    version_table="crudsync_version",
    version_table_schema=settings["schema"],
    transactional_ddl=False,
    literal_binds=True,
    mssql_batch_separator=None,
    oracle_batch_separator=None,
)
context.get_context().dialect.server_version_info = settings["server_version"]
context.get_context().dialect.insert_returning = False  # A script has no use for rows.
context.run_migrations(schema=settings["schema"])

if settings["new"]:  # It has only been stamped with the newest revision.
    first, second = (context.script.get_revision(name).module for name in ("0001", "0002"))
    with Operations.context(context.get_context()):
        first.upgrade(settings["schema"], second.new_columns())
