"""The messages in one step.

Calls have no ids. Their results are the steps that follow them, in order, so a call goes by its result's number.
"""

import re
from typing import Any

import orjson

from ...model.message import Action, Edit, Message
from ..content import said
from ..fields import UUID, as_text, count, table, tables, text, word
from ..records import Record
from ..tools import Tools, editing, result

PROMPT, RESPONSE, ERROR, USAGE = "USER_INPUT", "PLANNER_RESPONSE", "ERROR_MESSAGE", "USAGE"
_INJECTED = ("CONVERSATION_HISTORY", "EPHEMERAL_MESSAGE", "SYSTEM_MESSAGE", "CHECKPOINT", "KNOWLEDGE_ARTIFACTS", ERROR)
KNOWN_TYPES = frozenset((PROMPT, RESPONSE, USAGE, "GENERIC", *_INJECTED))

_SENT = re.compile(rf"\[Message\] [^\n]*?sender=({UUID}) [^\n]*?content=")
_TIMES = re.compile(r"(?:(?:Created|Completed) At: .*\n?)*")
_EXIT = re.compile(r"\s*(?:The c|C)ommand (?:failed with exit code:?|exited with code) -?[1-9]")
_PATH = ("TargetFile", "AbsolutePath", "DirectoryPath", "SearchPath", "SearchDirectory", "Path")
_SUBJECT = ("Query", "query", "Pattern", "Url", "Task", "Prompt")


class _AntigravityTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        given, kind = table(arguments), super().action(tool, {}).kind
        path = next(filter(None, (word(given.get(name)) for name in _PATH)), None)
        if kind == "run":
            return Action(kind, command=text(given.get("CommandLine")) or None, folder=word(given.get("Cwd")))
        if kind == "edit":
            return editing(_edits(path, given) if path else ())
        subjects = (text(one.get(name)) for one in (given, *tables(given.get("Subagents"))) for name in _SUBJECT)
        return Action(kind, (path,) if path and kind != "other" else (), subject=next(filter(None, subjects), None))


_TOOLS = _AntigravityTools(
    read=["view_file", "view_file_outline", "view_code_item", "read_file"],
    edit=["write_to_file", "replace_file_content", "multi_replace_file_content", "write_file", "edit_file"],
    run=["run_command"],
    search=["grep_search", "find_by_name", "list_dir", "codebase_search", "search_web"],
    fetch=["read_url_content"],
    spawn=["invoke_subagent", "browser_subagent"],
)


def messages_in(step: Record, store: str = "") -> list[Message]:
    """`store` keeps the keys of the cut and the uncut file apart."""
    key, content = f"{store} {key_of(step)}", text(step.get("content"))
    if step.get("type") == PROMPT:
        request, added = _split_prompt(content)
        return [*said(key, "user", request), *said(f"{key} added", "system", added)]
    if step.get("type") == RESPONSE:
        thought = said(f"{key} thinking", "assistant", text(step.get("thinking")), "thinking")
        return [*thought, *said(key, "assistant", content), *_calls(key, step)]
    if is_result(step):
        output = "\n".join(filter(None, (_TIMES.sub("", content, count=1), as_text(step.get("error")))))
        failed = step.get("status") in ("ERROR", "CANCELED") or bool(step.get("error") or _EXIT.match(output))
        return [result(key, call_answered_by(step), output, failed=failed)]
    if sent := _task(step):
        return said(key, "user", content[sent.end() :].rpartition("</SYSTEM_MESSAGE>")[0].strip() or content)
    return said(key, "system", content or as_text(step.get("error")))


def key_of(step: Record) -> str:
    """The time is part of the key, in case a rewind uses a number again."""
    return f"{step.get('step_index')} {step.get('created_at')}"


def is_result(step: Record) -> bool:
    return step.get("source") == "MODEL" and step.get("type") not in (PROMPT, RESPONSE, USAGE, *_INJECTED)


def call_answered_by(step: Record, later_by: int = 0) -> str:
    return f"step-{count(step.get('step_index')) + later_by}"


def task_sender(step: Record) -> str | None:
    """The conversation whose message opens this one. A child gets its task in that way."""
    return sent[1] if (sent := _task(step)) else None


def _task(step: Record) -> re.Match[str] | None:
    opens = step.get("step_index") == 0 and step.get("type") == "SYSTEM_MESSAGE"
    return _SENT.search(text(step.get("content")), 0, 4096) if opens else None


def _split_prompt(content: str) -> tuple[str, str]:
    """What the user wrote, and what the program added."""
    before, opened, rest = content.partition("<USER_REQUEST>")
    if not opened:
        return content, ""
    request, closed, after = rest.rpartition("</USER_REQUEST>")
    return (request.strip(), (before + after).strip()) if closed else (rest.strip(), before.strip())


def _calls(key: str, step: Record) -> list[Message]:
    return [
        _TOOLS.call(f"{key} {n}", word(call.get("name")), call_answered_by(step, n), _decoded(table(call.get("args"))))
        for n, call in enumerate(tables(step.get("tool_calls")), 1)
    ]


def _decoded(arguments: Record) -> Record:
    """In the cut file every argument is JSON text, bar any that was cut. The step does not say which file it is of."""
    if any(type(value) is not str for value in arguments.values()):
        return arguments
    values = {name: _json_in(value) for name, value in arguments.items()}
    parsed = [arguments[name] for name in values if values[name] != arguments[name]]
    is_encoded = 2 * len(parsed) > len(values) and any(value[0] in '"[' for value in parsed)
    return values if is_encoded else arguments


def _json_in(value: str) -> Any:
    try:
        return orjson.loads(value)
    except orjson.JSONDecodeError:
        return value


def _edits(path: str, given: Record) -> list[Edit]:
    if (content := given.get("CodeContent", given.get("Content"))) is not None:
        return [Edit(path, None, text(content))]
    return [_replacement(path, chunk) for chunk in tables(given.get("ReplacementChunks")) or [given]]


def _replacement(path: str, chunk: Record) -> Edit:
    old = text(chunk.get("TargetContent", chunk.get("Target")))
    return Edit(path, old, text(chunk.get("ReplacementContent", chunk.get("Replacement"))))
