"""Read a transcript of Qwen Code in order."""

from ...model.facts import Message, Traits, Usage
from ...model.session import Ref, State
from ..fields import count, moment, remember, table, text, word
from ..parser import Parser, reason_in
from ..records import Record
from .messages import NO_REPLY, messages_in

READ = frozenset((
    "user", "assistant", "tool_result", "agent_bootstrap", "chat_compression", "custom_title", "parent_session",
    "rewind", "turn_result", "ui_telemetry",
))  # fmt: skip
IGNORED = frozenset((
    "agent_launch_prompt", "agent_retry", "agent_session_ready", "at_command", "attribution_snapshot",
    "background_task_completed", "branch_checkpoint", "file_history_snapshot", "goal_state", "goal_turn_end",
    "omni_recall", "session_artifact_event", "session_artifact_snapshot", "session_model", "session_source",
    "session_sources_snapshot", "slash_command", "user_text_elements",
))  # fmt: skip

_ENDINGS: dict[str, State] = {
    "completed": "completed",
    "failed": "failed",
    "error": "failed",
    "cancelled": "interrupted",
}
_RETRIED = (408, 429)
_MOST_EMPTY_REPLIES = 5  # The program then gives up, and may write nothing to say so.


def report_ending(child: Traits, status: object, reason: object, at: int | None) -> None:
    """Note how a sidecar or a parent says that a child ended."""
    if state := _ENDINGS.get(text(status)):
        child.outcome = "no_answer" if "MAX_TURNS" in text(reason) else state
        child.outcome_at, child.outcome_reason = at, None if state == "completed" else reason_in(reason)


class QwenParser(Parser):
    """Keeps in `memory`:

    - `turns`: the key of each prompt's first message, by the id of the record before it
    - `empty`: how many empty replies the model has given since the last message
    """

    def read(self, record: Record) -> None:
        traits, at, messages = self.traits, moment(record.get("timestamp")), messages_in(record)
        if self.session.scope and traits.top_level is None:
            traits.top_level, traits.state = self.session.scope, "running"
            self.child_of(Ref(self.session.scope), at, kind="family")
        origin = word(table(record.get("forkedFrom")).get("sessionId"))
        if origin and origin != traits.forked_from:
            self.fork_of(Ref(origin))
        inherited = bool(origin) or record.get("subtype") == "agent_bootstrap"
        self.enter(record.get("cwd"))
        traits.release = word(record.get("version")) or traits.release
        traits.model = word(record.get("model")) or traits.model
        if messages:
            self.say(messages, at, inherited=inherited)
            self.memory["empty"] = 0
        elif not inherited and traits.began is None:
            traits.saw(at)
        if record.get("type") == "assistant":
            self._count(record, at, inherited)
            if not inherited and [message.text for message in messages] == [NO_REPLY]:
                self.end("failed", NO_REPLY)
        self._follow_branches(record, messages)
        if not inherited:
            traits.branch = traits.branch or word(record.get("gitBranch"))
            traits.agent = traits.agent or word(record.get("agentName"))
            self._read_spawn_result(table(record.get("toolCallResult")), at)
            self._read_event(record.get("subtype"), table(record.get("systemPayload")), at)

    def _count(self, record: Record, at: int | None, inherited: bool) -> None:
        """Providers differ on whether the candidates include the thoughts, but the total always does."""
        tokens = table(record.get("usageMetadata"))
        taken, total = count(tokens.get("promptTokenCount")), count(tokens.get("totalTokenCount"))
        given = count(tokens.get("candidatesTokenCount")) + count(tokens.get("thoughtsTokenCount"))
        if taken or given:
            given = total - taken if total > taken else given
            usage = Usage(text(record.get("uuid")), None, taken, count(tokens.get("cachedContentTokenCount")), 0, given)
            self.spend(usage, at, inherited=inherited)

    def _follow_branches(self, record: Record, messages: list[Message]) -> None:
        """A rewind hangs from the same record as the first prompt that it takes back."""
        turns, before = self.memory.setdefault("turns", {}), text(record.get("parentUuid"))
        if record.get("type") == "user" and messages:
            remember(turns, before, messages[0].key)
        elif record.get("subtype") == "rewind" and before in turns:
            self.facts.undo(self.session, turns[before])
            if self.traits.state == "running":
                self.end("interrupted")

    def _read_spawn_result(self, outcome: Record, at: int | None) -> None:
        """The call itself succeeds even if the child fails."""
        shown = table(outcome.get("resultDisplay"))
        agent, call = word(shown.get("subagentName")), word(outcome.get("callId"))
        if agent and call and shown.get("status") in ("failed", "cancelled"):
            child = self.facts.traits(Ref(f"{agent}-{call}", self.session.scope or self.session.name))
            report_ending(child, shown["status"], shown.get("terminateReason"), at)

    def _read_event(self, subtype: object, payload: Record, at: int | None) -> None:
        running = self.traits.state == "running"
        if subtype == "custom_title":
            self.traits.title = word(payload.get("customTitle"))
        elif subtype == "parent_session" and (parent := word(payload.get("parentSessionId"))):
            self.child_of(Ref(parent), at)
        elif subtype == "turn_result" and running and (state := _ENDINGS.get(text(payload.get("state")))):
            self.end("no_answer" if state == "completed" else state, table(payload.get("error")).get("message"))
        elif subtype == "ui_telemetry" and running:
            self._read_telemetry(table(payload.get("uiEvent")))

    def _read_telemetry(self, event: Record) -> None:
        """Only this shows that the session's own request has failed for good."""
        if event.get("subagent_id") or event.get("subagent_name"):
            return
        name, status = event.get("event.name"), count(event.get("status_code"))
        if name == "qwen-code.api_error" and 400 <= status < 500 and status not in _RETRIED:
            self.end("failed", event.get("error_message") or event.get("error"))
        elif name == "qwen-code.api_response" and not event.get("response_text"):
            is_of_turn = text(event.get("prompt_id")).startswith(f"{self.session.name}#")  # And no side request.
            self.memory["empty"] = self.memory.get("empty", 0) + is_of_turn
            if self.memory["empty"] >= _MOST_EMPTY_REPLIES:
                self.end("failed", NO_REPLY)
