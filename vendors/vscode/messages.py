"""The messages in one of a chat's items, and what its calls do."""

import re
from typing import Any

from ...model.message import Action, Edit, Message
from ..content import said
from ..fields import embedded, only, strings, table, tables, text
from ..records import Record
from ..tools import Tools, editing, result
from . import items
from .calls import EDITING, command_in, path_of

CHILD_FAILURES = ("Agent error:", "Error invoking subagent:")
SILENT_CHILD = "Agent completed with no output"

_FAILURE = re.compile(
    r"ERROR(?: while calling tool)?:|The user (?:cancelled|chose to skip) the tool call|String replacement failed"
    r"|Applying patch failed"
)
_REFUSED = (0, 5)  # The types of `isConfirmed` for a call that was denied, and one that was skipped.


class _VSCodeTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        given = table(arguments)
        if replacements := tables(given.get("replacements")) if tool in EDITING else []:
            each = (Tools.action(self, tool, replacement) for replacement in replacements)
            return editing(edit for action in each for edit in action.edits)
        usual: Record = {"new_string": given.get("code"), "url": " ".join(strings(given.get("urls"))) or None}
        usual["is_background"] = given.get("isBackground")
        return super().action(tool, usual | given if given else arguments)


_TOOLS = _VSCodeTools(
    read=("read_file", "list_dir"),
    edit=EDITING,
    run=("run_in_terminal",),
    search=("file_search", "grep_search", "semantic_search"),
    fetch=("fetch_webpage",),
    spawn=("runSubagent",),
)


def messages_in(kind: str, key: str, row: Record, store: str = "") -> list[Message]:
    own, words = key_of(store, kind, key), text(row.get("text"))
    match kind:
        case items.PROMPT:
            return [Message(own, "system" if row.get("isSystemInitiated") else "user", "text", words)]
        case items.TASK:
            return said(own, "user", text(row.get("prompt")))
        case items.TEXT:
            return said(own, "assistant", words)
        case items.THINKING:
            return said(own, "assistant", words, "thinking")
        case items.REPORT if words != SILENT_CHILD and not words.startswith(CHILD_FAILURES):
            return said(own, "assistant", words)
        case items.CALL:
            return [_call(own, row), *_result(f"{own} result", row)]
        case _:
            return []


def key_of(store: str, kind: str, key: str) -> str:
    return f"{store} {kind} {key}"


def _call(key: str, row: Record) -> Message:
    data = table(row["shown"].get("toolSpecificData"))
    call = _TOOLS.call(key, row["name"], row["id"], row["arguments"] or _shown_arguments(row["shown"], data))
    action = call.action or Action()
    if action.kind == "run":  # The user may have changed it before it ran.
        edited = text(table(data.get("commandLine")).get("userEdited"))
        action = action._replace(command=edited or action.command, folder=path_of(data.get("cwd")) or action.folder)
    elif row["edits"] and not row["arguments"]:
        old = None if row["name"] == "create_file" and len(row["edits"]) == 1 else ""  # What was replaced is not kept.
        action = editing(Edit(edit["path"], old, edit["text"]) for edit in row["edits"])
    return call._replace(action=action)


def _shown_arguments(shown: Record, data: Record) -> Any:
    """For a child's call, and for any until its turn has ended."""
    if command := command_in(data):
        return {"command": command} | only(data, ("isBackground",))
    if data.get("kind") == "subagent":
        return only(data, ("agentName", "description", "prompt"))
    if given := embedded(data.get("rawInput") or table(shown.get("resultDetails")).get("input")):
        return given
    paths = strings(shown.get("paths"))
    return {"filePath": paths[0]} if paths else {"description": text(shown.get("invocationMessage"))}


def _result(key: str, row: Record) -> list[Message]:
    shown = row["shown"]
    data, details = table(shown.get("toolSpecificData")), table(shown.get("resultDetails"))
    exit_code, confirmed = table(data.get("terminalCommandState")).get("exitCode"), shown.get("isConfirmed")
    output = text(row["output"]) or text(data.get("result")) or text(details.get("output"))
    output = output or text(table(data.get("terminalCommandOutput")).get("text"))
    says_so = output.startswith(CHILD_FAILURES) if data.get("kind") == "subagent" else bool(_FAILURE.match(output))
    failed = (
        bool(exit_code or details.get("isError"))
        or confirmed is False
        or table(confirmed).get("type") in _REFUSED
        or (says_so and exit_code is None)
    )
    if not (output or failed or row["isOver"] or row["output"] is not None or exit_code is not None):
        return []
    return [result(key, row["id"], output or text(shown.get("pastTenseMessage")), failed=failed)]
