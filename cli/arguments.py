"""What several commands take: the archive, `--json`, ids, times and filters."""

import os
import re
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar, get_args

import click

from ..archive import Archive
from ..archive.viewers import Role
from ..model import clock, settings
from ..model.errors import KintailError
from ..model.session import Filter, Session, State
from ..model.settings import Settings
from ..vendors import PLUGINS

F = TypeVar("F", bound=Callable[..., Any])

EMPTY = "the archive is empty; run `kintail import`, or leave `kintail watch` running"

_AGO = re.compile(r"(\d{1,5}) ?([mhdw])")
_UNITS = {"m": clock.MINUTE, "h": clock.HOUR, "d": 24 * clock.HOUR, "w": 7 * 24 * clock.HOUR}

json_option = click.option("--json", is_flag=True, help="Print one JSON document.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
limit_option = click.option("--limit", type=click.IntRange(0, 1 << 62), metavar="N", help="Print at most this many.")


def start() -> tuple[Archive, Settings]:
    """Every command reads the settings, so that a mistake in them shows at once."""
    loaded = settings.load(PLUGINS.names)
    return click.get_current_context().with_resource(Archive(Role.OPERATOR)), loaded


class Moment(click.ParamType[int]):
    name = "date"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).strip()
        if text == "now":
            return clock.now()
        if ago := _AGO.fullmatch(text):
            return max(clock.now() - int(ago[1]) * _UNITS[ago[2]], 0)
        try:
            return clock.from_datetime(datetime.fromisoformat(text).astimezone())
        except (ValueError, OverflowError):
            self.fail("give a date as YYYY-MM-DD, a time as YYYY-MM-DDTHH:MM, an age such as 3h or 7d, or now")


def absolute(folder: str) -> str:
    return os.path.abspath(os.path.expanduser(folder))


def filter_options(command: F) -> F:
    for option in (
        limit_option,
        click.option("--state", type=click.Choice(get_args(State)), help="Only sessions in this state."),
        click.option("--since", type=Moment(), help="Only sessions active since a date, or an age such as 3h or 7d."),
        click.option("--project", metavar="DIR", help="Only sessions under this folder, or a folder of this name."),
        click.option("--vendor", metavar="NAME", help="Only this program's sessions."),
        click.option("--user", metavar="NAME", help="Only the sessions that this user of a server uploaded."),
        click.option("--roots", is_flag=True, help="Only sessions with no parent."),
        click.option("--mine", is_flag=True, help="Only the direct children of the agent that runs this command."),
        click.option("--parent", metavar="ID", help="Only this session's direct children."),
    ):
        command = option(command)
    return command


def filter_from(archive: Archive, options: dict[str, Any]) -> Filter:
    """Call it outside any transaction: `--mine` captures what the caller has just written."""
    parent, project, vendor, user = options["parent"], options["project"], options["vendor"], options["user"]
    if vendor is not None and vendor not in PLUGINS.names and vendor not in archive.sources.vendors():
        raise click.BadParameter(f"choose from {', '.join(sorted(PLUGINS))}", param_hint="--vendor")
    if options["mine"] and parent is not None:
        raise click.UsageError("--mine is --parent for the calling agent; give only one of them")
    above = calling_agent(archive) if options["mine"] else None if parent is None else known(archive, parent, user)
    if project and (project in (".", "..", "~") or "/" in project.rstrip("/") or project.startswith("/")):
        project = absolute(project)
    return Filter(
        parent=above.id if above else None,
        roots=options["roots"],
        vendor=vendor,
        project=project,
        since=options["since"],
        state=options["state"],
        user=user,
    )


def calling_agent(archive: Archive) -> Session:
    from .caller import find_caller

    return find_caller(archive, settings.load(PLUGINS.names), sys.argv[1:])


def known(archive: Archive, given: str, user: str | None = None, *, or_erased: bool = False) -> Session:
    """The session with this id or unique prefix, or `USER/ID`. It may be one that is known only by its id."""
    given = given.strip()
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
        raise KintailError(EMPTY)
    whose = f" of {user}" if user else ""
    raise KintailError(
        f"no session{whose} has the id {given!r}; `kintail list` shows the ids, and `kintail import` adds new ones"
    )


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
        raise KintailError(
            f"{session.label} has no transcript in the archive; `kintail tree {given}` shows who names it"
        )
    return session


def nothing_found(archive: Archive, what: str) -> str:
    return f"no {what} matches; try fewer filters or words" if archive.listing.counts()[0] else EMPTY
