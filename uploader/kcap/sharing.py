"""`share` and `unshare`: record the user's choice for a family, and tell the server at once."""

from http import HTTPStatus
from typing import NamedTuple

import anyio

from ...archive import Archive
from ...model import clock
from ...model.delivery import Destination
from ...model.errors import KintailError
from ...model.session import Session, Visibility
from ..http import Reply
from . import requests
from .direct import ask_server, transport_to
from .view import SessionView

_TRIES = 3


class Family(NamedTuple):
    """A family, as one server holds it."""

    top: Session
    members: list[Session]
    """With the orchestrators' records that are merged into them."""
    roots: list[int]
    """The sessions that its streams went under, or will. An agent of another program has a root of its own."""
    is_sent: bool
    former_members: list[Session]
    """Those that were uploaded with it and have another family now. A stream keeps its root, and its readers."""
    later_members: list[Session]
    """Those that were uploaded with another family, and have joined this one since."""

    @property
    def own_roots(self) -> list[int]:
        return [member.id for member in self.members if member.id in self.roots]

    @classmethod
    def of(cls, archive: Archive, destination: Destination, session: Session) -> "Family":
        view = SessionView(archive, destination, frozenset(), is_kintail_server=True)
        tombstone = archive.tombstones.get(session.id)
        root = view.session(tombstone.family if tombstone else session.id).root
        pruned = (tombstone.session for tombstone in archive.tombstones.family(root) if tombstone.reason == "pruned")
        shown = {root, *(member.id for member in archive.listing.members(root)), *pruned}
        aliases = {alias for member in shown for alias in archive.sessions.merged_into(member)}
        numbers = shown | aliases
        members, sent, unsent = list(map(view.session, sorted(numbers))), set[int](), set[int]()
        later: list[Session] = []
        for member in members:
            if delivery := view.delivery(member.id):
                if not view.is_gone(delivery):
                    sent.add(delivery.root)
                    later += [member] * (delivery.root not in numbers)
            elif member.listed and view.gate.may_send(member):  # Another of the user's machines may have sent it.
                top = view.own_chain(member)[-1]
                unsent |= {top.id} if view.gate.may_address(top) else set()
        under = (delivery for top in sent & numbers for delivery in archive.deliveries.children(destination.id, top))
        former = [view.session(d.session) for d in under if d.session not in numbers and not view.is_gone(d)]
        return cls(view.session(root), members, sorted(sent | unsent), bool(sent), former, later)


class NotKintailError(KintailError):
    def __init__(self, url: str) -> None:
        super().__init__(f"{url} is not a kintail server, so kintail cannot change who sees what it holds")


def share(archive: Archive, destination: Destination, family: Family) -> str | None:
    """Share the family. Nothing is recorded unless the server agrees. Returns the problem, if there is one."""
    if not (roots := family.own_roots):
        return "it was uploaded under another family's root"
    problem, at = anyio.run(_send, archive, destination, roots, "team", _next_time(archive, destination, family))
    if problem is None:
        _record(archive, family, roots, destination.url, at)
        _set_acknowledged(archive, destination, roots, at)
    return problem


def unshare(archive: Archive, destination: Destination, family: Family) -> str | None:
    """Make the family private. That is recorded first, so that the uploader keeps trying if there is a problem."""
    first = _next_time(archive, destination, family)
    _record(archive, family, family.roots, None, first)
    problem, at = anyio.run(_send, archive, destination, family.roots, "private", first)
    if at != first:
        _record(archive, family, family.roots, None, at)
    if problem is None:
        _set_acknowledged(archive, destination, family.roots, at)
    return problem


def _next_time(archive: Archive, destination: Destination, family: Family) -> int:
    """A time that is after every earlier choice for the family, even if the clock has been set back."""
    choices = archive.sharing.choices(destination.url)
    return max([clock.now(), *(choices[member.id].at + 1 for member in family.members if member.id in choices)])


def _record(archive: Archive, family: Family, roots: list[int], shared_with: str | None, at: int) -> None:
    with archive.writing():
        archive.sharing.choose([family.top, *map(archive.sessions.get, roots)], shared_with, at)


def _set_acknowledged(archive: Archive, destination: Destination, roots: list[int], at: int) -> None:
    with archive.writing():
        for root in roots:
            archive.sharing.set_acknowledged(destination.id, root, at, receipted=False)


async def _send(
    archive: Archive, destination: Destination, roots: list[int], level: Visibility, at: int
) -> tuple[str | None, int]:
    """Returns any problem, and the time under which the choice went. The uploader repeats it, for a receipt."""
    async with transport_to(destination) as transport:
        if isinstance(server := await ask_server(archive, destination, transport), str):
            return server, at
        if not server.is_kintail_server:
            raise NotKintailError(destination.url)
        for _ in range(_TRIES):
            overruled_at: list[int] = []
            for root in roots:
                request = requests.choice(archive, root, level, at)
                reply = await transport.send(request)
                if level == "team" and reply.status == HTTPStatus.GONE and len(roots) == 1:
                    return "it was deleted there", at
                if not (reply.is_kintail_server and (reply.acknowledged or reply.status in request.tolerated)):
                    return _problem(reply), at
                if type(standing := reply.body.get("chosen_at")) is int and standing > at:
                    overruled_at.append(standing)
            if not overruled_at:
                return None, at
            at = max(overruled_at) + 1  # Another machine's clock is ahead, but this choice is the later one.
    return "another machine keeps changing it", at


def _problem(reply: Reply) -> str:
    known: dict[int | None, str] = {
        401: "it refused the token",
        403: "the token is write-only",
        HTTPStatus.TOO_MANY_REQUESTS: "you are over your rate of requests",
    }
    return known.get(reply.status, reply.problem) if reply.is_kintail_server else reply.problem
