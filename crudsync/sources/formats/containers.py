"""Takes files out of gzip and zip files, and out of encryption."""

import gzip
import io
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from crudsync.errors import InputError
from crudsync.libraries import import_library
from crudsync.sources.formats.archive import CHUNK_BYTES
from crudsync.sources.formats.file import File
from crudsync.sources.limits import MAX_FILES_IN_ZIP

PASSWORD_VARIABLE = "CRUDSYNC_WORKBOOK_PASSWORD"
_DEFAULT_PASSWORD = "VelvetSweatshop"
"""Excel encrypts some workbooks that need no password with this one. [MS-XLS] 2.2.10 gives it."""


def gunzipped(file: File) -> File:
    """The file in a gzip file."""
    # Its stated size is modulo 4 GB, and may be false. A first pass measures it, and keeps nothing.
    with gzip.open(io.BytesIO(file.data)) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            file.allowance.spend(len(chunk), is_whole=False)
    with gzip.open(io.BytesIO(file.data)) as stream:
        return replace(file, data=stream.read())


def member_names(file: File) -> list[str]:
    """The files in a zip, by name with 2 before 10, without what an operating system adds."""
    names = []
    for name in file.archive.names():
        parts = PurePosixPath(name).parts
        if not any(re.match(r"\.|~\$|__MACOSX$|Thumbs\.db$|desktop\.ini$", part) for part in parts):
            names.append(name)
    if len(names) > MAX_FILES_IN_ZIP:
        raise InputError(
            f"{file.source.name} holds more than {MAX_FILES_IN_ZIP:,} files, which is the limit.",
            "Unpack it.",
        )
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name.lower()))


def member(file: File, name: str) -> File:
    """A file in a zip. Its source is only good for messages, and for its table's name."""
    source = replace(file.source, name=f"{file.source.name.partition('?')[0]}/{name}")
    return replace(file, source=source, data=file.archive.read(name))


def is_encrypted(file: File) -> bool:
    """Whether an OLE2 container holds an encrypted workbook."""
    from crudsync.sources.formats import xls_stream  # olefile would slow every start.

    return xls_stream.is_encrypted(file)


def decrypted(file: File) -> File:
    """The workbook in an encrypted xlsx, xlsb or xls file."""
    name, given = file.source.name, os.environ.get(PASSWORD_VARIABLE)
    library = import_library("msoffcrypto", f"Reading {name}")
    errors = library.exceptions
    for password in filter(None, (given, _DEFAULT_PASSWORD)):
        # The last two stand for a cipher that it does not have.
        with suppress(errors.DecryptionError, errors.FileFormatError, ValueError):
            encrypted, plain = library.OfficeFile(io.BytesIO(file.data)), io.BytesIO()
            encrypted.load_key(password)
            encrypted.decrypt(plain)
            return replace(file, data=plain.getvalue())
    if given:
        raise InputError(
            f"The password in {PASSWORD_VARIABLE} does not open {name}.",
            "If Excel opens it with that password, save it again from there.",
        )
    raise InputError(
        f"{name} is protected by a password.",
        f"Put the password in the environment variable {PASSWORD_VARIABLE}.",
    )
