"""Output files: none overwrites an input, and each appears whole or not at all."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from crudsync.errors import InputError
from crudsync.model.sheets import Source
from crudsync.options import StrPath

_ANOTHER_NAME = "Choose another name for the output."
_RETRIES, _RETRY_SECONDS = 10, 0.1


def check_target(path: StrPath, inputs: Iterable[Source], suffixes: Sequence[str]) -> Path:
    """Refuses an output path that cannot be written, before the work that would fill it."""
    target = _local(path)
    if target.suffix.lower() not in suffixes:
        raise InputError(f"The name of {target} must end in {' or '.join(suffixes)}.")
    if sys.platform == "win32" and os.path.isreserved(target.name):
        raise InputError(f"Windows does not allow the name {target.name}.", _ANOTHER_NAME)
    with _os_errors_explained(target):
        if not target.parent.is_dir():
            raise InputError(f"The folder {target.parent} does not exist.", "Create it first.")
        if target.exists():
            _check_existing(target, inputs)
    require_writable(target)
    return target


def make_folder(path: StrPath) -> Path:
    """Makes a folder for outputs, unless it is there."""
    folder = _local(path)
    with _os_errors_explained(folder):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def require_writable(target: Path) -> None:
    """Tries what `replacing` will do, as far as that can be done without changing `target`."""
    real = Path(os.path.realpath(target))
    with _os_errors_explained(target):
        with suppress(FileNotFoundError):
            real.open("rb+").close()
            # Windows renames no file that a program has open, even if it only reads.
            real.rename(real)
        with _draft_of(real):
            pass


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives an empty draft to write. It replaces `target` if all goes well."""
    real = Path(os.path.realpath(target))
    with _os_errors_explained(target), _draft_of(real) as draft:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        _replace(draft, real)


def _local(path: StrPath) -> Path:
    if "://" in os.fspath(path):
        # The text is not repeated, as it may hold a password.
        raise InputError("The output must be a local file, not a URL.")
    return Path(path)


def _check_existing(target: Path, inputs: Iterable[Source]) -> None:
    if not target.is_file():
        raise InputError(f"{target} is not a file.", _ANOTHER_NAME)
    for source in inputs:
        with suppress(OSError):  # A URL is not on this disk.
            if target.samefile(source.path.removeprefix("file://")):
                raise InputError(f"{target} is one of the input files.", _ANOTHER_NAME)


@contextmanager
def _draft_of(target: Path) -> Iterator[Path]:
    """A new file beside `target`, so that the rename is atomic. Folder scans pass over dot names.

    It is not from `tempfile`, whose files only their owner can open, also after a rename.
    """
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        draft.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        yield draft
    finally:
        with suppress(OSError):  # It has been renamed, or an earlier error says what is wrong.
            draft.unlink()


def _replace(draft: Path, target: Path) -> None:
    """Waits a moment if it must: on Windows, a virus scanner holds a file that is just written."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(_RETRY_SECONDS)
    draft.replace(target)


@contextmanager
def _os_errors_explained(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        hint = None
        if isinstance(error, PermissionError):
            hint = "If it is open in Excel or another program, close it."
        raise InputError(f"{target} cannot be written: {error.strerror or error}.", hint) from None
