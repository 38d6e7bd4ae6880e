"""Sources in memory, wrong arguments, threads, and the caller's process."""

import gc
import io
import signal
import sqlite3
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from decimal import Decimal

import pytest
import sqlalchemy as sa
from harness import outcomes

import crudsync
from crudsync.errors import InputError
from crudsync.options import ApplyOptions

on_sqlite = pytest.mark.only("sqlite")
CSV = b"Action,id,name\nUPSERT,1,a\n"


@pytest.fixture
def t(db):
    db.sql("CREATE TABLE t (id AUTO PRIMARY KEY, name STRING)")
    return db


def apply(t, source, **options):
    return crudsync.apply(source, t.url, **{"table": "t"} | options)


def test_a_list_of_dicts_is_previewed_applied_and_undone(t):
    rows = [{"Action": "ADD", "name": "a"}, {"Action": "ADD", "name": Decimal(2), "id": None}]
    result = apply(t, rows, expect=apply(t, rows, dry_run=True).plan)
    assert t.rows("t") == [(1, "a"), (2, "2")]
    assert crudsync.history(t.url).runs[0].files == ["<rows>"]
    t.undo(result.run)
    assert t.rows("t") == []


@on_sqlite
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_data_frame(t, library):
    frame = pytest.importorskip(library).DataFrame({"id": [1, 2], "name": ["a", None]})
    assert apply(t, frame, action="add").ok
    assert t.rows("t") == [(1, "a"), (2, None)]
    assert apply(t, frame, action="add").files[0].already_applied


@on_sqlite
def test_rows_are_known_by_their_table_and_name_and_the_last_run_of_those(t):
    def send(value, **options):
        return outcomes(apply(t, [{"id": 1, "name": value}], action="upsert", **options))

    assert [send(name) for name in "aaba"] == [["applied"], ["skipped"], ["applied"], ["applied"]]
    t.sql("UPDATE t SET name = 'by hand'")
    assert (send("a"), send("a", name="nightly")) == (["skipped"], ["applied"])


@on_sqlite
def test_keyless_rows_are_not_added_twice(t):
    rows = [{"name": "a"}]
    seen = [outcomes(apply(t, rows, action="add", name=name)) for name in ("x", "x", "y")]
    assert (seen, t.rows("t")) == ([["applied"], ["skipped"], ["failed"]], [(1, "a")])


@on_sqlite
def test_a_file_object_is_read_whole_and_left_as_it_was(t):
    file = io.BytesIO()
    file.write(CSV)
    assert apply(t, file, expect=apply(t, file, dry_run=True).plan).counts.applied == 1
    assert file.tell() == len(CSV)


@on_sqlite
def test_a_workbook_or_a_named_file_needs_no_table(t):
    book = io.BytesIO(t.workbook(t="Action,id,name|ADD,1,a").read_bytes())
    with t.csv("Action,id,name|ADD,2,b", "t.csv").open("rb") as named:
        result = apply(t, [book, named], table=None)
    assert [file.file for file in result.files] == ["<file>", "t.csv"]
    assert t.rows("t") == [(1, "a"), (2, "b")]


@on_sqlite
@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "takes a path, a URL, a binary file object"),
        (7, {}, "not int"),
        (CSV, {}, r"io\.BytesIO"),
        (io.StringIO("x"), {}, '"rb"'),
        ({"id": [1]}, {}, "a dict for each row"),
        ([], {}, "empty"),
        ([[1, "a"]], {}, "a list of list"),
        (["a.csv", io.BytesIO(CSV)], {}, "a list of BytesIO and str"),
        ([{"id": 1}, 2], {}, "not a dict"),
        ([{"id": 1}], {"table": None}, "Pass table="),
        (io.BytesIO(CSV), {"archive": "done"}, "archive is for files in a folder"),
        ("a.csv", {"name": "b"}, "has no path"),
        ("a\0.csv", {}, "cannot be read"),
        ("a.csv", {"dryrun": True}, "Did you mean dry_run"),
    ],
)
def test_a_wrong_source_says_what_to_pass(t, source, options, message):
    with pytest.raises(InputError, match=message):
        apply(t, source, **options)


@on_sqlite
@pytest.mark.parametrize("option", ApplyOptions.__annotations__)
def test_no_option_takes_an_object_of_no_kind(t, option):
    with pytest.raises(InputError):
        apply(t, io.BytesIO(CSV), **{option: object()})
    assert t.rows("t") == []


