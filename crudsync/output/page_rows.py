"""Counts a run's rows for the page, and chooses those that it lists."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from crudsync.model.results import History, Outcome, Result, Row
from crudsync.output.rows import action_of

MOST_OF_A_KIND = 250
"""Rows of one part, table, action and outcome. So five deletes show among 100,000 edits."""
_MOST_SKIPPED = 25
_MOST_ROWS = 1500
_FEWEST_OF_A_KIND = 3
_BY_CASCADE = "Made by a cascade."


class Part(Enum):
    """The page's lists, in order."""

    FAILED = "failed"
    MISSING = "missing"
    WARNED = "warned"
    CHANGES = "changes"
    CASCADED = "cascaded"
    SKIPPED = "skipped"


class Kind(NamedTuple):
    """Rows that are counted, cut short and filtered together."""

    part: Part
    table: str
    action: str
    """add, edit or delete, by what the row does. If it does nothing, what it asked for."""
    outcome: Outcome


@dataclass(frozen=True)
class Selection:
    """How many rows there are of each kind, and the first of them."""

    totals: Counter[Kind] = field(default_factory=Counter)
    listed: list[tuple[Kind, Row]] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        """The rows that are listed."""
        return [row for _, row in self.listed]


def select(subject: Result | History, show_all: bool) -> Selection:
    """Goes through the rows once, and keeps only those that the page has room for."""
    rows = _of_result(subject) if isinstance(subject, Result) else _of_history(subject)
    totals: Counter[Kind] = Counter()
    numbered = []
    for part, row in rows:
        kind = Kind(part, row.table, action_of(row) or "none", row.outcome)
        totals[kind] += 1
        most = _MOST_SKIPPED if part is Part.SKIPPED else MOST_OF_A_KIND
        if show_all or totals[kind] <= most:
            numbered.append((totals[kind], kind, row))
    share = len(numbered) if show_all else _share(Counter(kind for _, kind, _ in numbered))
    return Selection(totals, [(kind, row) for number, kind, row in numbered if number <= share])


def _share(kept: Counter[Kind]) -> int:
    """The most rows of each kind that fit the page together."""
    share = MOST_OF_A_KIND
    while share > _FEWEST_OF_A_KIND and sum(min(n, share) for n in kept.values()) > _MOST_ROWS:
        share -= 1
    return share


def _of_result(result: Result) -> Iterator[tuple[Part, Row]]:
    """Each row with the one list that it is in."""
    for number, group in enumerate(result.groups):
        changes = Part.MISSING if number in result.missing else Part.CHANGES
        warned = set(group.notable)
        for index, row in enumerate(group):
            if row.outcome is Outcome.FAILED:
                yield Part.FAILED, row
            elif index in warned and changes is Part.CHANGES:
                yield Part.WARNED, row
            elif row.outcome is Outcome.SKIPPED:
                yield Part.SKIPPED, row
            else:
                yield changes, row
    for row in result.cascaded:
        yield Part.CASCADED, row


def _of_history(history: History) -> Iterator[tuple[Part, Row]]:
    for row in history.rows:
        yield Part.CASCADED if row.reason == _BY_CASCADE else Part.CHANGES, row
