"""Finds out whether a workbook that crudsync wrote has been edited since."""

import io
import re
from zipfile import ZipFile

from crudsync.errors import InputError
from crudsync.model.sheets import Sheet, Source
from crudsync.options import Options
from crudsync.roundtrip.read_back import attach_baselines
from crudsync.sources.formats import open_book
from crudsync.sources.formats.archive import Archive
from crudsync.sources.formats.book import reading
from crudsync.sources.layout import find_sheets
from crudsync.workbooks import hidden_sheet
from crudsync.workbooks.package import PROPERTIES, checksum

# Workbooks from earlier releases have no checksum. Their properties name no author and give one
# time twice, until another program writes its own.
_EARLIER_RELEASE_PROPERTIES = re.compile(
    rb"<cp:lastModifiedBy></cp:lastModifiedBy>"
    rb"<dcterms:created [^>]*>([^<]+)</dcterms:created><dcterms:modified [^>]*>\1<"
)


def edited_sheets(name: str, data: bytes) -> list[Sheet] | None:
    """The tabs of an export or a report that hold edits, or None if that cannot be told.

    Any other file has none. A report does not keep its old cells, so it counts as edited once it
    has been saved again.
    """
    if "EncryptedPackage".encode("utf-16-le") in data:
        return None  # It may be an export that was edited, and then given a password.
    try:
        with reading(name):
            archive = Archive(name, data)
            sheet_list = archive.read(archive.main_part())
    except InputError:
        return []
    if hidden_sheet.SHEET.encode() not in sheet_list:
        return []
    if PROPERTIES in archive and _is_as_written(data, archive.read(PROPERTIES)):
        return []
    options = Options(hidden="include")
    try:
        book = open_book(Source(name, name, bytes), data, options)
        sheets, _notes = find_sheets(book, options, None)
        sheets = attach_baselines(sheets, book.hidden_sheet)
    except InputError:
        return None
    return [sheet for sheet in sheets if _is_edited(sheet)]


def _is_as_written(data: bytes, properties: bytes) -> bool:
    """Whether no program has saved the workbook since crudsync wrote it."""
    if _EARLIER_RELEASE_PROPERTIES.search(properties):
        return True
    with ZipFile(io.BytesIO(data)) as package:
        return checksum(package).encode() in properties


def _is_edited(sheet: Sheet) -> bool:
    exported = sheet.exported
    if exported is None:
        return bool(sheet.report_of)
    return bool(exported.touched or exported.unmarked or sheet.problems or any(sheet.actions))
