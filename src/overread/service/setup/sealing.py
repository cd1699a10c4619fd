"""Models' keys are encrypted under a secret that is not in the database."""

import os
import secrets
from base64 import b64decode, b64encode
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from overread.db.files import write_whole
from overread.settings import Settings

_NONCE_BYTES = 12


class Sealing:
    """A key is sealed for one model at one address, and opens for no other."""

    def __init__(self, settings: Settings) -> None:
        self._given = settings.sealing_secret
        self._file = Path(settings.data or "", "keys", "sealing.secret")
        self.possible = bool(self._given or not settings.database_url)
        """Machines that share a database do not share a data folder, so they must be given the secret."""

    def seal(self, key: str, spec: str, url: str | None) -> str:
        if not self._given:
            write_whole(self._file, secrets.token_urlsafe(32).encode(), replace=False)
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._cipher().encrypt(nonce, key.encode(), f"{spec} {url}".encode())
        return b64encode(nonce + sealed).decode()

    def open(self, sealed: str, spec: str, url: str | None) -> str | None:
        """None if the secret is not the one that it was sealed under."""
        data = b64decode(sealed)
        nonce, rest = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
        try:
            return self._cipher().decrypt(nonce, rest, f"{spec} {url}".encode()).decode()
        except (InvalidTag, FileNotFoundError):
            return None

    def _cipher(self) -> AESGCM:
        secret = self._given.get_secret_value().encode() if self._given else self._file.read_bytes()
        return AESGCM(HKDF(SHA256(), 32, None, b"overread model keys").derive(secret))
