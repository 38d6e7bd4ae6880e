"""The moves that take a plan back, once its script has run.

`undo` works from the rows as they were really stored. Here there is only the plan, so wherever that
leaves a doubt there is no undo script.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache, partial

from crudsync.databases.catalog import Catalog
from crudsync.engine.plan.blind_spots import find_blind_spots
from crudsync.journal.undo.obstacles import outlook_before_writing
from crudsync.journal.undo.ordering import Step, in_workable_order
from crudsync.model.plan import Change, Plan
from crudsync.model.schema import Table
from crudsync.rules import Verb
from crudsync.script import moves
from crudsync.script.moves import Move
from crudsync.script.tasks import finding
from crudsync.script.triggers import Stamps


class NotExactError(Exception):
    """Why an undo script could not be exact, to follow a colon."""


def backward(plan: Plan, stamps: Mapping[Table, Stamps], catalog: Catalog) -> Iterator[Move]:
    """The plan's changes, last first and new to old. It may raise NotExactError at any point."""
    outlook = outlook_before_writing(catalog, plan)
    if outlook.obstacles:
        raise NotExactError(outlook.obstacles[0])
    orphans = {orphan.table for orphan in outlook.orphans}
    blind_spots = cache(partial(find_blind_spots, catalog))
    causes = [change for batch in plan.batches for change in batch.changes]
    yield from _finding_generated_keys(plan, causes)
    steps = [step for number, cause in enumerate(causes) for step in _steps(number, cause)]
    for step in in_workable_order(steps[::-1], catalog):
        assert step.row_number is not None
        cause, table = causes[step.row_number], step.table
        move = _move(step, stamps[table])
        if step.then and not move.sets:
            continue
        move.origin = moves.origin_of(cause)
        move.orphans = table.name in orphans
        if not step.cascaded:
            move.effects = _followers(cause, stamps)
            _require_no_rewriting(table, moves.cells_set(cause), _own(stamps[table], cause.verb))
        if step.now:
            _require_findable(move)
            names = {column.name for column in table.at(move.sets)}
            for spot in blind_spots(table, Verb.UPDATE if step.then else Verb.DELETE):
                if not step.then or spot.columns & names:
                    raise NotExactError(f"it could also change {spot.rows}. {spot.remedy}")
        yield move


def _steps(number: int, cause: Change) -> Iterator[Step]:
    """In the plan's order. A step's row number is the number of its cause."""
    now = cause.new
    for table, change, follows, _ in cause.effects:
        if moves.is_same_row(table, change, cause):
            now = change.new
        elif not follows:
            yield Step(table, (), number, change.new, change.old, cascaded=True)
    yield Step(cause.change_set.table, moves.key_of(cause), number, now, cause.old, cascaded=False)


def _followers(cause: Change, stamps: Mapping[Table, Stamps]) -> list[Move]:
    """The rows that will follow their parent's key back by themselves."""
    followers = []
    for table, change, follows, _ in cause.effects:
        if follows and not moves.is_same_row(table, change, cause):
            step = Step(table, (), None, change.new, change.old, cascaded=True)
            followers.append(_move(step, stamps[table]))
    return followers


def _move(step: Step, stamps: Stamps) -> Move:
    table, now, then = step.table, step.now, step.then
    guards: Sequence[int] = range(len(now))
    sets = moves.writable(table, then, range(len(then)))
    if now and then:
        changed = moves.changed(now, then)
        sets = [at for at in sets if at in changed]
        if sets:
            sets += moves.automatic(table, now, then)
        if finding(table, step.key, now):
            guards = changed
    move = Move(table, step.key, now, then, moves.known(table, now, guards, stamps.all), sets)
    own = _own(stamps, Verb.UPDATE if now else Verb.INSERT)
    _require_no_rewriting(table, sets, own | stamps.from_elsewhere)
    move.exact = moves.without_times(table, sets, own | stamps.from_elsewhere)
    return move


def _own(stamps: Stamps, verb: Verb) -> frozenset[int]:
    return stamps.on_insert if verb is Verb.INSERT else stamps.on_update


def _require_no_rewriting(table: Table, sets: Sequence[int], stamped: frozenset[int]) -> None:
    if stamped:
        for column in table.at(moves.without_times(table, stamped.intersection(sets), stamped)):
            raise NotExactError(f"a trigger may rewrite {table.label}.{column.name}.")


def _require_findable(move: Move) -> None:
    """A row without a key must be known in every cell, for then any row like it will do."""
    table = move.table
    if finding(table, move.key, move.old):
        return
    for position, column in enumerate(table.columns):
        if table.is_view or table.inherited or not (column.computed or position in move.guards):
            raise _not_identified(table, position)


def _finding_generated_keys(plan: Plan, causes: Sequence[Change]) -> Iterator[Move]:
    """Reads the keys that the script's inserts were given, from their rows as it has left them."""
    needed = moves.generated_keys(plan)
    last: dict[tuple[Table, Hashable], Change] = {}
    for cause in causes if needed else ():
        last[cause.change_set.table, cause.row_id] = cause
        for table, change, *_ in cause.effects:
            last[table, change.row_id] = change
    for insert in filter(needed.__contains__, causes):
        table, key = insert.change_set.table, moves.key_of(insert)
        row = last[table, insert.row_id].new
        if not (row and finding(table, key, row)):
            raise _not_identified(table, needed[insert][0].position)
        yield Move(table, key, row, row, (), origin=moves.origin_of(insert), keeps=needed[insert])


def _not_identified(table: Table, position: int) -> NotExactError:
    return NotExactError(
        f"the database sets {table.label}.{table.columns[position].name}, and nothing else"
        " identifies such a row."
    )
