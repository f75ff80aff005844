"""Which agent is running this command, or making this MCP request.

The environment is only a start: a subagent's commands can get its root's id, and an agent that another started from
its shell passes on that one's variable. The caller is the session at or under it whose open tool call runs us.

An MCP server's environment is worth less still: it dates from the server's start, and the agent may since have moved
on to another session. So the open call is looked for in every session that is at work.
"""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..archive import Archive
from ..discovery.shell.scripts import UNKNOWN, Command, commands_in
from ..importer.message_text import Texts
from ..model import clock
from ..model.errors import KintailError
from ..model.facts import Message
from ..model.filter import Filter
from ..model.session import Session, with_descendants
from ..model.settings import Settings
from ..vendors import PLUGINS
from ..vendors.fields import embedded, table, word
from ..vendors.plugin import Plugin
from .freshness import catch_up
from .terminal import first_few

_PAUSES = (0.2, 0.4, 0.8, 0.0)  # Seconds. An agent can start a command a moment before it writes down the call.
_MOST_NAMED = 10
_MID_TURN = ("running", "unfinished")


class Request(NamedTuple):
    tool: str
    arguments: Mapping[str, Any]
    meta: Mapping[str, Any]


def find_caller(archive: Archive, settings: Settings, arguments: Sequence[str]) -> Session:
    named = _by_vendor(os.environ, lambda plugin: plugin.session_variable)
    if not named:
        return _caller_without_variable(archive, settings, arguments)
    candidates: list[Session] = []
    for attempt, pause in enumerate(_PAUSES):
        catch_up(archive, settings, only_recent=not attempt or bool(candidates))
        with archive.reading():
            starts = [start for vendor, name in named.items() for start in _callers(archive, vendor, name)]
            candidates = _at_or_under(archive, [start for start in starts if start])
            running = [session for session in candidates if _runs_this_command(archive, session, arguments)]
            # A killed agent's call stays open for good.
            running = [session for session in running if session.state == "running"] or running
            if len(running) == 1:
                return running[0]
            if not running and (start := _only_possible_caller(starts, candidates)):
                # An agent that sets no variable has that of whoever started it, even where no link shows that.
                if not (running := _others_running(archive, arguments)):
                    return start
                running.append(start)
        time.sleep(pause)
        candidates = running or candidates
    if not candidates:
        raise _no_transcript(named)
    raise _uncertain(candidates)


def find_requester(archive: Archive, settings: Settings, request: Request) -> Session:
    stated = _by_vendor(request.meta, lambda plugin: plugin.request_session_key)
    call_ids = _by_vendor(request.meta, lambda plugin: plugin.request_call_key)
    named = stated or _by_vendor(os.environ, lambda plugin: plugin.session_variable)
    candidates: list[Session] = []
    for pause in _PAUSES:
        catch_up(archive, settings, only_recent=bool(pause))
        with archive.reading():
            starts = [start for vendor, name in named.items() for start in _sessions_named(archive, vendor, name)]
            if stated and len(starts) == 1 and starts[0] and starts[0].listed:
                return starts[0]
            near = _at_or_under(archive, [start for start in starts if start])
            recent = [] if stated else _active_lately(archive)
            at_work = {session.id: session for session in (*near, *recent) if session.state in _MID_TURN}.values()
            asking = [session for session in at_work if _makes_request(archive, session, request, call_ids)]
            # A call that merely looks the same may be another agent's, so ours gets all its time to be written down.
            asking = [session for session in asking if session.state == "running"] or asking
            asking = [session for session in asking if session in near] or asking
            if len(asking) == 1 and (call_ids or not pause):
                return asking[0]
            if not (pause or asking or call_ids or stated) and named and (start := _only_possible_caller(starts, near)):
                later = archive.listing.matching(Filter(vendors=(start.vendor,), since=start.active_at))
                if all(session.root == start.root for session in later):
                    return start
                near += later
            candidates = asking or list({session.id: session for session in (*at_work, *near)}.values())
        time.sleep(pause)
    if stated:
        raise _no_transcript(stated)
    known = _listed(candidates) if candidates else "no archived session is at work"
    raise KintailError(f"it is not certain which agent is calling; {known}; give session_id")


def _caller_without_variable(archive: Archive, settings: Settings, arguments: Sequence[str]) -> Session:
    """Many programs give their commands no id, so only an open call shows which of their agents runs this one."""
    running: list[Session] = []
    for pause in _PAUSES:
        catch_up(archive, settings, only_recent=True)
        with archive.reading():
            if not _at_work_without_variable(archive):
                break
            if len(running := _others_running(archive, arguments)) == 1:
                return running[0]
        time.sleep(pause)
    if running:
        raise _uncertain(running)
    raise KintailError("no agent is running this command, as far as its variables and the open calls show; give an id")


