"""Say what a vendor's tool calls do.

A vendor names its tools. The names of their arguments differ little between vendors, so those are listed once, here.
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any, cast

from ..model.message import Action, Edit, Message, ToolKind
from .fields import as_text, embedded, strings, table, tables, text, word
from .patches import PATCH_START, edits_in_patch
from .records import Record

_PATH = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "dir_path", "paths")
_OLD = ("old_string", "oldString", "old_str", "oldText", "old_text")
_NEW = ("new_string", "newString", "new_str", "newText", "new_text", "new_source")
_CONTENT = ("content", "file_text", "contents")
_PATCH = ("patchText", "patch", "input")
_COMMAND = ("command", "cmd")
_FOLDER = ("workdir", "working_dir", "cwd", "dir_path", "directory")
_BACKGROUND = {"run_in_background", "is_background", "background", "detach"}
_SUBJECT = ("pattern", "url", "prompt", "message", "query", "task")

_SHELL_TOOL = re.compile(r"bash|shell|exec|terminal|command", re.IGNORECASE)
_REFUSED = re.compile(r"denied|rejected|refus|approv|not allowed|permission|blocked|cancel|doesn't want", re.IGNORECASE)
_STILL_RUNNING = re.compile(
    r"running (?:with (?:session|cell) id|in (?:the )?background)|moved to (?:the )?background|still running"
    r'|\{"chunk_id":[^{]*"session_id":\s*\d'  # As a Codex cell prints it.
)


class Tools:
    """A vendor's tools by kind, as in `Tools(read=["view"], run=["bash"])`. Override `action` for an odd one."""

    def __init__(
        self,
        *,
        read: Iterable[str] = (),
        edit: Iterable[str] = (),
        run: Iterable[str] = (),
        search: Iterable[str] = (),
        fetch: Iterable[str] = (),
        spawn: Iterable[str] = (),
    ) -> None:
        listed: dict[ToolKind, Iterable[str]]
        listed = {"read": read, "edit": edit, "run": run, "search": search, "fetch": fetch, "spawn": spawn}
        self._kinds: dict[str, ToolKind] = {name: kind for kind, names in listed.items() for name in names}

    def call(self, key: str, tool: str | None, call: str | None, arguments: Any, at: int | None = None) -> Message:
        """The message for a call. Its arguments may be an object, that object as JSON text, or free text."""
        action = self.action(tool or "", embedded(arguments))
        return Message(key, "assistant", "tool_call", as_text(arguments), tool, call, None, at, action)

    def action(self, tool: str, arguments: Any) -> Action:
        given = table(arguments)
        kind = self._kinds.get(tool) or _guessed_kind(tool, given)
        if kind == "run":
            background = given.get("mode") == "async" or (not _BACKGROUND.isdisjoint(given) and _is_detached(given))
            return Action(kind, (), script_of(_first(given, _COMMAND)), word(_first(given, _FOLDER)), background)
        if kind == "edit":
            return editing(_edits(arguments))
        paths = strings(_first(given, _PATH)) if kind in ("read", "search") else ()
        return Action(kind, tuple(paths), subject=text(_first(given, _SUBJECT)) or None)


def result(key: str, call: str | None, output: str, *, failed: bool = False, at: int | None = None) -> Message:
    """The message for a call's result."""
    return Message(key, "tool", "tool_result", output, None, call, None, at, None, failed)


def editing(edits: Iterable[Edit]) -> Action:
    edits = tuple(edits)
    paths = dict.fromkeys(path for edit in edits for path in (edit.moved_from, edit.path) if path)
    return Action("edit", tuple(paths), edits=edits)


def script_of(command: Any) -> str | None:
    """A command that is given as text or as a list of arguments."""
    return shlex.join(map(str, cast(list[Any], command))) if isinstance(command, list) else text(command) or None


def action_of(call: Message) -> Action:
    """A plugin need not describe its calls. Those that look like a shell's are then still recognised."""
    return call.action or _UNNAMED.action(call.tool or "", embedded(call.text))


def is_spawn(message: Message) -> bool:
    """Whether the message is a call that starts an agent."""
    return message.action is not None and message.action.kind == "spawn"


def was_refused(result: Message) -> bool:
    """Whether a failed call may never have run, as when a person or a sandbox did not allow it."""
    return _REFUSED.search(result.text, 0, 400) is not None


def left_running(result: Message) -> bool:
    """Whether the tool gave up waiting, so that the command goes on."""
    opening = result.text[:400].lower()
    has_sign = "running" in opening or "background" in opening or "chunk_id" in opening  # Far quicker to find.
    return has_sign and _STILL_RUNNING.search(opening) is not None


_UNNAMED = Tools()


def _is_detached(given: Record) -> bool:
    return any(given.get(key) is True for key in _BACKGROUND)


def _guessed_kind(tool: str, given: Record) -> ToolKind:
    """An MCP server's or an extension's shell can start agents as well as the vendor's own."""
    return "run" if _first(given, _COMMAND) and _SHELL_TOOL.search(tool) else "other"


def _edits(arguments: Any) -> Iterator[Edit]:
    given = table(arguments)
    if PATCH_START in (patch := text(arguments) or text(_first(given, _PATCH))):
        yield from edits_in_patch(patch)
    elif path := word(_first(given, _PATH)):
        for change in tables(given.get("edits")) or [given]:
            if (new := _first(change, _NEW)) is not None:
                yield Edit(path, text(_first(change, _OLD)), text(new))
            else:
                content = _first(change, _CONTENT)
                yield Edit(path, "", "") if content is None else Edit(path, None, text(content))


def _first(given: Record, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := given.get(key)) is not None:
            return value
    return None
