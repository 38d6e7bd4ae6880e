"""What the pandas scripts share."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import sqlalchemy as sa


def engine(url: str) -> sa.Engine:
    fast = {"fast_executemany": True} if url.startswith("mssql") else {}
    return sa.create_engine(url, **fast)


def read(file: str) -> pd.DataFrame:
    kinds = {"category": "Int64", "quantity": "Int64", "active": "boolean"}
    if file.endswith(".csv"):
        return pd.read_csv(file, parse_dates=["released"]).astype(kinds)
    return pd.read_excel(file, engine="calamine").astype(kinds)


def write(frame: pd.DataFrame, table: str, connection: sa.Connection, **options: Any) -> None:
    """By COPY on PostgreSQL, as the pandas manual advises."""
    kinds = {
        "sku": sa.Unicode(20),
        "name": sa.Unicode(80),
        "category": sa.Integer,
        "price": sa.Numeric(10, 2),
        "quantity": sa.Integer,
        "active": sa.Boolean,
        "released": sa.Date,
        "op": sa.Unicode(6),
    }
    method = _copy if connection.dialect.name == "postgresql" else None
    frame.to_sql(table, connection, index=False, dtype=kinds, method=method, **options)


def _copy(table: Any, connection: sa.Connection, names: list[str], rows: Iterable[tuple]) -> None:
    statement = f"COPY {table.name} ({', '.join(names)}) FROM STDIN"
    with connection.connection.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
