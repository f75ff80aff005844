"""Read the rows of one Crush session."""

import os
import re
from collections.abc import Iterator
from typing import Any

from ...model.facts import Message, Usage
from ...model.message import Role
from ...model.session import Ref, State
from ..content import said
from ..fields import dollars, seconds, strings, table, tables, text, word
from ..records import Record
from ..session_tables import RowParser
from ..tools import Tools, result

PARTS = ("text", "reasoning", "tool_call", "tool_result", "finish", "image_url", "binary", "shell_command")
TOOLS = Tools(
    read=["view"],
    edit=["edit", "multiedit", "write"],
    run=["bash"],
    search=["grep", "glob", "ls", "sourcegraph"],
    fetch=["fetch", "download", "web_fetch", "web_search"],
    spawn=["agent", "agentic_fetch"],
)

_PLACEHOLDERS = ("New Session", "Untitled Session", "New Agent Session", "Fetch Analysis")
_AFTER_SUMMARY = "The previous session was interrupted because it got too long"
# `is_error` stays false when a command fails.
_BAD_EXIT = re.compile(r"^(?:Exit code [1-9]\d*|Command was aborted before completion)\s*(?:<cwd>.*</cwd>\s*)?\Z", re.M)
_ENDINGS: dict[str, State] = {"error": "failed", "canceled": "interrupted", "tool_use": "running", "": "running"}


def finish_of(parts: Any) -> Record:
    return table(next((part.get("data") for part in tables(parts) if part.get("type") == "finish"), None))


class CrushParser(RowParser):
    """Keeps in `memory` the `newest` row's number, since an older reply can be updated after it, and its `provider`."""

    @staticmethod
    def messages_in(row: Record) -> Iterator[Message]:
        if type(row["parts"]) is not list:
            raise ValueError("its parts are no JSON list")
        role: Role = row["role"] if row["role"] in ("user", "assistant") else "system"
        for part in tables(row["parts"]):
            yield from _messages_in_part(part, "system" if row.get("is_summary_message") else role)

    def read_session(self, row: Record) -> None:
        at, folders = seconds(row["created_at"]), strings(row["folders"])
        self.traits.saw(at)
        self.traits.title = None if row["title"] in _PLACEHOLDERS else word(row["title"])
        if folders:  # Several can share a database, and nothing tells in which of them a session began.
            self.enter(os.path.commonpath(folders))
        for folder in folders:
            self.facts.folder(folder)
        if parent := word(row["parent_session_id"]):
            self.child_of(Ref(parent), at, word(row["id"].partition("$$")[2]))

    def read_message(self, row: Record, messages: list[Message]) -> None:
        finish = finish_of(row["parts"])
        is_late = row["rowid"] < self.memory.get("newest", 0) and finish.get("reason") not in ("error", "canceled")
        with self.keeping_state(is_late):
            self.say(messages, seconds(row["created_at"]))
        self.traits.saw(seconds(finish.get("time")))
        if is_late:
            return
        self.memory["newest"] = max(row["rowid"], self.memory.get("newest", 0))
        if row["role"] == "assistant" and not row.get("is_summary_message"):
            self.traits.model, self.memory["provider"] = word(row["model"]), word(row.get("provider"))
            self._end_reply(finish, messages)

    def read_usage(self, key: str, row: Record) -> None:
        """Crush records a session's cost, but not its tokens."""
        model, provider, cost = word(row["model"]), self.memory.get("provider"), dollars(row["own_cost"])
        self.spend(Usage(key, model, None, 0, 0, None, provider, dollars=cost, summed=True), self.traits.started_at)

    def _end_reply(self, finish: Record, messages: list[Message]) -> None:
        reason = text(finish.get("reason"))
        if reason in _ENDINGS:
            self.end(_ENDINGS[reason], _error_in(finish))
        elif reason != "end_turn":
            self.end("no_answer", reason)
        elif all(message.kind != "tool_call" for message in messages):
            self.end("completed" if any(m.kind == "text" and m.text.strip() for m in messages) else "no_answer")


def _messages_in_part(part: Record, role: Role) -> list[Message]:
    data = table(part.get("data"))
    match part.get("type"):
        case "text":
            words = text(data.get("text"))
            generated = data.get("hidden") is True or (role == "user" and words.startswith(_AFTER_SUMMARY))
            return said("", "system" if generated else role, words)
        case "reasoning":
            return said("", "assistant", text(data.get("thinking")), "thinking")
        case "tool_call":
            return [TOOLS.call("", word(data.get("name")), word(data.get("id")), data.get("input") or {})]
        case "tool_result":
            output = text(data.get("content"))
            failed = data.get("is_error") is True or (data.get("name") == "bash" and bool(_BAD_EXIT.search(output)))
            return [result("", word(data.get("tool_call_id")), output, failed=failed)]
        case "shell_command":  # The user ran it, not the agent.
            return said("", "system", f"$ {text(data.get('command'))}\n{text(data.get('output'))}")
        case "image_url" | "binary":
            return said("", "system", f"[{word(data.get('Path')) or 'image'}]")
        case "finish":
            return said("", "system", _error_in(data))
        case _:
            return []


def _error_in(finish: Record) -> str:
    return ": ".join(filter(None, (text(finish.get("message")), text(finish.get("details")))))
