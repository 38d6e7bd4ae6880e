"""Turns moves into a script's steps: each write, with the checks that `apply` makes around it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import batched, chain

from crudsync.databases.catalog import Catalog
from crudsync.databases.script.steps import (
    Advance,
    Cells,
    Check,
    Create,
    Keep,
    Rows,
    Step,
    Task,
    Variable,
    Write,
)
from crudsync.errors import InputError
from crudsync.model.changes import shown
from crudsync.model.plan import GeneratedKey
from crudsync.model.schema import CASCADING, Column, ForeignKey, Record, Table, loose_key
from crudsync.model.values import Gap
from crudsync.rules import Verb
from crudsync.script.moves import Move

_MOST_STEPS = 100
"""A cascade can have more checks than one part of a script could hold."""


def finding(table: Table, key: Sequence[int], row: Record) -> Sequence[int]:
    """The columns to find a row by: the first unique ones that it has values in, or else `key`."""
    for names in (table.primary_key, *(unique.columns for unique in table.uniques)):
        positions = table.positions(names)
        if positions and all(_is_known(table, row, at) and row[at] is not None for at in positions):
            return positions
    if all(_is_known(table, row, at) and row[at] is not None for at in key):
        return key
    return ()


def _is_known(table: Table, row: Record, position: int) -> bool:
    return type(row[position]) is not Gap and not table.columns[position].computed


class Tasks:
    """Makes the tasks of one script."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._variables: dict[object, Variable] = {}
        self._explicit: dict[Table, dict[Column, Advance]] = {}
        """The values that have been given to columns whose sequence is yet to be moved."""
        self._cascading = cache(self._cascading_keys)

    def of(self, moves: Iterable[Move], new_tables: Sequence[Table] = ()) -> Iterator[Task]:
        """All of them, in order."""
        for table in new_tables:
            yield Task(f"the new table {table.label}", [Create(table)])
        for move in moves:
            masked = bool(move.table.masked) or any(each.table.masked for each in move.effects)
            steps = self._change(move) if move.old else self._insert(move)
            for some in batched(steps, _MOST_STEPS, strict=False):
                yield Task(_name(move), some, masked)
        for table, advances in self._explicit.items():
            if advances:
                yield Task(f"the sequence of {table.label}", list(advances.values()))

    def _insert(self, move: Move) -> list[Step]:
        table, new = move.table, move.new
        if not move.sets:
            raise InputError(f"A script cannot add a row without any value: {_name(move)}.")
        counted = not table.fires(Verb.INSERT, "INSTEAD")
        write = Write(
            table, None, self._cells(table, new, move.sets), counted, orphans=move.orphans
        )
        steps: list[Step] = [*self._advances(move), write]
        key = move.key if all(_is_known(table, new, at) for at in move.key) else ()
        if key and not table.is_unique(table.at(key)) and None not in (new[at] for at in key):
            steps.insert(0, Check(Rows(table, self._cells(table, new, key)), 0))
        found = Rows(table, self._cells(table, new, finding(table, key, new)))
        keeps = list(move.keeps)
        if keeps and not found.key:
            first = keeps.pop(0)
            write.keeps = self._new_variable(first, table.columns[first.position])
            found = Rows(table, [(write.keeps.column, write.keeps)])
        must_check = table.is_view or not counted or (move.exact and table.must_be_read_back)
        if found.key and (must_check or keeps):
            steps.append(Check(found._replace(guards=self._cells(table, new, move.exact)), 1))
        return steps + [self._keep(key, key.position, found) for key in keeps]

    def _change(self, move: Move) -> list[Step]:
        table, new = move.table, move.new
        rows = self._rows(move)
        if new and not move.sets:
            return [Check(rows, 1), *(self._keep(key, key.position, rows) for key in move.keeps)]
        counted = not table.fires(Verb.UPDATE if new else Verb.DELETE, "INSTEAD")
        before, after = self._cascade_checks(move, rows)
        # With its parent locked, no child can come between the count and the write.
        if rows.key and (before or not counted):
            before.insert(0, Check(rows, 1))
        one_of_many = not rows.key and not table.is_view
        cells = self._cells(table, new, move.sets)
        write = Write(table, rows, cells, counted, one_of_many, orphans=move.orphans)
        if rows.key and table.must_be_read_back:
            after.append(self._has_happened(move, rows))
        return [*before, write, *after]

    def _has_happened(self, move: Move, rows: Rows) -> Check:
        """A trigger can swallow a write, although the database counts it."""
        table = move.table
        if not move.new:
            return Check(Rows(table, rows.key), 0)
        if move.exact:
            key = self._cells(table, move.new, finding(table, move.key, move.new))
            if key:
                return Check(Rows(table, key, self._cells(table, move.new, move.exact)), 1)
        changed = [at for at in move.sets if _is_known(table, move.old, at)]
        return Check(Rows(table, rows.key, self._cells(table, move.old, changed)), int(not changed))

    def _rows(self, move: Move) -> Rows:
        """Finds a move's row, if it is as planned."""
        table, old = move.table, move.old
        key = finding(table, move.key, old)
        others = [at for at in move.key if _is_known(table, old, at)]
        guards = dict.fromkeys([*key, *others, *move.guards])
        return Rows(table, self._cells(table, old, key), self._cells(table, old, guards))

    # Cascades

    def _cascade_checks(self, move: Move, rows: Rows) -> tuple[list[Step], list[Step]]:
        """Steps for before and after a write, so that it cascades to the planned rows only."""
        before: list[Step] = []
        after: list[Step] = []
        if not self._cascading(move.table):
            return before, after
        # Rows without a key may be identical.
        reached = Counter(_hashable(self._rows(effect)) for effect in move.effects)
        before += [Check(each, count) for each, count in reached.items()]
        family = [move, *move.effects]
        for table in dict.fromkeys(member.table for member in family):
            for foreign_key in self._cascading(table):
                parents = [member for member in family if _cascades(member, table, foreign_key)]
                for parent, count in self._count_children(foreign_key, parents, family):
                    found = rows if parent is move else self._rows(parent)
                    children = self._children(foreign_key, parent, found, before)
                    before.append(Check(children, count))
                    if count and not parent.new:  # A trigger or a disabled key can prevent it.
                        after.append(Check(children, 0))
        return before, [*after, *self._own_references(move)]

    def _own_references(self, move: Move) -> Iterator[Check]:
        """To a plan, a key in another letter case is no change. It may yet cascade to its row."""
        table, old, new = move.table, move.old, move.new
        for foreign_key in self._cascading(table) if new else ():
            pick = table.picker(foreign_key.parent_columns)
            is_respelled = pick(old) != pick(new) and loose_key(pick(old)) == loose_key(pick(new))
            if is_respelled and foreign_key.child == table.name:
                key = self._cells(table, new, table.positions(foreign_key.parent_columns))
                written = [at for at in table.positions(foreign_key.columns) if at in move.sets]
                yield Check(Rows(table, key, self._cells(table, new, written)), 1)

    def _cascading_keys(self, table: Table) -> list[ForeignKey]:
        """With those to a single partition, which a plan misses and `apply` finds by its count."""
        catalog = self._catalog
        stored_in = {layer.name for layer in catalog.layers(table)}
        parts = [
            name for name in catalog.labels if stored_in.intersection(catalog.lineage(name)[1:])
        ]
        keys: dict[object, ForeignKey] = {}
        for key in chain(table.inbound_keys, *(catalog[name].inbound_keys for name in parts)):
            if (
                key.cascades
                and catalog.can_see(key)
                and table.position.keys() >= {*key.parent_columns}
            ):
                # Each partition has a copy of its table's keys.
                keys.setdefault(replace(key, name="", parent=table.name), key)
        return list(keys.values())

    def _count_children(
        self, foreign_key: ForeignKey, parents: list[Move], family: list[Move]
    ) -> Iterator[tuple[Move, int]]:
        """For each parent, how many rows of the family refer to it."""
        if not parents:
            return
        table, child = parents[0].table, self._catalog[foreign_key.child]
        pick_key, pick_reference = (
            table.picker(foreign_key.parent_columns),
            child.picker(foreign_key.columns),
        )
        keys = [pick_key(parent.old) for parent in parents]
        references = Counter(
            pick_reference(member.old) for member in family if member.table.name == child.name
        )
        columns = table.named(foreign_key.parent_columns)
        strays = list(filter(_has_values, references.keys() - keys))
        if strays and not all(column.storage.exact for column in columns):
            # A child may spell its parent's key otherwise, as in another letter case.
            values = [*filter(_has_values, keys), *strays]
            firsts = self._catalog.backend.equivalents(columns, values)
            for stray, first in zip(strays, firsts[-len(strays) :]):
                if values[first] != stray:
                    references[values[first]] += references[stray]
        for parent, key in zip(parents, keys):
            yield parent, references[key] if Gap not in map(type, key) else 0

    def _children(
        self, foreign_key: ForeignKey, parent: Move, found: Rows, steps: list[Step]
    ) -> Rows:
        """Adds to `steps` if the parent's key is a generated one, which must be read first."""
        table, child = parent.table, self._catalog[foreign_key.child]
        cells = []
        for column, position in zip(
            child.named(foreign_key.columns), table.positions(foreign_key.parent_columns)
        ):
            value = parent.old[position]
            if type(value) is Gap:
                keep = self._keep(object(), position, found)
                steps.append(keep)
                value = keep.variable
            cells.append((column, self._variables[value] if type(value) is GeneratedKey else value))
        return Rows(child, cells, parent_columns=table.named(foreign_key.parent_columns))

    # Generated values

    def _cells(self, table: Table, row: Record, positions: Iterable[int]) -> Cells:
        columns, variables = table.columns, self._variables
        return [
            (columns[at], variables[row[at]] if type(row[at]) is GeneratedKey else row[at])
            for at in positions
        ]

    def _new_variable(self, key: object, column: Column) -> Variable:
        self._variables[key] = Variable(len(self._variables) + 1, column)
        return self._variables[key]

    def _keep(self, key: object, position: int, rows: Rows) -> Keep:
        return Keep(rows, self._new_variable(key, rows.table.columns[position]))

    def _advances(self, move: Move) -> Iterator[Advance]:
        """Notes an insert's explicit values. A sequence must pass those before it is used."""
        for column, value in zip(move.table.columns, move.new):
            if not column.sequence:
                continue
            advances = self._explicit.setdefault(move.table, {})
            if type(value) is Gap:
                if column in advances:
                    yield advances.pop(column)
            elif str(value).lstrip("-").isdecimal():
                number = int(value)
                advance = advances.setdefault(column, Advance(column, number, number))
                advance.lowest = min(advance.lowest, number)
                advance.highest = max(advance.highest, number)


