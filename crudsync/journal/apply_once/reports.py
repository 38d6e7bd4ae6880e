"""A report is meant to be mended and sent again. Its applied rows must not run twice."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from crudsync.journal import reading
from crudsync.journal.apply_once.earlier_runs import EarlierRuns
from crudsync.journal.apply_once.fingerprints import Fingerprint, report_secret, reported_as_applied
from crudsync.journal.records import Mark, SheetRow
from crudsync.model.changes import ChangeSet, Placeholder
from crudsync.model.encoding import dumps
from crudsync.model.plan import Change, SheetPlan
from crudsync.model.results import Action
from crudsync.model.schema import Record, picker
from crudsync.model.sheets import STATUS_HEADER, Sheet
from crudsync.model.values import BLANK, Gap
from crudsync.rules import Rule, Verb

_APPLIED = f"Applied already. Clear its {STATUS_HEADER} to run it again."


def skip_by_status(sheet: Sheet, change_set: ChangeSet) -> ChangeSet:
    """Skips the applied rows that only their status can tell: without a key, or with one twice."""
    applied = reported_as_applied(sheet)
    if not applied:
        return change_set
    times = Counter(change_set.keys[index] for index in applied)
    skipped = dict(change_set.skipped)
    for index in applied:
        key = change_set.keys[index]
        if not key or BLANK in key or times[key] > 1:
            skipped.setdefault(index, _APPLIED)
    return replace(change_set, skipped=skipped)


def marks_for_report(
    sheet: Fingerprint, reported: Sheet, plan: SheetPlan
) -> dict[Mark, Sequence[object]]:
    """What a run keeps if its sheet is a report, or is `reported` in one."""
    secret = report_secret(reported)
    return sheet.sealed(secret, list(_applied_rows(plan))) if secret else {}


def _applied_rows(plan: SheetPlan) -> Iterator[tuple[Record, str]]:
    """Each one's key, and a hash of what it asked for."""
    change_set = plan.change_set
    if not change_set.key:
        return
    pick = picker(change_set.key)
    for index, outcome in enumerate(plan.outcomes):
        if not isinstance(outcome, Change):
            continue
        cells = change_set.records[index]
        if change_set.indirect and outcome.new:  # The report has real keys for placeholders.
            pairs = zip(cells, outcome.new)
            cells = tuple(new if type(cell) is Placeholder else cell for cell, new in pairs)
        key = pick(cells)
        if BLANK in key:
            key = pick(outcome.new)
        if Gap not in map(type, key):
            yield key, _hash_of_row(change_set, index, cells)


def unchanged_since_report(sheet: Fingerprint, earlier: EarlierRuns) -> dict[int, Rule]:
    """Skips the other applied rows if they are as they were, so that none undoes a later edit."""
    recorded = sorted(set(earlier.of_the_same_file(sheet.row)))
    secret = report_secret(sheet.sheet)
    unchanged: Iterable[int]
    if secret:
        unchanged = _as_asked(sheet, [earlier.sealed(row, secret) for row in recorded])
    elif not recorded or earlier.journal.may_read("changes"):
        unchanged = _as_left(sheet, _rows_as_left(sheet, earlier, recorded))
    else:  # Only its status can tell.
        unchanged = sheet.reported
    return dict.fromkeys(unchanged, Rule(Verb.SKIP, _APPLIED))


def _hash_of_row(change_set: ChangeSet, index: int, cells: Record) -> str:
    """By name, so that it holds if the table gets another column."""
    if change_set.actions[index] is Action.DELETE:
        return Action.DELETE
    given = {
        name: cells[position]
        for name, position in change_set.table.position.items()
        if cells[position] is not BLANK and position not in change_set.key
    }
    return hashlib.blake2b(dumps(sorted(given.items())), digest_size=8).hexdigest()


def _as_asked(sheet: Fingerprint, runs: Iterable[Sequence[Any]]) -> Iterator[int]:
    change_set = sheet.change_set
    asked = {tuple(key): digest for rows in runs for key, digest in rows}
    for index in sheet.reported:
        digest = _hash_of_row(change_set, index, change_set.records[index])
        if asked.get(change_set.keys[index]) == digest:
            yield index


# A report from before revision 0002 has no secret. Its run kept whole rows.


def _as_left(sheet: Fingerprint, rows: dict[Record, dict[str, object]]) -> Iterator[int]:
    change_set = sheet.change_set
    for index in sheet.reported:
        stored = rows.get(change_set.keys[index])
        if stored is None:
            continue
        if change_set.actions[index] is Action.DELETE:
            unchanged = not stored
        else:
            cells = zip(change_set.table.position, change_set.records[index])
            agree = all(value is BLANK or value == stored.get(name) for name, value in cells)
            unchanged = bool(stored) and agree
        if unchanged:
            yield index


def _rows_as_left(
    sheet: Fingerprint, earlier: EarlierRuns, recorded: Iterable[SheetRow]
) -> dict[Record, dict[str, object]]:
    """By key, each row as the runs of this file left it. A deleted one is empty."""
    table = sheet.change_set.table
    key = [column.name for column in table.at(sheet.change_set.key)]
    rows: dict[Record, dict[str, object]] = {}
    for row in recorded:
        for part in reading.changes(earlier.journal, row.run, row.sheet):
            if part.table != table.name:
                continue
            for entry in part.entries:
                pairs = zip(part.columns, entry.new or entry.old)
                cells = {name: cell for name, cell in pairs if cell is not BLANK}
                value = tuple(map(cells.get, key))
                rows[value] = rows.get(value, {}) | cells if entry.new else {}
    return rows
