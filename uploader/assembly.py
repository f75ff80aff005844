"""Build a dispatcher and its parts for one destination."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing

from ..archive import Archive
from ..model import locks
from ..model.delivery import Destination
from ..model.settings import Settings
from ..redaction.redactor import Redactor
from .backoff import Backoff
from .credentials import token_for
from .http import Transport
from .kcap.client import Courier
from .kcap.deletions import Deleting
from .kcap.handshake import Announcement
from .kcap.streams import Policy
from .packing import Packing
from .receipts import Receipts
from .routing import Router
from .scheduler import Dispatcher


@asynccontextmanager
async def dispatching(
    archive: Archive,
    destination: Destination,
    settings: Settings,
    longest_wait: float,
    patience: float,
    close_all: bool = False,
    helped: bool = False,
) -> AsyncGenerator[Dispatcher]:
    """The caller holds the upload lock."""
    async with Transport(destination.url, token_for(destination.url), patience) as transport:
        packing = Packing(Redactor(settings.redact), helped=helped)
        receipts = Receipts(archive, destination.id)
        announcement = Announcement(transport, receipts, longest_wait)
        courier = Courier(archive, destination, transport, packing, announcement, receipts)
        deleting = Deleting(archive, destination.id, transport, announcement, receipts, longest_wait)
        policy = Policy(settings.close_after, close_all, native=announcement.native)
        backoff = Backoff(longest_wait)
        with closing(packing), closing(locks.Probe(locks.CATCH_UP)) as imports:
            router = Router(archive, destination, courier, announcement, policy, backoff, imports)
            yield Dispatcher(archive, destination, courier, announcement, receipts, deleting, router, backoff)
