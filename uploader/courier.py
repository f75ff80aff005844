"""Make one request for a stream, and record what the server's answer means."""

import time
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import anyio.to_thread

from ..archive import Archive
from ..model import clock
from ..model.delivery import Delivery, Destination
from . import batches, plan
from .batches import LARGEST_BATCH, Batch
from .outbox import Outbox
from .outgoing import LARGEST_LINE
from .plan import Action, Request, Stream
from .redaction import Redactor
from .transport import Reply, Transport
from .wire import Call, Wire

_REMEMBERS_START = 30.0  # Seconds for which a server is trusted not to have restarted.
_SMALLEST_LIMIT = 1024  # A server that refuses less than this has some other trouble, which cutting will not cure.


@dataclass(slots=True)
class Contact:
    """What this process knows of the server's copy of a stream. A new process knows nothing."""

    doubt: Literal["mark", "session"] | None = "session"
    announced_at: float | None = None
    line_limit: int = LARGEST_LINE
    furthest: int = -1
    achieved: set[Action] = field(default_factory=set[Action])


class Result(NamedTuple):
    failure: Reply | None = None
    progress: bool = False
    """The stream got further than it had been. Repeating a start, or sending lost lines again, does not count."""
    lines: int = 0
    reopened: tuple[int, ...] = ()
    """Other streams of the family that are now owed something."""


