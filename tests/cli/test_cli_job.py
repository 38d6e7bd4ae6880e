from pathlib import Path

import pytest
from cli_support import crudsync_json, make_items, query
from typer import Context
from typer.main import get_command

from crudsync.cli.app import open_session
from crudsync.cli.commands import app
from crudsync.errors import InputError


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    """The sources and options that a job in jobs/ and a command line come to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CRUDSYNC_DB", raising=False)
    Path("jobs").mkdir()

    def resolved(text, *words, command="apply"):
        Path("jobs/job.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        group = get_command(app)
        parent = Context(group, obj=open_session([]))
        found = group.commands[command]
        ctx = found.make_context(command, ["--job", "jobs/job.toml", *words], parent)
        options = {
            option.name: ctx.params[option.name]
            for option in found.params
            if ctx.params[option.name] not in (None, ())
            and (ctx.params[option.name] is not False or set(option.secondary_opts) & set(words))
        }
        del options["job"]
        return options.pop("sources", None) or options.pop("run", []), options

    return resolved


def under(name):
    return str(Path("jobs", name))


def test_paths_are_relative_to_the_job_and_urls_are_not(resolve):
    job = 'sources = ["in/*.csv", "az://drop/in"]\ndb = "shop.db"\nreport = "out.xlsx"'
    assert resolve(job) == (
        [under("in/*.csv"), "az://drop/in"],
        {"db": under("shop.db"), "report": [under("out.xlsx")]},
    )


@pytest.mark.parametrize(
    ("db", "resolved"),
    [
        ("sqlite:///shop.db", f"sqlite:///{under('shop.db')}"),
        ("postgresql://me@host/shop", "postgresql://me@host/shop"),
        ("Data Source=host;Database=shop", "Data Source=host;Database=shop"),
    ],
)
def test_only_a_sqlite_file_moves_with_the_job(resolve, db, resolved):
    assert resolve(f'db = "{db}"')[1] == {"db": resolved}


def test_keys_take_dashes_or_underscores_and_notepad_may_save_the_file(resolve):
    job = "\ufeffper-file = true\r\nmax_deletes = 0\r\nsince = 2027-01-04\r\nkey = 'sku'\r\n"
    options = {"per_file": True, "max_deletes": 0, "since": "2027-01-04", "key": ["sku"]}
    assert resolve(job) == ([], options)


def test_the_command_line_overrides_the_job(resolve):
    job = 'source = "a.csv"\ntable = "a"\nstrict = true\nkey = ["a", "b"]\nset = {x = 1, y = 2}'
    typed = ["b.csv", "--table", "b", "--no-strict", "--key", "c", "--set", "y=3"]
    options = {"table": "b", "strict": False, "key": ["c"], "set": {"x": 1, "y": "3"}}
    assert resolve(job, *typed) == (["b.csv"], options)


def test_a_switch_that_is_named_no_has_an_opposite_too(resolve):
    assert resolve("no-journal = true", "--journal") == ([], {"no_journal": False})


def test_undo_takes_only_the_database_from_a_job(resolve):
    job = 'source = "a.csv"\ndb = "shop.db"\nyes = true\ncascade = true\njournal_schema = "log"'
    options = {"db": under("shop.db"), "journal_schema": "log"}
    assert resolve(job, "3", command="undo") == (3, options)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("dryrun = true", "unknown key, dryrun. Did you mean dry_run?"),
        ('job = "other.toml"', "unknown key, job."),
        ('dry_run = "false"', "dry_run must be true or false."),
        ("max_deletes = true", "max_deletes must be a whole number."),
        ("source = [1]", "source must be text"),
        ("dry_run = true\ndry-run = false", "gives dry_run twice."),
        ('source = "C:\\data"', "single quotes if it has a backslash"),
        ("table = 'x'".encode("utf-16"), "is not UTF-8."),
    ],
)
def test_a_wrong_job_is_refused(resolve, job, message):
    with pytest.raises(InputError) as raised:
        resolve(job)
    assert message in str(raised.value)


def test_a_job_runs_from_anywhere_and_beats_the_environment(tmp_path):
    folder = tmp_path / "jobs [old] 100%41"
    make_items(folder, "DELETE,1,,")
    (folder / "job.toml").write_text('source = "*.csv"\ndb = "sqlite:///items.db"')
    crudsync_json("apply", "--job", folder / "job.toml", cwd=tmp_path, CRUDSYNC_DB="other.db")
    assert query(folder / "items.db", "SELECT id FROM items") == [(2,)]
