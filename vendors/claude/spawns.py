"""What a session's records say about its children."""

import re

from ...model.facts import Facts, Message
from ...model.session import Ref, State
from ..fields import fingerprint, remember, table, tables, text, word
from ..records import Record
from . import layout, teams
from .messages import TASK_NOTICE

_NOTICE = re.compile(r"<(task-id|status|summary)>([^<]{1,1000})</")
_TRAILER = re.compile(r"^agentId: ([\w-]{1,100}) \(", re.MULTILINE)
_OUTCOMES: dict[str, State] = {
    "completed": "completed",
    "no_answer": "no_answer",
    "failed": "failed",
    "killed": "interrupted",
    "stopped": "interrupted",
}


class Spawns:
    """Keeps in `memory`:

    - `calls`: each spawning call that awaits its result, with its agent type, description and prompt
    - `chains`: for children stored inline, which one each recent record belongs to
    """

    def __init__(self, top_level: str, memory: Record, facts: Facts) -> None:
        self.top_level = top_level
        self._calls: dict[str, Record] = memory.setdefault("calls", {})
        self._chains: dict[str, str] = memory.setdefault("chains", {})
        self._facts = facts

    def read(self, speaker: Ref, record: Record, messages: list[Message], at: int | None) -> None:
        for message in messages:
            if message.call and message.action and message.action.kind == "spawn":
                self._called(speaker, message.call, record, at)
            elif message.call and message.kind == "tool_result":
                self._returned(speaker, message.call, table(record.get("toolUseResult")), message.text, at)
            elif message.role == "system" and message.text.startswith(TASK_NOTICE):
                notice = dict(reversed(_NOTICE.findall(message.text, 0, 5000)))
                self._ended(notice.get("task-id"), notice.get("status"), at, notice.get("summary"))

    def inline_child(self, record: Record, messages: list[Message], at: int | None) -> Ref:
        """The child that a sidechain record in a top-level file belongs to. It is named after its first record."""
        own, before = word(record.get("uuid")), word(record.get("parentUuid"))
        name = word(record.get("agentId"))
        if not name and (before or not own) and self._chains:
            name = self._chains.get(before or "") or self._after_damage(before)
        child = Ref(name or own or "sidechain", self.top_level if record.get("agentId") else "")
        if own:
            remember(self._chains, own, child.name)
        traits = self._facts.traits(child)
        if traits.verdict is None:
            traits.verdict, traits.top_level = "subagent", self.top_level
            prompt = fingerprint(messages[0].text) if messages else None
            calls = [call for call, asked in self._calls.items() if asked["prompt"] == prompt]
            call = calls[0] if len(calls) == 1 else None
            self._facts.link(child, Ref(self.top_level), "family", call, at)
            if call:
                self._describe(child, self._calls[call])
        return child

    def _after_damage(self, lost: str | None) -> str | None:
        """A child's records are written together: the lost one was the last child's, unless that has ended."""
        last = next(reversed(self._chains.values()))
        return last if self._facts.traits(Ref(last)).state == "running" or not lost else lost

    def _called(self, speaker: Ref, call: str, record: Record, at: int | None) -> None:
        blocks = tables(record["message"].get("content"))
        given = next(table(block.get("input")) for block in blocks if block.get("id") == call)
        asked = {
            "agent": word(given.get("subagent_type")),
            "title": word(given.get("description")),
            "prompt": fingerprint(text(given.get("prompt"))),
            "resumes": bool(given.get("resume")),
            "at": at,
        }
        remember(self._calls, call, asked)
        self._facts.offer(speaker, layout.token(self.top_level, call), call, at)

    def _returned(self, speaker: Ref, call: str, result: Record, said: str, at: int | None) -> None:
        asked = self._calls.pop(call, None)
        if run := word(result.get("runId")):
            self._facts.offer(speaker, layout.token(self.top_level, run), call, at)
        name = word(result.get("agentId"))
        if asked and name and result.get("status") == "teammate_spawned" and "@" in name:
            teams.spawned(speaker, name, call, asked, at, self._facts)
        elif asked and name and not asked["resumes"]:
            child = Ref(name, self.top_level)
            self._facts.link(child, speaker, "spawn", call, at)
            self._describe(child, asked)
            silent = result.get("status") == "completed" and result.get("content") == []
            self._ended(name, "no_answer" if silent else result.get("status"), at)
        elif asked and not result and not asked["resumes"] and (named := _TRAILER.findall(said)):
            # A child's file keeps only the text of a result. Without the sidecar, nothing else names its child.
            self._facts.link(Ref(named[-1], self.top_level), speaker, "spawn", call, at)

    def _describe(self, child: Ref, asked: Record) -> None:
        traits = self._facts.traits(child)
        traits.agent, traits.title = asked["agent"], asked["title"]

    def _ended(self, name: str | None, status: object, at: int | None, reason: str | None = None) -> None:
        if name and (outcome := _OUTCOMES.get(text(status))):
            traits = self._facts.traits(Ref(name, self.top_level))
            traits.outcome, traits.outcome_at, traits.outcome_reason = outcome, at, reason
