"""Measures the journal: its size, and the time that one row's history takes. Prints Markdown.

It starts PostgreSQL and MariaDB itself. Times are medians, of the whole process.
"""

import argparse
import random
import statistics
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import databases
import sqlalchemy as sa
from databases import Database
from race import command_line, run
from table import verdict

import crudsync

EDITS, WIDTH = 10_000, 50
RUNS = 10
SECONDS = 2


def apply(database: Database, path: Path, rows: Iterable[Sequence[object]], **options: str) -> None:
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    if not crudsync.apply(path, database.url, **options).ok:
        raise SystemExit(f"{path.name} failed.")


def show(database: Database, case: str, figure: str, bar: str = "") -> None:
    print(f"| {database.name} | {case} | {figure} | {bar} |", flush=True)


def size(database: Database, folder: Path, settings: argparse.Namespace) -> bool:
    """Each row changes one cell, in a column that is drawn for it."""
    draw = random.Random(1)
    names = [f"c{number}" for number in range(1, WIDTH)]
    columns = ", ".join(f"{name} varchar(20)" for name in names)
    database.execute(f"CREATE TABLE wide (id integer PRIMARY KEY, {columns})")
    rows = [[n, *(f"v{draw.getrandbits(28):07x}" for _ in names)] for n in range(EDITS)]
    apply(database, folder / "wide.csv", [["id", *names], *rows], action="add", no_journal=True)
    for row in rows:
        row[draw.randrange(1, WIDTH)] = "changed"
    apply(database, folder / "wide.csv", [["id", *names], *rows], action="edit")
    total = 0
    with database.engine.connect() as connection:
        for table in filter(lambda name: name.startswith("crudsync_"), database.tables()):
            for row in connection.execute(sa.text(f"SELECT * FROM {table}")):
                total += sum(len(str(cell).encode()) for cell in row if cell is not None)
    show(database, f"{EDITS:,} one-cell edits, {WIDTH} columns", f"{total:,} bytes")
    return True


def history(database: Database, folder: Path, settings: argparse.Namespace) -> bool:
    """Every run changes every row, in an order of its own, and every second one goes by --key."""
    draw = random.Random(1)
    ids = list(range(1, settings.changes // RUNS + 1))
    database.execute(
        "CREATE TABLE people (id integer PRIMARY KEY, email varchar(40) UNIQUE, name varchar(40),"
        " city varchar(40), visits integer, balance decimal(10, 2), since date, note varchar(80))"
    )
    path = folder / "people.csv"
    header = ["id", "email", "name", "city", "visits", "balance", "since", "note"]
    rows = (
        [n, f"p{n}@example.com", f"Person {n}", "Leeds", 0, n, "2027-01-04", "new"] for n in ids
    )
    apply(database, path, [header, *rows], action="add")
    for number in range(1, RUNS):
        draw.shuffle(ids)
        key, spelled = ("email", "p{}@example.com") if number % 2 else ("id", "{}")
        rows = ([spelled.format(n), number, draw.randrange(10**6) / 100] for n in ids)
        apply(database, path, [[key, "visits", "balance"], *rows], action="edit", key=key)
    met = True
    for row in ("id=3", "email=p3@example.com"):
        if len(crudsync.history(database.url, table="people", row=row).rows) != RUNS:
            raise SystemExit(f"The history of {row} is wrong.")
        command = command_line("history", db=database.url, table="people", row=row)
        seconds = statistics.median(run(command)[0] for _ in range(settings.repeats))
        case = f"history --row {row}, {settings.changes:,} changes"
        show(database, case, f"{seconds:.2f} s", verdict(f"under {SECONDS} s", seconds < SECONDS))
        met &= seconds < SECONDS
    return met


CASES = {"size": size, "history": history}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [name for name in databases.NAMES if name != "mssql"]
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--databases", nargs="+", choices=names, default=names)
    parser.add_argument("--changes", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    settings = parser.parse_args()
    print("| database | case | figure | bar |\n| --- | --- | ---: | --- |")
    met = []
    for name in settings.databases:
        with (
            tempfile.TemporaryDirectory(prefix="crudsync-benchmarks-") as temporary,
            databases.started(name, Path(temporary), "") as database,
        ):
            for case in settings.cases:
                database.drop_tables()
                met.append(CASES[case](database, Path(temporary), settings))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
