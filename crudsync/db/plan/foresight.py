"""Asks for the counts that a play is likely to want, which spares most runs a second play."""

from collections.abc import Iterable, Iterator

from crudsync.db.plan.constraints import Constraints
from crudsync.db.plan.facts import Facts
from crudsync.db.plan.state import Tally
from crudsync.db.requests import Requests
from crudsync.db.schema import Record, picker
from crudsync.model.results import Action
from crudsync.model.values import BLANK, UNKNOWN

_NO_VALUE = frozenset({None, BLANK, UNKNOWN})


def ask_ahead(facts: Facts, constraints: Constraints) -> None:
    for requests in facts.everything:
        table = requests.table
        for _, tally in constraints.uniques.get(table, ()):
            _ask(tally, _taken(facts, requests, tally.positions))
        for link in constraints.outward.get(table, ()):
            _ask(link.parents, _taken(facts, requests, link.children.positions))
        for link in constraints.inward.get(table, ()):
            if facts.catalog.sees_all(link.reference.child):
                _ask(link.children, _deleted(facts, requests, link.parents.positions))
    facts.refresh()


def _ask(tally: Tally, values: Iterable[Record]) -> None:
    tally.stored.ask(list(filter(_NO_VALUE.isdisjoint, dict.fromkeys(values))))


def _deleted(facts: Facts, requests: Requests, positions: tuple[int, ...]) -> Iterator[Record]:
    """The values that the rows to be deleted have in some columns."""
    rows = (old for action, old, _ in _rows(facts, requests) if old and action is Action.DELETE)
    return map(picker(positions), rows)


def _taken(facts: Facts, requests: Requests, positions: tuple[int, ...]) -> Iterator[Record]:
    """The values that rows are to have in some columns, and do not have yet."""
    if all(at in requests.vectors and at not in requests.names for at in positions):
        pick = picker(positions)
        for action, old, cells in _rows(facts, requests):
            if action and action is not Action.DELETE and not (old and pick(old) == pick(cells)):
                yield pick(cells)


def _rows(
    facts: Facts, requests: Requests
) -> Iterator[tuple[Action | None, Record | None, Record]]:
    stored = map(facts.keyed[requests].first.get, facts.tokens[requests])
    return zip(requests.actions, stored, requests.records)
