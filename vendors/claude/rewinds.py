"""Find the turns that a rewind took back.

Claude Code logs no rewind. The next prompt just hangs from the same place in the `parentUuid` chain as an earlier one.
Parallel calls branch the chain too, but never at a prompt.
"""

from ...model.message import Message
from ..fields import remember, text, word
from ..records import Record

_LONGEST_TRAIL = 8


class Rewinds:
    """Keeps in `memory`:

    - `trail`: the `uuid`s from the last response or prompt onward
    - `anchors`: for each record that led up to a prompt, the key of that prompt's first message
    """

    def __init__(self, memory: Record) -> None:
        self._trail: list[str] = memory.setdefault("trail", [])
        self._anchors: dict[str, str] = memory.setdefault("anchors", {})

    def ends_a_turn(self, uuid: str) -> bool:
        """Whether the record is one of the last of a turn in this file."""
        return uuid in self._trail or uuid in self._anchors

    def follow(self, record: Record, messages: list[Message]) -> str | None:
        """The key of the first message that this record shows to have been taken back, if any."""
        own = word(record.get("uuid"))
        if not own or "parentUuid" not in record or self.ends_a_turn(own):
            return None
        if record.get("type") == "assistant":
            self._trail[:] = [own]
            return None
        parent = text(record.get("parentUuid"))
        replaced = self._anchors.get(parent)
        is_result = any(message.kind == "tool_result" for message in messages)
        if record.get("type") == "user" and not is_result and any(message.role == "user" for message in messages):
            for uuid in [parent] if replaced else [*self._trail, parent]:
                remember(self._anchors, uuid, messages[0].key)
            self._trail[:] = [own]
            return replaced if replaced != messages[0].key else None
        if replaced and parent and not is_result:  # Context that leads up to the prompt of a new branch.
            remember(self._anchors, own, replaced)
        else:
            self._trail.append(own)
            del self._trail[1:-_LONGEST_TRAIL]
        return None
