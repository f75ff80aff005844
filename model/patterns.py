# pyright: reportMissingTypeStubs=false
"""A typed face for RE2, whose matching takes linear time whatever the pattern and the text."""

from collections.abc import Iterable, Iterator
from typing import Any

import re2

_re2: Any = re2
_OPTIONS = _re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 32 << 20


class Pattern:
    def __init__(self, pattern: str) -> None:
        try:
            self._compiled = _re2.compile(pattern.encode(), _OPTIONS)
        except _re2.error:
            raise ValueError("not a valid pattern") from None

    def spans(self, text: bytes) -> Iterator[tuple[int, int]]:
        """Empty matches are passed over."""
        for match in self._compiled.finditer(text):
            start, end = match.span()
            if end > start:
                yield start, end

    def last_groups(self, text: bytes) -> Iterator[tuple[int, int, int]]:
        """For each match, where it starts, and where its last group starts and ends."""
        for match in self._compiled.finditer(text):
            yield match.start(), *match.span(self._compiled.groups)


class PatternSet:
    def __init__(self, patterns: Iterable[str]) -> None:
        self._set = _re2.Set.SearchSet(_OPTIONS)
        # RE2 answers "no match" when it runs out of memory. A text's start always matches, which tells them apart.
        for pattern in (r"\A", *patterns):
            self._set.Add(pattern.encode())
        self._set.Compile()

    def matching(self, text: bytes) -> list[int]:
        """The indexes of the patterns that occur in the text."""
        found: list[int] | None = self._set.Match(text)
        if found is None:
            raise MemoryError("the text could not be scanned")
        return [index - 1 for index in found if index]
