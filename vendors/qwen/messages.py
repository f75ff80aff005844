"""The messages in a record of Qwen Code."""

import re
from typing import Any

from ...model.message import Action, Message
from ..content import gemini, gemini_text, said
from ..fields import embedded, table, tables, text
from ..markup import wrapper
from ..records import Record
from ..tools import Tools

NO_REPLY = "(empty content)"
"""What the program stores as the reply once the model has given several empty ones."""

# A command's own output comes before these lines, and may hold anything.
_EXIT_STATUS = re.compile(r"\nExit Code: -?[1-9]\d*\nSignal: .*\nProcess Group PGID: .*")
_INJECTED = ("notification", "cron", "goal_runtime")


class _QwenTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        if tool == "tool_call":  # A deferred tool is called through this one.
            return super().action(text(table(arguments).get("name")), embedded(table(arguments).get("arguments")))
        return super().action(tool, arguments)


TOOLS = _QwenTools(
    read=["read_file", "read_many_files"],
    edit=["edit", "replace", "write_file", "notebook_edit"],
    run=["run_shell_command", "monitor"],
    search=["grep_search", "search_file_content", "glob", "list_directory"],
    fetch=["web_fetch", "web_search"],
    spawn=["agent", "task", "create_sub_session"],
)


def messages_in(record: Record) -> list[Message]:
    key, payload = text(record.get("uuid")), table(record.get("systemPayload"))
    if record.get("subtype") == "agent_bootstrap":
        history = enumerate(tables(payload.get("history")))
        return [message for index, turn in history for message in _content(f"{key} {index}", turn)]
    if record.get("subtype") == "chat_compression":  # After the summary, it restates earlier messages.
        history = tables(payload.get("compressedHistory"))
        return said(key, "system", gemini_text(history[0].get("parts"))) if history else []
    messages = _content(key, table(record.get("message")))
    if table(record.get("toolCallResult")).get("status") in ("error", "cancelled"):
        messages = [message._replace(failed=message.kind == "tool_result") for message in messages]
    if record.get("type") != "user" or _is_injected(record):
        messages = [message._replace(role="system") if message.role == "user" else message for message in messages]
    return messages


def _is_injected(record: Record) -> bool:
    notifies = record.get("externalInputKind") == "notification"
    return notifies or record.get("provenance") == "system" or record.get("subtype") in _INJECTED


def _content(key: str, content: Record) -> list[Message]:
    role = "assistant" if content.get("role") == "model" else "user"
    return list(map(_refined, gemini(key, role, content.get("parts"), TOOLS)))


def _refined(message: Message) -> Message:
    if message.kind == "tool_result" and message.text.startswith("Command: ") and _EXIT_STATUS.search(message.text):
        return message._replace(failed=True)
    if message.role == "assistant" and message.text == NO_REPLY:
        return message._replace(role="system")
    if message.role == "user" and wrapper(message.text) in ("system-reminder", "task-notification"):
        return message._replace(role="system")
    return message
