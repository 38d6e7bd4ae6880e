"""A table for --create, with types that hold every value of its sheets."""

from collections.abc import Sequence

from crudsync.changes.headers import Target, key_names, renamed
from crudsync.convert import Conventions, conventions_of, infer
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.schema import Table, Unique
from crudsync.model.sheets import Cell, Sheet, column_letters, fold, is_blank
from crudsync.model.values import Kind, ValueType
from crudsync.options import Options
from crudsync.sources.layout.mending import mended, options_for


def design_table(name: str, sheets: Sequence[Sheet], catalog: Catalog, options: Options) -> Table:
    """The definition of a table for these sheets. The transaction makes it."""
    names: dict[str, str] = {}  # By their folded form, as are the cells and the types.
    cells: dict[str, list[tuple[Sequence[Cell], Conventions]]] = {}
    for sheet in sheets:
        sheet = mended(sheet, options)
        conventions = conventions_of(sheet, None, options_for(sheet, options))
        for header, column in zip(renamed(sheet, options), sheet.cells):
            if header and header.strip() and not header.lstrip().startswith("#"):
                names.setdefault(fold(header), " ".join(header.split()))
                cells.setdefault(fold(header), []).append((column, conventions))
    types = {folded: infer(columns) for folded, columns in cells.items()}
    for header, value in options.set.items():
        names.setdefault(fold(header), header)
        kind = Kind.TIMESTAMP if value == "{now}" else Kind.TEXT
        types[fold(header)] = ValueType(kind, kind)
    backend, new = catalog.backend, catalog.new_name(name)
    chosen = key_names(new, names.values(), options)
    for header in chosen:
        if fold(header) not in names:
            raise InputError(f"No sheet has a column {header}, which --key names.")
    if not names:
        raise InputError(f"{sheets[0].label} has no headers to make a table from.")
    key = tuple(dict.fromkeys(names[fold(header)] for header in chosen))
    columns = [
        backend.new_column(header, types[folded], key=header in key)
        for folded, header in names.items()
    ]
    label = new.name if new.schema == backend.default_schema() else ".".join(new)
    return Table(new, label, columns, key, [Unique("key", key)] if key else [], exists=False)


def require_every_column(
    sheet: Sheet, targets: Sequence[Target | None], table: Table, options: Options
) -> None:
    """Under --create, a column that has data is left out only if its header or --ignore says so."""
    columns = zip(renamed(sheet, options), targets, sheet.positions, sheet.cells)
    for name, target, position, cells in columns:
        if target or name is None or name.lstrip().startswith("#") or all(map(is_blank, cells)):
            continue
        letters = column_letters(position)
        if name.strip():
            raise InputError(
                f"{table.label} has no column {name} ({sheet.label}, column {letters}), and"
                " --create does not alter a table that exists.",
                f'Add the column to the table, or leave it out with --ignore "{name}".',
            )
        raise InputError(
            f"{sheet.label} has values in column {letters}, which has no header.",
            "Give it one, or name every column with --headers and start --range under the header."
            " A --range that ends before the column leaves it out.",
        )
