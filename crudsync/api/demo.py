"""A tour on a sample database: preview, apply, undo, a sheet with mistakes, and a list."""

import os
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crudsync.api.apply import apply
from crudsync.api.arguments import public
from crudsync.api.sync import sync
from crudsync.api.undo import undo
from crudsync.errors import InputError
from crudsync.model.results import Result
from crudsync.options import StrPath

_DEFAULT_FOLDER = "crudsync-demo"
_COPIED = (
    "shop.sql",
    "changes.xlsx",
    "mistakes.xlsx",
    "prices.xlsx",
    "mytable.xlsx",
    "daily.toml",
    "sales",
    "drop",
)
_CREATED = ("shop.db", "products.xlsx", "all-sales.xlsx")
"""The files that the tour creates, or the commands that it suggests."""


@dataclass(frozen=True, slots=True)
class Example:
    """A command line, and what it is for."""

    purpose: str
    arguments: Sequence[str]
    """The words after `crudsync` on a command line."""


@dataclass(frozen=True, slots=True)
class Step(Example):
    """A command that the tour has run."""

    result: Result


@dataclass(frozen=True, slots=True)
class Demo:
    """What the tour did, and what to try next."""

    directory: Path
    preview: Step
    applied: Step
    undone: Step
    refused: Step
    listed: Step
    suggestions: Sequence[Example]
    """They work in any order, from the folder in which the demo was run."""


@public
def demo(directory: StrPath | None = None) -> Demo:
    """Builds the samples in `directory`, by default a new folder, and runs the tour there.

    No file is overwritten, and the shop's rows end up as they began.
    """
    folder = _new_folder() if directory is None else Path(directory)
    build_samples(folder)
    db = _argument(folder, "shop.db")
    changes = _argument(folder, "changes.xlsx")
    mistakes = _argument(folder, "mistakes.xlsx")
    preview = apply(changes, db, dry_run=True)
    applied = apply(changes, db)
    if applied.run is None:
        raise applied.error or InputError(f"The sample {changes} could not be applied.")
    undone = undo(applied.run, db)
    refused = apply(mistakes, db)
    prices = _argument(folder, "prices.xlsx")
    listed = sync(prices, db, missing="delete", dry_run=True)
    preview_list = ["sync", prices, "--db", db, "--missing", "delete", "--dry-run"]
    return Demo(
        folder,
        Step("Preview a workbook of changes", ["apply", changes, "--db", db, "--dry-run"], preview),
        Step("Apply it, in one transaction", ["apply", changes, "--db", db], applied),
        Step("Think again, and undo it", ["undo", str(applied.run), "--db", db], undone),
        Step("Try a workbook with mistakes", ["apply", mistakes, "--db", db], refused),
        Step("Preview a complete list, which has no Action column", preview_list, listed),
        _suggestions(folder, applied.run),
    )


def _suggestions(folder: Path, run: int) -> list[Example]:
    path = partial(_argument, folder)
    db = ["--db", path("shop.db")]
    sales = [path("sales"), "--recursive", "--sheet", "Sheet1"]
    return [
        Example("Apply the changes yourself", ["apply", path("changes.xlsx"), *db]),
        Example(
            "Make the table match the complete list",
            ["sync", path("prices.xlsx"), *db, "--missing", "delete"],
        ),
        Example("See who changed what", ["history", str(run), *db]),
        Example(
            "Get a table as a workbook, to edit and apply",
            ["export", "products", *db, "--out", path("products.xlsx")],
        ),
        Example(
            "Apply a sheet whose header is not the column's name",
            ["apply", path("mytable.xlsx"), *db, "--map", "ItemId=MyId"],
        ),
        Example(
            "Stack a folder of workbooks into one",
            ["merge", *sales, "--out", path("all-sales.xlsx")],
        ),
        Example(
            "Load one day's partner files with a job file",
            ["apply", "--job", path("daily.toml"), "--date", "2027-01-04"],
        ),
    ]


def _argument(folder: Path, name: str) -> str:
    """A file's path, spelled so that it is not taken for an option or a home folder."""
    path = (folder / name).as_posix()  # Every shell on Windows leaves a slash alone.
    return f"./{path}" if path.startswith(("-", "~")) else path


def _new_folder() -> Path:
    folder, number = Path(_DEFAULT_FOLDER), 1
    while os.path.lexists(folder):
        number += 1
        folder = Path(f"{_DEFAULT_FOLDER}-{number}")
    return folder


def build_samples(folder: Path) -> None:
    """Copies the sample files into a folder, and creates shop.db there."""
    samples = _samples_folder()
    for name in _COPIED + _CREATED:
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder} already has {name}, which the demo would overwrite.",
                "Name another folder, or none to get a new one.",
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in _COPIED:
            _copy(samples / name, folder / name)
    except OSError as error:
        raise InputError(f"The demo cannot be built in {folder}: {error.strerror}.") from None
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        script = (samples / "shop.sql").read_text(encoding="utf-8")
        connection.executescript(f"BEGIN; {script} COMMIT;")


def _copy(source: Path, target: Path) -> None:
    """Unlike copytree, it does not pass on the modes of a read-only installation."""
    if source.is_file():
        shutil.copyfile(source, target)
        return
    target.mkdir()
    for child in source.iterdir():
        _copy(child, target / child.name)


def _samples_folder() -> Path:
    """Beside the code when installed from a wheel, and above it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "samples" if (package / "samples").is_dir() else package.parent / "samples"
