"""The connection of a command that tells the server something at once, without a turn at uploading."""

from ...archive import Archive
from ...model.delivery import Destination
from ..credentials import token_for
from ..http import Transport
from .handshake import Announcement
from .requests import AUTH_CONFIG

_TIMEOUT = 10.0  # Seconds.


def transport_to(destination: Destination) -> Transport:
    return Transport(destination.url, token_for(destination.url), _TIMEOUT)


async def ask_server(archive: Archive, destination: Destination, transport: Transport) -> Announcement | str:
    """What the server says of itself, or else the problem. A proxy may answer for a kintail server that is away."""
    reply = await transport.send(AUTH_CONFIG)
    if not (reply.acknowledged or reply.status == 404):
        return reply.problem
    server = Announcement.of(reply)
    if not server.is_kintail_server and archive.destinations.receipts(destination.id):
        return "it no longer answers as a kintail server"
    return server
