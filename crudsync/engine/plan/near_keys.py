"""Fails a row whose key is missing, but is all but the same as a stored one.

'AB1 ' and 'AB1', or '123' and '00123', are nearly always one key that a file has damaged. Left
alone, an ADD or UPSERT would make a twin, a DELETE would miss, and a list would replace the row.

Only missing text keys cost anything. No index can find a stored key that has something unseen in
it, so the key column is read, up to a limit that grows with the run. In a larger table, the likely
spellings of each key are looked up by the index instead.
"""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice, product, repeat
from operator import eq, not_

from crudsync.convert.invisible import as_seen, spelled_out, trim
from crudsync.convert.texts import length_of
from crudsync.engine.plan.keys import Keys
from crudsync.engine.plan.snapshot import Snapshot
from crudsync.model.changes import ChangeSet
from crudsync.model.masking import MASK
from crudsync.model.plan import PriorOutcomes
from crudsync.model.results import Action, Problem
from crudsync.model.schema import Column, Record, Table
from crudsync.model.values import Kind

LEAST_READ = 20_000
READ_PER_KEY = 10
"""A key column is read up to so many rows for each missing key, and at least up to `LEAST_READ`."""
GUESSES = 20_000
LEAST_GUESSES = 4
"""In a larger table, the missing keys share so many guesses, but each gets at least so many."""
LEAST_READ_UNINDEXED = 1_000_000
"""A --key that is not unique may have no index, and then each guess costs a scan of the table."""

_HABIT_SAMPLE = 1000
_MOST_DIGITS = 20
_MOST_SPACES = 10
_WIDEST_PADDING = 255
_STRAYS = "\u00a0\t\n\r\u200b\ufeff\u200e\u200f\u3000"
_TEXT_KINDS = (Kind.TEXT, Kind.ANY)


def near_key_failures(
    keys: Keys, snapshot: Snapshot, decided: PriorOutcomes
) -> Iterator[tuple[ChangeSet, int, Problem]]:
    """The rows to fail, by index. Those in `decided` are not going to run, and are left alone."""
    groups: dict[tuple[Table, tuple[int, ...]], list[ChangeSet]] = {}
    for change_set in keys.change_sets:
        table, key = change_set.table, change_set.key
        has_text = any(column.type.kind in _TEXT_KINDS for column in table.at(key))
        is_typed_in = not (change_set.exact or change_set.by_value)  # An undo's keys are not.
        if table.exists and has_text and is_typed_in and not change_set.has_indirect_key:
            groups.setdefault((table, key), []).append(change_set)
    for (table, key), change_sets in groups.items():
        missing = [
            (change_set, index)
            for change_set in change_sets
            for index in _missing(keys, change_set, decided.get(change_set, {}))
        ]
        if missing:
            typed = list(dict.fromkeys(change_set.keys[index] for change_set, index in missing))
            twins = _stored_twins(snapshot, table, table.at(key), typed)
            yield from _failures(change_sets, missing, twins, decided)


def _missing(keys: Keys, change_set: ChangeSet, decided: Collection[int]) -> list[int]:
    """The rows that are to run, and whose key the table lacks."""
    stored, row_ids = keys.stored[change_set], keys.row_ids[change_set]
    absent = compress(range(len(row_ids)), map(not_, map(stored.row.__contains__, row_ids)))
    # A row without a key has an id that was never fetched.
    indexes = [i for i in absent if row_ids[i] in stored.fetched and change_set.actions[i]]
    if decided or change_set.problems or change_set.skipped:
        return [index for index in indexes if change_set.is_open(index) and index not in decided]
    return indexes


