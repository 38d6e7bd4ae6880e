"""What the options say about the list for one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from crudsync.changes.headers import choose_key, require_columns
from crudsync.changes.set_values import with_set_values
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.changes import ChangeSet
from crudsync.model.schema import Record, Table
from crudsync.model.sheets import Source
from crudsync.model.values import Value
from crudsync.options import Options


@dataclass(frozen=True, eq=False)
class Terms:
    """The options, as positions and values of one table."""

    table: Table
    key: tuple[int, ...]
    open_scope: tuple[int, ...]
    """From --scope COLUMN: the list's own values say which stored rows it covers."""
    fixed_scope: Mapping[int, Sequence[Value]]
    """From --scope COLUMN=VALUE."""
    flags: Mapping[int, Value]
    """From --missing-set: what marks a row as missing."""
    set_values: Mapping[int, Value]
    volatile: frozenset[int]
    """The flags and set values that differ from one run to the next, such as {now}."""
    varying_flags: frozenset[int]

    @property
    def scope(self) -> tuple[int, ...]:
        """All the columns of the scope."""
        return (*self.open_scope, *self.fixed_scope)

    def is_flagged(self, row: Record) -> bool:
        """Whether a stored row is marked as missing. Any time will do for a flag such as {now}."""
        constant = self.flags.keys() - self.varying_flags
        if constant:
            return all(row[position] == self.flags[position] for position in constant)
        return bool(self.flags) and all(row[position] is not None for position in self.flags)


def terms_for(
    table: Table, source: Source, catalog: Catalog, options: Options, now: datetime
) -> Terms:
    """Checks and converts the options. `source` is what {file} stands for."""

    def converted(option: str, pairs: Mapping[str, Any]) -> ChangeSet:
        empty = ChangeSet(table, (), (), {}, ())
        try:
            return with_set_values(empty, source, catalog.backend, replace(options, set=pairs), now)
        except InputError as error:
            raise InputError(error.message.replace("--set", option, 1), error.hint) from None

    key = choose_key(table, options)
    if not key:
        raise InputError(
            f"{table.label} has no primary key, so its rows cannot be matched with a list's.",
            "Name the columns that tell its rows apart with --key.",
        )
    fixed: dict[int, list[Value]] = {}
    for name, value in fixed_scope(options):
        [position] = require_columns([name], table, "--scope")
        fixed.setdefault(position, []).append(
            converted("--scope", {name: value}).set_values[position]
        )
    named = require_columns([name for name in options.scope if "=" not in name], table, "--scope")
    for position in require_columns(options.missing_set, table, "--missing-set"):
        if position in key:
            name = table.columns[position].name
            raise InputError(f"--missing-set cannot change {name}, which is in the key.")
    flags, given = converted("--missing-set", options.missing_set), converted("--set", options.set)
    varying = [name for name, value in options.missing_set.items() if "{file}" in str(value)]
    return Terms(
        table,
        key,
        tuple(position for position in named if position not in fixed),
        fixed,
        flags.set_values,
        given.set_values,
        frozenset(flags.volatile | (given.volatile - flags.set_values.keys())),
        frozenset(flags.volatile).union(require_columns(varying, table, "--missing-set")),
    )


def fixed_scope(options: Options) -> list[tuple[str, str]]:
    """The column and the value of each --scope COLUMN=VALUE."""
    parts = (scope.partition("=") for scope in options.scope)
    return [(name, value) for name, equals, value in parts if equals]
