"""Transcript text, made harmless to look at."""

import re

# Control characters other than tab and newline, the marks that reorder text, and stray surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def shortened(text: str, length: int) -> str:
    """Redact first: half a secret is no longer recognised."""
    return text if len(text) <= length else text[: length - 1] + "…"
