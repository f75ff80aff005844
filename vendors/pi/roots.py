"""The folders in which Pi keeps sessions."""

from collections.abc import Mapping
from pathlib import Path

from .. import records
from ..config_files import configured_folder
from ..plugin import default_and_override


def session_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    agents = default_and_override(home / ".pi/agent", environment.get("PI_CODING_AGENT_DIR"))
    given = environment.get("PI_CODING_AGENT_SESSION_DIR")
    return [
        *(agent / "sessions" for agent in agents),
        *default_and_override(home / ".omp/agent/sessions", given),
        *(folder for agent in agents if (folder := configured_folder(agent / "settings.json", home, _session_dir))),
    ]


def _session_dir(settings: bytes) -> object:
    return records.whole(settings).get("sessionDir")
