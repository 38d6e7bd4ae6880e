"""The `export` command."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from crudsync.api.arguments import public
from crudsync.api.list_job import list_reading
from crudsync.changes.headers import position_of, require_columns
from crudsync.databases import Database, connect
from crudsync.databases.catalog import Catalog
from crudsync.errors import InputError
from crudsync.model.masking import Masks
from crudsync.model.results import Progress, Written, no_progress
from crudsync.model.schema import Table
from crudsync.model.sheets import ExportTable, Source
from crudsync.options import Names, Options, StrPath, as_names
from crudsync.roundtrip.export import write_export
from crudsync.roundtrip.export_list import WRITERS, write_list
from crudsync.roundtrip.export_tables import Selection, read_table
from crudsync.roundtrip.pending_edits import require_no_pending_edits
from crudsync.workbooks.output_file import check_target, make_folder, replacing

_NOT_IN_FILE_NAMES = set('/\\:*?"<>|\0')


@public
def export(
    tables: Names,
    db: Database,
    out: StrPath,
    *,
    where: str | None = None,
    columns: Names = (),
    empty: bool = False,
    key: Names = (),
    names: bool = False,
    format: str | None = None,
    mask: Names = (),
    unmask: Names = (),
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Written:
    """Writes tables to a workbook, to be edited and sent back, or as lists in CSV or Parquet.

    With `format`, `out` may be a folder, which gets a file for each table. `where` is SQL, without
    the word WHERE.
    """
    with connect(db) as backend, backend.transaction(write=False):
        catalog = Catalog(backend, Masks(as_names(mask), as_names(unmask)))
        catalog.require_masks_match()
        found = _find_tables(catalog, as_names(tables), as_names(columns))
        database = backend.address.database or ""
        paths = _targets(out, format, found, [Source(database, database, bytes)])
        is_workbook = paths[0].suffix.lower() == ".xlsx"
        if not overwrite:
            require_no_pending_edits(paths[0], catalog)
        selection = Selection(
            as_names(columns),
            as_names(key),
            "1 = 0" if empty else where,
            names,
            for_workbook=is_workbook,
        )
        identity = catalog.identity
        read, notes = [], []
        for table in found:
            progress(f"Reading {table.label}", 0, None)
            rows, table_notes = read_table(catalog, table, selection)
            read.append(rows)
            notes += table_notes
    if is_workbook:
        notes += write_export(paths[0], read, progress, identity)
    else:
        notes += _write_lists(dict(zip(paths, read)), progress)
    return Written(Path(out), {table.name: len(table.rows) for table in read}, notes)


def _find_tables(catalog: Catalog, names: Sequence[str], columns: Sequence[str]) -> list[Table]:
    tables = list(dict.fromkeys(map(catalog.require, names)))
    if not tables:
        raise InputError("No table was named.")
    for name in columns:
        if all(position_of(name, table) is None for table in tables):
            require_columns([name], tables[0], "--columns")
    return tables


def _targets(
    out: StrPath, format: str | None, tables: Sequence[Table], inputs: Sequence[Source]
) -> list[Path]:
    """One workbook for all the tables, or a list for each."""
    suffixes = [".xlsx", *WRITERS]
    if format is not None and f".{format}" not in WRITERS:
        raise InputError(f"--format takes csv or parquet, not {format!r}.")
    if format and Path(out).suffix.lower() not in suffixes:
        return _files_in_folder(out, f".{format}", tables, inputs)
    in_folder = "For a file for each table, give --out a folder, with --format csv or parquet."
    if Path(out).is_dir():
        raise InputError(f"{out} is not a file.", in_folder)
    path = check_target(out, inputs, [f".{format}"] if format else suffixes)
    if len(tables) > 1 and path.suffix.lower() in WRITERS:
        raise InputError(f"{path} can hold only one table.", in_folder)
    return [path]


def _files_in_folder(
    out: StrPath, suffix: str, tables: Sequence[Table], inputs: Sequence[Source]
) -> list[Path]:
    """Each file is named after its table, which is how `sync` and `diff` know it."""
    labels = [table.label.casefold() for table in tables]
    for table, label in zip(tables, labels):
        if _NOT_IN_FILE_NAMES.intersection(label) or label[0] == "." or labels.count(label) > 1:
            raise InputError(
                f"A file in {out} cannot be named after {table.label}.",
                f"Export that table by itself, with --out NAME{suffix}.",
            )
    folder = make_folder(out)
    return [check_target(folder / f"{table.label}{suffix}", inputs, [suffix]) for table in tables]


def _write_lists(tables: Mapping[Path, ExportTable], progress: Progress) -> list[str]:
    """No file is replaced unless all of them can be written."""
    notes = []
    with ExitStack() as drafts:
        for done, (path, table) in enumerate(tables.items()):
            progress(f"Writing {path.name}", done, len(tables))
            draft = drafts.enter_context(replacing(path))
            notes += write_list(draft, path.name, table, list_reading(Options()))
    return notes
