"""The stream of records in an xls file, for what xlrd cannot open or does not tell."""

import io
import re
import struct
from collections.abc import Iterator
from itertools import islice

import olefile

from crudsync.errors import InputError
from crudsync.sources.formats.file import File
from crudsync.sources.formats.references import XLS_TOKENS

# Record types, from [MS-XLS] 2.3.2.
_FORMULA = 6
_END = 10
_PASSWORD = 47
_SHEET = 133
_SHARED_FORMULA = 1212
_MAY_SUM = re.compile(rb"\x19\x10|\x02\x58\x01|\x42.\x04\x00", re.DOTALL)


def _open_container(data: bytes) -> olefile.OleFileIO:
    """Open an OLE2 container, unless it claims to hold more than it does."""
    container = olefile.OleFileIO(io.BytesIO(data))
    if any(entry and entry.size > len(data) for entry in container.direntries):
        raise ValueError("a part of it is missing")
    return container


def is_encrypted(file: File) -> bool:
    """Whether an OLE2 container holds an encrypted xlsx, xlsb or xls workbook."""
    if _open_container(file.data).exists("EncryptedPackage"):
        return True
    return any(kind == _PASSWORD for kind, _ in islice(_records(workbook_stream(file), 0), 5))


def workbook_stream(file: File) -> bytes:
    """The records of a workbook.

    xlrd can open the container too, but refuses one whose header miscounts its sectors.
    """
    if not file.is_ole:
        return file.data
    container = _open_container(file.data)
    for name in ("Workbook", "Book"):
        if container.exists(name):
            stream: bytes = container.openstream(name).read()
            if len(stream) < container.get_size(name):
                raise ValueError("a part of it is missing")
            return stream
    raise InputError(f"{file.source.name} is an Office document, but not a workbook.")


def sums(stream: bytes, sheet: int) -> dict[int, int]:
    """A worksheet's rows with a formula that adds up the cells above it, each with its column."""
    found: dict[int, int] = {}
    if not _MAY_SUM.search(stream):
        return found
    starts = [
        struct.unpack_from("<I", stream, offset)[0]
        for kind, offset in _records(stream, 0)
        if kind == _SHEET and not stream[offset + 5]  # Not a chart or a macro.
    ]
    row = column = 0
    for kind, offset in _records(stream, starts[sheet]):
        if kind == _FORMULA:
            row, column = struct.unpack_from("<HH", stream, offset)
            tokens = offset + 22
        elif kind == _SHARED_FORMULA:  # It follows the first cell that uses it.
            tokens = offset + 10
        else:
            continue
        if XLS_TOKENS.sums_above(stream, tokens, row, column):
            found.setdefault(row, column)
    return found


def _records(stream: bytes, offset: int) -> Iterator[tuple[int, int]]:
    """The type of each record up to the end of a sheet, and the offset of its content."""
    while offset + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, offset)
        if kind == _END:
            return
        yield kind, offset + 4
        offset += 4 + size
