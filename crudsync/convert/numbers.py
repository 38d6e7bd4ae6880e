"""Converters for integers, decimals, floats and booleans."""

import math
from array import array
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_HALF_UP, Context, Decimal

from crudsync.convert.cells import UnfitError, out_of_range
from crudsync.convert.conventions import Conventions
from crudsync.convert.number_text import readings, refuse_shortened
from crudsync.model.sheets import EXCEL_DIGITS, Cell, Origin, PaddedNumber
from crudsync.model.values import Kind, Value, ValueType

INT64 = range(-(2**63), 2**63)
_EXCEL_BOOLEANS = {
    "German": ("wahr", "falsch"),
    "French": ("vrai", "faux"),
    "Spanish": ("verdadero", "falso"),
    "Portuguese": ("verdadeiro", "falso"),
    "Italian": ("vero", "falso"),
    "Dutch": ("waar", "onwaar"),
    "Swedish": ("sant", "falskt"),
    "Danish": ("sand", "falsk"),
    "Norwegian": ("sann", "usann"),
    "Finnish": ("tosi", "epätosi"),
    "Polish": ("prawda", "fałsz"),
    "Czech": ("pravda", "nepravda"),
    "Hungarian": ("igaz", "hamis"),
    "Russian": ("истина", "ложь"),
    "Turkish": ("doğru", "yanl\u0131ş"),
    "Turkish, from capitals": ("doğru", "yanliş"),
}
BOOLEANS = {
    **{true: True for true, _ in _EXCEL_BOOLEANS.values()},
    **{false: False for _, false in _EXCEL_BOOLEANS.values()},
    **dict.fromkeys(("true", "yes", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0"), False),
}

_EXACT = Context(prec=MAX_PREC, rounding=ROUND_HALF_UP, Emin=MIN_EMIN, Emax=MAX_EMAX)
_MOST_DIGITS = 4000  # Python prints no int of over 4,300 digits.
_SMALLEST_NORMAL_SINGLE = 2.0**-126
_NOT_FINITE = {
    sign + word: Decimal(sign + word) for sign in ("", "+", "-") for word in ("inf", "infinity")
} | {"nan": Decimal("NaN")}


def to_integer(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for an integer column."""
    return int(_fitted(exact_number(cell, conventions), 0, target, conventions))


def to_decimal(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a decimal column, as text that is padded to the column's scale."""
    number = exact_number(cell, conventions)
    special = _special_name(number, target)
    if special:
        return special
    number = _fitted(number, target.scale, target, conventions)
    if target.as_double and not _survives_as_double(number):
        raise UnfitError(
            f"has more digits than this database keeps in {target.name}",
            "A text column would hold them all.",
        )
    return format(number, "f")


def to_float(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a floating-point column."""
    number = number_of(cell, conventions)
    special = _special_name(number, target)
    if special:
        return special
    number = _fitted(number, target.scale, target, conventions)
    value = float(number)
    if target.precision == 24:
        value = single(value)
    if math.isinf(value) or (number and not value):
        raise out_of_range(target)
    if target.scale is not None and Decimal(repr(value)) != number and not conventions.round:
        raise UnfitError(f"has more digits than {target.name} keeps", "Use --round to round it.")
    return value


def to_boolean(cell: Cell, target: ValueType, conventions: Conventions) -> Value:
    """Convert a cell for a boolean column: TRUE, yes, 1 and their opposites."""
    if isinstance(cell, str):
        value = BOOLEANS.get(cell.strip().lower())
        if value is not None:
            return value
    elif isinstance(cell, bool):
        return cell
    elif isinstance(cell, int | float | Decimal | PaddedNumber):
        number = number_of(cell, conventions)
        if number.is_finite() and number in (0, 1):
            return bool(number)
    raise UnfitError("is neither true nor false", "Write TRUE or FALSE, yes or no, or 1 or 0.")


def single(number: float) -> float:
    """The shortest decimal that is the same 32-bit float: 0.15000000596 gives 0.15."""
    stored = array("f", [number])[0]
    # 32 bits hold 6 to 9 digits, but fewer in the very smallest numbers.
    fewest = 1 if abs(stored) < _SMALLEST_NORMAL_SINGLE else 6
    for digits in range(fewest, 10):
        short = float(f"{stored:.{digits}g}")
        if array("f", [short])[0] == stored:
            return short
    return stored


def number_of(cell: Cell, conventions: Conventions) -> Decimal:
    """The number that the cell's author saw."""
    if isinstance(cell, PaddedNumber):
        cell = cell.number
    if isinstance(cell, str):
        return _parse_number(cell, conventions)
    if isinstance(cell, bool):
        raise UnfitError("is not a number", "Write 1 or 0.")
    if isinstance(cell, float):
        if conventions.origin is Origin.WORKBOOK:
            return Decimal(f"{cell:.{EXCEL_DIGITS}g}")
        return Decimal(repr(cell))
    if isinstance(cell, int | Decimal):
        return Decimal(cell)
    if isinstance(cell, bytes):
        raise UnfitError("is binary data, not a number")
    raise UnfitError("is a date or time, not a number", "Format the cell as a number.")


def exact_number(cell: Cell, conventions: Conventions) -> Decimal:
    """The cell's number, for a column where every digit counts. Lost digits are an error."""
    if isinstance(cell, str) and conventions.origin is Origin.TEXT:
        refuse_shortened(cell)
    number = number_of(cell, conventions)
    if not number.is_finite() or not number or isinstance(cell, str | Decimal):
        return number
    if conventions.origin is Origin.WORKBOOK and number.adjusted() >= EXCEL_DIGITS:
        raise UnfitError(
            "has 16 or more digits, and a workbook's numbers keep only 15",
            "Format the cell as Text and enter the digits again.",
        )
    if isinstance(cell, float) and abs(cell) >= 2**53:
        raise UnfitError(
            "is a floating-point number too large to have kept its last digits",
            "Write that column as integers, decimals or text.",
        )
    return number


def trimmed(number: Decimal) -> Decimal:
    """The number without trailing zeros, or a sign on zero."""
    if not number.is_finite():
        return number
    if not number:
        return Decimal(0)
    if abs(number.adjusted()) > _MOST_DIGITS:
        raise UnfitError("has too many digits")
    return _EXACT.normalize(number)


def _parse_number(text: str, conventions: Conventions) -> Decimal:
    found = readings(text)
    if len(found) == 1:
        return found[0].number
    if found:
        mark = "." if "." in text else ","
        decimal = conventions.is_decimal(mark)
        return next(reading.number for reading in found if bool(reading.decimal) == decimal)
    special = _NOT_FINITE.get(text.strip().lower())
    if special is not None:
        return special
    if "%" in text:
        raise UnfitError(
            "is a percentage, and the column could hold 15% as 15 or as 0.15",
            "Write the number without the percent sign.",
        )
    if text.strip() in ("-", "\u2013", "\u2014"):
        raise UnfitError(
            "is not a number, and could mean 0 or nothing",
            f'Use --value "COLUMN:{text}=0" for 0, or --null-word "{text}" for NULL.',
        )
    if text.strip().lower() in ("n/a", "na", "null", "none", "\\n"):
        raise UnfitError("is not a number", f'--null-word "{text}" reads it as NULL.')
    raise UnfitError("is not a number")


def _fitted(
    number: Decimal, scale: int | None, target: ValueType, conventions: Conventions
) -> Decimal:
    """The number at this scale. It must be in the column's range, and not lose digits unasked."""
    if not number.is_finite():
        raise UnfitError(f"is not a number that {target.name} can hold")
    number = trimmed(number)
    if scale is not None:
        rounded = _EXACT.quantize(number, Decimal(1).scaleb(-scale))
        if rounded != number and not conventions.round and not _is_noise(number, rounded):
            reason = f"has more decimals than the {scale} that {target.name} holds"
            if not scale:
                reason = "is not a whole number"
            raise UnfitError(reason, "Use --round to round it.")
        number = rounded or rounded.copy_abs()  # A zero has no sign.
    digits = whole_digits(target)
    if (
        (digits is not None and number and number.adjusted() >= digits)
        or (target.minimum is not None and number < Decimal(target.minimum))
        or (target.maximum is not None and number > Decimal(target.maximum))
    ):
        raise out_of_range(target)
    return number


def whole_digits(target: ValueType) -> int | None:
    """How many digits a decimal column has before the point."""
    if target.kind is not Kind.DECIMAL or target.precision is None:
        return None
    return target.precision - (target.scale or 0)


def _is_noise(number: Decimal, rounded: Decimal) -> bool:
    """Whether a program printed a float in full, like 0.30000000000000004 for 0.3."""
    double = float(number)
    return (
        Decimal(repr(double)) == number
        and Decimal(f"{double:.{EXCEL_DIGITS}g}") == rounded
        # Without a run of zeros or nines, the last digits may well be meant.
        and len(trimmed(rounded).as_tuple().digits) <= EXCEL_DIGITS - 4
    )


def _survives_as_double(number: Decimal) -> bool:
    whole = int(number)
    return (whole == number and whole in INT64) or Decimal(repr(float(number))) == number


def _special_name(number: Decimal, target: ValueType) -> str | None:
    """The name of NaN or an infinity, if the column can hold it."""
    if number.is_finite() or target.finite:
        return None
    if number.is_nan():
        return None if target.as_double else "NaN"  # SQLite would store NULL.
    if whole_digits(target) is None:
        return str(number)
    return None
