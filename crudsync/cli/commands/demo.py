"""The `demo` command."""

from typing import Annotated

import typer

import crudsync
from crudsync.cli.parameters import (
    Text,
    argument,
)
from crudsync.cli.session import Session


def demo(ctx: typer.Context, directory: Annotated[Text, argument("DIR")] = None) -> None:
    """Take a tour on a sample SQLite database.

    Builds a small shop and its sheets in DIR (by default a new folder), then
    previews, applies and undoes a change, and prints commands to try next.
    """
    from crudsync.cli.tour import show_demo  # It loads the engine.

    session: Session = ctx.obj
    with session.working():
        tour = crudsync.demo(directory)
    show_demo(session.screen, tour)
