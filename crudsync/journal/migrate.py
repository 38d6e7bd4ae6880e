"""The SQL that brings the journal's tables up to date. The only user of Alembic."""

from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config

_ALEMBIC = Lock()
"""Alembic keeps its state in module variables, so threads must not use it at once."""


class _Statements(list[str]):
    """Stands for the file that Alembic writes its SQL to."""

    def write(self, text: str) -> None:
        """Takes one statement or one comment."""
        if not text.startswith("--"):
            self.append(text.strip().rstrip(";"))

    def flush(self) -> None:
        """Nothing is buffered."""


def revisions_folder() -> Path:
    """Where the revisions are: inside the package if it was installed from a wheel."""
    package = Path(__file__).parents[1]
    shipped = package / "migrations"
    return shipped if shipped.is_dir() else package.parent / "migrations"


def upgrade_sql(
    dialect: str,
    schema: str | None,
    current: str | None,
    server_version: tuple[Any, ...] | None = None,
) -> list[str]:
    """The statements that take a journal from its revision, or from none, to the newest."""
    statements = _Statements()
    config = Config()
    config.attributes.update(
        dialect=dialect, server_version=server_version, schema=schema, statements=statements
    )
    config.attributes["new"] = current is None
    config.set_main_option("script_location", str(revisions_folder()).replace("%", "%%"))
    with _ALEMBIC:
        if current:
            command.upgrade(config, f"{current}:head", sql=True)
            return list(statements)
        command.stamp(config, "head", sql=True)
    # A new journal is made in its final shape. Its version comes last, to say that it is whole.
    create_version_table, insert_version, *tables = statements
    return [create_version_table, *tables, insert_version]
