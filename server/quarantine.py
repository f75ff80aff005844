"""Keep a request that killed the server from doing so again when its client repeats it."""

from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from ..archive import Archive
from ..archive.viewing.viewers import Role
from ..importer.crashes import trials
from ..importer.crashes.notes import Suspects, noting
from ..importer.derive.deriver import Deriver
from ..importer.derive.rebuild import adopt_plugins
from .intake import Intake
from .requests import Address, Hook, Lines


class Change(NamedTuple):
    """What a request asks of a stream, in a form that can go to another process."""

    address: Address
    method: Callable[[Intake, Any], None]
    body: Hook | Lines

    def apply(self, archive: Archive, *, deriving: bool) -> int:
        """Apply it in the open transaction, and return how many lines were new."""
        intake = Intake(archive, self.address, deriving=deriving)
        self.method(intake, self.body)
        return intake.lines


class Quarantine:
    """Notes each change that is in hand, and tries it in a child process first if a server once died on it."""

    def __init__(self) -> None:
        self._suspects = Suspects()
        self._suspects.refresh()

    def note_unless_suspect(self, note: Callable[[str], None], owner: str, change: Change) -> None:
        """Note a change that shares a transaction. Raises if the change is a suspect, which needs `guarding`."""
        if (name := _name(owner, change)) in self._suspects:
            raise _RollbackError
        note(name)

    @contextmanager
    def guarding(self, archive: Archive, owner: str, change: Change) -> Generator[bool]:
        """Gives whether the change's lines may be interpreted. A trial decides, if a server died in this stream."""
        name, safe = _name(owner, change), True
        if name in self._suspects:
            try:
                trials.attempt_past_fatal_lines(partial(_try_and_roll_back, owner, change))
                self._suspects.clear([name])
            except trials.FatalWorkError:
                safe = False
                with archive.writing(owner):  # Or a new user's next request would, and then interpret these lines.
                    adopt_plugins(archive, Deriver(archive))
        with noting() as note:
            note(name)
            yield safe


class _RollbackError(Exception):
    """Ends a transaction that must not commit."""


def _name(owner: str, change: Change) -> str:
    return repr((owner, change.address, change.method.__name__))


def _try_and_roll_back(owner: str, change: Change) -> None:
    """Apply the change and roll it back. Any error is left for the real request to meet."""
    with suppress(Exception), Archive(Role.NOBODY) as archive, archive.writing(owner):
        change.apply(archive, deriving=True)
        raise _RollbackError
