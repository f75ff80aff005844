"""Read a rollout's records in order: which are the thread's own, its turns, and its children."""

import os

from ...model.facts import Facts, Header, Launch
from ...model.message import Message
from ...model.session import Ref, State
from ..fields import count, embedded, moment, strings, table, text, word
from ..parser import Parser
from ..records import Record, parse
from . import history
from .calls import folder_at
from .cells import workdirs_in
from .header import read_header
from .messages import USER_EVENTS, messages_in, messages_of, unwrap
from .outcomes import Outcomes
from .prompts import Prompts
from .usage import Meter

_ECHOES = ("AgentMessage", "Reasoning", "agent_message", "agent_reasoning")  # They repeat a response item, for display.


class Rollout(Parser):
    """Keeps in `memory`, beside what its helpers keep there:

    - `born`: the time in the header (absent until that is read)
    - `copying`: "fork" or "import" while the records are a copy of another session's
    - `own_from`: the ordinal at which the header says that the copy ends
    - `turn`, `before`: the current turn's id, and the state in which the one before it ended
    - `last`: what the turn last held: "answer", "work", "compaction", or None for nothing
    - `error`: the turn's last error, in releases that log it apart from the turn's end
    - `responded`: the model has said or done something in this file
    - `spawning`: `spawn_agent` calls that await their output
    - `reviewing`: a review has begun, so the next `task_started` repeats the reviewer's
    - `orphan`: it is a subagent whose header names no parent, and whose first turn is yet to come
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._prompts = Prompts(self.session, memory, facts)
        self._outcomes = Outcomes(self.session, memory, facts)
        self._meter = Meter(memory)
        self._copying = bool(memory.get("copying"))

    def read(self, record: Record) -> None:
        kind, payload = unwrap(record)
        at = moment(record.get("timestamp"))
        if self._copying:
            self._look_for_own_work(record, at)
        self.traits.saw(at)
        if kind == "event_msg":
            self._event(record, payload, at)
        elif kind in ("response_item", "compacted", "inter_agent_communication"):
            self._conversation(record, kind, payload, at)
        elif kind == "token_usage_record":
            self.spend(self._meter.usage_record(payload, at, self.traits.model), at, inherited=self._copying)
        elif kind == "turn_context":
            self._configure(payload)
        elif kind == "session_meta":
            self._header(payload, at)

    def state_after(self, messages: list[Message]) -> State | None:
        """Only old releases, which log no start or end of a turn, leave the state to the messages."""
        if "turn" in self.memory or not (state := super().state_after(messages)):
            return None
        return state if self.memory.get("last") == "answer" else "running"

    def _copy(self, kind: str | None) -> None:
        """The records from here on are a copy of this kind, or with None the thread's own."""
        self.memory["copying"], self._copying = kind, kind is not None

    @property
    def _titles(self) -> bool:
        """Whether a request may give the title. An import has no other, and a fork's is its own first."""
        return self.memory.get("copying") != "fork"

    def _look_for_own_work(self, record: Record, at: int | None) -> None:
        payload = table(record.get("payload"))
        turn = word(payload.get("turn_id"))
        if self.memory["copying"] == "import":
            own = turn is not None and not turn.startswith(history.IMPORTED_TURN)
        elif record.get("ordinal", -1) == self.memory["own_from"]:
            own = True
        else:
            born, pause = self.memory["born"], (at or 0) - (self.traits.updated_at or 0)
            own = history.is_own(payload, self.session.name, born, pause, has_turns="turn" in self.memory)
        if own:
            self._copy(None)
            if turn:
                self._start_turn(turn)

    def _header(self, payload: Record, at: int | None) -> None:
        if "born" not in self.memory and payload.get("id") == self.session.name:
            self.memory["born"] = moment(payload.get("timestamp")) or at or 0
            self._copy("fork" if word(payload.get("forked_from_id")) else None)
            self.memory["own_from"] = count(payload.get("subagent_history_start_ordinal")) or None
            parent = read_header(payload, self.header, at, self.facts)
            self.memory["orphan"] = self.header.verdict == "subagent" and parent is None
            self._configure(payload)
            return
        if folder := word(payload.get("cwd")):
            self.facts.folder(folder)
        # Another thread's header, straight after its own, opens a copy that the first did not announce.
        origin, untouched = word(payload.get("id")), "turn" not in self.memory and "last" not in self.memory
        if origin and origin != self.session.name and untouched and "born" in self.memory:
            self._copy("fork")
            self.facts.origin(self.session, Ref(origin))

    def _configure(self, settings: Record) -> None:
        self.enter(folder_at(settings.get("cwd")))
        self.traits.model = word(settings.get("model")) or self.traits.model
        self._meter.configure(settings)

    def _conversation(self, record: Record, kind: str, item: Record, at: int | None) -> None:
        messages = [self._outcomes.judged(message) for message in messages_of(record, kind, item)]
        if at is None:  # Only its line tells a bare item from another with the same text.
            messages = [message._replace(key=f"{message.key} {self.facts.place[0]}") for message in messages]
        arguments = item.get("arguments") or item.get("input")
        for workdir in workdirs_in(text(arguments)) if arguments else ():
            self.facts.folder(os.path.join(self.traits.current_folder or "", workdir))
        if item.get("type") == "web_search_call":
            self._meter.note_search(item)
        if record.get("type") == "compacted" and self.memory.get("last") is None:
            self.memory["last"] = "compaction"
        self._report(item, messages, at)

    def _report(self, item: Record, messages: list[Message], at: int | None) -> None:
        self._prompts.hear(item, messages, titles=self._titles)
        for message in () if self._copying else messages:
            if message.role != "system":
                speaks = (message.role, message.kind) == ("assistant", "text")
                self.memory["last"] = "answer" if speaks and item.get("phase") != "commentary" else "work"
            if message.role in ("assistant", "tool"):
                self.memory["responded"] = True
                self._follow_spawn(message, item, at)
        self.say(messages, at, inherited=self._copying)
        if "turn" not in self.memory and self.memory.get("last") == "answer":
            self._prompts.end_turn()

    def _event(self, record: Record, event: Record, at: int | None) -> None:
        kind = event.get("type")
        if "cwd" in event and (folder := folder_at(event["cwd"])):
            self.facts.folder(folder)
        if kind == "token_count":
            turn, responded = self.memory.get("turn"), "responded" in self.memory
            if usage := self._meter.token_count(table(event.get("info")), turn, responded=responded):
                self.spend(usage, at, inherited=self._copying)
        elif kind in _ECHOES:
            return
        elif kind in USER_EVENTS:
            if messages := self._prompts.confirm(event, messages_in(record), titles=self._titles):
                self._report({}, messages, at)
        elif kind == "thread_settings_applied":
            self._configure(table(event.get("thread_settings")))
        elif kind == "thread_rolled_back":
            self._prompts.roll_back(count(event.get("num_turns")))
        elif kind in ("task_started", "turn_started"):
            self._turn_started(word(event.get("turn_id")) or "", at)
        else:
            if messages := self._outcomes.ended(event):
                self.say(messages, at, inherited=self._copying)
            if not self._copying:
                self._own_event(event, at)

    def _own_event(self, event: Record, at: int | None) -> None:
        kind = event.get("type")
        if kind in ("task_complete", "turn_complete"):
            self._turn_completed(event)
        elif kind == "turn_aborted":
            self._prompts.end_turn()
            self.end("interrupted", event.get("reason"))
        elif kind == "error":
            self.memory["error"] = _cause(event)
        elif kind == "thread_name_updated" and event.get("thread_id") in (self.session.name, None):
            self.traits.title = word(event.get("thread_name"))
        elif kind == "entered_review_mode":
            self.memory["reviewing"] = True
        elif kind in ("sub_agent_activity", "SubAgentActivity") and event.get("kind") == "started":
            self._spawned(event.get("agent_thread_id"), event.get("event_id") or event.get("id"), at)
        elif kind == "CollabAgentToolCall" and event.get("tool") == "spawn_agent":
            self._spawned(event.get("receiver_thread_ids"), event.get("id"), at)

    def _turn_started(self, turn: str, at: int | None) -> None:
        self._prompts.end_turn()
        if turn.startswith(history.IMPORTED_TURN) and not self._copying:
            self._copy("import")
            self.end("completed")
        if self._copying:
            self.memory["turn"] = turn
            return
        if not turn or turn != self.memory.get("turn") or self.traits.state != "running":
            self._start_turn(turn)
        # An old review names no parent, but its host repeats its turn.
        if turn and self.memory.pop("reviewing", False):
            self.facts.launch(self.session, Launch(f"review {turn}", "the parent began a review with its turn's id"))
        if turn and self.memory.pop("orphan", False):
            self.facts.start(self.session, f"review {turn}", at)

    def _start_turn(self, turn: str) -> None:
        self.memory.update(turn=turn, before=self.traits.state, last=None, error=None, spawning=[])
        self._meter.start_turn()
        self.traits.state, self.traits.reason = "running", None

    def _turn_completed(self, event: Record) -> None:
        self._prompts.end_turn()
        last, before = self.memory.get("last"), self.memory.get("before")
        if error := event.get("error"):
            self.end("failed", _cause(error))
        elif last == "answer" or text(event.get("last_agent_message")):
            self.end("completed")
        elif error := self.memory.get("error"):
            self.end("failed", error)
        else:
            self.end(before if last == "compaction" and before and before != "running" else "no_answer")

    def _follow_spawn(self, message: Message, item: Record, at: int | None) -> None:
        """Multi-agent v1 names the child only in the call's output."""
        spawning: list[str | None] = self.memory.setdefault("spawning", [])
        if message.tool == "spawn_agent" and not text(item.get("namespace")).startswith("mcp__"):
            spawning.append(message.call)
        elif message.kind == "tool_result" and message.call in spawning:
            spawning.remove(message.call)
            for output in parse(message.text.encode()).records:
                self._spawned(output.get("agent_id"), message.call, at)

    def _spawned(self, children: object, call: object, at: int | None) -> None:
        for child in strings(children):
            self.spawned(Ref(child), word(call), at)


def _cause(error: object) -> str:
    """An error's message, taken out of the API's JSON if it is that."""
    message = text(error) or text(table(error).get("message"))
    body = table(embedded(message))
    return text(table(body.get("error")).get("message")) or text(body.get("detail")) or message
