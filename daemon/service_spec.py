"""Record what the daemon needs from this shell, since a service does not get the shell's environment."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..discovery import roots
from ..discovery.files import Root
from ..model import places
from ..model.errors import KintailError
from ..model.service import ServiceSpec
from ..vendors import PLUGINS
from ..vendors.plugin import Plugin

# Neither a unit nor a property list can hold these: controls, bytes that are not UTF-8, and non-characters.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")


def record() -> ServiceSpec:
    executable = _executable()
    environment = {"HOME": os.path.abspath(Path.home())} | _root_overrides() | _own_folders() | _certificate_paths()
    for name, value in (environment | {"the path of kintail": executable}).items():
        if _UNWRITABLE.search(value):
            raise KintailError(f"{name} holds a control character or invalid UTF-8; a service needs another path")
    return ServiceSpec((executable, "watch", "--service"), environment)


def _executable() -> str:
    """The path of `kintail`, with symlinks kept: an installer's link outlasts the folder that it points to."""
    path = os.path.abspath(sys.argv[0])
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise KintailError("the kintail program cannot be found; run this through the installed `kintail` command")
    return path


def _root_overrides() -> dict[str, str]:
    """The variables that move a vendor's root. A value is made absolute if its plugin reads it as a path."""
    overrides: dict[str, str] = {}
    for plugin in PLUGINS.values():
        asked = _RecordingEnvironment()
        found = roots.usual(plugin, Path.home(), asked)
        for name in sorted(asked.names):
            if not (value := os.environ.get(name)):
                continue
            if "://" not in value and _roots_with(plugin, name, _absolute(value)) == found:
                overrides[name] = _absolute(value)
            elif _roots_with(plugin, name, "") != found:  # A database server's URI names none, and may hold a password.
                overrides[name] = value
    return overrides


def _roots_with(plugin: Plugin, name: str, value: str) -> list[Root]:
    return roots.usual(plugin, Path.home(), {**os.environ, name: value})


def _own_folders() -> dict[str, str]:
    """The XDG variables. An unused one is empty, since the manager's own value could lead to another archive."""
    in_use = {"XDG_DATA_HOME": places.data_folder().parent, "XDG_CONFIG_HOME": places.settings_file().parent.parent}
    return {
        name: str(folder.absolute()) if Path(os.environ.get(name, "").strip()) == folder else ""
        for name, folder in in_use.items()
    }


def _certificate_paths() -> dict[str, str]:
    recorded: dict[str, str] = {}
    if file := os.environ.get("SSL_CERT_FILE"):
        recorded["SSL_CERT_FILE"] = _absolute(file)
    if folders := os.environ.get("SSL_CERT_DIR"):
        recorded["SSL_CERT_DIR"] = os.pathsep.join(_absolute(one) for one in folders.split(os.pathsep) if one)
    return recorded


def _absolute(path: str) -> str:
    return str(Path(os.path.expanduser(path)).absolute())


class _RecordingEnvironment(Mapping[str, str]):
    """The environment, noting each name that is looked up. It lists nothing, so no token is swept up."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def __getitem__(self, name: str) -> str:
        self.names.add(name)
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True
