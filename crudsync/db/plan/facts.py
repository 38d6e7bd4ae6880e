"""What the database holds, fetched in bulk and only for the values that a run touches."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import compress, filterfalse, repeat

from crudsync.db.backends.base import Backend
from crudsync.db.catalog import Catalog
from crudsync.db.plan.aliases import share_rows
from crudsync.db.plan.ranges import by_key_range
from crudsync.db.plan.records import Later
from crudsync.db.plan.unseen import BlindSpots
from crudsync.db.requests import Requests
from crudsync.db.schema import Column, Record, Table
from crudsync.model.values import BLANK, UNKNOWN


def is_pending(value: Record) -> bool:
    return Later in map(type, value)


class Domain:
    """Gives values that the database takes to be equal, such as abc and ABC, one token."""

    def __init__(self, columns: Sequence[Column], *, exact: bool = True) -> None:
        self.columns = columns
        self.exact = exact and all(column.storage.exact for column in columns)
        self._tokens: dict[Record, Record] = {}
        self._stale = False

    def token(self, value: Record) -> Record:
        if self.exact:
            return value
        if (token := self._tokens.get(value)) is None:
            if is_pending(value):
                return value
            self._stale = True
            token = self._tokens[value] = value
        return token

    def key_in(self, table: Table, positions: tuple[int, ...]) -> list[Column]:
        """A child's columns are compared by their parent's collation, as the foreign key does."""
        return [
            replace(ours, storage=replace(ours.storage, match=theirs.storage.match))
            if ours is not theirs and "COLLATE" in (theirs.storage.match or "")
            else ours
            for ours, theirs in zip(table.at(positions), self.columns)
        ]

    def learn(self, values: Iterable[Record]) -> None:
        if not self.exact and (new := [value for value in values if value not in self._tokens]):
            self._tokens.update(zip(new, new))
            self._stale = True

    def refresh(self, backend: Backend) -> bool:
        """True if any token has changed."""
        if not self._stale:
            return False
        self._stale = False
        values = list(self._tokens)
        tokens = dict(zip(values, (values[at] for at in backend.equivalents(self.columns, values))))
        changed, self._tokens = tokens != self._tokens, tokens
        return changed


class Counts:
    """How many stored rows have a value in some columns."""

    def __init__(self, table: Table, positions: tuple[int, ...], domain: Domain) -> None:
        self.table = table
        self.positions = positions
        self.domain = domain
        self.known: dict[Record, int] = {}
        self.wanted: dict[Record, None] = {}

    def ask(self, values: Sequence[Record]) -> None:
        self.domain.learn(values)
        self.wanted.update(zip(values, repeat(None)))

    def refresh(self, backend: Backend) -> bool:
        if not self.wanted:
            return False
        tokens = _to_look_up(backend, dict.fromkeys(map(self.domain.token, self.wanted)))
        self.known.update(
            zip(
                tokens,
                backend.count(self.table, self.domain.key_in(self.table, self.positions), tokens),
            )
        )
        self.wanted.clear()
        return True


class Rows:
    """The stored rows that have a value in some columns."""

    def __init__(self, table: Table, positions: tuple[int, ...], domain: Domain) -> None:
        self.table = table
        self.positions = positions
        self.domain = domain
        self.lock = False
        self.first: dict[Hashable, Record] = {}
        self.several: dict[Hashable, list[Record]] = {}
        self.asked: set[Record] = set()
        self.wanted: dict[Record, None] = {}

    def get(self, token: Record) -> list[Record] | None:
        """None until the next `refresh`."""
        if token not in self.asked and not is_pending(token):
            self.wanted[token] = None
            return None
        return self.several.get(token) or ([self.first[token]] if token in self.first else [])

    def refresh(self, backend: Backend) -> bool:
        if not self.wanted:
            return False
        wanted = (
            self.wanted if self.domain.exact else dict.fromkeys(map(self.domain.token, self.wanted))
        )
        self.load(backend, _to_look_up(backend, filterfalse(self.asked.__contains__, wanted)))
        self.wanted.clear()
        return True

    def load(self, backend: Backend, tokens: list[Record]) -> None:
        key = self.domain.key_in(self.table, self.positions)
        owners, rows = backend.find(self.table, key, tokens, lock=self.lock)
        self.asked.update(tokens)
        before = len(self.first)
        self.first.update(zip(map(tokens.__getitem__, owners), rows))
        if len(self.first) - before < len(rows):
            found: dict[Record, list[Record]] = {}
            for owner, row in zip(owners, rows):
                found.setdefault(tokens[owner], []).append(row)
            # In an order of their own, so that a plan's id does not hang on the server's.
            self.several.update((t, sorted(r, key=repr)) for t, r in found.items() if len(r) > 1)


class Facts:
    def __init__(self, catalog: Catalog, everything: Sequence[Requests], *, cascade: bool) -> None:
        self.catalog = catalog
        self.everything = everything
        self.blind_spots = BlindSpots(catalog)
        self._domains: dict[Hashable, Domain] = {}
        self._counts: dict[Hashable, Counts] = {}
        self._rows: dict[Hashable, Rows] = {}
        self.keyed = {requests: self._keyed(requests) for requests in everything}
        """For each sheet, its table's rows by its key."""
        self.tables = {requests.table: rows for requests, rows in self.keyed.items()}
        """The same for each table. It serves only where the table has a fixed key."""
        self.unfixed = _without_a_fixed_key(everything, cascade=cascade)
        """The tables in which a key does not stand for one row throughout the run."""
        self.recurring = self.unfixed | {each.table for each in everything if each.names}
        """The tables in which two rows of the run may have one key."""
        self.tokens = self._tokens()
        """For each row, what stands for its key. One that has none gets a token of its own."""

    def domain(self, table: Table, positions: tuple[int, ...], *, exact: bool = True) -> Domain:
        fresh = Domain(table.at(positions), exact=exact)
        return self._domains.setdefault((table, positions, fresh.exact), fresh)

    def counts(self, table: Table, positions: tuple[int, ...], domain: Domain) -> Counts:
        return self._counts.setdefault((table, positions, domain), Counts(table, positions, domain))

    def rows(self, table: Table, positions: tuple[int, ...], domain: Domain, *, lock: bool) -> Rows:
        rows = self._rows.setdefault((table, positions, domain), Rows(table, positions, domain))
        rows.lock |= lock
        return rows

    def has_another_name(self, table: Table) -> bool:
        """Whether the run writes to the table's rows through a view or a partition."""
        return any(share_rows(self.catalog, table, other) for other in self.tables)

    def refresh(self) -> bool:
        """Fetches what was asked for. False if there was nothing new to learn."""
        facts: list[Domain | Counts | Rows] = [
            *self._domains.values(),
            *self._counts.values(),
            *self._rows.values(),
        ]
        return any([each.refresh(self.catalog.backend) for each in facts])  # noqa: C419

    def _keyed(self, requests: Requests) -> Rows:
        table, key = requests.table, requests.key
        # Locking takes the right to update, which a login that only adds may lack.
        return self.rows(table, key, self.domain(table, key), lock=not requests.only_adds)

    def _tokens(self) -> dict[Requests, list[Hashable]]:
        usable = {requests: _has_key(requests) for requests in self.everything}
        counts: Counter[Table] = Counter()
        for requests, flags in usable.items():
            keys = list(compress(requests.keys, flags))
            counts[requests.table] += len(keys)
            self.keyed[requests].domain.learn(keys)
            self.keyed[requests].wanted.update(zip(keys, repeat(None)))
        self.refresh()
        self.recurring.update(t for t, n in counts.items() if n > len(self.tables[t].asked))
        tokens: dict[Requests, list[Hashable]] = {}
        for requests, flags in usable.items():
            domain = self.keyed[requests].domain
            if domain.exact and all(flags):
                tokens[requests] = list(requests.keys)
            else:
                pairs = zip(requests.keys, flags)
                tokens[requests] = [domain.token(key) if has else object() for key, has in pairs]
        return tokens


