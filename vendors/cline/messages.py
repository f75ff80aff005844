"""The messages in an item of Cline's messages file."""

import re
from collections.abc import Iterator
from typing import Any, cast

from ...model.message import Action, Edit, Message, Role
from ..content import anthropic, blocks, plain, said
from ..fields import as_text, embedded, strings, table, tables, text, word
from ..records import Record
from ..tools import Tools, editing, result, script_of

SUBMIT = "submit_and_exit"

_WRAPPED = re.compile(r"\s*<(user_input|user_command)\b[^>]*>(.*)</\1>\s*", re.DOTALL)
_NOTICE = re.compile(r"\s*<mode_notice>[^<]*</mode_notice>\s*")


class _ClineTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        given, action = table(arguments), super().action(tool, arguments)
        if tool == "run_commands":
            scripts = map(_script, _listed(given.get("commands", arguments)))
            return action._replace(command="\n".join(filter(None, scripts)) or None)
        if tool == "read_files":
            files = _listed(given.get("files") or given.get("file_paths") or arguments)
            return action._replace(paths=tuple(strings([table(file).get("path", file) for file in files])))
        if tool == "editor" and given.get("old_text") is None and given.get("insert_line") is None:
            return editing(Edit(edit.path, None, edit.new) for edit in action.edits)
        if tool in ("search_codebase", "fetch_web_content"):
            subjects = [table(each).get("url", each) for each in _listed(given.get("queries") or given.get("requests"))]
            return action._replace(subject=", ".join(strings(subjects)) or action.subject)
        return action


TOOLS = _ClineTools(
    read=["read_files"],
    edit=["editor", "apply_patch"],
    run=["run_commands"],
    search=["search_codebase"],
    fetch=["fetch_web_content"],
    spawn=["spawn_agent", "team_run_task"],
)


def messages_in(record: Record) -> list[Message]:
    return list(_messages(table(record.get("row")), key_of(record))) if record.get("table") == "messages" else []


def key_of(record: Record) -> str:
    """A fork's copy has the same id and time."""
    return f"{record.get('key')} {table(record.get('row')).get('ts')}"


def unwrapped(prompt: str) -> str:
    """What the user typed."""
    if notice := _NOTICE.match(prompt):
        prompt = prompt[notice.end() :]
    return _NOTICE.sub("", wrapped[2], 1) if (wrapped := _WRAPPED.fullmatch(prompt)) else prompt


def _messages(row: Record, key: str) -> Iterator[Message]:
    role = _role(row)
    for index, block in enumerate(blocks(row.get("content"))):
        own = f"{key} {index}"
        if block.get("type") == "tool_result":
            yield _result(own, block)
        elif role == "user":
            words = plain(block)
            yield from said(own, "system" if words.startswith("[SYSTEM]") else role, unwrapped(words))
        else:
            if block.get("name") == SUBMIT:
                yield from said(f"{own} answer", "assistant", text(table(block.get("input")).get("summary")))
            yield from anthropic(own, role, block, TOOLS)


def _role(row: Record) -> Role:
    metadata = table(row.get("metadata"))
    if metadata.get("displayRole") in ("error", "status", "system") or metadata.get("kind") == "compaction_summary":
        return "system"
    return "assistant" if row.get("role") == "assistant" else "user"


def _result(key: str, block: Record) -> Message:
    """Most tools give one outcome, or one for each command or file."""
    content = block.get("content")
    outcomes = [outcome for outcome in tables(_listed(embedded(content))) if "success" in outcome]
    outputs = (outcome.get(field) for outcome in outcomes for field in ("result", "error"))
    texts = (plain(output) or as_text(output) for output in outputs if output)
    words = "\n".join(texts) if outcomes else plain(content) or as_text(content or None)
    failed = block.get("is_error") is True or any(outcome["success"] is False for outcome in outcomes)
    return result(key, word(block.get("tool_use_id")), words, failed=failed)


def _script(command: Any) -> str | None:
    given = table(command)
    if given.get("args"):
        return script_of([given.get("command"), *_listed(given["args"])])
    return script_of(given.get("command") or given.get("cmd") or command)


def _listed(value: Any) -> list[Any]:
    return cast(list[Any], value) if type(value) is list else [value]
