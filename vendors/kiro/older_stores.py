"""The CLI's database and the older IDE's documents, as a description and the lines that the CLI would have written."""

from collections.abc import Iterator

from ..content import plain
from ..fields import embedded, fingerprint, milliseconds, moment, table, tables, text, word
from ..records import Record
from ..stores import Item, Store, UnknownSchemaError
from .descriptions import SESSION
from .lines import LINE

_CONVERSATIONS = "conversations_v2"
TABLES = {_CONVERSATIONS: ("key", "conversation_id", "value", "created_at", "updated_at")}

_PREFIX = "database/"
_KINDS = {"user": "Prompt", "assistant": "AssistantMessage"}


def versions(store: Store) -> dict[str, str]:
    """The database also holds the sign-in and settings, and so may have no table of conversations."""
    if not store.columns(_CONVERSATIONS):
        return {}
    found = store.query(f"SELECT conversation_id AS id, max(updated_at) AS at FROM {_CONVERSATIONS} GROUP BY 1")
    return {f"{_PREFIX}{row['id']}": str(row["at"]) for row in found if word(row["id"])}


def rows(store: Store, source_name: str) -> Iterator[Item]:
    """A conversation has a row for each folder in which it was resumed, and the newest is the whole of it."""
    name = source_name.removeprefix(_PREFIX)
    places = store.query(f"SELECT key, created_at FROM {_CONVERSATIONS} WHERE conversation_id = ? ORDER BY 2, 1", name)
    query = f"SELECT value, updated_at FROM {_CONVERSATIONS} WHERE conversation_id = ? ORDER BY 2 DESC LIMIT 1"
    for row in store.query(query, name):
        conversation, at = table(embedded(row["value"])), milliseconds(row["updated_at"])
        if type(conversation.get("history")) is not list:
            raise UnknownSchemaError("no history")
        model = table(conversation.get("model_info")).get("model_id") or conversation.get("model")
        folders, created_at = [place["key"] for place in places], min(place["created_at"] for place in places)
        yield Item(SESSION, name, {"folders": folders, "created_at": created_at, "model": model}, at)
        for index, exchange in enumerate(tables(conversation["history"])):
            yield from _exchange(f"{name} {index}", exchange, at)


def items_of_ide(name: str, document: Record) -> Iterator[Item]:
    if type(document.get("history")) is not list:
        raise UnknownSchemaError("no history")
    folder = document.get("workspaceDirectory") or document.get("workspacePath")
    yield Item(SESSION, name, {"title": document.get("title"), "cwd": folder})
    for index, entry in enumerate(tables(document["history"])):
        message = table(entry.get("message"))
        if kind := _KINDS.get(text(message.get("role"))):
            words = plain(message.get("content"))
            key = word(message.get("id")) or f"{index} {fingerprint(words)}"
            yield _line(kind, f"{name} {key}", [_part("text", words)], None, None)


def _exchange(position: str, exchange: Record, at: int | None) -> Iterator[Item]:
    """A prompt or some results, and the response. Both go by the response's id, which outlasts a compaction."""
    user = table(exchange.get("user"))
    asked, answer = _variant(user.get("content")), _variant(exchange.get("assistant"))
    key, asked_at = word(answer.get("message_id")) or position, moment(user.get("timestamp"))
    if results := [_result(found) for found in tables(asked.get("tool_use_results"))]:
        yield _line("ToolResults", f"{key} results", results, None, at)
    if prompt := text(asked.get("prompt")):
        yield _line("Prompt", f"{key} prompt", [_part("text", prompt)], asked_at, at)
    calls = [
        _part("toolUse", {"toolUseId": call.get("id"), "name": call.get("name"), "input": call.get("args")})
        for call in tables(answer.get("tool_uses"))
    ]
    ended_at = milliseconds(table(exchange.get("request_metadata")).get("stream_end_timestamp_ms"))
    yield _line("AssistantMessage", f"{key} answer", [_part("text", text(answer.get("content"))), *calls], ended_at, at)


def _variant(value: object) -> Record:
    """The fields of an object that is wrapped in the name of its variant, as in `{"Prompt": {…}}`."""
    return table(next(iter(table(value).values()), None))


def _result(found: Record) -> Record:
    content = [_part(kind.lower(), data) for part in tables(found.get("content")) for kind, data in part.items()]
    status = text(found.get("status")).lower()
    return _part("toolResult", {"toolUseId": found.get("tool_use_id"), "content": content, "status": status})


def _part(kind: str, data: object) -> Record:
    return {"kind": kind, "data": data}


def _line(kind: str, key: str, content: list[Record], said_at: int | None, changed_at: int | None) -> Item:
    data: Record = {"message_id": key, "content": content}
    if said_at:
        data["meta"] = {"timestamp": said_at // 1000}
    return Item(LINE, key, {"version": "v1", "kind": kind, "data": data}, changed_at)
