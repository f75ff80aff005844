"""Estimate what JSON will take in memory before it is parsed: three bytes of `{},` become a hundred."""

from collections.abc import Iterator

# Bytes that each mark stands for once parsed, beside the characters of strings. A string has two quotes.
_COSTS = {b"{": 200, b"[": 80, b",": 24, b'"': 30}
_PIECE = 1 << 18


def structure_size(text: bytes) -> int:
    """The bytes that a text's objects, arrays and items take, at most, in a parser that stops at the first error."""
    return sum(map(greatest_size, _without_strings(text)))


def greatest_size(text: bytes) -> int:
    """A bound on `structure_size` that holds for any part of the text, since marks inside strings count too."""
    return sum(text.count(mark) * cost for mark, cost in _COSTS.items())


def _without_strings(text: bytes) -> Iterator[bytes]:
    """The text's marks, in pieces, without those that are inside strings."""
    inside, escape = False, b""
    for start in range(0, len(text), _PIECE):
        piece = (escape + text[start : start + _PIECE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        yield b"".join(parts[inside::2]) + b'"' * (len(parts) - 1)
        inside ^= len(parts) % 2 == 0
