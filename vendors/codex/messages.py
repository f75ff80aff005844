"""The messages in a rollout's record. Most events only repeat the conversation for display, and give none."""

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...model.message import Kind, Message, Role
from ..content import said
from ..fields import as_text, fingerprint, strings, table, tables, text, word
from ..markup import first_element, wrapper
from ..records import Record
from ..tools import result
from . import calls

NEW_TASK = "Message Type: NEW_TASK"
IMAGE = "[image]"
USER_EVENTS = ("user_message", "UserMessage")

_HARNESS_OPENINGS = ("<environment_context>", "<subagent_notification>", "<turn_aborted>", "# AGENTS.md instructions")
_REQUEST_HEADING = re.compile(r"^## My request(?: for Codex)?:[ \t]*\r?\n?", re.MULTILINE)
_IMAGE_TAG = re.compile(r"</?image\b[^<>]*>")


def unwrap(record: Record) -> tuple[str, Record]:
    """A record's type and payload. An event that completes an item has that item as its payload.

    Releases before September 2025 wrote the header and the response items bare.
    """
    kind = text(record.get("type"))
    if "payload" in record:
        payload = table(record["payload"])
        return kind, table(payload.get("item")) if payload.get("type") == "item_completed" else payload
    if not kind and "id" in record and "instructions" in record:
        return "session_meta", record
    return "response_item" if kind and "timestamp" not in record else kind, record


def messages_in(record: Record) -> list[Message]:
    return messages_of(record, *unwrap(record))


def messages_of(record: Record, kind: str, payload: Record) -> list[Message]:
    """The same, for a record that is already unwrapped."""
    if kind == "response_item":
        return _response_item(record, payload)
    if kind == "event_msg":
        if payload.get("type") in USER_EVENTS:
            return numbered("typed", list(_split_request(typed_in(payload))))
        return calls.ending_in(payload)
    if kind == "inter_agent_communication":
        sealed = _part({"encrypted_content": payload.get("encrypted_content")})
        mail = "\n".join(filter(None, (_joined(payload.get("content")), sealed)))
        return _said(record, payload, "user" if payload.get("trigger_turn") else "system", mail)
    return _said(record, payload, "system", text(payload.get("message"))) if kind == "compacted" else []


def typed_in(event: Record) -> str:
    """The text that an event says the user sent."""
    return text(event.get("message")) or "".join(text(part.get("text")) for part in tables(event.get("content")))


def authors_of(item: Record) -> list[Role | None]:
    """Who wrote each part of a user message, by the marks that newer releases put on it. None where they are silent."""
    marks = table(item.get("internal_chat_message_metadata_passthrough"))
    origins = [table(mark.get("provenance")).get("type") for mark in tables(marks.get("content_item_metadata"))]
    kinds = strings(marks.get("content_item_kinds"))
    authors: list[Role | None] = []
    for index in range(len(tables(item.get("content")))):
        origin = origins[index] if index < len(origins) else None
        kind = kinds[index] if index < len(kinds) else ""
        mark = origin if origin not in (None, "unknown") else kind.partition(".")[0]
        authors.append(None if mark in ("", "unknown") else "user" if mark == "user" else "system")
    return authors


def numbered(key: str, pieces: list[tuple[Role, str]]) -> list[Message]:
    """One message for each run of pieces by the same author. The first has the key itself."""
    runs = [list(run) for _, run in groupby((piece for piece in pieces if piece[1].strip()), key=itemgetter(0))]
    return [
        Message(f"{key} {index}" if index else key, run[0][0], "text", "\n".join(words for _, words in run))
        for index, run in enumerate(runs)
    ]


def _response_item(record: Record, item: Record) -> list[Message]:
    kind, role = text(item.get("type")), item.get("role")
    if kind == "message" and role == "user":
        return _user_messages(_key(record, item, "text", _joined(item.get("content"))), item)
    if kind == "message":
        return _said(record, item, "assistant" if role == "assistant" else "system", _joined(item.get("content")))
    if kind == "reasoning":
        return _said(
            record, item, "assistant", _joined(item.get("summary")) or _joined(item.get("content")), "thinking"
        )
    if kind == "agent_message":
        mail = _joined(item.get("content"))
        return _said(record, item, "user" if mail.startswith(NEW_TASK) else "system", mail)
    if kind.endswith("_call"):
        key = _key(record, item, "tool_call", as_text(calls.arguments_of(item)))
        return calls.call_in(key, item, paginated="ordinal" in record)
    if kind.endswith("_output"):
        output = _joined(item.get("output")) or "\n".join(_tool_names(item))
        failed = calls.tells_of_failure(output) or table(item.get("output")).get("success") is False
        return [result(_key(record, item, "tool_result", output), word(item.get("call_id")), output, failed=failed)]
    return []


