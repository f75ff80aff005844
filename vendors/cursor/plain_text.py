"""The older `.txt` transcript, in which the lines `user:` and `assistant:` open the messages."""

import re
from collections.abc import Iterator

from ..records import Record
from ..stores import Item

TABLE = "text"

# Quoted YAML can have a line `user:` too, but what follows that is indented.
_SPEAKER = re.compile(r"^(user|assistant):(?:\n(?! )|\Z)", re.MULTILINE)
_SECTION = re.compile(r"<think>(.*?)(?:</think>|\Z)|^\[(Tool call|Tool result|Thinking)\] ?", re.DOTALL | re.MULTILINE)
_ARGUMENT = re.compile(r"^  ([\w-]+):(?: |$)", re.MULTILINE)
# These values run on unescaped, so a line of theirs can look like the next argument. Only these may follow them.
_RUNS_ON = {
    "contents": ("path",),
    "old_string": ("new_string", "path", "replace_all"),
    "new_string": ("old_string", "path", "replace_all"),
    "command": ("description", "working_directory", "is_background", "block_until_ms", "required_permissions"),
}


def items_in(transcript: str) -> Iterator[Item]:
    before, *rest = _SPEAKER.split(transcript.replace("\r\n", "\n"))
    if before.strip() and rest:
        yield Item(TABLE, "preamble", {"role": "system", "text": before})
    for index, (role, words) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
        yield Item(TABLE, str(index), {"role": role, "text": words.rstrip("\n")})


def as_line(key: str, row: Record) -> Record:
    words = row["text"]
    content = list(_blocks(words)) if row["role"] == "assistant" else [{"type": "text", "text": words}]
    return {"role": row["role"], "id": f"text {key}", "message": {"content": content}}


def _blocks(words: str) -> Iterator[Record]:
    before, *rest = _SECTION.split(words)
    yield from _text(before)
    for thought, mark, body in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        first, _, others = body.partition("\n")
        if mark == "Tool call":
            yield {"type": "tool_use", "name": first.strip(), "input": _arguments(others)}
        elif mark == "Tool result":
            yield from _text(others)
        elif mark == "Thinking":  # Nothing marks where it ends, so it is taken to be one line.
            yield {"type": "thinking", "thinking": first}
            yield from _text(others)
        else:
            yield {"type": "thinking", "thinking": thought.strip()}
            yield from _text(body)


def _text(words: str) -> list[Record]:
    return [{"type": "text", "text": words.strip()}] if words.strip() else []


def _arguments(listed: str) -> dict[str, str]:
    starts: dict[str, re.Match[str]] = {}
    current = ""
    for found in _ARGUMENT.finditer(listed):
        if found[1] not in starts and found[1] in _RUNS_ON.get(current, (found[1],)):
            starts[current := found[1]] = found
    ends = [*(found.start() - 1 for found in list(starts.values())[1:]), len(listed.rstrip("\n"))]
    return {name: listed[found.end() : end] for (name, found), end in zip(starts.items(), ends, strict=False)}
