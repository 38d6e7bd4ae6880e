"""Dates whose day and month Excel has swapped.

Where the month comes first, Excel reads 03/04/2027 from a day-first file as 4 March. It can make
nothing of 13/04/2027, and leaves that as text. So the column is half dates and half text.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime

from crudsync.errors import InputError
from crudsync.model.masking import MASK
from crudsync.model.sheets import Cell, column_letters, is_blank
from crudsync.sources.layout.body import SAMPLE_ROWS, Body

_MONTHS = 12
_TEXT_DATE = re.compile(r" *(\d\d?)([-/.]) ?(\d\d?)\2 ?(?:\d{4}|\d\d)(?!\S)", re.ASCII)


def refuse_swapped(body: Body, positions: Sequence[int], label: str) -> None:
    """Refuses a column whose dates all have a day up to 12, while its texts all have a larger."""
    for position in positions:
        cells = body.columns[position]
        if not _may_be_swapped(cells[:SAMPLE_ROWS]):
            continue
        dates = _swappable_dates(cells)
        changed = [cell for cell in dates if cell.day != cell.month]
        texts = [_TEXT_DATE.match(cell) for cell in cells if changed and isinstance(cell, str)]
        matches = [match for match in texts if match]
        if not matches or any(max(int(each[1]), int(each[3])) <= _MONTHS for each in matches):
            continue
        real, text = changed[0], matches[0].string
        real_at, text_at = (
            f"{column_letters(position)}{body.rows[cells.index(cell)]}" for cell in (real, text)
        )
        order = "dmy" if int(matches[0][1]) > _MONTHS else "mdy"
        now, mended = f"{real:%Y-%m-%d}", _swapped(real)[:10]
        if body.is_masked(position):
            now = mended = MASK
        raise InputError(
            f"In {label}, Excel seems to have swapped day and month: {real_at} is the date {now}"
            f" and no date in its column has a day over 12, while {text_at} is the text"
            f" {body.quoted(position, text)}.",
            f"--dates swapped reads {real_at} as {mended}."
            f" --dates {order} takes the dates as they are.",
        )


def swap_back(body: Body, positions: Sequence[int], label: str) -> list[str]:
    """For --dates swapped. Returns notes.

    The dates become ISO text, so that a report or a merged file can never be swapped again.
    """
    swapped, kept = [], []
    for position in positions:
        cells = body.columns[position]
        name = body.names[position] or f"column {column_letters(position)}"
        if _swappable_dates(cells):
            body.columns[position] = [_swapped(c) if isinstance(c, date) else c for c in cells]
            swapped.append(name)
        elif not {date, datetime}.isdisjoint(map(type, cells)):
            kept.append(name)
    notes = []
    if swapped:
        notes.append(f"Day and month were swapped back in {', '.join(swapped)} of {label}.")
    if kept:
        notes.append(f"Not swapped, as a date has a day over 12: {', '.join(kept)} of {label}.")
    return notes


def _may_be_swapped(sample: Sequence[Cell]) -> bool:
    """Most columns show in their first cells that there is no need to read the rest."""
    types = set(map(type, sample))
    if date in types or datetime in types:
        return all(cell.day <= _MONTHS for cell in sample if isinstance(cell, date))
    if str in types and any(_TEXT_DATE.match(cell) for cell in sample if type(cell) is str):
        return True
    return all(map(is_blank, sample))


def _swappable_dates(cells: Sequence[Cell]) -> list[date]:
    """A column's date cells, or none if any has a day that could not be a month."""
    dates = [cell for cell in cells if isinstance(cell, date)]
    return dates if all(cell.day <= _MONTHS for cell in dates) else []


def _swapped(cell: date) -> str:
    return str(cell.replace(month=cell.day, day=cell.month))
