"""Delete forgotten sessions on a kintail server. What is owed is in the archive, so it outlasts any outage."""

from collections.abc import Iterator
from typing import NamedTuple

import anyio

from ...archive import Archive
from ...model.delivery import Destination
from ..http import HttpRequest
from . import requests
from .direct import ask_server, transport_to
from .handshake import Announcement

_MOST_HASHES = 1000  # In one request.


class Outcome(NamedTuple):
    """What came of deleting at once."""

    problem: str | None = None
    will_retry: bool = True


def delete_now(archive: Archive, destination: Destination) -> Outcome:
    """Send the deletions that are owed. It needs no turn at uploading: the uploader repeats them, for a receipt."""
    return anyio.run(_send, archive, destination)


async def _send(archive: Archive, destination: Destination) -> Outcome:
    async with transport_to(destination) as transport:
        if isinstance(server := await ask_server(archive, destination, transport), str):
            return Outcome(server)
        if not server.is_kintail_server:
            with archive.writing():  # From here on, no deletion is owed to it.
                archive.destinations.set_vendors(destination.id, server.vendors)
            return Outcome("only a kintail server can be told to delete", will_retry=False)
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
