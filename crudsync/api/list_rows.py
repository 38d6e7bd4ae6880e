"""The rows of a list in a result. The plan has only those that differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from crudsync.changes.lists.sifting import Part
from crudsync.engine.outcomes import SheetRows, known, with_masked_cells
from crudsync.model.results import Action, Outcome, Row
from crudsync.rules import RULES


@dataclass(eq=False)
class ListRows:
    """A sheet's rows as a `RowGroup`: those that were planned, among those that agree.

    The rows of another database that agree are only counted.
    """

    differing: SheetRows
    good: Outcome
    part: Part

    @cached_property
    def tally(self) -> Counter[tuple[str, Action | None, Outcome]]:
        """How many rows there are of each table, action and outcome."""
        agreeing = self.part.listed - len(self.part.indexes)
        unchanged = (self.part.change_set.table.label, Action.EDIT, Outcome.SKIPPED)
        return self._planned.tally + Counter({unchanged: agreeing})

    @property
    def notable(self) -> Sequence[int]:
        """The indexes of the rows that did not fail, but have a warning."""
        if self.part.whole is None:
            return self._planned.notable
        return sorted(self.part.indexes[index] for index in self._planned.notable)

    def where(self, outcome: Outcome) -> Iterator[Row]:
        """The rows that have this outcome."""
        if outcome is Outcome.SKIPPED:
            return (row for row in self if row.outcome is outcome)
        return self._planned.where(outcome)

    def __len__(self) -> int:
        return len(self._planned if self.part.whole is None else self.part.whole)

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int, /) -> Row:
        whole = self.part.whole
        if whole is None:
            return self._planned[index]
        if index in self._places:
            return self._planned[self._places[index]]
        columns = whole.table.at(whole.key)
        key = {
            column.name: known(whole.vectors[at][index]) for at, column in zip(whole.key, columns)
        }
        row = Row(
            whole.file,
            whole.sheet,
            whole.row_numbers[index],
            whole.table.label,
            Action.EDIT,
            key,
            Outcome.SKIPPED,
            {},
            reason=RULES[Action.EDIT].same.reason,
        )
        return with_masked_cells(row, (column.name for column in columns if column.masked))

    @cached_property
    def _planned(self) -> SheetRows:
        return replace(self.differing, good=self.good)

    @cached_property
    def _places(self) -> dict[int, int]:
        return {index: place for place, index in enumerate(self.part.indexes)}
