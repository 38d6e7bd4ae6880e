"""Writes a table as a complete list, in CSV or Parquet, for `sync` and `diff` to read.

The same rows give the same bytes, whatever the database's collation. Each file is read back before
it takes its place, and is refused if a value would not return as it is stored.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from crudsync.convert import conventions_of, convert, normal_form
from crudsync.convert.cells import quoted
from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.model.changes import shown
from crudsync.model.masking import MASK
from crudsync.model.sheets import DATA_HEADER, ExportTable, Sheet, Source
from crudsync.model.values import BLANK, Kind, Value, ValueType, plain
from crudsync.options import Options
from crudsync.sources.formats import open_book
from crudsync.sources.layout import find_sheets
from crudsync.sources.limits import MAX_ROWS_PER_RUN
from crudsync.workbooks.cells import is_formula
from crudsync.workbooks.csv_file import write_columns


def write_list(draft: Path, name: str, table: ExportTable, options: Options) -> list[str]:
    """Fills `draft` in the format that the file's `name` ends in. Returns notes for the user.

    `options` are those that a list is read with.
    """
    if len(table.rows) > MAX_ROWS_PER_RUN:
        raise InputError(
            f"{table.name} has more than the {MAX_ROWS_PER_RUN:,} rows that a run can read.",
            "Export a part of it with --where.",
        )
    table = replace(table, rows=_in_key_order(table))
    columns = list(zip(*table.rows)) or [()] * len(table.columns)
    suffix = Path(name).suffix.lower()
    source = Source(name, name, draft.read_bytes)
    try:
        WRITERS[suffix](draft, table, columns)
        try:
            sheet = _read_back(source, table, options)
        except InputError:
            if suffix != ".csv":
                raise
            _write_csv(draft, table, columns, marked=True)
            sheet = _read_back(source, table, options)
        _check_values(sheet, table, columns, options)
    except InputError as error:
        others = ".parquet or .xlsx" if suffix == ".csv" else ".xlsx"
        hint = f"Export to {others}, or leave that out with --columns or --where."
        raise InputError(error.message, error.hint or hint) from None
    return [
        f"{table.name}.{column.name} has empty text, which a list cannot tell from NULL."
        for column, values in zip(table.columns, columns)
        if "" in values
    ]


def _in_key_order(table: ExportTable) -> list[Sequence[Value]]:
    """Sorted by the key, and then by the other columns, as not every key is unique."""
    names = [column.name for column in table.columns]
    key = [names.index(name) for name in table.key]
    if len({tuple(row[position] for position in key) for row in table.rows}) < len(table.rows):
        key += range(len(names))
    kinds = {position: table.columns[position].type.kind for position in key}
    return sorted(table.rows, key=lambda row: [_rank(row[p], kind) for p, kind in kinds.items()])


def _rank(value: Value, kind: Kind) -> tuple[int, Any]:
    """NULL comes first, then numbers, text and bytes. SQLite can have them all in one column."""
    if value is None:
        return 0, 0
    if isinstance(value, bytes):
        return 3, value
    if not isinstance(value, str):
        return 1, value
    if kind is Kind.DECIMAL and value != "NaN":
        with suppress(InvalidOperation):
            return 1, Decimal(value)
    return 2, value


def _write_csv(
    draft: Path, table: ExportTable, columns: Sequence[Sequence[Value]], *, marked: bool = False
) -> None:
    """`marked` adds a column that keeps a row from being taken for a total, a remark or a rule."""
    why = "would be run as a formula by Excel"
    for column, values in zip(table.columns, columns):
        if is_formula(column.name):
            raise InputError(f"The header {quoted(column.name)} {why}.")
        for index, value in enumerate(values):
            if isinstance(value, str) and is_formula(value):
                raise InputError(f"{_located(table, index, column.name)} {why}.")
    headers = [column.name for column in table.columns]
    texts = list(map(_as_texts, columns))
    if marked:
        headers.append(DATA_HEADER)
        texts.append(["yes"] * len(table.rows))
    write_columns(draft, headers, texts, "\n")


def _as_texts(values: Sequence[Value]) -> Sequence[Any]:
    if set(map(type, values)) <= {str, type(None)}:
        return values
    return [None if value is None else _as_text(value) for value in values]


def _as_text(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    return str(plain(value))


def _write_parquet(draft: Path, table: ExportTable, columns: Sequence[Sequence[Value]]) -> None:
    """Writes each column with its own type, or as text if Parquet has none that holds it."""
    pyarrow = import_library("pyarrow", "Writing Parquet", "parquet")
    parquet = import_library("pyarrow.parquet", "Writing Parquet", "parquet")
    arrays = {}
    for column, values in zip(table.columns, columns):
        try:
            array = pyarrow.array(values)
            arrays[column.name] = array.cast(
                _arrow_type(pyarrow, column.type, values) or array.type
            )
        except pyarrow.ArrowException, ValueError, OverflowError:
            arrays[column.name] = pyarrow.array(_as_texts(values), pyarrow.string())
    parquet.write_table(pyarrow.table(arrays), draft)


def _arrow_type(pyarrow: Any, value_type: ValueType, values: Sequence[Value]) -> Any:
    """None where the values decide."""
    match value_type.kind:
        case Kind.DECIMAL if value_type.precision:
            return pyarrow.decimal128(value_type.precision, value_type.scale or 0)
        case Kind.TIMESTAMP if not value_type.zoned:
            return pyarrow.timestamp("us")
        case Kind.TIMESTAMP if all(str(value).endswith("+00:00") for value in values if value):
            return pyarrow.timestamp("us", "UTC")  # Parquet keeps no other offsets.
        case Kind.ANY:
            return None
    return {
        Kind.INTEGER: pyarrow.int64(),
        Kind.FLOAT: pyarrow.float64(),
        Kind.BOOLEAN: pyarrow.bool_(),
        Kind.DATE: pyarrow.date32(),
        Kind.BINARY: pyarrow.binary(),
    }.get(value_type.kind, pyarrow.string())


WRITERS: dict[str, Callable[[Path, ExportTable, Sequence[Sequence[Value]]], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}


def _read_back(source: Source, table: ExportTable, options: Options) -> Sheet:
    names = [column.name for column in table.columns]
    misread = f"{source.name} would not be read as the rows of {table.name}."
    try:
        book = open_book(source, source.read(), options)
        [sheet], _ = find_sheets(book, options, lambda _: names)
    except InputError as error:
        raise InputError(f"{misread} {error.message}") from None
    if sheet.headers[: len(names)] != names or len(sheet.rows) != len(table.rows):
        raise InputError(misread)
    return sheet


def _check_values(
    sheet: Sheet, table: ExportTable, columns: Sequence[Sequence[Value]], options: Options
) -> None:
    types = [column.type for column in table.columns]
    conventions = conventions_of(sheet, [*types, None], options)  # None is for a column of marks.
    for column, cells, stored in zip(table.columns, sheet.cells, columns):
        values, problems = convert(cells, column.type, conventions)
        normal = normal_form(column.type)
        for index, (value, old) in enumerate(zip(values, stored)):
            if value == old or (value is BLANK and old in (None, "")) or value == normal(old):
                continue
            instead = f"It would be read as {shown(None if value is BLANK else value)}."
            if index in problems:
                instead = problems[index].message
            cell = _located(table, index, column.name)
            message = f"{cell} would not come back from {sheet.source.name}."
            raise InputError(message if column.masked else f"{message} {instead}")


def _located(table: ExportTable, index: int, name: str) -> str:
    """A cell for a message, such as: In parts, name 'x' of id 3."""
    cells = {}
    for column, value in zip(table.columns, table.rows[index]):
        cells[column.name] = f"{column.name} {MASK if column.masked else shown(value)}"
    key = " and ".join(cells[part] for part in table.key) or f"row {index + 1}"
    return f"In {table.name}, {cells[name]} of {key}"
