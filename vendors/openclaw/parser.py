"""Read an OpenClaw session's entries in order."""

import re

from ...model.facts import Facts, Header, Message, Usage
from ...model.session import Ref
from ..content import plain
from ..fields import UUID, embedded, moment, table, text, word
from ..pi.parser import EntryParser
from ..records import Record
from . import listing
from .messages import CHILDS_PREAMBLE, entry_in, messages_in

# `parentSession` is `sqlite:<agent>:<id>:<path>`, the path of a file that is named after the id, or the id.
_ORIGIN = re.compile(rf"^sqlite:[^:]*:([^:]+):|({UUID})[^/\\]*\Z|([^/\\]+?)(?:\.jsonl)?\Z")
_OWN_MODELS = ("delivery-mirror", "gateway-injected")


class OpenClawParser(EntryParser):
    """Keeps in `memory`:

    - `verdict`: from a child's listing, or else from its first own message. Until then it is not listed
    - `origin`: the session whose entries it may begin with
    - `api`: that of the turn's last reply
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self.traits.verdict = memory.get("verdict")

    def read(self, record: Record) -> None:
        if record.get("table") == listing.LISTING:
            listing.describe(self.session, record["row"], self.facts)
            self.memory.setdefault("origin", record["row"].get("origin"))
            if self.header.verdict == "subagent":  # Its prompt follows in a moment.
                self.memory["verdict"] = self.traits.verdict = "subagent"
                self.traits.state = self.traits.state or "running"
        elif "damaged" in (entry := entry_in(record)):
            raise ValueError("the entry is no JSON object")
        elif entry:
            self._read_entry(entry)

    def messages_in(self, entry: Record) -> list[Message]:
        return messages_in(entry)

    def read_header(self, header: Record, at: int | None) -> None:
        super().read_header(header, at)
        if named := _ORIGIN.search(text(header.get("parentSession"))):
            self.memory["origin"] = named[1] or named[2] or named[3]
        if self.memory.get("origin") and at is not None:  # A rewind starts a new session with a copy, too.
            self.memory["copied_until"] = at

    def read_result(self, result: Record, at: int | None) -> None:
        if result.get("toolName") == "sessions_spawn" and (call := word(result.get("toolCallId"))):
            details = table(result.get("details")) or table(embedded(plain(result.get("content"))))
            if key := word(details.get("childSessionKey")):
                self.facts.offer(self.session, listing.token(key), call, at)

    def usage_in(self, entry: Record, messages: list[Message]) -> Usage | None:
        """OpenClaw rewrites history by adding the same messages as new entries, so the key is the message's own."""
        usage, stamp = super().usage_in(entry, messages), table(entry.get("message")).get("timestamp")
        return usage._replace(key=f"{stamp} {usage.input} {usage.output}") if usage and stamp else usage

    def _read_entry(self, entry: Record) -> None:
        message = table(entry.get("message"))
        generated = self._is_generated(message)
        if entry.get("type") == "leaf":  # It moves the end of the conversation to another entry.
            super().read(entry | {"parentId": entry.get("targetId")})
        else:
            super().read(entry | {"message": None} if generated else entry)
        inherited = "copied_until" in self.memory
        if generated:
            notices = [notice._replace(role="system") for notice in messages_in(entry)]
            self.say(notices, moment(entry.get("timestamp")), inherited=inherited)
        if message and inherited and (origin := self.memory.get("origin")):
            self.facts.origin(self.session, Ref(origin))
            self.memory["copied"] = True
        elif message and not self.memory.get("verdict"):
            is_child = CHILDS_PREAMBLE.match(plain(message.get("content")))
            self.memory["verdict"] = self.traits.verdict = "subagent" if is_child else self.header.verdict
        if self.memory.get("copied") and self.traits.verdict == "not_subagent":
            self.traits.forked_from = self.memory["origin"]

    def _is_generated(self, message: Record) -> bool:
        """Whether OpenClaw made up this reply. After a yield, 2026.7 adds one that repeats the run's text and usage."""
        if message.get("role") == "user":
            self.memory["api"] = None
        if message.get("role") != "assistant":
            return False
        repeats = message.get("api") == "cli" and self.memory.get("api") not in (None, "cli")
        if repeats or (message.get("provider") == "openclaw" and message.get("model") in _OWN_MODELS):
            return True
        self.memory["api"] = word(message.get("api"))
        return False
