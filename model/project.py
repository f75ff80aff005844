"""Folders as projects. They may be another machine's or long gone, so nothing here looks at a disk."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import PureWindowsPath

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\")
_NAME = re.compile(r"[^\\/]+")
_LONG_PATH = "\\\\?\\"
_HOME = re.compile(r"(?:[a-z]:)?(?:/root|(?:/var)?/(?:home|users)/[^/]+)?", re.IGNORECASE)
# Agents put worktrees in `.worktrees/NAME` or `.PROGRAM/worktrees/NAME`, in the repository or in the user's home.
_WORKTREES = re.compile(r"(?P<above>.*?)[\\/]\.(?:[^\\/]+[\\/])?worktrees[\\/](?P<name>[^\\/]+)(?P<below>.*)")


def is_absolute(folder: str) -> bool:
    """Whether the path is absolute on any system."""
    return folder.startswith("/") or bool(_WINDOWS.match(folder))


def projects_of(folders: Collection[str]) -> dict[str, str]:
    """The project of each of one user's folders: the folder itself, or its repository's if it is a worktree."""
    spellings: dict[str, str] = {}
    projects = {folder: out_of_worktrees(_tidy(folder)) for folder in sorted(folders)}
    projects = {folder: spellings.setdefault(_comparable(project), project) for folder, project in projects.items()}
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for project in spellings.values():
        if not _WORKTREES.fullmatch(project):
            by_name[PureWindowsPath(project).name].append(project)
    return {folder: _namesake(project, by_name) or project for folder, project in projects.items()}


def short_names(projects: Collection[str]) -> dict[str, str]:
    """Each project's name, with as many of the folders above it as it takes to tell it from the others."""
    endings = {path: [path[start.start() :] for start in _NAME.finditer(path)][::-1] for path in projects}
    uses = Counter(ending for own in endings.values() for ending in own)
    return {path: next((ending for ending in own if uses[ending] == 1), path) for path, own in endings.items()}


def is_within(folder: str, wanted: str) -> bool:
    """Whether the folder is in or under `wanted`, which is an absolute path or the name of any folder in its path."""
    path = _comparable(folder)
    if is_absolute(wanted):
        return path.startswith(_comparable(wanted))
    return _name_in(folder, wanted) in f"/{path}"


def is_same(folder: str, wanted: str) -> bool:
    """Whether the folder is `wanted` itself, which is an absolute path or a name."""
    path = _comparable(folder)
    return path == _comparable(wanted) if is_absolute(wanted) else f"/{path}".endswith(_name_in(folder, wanted))


def out_of_worktrees(folder: str) -> str:
    """The matching folder in the repository, if the path shows a worktree inside one."""
    while (found := _WORKTREES.fullmatch(folder)) and not _is_home(found["above"]):
        folder = found["above"] + found["below"]
    return folder


def _is_home(folder: str) -> bool:
    return bool(_HOME.fullmatch(folder.replace("\\", "/"))) or folder == os.path.expanduser("~")


def _namesake(folder: str, by_name: dict[str, list[str]]) -> str | None:
    """A worktree under the user's home has its repository's name in its path. One project alone may bear that name."""
    if not (found := _WORKTREES.fullmatch(folder)):
        return None
    names = {found["name"], *PureWindowsPath(found["below"]).parts[1:2]}
    candidates = [project for name in names for project in by_name.get(name, ())]
    return candidates[0] if len(candidates) == 1 else None


def _tidy(folder: str) -> str:
    if not _WINDOWS.match(folder):
        return folder.rstrip("/") or "/"
    path = str(PureWindowsPath(folder.removeprefix(_LONG_PATH)))
    return path[:1].upper() + path[1:]


def _comparable(folder: str) -> str:
    """The path with forward slashes and one at its end. Windows ignores case."""
    if _WINDOWS.match(folder):
        folder = _tidy(folder).replace("\\", "/").casefold()
    return f"{folder.rstrip('/')}/"


def _name_in(folder: str, name: str) -> str:
    """The name between slashes, as it would stand in the folder's comparable path."""
    if _WINDOWS.match(folder):
        name = name.replace("\\", "/").casefold()
    return f"/{name.strip('/')}/"
