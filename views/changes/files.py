"""The files that some sessions changed, and the commits that they made."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...archive import Archive
from ...archive.facts.calls import Call
from ...model import clock
from ...model.message import Commit, Edit
from ...model.session import Session
from ..documents import Document
from .diff import DiffLine, diff, lines_of
from .edits import EditReader

Status = Literal["written", "edited", "deleted", "moved"]

_AMENDING = re.compile(r"\bcommit\b[^\n;&|]{0,400}\s--amend\b")


class Hunk(NamedTuple):
    call: Call
    lines: list[DiffLine]
    undone: bool

    def cleaned(self, clean: Callable[[str], str]) -> "Hunk":
        """The diff of both sides once each is cleaned whole. A diff parts a secret from the line that gives it away."""
        old, new = ("".join(f"{text}\n" for sign, text in self.lines if sign != other) for other in "+-")
        return self._replace(lines=diff(lines_of(clean(old)), lines_of(clean(new))))


@dataclass(slots=True)
class ChangedFile:
    """All that one session did to one file."""

    path: str
    session: Session
    status: Status
    """`written` if the session wrote it whole, and `moved` if it is now under another name."""
    moved_from: str | None = None
    hunks: list[Hunk] = field(default_factory=list[Hunk])

    def count(self, sign: str) -> int:
        return sum(line.sign == sign for hunk in self.hunks for line in hunk.lines)

    @property
    def remarks(self) -> list[str]:
        """What its counts do not tell, apart from where it was moved from."""
        undone = [hunk.undone for hunk in self.hunks]
        gone = [self.status] if self.status in ("deleted", "moved") else []
        return gone + (["undone"] if all(undone) else ["partly undone"] if any(undone) else [])

    def patch(self) -> Iterator[str]:
        """A diff to be read. It cannot be applied, as calls give no line numbers."""
        yield f"--- {self.moved_from or self.path}"
        yield f"+++ {'/dev/null' if self.status == 'deleted' else self.path}"
        for call, lines, undone in self.hunks:
            if lines:
                yield f"@@ {self.session.label} {call.tool or ''} {call.call} @@" + " undone" * undone
                yield from (sign + text for sign, text in lines)


class MadeCommit(NamedTuple):
    commit: Commit
    session: Session
    call: Call
    amended: bool = False
    """The same session went on to replace it with `git commit --amend`."""


class Changed(NamedTuple):
    sessions: list[Session]
    files: list[ChangedFile]
    commits: list[MadeCommit]
    unconfirmed: list[tuple[Session, str]]
    """The other files that a session asked to edit, in calls with no result. Some vendors record none."""


def changed_by(archive: Archive, session: Session, *, tree: bool) -> Changed:
    members = archive.listing.subtree(session) if tree else [session]
    return changed_among(archive, [member for member in members if member.listed])


def changed_among(archive: Archive, sessions: Sequence[Session]) -> Changed:
    """What these sessions changed. The files come in the order of their sessions, and then of their paths."""
    by_id, replay = {session.id: session for session in sessions}, _Replay(archive)
    commits: list[MadeCommit] = []
    for call in archive.changes.of_sessions(by_id):
        replay.add(by_id[call.session], call)
        for commit in call.made_commits:
            _add_commit(commits, MadeCommit(commit, by_id[call.session], call))
    order = {session: place for place, session in enumerate(by_id)}
    files = sorted(replay.files.values(), key=lambda file: (order[file.session.id], file.path))
    asked = ((call.session, path) for call in archive.changes.unanswered_edits(by_id) for path in call.paths)
    unconfirmed = [(by_id[session], path) for session, path in sorted(set(asked) - replay.files.keys())]
    return Changed(list(sessions), files, commits, unconfirmed)


def _add_commit(commits: list[MadeCommit], made: MadeCommit) -> None:
    """Append it. If it amends the latest commit on its branch, which is the same session's, mark that one."""
    if _AMENDING.search(made.call.command or ""):
        on_branch = [index for index, each in enumerate(commits) if each.commit.branch == made.commit.branch]
        if on_branch and (latest := commits[on_branch[-1]]).session.id == made.session.id:
            commits[on_branch[-1]] = latest._replace(amended=True)
    commits.append(made)


