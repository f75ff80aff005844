"""Delete forgotten sessions on a kintail server. What is owed is in the archive, so it outlasts any outage."""

import math
import time
from collections.abc import Callable

import anyio

from ...archive import Archive
from ...model.delivery import Destination
from ..backoff import longer_pause
from ..credentials import token_for
from ..http import Reply, Transport
from . import requests
from .handshake import Handshake, Receipts

_TIMEOUT = 10.0  # Seconds.


def delete_now(archive: Archive, destination: Destination) -> str | None:
    """Returns the problem, if any. It records nothing, so it needs no turn: the uploader repeats it, for a receipt."""

    async def send() -> str | None:
        async with Transport(destination.url, token_for(destination.url), _TIMEOUT) as transport:
            if not (reply := await transport.send(requests.AUTH_CONFIG)).is_kintail_server:
                return "it no longer answers as a kintail server" if reply.acknowledged else reply.problem
            for session, root in archive.deliveries.owed_deletions(destination.id):
                if not (reply := await transport.send(requests.deletion(archive, session, root))).acknowledged:
                    return "the token is write-only" if reply.status == 403 else reply.problem
        return None

    return anyio.run(send)


class Deletions:
    def __init__(
        self,
        archive: Archive,
        destination: int,
        transport: Transport,
        handshake: Handshake,
        receipts: Receipts,
        longest_wait: float,
    ) -> None:
        self.failure: Reply | None = None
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
        return self._handshake.is_kintail_server and bool(self._archive.deliveries.owed_deletions(self._destination))

    def begin(self) -> bool:
        """Whether to call `run` now."""
        due = not self.is_underway and time.monotonic() >= self._not_before and self.is_wanted
        self.is_underway |= due
        return due

    async def run(self, stopping: Callable[[], bool]) -> bool:
        """Returns whether any deletion was acknowledged."""
        progressed, self.failure = False, None
        for session, root in self._archive.deliveries.owed_deletions(self._destination):
            if stopping():
                break
            shown = self._receipts.header
            reply = await self._transport.send(requests.deletion(self._archive, session, root)._replace(receipts=shown))
            if self._handshake.is_contradicted_by(reply):
                break
            if not reply.acknowledged:
                self.failure = reply
                if reply.status == 409:  # Which is about this session alone.
                    continue
                break
            with self._archive.writing():
                self._archive.deliveries.set_deleted(self._destination, session)
                self._receipts.replace(shown, (reply.body or {}).get("receipt"))
            progressed = True
        self._pause = longer_pause(self._pause, self._longest_wait) if self.failure else 0.0
        self._not_before, self.is_underway = time.monotonic() + self._pause, False
        return progressed
