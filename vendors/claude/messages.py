"""The messages in a transcript's record."""

import re
from collections.abc import Iterator
from typing import Any

from ...model.message import Message, Role
from ..content import blocks, plain, said
from ..fields import as_text, fingerprint, table, text, word
from ..markup import first_element, wrapper
from ..records import Record
from ..tools import Tools, result
from .layout import overflow_file_in

TOOLS = Tools(
    read=["Read", "NotebookRead"],
    edit=["Write", "Edit", "MultiEdit", "NotebookEdit"],
    run=["Bash", "PowerShell"],
    search=["Grep", "Glob", "LS"],
    fetch=["WebFetch", "WebSearch", "web_fetch", "web_search"],
    spawn=["Agent", "Task"],
)
INTERRUPTED = "[Request interrupted"
FORK_NOTICE = "<fork-boilerplate>"
TASK_NOTICE = "<task-notification>"
LOCAL = ("<command-name>", "<local-command-", "<bash-", "<system-reminder>", "<ide_", "Caveat: The messages below")
"""The openings of text in a user record that starts no turn."""

_INJECTED = (
    *LOCAL,
    INTERRUPTED,
    FORK_NOTICE,
    TASK_NOTICE,
    "<teammate-message",
    "Another Claude session sent a message",
    "This session is being continued from a previous conversation",
)
_INJECTED_MARKS = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly")
_CONTEXT_TAGS = ("system-reminder", "ide_")
_COMMAND_PART = re.compile(r"<(command-name|command-args|bash-input)>(.*?)(?:</\1>|\Z)", re.DOTALL)


def messages_in(record: Record, response: str = "") -> list[Message]:
    """`response` is the key of the response that an assistant record is part of. Only the parser knows it."""
    kind = record.get("type")
    if kind == "assistant":
        return _response(record, response or identity(record))
    if kind == "user":
        return _input(record, record, table(record.get("message")).get("content"))
    if kind == "system":
        return said(identity(record), "system", text(record.get("content")) or error_in(record))
    if kind == "queue-operation":
        return _input(record, record, record.get("content"))
    attachment = table(record.get("attachment"))
    if kind == "attachment" and attachment.get("type") == "queued_command":
        return _input(record, record | attachment, attachment.get("prompt"))
    return []


def is_synthetic(record: Record) -> bool:
    """Whether Claude Code wrote the record in the model's name."""
    return table(record.get("message")).get("model") == "<synthetic>" or record.get("isApiErrorMessage") is True


def identity(record: Record) -> str:
    return word(record.get("uuid")) or fingerprint(repr(record))


def error_in(record: Record) -> str:
    return text(table(record.get("error")).get("formatted"))


def command_in(words: str) -> str | None:
    """A slash command or a `!` command as it was typed, if the text is the markup for one."""
    if not words.lstrip().startswith(("<command-", "<bash-input>")):
        return None
    parts = dict(_COMMAND_PART.findall(words))
    if "command-name" in parts:
        return f"/{parts['command-name'].strip().removeprefix('/')} {parts.get('command-args', '')}".strip()
    return f"!{parts['bash-input']}" if "bash-input" in parts else None


def _response(record: Record, response: str) -> list[Message]:
    if type(record.get("message")) is not dict:
        raise ValueError("a response without a message")
    messages: list[Message] = []
    for block in blocks(record["message"].get("content")):
        kind = text(block.get("type"))
        if kind == "text":
            words, role = text(block.get("text")), "system" if is_synthetic(record) else "assistant"
            messages += said(f"{response} text {fingerprint(words)}", role, words)
        elif kind == "thinking":
            words = text(block.get("thinking"))
            messages += said(f"{response} thinking {fingerprint(words)}", "assistant", words, "thinking")
        elif kind.endswith("tool_use"):
            call, tool = word(block.get("id")), word(block.get("name"))
            messages.append(TOOLS.call(f"{response} call {call}", tool, call, block.get("input", {})))
        elif kind.endswith("tool_result"):
            messages.append(_server_result(response, block))
    return messages


def _server_result(response: str, block: Record) -> Message:
    """The result of a tool that the API runs itself, such as the advisor, is part of the response."""
    call, content = word(block.get("tool_use_id")), block.get("content")
    failed = block.get("is_error") is True or text(table(content).get("type")).endswith("_error")
    return result(f"{response} result {call}", call, as_text(content) if failed else plain(content), failed=failed)


def _input(record: Record, marks: Record, content: Any) -> list[Message]:
    own, parts = identity(record), blocks(content)
    messages: list[Message] = []
    for index, block in enumerate(parts):
        key = f"{own} {index}"
        if block.get("type") == "tool_result":
            output, failed = plain(block.get("content")), block.get("is_error") is True
            answer = result(key, word(block.get("tool_use_id")), output, failed=failed)
            messages.append(answer._replace(overflow_file=file) if (file := overflow_file_in(output)) else answer)
        else:
            for number, (role, words) in enumerate(_pieces(plain(block), marks, alone=len(parts) == 1)):
                messages += said(f"{key} {number}" if number else key, role, words)
    return messages


def _pieces(words: str, marks: Record, *, alone: bool) -> Iterator[tuple[Role, str]]:
    """Who wrote a block of a user record. Claude Code's marks decide first, and then the form of the text."""
    origin = table(marks.get("origin")).get("kind")
    foreign = origin not in (None, "human", "unclassified") or marks.get("commandMode") == "task-notification"
    if foreign or marks.get("promptSource") == "system" or any(map(marks.get, _INJECTED_MARKS)):
        yield "system", words
        return
    # A command that prompts the model opens with its message, and one that runs locally with its name.
    if words.lstrip().startswith("<command-message>"):
        yield ("user", command) if (command := command_in(words)) else ("system", words)
        return
    if (end := _end_of_context(words)) and words[end:].strip():
        yield "system", words[:end]
        words = words[end:].lstrip()
    opens_child = marks.get("isSidechain") and not marks.get("parentUuid")
    vouched = alone and (origin == "human" or marks.get("promptSource") or opens_child)
    injected = words.lstrip().startswith(_INJECTED) or (not vouched and _is_harness_tag(wrapper(words)))
    yield "system" if injected else "user", words


def _end_of_context(words: str) -> int:
    """The offset past the reminders and editor context that stand before a request."""
    end = 0
    for _ in range(16):  # The bound keeps the work linear.
        element = first_element(words[end:])
        if not element or not element[0].startswith(_CONTEXT_TAGS):
            break
        end += element[1]
    return end


def _is_harness_tag(tag: str | None) -> bool:
    """Claude Code's tags have names of several words. Those that people write or paste, such as `task`, seldom do."""
    return tag is not None and ("-" in tag or "_" in tag) and not tag.startswith("pasted")
