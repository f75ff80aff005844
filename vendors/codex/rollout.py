"""Read a rollout's records in order: which are the thread's own, its turns, usage and children."""

from ...model.facts import Facts, Header, Launch, Message, Usage
from ...model.session import Ref, State
from ..fields import count, moment, opening, table, text, word
from ..plugin import Record
from ..records import parse
from .folders import FOLDER_KEYS, folders_in
from .header import read_header
from .messages import NEW_TASK, messages_in


class Rollout:
    """Keeps in `memory`:

    - `inheriting`: still within the history copied from the origin (absent until the header is read)
    - `cwd`: the current turn's folder
    - `turn`, `before`: the current turn's id, and the state in which the one before it ended
    - `last`: what the turn last held: "answer", "work", "compaction", or None for nothing
    - `responded`: the model has said or done something in this file
    - `total`: the running total at the last `token_count`
    - `recorded`: a `token_usage_record` has already counted the response that the next `token_count` reports
    - `spawning`: `spawn_agent` calls that await their output
    - `reviewing`: a review has begun, so the next `task_started` repeats the reviewer's
    - `orphan`: it is a subagent whose header names no parent, and whose first turn is yet to come
    """

    def __init__(self, header: Header, memory: Record, facts: Facts) -> None:
        self._header = header
        self._thread = header.session
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(header.session)

    def read(self, record: Record) -> None:
        kind, payload = record.get("type"), table(record.get("payload"))
        at = moment(record.get("timestamp"))
        self._traits.saw(at)
        if not FOLDER_KEYS.isdisjoint(payload):
            for folder in folders_in(payload, self._memory.get("cwd")):
                self._facts.folder(folder)
        # Ids sort by time, so the first turn younger than the thread is its own. Any record of that turn will do.
        # `subagent_history_start_ordinal` would be simpler, but a migration sets it past the thread's own work.
        if self._inheriting and text(payload.get("turn_id")) > self._thread.name:
            self._start_turn(payload["turn_id"])
        if kind == "response_item" or kind == "compacted":
            self._conversation(record, payload, at)
        elif kind == "event_msg":
            self._event(payload, at)
        elif kind == "token_usage_record":
            self._usage_record(payload, at)
        elif kind == "turn_context" or kind == "session_meta":
            self._context(kind, payload, at)

    @property
    def _inheriting(self) -> bool:
        return self._memory.get("inheriting", False)

    def _context(self, kind: str, payload: Record, at: int | None) -> None:
        self._memory["cwd"] = word(payload.get("cwd")) or self._memory.get("cwd")
        if kind == "turn_context":
            self._traits.model = word(payload.get("model")) or self._traits.model
        elif "inheriting" not in self._memory and payload.get("id") == self._thread.name:
            self._memory["inheriting"] = word(payload.get("forked_from_id")) is not None
            parent = read_header(payload, self._header, at, self._facts)
            self._memory["orphan"] = self._header.verdict == "subagent" and parent is None

    def _conversation(self, record: Record, payload: Record, at: int | None) -> None:
        messages = messages_in(record)
        self._facts.messages(self._thread, messages, at, self._inheriting)
        if self._inheriting:
            return
        if record.get("type") == "compacted" and self._memory.get("last") is None:
            self._memory["last"] = "compaction"
        for message in messages:
            if message.role == "system":
                continue
            speaks = (message.role, message.kind) == ("assistant", "text")
            self._memory["last"] = "answer" if speaks and payload.get("phase") != "commentary" else "work"
            if message.role == "user":
                self._traits.prompt = self._traits.prompt or _task(message, payload)
                continue
            self._memory["responded"] = True
            if message.call:
                self._follow_spawn(message, payload, at)

    def _follow_spawn(self, message: Message, payload: Record, at: int | None) -> None:
        """Multi-agent v1 names the child only in the call's output."""
        spawning: list[str | None] = self._memory.setdefault("spawning", [])
        if message.tool == "spawn_agent" and not text(payload.get("namespace")).startswith("mcp__"):
            spawning.append(message.call)
        elif message.kind == "tool_result" and message.call in spawning:
            spawning.remove(message.call)
            for output in parse(message.text.encode()).records:
                self._spawned(output.get("agent_id"), message.call, at)

    def _event(self, event: Record, at: int | None) -> None:
        kind = event.get("type")
        if kind == "token_count":
            self._token_count(table(event.get("info")), at)
        elif self._inheriting:
            return
        elif kind == "task_started":
            self._start_turn(word(event.get("turn_id")) or "")
            self._tie_review(word(event.get("turn_id")), at)
        elif kind == "entered_review_mode":
            self._memory["reviewing"] = True
        elif kind == "item_completed":
            self._item(table(event.get("item")), at)
        elif kind == "sub_agent_activity" and event.get("kind") == "started":
            self._spawned(event.get("agent_thread_id"), event.get("event_id"), at)
        elif kind == "task_complete":
            self._traits.state = self._ending(event)
        elif kind == "turn_aborted":
            self._traits.state = "interrupted"

    def _start_turn(self, turn: str) -> None:
        before = self._traits.state
        self._memory.update(inheriting=False, turn=turn, before=before, last=None, recorded=False, spawning=[])
        self._traits.state = "running"

    def _tie_review(self, turn: str | None, at: int | None) -> None:
        """An old review names no parent, but its host repeats its turn."""
        if turn and self._memory.pop("reviewing", False):
            self._facts.launch(self._thread, Launch(f"review {turn}", "the parent began a review with its turn's id"))
        if turn and self._memory.pop("orphan", False):
            self._facts.start(self._thread, f"review {turn}", at)

    def _ending(self, event: Record) -> State:
        last, before = self._memory.get("last"), self._memory.get("before")
        if event.get("error"):
            return "failed"
        if last == "answer" or text(event.get("last_agent_message")):
            return "completed"
        return before if last == "compaction" and before and before != "running" else "no_answer"

    def _item(self, item: Record, at: int | None) -> None:
        kind = item.get("type")
        if kind == "SubAgentActivity" and item.get("kind") == "started":
            self._spawned(item.get("agent_thread_id"), item.get("id"), at)
        elif kind == "CollabAgentToolCall" and item.get("tool") == "spawn_agent":
            for child in item.get("receiver_thread_ids") or ():
                self._spawned(child, item.get("id"), at)

    def _spawned(self, child: object, call: object, at: int | None) -> None:
        if name := word(child):
            self._facts.link(Ref(name), self._thread, "spawn", word(call), at)

    def _usage_record(self, payload: Record, at: int | None) -> None:
        self._memory["recorded"] = True
        key = word(payload.get("response_id")) or f"{self._memory.get('turn')} {at}"
        self._count(key, word(payload.get("model")), table(payload.get("usage")), at)

    def _token_count(self, info: Record, at: int | None) -> None:
        running, last = table(info.get("total_token_usage")), table(info.get("last_token_usage"))
        total = f"{count(running.get('input_tokens'))} {count(running.get('output_tokens'))}"
        previous = self._memory.get("total")
        if not running or total == previous:
            return
        # A fork or a revert can open by restating the total that another file reached.
        restated = previous is None and running != last and not self._memory.get("responded")
        if not self._memory.get("recorded") and not restated:
            self._count(f"{self._memory.get('turn')} {total}", None, last, at)
        self._memory.update(total=total, recorded=False)

    def _count(self, key: str, model: str | None, tokens: Record, at: int | None) -> None:
        usage = Usage(
            key,
            model or self._traits.model,
            count(tokens.get("input_tokens")),
            count(tokens.get("cached_input_tokens")),
            count(tokens.get("cache_write_input_tokens")),
            count(tokens.get("output_tokens")),
        )
        self._facts.usage(self._thread, usage, at, self._inheriting)


def _task(message: Message, payload: Record) -> str | None:
    if not message.text.startswith(NEW_TASK):
        return opening(message.text)
    body = message.text.partition("Payload:")[2].replace("[encrypted]", "")
    return opening(body) or word(payload.get("recipient"))
