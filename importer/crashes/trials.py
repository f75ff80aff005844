"""Try work in a process of its own, to learn whether it is fatal and which lines make it so.

A line is blamed only when this process has seen two others die on it. From then on it is read as a damaged line, until
this process ends. Its bytes are archived as ever, and the next rebuild tries it again.
"""

import os
import resource
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

from ...model.digest import digest
from ...model.system.workers import spawning
from ..lines import Line

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")

_MOST_ATTEMPTS = 11  # Enough to get past five fatal lines.


class FatalWorkError(Exception):
    """The work killed the process that tried it."""

    def __init__(self, line: int | None = None) -> None:
        self.line = line
        """The digest of the line that it was parsing, if any."""


@dataclass(slots=True)
class _Setup:
    """How this process treats lines."""

    fatal: set[int] = field(default_factory=set[int])
    skips_all: bool = False
    parent: "Connection | None" = None
    """In a trial, the process to tell of each line."""


_setup = _Setup()


def without_fatal(lines: Iterable[Line]) -> Iterable[Line]:
    """The lines, with those that are known to be fatal emptied."""
    return _blanked(lines) if _setup.fatal or _setup.parent else lines


def working_on(line: Line | None) -> None:
    """For more work on a line that `without_fatal` has given: if this process dies now, the line is to blame."""
    if _setup.parent:
        _tell("line", line and digest(line.content or b""))


def attempt(work: Callable[[], T], *, skipping_all: bool = False) -> T:
    """Do picklable work in a new process, and return or raise what it does. Where none can start, do it here."""
    context = spawning()
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=(work, _Setup(_setup.fatal, skipping_all, sender)), daemon=True)
    kind, value = None, None
    with receiver:
        with sender, suppress(OSError):
            process.start()
        try:
            with suppress(EOFError, OSError):
                while kind not in ("returned", "raised"):
                    kind, value = receiver.recv()
        finally:
            if process.pid:
                process.kill()
                process.join()
    return work() if kind is None else _outcome(kind, value)


def attempt_past_fatal_lines(work: Callable[[], T]) -> T:
    """Attempt the work until it passes. Raises `FatalWorkError` if no few lines are to blame."""
    last: FatalWorkError | None = None
    for _ in range(_MOST_ATTEMPTS):
        try:
            return attempt(work)
        except FatalWorkError as death:
            if last is None or last.line != death.line:
                last = death
            elif death.line is None:
                raise
            else:
                _setup.fatal.add(death.line)
                last = None
    raise FatalWorkError


def _outcome(kind: str, value: Any) -> Any:
    if kind == "returned":
        return value
    raise value if kind == "raised" else FatalWorkError(value)


def _run(work: Callable[[], object], setup: _Setup) -> None:
    """The main function of a trial's process."""
    global _setup
    _setup = setup
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Its parent ends it.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold transcripts.
    _tell("line", None)
    try:
        result = work()
    except Exception as error:
        _tell("raised", error)
    else:
        _tell("returned", result)


def _blanked(lines: Iterable[Line]) -> Iterator[Line]:
    for line in lines:
        key = digest(line.content or b"")
        _tell("line", key)
        try:
            yield replace(line, content=None) if _setup.skips_all or key in _setup.fatal else line
        finally:
            _tell("line", None)


def _tell(kind: str, value: object) -> None:
    if _setup.parent:
        try:
            _setup.parent.send((kind, value))
        except BrokenPipeError:  # The parent was killed, and its work should end with it.
            os._exit(0)
