"""Find the session and the call that launched a process, from its ancestry. A wrong parent is worse than none."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...archive import Archive
from ...archive.facts.calls import Call
from ...model import clock
from ...model.session import Ref, Session
from ...vendors import PLUGINS
from ..processes.ancestry import Agent, Ancestry, Step
from ..processes.signs import SLACK
from .programs import may_run_an_agent

_CAPTURE_LAG = 3 * clock.SECOND  # How long after a command has started its call may reach the archive.
_TICK = 20  # Milliseconds by which a process's start may be off.
_PARTING = 5 * clock.SECOND  # A call that ends this soon after it started a process has left that behind.
_LAST_FORK = 500  # Milliseconds after a call's end in which what it detached may fork once more.
_RECENT_CALLS = 200
_QUOTING = re.compile(r"""[\s'"\\]|< */dev/null""")
_DETACHES = re.compile(r"(?<![&>|<])&(?![&>])|\b(?:nohup|setsid|disown|daemonize|tmux|screen)\b")
_PASSES_ON = re.compile(r"(?:ba|z|da|k|fi)?sh|env|g?make|nice|nohup|setsid|time|timeout|xargs|parallel")

_DESCENDS = "its process descended from the parent's"
_NAMED = f"{_DESCENDS}, and had the parent's id in its environment"
_QUOTED = f"{_DESCENDS}, by a shell that ran the parent's call"
_DURING = f"{_DESCENDS}, and started during the parent's call"
_DETACHED = "its process had the parent's id in its environment, and was left behind by the parent's call"
_SHARED = "its process descended from one in which several agents were at work"


class Launcher(NamedTuple):
    """A session that launched the process, or may have."""

    vendor: str
    ref: Ref
    basis: str
    call: str | None = None
    is_certain: bool = True

    @classmethod
    def of(cls, session: Session, basis: str, call: str | None = None, *, is_certain: bool = True) -> "Launcher":
        return cls(session.vendor, Ref(session.name, session.scope), basis, call, is_certain)


class SeenLaunches:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def launchers(self, seen: Ancestry) -> list[Launcher]:
        """The process's one certain launcher, or its possible ones. Until one has a call, a retry may do better."""
        is_settled = clock.now() - seen.started_at > _CAPTURE_LAG
        if seen.agent is None:
            return self._of_detached(seen)
        found = self._of_descendant(seen, seen.agent)
        is_plain = len(found) == 1 and found[0].call and found[0].basis in (_NAMED, _QUOTED)
        # Until then they are only candidates, which keep the child from being uploaded if one of them stays home.
        return found if is_settled or is_plain else [each._replace(call=None, is_certain=False) for each in found]

    def _of_descendant(self, seen: Ancestry, agent: Agent) -> list[Launcher]:
        name = seen.variables.get(agent.vendor)
        named = self._find(agent.vendor, name)
        hosts = [session for its in agent.sessions if (session := self._find(agent.vendor, its))]
        hosts += map(self._archive.sessions.get, self._archive.observations.run_by(agent.identity))
        members = {member.id: member for member in self._with_subagents(hosts or filter(None, [named]))}
        is_exact = PLUGINS[agent.vendor].variable_is_exact
        if name and is_exact and not named:  # It is not captured yet, or is kept out of the archive.
            return [Launcher(agent.vendor, Ref(name), _NAMED)] if name in agent.sessions else []
        if named and named.id in members and (is_exact or named.declared == "subagent"):
            calls = self._calls_behind(seen, [named])[0]
            return [Launcher.of(named, _NAMED, _sole(calls))] if calls or not seen.has_own_terminal else []
        if not members:
            return [Launcher(agent.vendor, Ref(agent.sessions[0]), _DESCENDS)] if len(agent.sessions) == 1 else []
        calls, basis = self._calls_behind(seen, members.values())
        if not calls and seen.has_own_terminal:
            return []
        makers = [members[maker] for maker in dict.fromkeys(call.session for call in calls)]
        makers = makers or [member for member in members.values() if _may_act(member, seen.started_at)]
        if len(makers) == 1:
            return [Launcher.of(makers[0], basis, _sole(calls))]
        return [Launcher.of(maker, _SHARED, is_certain=False) for maker in makers]

    def _of_detached(self, seen: Ancestry) -> list[Launcher]:
        """The launchers of an orphan, by its variables. Those can mislead: a server passes them to all that it runs."""
        named = [self._find(vendor, name) for vendor, name in seen.variables.items()]
        if not named or None in named:
            return []
        nearest = max(filter(None, named), key=lambda session: session.began or 0)
        # Whatever is older than that session has adopted the orphan, and is not where its variable came from.
        steps = [step for step in seen.steps if step.started_at >= (nearest.began or 0)]
        if not steps:
            return []
        top = steps[-1]
        came_straight = seen.started_at - top.started_at <= SLACK
        if not came_straight and (seen.has_own_terminal or not all(_PASSES_ON.fullmatch(s.name) for s in steps[1:])):
            return []
        members = [nearest] if PLUGINS[nearest.vendor].variable_is_exact else list(self._with_subagents([nearest]))
        calls = [call for call in self._calls(members) if _leaves_behind(call, top)]
        earlier = [call for call in calls if (call.started_at or 0) <= top.started_at + _TICK]
        calls = _open_at(earlier, top) or _open_at(calls, top, _LAST_FORK)
        makers = [member for member in members if any(call.session == member.id for call in calls)]
        if len(makers) == 1 and len(calls) > 1:  # One response's calls can follow each other within a clock tick.
            calls = [call for call in calls if _may_detach_an_agent(call.command or "")] or calls
        return [Launcher.of(maker, _DETACHED, _sole(calls), is_certain=len(makers) == 1) for maker in makers]

    def _calls_behind(self, seen: Ancestry, members: Iterable[Session]) -> tuple[list[Call], str]:
        """The calls that may have started the process, and how that is known."""
        calls = self._calls(members)
        for step in reversed(seen.steps):
            line = _unquoted(step.command_line)
            quoted = [call for call in calls if call.command and (script := _unquoted(call.command)) and script in line]
            if quoted := _open_at(quoted, step):
                longest = max(len(call.command or "") for call in quoted)
                return [call for call in quoted if len(call.command or "") == longest], _QUOTED
        # The topmost shell may be an earlier call's that went on in the background, or one that serves every call.
        own, shells = _open_at(calls, seen.steps[0]), _open_at(calls, seen.steps[-1])
        found = own + [call for call in shells if all(call.session != other.session for other in own)]
        return found, _DURING if found else _DESCENDS

    def _calls(self, members: Iterable[Session]) -> list[Call]:
        """The sessions' recent calls that can start a process."""
        calls: list[Call] = []
        for member in members:
            calls += (call for call in self._archive.calls.latest(member.id, _RECENT_CALLS) if call.ended_at)
            calls += self._archive.calls.underway(member.id)
        return [call for call in calls if call.kind in ("run", "other") and call.started_at]

    def _with_subagents(self, hosts: Iterable[Session]) -> Iterator[Session]:
        """The sessions, and the subagents that run in their processes."""
        sessions, waiting = self._archive.sessions, list(hosts)
        while waiting:
            yield (host := waiting.pop())
            children = map(sessions.get, sessions.linked_children(host.id))
            waiting += (c for c in children if c.parent and c.declared == "subagent" and c.vendor == host.vendor)

    def _find(self, vendor: str, name: str | None) -> Session | None:
        """The archived session of that name. A vendor whose ids repeat gives each a scope, which no variable holds."""
        sessions = self._archive.sessions
        if number := name and sessions.find(vendor, Ref(name)):
            session = sessions.get(number)
        else:
            scoped = [session for session in sessions.namesakes(name) if session.vendor == vendor] if name else []
            session = scoped[0] if len(scoped) == 1 else None
        return session if session and session.declared else None


def _open_at(calls: list[Call], step: Step, after_end: int = _TICK) -> list[Call]:
    """The calls that were open when the process started, or else the first that was recorded just afterwards."""

    def delay(call: Call) -> int:
        return max((call.started_at or 0) - step.started_at, _TICK)

    lasting = [c for c in calls if c.ended_at is None or step.started_at <= clock.latest(c.ended_at) + after_end]
    least = min(min(map(delay, lasting), default=SLACK), SLACK)
    nearest = [call for call in lasting if delay(call) == least]
    return [call for call in nearest if call.command] or nearest


def _leaves_behind(call: Call, step: Step) -> bool:
    has_parted = call.ended_at is not None and call.ended_at - step.started_at <= _PARTING
    return call.command is not None and (has_parted or _DETACHES.search(call.command) is not None)


def _may_detach_an_agent(command: str) -> bool:
    """Whether the command plainly does, or runs a script or program of which nothing is known."""
    if _DETACHES.search(command) and may_run_an_agent(command):
        return True
    from ..shell.scripts import read_script  # It loads the parser, which few launches need.
    from .output_sources import runs_unknown_program

    return runs_unknown_program(read_script(command))


def _may_act(session: Session, at: int) -> bool:
    """Whether the session could start a process then. A top-level one can between turns too, as from a hook."""
    is_at_work = (session.began or 0) <= at and (session.state == "running" or (session.updated_at or 0) >= at)
    return is_at_work or session.declared != "subagent"


def _sole(calls: list[Call]) -> str | None:
    ids = {call.call for call in calls}
    return (ids.pop() or None) if len(ids) == 1 else None


def _unquoted(command: str) -> str:
    return _QUOTING.sub("", command)
