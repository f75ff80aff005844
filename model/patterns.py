# pyright: reportMissingTypeStubs=false
"""Typed wrappers for RE2, whose matching takes linear time whatever the pattern and the text."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import re2

_re2: Any = re2
_OPTIONS = _re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 32 << 20


class Match(Protocol):
    def start(self, group: int = 0, /) -> int: ...
    def end(self, group: int = 0, /) -> int: ...
    def span(self, group: int = 0, /) -> tuple[int, int]: ...


class Pattern:
    """One compiled pattern, for UTF-8 text. Raises ValueError if it is not valid RE2."""

    def __init__(self, pattern: str) -> None:
        try:
            self._compiled = _re2.compile(pattern.encode(), _OPTIONS)
        except _re2.error:
            raise ValueError("not a valid pattern") from None

    def spans(self, text: bytes) -> Iterator[tuple[int, int]]:
        """Where each match starts and ends, leaving out empty ones."""
        for match in self._compiled.finditer(text):
            start, end = match.span()
            if end > start:
                yield start, end

    def search(self, text: bytes, start: int = 0) -> Match | None:
        return self._compiled.search(text, start)


class PatternSet:
    """Many patterns that are looked for in one pass."""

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
