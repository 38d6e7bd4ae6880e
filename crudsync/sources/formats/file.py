"""What every reader is given."""

from dataclasses import dataclass
from functools import cached_property

import webencodings

from crudsync.model.sheets import Source
from crudsync.options import Options
from crudsync.sources.formats.archive import Archive
from crudsync.sources.limits import Allowance


@dataclass(frozen=True)
class File:
    """A fetched file, with the options that say how to read it."""

    source: Source
    data: bytes
    options: Options
    allowance: Allowance

    @property
    def is_zip(self) -> bool:
        """Whether the file is a zip archive, as xlsx, xlsb and ods files are."""
        return self.data.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    @property
    def is_gzip(self) -> bool:
        """Whether the file is packed with gzip."""
        return self.data.startswith(b"\x1f\x8b")

    @property
    def is_ole(self) -> bool:
        """Whether the file is an OLE2 container, as xls files and encrypted workbooks are."""
        return self.data.startswith(b"\xd0\xcf\x11\xe0")

    @cached_property
    def archive(self) -> Archive:
        """The file opened as a zip archive."""
        return Archive(self.source.name, self.data, self.allowance)

    @cached_property
    def start(self) -> str:
        """The first few thousand characters, which tell markup from other text."""
        text: str = webencodings.decode(self.data[:10_000], "utf-8")[0]
        return text.lstrip()
