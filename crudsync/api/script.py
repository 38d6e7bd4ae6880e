"""--script: a dry run that also writes its plan as FILE.sql, and the way back as FILE.undo.sql."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crudsync.api.planning import Planned
from crudsync.errors import InputError
from crudsync.model.results import Result
from crudsync.options import Options, StrPath
from crudsync.workbooks.output_file import check_target, replacing

_FIRST_LINE = re.compile(rb"-- This script \w+ crudsync's plan ")


def remove_old_scripts(options: Options) -> None:
    """Call this first, so that a command which fails leaves no earlier script to be run for it."""
    if not options.script:
        return
    for path in _paths(options.script):
        check_target(path, (), [".sql"])
        with suppress(FileNotFoundError):
            with path.open("rb") as file:
                first_line = file.readline(100)
            if _FIRST_LINE.match(first_line):
                path.resolve().unlink()


def with_scripts(planned: Planned, preview: Result) -> Result:
    """Writes the scripts, unless the preview has found a problem, and says so in the result."""
    from crudsync.script import NotExactError, Scripts  # Few runs need it.

    context, plan = planned.context, planned.plan
    assert context.options.script
    if not preview.ok or not (plan.size or planned.new_tables):
        why = "there is nothing to change" if preview.ok else "the plan cannot be applied"
        return replace(preview, notes=[f"No script was written, as {why}.", *preview.notes])
    path, undo_path = _paths(context.options.script)
    _require_no_input(planned, [path, undo_path])
    context.options.progress("Writing the script", 0, None)
    scripts = Scripts(context.catalog, plan, planned.id, planned.new_tables, context.options.note)
    notes = [_not_journalled(planned.work.undoes), *scripts.notes()]
    result = replace(preview, script=path, undoable=False)
    with replacing(path) as draft:  # The script appears last, so never without its undo script.
        _write(draft, scripts.script())
        try:
            with replacing(undo_path) as undo_draft:
                _write(undo_draft, scripts.undo_script())
        except NotExactError as reason:
            undo_path.unlink(missing_ok=True)
            notes.insert(0, f"No undo script was written, as it could not be exact: {reason}")
        else:
            result = replace(result, undo_script=undo_path)
            notes += scripts.notes_on_undo()
    return replace(result, notes=[*notes, *preview.notes])


def _paths(script: StrPath) -> tuple[Path, Path]:
    path = check_target(script, (), [".sql"])
    return path, path.with_suffix(f".undo{path.suffix}")


def _require_no_input(planned: Planned, paths: Iterable[Path]) -> None:
    backend = planned.context.catalog.backend
    inputs = [file.name for file in planned.work.files]
    if not backend.is_server:
        inputs.append(backend.address.database or "")
    for path in paths:
        for name in inputs:
            with suppress(OSError):  # It is new, or the input is not on this disk.
                if path.samefile(name):
                    raise InputError(f"{path} is one of the input files.", "Choose another name.")


def _not_journalled(undoes: int | None) -> str:
    if undoes:
        return f"A script is not journalled, so history will not show run {undoes} as undone."
    return "A script is not journalled: history will not list it, and undo cannot reverse it."


def _write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in lines)
