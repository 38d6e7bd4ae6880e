"""Turns a file's bytes into a `Book`. The content picks the reader, whatever the file is called.

To add a format, write a module in this package with `read(file: File) -> Book`, and give it an
entry in `FORMATS`. `avro.py` is a short example.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.model.sheets import Origin, Source
from crudsync.options import Options
from crudsync.sources.formats import containers
from crudsync.sources.formats.book import Book, reading
from crudsync.sources.formats.file import File
from crudsync.sources.limits import Allowance
from crudsync.wording import some_of

__all__ = ["EXTENSIONS", "FORMATS", "Book", "is_readable_name", "open_book", "open_books"]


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


def _is_spreadsheetml(file: File) -> bool:
    return file.start.startswith("<") and bool(_SPREADSHEETML.search(file.start))


def _is_html(file: File) -> bool:
    if file.start.startswith("<?xml"):
        return "<html" in file.start.lower()
    has_table = file.start.startswith("<") and "<table" in file.start.lower()
    return has_table or bool(_HTML.match(file.start))


_SPREADSHEETML = re.compile(
    r"<(?:\w+:)?Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet"
)
_HTML = re.compile(r"<(?:!doctype|!--|html|head|body|meta|style|div)", re.IGNORECASE)
# An OLE2 container or, before Excel 5, a bare beginning-of-file record.
_XLS_SIGNATURE = rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x10]\x00"

_TEXT = Format("text", (".csv", ".tsv"), recognises=None)
FORMATS = (
    Format("xlsx", (".xlsx", ".xlsm"), _is_xlsx),
    Format("xlsb", (".xlsb",), _is_xlsb),
    Format("xls", (".xls",), _starts_with(_XLS_SIGNATURE)),
    Format("ods", (".ods",), _is_ods),
    Format("spreadsheetml", (), _is_spreadsheetml),
    Format("html", (), _is_html),
    _TEXT,
    Format("parquet", (".parquet",), _starts_with(rb"PAR[1E][\x00-\x08\x15-\x1f]"), "parquet"),
    Format("avro", (".avro",), _starts_with(rb"Obj\x01"), "avro"),
)
"""The first format that recognises a file reads it."""
EXTENSIONS = tuple(extension for entry in FORMATS for extension in entry.extensions)

_NOT_SPREADSHEETS = {
    b"%PDF-": "a PDF document",
    b"MIME-V": "a web archive (MHTML)",
    b"<?xml": "XML",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"SQLite format 3\0": "a SQLite database",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}


def is_readable_name(name: str) -> bool:
    """Whether a folder search picks up a file, by its extension."""
    return name.lower().endswith(".zip") or _has_extension(name)


def _has_extension(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(EXTENSIONS)


def open_books(source: Source, data: bytes, options: Options, notes: list[str]) -> Iterator[Book]:
    """Open a file, or each file in a zip in turn. `notes` is told of those that are passed over."""
    file = File(source, data, options, Allowance(source.name, len(data)))
    with reading(source.name):
        is_zip_of_files = _is_zip_of_files(file)
    if not is_zip_of_files:
        yield _open(file)
        return
    unmatched = set(options.sheet)
    for name in _wanted_members(file, notes):
        with reading(source.name):
            member = containers.member(file, name)
        book = _open(member)
        book.member = name
        matched = book.narrowed(options).sheet
        unmatched.difference_update(matched)
        if matched or not options.sheet:
            yield book
    if unmatched:
        raise InputError(f"{source.name} has no sheet or file that --sheet {min(unmatched)} names.")


def _wanted_members(file: File, notes: list[str]) -> list[str]:
    """The files of a zip that a search of it as a folder would take."""
    source, names = file.source, containers.member_names(file)
    if any(name.lower().endswith(".zip") for name in names):
        raise InputError(f"{source.name} holds another zip file.", "Unpack it.")
    if len(names) == 1 and not source.swept:
        return names  # It was surely meant, like a file that is named on the command line.
    wanted = list(filter(_has_extension, names))
    others = [name for name in names if not _has_extension(name)]
    if not wanted and not source.swept:
        raise InputError(
            f"{source.name} is a zip file with no workbook or CSV file in it.",
            f"It holds {some_of(others) or 'nothing'}.",
        )
    if others or not wanted:
        passed = f"{some_of(others)} in {source.name}" if wanted else f"all of {source.name}"
        notes.append(f"Passed over {passed}: not {', '.join(EXTENSIONS)}.")
    return wanted


def open_book(source: Source, data: bytes, options: Options) -> Book:
    """Open a file that is not a zip of files."""
    return _open(File(source, data, options, Allowance(source.name, len(data))))


def _is_zip_of_files(file: File) -> bool:
    """Whether a file is a zip, but not a workbook or some other document."""
    if not file.is_zip or _has_excel_workbook(file) or _is_ods(file):
        return False
    return "[Content_Types].xml" not in file.archive


def _open(file: File) -> Book:
    """Recognise a file, and load the sheets that may be wanted. This needs no database."""
    options = file.options
    with reading(file.source.name):
        if file.is_gzip:
            file = containers.gunzipped(file)
        if file.is_ole and containers.is_encrypted(file):
            file = containers.decrypted(file)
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
    if file.is_gzip or file.data.startswith(b"ustar", 257):
        raise InputError(f"{name} holds another archive.", "Unpack it.")
    for signature, what in _NOT_SPREADSHEETS.items():
        if file.data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(signature):
            raise InputError(f"{name} is {what}, not a spreadsheet.", "Give an xlsx or CSV file.")
    return _TEXT


def _read(file: File, entry: Format) -> Book:
    purpose = f"Reading {file.source.name}"
    reader = import_library(f"{__name__}.{entry.reader}", purpose, entry.extra)
    book: Book = reader.read(file)
    return book
