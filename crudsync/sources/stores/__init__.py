"""Paths, folders, globs, dates and URLs become files, in the order in which they run."""

import datetime
import os
import posixpath
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from crudsync.errors import InputError, NoFilesError
from crudsync.model.sheets import Source
from crudsync.options import Options, StrPath, as_names
from crudsync.sources.formats import EXTENSIONS
from crudsync.sources.stores import patterns, urls
from crudsync.sources.stores.disk import Disk, local_path
from crudsync.sources.stores.moving import Folder, StoredFile
from crudsync.sources.stores.search import LOCK_FILE, Match, Search
from crudsync.sources.stores.store import Store
from crudsync.wording import some_of

_URL = re.compile(r"[a-z][a-z0-9+._-]+(:/|::)", re.IGNORECASE)


def locate(sources: Sequence[StrPath], options: Options) -> tuple[list[Source], list[str]]:
    """The files in run order, and notes on what was left out. Nothing is downloaded yet."""
    texts = [os.fspath(source) for source in sources]
    if not texts or not all(texts):
        raise InputError("A source is missing.", "Name a file, a folder, a glob or a URL.")
    outputs = [
        os.fspath(path)
        for path in (*_destinations(options).values(), *as_names(options.report or ()))
    ]
    dates_an_output = not options.since and any(map(patterns.is_dated, outputs))
    has_use = dates_an_output or any(map(patterns.is_dated, texts))
    if (options.date or options.since) and not has_use:
        raise InputError(
            "--date and --since need a source with a date in it.",
            'Write one like "in/*-{date:ddmmyyyy}.xlsx".',
        )
    days = _days(options)
    files: dict[str, Source] = {}
    notes: list[str] = []
    remotes: dict[Any, Any] = {}
    group, rank = None, -1
    for position, text in enumerate(texts):
        store, path = _open_store(patterns.with_fields(text), options, remotes)
        shown = patterns.as_typed(store.name(path), text)
        source_days = patterns.distinct_days(path, days) if patterns.is_dated(text) else []
        folders = _folders(store, shown, options)
        search = Search(store, options.recursive, _outputs(store, folders, options))
        matches = _find_matches(search, path, shown, source_days, options, notes)
        matches = _in_order(matches, store, options)
        for match in _old_enough(matches, store, shown, options, notes):
            file = _source(store, match)
            if folders:
                file = _movable(file, store, match, path, folders)
            if file.path not in files:
                # Without --order, the files of one argument and one day share a rank.
                if options.order or group != (position, match.day):
                    group = (position, match.day)
                    rank += 1
                files[file.path] = replace(file, rank=rank)
            elif not file.swept:
                files[file.path] = replace(files[file.path], swept=False)
    if not files:
        raise NoFilesError(" ".join(notes))
    return list(files.values()), notes


def _days(options: Options) -> list[datetime.date]:
    """The days that a `{date}` stands for."""
    last = options.day
    first = options.since or last
    if first > last:
        raise InputError(f"--since {first} is later than the last day to look for, {last}.")
    return [first + datetime.timedelta(days) for days in range((last - first).days + 1)]


def _open_store(source: str, options: Options, remotes: dict[Any, Any]) -> tuple[Store, str]:
    """The store of a source, and its path there."""
    if _URL.match(source) and not source.startswith("file://"):
        from crudsync.sources.stores.connect import connect  # It would slow every start.

        return connect(source, options.storage_option, remotes)
    return Disk(), _path_on_disk(source)


def _path_on_disk(source: str) -> str:
    if source.startswith("file://"):
        from urllib.request import url2pathname  # It would slow every start.

        # A ? is a wildcard and a # is part of a name, but url2pathname would cut the path there.
        path = source.removeprefix("file://").replace("?", "%3F").replace("#", "%23")
        source = url2pathname(path)
    return local_path(source)


def _destinations(options: Options) -> dict[str, StrPath]:
    given = {"archive": options.archive, "rejects": options.rejects}
    return {option: folder for option, folder in given.items() if folder}


def _folders(store: Store, shown: str, options: Options) -> dict[str, Folder]:
    """The folders of --archive and --rejects, which must be in the store of the source `shown`."""
    folders = {}
    for option, given in _destinations(options).items():
        if not store.can_move:
            raise InputError(
                f"--{option} cannot move files in the store of {shown}.",
                "It works on disk, SFTP, FTP, S3, Azure and Google Cloud Storage. Leave it out:"
                " a file is applied once even if it stays.",
            )
        path = _path_in(store, patterns.with_fields(os.fspath(given)))
        if path is None:
            example = "a folder on this machine"
            if not isinstance(store, Disk):
                example = f"a URL like {store.name(option)}"
            raise InputError(
                f"--{option} must be in the same store as {shown}.", f"Give {example}."
            )
        if isinstance(store, Disk) and not options.is_preview:
            store.check_writable(patterns.fixed_folder(f"{path}/"))
        folders[option] = Folder(path, store.address(path), options.day)
    if len({folder.address for folder in folders.values()}) < len(folders):
        raise InputError("--archive and --rejects must be different folders.")
    return folders


def _path_in(store: Store, folder: str) -> str | None:
    """A folder's path in a store. None if it is in another. Its URL needs no password."""
    if folder.startswith("file://") or not _URL.match(folder):
        return _path_on_disk(folder) if isinstance(store, Disk) else None
    root, path = urls.split(folder)
    if isinstance(store, Disk) or str(root) != store.name(""):
        return None
    return posixpath.normpath(f"/{path}").lstrip("/")


