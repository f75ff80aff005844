"""Deliver all that is owed to one destination. `push` runs this until it is done; the daemon, for good."""

import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from http import HTTPStatus

import anyio

from ..archive import Archive
from ..archive.raw.chunks import DamagedChunkError
from ..model.delivery import Destination
from ..model.settings import Settings
from ..model.system import locks
from ..model.system.workers import Workers
from ..redaction.redactor import Redactor
from .backoff import Backoff, blamed_for
from .credentials import token_for
from .http import Reply, Transport
from .kcap.batches import BatchBuilder
from .kcap.client import Client
from .kcap.handshake import Handshake, Receipts
from .kcap.plan import Request
from .kcap.side_requests import SideRequests
from .kcap.streams import Policy
from .kcap.view import SessionView
from .queue import Family
from .router import Router

_TICK = 0.5  # Seconds between looks for what other processes have archived.
_TURN = 32  # Requests for one family before another gets its place.
_GRACE = 1.0  # Seconds that requests in flight get to finish, when stopping.


@dataclass(slots=True)
class Progress:
    """What a scheduler has achieved so far."""

    lines: int = 0
    requests: int = 0
    error: str | None = None
    """The latest failure, until every failing stream has recovered."""
    progressed_at: float = 0.0
    redacting: int = 0
    """Batches being made ready. That is our own work, and does not count as the server's silence."""


class Scheduler:
    """Runs the handshake, the side requests and each family's requests side by side."""

    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        client: Client,
        handshake: Handshake,
        receipts: Receipts,
        side_requests: SideRequests,
        router: Router,
        backoff: Backoff,
    ) -> None:
        self.progress = Progress(progressed_at=time.monotonic())
        self.on_error: Callable[[str | None], None] = lambda error: None
        self._archive = archive
        self._destination = destination
        self._client = client
        self._handshake = handshake
        self._receipts = receipts
        self._side_requests = side_requests
        self._router = router
        self._queue = router.queue
        self._backoff = backoff
        self._described_revision: int | None = None
        self._saved_vendors: frozenset[str] | None = None
        self._saved_error = archive.destinations.error(destination.id)[0]
        self._handshake_failing = False
        """A kintail server has not answered whether it still has everything."""
        self._stopping: Callable[[], bool] = lambda: False
        self._woken = anyio.Event()

    @property
    def finished(self) -> bool:
        """Whether all that can be sent now is acknowledged."""
        return not (self._router.has_work or self._side_requests.is_wanted or self._handshake.is_wanted)

    @property
    def is_stalled(self) -> bool:
        """Whether some sessions wait for a rebuild that no process is carrying on."""
        return self._router.is_stalled

    def wake(self) -> None:
        self._woken.set()

    async def run(self, stopping: Callable[[], bool], tick: float = _TICK) -> None:
        """Upload until `stopping`, which is asked before every request, or until the destination changes."""
        self._stopping = stopping
        async with anyio.create_task_group() as tasks:
            while not self._must_stop():
                self._woken = anyio.Event()
                next_timer = self._queue.fire_timers()
                if self._handshake.lost and not (self._queue.serving or self._side_requests.is_underway):
                    self._start_over()
                await self._router.route_changes()
                if self._handshake.is_due:
                    self._handshake.begin()
                    tasks.start_soon(self._shake_hands)
                if not self._handshake.blocks_requests and self._side_requests.begin():
                    tasks.start_soon(self._send_side_requests)
                while not self._handshake.blocks_requests and (family := self._queue.take()):
                    tasks.start_soon(self._serve, family)
                self._save_error()
                self._save_described_revision()
                if self._stopping():
                    break
                with anyio.move_on_after(min(tick, math.inf if next_timer is None else next_timer)):
                    await self._woken.wait()
            self._stopping = lambda: True
            tasks.cancel_scope.deadline = anyio.current_time() + _GRACE
        self._save_error()
        self._save_described_revision()

    def _must_stop(self) -> bool:
        return self._stopping() or self._archive.destinations.connected() != self._destination

    async def _shake_hands(self) -> None:
        handshake, destination = self._handshake, self._destination
        if failure := await handshake.ask():
            if failure.fails_every_request:
                self.progress.error = _explain("config", failure, destination.url)
            elif handshake.is_wanted:
                self.progress.error = _explain_handshake(failure, destination.url)
            self._handshake_failing = handshake.is_kintail_server
        else:
            self._handshake_failing = False
            vendors = handshake.server.vendors
            if vendors != self._saved_vendors:
                with self._archive.writing():
                    self._archive.destinations.set_vendors(destination.id, vendors)
                self._saved_vendors = vendors
            if vendors != self._router.policy.vendors:
                self._router.policy = replace(self._router.policy, vendors=vendors)
                self._queue.reroute(handshake.waiting)
                handshake.waiting.clear()
        self.wake()

    async def _send_side_requests(self) -> None:
        if await self._side_requests.run(self._must_stop):
            self.progress.progressed_at = time.monotonic()
        self.wake()

    def _start_over(self) -> None:
        """Check every stream again, since the server may lack anything. Call it with no request in flight."""
        deliveries, destination = self._archive.deliveries, self._destination.id
        is_kintail_server = self._handshake.is_kintail_server
        with self._archive.writing():
            deliveries.reset_all(destination)
            self._receipts.renew(is_kintail_server)
        self._handshake.lost, self._described_revision = False, None
        self._router.policy = replace(self._router.policy, is_kintail_server=is_kintail_server)
        self._client.release_all()
        self._queue.reroute(deliveries.unsettled(destination))

    def _save_described_revision(self) -> None:
        """Record how far the server's metadata is current, to spare the next process working it all out."""
        has_moved = self._router.policy.is_kintail_server and self._described_revision != self._router.revision
        if has_moved and self.finished and not self.is_stalled:
            with self._archive.writing():
                if self._archive.destinations.connected() == self._destination:
                    self._archive.destinations.set_stated(self._destination.id, self._router.revision)
            self._described_revision = self._router.revision

    async def _serve(self, family: Family) -> None:
        """Make the family's next requests, for one turn."""
        try:
            for _ in range(_TURN):
                if not family.ready or self._handshake.blocks_requests or self._must_stop():
                    break
                session = next(iter(family.ready))
                with self._archive.reading():
                    reader = self._router.reader()
                    request = self._router.choose(family, session, reader)
                if request is None:
                    continue
                try:
                    await self._send(request, reader.view, blamed_for(request, session), family.root)
                except DamagedChunkError as error:
                    self._backoff.failed(session, family.root, Reply(None))
                    self.progress.requests, self.progress.error = self.progress.requests + 1, str(error)
                if request.action == "lines" and session in family.ready:
                    family.ready[session] = family.ready.pop(session)
                if self._router.is_behind:
                    await self._router.route_changes()
                if self._queue.is_crowded:
                    break
        finally:
            self._queue.give_back(family)
            self.wake()

    async def _send(self, request: Request, view: SessionView, blamed: int, root: int) -> None:
        progress, began = self.progress, time.monotonic()
        progress.redacting += 1
        try:
            call, batch = await self._client.prepare(request, view)
        finally:
            progress.redacting -= 1
            progress.progressed_at = min(progress.progressed_at + time.monotonic() - began, time.monotonic())
        if batch and self._must_stop():  # The user may have paused, or narrowed the scope, meanwhile.
            return
        if batch and self._archive.tombstones.is_erased(request.stream.delivery.session):
            return
        result = await self._client.send(request, call, batch)
        progress.requests += 1
        progress.lines += result.lines
        self._queue.reroute(result.reopened)
        if result.failure:
            self._backoff.failed(blamed, root, result.failure)
            progress.error = _explain(request.action, result.failure, self._destination.url)
        elif result.progress:
            progress.progressed_at = time.monotonic()
            self._backoff.progressed(blamed)

    def _save_error(self) -> None:
        """Keep the error that `status` shows up to date."""
        if not self._handshake_failing and (self.finished or (self.progress.requests and not self._backoff.failing)):
            self.progress.error = None
        if failure := self._side_requests.failure:
            self.progress.error = _explain(failure.action, failure.reply, self._destination.url)
        error = self.progress.error
        if error != self._saved_error and (
            self.finished or self.progress.requests or self._handshake_failing or self._side_requests.failure
        ):
            with self._archive.writing():
                self._archive.destinations.set_error(self._destination.id, error)
            self._saved_error = error
            self.on_error(error)


