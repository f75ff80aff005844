"""A session's title: the user's own, else a generated one, else its first request."""

from ...model.facts import Traits
from ...model.message import Message
from ..fields import opening, remember, text, word
from ..markup import title_from
from ..records import Record
from .messages import command_in

TITLE_KEYS = {"summary": "summary", "ai-title": "aiTitle", "custom-title": "customTitle"}
"""The records that give a title, from the weakest to the strongest."""

_RANKS = list(TITLE_KEYS)
_FAILED_SUMMARIES = ("API Error", "Invalid API key")


class Titles:
    """Keeps in `memory`:

    - `title_rank`: the strength of the present title
    - `summaries`: those whose last record is yet to come. Old releases file other sessions' summaries here too
    - `stand_in`: the prompt is only a local command, such as `/clear`, until a request comes
    """

    def __init__(self, traits: Traits, memory: Record) -> None:
        self._traits = traits
        self._memory = memory
        self._summaries: dict[str, str] = memory.setdefault("summaries", {})

    def read(self, kind: str, record: Record, *, leaf_seen: bool) -> None:
        title, leaf = word(record.get(TITLE_KEYS[kind])), word(record.get("leafUuid"))
        if not title or (kind == "summary" and title.startswith(_FAILED_SUMMARIES)):
            return
        if kind == "summary" and leaf and not leaf_seen:
            remember(self._summaries, leaf, title)
        else:
            self._set(kind, title)

    def follow(self, record: Record, messages: list[Message]) -> None:
        """Read a record of the session's own, before its messages are reported."""
        if self._summaries and (title := self._summaries.pop(text(record.get("uuid")), None)):
            self._set("summary", title)
        if self._traits.prompt is not None and not self._memory.get("stand_in"):
            return
        for message in messages:
            if message.role == "user" and (request := title_from(message.text)):
                self._traits.prompt, self._memory["stand_in"] = request, False
                return
            if message.role == "system" and (command := command_in(message.text)):
                self._traits.prompt, self._memory["stand_in"] = opening(command), True
            elif message.role == "assistant" and self._traits.prompt != "/clear":
                self._memory["stand_in"] = False

    def _set(self, kind: str, title: str) -> None:
        if (rank := _RANKS.index(kind)) >= self._memory.get("title_rank", 0):
            self._traits.title, self._memory["title_rank"] = title, rank
