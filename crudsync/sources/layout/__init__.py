"""Finds the data in a book. Every format and every command goes through this one stage.

__init__                which tabs are meant
ranges, start, header   where a tab's data starts: --range, --headers, or the header's names
build, body             the rows under it, cut out and made into a `Sheet`
edges, other_tables     where the data ends: totals, remarks, a second table
swapped_dates, mending  cells that Excel or the sender has damaged
"""

from collections.abc import Callable, Sequence

from crudsync.errors import InputError
from crudsync.model.sheets import Origin, Sheet, fold, is_blank
from crudsync.options import Options
from crudsync.rules import ACTION_HEADERS
from crudsync.sources.formats.book import Book, Tab
from crudsync.sources.layout.build import build_sheet
from crudsync.sources.layout.header import is_name, shown_text
from crudsync.sources.layout.ranges import Selection, select
from crudsync.sources.layout.start import Layout, find_layout, is_own_file

type ColumnsOf = Callable[[str], Sequence[str] | None]
"""A table's column names, or None if there is no such table."""

_LONGEST_LEGEND = 30


def find_sheets(
    book: Book, options: Options, columns_of: ColumnsOf | None
) -> tuple[list[Sheet], list[str]]:
    """The sheets to use, in tab order, and notes on what was passed over.

    Without `columns_of` there is no database, and a sheet needs no action column.
    """
    needs_actions = columns_of is not None and not options.action
    selection = _selection(book, options)
    named = _in_selection(book, _named_tabs(book, options), selection, options)
    candidates = named or [(tab, None) for tab in book.tabs if not tab.is_internal]
    chosen: list[Layout] = []
    notes: list[str] = []
    for tab, named_table in candidates:
        label = book.label(tab)
        asked_for = bool(named) or tab.name is None
        if not (tab.visible or asked_for):
            notes.append(f"Passed over {label}, which is hidden.")
            continue
        table = named_table or options.table or book.default_table(tab)
        columns = columns_of(table) if columns_of else None
        layout = find_layout(book, tab, table, columns, selection, options)
        if layout is None:
            where = f" in --range {options.range}" if options.range else ""
            if asked_for:
                raise InputError(f"{label} is empty{where}.")
            notes.append(f"Passed over {label}, which is empty{where}.")
        elif needs_actions and layout.action_position is None:
            # A sheet that is named after a table was surely meant for it.
            if asked_for or (columns_of and columns_of(book.default_table(tab)) is not None):
                raise _no_action_column(label, options, others=len(book.tabs) > 1 and not named)
            notes.append(f"Passed over {label}, which has no action column.")
        else:
            chosen.append(layout)
    if columns_of and not named and not options.table:
        chosen = _without_tabs_for_no_table(chosen, options, notes)
    _check_choice(book, options, chosen, needs_actions)
    sheets = [build_sheet(book, layout, options, notes) for layout in chosen]
    book.tabs = [tab for tab in book.tabs if tab.is_internal or not tab.visible]  # Frees the cells.
    return sheets, notes


def _selection(book: Book, options: Options) -> Selection:
    """What --range names. A report has the rows of that range alone, and none of its names."""
    try:
        return select(options.range, book)
    except InputError:
        if is_own_file(book):
            return Selection()
        raise


def _in_selection(
    book: Book, named: list[tuple[Tab, str | None]], selection: Selection, options: Options
) -> list[tuple[Tab, str | None]]:
    """A range that is on one tab picks that tab."""
    if selection.sheet is None:
        return named
    tab, _ = book.resolve_sheet_option(selection.sheet)
    if tab is None:
        raise InputError(f"{book.source.name} has no sheet {selection.sheet}, which --range names.")
    for other, _ in named:
        if other is not tab:
            raise InputError(
                f"--range {options.range} is on sheet {tab.name}, but --sheet names {other.name}."
            )
    return named or [(tab, None)]


