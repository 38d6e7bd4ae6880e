"""The first two stages: finds files, and reads their sheets."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from crudsync.api.in_memory import Sources, as_list, in_memory
from crudsync.api.moves import reject
from crudsync.background import Background
from crudsync.errors import InputError, LibraryError
from crudsync.model.sheets import Sheet, Source
from crudsync.options import Options
from crudsync.roundtrip.read_back import attach_baselines
from crudsync.sources.formats import Book, open_books
from crudsync.sources.formats.frames import digest, read_frame
from crudsync.sources.layout import ColumnsOf, find_sheets
from crudsync.sources.limits import check_rows
from crudsync.sources.stores import locate
from crudsync.sources.stores.moving import StoredFile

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


def find_files(source: Sources, options: Options) -> tuple[list[Source], list[str]]:
    """The files that paths, folders, patterns and URLs stand for, in order; and notes."""
    given = as_list(source)
    if not all(isinstance(each, str) for each in given):
        return in_memory(given, options), []
    if options.name:
        raise InputError("name is for a source that has no path.", "Leave it out.")
    return locate(given, options)


def download(sources: Iterable[Source]) -> Iterator[Download]:
    """Fetches a few files ahead of the one in use, as a remote store is slow to answer."""
    started: deque[Download] = deque()
    for source in sources:
        started.append(Download(source, Background(source.read)))
        if len(started) > _AHEAD:
            yield started.popleft()
    while started:
        yield started.popleft()


def read_file(download: Download, options: Options, columns_of: ColumnsOf | None) -> File:
    """Finds the sheets of a file. `columns_of` gives a table's columns, to know a header by."""
    source = download.source
    data = download.data.result()  # What keeps a file from being fetched is not its fault.
    refusals: list[InputError] = []

    def ask_database(table: str) -> Sequence[str] | None:
        assert columns_of
        try:
            return columns_of(table)
        except InputError as error:
            refusals.append(error)
            raise

    try:
        file = _read(source, data, options, ask_database if columns_of else None)
    except InputError as error:
        if error not in refusals and not isinstance(error, LibraryError):
            reject(source, str(error))
        raise
    if isinstance(source.stored, StoredFile):
        source.stored.has_sheets = bool(file.sheets)
    return file


def _read(source: Source, data: bytes, options: Options, columns_of: ColumnsOf | None) -> File:
    sheets: list[Sheet] = []
    notes: list[str] = []
    books: Iterable[Book]
    if source.rows is None:
        books = open_books(source, data, options, notes)
        file_hash = hashlib.sha256(data).hexdigest()
    else:
        frame = read_frame(source, source.rows)
        books = [frame]
        file_hash = digest(frame)
    for book in books:
        found, book_notes = find_sheets(book, book.narrowed(options), columns_of)
        notes += book_notes
        for sheet in attach_baselines(found, book.hidden_sheet, options):
            sheets.append(book.as_sheet_of(source, sheet))
        check_rows(source.name, sum(len(sheet.rows) for sheet in sheets))
    return File(source, file_hash, sheets, notes)
