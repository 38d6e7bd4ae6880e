"""The sources that only Python can give: a binary file object, a DataFrame, a list of dicts."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, Protocol

from crudsync.errors import InputError
from crudsync.model.sheets import Source
from crudsync.options import Options, StrPath, wrong_kind
from crudsync.sources.formats.frames import is_frame

_KINDS = "a path, a URL, a binary file object, a DataFrame or a list of dicts"


class BinaryFile(Protocol):
    """An open file, a BytesIO or a web framework's upload."""

    def read(self) -> bytes:
        """The rest of the file."""


class DataFrame(Protocol):
    """One of pandas or polars."""

    @property
    def columns(self) -> Any:
        """The names of its columns."""


type Sources = (
    StrPath
    | BinaryFile
    | DataFrame
    | Iterable[StrPath]
    | Iterable[BinaryFile | DataFrame]
    | Iterable[Mapping[str, Any]]
)


def as_list(source: Any) -> list[Any]:
    """The sources that an argument stands for. Paths are text, and a list of dicts is one."""
    if isinstance(source, str | os.PathLike) or is_frame(source) or _is_file(source):
        items = [source]
    elif isinstance(source, bytes | bytearray | memoryview):
        raise _wrong_source(source, "For the bytes of a file, pass io.BytesIO(data).")
    elif isinstance(source, Mapping):
        raise _wrong_source(source, "Pass a list with a dict for each row.")
    elif isinstance(source, Iterable):
        items = list(source)
    else:
        is_lazy = hasattr(type(source), "collect")
        raise _wrong_source(source, "Call its collect() first." if is_lazy else None)
    if not items:
        raise InputError("The list of sources or rows is empty.")
    if is_frame(items):
        return [items]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return list(map(os.fsdecode, items))
    if all(is_frame(item) or _is_file(item) for item in items):
        return items
    kinds = " and ".join(sorted({type(item).__name__ for item in items}))
    raise InputError(
        f"source is a list of {kinds}.",
        "Pass a list of paths and URLs, a list of file objects and DataFrames, or a list of dicts.",
    )


def in_memory(items: Sequence[Any], options: Options) -> list[Source]:
    """A source for each. Its name stands in for a path, so the journal knows it by that."""
    for option in ("archive", "rejects", "since", "min_age"):
        if getattr(options, option):
            raise InputError(f"{option} is for files in a folder or a store.", "Leave it out.")
    sources = []
    uses: Counter[str] = Counter()
    for rank, item in enumerate(items):
        data, rows = b"", None
        if _is_file(item):
            data, name = _bytes_of(item), options.name or _name_of(item) or "<file>"
        elif options.table:
            rows, name = item, options.name or "<rows>"
        else:
            raise InputError("A DataFrame or a list of dicts names no table.", "Pass table=.")
        uses[name] += 1
        if uses[name] > 1:
            name += f" ({uses[name]})"
        sources.append(Source(name, f"memory:{name}", data.__bytes__, rank=rank, rows=rows))
    return sources


def _is_file(item: object) -> bool:
    return callable(getattr(item, "read", None))


def _bytes_of(file: Any) -> bytes:
    """All of it, if it can seek. It is left open and where it was, to be passed again."""
    wants_bytes = 'Open it with "rb", or pass io.BytesIO(text.encode()).'
    if isinstance(file, io.TextIOBase):
        raise InputError("source is a file object that gives text.", wants_bytes)
    try:
        if getattr(file, "seekable", bool)():
            position = file.tell()
            file.seek(0)
            data = file.read()
            file.seek(position)
        else:
            data = file.read()
    except (OSError, ValueError) as error:
        raise InputError(f"The file object cannot be read: {str(error).rstrip('.')}.") from None
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if hasattr(data, "__await__"):
        data.close()
        raise InputError("source is read asynchronously.", "Pass io.BytesIO(await source.read()).")
    raise InputError(f"source is a file object that gives {type(data).__name__}.", wants_bytes)


def _name_of(file: Any) -> str | None:
    """The last part of its name. An upload has that in `filename`, and its field in `name`."""
    name = file.filename if hasattr(file, "filename") else getattr(file, "name", None)
    if not isinstance(name, str | os.PathLike):
        return None
    return PureWindowsPath(os.fsdecode(name)).name  # It splits at both kinds of slash.


def _wrong_source(source: object, hint: str | None) -> InputError:
    return wrong_kind("source", _KINDS, source, hint)
