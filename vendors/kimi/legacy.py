"""Read an agent's `wire.jsonl` as the Python Kimi CLI 1.x wrote it."""

from ...model.facts import Message, Usage
from ..capabilities import PERMISSION
from ..content import plain, said
from ..fields import count, fingerprint, seconds, table, text, word
from ..records import Record
from ..tools import result
from .agent import AgentParser, call, parts

READ = frozenset((
    "ApprovalRequest", "ApprovalRequestResolved", "ApprovalResponse", "ContentPart", "StatusUpdate", "SteerInput",
    "StepBegin", "StepInterrupted", "SubagentEvent", "ToolCall", "ToolResult", "TurnBegin", "TurnEnd",
))  # fmt: skip
IGNORED = frozenset((
    "BtwBegin", "BtwEnd", "CompactionBegin", "CompactionEnd", "HookRequest", "HookResolved", "HookTriggered",
    "MCPLoadingBegin", "MCPLoadingEnd", "Notification", "PlanDisplay", "QuestionRequest", "StepRetry",
    "ToolCallPart", "ToolCallRequest",
))  # fmt: skip

_ASKS_FOR_MORE = "Your previous response was too brief."


def messages_in(record: Record) -> list[Message]:
    """A fork copies the times, which are in microseconds, so they serve as keys."""
    event = table(record.get("message"))
    key, payload = f"{record.get('timestamp')} {event.get('type')}", table(event.get("payload"))
    match event.get("type"):
        case "TurnBegin" | "SteerInput":
            words = plain(payload.get("user_input"))
            return said(f"{key} {fingerprint(words)}", "system" if words.startswith(_ASKS_FOR_MORE) else "user", words)
        case "ContentPart":
            return list(parts(f"{key} {fingerprint(plain(payload))}", "assistant", payload))
        case "ToolCall":
            return [call(f"{key} {payload.get('id')}", payload)]
        case "ToolResult":
            outcome, call_id = table(payload.get("return_value")), word(payload.get("tool_call_id"))
            output, failed = plain(outcome.get("output")), outcome.get("is_error") is True
            note = text(outcome.get("message")) if failed or not output else ""
            return [result(f"{key} {call_id}", call_id, "\n".join(filter(None, (output, note))), failed=failed)]
        case _:
            return []


class LegacyParser(AgentParser):
    """Also keeps in `memory`, as `broken`, whether a step of this turn was cut short."""

    def read(self, record: Record) -> None:
        event, at = table(record.get("message")), seconds(record.get("timestamp"))
        payload = table(event.get("payload"))
        self.say(messages_in(record), at)
        match event.get("type"):
            case "TurnBegin":
                self.memory["broken"] = False
                self.begin()
            case "StepBegin":
                self.requests.clear()
            case "ApprovalRequest":
                self.requests.ask(payload.get("id"), PERMISSION)
            case "ApprovalResponse" | "ApprovalRequestResolved":
                self.requests.answer(payload.get("request_id"))
            case "StatusUpdate" if tokens := table(payload.get("token_usage")):
                read, written = count(tokens.get("input_cache_read")), count(tokens.get("input_cache_creation"))
                taken, given = count(tokens.get("input_other")) + read + written, count(tokens.get("output"))
                self.spend(Usage(f"{record.get('timestamp')} {taken} {given}", None, taken, read, written, given), at)
                if self.memory.get("answered"):  # Early releases write no `TurnEnd`.
                    self.finish()
            case "StepInterrupted":  # Also after an error. Only a child's `meta.json` tells the two apart.
                self.memory["broken"] = True
                self.end("running" if self.is_child else "interrupted")
            case "TurnEnd" if not self.memory.get("broken"):
                self.finish()
            case "SubagentEvent" if table(payload.get("event")).get("type") == "TurnBegin":
                if agent := word(payload.get("agent_id")):
                    self.spawned(self.place.member(agent), word(payload.get("parent_tool_call_id")), at)
            case _:
                pass
