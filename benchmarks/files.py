"""Workloads as files. They are kept between runs, since a million rows take minutes to write."""

import csv
import hashlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import xlsxwriter
from workloads import Changes, Formula, Row, Workload

Sheets = dict[str, Sequence[Row]]

_SOURCES = b"".join(Path(__file__).with_name(n).read_bytes() for n in ("files.py", "workloads.py"))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]


def change_file(workload: Workload, cache: Path) -> Path:
    """A file named after its first table, as a format without sheets needs."""
    name = f"items.{workload.format}"

    def build(folder: Path) -> None:
        sheets = {s.table.name: _with_header(s, s.rows) for s in workload.sheets if s.rows}
        _WRITERS[workload.format](folder / name, sheets)

    return _cached(cache / _VERSION / f"{workload.name}-{workload.format}", build) / name


def list_file(workload: Workload, cache: Path) -> Path:
    """The complete list of the rows that the workload leaves, without an action column."""
    [changes] = workload.sheets
    name = f"items.{workload.format}"

    def build(folder: Path) -> None:
        rows = [tuple(changes.table.columns.keys()), *changes.applied()]
        _WRITERS[workload.format](folder / name, {"items": rows})

    return _cached(cache / _VERSION / f"{workload.name}-list-{workload.format}", build) / name


def workbook_folder(workload: Workload, count: int, cache: Path) -> Path:
    """The rows shared out among workbooks that have no action column."""
    [changes] = workload.sheets
    each = len(changes.rows) // count

    def build(folder: Path) -> None:
        for number in range(count):
            rows = _with_header(changes, changes.rows[number * each :][:each])
            _xlsx(folder / f"shop-{number}.xlsx", {"items": [row[1:] for row in rows]})

    return _cached(cache / _VERSION / f"{workload.name}-in-{count}", build)


def _cached(folder: Path, build: Callable[[Path], None]) -> Path:
    if not folder.exists():
        unfinished = folder.with_suffix(".part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        build(unfinished)
        unfinished.rename(folder)
    return folder


def _with_header(changes: Changes, rows: Sequence[Row]) -> list[Row]:
    return [("Action", *changes.table.columns.keys()), *rows]


def _xlsx(path: Path, sheets: Sheets) -> None:
    """As Excel saves one, and openpyxl cannot: with shared strings and formulas' results."""
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        book.calc_on_load = False
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.add_write_handler(
                Formula, lambda s, row, at, f, *_: s.write_formula(row, at, f.text, None, f.result)
            )
            for line, row in enumerate(rows):
                sheet.write_row(line, 0, row)


def _csv(path: Path, sheets: Sheets) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(sheets["items"])


def _parquet(path: Path, sheets: Sheets) -> None:
    columns = {name: cells for name, *cells in zip(*sheets["items"])}
    pyarrow.parquet.write_table(pa.table(columns), path)


_WRITERS = {"xlsx": _xlsx, "csv": _csv, "parquet": _parquet}
