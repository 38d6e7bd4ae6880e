"""SFTP through paramiko, from servers whose host key is known.

fsspec's SFTP file system is not used: by default it trusts any server.
"""

import datetime
import io
import os
import stat
import weakref
from pathlib import Path
from typing import Any, override

import paramiko

from crudsync.errors import InputError
from crudsync.sources.stores.remote import TIMEOUT_SECONDS, Client, Info, Server

_KNOWN_HOSTS = ("/etc/ssh/ssh_known_hosts", "~/.ssh/known_hosts")
# Options of fsspec's SFTP file system that mean nothing here. The host key is always checked.
_IGNORED = ("host_key_policy", "skip_instance_cache", "temppath", "use_listings_cache")


class Sftp(Server):
    """An SFTP server."""

    login_hint = "Check the user name, and --storage-option password=... or key_filename=FILE."

    @override
    def _connect(self) -> Client:
        settings = {"timeout": TIMEOUT_SECONDS, **self._login_settings()}
        return _SftpClient({key: settings[key] for key in settings.keys() - _IGNORED})


class _RefuseUnknownHost(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    def missing_host_key(self, client: object, hostname: str, key: paramiko.PKey) -> None:
        """Refuse the server, and show its key's fingerprint."""
        raise InputError(
            f"The host key of {hostname} is not known: {key.get_name()} {key.fingerprint}.",
            "If the server's owner confirms it, add it to ~/.ssh/known_hosts (ssh-keyscan prints "
            "the line), or name a file that has it with --storage-option known_hosts=FILE.",
        )


class _SftpClient:
    def __init__(self, settings: dict[str, Any]) -> None:
        host = settings.pop("host")
        ssh = paramiko.SSHClient()
        weakref.finalize(self, ssh.close)
        ssh.set_missing_host_key_policy(_RefuseUnknownHost())
        for file in _known_hosts(settings.pop("known_hosts", None)):
            ssh.load_system_host_keys(str(file))
        key_file = settings.get("key_filename")
        if isinstance(key_file, str | os.PathLike):
            settings["key_filename"] = str(_existing_file("key_filename", key_file))
        try:
            ssh.connect(host, **settings)
        except paramiko.BadHostKeyException as error:
            raise InputError(
                f"The host key of {host} has changed, to {error.key.fingerprint}.",
                "Someone may be posing as the server. Ask its owner before you edit known_hosts.",
            ) from None
        self._sftp = ssh.open_sftp()
        self._sftp.get_channel().settimeout(settings["timeout"])

    def info(self, path: str) -> Info:
        """Describe a file or a folder, following links."""
        return _info(path, self._sftp.stat(path))

    def ls(self, path: str, detail: bool = True) -> list[Info]:
        """Describe what a folder holds."""
        entries = self._sftp.listdir_iter(path)
        return [_info(f"{path}/{entry.filename}", entry) for entry in entries]

    def cat_file(self, path: str) -> bytes:
        """Download a file, with many requests in flight."""
        data = io.BytesIO()
        self._sftp.getfo(path, data)
        return data.getvalue()

    def pipe_file(self, path: str, data: bytes) -> None:
        """Upload a file, and check its size."""
        self._sftp.putfo(io.BytesIO(data), path)

    def mkdir(self, path: str) -> None:
        """Make a folder."""
        self._sftp.mkdir(path)

    def rename(self, path: str, target: str) -> None:
        """Rename a file. The protocol has the server refuse a target that exists."""
        self._sftp.rename(path, target)

    def rm_file(self, path: str) -> None:
        """Delete a file."""
        self._sftp.remove(path)


def _info(name: str, attributes: paramiko.SFTPAttributes) -> Info:
    kinds = {stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
    kind = kinds.get(stat.S_IFMT(attributes.st_mode), "file")
    modified = datetime.datetime.fromtimestamp(attributes.st_mtime, datetime.UTC)
    return {"name": name, "type": kind, "size": attributes.st_size, "mtime": modified}


def _known_hosts(given: str | None) -> list[Path]:
    if given:
        return [_existing_file("known_hosts", given)]
    files = [Path(name).expanduser() for name in _KNOWN_HOSTS]
    return [file for file in files if _is_file(file)]


def _existing_file(option: str, name: str | os.PathLike[str]) -> Path:
    file = Path(name).expanduser()
    if not _is_file(file):
        raise InputError(f"--storage-option {option} does not name a file.")
    return file


def _is_file(file: Path) -> bool:
    """Unlike Path.is_file, this does not take an unreadable file for a missing one."""
    try:
        file.open("rb").close()
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return False
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    return True
