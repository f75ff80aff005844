"""Read from the archive how a stream stands with a destination: its address, what may leave, and when it closes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ...archive import Archive
from ...model import clock
from ...model.delivery import Delivery, Destination
from ...model.session import Ref, Session
from ...vendors import PLUGINS
from ..open_calls import unsettled_until
from .metadata import describe, fingerprint
from .plan import Stream
from .view import SessionView

_QUIET = 3 * clock.SECOND  # How long a child must be silent after its turn before it is stopped.


@dataclass(frozen=True, slots=True)
class Policy:
    """When streams close, and what the server takes."""

    close_after: int
    close_all: bool = False
    vendors: frozenset[str] = frozenset()
    """The vendors that the server takes, beyond those of the common wire."""
    is_kintail_server: bool = False


class Held(NamedTuple):
    """Why nothing can be sent for a session now."""

    out_of_scope: bool = False
    until: int | None = None
    """When it stops waiting to learn its root or its parent, unless that is settled first."""
    catching_up: bool = False
    unsupported: bool = False
    """The server has not said that it takes the vendor."""
    unreadable: bool = False
    """It stays home while one of its folders cannot be read."""


class Route(NamedTuple):
    """A stream that can be served, with its root."""

    root: Stream
    child: Stream | None

    @property
    def stream(self) -> Stream:
        return self.child or self.root


class StreamReader:
    """Works out each session's route as of one moment. Use it inside one read transaction."""

    def __init__(self, archive: Archive, destination: Destination, policy: Policy, catching_up: bool = False) -> None:
        self.view = SessionView(archive, destination, policy.vendors, policy.is_kintail_server)
        self._archive = archive
        self._destination = destination
        self._policy = policy
        self._catching_up = catching_up

    def route(self, number: int) -> Route | Held:
        session, delivery = self.view.session(number), self.view.delivery(number)
        if session.vendor not in PLUGINS:
            return Held()
        if delivery is None:
            if not self._is_worth_sending(session):
                return Held()
            address = self._address(session)
            if isinstance(address, Held):
                return address if self.view.is_taken(session) else Held(unsupported=True)
            above = self.view.delivery(address)
            delivery = Delivery(number, above.root if above else address)
        root = self.view.session(delivery.root)
        if self.view.is_gone(delivery):
            return Held(out_of_scope=session.listed)
        if self._catching_up and self._awaits_import(session, root):
            return Held(catching_up=True)
        # An erased root has no folder left to judge it by, but what was started under it must still be closed.
        only_closing = all(map(self._archive.tombstones.is_erased, (root.id, number)))
        if not (only_closing or self.view.gate.may_address(root)):
            return self._only_merged(session, delivery) or self._kept_home(session)
        if delivery.is_root:
            route = Route(self._stream(root, delivery), None)
        else:
            root_delivery = self.view.delivery(root.id) or Delivery(root.id, root.id)
            route = Route(self._stream(root, root_delivery, closing=False), self._stream(session, delivery))
        if not (route.stream.sendable or route.stream.is_open or route.stream.metadata):
            return self._kept_home(session) if session.listed else Held()
        if not self.view.is_taken(session):
            return Held(unsupported=True)
        until = None if delivery.started else unsettled_until(self._archive, self.view.gate, session)
        return Held(until=until) if until else route

    def _awaits_import(self, session: Session, root: Session) -> bool:
        """Whether an import may yet bring the root, or a parent or unmarked origin that stays home."""
        begun = (delivery := self.view.delivery(root.id)) and delivery.started
        return not root.listed or (self.view.gate.is_limited and (not begun or PLUGINS[session.vendor].unmarked_copies))

    def _kept_home(self, session: Session) -> Held:
        return Held(out_of_scope=True, unreadable=self.view.gate.is_unreadable(session))

    def _is_worth_sending(self, session: Session) -> bool:
        """Whether the server should hear of the session.

        A kintail server also hears of one with no lines, and of an absent one that has both a parent and children.
        """
        if not self._policy.is_kintail_server:
            return session.listed and session.last_number >= 0
        return session.listed or bool(session.parent and self._archive.sessions.linked_children(session.id))

    def _only_merged(self, session: Session, delivery: Delivery) -> Route | None:
        """The route of a record that merged after it was sent. It is in no scope now, but must stop counting."""
        stream = self._with_metadata(Stream(delivery, -1, False, None), session) if session.merged_into else None
        if not (stream and stream.metadata):
            return None
        root = Stream(self.view.delivery(delivery.root) or delivery, -1, False, None, is_kintail_server=True)
        return Route(stream, None) if delivery.is_root else Route(root, stream)

    def _with_metadata(self, stream: Stream, session: Session) -> Stream:
        if not self._policy.is_kintail_server:
            return stream
        if self._archive.tombstones.is_erased(session.id):  # What the server has of a pruned session stands.
            may_describe = False
        elif session.merged_into:
            may_describe = stream.delivery.acknowledged_at is not None
        else:
            may_describe = stream.sendable or (not session.listed and self.view.gate.may_send(session))
        metadata = describe(self._archive, self.view, session) if may_describe else None
        latest = metadata and fingerprint(metadata)
        news = metadata if latest != stream.delivery.facts else None
        return replace(stream, title=None, is_kintail_server=True, metadata=news, fingerprint=latest)

    def _address(self, session: Session) -> int | Held:
        """The session whose id the stream goes under, by its own vendor's links."""
        chain = self.view.own_chain(session)
        top = chain[-1]
        # Such a session is known only from a later part, which names the scope it moved to and not its spawner.
        adrift = any(m.declared == "subagent" and m.scope and not m.top_level for m in chain)
        unsettled = any(member.may_merge or member.provenance == "inferred" for member in chain[:-1]) or top.may_merge
        if not adrift and not unsettled:
            if top.listed and (top.declared != "subagent" or (top.parent and not top.top_level)):
                return top.id
            for member in reversed(chain):
                if member.top_level and (root := self._archive.sessions.find(member.vendor, Ref(member.top_level))):
                    return root
        if self._catching_up:
            return Held(catching_up=True)
        idle_at = (session.active_at or 0) + clock.HOUR
        complete = top is session or (top.listed and not adrift)  # It names no ancestor that could turn up.
        return top.id if idle_at <= clock.now() or (self._policy.close_all and complete) else Held(until=idle_at)

    def _stream(self, session: Session, delivery: Delivery, *, closing: bool = True) -> Stream:
        notes = self._archive.files.notes_on(session.id)
        unvetted = bool(self._destination.scope.exclude) and "reading" in notes  # Its rest may be in such a folder.
        sendable = session.listed and not unvetted and self.view.gate.may_send(session)
        reading = "reading" in notes or (delivery.is_root and self._catching_up)
        closes_at = self._closes_at(session, delivery, "unfinished" in notes) if closing and not reading else None
        title = session.title if delivery.is_root and session.title and self.view.gate.may_quote_all(session) else None
        stream = Stream(
            delivery,
            session.last_number,
            sendable,
            closes_at,
            reading,
            title,
            is_kintail_server=self._policy.is_kintail_server,
        )
        # A root that is looked at for its child's sake is described only if it is about to be started.
        return self._with_metadata(stream, session) if closing or not delivery.started else stream

    def _closes_at(self, session: Session, delivery: Delivery, mid_line: bool) -> int:
        if self._policy.close_all:
            return 0
        active_at = session.active_at or self._archive.deliveries.last_activity_under(self._destination.id, session.id)
        idle_at = _after(active_at or 0, self._policy.close_after)
        # Between turns a root may be given another, unless its process is gone.
        if (delivery.is_root and session.state != "unfinished") or session.state == "running" or mid_line:
            return idle_at
        return min(idle_at, _after(session.written_at or 0, _QUIET))


def _after(moment: int, wait: int) -> int:
    """When the wait ends. It is over at once if the moment lies far ahead, since the clock has then been set back."""
    return moment + wait if moment <= clock.now() + wait else 0
