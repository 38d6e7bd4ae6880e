"""--create with --per-file: the first file makes a table that the later ones must fit too."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from crudsync.api.context import Context
from crudsync.api.reading import Download, download
from crudsync.api.sheet_job import read_files
from crudsync.changes.new_table import design_table
from crudsync.errors import InputError
from crudsync.model.schema import Table
from crudsync.model.sheets import Cell, Sheet, Source, fold


class NewTables:
    """The tables that some files need and the database lacks, designed from all of those files."""

    def __init__(self, downloads: Iterable[Download], context: Context) -> None:
        """Reads every file. What is wrong with one is left for its own turn to report."""
        self._catalog = catalog = context.catalog
        self._sources: list[Source] = []
        by_table: dict[str, list[Sheet]] = {}
        for fetched in downloads:
            self._sources.append(fetched.source)
            with suppress(InputError), catalog.backend.transaction(write=False):
                for file in read_files([fetched], context):
                    for sheet in file.sheets:
                        if not catalog.find(sheet.table):
                            by_table.setdefault(fold(sheet.table), []).append(_condensed(sheet))
        self._designs: dict[str, Table] = {}
        for sheets in by_table.values():
            name = sheets[0].table
            with suppress(InputError), catalog.backend.transaction(write=False):
                self._designs[name] = design_table(name, sheets, catalog, context.options)

    def download_again(self) -> Iterator[Download]:
        """The same files. They were not kept, as --per-file is for more than fit in memory."""
        return download(self._sources)

    def add_to_catalog(self) -> None:
        """Registers those that are still missing. The catalog forgets them after any DDL."""
        if not self._designs:
            return
        with self._catalog.backend.transaction(write=False):
            for name, design in list(self._designs.items()):
                table = self._catalog.find(name)
                if table is None:
                    self._catalog.add(design)
                elif table.exists:
                    del self._designs[name]


def _condensed(sheet: Sheet) -> Sheet:
    """A sheet that is only good for choosing types, as it has each cell of a column once."""
    return replace(sheet, cells=list(map(_distinct, sheet.cells)), actions=(), action_words=())


def _distinct(cells: Sequence[Cell]) -> list[Cell]:
    """Goes by how they print, as 1, 1.0, 1.00 and True are equal but need different types."""
    return list({repr(cell): cell for cell in cells}.values())
