"""The `merge` command, which stacks many sheets into one file."""

from dataclasses import replace
from typing import Unpack

from crudsync.api.arguments import public
from crudsync.api.in_memory import Sources
from crudsync.api.reading import download, find_files, read_file
from crudsync.errors import NoFilesError
from crudsync.model.results import Written
from crudsync.model.sheets import Sheet
from crudsync.options import MergeOptions, StrPath, checked
from crudsync.roundtrip.pending_edits import require_no_pending_edits
from crudsync.workbooks.merge import WRITERS, write_merged
from crudsync.workbooks.output_file import check_target


@public
def merge(source: Sources, out: StrPath, **options: Unpack[MergeOptions]) -> Written:
    """Writes an xlsx, CSV or Parquet file that applies as its sources would."""
    settings = checked(options, MergeOptions)
    sources, notes = find_files(source, settings)
    path = check_target(out, sources, list(WRITERS))
    if not settings.overwrite:
        require_no_pending_edits(path)
    sheets: list[Sheet] = []
    for done, fetched in enumerate(download(sources)):
        settings.progress("Reading", done, len(sources))
        file = read_file(fetched, settings, None)
        sheets += file.sheets
        notes += file.notes
    if not sheets:  # Every file was a zip of other things.
        raise NoFilesError("No file to merge was found.", " ".join(notes))
    written = write_merged(path, sheets, settings)
    return replace(written, notes=list(dict.fromkeys([*notes, *written.notes])))
