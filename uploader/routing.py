"""Put each session that changes into its family on the agenda, and decide when to look at it again."""

import math

import anyio.lowlevel

from ..archive import Archive
from ..model import clock, locks
from ..model.delivery import Destination
from ..vendors import PLUGINS
from .backoff import Backoff, blamed_for
from .kcap import plan
from .kcap.client import Courier
from .kcap.handshake import Announcement
from .kcap.plan import Request
from .kcap.streams import Held, Outbox, Policy, Route
from .queue import Agenda, Family

_LONGEST_TIMER = 300.0  # Timers stand still while the machine sleeps, so a long one is set afresh.


class Router:
    def __init__(
        self,
        archive: Archive,
        destination: Destination,
        courier: Courier,
        announcement: Announcement,
        policy: Policy,
        backoff: Backoff,
        imports: locks.Probe,
    ) -> None:
        self.agenda = Agenda()
        self.policy = policy
        self._archive = archive
        self._destination = destination
        self._courier = courier
        self._announcement = announcement
        self._backoff = backoff
        self._imports = imports
        self._deferred: set[int] = set()
        """Sessions to look at again once no import is catching up."""
        self._waiting: set[int] = set()
        """Sessions that are owed a request, which is backing off."""
        self._catching_up = False
        with archive.reading():
            self.revision = archive.sessions.revision()
            self.agenda.reroute(archive.deliveries.unsettled(destination.id))

    @property
    def has_work(self) -> bool:
        return bool(self.agenda.has_work or self._waiting or self._deferred)

    @property
    def is_behind(self) -> bool:
        return bool(self.agenda.unrouted) or self._archive.sessions.revision() != self.revision

    async def route_changes(self) -> None:
        agenda = self.agenda
        # In this order: once no import is catching up, all that it archived is there to be noticed.
        self._catching_up = self._imports.is_held()
        self._notice_changes()
        if not self._catching_up and self._deferred and not self._archive.sources.rebuilding(PLUGINS):
            agenda.reroute(self._deferred)
            self._deferred.clear()
        while agenda.unrouted:
            with self._archive.reading():
                self._route_some(100)
            await anyio.lowlevel.checkpoint()

    def outbox(self) -> Outbox:
        return Outbox(self._archive, self._destination, self.policy, self._catching_up)

    def choose(self, family: Family, session: int, outbox: Outbox) -> Request | None:
        """The request to make for the stream now. If there is none, the stream leaves its family's queue."""
        if session == family.root:  # An end must not overtake a child that has just been archived.
            self._notice_changes()
            self._route_some(math.inf)
        route = self._route(session, outbox)
        if route is None:
            return None
        if route.root.delivery.session != family.root:
            self.agenda.add(session, route.root.delivery.session, family.live)
            return None
        root, now = self._courier.informed(route.root), clock.now()
        if route.child:
            request = plan.next_for_child(root, self._courier.informed(route.child), now)
        else:
            request = plan.next_for_root(root, bool(family.children), now)
        wait = self._backoff.remaining(blamed_for(request, session), family.root) if request else 0.0
        self._waiting.discard(session)
        if request and wait <= 0:
            return request
        family.ready.pop(session, None)
        if request:
            self._waiting.add(session)
            self.agenda.after(session, wait)
        elif route.child or not family.children:  # A root is looked at again when its last child is done.
            self._rest(session, route.stream, now)
        return None

    def _notice_changes(self) -> None:
        revision = self._archive.sessions.revision()
        if revision != self.revision:
            for session in self._archive.sessions.changed_since(self.revision):
                self.agenda.changed(session)
            self.revision = revision

    def _route_some(self, most: float) -> None:
        unrouted = self.agenda.unrouted
        while unrouted and (most := most - 1) >= 0:
            session = next(iter(unrouted))
            del unrouted[session]
            outbox = self.outbox()
            if route := self._route(session, outbox):
                live = (outbox.session(session).active_at or 0) > clock.now() - clock.HOUR
                self.agenda.add(session, route.root.delivery.session, live)

    def _route(self, session: int, outbox: Outbox) -> Route | None:
        route = Held(catching_up=True) if self._archive.sources.rebuilding(PLUGINS) else outbox.route(session)
        if isinstance(route, Route):
            return route
        self._drop(session)
        self.agenda.when_changed(session, [other for other in outbox.consulted if other != session])
        if route.catching_up:
            self._deferred.add(session)
        if route.unsupported:
            self._announcement.waiting.add(session)
        if route.until:
            self._look_again(session, route.until)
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
        self.agenda.after(session, min((at - clock.now()) / 1000, _LONGEST_TIMER))

    def _drop(self, session: int) -> None:
        self.agenda.remove(session)
        self._courier.release(session)
        self._backoff.forget(session)
        self._waiting.discard(session)
