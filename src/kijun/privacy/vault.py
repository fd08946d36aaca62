"""Turns users' text into the bytes that the store keeps, and back."""

import hashlib
import hmac
import os

from kijun.errors import KijunError
from kijun.i18n import tr


class Vault:
    """The vault of a store with no key, which keeps text as it is."""

    def seal(self, text: str) -> bytes:
        return text.encode(errors="replace")  # a model can emit half a surrogate pair

    def unseal(self, sealed: bytes) -> str:
        try:
            return sealed.decode()
        except UnicodeDecodeError:
            raise _damaged() from None

    def blind(self, digest: str) -> str:
        """A digest as the store keeps it. With a key, no text can be guessed from it."""
        return digest


class KeyedVault(Vault):
    """AES-256-GCM for texts. Digests are keyed too, or a short text could be guessed from one."""

    def __init__(self, key: str, salt: bytes) -> None:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        self._refusals = (InvalidTag, ValueError)
        keys = hashlib.scrypt(os.fsencode(key), salt=salt, n=2**14, r=8, p=1, dklen=64)
        self._cipher, self._digest_key = AESGCM(keys[:32]), keys[32:]

    def seal(self, text: str) -> bytes:
        nonce = os.urandom(12)
        return nonce + self._cipher.encrypt(nonce, super().seal(text), None)

    def unseal(self, sealed: bytes) -> str:
        try:
            return super().unseal(self._cipher.decrypt(sealed[:12], sealed[12:], None))
        except self._refusals:
            raise _damaged() from None

    def blind(self, digest: str) -> str:
        return "hmac-sha256:" + hmac.digest(self._digest_key, digest.encode(), "sha256").hex()


def _damaged() -> KijunError:
    return KijunError(
        tr("A text in the store is damaged, and cannot be read."),
        tr("Run `kijun db verify` to see which, and restore the store from an export."),
    )
