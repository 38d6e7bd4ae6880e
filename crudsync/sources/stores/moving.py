"""Moves a file within its store, to the folder of --archive or --rejects.

A move is one rename, or a copy and then a removal. So a kill leaves the file in at least one place,
and the next move finds the copy and finishes.
"""

import datetime
import hashlib
import io
import itertools
import posixpath
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from crudsync.errors import CrudsyncError, InputError
from crudsync.sources.stores import patterns
from crudsync.sources.stores.store import (
    ChangedError,
    Entry,
    NameTakenError,
    NoRenameError,
    Store,
    hidden_beside,
    join_path,
)
from crudsync.wording import some_of


@dataclass(frozen=True)
class Folder:
    """Where files go, in one store."""

    path: str
    """With date fields and `{run}` still in it."""
    address: str
    """The same, as the journal keeps paths."""
    day: datetime.date


class Report(NamedTuple):
    """What goes beside a rejected file, under that file's name and this suffix."""

    suffix: str
    data: bytes


class StoredFile:
    """A file that is read, and may then be moved provided that it is still what was read."""

    def __init__(
        self, store: Store, entry: Entry, below: str, folders: Mapping[str, Folder]
    ) -> None:
        self._store = store
        self._entry = entry
        self._below = below
        """Its path below the folder that was searched, which it keeps when it is moved."""
        self._folders = folders
        self._digest: bytes | None = None
        self.address = store.address(entry.path)
        self.report: Report | None = None
        """Set once it has failed."""
        self.has_sheets = True
        """False for a zip of other things, which stays like any file that a search passes over."""

    def read(self) -> bytes:
        """The whole file."""
        data = self._store.read(self._entry)
        self._digest = hashlib.sha256(data).digest()
        return data

    def move(self, option: str, run: int | None) -> tuple[str, str | None]:
        """Moves it to the folder of `archive` or `rejects`. Returns its new name, and the report's.

        The report is written first, so that no rejected file is ever without one.
        """
        store, folder, report = self._store, self._folders[option], self.report
        if patterns.lies_in(self.address, folder.address):
            raise CrudsyncError("It is in that folder already.")
        data = self._read_again(self._entry)
        top = patterns.with_run(patterns.on_day(folder.path, folder.day), run)
        wanted = join_path(top, self._below)
        store.make_folder(posixpath.dirname(wanted))
        for number in itertools.count(1):
            target = _numbered(wanted, number)
            with suppress(NameTakenError):
                is_there = self._has(target, data)
                if report and not self._has(target + report.suffix, report.data, is_report=True):
                    store.create(target + report.suffix, report.data)
                if is_there:
                    self._remove(copy=target)
                else:
                    self._transfer(target, data)
                break
        return store.name(target), store.name(target + report.suffix) if report else None

    @property
    def _marker(self) -> str:
        """The file that stands beside this one while a group that ends with it is being moved."""
        folder, slash, name = self._entry.path.rpartition("/")
        return f"{folder}{slash}.{name}.moving"

    def mark_group(self, group: Iterable[StoredFile]) -> None:
        """Leaves word of the files that are about to move, with this one last."""
        with suppress(NameTakenError):  # Another job is moving them too.
            self._store.create(self._marker, "\n".join(file.address for file in group).encode())

    def unmark_group(self) -> None:
        """Takes that word away."""
        marker = self._store.lookup(self._marker)
        if marker:
            self._store.remove(marker)

    def require_whole_group(self, found: Iterable[StoredFile]) -> None:
        """Refuses this file if it is what remains of a group that was partly moved."""
        marker = self._store.lookup(self._marker)
        if marker is None:
            return
        group = self._store.read(marker).decode(errors="replace").split("\n")
        gone = sorted(set(group) - {file.address for file in found})
        if gone:
            raise InputError(
                f"{self._store.name(self._entry.path)} may be only a part of its list: an earlier"
                f" run stopped after it had moved {some_of(gone)}.",
                f"Move the rest away too, and delete {self._store.name(self._marker)}.",
            )
        self.unmark_group()

    def _read_again(self, entry: Entry) -> bytes:
        """A new upload can have the size and the time of the old one, so the bytes are compared."""
        if self._store.lookup(entry.path) is None:
            raise CrudsyncError("It is no longer there.")
        data = self._store.read(entry)
        # Without a digest, the store's fingerprint has shown that an earlier run read these bytes.
        if self._digest not in (None, hashlib.sha256(data).digest()):
            raise ChangedError(self._store.name(entry.path))
        return data

    def _has(self, path: str, data: bytes, *, is_report: bool = False) -> bool:
        """Whether these bytes are at this path already. Raises if something else is."""
        there = self._store.lookup(path)
        if there is None:
            return False
        if there.is_folder or not (is_report or there.size in (None, len(data))):
            raise NameTakenError
        theirs = self._store.read(there)
        if theirs != data and not (is_report and _same_workbook(theirs, data)):
            raise NameTakenError
        return True

    def _transfer(self, target: str, data: bytes) -> None:
        store, entry = self._store, self._entry
        try:
            store.rename(entry.path, target)
        except NoRenameError:
            store.create(target, data)
            self._remove(copy=target)
            return
        moved = store.lookup(target)
        if moved and (moved.size, moved.modified) != (entry.size, entry.modified):
            self._put_back(target)  # An upload came between the comparison and the rename.
            raise ChangedError(store.name(entry.path))

    def _remove(self, copy: str) -> None:
        """Removes the file, now that there is a copy. A new upload under its name is kept."""
        store, entry = self._store, self._entry
        aside = hidden_beside(entry.path)
        try:
            store.rename(entry.path, aside)
        except NoRenameError:
            store.remove(entry)
            return
        try:
            self._read_again(replace(entry, path=aside))
            if store.lookup(copy) is None:  # A link, or a server that ignores case.
                raise CrudsyncError("It is in that folder already.")
        except BaseException:
            self._put_back(aside)
            raise
        store.remove(replace(entry, path=aside))

    def _put_back(self, path: str) -> None:
        try:
            self._store.rename(path, self._entry.path)
        except NameTakenError:
            raise CrudsyncError(
                f"It was replaced twice, and the first new upload is now {self._store.name(path)}.",
                "That one has not been applied.",
            ) from None


@contextmanager
def moving_as_group(files: Sequence[StoredFile]) -> Iterator[None]:
    """Surrounds the moves, in this order, of files that must not be read without each other."""
    if len(files) < 2:
        yield
        return
    files[-1].mark_group(files)
    yield
    files[-1].unmark_group()


def _numbered(path: str, number: int) -> str:
    """a.csv, then a (2).csv, and so on."""
    stem, extension = posixpath.splitext(path)
    return path if number == 1 else f"{stem} ({number}){extension}"


def _same_workbook(one: bytes, other: bytes) -> bool:
    """Whether two workbooks differ in nothing but the time at which they were written."""

    def parts(data: bytes) -> list[tuple[str, int, int]]:
        with zipfile.ZipFile(io.BytesIO(data)) as workbook:
            own = (part for part in workbook.infolist() if part.filename != "docProps/core.xml")
            return [(part.filename, part.file_size, part.CRC) for part in own]

    try:
        return parts(one) == parts(other)
    except zipfile.BadZipFile:
        return False
