"""Find what has changed in the IDE's `state.vscdb`, and take from it only the allowed fields.

The database holds credentials, and so do the rows of its chats, along with unsent text. It can be gigabytes long.
"""

import zlib
from collections.abc import Iterator

from ..fields import embedded, milliseconds, moment, only, strings, table, tables, text, word
from ..records import Record
from ..stores import Item, Store, require

TABLES = {"cursorDiskKV": ("key", "value"), "composerHeaders": ("composerId", "value")}
COMPOSER, BUBBLE, TURN = "composer", "bubble", "turn"
UNFINISHED = ("aborted", "generating")  # A chat that is at work may be stored as aborted.
CALL_ENDINGS = ("completed", "error", "cancelled")

_COMPOSER_FIELDS = ("name", "createdAt", "createdOnBranch", "subagentComposerIds", "subComposerIds")
_CHILD_FIELDS = ("parentComposerId", "toolCallId", "subagentTypeName")
_BUBBLE_FIELDS = ("type", "createdAt", "text", "isSimulatedMsg", "workspaceUris")
_CALL_FIELDS = ("toolCallId", "name", "status", "rawArgs", "params", "result", "error", "userDecision")
_TIMES = ("createdAt", "lastUpdatedAt", "conversationCheckpointLastUpdatedAt")
_NEWEST_ROWS, _NEWEST_CHATS = 256, 8
_SIZE = "length(CAST(value AS BLOB))"


def is_state(store: Store) -> bool:
    return bool(store.columns("cursorDiskKV")) or not store.columns("meta")


def versions(store: Store) -> dict[str, str]:
    return _versions(store, "key > 'composerData:' AND key < 'composerData;'")


def recent_versions(store: Store) -> dict[str, str] | None:
    """A write replaces its row, so the chats at work are in the last rows."""
    if not _has_row_numbers(store):
        return None
    newest = store.query(f"SELECT key FROM cursorDiskKV ORDER BY rowid DESC LIMIT {_NEWEST_ROWS}")
    keys = (text(row["key"]).split(":") for row in newest)
    chats = dict.fromkeys(
        f"composerData:{key[1]}" for key in keys if key[1:] and key[0] in ("composerData", "bubbleId")
    )
    chosen = list(chats)[:_NEWEST_CHATS]
    return _versions(store, f"key IN ({', '.join('?' * len(chosen))})", *chosen) if chosen else {}


def rows(store: Store, source: str, memory: Record) -> Iterator[Item]:
    """`memory` holds a checksum of each bubble that was read and is final."""
    chat = source.removeprefix("ide/")
    composer = _value(store, f"composerData:{chat}")
    listed = tables(composer.get("fullConversationHeadersOnly")) or tables(composer.get("conversation"))
    if not listed:
        return
    at = max(milliseconds(composer.get(key)) or 0 for key in _TIMES) or None
    yield Item(COMPOSER, chat, _allowed_of_composer(_header(store, chat) | composer) | {"composerId": chat}, at)

    stamps, before, read = _stamps(store, chat), set(memory.get("read", ())), list[int]()
    unfinished, last, final = composer.get("status") in UNFINISHED, len(listed) - 1, True
    last_prompt = max((index for index, entry in enumerate(listed) if entry.get("type") == 1), default=-1)
    for position, entry in enumerate(listed):
        name = word(entry.get("bubbleId")) or str(position)
        checksum = zlib.crc32(f"{name} {stamps.get(name)}".encode())
        if checksum in before and position < last:
            read.append(checksum)
            continue
        bubble = _allowed_of_bubble(_value(store, f"bubbleId:{chat}:{name}") or entry)
        if unfinished and position > last_prompt and not _has_ended(bubble, position == last):
            final = False  # And so are all after it, to keep their order on a server.
        at = max(at or 0, moment(bubble.get("createdAt")) or 0) or None
        if bubble.keys() - {"type"}:
            yield Item(BUBBLE, name, bubble | {"position": position}, at, final, compare_by=bubble)
            read += [checksum] if final and name in stamps else []
        if position == last and (unfinished or last > last_prompt):
            turn = only(composer, ("status",)) | only(bubble, ("error",)) | {"position": position}
            yield Item(TURN, name, turn, at, final=not unfinished or "error" in turn)
    memory["read"] = read


