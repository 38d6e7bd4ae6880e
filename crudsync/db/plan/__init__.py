"""Works out what a run would do. Nothing here writes.

The rows are played one at a time, in memory, against the part of the database that they touch.
Whatever a play needed to know and did not is then fetched in bulk, and the rows are played again.
"""

from collections.abc import Sequence

from crudsync.db.catalog import Catalog
from crudsync.db.plan.aliases import require_one_name_for_each_row
from crudsync.db.plan.constraints import Constraints
from crudsync.db.plan.facts import Facts
from crudsync.db.plan.foresight import ask_ahead
from crudsync.db.plan.records import Plan, Verdicts
from crudsync.db.plan.schedule import batches
from crudsync.db.plan.simulate import Simulation
from crudsync.db.requests import Requests
from crudsync.options import Options


class Planner:
    """Good for one transaction: the rows that it reads are locked until that ends."""

    def __init__(
        self, catalog: Catalog, stages: Sequence[Sequence[Requests]], options: Options
    ) -> None:
        """Stages run in order. Within one, the sheets of a workbook, foreign keys decide."""
        self.stages = stages
        self.options = options
        everything = [requests for stage in stages for requests in stage]
        require_one_name_for_each_row(catalog, everything)
        self.facts = Facts(catalog, everything, cascade=options.cascade)
        ask_ahead(self.facts, Constraints(self.facts, cascade=options.cascade))

    def plan(self, verdicts: Verdicts) -> Plan:
        """`verdicts` has the rows whose fate is settled already."""
        verdicts = {requests: dict(settled) for requests, settled in verdicts.items()}
        while True:
            self.options.progress("Planning", 0, None)
            play = Simulation(self.facts, self.options, verdicts)
            for stage in self.stages:
                play.run(stage)
            late = play.late_failures()
            if self.facts.refresh():
                continue
            if not late:
                gathered = batches(play.sequence, by_key=self.facts.catalog.backend.is_server)
                return Plan(list(play.parts.values()), list(gathered), play.unseen)
            for requests, index, problems in late:
                verdicts.setdefault(requests, {})[index] = problems
