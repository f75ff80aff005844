"""The folders in which programs keep a user's data and settings, on Linux and on macOS."""

from collections.abc import Mapping
from pathlib import Path

from .plugin import default_and_override

ON_MACOS = "Library/Application Support"


def data_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """`$XDG_DATA_HOME` and `~/.local/share`, which most command-line programs use on macOS too."""
    return default_and_override(home / ".local/share", environment.get("XDG_DATA_HOME"))


def editor_folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    """Where VS Code and the editors that are built on it each have a folder. The one for macOS comes last."""
    return [*default_and_override(home / ".config", environment.get("XDG_CONFIG_HOME")), home / ON_MACOS]
