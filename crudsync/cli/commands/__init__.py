"""The commands, each with the options that it takes and the call into the API that it makes.

A command's docstring is its --help. Typer keeps its line breaks, so it is wrapped for 80 columns.
"""

from collections.abc import Callable
from typing import Annotated

import typer

import crudsync
from crudsync.cli.commands import apply, demo, files, journal, lists
from crudsync.cli.parameters import Panel, option
from crudsync.cli.parsing import Command, Group

app = typer.Typer(
    cls=Group, add_completion=False, context_settings={"help_option_names": ["--help", "-h"]}
)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"crudsync {crudsync.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, option(Panel.EVERYDAY, "Show the version.", "", "--version", callback=_show_version)
    ] = False,
) -> None:
    """Apply change spreadsheets to a database, in one transaction.

    New here? Run crudsync demo. For a command's options, add --help to it.
    """


def _add(command: Callable[..., None], *examples: str) -> None:
    epilog = ["[bold]For example[/]", *[f"$ crudsync {example}" for example in examples]]
    app.command(cls=Command, epilog="\n".join(epilog))(command)


_add(demo.demo, "demo")
_add(
    apply.apply,
    "apply changes.xlsx --db shop.db --dry-run",
    "apply prices.csv --table products --action edit --key sku",
)
_add(
    lists.sync,
    "sync prices.xlsx --db shop.db --missing delete --dry-run",
    "sync kinds parts --from staging.db --db shop.db --missing delete",
)
_add(lists.diff, "diff prices.xlsx --db shop.db --out drift.xlsx")
_add(files.export, "export products --db shop.db --out products.xlsx")
_add(
    journal.history,
    "history --db shop.db",
    "history 12 --db shop.db",
    "history --table products --row id=3 --db shop.db",
)
_add(journal.undo, "undo 12 --db shop.db --dry-run")
_add(files.merge, "merge sales/ --recursive --sheet Sheet1 --out all.xlsx")
_add(journal.init, "init --db shop.db --sql")
