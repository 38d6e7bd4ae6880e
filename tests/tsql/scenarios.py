"""Has crudsync send every kind of statement that it has for SQL Server, to a scripted connection.

When collect.py names SQL that was never sent, add what sends it here.
"""

from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import journal_scenarios
from scripts import scripts
from sql_server_script import Script, column, error, proof

import crudsync
from crudsync.databases import connect
from crudsync.databases.base import Assignment, NewRows, Write
from crudsync.databases.catalog import Catalog
from crudsync.databases.mssql import connecting
from crudsync.errors import InputError
from crudsync.journal import pruning, reading
from crudsync.journal.records import Mark
from crudsync.journal.store import TABLES, VERSION, Journal
from crudsync.model.schema import TableName
from crudsync.model.values import Kind

DB = "mssql://script/shop"
MIXED = "Action,id,name|ADD,5,e|ADD,6,NULL|EDIT,1,x|EDIT,2,y|DELETE,3,|DELETE,4,"
TYPES = [
    *("tinyint", "smallint", "int", "bigint", "bit", "decimal", "money", "smallmoney", "float"),
    *("real", "char", "varchar", "nchar", "nvarchar", "text", "ntext", "binary", "varbinary"),
    *("image", "rowversion", "date", "time", "datetime", "smalldatetime", "datetime2"),
    *("datetimeoffset", "uniqueidentifier", "xml", "json", "hierarchyid", "geography", "geometry"),
    *("sql_variant", "vector"),
]


class Server(Script):
    def __init__(self, level, folder):
        super().__init__()
        self.level, self.since_2016, self.folder = level, level >= 130, folder
        self.stored = {n: (n, "old") for n in range(1, 5)}

    def apply(self, rows, **options):
        (path := self.folder / "t.csv").write_text(rows.replace("|", "\n"))
        return crudsync.apply(path, DB, **options)


def plain_table(server):
    server.columns.append(column("n"))
    server.stored = {n: (n, "old", n) for n in range(1, 5)}
    assert server.apply("Action,id,name,n|ADD,5,e,|EDIT,1,NULL,|EDIT,2,x,7|EDIT,3,,8|DELETE,4,,").ok


def identity_and_trigger(server):
    server.columns[0] = column("id", identity=1)
    assert server.apply(f"{MIXED}|ADD,,g").ok
    server.trigger()
    assert server.apply("Action,id,name|ADD,9,e|ADD,,f|EDIT,1,z|DELETE,2,").ok


def instead_of_trigger(server):
    server.columns[0] = column("id", identity=1)
    server.trigger(instead=True)
    assert server.apply(f"{MIXED}|ADD,,g").ok


def view(server):
    server.is_view = True
    server.trigger(instead=True)
    assert server.apply(MIXED, key="id").ok


def refusal(server):
    server.columns[0] = column("id", identity=1)
    server.answers["INSERT INTO [dbo].[t]"] = [error("23000", "CHECK failed.", 547)]
    assert server.apply(MIXED).counts.failed == 2


def sequence(server):
    server.columns[0] = column("id", default="(NEXT VALUE FOR [a].[b]]c])")
    server.answers["sys.sequences"] = [[(4, 1, 1)]]
    assert server.apply(MIXED).ok


def masked_column(server):
    server.columns[1] = column("name", "varchar", 20, masked=1)
    assert server.apply(MIXED).ok


def cascade_without_view_definition(server):
    key = ("fk", "dbo", "child", "dbo", "t", "CASCADE", "NO_ACTION", 0, 1, "id", "id", 0)
    server.answers["sys.foreign_keys"] = [[key]]
    server.answers["'VIEW DEFINITION'"] = [[(0, 1)]]
    assert server.apply(MIXED, cascade=True).ok


