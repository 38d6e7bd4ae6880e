"""What is measured, and the bar for each."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import files
import lists
import sqlalchemy as sa
import workloads
from bench import Bench
from databases import Database
from delay import SlowLink, slow_link
from race import Contender, Timing, command_line, python_api, race, script
from sql_script import sql_script
from table import Table, at_least, at_most, verdict
from workloads import Workload

FEW = 100
AUDITED = 2000
ROWS_PER_WORKBOOK = 20

_AUDIT_TRIGGER = (
    "IF OBJECT_ID('audit') IS NULL CREATE TABLE audit (id int)",
    f"""
    CREATE TRIGGER audited ON items AFTER INSERT, UPDATE, DELETE AS BEGIN
        INSERT INTO audit SELECT id FROM inserted UNION SELECT id FROM deleted;
        IF EXISTS (SELECT 1 FROM inserted WHERE quantity = {workloads.REFUSED_QUANTITY}) BEGIN
            RAISERROR('A quantity cannot be negative.', 16, 1);
            ROLLBACK TRANSACTION;
        END
    END
    """,
)


def main(bench: Bench, format: str) -> None:
    workload = replace(bench.main, format=format)
    timings = bench.race(workload, [*bench.apply(workload), *bench.peers(workload)])
    bench.show_race(f"{bench.settings.size:,} actions, {format}", timings, bar=2)


def few(bench: Bench) -> None:
    workload = workloads.few(FEW, 2 * bench.settings.size)
    timings = bench.race(workload, [*bench.apply(workload), bench.row_by_row(workload)])
    bench.show_race(f"{FEW} actions", timings, bar=1)


def tenfold(bench: Bench) -> None:
    baseline, size = bench.baseline, 10 * bench.settings.size
    workload = workloads.main(size)
    for timing in bench.race(workload, bench.apply(workload)):
        ratio, bar = at_most(timing.seconds / baseline[timing.name], "the baseline's time", 12)
        memory = verdict("under 1,500 MB", timing.megabytes < 1500)
        bench.show(f"{size:,} actions", timing, ratio, f"{bar}; {memory}")


def large_table(bench: Bench) -> None:
    existing, padded = 2 * bench.settings.size, 100 * bench.settings.size
    small, large = (
        bench.race(workload, bench.apply(workload)[:1])[0]
        for workload in (workloads.few(FEW, existing), workloads.few(FEW, existing, padded))
    )
    bench.show(f"{FEW} actions into {existing:,} rows", small)
    ratio = at_most(large.seconds / small.seconds, "the small table's time", 1.2)
    bench.show(f"{FEW} actions into {padded:,} rows", large, *ratio)


def _against_baseline(bench: Bench, case: str, bar: float | None, runs: list[Contender]) -> None:
    baseline = bench.baseline
    for timing in bench.race(bench.main, runs):
        ratio = at_most(timing.seconds / baseline[timing.name], "the baseline's time", bar)
        bench.show(case, timing, *ratio)


def dry_run(bench: Bench) -> None:
    runs = [replace(run, changes=False) for run in bench.apply(bench.main, dry_run=True)]
    _against_baseline(bench, "`--dry-run`", 1, runs)


def journal(bench: Bench) -> None:
    cli, without = bench.apply(bench.main)[0], bench.apply(bench.main, no_journal=True)[0]
    ours, bare = bench.race(bench.main, [cli, replace(without, name="crudsync --no-journal")])
    bench.show("the journal", bare)
    bench.show("the journal", ours, *at_most(ours.seconds / bare.seconds, "the time without", 1.25))


def json(bench: Bench) -> None:
    _against_baseline(bench, "`--json`", 1.5, bench.apply(bench.main, json=True)[:1])


def undo(bench: Bench) -> None:
    runs = [replace(r, prepare=bench.apply_main, changes=False) for r in bench.crudsync("undo", 1)]
    _against_baseline(bench, "`undo`", 1.5, runs)


def history(bench: Bench) -> None:
    cli, _ = bench.crudsync("history", 1)
    _, api = bench.crudsync("history", run=1)
    for case, runs in (("`history`", bench.crudsync("history")), ("`history 1`", [cli, api])):
        _against_baseline(bench, case, None, [replace(r, prepare=bench.apply_main) for r in runs])


@contextmanager
def _far_away(bench: Bench) -> Iterator[tuple[Bench, SlowLink]]:
    """The same bench, with 20 ms between it and its database."""
    url = sa.make_url(bench.database.url)
    with slow_link(url.host, url.port or 1433, round_trip_seconds=0.02) as link:
        far_url = url.set(host="127.0.0.1", port=link.port).render_as_string(hide_password=False)
        yield replace(bench, database=Database(bench.database.name, far_url)), link


def _round_trips(
    bench: Bench, link: SlowLink, workload: Workload, run: Contender
) -> tuple[Timing, float]:
    link.round_trips = 0
    [timing] = bench.race(workload, [run])
    return timing, link.round_trips / bench.settings.repeats


def delay(bench: Bench) -> None:
    if bench.database.name == "sqlite":
        return
    size = bench.settings.size
    with _far_away(bench) as (far, link):
        for actions in sorted({FEW, size // 10, size}):
            workload = workloads.main(actions)
            runs = [replace(far.apply(workload)[0], prepare=bench.apply(workload)[0].prepare)]
            for run in runs + ([far.row_by_row(workload)] if actions == FEW else []):
                timing, trips = _round_trips(bench, link, workload, run)
                bench.show(f"{actions:,} actions, 20 ms away", timing, f"{trips:,.0f} round trips")


def trigger(bench: Bench) -> None:
    """SQL Server's usual table: an identity, and a trigger that audits it and may roll back."""
    if bench.database.name != "mssql":
        return

    def prepare() -> None:
        bench.apply(workload)[0].prepare()
        with bench.database.engine.begin() as connection:
            for statement in _AUDIT_TRIGGER:
                connection.exec_driver_sql(statement)

    with _far_away(bench) as (far, link):
        for refused, most in ((0, 100), (10, 500)):
            workload = workloads.audited(AUDITED, refused)
            run = replace(far.apply(workload)[0], prepare=prepare)
            timing, trips = _round_trips(bench, link, workload, run)
            case = f"{AUDITED:,} actions under a trigger, {refused} refused, 20 ms away"
            bar = verdict(f"{most} or fewer", trips <= most)
            bench.show(case, timing, f"{trips:,.0f} round trips", bar)


