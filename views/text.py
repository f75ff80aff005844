"""Transcript text, made harmless to look at."""

import re

# Control characters other than tab and newline, the marks that reorder text, and stray surrogates.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Characters.
_AROUND_MATCH = 300
_LEAST_LEFT_OUT = 40
_NEAR = 120


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def shortened(text: str, length: int) -> str:
    """The text, cut to the length. Redact first, since half of a secret is no longer recognised."""
    return text if len(text) <= length else text[: length - 1] + "…"


def abridged(
    text: str, length: int, lines: int | None = None, keep: re.Pattern[str] | None = None, advice: str = ""
) -> str:
    """The start and the end of a long text, and the piece around the first match of `keep`. Redact first."""
    head, tail = text[: length // 2], text[-(length // 2) :]
    if lines:
        head, tail = "\n".join(head.split("\n")[: lines // 2]), "\n".join(tail.split("\n")[-(lines // 2) :])
    spans = [(0, len(head)), (len(text) - len(tail), len(text))]
    if match := keep and keep.search(text):
        spans.append((max(match.start() - _AROUND_MATCH, 0), match.end() + _AROUND_MATCH))
    pieces, shown = list[str](), 0
    for start, end in sorted(_whole_lines(text, *span) for span in spans):
        if start - shown > _LEAST_LEFT_OUT:
            # The ellipsis keeps the rest of a line from passing for a whole one, such as a diff's.
            in_mid_line = "…" * (text[start - 1] != "\n")
            pieces.append(f"\n[… {start - shown:,} characters left out{advice} …]\n{in_mid_line}")
            shown = start
        pieces.append(text[shown:end])
        shown = max(shown, end)
    return "".join(pieces)


def _whole_lines(text: str, start: int, end: int) -> tuple[int, int]:
    """The span, widened to the edges of its lines where those are near."""
    before, after = text.rfind("\n", max(start - _NEAR, 0), start), text.find("\n", end, end + _NEAR)
    return before + 1 if before >= 0 else start, after if after >= 0 else end
