"""Job files: the sources and options of a recurring run, in TOML."""

import datetime
import glob
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from difflib import get_close_matches
from enum import Enum
from pathlib import Path
from typing import Any, get_type_hints
from urllib.parse import quote

from crudsync.cli.variables import Variables
from crudsync.errors import InputError
from crudsync.options import as_pairs
from crudsync.sources.stores.disk import with_home


class _Kind(Enum):
    """A kind of option: the TOML types that it takes, and how an error describes them."""

    SWITCH = (bool,), "true or false"
    TEXT = (str, datetime.date), "text in quotes"
    PATH = (str,), "a path in quotes"
    PATHS = (str, list), "a path in quotes, or a list of such"
    COUNT = (int,), "a whole number"
    NUMBER = (int, float), "a number"
    NAMES = (str, list), "text in quotes, or a list of such"
    PAIRS = (str, list, dict), 'a table, or a list of "NAME=VALUE"'

    def __init__(self, types: tuple[type, ...], description: str) -> None:
        self.types = types
        self.description = description


_PARAMETERS = {"source": "sources", "from": "from_db"}
_PARSERS: dict[_Kind, Callable[[str], object]] = {
    _Kind.SWITCH: lambda text: {"true": True, "false": False}[text.lower()],
    _Kind.COUNT: int,
    _Kind.NUMBER: float,
}
"""For the kinds that are not text, though a variable is."""


def add_job_options(ctx: Any, typed: Collection[str]) -> None:
    """Fills typer's `ctx.params` from the --job file. The options named in `typed` win.

    Typer's `default_map` cannot do this: it holds no TOML table, and replaces pairs whole.
    """
    file = ctx.params["job"]
    variables = Variables(file, os.environ)
    kinds, used = _keys(ctx)
    job = _read_job(file, kinds)
    names_tables = "from_db" in job or "from_db" in typed
    for name, written in job.items():
        adds_to_typed = name == "mask" or kinds[name] is _Kind.PAIRS
        if name not in used or (name in typed and not adds_to_typed):
            continue  # So its variables need not be set.
        value = _option_value(name, kinds[name], variables.expand(name, written), file)
        if not (name == "sources" and names_tables):
            value = _from_folder(Path(file).parent, name, kinds[name], value)
        if name not in typed:
            ctx.params[name] = value
        elif name == "mask":  # Masking one more column must not show the job's.
            ctx.params[name] = [*value, *ctx.params[name]]
        else:
            ctx.params[name] = as_pairs(name, value) | as_pairs(name, ctx.params[name])
    ctx.obj.secrets.add_values(variables.secrets)


def _keys(ctx: Any) -> tuple[dict[str, _Kind], set[str]]:
    """The keys that this command's job may have, and those of them that the command uses."""
    own = _option_kinds(ctx.command) if "sources" in ctx.params else {}
    if own and ctx.command.name != "diff":
        return own, set(own)
    # diff previews a job that was written for sync. The others take any job, to find its journal.
    kinds: dict[str, _Kind] = {}
    for name, command in ctx.parent.command.commands.items():
        if name == "sync" or (name in ("apply", "diff") and not own):
            kinds |= _option_kinds(command)
    used = set(own) or {"db", "journal_schema", "mask", "unmask"}.intersection(ctx.params)
    return kinds | own, used


def _option_kinds(command: Any) -> dict[str, _Kind]:
    """What a job may give a typer command, going by its parameters' types and metavars."""
    by_type = {
        bool: _Kind.SWITCH,
        str | None: _Kind.TEXT,
        int | None: _Kind.COUNT,
        float | None: _Kind.NUMBER,
        list[str] | None: _Kind.NAMES,
    }
    types = get_type_hints(command.callback)
    kinds = {}
    for parameter in command.params:
        if parameter.metavar in ("FILE", "DIR"):
            kinds[parameter.name] = _Kind.PATH
        elif parameter.metavar == "FILE...":
            kinds[parameter.name] = _Kind.PATHS
        elif re.match(r"\w+=", parameter.metavar):
            kinds[parameter.name] = _Kind.PAIRS
        else:
            kinds[parameter.name] = by_type[types[parameter.name]]
    del kinds["job"]
    return kinds


def _read_job(file: str, kinds: dict[str, _Kind]) -> dict[str, Any]:
    """The job's options, as they are written."""
    job: dict[str, Any] = {}
    for key, value in _load_toml(file).items():
        name = _PARAMETERS.get(key, key.replace("-", "_"))
        if name not in kinds:
            [nearest] = get_close_matches(name.lower(), [*kinds, "source"], n=1, cutoff=0)
            raise InputError(f"{file} has an unknown key, {key}.", f"Did you mean {nearest}?")
        if name in job:
            raise InputError(f"{file} gives {name} twice.")
        if not _has_type(value, kinds[name]):
            raise InputError(f"In {file}, {key} must be {kinds[name].description}.")
        job[name] = value
    return job


def _load_toml(file: str) -> dict[str, Any]:
    import tomllib  # Most runs have no job file.

    try:
        return tomllib.loads(Path(file).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"The job file {file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"The job file {file} is not UTF-8.", "Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        hint = r"Text goes in quotes, and in single quotes if it has a backslash: 'C:\drop'."
        raise InputError(f"The job file {file} is not valid TOML: {error}.", hint) from None


def _has_type(value: Any, kind: _Kind) -> bool:
    if isinstance(value, list) and not all(isinstance(item, str) for item in value):
        return False
    if kind in _PARSERS and isinstance(value, str):
        return "${" in value
    return type(value) in kind.types  # Not isinstance, for which True is a whole number.


def _option_value(name: str, kind: _Kind, value: Any, file: str) -> Any:
    """A value of the job, as the command line would have given it."""
    if kind in _PARSERS and isinstance(value, str):
        with suppress(KeyError, ValueError):
            return _PARSERS[kind](value)
        raise InputError(f"In {file}, {name} must be {kind.description}, and its variable is not.")
    if kind is _Kind.TEXT:
        value = str(value)
    elif kind in (_Kind.NAMES, _Kind.PAIRS, _Kind.PATHS) and isinstance(value, str):
        value = [value]
    return value


def _from_folder(folder: Path, name: str, kind: _Kind, value: Any) -> Any:
    """A value whose paths start at the job's folder, made relative to where the command runs."""
    if name == "sources":
        return [_resolve_source(folder, source) for source in value]
    if name in ("db", "from_db"):
        return _resolve_database(folder, value)
    if kind is _Kind.PATH:
        return _resolve_path(folder, value)
    if kind is _Kind.PATHS:
        return [_resolve_path(folder, path) for path in value]
    return value


def _resolve_database(folder: Path, db: str) -> str:
    sqlite_url = re.fullmatch(r"(sqlite[+\w]*:///)(?!file:|:memory:)(.+)", db)
    if sqlite_url:
        scheme, path = sqlite_url.groups()
        return scheme + _resolve_path(Path(quote(str(folder), safe="/\\: ")), path)
    is_connection_string = re.match(r"[\w ]+=", db)
    if "://" in db or is_connection_string:
        return db
    return _resolve_path(folder, db)


def _resolve_source(folder: Path, source: str) -> str:
    if "://" in source:
        return source
    path = _resolve_path(folder, source)
    if Path(path).exists():
        return path
    # Brackets in the name of the job's folder are not part of the pattern.
    return _resolve_path(Path(glob.escape(str(folder))), source)


def _resolve_path(folder: Path, path: str) -> str:
    if not path or "://" in path:
        return path
    return str(folder / with_home(path))
