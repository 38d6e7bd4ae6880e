"""What every reader is given."""

from dataclasses import dataclass
from functools import cached_property

from crudsync.model.sheets import Source
from crudsync.options import Options
from crudsync.sources.formats.archive import Archive


@dataclass(frozen=True)
class File:
    """A fetched file, with the options that say how to read it."""

    source: Source
    data: bytes
    options: Options

    @property
    def is_zip(self) -> bool:
        """Whether the file is a zip archive, as xlsx, xlsb and ods files are."""
        return self.data.startswith((b"PK\x03\x04", b"PK\x05\x06"))

    @property
    def is_ole(self) -> bool:
        """Whether the file is an OLE2 container, as xls files and encrypted workbooks are."""
        return self.data.startswith(b"\xd0\xcf\x11\xe0")

    @cached_property
    def archive(self) -> Archive:
        """The file opened as a zip archive."""
        return Archive(self.source.name, self.data)
