"""Writes a CSV file that Excel and crudsync both read without an option."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path


def write_columns(
    path: Path, headers: Sequence[str], columns: Sequence[Sequence[object]], line_end: str
) -> None:
    """Writes UTF-8 with a byte-order mark, which Excel needs to recognise it."""
    # Where every cell is quoted, a cell of several lines cannot be taken for a stray quote.
    quote_all = any(map(_has_line_break, [headers, *columns]))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(
            file,
            lineterminator=line_end,
            quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
        )
        writer.writerow(headers)
        writer.writerows(zip(*columns))


def _has_line_break(cells: Iterable[object]) -> bool:
    text = "".join([cell for cell in cells if isinstance(cell, str)])
    return "\n" in text or "\r" in text
