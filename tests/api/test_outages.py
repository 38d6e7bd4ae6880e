"""Lost connections, Ctrl-C, a full disk and a lax server. tests/faults has the long cases."""

import signal
import sqlite3
import threading
import weakref

import pytest
from harness import outcomes
from relay import Relay
from sqlalchemy import create_engine

import crudsync
from crudsync.cli.app import open_session, run
from crudsync.errors import UnavailableError, UnknownOutcomeError
from crudsync.process import owning_process

on_servers = pytest.mark.only("postgresql", "mysql")
ADDED = [(1,), (2,)]


@pytest.fixture
def sheet(db):
    """Rows without a key, so that a second application would show."""
    db.sql("CREATE TABLE t (n integer)")
    crudsync.init(db.url)
    return db.csv("Action,n|ADD,1|ADD,2", "t.csv")


@pytest.fixture
def relay(db, request):
    if request.node.callspec.params["db"] == "named":
        pytest.skip("Connections are cut only to throwaway servers.")
    with Relay(db.url) as started:
        yield started


@pytest.fixture
def ctrl_c():
    """Presses it, from any thread, even if the tests were started in the background."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    def press():
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    yield press
    signal.signal(signal.SIGINT, previous)


def when(step, action):
    return lambda doing, *_: doing == step and action()


def command(capsys, *arguments):
    arguments = [*map(str, arguments), "--yes"]
    code = run(open_session(arguments), arguments)
    return code, " ".join("".join(capsys.readouterr()).split())


def stored(db):
    return db.rows("t"), len(crudsync.history(db.url).runs)


@on_servers
@pytest.mark.parametrize("step", ["Planning", "Writing", "Writing the journal"])
def test_a_connection_cut_before_the_commit(db, sheet, relay, step):
    with pytest.raises(UnavailableError, match="was lost") as raised:
        crudsync.apply(sheet, relay.url, keep_going=True, progress=when(step, relay.cut))
    assert not isinstance(raised.value, UnknownOutcomeError)
    assert stored(db) == ([], 0)


@on_servers
@pytest.mark.parametrize(("moment", "left"), [("before", ([], 0)), ("after", (ADDED, 1))])
def test_a_connection_cut_during_the_commit(db, sheet, relay, capsys, moment, left):
    setattr(relay, f"{moment}_commit", relay.cut)
    code, said = command(capsys, "apply", sheet, "--db", relay.url)
    assert (code, "outcome is unknown" in said, "crudsync history" in said) == (3, True, True)
    assert stored(db) == left
    assert (db.apply(sheet).ok, stored(db)) == (True, (ADDED, 1))


@on_servers
def test_a_connection_cut_while_the_journal_is_made_leaves_no_doubt(db, relay):
    db.sql("CREATE TABLE t (n integer)")
    relay.after_commit = relay.cut
    with pytest.raises(UnavailableError, match="journal's tables were being made"):
        crudsync.apply(db.csv("Action,n|ADD,1", "t.csv"), relay.url)
    assert stored(db) == ([], 0)


@pytest.mark.parametrize("step", ["Planning", "Writing", "Writing the journal", "Committing"])
def test_ctrl_c_before_the_commit(db, sheet, ctrl_c, step):
    with pytest.raises(KeyboardInterrupt):
        db.apply(sheet, progress=when(step, ctrl_c))
    assert stored(db) == ([], 0)


def test_ctrl_c_that_lands_in_a_finalizer_still_stops_the_run(db, sheet, ctrl_c):
    with owning_process(), pytest.raises(KeyboardInterrupt):
        db.apply(sheet, progress=when("Writing", lambda: weakref.finalize(set(), ctrl_c)))
    assert stored(db) == ([], 0)


@pytest.mark.only("mysql")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_as_the_driver_is_freed_prints_no_traceback(db, sheet, ctrl_c, capsys, monkeypatch):
    close, finalizers = type(db.backend).close, []

    def watched(backend):
        finalizers.append(weakref.finalize(backend.connection, ctrl_c))
        close(backend)

    with monkeypatch.context() as patch:
        patch.setattr(type(db.backend), "close", watched)
        code, said = command(capsys, "apply", sheet, "--db", db.url)
    assert [each.detach() for each in finalizers] == [None]
    assert (code, "Committed as run 1" in said, stored(db)) == (0, True, (ADDED, 1))


@pytest.mark.parametrize("moment", ["before", "after"])
def test_ctrl_c_during_the_commit_waits_for_it(db, sheet, ctrl_c, capsys, monkeypatch, moment):
    commit = type(db.backend).commit

    def interrupted(backend):
        steps = [ctrl_c, lambda: commit(backend)]
        for step in steps if moment == "before" else reversed(steps):
            step()

    monkeypatch.setattr(type(db.backend), "commit", interrupted)
    code, said = command(capsys, "apply", sheet, "--db", db.url)
    assert (code, "Committed as run 1" in said, stored(db)) == (0, True, (ADDED, 1))


@on_servers
def test_a_second_ctrl_c_gives_up_on_a_commit_that_hangs(db, sheet, relay, ctrl_c, capsys):
    over, outwaited = threading.Event(), []

    def hang():
        for _ in range(2):
            over.wait(0.3)  # A signal that comes before the driver waits is merged with the next.
            ctrl_c()
        outwaited.append(not over.wait(10))

    relay.after_commit = hang
    code, said = command(capsys, "apply", sheet, "--db", relay.url)
    over.set()
    relay.drain()
    assert (code, "outcome is unknown" in said, outwaited) == (3, True, [False])


@pytest.mark.parametrize("rehearse", [False, True])
def test_a_create_that_is_not_committed_leaves_no_table(db, rehearse):
    rows = "Action,id|ADD,1" if rehearse else "Action,id|ADD,1|EDIT,2"
    assert db.apply(rows, "t", create=True, key="id", rehearse=rehearse).ok is rehearse
    assert "t" not in db.tables()


def test_an_interrupted_create_leaves_no_table(db, ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        db.apply("Action,id|ADD,1", "t", create=True, progress=when("Writing", ctrl_c))
    assert "t" not in db.tables()


@on_servers
def test_a_create_that_is_cut_off_leaves_no_table(db, relay):
    sheet = db.csv("Action,id|ADD,1", "t.csv")
    with pytest.raises(UnavailableError):
        crudsync.apply(sheet, relay.url, create=True, progress=when("Writing", relay.cut))
    assert "t" not in db.tables()


@on_servers
def test_a_create_that_may_have_committed_keeps_its_table(db, relay):
    crudsync.init(db.url)
    relay.after_commit = relay.cut
    with pytest.raises(UnknownOutcomeError):
        crudsync.apply(db.csv("Action,n|ADD,1|ADD,2", "t.csv"), relay.url, create=True)
    assert stored(db) == (ADDED, 1)


@pytest.mark.only("mysql")
def test_a_second_table_that_cannot_be_made_takes_the_first_with_it(db):
    book = db.workbook(first="Action,id|ADD,1", second=f"Action,{'n' * 70}|ADD,1")
    with pytest.raises(crudsync.CrudsyncError, match="n" * 60):
        db.apply(book, create=True, no_journal=True)
    assert db.tables() == []


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("room", [5, 40], ids=["for neither", "for the rows but not the journal"])
def test_a_full_disk(db, room):
    db.sql("CREATE TABLE t (name text)")
    crudsync.init(db.url)
    connection = sqlite3.connect(db.url)
    connection.execute(f"PRAGMA max_page_count = {db.backend.scalar('PRAGMA page_count') + room}")
    engine = create_engine("sqlite://", creator=lambda: connection)
    sheet = db.csv([["Action", "name"], *(["ADD", f"x{n:0999}"] for n in range(100))], "t.csv")
    with pytest.raises(UnavailableError, match="full"):
        crudsync.apply(sheet, engine, keep_going=True)
    engine.dispose()
    assert stored(db) == ([], 0)


@pytest.mark.only("mysql")
def test_a_server_that_is_not_strict(db):
    db.sql(
        "CREATE TABLE t (id AUTO PRIMARY KEY, name varchar(3), n tinyint NOT NULL, CHECK (n < 99))",
    )
    lax = "SET sql_mode = '', foreign_key_checks = 0, autocommit = 0"
    url = db.url.replace("mysql://", "mysql+pymysql://")
    engine = create_engine(url, connect_args={"init_command": lax})
    sheet = db.csv(
        "Action,id,name,n|ADD,1,long,1|ADD,2,a,300|ADD,3,a,|ADD,4,a,99|ADD,0,a,1", "t.csv"
    )
    assert outcomes(crudsync.apply(sheet, engine, keep_going=True)) == [*["failed"] * 4, "applied"]
    engine.dispose()
    assert db.rows("t") == [(0, "a", 1)]
