"""Read the items of one Vibe session, of either layout."""

from ...model.facts import Usage
from ...model.session import Ref
from ..capabilities import PERMISSION, QUESTION
from ..fields import count, dollars, milliseconds, opening, table, text, word
from ..open_requests import OpenRequests
from ..parser import Parser
from ..records import Record
from ..running_total import growth
from .messages import call_of, is_imported, messages_in, spawn_receipt


class VibeParser(Parser):
    """Keeps in `memory`:

    - `newest`: the time of the newest entry that was said aloud, and whether that is an answer
    - `total`: the tokens so far
    - `requests`: the memory of `OpenRequests`
    """

    def read(self, record: Record) -> None:
        row = table(record.get("row"))
        match record.get("table"):
            case "session":
                self._read_session(row)
            case "progress":
                self._read_progress(row)
            case "entries":
                self._read_entry(record, row)
            case _:
                self.say(messages_in(record), None)

    def _read_session(self, session: Record) -> None:
        traits, at = self.traits, milliseconds(session.get("started_at"))
        traits.saw(at)
        self.enter(session.get("cwd"))
        traits.title, traits.agent = opening(text(session.get("title"))), word(session.get("agent"))
        traits.model, traits.branch = word(session.get("model")), traits.branch or word(session.get("branch"))
        traits.top_level = word(session.get("root"))
        if parent := word(session.get("parent")):
            self.child_of(Ref(parent), at, word(session.get("call")))
            traits.state = traits.state or "running"
        if (origin := word(session.get("origin"))) and origin != self.session.name:
            self.fork_of(Ref(origin))

    def _read_entry(self, record: Record, entry: Record) -> None:
        """An entry may be said again at any time, so only the turn moves the state."""
        traits, at, messages = self.traits, milliseconds(entry.get("createdAt")), messages_in(record)
        with self.keeping_state():
            self.say(messages, at, inherited=is_imported(entry))
        if entry.get("source") == "turn_start" and record.get("stage") != "amended":
            OpenRequests(self.memory, traits).clear()
        discarded = table(entry.get("outcome")).get("type") == "discarded"
        if discarded and messages:
            self.facts.undo(self.session, messages[0].key, messages[-1].key)
        if at and at >= self.memory.get("newest", [0])[0] and (state := self.state_after(messages)):
            self.memory["newest"] = at, state == "completed" and not discarded
        if entry.get("kind") == "rewind" and record.get("stage") != "amended":
            self.facts.undo(self.session, f"{self.session.name} {table(entry.get('details')).get('entryId')}")
        if entry.get("type") == "callback":
            self._follow_callback(entry)
        receipt = spawn_receipt(entry)
        if name := word(receipt.get("childSessionId")):
            self.spawned(Ref(name), call_of(entry), at)
            child = self.facts.traits(Ref(name))
            child.agent, child.title = word(receipt.get("agentType")), word(receipt.get("agentName"))

    def _follow_callback(self, entry: Record) -> None:
        requests, kind = OpenRequests(self.memory, self.traits), table(entry.get("detail")).get("kind")
        if table(entry.get("state")).get("status") == "open":
            requests.ask(entry.get("id"), PERMISSION if kind == "approval" else QUESTION)
        else:
            requests.answer(entry.get("id"))

    def _read_progress(self, progress: Record) -> None:
        at, tokens = milliseconds(progress.get("updated_at")), table(progress.get("tokens"))
        self.traits.saw(at)
        taken, given = count(tokens.get("inputTokens")), count(tokens.get("outputTokens"))
        read, cost = count(tokens.get("cachedInputTokens")), dollars(tokens.get("cost"))
        if usage := growth(Usage(self.session.name, None, taken, read, 0, given, dollars=cost), self.memory):
            self.spend(usage, at)
        if turn := table(progress.get("turn")):
            self._follow_turn(turn)

    def _follow_turn(self, turn: Record) -> None:
        match turn.get("status"):
            case "completed":
                answered = self.memory.get("newest", [0, False])[1]
                self.end("completed" if answered else "no_answer", turn.get("stopReason"))
            case "failed":
                self.end("failed", table(turn.get("error")).get("message"))
            case "interrupted":
                self.end("interrupted", turn.get("stopReason"))
            case _:
                self.end("running")
