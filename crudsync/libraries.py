"""Imports a library when it is first needed, and names it if it is missing or does not load."""

import traceback
from importlib import import_module
from typing import Any

from crudsync.errors import LibraryError
from crudsync.wording import how_to_install


def import_library(module: str, purpose: str, extra: str | None = None) -> Any:
    """Imports a library, or a module of crudsync that imports some.

    `purpose` begins the error, like "Reading a.xlsx". `extra` installs an optional library.
    """
    try:
        return import_module(module)
    except Exception as error:  # A compiled module can raise anything as it starts.
        raise library_error(error, purpose, extra, module) from error


def library_error(
    error: Exception, purpose: str, extra: str | None = None, module: str = "a library"
) -> LibraryError:
    """The error for an import that failed. It blames the library, and not what the user gave."""
    named = (getattr(error, "name", None) or module).partition(".")[0]
    library = _failed_package(error) or named
    if isinstance(error, ModuleNotFoundError) and library == named:
        hint = how_to_install(extra) if extra else "Install crudsync again."
        return LibraryError(f"{purpose} needs {library}, which is not installed.", hint)
    detail = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
    hint = f"Install {library} again."
    if "DLL load failed" in detail:
        hint += " It may also need Microsoft's Visual C++ Redistributable."
    return LibraryError(f"{purpose} needs {library}, which does not load ({detail}).", hint)


def _failed_package(error: Exception) -> str | None:
    """The first package but crudsync that was being imported, if any of its Python ran."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package: str = frame.f_globals.get("__name__", "").partition(".")[0]
        if frame.f_code.co_name == "<module>" and package != "crudsync":
            return package
    return None
