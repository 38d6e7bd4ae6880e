"""Spells the commands that crudsync suggests, so that they can be copied into a shell."""

import os
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import quote

from crudsync.cli.secrets import mask_passwords
from crudsync.output.screen import Screen
from crudsync.output.shell import can_be_quoted, shell_quote


def journal_flags(options: Mapping[str, Any], typed: Collection[str], screen: Screen) -> str:
    """The options that take a suggested `undo` or `history` to the same journal as these.

    `typed` names those that were on the command line. What was masked here stays masked there.
    """
    flags = {}
    job = options.get("job")
    if job and "db" not in typed and _can_be_copied(job, screen):
        flags["--job"] = job
    elif options.get("db") and (job or "db" in typed):
        flags["--db"] = _database_as_shown(options["db"], screen)
    if options.get("journal_schema") and ("journal_schema" in typed or "--job" not in flags):
        flags["--journal-schema"] = options["journal_schema"]
    masks = (options.get("mask") or ()) if "mask" in typed or "--job" not in flags else ()
    text = ""
    for flag, value in [*flags.items(), *(("--mask", column) for column in masks)]:
        text += f" {flag} {shell_quote(value) if _can_be_copied(value, screen) else '...'}"
    return text


def _database_as_shown(db: str, screen: Screen) -> str:
    """A SQLite file that cannot be shown by its path can be by its URL, which is ASCII."""
    if _can_be_copied(db, screen) or not os.path.isfile(db):  # noqa: PTH113
        return db
    return "sqlite:///" + quote(db, safe="/\\:", errors="surrogatepass")


def _can_be_copied(argument: str, screen: Screen) -> bool:
    """Not if it has a password, or a character that the screen or a shell would change."""
    return (
        can_be_quoted(argument) and mask_passwords(argument) == screen.escape(argument) == argument
    )
