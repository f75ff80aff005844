"""Find the session that a user means: by an id, a prefix, `last`, or as the calling agent."""

import sys
from pathlib import Path

from ..archive import Archive
from ..model import settings
from ..model.errors import KintailError
from ..model.filter import Filter
from ..model.session import LOCAL, Session
from ..vendors import PLUGINS
from .completion import LAST
from .opening import empty_archive


class NotCapturedError(KintailError):
    """No archived session has the id. One may yet be captured."""


def calling_agent(archive: Archive) -> Session:
    from .caller import find_caller

    return find_caller(archive, settings.load(PLUGINS.names), sys.argv[1:])


def find_session(archive: Archive, given: str, user: str | None = None, *, or_erased: bool = False) -> Session:
    """The session with this id or unique prefix, or `USER/ID`. It may be one that is known only by its id."""
    given = given.strip()
    if given == LAST:
        return _newest_here(archive)
    named, _, prefix = given.partition("/")
    present, erased = _matches(archive, prefix, named)
    if not (present or erased):
        present, erased = _matches(archive, given, user)
    matches = present + erased if or_erased else present
    if len({session.owner for session in matches}) > 1:
        choices = ", ".join(f"{session.owner}/{session.label}" for session in matches[:5])
        raise KintailError(f"several users have a session that starts with {given}; use one of {choices}")
    if len({session.label for session in matches}) > 1:
        raise KintailError(f"several sessions start with {given}; use one of {', '.join(s.label for s in matches[:5])}")
    if present or len(matches) == 1:
        return matches[0]
    if erased:
        raise KintailError(f"no session has the id {given!r} any more; it was forgotten or pruned")
    if not archive.listing.counts()[0]:
        raise NotCapturedError(empty_archive(archive))
    whose = f" of {user}" if user else ""
    raise NotCapturedError(
        f"no session{whose} has the id {given!r}; `kintail list` shows the ids, and `kintail import` adds new ones"
    )


def full_id(session: Session) -> str:
    """The id that `find_session` takes for this session and no other, whatever is captured later."""
    return f"{session.owner}/{session.label}"


def _newest_here(archive: Archive) -> Session:
    """The newest top-level session that began in this folder, or else anywhere in its repository."""
    here = Path.cwd()
    # A home that is a repository of dotfiles holds every project.
    folders = (folder for folder in (here, *here.parents) if not Path.home().resolve().is_relative_to(folder))
    top = next((folder for folder in folders if (folder / ".git").exists()), None)
    sessions = archive.listing.matching(Filter(roots=True, projects=(str(top or here),), users=(LOCAL,)))
    if found := [session for session in sessions if session.cwd == str(here)] or (top and sessions):
        return found[0]
    raise NotCapturedError(f"`last` means the newest session of this folder, and none began in {here}; give an id")


def _matches(archive: Archive, prefix: str, user: str | None) -> tuple[list[Session], list[Session]]:
    """The present and the erased sessions with this prefix. A whole id never means a longer one, even once erased."""
    if not prefix:
        return [], []
    present = archive.listing.starting_with(prefix, user)
    erased = [s for s in map(archive.sessions.get, archive.tombstones.starting_with(prefix)) if user in (None, s.owner)]
    whole = archive.database.key(prefix)
    exact = [s for s in present if s.label == whole or whole in archive.listing.aliases(s)]
    # An erased namesake or alias gives way to the session that bears the name now.
    exact_erased = [s for s in erased if s.label == whole and all(s.owner != other.owner for other in exact)]
    return (exact, exact_erased) if exact or exact_erased else (present, erased)


def find_archived(archive: Archive, given: str) -> Session:
    """Like `find_session`, for a command that needs the session's transcript."""
    session = find_session(archive, given)
    if not session.listed:
        raise NotCapturedError(
            f"{session.label} has no transcript in the archive; `kintail tree {given}` shows who names it"
        )
    return session
