"""For random plans on random schemas, a script leaves just what `apply` would.

Its undo script leaves the start, and a change to a guarded cell meanwhile stops it.
CRUDSYNC_TEST_EXAMPLES sets how many plans each database gets.
"""

import os
import random
from typing import NamedTuple

import pytest
from awkward_text import awkward
from random_runs import random_files
from random_schemas import SIDE_TABLES, Schema
from sql_clients import TUNED, WAYS, commits, run_script, scripted, stops

import crudsync
from crudsync.databases.session import P

pytestmark = pytest.mark.only(*TUNED)

PLANS_PER_SCHEMA = 4
SCHEMAS = int(os.environ.get("CRUDSYNC_TEST_EXAMPLES", "16")) // PLANS_PER_SCHEMA
FIRST_SEED = int(os.environ.get("CRUDSYNC_TEST_SEED", "0"))
GOOD_REFUSALS = ("may reach one row", "A script could also change")


class Example(NamedTuple):
    paths: list
    rows: dict | None
    """What the script left. None if the database refused it."""
    undone: bool | None = None
    """Whether the undo script went through, if there was one."""


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SCHEMAS))
def test_a_script_does_what_apply_would(db, seed, record_property):
    """The schema is built twice, for scripts and for `apply`, as no undo takes a counter back."""
    schema, rng, examples = Schema(db, random.Random(seed)), random.Random(-seed), []
    for _ in range(PLANS_PER_SCHEMA):
        examples += run_scripts(schema, rng)
        if examples and (examples[-1].rows is None or examples[-1].undone is False):
            break  # A failure uses up other generated keys in a script than in `apply`.
    db.empty()
    schema = Schema(db, random.Random(seed))
    for paths, rows, undone in examples:
        try:
            applied = crudsync.apply(paths, db.url, cascade=True, again=True)
        except crudsync.InputError:
            applied = None
        assert rows == (own_rows(schema) if applied and applied.ok else None)
        if undone is not None:
            assert db.undo(applied.run).ok == undone
        ending = {True: "run and undone", False: "run, and undo refused", None: "run"}[undone]
        record_property("example", (db.dialect, f"scripts {ending if rows else 'refused'}"))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SCHEMAS // 2))
def test_awkward_text_in_keys_and_cells(db, seed):
    rng = random.Random(seed)
    text = db.pick(mssql="nvarchar(100)", default="varchar(100)")
    db.sql(f"CREATE TABLE t (k {text} NOT NULL PRIMARY KEY, a {text}, b {text})")
    keys = [f"{n}{awkward(rng)}" for n in range(12)]

    def rows(actions, keys):
        cells = [[rng.choice([awkward(rng) + "x", "NULL"]) for _ in "ab"] for _ in keys]
        body = ([rng.choice(actions), key, *each] for key, each in zip(keys, cells))
        return [["Action", "k", "a", "b"], *body]

    assert db.apply(rows(["ADD"], keys[:8]), "t").ok
    start, sheet = db.rows("t"), rows(["UPSERT", "UPSERT", "DELETE"], rng.choices(keys, k=20))
    result = scripted(db, sheet, "t")
    changed = {row.key["k"] for row in result.where("planned")}
    for key, a, _ in [row for row in start if row[0] in changed][:4]:
        update = f"UPDATE t SET a = {P} WHERE k = {P}"
        other = rng.choice([None, f"{a} ", f"{a[:-1]}X"]) if a else ""
        db.backend.execute(update, [other, key])
        before = db.rows("t")
        stops(db, result.script, "t k ", rng.choice(WAYS))
        assert db.rows("t") == before
        db.backend.execute(update, [a, key])
    commits(db, result.script, rng.choice(WAYS))
    by_script = db.rows("t")
    commits(db, result.undo_script, rng.choice(WAYS))
    assert db.rows("t") == start
    assert db.apply(sheet, "t").ok
    assert db.rows("t") == by_script


def run_scripts(schema, rng):
    """Gives an example, unless every plan that it draws has a failed row."""
    db, start = schema.db, own_rows(schema)
    paths, result = plan_without_failures(schema, rng)
    if not result:
        return []
    print(result.script.read_text(), start, result.notes)
    change_a_guarded_cell(schema, rng, result)
    if run_script(db.url, result.script, rng.choice(WAYS)).failed:
        assert own_rows(schema) == start
        return [Example(paths, None)]
    end = own_rows(schema)
    if not result.undo_script:
        return [Example(paths, end)]
    print(result.undo_script.read_text(), end)
    ran = run_script(db.url, result.undo_script, rng.choice(WAYS))
    print(ran.errors)
    assert own_rows(schema) == (end if ran.failed else start)
    return [Example(paths, end, not ran.failed)]


def plan_without_failures(schema, rng):
    db, dump = schema.db, schema.dump()
    for _ in range(8):
        paths = random_files(schema, rng, dump, db.url, schema.shapes).paths
        try:
            result = crudsync.apply(paths, db.url, cascade=True, script=db.folder / "a.sql")
        except crudsync.InputError as error:
            if not any(reason in error.message for reason in GOOD_REFUSALS):
                raise
            continue
        if result.script:
            return paths, result
    return None, None


def change_a_guarded_cell(schema, rng, result):
    """Sees that stop the script, and puts the cell back."""
    db, candidates = schema.db, []
    if db.dialect != "sqlite" and any(shape.generated for shape in schema.shapes):
        return  # A script that stops may have used up generated keys.
    for row in (*result.where("planned"), *result.cascaded):
        shape, (old, _) = schema.shape_of(row.table), row.changes.get("n", (None, None))
        if old is not None and row.key and not shape.trigger:
            candidates.append((shape.name, row.key | {"n": old}))
    rng.shuffle(candidates)
    for table, cells in candidates:
        where = " AND ".join(f"{name} = {P}" for name in cells)
        values = list(cells.values())
        if db.backend.scalar(f"SELECT COUNT(*) FROM {table} WHERE {where}", values):
            db.backend.execute(f"UPDATE {table} SET n = -n WHERE {where}", values)
            before = schema.dump()
            stops(db, result.script, "", rng.choice(WAYS))
            assert schema.dump() == before
            db.sql(f"UPDATE {table} SET n = -n WHERE n < 0")
            return


def own_rows(schema):
    """Without the stamp, which an undo moves on."""
    return {
        name: sorted((row | {"touched": None} for row in rows), key=repr)
        for name, rows in schema.dump().items()
        if name not in SIDE_TABLES
    }
