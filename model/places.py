"""Where kintail keeps its own files. Only their owner may read them."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    return platformdirs.user_data_path("kintail")


def archive_file() -> Path:
    return data_folder() / "archive.db"


def settings_file() -> Path:
    return platformdirs.user_config_path("kintail") / "settings.toml"


def token_file() -> Path:
    return platformdirs.user_config_path("kintail") / "token.json"


def open_private(path: Path, flags: int) -> int:
    """Open a file, creating it and its folder for the owner alone."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def printable(path: str | bytes | Path) -> str:
    """A path as valid Unicode, which a file name need not be."""
    return os.fsencode(path).decode(errors="backslashreplace")
