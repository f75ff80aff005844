"""Messages as the GenAI conventions' attributes hold them: redacted, and only then cut short."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import orjson

from ...archive import Archive
from ...archive.facts.messages import StoredMessage
from ...importer.message_text import Texts
from ...model.message import Message
from ...model.wire import cut_short
from ..documents import Document
from ..sanitizer import Sanitizer

_LONGEST_TEXT = 32_000  # Characters. Collectors refuse large requests.
_LONGEST_LIST = 256_000


class Content:
    """Reads the messages that go into spans' attributes."""

    def __init__(self, archive: Archive, sanitizer: Sanitizer) -> None:
        self._archive = archive
        self._sanitizer = sanitizer
        self._texts = Texts(archive)

    def text(self, message: int) -> str:
        return cut_short(self._read(self._archive.messages.get(message)).text, _LONGEST_TEXT)

    def inputs(self, messages: Sequence[StoredMessage]) -> str | None:
        """The value of `gen_ai.input.messages`."""
        runs = groupby(self._parts(messages), key=lambda pair: pair[0])
        found = [{"role": role, "parts": [part for _, part in run]} for role, run in runs]
        return orjson.dumps(found).decode() if found else None

    def outputs(self, messages: Sequence[StoredMessage]) -> str | None:
        """The value of `gen_ai.output.messages`."""
        if not messages:
            return None
        reason = "tool_call" if any(message.kind == "tool_call" for message in messages) else "stop"
        parts = [part for _, part in self._parts(messages)]
        return orjson.dumps([{"role": "assistant", "parts": parts, "finish_reason": reason}]).decode()

    def _parts(self, messages: Sequence[StoredMessage]) -> list[tuple[str, Document]]:
        longest = min(_LONGEST_TEXT, _LONGEST_LIST // max(len(messages), 1))
        return [(message.role, _part(self._read(message), longest)) for message in messages]

    def _read(self, stored: StoredMessage) -> Message:
        return self._sanitizer.message(self._texts.of(stored))


def _part(message: Message, longest: int) -> Document:
    text = cut_short(message.text, longest)
    match message.kind:
        case "tool_call":
            return {"type": "tool_call", "id": message.call, "name": message.tool or "", "arguments": _arguments(text)}
        case "tool_result":
            return {"type": "tool_call_response", "id": message.call, "response": text}
        case kind:
            return {"type": "reasoning" if kind == "thinking" else "text", "content": text}


def _arguments(text: str) -> Any:
    """The arguments as they are if they are JSON, and otherwise as a string."""
    with suppress(orjson.JSONDecodeError):
        orjson.loads(text)
        return orjson.Fragment(text)
    return text
