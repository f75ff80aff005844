"""Read a session's entries in order: which are its own, its state, usage and relatives."""

import os
from itertools import pairwise
from typing import Any, cast

from ...model.facts import Facts, Message, Usage
from ...model.session import Ref, State
from ..fields import count, milliseconds, moment, opening, table, tables, text, word
from ..plugin import Record
from . import layout
from .messages import messages_in, stamp_of

_BILLED_ENTRIES = ("usage", "model_usage", "compaction", "branch_summary")
_ENDINGS: dict[str, State] = {"error": "failed", "aborted": "interrupted"}


class Transcript:
    """Keeps in `memory`:

    - `opened`: the header has been read
    - `copied_until`: the header's time, while still within the history copied from the origin
    """

    def __init__(self, place: str, session: Ref, memory: Record, facts: Facts) -> None:
        self._place = place
        self._session = session
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(session)

    def read(self, entry: Record) -> None:
        kind, message = entry.get("type"), table(entry.get("message"))
        at = moment(entry.get("timestamp")) or milliseconds(message.get("timestamp"))
        if kind == "session":
            if not self._memory.get("opened"):
                self._header(entry, at)
            return
        if at is not None and at >= self._memory.get("copied_until", 0):
            self._memory.pop("copied_until", None)
        inherited = "copied_until" in self._memory
        self._traits.saw(at, own=not inherited)
        self._describe(entry, message)
        messages = messages_in(entry)
        self._facts.messages(self._session, messages, at, inherited)
        if kind in _BILLED_ENTRIES or message.get("role") == "assistant":
            self._count(entry, messages, at, inherited)
        for block in tables(message.get("content")):
            self._worked_in(table(block.get("arguments")).get("cwd"))
        if kind == "message" and not inherited:
            self._follow_turn(message, messages, at)

    def _header(self, header: Record, at: int | None) -> None:
        self._memory["opened"] = True
        traits = self._traits
        traits.saw(at)
        traits.cwd, traits.title = word(header.get("cwd")), traits.title or word(header.get("title"))
        further = header.get("additionalDirectories")
        for folder in (traits.cwd, *(cast(list[Any], further) if isinstance(further, list) else ())):
            self._worked_in(folder)
        if "/" in self._place or self._session.scope:
            self._facts.alias(self._session, layout.session_at(self._place))
        named = word(header.get("parentSession")) or word(header.get("branchedFrom"))
        origin = layout.session_at(layout.place_of(named)) if named else None
        if origin:
            self._facts.origin(self._session, origin)
        if "/" in self._place:
            self._place_child(at)
        elif origin:
            traits.forked_from = origin.name
        if origin and at is not None:
            self._memory["copied_until"] = at

    def _place_child(self, at: int | None) -> None:
        *folders, name = self._place.split("/")
        ancestors = [layout.session_at("/".join(folders[: depth + 1])) for depth in range(len(folders))]
        for parent, child in pairwise([*ancestors, self._session]):  # The family holds even if a file is missing.
            self._facts.link(child, parent, "header", None, at)
        self._facts.origin(self._session, ancestors[-1])  # It is a stream of its own, and must not leave alone.
        self._facts.claim(self._session, self._token(name))

    def _describe(self, entry: Record, message: Record) -> None:
        traits = self._traits
        match entry.get("type"):
            case "session_info" if "name" in entry:
                traits.title = word(entry["name"])
            case "title" | "title_change":
                traits.title = word(entry.get("title")) or traits.title
            case "model_change":
                traits.model = word(entry.get("modelId")) or word(entry.get("model")) or traits.model
            case "session_init":
                traits.agent = word(entry.get("agent"))
            case _:
                traits.model = word(message.get("model")) or traits.model

    def _count(self, entry: Record, messages: list[Message], at: int | None, inherited: bool) -> None:
        response = table(entry.get("message")) or entry
        if tokens := table(response.get("usage")):
            fresh, read, written, output = (
                count(tokens.get(k)) for k in ("input", "cacheRead", "cacheWrite", "output")
            )
            mark = messages[0].key if messages else f"{stamp_of(entry)} {fresh} {read} {written} {output}"
            model = word(response.get("model")) or self._traits.model
            usage = Usage(f"{mark} {response.get('responseId')}", model, fresh + read + written, read, written, output)
            self._facts.usage(self._session, usage, at, inherited)

    def _worked_in(self, given: object) -> None:
        if folder := word(given):
            self._facts.folder(os.path.join(self._traits.cwd or "", os.path.expanduser(folder)))

    def _follow_turn(self, message: Record, messages: list[Message], at: int | None) -> None:
        traits, role = self._traits, message.get("role")
        if role == "user":
            traits.state = "running"
            traits.prompt = traits.prompt or (opening(messages[0].text) if messages else None)
        elif role == "assistant":
            traits.state = _state_after(text(message.get("stopReason")), messages)
        elif role == "toolResult":
            tool, call = message.get("toolName"), word(message.get("toolCallId"))
            if tool == "yield" and "/" in self._place and not message.get("isError"):  # How OMP's children answer.
                traits.state = "completed"
            if tool == "task" and call:
                self._offer(table(message.get("details")), call, at)

    def _offer(self, details: Record, call: str, at: int | None) -> None:
        for child in (*tables(details.get("results")), *tables(details.get("progress"))):
            if name := word(child.get("id")):
                self._facts.offer(self._session, self._token(name), call, at)

    def _token(self, child: str) -> str:
        """OMP keeps its children's names unique within a family."""
        return f"pi {self._place.partition('/')[0]} {child}"


def _state_after(stop_reason: str, messages: list[Message]) -> State:
    if stop_reason in _ENDINGS:
        return _ENDINGS[stop_reason]
    if stop_reason in ("toolUse", "deferred") or any(message.kind == "tool_call" for message in messages):
        return "running"
    answered = any((said.role, said.kind) == ("assistant", "text") and said.text.strip() for said in messages)
    return "completed" if answered else "no_answer"
