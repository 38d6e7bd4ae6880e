"""Keeps a row without a key from being added twice. Only the journal's hashes can tell."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence

from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.fingerprints import Fingerprint
from crudsync.journal.apply_once.whole_files import has_the_same_bytes
from crudsync.journal.records import FORGOTTEN_HASH, Mark, SheetRow
from crudsync.model.results import Problem
from crudsync.options import Options
from crudsync.rules import Rule, Verb

_AGAIN = "Take it out of the sheet, or use --again to add it once more."


def same_rows_twice(sheet: Fingerprint, first: Fingerprint) -> dict[int, list[Problem]]:
    """Fails the keyless rows of a sheet, if another file of the run had the same values first."""
    if first.row.path_hash == sheet.row.path_hash:
        return {}
    problem = Problem(f"{first.row.file_name} has the same rows, and this one has no key.", _AGAIN)
    return {index: [problem] for index in sheet.keyless_cells}


def added_before(
    sheet: Fingerprint,
    earlier: EarlierRuns,
    decided: Container[int],
    own_runs: Collection[int],
    options: Options,
) -> dict[int, Rule | Sequence[Problem]]:
    """Skips or fails the keyless rows that an earlier sheet, which may be this one, has added."""
    outcomes: dict[int, Rule | Sequence[Problem]] = {}
    # Of identical rows, those that are known to be done account for the additions first.
    unmatched = sorted(sheet.keyless_cells, key=lambda index: index not in decided)
    corrected = None
    for row in sorted(set(_related_sheets(sheet, earlier))):
        if not row.failed and has_the_same_bytes(row, sheet, earlier.journal, options):
            matched, added_others = set(unmatched), False
        else:
            matched, added_others = _added_by(row, sheet, unmatched, earlier)
        same_export = row.export_id is not None and row.export_id == sheet.row.export_id
        if same_export:  # A workbook is meant to be sent again.
            outcomes |= dict.fromkeys(matched, Rule(Verb.SKIP, f"Added in run {row.run}."))
        else:
            message = f"Run {row.run} added this row from {row.file_name}, and it has no key."
            outcomes |= dict.fromkeys(matched, (Problem(message, _AGAIN),))
        if matched:
            unmatched = [index for index in unmatched if index not in matched]
        if same_export and added_others and (matched or row.run in own_runs):
            corrected = row
    if corrected:
        outcomes |= dict.fromkeys(unmatched, (_may_be_a_second_row(corrected, earlier),))
    return outcomes


def _may_be_a_second_row(row: SheetRow, earlier: EarlierRuns) -> Problem:
    """For a new row of a workbook in which a row that an earlier run added cannot be found."""
    if FORGOTTEN_HASH in earlier.marks(row, Mark.ADDED):
        return Problem(
            f"A row that run {row.run} added from this workbook has been forgotten, and this may be"
            " that one. It has no key, and would be a second row.",
            "Take it out of the sheet, or export again.",
        )
    return Problem(
        f"This workbook no longer has every row that run {row.run} added from it, so this"
        " may be one of those, corrected. It has no key, and would be a second row.",
        "To correct a row, export again. To add this one, put the others back.",
    )


def _related_sheets(sheet: Fingerprint, earlier: EarlierRuns) -> Iterator[SheetRow]:
    """The earlier sheets that may have been this one, in another state or by another name."""
    row = sheet.row
    yield from earlier.of_the_same_file(row)
    yield from earlier.standing(row.table, "export_id", row.export_id)
    yield from earlier.standing(row.table, "cells_hash", row.cells_hash)
    yield from earlier.standing(row.table, "values_hash", row.values_hash)
    yield from earlier.standing(row.table, "values_hash", sheet.old_values_hash)


def _added_by(
    row: SheetRow, sheet: Fingerprint, indexes: Sequence[int], earlier: EarlierRuns
) -> tuple[set[int], bool]:
    """Which of these rows an earlier sheet added, and whether it added others too."""
    by_values = earlier.marks(row, Mark.ADDED)
    if not by_values:
        return set(), False
    if row.cells_hash:
        by_cells = earlier.marks(row, Mark.CELLS)
        comparisons = [(by_values, sheet.keyless_values), (by_cells, sheet.keyless_cells)]
    else:
        comparisons = [(by_values, sheet.old_keyless_values)]
    matched = set()
    for recorded, hashes in comparisons:
        unclaimed = Counter(recorded)
        if unclaimed.keys().isdisjoint(hashes.values()):
            continue
        for index in indexes:
            if unclaimed[hashes[index]] > 0:
                unclaimed[hashes[index]] -= 1
                matched.add(index)
    return matched, len(matched) < len(by_values)
