"""The messages in one of a thread's entries."""

from ...model.message import Message, Role
from ..content import anthropic, blocks, said
from ..fields import as_text, strings, table, text, word
from ..records import Record
from ..tools import Tools, result

STOPPED = ("cancelled", "rejected-by-user")
_ENDED = ("done", "error", *STOPPED)
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}
_TOOLS = Tools(
    read=["Read", "read_file", "look_at"],
    edit=["edit_file", "create_file", "apply_patch", "undo_edit", "format_file"],
    run=["Bash", "shell_command"],
    search=["Grep", "glob", "list_directory", "web_search"],
    fetch=["read_web_page"],
    spawn=["Task", "oracle", "finder", "librarian", "codebase_search_agent"],
)


def messages_in(key: str, entry: Record) -> list[Message]:
    role = _ROLES.get(text(entry.get("role")), "system")
    messages: list[Message] = []
    for index, block in enumerate(blocks(entry.get("content"))):
        own = f"{key} {index}"
        if block.get("type") == "tool_result":
            messages += [] if is_under_way(block) else [_result(key, block)]
        elif block.get("type") == "summary":
            messages += said(own, "system", as_text(table(block.get("summary")).get("summary") or block.get("summary")))
        elif block.get("complete") is not False:  # A call's arguments are still arriving.
            messages += anthropic(own, role, block, _TOOLS)
    return messages


def is_prompt(entry: Record) -> bool:
    return entry.get("role") == "user" and any(b.get("type") != "tool_result" for b in blocks(entry.get("content")))


def is_under_way(block: Record) -> bool:
    """Whether the block stands for a call that has no result yet."""
    return status_of(block) not in (None, *_ENDED)


def status_of(block: Record) -> str | None:
    return word(table(block.get("run")).get("status"))


def _result(key: str, block: Record) -> Message:
    call, run = word(block.get("toolUseID")), table(block.get("run"))
    output, fields = run.get("result"), table(run.get("result"))
    failed = run.get("status") != "done" or bool(fields.get("exitCode")) or fields.get("success") is False
    if output is None and failed:
        output = table(run.get("error")).get("message") or run.get("error") or run.get("reason") or run.get("status")
    elif (lines := strings(output)) and lines == output:
        output = "\n".join(lines)
    shown = next((fields[name] for name in ("output", "content", "diff") if type(fields.get(name)) is str), output)
    return result(f"{key} {call}", call, as_text(shown), failed=failed)
