"""Reads the rest of the rows that turn out to be needed whole, once the simulation has ended.

Undo adds such a row again: one that is deleted, or that a cascade gives another primary key. Most
are read whole from the start. These are those that a cascade reaches, or that are found late.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from crudsync.engine.plan.batching import Segment
from crudsync.engine.plan.snapshot import Snapshot
from crudsync.errors import UnavailableError
from crudsync.model.plan import Change, with_effects
from crudsync.model.schema import Record, Table
from crudsync.model.values import UNREAD


def read_whole_rows(snapshot: Snapshot, segments: Sequence[Segment]) -> None:
    """Fills in the UNREAD cells of every change to such a row."""
    for table, histories in _histories(segments).items():
        pick = table.picker(table.primary_key)
        keys = list(dict.fromkeys(pick(history[0].old) for history in histories))
        key = table.named(table.primary_key)
        stored: defaultdict[Record, list[Record]] = defaultdict(list)
        for index, row in zip(*snapshot.find(table, key, keys, table.columns, lock=True)):
            stored[keys[index]].append(row)
        for history in histories:
            row = _take_matching(stored[pick(history[0].old)], history[0].old, table)
            for change in history:
                change.old, change.new = _filled(change.old, row), _filled(change.new, row)


def _histories(segments: Sequence[Segment]) -> dict[Table, list[list[Change]]]:
    """For each row that is needed whole and was not read so, all its changes in their order."""
    wanted: dict[tuple[Table, Hashable], list[Change]] = {}
    for segment in segments:
        for cause in segment.changes:
            if not cause.new and UNREAD in cause.old:
                wanted[segment.table, cause.row_id] = []
            for table, change, follows, _ in cause.effects:
                if UNREAD in change.old and not (follows or _keeps_its_key(table, change)):
                    wanted[table, change.row_id] = []
    histories: defaultdict[Table, list[list[Change]]] = defaultdict(list)
    if not wanted:
        return histories
    for segment in segments:
        for table, change in with_effects(segment.table, segment.changes):
            if (table, change.row_id) in wanted:
                wanted[table, change.row_id].append(change)
    for (table, _), history in wanted.items():
        histories[table].append(history)
    return histories


def _keeps_its_key(table: Table, change: Change) -> bool:
    key = table.identify(change.old)
    return bool(change.new) and None not in key and key == table.identify(change.new)


def _take_matching(rows: list[Record], partial: Record, table: Table) -> Record:
    """There is one row, unless SQLite has let several have NULL for their primary key."""
    for place, row in enumerate(rows):
        if _filled(partial, row) == row:
            return rows.pop(place)
    raise UnavailableError(
        f"Another session has just changed a row of {table.label}.", "Run this again."
    )


def _filled(record: Record, row: Record) -> Record:
    return tuple(stored if cell is UNREAD else cell for cell, stored in zip(record, row))
