"""Keeps passwords out of messages that repeat what was typed, or that crudsync did not write."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_NAME = r"(?:pass(?:word|wd|phrase)|pwd|secret|token|credential|signature|[a-z]+[_ ]?key|\bsig)"
_SECRET_NAME = re.compile(rf"(?<!^)(?<!OLD)PWD|(?!PWD){_NAME}|connection_?string", re.IGNORECASE)
"""The name of an environment variable that holds a secret. PWD and OLDPWD are folders."""
# Each pattern matches a secret as its one group: user:SECRET@host, then password=SECRET.
_PATTERNS = (
    r"(?<![\w.-])[\w.-]*:(?!//|\\)(\S+)(?=@)",
    rf"""{_NAME}\w*["']?\s*(?:=|%3D)\s*(\{{(?:[^}}]|\}}\}})*\}}|"[^"]*"|'[^']*'|[^;&\s]+)""",
)
# Within one argument, a secret may have spaces too.
_IN_AN_ARGUMENT = (r"://[^/:@]*:(.*)(?=@)", rf"{_NAME}\s*=\s*(?![{{'\"])([^;]+)", *_PATTERNS)
_MASK = "***"


def mask_passwords(text: str) -> str:
    """Masks whatever looks like the password of a URL or a connection string."""
    for pattern in _PATTERNS:
        text = re.sub(pattern, _mask_group, text, flags=re.IGNORECASE)
    return text


def _mask_group(match: re.Match[str]) -> str:
    return match.string[match.start() : match.start(1)] + _MASK


class Secrets:
    """The secrets that a run was given, so that they are known wherever they turn up."""

    def __init__(self, arguments: Iterable[str], environment: Mapping[str, str]) -> None:
        self._texts = [*arguments, environment.get("CRUDSYNC_DB", "")]
        self._environment = environment
        self._values: list[str] = []

    def add_options(self, options: Mapping[str, Any]) -> None:
        """Learns the secrets among a command's options, which may have come from a job file."""
        self._texts += options.get("sources") or []
        self._texts += [options.get(name) or "" for name in ("db", "from_db", "archive", "rejects")]
        self._values += _pair_values(options.get("storage_option"))

    def add_values(self, values: Iterable[str]) -> None:
        """Learns secrets that a job file took from the environment."""
        self._values += values

    def mask_in_own_message(self, message: str) -> str:
        """For crudsync's messages, which may repeat a password that was typed in a wrong place."""
        for match in self._matches():
            message = message.replace(match[0], _mask_group(match))
        return message

    def mask_anywhere(self, text: str) -> str:
        """For a library's text, which may quote a secret in any way."""
        secrets = [match[1] for match in self._matches()] + self._values
        secrets += [value for name, value in self._environment.items() if _SECRET_NAME.search(name)]
        spellings = set()
        for secret in secrets:
            spellings |= {secret, unquote(secret), secret.strip("{}'\""), repr(secret)[1:-1]}
        # Longest first, as one secret may contain another.
        for spelling in sorted(spellings - {""}, key=len, reverse=True):
            text = text.replace(spelling, _MASK)
        return mask_passwords(text)

    def _matches(self) -> Iterator[re.Match[str]]:
        for text in self._texts:
            for pattern in _IN_AN_ARGUMENT:
                yield from re.finditer(pattern, text, flags=re.IGNORECASE)


def _pair_values(pairs: object) -> list[str]:
    """The values among NAME=VALUE strings, or at any depth of a job file's table."""
    if isinstance(pairs, Mapping):
        return [text for value in pairs.values() for text in _pair_values(value)]
    if isinstance(pairs, list):
        return [str(pair).partition("=")[2] for pair in pairs]
    return [pairs] if isinstance(pairs, str) else []
