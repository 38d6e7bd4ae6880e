"""Files on this machine, and on the shares that it has mounted."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import override

from crudsync.errors import InputError, UnavailableError
from crudsync.sources.stores.store import (
    ChangedError,
    Entry,
    NameTakenError,
    NoRenameError,
    Store,
    hidden_beside,
    join_path,
)

_AT_FDCWD, _RENAME_NOREPLACE = -100, 1
_NETWORK_ERRORS = (errno.EHOSTDOWN, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ETIMEDOUT)
_WINDOWS_NETWORK_ERRORS = (
    53,  # ERROR_BAD_NETPATH, which Python raises as FileNotFoundError
    59,  # ERROR_UNEXP_NET_ERR
    64,  # ERROR_NETNAME_DELETED
    121,  # ERROR_SEM_TIMEOUT
    1231,  # ERROR_NETWORK_UNREACHABLE
    1232,  # ERROR_HOST_UNREACHABLE
)


def with_home(path: str) -> str:
    """Expands a leading ~ or ~user, if there is such a home folder."""
    # Windows would make one up for any name after a ~, as in ~$a.xlsx.
    first = path.replace(os.sep, "/").partition("/")[0]
    home = os.path.expanduser(first)  # noqa: PTH111
    if home != first and os.path.isdir(home):  # noqa: PTH112
        return home + path.removeprefix(first)
    return path


def local_path(source: str) -> str:
    """A source as a path that splits at forward slashes."""
    # A quoted glob is out of the shell's reach, and so is its ~.
    path = with_home(source).replace(os.sep, "/")
    drive, root, rest = os.path.splitroot(path)
    if drive.endswith(":") and not root:
        return f"{drive}./{rest}"  # D:a.csv is in the current folder of drive D.
    return path


class Disk(Store):
    """The local file system."""

    can_move = True

    @override
    def lookup(self, path: str) -> Entry | None:
        with self._reporting_errors(path):
            try:
                return _entry(path, Path(path).stat())
            except OSError as error:
                if _is_missing(error):
                    return None
                if os.name == "nt" and ("*" in path or "?" in path):  # Not legal in a name there.
                    return None
                raise

    @override
    def list_folder(self, folder: str) -> Sequence[Entry]:
        with self._reporting_errors(folder):
            try:
                items = os.scandir(folder or ".")
            except OSError as error:
                if _is_missing(error):
                    return []
                raise
            with items:
                return [
                    Entry(join_path(folder, item.name), item.is_dir())
                    for item in items
                    if _is_worth_visiting(item, folder)
                ]

    @override
    def with_details(self, file: Entry) -> Entry:
        with self._reporting_errors(file.path):
            return _entry(file.path, Path(file.path).stat())

    @override
    def read(self, file: Entry) -> bytes:
        with self._reporting_errors(file.path):
            data = Path(file.path).read_bytes()
        is_pipe = file.size is None
        if not is_pipe and (len(data) != file.size or self.lookup(file.path) != file):
            raise ChangedError(self.name(file.path))
        return data

    @override
    def name(self, path: str) -> str:
        # A name that is not UTF-8 could be neither printed nor journalled as it is.
        return os.fsencode(path.replace("/", os.sep)).decode(errors="backslashreplace")

    @override
    def address(self, path: str) -> str:
        return self.name(os.path.realpath(path))

    @override
    def check_root(self, path: str) -> None:
        drive, _ = os.path.splitdrive(path)
        if drive and self.lookup(f"{drive}/") is None:
            raise InputError(
                f"There is no drive or share called {self.name(drive)}.",
                r"A scheduled task may not see a mapped drive: write \\server\share instead.",
            )

    def check_writable(self, folder: str) -> None:
        """Refuses a folder that files cannot be moved into or out of. It need not exist yet."""
        path = Path(folder).absolute()
        nearest = next((each for each in (path, *path.parents) if os.path.lexists(each)), path)
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder, so no file can be moved there.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is read-only, so no file can be moved into or out of it.")

    @override
    def make_folder(self, folder: str) -> None:
        with self._reporting_errors(folder, "made"):
            Path(folder).mkdir(parents=True, exist_ok=True)

    @override
    def create(self, path: str, data: bytes) -> None:
        draft = Path(hidden_beside(path))
        try:
            with self._reporting_errors(path, "written"):
                with draft.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                _rename_without_replacing(str(draft), path)
                _sync_folder(draft.parent)
        finally:
            with suppress(OSError):  # It has been renamed, or an earlier error says what is wrong.
                draft.unlink()

    @override
    def rename(self, path: str, target: str) -> None:
        if Path(path).is_symlink() and Path(path).parent != Path(target).parent:
            raise NoRenameError  # In another folder, a relative link would lead nowhere.
        with self._reporting_errors(path, "moved"):
            try:
                _rename_without_replacing(path, target)
            except OSError as error:
                if error.errno == errno.EXDEV:
                    raise NoRenameError from None
                raise

    @override
    def remove(self, file: Entry) -> None:
        with self._reporting_errors(file.path, "removed"):
            Path(file.path).unlink()

    @contextmanager
    def _reporting_errors(self, path: str, verb: str = "read") -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            kind = UnavailableError if _is_outage(error) else InputError
            raise kind(f"{self.name(path)} cannot be {verb}: {reason}.") from None


def _rename_without_replacing(path: str, target: str) -> None:
    """Windows never replaces, and Linux can be told not to. Elsewhere, this looks first."""
    if sys.platform == "linux":
        import ctypes  # Python has no renameat2 of its own.

        rename = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
        names = _AT_FDCWD, os.fsencode(path), _AT_FDCWD, os.fsencode(target)
        if rename and rename(*names, _RENAME_NOREPLACE) == 0:
            return
        # NFS lacks the flag. Any other failure comes again below, as an exception.
    if os.path.lexists(target):
        raise NameTakenError
    try:
        Path(path).rename(target)
    except FileExistsError:
        raise NameTakenError from None


def _sync_folder(folder: Path) -> None:
    """A copy's name must be on the disk before its original goes. Windows opens no folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _is_outage(error: Exception) -> bool:
    """Whether the server of a share is out of reach."""
    return (
        getattr(error, "errno", None) in _NETWORK_ERRORS
        or getattr(error, "winerror", None) in _WINDOWS_NETWORK_ERRORS
    )


def _is_missing(error: OSError) -> bool:
    return isinstance(error, FileNotFoundError | NotADirectoryError) and not _is_outage(error)


def _entry(path: str, status: os.stat_result) -> Entry:
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return Entry(path, stat.S_ISDIR(status.st_mode), size, status.st_mtime)


def _is_worth_visiting(item: os.DirEntry[str], folder: str) -> bool:
    """Not a pipe, which would block, nor a link that goes round in a circle."""
    # DirEntry's tests raise on what cannot be read. Path's would answer False.
    if not item.is_symlink():
        return item.is_file() or item.is_dir()
    here = Path(folder).absolute()
    return not (item.is_dir() and any(map(Path(item).samefile, (here, *here.parents))))
