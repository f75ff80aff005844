"""Find a session's tool calls. Their ids are not stored, so they are read back, newest first."""

from collections.abc import Iterator
from itertools import islice

from ..archive import Archive
from ..model.facts import Message
from ..vendors.fields import embedded, table, text
from .message_text import Texts

_RECENT = 400  # Calls and results. No agent has more than half as many calls open at once.
_PROMPT_KEYS = ("prompt", "message", "query", "task", "command", "cmd")


def open_calls(archive: Archive, session: int) -> Iterator[Message]:
    texts, answered = Texts(archive), set[str | None]()
    for message in map(texts.of, islice(archive.messages.tool_use(session), _RECENT)):
        if message.kind == "tool_result":
            answered.add(message.call)
        elif message.call not in answered:
            yield message


def find_call(archive: Archive, session: int, call: str) -> Message | None:
    """Under any of the session's names, since an orchestrator's own calls are only in its record."""
    texts = Texts(archive)
    for name in (session, *archive.sessions.merged_into(session)):
        calls = (texts.of(stored) for stored in archive.messages.tool_use(name) if stored.kind == "tool_call")
        if found := next((message for message in calls if message.call == call), None):
            return found
    return None


def prompt_of(call: Message) -> str:
    arguments = table(embedded(call.text))
    return next((given for key in _PROMPT_KEYS if (given := text(arguments.get(key)))), call.text)
