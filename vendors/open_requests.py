"""Follow the permission prompts and questions that a person has yet to answer."""

from ..model.traits import Traits
from .fields import remember
from .records import Record


class OpenRequests:
    """Sets a session's `waiting_for` to what its oldest open request needs. Keeps those in `memory`, as `requests`."""

    def __init__(self, memory: Record, traits: Traits) -> None:
        self._needs: dict[str, str] = memory.setdefault("requests", {})
        self._traits = traits

    def ask(self, request: object, need: str) -> None:
        remember(self._needs, str(request), need)
        self._show()

    def answer(self, request: object) -> None:
        self._needs.pop(str(request), None)
        self._show()

    def clear(self) -> None:
        """For the start and the end of a turn. A request that was open at a kill is never answered."""
        self._needs.clear()
        self._show()

    def _show(self) -> None:
        self._traits.waiting_for = next(iter(self._needs.values()), None)
