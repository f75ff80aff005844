"""The messages in one line of a chat, and what its calls do."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from ...model import clock
from ...model.message import Action, Edit, Message
from ..content import anthropic, blocks, plain, said
from ..fields import count, embedded, table, tables, text, word
from ..records import Record
from ..tools import Tools, editing

_QUERY_START, _QUERY_END = re.compile(r"(?<![^\n>])<user_query>"), "</user_query>"
_TIMESTAMP = re.compile(r"<timestamp>([^<]{0,100})</timestamp>")
_LOCAL_TIME = re.compile(
    r"([A-Z][a-z]{2})\w* (\d+), (\d{4}),? (\d+):(\d\d)\s?([AP]M)? \(UTC(?:([+-])(\d+):?(\d\d)?)?\)"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WITHHELD = "[REDACTED]"
_DELETING = ("Delete", "delete_file")
_USUAL_NAMES = {
    **dict.fromkeys(("target_file", "targetFile", "relativeWorkspacePath", "target_notebook"), "path"),
    **dict.fromkeys(("target_directory", "targetDirectory", "target_directories"), "path"),
    **dict.fromkeys(("glob_pattern", "globPattern", "search_term", "searchTerm"), "pattern"),
    "working_directory": "cwd",
    "isBackground": "is_background",
    "code_edit": "new_string",
}


class _CursorTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        tool, arguments = unwrapped(tool, arguments)
        if given := table(arguments):
            arguments = {_USUAL_NAMES.get(name, name): value for name, value in given.items()}
        action = super().action(tool, arguments)
        return editing(Edit(path, None, None) for path in action.paths) if tool in _DELETING else action


_TOOLS = _CursorTools(
    read=("Read", "ReadFile", "ReadLints", "LS", "read_file", "read_file_v2", "read_lints", "list_dir", "list_dir_v2"),
    edit=(
        *("StrReplace", "Write", "Edit", "MultiEdit", "ApplyPatch", "EditNotebook", *_DELETING),
        *("search_replace", "write", "edit_file", "edit_file_v2", "apply_patch", "edit_notebook"),
    ),
    run=("Shell", "run_terminal_cmd", "run_terminal_command_v2"),
    search=(
        *("Grep", "rg", "Glob", "SemanticSearch", "grep", "grep_search", "ripgrep_raw_search"),
        *("glob_file_search", "file_search", "codebase_search", "semantic_search_full"),
    ),
    fetch=("WebFetch", "WebSearch", "web_fetch", "web_search"),
    spawn=("Task", "Subagent", "task", "task_v2"),
)


def unwrapped(tool: str, arguments: Any) -> tuple[str, Any]:
    """The real tool and its arguments. Cursor may call even its own through `CallDynamicTool`."""
    given = table(arguments)
    if tool == "CallDynamicTool" and given.get("namespace") == "cursor":
        return text(given.get("toolName")), embedded(given.get("arguments"))
    return tool, arguments


def messages_in(line: Record, key: str = "line") -> list[Message]:
    role, content = line.get("role"), table(line.get("message")).get("content")
    if role == "user":
        return _prompt(key, plain(content))
    if role == "system":
        return said(key, "system", plain(content))
    if role not in ("assistant", "tool"):
        return []
    listed = [_without_withheld(block) for block in blocks(content)]
    diff = next((tables(block["diff"]) for block in listed if "diff" in block), None)
    return [_with_diff(message, diff) if diff else message for message in anthropic(key, "assistant", listed, _TOOLS)]


def time_in(line: Record) -> int | None:
    """The time that a user's line states before its prompt, to the minute."""
    words = plain(table(line.get("message")).get("content"))
    stamp = _TIMESTAMP.search(_QUERY_START.split(words, 1)[0])
    if not (found := stamp and _LOCAL_TIME.search(stamp[1])):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups()
    hour = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    try:
        local = datetime(int(year), _MONTHS.index(month) + 1, int(day), hour, int(minute), tzinfo=UTC)
    except ValueError:
        return None
    ahead = (int(hours or 0) * 60 + int(minutes or 0)) * (-1 if sign == "-" else 1)
    return clock.from_datetime(local) - ahead * 60 * clock.SECOND


def _prompt(key: str, words: str) -> list[Message]:
    """Only what is inside `<user_query>` is the user's."""
    start, end = _QUERY_START.search(words), words.rfind(_QUERY_END)
    if not start or end < start.end():
        return said(key, "system", words)
    return [
        *said(f"{key} context", "system", _TIMESTAMP.sub("", words[: start.start()]).strip()),
        *said(key, "user", words[start.end() : end].strip("\n")),
        *said(f"{key} reminder", "system", words[end + len(_QUERY_END) :].strip()),
    ]


def _without_withheld(block: Record) -> Record:
    words = text(block.get("text")).rstrip()
    if words == _WITHHELD or words.endswith(f"\n{_WITHHELD}"):
        return block | {"text": words.removesuffix(_WITHHELD).rstrip()}
    return block


def _with_diff(message: Message, diff: list[Record]) -> Message:
    """The IDE's edits name only their file, and the changed lines lie beside the call."""
    if not (message.action and message.action.kind == "edit" and message.action.paths):
        return message
    return message._replace(action=editing(_hunks(message.action.paths[0], diff)))


def _hunks(path: str, diff: list[Record]) -> Iterator[Edit]:
    old, new, reached = "", "", 0
    for line in diff:
        number, kind, content = count(line.get("modifiedLineNumber")), word(line.get("type")), text(line.get("content"))
        if reached and number > reached + 1:
            yield Edit(path, old, new)
            old = new = ""
        reached = number or reached
        old += f"{content}\n" * (kind != "added")
        new += f"{content}\n" * (kind not in ("deleted", "removed"))
    yield Edit(path, old, new)
