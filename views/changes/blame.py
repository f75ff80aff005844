"""The agent that wrote each line of a file, going by content and by the path within the repository.

A wrong author is worse than none, so a line stays without one wherever the evidence is thin.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ...archive import Archive
from ...archive.calls import Call
from ...model import clock, places, project
from ...model.message import Edit
from ..documents import Document
from .checkout import CheckedOutFile
from .edits import EditReader
from .matching import Match, Matcher

_MOST_NAMES = 20  # That one file has had.
_CLOCK_SKEW = 10 * clock.MINUTE
_BOILERPLATE = re.compile(r"\s*(?:import|from|#include|#!|use|using|require|package|if __name__)\b")


class _Evidence(NamedTuple):
    call: Call
    edit: Edit
    top: str
    """Where the repository was, going by the edit's path."""
    match: Match


class _Claim(NamedTuple):
    call: Call
    neighbours: int


def authors_of(archive: Archive, file: CheckedOutFile) -> list[Call | None]:
    """For each line, the call that wrote it."""
    reader = EditReader(archive)
    evidence = sorted(_evidence(archive, reader, file), key=lambda each: (each.call.started_at or 0, each.call.message))
    trusted = {each.top for each in evidence if _is_here(each.top, file) or _is_telling(each.match, file)}
    claims: dict[int, _Claim] = {}
    known: set[int] = set()  # The lines that are known to have been there so far, whoever wrote them.
    for call, edit, top, match in evidence:
        if not (top in trusted or _fits(match, file)):
            continue
        for line in match.removed:
            claims.pop(line, None)
        known = (known - match.removed) | match.repeated
        written = [placed for placed in match.placed if placed.is_new]
        if edit.old is None:  # A whole file repeats whatever it held before.
            written = [placed for placed in written if placed.line not in known]
            seen = {
                line.strip() for _, lines in (reader.seen_before(call, edit.path) if written else ()) for line in lines
            }
            written = [placed for placed in written if file.lines[placed.line].strip() not in seen]
        for line, neighbours, _ in written:
            if not _was_committed_before(file, line, call, edit) and _outweighs(neighbours, claims.get(line)):
                claims[line] = _Claim(call, neighbours)
        known.update(placed.line for placed in match.placed)
    return [claims[line].call if line in claims else None for line in range(len(file.lines))]


def blame_documents(archive: Archive, file: CheckedOutFile) -> Iterator[Document]:
    session_of = cache(archive.listing.get)
    for number, (text, call) in enumerate(zip(file.lines, authors_of(archive, file), strict=True), 1):
        session = call and session_of(call.session)
        yield {
            "line": number,
            "session": session and session.label,
            "root": session and session_of(session.root).label,
            "vendor": session and session.vendor,
            "agent": session and session.agent,
            "tool": call and call.tool,
            "call": call and (call.call or None),
            "at": clock.rfc3339(call and call.started_at),
            "text": text,
        }


def _evidence(archive: Archive, reader: EditReader, file: CheckedOutFile) -> Iterator[_Evidence]:
    """Every edit of the file, also under the names from which agents moved it."""
    matcher, session_of = Matcher(file.lines), cache(archive.sessions.get)
    names = sorted(file.names)
    for name in names:  # The list grows as moves are found.
        for call in archive.changes.naming(name):
            tops = {path: _top_of(path, name, session_of(call.session).cwd, file) for path in call.changed_paths}
            for edit in reader.edits(call) if any(top is not None for top in tops.values()) else ():
                if (top := tops.get(edit.path)) is None:
                    continue
                former = edit.moved_from and edit.moved_from.removeprefix(f"{top}/" if top else "")
                if former and former not in names and len(names) < _MOST_NAMES:
                    names.append(former)
                yield _Evidence(call, edit, top, matcher.match(edit))


def _top_of(path: str, name: str, cwd: str | None, file: CheckedOutFile) -> str | None:
    """The folder in which the edited path is the file of this name. None if it is some other file."""
    if path == name:
        return ""
    if file.top is None or not path.endswith(f"/{name}"):
        return None
    top = path.removesuffix(f"/{name}")
    if top == file.top or project.out_of_worktrees(top) != top:
        return top
    # A namesake in a subfolder of this checkout, or of the one in which the agent was started.
    below = [base for base in (file.top, cwd) if base and base != top and places.is_within(top, base)]
    is_namesake = any(os.path.lexists(os.path.join(file.top, os.path.relpath(path, base))) for base in below)
    return None if is_namesake and not os.path.lexists(f"{top}/.git") else top


def _is_here(top: str, file: CheckedOutFile) -> bool:
    return file.top is None or project.out_of_worktrees(top) == project.out_of_worktrees(file.top)


def _is_telling(match: Match, file: CheckedOutFile) -> bool:
    """Whether so much of an edit is in the file that its folder must have been a copy of this repository."""
    lines = _distinctive(match, file)
    return (len(lines) >= 3 and _fits(match, file)) or (len(lines) >= 6 and sum(map(len, lines)) >= 240)


def _fits(match: Match, file: CheckedOutFile) -> bool:
    """Whether an edit in a folder that may be another project's is this file's all the same."""
    return len(match.placed) * 2 > match.sought and bool(_distinctive(match, file))


def _distinctive(match: Match, file: CheckedOutFile) -> list[str]:
    lines = (file.lines[placed.line] for placed in match.placed)
    return [line.strip() for line in lines if not _BOILERPLATE.match(line)]


def _was_committed_before(file: CheckedOutFile, line: int, call: Call, edit: Edit) -> bool:
    """Only a call that writes a whole file cannot say which lines are new, so any other gets the benefit of doubt."""
    committed_at = file.committed_at.get(line)
    skew = 0 if edit.old is None else _CLOCK_SKEW
    return committed_at is not None and call.started_at is not None and committed_at + skew <= call.started_at


def _outweighs(neighbours: int, earlier: _Claim | None) -> bool:
    """A later edit that fits the place not at all wrote some other line of the same text, which is gone."""
    return earlier is None or neighbours > 0 or earlier.neighbours == 0