def _has_ended(bubble: Record, is_last: bool) -> bool:
    if "error" in bubble or not (call := table(bubble.get("toolFormerData"))).get("name"):
        return "error" in bubble or not is_last
    return call.get("status") in CALL_ENDINGS


def _versions(store: Store, where: str, *values: str) -> dict[str, str]:
    """For the bubbles, which are most of the chats' bytes, only the index is read."""
    require(store, {"cursorDiskKV": TABLES["cursorDiskKV"]})
    number, stamp = ("rowid", "rowid") if _has_row_numbers(store) else ("0", _SIZE)
    prefix = "'bubbleId:' || substr(chat.key, 14)"
    bubbles = f"""SELECT count(*) || ' ' || total({stamp}) FROM cursorDiskKV
        WHERE key > {prefix} || ':' AND key < {prefix} || ';'"""
    query = f"""SELECT substr(key, 14) AS id, {number} || ' ' || {_SIZE} || ' ' || ({bubbles}) AS version
        FROM cursorDiskKV chat WHERE {where}"""
    return {f"ide/{row['id']}": row["version"] for row in store.query(query, *values) if row["version"]}


def _stamps(store: Store, chat: str) -> dict[str, str]:
    prefix, number = f"bubbleId:{chat}", "rowid" if _has_row_numbers(store) else "0"
    query = f"SELECT key, {number} || ' ' || {_SIZE} AS stamp FROM cursorDiskKV WHERE key > ? AND key < ?"
    return {row["key"][len(prefix) + 1 :]: row["stamp"] for row in store.query(query, f"{prefix}:", f"{prefix};")}


def _has_row_numbers(store: Store) -> bool:
    return not store.query("SELECT 1 FROM sqlite_master WHERE name = 'cursorDiskKV' AND sql LIKE '%WITHOUT%ROWID%'")


def _value(store: Store, key: str) -> Record:
    return _first(store.query("SELECT CAST(value AS TEXT) AS value FROM cursorDiskKV WHERE key = ?", key))


def _header(store: Store, chat: str) -> Record:
    if len(store.columns("composerHeaders")) < len(TABLES["composerHeaders"]):
        return {}
    return _first(store.query("SELECT CAST(value AS TEXT) AS value FROM composerHeaders WHERE composerId = ?", chat))


def _first(found: list[Record]) -> Record:
    return table(embedded(found[0]["value"])) if found else {}


def _allowed_of_composer(composer: Record) -> Record:
    uri = table(table(composer.get("workspaceIdentifier")).get("uri"))
    repositories = tables(composer.get("trackedGitRepos"))
    branches = tables(repositories[0].get("branches")) if repositories else []
    return only(composer, _COMPOSER_FIELDS) | {
        "subagentInfo": only(table(composer.get("subagentInfo")), _CHILD_FIELDS),
        "modelName": word(table(composer.get("modelConfig")).get("modelName")),
        "folder": word(uri.get("path")) or word(uri.get("fsPath")),
        "branches": strings([branch.get("branchName") for branch in branches]),
    }


def _allowed_of_bubble(bubble: Record) -> Record:
    call, error = table(bubble.get("toolFormerData")), table(bubble.get("errorDetails"))
    more = only(table(call.get("additionalData")), ("status", "precomputedDiff"))
    nested = {
        "thinking": text(table(bubble.get("thinking")).get("text")),
        "modelName": word(table(bubble.get("modelInfo")).get("modelName")),
        "tokenCount": only(table(bubble.get("tokenCount")), ("inputTokens", "outputTokens")),
        "toolFormerData": call.get("name") and only(call, _CALL_FIELDS) | {"additionalData": more},
        "error": error and (text(error.get("message")) or text(error.get("title")) or "error"),
    }
    return only(bubble, _BUBBLE_FIELDS) | {key: value for key, value in nested.items() if value}
