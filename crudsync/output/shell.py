"""A command to copy into a shell."""

import re
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

_SPECIAL_INSIDE_WINDOWS_QUOTES = re.compile(r'["`]|\$[\w({]')


class Command(NamedTuple):
    """A command line without its secrets."""

    text: str
    to_fill_in: Sequence[str] = ()
    """What was left out, and must be put in before the command is run."""


def shell_quote(argument: str) -> str:
    """The argument as it must be typed into this system's shells."""
    if sys.platform != "win32":
        return shlex.quote(argument)
    return argument if re.fullmatch(r"[\w./:\\-]+", argument) else f'"{argument}"'


def can_be_quoted(argument: str) -> bool:
    """Not if it has a character that cannot be printed, or that a shell would change."""
    if sys.platform == "win32" and _SPECIAL_INSIDE_WINDOWS_QUOTES.search(argument):
        return False
    return argument.isprintable()
