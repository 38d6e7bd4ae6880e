"""Where the data ends. What has one meaning is passed over, and what is in doubt is refused.

Only the last few rows are looked at closely, against a sample of those above. So the cost does not
grow with the file, and a customer called Total in the middle of it is never in question.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from crudsync.convert.number_text import readings
from crudsync.errors import InputError
from crudsync.model.sheets import Cell, column_letters
from crudsync.sources.formats.book import NamedArea
from crudsync.sources.layout.body import SAMPLE_ROWS, Body
from crudsync.sources.layout.header import is_name, shown_text
from crudsync.wording import counted

_LONGEST_FOOTER = 10

_PRINTED_AFTER_ROWS = re.compile(
    r"\(\d+ (?:rows?|row\(s\))(?: affected)?\)"  # psql, sqlcmd
    r"|\d+ rows? (?:selected\.|in set \(.*\))"  # SQL*Plus, mysql
    r"|completion time: \d{4}-\d\d-\d\dt[-+:.\d]+",  # SSMS
    re.IGNORECASE,
)
_DASHES = re.compile(r"[+|]*[-=][-=+| ]*")
_TOTAL = re.compile(
    r"\W*(?:(?:grand|sub|overall|report)[- ]?)?"
    r"(?:totals?|sum|totale|totaal|totalt|summe|gesamt(?:summe|ergebnis)?|zwischensumme|insgesamt"
    r"|total g[ée]n[ée]ral|total geral|sous-total|somme|suma|soma|summa|eindtotaal|razem|celkem"
    r"|yhteensä|toplam|итого|合計|合计|总计|総計)\b\W*(?P<more>.*)",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|avg|mean|median|count|min(?:imum)?|max(?:imum)?)\W*", re.I)
_TRAILER = re.compile(
    r"\W*(?:trailer|trl|trlr|footer|eof|end of (?:file|report|data|list)"
    r"|(?:record|row|line) ?count|number of (?:records|rows|lines))(?:\W+\d*)?"
    r"|\d+ (?:records?|rows?)\W*|(?:records|rows|count) ?[:=] ?\d+",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"[*#©†]+ |(?:notes?|sources?|nb|n\.b\.|quelle|stand|hinweis) ?:|page \d+ of \d+"
    r"|(?:generated|printed|exported|created|prepared|checked|approved|report run|run)"
    r" (?:on|at|by)\b"
    r"|\W*(?:confidential|end)\W*$|[-=_*~`#]{3,}$",
    re.IGNORECASE,
)


def pass_over_rule(body: Body, label: str, null_words: Collection[str]) -> list[str]:
    """Drops the line of dashes that a database's client prints under the header. Returns notes."""
    if not body.rows:
        return []
    texts = [shown_text(cell).strip() for cell in body.filled(0).values()]
    if not all(_DASHES.fullmatch(text) and text not in null_words for text in texts):
        return []
    longest = max(map(len, texts), default=0)
    spans_the_header = len(texts) == len(body.columns) and longest > 1
    if not spans_the_header and not (len(texts) == 1 and longest > 2 and body.is_short(0)):
        return []
    note = f"Passed over row {body.rows[0]} of {label}, a line of dashes."
    body.keep(slice(1, None))
    return [note]


def skip_last(body: Body, count: int, label: str) -> list[str]:
    """Drops the rows that --skip-last counts. Empty rows are not among them."""
    if not count:
        return []
    if count > len(body.rows):
        raise InputError(
            f"{label} has {counted(len(body.rows), 'row')} under its header,"
            f" and --skip-last is {count}.",
            "The file may be cut short.",
        )
    first, last = body.rows[-count], body.rows[-1]
    rows = f"row {last}" if count == 1 else f"rows {first} to {last}"
    note = f"Passed over {rows} of {label}, as --skip-last says."
    body.cut(count)
    return [note]


def pass_over_printed_lines(body: Body, label: str) -> list[str]:
    """Drops the likes of "(2 rows affected)" from the end."""
    notes: list[str] = []
    while body.rows:
        if not _is_printed_line(body, -1):
            break
        notes.insert(0, f"Passed over row {body.rows[-1]} of {label}: {_begins(body, -1)}.")
        body.cut(1)
    return notes


def skips_only_printed_lines(body: Body, count: int) -> bool:
    """Whether --skip-last would drop nothing but what is passed over anyway."""
    last = range(len(body.rows))[-count:]
    return count > 0 and all(_is_printed_line(body, index) for index in last)


