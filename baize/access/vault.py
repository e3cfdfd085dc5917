"""Encrypts stored secrets and signs what Baize hands out, with one key."""

import base64
import fcntl
import hashlib
import hmac
import os
import secrets
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from baize.errors import Unavailable

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

KEY_FILE = "secret.key"


class Vault:
    def __init__(self, data_dir: Path, secret_key: str | None) -> None:
        self._secret = ((secret_key or "").strip() or _stored_key(data_dir / KEY_FILE).strip()).encode()

    def seal(self, text: str) -> str:
        return self._cipher.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(sealed).decode()
        except InvalidToken:
            raise Unavailable(
                f"A stored secret was encrypted with another key. Put back BAIZE_SECRET_KEY or {KEY_FILE} "
                "as it was, or enter the secret again."
            ) from None

    def sign(self, purpose: str, message: str) -> str:
        return hmac.digest(self._key, f"{purpose}\n{message}".encode(), "sha256").hex()

    def verify(self, purpose: str, message: str, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, message).encode(), signature.encode())

    @cached_property
    def _key(self) -> bytes:
        """Stretched, as BAIZE_SECRET_KEY may be a phrase."""
        return hashlib.scrypt(self._secret, salt=b"baize", n=2**13, r=8, p=1, dklen=32)

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(hmac.digest(self._key, b"stored secrets", "sha256")))


def _stored_key(path: Path) -> str:
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # Workers start together.
        if not (key := file.read()):
            file.write(key := secrets.token_urlsafe(32))
            file.flush()
            os.fsync(file)
        return key
