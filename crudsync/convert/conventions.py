"""How a sheet writes its dates and numbers: as the options say, or as its own cells prove."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from crudsync.convert.cells import UnfitError, quoted
from crudsync.convert.date_text import SHORT_YEARS, WrittenDate, parse_by_pattern, parse_date
from crudsync.convert.number_text import OTHER_MARK, readings
from crudsync.model.masking import MASK
from crudsync.model.sheets import Cell, Origin, PaddedNumber, Sheet
from crudsync.model.values import NUMBER_KINDS, Kind, ValueType
from crudsync.options import DATE_WORDS, Options

_DATE_KINDS = (Kind.DATE, Kind.TIMESTAMP)
_ORDERS = {"dmy": "day first", "mdy": "month first"}
_MARKS = {".": "point", ",": "comma"}
_SHAPE = str.maketrans("23456789", "11111111")
_LONGEST_PROOF = 80
_DATE_IN_DIGITS = re.compile(r"[-/.]\s*[0-9][0-9]?[-/.]\s*[0-9]{4}")
_TWO_POINTS = re.compile(r"\.[0-9]{3}\.")


@dataclass(frozen=True)
class Conventions:
    """What it takes to read a sheet's cells. The sheet is searched only for a cell in doubt."""

    origin: Origin = Origin.TYPED
    dates: str | None = None
    """The order of day and month, "dmy" or "mdy", if an option gives it."""
    date_pattern: str | None = None
    decimal: str | None = None
    round: bool = False
    null_words: Collection[str] = ("NULL",)
    semicolons: bool = False
    """Such files come from places that write decimal commas."""
    sheets: Sequence[Sheet] = field(default=(), repr=False)
    types: Sequence[ValueType | None] | None = field(default=None, repr=False)
    """Only cells on their way into a date or number column are evidence. None lets all be."""
    masked: Set[int] = frozenset()
    """The columns of the sheet whose cells no message may quote."""
    _notes: dict[str, None] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def notes(self) -> Sequence[str]:
        """What has been inferred from the sheet so far, for the summary."""
        return list(self._notes)

    @cached_property
    def null_numbers(self) -> set[float]:
        """The null words as numbers, which is what -999 becomes when typed into a workbook."""
        return {float(word) for word in self.null_words if re.fullmatch(r"-?[1-9][0-9]*|0", word)}

    def is_null(self, cell: Cell) -> bool:
        """Whether a cell holds a null word."""
        if type(cell) in (int, float):
            return cell in self.null_numbers
        return isinstance(cell, str) and cell in self.null_words

    def patterned_date(self, cell: Cell) -> WrittenDate | None:
        """The date in a cell that has the shape of the pattern which --dates gives, if any."""
        pattern = self.date_pattern
        if not pattern:
            return None
        if isinstance(cell, PaddedNumber):
            cell = cell.shown
        elif isinstance(cell, int | float) and not isinstance(cell, bool) and cell % 1 == 0:
            cell = f"{cell:.0f}" if isinstance(cell, float) else str(cell)
            if len(cell) == len(pattern) - 1:
                cell = f"0{cell}"  # As a number, 030427 has lost its zero.
        written = parse_by_pattern(cell, pattern) if isinstance(cell, str) else None
        if written and "yyyy" not in pattern:
            first, last = SHORT_YEARS[0], SHORT_YEARS[-1]
            self._notes[f"Two-digit years were read as {first} to {last}."] = None
        return written

    def date_order(self) -> str:
        """How to read 03/04/2027: "dmy" or "mdy"."""
        if self.dates:
            return self.dates
        if len(self._order_proofs) != 1:
            reason = "could be day first or month first"
            if self._order_proofs:
                reason += f", as the sheet has {' and '.join(self._order_proofs.values())}"
            raise UnfitError(reason, "Say which with --dates dmy or --dates mdy.")
        [(order, proof)] = self._order_proofs.items()
        self._notes[f"Dates were read {_ORDERS[order]} ({order}), as {proof} proves."] = None
        return order

    def is_decimal(self, mark: str) -> bool:
        """Whether the mark in 1,250 or 1.250 is a decimal mark, rather than a thousands mark."""
        if self.decimal:
            return self.decimal == _MARKS[mark]
        if mark == "." and not self.semicolons and self._has_only_single_points:
            return True
        proofs, other = self._mark_proofs, OTHER_MARK[mark]
        as_decimal = proofs.get((mark, "decimal")) or proofs.get((other, "thousands"))
        as_thousands = proofs.get((mark, "thousands"))
        disputed = as_thousands or (other, "decimal") in proofs
        if mark == "." and not self.semicolons and not disputed:
            return True
        if as_decimal and not disputed:
            role, proof = "decimal", as_decimal
        elif as_thousands and not as_decimal:
            role, proof = "thousands", as_thousands
        else:
            raise UnfitError(
                f"is in doubt: its {_MARKS[mark]} could be a decimal mark or a thousands mark",
                "Name the decimal mark with --decimal point or --decimal comma.",
            )
        self._notes[f"The {_MARKS[mark]} was read as a {role} mark, as {proof} proves."] = None
        return role == "decimal"

    @cached_property
    def _has_only_single_points(self) -> bool:
        """Whether no number has a comma or two points, which spares the search for proofs."""
        joined = "\n".join("\n".join(texts) for _, _, texts in self._columns(NUMBER_KINDS))
        return "," not in joined and not _TWO_POINTS.search(joined)

    @cached_property
    def _order_proofs(self) -> dict[str, str]:
        """The first cell to prove each order of day and month."""
        proofs: dict[str, str] = {}
        for sheet, column, texts in self._columns(_DATE_KINDS):
            for text in _dates_in_digits(texts):
                orders = _date_orders(text)
                if len(orders) == 1 and orders[0] and orders[0] not in proofs:
                    proofs[orders[0]] = _cited(sheet, column, text, column in self.masked)
        return proofs

    @cached_property
    def _mark_proofs(self) -> dict[tuple[str, str], str]:
        """The first cell to prove each (mark, role)."""
        proofs: dict[tuple[str, str], str] = {}
        for sheet, column, texts in self._columns(NUMBER_KINDS):
            for text in _one_of_each_shape(texts):
                found = readings(text)
                if len(found) != 1:
                    continue
                marks = {"decimal": found[0].decimal, "thousands": found[0].thousands}
                for role, mark in marks.items():
                    if mark and (mark, role) not in proofs:
                        proofs[mark, role] = _cited(sheet, column, text, column in self.masked)
        return proofs

    def _columns(self, kinds: Sequence[Kind]) -> Iterator[tuple[Sheet, int, list[str]]]:
        """The texts of each column that may be of these kinds."""
        for sheet in self.sheets:
            for column, cells in enumerate(sheet.cells):
                if self.types is not None:
                    target = self.types[column]
                    if target is None or target.kind not in kinds:
                        continue
                yield sheet, column, _texts_in(cells, self.null_words)


