"""How long to wait after failures."""

import random
import time
from http import HTTPStatus

from .http import Reply
from .kcap.plan import Request

_FIRST = 0.25  # Seconds.
_EVERYONE = -1


def blamed_for(request: Request, served: int) -> int:
    """The session whose backoff the request follows. A child probes its root on its own, so no root holds it up."""
    return served if request.action == "probe" else request.stream.delivery.session


def longer_pause(pause: float, longest: float) -> float:
    """The next pause after a failed request that belongs to no stream."""
    return min(max(2 * pause, _FIRST), longest)


class Backoff:
    """The waits of failing streams, of families that were asked to wait, and of the server as a whole."""

    def __init__(self, longest: float) -> None:
        self._longest = longest
        self._waits: dict[int, tuple[float, float]] = {}
        """For each failing stream, and for the server as a whole: the last delay, and when it ends."""
        self._asked_to_wait: dict[int, float] = {}
        """For each family that got a `Retry-After`, when that ends."""

    @property
    def failing(self) -> bool:
        return any(key != _EVERYONE for key in self._waits)

    def remaining(self, session: int, root: int) -> float:
        now = time.monotonic()
        asked = self._asked_to_wait = {family: end for family, end in self._asked_to_wait.items() if end > now}
        # Asked of one family, it may be about that family. Asked of two, it is about the server.
        ends = [max(asked.values()) if len(asked) > 1 else asked.get(root, now)]
        ends += (self._waits[key][1] for key in (session, _EVERYONE) if key in self._waits)
        return max(ends) - now

    def failed(self, session: int, root: int, reply: Reply) -> None:
        now = time.monotonic()
        if reply.is_over_limit and reply.status == HTTPStatus.TOO_MANY_REQUESTS and reply.retry_after:
            self._waits.setdefault(session, (0.0, now))
            self._waits[_EVERYONE] = 0.0, now + reply.retry_after  # To wait longer would waste the allowance.
        elif not reply.fails_every_request:
            # The more streams fail, the likelier it is the server, which should not get all their retries at once.
            self._lengthen(session, now, _FIRST * max(len(self._waits), 1))
        else:
            # The trouble is the server's. Requests that were in flight together count as one failure.
            self._waits.setdefault(session, (0.0, now))
            if self._waits.get(_EVERYONE, (0.0, 0.0))[1] <= now:
                # A refused token does not mend soon, and `connect` starts afresh.
                self._lengthen(_EVERYONE, now, self._longest if reply.status == 401 else _FIRST)
        if reply.retry_after:
            self._asked_to_wait[root] = now + reply.retry_after

    def progressed(self, session: int) -> None:
        self.forget(session)
        self.forget(_EVERYONE)

    def forget(self, session: int) -> None:
        self._waits.pop(session, None)

    def _lengthen(self, key: int, now: float, least: float) -> None:
        delay = min(max(2 * self._waits.get(key, (0.0, 0.0))[0], least), self._longest)
        self._waits[key] = delay, now + delay * random.uniform(0.75, 1.25)
