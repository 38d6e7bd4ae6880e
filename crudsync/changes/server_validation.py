"""Has the server check the values that only it can read, before anything is written."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crudsync.databases.base import Backend
from crudsync.errors import RefusedError
from crudsync.model.changes import shown
from crudsync.model.results import Problem
from crudsync.model.schema import Column, Vector
from crudsync.model.values import BLANK


def validate_on_server(
    backend: Backend, column: Column, values: Vector
) -> tuple[Vector, dict[int, Problem]]:
    """The values as the column would store them, and those that it cannot, by index."""
    storage = column.storage
    if not storage.server_check:
        return storage.respell(values) if storage.respell else values, {}
    if storage.check:
        column = replace(column, storage=replace(storage, match=storage.check))
    texts = [value for value in dict.fromkeys(values) if isinstance(value, str)]
    if storage.server_check == "characters":
        texts = [text for text in texts if not text.isascii()]
    answers: dict[Any, Any] = {}
    for text, stored in _as_stored(backend, column, texts):
        if stored is None or isinstance(stored, RefusedError):
            answers[text] = _unfit(text, column, stored)
        elif storage.server_check == "spelling":
            answers[text] = stored
        elif stored != text:
            lost = f"It would be stored as {shown(stored, column)}."
            answers[text] = Problem(f"{column.name} cannot hold {shown(text, column)}.", lost)
    checked = list(map(answers.get, values, values))
    problems = {index: value for index, value in enumerate(checked) if isinstance(value, Problem)}
    for index in problems:
        checked[index] = BLANK
    return checked, problems


def _unfit(text: str, column: Column, refusal: RefusedError | None) -> Problem:
    message = f"{shown(text, column)} is not a value that {column.type.name} can hold."
    if refusal:
        return Problem(f"{message} The database says: {refusal.message.rstrip('.')}.")
    if column.type.zoned:
        return Problem(message, "It is out of range, or the connection's clocks change that hour.")
    return Problem(message)


def _as_stored(backend: Backend, column: Column, texts: list[str]) -> Iterator[tuple[str, Any]]:
    """A bad text fails its whole statement, so such a statement is halved."""
    if not texts:
        return
    try:
        with backend.savepoint():
            stored = backend.as_stored(column, texts)
    except RefusedError as error:
        if len(texts) == 1:
            yield texts[0], error
        else:
            yield from _as_stored(backend, column, texts[: len(texts) // 2])
            yield from _as_stored(backend, column, texts[len(texts) // 2 :])
    else:
        yield from zip(texts, stored)
