"""Tells an error in a file from one in the command, the installation or the database.

--rejects sends a file back only for the first kind. For the others, every file would go.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from crudsync.api.context import Context
from crudsync.api.moves import reject
from crudsync.changes.bind import bind
from crudsync.errors import InputError
from crudsync.model.schema import Table
from crudsync.model.sheets import Sheet
from crudsync.options import Options


@contextmanager
def finding_table(sheet: Sheet, options: Options) -> Iterator[None]:
    """Surrounds the search for a sheet's table. The file is to blame if the name is its own."""
    try:
        yield
    except InputError as error:
        in_options = [options.table, *(text.rpartition("=")[2].strip() for text in options.sheet)]
        if sheet.table not in in_options:
            reject(sheet.source, str(error))
        raise


@contextmanager
def binding(sheet: Sheet, table: Table, context: Context) -> Iterator[None]:
    """Surrounds binding. A sheet is not to blame if an empty one fails in the same way."""
    try:
        yield
    except InputError as error:
        if context.options.rejects and error.message != _error_when_empty(sheet, table, context):
            reject(sheet.source, str(error))
        raise


def _error_when_empty(sheet: Sheet, table: Table, context: Context) -> str | None:
    empty = Sheet(sheet.source, sheet.name, sheet.table, sheet.origin, 1, [], [], [], [], [])
    try:
        bind(empty, table, context.catalog, context.options, datetime.now())
    except InputError as error:
        return error.message
    return None
