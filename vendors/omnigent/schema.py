"""What may be read of the database, and how its values are encoded."""

import re
from typing import Any

from ...model.compression import zstd
from ..fields import embedded, text, word
from ..records import Record

CONVERSATIONS = "conversations"
METADATA = "omnigent_conversation_metadata"
LABELS = "conversation_labels"
ITEMS = "conversation_items"
AGENTS = "agents"

OWN_COLUMNS = ("id", "workspace_id", "parent_conversation_id", "root_conversation_id", "title", "created_at")
METADATA_COLUMNS = ("kind", "sub_agent_name", "external_session_id", "workspace", "git_branch", "live_status")
TABLES = {
    # The metadata's columns are looked for here too, for a schema that has no table for them.
    CONVERSATIONS: (*OWN_COLUMNS, "updated_at", "agent_id", "session_overrides", *METADATA_COLUMNS, "session_usage"),
    METADATA: ("id", "workspace_id", *METADATA_COLUMNS, "session_usage"),
    LABELS: ("workspace_id", "conversation_id", "key", "value"),
    ITEMS: ("workspace_id", "conversation_id", "id", "position", "type", "status", "response_id", "created_at", "data"),
    AGENTS: ("id", "workspace_id", "name"),
}
REQUIRED = {
    CONVERSATIONS: ("id", "parent_conversation_id", "created_at"),
    ITEMS: ("conversation_id", "id", "position", "type", "response_id", "created_at", "data"),
}

# Labels are free-form, and anyone may put anything in one.
LABEL_KEYS = (
    "omnigent.wrapper",
    "omnigent.closed",
    "omnigent.fork.source_id",
    "omnigent.import.source",
    "omnigent.import.external_session_id",
    "omnigent.claude_native.subagent_id",
    "omnigent.claude_native.tool_use_id",
    "omnigent.claude_native.description",
    "omnigent.codex_native.subagent_thread_id",
    "omnigent.codex_native.parent_thread_id",
    "omnigent.codex_native.collab_tool_call_id",
    "omnigent.codex_native.prompt",
    "omnigent.codex_native.agent_nickname",
    "omnigent.codex_native.agent_role",
)
QUEUED = "pending_input"
"""The `response_id` of an input that another row will replace."""

ITEM_TYPES = {
    1: "message",
    2: "function_call",
    3: "function_call_output",
    4: "reasoning",
    5: "error",
    6: "compaction",
    7: "native_tool",
    8: "resource_event",
    9: "routing_decision",
    10: "slash_command",
    11: "terminal_command",
}
_OLD_PREFIX = re.compile(r"\Aconv_(?=[0-9a-f]+\Z)")
_LONGEST_USAGE = 1 << 20  # Bytes. A real one has a few hundred for each model.


def plain_id(stored: Any) -> str | None:
    """The same for a conversation before and after the migration that took the prefixes off."""
    return word(stored.hex() if type(stored) is bytes else _OLD_PREFIX.sub("", text(stored)))


def stored_ids(name: str) -> tuple[object, ...]:
    """Each way in which a column may hold the id."""
    return name, f"conv_{name}", bytes.fromhex(name) if re.fullmatch(r"(?:[0-9a-f]{2})+", name) else name


def label(conversation: Record, key: str) -> str | None:
    return word(conversation["labels"].get(f"omnigent.{key}"))


def item_type(item: Record) -> str:
    stored = item.get("type")
    return ITEM_TYPES.get(stored, str(stored)) if type(stored) is int else text(stored)


def unpacked(stored: Any) -> Any:
    """The JSON object in a column that may be compressed. Anything but an object means that it is damaged."""
    content = stored.encode() if type(stored) is str else stored
    if type(content) is not bytes:
        return stored
    if content.startswith(b"\0\1"):
        try:
            content = zstd.ZstdDecompressor().decompress(content[2:], _LONGEST_USAGE)
        except zstd.ZstdError:
            return stored
    value = embedded(content.removeprefix(b"\0\0").decode(errors="replace"))
    return value if isinstance(value, dict) else stored  # pyright: ignore[reportUnknownVariableType]
