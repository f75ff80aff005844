"""The CLI's `store.db`: one chat, as blobs that are named by their hashes and listed by a root."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from ..content import blocks, plain
from ..fields import as_text, embedded, fingerprint, milliseconds, only, table, text, word
from ..records import Record, parse
from ..stores import Item, Store, require

TABLES = {"meta": ("key", "value"), "blobs": ("id", "data")}
META, BLOB = "meta", "blob"

# The row also holds an encryption key.
_META_FIELDS = ("agentId", "name", "mode", "createdAt", "lastUsedModel")
_CHILD_FIELDS = ("parentAgentId", "rootParentAgentId", "toolCallId", "typeName")
_UNNAMED = ("New Agent", "New Chat")
_FAILURE = re.compile(r"Error\b[^\n:]{0,40}:|Exit code: -?[1-9]|Rejected:")
_FIXED_SIZES = {1: 8, 5: 4}  # Of protobuf's wire types.


def versions(store: Store) -> dict[str, str]:
    require(store, TABLES)
    meta = _meta(store)
    if not (name := word(meta.get("agentId"))):
        return {}
    [blobs] = store.query("SELECT count(*) AS stored FROM blobs")  # A root can be written before what it lists.
    return {f"cli/{name}": as_text([meta.get("latestRootBlobId"), only(meta, _META_FIELDS), blobs["stored"]])}


def rows(store: Store, memory: Record) -> Iterator[Item]:
    meta = _meta(store)
    listed = list(_listed_in(_blob(store, text(meta.get("latestRootBlobId")))))
    done = memory.get("done", 0)
    if memory.get("listed") != fingerprint("".join(listed[:done])):
        done = 0
    opening = (_message(store, name) for name in listed[:4])
    child = {"subagentInfo": only(table(meta.get("subagentInfo")), _CHILD_FIELDS)}
    if listed:
        compacted = any(_options(message).get("isSummary") for message in opening)
        yield Item(META, "0", only(meta, _META_FIELDS) | child | {"compacted": compacted})
    repeats, complete = Counter(listed[:done]), True
    for position, name in enumerate(listed[done:], done):
        repeats[name] += 1
        if message := _message(store, name):
            row = {"position": position, "message": _allowed(message)}
            yield Item(BLOB, f"{name}.{repeats[name]}", row, compare_by=name)
        complete = complete and bool(message)
        done += complete
    memory.update(done=done, listed=fingerprint("".join(listed[:done])))


def chat_line(meta: Record) -> Record:
    child = table(meta.get("subagentInfo"))
    return {
        "type": "chat",
        "store": "compacted" if meta.get("compacted") else "cli",
        "id": meta["agentId"],
        "title": None if meta.get("name") in _UNNAMED else meta.get("name"),
        "model": meta.get("lastUsedModel"),
        "created_at": milliseconds(meta.get("createdAt")),
        "parent": word(child.get("parentAgentId")),
        "top_level": child.get("rootParentAgentId"),
        "call": child.get("toolCallId"),
        "agent": child.get("typeName"),
    }


def message_line(key: str, row: Record) -> Record:
    message = row["message"]
    content = [_block(block, message.get("isError")) for block in blocks(message.get("content"))]
    role = "system" if message.get("isSummary") else message.get("role")
    line = {"role": role, "id": key, "position": row["position"], "message": {"content": content}}
    return line | only(message, ("isSummary",))


def _block(block: Record, is_error: object) -> Record:
    kind, call = block.get("type"), block.get("toolCallId")
    if kind == "tool-call":
        return {"type": "tool_use", "id": call, "name": block.get("toolName"), "input": block.get("args", {})}
    if kind == "tool-result":
        given = block.get("result")
        output = plain(block.get("experimental_content")) if given is None else as_text(given)
        failed = is_error is True or block.get("isError") is True or _FAILURE.match(output) is not None
        return {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
    if kind in ("reasoning", "redacted-reasoning"):
        return {"type": "thinking", "thinking": block.get("text")}
    return only(block, ("type", "text"))


def _allowed(message: Record) -> Record:
    options = _options(message)
    outcome = table(options.get("highLevelToolCallResult"))
    return only(message, ("role", "content")) | only(options, ("isSummary",)) | only(outcome, ("isError",))


def _options(message: Record) -> Record:
    return table(table(message.get("providerOptions")).get("cursor"))


def _meta(store: Store) -> Record:
    for row in store.query("SELECT CAST(value AS TEXT) AS value FROM meta WHERE key = '0'"):
        value = text(row["value"])
        with suppress(ValueError):
            value = bytes.fromhex(value).decode(errors="replace")
        if not (meta := table(embedded(value))):
            raise ValueError("the chat's description is not JSON")
        return meta
    return {}


def _blob(store: Store, name: str) -> bytes:
    found = store.query("SELECT CAST(data AS BLOB) AS data FROM blobs WHERE id = ?", name)
    return (found[0]["data"] or b"") if found else b""


def _message(store: Store, name: str) -> Record:
    return table(next(iter(parse(_blob(store, name)).records), None))


def _listed_in(root: bytes) -> Iterator[str]:
    """The names of the messages, which are field 1 of the root's protobuf."""
    position = 0
    while position < len(root):
        tag, position = _varint(root, position)
        if tag & 7 == 0:
            _, position = _varint(root, position)
        elif tag & 7 == 2:
            size, position = _varint(root, position)
            if tag >> 3 == 1:
                yield root[position : position + size].hex()
            position += size
        else:
            position += _FIXED_SIZES[tag & 7]


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """The number that starts at the position, and the position after it."""
    number = 0
    for index, byte in enumerate(data[position : position + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, position + index + 1
    raise ValueError("a number in the root has no end")