def _without_a_fixed_key(everything: Sequence[Requests], *, cascade: bool) -> set[Table]:
    """The tables that go by several keys, by none, or by one that a cascade may change."""
    keys: dict[Table, tuple[int, ...]] = {}
    tables = {requests.table for requests in everything}
    unfixed = set()
    for requests in everything:
        table = requests.table
        if requests.by_value or keys.setdefault(table, requests.key) != requests.key:
            unfixed.add(table)
        if not (cascade or requests.reversing):
            continue
        key = {column.name for column in table.at(requests.key)}
        for reference in table.references:
            in_reach = len(tables) > 1 or reference.parent == table.name
            in_key = reference.child == table.name and not key.isdisjoint(reference.columns)
            if in_reach and in_key and reference.alters_children:
                unfixed.add(table)
    return unfixed


def _to_look_up(backend: Backend, tokens: Iterable[Record]) -> list[Record]:
    keys = list(tokens)
    return by_key_range(keys, keys) if backend.is_server else keys


def _has_key(requests: Requests) -> list[bool]:
    """Which rows say, without any look-up, which row of the table they mean."""
    if not requests.key or any(at in requests.names for at in requests.key):
        return [False] * len(requests)
    flags = list(map(bool, requests.actions))
    for index in requests.problems:
        flags[index] = True
    for index in requests.left_out:
        flags[index] = False
    for at in requests.key:
        vector = requests.vectors.get(at, [BLANK] * len(requests))
        if type(BLANK) in set(map(type, vector)):
            flags = [has and v is not BLANK and v is not UNKNOWN for has, v in zip(flags, vector)]
    return flags
