"""Read `messages.jsonl`, the transcript of the IDE and the newer CLI, and the children's files beside it."""

import re

from ...model.facts import Facts, Header, Message
from ...model.session import Ref, State
from ..capabilities import PERMISSION, QUESTION
from ..content import plain, said
from ..fields import as_text, milliseconds, moment, opening, table, text, word
from ..open_requests import OpenRequests
from ..records import Record
from ..tools import result
from .parser import KiroParser
from .tools import TOOLS

_INJECTED = ("session_start", "agent_note", "system")
READ = frozenset((
    "user", "assistant", "tool_call", "tool_result", "turn_start", "turn_end", "usage_summary", "session_metadata",
    "sub_agent_start", "sub_agent_complete", "tombstone", "pending_interaction", "interaction_resolved", *_INJECTED,
))  # fmt: skip
IGNORED = frozenset(("session_event", "steering_inclusion", "ContextualHookInvoked"))

_EXIT = re.compile(r"Exit Code: -?[1-9]\d*\s*\Z")
_ABNORMAL: dict[str, State] = {
    "error": "failed",
    "failed": "failed",
    "cancelled": "interrupted",
    "aborted": "interrupted",
}


def messages_in(event: Record) -> list[Message]:
    payload = table(event.get("payload"))
    key, call = f"{event.get('id')} {event.get('timestamp')}", word(payload.get("toolCallId"))
    content, operation = payload.get("content"), payload.get("operationType")
    match payload.get("type"):
        case "user":  # A rewind names it by its id alone.
            return said(word(event.get("id")) or key, "user", plain(content))
        case "assistant" if operation == "Summary":
            return said(key, "system", plain(content))
        case "assistant":
            return said(key, "assistant", plain(content), "thinking" if operation == "Reasoning" else "text")
        case "tool_call":
            return [TOOLS.call(key, word(payload.get("toolName")), call, payload.get("args", {}))]
        case "tool_result":
            output = as_text(content)
            failed = payload.get("success") is False or _EXIT.search(output[-40:]) is not None
            return [result(f"{key} result", call, output, failed=failed)]
        case kind:
            return said(key, "system", plain(content)) if kind in _INJECTED else []


class EventParser(KiroParser):
    """Also keeps in `memory` whether a turn is `open`, whether it was `answered`, its `error` and its `requests`."""

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._requests = OpenRequests(memory, self.traits)
        if self.place.top_level and not self.traits.top_level:
            self.traits.top_level = self.place.top_level
            self.child_of(Ref(self.place.top_level), None, kind="family")

    def read(self, record: Record) -> None:
        payload, messages = table(record.get("payload")), messages_in(record)
        at = moment(record.get("timestamp")) or milliseconds(record.get("timestamp"))
        self.say(messages, at)
        self.traits.model = word(payload.get("reasoningModelId")) or self.traits.model
        if spoken := [message for message in messages if message.role != "system"]:
            self.memory["answered"] = self.state_after(spoken) == "completed"
            if self.memory.get("open"):  # Text and the calls that go with it are separate events.
                self.end("running")
        match payload.get("type"):
            case "turn_start":
                self.memory.update(open=True, error=None)
                self._requests.clear()
                self.end("running")
            case "pending_interaction":
                need = QUESTION if payload.get("interactionType") == "user_input" else PERMISSION
                self._requests.ask(payload.get("toolCallId"), need)
            case "interaction_resolved" | "tool_result":
                self._requests.answer(payload.get("toolCallId"))
            case "turn_end":
                self._close_turn(text(payload.get("stopReason")))
            case "session_metadata" if payload.get("key") == "displayError":
                self.memory["error"] = word(table(payload.get("value")).get("message"))
                if self.traits.state == "failed":
                    self.end("failed", self.memory["error"])
            case "usage_summary":
                self.add_credits(payload.get("promptTurnSummaries"), "usage")
            case "tombstone" if payload.get("kind") == "checkpoint_revert":
                self.facts.undo(self.session, text(payload.get("effectiveFromMessageId")))
            case "sub_agent_start" | "sub_agent_complete" if name := word(payload.get("subSessionId")):
                self._note_child(Ref(name), payload, at)
            case _:
                pass

    def _close_turn(self, reason: str) -> None:
        self.memory["open"] = False
        state = _ABNORMAL.get(reason) or ("completed" if self.memory.get("answered") else "no_answer")
        self.end(state, self.memory.get("error") or reason)

    def _note_child(self, child: Ref, payload: Record, at: int | None) -> None:
        traits = self.facts.traits(child)
        if payload["type"] == "sub_agent_start":
            self.spawned(child, word(payload.get("toolCallId")), at)
            traits.agent, traits.title = word(payload.get("subAgentName")), opening(text(payload.get("prompt")))
        else:
            traits.outcome, traits.outcome_at = _ABNORMAL.get(text(payload.get("status")), "completed"), at
