"""Makes a `Sheet` of a tab whose header has been found."""

from collections.abc import Sequence
from dataclasses import replace

from crudsync.errors import InputError
from crudsync.model.results import Action
from crudsync.model.sheets import (
    DATA_HEADER,
    FILE_HEADER,
    ROW_ID_PREFIX,
    STATUS_HEADER,
    Cell,
    Origin,
    Sheet,
    column_letters,
    is_blank,
)
from crudsync.options import Options
from crudsync.sources.formats.book import Area, Book
from crudsync.sources.layout import edges, other_tables
from crudsync.sources.layout.body import (
    Body,
    body_in,
    check_action_option,
    fail_repeated_headers,
    fail_wide_rows,
    fill_down,
    handle_hidden_rows,
    mark_merged,
    read_actions,
)
from crudsync.sources.layout.header import HeaderFinder, is_header_for, is_name, shown_text
from crudsync.sources.layout.mending import cell_options
from crudsync.sources.layout.ranges import WHOLE_TAB
from crudsync.sources.layout.start import Layout
from crudsync.sources.layout.swapped_dates import refuse_swapped, swap_back


def build_sheet(book: Book, layout: Layout, options: Options, notes: list[str]) -> Sheet:
    """Cuts out the data, and reads each row's action. Adds to `notes` what is passed over."""
    grid, position, names = layout.grid, layout.action_position, layout.names
    if grid.error:
        raise grid.error
    notes += grid.notes
    _check_rows_above_header(layout, notes)
    body = _find_body(book, layout, options, notes)
    fail_wide_rows(body, grid, len(names), layout.window)
    _mend_columns(body, layout, book.origin, options, notes)
    actions: Sequence[Action | None] = [options.action] * len(body.rows)
    action_header = None
    action_words: Sequence[Cell] = ()
    if position is not None:
        action_header = names[position]
        action_words = body.columns[position]
        if options.action:
            check_action_option(layout.label, action_header.strip(), action_words, layout.finder)
        else:
            actions = read_actions(body, position, layout.finder)
        del body.columns[position]
    if position is None or options.action:
        fail_repeated_headers(body, layout.header_cells)
    handle_hidden_rows(body, grid, None if position is None else actions, options.hidden)
    return Sheet(
        source=book.source,
        name=layout.tab.name,
        table=layout.table,
        origin=book.origin,
        header_row=layout.header.row + (not layout.is_headless),
        headers=[names[column] for column in body.columns],
        positions=list(body.columns),
        rows=body.rows,
        actions=actions,
        cells=list(body.columns.values()),
        action_header=action_header,
        action_position=position,
        action_words=action_words,
        separator=grid.separator,
        above=_texts_above(layout),
        problems=body.problems,
        left_out=body.left_out,
        read_with=cell_options(options),
    )


def _find_body(book: Book, layout: Layout, options: Options, notes: list[str]) -> Body:
    """The rows that are data."""
    grid, label, top = layout.grid, layout.label, layout.header.row
    window = layout.window._replace(top=top + (not layout.is_headless))
    if len(grid.columns) < len(layout.names):  # --headers names columns that are empty throughout.
        grid.put_all([(top, len(layout.names) - 1, None)])
    body = body_in(grid, window, top, layout.names)
    body.any_masked = bool(options.mask)
    # With --fill-down, a footer would take the action of the row above.
    if not options.action and layout.action_position not in _filled_down(body, options):
        body.action_position, body.action_of = layout.action_position, layout.finder.action_of
    if layout.is_own:
        notes += edges.skip_last(body, _unmarked_at_end(body, options.skip_last or 0), label)
        if options.skip_last is None and _unmarked_at_end(body, 1):
            edges.refuse_footer(body, label)
        _require_within_range(body, layout, options)
        return body
    if layout.window != WHOLE_TAB and body.columns:
        last = body.rows[-1] - 1 if body.rows else top
        area = Area(top, min(body.columns), last, max(body.columns))
        notes.append(f"Only {area} of {label} was read, as --range says.")
    if edges.skips_only_printed_lines(body, options.skip_last or 0):
        options = replace(options, skip_last=None)  # It says nothing about the row above those.
    # A person who counts the last rows counts all that they see, so this comes first.
    notes += edges.skip_last(body, options.skip_last or 0, label)
    if book.origin is Origin.TYPED:
        return body
    notes += edges.pass_over_printed_lines(body, label)
    if not layout.is_headless:
        notes += edges.pass_over_rule(body, label, options.null_words)
    for table in book.named_areas(layout.tab):
        is_here = table.area.top == top and table.area.left in body.columns
        if table.is_table and is_here:
            notes += edges.pass_over_totals(body, table, label)
    _refuse_doubts(body, layout, options)
    return body


