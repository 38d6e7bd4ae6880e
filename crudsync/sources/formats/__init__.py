"""Turns a file's bytes into a `Book`. The content picks the reader, whatever the file is called.

To add a format, write a module in this package with `read(file: File) -> Book`, and give it an
entry in `FORMATS`. `avro.py` is a short example.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.model.sheets import Origin, Source
from crudsync.options import Options
from crudsync.sources.formats.book import Book, reading
from crudsync.sources.formats.file import File

__all__ = ["EXTENSIONS", "FORMATS", "Book", "open_book"]


@dataclass(frozen=True, slots=True)
class Format:
    """A file format that crudsync reads."""

    reader: str
    """Its module in this package. It is imported only when needed, as its library may be slow."""
    extensions: tuple[str, ...]
    """The files that a folder search picks up, in lower case."""
    recognises: Callable[[File], bool] | None
    """Whether a file's content is in this format. None for text, which takes all other files."""
    extra: str | None = None
    """The extra in pyproject.toml that installs the reader's library, if that is optional."""


def _starts_with(signature: bytes) -> Callable[[File], bool]:
    return lambda file: bool(re.match(signature, file.data))


def _is_xlsx(file: File) -> bool:
    return _has_excel_workbook(file) and not _is_xlsb(file)


def _is_xlsb(file: File) -> bool:
    return _has_excel_workbook(file) and file.archive.main_part().endswith(".bin")


def _has_excel_workbook(file: File) -> bool:
    if not file.is_zip:
        return False
    main = file.archive.main_part()
    if main not in file.archive:
        return False
    if main.lower().startswith("xl/") or main.endswith(".bin"):
        return True
    return bool(re.search(rb"<(?:\w+:)?workbook\b", file.archive.read(main)[:5000]))


def _is_ods(file: File) -> bool:
    return file.is_zip and "content.xml" in file.archive


# An OLE2 container or, before Excel 5, a bare beginning-of-file record.
_XLS_SIGNATURE = rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x10]\x00"

_TEXT = Format("text", (".csv", ".tsv"), recognises=None)
FORMATS = (
    Format("xlsx", (".xlsx", ".xlsm"), _is_xlsx),
    Format("xlsb", (".xlsb",), _is_xlsb),
    Format("xls", (".xls",), _starts_with(_XLS_SIGNATURE)),
    Format("ods", (".ods",), _is_ods),
    _TEXT,
    Format("parquet", (".parquet",), _starts_with(rb"PAR[1E][\x00-\x08\x15-\x1f]"), "parquet"),
    Format("avro", (".avro",), _starts_with(rb"Obj\x01"), "avro"),
)
"""The first format that recognises a file reads it."""
EXTENSIONS = tuple(extension for entry in FORMATS for extension in entry.extensions)

_NOT_SPREADSHEETS = {
    b"%PDF-": "a PDF document",
    b"\x1f\x8b": "a gzip archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"SQLite format 3\0": "a SQLite database",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}


def open_book(source: Source, data: bytes, options: Options) -> Book:
    """Recognise a file, and load the sheets that may be wanted. This needs no database."""
    file = File(source, data, options)
    with reading(source.name):
        book = _read(file, _format_of(file))
    if book.origin is Origin.TEXT:
        return book  # Its separator depends on the table's columns, which are not known yet.
    if options.sheet:
        wanted = [book.resolve_sheet_option(option).tab for option in options.sheet]
    else:
        wanted = [tab for tab in book.tabs if tab.visible]
    for tab in book.tabs:
        if tab.is_internal or tab in wanted:
            book.preload(tab)
    return book


def _format_of(file: File) -> Format:
    name = file.source.name
    if not file.data:
        raise InputError(f"{name} is empty.")
    for entry in FORMATS:
        if entry.recognises and entry.recognises(file):
            return entry
    if file.is_zip:
        raise InputError(
            f"{name} is a zip archive or another kind of document, not a workbook.",
            "Unpack it, or export it as xlsx or CSV.",
        )
    for signature, what in _NOT_SPREADSHEETS.items():
        if file.data.startswith(signature):
            raise InputError(f"{name} is {what}, not a spreadsheet.", "Give an xlsx or CSV file.")
    return _TEXT


def _read(file: File, entry: Format) -> Book:
    purpose = f"Reading {file.source.name}"
    reader = import_library(f"{__name__}.{entry.reader}", purpose, entry.extra)
    book: Book = reader.read(file)
    return book