def _user_messages(key: str, item: Record) -> list[Message]:
    """Texts without marks stay apart, since an event may show that only one of them was typed."""
    pieces = [piece for piece in _user_pieces(item) if piece[1].strip()]
    if any(authors_of(item)):
        return numbered(key, pieces)
    runs: list[list[tuple[Role, str]]] = []
    for role, words in pieces:
        last = runs[-1] if runs and runs[-1][0][0] == role else None
        if last and (role == "system" or words == IMAGE or all(earlier == IMAGE for _, earlier in last)):
            last.append((role, words))
        else:
            runs.append([(role, words)])
    return [message for index, run in enumerate(runs) for message in numbered(f"{key} {index}" if index else key, run)]


def _user_pieces(item: Record) -> Iterator[tuple[Role, str]]:
    """Codex gives its own context the user's role. Where no mark tells them apart, the context is known by its form."""
    parts = [(_part(part), author) for part, author in zip(tables(item.get("content")), authors_of(item), strict=True)]
    for words, author in parts or [(text(item.get("content")), None)]:
        if _IMAGE_TAG.fullmatch(words):
            continue
        if author is None and (end := _end_of_context(words)):
            yield "system" if words.lstrip().startswith(_HARNESS_OPENINGS) else "user", words[:end]
            words = words[end:].lstrip()
        if author == "system" or (author is None and _looks_injected(words)):
            yield "system", words
        else:
            yield from _split_request(words)


def _end_of_context(words: str) -> int:
    """Where the elements end that stand on lines of their own above plain text, if they are named as Codex's are."""
    end = 0
    while (element := first_element(words[end:])) and "_" in element[0]:
        end += element[1]
    is_above_text = words[end : end + 1] == "\n" and words[end:].strip() and not wrapper(words)
    return end if is_above_text and not _heading_in(words) else 0


def _looks_injected(words: str) -> bool:
    return (wrapper(words) is not None or words.lstrip().startswith(_HARNESS_OPENINGS)) and not _heading_in(words)


def _split_request(words: str) -> Iterator[tuple[Role, str]]:
    """An editor or the app puts open files and attachments before the request, and a heading between the two."""
    if heading := _heading_in(words):
        yield "system", words[: heading.end()].strip()
        yield "user", words[heading.end() :].strip()
    else:
        yield "user", words


def _heading_in(words: str) -> re.Match[str] | None:
    return _REQUEST_HEADING.search(words) if words.lstrip().startswith(("#", "<")) else None


def _tool_names(holder: Record, prefix: str = "") -> Iterator[str]:
    """The tools that a tool search found, without their schemas."""
    for tool in tables(holder.get("tools")):
        name = prefix + text(tool.get("name"))
        yield from _tool_names(tool, f"{name}.") if "tools" in tool else [name]


def _said(record: Record, item: Record, role: Role, words: str, kind: Kind = "text") -> list[Message]:
    return said(_key(record, item, kind, words), role, words, kind)


def _key(record: Record, item: Record, kind: Kind, content: str) -> str:
    """Old releases give items no id. A migration keeps ids, times and texts, so its restatement has the same keys."""
    if name := word(item.get("id")):
        return f"{kind} {name}"
    return f"{kind} {word(item.get('call_id')) or word(record.get('timestamp'))} {fingerprint(content)}"


def _joined(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, map(_part, tables(content)))) or text(table(content).get("content"))


def _part(part: Record) -> str:
    if sealed := text(part.get("encrypted_content")):
        # Some providers leave it in the clear. Ciphertext has no spaces.
        return sealed if " " in sealed else "[encrypted]"
    return text(part.get("text")) or (IMAGE if "image_url" in part else "")