def _is_printed_line(body: Body, index: int) -> bool:
    texts = [shown_text(cell).strip() for cell in body.filled(index).values()]
    return len(texts) == 1 and bool(_PRINTED_AFTER_ROWS.fullmatch(texts[0]))


def pass_over_totals(body: Body, table: NamedArea, label: str) -> list[str]:
    """Drops the totals row of the Excel table whose header the sheet has."""
    totals = table.area.bottom + 2 - table.totals_rows
    index = bisect_left(body.rows, totals)
    if not table.totals_rows or index == len(body.rows):
        return []
    below = bisect_left(body.rows, table.area.bottom + 2)
    if below < len(body.rows):
        raise InputError(
            f"Row {body.rows[below]} of {label} is under the totals of the table {table.name}.",
            f"--range {table.name} reads only the table. If the row is data, move it into that.",
        )
    body.cut(below - index)
    return [f"Passed over row {totals} of {label}, the totals of the table {table.name}."]


def refuse_sums(body: Body, sums: Mapping[int, int], label: str) -> None:
    """Refuses a row that would run, and in which a formula adds up the rows above."""
    for row, position in sorted(sums.items()):
        index = bisect_left(body.rows, row + 1)
        is_in_body = 0 < index < len(body.rows) and body.rows[index] == row + 1
        if not is_in_body or position not in body.columns or body.does_nothing(index):
            continue
        cause = f"the formula in {column_letters(position)}{row + 1} adds up the rows above"
        raise _in_doubt(body, index, label, f"a total: {cause}")


def refuse_footer(body: Body, label: str) -> None:
    """Refuses a total, a trailer record or a remark at the end."""
    count = len(body.rows)
    # A total may have a few lines under it: after an empty row, or such as the tax on it.
    ends = [
        index
        for index in range(max(0, count - _LONGEST_FOOTER), count)
        if index == count - 1 or body.follows_gap(index + 1) or _Row(body, index).is_sure_total()
    ]
    for end in ends:
        footer = None
        for index in range(end, max(-1, end - _LONGEST_FOOTER), -1):
            # An action of its own says that the row is meant. With none, it does no harm.
            if body.has_own_action(index) or body.does_nothing(index):
                break
            kind = _Row(body, index).looks_like(at_end=end == count - 1)
            if not kind:
                break
            footer = index, kind
        if footer and not any(map(body.has_own_action, range(end, count))):
            index, kind = footer
            raise _in_doubt(body, index, label, f"{kind}: {_begins(body, index)}")


def _in_doubt(body: Body, index: int, label: str, what: str) -> InputError:
    count = len(body.rows) - index + body.cut_from_end
    if index == len(body.rows) - 1:
        way_on = f"--skip-last {count} leaves it out."
    elif count <= _LONGEST_FOOTER:
        way_on = f"If the data ends above it, use --skip-last {count}. If not, delete the row."
    else:
        way_on = "Delete the row, or end --range above it."
    return InputError(
        f"Row {body.rows[index]} of {label} looks like {what}.",
        f"{way_on} --skip-last 0 says that it is data.",
    )


def _begins(body: Body, index: int) -> str:
    """A row's first cell, for a message."""
    position, cell = next(iter(body.filled(index).items()))
    return body.quoted(position, shown_text(cell).strip())


