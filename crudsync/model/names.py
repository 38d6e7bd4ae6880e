"""The column by which people know a table's rows, to show beside an id or in place of one."""

from collections.abc import Collection, Mapping

from crudsync.model.schema import Column, Table
from crudsync.model.sheets import fold
from crudsync.model.values import Kind, Value

type RowNames = Mapping[tuple[str, str, Value], str]
"""By a table's label, a column and a value there: the name of the row that the value stands for."""

_USUAL = ("name", "title", "label")


def name_column(table: Table, key: Collection[str] = ()) -> Column | None:
    """A unique text column, else one called name, title or label. Never a masked one.

    `key` names the columns that the reader has already, such as those a foreign key refers to.
    """
    texts = [
        column
        for column in table.columns
        if column.type.kind in (Kind.TEXT, Kind.ANY)
        and not column.masked
        and column.name not in key
    ]
    usual = [column for word in _USUAL for column in texts if fold(column.name) == word]
    unique = [column for column in (*usual, *texts) if table.is_unique([column])]
    return next(iter(unique or usual), None)
