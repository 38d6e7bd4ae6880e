"""The stored rows that a list lacks, and the change set that deletes or flags them."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from crudsync.changes.lists.scope import Scope
from crudsync.changes.lists.sifting import find_rows, in_order
from crudsync.changes.lists.terms import Terms
from crudsync.model.changes import ChangeSet, Expected
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Record, picker
from crudsync.model.values import BLANK
from crudsync.options import Options
from crudsync.wording import counted


@dataclass(frozen=True)
class Missing:
    """What is to become of the rows in a list's scope that it does not have."""

    change_set: ChangeSet | None
    keys: Set[Record]
    """The keys of all such rows, whatever becomes of them."""
    in_scope: int
    """How many stored rows the list covers, not counting those that were flagged before."""
    notes: Sequence[str] = ()
    in_doubt: int = 0
    """How many stored rows matched no listed row, while the list may have more than are known."""

    def __len__(self) -> int:
        return len(self.change_set or ())


def find_missing(
    keys: Counter[Record], in_scope: int, scope: Scope, options: Options, unseen: str | None
) -> Missing:
    """`keys` are those of the stored rows that no listed row has matched.

    `unseen` is why the list may have more rows than are known, if it may.
    """
    terms, label = scope.terms, scope.terms.table.label
    if not keys:
        return Missing(None, frozenset(), in_scope)
    if unseen:
        note = f"No row of {label} counts as missing, as {unseen}."
        return Missing(None, frozenset(), in_scope, [note], in_doubt=keys.total())
    if options.missing == "keep":
        note = f"Kept {counted(keys.total(), 'row')} of {label} that the list does not have."
        return Missing(None, keys.keys(), in_scope, [note])
    rows, shared = _stored_rows(keys, scope)
    pending = [row for row in rows if not terms.is_flagged(row)]
    in_scope -= len(rows) - len(pending)
    if not pending:
        return Missing(None, keys.keys(), in_scope)
    change_set = _change_set(pending, terms)
    key_of = picker(terms.key)
    problem = Problem("Another stored row, which is not missing, has the same key.")
    failures = [(index, problem) for index, row in enumerate(pending) if key_of(row) in shared]
    if not (options.missing or terms.flags):
        problem = Problem("The list does not have this row.")
        failures = [(index, problem) for index in range(len(pending))]
    return Missing(change_set.with_problems(failures), keys.keys(), in_scope)


def expecting(rows: Mapping[int, Record], positions: Sequence[int]) -> Expected:
    """Has rows fail if another session changes these cells before the planner has locked them."""
    if not positions:
        return Expected()
    expected = {
        index: tuple(cell if at in positions else BLANK for at, cell in enumerate(row))
        for index, row in rows.items()
    }
    return Expected(expected, "it was compared with the list", "Run this again.")


def _stored_rows(keys: Counter[Record], scope: Scope) -> tuple[list[Record], set[Record]]:
    """The rows that have these keys and are still in scope, and the keys that others have too."""
    terms, table = scope.terms, scope.terms.table
    wanted = sorted(keys, key=in_order)
    positions = {*terms.scope, *terms.flags, *table.positions(table.primary_key)} - table.withheld
    owners, found = find_rows(scope.backend, table, terms.key, wanted, positions)
    by_key: defaultdict[Record, list[Record]] = defaultdict(list)
    for owner, row in zip(owners, found):
        by_key[wanted[owner]].append(row)
    key_of, scope_of, outside = picker(terms.key), picker(terms.scope), scope.outside(found)
    rows, shared = [], set()
    for key in wanted:
        own = [row for row in by_key[key] if key_of(row) == key and scope_of(row) not in outside]
        if len(own) > keys[key] or any(key_of(row) not in keys for row in by_key[key]):
            shared.add(key)
        rows += sorted(own, key=lambda row: in_order(table.identify(row)))
    return rows, shared


def _change_set(rows: Sequence[Record], terms: Terms) -> ChangeSet:
    table, key = terms.table, terms.key
    keys = list(map(picker(key), rows))
    if len(set(keys)) < len(keys) or any(None in each for each in keys):
        key = table.positions(table.primary_key) or key  # The list's key cannot tell them apart.
    vectors = {position: [row[position] for row in rows] for position in key}
    checked = [position for position in (*terms.scope, *terms.key) if position not in key]
    deletes = ChangeSet(
        table,
        key,
        [Action.DELETE] * len(rows),
        vectors,
        [None] * len(rows),
        expected=expecting(dict(enumerate(rows)), checked),
        warns_of_repeats=False,
    )
    if not terms.flags:
        return deletes
    fixed = {*terms.key, *terms.scope, *terms.flags}
    return replace(
        deletes,
        actions=[Action.EDIT] * len(rows),
        vectors=vectors | {at: [flag] * len(rows) for at, flag in terms.flags.items()},
        set_values={at: value for at, value in terms.set_values.items() if at not in fixed},
        volatile=terms.volatile,
    )
