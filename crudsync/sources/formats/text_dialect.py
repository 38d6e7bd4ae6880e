"""Finds a text file's separator: it is the one under which the expected header appears."""

from collections import Counter
from itertools import islice
from typing import NamedTuple

from crudsync.errors import InputError
from crudsync.options import Options
from crudsync.sources.formats.book import FindHeader
from crudsync.sources.formats.text_rows import Dialect, split_rows
from crudsync.sources.limits import HEADER_ROWS

_SEPARATORS = ",;\t|"
_SAMPLE = 1_000_000


class Shape(NamedTuple):
    """What the top of a text file shows."""

    dialect: Dialect
    header_row: int
    """Counted from 0. It is -1 if the data begins in the first row."""
    width: int
    """How many cells a row should have."""


class _Score(NamedTuple):
    """How well a separator fits a file. Scores compare field by field."""

    known_names: int
    rows_as_wide_as_header: int
    width: int


def detect(
    name: str, text: str, declared: str | None, options: Options, find_header: FindHeader
) -> Shape:
    """Try each separator on the top of the file, and take the one that gives the best header."""
    sample, quote = text[:_SAMPLE], options.quote or "double"
    separators = [mark for mark in _SEPARATORS if mark in sample] or [","]
    if declared:
        separators = [declared]
    tried = [
        _try(sample, Dialect(separator, quote, padded=separator[0] != " "), options, find_header)
        for separator in separators
    ]
    best, (dialect, header_row, width) = max(tried, key=lambda entry: entry[0])
    fitting = [shape.dialect.separator for score, shape in tried if score[:2] == best[:2]]
    # With no header to go by, Bolt;1,5 is two cells under either.
    if options.headers and best.rows_as_wide_as_header and len(fitting) > 1:
        raise InputError(
            f"The separator of {name} could be {' or '.join(map(repr, fitting))}.",
            "Name it with --separator.",
        )
    if width <= 1:
        return Shape(Dialect(declared or ",", quote), header_row, width)
    rows = split_rows("", sample, dialect._replace(padded=False), strict=False)
    first_row = header_row + bool(options.headers)
    names = next(islice(rows, max(0, first_row), None), [])
    later_names = [name for name in names[1:] if name]
    padded = bool(later_names) and all(name.startswith(" ") for name in later_names)
    return Shape(dialect._replace(padded=padded), header_row, width)


def _try(
    sample: str, dialect: Dialect, options: Options, find_header: FindHeader
) -> tuple[_Score, Shape]:
    rows = list(islice(split_rows("", sample, dialect, strict=False), HEADER_ROWS))
    widths = Counter(len(row) for row in rows)
    header = find_header(rows)
    header_row, known_names = header or (-1, 0)
    if options.headers and not options.range:
        width = len(options.headers)
    elif not options.headers and 0 <= header_row < len(rows):
        width = len(rows[header_row])
    else:
        width = max(widths, key=lambda width: widths[width] * bool(width), default=0)
    # A header of one name is the same under any separator, and says nothing for it.
    as_wide = widths[width] if width > 1 else 0
    if options.headers and not as_wide:
        as_wide = widths[width + 1]  # Each row may end in a separator.
    return _Score(known_names, as_wide, width), Shape(dialect, header_row, width)
