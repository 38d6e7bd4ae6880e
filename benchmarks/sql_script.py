"""The case for --script: writing the two scripts, and the database's own client running them."""

from dataclasses import replace
from functools import partial

from bench import Bench
from race import Contender, run
from sql_clients import command
from table import verdict

MOST_SECONDS = 60


def sql_script(bench: Bench) -> None:
    """SQL Server is left out, as the suite has no sqlcmd."""
    if bench.database.name == "mssql":
        return
    workload = replace(bench.main, format="csv")
    path = bench.scratch / "change.sql"
    undo_path = path.with_suffix(".undo.sql")
    writing = replace(bench.apply(workload, script=path)[0], changes=False)
    [written] = bench.race(workload, [writing])
    bench.show(f"--script for {bench.settings.size:,} actions", written)
    if written.failure:
        return
    there, back = (command(bench.database.url, each, "file")[0] for each in (path, undo_path))
    clients = [
        Contender("the script", there),
        Contender("its undo script", back, partial(run, there), changes=False),
    ]
    for timing in bench.race(workload, clients):
        bar = verdict(f"under {MOST_SECONDS} s", timing.seconds < MOST_SECONDS)
        bench.show(f"{bench.settings.size:,} actions, by the database's client", timing, "", bar)
