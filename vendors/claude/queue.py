"""Input that arrives in mid-turn. It waits in a queue, and some releases record it nowhere else."""

from ...model.facts import Place
from ...model.message import Message
from ..content import plain
from ..fields import fingerprint, remember, word
from ..records import Record
from .messages import command_in, messages_in

_LONGEST = 64


class Queue:
    """An entry is held back until it is clear that no other record repeats it, since a fork copies only that record.

    Keeps in `memory`:

    - `queued`: each waiting `enqueue` record with its place, and its text if the user `typed` it. Oldest first
    - `taken`: how many have left the queue, and have not been repeated. The records seldom say which
    - `shown`: the key of each entry that is shown and may yet be repeated, by its fingerprint
    """

    def __init__(self, memory: Record) -> None:
        self._memory = memory
        self._entries: list[Record] = memory.setdefault("queued", [])
        self._shown: dict[str, str] = memory.setdefault("shown", {})

    def __bool__(self) -> bool:
        """Whether anything is held back, or may yet be repeated."""
        return bool(self._entries or self._shown)

    def typed(self) -> str | None:
        """What the user has typed that is still held back, unless it is very long."""
        return word("\n\n".join(entry["typed"] for entry in self._entries if entry["typed"])) if self._entries else None

    def operate(self, record: Record, place: Place) -> None:
        """Read a `queue-operation` record."""
        operation, content, taken = record.get("operation"), _content(record), self._memory.get("taken", 0)
        index = next(
            (i for i, entry in enumerate(self._entries) if content and _content(entry["record"]) == content), None
        )
        if operation == "enqueue":
            self._shown.pop(fingerprint(content), None)  # It was typed again.
            self._entries.append({"record": record, "place": list(place), "typed": _is_typed(record) and content})
            del self._entries[:-_LONGEST]
        elif operation == "popAll":  # Taken back into the editor, as in the next branch.
            del self._entries[taken:]
        elif operation == "popOne" or record.get("reason") == "pulled_back":
            if len(self._entries) > taken:
                del self._entries[-1 if index is None else index]
        elif operation in ("dequeue", "remove"):
            if index is not None:
                self._entries.insert(0, self._entries.pop(index))
            self._memory["taken"] = min(taken + 1, len(self._entries))

    def without_repeats(self, messages: list[Message], *, prompts: bool) -> list[Message]:
        """A message that repeats a shown entry gets that entry's key, and so takes its place."""
        if not self._shown:
            return messages
        keys = [self._shown.pop(fingerprint(m.text.strip()), m.key) if m.role == "user" else m.key for m in messages]
        if prompts:
            self._shown.clear()
        return [message._replace(key=key) for message, key in zip(messages, keys, strict=True)]

    def after_input(self, messages: list[Message], *, prompts: bool) -> list[Record]:
        """Drop the entries that a record repeats. A prompt that passes the queue by returns them all, as lost."""
        if not self._entries:
            return []
        words = "\n".join(command_in(message.text) or message.text for message in messages if message.kind == "text")
        taken, waiting = self._memory.get("taken", 0), len(self._entries)
        for entry in list(self._entries):  # One record can join several.
            if words and (content := _content(entry["record"])) in words:
                words = words.replace(content, "", 1)
                self._entries.remove(entry)
            elif any(message.kind == "tool_result" for message in messages) and entry["typed"]:
                entry["overdue"] = True  # Such input is normally handed over along with a result.
        repeated = waiting - len(self._entries)
        if prompts and not repeated:
            if not taken:
                return self._release(waiting)
            del self._entries[0]  # It is this prompt in other words, as when a paste is spelled out.
            repeated = 1
        self._memory["taken"] = max(0, taken - repeated)
        return []

    def before_response(self, *, final: bool) -> list[Record]:
        """The entries that the model got without another record, and at the end of a turn those that are overdue."""
        if not self._entries:
            return []
        delivered = self._release(self._memory.get("taken", 0))
        overdue = [entry for entry in self._entries if final and "overdue" in entry]
        for entry in overdue:
            self._entries.remove(entry)
            for message in messages_in(entry["record"]):  # The queue may still hand it over as the next prompt.
                remember(self._shown, fingerprint(message.text.strip()), message.key)
        return delivered + overdue

    def _release(self, count: int) -> list[Record]:
        released = self._entries[:count]
        del self._entries[:count]
        self._memory["taken"] = 0
        return released


def _is_typed(record: Record) -> bool:
    """Whether it is a message to the model. A slash command always waits for the turn to end."""
    return any(message.role == "user" and not message.text.startswith("/") for message in messages_in(record))


def _content(record: Record) -> str:
    return plain(record.get("content")).strip()
