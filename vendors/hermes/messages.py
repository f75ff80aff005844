"""The messages in one row of Hermes's."""

import re
from typing import Any

from ...model.message import Action, Message
from ..content import openai, plain, said
from ..fields import embedded, listed, table, tables, text, word
from ..records import Record
from ..tools import Tools, result

EMPTY_REPLY = "(empty)"

_ENCODED = "\0json:"
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
# Hermes stores these as the user's, with no flag.
_GENERATED = (
    "[ASYNC DELEGATION",
    "[System: ",
    "[IMPORTANT: Background process",
    "[IMPORTANT: MCP servers",
    "[Your active task list",
    "You've reached the maximum number of tool-calling iterations",
    "You just executed tool calls but returned an empty response",
)
_NOTE = re.compile(r"\[(?:System note|Note: model was just switched).*?\]\n\n", re.DOTALL)
_INTERJECTION = re.compile(
    r"\s*\[OUT-OF-BAND USER MESSAGE[^\]\n]*\]\n(.*)\n\[/OUT-OF-BAND USER MESSAGE\]\s*", re.DOTALL
)


class _HermesTools(Tools):
    def action(self, tool: str, arguments: Any) -> Action:
        action = super().action(tool, arguments)
        return action._replace(subject="\n".join(goals_in(arguments)) or None) if action.kind == "spawn" else action


TOOLS = _HermesTools(
    read=["read_file"],
    edit=["patch", "write_file"],
    run=["terminal"],
    search=["search_files"],
    fetch=["web_search", "web_extract", "browser_navigate"],
    spawn=["delegate_task"],
)


def messages_in(row: Record) -> list[Message]:
    role, words = row["role"], plain(row["content"])
    if role == "tool":
        return _result(row, words)
    if is_summary(words) or (role == "user" and words.startswith(_GENERATED)):
        return said("", "system", words)
    if role == "user" and (note := _NOTE.match(words)):
        return [*said("", "system", note[0].strip()), *said("", "user", words[note.end() :])]
    return openai("", row | {"content": ""} if role == "assistant" and words == EMPTY_REPLY else row, TOOLS)


def decoded(content: Any) -> Any:
    """Content with images is stored as JSON behind a mark."""
    return embedded(listed(content.removeprefix(_ENCODED))) if text(content).startswith(_ENCODED) else content


def is_summary(words: str) -> bool:
    return words.lstrip().startswith(_SUMMARIES)


def goals_in(arguments: Any) -> list[str]:
    """The goal of each child that a call of `delegate_task` starts."""
    given = table(arguments)
    return [text(task.get("goal")).strip() for task in tables(listed(given.get("tasks"))) or [given]]


def _result(row: Record, words: str) -> list[Message]:
    """What the user types in mid-turn is added to the end of the next result."""
    start = words.rfind("\n\n[OUT-OF-BAND USER MESSAGE")
    typed = _INTERJECTION.fullmatch(words, start) if start >= 0 else None
    output = words[:start] if typed else words
    # Hints for the model can follow the JSON.
    outcome = table(embedded(output)) or table(embedded(output.partition("\n")[0]))
    failed = bool(outcome.get("error") or outcome.get("exit_code")) or outcome.get("success") is False
    if row["tool_name"] == "terminal" and type(outcome.get("output")) is str:
        output = "\n".join(filter(None, (outcome["output"], text(outcome.get("error")))))
    failed = failed or output.startswith(("Error executing tool", "[Tool execution cancelled"))
    return [result("", word(row["tool_call_id"]), output, failed=failed), *said("", "user", typed[1] if typed else "")]
