"""Read an agent's `wire.jsonl` as Kimi Code writes it."""

from ...model.facts import Message, Usage
from ...model.session import Ref, State
from ..capabilities import PERMISSION, QUESTION
from ..content import plain, said
from ..fields import count, fingerprint, milliseconds, table, tables, text, word
from ..parser import reason_in
from ..records import Record
from ..tools import result
from .agent import TOOLS, AgentParser, call, parts

READ = frozenset((
    "config.update", "context.append_loop_event", "context.append_message", "context.apply_compaction", "context.undo",
    "forked", "interaction.request", "interaction.resolved", "llm.request", "metadata", "profile.bind",
    "subagent.cancelled", "subagent.failed", "subagent.spawned", "turn.cancel", "turn.ended", "turn.prompt",
    "usage.record",
))  # fmt: skip
IGNORED = frozenset((
    "agent.message.appended", "agent.turn.ended", "agent.turn.started", "context.clear", "cron.add", "cron.cursor",
    "cron.delete", "file_history.checkpoint", "file_history.tracked", "full_compaction.begin", "full_compaction.cancel",
    "full_compaction.complete", "goal.clear", "goal.create", "goal.update",
    "llm.tools_snapshot", "mcp.tools_discovered", "permission.record_approval_result",
    "permission.set_mode", "plan.revision", "plan_mode.cancel", "plan_mode.enter", "plan_mode.exit",
    "plugin.session_start", "prompt.aborted", "prompt.completed", "prompt.steered", "runtime.set_binding",
    "subagent.completed", "subagent.started", "swarm_mode.enter", "swarm_mode.exit", "task.started", "task.terminated",
    "token_counting.measured", "token_counting.rebased", "token_counting.truncated", "token_counting.turn_recorded",
    "tools.register_user_tool", "tools.reset_active_tools", "tools.set_active_tools", "tools.unregister_user_tool",
    "tools.update_store", "tower_mode.enter", "tower_mode.exit", "turn.steer", "turn.step.interrupted",
    "turn.step.retrying",
))  # fmt: skip

_ENDINGS: dict[str, State] = {"cancelled": "interrupted", "failed": "failed", "blocked": "failed"}
_NEEDS = {"approval": PERMISSION, "question": QUESTION}  # The third kind is answered by a client's own tool.
_UNDOABLE = 256


def messages_in(record: Record) -> list[Message]:
    match record.get("type"):
        case "context.append_message":
            return _appended(record.get("time"), table(record.get("message")))
        case "context.append_loop_event":
            return _streamed(table(record.get("event")))
        case "context.apply_compaction":
            return said(f"{record.get('time')} summary", "system", plain(record.get("summary")))
        case _:
            return []


def _appended(time: object, message: Record) -> list[Message]:
    words, origin = plain(message.get("content")), table(message.get("origin"))
    key = word(message.get("id")) or f"{time} {fingerprint(words)}"
    if message.get("role") == "tool":
        return [result(key, word(message.get("toolCallId")), words, failed=message.get("isError") is True)]
    if message.get("role") == "assistant":
        calls = [call(f"{key} call {index}", given) for index, given in enumerate(tables(message.get("toolCalls")))]
        return [*parts(key, "assistant", message.get("content")), *calls]
    is_task = (origin.get("kind"), origin.get("name")) == ("system_trigger", "subagent")
    typed = message.get("role") == "user" and (is_task or origin.get("kind", "user") == "user")
    return said(key, "user" if typed else "system", words)


def _streamed(event: Record) -> list[Message]:
    key, call_id = text(event.get("uuid")), word(event.get("toolCallId"))
    match event.get("type"):
        case "content.part":
            return list(parts(key, "assistant", event.get("part")))
        case "tool.call":
            return [TOOLS.call(key, word(event.get("name")), call_id, event.get("args", {}))]
        case "tool.result":
            outcome, key = table(event.get("result")), f"{event.get('parentUuid')} {call_id}"
            return [result(key, call_id, plain(outcome.get("output")), failed=outcome.get("isError") is True)]
        case _:
            return []


def _opens_turn(message: Record) -> bool:
    """Whether `context.undo` counts the message."""
    origin = table(message.get("origin"))
    typed = origin.get("kind", "user") == "user" or origin.get("trigger") == "user-slash"
    return message.get("role") == "user" and typed and not origin.get("inTurn")


