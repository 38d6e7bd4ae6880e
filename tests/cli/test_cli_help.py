"""Run as a script, this writes the reference at the end of docs/cli.md."""

import sys
from importlib.metadata import version
from pathlib import Path
from typing import get_type_hints

import pytest
from typer.main import get_command

from crudsync.cli.commands import app
from crudsync.options import (
    ApplyOptions,
    DiffOptions,
    MergeOptions,
    Options,
    SyncOptions,
    UndoOptions,
)

sys.path.append(str(Path(__file__).parents[1] / "support"))  # Only pytest does this by itself.
from cli_support import ROOT, crudsync

COMMANDS = get_command(app).commands
MANUAL = ROOT / "docs" / "cli.md"
MARK = "<!-- The rest is written by: python tests/cli/test_cli_help.py -->\n"


def help_page(*command):
    lines = crudsync(*command, "--help").stdout.splitlines()
    text = "\n".join(line.rstrip() for line in lines).strip("\n")
    return f"\n```text\n{text}\n```\n"


def manual_with_reference():
    pages = [help_page()] + [f"\n### {name}\n{help_page(name)}" for name in COMMANDS]
    return MANUAL.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(pages)


@pytest.mark.skipif(sys.platform == "win32", reason="rich draws other corners there")
def test_the_reference_is_the_help_and_fits_80_columns():
    expected = manual_with_reference()
    assert MANUAL.read_text(encoding="utf-8") == expected, f"Run python {__file__}"
    assert max(map(len, expected.partition(MARK)[2].splitlines())) <= 80


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("apply", ApplyOptions),
        ("undo", UndoOptions),
        ("merge", MergeOptions),
        ("sync", SyncOptions),
        ("diff", DiffOptions),
    ],
)
def test_the_flags_are_the_options_of_the_api(command, options):
    flags = {parameter.name for parameter in COMMANDS[command].params}
    flags -= {"sources", "run", "db", "job", "yes", "all", "json", "out"}
    assert flags == get_type_hints(options).keys() - {
        "progress",
        "confirm",
        "all",
        "name",
        "parent_names",
    }


def test_each_keyword_of_the_api_has_a_field():
    keywords = get_type_hints(ApplyOptions) | get_type_hints(SyncOptions)
    assert keywords.keys() == get_type_hints(Options).keys()


@pytest.mark.parametrize(
    ("arguments", "same_as"),
    [([], ["--help"]), (["help"], ["-h"]), (["help", "undo"], ["undo", "1", "2", "-h"])],
)
def test_there_are_several_ways_to_ask_for_help(arguments, same_as):
    done = crudsync(*arguments)
    assert (done.returncode, done.stdout) == (0, crudsync(*same_as).stdout)
    assert "Usage: crudsync" in done.stdout


def test_help_loads_no_heavy_library():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    loaded = set(crudsync("apply", "--help", before=report).stderr.split())
    assert "typer" in loaded
    heavy = {"sqlalchemy", "sqlite3", "pyodbc", "openpyxl", "fsspec", "pydantic", "crudsync.api"}
    assert loaded & heavy == set()


def test_version():
    assert crudsync("--version").stdout == f"crudsync {version('crudsync')}\n"


if __name__ == "__main__":
    MANUAL.write_text(manual_with_reference(), encoding="utf-8", newline="\n")
