"""Agents that write marked lines now, half of them as Codex and half as Claude Code."""

import itertools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

from .sink import MARK
from .writers import Claude, Codex

PROJECT = "liveagents"
LINES_A_SECOND = 5
_FILLER = " The totals in the cart add up, so the taxes are next." * 6
_serial = itertools.count()


class Written(NamedTuple):
    writer: Any
    mark: str
    messages: int
    """How many the session has with this one."""
    at: float


def new_mark() -> str:
    return f"{MARK}{next(_serial)}x"


def append(writer: Any, text: str) -> None:
    """Exactly one line."""
    if isinstance(writer, Codex):
        writer.response({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
    else:
        writer.say(text)


class Agents:
    """Their files are removed at the end, so that the next program meets the same history."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._messages: dict[Any, int] = {}
        self._kinds = itertools.cycle((Codex, Claude))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        for writer in self._messages:
            writer.file.close()
            writer.path.unlink()
            writer.path.with_suffix(".meta.json").unlink(missing_ok=True)

    def begin(self, parent: Any = None) -> Written:
        kind, mark, at = type(parent) if parent else next(self._kinds), new_mark(), time.monotonic()
        writer = kind(self._home, parent, cwd=f"/home/dev/{PROJECT}")
        writer.ask(mark + _FILLER)
        self._messages[writer] = 1
        if parent:
            self._messages[parent] += 1  # The spawning call.
        return Written(writer, mark, 1, at)

    def say(self, writer: Any) -> Written:
        mark, at = new_mark(), time.monotonic()
        append(writer, mark + _FILLER)
        self._messages[writer] += 1
        return Written(writer, mark, self._messages[writer], at)

    def chatter(self, writers: list[Any], done: Callable[[float], bool]) -> list[Written]:
        """Evenly spread, on a schedule that waits for no reader. `done` is given the seconds so far."""
        written, began, turns = [], time.monotonic(), itertools.cycle(writers)
        while not written or not done(time.monotonic() - began):
            time.sleep(max(0, began + len(written) / len(writers) / LINES_A_SECOND - time.monotonic()))
            written.append(self.say(next(turns)))
        return written