def _cascades(move: Move, table: Table, foreign_key: ForeignKey) -> bool:
    """Whether a move takes from a row of this table the value that its children refer to."""
    if move.table is not table:
        return False
    pick = table.picker(foreign_key.parent_columns)
    if None in pick(move.old) or (move.new and pick(move.new) == pick(move.old)):
        return False
    return foreign_key.action(Verb.UPDATE if move.new else Verb.DELETE) in CASCADING


def _has_values(record: Record) -> bool:
    return not any(cell is None or isinstance(cell, Gap | GeneratedKey) for cell in record)


def _hashable(rows: Rows) -> Rows:
    return rows._replace(key=tuple(rows.key), guards=tuple(rows.guards))


def _name(move: Move) -> str:
    """Such as: products id 3 (prices.xlsx, row 4)."""
    table, row = move.table, move.old or move.new
    key = move.key
    if not (key and _has_values(tuple(row[at] for at in key))):
        key = tuple(finding(table, (), row))
    cells = [(table.columns[at], row[at]) for at in key if type(row[at]) is not GeneratedKey]
    name = " and ".join(f"{column.name} {shown(value, column)}" for column, value in cells)
    name = f"{table.label} {name}" if name else f"a row of {table.label}"
    if move.origin:
        name += f" ({move.origin})"
    if not name.isprintable():  # An error puts it on a terminal.
        name = "".join(character if character.isprintable() else "?" for character in name)
    return name
