"""What `history`, `init`, `export` and `merge` print."""

from itertools import groupby
from operator import attrgetter

from crudsync.model.results import History, Journal, Run, Written
from crudsync.output.rows import RowLists, SheetRows
from crudsync.output.screen import Screen, words
from crudsync.output.summary import show_notes
from crudsync.output.verdict import PARTIAL, SUCCESS, announce, format_counts
from crudsync.wording import counted, some_of

RUNS_SHOWN = 20
CHANGES_OF_A_RUN = 50
_NAMES_SHOWN = 3
_SOURCES_SHOWN = 12
_OLDER_RUNS = "… and older runs. --all shows everything."
_NOTHING_TO_DO = "-- The journal tables are up to date."


def show_runs(screen: Screen, history: History, limit: int | None) -> None:
    """Lists the newest `limit` runs, or says what pruning did."""
    screen.field("Database", history.database, "bold")
    screen.line()
    if history.pruned is not None:
        dropped = f"Dropped the row values of {counted(history.pruned, 'run')}"
        ending = ", which can no longer be undone." if history.pruned else "."
        announce(screen, SUCCESS, dropped + ending, "The record of their files is kept.")
        return
    if not (history.runs or history.notes):
        screen.paragraph("No run has been recorded.")
    runs = history.runs[:limit]
    indent = max((len(f"run {run.run}  ") for run in runs), default=0)
    for run in runs:
        _show_headline(screen, run, f"{_who(run)}: {_what_it_did(run)}", indent)
        screen.paragraph(_sources_and_tables(run, _NAMES_SHOWN), "cyan", indent)
        if run.note:
            screen.paragraph(run.note, "italic", indent)
    if len(history.runs) > len(runs):
        screen.paragraph(_OLDER_RUNS, "dim")
    _show_remarks(screen, history)


def show_row(screen: Screen, history: History, limit: int | None, show_all: bool) -> None:
    """Lists the changes to one row, under the newest `limit` runs that made them."""
    screen.field("Database", history.database, "bold")
    by_run = {run: list(rows) for run, rows in groupby(history.rows, attrgetter("run"))}
    runs = history.runs[:limit]
    for run in runs:
        screen.line()
        _show_headline(screen, run, _who(run), len(f"run {run.run}  "))
        if run.undoes:
            screen.paragraph(f"undo of run {run.undoes}", "cyan", 2)
        if run.note:
            screen.paragraph(run.note, "italic", 2)
        RowLists(screen, show_all, history.names).past_changes(by_run[run.run])
    if len(history.runs) > len(runs):
        screen.paragraph(_OLDER_RUNS, "dim")
    if history.notes:
        screen.line()
    _show_remarks(screen, history)


def show_forgetting_question(screen: Screen, history: History, show_all: bool) -> None:
    """Shows a row's changes, and asks whether to erase them."""
    show_row(screen, history, None if show_all else RUNS_SHOWN, show_all)
    screen.line()
    if history.runs:
        runs = counted(len(history.runs), "run")
        screen.paragraph(f"Undo of {runs} will no longer restore this row.", "bold")
    screen.paragraph("Erase its values from the journal for good?", "bold")


def show_forgotten(screen: Screen, history: History) -> None:
    """Says what --forget did."""
    screen.field("Database", history.database, "bold")
    screen.line()
    _show_remarks(screen, history)
    if not history.runs:
        announce(screen, PARTIAL, "Nothing was erased.")
        return
    erased = f"Erased {counted(history.forgotten or 0, 'change')} from the journal."
    announce(screen, SUCCESS, erased, f"Run {history.runs[0].run} records that, without the key.")


def _show_headline(screen: Screen, run: Run, text: str, indent: int) -> None:
    prefix = [(f"run {run.run}".ljust(indent), "bold"), (f"{_local_time(run)}  ", "dim")]
    body = words(text)
    if _state(run):
        body += words(_state(run), "yellow")
    screen.wrap(prefix, body, indent)


def _show_remarks(screen: Screen, history: History) -> None:
    for note in history.notes:
        screen.paragraph(note)


def show_pruning_question(screen: Screen, runs: int) -> None:
    """Asks whether to prune this many runs."""
    pronoun = "its" if runs == 1 else "their"
    screen.paragraph(f"{counted(runs, 'run')} will lose {pronoun} undo.", "bold")
    screen.paragraph("Drop the row values for good?", "bold")


def show_run(screen: Screen, history: History, show_all: bool) -> None:
    """Prints who made one run and when, and the rows that it changed."""
    screen.field("Database", history.database, "bold")
    for run in history.runs:
        screen.field("Run", f"{run.run} {_state(run)}".strip(), "bold")
        screen.field("When", _local_time(run))
        screen.field("Who", f"{run.user}, as {run.login}" if run.login else run.user)
        if run.on_behalf_of:
            screen.field("For", run.on_behalf_of)
        screen.field("What", _sources_and_tables(run, None if show_all else _NAMES_SHOWN))
        if run.note:
            screen.field("Note", run.note)
        screen.field("Rows", _what_it_did(run))
        if run.counts.applied:
            screen.field("Plan", run.plan)
    rows = SheetRows(len(history.rows), history.rows)
    RowLists(screen, show_all, history.names).changes("Changes", [rows], CHANGES_OF_A_RUN)
    show_notes(screen, history.notes)


def show_journal(screen: Screen, journal: Journal) -> None:
    """Prints what `init` did, or the DDL that it would run."""
    if journal.sql is not None:
        # Not wrapped or escaped: it is for a file, or a pipe into the database's own client.
        screen.stream.write((journal.sql.rstrip() or _NOTHING_TO_DO) + "\n")
        screen.stream.write(f"\n{journal.grants}")
        return
    screen.field("Database", journal.database, "bold")
    screen.line()
    state = "are ready" if journal.changed else "were already up to date"
    announce(screen, SUCCESS, f"The journal tables {state}.")


def show_written(screen: Screen, written: Written, noun: str, show_all: bool) -> None:
    """Prints what `export` or `merge` wrote. `noun` is what the rows came from: table or file."""
    counts = list(written.rows.items())
    shown = counts if show_all else counts[:_SOURCES_SHOWN]
    screen.table([noun], ["rows"], [[(name, ""), (f"{rows:,}", "")] for name, rows in shown])
    screen.omitted(len(counts) - len(shown), noun)
    show_notes(screen, written.notes)
    screen.line()
    total = f"{counted(sum(written.rows.values()), 'row')} from {counted(len(counts), noun)}."
    announce(screen, SUCCESS, f"Wrote {written.path}.", total)


def _who(run: Run) -> str:
    return f"{run.user} for {run.on_behalf_of}" if run.on_behalf_of else run.user


def _what_it_did(run: Run) -> str:
    if run.forgot is None:
        return format_counts(run.counts)
    return f"{counted(run.forgot, 'change')} erased from the journal"


def _local_time(run: Run) -> str:
    return f"{run.at.astimezone():%Y-%m-%d %H:%M}"


def _state(run: Run) -> str:
    states = []
    if run.undone_by:
        states.append(f"undone by run {run.undone_by}")
    if run.pruned:
        states.append("pruned")
    return f"({', '.join(states)})" if states else ""


def _sources_and_tables(run: Run, limit: int | None) -> str:
    text = f"undo of run {run.undoes}" if run.undoes else some_of(run.files, limit)
    if run.forgot is not None:
        text = "a row forgotten"
    if run.tables:
        text += f" → {some_of(run.tables, limit)}"
    return text