def shape(bench: Bench, name: str) -> None:
    baseline, workload = bench.baseline, workloads.SHAPES[name](bench.settings.size)
    for timing in bench.race(workload, bench.apply(workload)):
        ratio = (timing.seconds / workload.cells) / (baseline[timing.name] / bench.main.cells)
        bench.show(name, timing, *at_most(ratio, "the baseline's time per cell", 3))


def export(bench: Bench) -> None:
    size, out = bench.settings.size, bench.scratch / "export.xlsx"
    where = f"id <= {size}"
    runs = bench.crudsync("export", "items", out=out, where=where)
    runs.append(bench.peer("pandas", "pandas_export", where, out))
    runs = [replace(run, changes=False, writes=(out, size)) for run in runs]
    bench.show_race(f"`export` of {size:,} rows", bench.race(bench.main, runs), bar=1)


def report(bench: Bench) -> None:
    """Neither report can be written on its own, so each is timed as what it adds to a run."""
    size, out = bench.settings.size, bench.scratch / "report.xlsx"
    pandas = partial(bench.peer, "pandas", "pandas_staging", bench.file(bench.main))
    plain = [*bench.apply(bench.main), pandas()]
    reporting = [
        replace(run, name=f"{run.name}, with a report", writes=(out, size))
        for run in (*bench.apply(bench.main, report=out), pandas(out))
    ]
    timings = bench.race(bench.main, plain + reporting)
    added = [
        Timing(a.name, b.seconds - a.seconds, b.megabytes, a.failure or b.failure)
        for a, b in zip(timings, timings[len(plain) :])
    ]
    bench.show_race(f"time added by a report of {size:,} rows", added, bar=1)


def folder(bench: Bench) -> None:
    count, cache = bench.settings.files, bench.settings.cache

    def timed(count: int, *, per_file: bool) -> list[Timing]:
        workload = workloads.new_rows(count * ROWS_PER_WORKBOOK)
        source = files.workbook_folder(workload, count, cache)
        options = {"per_file": True} if per_file else {}
        runs = bench.crudsync("apply", source, action="add", **options)
        return bench.race(workload, [*runs, bench.peer("pandas", "pandas_folder", source)])

    bench.show_race(f"{count} workbooks", timed(count, per_file=False), bar=2)
    many, fewer = timed(count, per_file=True), timed(count // 5, per_file=True)
    bench.show_race(f"{count} workbooks, `--per-file`", many, bar=None)
    bench.show(f"{count // 5} workbooks, `--per-file`", fewer[0])
    growth = at_most(many[0].megabytes / fewer[0].megabytes, f"the memory for {count // 5}", 1.1)
    bench.show(f"{count} workbooks, `--per-file`", many[0], *growth)


def help_screen(settings: argparse.Namespace, table: Table, scratch: Path) -> None:
    runs = [
        Contender("crudsync", command_line("--help"), warm_up=True),
        Contender("a bare typer program", script("bare_typer", "--help"), warm_up=True),
    ]
    ours, bare = race(runs, 5 * settings.repeats, None)
    table.add("", "`--help`", ours, *at_most(ours.seconds / bare.seconds, "typer's time", 1.5))
    table.add("", "`--help`", bare)


def merge(settings: argparse.Namespace, table: Table, scratch: Path) -> None:
    workload, out = workloads.new_rows(settings.size), scratch / "merged.xlsx"
    source = files.workbook_folder(workload, 10, settings.cache)
    commands = {
        "crudsync": command_line("merge", source, out=out),
        "crudsync, Python API": python_api("merge", source, out=out),
        "pandas": script("pandas_merge", source, out),
    }
    rows = settings.size // 10 * 10
    runs = [Contender(name, command, writes=(out, rows)) for name, command in commands.items()]
    *ours, pandas = race(runs, settings.repeats, None)
    case = f"`merge` of {rows:,} rows in 10 workbooks"
    for timing in ours:
        ratio = at_least(pandas.seconds / timing.seconds, "as fast as pandas", None)
        table.add("", case, timing, *ratio)
    table.add("", case, pandas)


WITHOUT_DATABASE = {"help": help_screen, "merge": merge}
ON_EACH_DATABASE: dict[str, Callable[[Bench], None]] = {
    "xlsx": partial(main, format="xlsx"),
    "csv": partial(main, format="csv"),
    "dry-run": dry_run,
    "journal": journal,
    "json": json,
    "undo": undo,
    "history": history,
    "export": export,
    "report": report,
    "script": sql_script,
    "few": few,
    "delay": delay,
    "trigger": trigger,
    "folder": folder,
    **{name: partial(shape, name=name) for name in workloads.SHAPES},
    "large-table": large_table,
    "tenfold": tenfold,
    "sync-csv": partial(lists.from_file, format="csv"),
    "sync-xlsx": partial(lists.from_file, format="xlsx"),
    "sync-from": lists.from_database,
}
