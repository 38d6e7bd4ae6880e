"""Writes a stack as xlsx, CSV or Parquet, and refuses a cell whose meaning would change.

"Damage" is what Excel leaves in a CSV file that it saves: an error as text (#N/A), or a number cut
short (4.00638E+12). `apply` fails such text in a CSV file, and accepts it in any other format.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from crudsync.convert import Conventions, clash
from crudsync.convert.cells import ERROR_TEXTS, UnfitError, quoted
from crudsync.convert.number_text import readings, refuse_shortened
from crudsync.convert.texts import text_of
from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.model.sheets import (
    BadCell,
    Cell,
    Origin,
    PaddedNumber,
    Sheet,
    as_excel_shows,
    is_blank,
)
from crudsync.options import Options
from crudsync.sources.formats.book import error_cell
from crudsync.sources.limits import MAX_COLUMNS
from crudsync.workbooks.cells import (
    MAX_TEXT,
    TOO_MANY_DIGITS,
    copied_cells,
    exact_text,
    fits_in_cell,
    is_formula,
)
from crudsync.workbooks.csv_file import write_columns
from crudsync.workbooks.hidden_sheet import Tab
from crudsync.workbooks.output_file import replacing
from crudsync.workbooks.stack import Part, Stack
from crudsync.workbooks.workbook import MAX_ROWS, Column, header_style, tab_names

_USE_XLSX = "Merge into an .xlsx file."
_LAST_EXACT_FLOAT = 2**53


def write_xlsx(path: Path, stack: Stack, options: Options) -> list[str]:
    """Writes a workbook with one tab."""
    from crudsync.workbooks.writer import new_workbook  # openpyxl is slow to import.

    if stack.height >= MAX_ROWS or len(stack.headers) > MAX_COLUMNS:
        raise InputError(
            f"The {stack.height:,} rows of {len(stack.headers):,} columns do not fit in an Excel "
            f"sheet, which holds {MAX_ROWS - 1:,} rows under its header.",
            "Merge into a CSV (.csv) or Parquet (.parquet) file.",
        )
    # The hidden sheet can say that every cell came from CSV, but not that only some did.
    all_csv = all(part.sheet.origin is Origin.TEXT for part in stack.parts)
    if all_csv and any(map(_has_damage, stack.parts)):
        origin, parts = Origin.TEXT, stack.parts
    else:
        origin, parts = Origin.WORKBOOK, [_with_damage_as_errors(part) for part in stack.parts]
    too_long = f"is longer than the {MAX_TEXT:,} characters that Excel's cells hold"
    for part in parts:
        _refuse_cells_without_value(part)
        part.refuse_cells(
            str, lambda text: not fits_in_cell(text), too_long, "Merge into CSV or Parquet."
        )
    _refuse_ambiguous_text(stack, [], options)

    columns = []
    for header in stack.headers:
        cells: list[Cell] = []
        for part in parts:
            cells += copied_cells(part.column(header), part.sheet.origin)
        columns.append(Column(header, cells, header_style=header_style(header)))
    table = name = stack.table or path.stem
    if stack.table:
        name = stack.parts[0].sheet.name or table
    [name] = tab_names([name])
    with new_workbook(path, options.progress) as workbook:
        workbook.add_tab(name, columns, range(2, stack.height + 2))
        if origin is Origin.TEXT or name != table:
            workbook.add_hidden_sheet([Tab(name, table, origin)])
    return []


def write_csv(path: Path, stack: Stack, options: Options) -> list[str]:
    """Writes every cell as text."""
    runs = "would be run as a formula by Excel if it were in a CSV file"
    for header in stack.headers:
        if is_formula(header):
            raise InputError(f"The header {quoted(header)} {runs}.", _USE_XLSX)
    for part in stack.parts:
        _refuse_cells_without_value(part)
        part.refuse_cells(str, is_formula, runs, _USE_XLSX)
        if part.sheet.origin is not Origin.TEXT:
            part.refuse_cells(str, _is_damage, "would look like damage in a CSV file", _USE_XLSX)
    texts = [
        {header: _column_as_text(part, header) for header in stack.headers} for part in stack.parts
    ]
    _refuse_ambiguous_text(stack, list(map(_new_text, stack.parts, texts)), options)
    options.progress(f"Writing {path.name}", 0, None)
    columns = [[cell for part in texts for cell in part[header]] for header in stack.headers]
    with replacing(path) as draft:
        write_columns(draft, stack.headers, columns, "\r\n")
    return []


def write_parquet(path: Path, stack: Stack, options: Options) -> list[str]:
    """Writes each column with the type of its cells, or as text if they have several."""
    pyarrow = import_library("pyarrow", f"Writing {path}", "parquet")
    parquet = import_library("pyarrow.parquet", f"Writing {path}", "parquet")
    parts = [_with_damage_as_errors(part) for part in stack.parts]
    for part in parts:
        part.refuse_cells(BadCell, lambda _: True, "cannot be kept in a Parquet file", None)
        if part.sheet.origin is Origin.WORKBOOK:
            why = "has more digits than a workbook keeps, which a Parquet file would hide"
            part.refuse_cells(float, _looks_exact_but_is_not, why, _USE_XLSX)

    arrays, notes = {}, []
    texts: list[dict[str, list[Cell]]] = [{} for _ in parts]
    for done, header in enumerate(stack.headers):
        options.progress(f"Writing {path.name}", done, len(stack.headers))
        try:
            arrays[header] = pyarrow.array(_typed_column(parts, header))
        except TypeError, ValueError, OverflowError:
            cells = []
            for part, columns in zip(parts, texts):
                columns[header] = _column_as_text(part, header)
                cells += columns[header]
            arrays[header] = pyarrow.array(cells, pyarrow.string())
            if any(type(cell) is not str for part in parts for cell in part.column(header) if cell):
                notes.append(f"The column {header} was written as text, as no other type fits it.")
    _refuse_ambiguous_text(stack, list(map(_new_text, parts, texts)), options)
    with replacing(path) as draft:
        parquet.write_table(pyarrow.table(arrays), draft)
    return notes


def _looks_exact_but_is_not(number: float) -> bool:
    return TOO_MANY_DIGITS <= abs(number) < _LAST_EXACT_FLOAT


def _typed_column(parts: Sequence[Part], header: str) -> list[Any]:
    """A column's cells as values of one type. Raises TypeError if only text can hold them."""
    cells: list[Any] = []
    for part in parts:
        column = part.column(header)
        if part.sheet.origin is Origin.WORKBOOK:
            column = [as_excel_shows(cell) if type(cell) is float else cell for cell in column]
        cells += [None if type(cell) is str and is_blank(cell) else cell for cell in column]
    if set(map(type, cells)) - {type(None)} == {date, datetime}:  # Midnights come as dates.
        cells = [datetime.combine(cell, time()) if type(cell) is date else cell for cell in cells]
    filled = [cell for cell in cells if cell is not None]
    types = set(map(type, filled))

    if types in ({float}, {float, int}):
        # A workbook has no integer type, so its whole numbers come as floats.
        from_workbook = any(part.sheet.origin is Origin.WORKBOOK for part in parts)
        if from_workbook and all(abs(n) < TOO_MANY_DIGITS and n == int(n) for n in filled):
            return [None if cell is None else int(cell) for cell in cells]
    elif len(types) != 1 or types & {str, PaddedNumber}:
        raise TypeError
    elif types == {datetime} and len({cell.utcoffset() for cell in filled}) > 1:
        raise TypeError  # A Parquet column has one time zone.
    elif types == {time} and any(cell.utcoffset() is not None for cell in filled):
        raise TypeError  # Parquet's times have none.
    return cells


