"""The form in which a back end stores a message's key and its tombstone."""

from hashlib import sha256

POSITIONAL_KEY_PREFIX = "import:"


def compute_key_digest(key: str) -> bytes:
    """A key that an import generated stays readable, so that the next import can list it."""
    if key.startswith(POSITIONAL_KEY_PREFIX):
        return key.encode()
    return sha256(key.encode()).digest()[:16]
