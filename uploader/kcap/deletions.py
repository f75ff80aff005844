"""Delete forgotten sessions on a kintail server. What is owed is in the archive, so it outlasts any outage."""

import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import anyio

from ...archive import Archive
from ...model.delivery import Destination
from ..backoff import longer_pause
from ..credentials import token_for
from ..http import Reply, Transport
from . import requests
from .handshake import Announcement, Handshake, Receipts
from .requests import HttpRequest

_TIMEOUT = 10.0  # Seconds.
_MOST_HASHES = 1000  # In one request.


class Outcome(NamedTuple):
    """What came of deleting at once."""

    problem: str | None = None
    will_retry: bool = True


def delete_now(archive: Archive, destination: Destination) -> Outcome:
    """Send the deletions that are owed. It needs no turn at uploading: the uploader repeats them, for a receipt."""

    async def send(transport: Transport) -> Outcome:
        reply = await transport.send(requests.AUTH_CONFIG)
        if not (reply.acknowledged or reply.status == 404):
            return Outcome(reply.problem)
        server = Announcement.of(reply)
        if not server.is_kintail_server:
            return _not_kintail(archive, destination.id, server)
        outcome = Outcome()
        for request, sessions in _requests(archive, archive.deliveries.owed_deletions(destination.id), server):
            if request is None:
                return Outcome("its kintail is too old to find a copy that this archive did not send", will_retry=False)
            if (reply := await transport.send(request)).acknowledged:
                with archive.writing():
                    archive.deliveries.set_deleted(destination.id, sessions, receipted=False)
            elif reply.status == 409:
                outcome = Outcome("it is stored there inside its parent's transcript")
            else:
                return Outcome("the token is write-only" if reply.status == 403 else reply.problem)
        return outcome

    async def connect_and_send() -> Outcome:
        async with Transport(destination.url, token_for(destination.url), _TIMEOUT) as transport:
            return await send(transport)

    return anyio.run(connect_and_send)


def _not_kintail(archive: Archive, destination: int, server: Announcement) -> Outcome:
    if archive.destinations.receipts(destination):
        return Outcome("it no longer answers as a kintail server")
    with archive.writing():
        archive.destinations.set_vendors(destination, server.vendors)  # From here on, no deletion is owed to it.
    return Outcome("only a kintail server can be told to delete", will_retry=False)


class Deletions:
    """Sends the deletions that are owed, and backs off while they fail."""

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
        return self._handshake.is_kintail_server and bool(self._owed())

    def begin(self) -> bool:
        """Whether to call `run` now."""
        due = not self.is_underway and time.monotonic() >= self._not_before and self.is_wanted
        self.is_underway |= due
        return due

    async def run(self, stopping: Callable[[], bool]) -> bool:
        """Send each deletion once. Returns whether any was acknowledged."""
        progressed, self.failure = False, None
        for request, sessions in _requests(self._archive, self._owed(), self._handshake.server):
            if stopping():
                break
            shown, receipt = self._receipts.header, None
            if request:  # Otherwise nothing can be done, as `forget` has said.
                reply = await self._transport.send(request._replace(receipts=shown))
                if self._handshake.is_contradicted_by(reply):
                    break
                if not reply.acknowledged:
                    self.failure = reply
                    if reply.status == 409:  # Which is about these sessions alone.
                        continue
                    break
                receipt = (reply.body or {}).get("receipt")
            with self._archive.writing():
                self._archive.deliveries.set_deleted(self._destination, sessions, receipted=True)
                self._receipts.replace(shown, receipt)
            progressed = True
        self._pause = longer_pause(self._pause, self._longest_wait) if self.failure else 0.0
        self._not_before, self.is_underway = time.monotonic() + self._pause, False
        return progressed

    def _owed(self) -> list[tuple[int, int | None]]:
        return self._archive.deliveries.owed_deletions(self._destination, or_unreceipted=True)


def _requests(
    archive: Archive, owed: list[tuple[int, int | None]], server: Announcement
) -> Iterator[tuple[HttpRequest | None, list[int]]]:
    """Each request with the sessions that it deletes. It is None if the server has no way to delete them."""
    for session, root in owed:
        if root is not None:
            yield requests.deletion(archive, session, root), [session]
    unsent = [session for session, root in owed if root is None]
    for start in range(0, len(unsent), _MOST_HASHES):
        sessions = unsent[start : start + _MOST_HASHES]
        yield requests.deletion_by_hash(archive, sessions) if server.deletes_by_hash else None, sessions
