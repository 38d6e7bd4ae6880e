"""The first two stages: finds files, and reads their sheets."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from typing import NamedTuple

from crudsync.background import Background
from crudsync.errors import InputError
from crudsync.model.sheets import Sheet, Source
from crudsync.options import Options, StrPath
from crudsync.roundtrip.read_back import attach_baselines
from crudsync.sources.formats import open_books
from crudsync.sources.layout import find_sheets
from crudsync.sources.limits import check_rows
from crudsync.sources.stores import locate

_AHEAD = 4


class Download(NamedTuple):
    """A file whose bytes are on their way."""

    source: Source
    data: Background[bytes]


class File(NamedTuple):
    """A file that has been read."""

    source: Source
    hash: str
    sheets: Sequence[Sheet]
    notes: Sequence[str]
    """About the sheets that are left out."""


def find_files(
    source: StrPath | Sequence[StrPath], options: Options
) -> tuple[list[Source], list[str]]:
    """The files that paths, folders, patterns and URLs stand for, in order; and notes."""
    sources = [source] if isinstance(source, str | PathLike) else list(source)
    if not sources:
        raise InputError("No file was named.")
    return locate(sources, options)


def download(sources: Iterable[Source]) -> Iterator[Download]:
    """Fetches a few files ahead of the one in use, as a remote store is slow to answer."""
    started: deque[Download] = deque()
    for source in sources:
        started.append(Download(source, Background(source.read)))
        if len(started) > _AHEAD:
            yield started.popleft()
    while started:
        yield started.popleft()


def read_file(
    download: Download, options: Options, columns_of: Callable[[str], Sequence[str] | None] | None
) -> File:
    """Finds the sheets of a file. `columns_of` gives a table's columns, to know a header by."""
    data = download.data.result()
    sheets: list[Sheet] = []
    notes: list[str] = []
    for book in open_books(download.source, data, options, notes):
        found, book_notes = find_sheets(book, book.narrowed(options), columns_of)
        notes += book_notes
        for sheet in attach_baselines(found, book.hidden_sheet, options):
            sheets.append(book.as_sheet_of(download.source, sheet))
        check_rows(download.source.name, sum(len(sheet.rows) for sheet in sheets))
    return File(download.source, hashlib.sha256(data).hexdigest(), sheets, notes)
