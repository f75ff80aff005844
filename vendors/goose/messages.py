"""The messages in one row of Goose's."""

import re
from collections.abc import Iterator
from typing import Any

from ...model.message import Action, Edit, Message, Role
from ...model.session import State
from ..content import plain, said
from ..fields import as_text, table, tables, text, word
from ..records import Record
from ..tools import Tools, editing, result

BLOCKS = frozenset(
    ("text", "image", "thinking", "reasoning", "redactedThinking", "toolRequest", "frontendToolRequest", "toolResponse")
) | {"systemNotification", "toolConfirmationRequest", "actionRequired", "contextLengthExceeded", "error"}

# Goose words these as if the model had said them.
_ENDINGS: dict[str, State] = {
    "Ran into this error": "failed",
    "Unable to continue: Context limit still exceeded": "failed",
    "I've reached the maximum number of actions": "no_answer",
    "The model returned an empty response": "no_answer",
}
_HOUSEKEEPING = ("/compact", "/summarize", "/clear", "Compaction complete", "Conversation cleared")
_CHILDS_PREAMBLE = re.compile(r"Subagent ID: \S+\n+")


class _GooseTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        name, given = tool.removeprefix("developer__").removeprefix("summon__"), table(arguments)
        if name == "text_editor":  # Earlier releases had one tool for reading and for editing.
            name = "view" if given.get("command") == "view" else "edit"
        if name == "edit" and "after" in given and (path := word(given.get("path"))):
            return editing([Edit(path, text(given.get("before")), text(given["after"]))])
        action = super().action(name, arguments)
        return action._replace(subject=text(given.get("instructions")) or None) if action.kind == "spawn" else action


TOOLS = _GooseTools(
    read=["view", "read", "read_image"],
    edit=["edit", "write"],
    run=["shell"],
    search=["tree", "analyze"],
    spawn=["delegate", "subagent"],
)


def messages_in(row: Record) -> Iterator[Message]:
    if type(row["content"]) is not list:
        raise ValueError("its content is no JSON list")
    hidden = row["metadata"].get("userVisible") is False
    role: Role = "system" if hidden else "assistant" if row["role"] == "assistant" else "user"
    for block in tables(row["content"]):
        match block.get("type"):
            case "text":
                yield from _words(text(block.get("text")), role)
            case "image":
                yield from said("", role, "[image]")
            case "thinking" | "reasoning":
                yield from said("", "assistant", text(block.get("thinking") or block.get("text")), "thinking")
            case "toolRequest" | "frontendToolRequest":
                call = table(table(block.get("toolCall")).get("value"))
                yield TOOLS.call("", word(call.get("name")), word(block.get("id")), call.get("arguments") or {})
            case "toolResponse":
                yield _result(block)
            case _:
                yield from said("", "system", text(block.get("msg") or block.get("message")))


def ending_in(words: str) -> State | None:
    """How a turn ended, if this is one of Goose's own notices of that."""
    return next((state for opening, state in _ENDINGS.items() if words.startswith(opening)), None)


def child_in(block: Record) -> str | None:
    """The subagent that a result is about."""
    return word(meta_of(block).get("subagent_session_id"))


def meta_of(block: Record) -> Record:
    return table(table(table(block.get("toolResult")).get("value")).get("_meta"))


def _words(words: str, role: Role) -> list[Message]:
    if words.strip() in _HOUSEKEEPING or (role == "assistant" and ending_in(words)):
        return said("", "system", words)
    if role == "user" and (preamble := _CHILDS_PREAMBLE.match(words)):
        return said("", role, words[preamble.end() :])
    return said("", role, words)


def _result(block: Record) -> Message:
    outcome = table(block.get("toolResult"))
    value = table(outcome.get("value")) or {"content": outcome.get("value")}  # It was once the content itself.
    exit_code = table(value.get("structuredContent")).get("exit_code", 0)
    failed = outcome.get("status") == "error" or value.get("isError") is True or exit_code != 0
    # A tool may say the same twice, once for the model and once for the user.
    pieces = [piece for piece in tables(value.get("content")) if _audience(piece) != ["user"]] or value.get("content")
    output = plain([table(piece.get("resource")) or piece for piece in tables(pieces)])
    return result("", word(block.get("id")), output or as_text(outcome.get("error")), failed=failed)


def _audience(piece: Record) -> object:
    return table(piece.get("annotations")).get("audience")
