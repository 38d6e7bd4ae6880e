"""Numbers as people write them."""

import re
from decimal import Decimal
from typing import NamedTuple

from crudsync.convert.cells import UnfitError

OTHER_MARK = {".": ",", ",": "."}

# Typographic minus signs, spaces and apostrophes.
_PLAINER = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
_CURRENCY = r"(?:(?:US|[ACR])?\$|[£¤¥\u20a0-\u20c0])"
# Digits with a sign or an accountant's brackets, and a currency before or after: ($1,250.00).
# A minus may follow a digit, as in 12.50-. The Swiss 12.- is a round amount, not a negative one.
_NUMBER = re.compile(
    rf"(?P<before>[-+(]?) ?(?P<currency>{_CURRENCY} *)?(?P<inside>[-+(]?)"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]{1,4})?"
    rf"(?P<close>\)|(?<=[0-9]) ?-|)(?(currency)|(?: *{_CURRENCY})?)(?P<after>\)?)"
)
# Excel's accounting formats show 0 as a dash, with their currency or else with this padding.
# A bare dash is as likely to mean "unknown".
_ACCOUNTING_ZERO = re.compile(rf" *(?:{_CURRENCY} *[-\u2014]|[-\u2014] *{_CURRENCY}) *| -   ")
_SIGNS = {"": "", "+": "", "-": "-", " -": "-", "()": "-"}
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}([.,' ])[0-9]{3}(?:\1[0-9]{3})*"
    r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # India: 12,34,567
)
_SHORTENED = re.compile(r"-?[1-9](?:[.,]([0-9]+))?E\+([0-9]{2,3})")
_FIRST_SHORTENED_EXPONENT = 11


class Reading(NamedTuple):
    """One way to read a number, and the marks that it takes to be decimal and thousands."""

    number: Decimal
    decimal: str
    thousands: str


def readings(text: str) -> list[Reading]:
    """The ways to read a text as a number: two for the likes of 1,250, otherwise one or none."""
    text = text.translate(_PLAINER)
    match = _NUMBER.fullmatch(text.strip())
    if not match:
        return [Reading(Decimal(0), "", "")] if _ACCOUNTING_ZERO.fullmatch(text) else []
    sign = _SIGNS.get("".join(match.group("before", "inside", "close", "after")))
    if sign is None:
        return []
    exponent = match["exponent"] or ""
    found = []
    for mark in ".,":
        whole, decimal, fraction = match["digits"].partition(mark)
        thousands = ""
        if whole and not whole.isdigit():
            grouped = _GROUPED.fullmatch(whole)
            if exponent or not grouped:
                continue
            thousands = grouped[1] or ","
            whole = whole.replace(thousands, "")
        if (whole + fraction).isdigit():
            number = Decimal(f"{sign}{whole}.{fraction}{exponent}")
            if thousands not in OTHER_MARK:
                thousands = ""  # A space or an apostrophe says nothing about points and commas.
            found.append(Reading(number, decimal, thousands))
    return list(dict.fromkeys(found))


def refuse_shortened(text: str) -> None:
    """Refuse the 4.00638E+12 that Excel saves to a CSV file for a number of 12 digits or more."""
    match = _SHORTENED.fullmatch(text.strip())
    if match:
        exponent = int(match[2])
        if exponent >= _FIRST_SHORTENED_EXPONENT and len(match[1] or "") < exponent:
            raise UnfitError(
                "is a long number that Excel shortened, so its last digits are lost",
                "Format the column as Text, enter the full number and save the file again.",
            )
