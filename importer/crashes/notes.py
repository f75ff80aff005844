"""Notes of the work in hand, from which the next process learns what one that died was doing."""

import atexit
import fcntl
import os
import secrets
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...model import places
from ...model.digest import digest

_SUFFIX = ".underway"
_LIFETIME = 24 * 3600  # Seconds. Work that nobody has taken up again by then is gone, or was finished.


class _NoteFile:
    """It is locked until it is removed, or its process dies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / f"{secrets.token_hex(8)}{_SUFFIX}"
        self._descriptor = places.open_private(self._path, os.O_WRONLY)
        self._size = 0
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        except OSError:
            self.remove()
            raise
        atexit.register(self._unlink)

    def is_in(self, folder: Path) -> bool:
        """False also if somebody has deleted it."""
        return folder == self._folder and os.fstat(self._descriptor).st_nlink > 0

    def write(self, name: str, *, over_last: bool) -> None:
        start = 0 if over_last else self._size
        self._size = start + os.pwrite(self._descriptor, f"{_token(name):17}\n".encode(), start)  # All are as long.

    def blank(self) -> None:
        os.pwrite(self._descriptor, b" " * self._size, 0)
        self._size = 0

    def remove(self) -> None:
        atexit.unregister(self._unlink)
        self._unlink()
        os.close(self._descriptor)

    def _unlink(self) -> None:
        with suppress(OSError):
            self._path.unlink()


_blank_files: list[_NoteFile] = []
"""They are used again, since making and removing one would be a tenth of the cost of a live line."""


@contextmanager
def noting(*, only_latest: bool = False) -> Generator[Callable[[str], None]]:
    """Gives a function that notes the name of some work. The notes outlast the block only if the process dies in it.

    With `only_latest`, each note replaces the one before.
    """
    file: _NoteFile | None = None

    def note(name: str) -> None:
        nonlocal file
        with suppress(OSError):  # A full disk must stop no work that would fit.
            file = file or _take_blank(places.data_folder())
            file.write(name, over_last=only_latest)

    try:
        yield note
    finally:
        if file:
            _give_back(file)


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


def _take_blank(folder: Path) -> _NoteFile:
    with suppress(IndexError):
        while not (file := _blank_files.pop()).is_in(folder):
            file.remove()
        return file
    return _NoteFile(folder)


def _give_back(file: _NoteFile) -> None:
    try:
        file.blank()
    except OSError:  # Some file systems need room even to overwrite.
        with suppress(OSError):
            file.remove()
    else:
        _blank_files.append(file)


def _abandoned() -> Iterator[tuple[Path, set[str]]]:
    """The files of notes that no living process has locked. Old ones are deleted."""
    for file in places.data_folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError), file.open(errors="replace") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
            content = stream.read()
            # An empty one, unlike a blank one, may be new and about to be locked.
            if content.isspace() or time.time() - file.stat().st_mtime > _LIFETIME:
                file.unlink()
            elif content:
                yield file, set(content.split())
