"""Ed25519 keys. One private key signs; every public key that ever signed is kept, so old records verify."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from overread.db.files import write_whole
from overread.domain.errors import BadInput
from overread.extract.text import read_bytes

_PRIVATE = "signing.pem"
_PUBLIC = ".pub.pem"


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def parse_public_key(pem: bytes, name: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise BadInput(f"{name}: not an Ed25519 public key in PEM form")
    return key


def read_public_keys(path: Path) -> list[Ed25519PublicKey]:
    """One key file, or each public key in a folder."""
    files = sorted(path.glob(f"*{_PUBLIC}")) if path.is_dir() else [path]
    return [parse_public_key(read_bytes(file), str(file)) for file in files]


class TrustedKeys:
    """The public keys. An unknown id makes it look again, as another process may have rotated."""

    def __init__(self, load: Callable[[], Iterable[Ed25519PublicKey]]) -> None:
        self._load = load
        self._keys: dict[str, Ed25519PublicKey] = {}

    def knows(self, signer: str) -> bool:
        if signer not in self._keys:
            self._keys = {key_id(key): key for key in self._load()}
        return signer in self._keys

    def verifies(self, signer: str, signature: bytes, content: bytes) -> bool:
        try:
            self._keys[signer].verify(signature, content)
        except (InvalidSignature, KeyError):
            return False
        return True


class SigningKey:
    """The private key in a folder, made on first use. ``publish`` is told of each key before it signs."""

    def __init__(self, folder: Path, publish: Callable[[Ed25519PublicKey], None]) -> None:
        self._folder = folder
        self._publish = publish
        self._loaded: tuple[bytes, Ed25519PrivateKey] | None = None

    def current(self) -> Ed25519PrivateKey:
        path = self._folder / _PRIVATE
        if not path.exists():
            self._make(replace=False)
        pem = read_bytes(path)
        if self._loaded is None or self._loaded[0] != pem:
            key = _parse_private_key(pem, path)
            self._publish(key.public_key())
            self._loaded = (pem, key)
        return self._loaded[1]

    def rotate(self) -> str:
        """Sign with a new key from now on, and give its id."""
        self._make(replace=True)
        return key_id(self.current().public_key())

    def _make(self, *, replace: bool) -> None:
        key = Ed25519PrivateKey.generate()
        private = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        # The public half first: a key must never sign before it can be checked.
        write_whole(self._folder / f"{key_id(key.public_key())}{_PUBLIC}", public_pem(key.public_key()))
        write_whole(self._folder / _PRIVATE, private, replace=replace)


def _parse_private_key(pem: bytes, path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise BadInput(f"{path}: not an unencrypted Ed25519 private key in PEM form")
    return key
