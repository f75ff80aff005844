"""Hashes that fit an integer column."""

from hashlib import blake2b


def digest(data: bytes) -> int:
    """A 64-bit hash. Among ten million, the odds of any collision are one in 370,000."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)
