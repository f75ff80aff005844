"""Which vendors the server takes beyond the wire's own. Each process asks for itself, since servers get replaced."""

import math
import time

from ..vendors.fields import table
from .transport import Reply, Transport
from .wire import AUTH_CONFIG

_VALID = 600.0  # Seconds.
_RETRY = 2.0


class Announcement:
    def __init__(self, transport: Transport) -> None:
        self.vendors: frozenset[str] = frozenset()
        self.waiting: set[int] = set()
        """The sessions that are held back for want of it."""
        self._transport = transport
        self._answered_at = self._asked_at = -math.inf
        self._pause = 0.0

    @property
    def is_wanted(self) -> bool:
        return bool(self.waiting or self.vendors) and time.monotonic() > self._answered_at + _VALID

    @property
    def is_due(self) -> bool:
        return self.is_wanted and time.monotonic() > self._asked_at + self._pause

    def begin(self) -> None:
        self._asked_at = math.inf

    async def ask(self) -> Reply | None:
        """Returns the failure, if the server gave no answer either way."""
        reply = await self._transport.send(AUTH_CONFIG)
        self._asked_at = time.monotonic()
        if reply.status is None or reply.status >= 500 or reply.status in (408, 429):
            self._pause = min(max(2 * self._pause, _RETRY), _VALID / 4)
            return reply
        named = table(table(reply.body).get("kintail")).get("vendors") if reply.acknowledged else None
        self.vendors = frozenset(map(str, named if type(named) is list else ()))  # pyright: ignore[reportUnknownArgumentType]
        self._answered_at, self._pause = self._asked_at, 0.0
        return None
