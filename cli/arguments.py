"""What several commands take: the archive, `--json`, ids and times."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..archive import Archive
from ..archive.database import NO_LIMIT
from ..archive.viewing.viewers import Role
from ..model import settings
from ..model.errors import KintailError
from ..model.filter import Filter, FilterError, parse_moment
from ..model.session import LOCAL, Session
from ..model.settings import Settings
from ..vendors import PLUGINS
from .completion import LAST, SessionId
from .freshness import freshen
from .terminal import note

F = TypeVar("F", bound=Callable[..., Any])

EMPTY = "the archive is empty; run `kintail import`, or leave `kintail watch` running"
_ADVISED = "kintail.advised"  # In click's context: the user has been told why the archive is behind.

SESSION_ID = SessionId()


class _Count(click.ParamType[int]):
    """A whole number from 0 up. One beyond what a database takes is as good as no limit."""

    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if (count := click.INT.convert(value, param, ctx)) < 0:
            self.fail("give a number from 0 up")
        return min(count, NO_LIMIT)


json_option = click.option("--json", is_flag=True, help="Print one JSON document.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
limit_option = click.option("--limit", type=_Count(), metavar="N", help="Print at most this many.")


class NotCapturedError(KintailError):
    """No archived session has the id. One may yet be captured."""


def start(*, only_reads: bool = False) -> tuple[Archive, Settings]:
    """Open the archive. Every command reads the settings too, so that a mistake in them shows at once."""
    loaded = settings.load(PLUGINS.names)
    return click.get_current_context().with_resource(Archive(Role.OPERATOR, only_reads=only_reads)), loaded


def start_reading(*, finds_caller: bool = False) -> tuple[Archive, Settings]:
    """Open the archive for a command that answers from it: bring it up to date, or say that it is behind.

    Finding the calling agent, as `--mine` does too, captures everything by itself.
    """
    archive, loaded = start(only_reads=True)
    if not (finds_caller or click.get_current_context().params.get("mine")) and (reason := freshen(archive, loaded)):
        note(f"this may be out of date: {reason}")
        click.get_current_context().meta[_ADVISED] = True
    return archive, loaded


class Moment(click.ParamType[int]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        try:
            return parse_moment(str(value), self.name)
        except FilterError as error:
            self.fail(str(error))


def absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))


def calling_agent(archive: Archive) -> Session:
    from .caller import find_caller

    return find_caller(archive, settings.load(PLUGINS.names), sys.argv[1:])


def known(archive: Archive, given: str, user: str | None = None, *, or_erased: bool = False) -> Session:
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
    """The id that `known` takes for this session and no other, whatever is captured later."""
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
    """Those that are present, and those that were erased. A whole id never means a longer one, even once erased."""
    if not prefix:
        return [], []
    present = archive.listing.starting_with(prefix, user)
    erased = [s for s in map(archive.sessions.get, archive.tombstones.starting_with(prefix)) if user in (None, s.owner)]
    whole = archive.database.key(prefix)
    exact = [s for s in present if s.label == whole or whole in archive.listing.aliases(s)]
    # An erased namesake or alias gives way to the session that bears the name now.
    exact_erased = [s for s in erased if s.label == whole and all(s.owner != other.owner for other in exact)]
    return (exact, exact_erased) if exact or exact_erased else (present, erased)


def archived(archive: Archive, given: str) -> Session:
    session = known(archive, given)
    if not session.listed:
        raise NotCapturedError(
            f"{session.label} has no transcript in the archive; `kintail tree {given}` shows who names it"
        )
    return session


def nothing_found(archive: Archive, what: str) -> str:
    return f"no {what} matches; try fewer filters or words" if archive.listing.counts()[0] else empty_archive(archive)


def empty_archive(archive: Archive) -> str:
    """The message for an archive with no session, with advice only if the command has given none yet."""
    context = click.get_current_context(silent=True)
    if context and context.meta.get(_ADVISED):
        return "the archive is empty"
    if archive.files.noted() or archive.sources.troubled():  # Another import would find the same files.
        return "the files that were found hold no session yet; `kintail status` says why"
    return EMPTY
