"""An edit as the lines of a diff."""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple

_MOST_COMPARED = 4_000_000  # Pairs of lines. Beyond that, a diff would take seconds.


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    text: str


def lines_of(text: str | None) -> list[str]:
    """Split at newlines alone, as git and editors number lines."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def diff(old: list[str], new: list[str]) -> list[DiffLine]:
    """Every line of both, in order. Very long texts are compared only for what they begin and end with."""
    start = next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    pairs = zip(reversed(old[start:]), reversed(new[start:]), strict=False)
    end = next((i for i, (a, b) in enumerate(pairs) if a != b), min(len(old), len(new)) - start)
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    steps = [("replace", 0, len(before), 0, len(after))]
    if 0 < len(before) * len(after) <= _MOST_COMPARED:
        steps = SequenceMatcher(None, before, after).get_opcodes()
    lines = [DiffLine(" ", line) for line in old[:start]]
    for step, old_start, old_stop, new_start, new_stop in steps:
        lines += (DiffLine(" " if step == "equal" else "-", line) for line in before[old_start:old_stop])
        lines += (DiffLine("+", line) for line in after[new_start:new_stop] if step != "equal")
    return lines + [DiffLine(" ", line) for line in old[len(old) - end :]]
