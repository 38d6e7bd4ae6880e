"""The cell values of xlsx and xlsb sheets, which calamine reads."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from python_calamine import CalamineError, CalamineWorkbook, CellError

from crudsync.blocks import transposed
from crudsync.errors import InputError
from crudsync.model.sheets import FIRST_WORKBOOK_DATE, Cell
from crudsync.sources.formats.archive import Archive, Relationship, listing_of
from crudsync.sources.formats.book import Grid, early_date, error_cell
from crudsync.sources.formats.padding import Padding

_RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
_MANY_ROWS = 100_000
_EARLIEST = {date: FIRST_WORKBOOK_DATE, datetime: datetime.combine(FIRST_WORKBOOK_DATE, time())}


def with_usual_names(archive: Archive, extension: str) -> Archive:
    """Copy a workbook's parts to where Excel puts them, as calamine looks for some only there."""
    main = archive.main_part()
    workbook = f"xl/workbook.{extension}"
    actual_names = {workbook: main}
    parts = []
    for number, (id, kind, part) in enumerate(archive.relationships(main)):
        usual = part
        if kind in ("styles", "sharedStrings"):
            usual = f"xl/{kind}.{extension}"
        elif kind.endswith("sheet") and not part.lower().startswith("xl/"):
            usual = f"xl/{kind}s/moved{number}.{extension}"
        actual_names[usual] = part
        parts.append(Relationship(id, kind, usual.removeprefix("xl/")))
    moved = {
        usual: actual
        for usual, actual in actual_names.items()
        if actual.lower() != usual.lower() and actual in archive
    }
    if not moved:
        return archive
    copies = {usual: archive.read(actual) for usual, actual in moved.items()}
    for usual, actual in moved.items():
        copies[listing_of(usual)] = _listing(
            Relationship(id, kind, f"/{part}") for id, kind, part in archive.relationships(actual)
        )
    copies[listing_of(workbook)] = _listing(parts)
    copies[listing_of("")] = _listing([Relationship("workbook", "officeDocument", workbook)])
    return Archive(archive.name, archive.repacked(copies))


def _listing(relationships: Iterable[Relationship]) -> bytes:
    root = Element("Relationships")
    for id, kind, part in relationships:
        SubElement(root, "Relationship", Id=id, Type=_RELATIONSHIP + kind, Target=part)
    return bytes(tostring(root))


def open_workbook(
    archive: Archive, replaced: Mapping[str, bytes] | None = None
) -> CalamineWorkbook:
    """Open a workbook in calamine, with any `replaced` parts in place of its own."""
    if not replaced:
        # calamine rejects some zip headers that Excel and zipfile accept. Repacking mends them.
        with suppress(CalamineError):
            return CalamineWorkbook.from_filelike(io.BytesIO(archive.data))
    return CalamineWorkbook.from_filelike(io.BytesIO(archive.repacked(replaced or {})))


def read_grid(
    workbook: CalamineWorkbook,
    name: str,
    label: str,
    negatives: Callable[[], Iterable[tuple[int, int]]] = list,
) -> Grid:
    """Read a sheet's values. Check its extent first: calamine allocates all of it, or aborts.

    `negatives` tells where the negative numbers are: as a date, one reads as a time of day.
    """
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    if len(workbook.sheet_names) == 1 and sheet.height > _MANY_ROWS:
        workbook.close()  # Frees its shared strings, before Python needs the memory.
    try:
        if sheet.start == (0, 0):  # This holds no list for each row, but only knows the used area.
            columns = transposed(sheet.iter_rows(preserve_errors=True, empty_as_none=True))
        else:
            columns = transposed(sheet.to_python(False, preserve_errors=True, empty_as_none=True))
    except OverflowError:
        raise InputError(
            f"{label} has a number that is too large for its date or time format.",
            "Excel shows it as ####. Give that cell a number format.",
        ) from None
    del sheet  # Frees calamine's copy of the cells.
    types = [set(map(type, column)) for column in columns]
    grid = Grid(list(map(_with_bad_cells, columns, types)))
    if any(time in present for present in types):
        for row, column in negatives():
            if isinstance(columns[column][row], time):
                grid.put(row, column, early_date("a negative date or time"))
    return grid


def pad(grid: Grid, cells: Iterable[tuple[int, int, Padding]]) -> None:
    """Give the numbers at these rows and columns the zeros that their format shows."""
    for row, column, padding in cells:
        if column < len(grid.columns) and row < len(grid.columns[0]):
            grid.put(row, column, padding.apply(grid.columns[column][row]))


def _with_bad_cells(column: Sequence[Any], types: set[type]) -> Sequence[Cell]:
    """The column with a `BadCell` for each error and early date. Most columns have neither."""
    if CellError in types or _has_early_date(column, types):
        return list(map(_checked_cell, column))
    return column


def _has_early_date(column: Sequence[Any], types: set[type]) -> bool:
    for kind, earliest in _EARLIEST.items():
        if kind in types and min([cell for cell in column if type(cell) is kind]) < earliest:
            return True
    return False


def _checked_cell(cell: Any) -> Cell:
    if isinstance(cell, CellError):
        return error_cell(cell.value)
    if isinstance(cell, date) and cell < _EARLIEST[type(cell)]:
        return early_date(cell)
    return cell  # type: ignore[no-any-return]
