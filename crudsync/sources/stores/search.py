"""The files that one source stands for, in any store."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePosixPath

from crudsync.sources.formats import is_readable_name
from crudsync.sources.stores.patterns import Pattern, has_wildcard, lies_in, on_day
from crudsync.sources.stores.store import Entry, Store, join_path

LOCK_FILE = "~$"
"""Begins the name of the file that Excel keeps beside an open workbook."""


@dataclass(frozen=True, slots=True)
class Match:
    """A file or a folder that a source led to."""

    entry: Entry
    undated: str
    """Its path, with date fields in place of the date."""
    day: datetime.date | None = None
    swept: bool = True
    """False for a file that was named on its own, and not found in a folder or by a pattern."""


class Search:
    """Goes down a path name by name, and lists only the folders that a wildcard makes it list."""

    def __init__(self, store: Store, recursive: bool, outputs: Sequence[str] = ()) -> None:
        self.store = store
        self.recursive = recursive
        self._outputs = outputs
        """The addresses of what the job itself writes, which is never searched."""
        self.other_formats: set[str] = set()
        self.saw_folders = False
        self._list_folder = cache(store.list_folder)

    def files(self, path: str, day: datetime.date | None) -> Iterator[Match]:
        """The files that a folder or a pattern stands for on one day."""
        names = path.split("/")
        last = names[-1]
        if last == "":
            names[-1] = "*"
        elif last == "**":
            names.append("*")
        if self.recursive and (has_wildcard(names[-1]) or on_day(last, day) != last):
            names.insert(-1, "**")
        fixed = 0  # The folders before the first wildcard need no listing.
        while fixed < len(names) - 1 and not has_wildcard(names[fixed]):
            fixed += 1
        start = "".join(f"{name}/" for name in names[:fixed])
        folder = Entry(on_day(start, day), is_folder=True)
        return self._below(Match(folder, start, day), names[fixed:])

    def contents(self, folder: Match) -> Iterator[Match]:
        """The files in a folder and, if the search is recursive, in its subfolders."""
        return self._below(folder, ["**", "*"] if self.recursive else ["*"])

    def _below(self, folder: Match, names: Sequence[str]) -> Iterator[Match]:
        """The files that these names lead to, one folder level for each name."""
        name, *rest = names
        if name == "**":
            yield from self._below(folder, rest)
            for match in self._matching(folder, "*"):
                if match.entry.is_folder:
                    yield from self._below(match, names)
            return
        for match in self._matching(folder, name):
            if not match.entry.is_folder:
                if not rest and self._has_format(match.entry, name):
                    yield replace(match, entry=self.store.with_details(match.entry))
            elif rest:
                yield from self._below(match, rest)
            elif not has_wildcard(name):
                yield from self.contents(match)

    def _matching(self, folder: Match, name: str) -> list[Match]:
        pattern = Pattern(name, folder.day)
        if has_wildcard(name):
            found = self._listed(folder.entry.path, pattern)
        else:
            entry = self.store.lookup(join_path(folder.entry.path, pattern.literal))
            found = [entry] if entry else []
        return [
            Match(entry, join_path(folder.undated, pattern.undated(entry.name)), folder.day)
            for entry in found
            if not self.is_output(entry.path)
        ]

    def is_output(self, path: str) -> bool:
        """Whether a path is in the job's archive or its rejects, or is one of its reports."""
        return any(lies_in(self.store.address(path), output) for output in self._outputs)

    def _listed(self, folder: str, pattern: Pattern) -> list[Entry]:
        entries = self._list_folder(folder)
        self.saw_folders |= any(entry.is_folder for entry in entries)
        literal = pattern.literal
        exact = [entry for entry in entries if entry.name == literal]
        if exact and literal != "*":
            return exact  # A name like "Sales [2027]" means itself.
        unwanted = LOCK_FILE if literal.startswith(".") else (LOCK_FILE, ".")
        regex = pattern.regex()
        matching = [entry for entry in entries if regex.fullmatch(entry.name)]
        return [entry for entry in matching if not entry.name.startswith(unwanted)]

    def _has_format(self, file: Entry, name: str) -> bool:
        """Whether to take a file: by its extension, or as a pattern like *.txt asks for it."""
        asked_for = not has_wildcard(PurePosixPath(name).suffix or name)
        if asked_for or is_readable_name(file.name):
            return True
        self.other_formats.add(self.store.name(file.path))
        return False
