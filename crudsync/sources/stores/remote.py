"""A store at a URL. To read, its client is asked for three things only: info, ls and cat_file."""

import datetime
import posixpath
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, override
from urllib.parse import quote

import fsspec
from fsspec.config import apply_config
from fsspec.core import strip_protocol

from crudsync.errors import CrudsyncError, InputError, UnavailableError
from crudsync.sources.stores import failures
from crudsync.sources.stores.store import (
    ChangedError,
    Entry,
    NameTakenError,
    Store,
    hidden_beside,
    join_path,
)
from crudsync.sources.stores.urls import Root

type Client = Any
"""An fsspec file system, or an object with the same `info`, `ls` and `cat_file`."""
type Info = Mapping[str, Any]
"""A client's description of a file or a folder."""

TIMEOUT_SECONDS = 60
RETRIES = 4
# Each client has its own names for these.
_FINGERPRINT_KEYS = ("generation", "ETag", "etag", "content_hash")
_TIME_KEYS = (
    "mtime",
    "LastModified",
    "last_modified",
    "modifiedTime",
    "modified_at",
    "server_modified",
)


class Remote(Store):
    """Any store that fsspec knows. Paths are relative to the root of the URL."""

    login_hint = "Check the store's usual settings, or give them with --storage-option KEY=VALUE."

    def __init__(self, root: Root, settings: Mapping[str, Any]) -> None:
        self.root = root
        file_system = fsspec.get_filesystem_class(root.scheme)
        # fsspec's own configuration counts too, such as the variable FSSPEC_FTP_PASSWORD.
        self._settings: Mapping[str, Any] = apply_config(file_system, settings)
        self._client: Client = None
        self._is_async = file_system.async_impl
        self._lock = threading.Lock()

    @override
    def lookup(self, path: str) -> Entry | None:
        info = self._request(path, lambda client: client.info(self._client_path(path)))
        if info is None:
            return None
        return self._entry(path, info)

    @override
    def lookup_source(self, path: str) -> Entry | None:
        if "*" in path or "?" in path:
            return None  # A listing finds such a name too, and some stores answer with an error.
        return self.lookup(path)

    @override
    def list_folder(self, folder: str) -> Sequence[Entry]:
        client_path = self._client_path(folder)
        entries = []
        for info in self._request(folder, lambda client: client.ls(client_path, detail=True)) or ():
            listed = info["name"].strip("/")
            if listed == client_path.strip("/"):
                continue  # The folder's own marker, in an object store.
            path = join_path(folder, listed.rpartition("/")[2])
            is_link = info["type"] not in ("file", "directory")
            link_target = self.lookup(path) if is_link else None
            entries.append(link_target or self._entry(path, info))
        return entries

    @override
    def read(self, file: Entry) -> bytes:
        path = file.path
        data: bytes | None = self._request(
            path, lambda client: client.cat_file(self._client_path(path))
        )
        now = self.lookup(path)
        if data is None or now is None or _version(now) != _version(file):
            raise ChangedError(self.name(path))
        if file.size is not None and len(data) != file.size:
            raise failures.cut_short_error(self.name(path))
        return data

    @override
    def name(self, path: str) -> str:
        if path and self.root.host:
            return join_path(str(self.root), path)
        return f"{self.root}{path}"

    def _connect(self) -> Client:
        # A storage option overrules the URL. fsspec would refuse the two if they differed.
        settings = self._settings
        host, port = self.root.host_and_port
        place = settings.get("host", host)
        if port and "port" not in settings:
            place += f":{port}"
        login = ""
        if "username" not in settings and "user" not in settings:
            login = quote(self.root.user, safe="")
        if self.root.password and "password" not in settings:
            login += ":" + quote(self.root.password, safe="")
        if login:
            place = f"{login}@{place}"
        return self._open(f"{self.root.scheme}://{place}/", settings)

    def _open(self, url: str, settings: Mapping[str, Any]) -> Client:
        """Create fsspec's file system, with the settings that the URL implies and these."""
        # With either cache, a file could change unnoticed.
        uncached = {**settings, "skip_instance_cache": True, "use_listings_cache": False}
        # Given under the scheme's name, all of them are passed on, even `encoding` and `mode`.
        client, _ = fsspec.url_to_fs(url, **{self.root.scheme: uncached})
        return client

    def _client_path(self, path: str) -> str:
        """A path as the client spells it."""
        # The URL parser gets a placeholder, as it would misread a ? or a # in the real path.
        placeholder = "_" if self.root.host or not path.startswith("/") else "/_"
        base: str = strip_protocol(self.name(placeholder)).removesuffix("_")
        base = base.removeprefix(f"{self.root.scheme}://")  # Dropbox's client leaves that on.
        return (base + path.lstrip("/")).rstrip("/") or base

    def _entry(self, path: str, info: Info) -> Entry:
        if info["type"] == "directory":
            return Entry(path, is_folder=True)
        version = _first_value(info, _FINGERPRINT_KEYS)
        fingerprint = str(version).strip('"') if version else None
        # Such a file is unpacked on the way, so that its size says nothing.
        size = None if info.get("contentEncoding") == "gzip" else info.get("size")
        modified = _epoch_seconds(_first_value(info, _TIME_KEYS))
        return Entry(path, size=size, modified=modified, fingerprint=fingerprint)

    def _request[T](self, path: str, call: Callable[[Client], T]) -> T | None:
        """Call the client about a path, connecting if need be. None if there is no such path."""
        if self._is_async:
            return self._attempt(path, call)  # Such a client serves many threads at once.
        with self._lock:
            if self._client is not None:
                # Servers hang up on an idle connection, so an old one gets a second try.
                with suppress(UnavailableError):
                    return self._attempt(path, call)
            return self._attempt(path, call)

    def _write(self, path: str, call: Callable[[Client, str], object]) -> bool:
        """Has the client change a path. False if the store refused for a condition of the call."""

        def attempt(client: Client) -> bool:
            try:
                call(client, self._client_path(path))
            except Exception as error:
                if failures.is_unmet_condition(error):
                    return False
                raise
            return True

        done = self._request(path, attempt)
        if done is None:
            raise CrudsyncError(f"The store found no {self.name(path)}, or no folder for it.")
        return done

    def _attempt[T](self, path: str, call: Callable[[Client], T]) -> T | None:
        client = self._client
        try:
            if client is None:
                client = self._client = self._connect()
            return call(client)
        except Exception as error:
            if client is not None and failures.is_missing(error):
                return None
            failure = failures.translate_error(error, self.name(path), self.login_hint)
        if not self._is_async:
            self._client = None
        raise failure  # Out here, the client's error and its secrets are not chained to it.


