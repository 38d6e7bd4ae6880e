"""Which columns are masked, and what is shown in place of their values.

The `Catalog` applies `Masks` once, as it reads a table, and sets `Column.masked`. Plans and the
journal keep the real values. Whatever makes a value into a message, a result's `Row` or a plan id
looks at that flag, so nothing that shows a result needs to know of masking.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Final

from crudsync.model.sheets import fold
from crudsync.model.values import Gap, Kind


class Masked(str):
    """The type of `MASK`, which tells it from a stored text of three dots."""

    __slots__ = ()


MASK: Final = Masked("•••")

MAY_HOLD_CREDENTIALS = frozenset(
    {Kind.TEXT, Kind.BINARY, Kind.UUID, Kind.JSON, Kind.XML, Kind.OTHER, Kind.ANY}
)
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These match a name as lower-case words with a space between them. A name such as PASSWORDHASH
# is one word, so the longer terms may have others joined to them.
_CREDENTIAL = re.compile(
    r"""(?: pass\ ?(?:word|wd|phrase|code|hash) | pwd | pswd | secret | token | credential
          | passwort | kennwort | mot\ ?de\ ?passe | contrasena | wachtwoord
          | (?:api|access|private|priv|secret|auth|session|signing|encryption|hmac)\ ?key
          | (?:activation|reset)\ ?(?:key|code) | auth(?:entication)?\ ?string | ^bearer$
          | (?:recovery|backup)\ ?code | security\ ?(?:answer|stamp) | conn(?:ection)?\ ?string
          | \b(?:pw|pwhash|otp|totp|jwt|cvv|cvc|senha) | ^(?:pass|salt|pin)$ | \bpin\ ?hash
          | \b(?:user|admin|db|smtp|ftp|login|hashed|encrypted)\ ?pass
        ) s? (?:hash|hashed|digest|salt|key|value|text|enc|encrypted|md|sha|new|old)* \b""",
    re.VERBOSE,
)
_ABOUT_ONE = re.compile(
    r"""\b(?: at|on|by|date|time|timestamp|ts|utc|changed|updated|created|modified|issued|used
            | expires?|expired|expiry|expiration|ttl|lifetime|age|days|count|attempts|length|limit
            | usage|id|name|label|description|type|kind|format|algorithm|algo|method|version|scopes?
            | status|state|policy|strength|required|enabled|flag|endpoint|symbol|question
            | change|last\ set|price
        )$""",
    re.VERBOSE,
)
"""The last word of a name that tells something about a credential, as password_changed_at does."""
_FLAG_OR_COUNT = re.compile(r"(?:is|has|must|needs|requires?|force|num|max|min|total)\b")


def holds_credential(column: str, kind: Kind) -> bool:
    """Whether a column's name and type say that it holds a password, a key or a token."""
    if kind not in MAY_HOLD_CREDENTIALS:
        return False
    words = " ".join(_WORD.findall(column.replace("ñ", "n"))).lower()
    if _FLAG_OR_COUNT.match(words) or _ABOUT_ONE.search(words):
        return False
    return bool(_CREDENTIAL.search(words))


@dataclass(frozen=True)
class Masks:
    """The names given to --mask and --unmask: COLUMN, TABLE.COLUMN or SCHEMA.TABLE.COLUMN."""

    mask: Sequence[str] = ()
    unmask: Sequence[str] = ()

    def choice(self, tables: Sequence[str], column: str) -> bool | None:
        """Whether the options mask a column. None if they do not name it.

        `tables` are the names that its table goes by. TABLE.COLUMN wins over COLUMN, and then
        --mask over --unmask.
        """
        if not (self.mask or self.unmask):
            return None
        for spellings in ({fold(f"{table}.{column}") for table in tables}, {fold(column)}):
            if not spellings.isdisjoint(map(fold, self.mask)):
                return True
            if not spellings.isdisjoint(map(fold, self.unmask)):
                return False
        return None


def masked(value: object) -> object:
    """What stands for a value of a masked column. That there is no value is no secret."""
    return value if value is None or isinstance(value, Gap) else MASK


def with_masks(record: Sequence[object], positions: Iterable[int]) -> tuple[object, ...]:
    """A row, with the values at these positions masked."""
    cells = list(record)
    if cells:
        for position in positions:
            cells[position] = masked(cells[position])
    return tuple(cells)
