"""`kintail link`."""

from functools import cache
from typing import NamedTuple

import click

from ...archive import Archive
from ...importer.maintenance import relink
from ...model.session import LOCAL, Session
from ...uploader.scope import Gate
from ...uploader.visibility import is_shared
from ...views.documents import session_document
from ...views.figures import counted
from .. import arguments
from ..asking import capped, confirm
from ..freshness import freshen
from ..ids import find_archived, full_id
from ..opening import open_archive
from ..terminal import report


class _Exposure(NamedTuple):
    """The ids of sessions that may be uploaded, and of those that the server's other users may read."""

    uploaded: frozenset[str] = frozenset()
    shared: frozenset[str] = frozenset()

    def beyond(self, other: "_Exposure") -> "_Exposure":
        return _Exposure(self.uploaded - other.uploaded, self.shared - other.shared)


class _WidensExposureError(Exception):
    """Rolls back a change that the user has yet to agree to."""

    def __init__(self, released: _Exposure) -> None:
        self.released = released


@click.command("link")
@click.argument("child_id", metavar="CHILD", type=arguments.SESSION_ID)
@click.argument("parent_id", metavar="[PARENT]", type=arguments.SESSION_ID, required=False)
@click.option("--none", is_flag=True, help="Say that CHILD has no parent.")
@click.option("--undo", is_flag=True, help="Take back what you said of CHILD, and let the evidence decide.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if more sessions will then be uploaded or shared.")
@arguments.json_option
def link_command(child_id: str, parent_id: str | None, none: bool, undo: bool, yes: bool, json: bool) -> None:
    """Say who a session's parent is. Your word outranks all other evidence."""
    if (parent_id is not None) + none + undo != 1:
        raise click.UsageError("give exactly one of PARENT, --none and --undo")
    archive, settings = open_archive()
    freshen(archive, settings)
    # While the user is being asked, `last` may come to mean another session.
    child_id = full_id(find_archived(archive, child_id))
    parent_id = None if parent_id is None else full_id(find_archived(archive, parent_id))
    agreed = _Exposure()
    while True:
        child = find_archived(archive, child_id)
        try:
            with archive.writing(child.owner):
                parent = None if parent_id is None else find_archived(archive, parent_id)
                before = _exposure(archive, child)
                if undo:
                    relink.undo(archive, child)
                else:
                    relink.set_parent(archive, child, parent)
                after = _exposure(archive, child)
                if not yes and any(after.beyond(before).beyond(agreed)):
                    raise _WidensExposureError(after.beyond(before))
                document = session_document(archive, archive.listing.get(child.id))
            break
        except _WidensExposureError as change:  # Nobody is asked while the archive is locked.
            _confirm(change.released)
            agreed = change.released
    lines = [f"{child.label} is now " + (f"under {above}." if (above := document["parent"]) else "at the top level.")]
    if released := sorted(after.uploaded - before.uploaded):
        lines.append(f"{counted(len(released), 'session')} will now be uploaded.")
    if shared := sorted(after.shared - before.shared):
        lines.append(f"{counted(len(shared), 'session')} will now be shared with the server's other users.")
    if held := sorted(before.uploaded - after.uploaded):
        lines.append(f"{counted(len(held), 'session')} will now stay home. What the server already has stays there.")
    report(document | {"now_uploaded": released, "now_shared": shared, "now_kept_home": held}, json, *lines)


def _exposure(archive: Archive, child: Session) -> _Exposure:
    """The exposure of the sessions whose scope or visibility can depend on the child's parent."""
    destination = archive.destinations.connected() if child.owner == LOCAL else None
    if destination is None:
        return _Exposure()
    get = cache(archive.sessions.get)
    gate = Gate(archive, destination.scope, get)
    dependents, waiting = set[int](), {child.id}
    while waiting:
        dependents |= waiting
        below = (other for session in waiting for other in archive.evidence.children_of(session))
        waiting = {*below, *archive.erasure.below(waiting), *archive.erasure.forks(waiting)} - dependents
    listed = [session for session in map(get, dependents) if session.listed]
    uploaded = frozenset(session.label for session in listed if gate.may_send(session))
    on_server = (s for s in listed if s.label in uploaded or archive.deliveries.get(destination.id, s.id))
    return _Exposure(uploaded, frozenset(s.label for s in on_server if is_shared(archive, destination, s.id)))


def _confirm(released: _Exposure) -> None:
    preview: list[str] = []
    for labels, effect in (
        (released.uploaded, "be uploaded that stayed home until now"),
        (released.shared, "be read by the server's other users"),
    ):
        if labels:
            preview.append(f"This lets {counted(len(labels), 'session')} {effect}:")
            preview += capped(f"  {label}" for label in sorted(labels))
    confirm(preview, "Go ahead?", "changed")
