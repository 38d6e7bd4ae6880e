"""The interface of a place that holds files: the disk, a bucket or a server."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from crudsync.errors import UnavailableError


@dataclass(frozen=True, slots=True)
class Entry:
    """A file or a folder, as it was when it was found."""

    path: str
    """As its store spells it, with forward slashes."""
    is_folder: bool = False
    size: int | None = None
    modified: float | None = None
    fingerprint: str | None = None

    @property
    def name(self) -> str:
        """The last part of its path."""
        return self.path.rpartition("/")[2]


class Store(ABC):
    """A place where files are found and read."""

    can_move: ClassVar[bool] = False
    """Whether it has the methods that write, which come last here."""

    @abstractmethod
    def lookup(self, path: str) -> Entry | None:
        """The file or folder at exactly this path, if there is one."""

    @abstractmethod
    def list_folder(self, folder: str) -> Sequence[Entry]:
        """What a folder holds: nothing, if there is no such folder."""

    @abstractmethod
    def read(self, file: Entry) -> bytes:
        """The whole file, provided that it has not changed. Any thread may call this."""

    @abstractmethod
    def name(self, path: str) -> str:
        """A path as messages show it, without secrets."""

    def address(self, path: str) -> str:
        """A path as the journal keeps it: the same from any working folder, without secrets."""
        return self.name(path)

    def lookup_source(self, path: str) -> Entry | None:
        """The file or folder that a source names, if it is not a pattern after all."""
        return self.lookup(path)

    def with_details(self, file: Entry) -> Entry:
        """The same file, with any details that a listing leaves out."""
        return file

    def may_be_empty_folder(self, path: str) -> bool:
        """Whether a missing path may be an empty folder, which an object store forgets."""
        return False

    def check_root(self, path: str) -> None:  # noqa: B027 - most stores have nothing to check.
        """Nothing was found at this path: refuse it, if its very drive or bucket is missing."""

    def make_folder(self, folder: str) -> None:  # noqa: B027 - a bucket has no folders to make.
        """Makes a folder and its parents, unless they are there."""

    def create(self, path: str, data: bytes) -> None:
        """Writes a new file, which appears whole or not at all. Raises `NameTakenError`."""
        raise NotImplementedError

    def rename(self, path: str, target: str) -> None:
        """Renames a file in one step. Raises `NameTakenError`, or `NoRenameError`."""
        raise NoRenameError

    def remove(self, file: Entry) -> None:
        """Deletes a file. A store that cannot rename raises `ChangedError` for a newer version."""
        raise NotImplementedError


class NameTakenError(Exception):
    """A file was not written, as that would have replaced another."""


class NoRenameError(Exception):
    """The store cannot rename this file, which must be copied instead."""


class ChangedError(UnavailableError):
    """A file is no longer as it was listed."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} changed while it was being read.",
            "Run again once it is complete; --min-age SECONDS leaves fresh files for the next run.",
        )


def join_path(folder: str, name: str) -> str:
    """The path of a name in a folder."""
    if folder and not folder.endswith("/"):
        return f"{folder}/{name}"
    return folder + name


def hidden_beside(path: str) -> str:
    """A new name in the same folder, which no search takes for a source."""
    folder, slash, _ = path.rpartition("/")
    return f"{folder}{slash}.crudsync-{os.urandom(6).hex()}"
