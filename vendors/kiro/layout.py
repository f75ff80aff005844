"""What the paths under Kiro's roots say: which store a file is of, and whose it is."""

import re
from typing import Literal, NamedTuple

from ..plugin import Claimed
from ..roots import KIRO_DATABASE

StoreName = Literal["about", "ide", "database", "cli", "events"]
"""`about` is the description beside a transcript of `cli` or `events`."""

FULLNESS: dict[StoreName, int] = {"about": 0, "ide": 1, "database": 2, "cli": 3, "events": 4}

_SESSION_FOLDER = r"sessions/(?!cli/)[^/]+"
_FILES: tuple[tuple[StoreName, re.Pattern[str]], ...] = (
    ("cli", re.compile(r"sessions/cli/(?P<name>[^/]+)\.jsonl")),
    ("about", re.compile(r"sessions/cli/(?P<name>[^/.]+)\.json")),
    ("events", re.compile(rf"{_SESSION_FOLDER}/(?P<name>[^/]+)/messages\.jsonl")),
    ("events", re.compile(rf"{_SESSION_FOLDER}/(?P<top>[^/]+)/sub-executions/(?P<name>[^/]+)\.jsonl")),
    ("about", re.compile(rf"{_SESSION_FOLDER}/(?P<name>[^/]+)/session\.json")),
    ("ide", re.compile(r"workspace-sessions/[^/]+/(?!sessions\.json)(?P<name>[^/.]+)\.json")),
)
_FOLDERS = re.compile(rf"(workspace-)?sessions/[^/]+|{_SESSION_FOLDER}/[^/]+(/sub-executions)?")


class Place(NamedTuple):
    store: StoreName
    name: str
    top_level: str | None
    """The session in whose folder a child's file lies."""

    @property
    def source_name(self) -> str:
        return f"{self.store}/{self.name}"


def place_of(path: str) -> Place | None:
    for store, pattern in _FILES:
        if found := pattern.fullmatch(path):
            return Place(store, found["name"], found.groupdict().get("top"))
    return None


def leads_to_sessions(folder: str) -> bool:
    return _FOLDERS.fullmatch(folder) is not None


def claim(path: str) -> Claimed | None:
    """A description counts as one of its session's transcripts, since only it has the folder and many of the times."""
    if place := place_of(path):
        return Claimed("transcript", place.source_name, form="bytes" if path.endswith(".jsonl") else "document")
    return Claimed("transcript", path, form="database") if path == KIRO_DATABASE else None


def folder_key(name: str) -> str:
    return f"kiro {name}"
