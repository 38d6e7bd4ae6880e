"""Writes changes as a SQL script, for the database's own client to run.

    steps      what a script does, in no database's terms
    literals   what the four share in writing names and values as SQL
    writer     what they share in writing statements

Each tuned back end has a `literals.py` and a `script.py` that complete the last two.
"""

from importlib import import_module

from crudsync.databases.base import Backend
from crudsync.databases.script.writer import ScriptWriter
from crudsync.databases.set_based import SetBased
from crudsync.errors import InputError
from crudsync.model.schema import Table


def script_writer(backend: Backend, tables: list[Table]) -> ScriptWriter:
    """A writer for one script, which changes these tables."""
    if not isinstance(backend, SetBased):
        raise InputError(
            f"--script cannot write SQL for {backend.title}, only for SQL Server, PostgreSQL, MySQL"
            " and SQLite.",
            "Have the plan of a --dry-run approved, and apply it with --expect.",
        )
    module = import_module(f"crudsync.databases.{backend.address.dialect}.script")
    writer: ScriptWriter = module.writer_for(backend, tables)
    return writer