class Courier:
    def __init__(self, archive: Archive, destination: Destination, transport: Transport, redactor: Redactor) -> None:
        self._archive = archive
        self._destination = destination
        self._transport = transport
        self._redactor = redactor
        self._contacts: dict[int, Contact] = {}
        self._batch_size = LARGEST_BATCH

    def informed(self, stream: Stream) -> Stream:
        """The stream, with what this process knows of the server added."""
        contact = self._contact(stream.delivery.session)
        fresh = contact.announced_at is not None and time.monotonic() - contact.announced_at < _REMEMBERS_START
        return replace(stream, doubt=contact.doubt if stream.last_number >= 0 else None, announced=fresh)

    def release(self, session: int) -> None:
        self._contacts.pop(session, None)

    async def prepare(self, request: Request, outbox: Outbox) -> tuple[Call, Batch | None]:
        stream, visibility = request.stream, self._destination.visibility
        wire = Wire(self._archive, outbox, stream.delivery, self._redactor)
        match request.action:
            case "probe":
                return wire.probe(), None
            case "start":
                return wire.start(visibility), None
            case "visibility":
                return wire.visibility(visibility), None
            case "title":
                return wire.title(stream.title or ""), None
            case "close":
                return wire.close(), None
            case "lines":
                batch = await self._batch(stream.delivery.session, stream.delivery.sent, stream.last_number)
                return wire.lines(batch), batch

    async def send(self, request: Request, call: Call, batch: Batch | None) -> Result:
        reply = await self._transport.send(call)
        action, stream = request
        if reply.status == 413 and batch and self._shrink(stream.delivery.session, batch):
            return Result()
        if not (reply.acknowledged or (call.optional and reply.status == 404)):
            self._raise_doubt(request, reply)
            return Result(reply)
        if action == "probe":
            return await self._probed(stream, reply)
        delivery = _acknowledged(request, batch)
        with self._archive.writing():
            self._save(delivery)
            if not delivery.is_root and (root := self._stored(delivery.root)).closed:
                self._save(replace(root, closed=False))
        contact = self._contact(delivery.session)
        contact.line_limit = LARGEST_LINE
        if action == "start":
            contact.announced_at = time.monotonic()
        if delivery.sent + delivery.shift > contact.furthest:
            contact.furthest, contact.achieved = delivery.sent + delivery.shift, set()
        progress = action not in contact.achieved and (action != "start" or not stream.is_open)
        contact.achieved.add(action)
        return Result(None, progress, len(batch.numbers) if batch else 0)

    async def _batch(self, session: int, after: int, last: int) -> Batch:
        limit = self._contact(session).line_limit
        size = self._batch_size if limit == LARGEST_LINE else 0
        gathered = batches.gather(self._archive, session, after, last, size)
        return await anyio.to_thread.run_sync(batches.redacted, gathered, self._redactor, limit)

    def _shrink(self, session: int, batch: Batch) -> bool:
        """After a 413: fewer lines, and only then a shorter one. False if there is nothing left to try."""
        contact = self._contact(session)
        if len(batch.lines) > 1:
            self._batch_size = min(self._batch_size, batch.size) // 2
        elif batch.size > _SMALLEST_LIMIT:
            contact.line_limit = batch.size * 2 // 3
        else:
            self._batch_size, contact.line_limit = LARGEST_BATCH, LARGEST_LINE
            return False
        return True

    def _raise_doubt(self, request: Request, reply: Reply) -> None:
        delivery = request.stream.delivery
        contact = self._contact(delivery.session)
        if reply.unreachable or reply.status in (400, 404, 409, 410):  # It may have restarted, or lost the session.
            contact.doubt = self._contact(delivery.root).doubt = "session"
            contact.announced_at = None
        elif request.action == "lines":
            contact.doubt = contact.doubt or "mark"

    async def _probed(self, stream: Stream, reply: Reply) -> Result:
        before = delivery = stream.delivery
        if reply.status != 204:  # Which says nothing of the mark, so our own cursor stands.
            answer = reply.body or {}
            mark = None if reply.status == 404 else answer.get("last_line_number", "")
            if mark is not None and (type(mark) is not int or abs(mark) > 1 << 53):
                return Result(reply._replace(problem="its answer has no last_line_number; is the URL right?"))
            mark = None if mark is None or mark < 0 else mark
            if mark is not None and mark - before.shift > stream.last_number and stream.closes_at is None:
                return Result(reply._replace(problem="it holds lines that are not archived here yet"))
            foreign = await self._differs(stream, mark, answer.get("last_line_sha256"))
            delivery = plan.reconcile(before, stream.last_number, mark, foreign)
        with self._archive.writing():
            self._save(delivery)  # From here on its address is fixed.
            reopened = self._spread_loss(delivery) if before.started and delivery.sent < before.sent else ()
        self._contact(delivery.session).doubt = None
        return Result(progress=delivery.sent > before.sent, reopened=reopened)

    async def _differs(self, stream: Stream, mark: int | None, their_hash: object) -> bool:
        delivery = stream.delivery
        number = -1 if mark is None else mark - delivery.shift
        if not isinstance(their_hash, str) or not 0 <= number <= stream.last_number:
            return False
        if number == delivery.sent and delivery.sent_hash:
            return their_hash != delivery.sent_hash
        batch = await self._batch(delivery.session, number - 1, number)
        return not batch.lines or their_hash != batch.last_hash

    def _spread_loss(self, lost: Delivery) -> tuple[int, ...]:
        """The server lacks lines that it once acknowledged, so it may lack the rest of the family too."""
        if not lost.is_root:
            self._contact(lost.root).doubt = "session"
            root = self._stored(lost.root)
            if root.sent >= 0 or lost.sent >= 0:
                return (lost.root,)
            self._save(plan.forgotten(root))  # It has no lines by which to ask.
        siblings = [c for c in self._archive.deliveries.children(self._destination.id, lost.root) if c.sent >= 0]
        for child in siblings:
            self._save(plan.forgotten(child))
            self._contact(child.session).doubt = "session"
        return (lost.root, *(child.session for child in siblings))

    def _contact(self, session: int) -> Contact:
        return self._contacts.setdefault(session, Contact())

    def _stored(self, root: int) -> Delivery:
        return self._archive.deliveries.get(self._destination.id, root) or Delivery(root, root)

    def _save(self, delivery: Delivery) -> None:
        self._archive.deliveries.save(self._destination.id, delivery)


def _acknowledged(request: Request, batch: Batch | None) -> Delivery:
    delivery = replace(request.stream.delivery, acknowledged_at=clock.now())
    if batch:
        return replace(
            delivery,
            sent=batch.numbers[-1],
            sent_hash=batch.last_hash,
            closed=False,
            cut=delivery.cut + batch.count("cut"),
            placeholders=delivery.placeholders + batch.count("placeholder"),
        )
    match request.action:
        case "start":
            return replace(delivery, started=True, closed=False)
        case "visibility":
            return replace(delivery, visibility_set=True)
        case "title":
            return replace(delivery, title=request.stream.title)
        case _:
            return replace(delivery, closed=True)
