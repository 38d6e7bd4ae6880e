"""Converts a column of cells, or a single value."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import compress, filterfalse, repeat
from operator import is_
from types import NoneType
from typing import Any
from uuid import UUID

from crudsync.convert import numbers, texts, times
from crudsync.convert.bulk import in_bulk
from crudsync.convert.cells import UnfitError, is_error_text
from crudsync.convert.conventions import Conventions
from crudsync.model.results import Problem
from crudsync.model.sheets import BadCell, Cell, is_blank
from crudsync.model.values import BLANK, Gap, Kind, Value, ValueType
from crudsync.options import Options

type Converted = Value | Gap | Problem

CONVERTERS: dict[Kind, Callable[[Cell, ValueType, Conventions], Value]] = {
    Kind.INTEGER: numbers.to_integer,
    Kind.DECIMAL: numbers.to_decimal,
    Kind.FLOAT: numbers.to_float,
    Kind.BOOLEAN: numbers.to_boolean,
    Kind.DATE: times.to_date,
    Kind.TIME: times.to_time,
    Kind.TIMESTAMP: times.to_timestamp,
    Kind.INTERVAL: times.to_interval,
    Kind.TEXT: texts.to_text,
    Kind.UUID: texts.to_uuid,
    Kind.JSON: texts.to_json,
    Kind.XML: texts.to_xml,
    Kind.ENUM: texts.to_enum,
    Kind.BINARY: texts.to_binary,
    Kind.OTHER: texts.to_other,
    Kind.ANY: texts.to_any,
}
_BATCH = 4096
"""Cells are converted this many at a time, so an odd cell slows only its own batch."""


def convert(
    cells: Sequence[Cell], type: ValueType, conventions: Conventions
) -> tuple[Sequence[Value | Gap], dict[int, Problem]]:
    """A value for each cell, and the problems by index. A blank or bad cell gives BLANK."""
    column = _ColumnConverter(type, conventions)
    values: list[Any] = []
    for start in range(0, len(cells), _BATCH):
        values += column.convert(cells[start : start + _BATCH])
    if not column.failed:
        return values, {}
    problems = {index: value for index, value in enumerate(values) if isinstance(value, Problem)}
    return [BLANK if isinstance(value, Problem) else value for value in values], problems


def convert_cell(cell: Cell, target: ValueType, conventions: Conventions) -> Converted:
    """Convert one cell. This defines what a cell means: `convert` is a faster way to the same."""
    if is_blank(cell):
        return BLANK
    if isinstance(cell, BadCell):
        return Problem(cell.reason, cell.hint)
    if conventions.is_null(cell):
        return None
    try:
        if is_error_text(cell, conventions.origin):
            raise UnfitError("is a spreadsheet's error, not a value", "Correct the formula.")
        return CONVERTERS[target.kind](cell, target, conventions)
    except UnfitError as unfit:
        return unfit.about(cell)


class _ColumnConverter:
    """Converts one column batch by batch, through `in_bulk` wherever it can."""

    def __init__(self, target: ValueType, conventions: Conventions) -> None:
        self.failed = False
        self._target = target
        self._conventions = conventions
        self._empty_texts: dict[str, Converted] = dict.fromkeys(conventions.null_words)
        self._empty_texts[""] = BLANK
        # Only texts are cached: True equals 1, and noon in London equals one in Paris.
        self._cache = dict(self._empty_texts)
        self._mostly_distinct = False

    def convert(self, cells: Sequence[Cell]) -> Sequence[Converted]:
        """Group the cells by Python type, convert each group, and restore their order."""
        types = list(map(type, cells))
        distinct = set(types)
        if len(distinct) == 1:
            return self._convert_one_type(cells)
        values_by_type: dict[type, Iterator[Converted]] = {NoneType: repeat(BLANK)}
        for cell_type in distinct - {NoneType}:
            group = list(compress(cells, map(is_, types, repeat(cell_type))))
            values_by_type[cell_type] = iter(self._convert_one_type(group))
        # For each cell, the next value of its type. These maps loop in C.
        return list(map(next, map(values_by_type.__getitem__, types)))

    def _convert_one_type(self, cells: Sequence[Any]) -> Sequence[Converted]:
        if cells[0] is None:
            return [BLANK] * len(cells)
        if isinstance(cells[0], str):
            return self._convert_texts(cells)
        return in_bulk(cells, self._target, self._conventions) or self._one_by_one(cells)

    def _convert_texts(self, cells: Sequence[str]) -> Sequence[Converted]:
        """Convert each distinct text once, unless so few recur that the cache would not pay."""
        if self._mostly_distinct:
            values = self._texts_in_bulk(cells)
            if values:
                return values
        new = list(set(cells).difference(self._cache))
        self._mostly_distinct = 2 * len(new) > len(cells)
        self._cache.update(zip(new, self._texts_in_bulk(new) or self._one_by_one(new)))
        return list(map(self._cache.__getitem__, cells))

    def _texts_in_bulk(self, cells: Sequence[str]) -> Sequence[Converted] | None:
        """`in_bulk`, for texts that may include empty ones and null words."""
        empty = self._empty_texts
        filled = list(filterfalse(empty.__contains__, cells))
        if not filled:
            return None
        values = in_bulk(filled, self._target, self._conventions)
        if values is None or len(values) == len(cells):
            return values
        if values is filled:  # Each text is its own value.
            return list(map(empty.get, cells, cells))
        rest = iter(values)
        return [empty[cell] if cell in empty else next(rest) for cell in cells]

    def _one_by_one(self, cells: Sequence[Cell]) -> list[Converted]:
        values = [convert_cell(cell, self._target, self._conventions) for cell in cells]
        if Problem in map(type, values):
            self.failed = True
        return values


def literal(value: object, type: ValueType, options: Options) -> Value | Problem:
    """Convert one value from --set or a column's default, where no sheet's conventions apply."""
    cell: Any = str(value) if isinstance(value, UUID) else value
    if not isinstance(cell, int | float | str | bytes | Decimal | date | time | timedelta | None):
        return UnfitError("is not a value that a column can hold").about(cell)
    if cell is None or (isinstance(cell, str) and cell in options.null_words):
        return None
    try:
        return CONVERTERS[type.kind](cell, type, Conventions(round=options.round))
    except UnfitError as unfit:
        if unfit.hint and ("--dates" in unfit.hint or "--decimal" in unfit.hint):
            unfit.hint = "Write dates like 2027-01-04, and numbers like 1250.5."
        return unfit.about(cell)
