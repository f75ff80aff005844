"""Notice the sessions that change, and choose the next request for each."""

import math

import anyio.lowlevel

from ..archive import Archive
from ..model import clock
from ..model.delivery import Destination
from ..model.session import Session
from ..model.settings import Settings
from ..model.system import locks
from ..vendors import PLUGINS
from .backoff import Backoff, blamed_for
from .kcap import plan
from .kcap.client import Client
from .kcap.handshake import Handshake
from .kcap.plan import Request
from .kcap.streams import Held, Policy, Route, StreamReader
from .queue import Family, WorkQueue
from .rebuilds import live_route

_LONGEST_TIMER = 300.0  # Timers stand still while the machine sleeps, so a long one is set afresh.


class Router:
    """Puts each session that changes into its family in the queue, and decides when to look at it again."""

    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        client: Client,
        handshake: Handshake,
        policy: Policy,
        settings: Settings,
        backoff: Backoff,
        imports: locks.Probe,
    ) -> None:
        self.queue = WorkQueue()
        self.policy = policy
        self._archive = archive
        self._destination = destination
        self._client = client
        self._handshake = handshake
        self._settings = settings
        self._backoff = backoff
        self._imports = imports
        self._deferred: set[int] = set()
        """Sessions to look at again once no import is catching up, and no vendor is being rebuilt."""
        self._waiting: set[int] = set()
        """Sessions that are owed a request, which is backing off."""
        self._catching_up = False
        with archive.reading():
            self.revision = archive.sessions.revision()
            self.queue.reroute(archive.deliveries.unsettled(destination.id))

    @property
    def has_work(self) -> bool:
        return bool(self.queue.has_work or self._waiting or (self._deferred and not self.is_stalled))

    @property
    def is_stalled(self) -> bool:
        """Whether some sessions wait for a rebuild that no process is carrying on."""
        return bool(self._deferred and not self._catching_up and self._archive.sources.rebuilding(PLUGINS))

    @property
    def is_behind(self) -> bool:
        return bool(self.queue.unrouted) or self._archive.sessions.revision() != self.revision

    async def route_changes(self) -> None:
        queue = self.queue
        # In this order: once no import is catching up, all that it archived is there to be noticed.
        self._catching_up = self._imports.is_held()
        self._notice_changes()
        if not self._catching_up and self._deferred and not self._archive.sources.rebuilding(PLUGINS):
            queue.reroute(self._deferred)
            self._deferred.clear()
        while queue.unrouted:
            with self._archive.reading():
                self._route_some(100)
            await anyio.lowlevel.checkpoint()

    def reader(self) -> StreamReader:
        return StreamReader(self._archive, self._destination, self.policy, self._catching_up)

    def choose(self, family: Family, session: int, reader: StreamReader) -> Request | None:
        """The request to make for the stream now. If there is none, the stream leaves its family's queue."""
        if session == family.root:  # An end must not overtake a child that has just been archived.
            self._notice_changes()
            self._route_some(math.inf)
        route = self._route(session, reader, self._archive.sources.rebuilding(PLUGINS))
        if route is None:
            return None
        if route.root.delivery.session != family.root:
            self.queue.add(session, route.root.delivery.session, family.live)
            return None
        root, now = self._client.with_remote_state(route.root), clock.now()
        if route.child:
            request = plan.next_for_child(root, self._client.with_remote_state(route.child), now)
        else:
            request = plan.next_for_root(root, bool(family.children), now)
        wait = self._backoff.remaining(blamed_for(request, session), family.root) if request else 0.0
        self._waiting.discard(session)
        if request and wait <= 0:
            return request
        family.ready.pop(session, None)
        if request:
            self._waiting.add(session)
            self.queue.after(session, wait)
        elif route.child or not family.children:  # A root is looked at again when its last child is done.
            self._finish(session, route.stream, now)
        return None

    def _notice_changes(self) -> None:
        revision = self._archive.sessions.revision()
        if revision != self.revision:
            for session in self._archive.sessions.changed_since(self.revision):
                self.queue.changed(session)
            self.revision = revision

    def _route_some(self, most: float) -> None:
        unrouted = self.queue.unrouted
        rebuilding = self._archive.sources.rebuilding(PLUGINS) if unrouted else set[str]()
        while unrouted and (most := most - 1) >= 0:
            session = next(iter(unrouted))
            del unrouted[session]
            # Its first request fixes a stream's root, and `choose` works out the rest of its route anyway.
            delivery = self._archive.deliveries.get(self._destination.id, session)
            if delivery and self.queue.add_again_if_live(session, delivery.root):
                continue
            reader = self.reader()
            if route := self._route(session, reader, rebuilding):
                self.queue.add(session, route.root.delivery.session, _is_live(reader.view.session(session)))

    def _route(self, session: int, reader: StreamReader, rebuilding: set[str]) -> Route | None:
        # A rebuild changes all its vendor's sessions at once, and working out each one's route would delay live lines.
        route = Held() if reader.view.session(session).vendor in rebuilding else reader.route(session)
        if rebuilding and self._depends_on(rebuilding, route, reader):
            route = Held(catching_up=True)
            if self._catching_up and _is_live(reader.view.session(session)):
                route = live_route(self._archive, self._destination, self.policy, self._settings, session) or route
        if isinstance(route, Route):
            return route
        self._drop(session)
        self.queue.when_changed(session, [other for other in reader.view.consulted if other != session])
        if route.catching_up:
            self._deferred.add(session)
        if route.unsupported:
            self._handshake.waiting.add(session)
        if route.unreadable:
            self._look_again(session, clock.now() + clock.MINUTE)
        if route.until:
            self._look_again(session, route.until)
        return None

    def _depends_on(self, rebuilding: set[str], route: Route | Held, reader: StreamReader) -> bool:
        """Whether the route may be wrong until these vendors are rebuilt, as their sessions and links are missing."""
        if reader.view.gate.is_limited:  # Any session may turn out to descend from one that stays home.
            return True
        if isinstance(route, Held) or not (route.stream.has_lines or route.stream.is_open):
            return True  # Its metadata alone would take back links that are about to be found again.
        return any(session.vendor in rebuilding for session in reader.view.consulted.values())

    def _finish(self, session: int, stream: plan.Stream, now: int) -> None:
        """Drop a stream that is up to date, or set a time to close it."""
        self._backoff.forget(session)
        if not stream.is_open:
            self._drop(session)
        elif stream.closes_at is None and self._catching_up:
            self._deferred.add(session)
        elif stream.closes_at is not None and stream.closes_at > now:
            self._look_again(session, stream.closes_at)

    def _look_again(self, session: int, at: int) -> None:
        self.queue.after(session, min((at - clock.now()) / 1000, _LONGEST_TIMER))

    def _drop(self, session: int) -> None:
        self.queue.remove(session)
        self._client.release(session)
        self._backoff.forget(session)
        self._waiting.discard(session)


def _is_live(session: Session) -> bool:
    return (session.active_at or 0) > clock.now() - clock.HOUR