def conventions_of(
    sheet: Sheet, types: Sequence[ValueType | None] | None, options: Options
) -> Conventions:
    """The conventions to read a sheet by.

    `types[i]` is the target of `sheet.cells[i]`, or None for a column that is left out.
    """
    return Conventions(
        origin=sheet.origin,
        dates=_date_order(options.dates),
        date_pattern=None if options.dates in DATE_WORDS else options.dates,
        decimal=options.decimal,
        round=options.round,
        null_words=options.null_words,
        semicolons=sheet.separator == ";",
        sheets=[sheet],
        types=types,
    )


def _date_order(dates: str | None) -> str | None:
    """The order that --dates gives to the likes of 03/04/2027."""
    if not dates or dates == "swapped" or dates.startswith("y"):
        return None
    return "dmy" if dates.index("d") < dates.index("m") else "mdy"


def clash(sheets: Sequence[Sheet], options: Options) -> str | None:
    """Why some text cell would be read differently if these sheets were stacked into one."""
    order = _date_order(options.dates)
    stacked = Conventions(dates=order, decimal=options.decimal, sheets=sheets)
    for sheet in sheets:
        alone = conventions_of(sheet, None, options)
        for question, cell in _ambiguous_cells(sheet, options.null_words).items():
            if _answer(question, alone) != _answer(question, stacked):
                subject = "date order" if question == "date" else "decimal mark"
                return (
                    f"In {sheet.label}, {cell} would be read differently after merging, "
                    f"as its {subject} depends on the file that it is in."
                )
    return None


def _ambiguous_cells(sheet: Sheet, null_words: Collection[str]) -> dict[str, str]:
    """A cell for each question that the sheet raises: "date", "." or ","."""
    found: dict[str, str] = {}
    for column, cells in enumerate(sheet.cells):
        texts = _texts_in(cells, null_words)
        for text in _one_of_each_shape(texts):
            if len(readings(text)) == 2:
                mark = "." if "." in text else ","
                found.setdefault(mark, _cited(sheet, column, text))
        for text in _dates_in_digits(texts):
            if "date" not in found and len(_date_orders(text)) == 2:
                found["date"] = _cited(sheet, column, text)
    return found


def _answer(question: str, conventions: Conventions) -> str | bool | None:
    """How these conventions answer a question from `_ambiguous_cells`. None if they cannot."""
    with suppress(UnfitError):
        if question == "date":
            return conventions.date_order()
        return conventions.is_decimal(question)
    return None


def _texts_in(cells: Sequence[Cell], null_words: Collection[str]) -> list[str]:
    return [cell for cell in cells if type(cell) is str and cell not in null_words]


def _date_orders(text: str) -> list[str]:
    with suppress(UnfitError):
        written = parse_date(text)
        if written:
            return list(written.readings)
    return []


def _dates_in_digits(texts: Sequence[str]) -> list[str]:
    return list(filter(_DATE_IN_DIGITS.search, dict.fromkeys(texts)))


def _one_of_each_shape(texts: Sequence[str]) -> list[str]:
    """The first text of each pattern of digits and marks, as 12,5 and 34,6 prove the same."""
    marked = [text for text in texts if ("." in text or "," in text) and "\n" not in text]
    shapes = "\n".join(marked).translate(_SHAPE).split("\n")
    firsts = dict(zip(reversed(shapes), reversed(marked)))  # Reversed, so that the first wins.
    return [firsts[shape] for shape in dict.fromkeys(shapes) if 0 < len(shape) <= _LONGEST_PROOF]


def _cited(sheet: Sheet, column: int, text: str, masked: bool = False) -> str:
    """A cell and its address, for a message."""
    address = sheet.address(sheet.cells[column].index(text), column)
    return f"{MASK if masked else quoted(text)} in {address}"