class Server(Remote):
    """A store with a host, a user name and a password.

    To write, its client has `mkdir`, `pipe_file`, `rename` and `rm_file`.
    """

    can_move = True

    @override
    def make_folder(self, folder: str) -> None:
        if folder.strip("/") and self.lookup(folder) is None:
            self.make_folder(posixpath.dirname(folder))
            try:
                self._write(folder, lambda client, path: client.mkdir(path))
            except CrudsyncError:
                if self.lookup(folder) is None:  # Or else another job has just made it.
                    raise

    @override
    def create(self, path: str, data: bytes) -> None:
        draft = hidden_beside(path)
        try:
            self._write(draft, lambda client, name: client.pipe_file(name, data))
            self.rename(draft, path)
        except Exception:
            with suppress(CrudsyncError):
                self.remove(Entry(draft))
            raise

    @override
    def rename(self, path: str, target: str) -> None:
        if self.lookup(target):  # An FTP server would replace it.
            raise NameTakenError
        try:
            self._write(path, lambda client, name: client.rename(name, self._client_path(target)))
        except CrudsyncError:
            if self.lookup(target) is None:
                raise
            if self.lookup(path):  # Or else it was done, and only the answer was lost.
                raise NameTakenError from None

    @override
    def remove(self, file: Entry) -> None:
        self._write(file.path, lambda client, name: client.rm_file(name))

    def _login_settings(self) -> dict[str, Any]:
        """The storage options, overruled by the host, port and login of the URL."""
        host, port = self.root.host_and_port
        from_url = {
            "host": host.strip("[]"),
            "port": port,
            "username": self.root.user,
            "password": self.root.password,
        }
        settings = {**self._settings, **{key: value for key, value in from_url.items() if value}}
        if "host" not in settings:
            raise InputError(f"The {self.root.scheme} URL has no host.")
        return settings

    @override
    def _client_path(self, path: str) -> str:
        return "/" + path.strip("/")


def _version(file: Entry) -> object:
    return file.fingerprint or (file.size, file.modified)


def _first_value(info: Info, keys: Sequence[str]) -> Any:
    return next((info[key] for key in keys if info.get(key)), None)


def _epoch_seconds(time: datetime.datetime | str | float | None) -> float | None:
    if isinstance(time, str):
        try:
            time = datetime.datetime.fromisoformat(time)
        except ValueError:
            return None
    if isinstance(time, datetime.datetime):
        return time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp()
    return time
