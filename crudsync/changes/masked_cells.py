"""What is said about a cell or a --set value that a masked column cannot take."""

import re
from collections.abc import Mapping, Sequence

from crudsync.model.masking import MASK
from crudsync.model.results import Problem
from crudsync.model.schema import Column
from crudsync.model.sheets import BadCell

_COPIED_MASK = Problem(f"{MASK} only stands for a masked value.", "Give the real value.")
"""Stored, it would replace a password unseen: the preview and the plan id would look the same."""

_NAMES_AN_OPTION = re.compile(r"[^\"']* --[a-z][^\"']*")


def masked_problems(
    problems: Mapping[int, Problem], cells: Sequence[object], column: Column
) -> dict[int, Problem]:
    """The problems of a masked column's cells, by index, in words that give no value away."""
    safe = dict(problems)
    for index, problem in problems.items():
        if not isinstance(cells[index], BadCell):  # Those are about the cell, and not its value.
            safe[index] = _without_value(problem, column)
    return safe | {index: _COPIED_MASK for index, cell in enumerate(cells) if cell == MASK}


def _without_value(problem: Problem, column: Column) -> Problem:
    """Even the reason tells of the value: its length, a character, the label that it is like."""
    hint = f"--unmask {column.name} shows the value and the reason."
    if problem.hint and _NAMES_AN_OPTION.fullmatch(problem.hint):
        hint = problem.hint
    return Problem(f"{MASK} does not fit {column.name}, which is {column.type.name}.", hint)
