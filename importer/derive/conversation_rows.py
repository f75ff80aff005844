"""What the archive keeps of messages, calls and responses, as plain tuples.

They are made where the lines are parsed, which may be a worker process. Plain tuples cross from there several times
faster than the facts that they are made of.
"""

from typing import Any, NamedTuple

import orjson

from ...archive.viewing.search import index_text
from ...model.facts import Facts
from ...model.session import Ref
from ...vendors.tools import action_of

Columns = tuple[Any, ...]


class ConversationRows(NamedTuple):
    messages: list[tuple[Ref, str, Columns]]
    """Each with its session and key. The columns are those of `Messages.add` after the source."""
    search_texts: list[bytes]
    """One for each message."""
    calls: list[tuple[int, Columns, int, bool]]
    """Each with its message's index, the fields of `Call` from `call` to `started_at`, and its `steps` and `nested`."""
    results: list[tuple[int, str, Columns]]
    """Each with the index of its message, and its call. The columns are the fields of `Outcome` after the result."""
    responses: list[tuple[Ref, str, Columns]]
    """Each with its session and key. The columns are those of `Responses.add` after the source."""
    overflow_files: set[str]


def rows_of(facts: Facts) -> ConversationRows:
    rows = ConversationRows([], [], [], [], [], set())
    for index, (session, place, part, message, at, inherited, folder) in enumerate(facts.said):
        kind, overflow = message.kind, message.overflow_file
        rows.messages.append((session, message.key, (*place, part, message.role, kind, at, overflow, inherited)))
        rows.search_texts.append(index_text(kind, message.text))
        if overflow:
            rows.overflow_files.add(overflow)
        if kind == "tool_call":
            action = action_of(message)
            paths = _as_json([action.resolve(path, folder) for path in action.paths]) if action.paths else None
            made = message.call or "", message.tool, action.kind, paths, action.command, at
            rows.calls.append((index, made, action.steps, action.nested))
        elif kind == "tool_result":
            changed = map(_as_json, facts.shell_outcomes.get(index, ()))
            rows.results.append((index, message.call or "", (at, message.failed, *changed)))
    for session, line, usage, at, inherited in facts.responses:
        rows.responses.append((session, usage.key, (line, at, *usage[1:], inherited)))
    return rows


def _as_json(value: object) -> str | None:
    return orjson.dumps(value, default=list).decode() if value else None
