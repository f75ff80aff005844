"""Judge a value by its looks: made by a generator, typed as a password, or a piece of code."""

import re

_STAND_IN = re.compile(
    rb"^(?:\$[{(]|\$[A-Z_][A-Z0-9_]*\b|\$[a-z_][A-Za-z_]*(?:$|->)|%[(s]"
    rb"|<.*>$|<[a-z_-]+$|\{.*\}$|\[.*\]$|(?i:your)[-_ ])"
    rb"|\{\{|^[*xX.-]+$"
)
_SEGMENT = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LONG_HEX = re.compile(rb"[0-9a-fA-F-]{20,}")
_NOT_VOWELS = bytes(set(range(256)) - set(b"aeiouyAEIOUY"))


def is_stand_in(value: bytes) -> bool:
    """A variable, a template or a mask, where a secret would stand."""
    return bool(_STAND_IN.search(value))


def is_mixed(value: bytes) -> bool:
    return len(value) >= 6 and bool(re.search(rb"[0-9]", value) and re.search(rb"[A-Za-z]", value))


def looks_random(value: bytes) -> bool:
    """Names are made of words. These are longer than the runs of one case in random text, and richer in vowels."""
    segments = _SEGMENT.findall(value)
    length = sum(map(len, segments))
    if length < 12:
        return False
    if _LONG_HEX.fullmatch(value):
        return not value.isdigit()
    if value.isalpha() and len(segments) == 1:
        return length >= 24
    letters = sum(len(segment) for segment in segments if segment.isalpha())
    vowels = len(value.translate(None, _NOT_VOWELS))
    return letters > 0 and (length / len(segments) < (3.6 if length >= 24 else 3) or vowels < 0.25 * letters)
