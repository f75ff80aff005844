"""What the parsers of Kimi's two formats share."""

from collections.abc import Iterator
from typing import Any

from ...model.facts import Facts, Header, Message
from ...model.message import Action, Edit, Role
from ...model.session import State
from ..content import blocks, plain, said
from ..fields import table, tables, text, word
from ..open_requests import OpenRequests
from ..parser import Parser
from ..records import Record
from ..tools import Tools, editing
from . import layout


class _KimiTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        given = table(arguments)
        if (path := word(given.get("path"))) and tool == "StrReplaceFile":
            changes = tables(given.get("edit")) or [table(given.get("edit"))]
            return editing(Edit(path, text(change.get("old")), text(change.get("new"))) for change in changes)
        if path and tool in ("Write", "WriteFile") and given.get("mode") == "append":
            return editing([Edit(path, "", text(given.get("content")))])
        return super().action(tool, arguments)


TOOLS = _KimiTools(
    read=["Read", "ReadFile", "ReadMediaFile"],
    edit=["Edit", "Write", "WriteFile", "StrReplaceFile"],
    run=["Bash", "Shell"],
    search=["Grep", "Glob"],
    fetch=["FetchURL", "WebSearch", "SearchWeb"],
    spawn=["Agent", "AgentSwarm", "Task"],
)


def parts(key: str, role: Role, content: Any) -> Iterator[Message]:
    for index, part in enumerate(blocks(content)):
        if part.get("type") == "think":
            yield from said(f"{key} {index}", "assistant", text(part.get("think")), "thinking")
        else:
            yield from said(f"{key} {index}", role, plain(part))


def call(key: str, given: Record) -> Message:
    """A call in OpenAI's shape, or with the function's fields at the top."""
    function = table(given.get("function")) or given
    return TOOLS.call(key, word(function.get("name")), word(given.get("id")), function.get("arguments") or {})


class AgentParser(Parser):
    """Keeps in `memory` its open `requests`, and as `answered` whether the last thing said was a reply's text."""

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        if not (place := layout.place_of(path)):
            raise ValueError("not a transcript's path")
        self.place = place
        self.requests = OpenRequests(memory, self.traits)
        self.is_child = place.agent != layout.MAIN
        if self.traits.folder_key is None:
            self.traits.folder_key = layout.folder_key(place.project if place.is_legacy else place.folder)
            if self.is_child:
                self.traits.top_level, self.traits.state = place.root.name, "running"
                self.child_of(place.root, None, kind="family")

    def state_after(self, messages: list[Message]) -> State | None:
        """Each part of a reply is a record of its own, so a text may yet be followed by a call."""
        if state := super().state_after(messages):
            self.memory["answered"] = state == "completed"
        return state and "running"

    def begin(self) -> None:
        """A turn has begun."""
        self.memory["answered"] = False
        self.requests.clear()
        self.end("running")

    def finish(self) -> None:
        """The turn has ended without an error."""
        self.end("completed" if self.memory.get("answered") else "no_answer")
