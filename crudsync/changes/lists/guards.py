"""Why a plan for lists must not be written. Above all, a short list must not empty a table."""

from collections.abc import Iterator, Sequence

from crudsync.changes.lists.compare import Comparison
from crudsync.errors import CrudsyncError
from crudsync.model.changes import spelled_out
from crudsync.model.plan import Plan
from crudsync.model.results import Action
from crudsync.model.schema import picker
from crudsync.options import Options
from crudsync.wording import counted

_FEW = 10
_SHARE = 5
"""More than `_FEW` rows, and more than one in `_SHARE`, are too many to lose unasked."""
_IF_MEANT = "If the list is complete, allow it with --max-deletes {}."


def objections(
    comparisons: Sequence[Comparison], options: Options, plan: Plan
) -> Iterator[CrudsyncError]:
    """The reasons, with the most basic first."""
    if options.max_deletes is None:
        yield from _empty_lists(comparisons, options)
    if not (options.missing or options.missing_set):
        yield from _undecided(comparisons)
    if options.max_deletes is None:
        yield from _short_lists(comparisons, options)
    elif options.missing_set:
        lost = plan.deletes + sum(len(each.missing) for each in comparisons)
        if lost > options.max_deletes:
            rows = counted(lost, "row")
            yield CrudsyncError(f"It would flag {rows}; --max-deletes is {options.max_deletes}.")
    if options.keep_going:
        yield from _doubtful_keys(comparisons, plan)
    yield from _cascades_into_lists(comparisons, plan)


def _empty_lists(comparisons: Sequence[Comparison], options: Options) -> Iterator[CrudsyncError]:
    for each in comparisons:
        # An empty file is nearly always a failed extract. Two empty tables simply agree.
        if not each.listed and (options.from_db is None or each.missing.in_scope):
            message = f"The list for {each.terms.table.label} has no rows."
            yield CrudsyncError(message, _IF_MEANT.format(_total(comparisons)))


def _undecided(comparisons: Sequence[Comparison]) -> Iterator[CrudsyncError]:
    lacking = [
        f"{counted(len(each.missing), 'row')} of {each.terms.table.label}"
        for each in comparisons
        if each.missing
    ]
    if lacking:
        yield CrudsyncError(
            f"The list lacks {' and '.join(lacking)}.",
            "Say what becomes of such rows: --missing delete, --missing keep or --missing-set"
            " COLUMN=VALUE. If the list covers only part of the table, add --scope.",
        )


def _short_lists(comparisons: Sequence[Comparison], options: Options) -> Iterator[CrudsyncError]:
    verb = "flag" if options.missing_set else "delete"
    for each in comparisons:
        lost, stored = len(each.missing), each.missing.in_scope
        if lost > _FEW and lost * _SHARE > stored:
            where = " in the scope" if each.terms.scope else ""
            yield CrudsyncError(
                f"It would {verb} {lost:,} of the {stored:,} rows of {each.terms.table.label}"
                f"{where}, which is more than a fifth.",
                _IF_MEANT.format(_total(comparisons)),
            )


def _total(comparisons: Sequence[Comparison]) -> int:
    return sum(len(each.missing) for each in comparisons)


def _doubtful_keys(comparisons: Sequence[Comparison], plan: Plan) -> Iterator[CrudsyncError]:
    """A new row that fails for its key may be a stored row whose key is mistyped."""
    plans = {sheet.change_set: sheet for sheet in plan.sheets}
    for each in comparisons:
        for change_set in (part.change_set for part in each.parts if each.missing):
            letters = [change_set.letters[at] for at in change_set.key if at in change_set.letters]
            for index, problems in plans[change_set].problems.items():
                cells = {f"{letter}{change_set.row_numbers[index]}" for letter in letters}
                is_new = change_set.actions[index] is Action.ADD and change_set.is_open(index)
                if is_new and any(problem.cell in cells for problem in problems):
                    yield CrudsyncError(
                        f"The key in row {change_set.row_numbers[index]} of {change_set.file} is"
                        f" in doubt, so no row of {each.terms.table.label} can count as missing.",
                        "Mend it, or use --missing keep.",
                    )


def _cascades_into_lists(comparisons: Sequence[Comparison], plan: Plan) -> Iterator[CrudsyncError]:
    """A cascade must not undo what a list says, in a row that agrees or is out of its scope."""
    by_table = {each.terms.table: each for each in comparisons}
    for cause, effect in plan.effects:
        each, old, new = by_table.get(effect.table), effect.change.old, effect.change.new
        if not each or effect.follows or picker(each.terms.key)(old) in each.missing.keys:
            continue
        listed = {at for part in each.parts for at in part.change_set.vectors}
        if not new or any(old[position] != new[position] for position in listed):
            yield CrudsyncError(
                f"The {cause.verb} in {cause.change_set.table.label} would cascade to the row of"
                f" {effect.table.label} with {spelled_out(effect.table, each.terms.key, old)},"
                " which is not missing from its list.",
                "Make the lists agree with each other.",
            )
