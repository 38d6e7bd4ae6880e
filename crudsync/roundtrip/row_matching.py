"""Works out which exported row each row of a sheet is. That exported row is its `origin`.

The key says which row it is. But someone may have typed over a key, and the row would then write
one record's values into another. The hidden row ids show that, and failing those the other cells.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from crudsync.model.masking import MASK
from crudsync.model.results import Action, Problem
from crudsync.model.sheets import is_blank
from crudsync.roundtrip.edit_detection import Comparison, normalized
from crudsync.roundtrip.similar_rows import NearRowIndex, UniqueValueIndex
from crudsync.workbooks.cells import exact_text
from crudsync.workbooks.hidden_sheet import EXPORT_AGAIN

_QUOTED_KEY = re.compile(r"(?<= was exported with the key ).*(?=, and now has )", re.DOTALL)


def with_key_masked(problem: Problem) -> Problem:
    """Rows are matched before their table is known, and so before its key is known to be masked."""
    return replace(problem, message=_QUOTED_KEY.sub(MASK, problem.message))


class RowMatching:
    """Each row's origin and edited columns, and the rows that fail as their origin is in doubt."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        self._sheet = comparison.sheet
        self.origins: list[int | None] = [None] * len(self._sheet.rows)
        self.edits: dict[int, list[int]] = {}
        self.problems: dict[int, Problem] = {}
        if not comparison.key_names or not comparison.exported_count:
            return
        missing = [name for name in comparison.key_names if name not in comparison.column_of]
        if missing:
            self._allow_only_adds(missing[0])
        else:
            self._match()

    def _allow_only_adds(self, missing_key: str) -> None:
        problem = Problem(
            f"The sheet was exported with the key column {missing_key}, which is gone.",
            "Put that column back, under that name.",
        )
        for row, action in enumerate(self._sheet.actions):
            if action not in (None, Action.ADD):
                self.problems[row] = problem

    def _match(self) -> None:
        row_ids = self._comparison.row_ids
        has_ids = any(row_id is not None for row_id in row_ids)
        self.origins = _match_by_key(self._comparison, has_ids)
        if has_ids and not _was_sorted_without_ids(self._comparison, self.origins):
            self._check_with_ids(row_ids)
        else:
            self.edits = self._comparison.find_edits(self.origins)
            for row in range(len(self.origins)):
                if self.origins[row] is None or row in self.edits:
                    self._check_by_cells(row, has_ids=False)
            self._fail_ambiguous_rows()

    def _check_with_ids(self, row_ids: Sequence[int | None]) -> None:
        """Where a row's key and id disagree, its other cells say which of the two is wrong."""
        has_wrong_ids = False
        for row, (origin, row_id) in enumerate(zip(self.origins, row_ids)):
            if row_id is None or row_id == origin:
                continue
            distance = self._comparison.distance
            if origin is not None and distance(row, origin) < distance(row, row_id):
                has_wrong_ids = True
            else:
                self._handle_changed_key(row, row_id)
        self.edits = self._comparison.find_edits(self.origins)
        if has_wrong_ids:  # Then an id may agree with a key by chance.
            for row in list(self.edits):
                better = self._better_origin(row)
                if better is not None:
                    self._handle_changed_key(row, better)
        for row, row_id in enumerate(row_ids):
            if row_id is None and (self.origins[row] is None or row in self.edits):
                self._check_by_cells(row, has_ids=True)

    def _check_by_cells(self, row: int, has_ids: bool) -> None:
        """Checks a new or edited row that has no id. `has_ids` says whether other rows have."""
        origin = self.origins[row]
        if origin is None and self._sheet.actions[row] not in (Action.EDIT, Action.DELETE):
            return
        better = self._better_origin(row)
        if better is not None:
            self._handle_changed_key(row, better)
        elif origin is not None:
            self._check_edited_or_retyped(row, origin, has_ids)

    def _check_edited_or_retyped(self, row: int, origin: int, has_ids: bool) -> None:
        """Tells an exported row that was edited from a new row that was typed with its key.

        It matters for blank cells: an emptied cell means NULL, and one never filled in does not.
        """
        comparison, action = self._comparison, self._sheet.actions[row]
        exported, cells = comparison.exported, self._sheet.cells
        filled = [c for c in comparison.other_columns if not is_blank(exported[c][origin])]
        emptied = [column for column in filled if is_blank(cells[column][row])]
        kept = len(filled) - len(comparison.differing(row, origin, filled))
        is_duplicate = self._rows_per_origin[origin] > 1
        looks_typed = kept * 2 <= len(filled) and (is_duplicate or emptied)
        mostly_emptied = len(emptied) > 1 and kept == 0

        if has_ids and (action is Action.ADD or looks_typed):
            self._unmatch(row)
        elif emptied and (has_ids or is_duplicate or mostly_emptied):
            self._unmatch(row)
            if action in (Action.EDIT, Action.UPSERT):
                self._fail(
                    row,
                    emptied[0],
                    "This row may have been typed anew, or its cells may have been emptied.",
                    "Fill in its blank cells, with NULL where that is meant.",
                )
        elif is_duplicate and not has_ids and len(self._present) < comparison.exported_count:
            self._fail(
                row,
                comparison.key_columns[0],
                "This key is here twice and another is gone, so it may have been typed over.",
                "Put the key back, or keep just one row with it.",
            )

    def _fail_ambiguous_rows(self) -> None:
        """Without ids, fails each marked row that could as well be another exported row."""
        comparison = self._comparison
        all_origins = range(comparison.exported_count)
        found = [origin for origin in self.origins if origin is not None]
        if found == list(all_origins):
            return  # While every row is there, in its exported place, the places serve as ids.
        missing = set(all_origins) - set(found)
        in_order = found == sorted(found)
        index = NearRowIndex(comparison, missing if in_order else set(all_origins) - self._unedited)
        for row, (origin, action) in enumerate(zip(self.origins, self._sheet.actions)):
            if action in (None, Action.ADD) or row in self.problems:
                continue
            if origin is None:
                is_ambiguous = bool(missing) and action is not Action.UPSERT
            else:
                distance = comparison.distance(row, origin)
                is_ambiguous = any(
                    other != origin and comparison.distance(row, other) <= distance
                    for other in index.candidates(row, distance)
                )
            if is_ambiguous:
                self._fail(
                    row,
                    comparison.key_columns[0],
                    "The hidden column that numbers the rows is gone, or was left out of a sort. So"
                    " this row cannot be told from another exported row whose key was typed over.",
                    EXPORT_AGAIN,
                )

    def _better_origin(self, row: int) -> int | None:
        """An exported row, now edited or gone, that this row is more like than its key's row."""
        comparison, origin = self._comparison, self.origins[row]
        if origin is None:
            best_distance = len(comparison.other_columns) // 2 + 1  # Half the cells must agree.
        else:
            best_distance = comparison.distance(row, origin)
        best = None
        for candidate in self._unique_values.candidates(row):
            if candidate not in self._unedited:
                distance = comparison.distance(row, candidate)
                if distance < best_distance:
                    best, best_distance = candidate, distance
        return best

    def _handle_changed_key(self, row: int, true_origin: int) -> None:
        """Fails a row that was exported with another key, unless it is meant as a new row."""
        comparison, action = self._comparison, self._sheet.actions[row]
        if action is None:
            is_cleared = all(map(is_blank, comparison.cells(row, comparison.exported)))
            is_harmless = is_cleared or true_origin in self._present
        else:
            is_harmless = action in (Action.ADD, Action.UPSERT)
        has_exported_key = self.origins[row] is not None
        if is_harmless and not has_exported_key:
            return
        key = comparison.key_columns
        old_key = ", ".join(exact_text(comparison.exported[column][true_origin]) for column in key)
        new_key = "the key of another exported row" if has_exported_key else "another key"
        changed_columns = comparison.differing(row, true_origin, key) or key
        self._fail(
            row,
            changed_columns[0],
            f"This row was exported with the key {old_key}, and now has {new_key}.",
            "Put the key back. To make a new row from it, give it an unused key and ADD or UPSERT.",
        )

    def _fail(self, row: int, column: int, message: str, hint: str) -> None:
        self._unmatch(row)
        self.problems[row] = Problem(message, hint, self._sheet.address(row, column))

    def _unmatch(self, row: int) -> None:
        self.origins[row] = None
        self.edits.pop(row, None)

    # Few sheets need the following. Each is built at its first use, and is not updated after it.

    @cached_property
    def _unique_values(self) -> UniqueValueIndex:
        return UniqueValueIndex(self._comparison)

    @cached_property
    def _rows_per_origin(self) -> Counter[int | None]:
        return Counter(self.origins)

    @cached_property
    def _present(self) -> set[int | None]:
        """The origins that some row of the sheet has."""
        return set(self.origins) - {None}

    @cached_property
    def _unedited(self) -> set[int | None]:
        """The origins that are in the sheet just as they were exported."""
        return {origin for row, origin in enumerate(self.origins) if row not in self.edits}


