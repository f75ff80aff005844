"""Deliver all that is owed to one destination. `push` runs this until it is done; the daemon, for good."""

import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace

import anyio
import anyio.lowlevel

from ..archive import Archive
from ..archive.chunks import DamagedChunkError
from ..model import clock, locks
from ..model.delivery import Destination
from ..model.settings import Settings
from ..vendors import PLUGINS
from . import plan
from .agenda import Agenda, Family
from .announcement import Announcement
from .backoff import Backoff
from .courier import Courier
from .credentials import token_for
from .deleting import Deleting
from .outbox import Held, Outbox, Policy, Route
from .packing import Packing
from .plan import Request
from .receipts import Receipts
from .redaction import Redactor
from .transport import Reply, Transport

_TICK = 0.5  # Seconds between looks for what other processes have archived.
_TURN = 32  # Requests for one family before another gets its place.
_GRACE = 1.0  # Seconds that requests in flight get to finish, when stopping.
_LONGEST_TIMER = 300.0  # Timers stand still while the machine sleeps, so a long one is set afresh.


@dataclass(slots=True)
class Tally:
    lines: int = 0
    requests: int = 0
    error: str | None = None
    """The latest failure, until every failing stream has recovered."""
    progressed_at: float = 0.0
    redacting: int = 0
    """Batches being made ready. That is our own work, and does not count as the server's silence."""