class WireParser(AgentParser):
    """Also keeps in `memory`:

    - `turns`: the key of each recent prompt that still stands
    - `request`: the alias and the real name of the model that was last asked
    """

    def read(self, record: Record) -> None:
        at, kind = milliseconds(record.get("time")), text(record.get("type"))
        if messages := messages_in(record):
            self._tell(record, messages, at)
        match kind:
            case "metadata":
                self.traits.saw(milliseconds(record.get("created_at")))
                if self.place.is_migrated and not self.is_child:
                    self.facts.same(Ref(self.place.folder), self.session)
            case "profile.bind" | "config.update":
                self.enter(table(record.get("environmentDisclosure")).get("cwd") or record.get("cwd"))
                if self.is_child:
                    self.traits.agent = word(record.get("profileName")) or self.traits.agent
            case "llm.request":
                self.memory["request"] = word(record.get("modelAlias")), word(record.get("model"))
            case "usage.record":
                self._count(record, at)
            case "context.undo":
                self._undo(count(record.get("count")))
            case "interaction.request" if need := _NEEDS.get(text(record.get("kind"))):
                self.requests.ask(record.get("id"), need)
            case "interaction.resolved":
                self.requests.answer(record.get("id"))
            case "forked":
                self._begin_fork(at)
            case "subagent.spawned" | "subagent.failed" | "subagent.cancelled":
                self._follow_child(kind.removeprefix("subagent."), record, at)
            case _:
                self._follow_turn(kind, record, at)

    def _tell(self, record: Record, messages: list[Message], at: int | None) -> None:
        """Keys are compared across sessions, and these are unique only within one."""
        prefix = self.session.name if at else f"{self.session.name} {self.facts.place[0]}"
        messages = [message._replace(key=f"{prefix} {message.key}") for message in messages]
        # What `kimi migrate` copies from the older program has no times.
        self.say(messages, at, inherited=self.place.is_migrated and at is None)
        if _opens_turn(table(record.get("message"))):
            self.memory["turns"] = [*self.memory.get("turns", [])[-_UNDOABLE:], messages[0].key]

    def _count(self, record: Record, at: int | None) -> None:
        tokens, alias = table(record.get("usage")), word(record.get("model"))
        read, written = count(tokens.get("inputCacheRead")), count(tokens.get("inputCacheCreation"))
        taken, given = count(tokens.get("inputOther")) + read + written, count(tokens.get("output"))
        asked, model = self.memory.get("request", (None, None))
        if taken or given:
            key = f"{self.session.name} {at} {taken} {given}"
            self.spend(Usage(key, (asked == alias and model) or alias, taken, read, written, given), at)

    def _undo(self, turns: int) -> None:
        standing = self.memory.get("turns", [])
        if turns and standing:
            self.facts.undo(self.session, standing[-turns:][0])
            del standing[-turns:]

    def _begin_fork(self, at: int | None) -> None:
        self.facts.inherited_so_far(self.session)
        self.traits.started_at = self.traits.prompt = None
        self.traits.saw(at)
        if self.traits.state == "running":
            self.end("no_answer")

    def _follow_child(self, event: str, record: Record, at: int | None) -> None:
        if not (agent := word(record.get("subagentId"))):
            return
        child = self.place.member(agent)
        traits = self.facts.traits(child)
        if event == "spawned":  # Said again when the child is given more work. The earliest link stands.
            self.spawned(child, word(record.get("parentToolCallId")), at)
            traits.agent = traits.agent or word(record.get("subagentName"))
            traits.title = traits.title or word(record.get("description"))
        else:
            traits.outcome, traits.outcome_at = _ENDINGS[event], at
            traits.outcome_reason = reason_in(record.get("error"))

    def _follow_turn(self, kind: str, record: Record, at: int | None) -> None:
        """Early releases write no `turn.ended`, so the last step and a cancellation count too."""
        reason, running = text(record.get("reason")), self.traits.state == "running"
        if kind == "turn.prompt":
            self.begin()
        elif kind == "turn.ended" and reason in _ENDINGS:
            self.end(_ENDINGS[reason], table(record.get("error")).get("message") or reason)
        elif kind == "turn.ended" and self.traits.prompt is None and self.place.is_migrated:
            self.end("completed")
        elif kind == "turn.ended" or table(record.get("event")).get("finishReason") == "end_turn":
            self.finish()
        elif kind == "turn.cancel" and running:
            self.end("interrupted", reason)
        else:
            return
        self.traits.saw(at)
