"""The planner, on tables in memory: a `Snapshot` is all that it needs."""

from dataclasses import replace

import pytest

from crudsync.engine.plan import Planner, Snapshot
from crudsync.model.changes import ChangeSet, Expected
from crudsync.model.results import Action
from crudsync.model.schema import Column, ForeignKey, Storage, Table, TableName, Unique
from crudsync.model.values import BLANK, Kind, ValueType
from crudsync.options import Options

KINDS_NAME, ITEMS_NAME = TableName("", "kinds"), TableName("", "items")
KIND_OF_ITEM = ForeignKey("fk", ITEMS_NAME, ("kind",), KINDS_NAME, ("id",), "CASCADE", "NO ACTION")


def table(name, other_column, kind, *uniques):
    columns = [
        Column("id", ValueType(Kind.INTEGER, "integer"), Storage(""), nullable=False),
        Column(other_column, ValueType(kind, kind), Storage("")),
    ]
    uniques = [Unique("pk", ("id",)), *uniques]
    return Table(name, name.name, columns, ("id",), uniques, [KIND_OF_ITEM])


KINDS = table(KINDS_NAME, "name", Kind.TEXT, Unique("one_name", ("name",)))
ITEMS = table(ITEMS_NAME, "kind", Kind.INTEGER)
ROWS = {KINDS: [(1, "tools"), (2, "paint")], ITEMS: [(10, 1), (11, 1)]}


class InMemory(Snapshot):
    def table(self, name):
        return {KINDS_NAME: KINDS, ITEMS_NAME: ITEMS}[name]

    def find(self, table, key, values, columns, *, lock):
        pick = table.picker(column.name for column in key)
        narrow = table.picker(column.name for column in columns)
        found = [row for row in ROWS[table] if pick(row) in values]
        return [values.index(pick(row)) for row in found], list(map(narrow, found))

    def count(self, table, key, values):
        indexes, _ = self.find(table, key, values, key, lock=False)
        return [indexes.count(index) for index in range(len(values))]

    def equivalents(self, columns, values):
        return [values.index(value) for value in values]

    def sample(self, table, column, limit):
        return [row[table.position[column.name]] for row in ROWS[table][:limit]]


def change_set(table, *rows):
    actions, *vectors = zip(*rows)
    numbers = range(2, len(rows) + 2)
    return ChangeSet(table, (0,), list(map(Action, actions)), dict(enumerate(vectors)), numbers)


def plan(*change_sets, **options):
    return Planner(InMemory(), [change_sets], Options(**options)).plan({})


def changes(plan):
    return [(change.verb, change.old, change.new) for b in plan.batches for change in b.changes]


def problems(plan):
    return {index: found[0].message for s in plan.sheets for index, found in s.problems.items()}


def test_actions_become_changes_with_old_and_new_values():
    rows = ("add", 12, 2), ("edit", 10, 2), ("edit", 11, BLANK), ("delete", 11, BLANK)
    assert changes(plan(change_set(ITEMS, *rows))) == [
        ("delete", (11, 1), ()),
        ("update", (10, 1), (10, 2)),
        ("insert", (), (12, 2)),
    ]


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [
        (KINDS, ("add", 3, "paint"), "Another row of kinds has name 'paint'."),
        (KINDS, ("edit", 3, "glue"), "No row has this key."),
        (KINDS, ("delete", 1, BLANK), "It would also delete 2 rows of items."),
        (ITEMS, ("edit", 10, 9), "kind 9 refers to no row of kinds."),
    ],
)
def test_a_row_that_the_database_would_refuse_fails(table, row, message):
    planned = plan(change_set(table, row))
    assert (problems(planned), changes(planned)) == ({0: message}, [])


def test_a_parent_goes_in_before_its_child():
    planned = plan(change_set(ITEMS, ("add", 12, 3)), change_set(KINDS, ("add", 3, "glue")))
    assert changes(planned) == [("insert", (), (3, "glue")), ("insert", (), (12, 3))]


def test_a_cascade_is_part_of_the_plan():
    planned = plan(change_set(KINDS, ("delete", 1, BLANK)), cascade=True)
    assert sorted(effect.change.old for _, effect in planned.effects) == ROWS[ITEMS]
    assert planned.deletes == 3


def test_a_row_must_still_hold_what_is_expected():
    edit = change_set(KINDS, ("edit", 1, "glue"))
    planned = plan(replace(edit, expected=Expected({0: (BLANK, "nails")}, since="Monday")))
    assert problems(planned) == {0: "name has changed since Monday, from 'nails' to 'tools'."}
