"""Times crudsync and its peers as whole processes, and prints a Markdown table.

Needs Linux or macOS, `pip install -e ".[bench]"`, and the PostgreSQL and MariaDB servers, which it
starts itself. Every run starts from the same table, and must leave the table that applying the rows
one at a time would. Times are medians.
"""

import argparse
import compileall
import os
import platform
import sqlite3
import sys
import sysconfig
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import databases
from bench import Bench
from cases import ON_EACH_DATABASE, WITHOUT_DATABASE
from table import Table
from workloads import SHAPES

import crudsync

CASES = [*WITHOUT_DATABASE, *ON_EACH_DATABASE]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    names = [*CASES, "shapes"]
    add("--cases", nargs="+", choices=names, default=CASES, metavar="CASE", help=", ".join(names))
    add("--databases", nargs="+", choices=databases.NAMES, help="default: all; mssql with --mssql")
    add("--mssql", metavar="URL", help="an empty SQL Server database, as mssql://...")
    add("--size", type=int, default=100_000, help="actions in the main workload; others scale too")
    add("--files", type=int, default=500, help="workbooks in the folder case")
    add(
        "--reladiff", default="reladiff", metavar="PROGRAM", help="for sync-from; needs Python 3.13"
    )
    add("--repeats", type=int, default=3)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "crudsync-benchmarks"
    add("--cache", type=Path, default=cache, help="where the workloads' files are kept")
    settings = parser.parse_args()
    if "shapes" in settings.cases:
        settings.cases += SHAPES
    settings.databases = settings.databases or [
        name for name in databases.NAMES if name != "mssql" or settings.mssql
    ]
    if "mssql" in settings.databases and not settings.mssql:
        parser.error("mssql needs --mssql URL")
    if settings.size < 100 or settings.files < 5 or settings.repeats < 1:
        parser.error("the least is --size 100 --files 5 --repeats 1")
    return settings


def main() -> int:
    settings = arguments()
    # Without bytecode, imports would distort every ratio.
    for folder in (Path(crudsync.__file__).parent, sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)
    installed = filter(find_spec, ("pandas", "dlt", "openpyxl"))  # Only some cases need dlt.
    packages = ", ".join(f"{name} {version(name)}" for name in installed)
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {packages}. "
        f"Median of {settings.repeats}.\n"
    )
    table = Table()
    with tempfile.TemporaryDirectory(prefix="crudsync-benchmarks-") as temporary:
        for name, case in WITHOUT_DATABASE.items():
            if name in settings.cases:
                case(settings, table, Path(temporary))
        chosen = [case for name, case in ON_EACH_DATABASE.items() if name in settings.cases]
        for name in settings.databases if chosen else ():
            scratch = Path(temporary, name)
            scratch.mkdir()
            with databases.started(name, scratch, settings.mssql) as database:
                bench = Bench(settings, table, scratch, database)
                for case in chosen:
                    case(bench)
    return 1 if table.failures else 0


if __name__ == "__main__":
    sys.exit(main())
