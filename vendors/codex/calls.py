"""Tool calls and their results.

A model calls a tool directly, or from the JavaScript of an `exec` cell. Codex reports each patch that a cell applies,
and in paginated files each command that it runs, as an item of its own. Those steps are calls here too.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from ...model.message import Action, Edit, Message
from ..fields import as_text, table, text, word
from ..patches import PATCH_START, edits_in_diff, edits_in_patch
from ..records import Record
from ..tools import Tools, editing, result, script_of
from .cells import commands_in, patches_in, steps_in, workdirs_in

CELL = "exec"
COMMAND_ENDS = ("CommandExecution", "exec_command_end")
PATCH_ENDS = ("FileChange", "patch_apply_end")
SCRIPT_FAILED = "Script failed"

_STEP_IDS = ("exec-", "code-mode-nested:")
_SHELL = re.compile(r"(?:.*[/\\])?(?:(?:ba|z|da)?sh|pwsh|powershell)(?:\.exe)?")
_PATCH_COMMAND = re.compile(r"""\s*(?:cd\s+("[^"]+"|'[^']+'|[^\s;&|]+)\s*&&\s*)?apply_?patch\s""")
_REFUSAL = re.compile(
    r"Script failed|apply_patch verification failed|(?:exec_command|write_stdin) failed|execution error"
    r"|(?:exec command|patch) rejected|failed (?:in sandbox|to parse function arguments)"
    r"|unsupported (?:custom tool )?call|(?:Wall time: .*\n)?aborted(?: by user|$)|collab \w+ failed"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
# As a cell prints a command's result, and as releases of 2025 wrap every command's output.
_EXIT_CODE_IN_JSON = re.compile(r'(?:"wall_time_seconds":[\d.e-]+,|"metadata": ?\{)"exit_code": ?-?[1-9]')


class _CodexTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        if tool == CELL:
            return _cell_action(text(arguments))
        action = super().action(tool, arguments)
        if action.kind != "run":
            return action
        given = table(arguments)
        script = ("command" in given and _script(given["command"])) or action.command or ""
        folder = action.folder or word(given.get("working_directory"))
        if patching := _intercepted(script):
            below = (patching[1] or "").strip("\"'")
            folder = f"{folder}/{below}" if folder and below and not below.startswith("/") else below or folder
            return editing(edits_in_patch(script))._replace(folder=folder)
        return Action("run", (), script or None, folder, action.background)


_TOOLS = _CodexTools(
    read=["view_image", "read_file"],
    edit=["apply_patch"],
    run=["exec_command", "shell", "shell_command", "local_shell", "container.exec"],
    search=["grep_files", "list_dir"],
    fetch=["web_search"],
    spawn=["spawn_agent"],
)


def call_in(key: str, item: Record, *, paginated: bool) -> list[Message]:
    """The call that a response item makes. The provider's own tools get no output record, so they are closed here."""
    kind = text(item.get("type")).removesuffix("_call")
    tool, call = word(item.get("name")) or kind, word(item.get("call_id"))
    if call is None and kind in ("web_search", "image_generation"):
        status = text(item.get("status"))
        made = _TOOLS.call(key, tool, key, arguments_of(item))
        return [made, result(f"{key} result", key, status, failed=status == "failed")]
    made = _TOOLS.call(key, tool, call, arguments_of(item))
    if tool == CELL and paginated and made.action:  # Its commands will be calls of their own, unless it was migrated.
        made = made._replace(action=made.action._replace(kind="other"))
    return [made]


def arguments_of(item: Record) -> Any:
    return item.get("arguments") or item.get("input") or item.get("action") or item.get("revised_prompt") or ""


def tells_of_failure(output: str) -> bool:
    """Whether a call's output says that it failed. Codex's own words stand before the line `Output:`."""
    preamble = output[:400].partition("Output:\n")[0]
    if code := _EXIT_CODE.search(preamble):
        return code[1] != "0"
    wrapped = output.startswith(("Script ", "{"))
    return bool(_REFUSAL.match(preamble) or (wrapped and _EXIT_CODE_IN_JSON.search(output)))


def call_id_of(item: Record) -> str | None:
    return word(item.get("call_id")) or word(item.get("id"))


def is_step(call: str | None) -> bool:
    """Whether a cell made the call with this id."""
    return call is not None and call.startswith(_STEP_IDS)


def has_failed(item: Record) -> bool:
    outcome = table(item.get("result"))
    refused = bool(outcome) and ("Err" in outcome or table(outcome.get("Ok")).get("isError") is True)
    exited = item.get("exit_code") not in (0, None)
    return item.get("status") in ("failed", "declined") or item.get("success") is False or refused or exited


def ending_in(item: Record) -> list[Message]:
    """The messages for the end of a command or patch: a step's call and result, or a direct command's whole output."""
    kind, call = item.get("type"), call_id_of(item)
    if not call or kind not in (*COMMAND_ENDS, *PATCH_ENDS):
        return []
    output = text(item.get("aggregated_output")) or text(item.get("stdout")) + text(item.get("stderr"))
    ended = result(f"end {call}", call, output, failed=has_failed(item))
    if not is_step(call):
        return [ended] if kind in COMMAND_ENDS else []
    if kind in PATCH_ENDS:
        tool, given = "apply_patch", table(item.get("changes"))
        action = editing(_edits(given))
    else:
        tool, action = "exec_command", Action("run", (), _script(item.get("command")), folder_at(item.get("cwd")))
        given = {"cmd": action.command, "workdir": action.folder}
    action = action._replace(nested=True)
    return [Message(f"step {call}", "assistant", "tool_call", as_text(given), tool, call, action=action), ended]


def folder_at(place: object) -> str | None:
    """A folder that is given as a path or as a `file://` URL."""
    path = word(place)
    return unquote(path.removeprefix("file://")) if path and path.startswith("file://") else path


def _cell_action(cell: str) -> Action:
    """Each of several commands goes in a subshell, so that one's `cd` or open quote does not reach the next."""
    commands = [command for command in commands_in(cell) if not _intercepted(command)]
    edits = tuple(edit for patch in patches_in(cell) if patch not in commands for edit in edits_in_patch(patch))
    action = Action(edits=edits, steps=steps_in(cell))
    if not commands:
        return action
    script = commands[0] if len(commands) == 1 else "\n".join(f"(\n{command}\n)" for command in commands)
    folders = workdirs_in(cell)
    shared = len(folders) == len(commands) and len(set(folders)) == 1
    return action._replace(kind="run", command=script, folder=folders[0] if shared else None)


def _intercepted(script: str) -> re.Match[str] | None:
    """Codex applies a patch itself if the command is nothing but `apply_patch`, perhaps after a `cd`."""
    return _PATCH_COMMAND.match(script) if PATCH_START in script else None


def _script(command: Any) -> str | None:
    """The script in an argument list such as `bash -lc SCRIPT`, or else the whole command."""
    match command:
        case [str(shell), *_, "-c" | "-lc" | "-Command", str(script)] if _SHELL.fullmatch(shell):
            return script
        case ["apply_patch" | "applypatch", str(patch)]:
            return f"apply_patch {patch}"
        case _:
            return script_of(command)


def _edits(changes: Record) -> Iterator[Edit]:
    for path, change in sorted(changes.items()):
        change = table(change)
        if change.get("type") == "add":
            yield Edit(path, None, text(change.get("content")))
        elif change.get("type") == "delete":
            yield Edit(path, None, None)
        else:
            moved_to = word(change.get("move_path"))
            diff = text(change.get("unified_diff")).removesuffix(f"\n\nMoved to: {moved_to}")
            for edit in edits_in_diff(moved_to or path, diff) or [Edit(moved_to or path, "", "")]:
                yield edit._replace(moved_from=path if moved_to else None)
