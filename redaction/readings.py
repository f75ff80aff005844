"""Recover a file's own text from the way a tool printed it, and find the way back to what was printed."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ..model.patterns import Pattern
from . import margins
from .rule import Span

Replace = Callable[[re.Match[bytes]], bytes]

_MOST_MARGINS = 3  # As in a quoted listing of a patch.

_COLOUR = r"\[[0-9;:?]*[A-Za-z]"
_TERMINAL = re.compile(rf"\x1b(?:{_COLOUR}|\]8;[^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)|\r(?=\n|\Z)".encode())
_SHOWN_ENDS = re.compile(rb"(?m)(?:\^M)?\$$|\^I")  # cat -A

# What Markdown or HTML would drop or decode, where that could join the pieces of a secret or of its name.
_INVISIBLE = "\u200b|\u200c|\u200d|\u2060|\ufeff|\u00ad"
_ENTITY = r"&(?:#[0-9]{2,4}|#[xX][0-9a-fA-F]{2,4}|quot|apos|lowbar|equals|colon|amp|period|shy);"
_TAG = "(?:/?(?:b|i|em|strong|code|mark|wbr)|!-- ?--)>"
# Each choice starts with a plain character, which makes the search several times quicker.
_MARKUP = re.compile(
    rf"\\(?<!\\\\)\\*+(?=[_.-])|{_ENTITY}|{_INVISIBLE}|\*(?<=[\w-]\*)[*`]{{0,5}}(?=[\w-])|`(?<=[\w-]`)[*`]{{0,5}}(?=[\w-])"
    rf"|~(?<=[\w-]~)~(?=[\w-])|<(?<=[\w-]<){_TAG}(?=[\w-])".encode()
)
MARKUP_HINT = rf"\w\\+[_.-]|{_ENTITY}|{_INVISIBLE}|(?:^|[^\\])[A-Za-z_-][0-9]*(?:[*`]+|~~|<{_TAG})[\w-]"
_ANY_MARKUP = Pattern(MARKUP_HINT)

# Escapes of characters that need none, and of the few others that hints mention.
_RARE = r"u00[2-7][0-9a-fA-F]|u00[aA][dD]|u250[23]|u2551|u20(?:0[b-dB-D]|60)|u[fF][eE][fF]{2}|/"
_RARE_ESCAPE = re.compile(rf"\\(?<!\\\\)\\*+(?:u001[bB](?:{_COLOUR}|\(B)|x1b{_COLOUR}|({_RARE}))".encode())
ESCAPES_HINT = rf"\x1b|\\(?:u001[bB]|x1b|{_RARE})"


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    """A text, and if it was made by replacing a pattern in another reading, how."""

    text: bytes
    made_from: "tuple[Reading, re.Pattern[bytes], Replace] | None" = None

    def replacing(self, pattern: re.Pattern[bytes], replace: Replace) -> "Reading":
        """A new reading, or this one if nothing changes."""
        text = pattern.sub(replace, self.text)
        return self if text == self.text else Reading(text, (self, pattern, replace))

    def in_original(self, spans: Iterable[Span]) -> list[Span]:
        """Where spans of this text lie in the text that it was first made from."""
        spans = merged(spans)
        if not (spans and self.made_from):
            return spans
        source, pattern, replace = self.made_from
        # Few texts hold a secret, so the replacements are found again here instead of being remembered.
        edits = ((*match.span(), len(replace(match))) for match in pattern.finditer(source.text))
        places = _before_edits((offset for start, end in spans for offset in (start, end - 1)), edits)
        return source.in_original([(first[0], last[1]) for first, last in zip(places, places, strict=True)])


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that touch made one, and no empty ones."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif end > start:
            joined.append((start, end))
    return joined


def without_colours(reading: Reading) -> Reading:
    """The reading without a terminal's colours and links, and without carriage returns at its lines' ends."""
    return reading.replacing(_TERMINAL, _nothing) if b"\x1b" in reading.text or b"\r" in reading.text else reading


def layers(reading: Reading) -> Iterator[Reading]:
    """The reading as it is, and again after each margin is taken off its lines.

    A margin cannot be told for certain from a line's own start (`- item`, `host:5432:`), so every layer is searched.
    """
    yield reading
    if 0 < reading.text.count(b"\n") == reading.text.count(b"$\n"):
        yield (reading := reading.replacing(_SHOWN_ENDS, lambda shown: b"\t" if shown[0] == b"^I" else b""))
    for _ in range(_MOST_MARGINS):
        if (inner := reading.replacing(margins.MARGIN, margins.replacement)) is reading:
            return
        yield (reading := inner)


def rendered(reading: Reading) -> Reading:
    """The reading with its words joined as a Markdown or HTML renderer would join them."""
    return reading.replacing(_MARKUP, _rendered) if _ANY_MARKUP.search(reading.text) else reading


def without_rare_escapes(text: bytes) -> bytes:
    """The text without colours and with needless escapes decoded, however deeply it is quoted. Either splits a hint."""
    return without_colours(Reading(_RARE_ESCAPE.sub(_rare_character, text))).text


def without_markup(text: bytes) -> bytes:
    return _MARKUP.sub(_rendered, text)


def _before_edits(offsets: Iterable[int], edits: Iterator[tuple[int, int, int]]) -> Iterator[Span]:
    """For each of the rising offsets, what its byte was made from. An edit is a start, an end and a new length."""
    shift, edit = 0, next(edits, None)
    for offset in offsets:
        while edit and edit[0] + edit[2] <= offset + shift:
            shift += edit[1] - edit[0] - edit[2]
            edit = next(edits, None)
        yield edit[:2] if edit and edit[0] <= offset + shift else (offset + shift, offset + shift + 1)


def _nothing(match: re.Match[bytes]) -> bytes:
    return b""


def _rendered(markup: re.Match[bytes]) -> bytes:
    return re.sub(_INVISIBLE, "", html.unescape(markup[0].decode())).encode() if markup[0][:1] == b"&" else b""


def _rare_character(escape: re.Match[bytes]) -> bytes:
    code = escape[1] or b""
    return chr(int(code[1:], 16)).encode() if code.startswith(b"u") else code
