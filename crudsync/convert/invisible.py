"""Differences between texts that nobody can see: outer spaces, invisible characters, form."""

import re
import unicodedata

_NEVER_MEANT = "\u00ad\u200b\u2060\ufeff"
"""A soft hyphen, a zero-width space, a word joiner and a byte-order mark."""
_MEANT_INSIDE = "".join(
    chr(code)
    for first, last in (
        *((0x00, 0x08), (0x0E, 0x1B), (0x7F, 0x7F)),  # Control characters.
        *((0x61C, 0x61C), (0x200C, 0x200F), (0x202A, 0x202E), (0x2066, 0x2069)),
    )
    for code in range(first, last + 1)
)
"""Joiners and marks of direction, which shape an emoji or a Persian word from within."""
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_OUTER = _SPACES + _MEANT_INSIDE
_WITHOUT_NEVER_MEANT = dict.fromkeys(map(ord, _NEVER_MEANT))
_INVISIBLE = re.compile(f"[{_NEVER_MEANT}{_MEANT_INSIDE}]")
_FIXED_SPACE = re.compile("[\u00a0\u2007\u2009\u202f]")


def trim(text: str) -> str:
    """What --trim makes of a text."""
    if text.isascii():
        return text.strip(_OUTER)
    return unicodedata.normalize("NFC", text.translate(_WITHOUT_NEVER_MEANT).strip(_OUTER))


def as_seen(text: str) -> str:
    """A form that is the same for texts that look the same. It is only for comparing."""
    if text.isascii() and text.isprintable():
        return text.strip()
    return unicodedata.normalize("NFC", _FIXED_SPACE.sub(" ", _INVISIBLE.sub("", text)).strip())


def spelled_out(text: str) -> str:
    """A text in quotes, with what cannot be seen in it as code points: 'AB1<U+00A0>'."""
    if len(text) > 40:
        text = f"{text[:24]}…{text[-15:]}"
    shown = (
        char if char.isprintable() and not unicodedata.combining(char) else f"<U+{ord(char):04X}>"
        for char in text
    )
    return f"'{''.join(shown)}'"
