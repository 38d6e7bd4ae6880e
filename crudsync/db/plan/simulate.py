"""Plays a run's rows, one at a time."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import compress

from crudsync.db.plan.constraints import Constraints, Obstacle
from crudsync.db.plan.decide import Decider
from crudsync.db.plan.facts import Facts
from crudsync.db.plan.identity import RowFinder
from crudsync.db.plan.names import Names
from crudsync.db.plan.records import Change, Part, Verdicts
from crudsync.db.plan.schedule import Stretch
from crudsync.db.plan.turns import Round, Turns
from crudsync.db.plan.unseen import Unseen
from crudsync.db.requests import Requests
from crudsync.db.schema import Record, Table, picker
from crudsync.model.results import Problem
from crudsync.model.values import BLANK
from crudsync.options import Options
from crudsync.rules import NO_ACTION, Rule, Verb

Failure = tuple[Requests, int, list[Problem]]


class Simulation:
    def __init__(self, facts: Facts, options: Options, verdicts: Verdicts) -> None:
        self._facts = facts
        self._options = options
        self._verdicts = verdicts
        self._constraints = Constraints(facts, cascade=options.cascade)
        self._names = Names(facts, self._constraints)
        self._finder = RowFinder(facts, self._constraints)
        self._tokens = {
            requests: list(tokens) if requests.table in facts.unfixed else tokens
            for requests, tokens in facts.tokens.items()
        }
        self.parts: dict[Requests, Part] = {}
        self.sequence: list[Stretch] = []

    def run(self, stage: Sequence[Requests]) -> None:
        queues: dict[Table, dict[Decider, list[int]]] = {}
        for requests in stage:
            part, indexes = self._open(requests)
            state = self._constraints.state(requests.table)
            recurring = requests.table in self._facts.recurring
            decider = Decider(part, state, strict=self._options.strict, recurring=recurring)
            queues.setdefault(requests.table, {})[decider] = indexes
        self._turns = turns = Turns(self._constraints, queues)
        self._sweep()
        for turns.round in list(Round)[1:]:
            while self._sweep():
                pass

    def _open(self, requests: Requests) -> tuple[Part, list[int]]:
        """A sheet's part of the plan, and the rows whose fate is still open."""
        settled: dict[int, Rule | list[Problem]] = {
            **{index: list(problems) for index, problems in requests.problems.items()},
            **{index: Rule(Verb.SKIP, why) for index, why in requests.left_out.items()},
            **self._verdicts.get(requests, {}),
        }
        fates: list[Change | Rule | None] = [None if a else NO_ACTION for a in requests.actions]
        part = self.parts[requests] = Part(requests, fates, {})
        for index, verdict in settled.items():
            if isinstance(verdict, Rule):
                fates[index] = verdict
            else:
                fates[index], part.problems[index] = None, verdict
        if requests.table in self._facts.unfixed:
            for index in part.problems:
                self._tokens[requests][index] = self._finder.meant_by(requests, index)
        indexes = list(compress(range(len(requests)), requests.actions))
        if settled:
            indexes = [index for index in indexes if index not in settled]
        return part, indexes

    def _sweep(self) -> bool:
        """Gives every waiting row a turn. True if that settled any."""
        settled = False
        for table in self._turns.sweep():
            queue = self._turns.queues[table]
            keys_waiting: set[tuple[int, ...]] = set()
            for decider, indexes in queue.items():
                if keys_waiting - {decider.requests.key}:
                    break  # A row that waits may be about to get the key that this sheet names.
                if indexes:
                    queue[decider] = waiting = self._take(decider, indexes)
                    settled |= len(waiting) < len(indexes)
                    if waiting:
                        keys_waiting.add(decider.requests.key)
        return settled

    def _take(self, decider: Decider, indexes: list[int]) -> list[int]:
        """Plays some rows of a sheet, and returns those that must wait."""
        requests, part, table, turns = decider.requests, decider.part, decider.table, self._turns
        tokens, records, fates = self._tokens[requests], requests.records, part.fates
        unfixed = table in self._facts.unfixed
        free, clear = not self._constraints.bear_on(table), turns.is_clear(table)
        decide, last, stalled = decider.decide, decider.state.last, turns.stalled[table]
        changes: list[Change] = []
        waiting: list[int] = []
        for index in indexes:
            token, cells, change = tokens[index], records[index], None
            if requests.names:
                named = self._named(decider, index)
                if named is False:
                    continue
                token, cells = (token, ()) if named is True else named
            if unfixed and cells:
                if (token := self._finder.find(decider, index, cells)) is None:
                    continue
                tokens[index] = token
            if cells and not ((stalled or not clear) and turns.holds(decider, index, token, cells)):
                if not (change := decide(index, token, cells)):
                    continue
                if free and decider.recurring:
                    last[token] = change
                if free or self._goes_ahead(decider, change):
                    fates[index] = change
                    changes.append(change)
                    continue
            if index not in part.problems:
                turns.stall(table, token, requests.actions[index], change)
                waiting.append(index)
        if changes:
            latest = self.sequence[-1] if self.sequence else None
            if not latest or (latest.table, latest.key) != (table, requests.key):
                self.sequence.append(Stretch(table, requests.key, self._constraints, []))
            self.sequence[-1].changes.extend(changes)
            self.sequence[-1].doubts.update(filter(None, map(fates.__getitem__, part.doubts)))
        return waiting

    def _goes_ahead(self, decider: Decider, change: Change) -> bool:
        """If not, the row has failed or else is to wait."""
        table, constraints, turns = decider.table, self._constraints, self._turns
        if turns.delays(table, change):
            return False
        cascade = turns.round >= Round.CASCADING or len(turns.queues) == 1
        obstacle = constraints.attempt(decider.state, change, cascade=cascade)
        if obstacle and not cascade and self._options.cascade and change.old:
            if turns.may_clear(obstacle.table, table, cascades=True):
                return False
            obstacle = constraints.attempt(decider.state, change, cascade=True)
        if not obstacle:
            return True
        if turns.may_clear(obstacle.table, table):
            return False
        if obstacle.doubtful:
            constraints.force(decider.state, change)
            decider.part.doubts[change.index] = obstacle.message
            return True
        decider.fail(change.index, obstacle.message, obstacle.hint, *obstacle.positions)
        return False

    def _named(self, decider: Decider, index: int) -> tuple[Hashable, Record] | bool:
        """The token and cells of a row that gives keys by name. Else, whether it is to wait."""
        requests, turns = decider.requests, self._turns
        cells = self._names.resolve(requests, requests.records[index], requests.names)
        if requests.expected_names and index in requests.expected:
            held = self._names.resolve(requests, requests.expected[index], requests.expected_names)
            if held is None or isinstance(held, Obstacle):
                cells = held
            else:
                decider.expected[index] = held
        if cells is None:
            return False
        if isinstance(cells, Obstacle):
            if not (waits := turns.may_clear(cells.table, decider.table)):
                decider.fail(index, cells.message, cells.hint, *cells.positions)
            return waits
        key = picker(requests.key)(cells)
        if any(at in requests.names for at in requests.key) and BLANK not in key:
            keyed = self._facts.keyed[requests]
            self._tokens[requests][index] = token = keyed.domain.token(key)
            if keyed.get(token) is None:
                return False
        return self._tokens[requests][index], cells

    @property
    def unseen(self) -> Unseen | None:
        spots = list(self._constraints.unseen)
        return Unseen(spots, self._constraints.counted) if spots else None

    def late_failures(self) -> list[Failure]:
        """Rows that went ahead, and turn out not to be able to."""
        failures: list[Failure] = []
        blamed = set()
        for change, subject, check in reversed(self._constraints.deferred):
            requests, index = change.requests, change.index
            if self.parts[requests].fates[index] is not change or subject in blamed:
                continue
            if (obstacle := check()) and not obstacle.doubtful:
                blamed.add(subject)
                cell = requests.cell(index, *obstacle.positions)
                failures.append((requests, index, [Problem(obstacle.message, obstacle.hint, cell)]))
        return failures or (list(self._held_back()) if self._options.keep_going else [])

    def _held_back(self) -> Iterator[Failure]:
        """The rows for one key stand or fall together, and a cascade spares a row that failed."""
        fallen = {
            (requests.table, self._tokens[requests][index]): (requests, index)
            for requests, part in self.parts.items()
            for index in sorted(part.problems, reverse=True)
        }
        tokens = {token for _, token in fallen}
        for stretch in self.sequence if fallen and self._options.cascade else ():
            for change in stretch.changes:
                for table, effect, *_ in change.effects:
                    if culprit := fallen.get((table, effect.token)):
                        why = "which it would cascade to,"
                        yield change.requests, change.index, _held(change.requests, *culprit, why)
        for requests, part in self.parts.items() if fallen else ():
            for index in compress(
                range(len(requests)), map(tokens.__contains__, self._tokens[requests])
            ):
                culprit = fallen.get((requests.table, self._tokens[requests][index]))
                if culprit and index not in part.problems and part.fates[index] is not NO_ACTION:
                    other, at = culprit
                    yield requests, index, _held(requests, other, at, "which has the same key,")
                    yield other, at, self.parts[other].problems[at]


def _held(requests: Requests, other: Requests, index: int, relation: str) -> list[Problem]:
    place = "" if other is requests else f" of {other.sheet or other.file}"
    return [Problem(f"Held back: row {other.rows[index]}{place}, {relation} failed.")]
