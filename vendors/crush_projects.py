"""Crush's registry of projects, which alone says where the databases are and which folder each belongs to."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import records
from .config_files import read_config
from .fields import tables, text
from .plugin import default_and_override
from .user_folders import data_folders

DATABASE = "crush.db"

_LARGEST_REGISTRY = 8 << 20


def databases(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return list(dict.fromkeys(file for _, file in _projects(home, environment)))


def using(database: str) -> list[str]:
    """The folders in which Crush was started with this database. It may lie in a copy of a home folder."""
    file = Path(database)
    for home in (Path.home(), *file.parents):
        projects = _projects(home, os.environ if home == Path.home() else {})
        if folders := {folder for folder, found in projects if os.path.realpath(found) == database}:
            return sorted(folders)
    return [str(file.parent.parent)] if file.parent.name == ".crush" else []


def _projects(home: Path, environment: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """Each project's folder, and its database if that exists."""
    shared = data_folders(home, environment)
    moved = environment.get("CRUSH_GLOBAL_DATA")
    for place in {place: None for folder in shared for place in default_and_override(folder / "crush", moved)}:
        for folder, data in read_config(place / "projects.json", _listed_in, _LARGEST_REGISTRY) or ():
            if file := _database_in(data, home):
                yield folder, file


def _database_in(data: Path, home: Path) -> Path | None:
    """The registry in a copy of a home folder still names the original, so the ends of its paths are tried too."""
    places = [home.joinpath(*data.parts[start:]) for start in range(1, len(data.parts) - 1)]
    if home == Path.home():
        places.insert(0, data)
    return next((place / DATABASE for place in places if os.path.isfile(place / DATABASE)), None)


def _listed_in(registry: bytes) -> list[tuple[str, Path]]:
    """Each project's folder, and the folder of its data."""
    projects = tables(records.whole(registry).get("projects"))
    pairs = ((text(project.get("path")), text(project.get("data_dir"))) for project in projects)
    return [(folder, Path(folder, data or ".crush")) for folder, data in pairs if folder.startswith("/")]