def _refuse_doubts(body: Body, layout: Layout, options: Options) -> None:
    """Each doubt is raised unless an option has settled it."""
    label, finder, selection = layout.label, layout.finder, layout.selection
    creating = options.create and not layout.has_table
    if selection.window.right is None and not layout.is_headless:
        other_tables.refuse_table_beside(body, finder, label, creating=creating)
    if creating and layout.action_position is None and not (options.range or options.headers):
        other_tables.refuse_doubtful_header(body, layout.header_cells, label)
    if options.skip_last == 0:
        return
    if not selection.ends_at_last_row:
        other_tables.refuse_table_below(body, finder, label)
    wanted = {at for at, name in body.names.items() if not finder.is_left_out(name)}
    edges.refuse_sums(
        body, {row: at for row, at in layout.grid.sums.items() if at in wanted}, label
    )
    if options.skip_last is None and not selection.ends_at_last_row:
        edges.refuse_footer(body, label)


def _require_within_range(body: Body, layout: Layout, options: Options) -> None:
    """A file that crudsync wrote is read whole, so --range must not seem to leave rows out."""
    window = layout.selection.window
    if not body.rows:
        return
    is_below = False
    if window.bottom is not None:
        # A report makes room for the names of --headers.
        is_below = body.rows[-1] - 1 > window.bottom + bool(options.headers and not window.top)
    if is_below or body.rows[0] - 1 < window.top:
        raise InputError(
            f"{layout.label} was written by crudsync, and so is read whole, but it has rows outside"
            f" --range {options.range}.",
            "Leave out --range. Delete any rows that are not to be applied.",
        )


def _unmarked_at_end(body: Body, most: int) -> int:
    """How many of the last rows were typed under those that crudsync wrote, up to `most`.

    The footer that --skip-last was given for did not come along into a report or a merged file.
    """
    marks = [
        body.columns[position]
        for position, name in body.names.items()
        if name in (STATUS_HEADER, FILE_HEADER, DATA_HEADER) or name.startswith(ROW_ID_PREFIX)
    ]
    count = 0
    while count < min(most, len(body.rows)) and marks:
        index = -1 - count
        if body.has_own_action(index) or not all(is_blank(cells[index]) for cells in marks):
            break
        count += 1
    return count


def _filled_down(body: Body, options: Options) -> list[int]:
    """The positions of the columns that --fill-down names."""
    return [
        position
        for position, header in body.names.items()
        if any(is_header_for(header, name, options) for name in options.fill_down)
    ]


def _mend_columns(
    body: Body, layout: Layout, origin: Origin, options: Options, notes: list[str]
) -> None:
    """Deals with merged cells and swapped dates, so that a report or a merge has neither."""
    label = layout.label
    filled_down = _filled_down(body, options)
    if layout.is_export and (filled_down or options.dates == "swapped"):
        raise InputError(
            f"{label} was exported by crudsync, so --fill-down and --dates swapped would change"
            " cells that nobody edited.",
            "Leave the option out.",
        )
    mark_merged(body, layout.grid, filled_down)
    fill_down(body, filled_down, layout.grid)
    wanted = [at for at, name in body.names.items() if not layout.finder.is_left_out(name)]
    if origin is Origin.WORKBOOK and not layout.is_export:
        if options.dates == "swapped":
            notes += swap_back(body, wanted, label)
        elif not options.dates and not layout.is_own:
            refuse_swapped(body, wanted, label)


def _check_rows_above_header(layout: Layout, notes: list[str]) -> None:
    """Refuse a sheet that seems to have data above its header, as those rows are dropped."""
    label, number = layout.label, layout.header.row + 1
    above = [row for row in layout.rows_above if not all(map(is_blank, row))]
    if layout.action_position is not None:
        for row in above:
            has_action = layout.finder.action_of(row[layout.action_position])
            if has_action and not _is_legend(row, layout.finder):
                raise InputError(
                    f"{label} has rows with an action above its header, which is row {number}.",
                    "Move the header back to the top.",
                )
    elif above:
        header = [cell for cell in layout.header_cells if not is_blank(cell)]
        if not layout.header.known_names and not all(map(is_name, header)):
            raise InputError(
                f"It is not clear which row of {label} is the header.",
                "Say where it starts with --range, or name the columns with --headers.",
            )
        notes.append(f"The header of {label} is row {number}. The rows above it were passed over.")


def _texts_above(layout: Layout) -> dict[int, dict[str, str]]:
    first = layout.header.row + 1 - len(layout.rows_above)
    return {
        number: {column_letters(at): shown_text(cell) for at, cell in enumerate(row) if cell}
        for number, row in enumerate(layout.rows_above, first)
    }


def _is_legend(row: Sequence[Cell], finder: HeaderFinder) -> bool:
    """Whether a row holds only action words and phrases, like "ADD | adds a row"."""
    others = [cell for cell in row if not (is_blank(cell) or finder.action_of(cell))]
    return all(is_name(cell) and " " in shown_text(cell).strip() for cell in others)
