"""Find the folder for sessions that a program's own settings name. Nothing else of the file is kept."""

import stat
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ..model.source import signature
from .fields import word

_LARGEST = 1 << 20


def configured_folder(settings: Path, home: Path, pick: Callable[[bytes], object]) -> Path | None:
    """`pick` takes the value from the file's content, and may raise `ValueError`.

    This is asked every second, so the file is opened only when it has changed.
    """
    try:
        status = settings.stat()
        readable = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST
        folder = _picked(settings, signature(status), pick) if readable else ""
    except OSError:
        return None
    if folder.startswith("~/"):
        return home / folder[2:]
    return Path(folder) if folder.startswith("/") else None  # Any other depends on where the program is started.


@lru_cache(16)
def _picked(settings: Path, _signature: str, pick: Callable[[bytes], object]) -> str:
    try:
        folder = word(pick(settings.read_bytes())) or ""
    except ValueError:
        return ""
    return "" if "\0" in folder else folder
