"""What a path says about a session.

A file's *place* is the part of its path that survives a move: `<time>_<id>` for a session. Children lie in a folder
named after their parent's file: `<time>_<id>/Scout` in OMP, and `<time>_<id>/<run>/run-0/session` or
`<time>_<id>/forks/<time>_<id>` with the pi-subagents extension.
"""

import re
import zlib

from ...model.session import Ref
from ..fields import UUID, word
from ..records import Record

ARTIFACTS = "subagent-artifacts"
"""The folder in which pi-subagents keeps its logs, which repeat the children's sessions."""

_STEM = re.compile(r"(\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:-\d+)?Z)_([^/]+)")
_PROJECT = re.compile(r"--[^/]+--")
# One step from a parent's place to its child's: any folders of the extension's, and then the file's name.
_GENERATION = re.compile(rf"(?:(?:[^/]+/(?:run|parallel|async)-[0-9a-f-]+|[0-9a-f]{{8}}|{UUID}|forks)/)*[^/]+")
_GENERATED_ID = re.compile(rf"{UUID}|[0-9a-f]{{16,}}")
_ABOVE_PROJECTS = (".pi", ".omp", "agent", "sessions")


def may_hold_sessions(folder: str) -> bool:
    """A root can be any folder that the user names, so only what looks like Pi's is searched."""
    *above, name = folder.split("/")
    return name.startswith("-") or name in _ABOVE_PROJECTS or any(map(_STEM.fullmatch, (*above, name)))


def is_transcript(path: str) -> bool:
    """`--session` can give a file any name, which is taken only inside a project's folder."""
    parts = path.split("/")
    in_project = len(parts) > 1 and _PROJECT.fullmatch(parts[-2]) is not None
    return path.endswith(".jsonl") and ARTIFACTS not in parts and (in_project or any(map(_STEM.fullmatch, parts)))


def place_of(path: str) -> str:
    parts = re.split(r"[/\\]", path.removesuffix(".jsonl"))
    top = next((index for index, part in enumerate(parts) if _STEM.fullmatch(part)), -1)
    return "/".join(parts[top:])


def is_unique(place: str) -> bool:
    """Whether the place can belong to one session only, as a bare `session` cannot."""
    return _STEM.match(place) is not None


def ancestors_of(place: str) -> list[Ref]:
    """The sessions in whose folders a file lies, outermost first."""
    return [session_at(place[: step.end()]) for step in _GENERATION.finditer(place)][:-1]


def session_at(place: str) -> Ref:
    """The name by which other files know a session. If the session has another, this one is its alias."""
    stem = _STEM.fullmatch(place)
    if not stem:
        return Ref(place)
    return Ref(stem[2]) if _GENERATED_ID.fullmatch(stem[2]) else Ref(stem[2], stem[1])


def session_in(path: str, header: Record) -> Ref:
    """The session that a header names. An id that a caller chose is unique only in its project, so it gets a scope."""
    name = word(header.get("id")) or session_at(place_of(path)).name
    if _GENERATED_ID.fullmatch(name):
        return Ref(name)
    beginning = f"{header.get('timestamp')} {header.get('cwd')}"
    return Ref(name, f"{zlib.crc32(beginning.encode()):08x}")
