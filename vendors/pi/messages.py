"""The messages in one entry of a Pi session."""

import re
from collections.abc import Iterator

from ...model.message import Message
from ..content import blocks, plain, said
from ..fields import fingerprint, table, text, word
from ..records import Record
from ..tools import Tools, result

TOOLS = Tools(
    read=["read"],
    edit=["write", "edit", "apply_patch"],
    run=["bash", "powershell"],
    search=["grep", "find", "ls", "glob"],
    fetch=["fetch", "web_search"],
    spawn=["subagent", "task"],
)

# Pi puts a skill in place of `/skill:name`, and the text of each `@file` in front of the prompt.
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>', re.DOTALL)
_FILES = re.compile(r'(?:<file name="[^"\n]+">.*?</file>\n)+', re.DOTALL)


def messages_in(entry: Record, tools: Tools = TOOLS) -> list[Message]:
    stamp = stamp_of(entry)
    return [
        message._replace(key=f"{stamp} {index} {fingerprint(f'{message.role} {message.call} {message.text}')}")
        for index, message in enumerate(_unkeyed(entry, tools))
    ]


def stamp_of(entry: Record) -> str:
    """Stands in for the entry's id, which the first format lacks and a migration makes up."""
    return f"{entry.get('timestamp') or table(entry.get('message')).get('timestamp')}"


def _unkeyed(entry: Record, tools: Tools) -> list[Message]:
    message = table(entry.get("message"))
    content = message.get("content")
    match entry.get("type"), message.get("role"):
        case "compaction" | "branch_summary", _:
            return _notice(text(entry.get("summary")))
        case "custom_message", _:
            return _notice(plain(entry.get("content")))
        case "message", "user":
            injected = message.get("synthetic") is True or message.get("display") is False
            return _notice(plain(content)) if injected else _prompt(plain(content))
        case "message", "assistant":
            return [*_reply(blocks(content), tools), *_notice(text(message.get("errorMessage")))]
        case "message", "toolResult":
            outcome = result("", word(message.get("toolCallId")), plain(content), failed=message.get("isError") is True)
            return [outcome._replace(tool=word(message.get("toolName")))]
        case "message", "bashExecution":  # The user ran it, not the agent.
            return _notice(f"$ {text(message.get('command'))}\n{text(message.get('output'))}")
        case "message", _:
            pieces = plain(content), message.get("summary"), *table(message.get("sections")).values()
            return _notice("\n\n".join(filter(None, map(text, pieces))))
        case _:
            return []


def _prompt(words: str) -> list[Message]:
    if skill := _SKILL.match(words):
        return [*_notice(skill[0]), *said("", "user", f"/skill:{skill[1]} {words[skill.end() :].strip()}".rstrip())]
    if (files := _FILES.match(words)) and words[files.end() :].strip():
        return [*_notice(files[0]), *said("", "user", words[files.end() :])]
    return said("", "user", words)


def _reply(content: list[Record], tools: Tools) -> Iterator[Message]:
    for block in content:
        if block.get("type") == "toolCall":
            yield tools.call("", word(block.get("name")), word(block.get("id")), block.get("arguments") or {})
        elif block.get("type") == "thinking":
            yield from said("", "assistant", text(block.get("thinking")), "thinking")
        else:
            yield from said("", "assistant", text(block.get("text")))


def _notice(words: str) -> list[Message]:
    return said("", "system", words)
