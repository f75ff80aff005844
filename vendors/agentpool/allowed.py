"""What may be read, and what of it may be archived. Model settings, and the keys in them, turn up in odd places."""

from collections.abc import Iterable
from typing import Any, cast

from ..fields import embedded, table, tables, word
from ..records import Record

TABLES = {
    "conversation": (
        *("id", "agent_name", "parent_id", "title", "start_time", "last_active", "model", "cwd"),
        *("agent_type", "sdk_session_id", "status", "metadata_json"),
    ),
    "message": (
        *("id", "session_id", "role", "name", "content", "timestamp", "model"),
        *("input_tokens", "output_tokens", "finish_reason", "messages"),
    ),
}

METADATA = ("source_type", "source_name", "team_id", "team_name", "team_role", "team_member_name")
"""Of `metadata_json`, whose `model_id` is a dump of the model's settings, with any `api_key` in the clear."""

# Not `provider_url`, which can hold a password or a key, nor the free-form `provider_details` and `metadata`.
_EXCHANGE = ("kind", "timestamp", "instructions", "finish_reason", "provider_response_id", "state")
_PART = ("part_kind", "content", "timestamp", "tool_name", "tool_call_id", "args", "outcome")
_USAGE = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_ATTACHMENT = ("kind", "media_type", "identifier", "url", "data", "content")


def model_name(value: object) -> str | None:
    """None for a dump of settings or an address, where a name was expected."""
    name = word(value)
    return None if name is None or any(sign in name for sign in ("=", "://", "{")) else name


def message_row(row: Record) -> Record:
    """A `messages` that cannot be parsed cannot be vetted, so it is left out, and the row says so."""
    stored = row.get("messages") or "null"
    parsed = table(embedded(f'{{"messages":{stored}}}')) if isinstance(stored, str) else {}
    exchanges = parsed.get("messages", False)
    damage = {} if exchanges is None or isinstance(exchanges, list) else {"damaged": True}
    return row | {"model": model_name(row.get("model")), "messages": list(map(_exchange, tables(exchanges)))} | damage


def _exchange(exchange: Record) -> Record:
    kept = _present(exchange, _EXCHANGE) | {"parts": list(map(_part, tables(exchange.get("parts"))))}
    usage, model = _present(table(exchange.get("usage")), _USAGE), model_name(exchange.get("model_name"))
    return kept | ({"usage": usage} if usage else {}) | ({"model_name": model} if model else {})


def _part(part: Record) -> Record:
    kept, content = _present(part, _PART), part.get("content")
    if part.get("part_kind") == "user-prompt" and isinstance(content, list):  # Without their `vendor_metadata`.
        pieces = cast(list[Any], content)
        kept["content"] = [piece if isinstance(piece, str) else _present(table(piece), _ATTACHMENT) for piece in pieces]
    return kept


def _present(record: Record, keys: Iterable[str]) -> Record:
    """Like `fields.only`, but without the fields that are null."""
    return {key: record[key] for key in keys if record.get(key) is not None}
