"""Read a message's text back from the archived lines, where alone it is stored."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from ..archive import Archive
from ..archive.facts.messages import StoredMessage
from ..archive.raw.chunks import ChunkReader, DamagedChunkError
from ..archive.viewing.search import index_text
from ..model.facts import Message
from ..model.source import Position, Source
from ..vendors import PLUGINS, records
from ..vendors.tools import action_of
from . import lines
from .derive import received

DAMAGED = "[this message is damaged in the archive; run `kintail verify --repair`]"


class Texts:
    """Reads stored messages. Those that stand near each other share the work of inflating and parsing."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._reader = ChunkReader(archive.chunks)
        self._source = lru_cache(64)(archive.sources.get)
        self._messages = lru_cache(1)(self._messages_at)

    def of(self, stored: StoredMessage) -> Message:
        vendor = self._source(stored.position.source).vendor
        if vendor not in PLUGINS:
            return Message(
                "", stored.role, stored.kind, f"[only the {vendor} plugin can read this; see `kintail status`]"
            )
        if isinstance(messages := self._messages(stored.position), str):
            return Message("", stored.role, stored.kind, messages)
        if stored.part >= len(messages):  # The plugin has changed, and the rebuild has yet to run.
            return Message("", stored.role, stored.kind, "")
        message = messages[stored.part]._replace(role=stored.role)
        if message.kind == "tool_call":
            message = message._replace(action=action_of(message))
        elif message.kind == "tool_result" and (
            call := self._archive.calls.answered_by(stored.session, message.call, stored.id)
        ):
            message = message._replace(tool=call.tool or message.tool, failed=bool(call.failed))
        if message.overflow_file:
            with self._archive.acting_for(self._source(stored.position.source).owner):
                whole = overflow_text(self._archive, vendor, message.overflow_file, records.LONGEST_LINE)
            return message._replace(text=whole or message.text)
        return message

    def for_index(self, messages: Iterable[StoredMessage]) -> list[tuple[int, bytes]]:
        """The id and the text of each message, as `Search.add` takes them."""
        return [(message.id, index_text(message.kind, self.of(message).text)) for message in messages]

    def _messages_at(self, position: Position) -> list[Message] | str:
        """The messages of the record that stands there, or a notice that says why they cannot be read."""
        source = self._source(position.source)
        try:
            line = b"".join(self._reader.read(source.id, position.start, position.start + position.length))
        except DamagedChunkError:
            return DAMAGED
        parsed = received.parse(source, line).records
        if position.record >= len(parsed):
            return DAMAGED
        try:
            return PLUGINS[source.vendor].messages(parsed[position.record])
        except Exception as error:  # One plugin's fault must not fail a search or a page that also has others' text.
            return f"[the {source.vendor} plugin failed on this message ({type(error).__name__})]"


def overflow_text(archive: Archive, vendor: str, name: str, limit: int) -> str | None:
    """The text of a file that holds a long output. None if it is absent or damaged."""
    for source in map(archive.sources.get, archive.sources.named(vendor, name)[:1]):
        with suppress(DamagedChunkError):
            return records.decode(archive.chunks.read_joined(source.id, 0, min(source.size, limit)))
    return None


def item_at(archive: Archive, source: Source, line: int) -> tuple[str | None, str | None]:
    """The table and the key of the item that a line was made from."""
    for found in islice(lines.archived(archive, source), line, line + 1):
        for item in records.parse(found.content).records:
            return item.get("table"), item.get("key")
    return None, None
