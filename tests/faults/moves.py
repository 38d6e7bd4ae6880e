"""Kills a job with --archive and --rejects at random moments, and then lets it finish.

Every file must end applied once and archived once, or rejected with its report.
"""

import argparse
import logging
import multiprocessing
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1] / "support"))
sys.path.insert(1, str(Path(__file__).resolve().parents[2]))

import pytest
import store_servers
from store_support import find, names

import crudsync
from crudsync.errors import CrudsyncError, NoFilesError

STORES = ("Disk", "Sftp", "Ftp", "S3", "Azure", "Google")
MODES = ({"per_file": True}, {}, {"keep_going": True})
# The rows have no key, so only the journal keeps them from being added twice.
GOOD = {
    name: f"Action,file,n\nADD,{name},1\nADD,{name},2\n".encode()
    for name in ("a.csv", "c.csv", "east/a.csv")
}
BAD = {"b.csv": b"Action,file,n\nADD,b.csv,1\nADD,b.csv,x\n", "d.xlsx": b"PK\x03\x04 cut short"}
PRELOADED = ["crudsync.api.apply", "crudsync.journal.migrate", "crudsync.workbooks.writer"]
PRELOADED += ["crudsync.databases.sqlite", "paramiko", "s3fs", "adlfs", "gcsfs", "__main__"]

processes = multiprocessing.get_context("forkserver")


def job(source, db, options, news):
    """Runs until the inbox is empty, as a scheduler would. `news` is told of each move."""
    store_servers.keep_to_loopback(pytest.MonkeyPatch(), Path.home())

    def progress(step, done, total):
        if step == "Moving files":
            news.send(None)

    for _ in range(len(BAD) + 2):
        with suppress(CrudsyncError):
            crudsync.apply(source, db, progress=progress, **options)


class Trial:
    def __init__(self, store, scratch, number, mode):
        self._store, self._folder, self._mode = store, f"trial-{number}", mode
        self._db = scratch / f"{store.__class__.__name__}-{number}.db"
        with closing(sqlite3.connect(self._db)) as connection:
            connection.execute("CREATE TABLE events (file text, n integer)")
        for name, data in (GOOD | BAD).items():
            store.put(f"{self._folder}/{name}", data)

    def start(self):
        url = self._store.url(self._folder)
        options = {"archive": f"{url}/done/{{run}}", "rejects": f"{url}/bad", "recursive": True}
        options |= {"table": "events", "storage_option": self._store.options, **self._mode}
        news, theirs = processes.Pipe(duplex=False)
        process = processes.Process(target=job, args=(f"{url}/", self._db, options, theirs))
        process.start()
        theirs.close()
        return process, news

    def finish(self):
        """Lets the job run to its end. Returns the seconds that it took, and its quickest move."""
        process, news = self.start()
        times = [time.monotonic()]
        with suppress(EOFError):
            while True:
                news.recv()
                times.append(time.monotonic())
        process.join()
        assert process.exitcode == 0
        gaps = [end - start for start, end in pairwise(times[1:])]
        return times[-1] - times[0], min(gaps, default=0)

    def files(self, pattern):
        try:
            found = find(self._store.url(f"{self._folder}/**/{pattern}"), self._store.options)
        except NoFilesError:
            return {}
        return dict(zip(names(found, self._folder), (file.read() for file in found)))

    def faults(self, seen):
        with closing(sqlite3.connect(self._db)) as connection:
            rows = sorted(connection.execute("SELECT * FROM events"))
        wanted = [(name, n) for name in GOOD for n in (1, 2)]
        if self._mode.get("keep_going"):
            wanted.append(("b.csv", 1))
        if rows != sorted(wanted):
            yield f"The table has {rows}."
        files = self.files("*.*") | self.files("*.txt")
        done = [(path.split("/", 2)[2], files[path]) for path in files if path.startswith("done/")]
        if sorted(done) != sorted(GOOD.items()):
            yield f"The archive is wrong: {sorted(files)}."
        rejected = [path for path in files if path.startswith("bad/") and ".report." not in path]
        if {files[path] for path in rejected} != set(BAD.values()):
            yield f"The rejects are wrong: {sorted(files)}."
        if not all(files.keys() & {f"{p}.report.txt", f"{p}.report.xlsx"} for p in rejected):
            yield f"A report is missing: {sorted(files)}."
        if not all(path.startswith(("done/", "bad/")) for path in files):
            yield f"The inbox is not empty: {sorted(files)}."
        seen["left a spare report or reject"] += len(files) > len(GOOD) + 2 * len(BAD)
        drafts = (self._store.folder / self._folder).glob("**/.crudsync-*")
        seen["left a hidden draft"] += any(drafts)


def kill_jobs(store, scratch, count, seed):
    """Returns what went wrong, and counts of what happened."""
    chance, seen, faults = random.Random(seed), Counter(), []
    durations = [Trial(store, scratch, f"timed-{n}", mode).finish() for n, mode in enumerate(MODES)]
    number = 0
    while seen["kills"] < count:
        number += 1
        trial = Trial(store, scratch, number, MODES[number % len(MODES)])
        whole, one_move = durations[number % len(MODES)]
        process, news = trial.start()
        aims_at_a_move = chance.random() < 0.6
        if aims_at_a_move:
            for _ in range(chance.randint(1, len(GOOD | BAD))):
                news.recv()
        time.sleep(chance.random() * (2 * one_move if aims_at_a_move else whole))
        process.kill()
        process.join()
        if process.exitcode:
            seen["kills"] += 1
            seen["aimed at a move"] += aims_at_a_move
            trial.finish()
            faults += [f"Trial {number}: {fault}" for fault in trial.faults(seen)]
    return faults, seen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=STORES, help="a store to try")
    parser.add_argument("--kills", type=int, default=200, help="for each store")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.INFO)  # The servers log every request.
    processes.set_forkserver_preload(PRELOADED)
    failed = False
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        store_servers.keep_to_loopback(cleanup.enter_context(pytest.MonkeyPatch.context()), scratch)
        for name in options.only or STORES:
            folder = Path(scratch, name)
            folder.mkdir()
            store = getattr(store_servers, name)(folder, cleanup)
            faults, seen = kill_jobs(store, Path(scratch), options.kills, options.seed)
            counts = ", ".join(f"{count} {what}" for what, count in seen.items())
            print(f"{name}: {counts}, {len(faults)} faults", *faults, sep="\n  ", flush=True)
            failed |= bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
