"""Writes styled lines and tables to a stream. Data stays text: no markup, no control codes.

Rich draws the tables and colours everything. Lines are wrapped here, as rich would take minutes
over 100,000 rows, and would break a long path or value in two. It is imported on first use, so
that --json does not wait for it.
"""

import shutil
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from crudsync.output.values import printable
from crudsync.wording import counted

if TYPE_CHECKING:
    from rich.console import Console

type Span = tuple[str, str]
"""Text and its style, as rich's `Text.assemble` takes them."""
type Word = Sequence[Span]
"""Spans that stay on one line."""

_TO_ASCII = str.maketrans(
    {"→": "->", "…": "...", "·": "-", "•": "*", "✓": "OK", "✗": "!!", "○": "--"}
)
_MIN_WIDTH, _MAX_WIDTH = 40, 120
_SPANS_PER_WRITE = 20_000


def is_terminal(stream: TextIO) -> bool:
    """Whether a person is at the other end of a stream."""
    if not stream.isatty():
        return False
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        # NUL passes for a terminal there, but only a console has a mode.
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


def words(text: str, style: str = "") -> list[Word]:
    """Splits text at its spaces, where a line may break."""
    return [[(word, style)] for word in text.split(" ")]


def display_width(text: str) -> int:
    """How many columns printable text takes up."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class Screen:
    """A terminal, file or pipe. Lines are buffered until `flush`."""

    def __init__(self, stream: TextIO, width: int | None = None) -> None:
        self.stream = stream
        self.width = width or min(max(shutil.get_terminal_size().columns, _MIN_WIDTH), _MAX_WIDTH)
        self._encoding = stream.encoding or "utf-8"
        self._unicode = self._encoding.lower().startswith("utf")
        self._spans: list[Span] = []

    @cached_property
    def console(self) -> Console:
        """Rich's console on the stream. Call `flush` before printing to it."""
        from rich.console import Console

        return Console(
            file=self.stream, width=self.width, markup=False, emoji=False, highlight=False
        )

    def escape(self, text: str) -> str:
        """Spells out control, bidi and invisible characters, and those that the encoding lacks."""
        text = printable(text)
        if self._unicode:
            return text
        encoded = text.translate(_TO_ASCII).encode(self._encoding, "backslashreplace")
        return encoded.decode(self._encoding)

    def line(self, *spans: Span) -> None:
        """Writes one line, however long: a command to copy must not be broken."""
        self._spans += [(self.escape(text), style) for text, style in spans]
        self._end_line()

    def wrap(self, prefix: Word, body: Iterable[Word], indent: int | None = None) -> None:
        """Writes a prefix, then wrapped words. Further lines start at `indent`, or after it."""
        prefix = [(self.escape(text), style) for text, style in prefix]
        self._spans += prefix
        column = display_width("".join([text for text, _ in prefix]))
        if indent is None:
            indent = column
        gap = 0
        for word in body:
            whole = word[0][0] if len(word) == 1 else "".join([text for text, _ in word])
            if not (self._unicode and whole.isprintable()):
                word = [(self.escape(text), style) for text, style in word]
                whole = self.escape(whole)
            size = display_width(whole)
            # A word too long for its column starts further left, if that makes it fit.
            start = min(indent, self.width - size) if size < self.width else indent
            if column + gap + size > self.width and column > start:
                self._spans.append(("\n" + " " * start, ""))
                column = start
            elif gap:
                self._spans.append((" ", ""))
                column += gap
            self._spans += word
            column += size
            gap = 1
        self._end_line()

    def paragraph(self, text: str, style: str = "", indent: int = 0) -> None:
        """Writes wrapped text in one style."""
        self.wrap([(" " * indent, "")], words(text, style))

    def heading(self, title: str, style: str = "bold") -> None:
        """Starts a section."""
        self.line()
        self.line((title, style))

    def field(self, name: str, value: str, style: str = "") -> None:
        """Writes a labelled value, like `Database  shop.db`."""
        self.wrap([(name.ljust(10), "dim")], words(value, style))

    def omitted(self, count: int, noun: str) -> None:
        """Says how many items a list has left out, if any."""
        if count > 0:
            text = f"… and {counted(count, 'more ' + noun)}. --all shows everything."
            self.paragraph(text, "dim", indent=2)

    def table(
        self, labels: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[Span]]
    ) -> None:
        """Writes a table. `labels` are the titles of its text columns, and `numbers` follow."""
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
        for title in labels:
            table.add_column(title, overflow="fold")
        for title in numbers:
            table.add_column(title, overflow="fold", justify="right")
        for row in rows:
            table.add_row(*[Text(self.escape(text), style) for text, style in row])
        self.flush()
        self.console.print(table)

    def flush(self) -> None:
        """Sends the buffered lines to the stream."""
        spans, self._spans = self._spans, []
        if spans and self.console.is_terminal:
            from rich.segment import Segment, Segments
            from rich.style import Style

            segments = [
                Segment(text, Style.parse(style) if style else None) for text, style in spans
            ]
            self.console.print(Segments(segments), crop=False, end="")
        else:
            self.stream.write("".join([text for text, _ in spans]))
        self.stream.flush()

    def _end_line(self) -> None:
        self._spans.append(("\n", ""))
        if len(self._spans) > _SPANS_PER_WRITE:
            self.flush()
