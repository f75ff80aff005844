"""A service that cannot start waits for the obstacle to go. Nobody is there to start it again."""

import time
from collections.abc import Callable
from typing import TypeVar

from ..model.errors import KintailError
from ..model.system.log import log
from .sd_notify import notifier

T = TypeVar("T")

_POLL = 2.0  # Seconds between attempts.
# After this the manager starts a new process: the cure may be an upgrade, which this one would never see.
_LONGEST_WAIT = 300.0


def start_when_possible(start: Callable[[], T]) -> T:
    deadline, logged = time.monotonic() + _LONGEST_WAIT, None
    while True:
        try:
            return start()
        except (KintailError, OSError) as error:
            if time.monotonic() >= deadline:
                raise
            reason = str(error)
        if reason != logged:
            log.warning("cannot start yet; waiting", reason=reason)
            logged = reason
        notifier.standing_by(reason)
        time.sleep(_POLL)
