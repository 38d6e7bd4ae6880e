"""Values as people see them: two that differ never look the same."""

import re
from os.path import commonprefix
from unicodedata import normalize

from crudsync.model.values import Value, plain

# Text that could be taken for NULL or for the punctuation around it, or whose spaces would hide.
_NEEDS_QUOTES = re.compile(r"""^(NULL|TRUE|FALSE|)$|^[ '"]| $|  |, |→|->|…""")
NEEDS_QUOTES_IN_A_BOX = re.compile(r"""^$|^[ '"]| $|  |…""")
"""On a page, each value has a box of its own, and NULL has its own style."""
_CONTEXT = 8
"""How many characters are shown before the first difference."""


def printable(text: str) -> str:
    """Spells out control, bidi and invisible characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_value(
    value: Value, width: int | None = None, start: int = 0, quote: re.Pattern[str] = _NEEDS_QUOTES
) -> str:
    """The value as text, or `width` characters of it from `start`."""
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return str(value)
    text = str(plain(value))
    end = len(text) if width is None else start + width
    part = text[start:end]
    if quote.search(part) or not part.isprintable():
        part = repr(part)
    if start > 0:
        part = "…" + part
    if end < len(text):
        part += "…"
    return part


def format_change(
    old: Value, new: Value, width: int | None = None, quote: re.Pattern[str] = _NEEDS_QUOTES
) -> tuple[str, str]:
    """An old and a new value as text, cut around the first place where they differ."""
    start = 0
    if width and isinstance(old, str | bytes) and isinstance(new, str | bytes):
        shared = len(commonprefix([str(plain(old)), str(plain(new))]))  # noqa: RUF071 - Not paths.
        if shared > width - _CONTEXT:
            start = shared - _CONTEXT
    before, after = format_value(old, width, start, quote), format_value(new, width, start, quote)
    if old is None or new is None:
        return before, after
    if before == after and isinstance(old, str) != isinstance(new, str):  # 1 and "1"
        return (repr(before), after) if isinstance(old, str) else (before, repr(after))
    if before != after and normalize("NFC", before) == normalize("NFC", after):  # é and e + accent
        return ascii(before), ascii(after)
    return before, after
