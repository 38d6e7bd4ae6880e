"""Run as a script, this writes the reference at the end of docs/cli.md."""

import sys
from importlib.metadata import version
from typing import get_type_hints

import pytest
from cli_support import ROOT, crudsync

from crudsync.cli.commands import COMMANDS
from crudsync.options import ApplyOptions, MergeOptions, UndoOptions

MANUAL = ROOT / "docs" / "cli.md"
MARK = "<!-- The rest is written by: python tests/cli/test_cli_help.py -->\n"


def manual_with_reference():
    pages = [f"\n```text\n{crudsync('--help').stdout}```\n"]
    pages += [
        f"\n### {name}\n\n```text\n{crudsync(name, '--help').stdout}```\n" for name in COMMANDS
    ]
    return MANUAL.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(pages)


@pytest.mark.skipif(sys.platform == "win32", reason="rich draws other corners there")
def test_the_reference_is_the_help_and_fits_80_columns():
    expected = manual_with_reference()
    assert MANUAL.read_text(encoding="utf-8") == expected, f"Run python {__file__}"
    assert max(map(len, expected.partition(MARK)[2].splitlines())) <= 80


@pytest.mark.parametrize(
    ("command", "options"),
    [("apply", ApplyOptions), ("undo", UndoOptions), ("merge", MergeOptions)],
)
def test_the_flags_are_the_options_of_the_api(command, options):
    flags = COMMANDS[command].flags.keys() - {"db", "job", "yes", "all", "json", "out"}
    assert flags == get_type_hints(options).keys() - {"progress", "confirm"}


def test_help_loads_no_heavy_library():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    loaded = set(crudsync("apply", "--help", before=report).stderr.split())
    assert "typer" in loaded
    heavy = {"sqlalchemy", "sqlite3", "pyodbc", "openpyxl", "fsspec", "pydantic", "rich.markdown"}
    assert loaded & heavy == set()


def test_version():
    assert crudsync("--version").stdout == f"crudsync {version('crudsync')}\n"


if __name__ == "__main__":
    MANUAL.write_text(manual_with_reference(), encoding="utf-8", newline="\n")
