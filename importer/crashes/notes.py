"""Notes of the work in hand, from which the next process learns what one that died was doing."""

import fcntl
import os
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...model import places
from ...model.digest import digest

_SUFFIX = ".underway"
_LIFETIME = 24 * 3600  # Seconds. Work that nobody has taken up again by then is gone, or was finished.


@contextmanager
def noting(*, only_latest: bool = False) -> Generator[Callable[[str], None]]:
    """Gives a function that notes the name of some work. The notes outlast the block only if the process dies in it.

    With `only_latest`, each note replaces the one before.
    """
    descriptor: int | None = None

    def note(name: str) -> None:
        nonlocal descriptor
        with suppress(OSError):  # A full disk must stop no work that would fit.
            descriptor = _create(held) if descriptor is None else descriptor
            if only_latest:
                os.lseek(descriptor, 0, os.SEEK_SET)
            os.write(descriptor, f"{_token(name):17}\n".encode())  # Padded, so that it covers any other.

    with ExitStack() as held:
        yield note


class Suspects:
    """The work that was in hand when a process died. Most of it is innocent: the process may just have been killed."""

    def __init__(self) -> None:
        self._tokens: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return bool(self._tokens) and _token(name) in self._tokens

    def refresh(self) -> None:
        self._tokens = {token for _, tokens in _abandoned() for token in tokens}

    def clear(self, names: Iterable[str]) -> None:
        cleared = set(map(_token, names))
        self._tokens -= cleared
        for file, tokens in _abandoned():
            with suppress(OSError):
                if tokens <= cleared:
                    file.unlink()
                elif tokens & cleared:
                    file.write_text("\n".join(tokens - cleared))


def _token(name: str) -> str:
    """A hash, so that no path or id outlasts `forget` here."""
    return f"{digest(name.encode(errors='surrogatepass')):x}"


def _create(held: ExitStack) -> int:
    file = places.data_folder() / f"{secrets.token_hex(8)}{_SUFFIX}"
    descriptor = places.open_private(file, os.O_WRONLY)
    held.callback(os.close, descriptor)
    held.callback(_remove, file)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()


def _abandoned() -> Iterator[tuple[Path, set[str]]]:
    """The files of notes that no living process has locked. Old ones are deleted."""
    for file in places.data_folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError), file.open(errors="replace") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if time.time() - file.stat().st_mtime > _LIFETIME:
                file.unlink()
            elif tokens := set(stream.read().split()):  # An empty one may be new, and about to be locked.
                yield file, tokens
