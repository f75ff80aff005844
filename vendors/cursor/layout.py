"""What the paths under `~/.cursor` say: whose a transcript is, who its parent is, and a trace of its folder."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from ..plugin import Claimed

_TRANSCRIPT = re.compile(r"projects/[^/]+/agent-transcripts/((?:[^/]+/)*)([^/]+)\.(jsonl|txt)")
_FOLDERS = re.compile(r"projects/[^/]+(/agent-transcripts(/.+)?)?|chats/[^/]+(/[^/]+)?|acp-sessions/[^/]+")
_STORE = r"(?:chats/[^/]+|acp-sessions)/[^/]+"
_DATABASE = re.compile(rf"{_STORE}/store\.db|state\.vscdb")
_NAMES_FOLDER = re.compile(rf"{_STORE}/meta\.json|projects/[^/]+/\.workspace-trusted")
_NO_FOLDER = re.compile(r"empty-window|\d*")


class Transcript(NamedTuple):
    name: str
    parent: str | None
    top_level: str | None
    is_text: bool


def transcript_at(path: str) -> Transcript | None:
    if not (found := _TRANSCRIPT.fullmatch(path)):
        return None
    folders, name = found[1].split("/")[:-1], found[2]
    above = [folder for folder in folders if folder not in ("subagents", name)] if "subagents" in folders else []
    return Transcript(name, above[-1] if above else None, above[0] if above else None, found[3] == "txt")


def leads_to_chats(folder: str) -> bool:
    return _FOLDERS.fullmatch(folder) is not None


def claim(path: str) -> Claimed | None:
    if place := transcript_at(path):
        name = f"{place.parent}/{place.name}" if place.parent else place.name
        return Claimed("transcript", name, form="document" if place.is_text else "bytes")
    if _DATABASE.fullmatch(path):
        return Claimed("transcript", path, form="database")
    return Claimed("journal", path, form="document") if _NAMES_FOLDER.fullmatch(path) else None


def folder_key(path: str) -> str | None:
    """What stands for the working folder in a file's path. None if no folder was open."""
    top, _, rest = path.partition("/")
    name = rest.partition("/")[0]
    if top == "projects":
        return None if _NO_FOLDER.fullmatch(_slug(name)) else key_of_folder(name)
    return f"cursor {top} {name}" if name else None


def key_of_folder(folder: str) -> str:
    return f"cursor projects {_slug(folder)}"


def folder_above(path: str, key: str) -> str | None:
    """The folder with this key, if the absolute path lies in it. A slug cannot be undone, but it can be recognised."""
    named = PurePosixPath(path)
    if not named.is_absolute() or not key_of_folder(path).startswith(key):
        return None
    return next((str(folder) for folder in (named, *named.parents) if key_of_folder(str(folder)) == key), None)


def _slug(folder: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-")
