"""Parse a shell script within a budget.

tree-sitter takes quadratic time and memory over a long pipeline or a run of brackets. So one parse is given only so
much work, and a longer script is parsed in several. Work is counted and never timed, so that the same text always
gives the same statements.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

_LONGEST = 4 << 20  # Characters of a script that are read.
_MOST_TICKS = 100  # In one parse. The parser ticks every 100 operations, which is 3 or 4 simple commands.
_STEPS_PER_TICK = 50
_CHUNK = 256  # Bytes that the lexer gets at a time. It asks again whenever it goes back, so its work can be counted.
_MOST_CHUNKS = 30_000  # In one parse.
_SEPARATORS = (";", "&", "\n")
# The grammar hands code points to C's character tables, which end at 255 and depend on the locale.
_AS_ASCII = bytes(range(128)) + b"x" * 128


class OverBudgetError(Exception):
    """A script has used up its budget."""


class Budget:
    """The work left for one script, in steps. A step is about the visit of one syntax node."""

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise OverBudgetError


def statements(script: str, budget: Budget) -> Iterator[tuple[list[Node], bytes]]:
    """For each parse, the top-level nodes with their separators, and the bytes to which their offsets refer."""
    source, start = script[:_LONGEST].encode(errors="replace"), 0
    while start < len(source):
        reader = _Reader(source, start)
        nodes, parsed = reader.parse(budget), source[start : reader.end]
        if not reader.cut_short:
            yield nodes, parsed
            return
        if whole := _count_whole(nodes):
            yield nodes[:whole], parsed
            start += nodes[whole].start_byte
        else:  # One statement fills the parse. What was read of it counts, and the rest is read as a script.
            yield nodes, parsed
            start = _next_command(source, start, reader.end)


def _next_command(source: bytes, start: int, end: int) -> int:
    """Where the command that `end` cuts through begins. If that is `start`, where the next line does."""
    found = ((source.rfind(mark, start, end), mark) for mark in (b"\n", b";", b"&&", b"||"))
    following = [place + len(mark) for place, mark in found if place >= 0]
    return max(following, default=source.find(b"\n", end) + 1 or len(source))


def _count_whole(nodes: list[Node]) -> int:
    """How many nodes come before the statement that the end of the parse cut through."""
    starts = [
        place
        for place, (before, node) in enumerate(pairwise(nodes), 1)
        if node.start_byte and (before.type in _SEPARATORS or before.end_point[0] < node.start_point[0])
    ]
    strays = (place for place, node in enumerate(nodes) if node.is_error or not _is_statement_or_separator(node))
    first_stray = next(strays, len(nodes))
    return max([place for place in starts if place <= first_stray] or starts, default=0)


def _is_statement_or_separator(node: Node) -> bool:
    return node.is_named or node.type in _SEPARATORS


class _Reader:
    """Feeds one parse, and feigns the end of the script once that has had its share of work."""

    def __init__(self, source: bytes, start: int) -> None:
        self.cut_short = False
        self.end = start
        """How far into the source the lexer has been let."""
        self._source = source
        self._start = start
        self._ticks = self._chunks = 0

    def parse(self, budget: Budget) -> list[Node]:
        root = Parser(_language()).parse(self._read, progress_callback=self._tick).root_node
        budget.spend(self._ticks * _STEPS_PER_TICK + self._chunks)
        nodes = root.children
        return nodes[0].children if len(nodes) == 1 and nodes[0].is_error else nodes

    def _tick(self, offset: int, has_error: bool) -> bool:
        self._ticks += 1
        return False  # Cancelling would discard what has been parsed.

    def _read(self, offset: int, point: Point) -> bytes:
        position = self._start + offset
        self._chunks += 1
        if self._ticks > _MOST_TICKS or self._chunks > _MOST_CHUNKS:
            self.cut_short = True
            return b""
        self.end = max(self.end, position + _CHUNK)
        return self._source[position : position + _CHUNK].translate(_AS_ASCII)


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())