def _by_vendor(values: Mapping[str, Any], key_of: Callable[[Plugin], str | None]) -> dict[str, str]:
    found = {plugin.name: word(values.get(key)) for plugin in PLUGINS.values() if (key := key_of(plugin))}
    return {vendor: value.strip() for vendor, value in found.items() if value and value.strip()}


def _no_transcript(named: dict[str, str]) -> KintailError:
    given = " or ".join(named.values())
    return KintailError(f"the calling agent, {given}, has no transcript under the roots; see `kintail status`")


def _uncertain(candidates: list[Session]) -> KintailError:
    return KintailError(f"it is not certain which agent is running this command; {_listed(candidates)}")


def _listed(candidates: list[Session]) -> str:
    return f"the candidates are {first_few([session.label for session in candidates], _MOST_NAMED)}"


def _active_lately(archive: Archive) -> list[Session]:
    return archive.listing.matching(Filter(since=clock.now() - clock.HOUR))


def _sessions_named(archive: Archive, vendor: str, name: str) -> Sequence[Session | None]:
    """The vendor's sessions with this id: several if it was reused, and `[None]` if none is archived."""
    found = [session for session in archive.sessions.namesakes(name) if session.vendor == vendor]
    return [archive.listing.get(session.merged_into or session.id) for session in found] or [None]


def _callers(archive: Archive, vendor: str, name: str) -> Sequence[Session | None]:
    """The sessions that a vendor's variables name."""
    if not (agent := os.environ.get(PLUGINS[vendor].subagent_variable or "")):
        return _sessions_named(archive, vendor, name)
    subagents = _sessions_named(archive, vendor, agent)
    return [session for session in subagents if session and session.top_level == name] or [None]


def _at_or_under(archive: Archive, starts: list[Session]) -> list[Session]:
    """The sessions and their descendants, with the most recently active first."""
    members = [member for root in {start.root for start in starts} for member in archive.listing.members(root)]
    below = with_descendants((start.id for start in starts), members)
    return sorted((m for m in members if m.id in below and m.listed), key=lambda member: -(member.active_at or 0))


def _only_possible_caller(starts: list[Session | None], candidates: list[Session]) -> Session | None:
    """The one session that could have this environment, for when a script hides the command."""
    start = starts[0]
    if len(starts) > 1 or start is None or not start.listed or start.vendor not in PLUGINS:
        return None
    plugin = PLUGINS[start.vendor]
    exact = plugin.variable_is_exact or (plugin.subagent_variable or "") in os.environ
    others = [other for other in candidates if other.id != start.id]
    # A session of a vendor that has a variable would have set it, unless it is a subagent that gets its root's.
    heirs = [
        other
        for other in others
        if (other.state == "running" and not _sets_variable(other))
        or (other.vendor == start.vendor and other.declared == "subagent" and not exact)
    ]
    return None if heirs else start


def _runs_this_command(archive: Archive, session: Session, arguments: Sequence[str]) -> bool:
    scripts = (call.command for call in archive.calls.open(session.id) if call.command)
    return any(_is_this_command(command, arguments) for script in scripts for command in commands_in(script))


def _others_running(archive: Archive, arguments: Sequence[str]) -> list[Session]:
    return [s for s in _at_work_without_variable(archive) if _runs_this_command(archive, s, arguments)]


def _at_work_without_variable(archive: Archive) -> list[Session]:
    return [s for s in _active_lately(archive) if s.state == "running" and not _sets_variable(s)]


def _sets_variable(session: Session) -> bool:
    return bool(getattr(PLUGINS.get(session.vendor), "session_variable", None))


def _is_this_command(command: Command, arguments: Sequence[str]) -> bool:
    given = command.words[1:]
    if command.program != "kintail" and UNKNOWN not in command.program:
        return False
    if any(UNKNOWN in word for word in given):
        return given[:1] == list(arguments[:1])
    return given == list(arguments)


def _makes_request(archive: Archive, session: Session, request: Request, call_ids: dict[str, str]) -> bool:
    calls = archive.calls.open(session.id)
    if call_ids:
        return session.vendor in call_ids and any(call.call == call_ids[session.vendor] for call in calls)
    return any(_is_request(Texts(archive).of(archive.messages.get(call.message)), request) for call in calls)


def _is_request(call: Message, request: Request) -> bool:
    """Agents put the server's name, which the user chooses, before the tool's. Some call it from a script."""
    name = rf"(?<![A-Za-z0-9]){re.escape(request.tool)}"
    arguments = embedded(call.text)
    if re.search(rf"{name}$", call.tool or ""):
        return table(arguments) == request.arguments
    return isinstance(arguments, str) and re.search(rf"{name}\(", arguments) is not None