class Dispatcher:
    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        courier: Courier,
        announcement: Announcement,
        receipts: Receipts,
        deleting: Deleting,
        policy: Policy,
        backoff: Backoff,
    ) -> None:
        self.tally = Tally(progressed_at=time.monotonic())
        self.on_error: Callable[[str | None], None] = lambda error: None
        self._archive = archive
        self._destination = destination
        self._policy = policy
        self._courier = courier
        self._announcement = announcement
        self._receipts = receipts
        self._deleting = deleting
        self._backoff = backoff
        self._stated: int | None = None
        self._agenda = Agenda()
        self._deferred: set[int] = set()
        """Sessions to look at again once no import is catching up."""
        self._waiting: set[int] = set()
        """Sessions that are owed a request, which is backing off."""
        self._published = archive.deliveries.error(destination.id)[0]
        self._catching_up = False
        self._unheard = False
        """A kintail server has not answered whether it still has everything."""
        self._stopping: Callable[[], bool] = lambda: False
        self._woken = anyio.Event()
        with archive.reading():
            self._revision = archive.sessions.revision()
            self._agenda.unrouted.update(dict.fromkeys(archive.deliveries.unsettled(destination.id)))

    @property
    def finished(self) -> bool:
        """All that can be sent now is acknowledged."""
        owed = self._agenda.has_work or self._waiting or self._deferred or self._deleting.is_wanted
        return not (owed or self._announcement.is_wanted)

    def wake(self) -> None:
        self._woken.set()

    async def run(self, stopping: Callable[[], bool], tick: float = _TICK) -> None:
        """Until `stopping`, which is asked before every request, or until the destination is changed or paused."""
        self._stopping = stopping
        async with anyio.create_task_group() as tasks:
            while not self._must_stop():
                self._woken = anyio.Event()
                next_timer = self._agenda.fire_timers()
                if self._announcement.lost and not (self._agenda.serving or self._deleting.is_underway):
                    self._start_over()
                await self._route_changes()
                if self._announcement.is_due:
                    self._announcement.begin()
                    tasks.start_soon(self._learn_vendors)
                if not self._announcement.holds_back and self._deleting.begin():
                    tasks.start_soon(self._delete)
                while not self._announcement.holds_back and (family := self._agenda.take()):
                    tasks.start_soon(self._serve, family)
                self._publish()
                self._note_stated()
                if self._must_stop():
                    break
                with anyio.move_on_after(min(tick, math.inf if next_timer is None else next_timer)):
                    await self._woken.wait()
            self._stopping = lambda: True
            tasks.cancel_scope.deadline = anyio.current_time() + _GRACE
        self._publish()
        self._note_stated()

    def _must_stop(self) -> bool:
        return self._stopping() or self._archive.deliveries.destination() != self._destination

    async def _learn_vendors(self) -> None:
        announcement, destination = self._announcement, self._destination
        if failure := await announcement.ask():
            if failure.status == 401 or failure.unreachable:
                self.tally.error = _explain("config", failure, destination.url)
            elif announcement.is_wanted:
                self.tally.error = f"{destination.url} did not say which vendors it takes: {failure.problem}"
            self._unheard = announcement.native
        else:
            self._unheard = False
            if announcement.vendors != self._archive.deliveries.vendors(destination.id):
                with self._archive.writing():
                    self._archive.deliveries.set_vendors(destination.id, announcement.vendors)
            if announcement.vendors != self._policy.vendors:
                self._policy = replace(self._policy, vendors=announcement.vendors)
                self._agenda.unrouted.update(dict.fromkeys(announcement.waiting))
                announcement.waiting.clear()
        self.wake()

    async def _delete(self) -> None:
        if await self._deleting.run(self._must_stop):
            self.tally.progressed_at = time.monotonic()
        self.wake()

    def _start_over(self) -> None:
        """The server may lack anything. No request is in flight, so none can be recorded on the old terms."""
        deliveries, destination, native = self._archive.deliveries, self._destination.id, self._announcement.native
        with self._archive.writing():
            deliveries.doubt_all(destination)
            self._receipts.renew(native)
        self._announcement.lost, self._stated = False, None
        self._policy = replace(self._policy, native=native)
        self._courier.release_all()
        self._agenda.unrouted.update(dict.fromkeys(deliveries.unsettled(destination)))

    def _note_stated(self) -> None:
        """So that the next process need not work out the facts of every session again."""
        if self._policy.native and self._stated != self._revision and self.finished:
            with self._archive.writing():
                if self._archive.deliveries.destination() == self._destination:
                    self._archive.deliveries.set_stated(self._destination.id, self._revision)
            self._stated = self._revision

    def _notice_changes(self) -> None:
        revision = self._archive.sessions.revision()
        if revision != self._revision:
            for session in self._archive.sessions.changed_since(self._revision):
                self._agenda.changed(session)
            self._revision = revision

    async def _route_changes(self) -> None:
        agenda = self._agenda
        # In this order: once no import is catching up, all that it archived is there to be noticed.
        self._catching_up = locks.anyone_catching_up()
        self._notice_changes()
        if not self._catching_up and self._deferred and not self._archive.sources.rebuilding(PLUGINS):
            agenda.unrouted.update(dict.fromkeys(self._deferred))
            self._deferred.clear()
        while agenda.unrouted:
            with self._archive.reading():
                self._route_some(100)
            await anyio.lowlevel.checkpoint()

    def _route_some(self, most: float) -> None:
        unrouted = self._agenda.unrouted
        while unrouted and (most := most - 1) >= 0:
            session = next(iter(unrouted))
            del unrouted[session]
            outbox = self._outbox()
            if route := self._route(session, outbox):
                live = (outbox.session(session).active_at or 0) > clock.now() - clock.HOUR
                self._agenda.add(session, route.root.delivery.session, live)

    def _outbox(self) -> Outbox:
        return Outbox(self._archive, self._destination, self._policy, self._catching_up)

    def _route(self, session: int, outbox: Outbox) -> Route | None:
        route = Held(catching_up=True) if self._archive.sources.rebuilding(PLUGINS) else outbox.route(session)
        if isinstance(route, Route):
            return route
        self._drop(session)
        self._agenda.when_changed(session, [other for other in outbox.consulted if other != session])
        if route.catching_up:
            self._deferred.add(session)
        if route.unsupported:
            self._announcement.waiting.add(session)
        if route.until:
            self._look_again(session, route.until)
        return None

    async def _serve(self, family: Family) -> None:
        try:
            for _ in range(_TURN):
                if not family.ready or self._announcement.holds_back or self._must_stop():
                    break
                session = next(iter(family.ready))
                with self._archive.reading():
                    outbox = self._outbox()
                    request = self._choose(family, session, outbox)
                if request is None:
                    continue
                try:
                    await self._make(request, outbox, _blamed(request, session), family.root)
                except DamagedChunkError as error:
                    self._backoff.failed(session, family.root, Reply(None))
                    self.tally.requests, self.tally.error = self.tally.requests + 1, str(error)
                if request.action == "lines" and session in family.ready:
                    family.ready[session] = family.ready.pop(session)
                if self._agenda.unrouted or self._archive.sessions.revision() != self._revision:
                    await self._route_changes()
                if self._agenda.is_crowded:
                    break
        finally:
            self._agenda.give_back(family)
            self.wake()

    def _choose(self, family: Family, session: int, outbox: Outbox) -> Request | None:
        """The request to make for the stream now. If there is none, the stream leaves its family's queue."""
        if session == family.root:  # An end must not overtake a child that has just been archived.
            self._notice_changes()
            self._route_some(math.inf)
        route = self._route(session, outbox)
        if route is None:
            return None
        if route.root.delivery.session != family.root:
            self._agenda.add(session, route.root.delivery.session, family.live)
            return None
        root, now = self._courier.informed(route.root), clock.now()
        if route.child:
            request = plan.next_for_child(root, self._courier.informed(route.child), now)
        else:
            request = plan.next_for_root(root, bool(family.children), now)
        wait = self._backoff.remaining(_blamed(request, session), family.root) if request else 0.0
        self._waiting.discard(session)
        if request and wait <= 0:
            return request
        family.ready.pop(session, None)
        if request:
            self._waiting.add(session)
            self._agenda.after(session, wait)
        elif route.child or not family.children:  # A root is looked at again when its last child is done.
            self._rest(session, route.stream, now)
        return None

    def _rest(self, session: int, stream: plan.Stream, now: int) -> None:
        """The stream is up to date."""
        self._backoff.forget(session)
        if not stream.is_open:
            self._drop(session)
        elif stream.closes_at is None and self._catching_up:
            self._deferred.add(session)
        elif stream.closes_at is not None and stream.closes_at > now:
            self._look_again(session, stream.closes_at)

    def _look_again(self, session: int, at: int) -> None:
        self._agenda.after(session, min((at - clock.now()) / 1000, _LONGEST_TIMER))

    def _drop(self, session: int) -> None:
        self._agenda.remove(session)
        self._courier.release(session)
        self._backoff.forget(session)
        self._waiting.discard(session)

    async def _make(self, request: Request, outbox: Outbox, blamed: int, root: int) -> None:
        tally, began = self.tally, time.monotonic()
        tally.redacting += 1
        try:
            call, batch = await self._courier.prepare(request, outbox)
        finally:
            tally.redacting -= 1
            tally.progressed_at = min(tally.progressed_at + time.monotonic() - began, time.monotonic())
        if batch and self._must_stop():  # The user may have paused, or narrowed the scope, meanwhile.
            return
        if batch and self._archive.tombstones.is_erased(request.stream.delivery.session):
            return
        result = await self._courier.send(request, call, batch)
        tally.requests += 1
        tally.lines += result.lines
        self._agenda.unrouted.update(dict.fromkeys(result.reopened))
        if result.failure:
            self._backoff.failed(blamed, root, result.failure)
            tally.error = _explain(request.action, result.failure, self._destination.url)
        elif result.progress:
            tally.progressed_at = time.monotonic()
            self._backoff.progressed(blamed)

    def _publish(self) -> None:
        """Keep the error that `status` shows up to date."""
        if not self._unheard and (self.finished or (self.tally.requests and not self._backoff.failing)):
            self.tally.error = None
        if failure := self._deleting.failure:
            self.tally.error = _explain("delete", failure, self._destination.url)
        error = self.tally.error
        if error != self._published and (
            self.finished or self.tally.requests or self._unheard or self._deleting.failure
        ):
            with self._archive.writing():
                self._archive.deliveries.set_error(self._destination.id, error)
            self._published = error
            self.on_error(error)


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
        with closing(packing):
            yield Dispatcher(archive, destination, courier, announcement, receipts, deleting, policy, backoff)


def _blamed(request: Request, served: int) -> int:
    """Whose backoff the request follows. A child asks about its root on its own time, so a stuck root holds up none."""
    return served if request.action == "probe" else request.stream.delivery.session


def _explain(action: str, reply: Reply, url: str) -> str:
    if reply.status == 401:
        return f"{url} refused the token (HTTP 401); run `kintail connect` again with a valid one"
    if reply.status == 403 and reply.native:
        return f"{url} does not let a write-only token {action}; run `kintail connect` again with a full one"
    if reply.unreachable:
        return f"{url}: {reply.problem}; check the URL and the network"
    if reply.status and 300 <= reply.status < 400:
        return f"{url} answered with a redirect ({reply.problem}), which is never followed; connect to the final URL"
    return f"{url} did not acknowledge a {action!r} request: {reply.problem}"
