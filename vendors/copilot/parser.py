"""Read a transcript's events in order: whose each is, which are copies, and how each agent's turn stands."""

import re

from ...model.facts import Facts, Header, Message
from ...model.session import Ref, State
from ..fields import UUID, moment, remember, table, tables, text, word
from ..parser import Parser
from ..records import Record
from .messages import CALL_STARTS, SPAWNING_TOOL, identity, messages_in
from .permissions import waiting_after
from .spawns import Spawns, spawning_call
from .tokens import Tokens

_LAST_WITHOUT_PROMPTS = (1, 0, 60)  # The newest release known to write no `user.message` for a child.
_RELEASE = re.compile(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_FORKED_FROM = re.compile(rf'Forked from (?:"(?:[^"\\]|\\.)*" \()?({UUID})')
_REASONS = ("error", "errorReason", "reason", "message")


class CopilotParser(Parser):
    """Keeps in `memory`:

    - `asked`: the permission prompts that are open
    - `branch`: the git branch that the session is on now
    - `copy_until`: the session's start, for as long as its events are older than that, as only a fork's are
    - `promptless`: the file was begun by a release that names children after their calls, and omits their prompts
    - `running`: the children that are in mid-turn
    """

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._running: Record = memory.setdefault("running", {})
        self._spawns = Spawns(self.session, memory, facts)
        self._tokens = Tokens(self.session, memory.setdefault("tokens", {}), facts)

    def read(self, record: Record) -> None:
        kind, data, at = text(record.get("type")), table(record.get("data")), moment(record.get("timestamp"))
        self._read_session_event(kind, data)
        agent = word(record.get("agentId")) or self._unmarked_child(kind, data)
        self.traits.saw(at)
        inherited = kind != "session.start" and self._is_copy(at)
        if inherited and agent:  # The child is its origin's.
            return
        speaker = self._spawns.agent(agent)
        traits = self.facts.traits(speaker)
        if agent:
            self._read_child_event(speaker, kind, data, at)
        if kind in ("assistant.message", "subagent.started", "session.model_change") or not traits.model:
            traits.model = word(data.get("model") or data.get("selectedModel") or data.get("newModel")) or traits.model
        messages = self._follow_calls(agent, kind, data, messages_in(record), at, inherited)
        self.say(messages, at, inherited=inherited, speaker=speaker)
        self._tokens.read(kind, data, identity(record), speaker, at, inherited)
        if not inherited:
            self._follow_turn(agent, kind, data)
            for asker, need in waiting_after(kind, data, agent, self.memory.setdefault("asked", {})).items():
                self.facts.traits(self._spawns.agent(asker)).waiting_for = need

    def state_after(self, messages: list[Message]) -> None:
        """The events' types tell the state, and so `_follow_turn` does."""

    def _read_session_event(self, kind: str, data: Record) -> None:
        if kind == "session.start" and self.traits.began is None:
            self.traits.release = word(data.get("copilotVersion"))
            self.traits.branch = word(table(data.get("context")).get("branch"))
            release = _RELEASE.match(self.traits.release or "")
            self.memory["promptless"] = release and tuple(map(int, release.groups())) <= _LAST_WITHOUT_PROMPTS
            self.memory["copy_until"] = moment(data.get("startTime"))
            self.traits.saw(self.memory["copy_until"])
        elif kind == "session.usage_record":
            self.memory["promptless"] = False
        elif kind == "session.info" and (fork := _FORKED_FROM.match(text(data.get("message")))):
            self.fork_of(Ref(fork[1]))  # The copy of a fork holds that one's notice, before its own.
        elif kind == "session.snapshot_rewind":  # Releases that cut the file short do not store this.
            self.facts.undo(self.session, text(data.get("upToEventId")))
        context = data if kind == "session.context_changed" else table(data.get("context"))
        if kind.startswith("session.") and word(context.get("cwd")):
            self.enter(context["cwd"])
            self.memory["branch"] = word(context.get("branch"))

    def _unmarked_child(self, kind: str, data: Record) -> str | None:
        """Releases before `agentId` mark a child's events only with the call that spawned it."""
        return spawning_call(kind, data) if self.memory.get("promptless") else None

    def _read_child_event(self, child: Ref, kind: str, data: Record, at: int | None) -> None:
        traits = self.facts.traits(child)
        self._spawns.place(child, kind, data, at)
        if traits.cwd is None:
            traits.branch = self.memory.get("branch")
        self.enter(self.traits.current_folder, speaker=child)
        if billed_as := word(table(table(data.get("usage")).get("accounting")).get("sourceSessionId")):
            self.facts.alias(child, Ref(billed_as))  # The id that its commands get in their environment.

    def _is_copy(self, at: int | None) -> bool:
        until = self.memory.get("copy_until")
        if until is not None and at is not None and at >= until:
            until = self.memory["copy_until"] = None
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
        if call and self.memory.get("promptless") and not inherited:
            self.facts.messages(self._spawns.agent(call), messages, at, False)
        return []

    def _follow_turn(self, agent: str | None, kind: str, data: Record) -> None:
        """The end of a process is the end of all its agents."""
        whole_process = agent is None and kind in ("session.shutdown", "session.resume")
        for name in (agent, *self._running) if whole_process else (agent,):
            speaker = self._spawns.agent(name)
            if state := _next_state(self.facts.traits(speaker).state, kind, data):
                self.end(state, next(filter(None, (text(data.get(key)) for key in _REASONS)), None), speaker=speaker)
                if name and state == "running":
                    remember(self._running, name, None)
                elif name:
                    self._running.pop(name, None)


def _next_state(state: State | None, kind: str, data: Record) -> State | None:
    """None if the event leaves the state as it is, as does `assistant.turn_end`, which ends only one request."""
    if kind in ("user.message", "assistant.turn_start", "subagent.started"):
        return "running"
    if kind == "assistant.message":
        if tables(data.get("toolRequests")):
            return "running"
        return "completed" if text(data.get("content")).strip() or state == "completed" else "no_answer"
    if kind == "subagent.failed":
        return "failed"
    if kind == "session.task_complete" and data.get("success") is not False:
        return "completed"
    if state != "running":
        return None
    if kind == "subagent.completed":
        return "interrupted" if data.get("cancelled") else "no_answer"
    if kind == "session.error" or (kind == "session.shutdown" and data.get("shutdownType") == "error"):
        return "failed"
    if kind in ("abort", "session.shutdown"):
        return "interrupted"
    if kind == "session.resume" and not (data.get("sessionWasActive") or data.get("alreadyInUse")):
        return "unfinished"  # The process before it died.
    return None
