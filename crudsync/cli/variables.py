"""${NAME} in a job file: an environment variable, spelled to fit the place where it stands."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from crudsync.errors import InputError

_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)\})?", re.ASCII)
_SECRET_NAME = re.compile(r"passw(or)?d|passphrase|secret|token|_pwd$|_pass$", re.IGNORECASE)
_DATABASES = ("db", "from_db")
_TAKE_URLS = (*_DATABASES, "sources", "archive", "rejects")

# Each of these matches the text before a variable, where other variables are still unexpanded.
_IN_AUTHORITY = re.compile(r"[^/]+://[^/]*")
_IN_QUERY = re.compile(r".+://.*\?.*")
_IN_SETTING = re.compile(r"(?:.*;)?[\w ]+=\s*(?P<opening>[{'\"]?)(?P<start>[^;]*)")
_IN_PASSWORD = re.compile(r"(pass|pwd|token|secret)\w*\s*=[^;]*$", re.IGNORECASE)
_CLOSING = {"{": "}", "'": "'", '"': '"'}


class Variables:
    """Expands the values of one job file."""

    def __init__(self, file: str, environment: Mapping[str, str]) -> None:
        self._file = file
        self._environment = environment
        self.secrets: list[str] = []
        """The values that went where passwords go."""

    def expand(self, key: str, value: Any) -> Any:
        """The value of a key, with the variables in each of its texts replaced."""
        if isinstance(value, dict):
            return {name: self.expand(key, item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.expand(key, item) for item in value]
        if isinstance(value, str):
            return _VARIABLE.sub(lambda match: self._replacement(key, match), value)
        return value

    def _replacement(self, key: str, match: re.Match[str]) -> str:
        if match[0] == "$${":
            return "${"
        value = self._value(key, match)
        before, after = match.string[: match.start()], match.string[match.end() :]
        if key in _TAKE_URLS:
            in_login = _IN_AUTHORITY.fullmatch(before) and "@" in after.partition("/")[0]
            in_query = _IN_QUERY.fullmatch(before)
            if in_login or in_query:
                self.secrets.append(value)
                is_whole_query = in_query and not before.endswith("=")
                return value if is_whole_query else quote(value, safe="", errors="surrogateescape")
        if _SECRET_NAME.search(match["name"]):
            if _is_shown(key, value, before):
                raise InputError(
                    f"In {self._file}, {key} would show {match[0]}, which is named like a secret.",
                    "A secret can be a URL, a password, a URL's query or a storage-option."
                    " If it is no secret, give the variable another name.",
                )
            self.secrets.append(value)
        if key in _DATABASES and "://" not in before:
            return _in_connection_string(value, before, after)
        return value

    def _value(self, key: str, match: re.Match[str]) -> str:
        name = match["name"]
        if not name:
            raise InputError(
                f"In {self._file}, {key} has a ${{ that does not name a variable.",
                "Write ${NAME}, with letters, digits and _. For those two characters, write $${.",
            )
        if name not in self._environment:
            raise InputError(
                f"In {self._file}, {key} needs the environment variable {name}, which is not set.",
                "A scheduler does not pass on the variables of your own shell.",
            )
        value = self._environment[name]
        if not value and match.start() == 0:  # "${INBOX}/" would be the root of the disk.
            raise InputError(f"In {self._file}, {key} starts with {name}, which is empty.")
        return value


def _is_shown(key: str, value: str, before: str) -> bool:
    """Whether a summary, an error or the journal may repeat a value that is outside any login."""
    if key in _TAKE_URLS and not before and "://" in value:
        return False  # A URL is always shown without its secrets.
    if key in _DATABASES:
        is_connection_string = not before and ";" in value and "=" in value
        return not (is_connection_string or _IN_PASSWORD.search(before))
    return key != "storage_option"


def _in_connection_string(value: str, before: str, after: str) -> str:
    """Quotes a setting's value, so that a semicolon in a password does not end it."""
    setting = _IN_SETTING.fullmatch(before)
    if not setting:
        return value
    if setting["opening"]:
        closing = _CLOSING[setting["opening"]]
        return value.replace(closing, closing * 2)
    is_whole_value = not setting["start"] and not after.partition(";")[0].strip()
    if is_whole_value and (value != value.strip() or re.search(r"[;{}'\"]", value)):
        return "{" + value.replace("}", "}}") + "}"
    return value
