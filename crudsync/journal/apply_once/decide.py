"""Decides, from the journal, which rows of a run's sheets must not be applied again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby

from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.fingerprints import Fingerprint
from crudsync.journal.apply_once.keyless_rows import added_before, same_rows_twice
from crudsync.journal.apply_once.moved_files import added_before_mending, fetch_moved
from crudsync.journal.apply_once.reports import unchanged_since_report
from crudsync.journal.apply_once.whole_files import Decision, decide_file
from crudsync.model.schema import TableName
from crudsync.options import Options


def decide(
    sheets: Sequence[Fingerprint],
    earlier: EarlierRuns,
    own_runs: Mapping[Fingerprint, Collection[int]],
    options: Options,
) -> dict[Fingerprint, Decision]:
    """A decision for each sheet. A run that writes must have locked out other runs first.

    `own_runs` has, for an exported sheet, the runs that applied this very copy of its workbook.
    """
    earlier.fetch("path_hash", _paths(sheets))
    fetch_moved(sheets, earlier)
    decisions: dict[Fingerprint, Decision] = {}
    for _, of_one_file in groupby(sheets, lambda sheet: sheet.sheet.source):
        decisions |= decide_file(list(of_one_file), earlier, options)

    pending = [sheet for sheet in sheets if not decisions[sheet].passed_over]
    keyless = [sheet for sheet in pending if sheet.keyless_cells]
    reports = [sheet for sheet in pending if sheet.reported and not sheet.row.export_id]
    earlier.fetch("report_of", _paths(keyless + reports))
    earlier.fetch("cells_hash", [sheet.row.cells_hash for sheet in keyless])
    hashes = [(sheet.row.values_hash, sheet.old_values_hash) for sheet in keyless]
    earlier.fetch("values_hash", chain.from_iterable(hashes))

    for sheet in reports:
        outcomes = {**unchanged_since_report(sheet, earlier), **decisions[sheet].outcomes}
        decisions[sheet] = replace(decisions[sheet], outcomes=outcomes)
    first_with: dict[tuple[TableName, str], Fingerprint] = {}
    for sheet in keyless:
        first = first_with.setdefault((sheet.row.table, sheet.row.values_hash), sheet)
        outcomes = {**decisions[sheet].outcomes, **same_rows_twice(sheet, first)}
        added = added_before(sheet, earlier, outcomes, own_runs.get(sheet, ()), options)
        if options.rejects:
            added |= added_before_mending(sheet, earlier)
        decisions[sheet] = replace(decisions[sheet], outcomes={**added, **outcomes})
    return decisions


def _paths(sheets: Sequence[Fingerprint]) -> list[str | None]:
    return [path for sheet in sheets for path in (sheet.row.path_hash, sheet.row.report_of)]
