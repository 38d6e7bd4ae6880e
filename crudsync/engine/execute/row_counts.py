"""Checks the database's own count of changed rows against the plan.

The planner foresees cascades from the catalog, and may miss one. So the count is read before and
after writing, and any surplus over the plan must be explained. If a trigger can explain it, it is
shown as a side effect. Otherwise it stops the run.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from crudsync.databases.catalog import Catalog
from crudsync.databases.counter import Changed, Reading, RowCounter
from crudsync.engine.execute.expected_counts import ExpectedCounts
from crudsync.errors import RefusedError, UnavailableError
from crudsync.model.plan import Batch, Plan
from crudsync.model.results import SideEffect
from crudsync.model.schema import Table, TableName
from crudsync.rules import Verb
from crudsync.wording import counted, some_of

_PAST = {Verb.INSERT: "added", Verb.UPDATE: "altered", Verb.DELETE: "deleted"}


class SurplusError(RefusedError):
    """The database changed rows that the plan does not have."""

    def __init__(self, rows: str, remedy: str | None = None) -> None:
        remedy = remedy or "Delete or re-point the rows that refer to it first."
        super().__init__(f"The database also {rows}, which the plan did not show.", remedy)


@contextmanager
def counting(catalog: Catalog, plan: Plan, *, each_batch: bool) -> Iterator[RowCounts]:
    """Has the database count the rows that it changes, while a plan is written and verified."""
    tables = [layer for table in plan.tables for layer in catalog.layers(table)]
    with catalog.backend.counting(tables, catalog.__getitem__) as counter:
        yield RowCounts(catalog, plan, tables, counter, each_batch=each_batch)


class RowCounts:
    """Checks the count after each batch where that is needed, and otherwise once at the end."""

    def __init__(
        self,
        catalog: Catalog,
        plan: Plan,
        tables: Sequence[Table],
        counter: RowCounter | None,
        *,
        each_batch: bool,
    ) -> None:
        self._catalog = catalog
        self._plan = plan
        self._counter = counter
        self._with_triggers = [table.label for table in tables if table.may_have_triggers]
        self._baseline: Reading | None = None
        """The reading that the next is to be compared with."""
        self._each_batch = False
        if counter and counter.at_the_end:
            self._baseline = Reading({})
        elif counter:
            # Such a count includes work that was rolled back, as when a batch is tried in halves.
            self._each_batch = each_batch or any(map(_batches_may_be_halved, tables))
        self._expected = self._nothing_expected()
        """What has been written since the baseline."""
        self._side_effects: defaultdict[TableName, Counter[Verb]] = defaultdict(Counter)
        self.notes: list[str] = []

    @property
    def could_check_each_batch(self) -> bool:
        """Whether writing again with `each_batch` could trace a surplus to its row."""
        return bool(self._counter and not self._counter.at_the_end and not self._each_batch)

    @property
    def is_counting(self) -> bool:
        """Whether the database's count is being checked at all."""
        return self._counter is not None

    def before_batch(self) -> None:
        """Reads the count, unless there is a baseline already."""
        if self._counter and self._baseline is None:
            self._baseline = self._counter.read()

    def after_batch(self, batch: Batch, rewritten: int) -> None:
        """Notes a batch as written. The database was seen to alter `rewritten` of its rows."""
        if self._counter:
            self._expected.add(batch, rewritten)
            if self._each_batch:
                self._check(self._counter)

    def batch_rolled_back(self) -> None:
        """Starts from a new baseline, if the count is being checked for each batch."""
        if self._each_batch:
            self._baseline, self._expected = None, self._nothing_expected()

    def stop(self) -> None:
        """Checks no more. Once a row is refused, later ones meet other data than was planned."""
        self._counter, self._each_batch = None, False

    def finish(self) -> list[SideEffect] | None:
        """Makes the last check, and returns what triggers did. None if that cannot be told."""
        counter = self._counter
        if not counter or counter.at_the_end:
            if counter and self._expected.may_cascade:
                self._check(counter)
            if not self._with_triggers:
                return []
            tables = some_of(self._with_triggers)
            self._note_uncounted(f"Any triggers of {tables} may have changed other rows")
            return None
        # Even if each batch has been checked, deferred triggers have fired since.
        if self._baseline is not None and (self._with_triggers or not self._each_batch):
            self._check(counter)
        emptied = self._emptied_by_triggers()
        if emptied:
            self._note_uncounted(f"Triggers emptied or remade {some_of(emptied)}")
            return None
        side_effects = []
        for name, counts in sorted(self._side_effects.items()):
            numbers = counts[Verb.INSERT], counts[Verb.UPDATE], counts[Verb.DELETE]
            side_effects.append(SideEffect(self._catalog.label(name), *numbers))
        return side_effects

    def _check(self, counter: RowCounter) -> None:
        """Raises SurplusError if more has changed since the baseline than can be explained."""
        start, expected = self._baseline, self._expected
        end = self._baseline = counter.read()
        self._expected = self._nothing_expected()
        if start is None or end is None:
            self._require_no_blind_spot()
            return
        side_effects = self._explained_by_triggers(expected, _difference(start, end))
        uncounted = end.elsewhere - start.elsewhere - expected.total_elsewhere(counter)
        if uncounted > 0:
            if not self._with_triggers:
                raise self._surplus_elsewhere(uncounted, expected)
            self.notes = ["Triggers also wrote to tables that cannot be counted, as virtual ones."]
        for name, counts in side_effects.items():
            self._side_effects[name] += counts

    def _explained_by_triggers(
        self, expected: ExpectedCounts, changed: dict[TableName, Changed]
    ) -> dict[TableName, Counter[Verb]]:
        """The rows beyond the plan, by table. Raises unless triggers can explain them all."""
        for table in expected.tables:
            replaced = changed.get(table.name, Changed()).replaced
            if table.replaces_on_conflict and replaced:
                hint = "Its constraint says ON CONFLICT REPLACE. Give the row a value of its own."
                raise SurplusError(f"deleted {counted(replaced, 'row')} of {table.label}", hint)
        surplus = expected.surplus(changed)
        for name, counts in surplus.items():
            for verb, count in counts.items():
                if not (self._with_triggers and expected.trigger_explains(name, verb, changed)):
                    rows = f"{_PAST[verb]} {counted(count, 'row')} of {self._catalog.label(name)}"
                    raise SurplusError(rows, self._remedy())
        return surplus

    def _surplus_elsewhere(self, count: int, expected: ExpectedCounts) -> SurplusError:
        parents = some_of([table.label for table in expected.tables])
        rows = f"changed {counted(count, 'row')} in a table that refers to {parents}"
        children = []
        for table in expected.tables:
            children += self._catalog.backend.cascading_children(table)
        if children:
            rows += f" ({some_of(children)})"
        return SurplusError(rows, self._remedy())

    def _require_no_blind_spot(self) -> None:
        if self._plan.unseen and self._plan.unseen.counted:
            raise UnavailableError(
                "The server gave no fresh count of the rows that were changed, as other sessions"
                " keep asking for theirs. Nothing was changed.",
                f"Try again, or do without the count. {self._remedy()}",
            )

    def _emptied_by_triggers(self) -> list[str]:
        if not self._with_triggers:
            return []
        created = {table.name for table in self._plan.tables if not table.exists}
        names = set(self._catalog.backend.truncated()) - created
        return sorted(map(self._catalog.label, names))

    def _note_uncounted(self, what: str) -> None:
        self.notes.append(
            f"{what}, which this database does not count. Undo will not reverse that."
        )

    def _nothing_expected(self) -> ExpectedCounts:
        return ExpectedCounts(self._catalog, strict=bool(self._plan.unseen))

    def _remedy(self) -> str | None:
        return self._plan.unseen.spots[0].remedy if self._plan.unseen else None


def _batches_may_be_halved(table: Table) -> bool:
    """Whether the database may refuse a batch whose rows it would take one at a time."""
    return table.has_triggers_or_is_view or table.has_unreadable_uniques or len(table.uniques) > 1


def _difference(start: Reading, end: Reading) -> dict[TableName, Changed]:
    changed = {}
    for name, after in end.by_table.items():
        before = start.by_table.get(name, Changed())
        counts = [max(0, now - was) for was, now in zip(before, after)]
        if any(counts):
            changed[name] = Changed(*counts)
    return changed
