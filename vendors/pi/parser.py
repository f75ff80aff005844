"""Read a Pi session's entries in order."""

import os
from itertools import pairwise

from ...model.facts import Facts, Header, Message, Usage
from ...model.session import State
from ..fields import count, dollars, milliseconds, moment, strings, table, tables, text, word
from ..parser import Parser
from ..records import Record
from . import layout
from .branches import Branches
from .messages import messages_in, stamp_of

_BILLED = ("usage", "model_usage", "compaction", "branch_summary")
_DESCRIBING = ("session_info", "title", "title_change", "model_change", "service_tier_change", "session_init")
READ = frozenset(("session", "message", "custom_message", *_BILLED, *_DESCRIBING))
IGNORED = frozenset(("thinking_level_change", "label", "custom", "context_edit", "mode_change", "ttsr_injection"))

_ENDINGS: dict[str, State] = {"error": "failed", "aborted": "interrupted", "toolUse": "running", "deferred": "running"}


class EntryParser(Parser):
    """Reads Pi's entries, wherever they are stored. Programs that are built on Pi can use it too.

    Keeps in `memory`:

    - `opened`: the header has been read
    - `copied_until`: the header's time, while still within the history copied from the origin
    - `provider`, `tier`: who serves the model, and OMP's service tier, which may be given by family of provider
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._branches = Branches(self.session, memory, facts)

    def read(self, record: Record) -> None:
        kind, message = record.get("type"), table(record.get("message"))
        at = moment(record.get("timestamp")) or milliseconds(message.get("timestamp"))
        if kind == "session":
            if not self.memory.get("opened"):
                self.memory["opened"] = True
                self.read_header(record, at)
            return
        if at is not None and at >= self.memory.get("copied_until", 0):
            self.memory.pop("copied_until", None)
        inherited, messages = "copied_until" in self.memory, self.messages_in(record)
        self._describe(record, message)
        self._branches.add(record, messages)
        self.say(messages, at, inherited=inherited)
        for block in tables(message.get("content")):
            self._worked_in(table(block.get("arguments")).get("cwd"))
        if (kind in _BILLED or message.get("role") == "assistant") and (usage := self.usage_in(record, messages)):
            self.facts.usage(self.session, usage, at, inherited)
        if not inherited and message.get("role") == "assistant":
            self._end_reply(message, messages)
        elif not inherited and message.get("role") == "toolResult":
            self.read_result(message, at)

    def messages_in(self, entry: Record) -> list[Message]:
        return messages_in(entry)

    def read_header(self, header: Record, at: int | None) -> None:
        self.traits.saw(at)
        self.traits.title = self.traits.title or word(header.get("title"))
        self.enter(header.get("cwd"))
        for folder in strings(header.get("additionalDirectories")):
            self._worked_in(folder)
        if _origin_in(header) and at is not None:
            self.memory["copied_until"] = at

    def read_result(self, result: Record, at: int | None) -> None:
        """Called with the result of each of the session's own calls, for a subclass to find children in."""

    def usage_in(self, entry: Record, messages: list[Message]) -> Usage | None:
        response = table(entry.get("message")) or entry
        if not (tokens := table(response.get("usage"))):
            return None
        fresh, read, written, output = (count(tokens.get(k)) for k in ("input", "cacheRead", "cacheWrite", "output"))
        mark = messages[0].key if messages else f"{stamp_of(entry)} {fresh} {read} {written} {output}"
        provider = word(response.get("provider")) or self.memory.get("provider")
        return Usage(
            f"{mark} {response.get('responseId')}",
            word(response.get("responseModel")) or word(response.get("model")) or self.traits.model,
            fresh + read + written,
            read,
            written,
            output,
            provider=provider,
            cache_write_1h=min(written, count(tokens.get("cacheWrite1h"))),
            service_tier=_tier_for(provider, self.memory.get("tier")),
            dollars=dollars(table(tokens.get("cost")).get("total")),
        )

    def _describe(self, entry: Record, message: Record) -> None:
        traits = self.traits
        match entry.get("type"):
            case "session_info" if "name" in entry:
                traits.title = word(entry["name"])
            case "title" | "title_change":
                traits.title = word(entry.get("title")) or traits.title
            case "model_change":
                traits.model = word(entry.get("modelId")) or word(entry.get("model")) or traits.model
                self.memory["provider"] = word(entry.get("provider"))
            case "service_tier_change":
                self.memory["tier"] = entry.get("serviceTier")
            case "session_init":
                traits.agent = word(entry.get("agent"))
            case "message" if model := word(message.get("model")):
                traits.model = model
                self.memory["provider"] = word(message.get("provider"))  # A summary names neither.
            case _:
                pass

    def _end_reply(self, reply: Record, messages: list[Message]) -> None:
        stop = text(reply.get("stopReason"))
        if stop in _ENDINGS:
            self.end(_ENDINGS[stop], reply.get("errorMessage"))
        elif all(message.kind != "tool_call" for message in messages):
            answered = any((m.role, m.kind) == ("assistant", "text") and m.text.strip() for m in messages)
            self.end("completed" if answered else "no_answer", None if stop == "stop" else stop)

    def _worked_in(self, given: object) -> None:
        if folder := word(given):
            self.facts.folder(os.path.join(self.traits.cwd or "", os.path.expanduser(folder)))


class PiParser(EntryParser):
    """Adds the session's relatives, which Pi and its extensions name by their files."""

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        self._place = layout.place_of(path)
        self.listed_when_empty = bool(layout.ancestors_of(self._place))  # A child that never spoke was still started.
        super().__init__(path, header, memory, facts)

    def read_header(self, header: Record, at: int | None) -> None:
        super().read_header(header, at)
        ancestors = layout.ancestors_of(self._place)
        if ancestors or self.session.scope:
            self.facts.alias(self.session, layout.session_at(self._place))
        if named := _origin_in(header):
            origin = layout.session_at(layout.place_of(named))
            self.facts.origin(self.session, origin)
            self.traits.forked_from = None if ancestors else origin.name
        for parent, child in pairwise([*ancestors, self.session]):  # The family holds even if a file is missing.
            self.facts.link(child, parent, "header", None, at)
        if ancestors:
            self.facts.origin(self.session, ancestors[-1])  # It is a stream of its own, and must not leave alone.
            self.facts.claim(self.session, self._token(self._place.rpartition("/")[2]))

    def read_result(self, result: Record, at: int | None) -> None:
        tool, call, details = result.get("toolName"), word(result.get("toolCallId")), table(result.get("details"))
        if tool == "yield" and "/" in self._place and not result.get("isError"):  # How OMP's children answer.
            self.end("completed")
        for child in (*tables(details.get("results")), *tables(details.get("progress"))):
            if tool == "task" and call and (name := word(child.get("id"))):
                self.facts.offer(self.session, self._token(name), call, at)
            elif tool == "subagent" and layout.is_unique(place := layout.place_of(text(child.get("sessionFile")))):
                self.spawned(layout.session_at(place), call, at)
                self.facts.traits(layout.session_at(place)).agent = word(child.get("agent"))

    def _token(self, child: str) -> str:
        """OMP keeps its children's names unique within a family."""
        return f"pi {self._place.partition('/')[0]} {child}"


def _tier_for(provider: str | None, tier: object) -> str | None:
    """A provider such as `openai-codex` belongs to the family that its name begins with."""
    return word(tier) or word(table(tier).get((provider or "").partition("-")[0]))


def _origin_in(header: Record) -> str | None:
    return word(header.get("parentSession")) or word(header.get("branchedFrom"))