@asynccontextmanager
async def open_scheduler(
    archive: Archive,
    destination: Destination,
    settings: Settings,
    longest_wait: float,
    request_timeout: float,
    close_all: bool = False,
    workers: Workers | None = None,
) -> AsyncGenerator[Scheduler]:
    """A scheduler for the destination, with all its parts. The caller holds the upload lock."""
    async with Transport(destination.url, token_for(destination.url), request_timeout) as transport:
        batch_builder = BatchBuilder(Redactor(settings.redact), workers)
        receipts = Receipts(archive, destination.id)
        handshake = Handshake(transport, receipts, longest_wait)
        client = Client(archive, destination, transport, batch_builder, handshake, receipts)
        side_requests = SideRequests(archive, destination, transport, handshake, receipts, longest_wait)
        policy = Policy(settings.close_after, close_all, is_kintail_server=handshake.is_kintail_server)
        backoff = Backoff(longest_wait)
        with closing(locks.Probe(locks.CATCH_UP)) as imports:
            router = Router(archive, destination, client, handshake, policy, settings, backoff, imports)
            yield Scheduler(archive, destination, client, handshake, receipts, side_requests, router, backoff)


def _explain(action: str, reply: Reply, url: str) -> str:
    """A failed request in the user's words: its cause, and what to do."""
    if reply.status == 401:
        return f"{url} refused the token (HTTP 401); run `kintail connect` again with a valid one"
    if reply.status == 403 and reply.is_kintail_server:
        return f"{url} does not let a write-only token {action}; run `kintail connect` again with a full one"
    if reply.is_over_limit:
        return _explain_limit(reply, url)
    if reply.unreachable:
        return f"{url}: {reply.problem}; check the URL and the network"
    if reply.status and 300 <= reply.status < 400:
        return f"{url} answered with a redirect ({reply.problem}), which is never followed; connect to the final URL"
    return f"{url} did not acknowledge a {action!r} request: {reply.problem}"


def _explain_limit(reply: Reply, url: str) -> str:
    figures = {key: value for key, value in reply.body.items() if type(value) is int}
    if reply.status == HTTPStatus.INSUFFICIENT_STORAGE:
        quota = f" of {figures['quota_bytes']:,} bytes" if "quota_bytes" in figures else ""
        return (
            f"your quota{quota} on {url} is used up, and the rest waits here; ask the server's administrator to raise "
            "it, or `kintail forget` sessions that you do not need"
        )
    rate = f" to {figures['requests_per_minute']:,} requests a minute" if "requests_per_minute" in figures else ""
    return f"{url} limits your rate{rate}, so uploads are slower; nothing is lost, and its administrator can raise it"


def _explain_handshake(reply: Reply, url: str) -> str:
    return f"{url} did not say which vendors it takes: {reply.problem}"
