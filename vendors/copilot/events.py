"""Read a transcript's events in order: whose each is, which are copies, and their usage."""

import re

from ...model.facts import Facts, Message, Traits, Usage
from ...model.session import Ref
from ..fields import UUID, count, moment, opening, remember, table, tables, text, word
from ..plugin import Record
from .messages import CALL_STARTS, SPAWNING_TOOL, identity, messages_in
from .spawns import Spawns
from .turns import state_after

_LAST_WITHOUT_PROMPTS = (1, 0, 60)  # The newest release known to write no `user.message` for a child.
_RELEASE = re.compile(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_FORKED_FROM = re.compile(rf'Forked from (?:"(?:[^"\\]|\\.)*" \()?({UUID})')


class Events:
    """Keeps in `memory`:

    - `cwd`: the folder that the session is in now
    - `copy_until`: the session's start, for as long as its events are older than that, as only a fork's are
    - `metered`: the process that is writing gives each response a usage record
    - `promptless`: the file was begun by a release that names children after their calls, and omits their prompts
    - `running`: the children that are in mid-turn
    """

    def __init__(self, session: Ref, memory: Record, facts: Facts) -> None:
        self._session = session
        self._memory = memory
        self._running: Record = memory.setdefault("running", {})
        self._facts = facts
        self._traits = facts.traits(session)
        self._spawns = Spawns(session, memory, facts)

    def read(self, event: Record) -> None:
        kind, data, at = text(event.get("type")), table(event.get("data")), moment(event.get("timestamp"))
        agent = word(event.get("agentId"))
        self._about_session(kind, data)
        self._traits.saw(at)
        inherited = kind != "session.start" and self._is_copy(at)
        if inherited and agent:  # The child is its origin's.
            return
        speaker = self._spawns.agent(agent)
        traits = self._facts.traits(speaker)
        if agent:
            self._spawns.place(speaker, kind, data, at)
            traits.cwd = traits.cwd or self._memory.get("cwd")
            if billed_as := word(table(table(data.get("usage")).get("accounting")).get("sourceSessionId")):
                self._facts.alias(speaker, Ref(billed_as))  # The id that its commands get in their environment.
        traits.saw(at)
        if kind in ("assistant.message", "subagent.started") or not traits.model:
            traits.model = word(data.get("model") or data.get("selectedModel") or data.get("newModel")) or traits.model
        messages = self._follow_calls(agent, kind, data, messages_in(event), at, inherited)
        self._facts.messages(speaker, messages, at, inherited)
        if usage := self._usage(event, kind, data, traits):
            self._facts.usage(speaker, usage, at, inherited)
        if not inherited:
            traits.prompt = traits.prompt or next((opening(m.text) for m in messages if m.role == "user"), None)
            self._move(agent, kind, data)

    def _about_session(self, kind: str, data: Record) -> None:
        if kind == "session.start" and self._traits.began is None:
            release = _RELEASE.match(text(data.get("copilotVersion")))
            self._memory["promptless"] = release and tuple(map(int, release.groups())) <= _LAST_WITHOUT_PROMPTS
            self._memory["copy_until"] = moment(data.get("startTime"))
            self._traits.saw(self._memory["copy_until"])
        elif kind == "session.resume":
            self._memory["metered"] = False
        elif kind == "session.usage_record":
            self._memory["metered"], self._memory["promptless"] = True, False
        elif kind == "session.info" and (fork := _FORKED_FROM.match(text(data.get("message")))):
            self._traits.forked_from = fork[1]  # The copy of a fork holds that one's notice, before its own.
            self._facts.origin(self._session, Ref(fork[1]))
        context = data if kind == "session.context_changed" else table(data.get("context"))
        if kind.startswith("session.") and (folder := word(context.get("cwd"))):
            self._facts.folder(folder)
            self._memory["cwd"], self._traits.cwd = folder, self._traits.cwd or folder

    def _is_copy(self, at: int | None) -> bool:
        until = self._memory.get("copy_until")
        if until is not None and at is not None and at >= until:
            until = self._memory["copy_until"] = None
        return until is not None and at is not None

    def _follow_calls(
        self, agent: str | None, kind: str, data: Record, messages: list[Message], at: int | None, inherited: bool
    ) -> list[Message]:
        """Returns the messages, unless they repeat a request or are not the agent's own."""
        call = text(data.get("toolCallId"))
        for request in tables(data.get("toolRequests")):
            self._spawns.called(agent, word(request.get("name")), request)
        if kind == "tool.execution_complete":
            self._spawns.returned(call)
        if kind not in CALL_STARTS:
            return messages
        is_new = self._spawns.called(agent, word(data.get("toolName")), data)
        if data.get("toolName") != SPAWNING_TOOL:
            return messages if is_new else []
        if call and self._memory.get("promptless") and not inherited:
            self._facts.messages(self._spawns.agent(call), messages, at, False)
        return []

    def _usage(self, event: Record, kind: str, data: Record, traits: Traits) -> Usage | None:
        """The totals at a shutdown or a child's end are not used, since they mix agents and processes."""
        if kind == "session.usage_record":
            tokens = table(data.get("usage"))
            fields = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
            taken, read, written, given = (count(tokens.get(field)) for field in fields)
            known = taken if "inputTokens" in tokens else None
            return Usage(identity(event), word(tokens.get("model")) or traits.model, known, read, written, given)
        if kind == "assistant.message" and "outputTokens" in data and not self._memory.get("metered"):
            return Usage(identity(event), traits.model, None, 0, 0, count(data["outputTokens"]))
        return None

    def _move(self, agent: str | None, kind: str, data: Record) -> None:
        """The end of a process is the end of all its agents."""
        whole_process = agent is None and kind in ("session.shutdown", "session.resume")
        for name in (agent, *self._running) if whole_process else (agent,):
            traits = self._facts.traits(self._spawns.agent(name))
            traits.state = state_after(traits.state, kind, data)
            if name and traits.state == "running":
                remember(self._running, name, None)
            elif name:
                self._running.pop(name, None)
