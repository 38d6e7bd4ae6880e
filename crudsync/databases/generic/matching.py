"""Tells which of the keys that were looked for each fetched row has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from crudsync.blocks import blocks
from crudsync.databases.encoding import encoded, storages_of
from crudsync.errors import InputError
from crudsync.model.changes import shown
from crudsync.model.schema import Column, Record, Table
from crudsync.model.values import Kind

_VALUES_PER_QUERY = 200


def match[Found](
    table: Table,
    key: Sequence[Column],
    keys: Sequence[Record],
    fetch: Callable[[Sequence[Record]], list[tuple[Record, Found]]],
) -> tuple[list[int], list[Found]]:
    """Looks keys up. Returns the index in `keys` for each thing found, and those things.

    `fetch` takes some keys as they are sent, and gives what it finds, each with its stored key.
    """
    owners: list[int] = []
    found: list[Found] = []
    if not table.exists:
        return owners, found
    indexes: defaultdict[Record, list[int]] = defaultdict(list)
    for index, sent in enumerate(_sent(key, keys)):
        if all(map(_could_hold, key, sent)):
            indexes[sent].append(index)
    exact = all(column.storage.exact for column in key)
    unique = table.is_unique(key) and not any(None in sent for sent in indexes)
    waiting = list(blocks(indexes, max(1, _VALUES_PER_QUERY // len(key))))
    while waiting:
        asked = waiting.pop()
        pairs = fetch(asked)
        if not pairs:
            continue
        stored_keys = _sent(key, [stored_key for stored_key, _ in pairs])
        if not exact:
            stored_keys, unsure = _under_a_collation(asked, stored_keys, unique=unique)
            waiting += unsure
        among = set(asked)
        for stored_key, (_, thing) in zip(stored_keys, pairs):
            if stored_key in among:
                owners += indexes[stored_key]
                found += [thing] * len(indexes[stored_key])
    return owners, found


def _under_a_collation(
    asked: list[Record], stored_keys: list[Record], *, unique: bool
) -> tuple[list[Record], list[list[Record]]]:
    """The key that found each row, where that is certain, and the groups to ask for again.

    Only the database knows which other spellings a text is equal to.
    """
    if len(asked) == 1:
        return asked * len(stored_keys), []
    spelled_alike = set(asked).intersection(stored_keys)
    if not (unique and spelled_alike):
        return [], [[key] for key in asked]
    # Each of those has found its only row. Any of the others may be a second spelling of one.
    others = [key for key in asked if key not in spelled_alike]
    return stored_keys, [others] if others else []


def require_one_spelling(
    columns: Sequence[Column],
    keys: Sequence[Record],
    owners: Sequence[int],
    stored_keys: Iterable[Record],
) -> None:
    """Refuses keys that the plan takes for different rows, although they found the same one.

    That takes a collation which goes beyond what collation.py asks about, as with ä and ae.
    """
    first_owner: dict[Record, int] = {}
    for owner, stored_key in zip(owners, stored_keys):
        one, other = keys[first_owner.setdefault(stored_key, owner)], keys[owner]
        if one != other:
            spellings = [", ".join(map(shown, key, columns)) for key in (one, other)]
            raise InputError(
                f"The keys {' and '.join(spellings)} name the same row.", "Spell them alike."
            )


def _sent(key: Sequence[Column], keys: Sequence[Record]) -> list[Record]:
    return list(zip(*encoded(storages_of(key), list(zip(*keys)))))


def _could_hold(column: Column, value: object) -> bool:
    """A parent's key may be too large for its child's column, where looking for it is an error."""
    holds = column.type
    if holds.kind is Kind.TEXT and isinstance(value, str) and holds.length:
        return len(value.rstrip(" ")) <= holds.length
    if isinstance(value, int) and isinstance(holds.minimum, int) and isinstance(holds.maximum, int):
        return holds.minimum <= value <= holds.maximum
    return True
