"""The agent that wrote each line of a file, going by content and by the path within the repository.

A wrong author is worse than none, so a line stays without one wherever the evidence is thin.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

from ...archive import Archive
from ...archive.facts.calls import Call
from ...model import clock
from ...model.message import Edit
from ...model.session import Session
from ..documents import Document
from . import folders
from .checkout import CheckedOutFile
from .edits import EditReader
from .matching import Match, Matcher, Placed

_MOST_NAMES = 20  # That one file has had.
_CLOCK_SKEW = 10 * clock.MINUTE


class BlamedLine(NamedTuple):
    number: int
    text: str
    call: Call | None
    session: Session | None
    root: Session | None

    def document(self) -> Document:
        call, session = self.call, self.session
        return {
            "line": self.number,
            "session": session and session.label,
            "user": session and (session.owner or None),
            "root": self.root and self.root.label,
            "vendor": session and session.vendor,
            "agent": session and session.agent,
            "tool": call and call.tool,
            "call": call and (call.call or None),
            "at": clock.rfc3339(call and call.started_at),
            "text": self.text,
        }


class _Evidence(NamedTuple):
    call: Call
    edit: Edit
    top: str
    """Where the repository was, going by the edit's path."""
    match: Match
    undone: bool


class _Claim(NamedTuple):
    by: _Evidence
    neighbours: int
    is_disputed: bool = False


def blame(archive: Archive, file: CheckedOutFile) -> list[BlamedLine]:
    reader, session_of = EditReader(archive), cache(archive.listing.get)
    authors = _Authors(reader, file)
    for evidence in sorted(
        _of_this_file(archive, reader, file), key=lambda e: (e.call.started_at or 0, e.call.message)
    ):
        authors.add(evidence)
    lines: list[BlamedLine] = []
    for index, text in enumerate(file.lines):
        call = authors.of(index)
        session = call and session_of(call.session)
        lines.append(BlamedLine(index + 1, text, call, session, session and session_of(session.root)))
    return lines


def _of_this_file(archive: Archive, reader: EditReader, file: CheckedOutFile) -> Iterator[_Evidence]:
    """The edits of the file, without those of other projects' files of the same name."""
    by_top: defaultdict[str, list[_Evidence]] = defaultdict(list)
    for evidence in _under_its_names(archive, reader, file):
        by_top[evidence.top].append(evidence)
    for top, found in by_top.items():
        if folders.is_here(top, file):
            yield from found
        elif sessions := {each.call.session for each in found if each.match.placed}:
            changed = (path for call in archive.changes.of_sessions(sessions) for path in call.changed_paths)
            yield from compress(found, folders.accepted(top, [each.match for each in found], changed, file))


def _under_its_names(archive: Archive, reader: EditReader, file: CheckedOutFile) -> Iterator[_Evidence]:
    """Every edit of a file of this name, or of a name from which agents moved it."""
    matcher, top_of = Matcher(file.lines), cache(partial(folders.top_of, file=file))
    names = sorted(file.names)
    for name in names:  # The list grows as moves are found.
        for call in archive.changes.naming(name if file.top else os.path.basename(name)):
            if all(top_of(path, name) is None for path in call.changed_paths):
                continue
            for edit in reader.edits(call):
                if (top := top_of(edit.path, name)) is None:
                    continue
                former = edit.moved_from and edit.moved_from.removeprefix(f"{top}/" if top else "")
                if former and former not in names and len(names) < _MOST_NAMES:
                    names.append(former)
                yield _Evidence(call, edit, top, matcher.match(edit), reader.is_undone(call))


class _Authors:
    """Follows the edits in order, and keeps for each line the claim that stands."""

    def __init__(self, reader: EditReader, file: CheckedOutFile) -> None:
        self._reader, self._file = reader, file
        self._claims: dict[int, _Claim] = {}
        self._present: defaultdict[int, set[str]] = defaultdict(set)
        """For each line, the folders in which it is known to stand so far, whoever wrote it."""

    def of(self, line: int) -> Call | None:
        claim = self._claims.get(line)
        return claim.by.call if claim and not claim.is_disputed else None

    def add(self, evidence: _Evidence) -> None:
        match = evidence.match
        for line, neighbours, _ in self._written(evidence):
            self._claims[line] = _settled(self._claims.get(line), _Claim(evidence, neighbours))
        if evidence.undone:  # A rewind may have restored the file, so the edit says nothing of what it held later.
            return
        for line in match.removed:
            self._claims.pop(line, None)
            self._present.pop(line, None)
        for line in (*match.repeated, *(placed.line for placed in match.placed)):
            self._present[line].add(evidence.top)

    def _written(self, evidence: _Evidence) -> list[Placed]:
        """The lines that the edit wrote, and did not merely repeat."""
        written = [p for p in evidence.match.placed if p.is_new and not self._was_committed(p.line, evidence)]
        if evidence.edit.old is not None:
            return written
        written = [placed for placed in written if not self._was_present(placed.line, evidence.top)]
        looks = self._reader.seen_before(evidence.call, evidence.edit.path) if written else ()
        seen = {line.strip() for _, lines in looks for line in lines}
        return [placed for placed in written if self._file.lines[placed.line].strip() not in seen]

    def _was_present(self, line: int, top: str) -> bool:
        """What an agent wrote in another folder may never have come here. A line that is older than both has."""
        return top in self._present[line] if line in self._claims else bool(self._present[line])

    def _was_committed(self, line: int, evidence: _Evidence) -> bool:
        """Whether git had the line before the call. Clocks differ, so an edit that says what is new gets some slack."""
        committed_at, called_at = self._file.committed_at.get(line), evidence.call.started_at
        slack = 0 if evidence.edit.old is None else _CLOCK_SKEW
        return committed_at is not None and called_at is not None and committed_at + slack <= called_at


def _settled(earlier: _Claim | None, later: _Claim) -> _Claim:
    """Which of two claims to the same line stands."""
    if earlier is None or earlier.by.undone:
        return later
    # An edit that fits the place not at all wrote some other line of the same text, which is gone.
    if later.by.undone or (earlier.neighbours and not later.neighbours):
        return earlier
    if earlier.by.top == later.by.top:
        return later._replace(is_disputed=earlier.is_disputed)
    # Both wrote it in folders of their own, as parallel attempts do. More is left of the attempt that was kept.
    if earlier.by.match.share == later.by.match.share:
        return later._replace(is_disputed=True)
    return max(earlier, later, key=lambda claim: claim.by.match.share)
