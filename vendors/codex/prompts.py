"""What the user sent: which messages are theirs, the first request, and the turns that a rollback takes back."""

from collections.abc import Iterable

from ...model.facts import Facts
from ...model.message import Message
from ...model.session import Ref
from ..fields import fingerprint, tables, text, word
from ..markup import title_from
from ..records import Record
from .messages import IMAGE, NEW_TASK, authors_of, numbered, typed_in

_MOST_DOUBTFUL = 64
_MOST_TURNS = 512


class Prompts:
    """A user message without marks is first judged by its form. The event that repeats a real one then corrects that.

    Keeps in `memory`:

    - `doubtful`: the unmarked messages since the model last spoke, each with its key, the fingerprints of its
      parts, and under `user` the fingerprint of each text that was shown as the user's, by its key
    - `confirmed`: an event has named one of them, so the others are not the user's
    - `prompt_key`: the message that the title comes from
    - `turns`, `asked`: the key that opens each of the user's turns, and whether the current turn is among them
    """

    def __init__(self, thread: Ref, memory: Record, facts: Facts) -> None:
        self._thread = thread
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(thread)
        self._doubtful: list[Record] = memory.setdefault("doubtful", [])
        self._turns: list[str] = memory.setdefault("turns", [])

    def hear(self, item: Record, messages: list[Message], *, titles: bool) -> None:
        """Call it before the messages are reported. `titles`: a request among them may give the title."""
        roles = [message.role for message in messages]
        request = messages[roles.index("user")] if "user" in roles else None
        if item.get("role") == "user" and messages and not any(authors_of(item)):
            parts = [text(part.get("text")).strip() for part in tables(item.get("content"))]
            prints = [fingerprint(words) for words in (*parts, "".join(parts)) if words]
            shown = {message.key: _print_of(message) for message in messages if message.role == "user"}
            key = (request or messages[0]).key
            self._doubtful.append({"key": key, "user": shown, "prints": [*prints, *shown.values()]})
            del self._doubtful[:-_MOST_DOUBTFUL]
        if request:
            self._open_turn(messages[0].key)
            if titles:
                self._entitle(request, item)
        elif "assistant" in roles:
            self._close_input()

    def confirm(self, event: Record, messages: list[Message], *, titles: bool) -> list[Message]:
        """An event says what the user sent. Returns the messages that replace one wrongly taken for the harness's."""
        typed = fingerprint(typed_in(event).strip())
        index = next((index for index, entry in enumerate(self._doubtful) if typed in entry["prints"]), None)
        if index is None or not messages:
            return []
        meant = self._doubtful.pop(index)
        self._memory["confirmed"] = True
        for entry in self._doubtful[:index]:
            self._disown(entry["user"])
        del self._doubtful[:index]
        if not meant["user"]:
            return numbered(meant["key"], [(message.role, message.text) for message in messages])
        if own := next((key for key, words in meant["user"].items() if words == typed), None):
            self._disown(key for key in meant["user"] if key != own)
            meant["key"] = own
        if titles:
            if meant["key"] == self._memory.get("prompt_key"):  # That message may have had injected parts too.
                self._traits.prompt = None
            self._entitle(messages[-1]._replace(key=meant["key"]), {})
        return []

    def end_turn(self) -> None:
        self._close_input()
        self._memory["asked"] = False

    def roll_back(self, turns: int) -> None:
        if taken := self._turns[-turns:] if turns else []:
            self._facts.undo(self._thread, taken[0])
            del self._turns[-turns:]
        self.end_turn()

    def _close_input(self) -> None:
        """The user's input to this request is complete."""
        if self._memory.pop("confirmed", False):
            for entry in self._doubtful:
                self._disown(entry["user"])
        self._doubtful.clear()

    def _open_turn(self, key: str) -> None:
        if not self._memory.get("asked"):
            self._memory["asked"] = True
            self._turns.append(key)
            del self._turns[:-_MOST_TURNS]

    def _entitle(self, request: Message, item: Record) -> None:
        if self._traits.prompt is None:
            self._traits.prompt, self._memory["prompt_key"] = _task(request, item), request.key

    def _disown(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._facts.injected(self._thread, key)
            if key == self._memory.get("prompt_key"):
                self._traits.prompt = None


def _print_of(message: Message) -> str:
    """The fingerprint of its text as an event would repeat it, which is without its images."""
    return fingerprint(message.text.replace(IMAGE, "").strip())


def _task(request: Message, item: Record) -> str | None:
    """A child's task may be encrypted, and is then known only by the child's own name."""
    words = request.text.partition("Payload:")[2] if request.text.startswith(NEW_TASK) else request.text
    return title_from(words.replace("[encrypted]", "")) or word(item.get("recipient"))
