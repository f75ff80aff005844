"""Delete forgotten sessions on a kintail server. What is owed is in the archive, so it outlasts any outage."""

from collections.abc import Iterator
from typing import NamedTuple

import anyio

from ...archive import Archive
from ...model.delivery import Destination
from ..credentials import token_for
from ..http import Transport
from . import requests
from .handshake import Announcement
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
        outcome, owed = Outcome(), archive.deliveries.owed_deletions(destination.id)
        for request, sessions in deletion_requests(archive, owed, server):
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


def deletion_requests(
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
