"""Read the installed packages' entry points. `importlib.metadata` takes longer to load than most queries to run."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple


class EntryPoint(NamedTuple):
    name: str
    value: str
    """`module:object`, perhaps followed by extras in brackets."""

    def load(self) -> Any:
        module, _, attributes = self.value.partition("[")[0].partition(":")
        return reduce(getattr, attributes.replace(".", " ").split(), import_module(module.strip()))


def entry_points(group: str) -> Iterator[EntryPoint]:
    for folder in _metadata_folders():
        with suppress(OSError), open(f"{folder}/entry_points.txt", encoding="utf-8", errors="replace") as file:
            section = ""
            for line in map(str.strip, file):
                name, equals, value = line.partition("=")
                if line.startswith("["):
                    section = line.strip("[]")
                elif section == group and equals and not line.startswith("#"):
                    yield EntryPoint(name.strip(), value.strip())


def _metadata_folders() -> list[str]:
    """One for each package. Of a package that is installed twice, the first on the path counts."""
    folders: dict[str, str] = {}
    for place in sys.path:
        with suppress(OSError):
            for name in os.listdir(place or "."):
                if name.endswith((".dist-info", ".egg-info")):
                    package = re.sub(r"[_.]+", "_", name.rpartition(".")[0].partition("-")[0]).lower()
                    folders.setdefault(package, os.path.join(place, name))
    return list(folders.values())
