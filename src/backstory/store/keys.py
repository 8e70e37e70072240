"""Each space's keys, and the store's key, which wraps them.

A space's secret is a row of 32-byte keys. The first keys its hashes, the second encrypts its bodies, and any others
open the bodies that a scrub has yet to reach. If the store has no key, the secret lies beside them. It then protects
nothing, but lets `scrubbing.py` destroy what was deleted.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from backstory.errors import EncryptionError, InputError
from backstory.store import damage
from backstory.store.database import Connection
from backstory.text.codec import from_json, to_bytes, to_json

KEY_BYTES = 32
SECRET_BYTES = 2 * KEY_BYTES
_NONCE_BYTES = 12
# Before a secret that no key wraps. Format 1 had no such mark, and left the bodies in the clear.
_UNWRAPPED = b"\x02"


class _Cipher:
    """AES-256-GCM with a random nonce."""

    def __init__(self, key: bytes) -> None:
        self._aead = AESGCM(key)

    def seal(self, data: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._aead.encrypt(nonce, data, None)

    def open(self, data: bytes, failure: str) -> bytes:
        try:
            return self._aead.decrypt(data[:_NONCE_BYTES], memoryview(data)[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise EncryptionError(failure) from None


class Vault:
    """One space's keyed hash and cipher. Unless it is `encrypted`, `seal` and `open` change nothing."""

    def __init__(self, secret: bytes, *, encrypted: bool) -> None:
        self.keys = [secret[at : at + KEY_BYTES] for at in range(0, len(secret), KEY_BYTES)]
        self._hasher = hashlib.blake2b(key=self.keys[0], digest_size=8)
        self._cipher = _Cipher(self.keys[1]) if encrypted else None
        self._retiring = [_Cipher(key) for key in self.keys[2:]]

    def hash(self, value: str | bytes) -> int:
        hasher = self._hasher.copy()
        hasher.update(to_bytes(value) if isinstance(value, str) else value)
        return int.from_bytes(hasher.digest(), signed=True)

    def seal(self, data: bytes) -> bytes:
        return self._cipher.seal(data) if self._cipher else data

    def open(self, body: bytes) -> bytes:
        for cipher in self._retiring:
            with suppress(EncryptionError):
                return cipher.open(body, _ALTERED)
        return self._cipher.open(body, _ALTERED) if self._cipher else body

    def pack(self, value: object) -> bytes:
        return self.seal(to_json(value))

    @damage.decodes
    def unpack(self, body: bytes) -> Any:
        return from_json(self.open(body))


@dataclass(frozen=True)
class StoreKey:
    """The key that wraps the spaces' secrets, or the lack of one."""

    _cipher: _Cipher | None = None
    header: str | None = None
    """The stored JSON that describes the key: its scrypt parameters, and a check value."""

    @classmethod
    def create(cls, passphrase: str | bytes) -> "StoreKey":
        derivation = {"salt": os.urandom(16).hex(), "n": 2**15, "r": 8, "p": 1}
        cipher = _derive(passphrase, derivation)
        return cls(cipher, json.dumps({"scrypt": derivation, "check": cipher.seal(b"").hex()}))

    @classmethod
    @damage.decodes
    def unlock(cls, header: str, passphrase: str | bytes | None) -> "StoreKey":
        if passphrase is None:
            raise EncryptionError(
                "the store is encrypted; pass encryption_key (for the command, set BACKSTORY_KEY or "
                "BACKSTORY_KEY_FILE)"
            )
        stored = json.loads(header)
        cipher = _derive(passphrase, stored["scrypt"])
        cipher.open(bytes.fromhex(stored["check"]), "the encryption key is wrong for this store")
        return cls(cipher, header)

    def new_secret(self) -> bytes:
        return self.wrap(os.urandom(SECRET_BYTES))

    def wrap(self, secret: bytes) -> bytes:
        return self._cipher.seal(secret) if self._cipher else _UNWRAPPED + secret

    @damage.decodes
    def vault(self, wrapped: bytes) -> Vault:
        if self._cipher:
            return Vault(self._cipher.open(wrapped, _CHANGED), encrypted=True)
        if len(wrapped) == SECRET_BYTES:
            return Vault(wrapped, encrypted=False)
        if len(wrapped) < SECRET_BYTES or len(wrapped) % KEY_BYTES != len(_UNWRAPPED):
            raise EncryptionError(_CHANGED)
        return Vault(wrapped[len(_UNWRAPPED) :], encrypted=True)

    def confirm(self, connection: Connection) -> None:
        if stored_header(connection) != self.header:
            raise EncryptionError(_CHANGED)


_ALTERED = f"stored data was altered or damaged; {damage.ADVICE}"
_CHANGED = "the store's encryption key was changed while it was open here; open it again with the new key"


def stored_header(connection: Connection) -> str | None:
    rows = connection.run("SELECT value FROM meta WHERE name = 'key'")
    return rows[0][0] if rows else None


def _derive(passphrase: str | bytes, derivation: dict[str, Any]) -> _Cipher:
    from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

    if not isinstance(passphrase, str | bytes) or not passphrase:
        raise InputError("the encryption key must be a string or bytes, and not empty")
    costs = {name: derivation[name] for name in "nrp"}
    scrypt = Scrypt(salt=bytes.fromhex(derivation["salt"]), length=32, **costs)
    return _Cipher(scrypt.derive(to_bytes(passphrase) if isinstance(passphrase, str) else passphrase))
