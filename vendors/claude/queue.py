"""Input that arrives in mid-turn. It waits in a queue, and some releases record it nowhere else."""

from ...model.facts import Place
from ...model.message import Message
from ..content import plain
from ..records import Record
from .messages import command_in

_LONGEST = 64


class Queue:
    """An entry is shown only once it is clear that no other record repeats it. Keeps in `memory`:

    - `queued`: each waiting `enqueue` record with its place, oldest first
    - `taken`: how many have left the queue, and have not been repeated. The records seldom say which
    """

    def __init__(self, memory: Record) -> None:
        self._memory = memory
        self._entries: list[Record] = memory.setdefault("queued", [])

    def operate(self, record: Record, place: Place) -> None:
        operation, index = record.get("operation"), self._find(plain(record.get("content")))
        taken = self._memory.get("taken", 0)
        if operation == "enqueue":
            self._entries.append({"record": record, "place": list(place)})
            del self._entries[:-_LONGEST]
        elif operation == "popAll":  # Taken back into the editor, as are the next two.
            del self._entries[taken:]
        elif operation == "popOne" or record.get("reason") == "pulled_back":
            if len(self._entries) > taken:
                del self._entries[-1 if index is None else index]
        elif operation in ("dequeue", "remove"):
            if index is not None:
                self._entries.insert(0, self._entries.pop(index))
            self._memory["taken"] = min(taken + 1, len(self._entries))

    def heard(self, messages: list[Message], *, prompts: bool) -> list[Record]:
        """Drop the entries that a record repeats. A prompt that passes the queue by returns them all, as lost."""
        texts = [command_in(message.text) or message.text for message in messages if message.kind == "text"]
        if not (self._entries and texts):
            return []
        words, taken, waiting = "\n".join(texts), self._memory.get("taken", 0), len(self._entries)
        for entry in list(self._entries):  # One record can join several.
            if (content := plain(entry["record"].get("content")).strip()) in words:
                words = words.replace(content, "", 1)
                self._entries.remove(entry)
        repeated = waiting - len(self._entries)
        if prompts and not repeated:
            if not taken:
                return self._release(waiting)
            del self._entries[0]  # It is this prompt, in other words: a paste is spelled out, for one.
            repeated = 1
        self._memory["taken"] = max(0, taken - repeated)
        return []

    def delivered(self) -> list[Record]:
        """The model is responding. Returns the entries that it got without another record."""
        return self._release(self._memory.get("taken", 0)) if self._entries else []

    def _release(self, count: int) -> list[Record]:
        released = self._entries[:count]
        del self._entries[:count]
        self._memory["taken"] = 0
        return released

    def _find(self, content: str) -> int | None:
        contents = [plain(entry["record"].get("content")) for entry in self._entries]
        return contents.index(content) if content and content in contents else None
