"""Encrypts what a workbook must find in the journal when it comes again. This is a stored format.

Whoever applies a file may read crudsync_marks. So the values that an export or a report needs are
kept there under a secret that is in the workbook: only someone who has the workbook can read them.
The cipher is AES-256-GCM.
"""

import hashlib
import secrets
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from crudsync.errors import InputError
from crudsync.libraries import import_library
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
    nonce = secrets.token_bytes(12)
    encrypted = _cipher(secret).encrypt(nonce, zlib.compress(dumps(items), 1), None)
    text = b64encode(encrypted).decode()
    pieces = [text[start : start + _CHUNK] for start in range(0, len(text), _CHUNK)]
    return [public_name(secret), nonce.hex(), *pieces]


def unseal(secret: str, sealed: Sequence[str]) -> list[Any]:
    """The reverse of `seal`. Empty if the list was sealed with another secret."""
    if not sealed or sealed[0] != public_name(secret):
        return []
    cipher = _cipher(secret)
    from cryptography.exceptions import InvalidTag

    try:
        _, nonce, *pieces = sealed
        packed = cipher.decrypt(bytes.fromhex(nonce), b64decode("".join(pieces)), None)
    except InvalidTag, ValueError:
        raise InputError(
            "What the journal keeps for a workbook is damaged.",
            "Export again, or drop it with `crudsync history --prune`.",
        ) from None
    return list(loads(zlib.decompress(packed).decode()))


def _cipher(secret: str) -> Any:
    """A secret is random, so a plain hash makes a key of it."""
    aead = import_library("cryptography.hazmat.primitives.ciphers.aead", "The journal")
    return aead.AESGCM(hashlib.sha256(dumps(["key", secret])).digest())
