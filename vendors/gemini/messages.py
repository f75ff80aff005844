"""The conversation in a record.

A message is written again whenever it changes, and a result both in its call and in the next user message. The keys
make all of those one.
"""

import re
from collections.abc import Iterator
from typing import Any, cast

import orjson

from ...model.message import Message, Role
from ..fields import fingerprint, moment, table, tables, text, word
from ..plugin import Record

SESSION_CONTEXT = "<session_context>"
ANSWER = "answer"
"""The key of a child's answer."""

_INJECTED = re.compile(
    rf"\s*(?:{SESSION_CONTEXT}|<hook_context>|<state_snapshot>|(?:System: )?Please continue\.$"
    r"|You have [^.\n]{1,80}\. You have one final chance to complete the task)"
)
_LOST = "Response was lost or interrupted."  # Said of a call that did return, when a child runs out of turns.
_SHORTENED = ("<tool_output_masked>", "Output too large.")
_MEDIA = ("inlineData", "fileData")


def messages_in(record: Record) -> list[Message]:
    if "$patch" in record:
        return _patch(table(record["$patch"]))
    if "$set" not in record:
        return _message(record)
    if snapshot := tables(table(record["$set"]).get("messages")):
        return [m._replace(at=m.at or moment(entry.get("timestamp"))) for entry in snapshot for m in _message(entry)]
    summary = text(table(record["$set"]).get("summary"))
    return [Message(ANSWER, "assistant", "text", summary)] if summary else []


def identity(record: Record) -> str:
    return word(record.get("id")) or fingerprint(repr(record))


def is_generated(record: Record) -> bool:
    """Written by the program in the model's name, or copied back from the history that it sends."""
    return type(record.get("content")) is list and not record.get("model") and not record.get("tokens")


def result_of(call: Record) -> str | None:
    """None while the call is open."""
    if call.get("result") is None:
        ended = call.get("status") in ("success", "error", "cancelled")
        return text(call.get("resultDisplay")) if ended else None
    parts = _parts(call["result"])
    responses = [table(part["functionResponse"]) for part in parts if "functionResponse" in part]
    # A call that has been patched holds the results of its whole turn.
    own = [response for response in responses if response.get("id") == call.get("id")] or responses
    return "\n".join(map(_output, own)) if own else _said(parts)


def _message(record: Record) -> list[Message]:
    kind = record.get("type")
    if kind == "gemini":
        return list(_response(record))
    if kind == "user":
        return list(_input(record))
    notice = _said(_parts(record.get("content"))) if kind in ("info", "warning", "error") else ""
    return [Message(f"{identity(record)} text", "system", "text", notice)] if notice else []


def _response(record: Record) -> Iterator[Message]:
    """`functionCall` parts are left out, as they only repeat `toolCalls`."""
    name, calls = identity(record), tables(record.get("toolCalls"))
    for index, thought in enumerate(tables(record.get("thoughts"))):
        if said := "\n".join(filter(None, (text(thought.get("subject")), text(thought.get("description"))))):
            yield Message(f"{name} thought {index}", "assistant", "thinking", said)
    if said := _said(_parts(record.get("content"))):
        role: Role = "system" if is_generated(record) else "assistant"
        yield Message(f"{name} text", role, "text", said)
    named = [(word(call.get("id")) or f"{name} {index}", call) for index, call in enumerate(calls)]
    for call_id, call in named:
        arguments = orjson.dumps(call.get("args", {})).decode()
        yield Message(f"{name} call {call_id}", "assistant", "tool_call", arguments, word(call.get("name")), call_id)
    for call_id, call in named:
        if (output := result_of(call)) is not None:
            at = moment(call.get("timestamp"))
            yield _result(call_id, output)._replace(at=at)
            if call.get("name") == "complete_task" and call.get("status") == "success":
                yield Message(ANSWER, "assistant", "text", _answer(table(call.get("args"))), at=at)


def _input(record: Record) -> Iterator[Message]:
    name, parts = identity(record), _parts(record.get("content"))
    responses = [table(part["functionResponse"]) for part in parts if "functionResponse" in part]
    for response in responses:
        call, output = word(response.get("id")), _output(response)
        if output == _LOST:
            yield Message(f"{name} lost {call}", "system", "text", output)
        elif call and not output.startswith(_SHORTENED):  # Its call holds all that there was of it.
            yield _result(call, output)
    # `content` has the files that the user mentioned pasted in.
    if said := _said(_parts(record.get("displayContent"))) or _said(parts):
        role: Role = "system" if responses or _INJECTED.match(said) else "user"
        yield Message(f"{name} text", role, "text", said)


def _patch(patch: Record) -> list[Message]:
    """A patch does not say whose text it changes, so the reader puts the roles right."""
    messages: list[Message] = []
    for update in tables(patch.get("updates")) or [patch]:
        if said := _said(_parts(update.get("content"))):
            messages.append(Message(f"{identity(update)} text", "system", "text", said))
        for call in tables(update.get("toolCalls")):
            call_id, output = word(call.get("id")), result_of(call)
            if call_id and output is not None and output != _LOST and not output.startswith(_SHORTENED):
                messages.append(_result(call_id, output))
    return messages


def _result(call: str, output: str) -> Message:
    return Message(f"result {call}", "tool", "tool_result", output, call=call)


def _parts(content: Any) -> list[Record]:
    listed = cast(list[Any], content) if type(content) is list else [content]
    return tables([{"text": part} if type(part) is str else part for part in listed])


def _said(parts: list[Record]) -> str:
    spoken = (part for part in parts if not part.get("thought"))
    return "".join(text(part.get("text")) or "[media]" * any(kind in part for kind in _MEDIA) for part in spoken)


def _output(function_response: Record) -> str:
    response = table(function_response.get("response"))
    if said := [response[key] for key in ("output", "error") if type(response.get(key)) is str]:
        return "\n".join(said)
    return orjson.dumps(response).decode() if response else ""


def _answer(arguments: Record) -> str:
    """An agent may define an output of its own in place of `result`."""
    return text(arguments.get("result")) or orjson.dumps(arguments).decode()
