"""Inserts that give back their rows. SQL Server has no RETURNING, and OUTPUT has many limits."""

from collections.abc import Sequence
from decimal import Decimal

from crudsync.databases.base import NewRows
from crudsync.databases.encoding import fill
from crudsync.databases.set_based import SetBased
from crudsync.model.schema import Column, Record, Table
from crudsync.model.values import Kind
from crudsync.rules import Verb


def insert_then_select(
    backend: SetBased, table: Table, columns: Sequence[Column], select: str
) -> tuple[str, str]:
    """The SQL that inserts what `select` gives, and the query for those rows that follows it."""
    name = backend.qualified(table.name)
    insert = backend.insert_into(table, columns)
    read_back = f"SELECT {', '.join(backend.returned(table, 't.'))}"
    generated = [column for column in table.columns if column.identity and column not in columns]
    has_instead_of_trigger = table.fires(Verb.INSERT, "INSTEAD")
    if has_instead_of_trigger and generated:
        # OUTPUT would show the row as it was sent, without its identity value. So the new rows
        # are those above the highest value, while the lock keeps other sessions from inserting.
        identity = f"t.{backend.quote(generated[0].name)}"
        return (
            f"DECLARE @last decimal(38,0); SELECT @last = MAX({identity})"
            f" FROM {name} AS t WITH (UPDLOCK, HOLDLOCK); {insert} {select}",
            f"IF @last IS NULL {read_back} FROM {name} AS t;"
            f" ELSE {read_back} FROM {name} AS t WHERE {identity} > @last",
        )
    if table.primary_key and not has_instead_of_trigger:
        # Only the key is captured, as OUTPUT refuses a column that is computed by a query.
        captured = table.at(table.positions(table.primary_key))
        on = " AND ".join(_key_condition(backend, column) for column in captured)
        source = f"@stored AS s JOIN {name} AS t ON {on}"
    else:
        captured = [c for at, c in enumerate(table.columns) if at not in table.not_returned]
        source = "@stored AS t"
    names = [backend.quote(column.name) for column in captured]
    definitions = [f"{backend.quote(column.name)} {_variable_type(column)}" for column in captured]
    output = ", ".join(f"inserted.{quoted}" for quoted in names)
    # Without INTO, OUTPUT is refused on a table that has triggers.
    return (
        f"DECLARE @stored TABLE ({', '.join(definitions)}); {insert} OUTPUT {output}"
        f" INTO @stored ({', '.join(names)}) {select}",
        f"{read_back} FROM {source}",
    )


def _variable_type(column: Column) -> str:
    """A type that holds the column's values whatever the code page, and generates none."""
    if column.type.kind is Kind.TEXT or column.type.name == "vector":
        return column.storage.carrier
    if column.type.kind is Kind.BINARY:
        return "varbinary(max)"
    return column.type.name


def _key_condition(backend: SetBased, column: Column) -> str:
    name = backend.quote(column.name)
    value = f"s.{name}"
    if column.type.kind is Kind.TEXT:  # Back to the column's own type and collation.
        value = fill(column.storage.match or column.storage.write, value)
    return f"t.{name} = {value}"


def in_order_sent(rows: list[Record], table: Table, sent: NewRows) -> list[Record]:
    """Puts stored rows in the order in which they were sent, as OUTPUT promises no order.

    Rows that were sent with the same values are taken in the order of their generated keys. So are
    rows that match nothing, as when a trigger has changed them.
    """
    generated = [index for index, column in enumerate(table.columns) if _is_numbered(column)]
    # Highest first, as pop() takes from the end.
    rows.sort(key=lambda row: [Decimal(row[index] or 0) for index in generated], reverse=True)
    sent_positions = table.positions(column.name for column in sent.columns)
    by_values: dict[Record, list[Record]] = {}
    for row in rows:
        by_values.setdefault(tuple(row[index] for index in sent_positions), []).append(row)
    matches = [by_values[row].pop() if by_values.get(row) else None for row in zip(*sent.vectors)]
    unmatched = [row for group in by_values.values() for row in group]
    ordered = []
    for match in matches:
        if match:
            ordered.append(match)
        elif unmatched:
            ordered.append(unmatched.pop())
    return ordered


def _is_numbered(column: Column) -> bool:
    return column.identity or bool(column.sequence and column.type.kind is Kind.INTEGER)
