"""Tells from the text of triggers which cells they set.

A script cannot know what such a cell holds once a trigger has fired, so it cannot guard it then. A
cell that is missed here stays guarded, and at worst stops the script.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crudsync.model.schema import Table, Trigger
from crudsync.rules import Verb

_FLAGS = re.IGNORECASE | re.DOTALL
_UPDATE = re.compile(
    r"\bupdate\b(?P<target>(?:(?!\bupdate\b|;).)*?)\bset\b(?P<cells>.*?)"
    r"(?P<sources>\bfrom\b.*?)?(?:\bwhere\b|;|$)",
    _FLAGS,
)


class Stamps(NamedTuple):
    """The positions of the cells of a table that a script does not set itself."""

    on_insert: frozenset[int]
    on_update: frozenset[int]
    """By its own triggers, as `on_insert`."""
    from_elsewhere: frozenset[int]
    """By a trigger for a change to another row, as an order's total is by its lines."""
    all: frozenset[int]
    """These, and the columns that the database sets on every update."""


def stamps_of(table: Table, tables: Sequence[Table]) -> Stamps:
    """Looks through the triggers of all the tables that a script changes."""
    own = {
        verb: _set_by(table, [trigger for trigger in table.triggers if trigger.verb is verb])
        for verb in (Verb.INSERT, Verb.UPDATE, Verb.DELETE)
    }
    others = [trigger for other in tables if other is not table for trigger in other.triggers]
    elsewhere = own[Verb.DELETE] | _set_by(table, others, own=False)
    automatic = [at for at, column in enumerate(table.columns) if column.touched_by_database]
    everything = elsewhere.union(automatic, *own.values())
    return Stamps(own[Verb.INSERT], own[Verb.UPDATE], elsewhere, everything)


def _set_by(table: Table, triggers: Iterable[Trigger], *, own: bool = True) -> frozenset[int]:
    found = set()
    for trigger in triggers:
        body = trigger.body or ""
        updated = " ".join(
            update["cells"]
            for update in _UPDATE.finditer(body)
            if _has_word(f"{update['target']} {update['sources'] or ''}", table.name.name)
        )
        for position, column in enumerate(table.columns):
            assigned = rf"(?<!\w){re.escape(column.name)}[\]\"`]?\s*"
            in_new_row = (
                rf"new\.\W?{assigned}:=|(\b(set|then|begin|else)|[;,])\s*new\.\W?{assigned}="
            )
            if re.search(f"{assigned}=", updated, _FLAGS) or (
                own and re.search(in_new_row, body, _FLAGS)
            ):
                found.add(position)
    return frozenset(found)


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, _FLAGS))
