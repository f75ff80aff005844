"""Split the document that describes a session into items. It repeats each turn's answer, which is left out."""

from collections.abc import Iterator

from ..fields import moment, only, table, tables, text, word
from ..records import Record
from ..stores import Item

SESSION, TURN = "session", "turn"

_FIELDS = ("cwd", "created_at", "title", "parent_session_id", "session_created_reason")
_NEWER_NAMES = {
    "createdAt": "created_at",
    "modelId": "model",
    "parentSessionId": "parent_session_id",
    "createdReason": "session_created_reason",
    "workspacePaths": "folders",
}
_TURN_FIELDS = ("message_ids", "end_reason", "end_timestamp", "input_token_count", "output_token_count")


def items_in(name: str, document: Record) -> Iterator[Item]:
    at = moment(document.get("updated_at") or document.get("lastModifiedAt"))
    state = table(document.get("session_state"))
    row = only(document, _FIELDS) | only(state, ["agent_name"])
    row["model"] = table(table(state.get("rts_model_state")).get("model_info")).get("model_id")
    row |= {ours: document[theirs] for theirs, ours in _NEWER_NAMES.items() if theirs in document}
    if "workspacePaths" in document:  # In this newer form, a parent with no reason is a fork's origin.
        row["session_created_reason"] = row.get("session_created_reason") or "fork"
    yield Item(SESSION, name, row, at)
    for index, turn in enumerate(tables(table(state.get("conversation_metadata")).get("user_turn_metadatas"))):
        outcome = table(turn.get("result"))
        parts = tables(table(outcome.get("Ok")).get("content"))
        answered = any(part.get("kind") == "text" and text(part.get("data")) for part in parts)
        answered &= all(part.get("kind") != "toolUse" for part in parts)
        row = only(turn, (*_TURN_FIELDS, "metering_usage")) | {"error": outcome.get("Err"), "answered": answered}
        yield Item(TURN, f"{index} {turn.get('end_timestamp')}", row, at)


def parent_in(description: Record) -> str | None:
    """The session that spawned this one. Top-level sessions, too, give `subagent` as their reason."""
    is_spawned = description.get("session_created_reason") in (None, "subagent")
    return word(description.get("parent_session_id")) if is_spawned else None
