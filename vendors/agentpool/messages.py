"""The conversation in a row of `message`, which holds a prompt or a whole turn as pydantic-ai's messages."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

from ...model.message import Action, Message, Role
from ..fields import as_text, embedded, fingerprint, moment, table, tables, text, word
from ..records import Record
from ..tools import Tools, result

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}
_SPEAKERS: dict[str, Role] = {"user-prompt": "user", "text": "assistant"}


class _Tools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        """Each worker is a tool, named after it."""
        return super().action("task" if tool.startswith("ask_") and "prompt" in table(arguments) else tool, arguments)


_TOOLS = _Tools(
    read=["read", "read_file"],
    edit=["write", "write_file", "edit", "edit_file"],
    search=["grep", "glob", "list_directory"],
    fetch=["download_file"],
    spawn=["task"],
)


def messages_in(row: Record) -> list[Message]:
    said = _paired([message for message in _parts(row) if message.text or message.kind == "tool_result"])
    role, content = _ROLES.get(text(row.get("role")), "system"), text(row.get("content"))
    # `content` is all there is of a structured answer, of an interrupted turn, or where `messages` is damaged.
    spoken = [message.text for message in said if (message.role, message.kind) == (role, "text")]
    if content.strip() and not any(role == "user" or piece.strip() in content for piece in spoken):
        said.append(Message("", role, "text", content, at=moment(row.get("timestamp"))))
    return list({message.key: message for message in _keyed(said, row)}.values())


def is_streamed(row: Record) -> bool:
    """wolfharness's server wrote it: perhaps in mid-turn, with the turn's start and end as its calls' times."""
    return row.get("input_tokens") is None and row.get("finish_reason") is None and row.get("name") is None


def _parts(row: Record) -> Iterator[Message]:
    for exchange in tables(row.get("messages")):
        at = moment(exchange.get("timestamp")) or moment(row.get("timestamp"))
        parts = [_part(part, moment(part.get("timestamp")) or at) for part in tables(exchange.get("parts"))]
        if instructions := text(exchange.get("instructions")):  # Every request repeats them, so the key is shared.
            began = parts[0].at if parts else at
            yield Message(f"instructions {fingerprint(instructions)}", "system", "text", instructions, at=began)
        yield from parts


def _part(part: Record, at: int | None) -> Message:
    kind, content = text(part.get("part_kind")), part.get("content")
    tool, call = word(part.get("tool_name")), word(part.get("tool_call_id"))
    if kind.endswith("tool-call"):
        return _TOOLS.call("", tool, call, part.get("args") or {}, at)
    if kind.endswith("tool-return") or (kind == "retry-prompt" and tool):
        failed = kind == "retry-prompt" or part.get("outcome") in ("failed", "denied")
        return result("", call, as_text(content), failed=failed, at=at)
    if kind == "thinking":
        return Message("", "assistant", "thinking", text(content), at=at)
    if kind == "user-prompt" and isinstance(content, list):
        content = "\n".join(map(_piece, cast(list[Any], content)))
    return Message("", _SPEAKERS.get(kind, "system"), "text", "[file]" if kind == "file" else as_text(content), at=at)


def _paired(messages: list[Message]) -> list[Message]:
    """Each result follows its call. The server stores all of a turn's results last, even after the answer."""
    paired: list[list[Message]] = []
    waiting: dict[str | None, list[Message]] = {}
    for message in messages:
        if message.kind == "tool_result" and message.call in waiting:
            waiting.pop(message.call).append(message)
            continue
        paired.append([message])
        if message.kind == "tool_call":
            waiting[message.call] = paired[-1]
    return [message for pair in paired if not _is_for_display(pair[0]) for message in pair]


def _is_for_display(call: Message) -> bool:
    """The server repeats each spawn in the form that OpenCode's interface draws."""
    return call.tool == "task" and text(call.call).startswith("prt_") and "subagent_type" in table(embedded(call.text))


def _keyed(messages: list[Message], row: Record) -> Iterator[Message]:
    """By their order within a kind, which holds while a turn grows in place."""
    seen: Counter[str] = Counter()
    for message in messages:
        kind = f"{message.role} {message.kind} {message.call}"
        seen[kind] += not message.key
        yield message._replace(key=message.key or f"{row.get('id')} {kind} {seen[kind]}")


def _piece(piece: Any) -> str:
    return piece if isinstance(piece, str) else text(table(piece).get("content")) or f"[{table(piece).get('kind')}]"
