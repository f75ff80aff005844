"""Which agent is running this command.

The environment is only a start: a subagent's commands can get its root's id, and an agent that another started from
its shell passes on that one's variable. The caller is the session at or under it whose open tool call runs us.
"""

import os
import time
from collections.abc import Sequence
from contextlib import closing

from ..archive import Archive
from ..discovery import roots
from ..discovery.scripts import UNKNOWN, Command, commands_in
from ..model.errors import KintailError
from ..model.session import Session, with_descendants
from ..model.settings import Settings
from ..vendors import PLUGINS
from .calls import open_calls
from .importer import Importer

_PAUSES = (0.2, 0.4, 0.8, 0.0)  # Seconds. An agent can start a command a moment before it writes down the call.
_MOST_NAMED = 10


def find_caller(archive: Archive, settings: Settings, arguments: Sequence[str]) -> Session:
    variables = {plugin.name: plugin.session_variable for plugin in PLUGINS.values() if plugin.session_variable}
    named = {vendor: name for vendor, variable in variables.items() if (name := os.environ.get(variable, "").strip())}
    if not named:
        raise KintailError(f"no agent is running this command ({', '.join(variables.values())} unset); give an id")
    candidates: list[Session] = []
    for attempt, pause in enumerate(_PAUSES):
        with closing(Importer(archive)) as importer:
            importer.sweep(roots.configured(settings), only_recent=not attempt or bool(candidates))
            importer.finish()
        with archive.reading():
            starts = [start for vendor, name in named.items() for start in _sessions(archive, vendor, name)]
            candidates = _at_or_under(archive, [start for start in starts if start])
            running = [session for session in candidates if _runs(archive, session, arguments)]
            # A killed agent's call stays open for good.
            running = [session for session in running if session.state == "running"] or running
            if len(running) == 1:
                return running[0]
            if not running and (start := _evident(starts, candidates)):
                return start
        time.sleep(pause)
        candidates = running or candidates
    if not candidates:
        given = " or ".join(named.values())
        raise KintailError(f"the calling agent, {given}, has no transcript under the roots; see `kintail status`")
    labels = ", ".join(session.label for session in candidates[:_MOST_NAMED])
    more = f" and {len(candidates) - _MOST_NAMED} more" * (len(candidates) > _MOST_NAMED)
    raise KintailError(f"it is not certain which agent is running this command; the candidates are {labels}{more}")


def _sessions(archive: Archive, vendor: str, name: str) -> Sequence[Session | None]:
    """Several if the id was reused."""
    found = [session for session in archive.sessions.namesakes(name) if session.vendor == vendor]
    return [archive.listing.get(session.merged_into or session.id) for session in found] or [None]


def _at_or_under(archive: Archive, starts: list[Session]) -> list[Session]:
    """The most recently active first."""
    members = [member for root in {start.root for start in starts} for member in archive.listing.members(root)]
    below = with_descendants((start.id for start in starts), members)
    return sorted((m for m in members if m.id in below and m.listed), key=lambda member: -(member.active_at or 0))


def _evident(starts: list[Session | None], candidates: list[Session]) -> Session | None:
    """The one session that could have this environment, for when a script hides the command."""
    start = starts[0]
    if len(starts) > 1 or start is None or not start.listed or start.vendor not in PLUGINS:
        return None
    exact = PLUGINS[start.vendor].variable_is_exact
    others = [other for other in candidates if other.id != start.id]
    # A session of a vendor that has a variable would have set it, unless it is a subagent that gets its root's.
    heirs = [
        other
        for other in others
        if (other.state == "running" and not getattr(PLUGINS.get(other.vendor), "session_variable", None))
        or (other.vendor == start.vendor and other.declared == "subagent" and not exact)
    ]
    return None if heirs else start


def _runs(archive: Archive, session: Session, arguments: Sequence[str]) -> bool:
    plugin = PLUGINS.get(session.vendor)
    scripts = (script for call in open_calls(archive, session.id) for script in plugin.commands(call)) if plugin else ()
    return any(_is_us(command, arguments) for script in scripts for command in commands_in(script))


def _is_us(command: Command, arguments: Sequence[str]) -> bool:
    given = command.words[1:]
    if command.program != "kintail" and UNKNOWN not in command.program:
        return False
    if any(UNKNOWN in word for word in given):
        return given[:1] == list(arguments[:1])
    return given == list(arguments)