@dataclass
class _Row:
    """A row near the end, to compare with those above it."""

    body: Body
    index: int

    def __post_init__(self) -> None:
        self.cells = self.body.filled(self.index)
        self.first, first_cell = next(iter(self.cells.items()), (0, None))
        self.label = shown_text(first_cell).strip()
        self.others = list(self.cells.values())[1:]

    @cached_property
    def above(self) -> list[dict[int, Cell]]:
        """The first rows of the sheet, which stand for all of those above."""
        return [self.body.filled(index) for index in range(min(self.index, SAMPLE_ROWS))]

    def looks_like(self, *, at_end: bool) -> str | None:
        """What it is in words, if it does not look like data."""
        if not self.cells:
            return None
        if not self.index:  # The footer of a file that has no data.
            is_nil = bool(self.others) and all(_number(cell) == 0 for cell in self.others)
            is_footer = _TOTAL.fullmatch(self.label) or _TRAILER.fullmatch(self.label)
            return "a total" if is_nil and is_footer else None
        if all(_DASHES.fullmatch(shown_text(cell)) for cell in self.cells.values()):
            return "a line of dashes" if len(self.label) > 2 else None
        if self._is_total():
            return "a total"
        if self._is_trailer():
            return "a trailer record"
        return "a remark" if at_end and self._is_remark() else None

    def is_sure_total(self) -> bool:
        """Whether it has all the signs of a total: the word, blank cells, and the sum."""
        is_named = bool(self.index and _TOTAL.fullmatch(self.label))
        return is_named and self._is_sparse() and self._adds_up()

    def _is_total(self) -> bool:
        if _STATISTIC.fullmatch(self.label) and self.others:
            is_uneven = self._is_sparse() or self.body.follows_gap(self.index)
            return is_uneven and all(map(_is_number, self.others))
        named = _TOTAL.fullmatch(self.label)
        if not named:
            if self.first == min(self.body.columns):
                return False
            lacks_label = all(min(row, default=0) < self.first for row in self.above)
            return lacks_label and all(map(_is_number, self.others)) and self._adds_up()
        if not all(map(_is_number, self.others)):
            is_no_name = not named["more"] and not self.label.isalpha()  # Total:, Grand total
            return is_no_name or self._adds_up(unless_counting=not self._is_sparse())
        if named["more"]:  # It may be Total Energies.
            return self._is_sparse() or self._adds_up() or self.body.follows_gap(self.index)
        return len(self.body.columns) > 1 or self.body.follows_gap(self.index)

    def _is_trailer(self) -> bool:
        if _TRAILER.fullmatch(self.label):
            is_uneven = self._is_sparse() or self.body.follows_gap(self.index)
            # A shop may well sell a Trailer.
            is_shouted = self.label.isupper() and not any(map(is_name, self.others))
            return is_uneven or is_shouted or self._counts_rows()
        # In a feed, each record starts with its type.
        if self.label not in ("T", "Z"):
            return False
        types_above = {row.get(self.first) for row in self.above}
        is_feed = types_above in ({"D"}, {"DTL"}, {"DETAIL"})
        return (is_feed or self._is_sparse()) and self._counts_rows()

    def _is_remark(self) -> bool:
        if not is_name(self.cells[self.first]):
            return False
        is_set_off = self.body.follows_gap(self.index)
        if self.others:
            is_caption = self.label.endswith(":") or bool(_REMARK.match(self.label))
            return is_caption and len(self.others) == 1 and (is_set_off or self._is_sparse())
        above = list(self.above)
        while len(above) > 1 and len(above[-1]) == 1 and len(above[0]) > 1:
            above.pop()  # More lines of the same remark.
        column = [shown_text(row.get(self.first)).strip() for row in above]
        is_prose = len(self.label.split()) > 2 and not any(" " in text for text in column)
        if any(len(row) == 1 for row in above):
            return is_set_off and (is_prose or bool(_REMARK.match(self.label)))
        if _REMARK.match(self.label) or is_prose:
            return True
        signs = [" " in self.label, is_set_off, self.body.is_short(self.index)]
        return sum(signs) > 1

    def _is_sparse(self) -> bool:
        """Whether it is blank in a column that every row above fills."""
        return bool(set.intersection(*map(set, self.above)) - self.cells.keys())

    def _counts_rows(self) -> bool:
        """Whether it holds the number of rows, with or without the header and itself."""
        return any(_number(cell) in range(self.index, self.index + 3) for cell in self.others)

    def _adds_up(self, *, unless_counting: bool = False) -> bool:
        """Whether one of its numbers is the sum of several above it. Ids 1, 2, 3 are by chance."""
        for position, cell in self.cells.items():
            total = _number(cell)
            if unless_counting and total == self.index + 1:
                continue
            if total and _is_sum(total, self.body.columns[position][: self.index]):
                return True
        return False


def _is_sum(total: float, cells: Sequence[Cell]) -> bool:
    sample = [number for number in map(_number, cells[:SAMPLE_ROWS]) if number]
    if len(sample) < 2 or (min(sample) > 0 and sum(sample) > total + 0.01):
        return False  # Spares reading the whole column.
    return math.isclose(total, math.fsum(filter(None, map(_number, cells))), abs_tol=0.005)


def _is_number(cell: Cell) -> bool:
    text = shown_text(cell).strip()
    return _number(cell) is not None or text == "-" or bool(readings(text.removesuffix("%")))


def _number(cell: Cell) -> float | None:
    found = readings(shown_text(cell))
    if not found or found[0].number.adjusted() > 100:
        return None
    return float(found[0].number)
