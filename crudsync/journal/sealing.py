"""Encrypts what a workbook must find in the journal when it comes again. This is a stored format.

Whoever applies a file may read crudsync_marks. So the values that an export or a report needs are
kept there under a secret that is in the workbook: only someone who has the workbook can read them.

The cipher is SHAKE-256 as a key stream, with a new nonce each time. It needs no authentication, as
a login that could forge a list may insert anything in the journal as it is.
"""

import hashlib
import secrets
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from crudsync.model.encoding import dumps, loads

_CHUNK = 10_000


def new_secret() -> str:
    """A secret for a workbook to carry."""
    return secrets.token_hex(16)


def public_name(secret: str) -> str:
    """Stands for a secret, and does not give it away."""
    return hashlib.sha256(dumps(["name", secret])).hexdigest()[:32]


def seal(secret: str, items: Sequence[Any]) -> list[str]:
    """The secret's public name, a nonce, and the encrypted list in pieces of base64."""
    nonce = secrets.token_hex(16)
    text = b64encode(_with_key_stream(secret, nonce, zlib.compress(dumps(items), 1))).decode()
    pieces = [text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)]
    return [public_name(secret), nonce, *pieces]


def unseal(secret: str, sealed: Sequence[str]) -> list[Any]:
    """The reverse of `seal`. Empty if the list was sealed with another secret."""
    if not sealed or sealed[0] != public_name(secret):
        return []
    _, nonce, *pieces = sealed
    packed = _with_key_stream(secret, nonce, b64decode("".join(pieces)))
    return list(loads(zlib.decompress(packed).decode()))


def _with_key_stream(secret: str, nonce: str, data: bytes) -> bytes:
    stream = hashlib.shake_256(dumps(["stream", secret, nonce])).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
