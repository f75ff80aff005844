"""Read the files in which a program says where its sessions are. Nothing else of such a file is kept."""

import stat
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ..model.source import signature
from .fields import word

_LARGEST_SETTINGS = 1 << 20

T = TypeVar("T")


def read_config(file: Path, pick: Callable[[bytes], T], largest: int) -> T | None:
    """What `pick` takes from the file's content. None if the file is unreadable or too large, or on a `ValueError`.

    Roots are asked for every second, so the file is opened only when it has changed.
    """
    try:
        status = file.stat()
        readable = stat.S_ISREG(status.st_mode) and status.st_size <= largest
        return _picked(file, signature(status), pick) if readable else None
    except OSError:
        return None


def configured_folder(settings: Path, home: Path, pick: Callable[[bytes], object]) -> Path | None:
    """The folder that a settings file names. `pick` takes that setting from the file's content."""
    folder = word(read_config(settings, pick, _LARGEST_SETTINGS))
    if not folder or "\0" in folder:
        return None
    if folder.startswith("~/"):
        return home / folder[2:]
    return Path(folder) if folder.startswith("/") else None  # Any other depends on where the program is started.


@lru_cache(24)
def _picked(file: Path, _signature: str, pick: Callable[[bytes], object]) -> Any:
    try:
        return pick(file.read_bytes())
    except ValueError:
        return None
