"""Refuse a user's request that is over their quota or rate. docs/server.md states the limits."""

import math
import time
from collections import Counter
from collections.abc import Generator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Literal

from ..archive.serving.users import Account
from .refusal import RefusalError

Kind = Literal["upload", "read", "change", "page"]
"""Each has its own allowance, so that a backlog of uploads never holds up a deletion or an unshare."""

_MOST_WAITING = 256  # A kintail client has at most 34 requests underway.
_WAIT_FOR_ROOM = 5  # Seconds.


def refuse_if_full(account: Account) -> None:
    if account.is_full:
        message = "the user's quota is used up; delete sessions, or have it raised"
        figures = {"quota_bytes": account.limits.quota, "stored_bytes": account.stored}
        raise RefusalError(HTTPStatus.INSUFFICIENT_STORAGE, message, retry_after=_WAIT_FOR_ROOM, details=figures)


class Limiter:
    """A token bucket for each user and kind of request, in this process. It holds one minute's requests."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, Kind], tuple[float, float]] = {}
        """What is left in each, and as of when."""
        self._waiting = Counter[tuple[str, Kind]]()

    @contextmanager
    def admitting(self, account: Account, kind: Kind) -> Generator[None]:
        """The block answers the request. A refusal comes before its body is read."""
        key: tuple[str, Kind] = account.user, kind
        rate, now = account.limits.rate, time.monotonic()
        if kind == "upload":
            refuse_if_full(account)
        if self._waiting[key] >= _MOST_WAITING:
            raise RefusalError(
                HTTPStatus.TOO_MANY_REQUESTS, "too many of the user's requests are waiting", retry_after=1
            )
        left, then = self._buckets.get(key, (rate, now))
        if (left := min(left + (now - then) * rate / 60, rate)) < 1:
            wait, figures = math.ceil((1 - left) * 60 / rate), {"requests_per_minute": rate}
            raise RefusalError(
                HTTPStatus.TOO_MANY_REQUESTS, "the user's rate is exceeded", retry_after=wait, details=figures
            )
        self._buckets[key] = left - 1, now
        self._waiting[key] += 1
        try:
            yield
        finally:
            self._waiting[key] -= 1
