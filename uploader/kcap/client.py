"""Make one request for a stream, and record what the server's answer means."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...archive import Archive
from ...model import clock
from ...model.delivery import Delivery, Destination
from ...model.wire import DELETED
from ..group_commit import GroupCommit
from ..http import HttpRequest, Reply, Transport
from ..sizing import BatchSizer
from ..visibility import visibility_of
from . import batches, plan
from .batches import Batch, BatchBuilder
from .handshake import Handshake, Receipts
from .plan import Action, Request, Stream
from .requests import RequestBuilder, sender_id
from .view import SessionView

_TRUSTED_FOR = 30.0  # Seconds for which a server that has answered is trusted not to have restarted or lost anything.
_UNKNOWN_SESSION = (404, 409, 410)


@dataclass(slots=True)
class RemoteState:
    """What this process knows of the server's copy of a stream. A new process knows nothing."""

    confirmed_at: float = -math.inf
    announced_at: float = -math.inf
    restarted: bool = False
    furthest: int = -1
    achieved: set[Action] = field(default_factory=set[Action])


class Result(NamedTuple):
    """What came of one request."""

    failure: Reply | None = None
    progress: bool = False
    """The stream got further than it had been. Repeating a start, or sending lost lines again, does not count."""
    lines: int = 0
    reopened: tuple[int, ...] = ()
    """Other streams of the family that are now owed something."""


