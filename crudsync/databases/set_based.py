"""The SQL that the tuned back ends share. Each overrides only what it spells differently.

Values never travel row by row. `pack` turns many rows into parameters that the server reads as a
table `s`, with the columns n, c0, c1 and so on. Each statement joins that to the real table `t`.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, override

from crudsync.databases.base import Assignment, Backend, Statement
from crudsync.databases.driver import DriverSession
from crudsync.databases.encoding import decoded, encoded, fill, storages_of
from crudsync.databases.session import P
from crudsync.model.schema import Column, Record, Storage, Table, TableName, Vector
from crudsync.model.values import LARGE, Kind

_SAMPLE_ROWS = 500
# Any server takes a statement of the journal that has only just passed this.
_JOURNAL_PARAMETERS = 1000


class Chunk(NamedTuple):
    """As many rows as one statement can take, packed as the table `s`."""

    source: str
    parameters: Sequence[Any]
    start: int
    size: int


class SetBased(DriverSession, Backend):
    """A back end that reads and writes many rows with each statement."""

    flag: ClassVar[Storage]
    """How a 0 or 1 is sent."""
    fingerprint: ClassVar[str]
    """A template whose result is the same for any two texts that a collation takes to be equal."""
    chunk_bytes = 32_000_000
    most_locked: ClassVar[int | None] = None
    """How many of a table's rows one statement may reach."""

    def quote(self, name: str) -> str:
        """An identifier as SQL."""
        return '"' + name.replace('"', '""') + '"'

    @override
    def qualified(self, name: TableName) -> str:
        return ".".join(self.quote(part) for part in name if part)

    @override
    def create_sql(self, table: Table) -> str:
        lines = []
        for column in table.columns:
            null = "NULL" if column.nullable else "NOT NULL"
            lines.append(f"{self.quote(column.name)} {column.type.name} {null}")
        if table.primary_key:
            lines.append(f"PRIMARY KEY ({', '.join(map(self.quote, table.primary_key))})")
        return f"CREATE TABLE {self.qualified(table.name)} ({', '.join(lines)})"

    # Sending values

    @abstractmethod
    def pack(self, storages: Sequence[Storage], vectors: Sequence[Vector]) -> tuple[str, list[Any]]:
        """The SQL for the table `s`, in which n counts from 1, and its parameters."""

    def chunk_rows(self, width: int) -> int:
        """The most rows of so many columns that one statement is to take."""
        return max(1, 2_000_000 // width)

    def chunks(
        self, storages: Sequence[Storage], vectors: Sequence[Vector], *, locks: bool = True
    ) -> Iterator[Chunk]:
        """Packs rows within the limits on rows, bytes and, if the statement `locks`, on locks."""
        vectors = encoded(storages, vectors)
        start, total, size = 0, len(vectors[0]), self.chunk_rows(len(vectors))
        if locks and self.most_locked:
            size = min(size, self.most_locked)
        if min(total, size) > 10 * _SAMPLE_ROWS:  # Spares packing too many, only to find that out.
            _, sample = self.pack(storages, [vector[:_SAMPLE_ROWS] for vector in vectors])
            fitting = _SAMPLE_ROWS * self.chunk_bytes // (_text_length(sample) + 1)
            size = min(size, max(1, fitting * 7 // 8))
        while start < total:
            size = min(size, total - start)
            source, parameters = self.pack(storages, [v[start : start + size] for v in vectors])
            length = _text_length(parameters)
            if length > self.chunk_bytes and size > 1:
                size = max(1, size * self.chunk_bytes // length * 3 // 4)
                continue
            yield Chunk(source, parameters, start, size)
            start += size

    def _matching(
        self, key: Sequence[Column], keys: Sequence[Record], alias: str = "t"
    ) -> Iterator[tuple[Chunk, str, Sequence[int]]]:
        """Chunks of `keys`, each with its join condition and the indexes of its keys in `keys`."""
        for indexes, vectors in _grouped_by_nulls(keys):
            nulls = [vector[0] is None for vector in vectors]
            condition = self._join_condition(key, nulls, alias)
            for chunk in self.chunks(storages_of(key), vectors):
                yield chunk, condition, indexes[chunk.start : chunk.start + chunk.size]

    def _join_condition(self, key: Sequence[Column], nulls: Sequence[bool], alias: str) -> str:
        conditions = []
        for column, value, is_null in zip(key, _comparables(key), nulls):
            test = "IS NULL" if is_null else f"= {value}"
            stored = self.compared(column, f"{alias}.{self.quote(column.name)}")
            conditions.append(f"{stored} {test}")
        return " AND ".join(conditions)

    def compared(self, column: Column, stored: str) -> str:
        """A stored column as it stands to the left of =."""
        return stored

    # Reading

    def reads(self, columns: Iterable[Column], alias: str = "t.") -> list[str]:
        """The select list that reads these columns."""
        return [fill(column.storage.read, alias + self.quote(column.name)) for column in columns]

    def select_list(self, columns: Sequence[Column]) -> list[str]:
        """What `find` selects, for `fetch` to read."""
        return [*self.reads(columns), "s.n"]

    def returned(self, table: Table, alias: str) -> list[str]:
        """The select list that gives back an inserted row."""
        reads = self.reads(table.columns, alias)
        return ["NULL" if at in table.not_returned else read for at, read in enumerate(reads)]

    def join_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        """The FROM clause that joins `s` to the table."""
        return f"{source} JOIN {self.qualified(table.name)} AS t ON {on}"

    def find_sql(self, table: Table, selected: Sequence[str], join: str, *, lock: bool) -> str:
        """The query for `find`. An override adds the database's clause for `lock`."""
        return f"SELECT {', '.join(selected)} FROM {join}"

    def fetch(
        self, columns: Sequence[Column], sql: str, parameters: Sequence[Any]
    ) -> Sequence[Sequence[Any]]:
        """The rows of a `find_sql` query, each with these columns and then n."""
        return self.query(sql, parameters)

    @override
    def find(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Record],
        *,
        lock: bool = False,
        columns: Sequence[Column] | None = None,
    ) -> tuple[list[int], list[Record]]:
        owners: list[int] = []
        rows: list[Record] = []
        if not table.exists:
            return owners, rows
        columns = columns or table.columns
        selected = self.select_list(columns)
        for chunk, on, indexes in self._matching(key, keys):
            join = self.join_sql(table, key, chunk.source, on)
            sql = self.find_sql(table, selected, join, lock=lock and self.locking)
            found = self.fetch(columns, sql, chunk.parameters)
            owners += [indexes[row[-1] - 1] for row in found]
            rows += decoded(columns, found)
        return owners, rows

    def length_and_hash(self, column: Column) -> tuple[str, str] | None:
        """Templates for the length of a stored value, and for a hash of it as text."""
        return None

    @override
    def abridged(self, column: Column) -> Sequence[Column]:
        templates = self.length_and_hash(column)
        if not templates:
            return ()
        length, digest = templates
        if_small = f"CASE WHEN {length} <= {LARGE} THEN {column.storage.read} END"
        if_large = f"CASE WHEN {length} > {LARGE} THEN {digest} END"
        return [
            replace(column, storage=replace(column.storage, read=if_small)),
            replace(column, storage=Storage("", if_large)),
        ]

    @override
    def count(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record], *, locking: str = ""
    ) -> list[int]:
        """`locking` is a clause for the end of the query."""
        counts = [0] * len(keys)
        if not table.exists:
            return counts
        for chunk, on, indexes in self._matching(key, keys):
            join = self.join_sql(table, key, chunk.source, on)
            sql = f"SELECT s.n, COUNT(*) FROM {join} GROUP BY s.n{locking}"
            for n, count in self.query(sql, chunk.parameters):
                counts[indexes[n - 1]] = count
        return counts

    @override
    def size(self, table: Table) -> int:
        return int(self.scalar(f"SELECT COUNT(*) FROM {self.qualified(table.name)}"))

    @override
    def select(
        self,
        table: Table,
        columns: Sequence[Column],
        order: Sequence[Column] = (),
        where: str | None = None,
        limit: int | None = None,
    ) -> list[Record]:
        sql = self.select_sql(table, self.reads(columns, ""), order, where)
        if limit is not None:
            sql = self.limited(sql, limit)
        return decoded(columns, self.query(sql))

    @override
    def scan(
        self, table: Table, columns: Sequence[Column], order: Sequence[Column] = ()
    ) -> Iterator[list[Record]]:
        for rows in self.stream(self.select_sql(table, self.reads(columns, ""), order)):
            yield decoded(columns, rows)

    def select_sql(
        self,
        table: Table,
        selected: Sequence[str],
        order: Sequence[Column],
        where: str | None = None,
    ) -> str:
        """The query for `select` and `scan`."""
        sql = f"SELECT {', '.join(selected)} FROM {self.qualified(table.name)}"
        if where:
            sql += f" WHERE ({where}\n)"  # It may end in a comment.
        if order:
            name = self.quote(table.name.name)
            sql += " ORDER BY " + ", ".join(f"{name}.{self.quote(c.name)}" for c in order)
        return sql

    def limited(self, select: str, rows: int) -> str:
        """The query, cut off after so many rows."""
        return f"{select} LIMIT {rows:d}"

    @override
    def equivalents(self, columns: Sequence[Column], values: Sequence[Record]) -> list[int]:
        compared = ", ".join(_comparables(columns))
        ranked = f"SELECT s.n, MIN(s.n) OVER (PARTITION BY {compared}) AS m"
        first = list(range(len(values)))
        for indexes in self._lookalikes(columns, values):
            vectors = list(zip(*(values[index] for index in indexes)))
            for chunk in self.chunks(storages_of(columns), vectors, locks=False):
                sql = f"SELECT n, m FROM ({ranked} FROM {chunk.source}) AS r WHERE n <> m"
                for n, lowest in self.query(sql, chunk.parameters):
                    first[indexes[chunk.start + n - 1]] = indexes[chunk.start + lowest - 1]
        return first

    def _lookalikes(
        self, columns: Sequence[Column], values: Sequence[Record]
    ) -> Iterator[Sequence[int]]:
        """Groups of indexes that each fit one statement, such that equal values share a group."""
        chunks = list(self.chunks(storages_of(columns), list(zip(*values)), locks=False))
        if len(chunks) == 1:
            yield range(len(values))
            return
        fingerprints = ", ".join(
            fill(self.fingerprint, value) if column.type.kind is Kind.TEXT else value
            for column, value in zip(columns, _comparables(columns))
        )
        buckets: dict[Record, list[int]] = {}
        for chunk in chunks:
            sql = f"SELECT {fingerprints} FROM {chunk.source} ORDER BY s.n"
            for index, row in enumerate(self.query(sql, chunk.parameters), chunk.start):
                buckets.setdefault(row, []).append(index)
        group: list[int] = []
        for bucket in buckets.values():
            if len(bucket) == 1:
                continue
            if group and len(group) + len(bucket) > chunks[0].size // 2:
                yield group
                group = []
            group += bucket
        if group:
            yield group

    @override
    def as_stored(self, column: Column, values: Vector) -> list[Any]:
        storage = column.storage
        expression = fill(storage.read, f"({_comparables([column])[0]})")
        stored: list[Any] = []
        for chunk in self.chunks([storage], [values], locks=False):
            sql = f"SELECT {expression} FROM {chunk.source} ORDER BY s.n"
            stored += [value for (value,) in self.query(sql, chunk.parameters)]
        return list(storage.decode(stored)) if storage.decode else stored

    # Writing

    @override
    def write(self, statement: Statement) -> int:
        if statement.many:
            return self.execute_many(statement.sql, statement.parameters)
        return self.execute(statement.sql, statement.parameters)

    def insert_into(self, table: Table, columns: Sequence[Column]) -> str:
        """The start of an INSERT, up to its values."""
        names = ", ".join(self.quote(column.name) for column in columns)
        return f"INSERT INTO {self.qualified(table.name)} ({names})"

    def insert_sql(self, table: Table, columns: Sequence[Column], source: str) -> str:
        """The INSERT of the rows of `s`."""
        return f"{self.insert_into(table, columns)} {select_from(source, columns)}"

    @override
    def inserts(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> Iterator[Statement]:
        for chunk in self.chunks(storages_of(columns), vectors):
            sql = self.insert_sql(table, columns, chunk.source)
            yield Statement(sql, chunk.parameters, chunk.size)

    @override
    def insert_and_fetch(
        self, table: Table, columns: Sequence[Column], vectors: Sequence[Vector]
    ) -> list[Record]:
        returning = f" RETURNING {', '.join(self.returned(table, ''))}"
        rows: list[Record] = []
        for statement in self.inserts(table, columns, vectors):
            executions = statement.parameters if statement.many else [statement.parameters]
            for parameters in executions:
                rows += self.query(statement.sql + returning, parameters)
        return decoded(table.columns, rows)

    def update_sql(
        self, table: Table, key: Sequence[Column], sets: Mapping[str, str], source: str, on: str
    ) -> str:
        """The UPDATE from `s`. `sets` has the expression for each quoted column name."""
        assigned = ", ".join(f"{name} = {value}" for name, value in sets.items())
        return f"UPDATE {self.qualified(table.name)} AS t SET {assigned} FROM {source} WHERE {on}"

    @override
    def updates(
        self,
        table: Table,
        key: Sequence[Column],
        keys: Sequence[Vector],
        assignments: Sequence[Assignment],
    ) -> Iterator[Statement]:
        storages, vectors = storages_of(key), list(keys)
        sets = {}
        for assignment in assignments:
            name, sent = self.quote(assignment.column.name), f"s.c{len(vectors)}"
            storages.append(assignment.column.storage)
            vectors.append(assignment.values)
            is_given = f"{sent} IS NOT NULL"
            if assignment.flags:
                is_given = f"s.c{len(vectors)} = 1"
                storages.append(self.flag)
                vectors.append(assignment.flags)
            sets[name] = fill(assignment.column.storage.write, sent)
            if assignment.partial:
                sets[name] = f"CASE WHEN {is_given} THEN {sets[name]} ELSE t.{name} END"
        on = self._join_condition(key, [False] * len(key), "t")
        for chunk in self.chunks(storages, vectors):
            sql = self.update_sql(table, key, sets, chunk.source, on)
            yield Statement(sql, chunk.parameters, chunk.size)

    def delete_sql(self, table: Table, key: Sequence[Column], source: str, on: str) -> str:
        """The DELETE of the rows that `s` has the keys of."""
        return f"DELETE t FROM {self.join_sql(table, key, source, on)}"

    @override
    def deletes(
        self, table: Table, key: Sequence[Column], keys: Sequence[Record]
    ) -> Iterator[Statement]:
        for chunk, on, _ in self._matching(key, keys):
            sql = self.delete_sql(table, key, chunk.source, on)
            yield Statement(sql, chunk.parameters, chunk.size)

    @override
    def delete_and_fetch(self, table: Table, statement: Statement) -> list[Record]:
        sql = f"{statement.sql} RETURNING {', '.join(self.reads(table.columns))}"
        return decoded(table.columns, self.query(sql, statement.parameters))

    # The journal

    @override
    def add_run(self, table: TableName, values: Mapping[str, Any]) -> int:
        sql = (
            f"INSERT INTO {self.qualified(table)} ({', '.join(values)}, db_login)"
            f" VALUES ({', '.join(P * len(values))}, {self.login_sql})"
        )
        return self.insert_numbered(sql, list(values.values()), "run")

    def insert_numbered(self, sql: str, parameters: Sequence[Any], column: str) -> int:
        """Runs the INSERT of one row, and returns the number that it was given in a column."""
        return int(self.scalar(f"{sql} RETURNING {column}", parameters))

    @override
    def add_to_journal(
        self, table: TableName, columns: Sequence[str], rows: Iterable[Record]
    ) -> None:
        insert = f"INSERT INTO {self.qualified(table)} ({', '.join(columns)}) VALUES "
        marks = f"({', '.join(P * len(columns))})"
        for values in _journal_parameters(rows, self.journal_bytes):
            self.execute(insert + ", ".join([marks] * (len(values) // len(columns))), values)

    @override
    def first_rows(self, sql: str, limit: int) -> list[Record]:
        return self.query(self.limited(sql, limit))


def select_from(source: str, columns: Sequence[Column]) -> str:
    """Selects the rows of `s` in order, so that keys are generated as for one row at a time."""
    values = [fill(column.storage.write, f"s.c{n}") for n, column in enumerate(columns)]
    return f"SELECT {', '.join(values)} FROM {source} ORDER BY s.n"


def _comparables(columns: Sequence[Column]) -> list[str]:
    """The columns of `s`, each cast so that it compares as the stored column does."""
    return [
        fill(column.storage.match or column.storage.write, f"s.c{n}")
        for n, column in enumerate(columns)
    ]


def _text_length(parameters: Sequence[Any]) -> int:
    return sum([len(parameter) for parameter in parameters if type(parameter) is str])


def _grouped_by_nulls(keys: Sequence[Record]) -> Iterator[tuple[Sequence[int], Sequence[Vector]]]:
    """The indexes and columns of the keys that have NULL in the same places, which = misses."""
    if not keys:
        return
    vectors = list(zip(*keys))
    if not any(None in vector for vector in vectors):
        yield range(len(keys)), vectors
        return
    groups: dict[tuple[bool, ...], list[int]] = {}
    for index, key in enumerate(keys):
        groups.setdefault(tuple(value is None for value in key), []).append(index)
    for indexes in groups.values():
        yield indexes, list(zip(*(keys[index] for index in indexes)))


def _journal_parameters(rows: Iterable[Record], characters: int) -> Iterator[list[Any]]:
    """The values of as many rows as one statement can take, for each statement."""
    values: list[Any] = []
    length = 0
    for row in rows:
        values += row
        length += _text_length(row)
        if length > characters or len(values) > _JOURNAL_PARAMETERS:
            yield values
            values, length = [], 0
    if values:
        yield values
