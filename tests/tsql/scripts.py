"""Has --script write every kind of step, for every type of column, as T-SQL."""

from sql_server_script import column

from crudsync.databases import connect
from crudsync.databases.catalog import Catalog
from crudsync.databases.script import script_writer
from crudsync.databases.script.steps import (
    Advance,
    Check,
    Create,
    Keep,
    Rows,
    Task,
    Variable,
    Write,
)
from crudsync.model.values import Kind

TEXTS = ["it's $(a)\nGO\n🙂", "a\n" * 100, "é" * 5001, "é" + "a" * 3000]
VALUES = {
    Kind.INTEGER: [-1],
    Kind.BOOLEAN: [True],
    Kind.DECIMAL: ["-1.50"],
    Kind.FLOAT: [0.1, 1e300],
    Kind.BINARY: [b"", b"1"],
}


def scripts(server, db, types):
    """The texts of whole scripts, GO and all."""
    path = server.folder / "t.sql"
    server.columns[0] = column("id", identity=1)
    assert server.apply("Action,id,name|ADD,5,é|EDIT,1,NULL|DELETE,3,", script=path).undo_script
    yield from (each.read_text() for each in (path, path.with_suffix(".undo.sql")))
    for name, kind in [("é $(a)", "int"), *(("i'd]", kind) for kind in types)]:
        server.columns = [column(name, kind, 8), column("id", default="(NEXT VALUE FOR [a].[b])")]
        with connect(db) as backend:
            table = Catalog(backend).require("t")
            task = Task("a row", list(each_step(table)), masked=True)
            yield "\n".join(script_writer(backend, [table]).lines([task]))


def each_step(table):
    tested, numbered = table.columns
    variable = Variable(1, tested)
    yield Create(table)
    yield Advance(numbered, -1, 7)
    for value in [None, variable, *VALUES.get(tested.type.kind, TEXTS)]:
        cells = [(tested, value)]
        rows = Rows(table, cells, cells)
        yield Write(table, None, cells, keeps=variable)
        yield Write(table, rows, cells, one_of_many=True)
        yield Write(table, rows, (), one_of_many=True)
        yield Check(rows, 1)
        yield Keep(rows, variable)
