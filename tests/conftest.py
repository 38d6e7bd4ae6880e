"""The `db` fixture gives each test every database that can be had here, emptied."""

import os
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest
import servers
from harness import Clerk, Database

from crudsync.engine.plan import key_ranges

NAMED = os.environ.get("CRUDSYNC_TEST_DB")
REQUIRED = set(filter(None, os.environ.get("CRUDSYNC_TEST_REQUIRE", "").split(",")))
KINDS = ["sqlite", *servers.THROWAWAY, "firebird", *(["named"] if NAMED else [])]

ran = {}
examples = Counter()


@contextmanager
def required(kind):
    """Skips the test if that database is not installed, or fails it if the run requires it."""
    try:
        yield
    except servers.NotInstalledError as error:
        (pytest.fail if kind in REQUIRED else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def start_server():
    started = {}
    with ExitStack() as stack:

        def start(kind):
            if kind not in started:
                with required(kind):
                    started[kind] = stack.enter_context(servers.THROWAWAY[kind].running())
            return started[kind]

        yield start


@pytest.fixture(params=KINDS)
def db(request, tmp_path, start_server, record_property):
    kind = request.param
    if kind == "sqlite":
        url = str(tmp_path / "test.db")
    elif kind == "firebird":
        with required(kind):
            url = servers.new_firebird_file(tmp_path / "test.fdb")
    else:
        url = NAMED if kind == "named" else start_server(kind).url
    with Database(url, tmp_path) as database:
        database.empty()
        record_property("database", (kind, database.version))
        yield database


@pytest.fixture
def clerk(db):
    """A login that starts without any right."""
    if db.dialect in ("mssql", "firebird"):
        pytest.skip("The suite makes no logins on SQL Server or on Firebird.")
    with Clerk(db) as login:
        yield login


@pytest.fixture
def three_rows_are_many(monkeypatch):
    """Only a large run is gathered by ranges of keys."""
    monkeypatch.setattr(key_ranges, "RANGE", 1)
    monkeypatch.setattr(key_ranges, "SAMPLES", 1)


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*dialects): the databases that a test is for")
    config.addinivalue_line("markers", "database: the test runs on each database")


def pytest_itemcollected(item):
    if "db" in item.fixturenames:
        item.add_marker("database")


def pytest_collection_modifyitems(config, items):
    """A test that is not for a database is no skip: skips are for what could not be tried."""
    dialects = {kind: {"mariadb": "mysql"}.get(kind, kind) for kind in KINDS}
    if NAMED:
        dialects["named"] = Database.dialect_of(NAMED)

    def applies(item):
        only = item.get_closest_marker("only")
        return not only or dialects[item.callspec.params["db"]] in only.args

    items[:] = filter(applies, items)


def pytest_runtest_logreport(report):
    """Reports reach the main process when the tests run in parallel."""
    ran.update(value for name, value in report.user_properties if name == "database")
    if report.when == "call":
        examples.update(value for name, value in report.user_properties if name == "example")


def pytest_terminal_summary(terminalreporter):
    for kind in KINDS:
        terminalreporter.write_line(f"database suite, {kind}: {ran.get(kind, 'did not run')}")
    for (dialect, ending), count in sorted(examples.items()):
        terminalreporter.write_line(f"random runs, {dialect}: {count:,} {ending}")


def pytest_sessionfinish(session):
    if REQUIRED - ran.keys() - {"chromium"}:  # Its own fixture fails without it.
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
