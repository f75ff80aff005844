"""Find the lines of an edit in a file as it is now. Indentation is ignored, since tools and formatters change it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...model.message import Edit
from .diff import diff, lines_of

_KEYWORDS = frozenset((
    *("begin", "break", "case", "catch", "continue", "default", "do", "done", "else", "end", "err", "esac", "except"),
    *("false", "fi", "finally", "if", "nil", "none", "null", "pass", "return", "then", "true", "try"),
))  # fmt: skip
_WORD = re.compile(r"\w+")
_LEAST_LETTERS = 4
_SHORTEST_FRAGMENT = 12  # Characters of an edit that begins or ends within a line.
_MOST_REPEATS = 50  # A line that stands in more places than this is not placed.
_REACH = 4  # Lines on either side that can tell repeats apart.


class Placed(NamedTuple):
    line: int
    """Its index in the file."""
    neighbours: int
    """How many of the edit's lines around it stand around it in the file too."""
    is_new: bool
    """The edit wrote it, and did not merely repeat it as context."""


class Match(NamedTuple):
    placed: list[Placed]
    sought: int
    """How many of the edit's new lines are telling enough to be looked for."""
    removed: set[int]
    """The lines of the file that equal one which the edit took out."""
    repeated: set[int]
    """Those that were there before the edit, by its old text."""

    @property
    def share(self) -> float:
        """How much of the edit's new text is in the file, from 0 to 1."""
        return len(self.placed) / self.sought if self.sought else 0


def _is_trivial(line: str) -> bool:
    """Whether anyone might have typed it, as with a bracket, `else:` or `return x`."""
    return sum(len(word) for word in _WORD.findall(line[:200]) if word.lower() not in _KEYWORDS) < _LEAST_LETTERS


class Matcher:
    """Finds edits among one file's lines."""

    def __init__(self, lines: list[str]) -> None:
        self._lines = [line.strip() for line in lines]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for index, line in enumerate(self._lines):
            self._places[line].append(index)
        self._text = "\n".join(["", *self._lines, ""])

    def match(self, edit: Edit) -> Match:
        old, new = ([line.strip() for line in lines_of(text)] for text in (edit.old, edit.new))
        if edit.old and edit.new:
            self._complete_ends(old, new, edit.new)
        gone = Counter(old) - Counter(new)
        removed, repeated = set(self._unique(gone)), set(self._unique(set(old) - set(gone)))
        sought = [index for index, line in enumerate(new) if not _is_trivial(line)]
        if not any(new[index] in self._places for index in sought):
            return Match([], len(sought), removed, repeated)
        added = Counter(new) - Counter(old)  # A line that was only moved about is not new.
        is_new = [sign == "+" and text in added for sign, text in diff(old, new) if sign != "-"]
        places = ((index, self._place(new, index)) for index in sought)
        return Match([Placed(*place, is_new[i]) for i, place in places if place], len(sought), removed, repeated)

    def _unique(self, lines: Counter[str] | set[str]) -> Iterator[int]:
        return (places[0] for line in lines if len(places := self._places.get(line, [])) == 1)

    def _complete_ends(self, old: list[str], new: list[str], text: str) -> None:
        """An edit's text can begin and end within a line. Make such an end whole, if just one line can hold it."""
        last = len(new) - 1
        for index in {0, last}:
            fragment = new[index]
            if len(fragment) >= _SHORTEST_FRAGMENT and fragment not in self._places and fragment not in old:
                starts_line = index > 0 or text.startswith(("  ", "\t")) or text.endswith("\n")
                ends_line = index < last or text.endswith("\n")
                wanted = "\n" * starts_line + fragment + "\n" * ends_line
                if self._text.count(wanted) == 1:
                    new[index] = self._lines[self._text.count("\n", 1, self._text.find(wanted) + 1)]

    def _place(self, new: list[str], index: int) -> tuple[int, int] | None:
        """The one line of the file that fits best, and how well."""
        places = self._places.get(new[index], [])
        if len(places) > _MOST_REPEATS:
            return None
        ranked = sorted(((self._neighbours(new, index, place), place) for place in places), reverse=True)
        if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
            return None
        return ranked[0][1], ranked[0][0]

    def _neighbours(self, new: list[str], index: int, place: int) -> int:
        count = 0
        for direction in (-1, 1):
            for step in range(direction, direction * (_REACH + 1), direction):
                if not (0 <= index + step < len(new) and 0 <= place + step < len(self._lines)):
                    break
                if new[index + step] != self._lines[place + step]:
                    break
                count += bool(new[index + step])
        return count
