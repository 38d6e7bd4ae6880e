"""Splits a text file into rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from crudsync.blocks import blocks
from crudsync.errors import InputError

_LINE = re.compile(r"([^\r\n]*+)(?:\r\n|\r|\n|\Z)")
_QUOTE_HINT = (
    'The file may be cut short. A quote inside a quoted cell is written twice: "3"" nail". '
    'If the file writes it as \\", use --quote backslash. If it quotes nothing, use --quote none.'
)


class Dialect(NamedTuple):
    """How a text file is written."""

    separator: str
    quote: str = "double"
    """As for `--quote`."""
    padded: bool = False
    """Whether the spaces after a separator are padding, and not part of the cell."""


def row_blocks(name: str, text: str, dialect: Dialect) -> Iterator[list[list[str]]]:
    """The rows, a block at a time. A bad quote is an error.

    `csv` is several times as fast as `split_rows`, so it reads as far as it can. It stops at a
    bad quote, and at a cell over `csv.field_size_limit`, which is not a library's to change.
    """
    done = 0
    if _suits_csv(text, dialect):
        # A StringIO would take four bytes for each character.
        data = io.BytesIO(text.encode(errors="surrogatepass"))
        reader = csv.reader(
            io.TextIOWrapper(data, "utf-8", "surrogatepass", newline=""),
            delimiter=dialect.separator,
            skipinitialspace=dialect.padded,
            strict=True,
        )
        try:
            for block in blocks(reader):
                yield block
                done += len(block)
        except csv.Error:
            pass
        else:
            return
    yield from blocks(islice(split_rows(name, text, dialect), done, None))


def _suits_csv(text: str, dialect: Dialect) -> bool:
    if dialect.quote != "double" or len(dialect.separator) > 1 or dialect.separator in '" ':
        return False
    # It would split ="1,5" in two.
    return "=" not in text or not re.search(rf'="[^"\r\n]*?{re.escape(dialect.separator)}', text)


def split_rows(name: str, text: str, dialect: Dialect, strict: bool = True) -> Iterator[list[str]]:
    """The rows of a text in any dialect. Unless `strict`, a bad quote is an ordinary character."""
    separator = dialect.separator
    cells = _CellReader(dialect)
    position = number = 0
    while position < len(text):
        number += 1
        line = _LINE.match(text, position)
        assert line
        if cells.has_quoting(line[1]):
            try:
                row, position = cells.read_row(text, position)
            except ValueError as fault:
                if strict:
                    message = f"A quoted cell in row {number} of {name} {fault}."
                    raise InputError(message, _QUOTE_HINT) from None
            else:
                yield row
                continue
        row = line[1].split(separator) if line[1] else []
        yield [cell.lstrip(" ") for cell in row] if dialect.padded else row
        position = line.end()


class _CellReader:
    """Reads a row cell by cell, which a row with quotes needs."""

    def __init__(self, dialect: Dialect) -> None:
        self._quote = dialect.quote
        separator, first = re.escape(dialect.separator), re.escape(dialect.separator[0])
        quoted = r'(?:[^"]++|"")*+'
        plain = rf"(?:[^\r\n{first}]++|(?!{separator}){first})*+"
        if dialect.quote == "backslash":
            quoted = r'(?:[^"\\]++|""|\\.)*+'
            escape = rf"\\(?:\r\n|{separator}|.|\Z)"
            plain = rf"(?:[^\r\n\\{first}]++|{escape}|(?!{separator}){first})*+"
        end = rf"(?:({separator})|\r\n|\r|\n|\Z)"
        padding = " *+" if dialect.padded else ""
        cell = rf'{padding}(?:"({quoted})"|(="[^"\r\n]*+"|(?!"){plain})){end}'
        self._cell = re.compile(cell, re.DOTALL)
        self._closed = re.compile(rf'{padding}"{quoted}"', re.DOTALL)
        # Any other backslash is kept, so that C:\new and MySQL's \N stay as they are.
        self._escaped = re.compile(rf'\\(["\\\r\n]|{separator})')
        self._escaped_in_quotes = re.compile(rf'{self._escaped.pattern}|"(")')

    def has_quoting(self, line: str) -> bool:
        """Whether it is not enough to split a line at its separators."""
        if self._quote == "none":
            return False
        return '"' in line or (self._quote == "backslash" and "\\" in line)

    def read_row(self, text: str, position: int) -> tuple[list[str], int]:
        """The row that begins at a position, and the position after it."""
        row = []
        while True:
            found = self._cell.match(text, position)
            if not found and self._closed.match(text, position):
                raise ValueError("has more text after its closing quote")
            if not found:
                raise ValueError("is never closed")
            quoted, plain, separator = found.groups()
            if self._quote == "double":
                row.append(plain if quoted is None else quoted.replace('""', '"'))
            elif quoted is None:
                row.append(self._escaped.sub(r"\1", plain))
            else:
                row.append(self._escaped_in_quotes.sub(r"\1\2", quoted))
            position = found.end()
            if separator is None:
                return row, position
