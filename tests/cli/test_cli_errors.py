import json
import os
import subprocess

import pytest
from cli_support import COMMAND, crudsync, crudsync_json, environment, make_items, query

SECRET = "hunter2-Xy"


def failing_with(exception):
    apply = f"def apply(source, db, **options): raise {exception}"
    return f"import crudsync\n{apply}\ncrudsync.apply = apply"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aply"], "Did you mean apply?"),
        (["apply"], "apply needs a SOURCE."),
        (["apply", "a.csv"], "Pass --db, or set CRUDSYNC_DB."),
        (["apply", "a.csv", "--dryrun"], "--dry-run"),
        (["apply", "a.csv", "--max-deletes", "few"], "--max-deletes takes a whole number"),
        (["apply", "a.csv", "--lock-timeout", "nan"], "--lock-timeout takes a number"),
        (["apply", "a.csv", "--db", "a.db", "--dates", "ymd"], "--dates takes dmy, mdy"),
        (["apply", "a.csv", "--note", "--dry-run"], "--note needs a value"),
        (["apply", "a.csv", "--db", "a.db", "--db", "b.db"], "--db was given twice."),
        (["apply", "a.csv", "--expect", ""], "--expect needs a value"),
        (["apply", "--job", "none.toml"], "none.toml cannot be read"),
        (["undo", "last", "--db", "a.db"], "RUN must be a run's number."),
        (["history", "1", "2"], "history takes one RUN, and got 2."),
        (["merge", "a.csv"], "Pass --out."),
        (["undo", "--db", "a.db"], "undo needs a RUN. See crudsync undo --help."),
        (["init", "a.db"], "init takes no arguments, and got 1."),
        (["apply", "a.csv", "--key", "id", "--key", ""], "--key needs a value: COLUMN."),
    ],
)
def test_a_wrong_command_line_exits_with_2(tmp_path, arguments, message):
    document = crudsync_json(*arguments, exit_code=2, cwd=tmp_path)
    assert (document["status"], document["rows"]) == ("error", [])
    assert message in document["error"]


def test_without_json_an_error_goes_to_standard_error():
    done = crudsync("apply")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "Error: apply needs a SOURCE.\n  See crudsync apply --help.\n"


def test_each_way_to_end_has_its_exit_code(tmp_path):
    make_items(tmp_path, "EDIT,99,x,")
    items = ["--db", "items.db"]
    assert crudsync("apply", "items.csv", *items, cwd=tmp_path).returncode == 1
    assert crudsync("apply", "none.csv", *items, cwd=tmp_path).returncode == 2
    assert crudsync("apply", "*.xlsx", *items, cwd=tmp_path).returncode == 4


@pytest.mark.parametrize(
    "arguments",
    [
        [f"postgresql://me:{SECRET}@127.0.0.1/shop"],
        ["apply", "a.csv", f"--bd=mysql://me:{SECRET}@127.0.0.1/shop"],
        ["apply", "a.csv", f"-p{SECRET}"],
        ["apply", "a.csv", f"--db mysql://me:{SECRET}@127.0.0.1/shop"],
        ["apply", "--db", "a.db", f"Password=my {SECRET}"],
        ["apply", "--db", "a.db", f"Server=127.0.0.1;PWD={{{SECRET}}}"],
        ["apply", "--job", f"mysql://me:{SECRET}@127.0.0.1/shop"],
        ["apply", "a.csv", "--db", "a.db", "--dates", f"me:{SECRET}@127.0.0.1"],
        ["apply", "a.csv", "--db", "a.db", "--storage-option", SECRET],
        ["history", f"mysql://me:{SECRET}@127.0.0.1/shop"],
        ["init", "--db", "Password=my", SECRET],
        ["apply", "a.csv", "--max-deletes", SECRET],
        [SECRET],
    ],
)
def test_a_password_in_the_wrong_place_is_not_repeated(tmp_path, arguments):
    done = crudsync(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize("debug", ["", "1"])
def test_an_unexpected_exception_gives_no_password(debug):
    secrets = ["p@ss word", "store-key-1", "from-the-environment"]
    done = crudsync(
        *("apply", "a.csv", "--db", "postgresql://me:p%40ss%20word@127.0.0.1/shop"),
        *("--storage-option", "key=store-key-1"),
        before=failing_with(f"ValueError({' and '.join(secrets)!r}, db)"),
        PGPASSWORD="from-the-environment",
        CRUDSYNC_DEBUG=debug,
    )
    assert done.returncode == 1
    assert "Error: Unexpected ValueError" in done.stderr
    assert ("Traceback" in done.stderr) == bool(debug)
    assert not [secret for secret in [*secrets, "p%40ss"] if secret in done.stderr]


def test_ctrl_c_exits_with_130_and_still_answers_in_json():
    interrupted = failing_with("KeyboardInterrupt")
    document = crudsync_json("apply", "a.csv", "--db", "a.db", before=interrupted, exit_code=130)
    assert document["error"] == "Interrupted. Nothing was changed."


def test_ctrl_c_just_after_the_commit_does_not_deny_it(tmp_path):
    make_items(tmp_path, "DELETE,1,,")
    late = (
        "import crudsync\nreal = crudsync.apply\n"
        "def apply(*arguments, **options): real(*arguments, **options); raise KeyboardInterrupt\n"
        "crudsync.apply = apply"
    )
    done = crudsync("apply", "items.csv", "--db", "items.db", cwd=tmp_path, before=late)
    assert done.returncode == 130
    assert "may have been committed" in done.stderr


@pytest.mark.parametrize("output", ["--all", "--json"])
def test_a_closed_pipe_does_not_turn_a_commit_into_a_failure(tmp_path, output):
    make_items(tmp_path, "DELETE,1,,")
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "apply", "items.csv", "--db", "items.db", output, "--yes"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(), stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")
    assert query(tmp_path / "items.db", "SELECT id FROM items") == [(2,)]


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_a_closed_pipe_is_no_error_for_help(flag):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, flag], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_when_the_summary_cannot_be_written_the_verdict_goes_to_standard_error(tmp_path):
    make_items(tmp_path, "DELETE,1,,")
    command = [*COMMAND, "apply", "items.csv", "--db", "items.db", "--yes"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(
            command, cwd=tmp_path, env=environment(), stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 0
    assert b"The output could not be written" in done.stderr
    assert b"Committed as run 1." in done.stderr


def test_an_ascii_console_gets_help_a_summary_and_json(tmp_path):
    make_items(tmp_path, "EDIT,1,ねじ,")
    preview = ["apply", "items.csv", "--db", "items.db", "--dry-run"]
    shown = [
        crudsync(*arguments, cwd=tmp_path, PYTHONIOENCODING="ascii").stdout
        for arguments in (["apply", "--help"], preview, [*preview, "--json"])
    ]
    assert "| --dry-run" in shown[0]
    assert r"name: bolt -> \u306d\u3058" in shown[1]
    assert json.loads(shown[2])["rows"][0]["changes"] == {"name": ["bolt", "ねじ"]}
