"""The commands that only write a file: `export` and `merge`."""

from typing import Annotated, Any

import typer

import crudsync
from crudsync.cli import parameters as shared
from crudsync.cli.api_options import takes
from crudsync.cli.parameters import (
    Panel,
    Text,
    Texts,
    argument,
    option,
    require_db,
    require_out,
    require_sources,
)
from crudsync.cli.session import Session
from crudsync.options import MergeOptions
from crudsync.output import json as json_output
from crudsync.output import records


def export(
    ctx: typer.Context,
    tables: Annotated[list[str], argument("TABLE")],
    db: shared.Db = None,
    out: Annotated[
        Text, option(Panel.EVERYDAY, "The xlsx, CSV or Parquet to write.", "FILE")
    ] = None,
    where: Annotated[
        Text, option(Panel.EVERYDAY, "Only the rows that meet this SQL condition.", "CONDITION")
    ] = None,
    columns: Annotated[
        Texts, option(Panel.EVERYDAY, "Only these columns, and the key.", "A,B...")
    ] = None,
    empty: Annotated[bool, option(Panel.EVERYDAY, "Headers only: a form for new rows.")] = False,
    key: shared.Key = None,
    names: Annotated[
        bool, option(Panel.EVERYDAY, "Write parents' names in place of foreign keys.")
    ] = False,
    format: Annotated[
        Text,
        option(Panel.EVERYDAY, "Make --out a folder, with a file for each table.", "csv|parquet"),
    ] = None,
    all: shared.All = False,
    json: shared.Json = False,
    overwrite: shared.Overwrite = False,
    mask: shared.Mask = None,
    unmask: shared.Unmask = None,
) -> None:
    """Write tables to a workbook to edit, or to CSV or Parquet.

    A workbook remembers the exported values, so apply writes only the cells
    that were edited, and fails a row that has since changed in the database.

    CSV and Parquet are complete lists for sync and diff. The same data gives
    the same bytes, so they can be kept in git.
    """
    session: Session = ctx.obj
    chosen = [name.strip() for listed in columns or () for name in listed.split(",")]
    with session.working() as progress:
        written = crudsync.export(
            tables,
            require_db(db),
            require_out(out),
            where=where,
            columns=chosen,
            empty=empty,
            key=key or (),
            names=names,
            format=format,
            mask=mask or (),
            unmask=unmask or (),
            overwrite=overwrite,
            progress=progress,
        )
    if json:
        session.print_json(json_output.of_written(written))
    else:
        records.show_written(session.screen, written, "table", all)


@takes(MergeOptions)
def merge(
    ctx: typer.Context,
    sources: shared.Sources = None,
    out: Annotated[
        Text, option(Panel.EVERYDAY, "The xlsx, CSV or Parquet to write.", "FILE")
    ] = None,
    job: shared.Job = None,
    all: shared.All = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Stack many sheets into one xlsx, CSV or Parquet file.

    Lines columns up by header, keeps cell types, and adds #File and #Row.

    A SOURCE is a file, a folder, a quoted glob or a URL, as for apply.
    An option whose value ends in ... can be repeated.
    """
    session: Session = ctx.obj
    sources, out = require_sources(ctx, sources), require_out(out)
    with session.working() as progress:
        written = crudsync.merge(sources, out, **options, progress=progress)
    if json:
        session.print_json(json_output.of_written(written))
    else:
        records.show_written(session.screen, written, "file", all)
