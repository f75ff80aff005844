"""Where kintail keeps its own files. Only their owner may read them."""

import os
import sys
from hashlib import blake2b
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


def choice_file(name: str, archive: str) -> Path:
    """A file of the user's choices for the archive at this path or address. It is never in the data folder."""
    folder, usual = platformdirs.user_config_path("kintail"), Path.home() / ".local/share/kintail/archive.db"
    if sys.platform == "darwin":
        usual = Path.home() / "Library/Application Support/kintail/archive.db"
        if folder == data_folder():
            folder = Path.home() / "Library/Preferences/kintail"
    if archive == str(archive_file()):
        archive = os.path.realpath(archive)
    if archive == os.path.realpath(usual):
        return folder / f"{name}.json"
    # An archive elsewhere, such as a scratch one for somebody else's files, must not take over the usual one's server.
    return folder / f"{name}-{blake2b(os.fsencode(archive), digest_size=6).hexdigest()}.json"


def open_private(path: Path, flags: int) -> int:
    """Open a file, creating it and its folder for the owner alone."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(path, flags | os.O_CREAT, 0o600)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def printable(path: str | bytes | Path) -> str:
    """A path as valid Unicode, which a file name need not be."""
    return os.fsencode(path).decode(errors="backslashreplace")
