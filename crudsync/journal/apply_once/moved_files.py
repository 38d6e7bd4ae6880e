"""What applied-once needs when --archive and --rejects take files from where they were applied."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.fingerprints import Fingerprint
from crudsync.journal.records import Mark, SheetRow
from crudsync.model.sheets import Source
from crudsync.options import Options
from crudsync.rules import Rule, Verb
from crudsync.sources.stores.patterns import lies_in, on_day


def fetch_moved(sheets: Sequence[Fingerprint], earlier: EarlierRuns) -> None:
    """Looks up, for `before_it_was_moved`, the files whose paths the journal does not know."""
    rows = [sheet.row for sheet in sheets if sheet.sheet.source.rows is None]
    new = [row for row in rows if not earlier.having(row.table, "path_hash", row.path_hash)]
    earlier.fetch("file_hash", [row.file_hash for row in new])


def before_it_was_moved(sheet: Fingerprint, earlier: EarlierRuns) -> list[SheetRow]:
    """The sheets of the runs that read these very bytes, and were to move them to this folder."""
    path = sheet.sheet.source.path
    return [
        row
        for row in earlier.having(sheet.row.table, "file_hash", sheet.row.file_hash)
        if any(lies_in(path, folder) for folder in earlier.marks(row, Mark.FOLDERS))
    ]


def added_before_mending(sheet: Fingerprint, earlier: EarlierRuns) -> dict[int, Rule]:
    """Skips the keyless rows that --keep-going added, in a file that has come back mended.

    They would otherwise fail as doubtful. There is no doubt if the file has every one of them in
    its order, and has other keyless rows only where a row failed.
    """
    of_path = earlier.standing(sheet.row.table, "path_hash", sheet.row.path_hash)
    of_sheet = [row for row in of_path if row.sheet_name == sheet.row.sheet_name]
    unfinished = list(takewhile(lambda row: row.failed, reversed(of_sheet)))
    skips: dict[int, Rule] = {}
    for row in reversed(unfinished):
        failed = set(earlier.marks(row, Mark.FAILED))
        passed = [i for i in sheet.keyless_cells if i not in failed and i not in skips]
        # A run that added other rows was of an earlier file of this name.
        if [sheet.keyless_values[index] for index in passed] == earlier.marks(row, Mark.ADDED):
            skips |= dict.fromkeys(passed, Rule(Verb.SKIP, f"Added in run {row.run}."))
    return skips


def later_days(sources: Sequence[Source], options: Options) -> Iterator[Source]:
    """The files that may have followed these in their series, and have been moved away since."""
    if not (options.archive or options.rejects):
        return
    last = max(options.day, datetime.date.today())
    first_of: dict[str, tuple[datetime.date, Source]] = {}
    for source in sources:
        if source.series and source.day:
            first_of.setdefault(source.series, (source.day, source))
    for series, (first, source) in first_of.items():
        seen = {on_day(series, first)}  # A layout without dd stays the same for a month.
        for days in range(1, (last - first).days + 1):
            day = first + datetime.timedelta(days)
            path = on_day(series, day)
            if path not in seen:
                seen.add(path)
                yield replace(source, name=path, path=path, day=day)
