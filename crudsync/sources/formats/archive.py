"""The zip container of xlsx, xlsb, ods and zip files, which never unpacks more than it declares."""

import io
import posixpath
import zipfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

from crudsync.errors import InputError
from crudsync.sources.formats.book import doctype_error, password_error
from crudsync.sources.limits import Allowance

CHUNK_BYTES = 1 << 20
_ENCRYPTED_FLAG = 1
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Relationship(NamedTuple):
    """A reference from one part of an Office file to another."""

    id: str
    kind: str
    """The last word of its type: "worksheet", "styles"."""
    part: str


class _TreeBuilder(ElementTree.TreeBuilder):
    """Refuses a DOCTYPE, without which XML can declare no entities."""

    def __init__(self, file: str) -> None:
        super().__init__()
        self._file = file

    def doctype(self, *declared: object) -> None:
        raise doctype_error(self._file)


class Archive:
    """A zip file in memory. Its parts are found regardless of case and of the kind of slash."""

    def __init__(self, name: str, data: bytes, allowance: Allowance | None = None) -> None:
        self.name = name
        self.data = data
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        members = self._zip.infolist()
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise password_error(name)
        # zipfile unpacks the other methods without a bound, whatever size they declare.
        if any(member.compress_type not in _METHODS for member in members):
            raise InputError(
                f"{name} is packed by a method other than Deflate.",
                "Unpack it, or pack it again with the standard method.",
            )
        allowance = allowance or Allowance(name, len(data))
        allowance.spend(sum(member.file_size for member in members))
        self._members = {_key(member.filename): member for member in members}
        self._relationships: dict[str, list[Relationship]] = {}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._members

    def names(self) -> list[str]:
        """The names of all the parts, without folders. Each must lead to one part."""
        members = self._zip.infolist()
        names = [member.filename.replace("\\", "/") for member in members]
        for name, member in zip(names, members):
            if self._members[_key(name)] is not member and not name.endswith("/"):
                raise InputError(f"{self.name} has two files called {name}.", "Rename one.")
        return [name for name in names if not name.endswith("/")]

    def read(self, part: str) -> bytes:
        """Unpack a whole part."""
        whole = io.BytesIO()  # Unpacking it in one call would take twice the memory.
        whole.writelines(self.chunks(part))
        return whole.getvalue()

    def chunks(self, part: str) -> Iterator[bytes]:
        """Unpack a part piece by piece."""
        with self._zip.open(self._members[_key(part)]) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def xml(self, part: str) -> ElementTree.Element:
        """Parse a part, and return its root element."""
        parser = ElementTree.XMLParser(target=_TreeBuilder(self.name))
        return ElementTree.fromstring(self.read(part), parser)

    def relationships(self, part: str) -> list[Relationship]:
        """The parts that an Office part refers to. "" stands for the file as a whole."""
        if part not in self._relationships:
            self._relationships[part] = list(self._read_relationships(part))
        return self._relationships[part]

    def related(self, part: str, kind: str) -> list[str]:
        """The parts of one kind that a part refers to, and that exist."""
        parts = [entry.part for entry in self.relationships(part) if entry.kind == kind]
        return [part for part in dict.fromkeys(parts) if part in self]

    def _read_relationships(self, part: str) -> Iterator[Relationship]:
        folder, listing = posixpath.dirname(part), listing_of(part)
        if listing not in self:
            return
        for element in self.xml(listing):
            kind = posixpath.basename(element.get("Type", ""))
            target = posixpath.normpath(posixpath.join(folder, element.attrib["Target"]))
            yield Relationship(element.get("Id", ""), kind, target.lstrip("/"))

    def main_part(self) -> str:
        """The name of the part that lists a workbook's sheets."""
        for relationship in self.relationships(""):
            if relationship.kind == "officeDocument":
                return relationship.part
        return "xl/workbook.xml"

    def repacked(self, replaced: Mapping[str, bytes]) -> bytes:
        """A plain copy of the archive, with these parts added or replaced."""
        skipped = set(map(_key, replaced))
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as target:
            for key, member in self._members.items():
                if key not in skipped:
                    target.writestr(member.filename, self.read(key))
            for part, content in replaced.items():
                target.writestr(part, content)
        return copy.getvalue()


def listing_of(part: str) -> str:
    """The name of the part that lists another's relationships."""
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _key(part: str) -> str:
    return part.replace("\\", "/").lstrip("/").lower()
