"""Excel 97-2003 workbooks, read by xlrd: unlike calamine, it tells hidden rows and formats."""

import io
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

import xlrd

from crudsync.model.sheets import FIRST_WORKBOOK_DATE, Cell, Origin, sheet_label
from crudsync.sources.formats import xls_stream
from crudsync.sources.formats.book import (
    NO_RESULT,
    Area,
    Book,
    FindHeader,
    Grid,
    NamedArea,
    Tab,
    early_date,
    error_cell,
    password_error,
)
from crudsync.sources.formats.file import File
from crudsync.sources.formats.padding import DURATION_FORMAT, padding_of
from crudsync.sources.limits import check_extent

_EXCEL_97 = 80
_DAY_IN_MILLISECONDS = 86_400_000
_PROPERTIES = "SummaryInformation".encode("utf-16-le")
_EMPTY_RESULT = bytes.fromhex("030000000000ffff")


def read(file: File) -> Book:
    """Open an xls workbook. Each sheet is read when it is asked for."""
    source, data = file.source, file.data
    stream = xls_stream.workbook_stream(file)
    try:
        workbook = xlrd.open_workbook(
            file_contents=stream,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),
        )
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise password_error(source.name) from None
        raise
    # A library that cannot calculate stores empty text as the result. It writes no properties.
    uncalculated = _PROPERTIES not in data and _EMPTY_RESULT in data
    tabs = []
    for index, name in enumerate(workbook.sheet_names()):
        # A Sheet has its visibility before it is loaded. sheet_by_index would load every
        # sheet's cells, and fail on damage in one that is not wanted.
        hidden = xlrd.sheet.Sheet(workbook, 0, name, index).visibility
        read_grid = partial(_grid, workbook, stream, uncalculated, index, sheet_label(source, name))
        tabs.append(Tab(name, read_grid, not hidden, partial(_named_ranges, workbook, index)))
    return Book(source, Origin.WORKBOOK, tabs)


def _named_ranges(workbook: Any, index: int) -> list[NamedArea]:
    ranges = []
    for name in workbook.name_obj_list:
        result = name.result
        if name.builtin or not result or result.kind != xlrd.oREF or len(result.value or ()) != 1:
            continue
        first_sheet, after_sheets, top, below, left, end = result.value[0].coords
        if (first_sheet, after_sheets) == (index, index + 1):
            ranges.append(NamedArea(name.name, Area(top, left, below - 1, end - 1)))
    return ranges


def _grid(
    workbook: Any,
    stream: bytes,
    uncalculated: bool,
    index: int,
    label: str,
    find_header: FindHeader,
) -> Grid:
    sheet = workbook.sheet_by_index(index)
    rows = [_row(workbook, sheet, number, uncalculated) for number in range(sheet.nrows)]
    while rows and not rows[-1]:
        rows.pop()
    check_extent(label, len(rows), max(map(len, rows), default=0), sum(map(len, rows)))
    hidden = {number for number, row in sheet.rowinfo_map.items() if row.hidden or not row.height}
    merged = [Area(top, left, below - 1, end - 1) for top, below, left, end in sheet.merged_cells]
    if workbook.on_demand:
        workbook.unload_sheet(index)
    sums = xls_stream.sums(stream, index) if workbook.biff_version >= _EXCEL_97 else {}
    return Grid(list(zip_longest(*rows)), hidden, merged, sums=sums)


def _row(workbook: Any, sheet: Any, number: int, uncalculated: bool) -> list[Cell]:
    cells: list[Cell] = []
    for column, (kind, value) in enumerate(zip(sheet.row_types(number), sheet.row_values(number))):
        if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            style = workbook.xf_list[sheet.cell_xf_index(number, column)]
            number_format = workbook.format_map.get(style.format_key)
            code = number_format.format_str if number_format else None
            value = _number_reader(code or "", kind == xlrd.XL_CELL_DATE, workbook.datemode)(value)
        elif kind == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif kind == xlrd.XL_CELL_ERROR:
            value = error_cell(xlrd.error_text_from_code.get(value, "#ERROR"))
        elif kind != xlrd.XL_CELL_TEXT:
            value = None
        elif uncalculated and not value:
            value = NO_RESULT
        cells.append(value)
    while cells and cells[-1] is None:
        cells.pop()
    return cells


@lru_cache(maxsize=1024)
def _number_reader(code: str, is_date: bool, from_1904: bool) -> Callable[[float], Cell]:
    """The function that turns a stored number into the cell that this format shows."""
    if DURATION_FORMAT.search(code):
        return _duration
    if is_date:
        return partial(_date_or_time, from_1904)
    padding = padding_of(code)
    return padding.apply if padding else float


def _duration(days: float) -> timedelta | float:
    if not abs(days) < 2_900_000:  # About the year 9999, where Excel's calendar ends.
        return days
    return timedelta(milliseconds=round(days * _DAY_IN_MILLISECONDS))


def _date_or_time(from_1904: bool, days: float) -> Cell:
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
    try:
        moment = epoch + timedelta(milliseconds=round(days * _DAY_IN_MILLISECONDS))
    except OverflowError, ValueError:
        return days
    if 0 <= days < 1:
        return moment.time()
    if moment.date() < FIRST_WORKBOOK_DATE:
        return early_date(f"day {days:g}")
    if moment.time() == time():
        return moment.date()
    return moment