def _without_tabs_for_no_table(
    layouts: list[Layout], options: Options, notes: list[str]
) -> list[Layout]:
    """Passes over a tab such as Instructions, beside tabs that are named after tables.

    One that looks like changes is refused, as its name may be a slip: half a workbook must not run.
    """
    if options.create:
        for_tables = [each for each in layouts if each.has_table or not _is_legend(each)]
    else:
        for_tables = [each for each in layouts if each.has_table or each.is_own]
    if not for_tables:
        return layouts
    for layout in layouts:
        if layout in for_tables:
            continue
        way_on = f'--sheet "{layout.tab.name}=TABLE" sends it to one'
        if _looks_like_changes(layout, for_tables):
            others = " ".join(f'--sheet "{each.tab.name}"' for each in for_tables)
            raise InputError(
                f"There is no table {layout.table}, and {layout.label} looks like changes.",
                f"{way_on}, and --create makes it. {others} leaves it out.",
            )
        notes.append(f"Passed over {layout.label}, as no table has that name. {way_on}.")
    return for_tables


def _looks_like_changes(layout: Layout, for_tables: Sequence[Layout]) -> bool:
    if layout.action_position is not None:
        return not _is_legend(layout)
    names = {fold(name) for name in layout.names if name}
    return any(all(other.finder.knows_any([name]) for name in names) for other in for_tables)


def _is_legend(layout: Layout) -> bool:
    """Whether a tab explains the actions: each word comes once, with only prose beside it."""
    position = layout.action_position
    rows = [row for row in layout.rows_below if not all(map(is_blank, row))]
    if position is None or not rows or len(rows) > _LONGEST_LEGEND:
        return False
    marked = [row for row in rows if layout.finder.action_of(row[position])]
    words = {shown_text(row[position]).strip().upper() for row in marked}
    beside = [
        [cell for at, cell in enumerate(row) if at != position and not is_blank(cell)]
        for row in marked
    ]
    # In a row of changes, the first cell is mostly a key.
    is_prose = all(cells and all(map(is_name, cells)) for cells in beside)
    has_phrases = 2 * sum(" " in shown_text(cells[0]).strip() for cells in beside if cells)
    return len(words) == len(marked) and is_prose and has_phrases >= len(marked)


def _named_tabs(book: Book, options: Options) -> list[tuple[Tab, str | None]]:
    """The tabs that `--sheet` names, in tab order, each with the table that it gives, if any."""
    named = []
    for option in dict.fromkeys(options.sheet):
        tab, table = book.resolve_sheet_option(option)
        if tab is None and book.origin is not Origin.WORKBOOK:
            if options.table and not table:
                return []  # The file is its own one sheet, and there is no doubt where it goes.
            raise InputError(
                f"{book.source.name} has no sheets, so --sheet {option} does not fit it.",
                "Name its table with --table.",
            )
        if tab is None:
            names = ", ".join(tab.name or "" for tab in book.tabs if not tab.is_internal)
            name = option.rpartition("=")[0] or option
            raise InputError(
                f"{book.source.name} has no sheet {name}.", f"Its sheets are: {names}."
            )
        if (tab, table) not in named:
            named.append((tab, table))
    return sorted(named, key=lambda entry: book.tabs.index(entry[0]))


def _check_choice(book: Book, options: Options, chosen: list[Layout], needs_actions: bool) -> None:
    """Refuse a book with no sheet to use, or with several for the one `--table`."""
    name = book.source.name
    if not chosen and options.range:
        wanted = "action column" if needs_actions else "data"
        raise InputError(f"{name} has no {wanted} in --range {options.range}.")
    if not chosen and needs_actions:
        raise _no_action_column(name, options, others=False)
    if not chosen:
        raise InputError(f"{name} has no visible sheet with data.")
    if options.table and not options.sheet and len(chosen) > 1:
        names = ", ".join(layout.tab.name or "" for layout in chosen)
        raise InputError(
            f"{name} has several sheets that could be meant for {options.table}: {names}.",
            "Pick with --sheet NAME.",
        )


def _no_action_column(subject: str, options: Options, *, others: bool) -> InputError:
    names = options.action_column or f"{', '.join(ACTION_HEADERS[:-1])} or {ACTION_HEADERS[-1]}"
    hint = "Add one, name it with --action-column, or give every row one action with --action."
    if others:
        hint += " To leave the sheet out, name the others with --sheet."
    return InputError(f"{subject} has no action column (headed {names}).", hint)