def _match_by_key(comparison: Comparison, has_ids: bool) -> list[int | None]:
    """For each row, the exported row that has its key."""
    key = comparison.key_columns
    exported_keys = list(zip(*(comparison.exported[column] for column in key)))
    sheet_keys = list(zip(*(comparison.sheet.cells[column] for column in key)))
    by_key = {cells: origin for origin, cells in enumerate(exported_keys)}
    by_text: dict[tuple[str, ...], int] = {}
    origins = [by_key.get(cells) for cells in sheet_keys]
    for row, row_id in enumerate(comparison.row_ids):
        if has_ids and origins[row] == row_id:
            continue
        if row_id is not None and not comparison.differing(row, row_id, key):
            origins[row] = row_id  # Two keys can give the same cell: NULL and "".
        elif origins[row] is None:  # It may have been retyped, as the text 12 for the number.
            if not by_text:
                by_text = {normalized(cells): origin for origin, cells in enumerate(exported_keys)}
            origins[row] = by_text.get(normalized(sheet_keys[row]))
        if origins[row] != row_id and all(map(is_blank, sheet_keys[row])):
            origins[row] = None
    return origins


def _was_sorted_without_ids(comparison: Comparison, origins: Sequence[int | None]) -> bool:
    """Whether the id column was left out of a sort, which makes it useless.

    Each row whose key and id disagree votes for the one that its other cells are nearer to.
    """
    by_key, by_id = [], []
    votes_for_keys = votes_for_ids = 0
    for row, (origin, row_id) in enumerate(zip(origins, comparison.row_ids)):
        if origin is None or row_id is None or origin == row_id:
            continue
        by_key.append(origin)
        by_id.append(row_id)
        key_distance = comparison.distance(row, origin)
        id_distance = comparison.distance(row, row_id)
        if key_distance < id_distance:
            votes_for_keys += 1
        elif id_distance < key_distance:
            votes_for_ids += 1
    is_shuffle = set(by_key) == set(by_id)
    if votes_for_keys == votes_for_ids == 0:
        return is_shuffle and len(by_key) > 2  # Two such rows may be two swapped keys.
    return votes_for_keys > votes_for_ids and (is_shuffle or votes_for_keys > 1)
