"""What the paths under Kimi's roots mean."""

import re
from typing import NamedTuple

from ...model.session import Ref
from ..fields import UUID

MAIN = "main"
FOLDER_LIST = "kimi.json"

_FOLDER = re.compile(r"sessions/[^/]+(?:/[^/]+(?:/(?:sub)?agents(?:/[^/]+)?)?)?")
_FILE = re.compile(
    r"sessions/(?P<project>[^/]+)/(?P<folder>[^/]+)/(?:state\.json|agents/(?P<agent>[^/]+)/wire\.jsonl"
    r"|(?P<legacy>wire\.jsonl|subagents/(?P<legacy_agent>[^/]+)/(?:wire\.jsonl|meta\.json)))"
)
_MIGRATED = re.compile(rf"ses_({UUID})")


class Place(NamedTuple):
    project: str
    folder: str
    """The name of the session's folder."""
    agent: str
    is_legacy: bool

    @property
    def root(self) -> Ref:
        return root_named(self.folder)

    @property
    def session(self) -> Ref:
        return self.member(self.agent)

    @property
    def is_migrated(self) -> bool:
        return self.root.name != self.folder

    def member(self, agent: str) -> Ref:
        """Agent ids repeat in every session, so a child is named after its root."""
        return self.root if agent == MAIN else Ref(f"{self.root.name}:{agent}")


def root_named(name: str) -> Ref:
    """A session that `kimi migrate` has copied keeps its first id."""
    return Ref(migrated[1] if (migrated := _MIGRATED.fullmatch(name)) else name)


def folder_key(name: str) -> str:
    return f"kimi {name}"


def leads_to_agents(folder: str) -> bool:
    return _FOLDER.fullmatch(folder) is not None


def place_of(path: str) -> Place | None:
    if not (file := _FILE.fullmatch(path)):
        return None
    return Place(file["project"], file["folder"], file["agent"] or file["legacy_agent"] or MAIN, bool(file["legacy"]))
