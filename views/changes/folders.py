"""Decide whether an edit in some folder was made to the file at hand, or to a namesake.

The folder may be another clone, a worktree that is gone, a package of a monorepo, or another project altogether.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from ...model import places, project
from .checkout import CheckedOutFile
from .matching import Match

_BOILERPLATE = re.compile(r"\s*(?:import|from|#include|#!|use|using|require|package|if __name__)\b")
_LEAST_PRESENT = 1 / 3  # Of the files that were changed in the folder, this one included.
_SHORTEST_LONE_LINE = 30  # Characters. Many projects share a shorter one, such as `node_modules/`.


def top_of(path: str, name: str, file: CheckedOutFile) -> str | None:
    """The folder in which the edited path has this name, which is one of the file's. None if it is some other file."""
    if path == name:
        return ""
    if file.top is None:
        return "" if os.path.isabs(path) and _resolved(path) == file.path else None
    if not path.endswith(f"/{name}"):
        return None
    top = path.removesuffix(f"/{name}")
    if _resolved(top) == file.top or _is_worktree(top):
        return top
    if os.path.lexists(f"{top}/.git"):  # Within this checkout, it is a submodule.
        return None if places.is_within(_resolved(top), file.top) else top
    folders = top.split("/")
    namesakes = ("/".join([file.top, *folders[start:], name]) for start in range(1, len(folders)))
    return None if any(map(os.path.lexists, namesakes)) else top


def is_here(top: str, file: CheckedOutFile) -> bool:
    """Whether the folder is the file's own checkout, or a worktree within it."""
    return file.top is None or project.out_of_worktrees(_resolved(top)) == project.out_of_worktrees(file.top)


def accepted(top: str, matches: list[Match], changed: Iterable[str], file: CheckedOutFile) -> list[bool]:
    """For each edit in a folder that is not here, whether it was this file's all the same.

    `changed` has all the paths that the same sessions changed. In another project, few of them are in this checkout.
    """
    others = {path.removeprefix(f"{top}/") for path in changed if path.startswith(f"{top}/")} - file.names
    present = sum(os.path.lexists(f"{file.top}/{name}") for name in others)
    has_same_name = os.path.basename(top) == os.path.basename(file.top or "")
    if not has_same_name and (present + 1) / (len(others) + 1) < _LEAST_PRESENT:
        return [False] * len(matches)
    if any(_is_telling(match, file) for match in matches):
        return [True] * len(matches)
    is_likely = has_same_name or present * 2 > len(others)
    return [_fits(match, file) and (is_likely or not _is_slight(match, file)) for match in matches]


def _is_telling(match: Match, file: CheckedOutFile) -> bool:
    """Whether so much of an edit is in the file that its folder must have been a copy of this repository."""
    lines = _distinctive(match, file)
    return (len(lines) >= 3 and _fits(match, file)) or (len(lines) >= 6 and sum(map(len, lines)) >= 240)


def _fits(match: Match, file: CheckedOutFile) -> bool:
    return match.share > 0.5 and bool(_distinctive(match, file))


def _is_slight(match: Match, file: CheckedOutFile) -> bool:
    lines = _distinctive(match, file)
    return len(lines) == 1 and len(lines[0]) < _SHORTEST_LONE_LINE


def _distinctive(match: Match, file: CheckedOutFile) -> list[str]:
    lines = (file.lines[placed.line] for placed in match.placed)
    return [line.strip() for line in lines if not _BOILERPLATE.match(line)]


def _is_worktree(top: str) -> bool:
    """Whether the folder is a worktree, going by its place or by the file that git leaves in one."""
    if project.out_of_worktrees(top) != top and project.out_of_worktrees(os.path.dirname(top)) == os.path.dirname(top):
        return True
    with suppress(OSError, ValueError):
        if os.path.isfile(f"{top}/.git"):
            with open(f"{top}/.git", "rb") as pointer:
                return os.path.basename(os.path.dirname(pointer.read(4096).strip())) == b"worktrees"
    return False


def _resolved(path: str) -> str:
    with suppress(OSError, ValueError):  # A transcript's path can hold anything.
        return os.path.realpath(path) if os.path.isabs(path) else path
    return path
