"""Merges sheets into one file that applies as they would, or refuses."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from crudsync.errors import InputError
from crudsync.model.results import Written
from crudsync.model.sheets import Sheet, column_letters, fold
from crudsync.options import Options
from crudsync.sources.layout.mending import mended, require_named_columns
from crudsync.wording import some_of
from crudsync.workbooks.merged_formats import write_csv, write_parquet, write_xlsx
from crudsync.workbooks.stack import Stack, stack_sheets

WRITERS = {".xlsx": write_xlsx, ".csv": write_csv, ".parquet": write_parquet}
"""By suffix. Each writes the file, and returns notes for the user."""


def write_merged(path: Path, sheets: Sequence[Sheet], options: Options) -> Written:
    """Stacks the sheets into one file, in the format that the suffix of `path` names."""
    for sheet in sheets:
        _check_rows(sheet)
        _check_headers(sheet)
    _check_one_table(sheets, options)
    _check_action_columns(sheets, options)
    require_named_columns(sheets, options)
    stack = stack_sheets([mended(sheet, options) for sheet in sheets], options)
    write = WRITERS[path.suffix.lower()]
    notes = _notes(stack, options) + write(path, stack, options)
    rows: Counter[str] = Counter()
    for part in stack.parts:
        rows[part.sheet.source.name] += len(part.rows)
    return Written(path, dict(rows), notes)


def _check_rows(sheet: Sheet) -> None:
    if sheet.exported:
        raise InputError(
            f"{sheet.label} was exported by crudsync, and merging would lose which of its cells "
            "were edited.",
            "Apply the files as they are, without merging them.",
        )
    if sheet.problems:
        first = min(sheet.problems)
        rows = f"Row {sheet.rows[first]} of {sheet.label}"
        if len(sheet.problems) > 1:
            rows += f" (and {len(sheet.problems) - 1:,} more)"
        problem = sheet.problems[first]
        raise InputError(f"{rows} cannot be merged. {problem.message}", problem.hint)


def _check_headers(sheet: Sheet) -> None:
    for position, header in zip(sheet.positions, sheet.headers):
        if not header:
            raise InputError(
                f"Column {column_letters(position)} of {sheet.label} has data but no header.",
                "Give it one, starting with # if it is not meant for the table.",
            )
    for header, uses in Counter(sheet.headers).items():
        if uses > 1:
            raise InputError(f"{sheet.label} has {uses} columns headed {header}.", "Rename one.")


def _check_one_table(sheets: Sequence[Sheet], options: Options) -> None:
    by_table = {fold(sheet.table): sheet for sheet in sheets if sheet.name is not None}
    named_as_tables = all(fold(sheet.name or "") == table for table, sheet in by_table.items())
    if options.sheet and named_as_tables:
        return  # --sheet picked these tabs, and did not send them to tables.
    if len(by_table) > 1:
        one, other = list(by_table.values())[:2]
        raise InputError(
            f"{one.label} and {other.label} seem to be meant for different tables.",
            "Name the sheets to stack with --sheet.",
        )


def _check_action_columns(sheets: Sequence[Sheet], options: Options) -> None:
    having = [sheet for sheet in sheets if sheet.action_header is not None]
    lacking = [sheet for sheet in sheets if sheet.action_header is None]
    if having and lacking and not options.action:
        raise InputError(
            f"{having[-1].label} has an action column, and {lacking[-1].label} has none.",
            "Add one, or merge the two kinds of file separately.",
        )


def _notes(stack: Stack, options: Options) -> list[str]:
    notes = []
    for part in stack.parts:
        if part.sheet.left_out:
            count, label = len(part.sheet.left_out), part.sheet.label
            notes.append(f"Left out {count:,} of the rows of {label}, which were hidden.")
    for header in stack.headers:
        lacking = [part.sheet.label for part in stack.parts if header not in part.columns]
        if lacking and not header.startswith("#"):
            notes.append(
                f"The column {header} is not in {some_of(lacking, 1)}, so it is blank in "
                "those rows. Do not apply the result with --blank null."
            )
    if options.null_words != ("NULL",):
        words = " ".join(f'--null-word "{word}"' for word in options.null_words)
        notes.append(f"Apply the result with {words} too.")
    if options.dates and options.dates != "swapped":
        notes.append(f"Apply the result with --dates {options.dates} too.")
    if options.decimal:
        notes.append(f"Apply the result with --decimal {options.decimal} too.")
    return notes