def changes_document(changed: Changed, *, patch: bool) -> Document:
    return {
        "branch": next((session.branch for session in changed.sessions if session.branch), None),
        "files": [file_document(file, patch=patch) for file in changed.files],
        "commits": list(map(commit_document, changed.commits)),
        "unconfirmed": unconfirmed_documents(changed),
    }


def unconfirmed_documents(changed: Changed) -> list[Document]:
    return [{"path": path, "session": session.label} for session, path in changed.unconfirmed]


def file_document(file: ChangedFile, *, patch: bool) -> Document:
    return {
        "path": file.path,
        "session": file.session.label,
        "status": file.status,
        "moved_from": file.moved_from,
        "added": file.count("+"),
        "removed": file.count("-"),
        "calls": list(dict.fromkeys(hunk.call.call for hunk in file.hunks if hunk.call.call)),
        "undone_calls": list(dict.fromkeys(hunk.call.call for hunk in file.hunks if hunk.call.call and hunk.undone)),
        **({"patch": "".join(f"{line}\n" for line in file.patch())} if patch else {}),
    }


def commit_document(made: MadeCommit) -> Document:
    about = {"session": made.session.label, "call": made.call.call or None, "at": clock.rfc3339(made.call.ended_at)}
    return made.commit._asdict() | about | {"amended": made.amended}


class _Replay:
    """Follows the edits in order, so that writing or deleting a whole file counts only the lines that changed."""

    def __init__(self, archive: Archive) -> None:
        self.files: dict[tuple[int, str], ChangedFile] = {}
        self._reader = EditReader(archive)
        self._contents: dict[str, tuple[int, str]] = {}
        """The files whose whole text is known, each with the time of the call that left it so."""

    def add(self, session: Session, call: Call) -> None:
        for edit in self._reader.edits(call):
            if edit.moved_from:
                self._file(session, edit.moved_from, "moved", call, [])
                if content := self._contents.pop(edit.moved_from, None):
                    self._contents[edit.path] = content
            old = self._whole_text(call, edit.path) if edit.old is None else lines_of(edit.old)
            status = "deleted" if edit.new is None else "written" if edit.old is None else "edited"
            file = self._file(session, edit.path, status, call, diff(old, lines_of(edit.new)))
            file.moved_from = edit.moved_from or file.moved_from
            if not file.hunks[-1].undone:
                self._follow(call, edit)

    def _file(self, session: Session, path: str, status: Status, call: Call, lines: list[DiffLine]) -> ChangedFile:
        file = self.files.setdefault((session.id, path), ChangedFile(path, session, status))
        file.status = "written" if (file.status, status) == ("written", "edited") else status
        file.hunks.append(Hunk(call, lines, self._reader.is_undone(call)))
        return file

    def _whole_text(self, call: Call, path: str) -> list[str]:
        """The file's lines as the earlier edits left them, or as the session last read them, whichever is later."""
        at, text = self._contents.get(path, (-1, ""))
        reads = ((look, lines) for look, lines in self._reader.seen_before(call, path) if look.kind == "read")
        latest = next(reads, None)
        return latest[1] if latest and (latest[0].started_at or 0) > at else lines_of(text)

    def _follow(self, call: Call, edit: Edit) -> None:
        _, text = self._contents.pop(edit.path, (0, None))
        if edit.old is None and edit.new is not None:
            self._contents[edit.path] = call.started_at or 0, edit.new
        elif text is not None and edit.old and edit.old in text:
            self._contents[edit.path] = call.started_at or 0, text.replace(edit.old, edit.new or "", 1)
