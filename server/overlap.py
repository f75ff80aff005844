"""Find which lines of a batch the server already holds.

One user's machines may each send the same session, and a machine may send it again with other secrets hidden. Line
numbers and hashes then disagree, so the lines themselves are compared.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, cast

from ..archive import Archive
from ..archive.raw.chunks import DamagedChunkError
from ..importer import lines
from ..importer.derive.received import PLACEHOLDER
from ..model.source import Source
from ..vendors import records

# What clients of any release put in place of a secret, and of the end of a string that is too long.
_HIDDEN = re.compile(r"\[REDACTED\]|\[kintail cut \d+ characters\]")
_HIDDEN_IN_LINE = re.compile(_HIDDEN.pattern.encode())
_NEARBY = 50  # Items that a stored one is compared with in full. Two machines list theirs in nearly the same order.


class Overlap(NamedTuple):
    """How a batch lies over a stored source."""

    source: Source
    position: int
    """The sender has now sent all that the source holds before this byte."""
    new: list[bytes]
    """The batch's lines that the source lacks."""


def in_file(
    archive: Archive, batch: list[bytes], current: Source | None, position: int, others: Iterable[Source]
) -> Overlap | None:
    """The batch's place in the stored copy that agrees with the sender's file, or None if no copy does.

    So far, the sender's file has agreed with `current` up to `position`.
    """
    if current and (overlap := _follow(archive, current, position, batch)):
        return overlap
    found: list[Overlap] = []
    for source in others:
        earlier = (line.content or b"" for line in _stored(archive, current, 0, position)) if current else ()
        reached = _follow(archive, source, 0, earlier, whole=True)
        if reached and (overlap := _follow(archive, source, reached.position, batch)):
            found.append(overlap)
    return min(found, key=lambda overlap: (len(overlap.new), overlap.source.id), default=None)


def in_items(archive: Archive, batch: list[bytes], source: Source, position: int) -> Overlap:
    """The batch's place among lines made from a database or document, whose order differs between machines."""
    unmatched, indexes = dict(enumerate(batch)), defaultdict[bytes, list[int]](list)
    for index, line in reversed(unmatched.items()):
        indexes[line].append(index)
    with suppress(DamagedChunkError):
        for stored in _stored(archive, source, position, source.size):
            if not unmatched:
                break
            content = stored.content or b""
            alike = (index for index, line in islice(unmatched.items(), _NEARBY) if is_same_line(content, line))
            index = indexes[content][-1] if indexes.get(content) else next(alike, None)
            if index is not None:
                indexes[unmatched.pop(index)].remove(index)
                position = stored.stop if position == stored.start else position
    return Overlap(source, position, list(unmatched.values()))


def is_same_line(one: bytes, other: bytes) -> bool:
    """Whether the lines are equal, but for what either has hidden or cut."""
    if one == other or not (_HIDDEN_IN_LINE.search(one) or _HIDDEN_IN_LINE.search(other)):
        return one == other
    pairs: list[tuple[Any, Any]] = [(records.parse(one).records, records.parse(other).records)]
    if not all(pairs[0]):
        return False
    while pairs:
        left, right = pairs.pop()
        if type(left) is not type(right):
            return False
        if isinstance(left, dict | list):
            parts = _parts(left), _parts(right)
            if len(parts[0]) != len(parts[1]):
                return False
            pairs += zip(*parts, strict=True)
        elif left != right and not (isinstance(left, str) and _is_same_text(left, right)):
            return False
    return True


def _parts(container: Any) -> list[Any]:
    return [*container, *cast(dict[str, Any], container).values()] if isinstance(container, dict) else container


def _is_same_text(one: str, other: str) -> bool:
    """Whether the texts begin and end alike, as far as the nearest hidden part of either."""
    shorter, longer = sorted((_HIDDEN.split(one), _HIDDEN.split(other)), key=len)
    if len(shorter) == 1:
        return len(longer) > 1 and shorter[0].startswith(longer[0]) and shorter[0].endswith(longer[-1])
    heads, tails = sorted((shorter[0], longer[0]), key=len), sorted((shorter[-1], longer[-1]), key=len)
    return heads[1].startswith(heads[0]) and tails[1].endswith(tails[0])


def _follow(
    archive: Archive, source: Source, position: int, sent: Iterable[bytes], *, whole: bool = False
) -> Overlap | None:
    """Compare line by line from `position`. None if they differ or, with `whole`, if the source ends first."""
    stored, remaining = _stored(archive, source, position, source.size), iter(sent)
    with suppress(DamagedChunkError):
        held, line = next(stored, None), next(remaining, None)
        while held and line is not None:
            content = held.content or b""
            if is_same_line(content, line):
                position, held, line = held.stop, next(stored, None), next(remaining, None)
            elif _is_torn(line):
                line = next(remaining, None)
            elif _is_torn(content):
                position, held = held.stop, next(stored, None)
            else:
                return None
        if line is None:
            return Overlap(source, position, [])
        return None if whole else Overlap(source, position, [line, *remaining])
    return None


def _is_torn(line: bytes) -> bool:
    """Whether it stands for a line with no whole record. One machine may have got it half written, and another not."""
    found = records.parse(line).records if PLACEHOLDER.encode() in line else []
    return len(found) == 1 and found[0].get("type") == PLACEHOLDER and not found[0].get("salvaged")


def _stored(archive: Archive, source: Source, start: int, stop: int) -> Iterator[lines.Line]:
    return lines.split(archive.chunks.read(source.id, start, stop), start)