class Client:
    """Makes the requests that the plan chooses, and keeps the streams' cursors."""

    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        transport: Transport,
        batch_builder: BatchBuilder,
        handshake: Handshake,
        receipts: Receipts,
    ) -> None:
        self._handshake = handshake
        self._receipts = receipts
        self._archive = archive
        self._destination = destination
        self._transport = transport
        self._batch_builder = batch_builder
        self._remotes: dict[int, RemoteState] = {}
        self._sender = sender_id()
        self._sizer = BatchSizer()
        self._group_commit = GroupCommit(archive)

    def with_remote_state(self, stream: Stream) -> Stream:
        """The stream, with what this process knows of the server added."""
        remote, trusted_since = self._remote(stream.delivery.session), time.monotonic() - _TRUSTED_FOR
        needs_probe = stream.last_number >= 0 and remote.confirmed_at < trusted_since
        return replace(stream, needs_probe=needs_probe, announced=remote.announced_at > trusted_since)

    def release(self, session: int) -> None:
        self._remotes.pop(session, None)

    def release_all(self) -> None:
        self._remotes.clear()

    async def prepare(self, request: Request, view: SessionView) -> tuple[HttpRequest, Batch | None]:
        """The HTTP request to make and, if it sends lines, their batch."""
        stream = request.stream
        builder = RequestBuilder(self._archive, view, stream, self._batch_builder.redactor, self._sender)
        match request.action:
            case "probe":
                return builder.probe(), None
            case "start":
                return builder.start(self._visibility(stream)[0]), None
            case "visibility":
                return builder.visibility(*self._visibility(stream)), None
            case "title":
                return builder.title(stream.title or ""), None
            case "facts":
                return builder.facts(self._visibility(stream)[0]), None
            case "close":
                return builder.close(), None
            case "lines":
                session, sent, streams = stream.delivery.session, stream.delivery.sent, self._archive.streams
                segment = streams.segment_after(session, sent) if stream.is_kintail_server else None
                source = self._archive.sources.get(segment.source) if segment else None
                last = streams.last_in_source(segment, stream.last_number) if segment else stream.last_number
                batch = await self._batch(stream, sent, last)
                return builder.lines(batch, source), batch

    async def send(self, request: Request, call: HttpRequest, batch: Batch | None) -> Result:
        """Make the request, and record the answer."""
        session = request.stream.delivery.session
        if batch:
            self._note_alterations(session, batch)
        if request.action == "facts" and request.stream.delivery.acknowledged_at is None:
            with self._archive.writing():  # No probe has fixed its address, and the reply may be lost.
                self._save(request.stream.delivery)
        shown = self._receipts.header
        reply = await self._transport.send(call._replace(receipts=shown))
        if self._handshake.is_contradicted_by(reply):
            return Result()
        if reply.is_kintail_server and reply.status == DELETED:
            with self._archive.writing():
                self._save(replace(request.stream.delivery, gone=True, closed=True))
            return Result(progress=True)
        if reply.is_over_limit:
            return Result(reply)
        if batch and reply.status == 413 and self._sizer.too_large(session, batch):
            return Result()
        if batch and reply.hung_up and self._sizer.hung_up(session, batch):
            return Result(reopened=self._require_probe(request, reply))
        if not (reply.acknowledged or reply.status in call.tolerated):
            return Result(reply, reopened=self._require_probe(request, reply))
        if request.action == "probe":
            return await self._probed(request.stream, reply, shown)
        return await self._acknowledged(request, batch, reply, shown)

    def _visibility(self, stream: Stream) -> tuple[str, int | None]:
        return visibility_of(self._archive, self._destination, stream.delivery.root)

    async def _batch(self, stream: Stream, after: int, last: int) -> Batch:
        session = stream.delivery.session
        size, line_limit = self._sizer.limits(session)
        excerpt = batches.gather(self._archive, session, after, last, size, one_store=not stream.is_kintail_server)
        return await self._batch_builder.build(session, excerpt, line_limit)

    def _note_alterations(self, session: int, batch: Batch) -> None:
        """Record the cut lines and placeholders before sending, since they may arrive though the reply does not."""
        deliveries, stream = self._archive.deliveries, (self._destination.id, session, batch.numbers[0])
        if batch.altered or deliveries.altered_hashes(*stream):
            with self._archive.writing():
                deliveries.set_altered(*stream, batch.altered)

    async def _acknowledged(self, request: Request, batch: Batch | None, reply: Reply, shown: str | None) -> Result:
        action, stream = request
        delivery = plan.advanced(request, (batch.numbers[-1], batch.last_hash) if batch else None, clock.now())

        def record() -> None:
            self._save(delivery)
            self._receipts.replace(shown, reply.body.get("receipt"))
            if not delivery.is_root and action != "facts" and (root := self._stored(delivery.root)).closed:
                self._save(replace(root, closed=False))

        await self._group_commit.commit(record)
        remote = self._remote(delivery.session)
        if action == "facts":  # Which says nothing of the mark.
            return Result(progress=True)
        remote.confirmed_at = time.monotonic()
        if action == "start":
            remote.announced_at = remote.confirmed_at
        if batch:
            self._sizer.accepted(delivery.session)
        if delivery.sent + delivery.shift > remote.furthest:
            remote.furthest, remote.achieved = delivery.sent + delivery.shift, set()
        progress = action not in remote.achieved and (action != "start" or not stream.is_open)
        remote.achieved.add(action)
        return Result(None, progress, len(batch.numbers) if batch else 0)

    def _require_probe(self, request: Request, reply: Reply) -> tuple[int, ...]:
        """Have the stream probed, since a server that fails may have lost data. Returns the reopened streams."""
        delivery = request.stream.delivery
        remote, root_remote = self._remote(delivery.session), self._remote(delivery.root)
        if request.action == "probe":  # The stream needs a probe already.
            return ()
        remote.confirmed_at = remote.announced_at = root_remote.confirmed_at = -math.inf
        root = self._stored(delivery.root)
        # With no line on the server, the root has no mark to ask about. The status has to do.
        if reply.status in _UNKNOWN_SESSION and root.started and root.sent < 0 and not root_remote.restarted:
            root_remote.restarted = True
            with self._archive.writing():
                return self._restart_family(root)
        return ()

    async def _probed(self, stream: Stream, reply: Reply, shown: str | None) -> Result:
        """Move the stream's cursor to where the server says it is."""
        before = delivery = stream.delivery
        if reply.status != 204:  # Which says nothing of the mark, so our own cursor stands.
            given = None if reply.status == 404 else reply.body.get("last_line_number", "")
            if given is not None and (type(given) is not int or abs(given) > 1 << 53):
                return Result(reply._replace(problem="its answer has no last_line_number; is the URL right?"))
            high_water_mark = None if given is None or given < 0 else given
            if high_water_mark is not None and high_water_mark - before.shift > stream.last_number and stream.reading:
                return Result(reply._replace(problem="it holds lines that are not archived here yet"))
            foreign = await self._differs(stream, high_water_mark, reply.body.get("last_line_sha256"))
            delivery = plan.reconcile(before, stream.last_number, high_water_mark, foreign)
        with self._archive.writing():
            self._save(delivery)  # From here on its address is fixed.
            self._receipts.replace(shown, reply.body.get("receipt"))
            reopened = self._reset_family_after_loss(delivery) if before.started and delivery.sent < before.sent else ()
        self._remote(delivery.session).confirmed_at = time.monotonic()
        return Result(progress=delivery.sent > before.sent, reopened=reopened)

    async def _differs(self, stream: Stream, high_water_mark: int | None, their_hash: object) -> bool:
        """Whether the server's last line is another than ours under that number."""
        delivery = stream.delivery
        number = -1 if high_water_mark is None else high_water_mark - delivery.shift
        if not isinstance(their_hash, str) or not 0 <= number <= stream.last_number:
            return False
        altered = self._archive.deliveries.altered_hashes(self._destination.id, delivery.session, number)
        if their_hash in altered or (number == delivery.sent and their_hash == delivery.sent_hash):
            return False
        batch = await self._batch(stream, number - 1, number)
        return not batch.numbers or their_hash != batch.last_hash

    def _reset_family_after_loss(self, lost: Delivery) -> tuple[int, ...]:
        """Have the rest of the family checked, since the server lacks lines that it once acknowledged."""
        if lost.is_root:
            return self._reset_children(lost.root)
        self._remote(lost.root).confirmed_at = -math.inf
        root = self._stored(lost.root)
        # A root with no lines has no mark to ask about, so a child that is wholly gone speaks for it.
        return self._restart_family(root) if root.sent < 0 and lost.sent < 0 else (lost.root,)

    def _restart_family(self, root: Delivery) -> tuple[int, ...]:
        self._save(plan.unstarted(root))
        return self._reset_children(root.session)

    def _reset_children(self, root: int) -> tuple[int, ...]:
        children = self._archive.deliveries.children(self._destination.id, root)
        for child in children:
            self._save(plan.unstarted(child))
            self._remote(child.session).confirmed_at = -math.inf
        return root, *(child.session for child in children)

    def _remote(self, session: int) -> RemoteState:
        return self._remotes.setdefault(session, RemoteState())

    def _stored(self, root: int) -> Delivery:
        return self._archive.deliveries.get(self._destination.id, root) or Delivery(root, root)

    def _save(self, delivery: Delivery) -> None:
        self._archive.deliveries.save(self._destination.id, delivery)