def _failures(
    change_sets: Sequence[ChangeSet],
    missing: Sequence[tuple[ChangeSet, int]],
    twins: Mapping[Record, Sequence[Record]],
    decided: PriorOutcomes,
) -> Iterator[tuple[ChangeSet, int, Problem]]:
    if not twins:
        return
    deleted = set()
    unlisted: dict[Record, tuple[ChangeSet, int]] = {}
    for change_set in change_sets:
        for index, (action, key) in enumerate(zip(change_set.actions, change_set.keys)):
            if not change_set.is_open(index) or index in decided.get(change_set, {}):
                continue
            if change_set.row_numbers[index] is None:  # A stored row that a complete list lacks.
                unlisted[key] = change_set, index
            elif action is Action.DELETE:
                deleted.add(key)
    for change_set, index in missing:
        typed = change_set.keys[index]
        # To delete one spelling and add the other is how a stored key is mended.
        standing = [twin for twin in twins.get(typed, ()) if twin not in deleted]
        if standing:
            yield change_set, index, _problem(change_set, index, standing[0])
        for twin in standing:
            if twin in unlisted:
                row = change_set.row_numbers[index]
                yield *unlisted.pop(twin), Problem(f"Held back: row {row} may mean this row.")


def _problem(change_set: ChangeSet, index: int, twin: Record) -> Problem:
    typed = change_set.keys[index]
    differing = [
        (position, ours, theirs)
        for position, ours, theirs in zip(change_set.key, typed, twin)
        if ours != theirs
    ]
    position, ours, theirs = differing[0]
    if all(trim(one).casefold() == other.casefold() for _, one, other in differing):
        way_on = "Use --trim, or mend the cell."
    elif as_seen(ours).casefold() != as_seen(theirs).casefold():
        way_on = "Write the key as it is stored, in a cell that is formatted as Text."
    else:
        way_on = "Write the key as it is stored, or mend the stored one."
    column = change_set.table.columns[position]
    message = (
        f"No row has the {column.name} {_shown(ours, column)}, but one has"
        f" {_shown(theirs, column)}, which differs only in {_difference(ours, theirs)}."
    )
    hint = f"{way_on} --exact-keys says that they differ."
    return change_set.problem(index, message, hint, position)


def _shown(text: str, column: Column) -> str:
    return MASK if column.masked else spelled_out(text)


def _difference(one: str, other: str) -> str:
    one, other = one.casefold(), other.casefold()
    if as_seen(one) != as_seen(other):
        return "leading zeros"
    if one.strip() == other.strip():
        return "outer spaces"
    if unicodedata.normalize("NFC", one) == unicodedata.normalize("NFC", other):
        return "Unicode form"
    return "invisible characters"


