"""The zip container of xlsx, xlsb and ods, which never unpacks more than it declares."""

import io
import posixpath
import zipfile
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from xml.etree import ElementTree

from crudsync.sources.formats.book import password_error
from crudsync.sources.limits import check_unpacked

_CHUNK_BYTES = 1 << 20
_ENCRYPTED_FLAG = 1


class Relationship(NamedTuple):
    """A reference from one part of an Office file to another."""

    id: str
    kind: str
    """The last word of its type: "worksheet", "styles"."""
    part: str


class Archive:
    """A zip file in memory. Its parts are found regardless of case and of the kind of slash."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self.data = data
        self._zip = zipfile.ZipFile(io.BytesIO(data))
        members = self._zip.infolist()
        if any(member.flag_bits & _ENCRYPTED_FLAG for member in members):
            raise password_error(name)
        check_unpacked(name, len(data), sum(member.file_size for member in members))
        self._members = {_key(member.filename): member for member in members}
        self._relationships: dict[str, list[Relationship]] = {}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._members

    def read(self, part: str) -> bytes:
        """Unpack a whole part."""
        member = self._members[_key(part)]
        with self._zip.open(member) as stream:
            return stream.read(member.file_size + 1)

    def chunks(self, part: str) -> Iterator[bytes]:
        """Unpack a part piece by piece."""
        with self._zip.open(self._members[_key(part)]) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk

    def xml(self, part: str) -> ElementTree.Element:
        """Parse a part, and return its root element."""
        return ElementTree.fromstring(self.read(part))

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
