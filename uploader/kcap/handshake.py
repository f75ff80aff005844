"""What the server is and takes, and whether it has lost anything. Each process asks, since servers get replaced."""

import math
import re
import secrets
import time
from typing import NamedTuple

from ...archive import Archive
from ...model import wire
from ...vendors.fields import table
from ..backoff import longer_pause
from ..http import Reply, Transport
from .requests import AUTH_CONFIG, RECEIPTS

_RECEIPT = re.compile(wire.RECEIPT_PATTERN)
_VALID = 600.0  # Seconds.
_VALID_FOR_KINTAIL = 60.0  # How soon an idle daemon finds that the server has lost something.
_CONTRADICTED = 2.0  # A proxy that answers some paths itself must not make us spin.


class Receipts:
    """The receipts that prove a kintail server still has all that it acknowledged.

    Every request shows them. An acknowledgement vouches for those that its request showed, and takes their place. So a
    receipt from before a restore is never dropped, however requests overlap and whichever replies are lost.
    """

    def __init__(self, archive: Archive, destination: int) -> None:
        self._archive = archive
        self._destination = destination
        self.header = archive.destinations.receipts(destination)
        """This client's id and its receipts. None unless the server is known to be kintail's."""

    def renew(self, is_kintail_server: bool) -> None:
        """Start again with no receipts. Call it in the transaction that resets every stream."""
        self._save(secrets.token_hex(16) if is_kintail_server else None)

    def replace(self, shown: str | None, receipt: object) -> None:
        """Keep a new receipt in place of those shown. Call it in the transaction that records the acknowledgement."""
        if self.header and shown and isinstance(receipt, str) and _RECEIPT.fullmatch(receipt):
            client, *held = self.header.split()
            self._save(" ".join([client, *(set(held) - set(shown.split()) | {receipt})]))

    def _save(self, header: str | None) -> None:
        self._archive.destinations.set_receipts(self._destination, header)
        self.header = header


class Announcement(NamedTuple):
    """What a server says of itself at `/auth/config`."""

    is_kintail_server: bool = False
    vendors: frozenset[str] = frozenset()
    """The vendors that it takes, beyond those of the common wire."""
    takes_zstd: bool = False
    deletes_by_hash: bool = False

    @classmethod
    def of(cls, reply: Reply) -> "Announcement":
        said = table(reply.body.get("kintail")) if reply.acknowledged else {}
        is_kintail_server = reply.is_kintail_server and said.get("wire") == wire.VERSION
        takes_zstd = is_kintail_server and "zstd" in _strings(said.get("encodings"))
        return cls(is_kintail_server, _strings(said.get("vendors")), takes_zstd, said.get("deletes_by_hash") is True)


class Handshake:
    """Asks the server what it is, at the start and then from time to time."""

    def __init__(self, transport: Transport, receipts: Receipts, longest_wait: float) -> None:
        self.server = Announcement()
        """The latest answer."""
        self.is_kintail_server: bool = receipts.header is not None
        self.lost: bool = False
        """The server lacks something that it acknowledged, or is of another kind than before."""
        self.waiting: set[int] = set()
        """The sessions that are held back until the server says that it takes their vendor."""
        self._transport = transport
        self._receipts = receipts
        self._longest_wait = longest_wait
        self._answered_at = self._asked_at = -math.inf
        self._tried = False
        self._pause = 0.0

    @property
    def blocks_requests(self) -> bool:
        """Whether other requests must wait. A server that is not kintail's need not answer, so one try is enough."""
        return self.lost or not self._tried or (self.is_kintail_server and self._answered_at == -math.inf)

    @property
    def is_wanted(self) -> bool:
        """Whether uploading is incomplete without a fresh answer."""
        return self.blocks_requests or (bool(self.waiting or self.server.vendors) and self._is_stale)

    @property
    def is_due(self) -> bool:
        return self._is_stale and time.monotonic() > self._asked_at + self._pause

    @property
    def _is_stale(self) -> bool:
        return time.monotonic() > self._answered_at + (_VALID_FOR_KINTAIL if self.is_kintail_server else _VALID)

    def begin(self) -> None:
        self._asked_at = math.inf

    def is_contradicted_by(self, reply: Reply) -> bool:
        """Whether the reply shows that the server has changed or lost data. Such a reply counts for nothing."""
        if reply.is_kintail_server and reply.status == wire.LOST:
            self.lost = True
        elif reply.is_kintail_server != self.is_kintail_server and (reply.is_kintail_server or reply.acknowledged):
            self._answered_at, self.is_kintail_server, self.lost = -math.inf, reply.is_kintail_server, True
            self._pause = _CONTRADICTED
        else:
            return False
        return True

    async def ask(self) -> Reply | None:
        """Ask the server. Returns the failure, if it gave no answer either way."""
        reply = await self._transport.send(AUTH_CONFIG)
        # A proxy may answer for a kintail server that is away, which is no reason to forget what it is.
        unsure = self.is_kintail_server and not reply.acknowledged and reply.status != 404
        failed = unsure or reply.status is None or reply.status >= 500 or reply.status in (408, 429)
        if not failed:
            server = self.server = Announcement.of(reply)
            self.lost |= server.is_kintail_server != self.is_kintail_server
            self.is_kintail_server, self._transport.compressing = server.is_kintail_server, server.takes_zstd
            if server.is_kintail_server and not self.lost:
                reply = await self._transport.send(RECEIPTS._replace(receipts=self._receipts.header))
                failed = not (self.is_contradicted_by(reply) or reply.acknowledged)
        self._asked_at, self._tried = time.monotonic(), True
        if failed:
            self._pause = longer_pause(self._pause, self._longest_wait)
            return reply
        self._answered_at, self._pause = self._asked_at, 0.0
        return None


def _strings(named: object) -> frozenset[str]:
    return frozenset(map(str, named if type(named) is list else ()))  # pyright: ignore[reportUnknownArgumentType]
