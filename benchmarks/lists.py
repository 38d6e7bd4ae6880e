"""The cases for `sync` and `diff`: a list of ten times --size rows, of which 1% differ."""

import shutil
from dataclasses import replace
from functools import cache

import files
import sqlalchemy as sa
import workloads
from bench import Bench
from databases import Database
from race import Contender, script
from table import verdict
from workloads import Changes, Workload

_MOST_MEGABYTES = 1000


@cache
def _workload(size: int) -> Workload:
    return workloads.few(size // 100, size)


def from_file(bench: Bench, format: str) -> None:
    if bench.database.name == "mssql":
        return
    size = 10 * bench.settings.size
    workload = replace(_workload(size), format=format)
    file = files.list_file(workload, bench.settings.cache)
    runs = [
        bench.crudsync("sync", file, missing="delete")[0],
        bench.peer("pandas", "pandas_sync", file),
    ]
    ours, pandas = bench.race(workload, runs)
    case = f"`sync` of {size:,} rows, {format}"
    bench.show_race(case, [ours, pandas], bar=2)
    bench.show(
        case, ours, "", verdict(f"under {_MOST_MEGABYTES:,} MB", ours.megabytes < _MOST_MEGABYTES)
    )


def from_database(bench: Bench) -> None:
    """The source is a second database on the same server. reladiff only compares."""
    if bench.database.name not in ("postgresql", "mariadb"):
        return
    size = 10 * bench.settings.size
    workload = _workload(size)
    source = _source(bench.database, workload)
    arguments = "items", "--from", source.url
    runs = [replace(bench.crudsync("sync", *arguments, missing="delete")[0], name="crudsync sync")]
    if bench.database.name == "postgresql":
        diff = bench.crudsync("diff", *arguments)[0]
        runs.append(replace(diff, name="crudsync diff", changes=False, exit_code=5))
        runs.append(_reladiff(bench, source, workload.sheets[0]))
    else:
        runs.append(_pt_table_sync(bench.database, source))
    bench.show_race(f"`--from`, {size:,} rows", bench.race(workload, runs), bar=2)


def _source(target: Database, workload: Workload) -> Database:
    [changes] = workload.sheets
    target.execute("CREATE DATABASE source")
    source = Database(target.name, str(sa.make_url(target.url).set(database="source")))
    source.load(Workload("source", [Changes(changes.table, list(changes.applied()), [])]))
    source.reset()
    return source


def _reladiff(bench: Bench, source: Database, changes: Changes) -> Contender:
    columns = [f"--columns={name}" for name in changes.table.columns.keys()[1:]]
    tables = source.url, "items", bench.database.url, "items"
    command = [_program(bench.settings.reladiff), *tables, "--key-columns=id", *columns, "-j2"]
    command.append("--stats")  # Printing each row would slow it, and `diff` shows only a few.
    found = f"\n{sum(row[0] == 'EDIT' for row in changes.rows)} rows updated"
    return Contender("reladiff", script("prints", found, *command), changes=False)


def _pt_table_sync(target: Database, source: Database) -> Contender:
    def address(database: Database) -> str:
        url = sa.make_url(database.url)
        return f"h={url.host},P={url.port},u={url.username},D={url.database},t=items,A=utf8mb4"

    command = [_program("pt-table-sync"), "--no-version-check", "--execute"]
    # It exits with 2 if it has found differences.
    return Contender("pt-table-sync", [*command, address(source), address(target)], exit_code=2)


def _program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise SystemExit(f"The case sync-from needs {name}.")
    return path
