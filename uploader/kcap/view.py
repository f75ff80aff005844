"""The archive's sessions as one destination may see them."""

from ...archive import Archive
from ...model.delivery import Delivery, Destination
from ...model.session import Session
from ...vendors import PLUGINS
from ..scope import Gate


class SessionView:
    """Look-ups of sessions and their deliveries, as of one moment. Use it inside one read transaction."""

    def __init__(
        self, archive: Archive, destination: Destination, vendors: frozenset[str], is_kintail_server: bool
    ) -> None:
        self.consulted: dict[int, Session] = {}
        """The sessions that the answers so far depend on."""
        self.gate = Gate(archive, destination.scope, self.session)
        self._archive = archive
        self._destination = destination
        self._vendors = vendors
        self._is_kintail_server = is_kintail_server

    def session(self, number: int) -> Session:
        if number not in self.consulted:
            self.consulted[number] = self._archive.sessions.get(number)
        return self.consulted[number]

    def delivery(self, session: int) -> Delivery | None:
        return self._archive.deliveries.get(self._destination.id, session)

    def may_name(self, session: Session) -> bool:
        """Whether a request for another stream may hold the session's id."""
        delivery = self.delivery(session.id)
        if self.is_gone(delivery or Delivery(session.id, session.id)):
            return False
        root = self.session(delivery.root) if delivery else self.own_chain(session)[-1]
        return self.is_taken(session) and self.gate.may_address(root) and self.gate.may_send(session)

    def is_gone(self, delivery: Delivery) -> bool:
        """Whether the stream is deleted on the server, or is about to be."""
        if delivery.gone or ((root := self.delivery(delivery.root)) and root.gone):
            return True
        return self._is_kintail_server and bool(
            self._archive.tombstones.forgotten_among({delivery.session, delivery.root})
        )

    def is_taken(self, session: Session) -> bool:
        """Whether the server takes the session's vendor."""
        plugin = PLUGINS.get(session.vendor)
        return plugin is not None and (plugin.wire_format.standard or plugin.name in self._vendors)

    def own_chain(self, session: Session) -> list[Session]:
        """The session and its ancestors by its own vendor's links. An agent that a shell started is top level."""
        chain = [session]
        while (top := chain[-1]).parent and top.declared != "not_subagent":
            if (parent := self.session(top.parent)).vendor != session.vendor:
                break
            if self._archive.evidence.has_user_link(top.id):  # That can be undone, and an address cannot.
                break
            chain.append(parent)
        return chain
