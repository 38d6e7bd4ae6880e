"""Keeps masked values out of the database's own error texts.

Those quote a value whole, cut short, escaped or in hex, and a trigger can say anything. So the
known ways of quoting are blanked, and a text that still has a trace of a value is withheld.
Blanking only that trace would not do: "violates ••• constraint" spells the password "check".
"""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence

from crudsync.errors import CrudsyncError
from crudsync.model.masking import MASK
from crudsync.model.plan import Change
from crudsync.model.schema import Table
from crudsync.model.values import UNREAD, Gap

# Each has the quoted values as its second group. They are greedy, as a value may hold any mark.
_QUOTATIONS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r"(Failing row contains )(.*)()",
        r"(Key \(.*?\)=)(.*)()",
        r"(key value is )(.*)()",
        r"(Truncated value: )(.*)()",
        r"(Duplicate entry )(.*)( for key )",
        r"(value: )('.*')( for column )",
        r"(value )('.*')( to data type )",
        r"(: )(\".*\")(\.?$)",
    )
]
_ESCAPE = re.compile(r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|[0-7]{3})", re.IGNORECASE)
_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_TRACE = 4
"""So many letters or digits in a row, shared with a value, are a trace of it."""
_LONG_TRACE, _MUCH_TEXT = 8, 2000
"""Much text shares a short run with any message, so there a trace is longer."""


def without_masked_values(message: str, changes: Iterable[Change]) -> str:
    """What can be shown of an error that the database raised while these changes were written."""
    tables: dict[Table, None] = {}
    values: set[object] = set()
    for table, change in _with_cascades(changes):
        if table.masked:
            tables[table] = None
            for record in filter(None, (change.old, change.new)):
                values.update(record[position] for position in table.masked)
    if not tables:
        return message
    for quotation in _QUOTATIONS:
        message = quotation.sub(rf"\1{MASK}\3", message)
    names = [name for name in _names_in(tables) if _has_word(message, name)]
    texts = [text for value in values for text in _spellings(value)]
    unseen = UNREAD in values and any(table.may_have_triggers for table in tables)
    if not unseen and not _has_trace(message, texts, names):
        return message
    withheld = "the reason is not shown, as it may quote a masked value (--unmask shows it)"
    return f"{withheld}. It names {', '.join(names)}" if names else withheld


def mask_error(error: CrudsyncError, changes: Iterable[Change]) -> None:
    """Does the same to an error that stops the run. The database's words follow our colon."""
    ours, colon, theirs = error.message.partition(": ")
    safe = without_masked_values(theirs, changes)
    if safe != theirs:
        CrudsyncError.__init__(error, f"{ours}{colon}{safe.rstrip('.')}.", error.hint)
        error.__cause__ = error.__context__ = None  # The driver's error has the text too.


def _with_cascades(changes: Iterable[Change]) -> Iterator[tuple[Table, Change]]:
    for change in changes:
        yield change.change_set.table, change
        for effect in change.effects:
            yield effect.table, effect.change


def _names_in(tables: Iterable[Table]) -> list[str]:
    names = []
    for table in tables:
        names.append(table.name.name)
        names += [unique.name for unique in table.uniques]
        names += [key.name for key in table.foreign_keys]
        names += table.position
    return list(dict.fromkeys(filter(None, names)))


def _spellings(value: object) -> list[str]:
    if value is None or isinstance(value, Gap):
        return []
    if isinstance(value, bytes):
        return [value.hex(), value.decode(errors="replace"), base64.b64encode(value).decode()]
    return [str(value)]


def _has_trace(message: str, texts: Sequence[str], names: Sequence[str]) -> bool:
    if texts and _ESCAPE.search(message):
        return True
    whole = _letters(message)
    values = list(map(_letters, texts))
    for text, value in zip(texts, values):
        if len(value) >= _TRACE and value in whole:
            return True
        if len(value) < _TRACE and text.strip() and _has_word(message, text.strip()):
            return True
    # The name password_hash is no trace of the value password123.
    for name in sorted(names, key=len, reverse=True):
        message = re.sub(_as_word(name), " ", message, flags=re.IGNORECASE)
    rest, joined = _letters(message), " ".join(values)
    size = _TRACE if len(joined) < _MUCH_TEXT else _LONG_TRACE
    return any(rest[start : start + size] in joined for start in range(len(rest) - size + 1))


def _letters(text: str) -> str:
    """What is left of a text whatever the quoting, the case or the separators."""
    return _NOT_A_LETTER_OR_DIGIT.sub("", text).casefold()


def _as_word(text: str) -> str:
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"


def _has_word(message: str, word: str) -> bool:
    if word.casefold() not in message.casefold():
        return False
    return bool(re.search(_as_word(word), message, re.IGNORECASE))
