"""Copies of bound sheets with something else in the place of their placeholders.

A report gets the real keys, so that it can be sent again. The journal gets what each placeholder
stands for, so that the same lines for another order do not look as if they had been applied.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from crudsync.changes.bind import BoundSheet
from crudsync.model.changes import Placeholder
from crudsync.model.encoding import dumps
from crudsync.model.results import Outcome, RowGroup
from crudsync.model.sheets import Cell, Origin, Sheet
from crudsync.model.values import BLANK, Value, plain


def with_real_keys(sheets: Sequence[BoundSheet], groups: Iterable[RowGroup]) -> list[Sheet]:
    """The sheets, with the key of each row that was added wherever its placeholder stood."""
    keys: defaultdict[str, dict[str | None, Value]] = defaultdict(dict)  # By name and then by file.
    for bound, rows in zip(sheets, groups):
        change_set = bound.change_set
        for index, (name, position) in change_set.defined():
            row, column = rows[index], change_set.table.columns[position].name
            if row.outcome is Outcome.APPLIED and row.verb == "insert":
                _, added = row.changes.get(column, (None, None))
                keys[name][change_set.file] = row.key.get(column, added)
    return [_with_cells(bound, dict(_real_keys(bound, keys))) for bound in sheets]


def _real_keys(
    bound: BoundSheet, keys: Mapping[str, Mapping[str | None, Value]]
) -> Iterator[tuple[tuple[int, int], Cell]]:
    """With --per-file, several files may have added a row under one name."""
    change_set = bound.change_set
    own = {(index, position): name for index, (name, position) in change_set.defined()}
    used = {(index, position): name for index, position, name in change_set.placeholders()}
    own_names = set(own.values())
    for place, name in (own | used).items():
        by_file = keys.get(name, {})
        key = by_file.get(change_set.file)
        if len(by_file) == 1 and name not in own_names:
            [key] = by_file.values()
        if key is not None:
            # Excel keeps only 15 digits of a number.
            is_number = isinstance(key, int) and abs(key) < 10**15
            as_number = is_number and bound.sheet.origin is not Origin.TEXT
            yield place, plain(key) if as_number else str(plain(key))


def for_fingerprints(sheets: Sequence[BoundSheet]) -> list[BoundSheet]:
    """The sheets of one file, with a hash of its row's values after each placeholder."""
    hashes = _hashes(sheets)
    if not hashes:
        return list(sheets)
    copies = []
    for bound in sheets:
        change_set = bound.change_set
        vectors = {position: list(change_set.vectors[position]) for position in change_set.indirect}
        cells: dict[tuple[int, int], Cell] = {}
        for index, position, name in change_set.placeholders():
            cells[index, position] = vectors[position][index] = f"{name} {hashes.get(name)}"
        change_set = replace(change_set, vectors={**change_set.vectors, **vectors})
        copies.append(replace(bound, sheet=_with_cells(bound, cells), change_set=change_set))
    return copies


def _hashes(sheets: Sequence[BoundSheet]) -> dict[str, str]:
    """For each placeholder, a hash of the row that defines it, and of those that it refers to."""
    rows: dict[str, dict[str, object]] = {}
    for bound in sheets:
        change_set = bound.change_set
        for index, (placeholder, _) in change_set.defined():
            cells = zip(change_set.table.position, change_set.records[index])
            rows[placeholder] = {name: cell for name, cell in cells if cell is not BLANK}
    parents = {
        name: [cell for cell in row.values() if isinstance(cell, Placeholder) and cell in rows]
        for name, row in rows.items()
    }
    order: list[str] = list(rows)
    with suppress(CycleError):  # Such rows fail.
        order = list(TopologicalSorter(parents).static_order())
    hashes: dict[str, str] = {}
    for name in order:
        text = dumps([sorted(rows[name].items()), list(map(hashes.get, parents[name]))])
        hashes[name] = hashlib.sha256(text).hexdigest()
    return hashes


def _with_cells(bound: BoundSheet, cells: Mapping[tuple[int, int], Cell]) -> Sheet:
    """The sheet with other cells, which are given by index and by position in the table."""
    if not cells:
        return bound.sheet
    headers = {target.position: header for header, target in enumerate(bound.targets) if target}
    columns = [list(column) for column in bound.sheet.cells]
    for (index, position), cell in cells.items():
        columns[headers[position]][index] = cell
    return replace(bound.sheet, cells=columns)
