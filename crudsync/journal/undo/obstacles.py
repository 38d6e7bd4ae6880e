"""Whether `undo` could reverse a plan, so that nobody counts on an undo that would fail."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crudsync.databases.catalog import Catalog
from crudsync.model.changes import Orphan
from crudsync.model.plan import Batch, Change, GeneratedKey, Plan
from crudsync.model.schema import ForeignKey, Record, Table, picker
from crudsync.model.values import UNKNOWN, Gap
from crudsync.rules import Verb


class UndoOutlook(NamedTuple):
    """What an undo would be up against."""

    obstacles: Sequence[str] = ()
    """Each completes "This run cannot be undone:"."""
    orphans: Sequence[Orphan] = ()
    """Old values without a parent, which an undo may put back as they were."""


def outlook_before_writing(catalog: Catalog, plan: Plan) -> UndoOutlook:
    """Looks for obstacles in the plan, and in the rows as they are before it is written."""
    obstacles: list[str] = []
    orphans: list[Orphan] = []
    for table, changes in _by_table(plan).items():
        obstacles += _in_the_table(catalog, table, changes)
        obstacles += _in_large_values(catalog, table, changes)
        for key in filter(catalog.can_see, table.foreign_keys):
            if key.child == table.name and not key.trusted:
                orphans += _orphans(catalog, key, changes)
            if key.parent == table.name and _adopts_children(catalog, key, changes):
                obstacles.append(
                    f"it gives a row of {table.label} a value that other rows of"
                    f" {catalog.label(key.child)} refer to already."
                )
    for batch in plan.batches:
        obstacles += _in_new_rows(catalog, batch)
    for cause in dict.fromkeys(cause for cause, _ in plan.effects):
        obstacles += _in_a_cascade(cause)
    if orphans and not catalog.backend.restores_orphans:
        label = catalog.label(orphans[0].table)
        obstacles.append(f"a row of {label} refers to no row now, and would not be let in again.")
    return UndoOutlook(list(dict.fromkeys(obstacles)), orphans)


def outlook_after_writing(
    outlook: UndoOutlook, stored: Plan, removed_by_triggers: Sequence[Table]
) -> UndoOutlook:
    """Adds the obstacles that only the rows as they were stored can show."""
    obstacles = list(outlook.obstacles)
    for table in removed_by_triggers:
        obstacles.append(f"a trigger removes a row of {table.label} that it edits.")
    for batch in stored.batches:
        if batch.table.is_view and batch.key:
            keys = map(picker(batch.key), _added_rows(batch))
            if any(UNKNOWN in key or None in key for key in keys):
                obstacles.append(_key_not_returned(batch.table))
    return outlook._replace(obstacles=obstacles)


def notes_on_undo(plan: Plan, outlook: UndoOutlook) -> Iterator[str]:
    """Tells the user what undo will not be able to do."""
    for obstacle in outlook.obstacles:
        yield f"This run cannot be undone: {obstacle}"
    if plan.unseen and not plan.unseen.counted:
        for spot in plan.unseen.spots:
            yield (
                f"--cascade may also change {spot.rows}, which this login cannot see. Undo will"
                f" not be able to restore those. {spot.remedy}"
            )


def _by_table(plan: Plan) -> dict[Table, list[Change]]:
    changes: defaultdict[Table, list[Change]] = defaultdict(list)
    for batch in plan.batches:
        changes[batch.table] += batch.changes
    for _, effect in plan.effects:
        changes[effect.table].append(effect.change)
    return changes


def _added_rows(batch: Batch) -> list[Record]:
    return [change.new for change in batch.changes if not change.old]


def _in_the_table(catalog: Catalog, table: Table, changes: Sequence[Change]) -> Iterator[str]:
    if catalog.hides_columns(table) and not all(change.new for change in changes):
        yield f"{table.label} may not show whole the rows that it deletes."
    for position, column in enumerate(table.columns):
        if column.storage.writable or column.computed:
            continue
        if any(not change.new and change.old[position] is not None for change in changes):
            yield f"it deletes values of {table.label}.{column.name} that cannot be written."
    if table.is_view:
        verbs = {change.verb for change in changes}
        for verb, opposite in ((Verb.DELETE, Verb.INSERT), (Verb.INSERT, Verb.DELETE)):
            # SQLite writes through a view only by triggers. Elsewhere the view may do it itself.
            needed = verb is Verb.DELETE or not catalog.backend.is_server
            one_way = table.fires(verb, "INSTEAD") and not table.fires(opposite, "INSTEAD")
            if verb in verbs and needed and one_way:
                yield f"{table.label} has a trigger for {verb}s, and none for {opposite}s."


def _in_large_values(catalog: Catalog, table: Table, changes: Sequence[Change]) -> Iterator[str]:
    limit = catalog.backend.longest_value
    for position, column in enumerate(table.columns):
        if limit is None or column.computed or not column.type.may_be_large:
            continue
        for change in changes:
            value = change.old[position] if change.old else None
            if isinstance(value, str) and len(value) > limit // 4:  # UTF-8 has up to 4 bytes each.
                value = value.encode()
            is_too_long = isinstance(value, bytes) and len(value) > limit
            if is_too_long and not (change.new and change.new[position] == change.old[position]):
                yield (
                    f"it removes a value of {table.label}.{column.name} that is longer than the"
                    f" {limit:,} bytes that the server takes at once."
                )


def _in_new_rows(catalog: Catalog, batch: Batch) -> Iterator[str]:
    """An added row can be taken out only if it can be found again."""
    table, returns_rows = batch.table, catalog.backend.returns_rows
    if batch.key and returns_rows:
        return
    added = _added_rows(batch)
    if added and batch.key:
        for position in table.positions(table.primary_key) or batch.key:
            is_returned = table.columns[position].identity or position not in batch.key
            if not is_returned and any(row[position] is UNKNOWN for row in added):
                yield _key_not_returned(table)
    elif added:
        triggers = [trigger for trigger in table.triggers if trigger.verb is Verb.INSERT]
        unseen = ("INSTEAD",) if returns_rows else ("INSTEAD", "BEFORE")
        if any(trigger.updates(table.name) or trigger.timing in unseen for trigger in triggers):
            yield f"{table.label} has no key, and a trigger may rewrite the rows that it adds."
        if not any(column.storage.comparable for column in table.columns):
            yield f"{table.label} has no key, and no column that can be compared."
        elif not catalog.backend.can_delete_some and _has_stored_twin(catalog, table, added):
            yield (
                f"it adds a row that {table.label} has already, and on {catalog.backend.title}"
                " crudsync cannot delete just one of them."
            )


def _has_stored_twin(catalog: Catalog, table: Table, added: Sequence[Record]) -> bool:
    """A row that is to get a value from the database is taken to be unlike any other."""
    key = [position for position, column in enumerate(table.columns) if column.storage.comparable]
    values = dict.fromkeys(map(picker(key), added))
    known = [value for value in values if not any(map(_is_generated, value))]
    return any(catalog.backend.count(table, table.at(key), known))


def _in_a_cascade(cause: Change) -> Iterator[str]:
    """Undo moves a parent back, and then mends its children. One that is in the way stops it."""
    if not cause.new:
        return
    updates = [(cause.change_set.table, cause)]
    updates += [(effect.table, effect.change) for effect in cause.effects]
    moved_to = set()
    for parent, change in updates:
        for key in parent.inbound_keys:
            pick = parent.picker(key.parent_columns)
            if pick(change.old) != pick(change.new) and None not in pick(change.new):
                moved_to.add((key, pick(change.new)))
    for effect in cause.effects:
        child = effect.table
        values = [
            (key, child.picker(key.columns)(effect.change.new)) for key in child.outbound_keys
        ]
        if not effect.follows and not moved_to.isdisjoint(values):
            yield f"its cascade resets a row of {child.label}, yet leaves it under the new key."


def _key_not_returned(table: Table) -> str:
    return f"the database does not tell which keys it gives to new rows of {table.label}."


def _orphans(catalog: Catalog, key: ForeignKey, changes: Sequence[Change]) -> list[Orphan]:
    """The stored values of a foreign key that the changes remove, and that have no parent."""
    if not catalog.sees_all(key.parent):
        return []
    parent, pick = catalog[key.parent], catalog[key.child].picker(key.columns)
    removed = {
        pick(_as_first_read(change)): None
        for change in changes
        if change.old and not (change.new and pick(change.new) == pick(change.old))
    }
    values = list(filter(_is_a_value, removed))
    counts = catalog.backend.count(parent, parent.named(key.parent_columns), values)
    return [Orphan(key.child, key.columns, value) for value, n in zip(values, counts) if not n]


def _as_first_read(change: Change) -> Record:
    while change.before:
        change = change.before
    return change.old or (None,) * len(change.new)


def _adopts_children(catalog: Catalog, key: ForeignKey, changes: Sequence[Change]) -> bool:
    """In MySQL, two parents can share a value. Neither can then give it up without its children."""
    child, parent = catalog[key.child], catalog[key.parent]
    if parent.is_unique(parent.named(key.parent_columns)) or not catalog.may_read(child.name):
        return False
    pick = parent.picker(key.parent_columns)
    taken = {
        pick(change.new): None
        for change in changes
        if change.new and not (change.old and pick(change.old) == pick(change.new))
    }
    values = list(filter(_is_a_value, taken))
    return any(catalog.backend.count(child, child.named(key.columns), values))


def _is_a_value(value: Record) -> bool:
    return not any(cell is None or _is_generated(cell) for cell in value)


def _is_generated(cell: object) -> bool:
    return isinstance(cell, Gap | GeneratedKey)