def _column_as_text(part: Part, header: str) -> list[Cell]:
    conventions = Conventions(origin=part.sheet.origin)
    return [
        cell if cell is None or type(cell) is str else _cell_as_text(cell, conventions)
        for cell in part.column(header)
    ]


def _cell_as_text(cell: Cell, conventions: Conventions) -> str:
    if isinstance(cell, BadCell):
        return cell.shown
    try:
        return text_of(cell, conventions)
    except UnfitError:
        if not (isinstance(cell, float) and TOO_MANY_DIGITS <= abs(cell) < math.inf):
            return exact_text(cell)
        # As Excel writes it: good for a float column, and known to have lost digits.
        return f"{cell:.14E}" if conventions.origin is Origin.WORKBOOK else repr(cell).upper()


def _new_text(part: Part, texts: Mapping[str, Sequence[Cell]]) -> Part:
    """The part with only the text that the merge makes of its numbers and dates."""
    columns = {}
    for header, column in texts.items():
        pairs = zip(part.column(header), column)
        columns[header] = [None if type(cell) is str else text for cell, text in pairs]
    return replace(part, sheet=replace(part.sheet, separator=None), columns=columns)


def _refuse_ambiguous_text(stack: Stack, new_text: Sequence[Part], options: Options) -> None:
    """Refuses text like 03/04/2027 or 1,250 that the other sheets would give another meaning."""
    if options.decimal == "comma":
        why = "would be read as thousands with --decimal comma once it is text"
        for part in new_text:
            part.refuse_cells(str, lambda text: len(readings(text)) > 1, why, _USE_XLSX)
    conflict = clash([_data_sheet(part) for part in (*stack.parts, *new_text)], options)
    if conflict:
        raise InputError(
            conflict,
            "Settle it with --dates or --decimal. "
            "Apply the files as they are, or merge each kind of file by itself.",
        )


def _data_sheet(part: Part) -> Sheet:
    """The part as a sheet, with only the columns that are meant for the table."""
    headers = [name for name in part.columns if name in part.positions and not name.startswith("#")]
    return replace(
        part.sheet,
        rows=part.rows,
        headers=headers,
        positions=[part.positions[header] for header in headers],
        cells=[part.columns[header] for header in headers],
    )


def _refuse_cells_without_value(part: Part) -> None:
    """An error like #N/A can be copied. A formula without a result, or a merged range, cannot."""
    part.refuse_cells(BadCell, lambda cell: cell.shown not in ERROR_TEXTS, "cannot be merged", None)


def _with_damage_as_errors(part: Part) -> Part:
    """Keeps the damage in a CSV file from passing for good text in another format."""
    if part.sheet.origin is not Origin.TEXT:
        return part
    why = "may have lost digits, which only a CSV file shows"
    part.refuse_cells(str, _is_shortened, why, "Correct it, or merge into a .csv file.")
    columns = {}
    for header, cells in part.columns.items():
        columns[header] = [
            error_cell(cell.strip()) if type(cell) is str and cell.strip() in ERROR_TEXTS else cell
            for cell in cells
        ]
    return replace(part, columns=columns)


def _has_damage(part: Part) -> bool:
    for cells in part.columns.values():
        if any(map(_is_damage, {cell for cell in cells if type(cell) is str})):
            return True
    return False


def _is_damage(text: str) -> bool:
    return text.strip() in ERROR_TEXTS or _is_shortened(text)


def _is_shortened(text: str) -> bool:
    try:
        refuse_shortened(text)
    except UnfitError:
        return True
    return False
