"""Patches and snapshots, which say again what earlier lines said, and mostly say less."""

from ...model.message import Message, Role
from ..fields import remember
from ..plugin import Record


class Restatements:
    """Keeps in `memory`:

    - `roles`: who said each recent text
    - `forgot`: there were more texts than that
    """

    def __init__(self, memory: Record) -> None:
        self._memory = memory
        self._roles: dict[str, Role] = memory.setdefault("roles", {})

    def note(self, messages: list[Message]) -> None:
        for message in messages:
            if self._is_unknown(message):
                held = len(self._roles)
                remember(self._roles, message.key, message.role)
                self._memory["forgot"] = len(self._roles) == held

    def of_patch(self, messages: list[Message]) -> list[Message]:
        """Its messages with their true roles, or none if a role is not known."""
        return [] if any(map(self._is_unknown, messages)) else self._recast(messages)

    def of_snapshot(self, messages: list[Message]) -> list[Message]:
        """Its messages, only if some text is certain to be found nowhere else."""
        return self._recast(messages) if not self._memory.get("forgot") and any(map(self._is_unknown, messages)) else []

    def _is_unknown(self, message: Message) -> bool:
        return message.kind == "text" and message.key not in self._roles

    def _recast(self, messages: list[Message]) -> list[Message]:
        return [message._replace(role=self._roles.get(message.key, message.role)) for message in messages]
