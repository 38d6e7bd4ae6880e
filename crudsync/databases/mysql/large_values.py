"""Writes values that would not fit a statement.

No statement may be longer than max_allowed_packet, and hex, JSON and base64 each make a value
longer. So a large one is sent ahead in parts, into a variable of the session, and its row gets a
statement of its own that names the variable.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from crudsync.databases.base import Statement
from crudsync.databases.encoding import fill
from crudsync.databases.mysql.session import Variable
from crudsync.model.schema import Column, Storage, Vector

_VALUES_TO_A_PACKET = 64
"""A value is sent ahead unless so many of its size would fit. A row may have several."""


class Part(NamedTuple):
    """Some neighbouring rows of a write."""

    rows: slice
    columns: Sequence[Column]
    vectors: Sequence[Vector]
    variables: Sequence[Variable] = ()

    def with_variables(self, statement: Statement) -> Statement:
        """A statement for these rows, with the variables that must be set first."""
        return statement._replace(parameters=[*statement.parameters, *self.variables])


def split(columns: Sequence[Column], vectors: Sequence[Vector], max_packet: int) -> Iterator[Part]:
    """The rows in their order, with each that has a large value in a part of its own."""
    longest = max_packet // _VALUES_TO_A_PACKET
    large: dict[int, list[int]] = {}  # For a row's index, the places of its large values.
    for place, (column, vector) in enumerate(zip(columns, vectors)):
        if column.type.may_be_large and max(map(len, filter(None, vector)), default=0) > longest:
            for index, value in enumerate(vector):
                if value and len(value) > longest:
                    large.setdefault(index, []).append(place)
    start, total = 0, len(vectors[0])
    for index in [*sorted(large), total]:
        if start < index:
            rows = slice(start, index)
            yield Part(rows, columns, [vector[rows] for vector in vectors])
        if index < total:
            yield _one_row(columns, vectors, index, large[index])
        start = index + 1


def _one_row(
    columns: Sequence[Column], vectors: Sequence[Vector], index: int, places: Sequence[int]
) -> Part:
    rows = slice(index, index + 1)
    columns, vectors = list(columns), [vector[rows] for vector in vectors]
    variables: list[Variable] = []
    for place in places:
        [value], name = vectors[place], f"@crudsync_{len(variables)}"
        write = name
        if isinstance(value, str):
            value = value.encode()
            write = fill(columns[place].storage.write, f"CONVERT({name} USING utf8mb4)")
        variables.append(Variable(name, value))
        columns[place] = replace(columns[place], storage=Storage("INT", write=write))
        vectors[place] = [None]
    return Part(rows, columns, vectors, variables)