def _stored_twins(
    snapshot: Snapshot, table: Table, columns: Sequence[Column], typed: Sequence[Record]
) -> dict[Record, list[Record]]:
    """For each missing key that has any, the stored keys that are all but the same."""
    spellings = [
        _other_spellings(snapshot, table, column, values) if column.type.kind in _TEXT_KINDS else {}
        for column, values in zip(columns, zip(*typed))
    ]
    if not any(spellings):
        return {}
    most = max(LEAST_GUESSES * len(columns), GUESSES // len(typed))
    candidates = []
    for key in typed:
        if not any(map(dict.__contains__, spellings, key)):
            continue
        choices = [[value, *others.get(value, ())] for value, others in zip(key, spellings)]
        # The first is the key itself. Those that differ in one column are the likeliest.
        single = [(*key[:at], v, *key[at + 1 :]) for at, c in enumerate(choices) for v in c[1:]]
        several = islice(product(*choices), 1, most) if len(key) > 1 else ()
        candidates += [(key, other) for other in dict.fromkeys([*single, *several])]
    others = [other for _, other in candidates]
    found, _ = snapshot.find(table, columns, others, columns, lock=False)
    twins: dict[Record, list[Record]] = {}
    for index in sorted(set(found)):
        key, other = candidates[index]
        twins.setdefault(key, []).append(other)
    return twins


def _other_spellings(
    snapshot: Snapshot, table: Table, column: Column, typed: Iterable[object]
) -> dict[object, list[str]]:
    """For each value of one key column, the other spellings that the table may have."""
    texts = [value for value in dict.fromkeys(typed) if isinstance(value, str)]
    if not texts:
        return {}
    is_indexed = any(column.name in unique.columns for unique in table.uniques)
    limit = max(LEAST_READ if is_indexed else LEAST_READ_UNINDEXED, READ_PER_KEY * len(texts))
    sample = snapshot.sample(table, column, limit + 1)
    stored = [value for value in sample if type(value) is str]
    spellings: dict[object, list[str]] = {}
    for text, value in _alike(snapshot, column, texts, stored):
        spellings.setdefault(text, []).append(value)
    if len(sample) > limit:
        habits = _habits(stored[:_HABIT_SAMPLE])
        most = max(LEAST_GUESSES, GUESSES // len(texts)) if is_indexed else LEAST_GUESSES
        for text in texts:
            seen = as_seen(text)
            guesses = islice(_guesses(seen, habits, column.type.length), most)
            for guess in dict.fromkeys([trim(text), seen, _bare(text), *guesses]):
                if guess != text and _fits(guess, column):
                    spellings.setdefault(text, []).append(guess)
    return spellings


def _alike(
    snapshot: Snapshot, column: Column, typed: Sequence[str], stored: Sequence[str]
) -> list[tuple[str, str]]:
    """The pairs of a typed and a stored value that differ, but have the same bare form."""
    outlines = list(_outlines(typed))
    is_near = map(set(outlines).__contains__, _outlines(stored))
    near = list(dict.fromkeys(compress(stored, is_near)))
    by_outline: dict[str, list[str]] = {}
    for outline, value in zip(_outlines(near), near):
        by_outline.setdefault(outline, []).append(value)
    pairs, other_case = [], []
    for text, outline in zip(typed, outlines):
        for value in by_outline.get(outline, ()):
            if text.casefold() == value.casefold():
                continue
            if _bare(text) == _bare(value):
                pairs.append((text, value))
            elif not column.storage.exact:
                other_case.append((text, value))
    if other_case:  # Only the database knows whether its collation minds.
        values = [(_bare(each),) for pair in other_case for each in pair]
        firsts = snapshot.equivalents([column], values)
        pairs += compress(other_case, map(eq, firsts[::2], firsts[1::2]))
    return pairs


def _bare(text: str) -> str:
    """The form that all spellings of a key share."""
    text = as_seen(text)
    if text.isdigit():
        return text.lstrip("0") or "0"
    return text


def _outlines(texts: Sequence[str]) -> Iterator[str]:
    """A coarser form than `_bare`, which for plain text takes no Python call for each."""
    joined = "".join(texts)
    seen = map(str.strip if joined.isascii() and joined.isprintable() else as_seen, texts)
    return map(str.casefold, map(str.lstrip, seen, repeat("0")))


def _fits(text: str, column: Column) -> bool:
    """A guess that the column could not hold is not worth sending, and a server may refuse it."""
    try:
        length = length_of(text, column.type)
    except UnicodeEncodeError:
        return False
    return 0 < length <= (column.type.length or length)


def _habits(stored: Iterable[str]) -> list[tuple[str, int]]:
    """The ways in which the keys that were read are padded: with what, and to what width."""
    habits: dict[tuple[str, int], int] = {}
    for text in stored:
        if text.isdigit() and text.startswith("0"):
            habit = "0>", len(text)
        elif text != text.strip(" "):
            habit = " <" if text.endswith(" ") else " >", len(text)
        else:
            continue
        habits[habit] = habits.get(habit, 0) + 1
    return sorted(habits, key=habits.__getitem__, reverse=True)[:2]


def _guesses(text: str, habits: Sequence[tuple[str, int]], length: int | None) -> Iterator[str]:
    """How a key may have been stored, the likeliest first."""
    digits = _bare(text) if text.isdigit() else ""
    for padding, width in habits:
        if digits or padding != "0>":
            yield format(digits if padding == "0>" else text, f"{padding}{width}")
    if not text.isascii():
        yield unicodedata.normalize("NFD", text)
    yield f"{text} "
    yield f" {text}"
    yield f"{text}\u00a0"
    if digits:
        yield from (digits.zfill(width) for width in range(len(digits) + 1, _MOST_DIGITS + 1))
    if length and length <= _WIDEST_PADDING:
        yield text.ljust(length)
        yield text.rjust(length)
    for stray in _STRAYS:
        yield text + stray
        yield stray + text
    yield f" {text} "
    yield f"{text}\r\n"
    yield text.replace(" ", "\u00a0")
    for count in range(2, _MOST_SPACES + 1):
        yield text + " " * count
        yield " " * count + text
