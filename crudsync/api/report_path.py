"""{date:...} and {run} in the name of a report. The day is known first, and the run last.

A name with either gets its folders made, as nobody could have made them beforehand.
"""

import datetime
import os
from pathlib import Path

from crudsync.errors import InputError
from crudsync.options import StrPath
from crudsync.sources.stores import patterns


def on_day(report: StrPath, day: datetime.date) -> StrPath:
    """The name with its date filled in, and any `{run}` still there."""
    text = patterns.with_fields(os.fspath(report))
    if "://" in text or not patterns.has_placeholder(text):
        return report
    path = Path(patterns.on_day(text, day))
    _make_folder(Path(stand_in(path)).parent)
    return path


def stand_in(report: StrPath) -> StrPath:
    """A path to try for writing while the run has no number: outside any `{run}` folder."""
    path = Path(report)
    if "://" in os.fspath(report) or not patterns.has_run(str(path.parent)):
        return report
    folder = next(each for each in path.parents if not patterns.has_run(str(each)))
    return folder / f"{{run}}-{path.name}"


def of_run(report: Path, run: int | None) -> Path:
    """The path to write."""
    if not patterns.has_run(str(report)):
        return report
    path = Path(patterns.with_run(str(report), run))
    _make_folder(path.parent)
    return path


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be made: {error.strerror}.") from None
