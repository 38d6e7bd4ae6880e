"""The column by which people know a table's rows, to show beside an id or in place of one."""

from collections.abc import Collection

from crudsync.model.schema import Column, Table
from crudsync.model.sheets import fold
from crudsync.model.values import Kind

_USUAL = ("name", "title", "label")


def name_column(table: Table, key: Collection[str] = ()) -> Column | None:
    """A unique text column, else one called name, title or label. Never a masked one.

    `key` names the columns that the reader has already, such as those a foreign key refers to.
    """
    usual = usual_name_columns(table, key)
    unique = [column for column in (*usual, *_texts(table, key)) if table.is_unique([column])]
    return next(iter(unique or usual), None)


def usual_name_columns(table: Table, key: Collection[str] = ()) -> list[Column]:
    """Those that are called name, title or label, in that order."""
    return [column for word in _USUAL for column in _texts(table, key) if fold(column.name) == word]


def _texts(table: Table, key: Collection[str]) -> list[Column]:
    texts = [column for column in table.columns if column.type.kind in (Kind.TEXT, Kind.ANY)]
    return [column for column in texts if not column.masked and column.name not in key]