def _outputs(store: Store, folders: Mapping[str, Folder], options: Options) -> list[str]:
    """Their addresses. A report counts if its name changes, or each run would read the last."""
    addresses = [folder.address for folder in folders.values()]
    for report in as_names(options.report or ()):
        path = patterns.with_fields(os.fspath(report))
        if isinstance(store, Disk) and patterns.has_placeholder(path):
            addresses.append(store.address(path))
    return addresses


def _movable(
    file: Source, store: Store, match: Match, source_path: str, folders: Mapping[str, Folder]
) -> Source:
    entry = match.entry
    if isinstance(store, Disk) and entry.size is None:
        raise InputError(f"{file.name} is not a plain file, so it cannot be moved.")
    below = entry.name
    if match.swept:
        is_in_folder = entry.path.startswith(f"{source_path}/")
        top = source_path if is_in_folder else patterns.fixed_folder(source_path)
        below = entry.path.removeprefix(top).lstrip("/")
    stored = StoredFile(store, entry, below, folders)
    destinations = tuple(folder.address for folder in folders.values())
    return replace(file, read=stored.read, stored=stored, destinations=destinations)


def _find_matches(
    search: Search,
    path: str,
    shown: str,
    days: Sequence[datetime.date],
    options: Options,
    notes: list[str],
) -> list[Match]:
    """The files that one source stands for. `shown` is its name in messages."""
    store = search.store
    entry = None if days else store.lookup_source(path)
    top = path if entry else patterns.fixed_folder(path)
    if (entry is None or entry.is_folder) and search.is_output(top):
        raise InputError(
            f"{shown} is in the folder of --archive or --rejects, which is never searched.",
            "Choose a folder for those that is beside the source, or inside it.",
        )
    if days:
        matches = [match for day in days for match in search.files(path, day)]
    elif entry and entry.is_folder:
        matches = list(search.contents(Match(entry, path)))
    elif entry and entry.name.startswith(LOCK_FILE):  # The shell's *.xlsx takes these in.
        notes.append(f"Passed over {shown}, which is a lock file.")
        return []
    elif entry:
        return [Match(entry, path, swept=False)]
    elif patterns.has_wildcard(path) or store.may_be_empty_folder(path):
        matches = list(search.files(path, None))
    else:
        store.check_root(path)
        raise InputError(f"There is no file or folder called {shown}.")
    remarks = []
    if search.other_formats:
        others = some_of(sorted(search.other_formats))
        remarks.append(f"Passed over {others}: not {', '.join(EXTENSIONS)}, or a .gz or .zip.")
    if not matches:
        store.check_root(path)
        when = f" for {days[0]}" if days else ""
        if len(days) > 1:
            when += f" to {days[-1]}"
        if search.saw_folders and not options.recursive:
            remarks.append("--recursive looks in subfolders too.")
        raise NoFilesError(f"No file was found in {shown}{when}.", " ".join(remarks) or None)
    missed = sorted(set(days) - {match.day for match in matches})
    if missed:
        remarks.append(f"No file was found in {shown} for {some_of(list(map(str, missed)))}.")
    notes += remarks
    return matches


def _in_order(matches: list[Match], store: Store, options: Options) -> list[Match]:
    def key(match: Match) -> tuple[object, ...]:
        path = match.entry.path
        modified = 0.0
        if options.order == "modified":
            modified = _modified(match, store, "--order modified")
        return match.day, modified, list(map(_natural_key, path.split("/"))), path

    return sorted(matches, key=key)


def _natural_key(name: str) -> list[object]:
    """A sort key that puts 2 before 10, and sales.csv before sales (2).csv."""
    stem, dot, extension = name.casefold().rpartition(".")
    pieces: list[Any] = re.split(r"(\d+)", stem if dot else extension)
    pieces[1::2] = map(int, pieces[1::2])  # Text and digits alternate.
    return [pieces, extension]


def _old_enough(
    matches: list[Match], store: Store, shown: str, options: Options, notes: list[str]
) -> list[Match]:
    """Leave out files newer than `--min-age`, and the files that must not overtake them."""
    if not options.min_age or not matches:
        return matches
    newest = time.time() - options.min_age
    ready: list[Match] = []
    fresh: list[str] = []
    behind: list[str] = []
    waiting_series: set[str] = set()
    for match in matches:
        if _modified(match, store, "--min-age") > newest:
            fresh.append(store.name(match.entry.path))
            waiting_series.add(match.undated)
        elif match.undated in waiting_series or (fresh and options.order):
            behind.append(store.name(match.entry.path))
        else:
            ready.append(match)
    if fresh:
        note = f"Left for the next run, as newer than --min-age allows: {some_of(fresh)}."
        if behind:
            note += f" Left too, to keep the order: {some_of(behind)}."
        if not ready:
            raise NoFilesError(f"No file is ready in {shown}.", note)
        notes.append(note)
    return ready


def _modified(match: Match, store: Store, option: str) -> float:
    if match.entry.modified is None:
        name = store.name(match.entry.path)
        raise InputError(f"{option} cannot be used: the store gives no time for {name}.")
    return match.entry.modified


def _source(store: Store, match: Match) -> Source:
    entry = match.entry
    return Source(
        name=store.name(entry.path),
        path=store.address(entry.path),
        read=partial(store.read, entry),
        fingerprint=entry.fingerprint,
        modified=entry.modified,
        series=store.address(match.undated) if match.day else None,
        swept=match.swept,
        day=match.day,
    )
