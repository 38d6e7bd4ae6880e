"""The `apply` command."""

from functools import partial
from typing import Any

import typer

import crudsync
from crudsync.cli import parameters as shared
from crudsync.cli.api_options import takes
from crudsync.cli.parameters import (
    require_db,
    require_sources,
)
from crudsync.cli.session import Session
from crudsync.options import ApplyOptions


@takes(ApplyOptions)
def apply(
    ctx: typer.Context,
    sources: shared.Sources = None,
    db: shared.Db = None,
    yes: shared.Yes = False,
    job: shared.Job = None,
    all: shared.All = False,
    json: shared.Json = False,
    **options: Any,
) -> None:
    """Apply change sheets to a database, in one transaction.

    Each row says ADD, EDIT, DELETE or UPSERT in its Action column. If any row
    fails, nothing is changed and every failure is listed.

    A SOURCE is a file (xlsx, xlsm, xlsb, xls, ods, CSV, TSV, Parquet, Avro),
    a folder, a quoted glob, or a URL such as az://, s3:// or sftp://.
    In it, {date:ddmmyyyy} stands for today. That and {run}, the run's number,
    also work in --archive, --rejects and --report.

    An option whose value ends in ... can be repeated.
    """
    session: Session = ctx.obj
    sources, db = require_sources(ctx, sources), require_db(db)
    session.run_transaction(partial(crudsync.apply, sources, db, **options), options["per_file"])