@pytest.mark.parametrize(
    ("function", "arguments", "keywords", "message"),
    [
        ("apply", ["a.csv"], {}, r"Call it as apply\(source, db, \*\*options\)"),
        ("apply", ["a.csv", None], {}, "db takes a URL"),
        ("apply", ["a.csv", sa.make_url("x://me:hush@h/d")], {}, "create_engine"),
        ("undo", ["3", "a.db"], {}, "run takes a run's number"),
        ("undo", [None, "a.db"], {}, "not NoneType"),
        ("undo", [2**70, "a.db"], {}, "There is no run"),
        ("undo", [1, "a.db"], {"table": "t"}, "does not take table"),
        ("history", ["a.db"], {"limit": "3"}, "whole number"),
        ("history", ["a.db"], {"limt": 3}, "Did you mean limit"),
        ("init", ["a.db"], {"sql": "no"}, "True or False"),
        ("export", [3, "a.db", "a.xlsx"], {}, "tables takes text"),
        ("export", ["t", "a.db", io.BytesIO()], {}, "out takes a path"),
        ("export", ["t", "a.db", "a.xlsx"], {"where": {"id": 1}}, "where takes text"),
        ("merge", ["a.csv", None], {}, "out takes a path"),
        ("demo", [3], {}, "directory takes a path"),
    ],
)
def test_a_wrong_call_says_what_to_pass(function, arguments, keywords, message):
    with pytest.raises(InputError, match=message) as raised:
        getattr(crudsync, function)(*arguments, **keywords)
    assert "hush" not in str(raised.value)


def test_a_connection_is_no_database():
    with (
        closing(sqlite3.connect(":memory:")) as connection,
        pytest.raises(InputError, match="pass the Engine or the URL"),
    ):
        crudsync.history(connection)


def process_settings():
    collector = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()
    return collector, sys.getswitchinterval(), sys.unraisablehook, id(warnings.filters)


def test_the_process_is_left_alone_at_every_moment(t):
    before, seen = process_settings(), []
    sheet = t.csv("Action,name|ADD,a")

    def on_each_call(frame, event, argument):
        if event == "call" and "crudsync" in frame.f_code.co_filename:
            now = process_settings()
            if now != before:
                seen.append(frame.f_code.co_name)

    crudsync.init(t.url)  # Alembic's imports are not what is tested.
    sys.setprofile(on_each_call)
    try:
        run = apply(t, sheet, per_file=True).run
        crudsync.history(t.url, run)
        crudsync.export("t", t.url, t.folder / "t.xlsx")
        crudsync.merge(sheet, t.folder / "all.csv")
        t.undo(run)
    finally:
        sys.setprofile(None)
    assert seen == []


@on_sqlite
def test_ctrl_c_is_held_back_for_the_commit_and_no_longer(t, monkeypatch):
    commit = type(t.backend).commit

    def interrupted(backend):
        signal.raise_signal(signal.SIGINT)
        commit(backend)

    def while_reporting(step, *_):
        if step == "Saving the workbook":
            signal.raise_signal(signal.SIGINT)

    crudsync.init(t.url)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(type(t.backend), "commit", interrupted)
            assert apply(t, io.BytesIO(CSV)).run == 1
        report = t.folder / "report.xlsx"
        with pytest.raises(KeyboardInterrupt, match="had begun to commit"):
            apply(t, io.BytesIO(CSV), again=True, report=report, progress=while_reporting)
    finally:
        assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


SETTINGS = {
    "sqlite": "SELECT * FROM pragma_foreign_keys, pragma_busy_timeout, pragma_cache_size,"
    " pragma_recursive_triggers, (SELECT count(*) FROM sqlite_temp_master)",
    "postgresql": "SELECT string_agg(name || setting, ' ' ORDER BY name) FROM pg_settings",
    "mysql": "SELECT @@sql_mode, @@autocommit, @@tx_isolation, @@innodb_lock_wait_timeout",
}


@pytest.mark.only(*SETTINGS)
@pytest.mark.parametrize("pool_size", [8, 2])
def test_eight_threads_share_one_engine_from_the_first_run_on(t, pool_size):
    t.skip_on_oracle_mysql("it has no tx_isolation")
    url = t.pick(
        sqlite=f"sqlite:///{t.url}",
        postgresql=t.url.replace("postgresql:", "postgresql+psycopg:"),
        mysql=t.url.replace("mysql:", "mysql+pymysql:"),
    )
    engine = sa.create_engine(url, pool_size=pool_size, max_overflow=0)
    together = threading.Barrier(8)

    def settings():
        with ExitStack() as stack:
            every = [stack.enter_context(engine.connect()) for _ in range(pool_size)]
            return [each.exec_driver_sql(SETTINGS[t.dialect]).all() for each in every]

    def work(number):
        together.wait()
        batches = [[{"name": f"{number}-{turn}-{n}"} for n in range(5)] for turn in range(3)]
        return [crudsync.apply(rows, engine, table="t", action="add").run for rows in batches]

    before = settings()
    with ThreadPoolExecutor(8) as threads:
        runs = [run for own in threads.map(work, range(8)) for run in own]
    assert (len(set(runs) - {None}), len(t.rows("t"))) == (24, 120)
    assert (engine.pool.checkedout(), settings()) == (0, before)
    with engine.connect() as connection:  # Its transactions still roll back.
        connection.exec_driver_sql("DELETE FROM t")
    assert len(t.rows("t")) == 120
    engine.dispose()
