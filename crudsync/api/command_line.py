"""Spells a call as the command that applies its plan. Secrets are left for the reader to add."""

import datetime
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields
from typing import Any, NamedTuple

from crudsync.databases.address import parse_address
from crudsync.model.masking import MASK
from crudsync.model.sheets import fold
from crudsync.model.values import plain
from crudsync.options import Options, as_names
from crudsync.output.shell import Command, can_be_quoted, shell_quote
from crudsync.sources.stores import patterns, urls

_NOT_ABOUT_THE_PLAN = frozenset(
    {"dry_run", "rehearse", "expect", "report", "overwrite", "script", "show_sql", "all"}
    | {"progress", "confirm", "parent_names"}
)
_HOLD_NO_VALUES = frozenset({"map", "sheet", "action_word", "note"})
_SECRET_SETTING = re.compile("pass|pwd|token|secret|key|credential|odbc_connect", re.IGNORECASE)
_COLUMN_AND_VALUE = re.compile(r"([^=:]+[=:]).*", re.DOTALL)
_GAP = "..."


class Call(NamedTuple):
    """A command of the API, with its arguments as the caller gave them."""

    command: str
    sources: object
    """For `undo`, the run."""
    db: object
    options: Mapping[str, Any]


def to_apply(call: Call, plan: str, masked: Collection[str]) -> Command | None:
    """The command that applies just this plan. None if the rows came from no file."""
    sources = call.sources if isinstance(call.sources, list | tuple) else [call.sources]
    if not all(isinstance(source, str | os.PathLike | int) for source in sources):
        return None
    line = _Line(call.command, masked)
    for source in sources:
        line.add_source(str(source))
    line.add_database("--db", call.db)
    options = dict(call.options)
    if not options.get("date") and any(patterns.is_dated(str(source)) for source in sources):
        options["date"] = datetime.date.today()  # It may be approved tomorrow.
    for name, value in options.items():
        if name not in _NOT_ABOUT_THE_PLAN:
            line.add_option(name, value, options.get("null_word"))
    line.add("--expect", plan)
    return line.command()


def to_undo(call: Call, run: int) -> Command:
    """The command that reverses a run which this call made."""
    line = _Line("undo", ())
    line.add_source(str(run))
    line.add_database("--db", call.db)
    for name in ("journal_schema", "mask"):
        line.add_option(name, call.options.get(name))
    return line.command()


class _Line:
    """The words of a command, and what is missing from them."""

    def __init__(self, command: str, masked: Collection[str]) -> None:
        self._words = ["crudsync", command]
        self._gaps: list[str] = []
        self._masked = set(map(fold, masked))

    def command(self) -> Command:
        return Command(" ".join(self._words), list(dict.fromkeys(self._gaps)))

    def add(self, flag: str, value: str) -> None:
        if not can_be_quoted(value):
            self._gaps.append(f"{flag or 'A file'}: it has a character that cannot be copied.")
            value = _GAP
        self._words += filter(None, [flag, shell_quote(value)])

    def add_source(self, source: str) -> None:
        if source.startswith("-"):
            source = f"./{source}"
        self.add("", self._without_login(source))

    def add_database(self, flag: str, db: object) -> None:
        if isinstance(db, str | os.PathLike):
            address = parse_address(db)
            if not (address.password or any(map(_SECRET_SETTING.search, address.settings))):
                self.add(flag, os.fspath(db))
                return
        self._gaps.append(f"{flag}: the database's address, with your login.")
        self.add(flag, _GAP)

    def add_option(self, name: str, value: object, null_word: object = None) -> None:
        flag = "--" + name.replace("_", "-")
        if value is None or value is False:
            return
        if value is True:
            self._words.append(flag)
        elif name == "from_db":
            self.add_database("--from", value)
        else:
            for text in _texts(value, as_names(null_word or Options.null_word)[0]):
                self.add(flag, self._without_secret(name, flag, text))

    def _without_login(self, place: str) -> str:
        if "://" not in place:
            return place
        root, path = urls.split(place)
        safe = f"{root}/{path}" if root.host else f"{root}{path}"
        if safe == place or not (root.user or root.password or root.query):
            return place
        self._gaps.append(f"{safe}: the login or signature in its address.")
        return safe

    def _without_secret(self, name: str, flag: str, text: str) -> str:
        if name in ("archive", "rejects"):
            return self._without_login(text)
        pair = _COLUMN_AND_VALUE.fullmatch(text)
        start = pair[1] if pair else ""
        if any(field.name == name and not field.repr for field in fields(Options)):
            start = start if name == "storage_option" else ""
            self._gaps.append(f"{flag} {start}{_GAP}: its value, which may be a password.")
            return start + _GAP
        column = start[:-1]
        is_masked = {fold(column), fold(column.rpartition(".")[2])} & self._masked
        if is_masked and name not in _HOLD_NO_VALUES:
            self._gaps.append(f"{flag} {start}{MASK}: its value, which is masked.")
            return start + MASK
        return text


def _texts(value: object, null_word: str) -> Iterator[str]:
    """An option's value as the command line takes it: once for each time that it is repeated."""
    if not isinstance(value, Mapping):
        yield from as_names(value)
        return
    for name, each in value.items():
        yield f"{name}={null_word if each is None else plain(each)}"
