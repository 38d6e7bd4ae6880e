"""The command at a terminal: the question, Ctrl-C and the progress line."""

import os
import re
import select
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from cli_support import COMMAND, crudsync, environment, make_items, query

pty = pytest.importorskip("pty")

APPLY = ["apply", "items.csv", "--db", "items.db"]
QUESTION = "[y/N]"


class Terminal:
    def __init__(self, folder, arguments, stdout, stderr):
        self._controller, device = pty.openpty()
        self.process = subprocess.Popen(
            [*COMMAND, *arguments],
            cwd=folder,
            env=environment(TERM="xterm"),
            stdin=device,
            stdout=stdout or device,
            stderr=stderr or device,
            # A suite that was started in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(device)
        self._seen = b""

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;]*m", "", self._seen.decode(errors="replace"))

    def wait_for(self, pattern):
        while not re.search(pattern, self.text):
            assert self._read(), self.text

    def answer(self, typed):
        self.wait_for(re.escape(QUESTION))
        os.write(self._controller, typed.encode())

    def finish(self):
        while self._read():
            pass
        return self.process.wait(60)

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._controller)

    def _read(self):
        assert select.select([self._controller], [], [], 60)[0], self.text
        try:
            chunk = os.read(self._controller, 65536)
        except OSError:  # Linux's word for "the other end has closed".
            return False
        self._seen += chunk
        return bool(chunk)


@pytest.fixture
def at_terminal(tmp_path):
    make_items(tmp_path, "EDIT,1,,2.15", "ADD,,washer,0.10")
    terminals = []

    def start(*arguments, stdout=None, stderr=None):
        terminals.append(Terminal(tmp_path, arguments, stdout, stderr))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.close()


def price(folder):
    return query(folder / "items.db", "SELECT price FROM items WHERE id = 1")[0][0]


def test_yes_applies_and_the_plan_is_shown_once(at_terminal, tmp_path):
    terminal = at_terminal(*APPLY)
    terminal.answer("y\n")
    assert (terminal.finish(), price(tmp_path)) == (0, 2.15)
    before, _, after = terminal.text.partition(QUESTION)
    assert "Apply 1 add, 1 edit to SQLite items.db?" in before
    assert "crudsync_" in before
    assert "2.00 → 2.15" in before
    assert "2.00 → 2.15" not in after
    assert "id 3" in after
    assert "crudsync undo 1 --db items.db" in after


@pytest.mark.parametrize("typed", ["\n", "n\n", "yellow\n", "\x04"])
def test_any_other_answer_changes_nothing(at_terminal, tmp_path, typed):
    terminal = at_terminal(*APPLY)
    terminal.answer(typed)
    assert (terminal.finish(), price(tmp_path)) == (1, 2)
    assert "Nothing was changed." in terminal.text
    assert query(tmp_path / "items.db", "SELECT name FROM sqlite_master") == [("items",)]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_at_the_question_changes_nothing(at_terminal, tmp_path, stop):
    terminal = at_terminal(*APPLY)
    terminal.wait_for(re.escape(QUESTION))
    terminal.process.send_signal(stop)
    assert (terminal.finish(), price(tmp_path)) == (130, 2)
    assert "Traceback" not in terminal.text


def test_a_row_that_changes_during_the_question_is_not_overwritten(at_terminal, tmp_path):
    terminal = at_terminal(*APPLY)
    terminal.wait_for(re.escape(QUESTION))
    with (
        closing(sqlite3.connect(tmp_path / "items.db", timeout=0)) as other_connection,
        other_connection,
    ):
        other_connection.execute("UPDATE items SET price = 9 WHERE id = 1")
    terminal.answer("y\n")
    assert (terminal.finish(), price(tmp_path)) == (1, 9)


@pytest.mark.parametrize("flag", ["--yes", "--json", "--dry-run", "--rehearse"])
def test_some_flags_ask_nothing(at_terminal, flag):
    terminal = at_terminal(*APPLY, flag)
    assert terminal.finish() == 0
    assert QUESTION not in terminal.text


@pytest.mark.parametrize("errors_too", [False, True])
def test_with_the_output_in_a_file_the_terminal_is_still_asked(at_terminal, tmp_path, errors_too):
    with (tmp_path / "log").open("w") as log:
        terminal = at_terminal(*APPLY, stdout=log, stderr=log if errors_too else None)
    terminal.answer("y\n")
    assert terminal.finish() == 0
    assert "2.00 → 2.15" in terminal.text
    assert "2.00 → 2.15" in (tmp_path / "log").read_text(encoding="utf-8")


def test_undo_asks_too(at_terminal, tmp_path):
    crudsync(*APPLY, cwd=tmp_path)
    terminal = at_terminal("undo", "1", "--db", "items.db")
    terminal.answer("yes\n")
    assert (terminal.finish(), price(tmp_path)) == (0, 2)
    assert "2.15 → 2.00" in terminal.text


@pytest.mark.parametrize(("answer", "exit_code"), [("y\n", 0), ("n\n", 1)])
def test_pruning_asks_too(at_terminal, tmp_path, answer, exit_code):
    crudsync(*APPLY, cwd=tmp_path)
    terminal = at_terminal("history", "--prune", "0", "--db", "items.db")
    terminal.answer(answer)
    assert (terminal.finish(), "1 run will lose its undo." in terminal.text) == (exit_code, True)
    assert query(tmp_path / "items.db", "SELECT pruned FROM crudsync_runs") == [(1 - exit_code,)]


@pytest.mark.parametrize(("answer", "exit_code"), [("y\n", 0), ("n\n", 1)])
def test_forgetting_shows_the_changes_and_asks(at_terminal, tmp_path, answer, exit_code):
    crudsync(*APPLY, cwd=tmp_path)
    row = ["--table", "items", "--row", "id=1"]
    terminal = at_terminal("history", *row, "--forget", "--db", "items.db")
    terminal.answer(answer)
    assert (terminal.finish(), "2.00 → 2.15" in terminal.text) == (exit_code, True)
    assert "Undo of 1 run will no longer restore this row." in terminal.text
    kept = str(query(tmp_path / "items.db", "SELECT * FROM crudsync_changes"))
    assert ("2.15" in kept) == bool(exit_code)


def test_a_wait_shows_progress_which_is_wiped(at_terminal, tmp_path):
    with closing(sqlite3.connect(tmp_path / "items.db")) as other_connection:
        other_connection.execute("BEGIN IMMEDIATE")
        terminal = at_terminal(*APPLY, "--yes")
        terminal.wait_for(r"\w [━╸╺ ]+ \d:\d\d:\d\d")
    assert terminal.finish() == 0
    show_cursor, line_up, erase_line = "\x1b[?25h", "\x1b[1A", "\x1b[2K"
    assert f"{show_cursor}\r{line_up}{erase_line}Database" in terminal.text
