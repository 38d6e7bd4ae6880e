"""What every case needs: the contenders for one database, and somewhere to report."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import files
import workloads
from databases import Database
from race import Contender, Timing, command_line, python_api, race, run, script
from table import Table, at_least
from workloads import Workload


@dataclass
class Bench:
    settings: argparse.Namespace
    table: Table
    scratch: Path
    database: Database

    @cached_property
    def main(self) -> Workload:
        return workloads.main(self.settings.size)

    @cached_property
    def baseline(self) -> dict[str, float]:
        """Seconds for the main workload, by contender. Other cases are compared with their like."""
        timings = self.race(self.main, self.apply(self.main))
        for timing in timings:
            self.show(f"{self.settings.size:,} actions, as the baseline", timing)
        return {timing.name: timing.seconds for timing in timings}

    def file(self, workload: Workload) -> Path:
        return files.change_file(workload, self.settings.cache)

    def race(self, workload: Workload, contenders: Sequence[Contender]) -> list[Timing]:
        self.database.load(workload)
        return race(contenders, self.settings.repeats, self.database)

    def show(self, case: str, timing: Timing, ratio: str = "", bar: str = "") -> None:
        self.table.add(self.database.name, case, timing, ratio, bar)

    def show_race(self, case: str, timings: Sequence[Timing], bar: float | None) -> None:
        """crudsync's runs against the fastest of the others. A failed peer leaves no ratio."""
        peers = [timing for timing in timings if not timing.name.startswith("crudsync")]
        best = min(peers, key=lambda peer: 0 if peer.failure else peer.seconds)
        for timing in timings:
            ratio = at_least(best.seconds / timing.seconds, f"as fast as {best.name}", bar)
            self.show(case, timing, *(() if timing in peers else ratio))

    def crudsync(self, command: str, *arguments: object, **options: Any) -> list[Contender]:
        """On the command line, and through Python."""
        options = {"db": self.database.url, **options}
        # The journal's tables are made once in a database's life, so that is not timed.
        init = partial(run, command_line("init", db=self.database.url))
        return [
            Contender("crudsync", command_line(command, *arguments, **options), init),
            Contender("crudsync, Python API", python_api(command, *arguments, **options), init),
        ]

    def apply(self, workload: Workload, **options: Any) -> list[Contender]:
        cli, api = self.crudsync("apply", self.file(workload), **workload.options, **options)
        return [replace(cli, exit_code=workload.exit_code), api]

    def apply_main(self) -> None:
        run(self.apply(self.main)[0].command)

    def peer(self, name: str, file: str, *arguments: object, **details: Any) -> Contender:
        url = self.database.driver_url.render_as_string(hide_password=False)
        return Contender(name, script(file, url, *arguments), **details)

    def peers(self, workload: Workload) -> list[Contender]:
        file = self.file(workload)
        peers = [self.peer("pandas", "pandas_staging", file)]
        if self.database.name != "mssql":
            # dlt keeps its delete flag in the table. Its first run sets up its own tables.
            flag = partial(self.database.execute, "ALTER TABLE items ADD deleted BOOLEAN")
            folder = self.scratch / "dlt"
            peers.append(self.peer("dlt", "dlt_merge", file, folder, prepare=flag, warm_up=True))
            if workload.format == "xlsx":
                peers.append(self.row_by_row(workload))
        return peers

    def row_by_row(self, workload: Workload) -> Contender:
        return self.peer("openpyxl, row by row", "row_by_row", self.file(workload))
