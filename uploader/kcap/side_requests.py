"""Requests that go beside the streams: deletions, shares and unshares. What is owed outlasts any outage."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ...archive import Archive
from ...model.delivery import Destination
from ..backoff import longer_pause
from ..http import HttpRequest, Reply, Transport
from ..visibility import owed_choices
from . import requests
from .deletions import deletion_requests
from .handshake import Handshake, Receipts


class Failure(NamedTuple):
    action: str
    reply: Reply


class _Owed(NamedTuple):
    action: str
    request: HttpRequest | None
    """None if the server has no way to do it, as the command has said."""
    record: Callable[[], None]


class SideRequests:
    """Sends what a kintail server is owed beside the streams, and backs off while that fails."""

    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        transport: Transport,
        handshake: Handshake,
        receipts: Receipts,
        longest_wait: float,
    ) -> None:
        self.failure: Failure | None = None
        self.is_underway = False
        self._archive = archive
        self._destination = destination
        self._transport = transport
        self._handshake = handshake
        self._receipts = receipts
        self._longest_wait = longest_wait
        self._pause = 0.0
        self._not_before = -math.inf

    @property
    def is_wanted(self) -> bool:
        return self._handshake.is_kintail_server and any(self._owed())

    def begin(self) -> bool:
        """Whether to call `run` now."""
        due = not self.is_underway and time.monotonic() >= self._not_before and self.is_wanted
        self.is_underway |= due
        return due

    async def run(self, stopping: Callable[[], bool]) -> bool:
        """Send each request once. Returns whether any was acknowledged."""
        progressed, self.failure = False, None
        for action, request, record in self._owed():
            if stopping():
                break
            shown, receipt = self._receipts.header, None
            if request:
                reply = await self._transport.send(request._replace(receipts=shown))
                if self._handshake.is_contradicted_by(reply):
                    break
                if not (reply.acknowledged or (reply.is_kintail_server and reply.status in request.tolerated)):
                    self.failure = Failure(action, reply)
                    if reply.status == 409:  # Which is about these sessions alone.
                        continue
                    break
                receipt = reply.body.get("receipt")
            with self._archive.writing():
                record()
                self._receipts.replace(shown, receipt)
            progressed = True
        self._pause = longer_pause(self._pause, self._longest_wait) if self.failure else 0.0
        asked = self.failure and self.failure.reply.retry_after
        self._not_before, self.is_underway = time.monotonic() + max(self._pause, asked or 0.0), False
        return progressed

    def _owed(self) -> Iterator[_Owed]:
        archive, destination = self._archive, self._destination.id
        for root, choice in owed_choices(archive, self._destination, or_unreceipted=True):
            request = requests.choice(archive, root, choice.visibility, choice.at)
            if choice.shared_with:  # A write-only token cannot repeat a share, and the family then stays private.
                request = request._replace(tolerated=(*request.tolerated, 403))
            record = partial(archive.sharing.set_acknowledged, destination, root, choice.at, receipted=True)
            yield _Owed("visibility", request, record)
        owed = archive.deliveries.owed_deletions(destination, or_unreceipted=True)
        for request, sessions in deletion_requests(archive, owed, self._handshake.server):
            yield _Owed(
                "delete", request, partial(archive.deliveries.set_deleted, destination, sessions, receipted=True)
            )
