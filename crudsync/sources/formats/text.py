"""CSV and TSV."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import webencodings

from crudsync.errors import InputError
from crudsync.model.sheets import Origin
from crudsync.options import Options
from crudsync.sources.formats import text_habits
from crudsync.sources.formats.book import Book, FindHeader, Grid, Tab
from crudsync.sources.formats.file import File
from crudsync.sources.formats.text_dialect import detect
from crudsync.sources.formats.text_rows import row_blocks
from crudsync.sources.limits import MAX_ROWS_PER_RUN, check_extent

_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_NUL_IN_FIRST_LINE = re.compile(r"[\r\n]*+[^\r\n\0]*+\0")
_CTRL_Z = "\x1a"
"""The end-of-file mark of DOS, which `copy` still adds."""
_PIECE = 1_000_000


def read(file: File) -> Book:
    """Decode a text file. It is split into cells once the expected header is known."""
    name = file.source.name
    file.allowance.check(len(file.data))
    text = decode(name, file.data, file.options.encoding)
    if _NUL_IN_FIRST_LINE.match(text):
        raise InputError(
            f"{name} is not a spreadsheet, or is text in another encoding.",
            "For UTF-16 without a byte-order mark, use --encoding utf-16le.",
        )
    return Book(file.source, Origin.TEXT, [Tab(None, partial(_grid, name, text, file.options))])


def decode(name: str, data: bytes, label: str) -> str:
    """The text of a file in this encoding, unless a byte-order mark gives another."""
    try:
        encoding = webencodings.lookup(label) or webencodings.Encoding(label, codecs.lookup(label))
    except LookupError:
        raise InputError(f"There is no encoding called {label}.", "Try utf-8 or cp1252.") from None
    try:
        text: str = webencodings.decode(data, encoding, errors="strict")[0]
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise InputError(
            f"Line {line} of {name} is not {label} text.",
            "Name its encoding with --encoding (--encoding cp1252 for Western Excel).",
        ) from None
    return text


def _separator(options: Options) -> str | None:
    """What `--separator` means. A tab is hard to type in a shell."""
    given = options.separator
    if given and ("\n" in given or "\r" in given):
        raise InputError("--separator cannot hold a line break.")
    if given and '"' in given and options.quote != "none":
        raise InputError("--separator holds a quote.", "Add --quote none.")
    if given and given.lower() == "tab":
        return "\t"
    return given and given.replace("\\t", "\t")


def _grid(name: str, text: str, options: Options, find_header: FindHeader) -> Grid:
    declared, notes = _separator(options), []
    sep_line = _SEP_LINE.match(text)
    if sep_line:
        declared = declared or sep_line[1]
        text = text[sep_line.end() :]  # Excel does not count this line as a row.
    if text[-10:].rstrip("\r\n").endswith(_CTRL_Z):
        text = text.rstrip("\r\n").rstrip(_CTRL_Z)
        notes.append(f"Passed over the Ctrl-Z at the end of {name}.")
    shape = detect(name, text, declared, options, find_header)
    separator = shape.dialect.separator
    _check_size(name, text, separator)
    columns, widths = _columns(name, row_blocks(name, text, shape.dialect))
    grid = Grid(list(columns), separator=separator, widths=widths, notes=notes)
    if '"' in text and not options.quote:
        text_habits.refuse_swallowed_rows(name, text, grid, shape)
    text_habits.strip_alignment(name, grid, shape)
    if "=" in text and options.quote != "none":
        text_habits.unwrap_guarded_text(grid)
    text_habits.drop_last_separator(name, grid, shape, options.skip_last or 0)
    if set(grid.widths) <= {len(grid.columns)}:
        grid.widths = ()
    return grid


def _columns(name: str, blocks: Iterator[list[list[str]]]) -> tuple[list[list[str]], list[int]]:
    """The cells by column, with short rows filled up, and how many cells each row has."""
    columns: list[list[str]] = []
    widths: list[int] = []
    filled = 0
    for block in blocks:
        rows_above = len(widths)
        block_widths = list(map(len, block))
        widths += block_widths
        filled += sum(block_widths)
        width = max(len(columns), *block_widths)
        check_extent(name, len(widths), width, filled)
        while len(columns) < width:
            columns.append([""] * rows_above)
        block_columns = zip_longest(*block, fillvalue="")
        for column, cells in zip_longest(columns, block_columns, fillvalue=[""] * len(block)):
            column += cells
    return columns, widths


def _check_size(name: str, text: str, separator: str) -> None:
    """Refuse a file that is too large by counting lines and separators, which takes no memory."""

    def check(part: str) -> None:
        lines = max(part.count("\n"), part.count("\r"), 1)
        check_extent(name, lines, part.count(separator) // lines + 1)

    if len(text) > MAX_ROWS_PER_RUN:
        try:
            check(text)
        except InputError:
            check(_outside_quotes(text))  # Line breaks and separators in quotes do not count.


def _outside_quotes(text: str) -> str:
    kept = []
    quotes = 0
    for start in range(0, len(text), _PIECE):
        pieces = text[start : start + _PIECE].split('"')
        kept.append("".join(pieces[quotes % 2 :: 2]))
        quotes += len(pieces) - 1
    return "".join(kept)
