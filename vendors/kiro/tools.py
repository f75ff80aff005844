"""What Kiro's tool calls do. Its stores spell the same tools and arguments in several ways."""

from typing import Any

from ...model.message import Action, Edit
from ..fields import strings, table, tables, text, word
from ..tools import Tools, editing


class _KiroTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        action, given = super().action(tool, arguments), table(arguments)
        if action.kind == "edit" and (path := word(given.get("path")) or word(given.get("targetFile"))):
            return editing([_edit(tool, path, given)])
        if action.kind == "read":
            named = (step.get(name) for step in tables(given.get("operations")) for name in ("path", "image_paths"))
            return action._replace(paths=(*action.paths, *(path for value in named for path in strings(value))))
        return action


TOOLS = _KiroTools(
    read=["read", "fs_read", "read_file", "read_files", "read_code"],
    edit=["write", "fs_write", "fs_append", "str_replace", "delete_file"],
    run=["shell", "execute_bash", "execute_cmd", "control_bash_process"],
    search=["grep", "glob", "grep_search", "file_search", "list_directory", "web_search"],
    fetch=["web_fetch"],
    spawn=["subagent", "use_subagent", "invoke_sub_agent"],
)


def _edit(tool: str, path: str, given: dict[str, Any]) -> Edit:
    """An edit's `command` is no shell command, but says how the file is changed."""
    if tool == "delete_file":
        return Edit(path, None, None)
    old = text(given.get("oldStr")) or text(given.get("old_str"))
    new = next(filter(None, (text(given.get(n)) for n in ("newStr", "new_str", "content", "file_text", "text"))), "")
    is_partial = old or tool == "fs_append" or given.get("command") not in (None, "create")
    return Edit(path, old if is_partial else None, new)
