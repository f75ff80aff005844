"""What a rule is, and the text it is given."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..model.patterns import Match, Pattern

Span = tuple[int, int]

_LOOK_BACK = 200  # Bytes. Rules look only so far around a match, which keeps their time linear.


class Passage:
    """A text to search, less the quoted strings in it that are searched as texts of their own."""

    def __init__(self, text: bytes, strings: Sequence[Span] = ()) -> None:
        self.text = text
        self._strings = strings

    def search(self, pattern: Pattern, position: int) -> Match | None:
        """The first match from the position on that starts in none of those strings."""
        while match := pattern.search(self.text, position):
            index = bisect_right(self._strings, (match.start(), len(self.text))) - 1
            if index < 0 or self._strings[index][1] <= match.start():
                return match
            position = max(self._strings[index][1], match.end())
        return None

    def matches(self, pattern: Pattern) -> Iterator[Match]:
        position = 0
        while match := self.search(pattern, position):
            yield match
            position = match.end()


class Rule(NamedTuple):
    hint: str
    """An RE2 pattern that occurs wherever the rule finds something. Most texts have no hint, and are read no further.

    It is looked for before margins and JSON's escapes are taken off, so it must not depend on a line's start, and
    must allow for backslashes before a quote, and for `\\n` and `\\t` as two characters.
    """
    find: Callable[[Passage], Iterable[Span]]


def line_before(text: bytes, position: int) -> bytes:
    """What stands before the position on its line, or the end of that if the line is long."""
    return text[max(position - _LOOK_BACK, 0) : position].rpartition(b"\n")[2]
