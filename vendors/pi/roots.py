"""The folders in which Pi keeps sessions."""

import stat
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ...model.source import signature
from .. import records
from ..fields import word
from ..plugin import default_and_override

_LARGEST_SETTINGS = 1 << 20


def session_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    agents = default_and_override(home / ".pi/agent", environment.get("PI_CODING_AGENT_DIR"))
    given = environment.get("PI_CODING_AGENT_SESSION_DIR")
    return [
        *(agent / "sessions" for agent in agents),
        *default_and_override(home / ".omp/agent/sessions", given),
        *(folder for agent in agents if (folder := _configured(agent / "settings.json", home))),
    ]


def _configured(settings: Path, home: Path) -> Path | None:
    """Asked every second, so the file is opened only when it has changed."""
    try:
        status = settings.stat()
        readable = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_SETTINGS
        folder = _session_dir(settings, signature(status)) if readable else ""
    except OSError:
        return None
    if folder.startswith("~/"):
        return home / folder[2:]
    return Path(folder) if folder.startswith("/") else None  # Any other depends on where Pi is started.


@lru_cache(8)
def _session_dir(settings: Path, _signature: str) -> str:
    try:
        folder = word(records.whole(settings.read_bytes()).get("sessionDir")) or ""
    except ValueError:
        return ""
    return "" if "\0" in folder else folder
