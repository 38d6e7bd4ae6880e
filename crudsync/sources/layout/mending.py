"""--trim and --value, and the other options that say what a sheet's cells mean.

They act after reading, so a report has the sender's own cells. It records the options with them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from crudsync.convert.cells import ERROR_TEXTS
from crudsync.convert.invisible import trim
from crudsync.errors import InputError
from crudsync.model.sheets import BadCell, Cell, Sheet, is_blank
from crudsync.options import Options, checked
from crudsync.sources.layout.header import is_header_for, shown_text

_DEFAULTS = Options()
_CELL_OPTIONS = ("dates", "decimal", "null_word", "trim", "value")


def cell_options(options: Options) -> dict[str, Any]:
    """What a sheet's `read_with` is to have."""
    values = {name: getattr(options, name) for name in _CELL_OPTIONS}
    if options.dates == "swapped":  # Those cells are mended as they are read.
        del values["dates"]
    return {name: value for name, value in values.items() if value != getattr(_DEFAULTS, name)}


def options_for(sheet: Sheet, options: Options) -> Options:
    """The options to read a sheet's cells by: those given, and else those that a report records."""
    names = (sheet.read_with.keys() & _CELL_OPTIONS) - cell_options(options).keys()
    if not names:
        return options
    recorded = checked({name: sheet.read_with[name] for name in names})
    return replace(options, **{name: getattr(recorded, name) for name in names})


def mended(sheet: Sheet, options: Options) -> Sheet:
    """The sheet with its cells trimmed and replaced, as the options say."""
    options = options_for(sheet, options)
    if not (options.trim or options.value):
        return sheet
    columns = []
    for header, cells in zip(sheet.headers, sheet.cells):
        if options.trim:
            cells = [trim(cell) if type(cell) is str else cell for cell in cells]
        replacements: dict[str, str] = {}
        for name, pairs in options.value.items():
            if is_header_for(header, name, options):
                replacements.update(pairs)
        columns.append(_replaced(cells, replacements) if replacements else cells)
    return replace(sheet, cells=columns)


def require_named_columns(sheets: Sequence[Sheet], options: Options) -> None:
    """Refuses a --value or --fill-down for a column that none of a run's sheets has."""
    headers = [header for sheet in sheets for header in sheet.headers]
    action_headers = [sheet.action_header for sheet in sheets if sheet.action_header]
    for option, names, among in (
        ("--value", options.value, headers),
        ("--fill-down", options.fill_down, headers + action_headers),
    ):
        for name in names:
            if sheets and not any(is_header_for(header, name, options) for header in among):
                raise InputError(
                    f"No sheet has a column {name}, which {option} names.",
                    f"The headers of {sheets[0].label} are: {', '.join(sheets[0].headers)}.",
                )


def _replaced(cells: Sequence[Cell], replacements: Mapping[str, str]) -> list[Cell]:
    found = map(replacements.get, map(_as_typed, cells))  # type: ignore[arg-type]
    return [cell if new is None else new for cell, new in zip(cells, found)]


def _as_typed(cell: Cell) -> str | None:
    """The FROM that matches a cell. Nothing matches a merged cell, or a formula with no result."""
    if is_blank(cell):
        return ""
    if isinstance(cell, BadCell) and cell.shown not in ERROR_TEXTS:
        return None
    return str(cell).upper() if isinstance(cell, bool) else shown_text(cell)
