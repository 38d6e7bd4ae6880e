"""The one object that `--json` prints. Rows are streamed, as there may be millions."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, islice
from typing import Any, TextIO

import orjson

from crudsync.errors import CrudsyncError
from crudsync.model.results import History, Journal, PastChange, Result, Row, Status, Written
from crudsync.model.values import plain

type Document = dict[str, Any]
"""A field that is an iterator becomes an array."""

_ROWS_PER_WRITE = 200


def of_result(result: Result) -> Document:
    """The object of `apply`, `sync`, `diff` and `undo`."""
    side_effects = None
    if result.side_effects is not None:
        side_effects = [asdict(effect) for effect in result.side_effects]
    comparison = {} if result.differs is None else {"differs": result.differs}
    return {
        "status": result.status,
        **comparison,
        "run": result.run,
        "plan": result.plan,
        **_error_fields(result.error),
        "database": result.database,
        "counts": asdict(result.counts),
        "files": [asdict(file) for file in result.files],
        "notes": list(result.notes),
        "side_effects": side_effects,
        "undoable": result.undoable,
        "script": result.script and str(result.script),
        "undo_script": result.undo_script and str(result.undo_script),
        "statements": [{"sql": sql, "rows": rows} for sql, rows in result.statements.items()],
        "cascaded": map(_row, result.cascaded),
        "rows": map(_row, chain.from_iterable(result.groups)),
    }


def of_error(error: CrudsyncError) -> Document:
    """The object of a failed command. It has a run's fields, so a script reads both one way."""
    return of_result(Result(Status.ERROR, "", error=error)) | {"database": None}


def of_history(history: History, with_rows: bool) -> Document:
    """The object of `history`."""
    runs = [asdict(run) | {"at": run.at.isoformat()} for run in history.runs]
    document: Document = {"error": None, "database": history.database, "runs": runs}
    if history.pruned is not None:
        document["pruned"] = history.pruned
    if history.forgotten is not None:
        document["forgotten"] = history.forgotten
    document["notes"] = list(history.notes)
    if with_rows:
        document["rows"] = map(_past_change, history.rows)
    return document


def of_journal(journal: Journal) -> Document:
    """The object of `init`."""
    return {"error": None, **asdict(journal)}


def of_written(written: Written) -> Document:
    """The object of `export` and `merge`."""
    return {
        "error": None,
        "path": str(written.path),
        "written": dict(written.rows),
        "notes": list(written.notes),
    }


def write(document: Mapping[str, Any], stream: TextIO) -> None:
    """Writes an object as one line."""
    # Escapes survive any code page, and keep control and bidi characters from a terminal.
    escaped = stream.isatty() or stream.encoding.lower() != "utf-8"
    stream.flush()
    stream.buffer.writelines(_chunks(document, escaped))
    stream.buffer.flush()


def _chunks(document: Mapping[str, Any], escaped: bool) -> Iterable[bytes]:
    separator = b"{"
    for name, value in document.items():
        yield separator + orjson.dumps(name) + b":"
        separator = b","
        if not isinstance(value, Iterator):
            yield _dumps(value, escaped)
            continue
        yield b"["
        comma = b""
        while batch := list(islice(value, _ROWS_PER_WRITE)):
            yield comma + _dumps(batch, escaped)[1:-1]  # Without the batch's own brackets.
            comma = b","
        yield b"]"
    yield b"}\n"


def _dumps(value: object, escaped: bool) -> bytes:
    if not escaped:
        # orjson refuses integers beyond 64 bits, and file names that are not Unicode.
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(value, default=plain)
    return json.dumps(value, default=plain, separators=(",", ":")).encode()


def _error_fields(error: CrudsyncError | None) -> Document:
    if error is None:
        return {"error": None}
    if error.hint:
        return {"error": str(error), "hint": error.hint}
    return {"error": str(error)}


def _past_change(change: PastChange) -> Document:
    return {
        "run": change.run,
        "at": change.at.isoformat(),
        "user": change.user,
        "login": change.login,
        "on_behalf_of": change.on_behalf_of,
        **_row(change),
    }


def _row(row: Row) -> Document:
    fields = {
        "file": row.file,
        "sheet": row.sheet,
        "row": row.row,
        "table": row.table,
        "action": row.action,
        "key": row.key,
        "outcome": row.outcome,
        "changes": row.changes,
        "cell": None,
        "reason": row.reason,
    }
    if not row.problems:
        return fields
    problems = [{"cell": p.cell, "message": p.message, "hint": p.hint} for p in row.problems]
    return fields | {"cell": row.cell, "problems": problems}
