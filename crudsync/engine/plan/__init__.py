"""Works out what a run would do. Nothing here writes.

The result must be that of running the rows one at a time, but a query for each row would be far too
slow. So the rows are simulated in memory, against a cache of the part of the database that they
touch. What the simulation needed and did not find in the cache is then fetched in bulk, and the
simulation starts again. It ends when nothing was missing, which is mostly the first time.

    snapshot, cache, keys, prefetch      what the database holds
    needed_cells, whole_rows             which cells of that are read
    pending_rows, constraints            what it would hold partway through the run
    simulate, table_order, waiting_rows  the loop over the rows, and which rows must wait
    lookups, placeholders                which parent is meant
    row_identity, decide                 which row is meant, and what is to happen to it
    near_keys                            missing keys that are all but the same as stored ones
    checks, cascades                     whether the constraints allow that, and what follows
    batching, key_ranges                 the changes, gathered for writing
"""

from collections.abc import Sequence
from dataclasses import replace

from crudsync.engine.plan.batching import batches
from crudsync.engine.plan.cache import SnapshotCache
from crudsync.engine.plan.constraints import Constraints
from crudsync.engine.plan.keys import Keys, tables_without_a_stable_key
from crudsync.engine.plan.near_keys import near_key_failures
from crudsync.engine.plan.needed_cells import NeededCells, notes_on_withheld
from crudsync.engine.plan.placeholders import Placeholders
from crudsync.engine.plan.prefetch import prefetch_counts
from crudsync.engine.plan.simulate import Simulation
from crudsync.engine.plan.snapshot import DatabaseSnapshot, Snapshot
from crudsync.engine.plan.whole_rows import read_whole_rows
from crudsync.model.changes import ChangeSet
from crudsync.model.plan import Plan, PriorOutcomes
from crudsync.options import Options

__all__ = ["DatabaseSnapshot", "Planner", "Snapshot"]


class Planner:
    """Plans some change sets. It is good for one transaction, which locks the rows it reads."""

    def __init__(
        self, snapshot: Snapshot, stages: Sequence[Sequence[ChangeSet]], options: Options
    ) -> None:
        """Stages run in order. Within a stage, foreign keys decide the order of the tables."""
        self._stages = stages
        self._options = options
        change_sets = [change_set for stage in stages for change_set in stage]
        snapshot.require_no_aliases(change_sets)
        unstable = tables_without_a_stable_key(change_sets, cascade=options.cascade)
        needed = NeededCells(snapshot, change_sets, unstable, cascade=options.cascade)
        self._cache = SnapshotCache(snapshot, needed)
        self._keys = Keys(self._cache, change_sets, unstable)
        prefetch_counts(self._fresh_constraints())

    def plan(self, prior_outcomes: PriorOutcomes) -> Plan:
        """Makes a plan. It can be called again with other prior outcomes, and reuses its cache."""
        decided = {change_set: dict(rows) for change_set, rows in prior_outcomes.items()}
        if not self._options.exact_keys:
            near = near_key_failures(self._keys, self._cache.snapshot, prior_outcomes)
            for change_set, index, problem in near:
                decided.setdefault(change_set, {})[index] = [problem]
        placeholders = Placeholders(self._stages, prior_outcomes)
        for change_set, index, problem in placeholders.failures():
            known = change_set.problems.get(index, ())
            decided.setdefault(change_set, {}).setdefault(index, [*known, problem])
        stages = placeholders.stages()
        while True:
            self._options.progress("Planning", 0, None)
            constraints = self._fresh_constraints()
            simulation = Simulation(constraints, placeholders, self._options, decided)
            for stage in stages:
                simulation.run(stage)
            late_failures = simulation.late_failures()
            if self._cache.fetch_missing():
                continue
            if not late_failures:
                return self._finished(simulation, constraints)
            for change_set, index, problems in late_failures:
                decided.setdefault(change_set, {})[index] = problems

    def _finished(self, simulation: Simulation, constraints: Constraints) -> Plan:
        if self._cache.needed.may_lack_whole_rows:
            read_whole_rows(self._cache.snapshot, simulation.segments)
        batched = list(batches(simulation.segments, constraints))
        plan = Plan(list(simulation.sheet_plans.values()), batched, simulation.unseen)
        return replace(plan, notes=list(notes_on_withheld(plan)))

    def _fresh_constraints(self) -> Constraints:
        return Constraints(self._cache, self._keys, cascade=self._options.cascade)