def new_table(server):
    rows = (
        "Action,id,a,b,c,d,e,f,g"
        "|ADD,k,1,1.5,true,2027-01-04,09:30,2027-01-04 09:30,2027-01-04 09:30+01:00"
    )
    server.answers["PARTITION BY"] = [[]]
    assert server.apply(rows, table="other.[new ]] one]", key="id", create=True).ok


def each_type(server):
    """Each type as a key and as a value, in each read and write that the engine can ask for."""
    for kind in TYPES:
        server.columns = [column("i'd]", kind, 8), column("value", kind, -1)]
        server.answers = {"AS s": [[]], "SELECT COUNT(*) FROM [": [[(0,)]]}
        with connect(DB) as backend, backend.transaction(write=True):
            use_table(backend, Catalog(backend).require("t"))


def use_table(backend, table):
    key, value = table.columns
    sample = b"1" if key.type.kind is Kind.BINARY else 1
    backend.find(table, [key], [(sample,), (None,)])
    if value.type.may_be_large:
        backend.find(table, [key], [(sample,)], columns=backend.abridged(value))
    backend.count(table, [key], [(sample,)])
    backend.size(table)
    backend.select(table, table.columns, [key], "1 = 1 -- The user's own.", limit=5)
    backend.as_stored(value, [sample])
    with patch.object(backend, "chunk_rows", return_value=1):
        backend.equivalents([key], [(sample,), (sample,)])
    backend.equivalents([key], [(sample,), (sample,)])
    rows = NewRows(table.columns, [[sample], [sample]])
    updates = backend.updates(table, [key], [[sample]], [Assignment(value, [sample])])
    writes = [
        Write(table, rows),
        Write(table, rows, fetch=True),
        Write(replace(table, primary_key=()), rows, fetch=True),
        Write(table, list(updates)),
        Write(table, list(backend.deletes(table, [key], [(sample,), (None,)]))),
        Write(table, [backend.delete_some(table, [key], (sample,), 2)]),
    ]
    backend.connection.answers = {"crudsync proof": [[], proof()]}
    list(backend.write_each(writes))


def snapshot(server):
    for allowed in (0, 1):
        server.answers["snapshot_isolation_state"] = [[(allowed,)]]
        with connect(DB) as backend, backend.snapshot():
            pass


def journal(server):
    listed = [(schema, f"crudsync_{name}", "dbo") for name in TABLES for schema in ("dbo", "old")]
    server.answers["FROM sys.tables"] = [[("dbo", "t", "dbo"), *listed]]
    server.answers["SELECT version_num"] = [[(VERSION,)]]
    with connect(DB) as backend:
        journal = Journal(Catalog(backend), None)
        backend.login()
        backend.revive()
        journal.require_no_other_journal([TableName("dbo", "t")])
        with suppress(InputError):  # With no rows in either, the one is a copy of the other.
            journal.require_original(1, [TableName("old", "t")])
        assert not journal.created
        assert not reading.runs(journal, limit=5)
        assert not reading.runs(journal, only=[1])
        assert not reading.sheets(journal, "run", [1, 2])
        assert not list(reading.changes(journal, 1, sheet=1))
        assert not reading.marks(journal, 1, 1, Mark.FAILED)
        assert not pruning.old_runs(journal, 30).runs
        pruning.prune(journal, pruning.OldRuns([1, 2]))


SCENARIOS = [
    *(plain_table, identity_and_trigger, instead_of_trigger, view, refusal, sequence),
    *(masked_column, cascade_without_view_definition, new_table, each_type, snapshot, journal),
    *journal_scenarios.SCENARIOS,
]


def statements(level, folder):
    """Each batch that a server at this compatibility level is sent, and each statement in one."""
    for scenario in SCENARIOS:
        server = Server(level, folder)
        with patch.object(connecting, "connect", return_value=server):
            scenario(server)
        for batch in server.sent:
            yield batch.sql
            yield from (statement.sql for statement in batch.statements)
    server = Server(level, folder)
    with patch.object(connecting, "connect", return_value=server):
        yield from scripts(server, DB, TYPES)
