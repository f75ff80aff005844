"""Read the items of one thread."""

from ...model.facts import Message, Usage
from ...model.session import Ref
from ..capabilities import PERMISSION
from ..edited_prompts import place_prompt
from ..fields import count, folder_in_uri, milliseconds, strings, table, tables, text, word
from ..parser import Parser
from ..records import Record
from .messages import STOPPED, is_prompt, messages_in, status_of
from .threads import THREAD, time_of


class AmpParser(Parser):
    """Keeps in `memory`:

    - `forked_at`: when a fork was made. Its earlier turns are copies
    - `prompts`: the position of each prompt that still stands, by its first message's key
    - `reached`: the position of the newest message
    """

    def read(self, record: Record) -> None:
        if record["table"] == THREAD:
            self._describe(record["row"])
        else:
            self._read_message(record["key"], record["row"])

    def _describe(self, thread: Record) -> None:
        traits, created = self.traits, milliseconds(thread.get("created"))
        traits.saw(created)
        traits.title, traits.release = word(thread.get("title")), word(thread.get("clientVersion"))
        models = (tag.removeprefix("model:") for tag in strings(thread.get("tags")) if tag.startswith("model:"))
        traits.model = traits.model or next(models, None)
        for index, tree in enumerate(tables(thread.get("trees"))):
            folder = folder_in_uri(text(tree.get("uri")))
            if index == 0:
                self.enter(folder)
                traits.branch = word(text(tree.get("ref")).removeprefix("refs/heads/"))
            elif folder:
                self.facts.folder(folder)
        related = tables(thread.get("relationships"))
        origins = (one.get("threadID") for one in related if (one.get("type"), one.get("role")) == ("fork", "child"))
        if origin := word(thread.get("originThreadID") or next(origins, None)):
            self.fork_of(Ref(origin))
            self.memory["forked_at"] = created

    def _read_message(self, key: str, entry: Record) -> None:
        messages, at = messages_in(key, entry), time_of(entry)
        inherited = 0 < (entry["turn"] or 0) < (self.memory.get("forked_at") or 0)
        if messages and is_prompt(entry):
            self._begin_turn(messages[0].key, entry["position"])
        is_earlier = entry["position"] < self.memory.get("reached", 0)
        with self.keeping_state(is_earlier):
            self.say(messages, at, inherited=inherited)
        if not (is_earlier or inherited):
            self.memory["reached"] = entry["position"]
            self._note_ending(entry, messages)
        if usage := _usage_of(key, entry):
            self.spend(usage, at or entry["turn"], inherited=inherited)

    def _begin_turn(self, key: str, position: int) -> None:
        if place_prompt(self.memory.setdefault("prompts", {}), key, position, self.session, self.facts):
            self.memory["reached"] = position

    def _note_ending(self, entry: Record, messages: list[Message]) -> None:
        state, statuses = table(entry.get("state")), list(map(status_of, tables(entry.get("content"))))
        stopped = next((status for status in statuses if status in STOPPED), None)
        self.traits.waiting_for = PERMISSION if "blocked-on-user" in statuses else None
        if state.get("type") == "cancelled" or (stopped and not is_prompt(entry)):
            self.end("interrupted", stopped or "cancelled")
        elif state.get("type") == "error":
            self.end("failed", table(state.get("error")).get("message") or state.get("error"))
        elif state.get("type") == "streaming" or any(message.kind == "tool_call" for message in messages):
            self.end("running")
        elif state.get("type") == "complete" and state.get("stopReason") != "tool_use":
            answered = any(message.kind == "text" for message in messages)
            self.end("completed" if answered else "no_answer", state.get("stopReason"))


def _usage_of(key: str, entry: Record) -> Usage | None:
    """The ledger stands in only where the message has no usage. Its input leaves out the cache, and so is unknown."""
    usage, event = table(entry.get("usage")), table(entry.get("ledger"))
    model = word(usage.get("model")) or word(event.get("model"))
    read, written = count(usage.get("cacheReadInputTokens")), count(usage.get("cacheCreationInputTokens"))
    taken = count(usage.get("totalInputTokens")) or count(usage.get("inputTokens")) + read + written
    given = count(usage.get("outputTokens")) or count(table(event.get("tokens")).get("output"))
    if (model or "").startswith("gpt-"):  # Amp files their ordinary input as written to the cache.
        written = 0
    return Usage(key, model, taken or None, read, written, given or None, "amp") if taken or given else None
