"""FTP, plain or over TLS, through ftplib.

fsspec's FTP file system is not used: it takes a folder that it may not read for an empty one.
"""

import datetime
import ftplib
import io
import posixpath
import re
import socket
import ssl
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast, override

from crudsync.errors import InputError
from crudsync.sources.stores.remote import Client, Info, Server
from crudsync.sources.stores.store import Entry

# -rw-r--r--  1 owner group  1506 Jan  4 09:30 name, where some servers leave the group out
_UNIX_LINE = re.compile(
    r"(?P<kind>[-a-z])\S{9,}(?: +\S+){2,}? +(?P<size>\d+)"
    r" +\S+ +\S+ +(?:\d{4}|\d+:\d\d) +(?P<name>.+)"
)
# 01-04-27  09:30AM  1506 name, as from IIS
_DOS_LINE = re.compile(
    r"[-/.\d]{8,10} +[\d:]+ ?(?:[AP]M)? +(?:<(?P<kind>\w+)>|(?P<size>[\d,]+)) +(?P<name>.+)"
)


class Ftp(Server):
    """An FTP server."""

    login_hint = "Check the user name, and --storage-option password=... and tls=true."

    @override
    def with_details(self, file: Entry) -> Entry:
        """Ask for the file's time, if the listing had none."""
        if file.modified:
            return file
        return self.lookup(file.path) or file

    @override
    def _connect(self) -> Client:
        return _FtpClient(self._login_settings())


class _SessionReusingFtp(ftplib.FTP_TLS):
    """Most servers want a data connection to resume the TLS session of the login."""

    @override
    def ntransfercmd(
        self, cmd: str, rest: int | str | None = None
    ) -> tuple[socket.socket, int | None]:
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        session = cast(ssl.SSLSocket, self.sock).session
        return self.context.wrap_socket(plain, server_hostname=self.host, session=session), size


class _FtpClient:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        tls = settings.get("tls", False)
        if not isinstance(tls, bool):
            raise InputError("--storage-option tls is true or false.")
        ftp = _SessionReusingFtp(context=ssl.create_default_context()) if tls else ftplib.FTP()
        weakref.finalize(self, ftp.close)
        ftp.encoding = settings.get("encoding", "utf-8")
        ftp.connect(settings["host"], settings.get("port", 21), settings.get("timeout", 30))
        ftp.login(
            settings.get("username", ""), settings.get("password", ""), settings.get("acct", "")
        )
        if isinstance(ftp, ftplib.FTP_TLS):
            ftp.prot_p()  # Encrypts the files as well as the login.
        self._ftp = ftp

    def info(self, path: str) -> Info:
        """Describe a file or a folder."""
        try:
            self._ftp.voidcmd("TYPE I")
            time = self._ftp.voidcmd(f"MDTM {path}").split()[1]
            return {"type": "file", "size": self._ftp.size(path), "mtime": _parse_time(time)}
        except ftplib.error_perm:
            pass  # It is a folder or is missing, or the server lacks these commands.
        if path == "/" or self._enter(path):
            return {"type": "directory"}
        for info in self.ls(posixpath.dirname(path)):
            if info["name"] == path:
                return info
        raise FileNotFoundError

    def ls(self, path: str, detail: bool = True) -> list[Info]:
        """Describe what a folder holds."""
        try:
            entries = self._machine_listing(path) or self._text_listing(path)
            return [{**entry, "name": posixpath.join(path, entry["name"])} for entry in entries]
        except ftplib.error_perm as error:
            is_empty = "no files" in str(error).lower()
        # Servers give one reply for a missing folder and a forbidden one.
        if self.info(path)["type"] == "directory" and not is_empty:
            raise PermissionError
        return []

    def cat_file(self, path: str) -> bytes:
        """Download a file."""
        data = io.BytesIO()
        try:
            self._ftp.retrbinary(f"RETR {path}", data.write, blocksize=1 << 16)
        except ftplib.error_perm:
            self.info(path)  # As for a folder, the reply does not tell missing from forbidden.
            raise PermissionError from None
        return data.getvalue()

    def pipe_file(self, path: str, data: bytes) -> None:
        """Upload a file."""
        with _refusals_as_permission_errors():
            self._ftp.storbinary(f"STOR {path}", io.BytesIO(data), blocksize=1 << 16)

    def mkdir(self, path: str) -> None:
        """Make a folder."""
        with _refusals_as_permission_errors():
            self._ftp.mkd(path)

    def rename(self, path: str, target: str) -> None:
        """Rename a file."""
        with _refusals_as_permission_errors():
            self._ftp.rename(path, target)

    def rm_file(self, path: str) -> None:
        """Delete a file."""
        with _refusals_as_permission_errors():
            self._ftp.delete(path)

    def _enter(self, path: str) -> bool:
        """Make a folder the current one. False if the server refuses."""
        try:
            self._ftp.cwd(path)
        except ftplib.error_perm:
            return False
        return True

    def _machine_listing(self, path: str) -> list[Info]:
        """The answer to MLSD, or nothing if the server refuses it."""
        try:
            listing = list(self._ftp.mlsd(path))
        except ftplib.error_perm:
            return []
        entries: list[Info] = []
        for name, facts in listing:
            kind = facts["type"].lower()
            if name not in (".", "..") and kind not in ("cdir", "pdir"):
                kind = "directory" if kind == "dir" else kind
                size = int(facts["size"]) if "size" in facts else None
                time = _parse_time(facts.get("modify", ""))
                entries.append({"name": name, "type": kind, "size": size, "mtime": time})
        return entries

    def _text_listing(self, path: str) -> list[Info]:
        """The answer to LIST. Its times state no zone, so are unused."""
        # Given a path, LIST takes it as a glob, and vsftpd lists a missing one as empty.
        self._ftp.cwd(path)
        lines: list[str] = []
        reply = self._ftp.retrlines("LIST", lines.append)
        if "failed to open" in reply:  # vsftpd says so in a reply of success.
            raise PermissionError
        entries = [_parse_line(line) for line in lines if line and not line.startswith("total ")]
        return [entry for entry in entries if entry["name"] not in (".", "..")]


@contextmanager
def _refusals_as_permission_errors() -> Iterator[None]:
    try:
        yield
    except ftplib.error_perm:
        raise PermissionError from None


def _parse_line(line: str) -> Info:
    """Read a line of an answer to LIST."""
    fields = _UNIX_LINE.fullmatch(line) or _DOS_LINE.fullmatch(line)
    if not fields:
        raise InputError(
            "The FTP server lists its folders in an unknown style.",
            "Name each file in full, or have the server list in Unix style.",
        )
    kind, size, name = fields.group("kind", "size", "name")
    if kind == "l":
        return {"name": name.partition(" -> ")[0], "type": "file"}
    if kind == "d" or size is None:
        return {"name": name, "type": "directory"}
    return {"name": name, "type": "file", "size": int(size.replace(",", ""))}


def _parse_time(text: str) -> datetime.datetime | None:
    """Read FTP's 20270104093000, which is in UTC and may have a fraction."""
    if not text[:14].isdigit():
        return None
    return datetime.datetime.strptime(text[:14], "%Y%m%d%H%M%S")
