"""`kintail link`."""

import sys
from functools import cache

import click

from ...archive import Archive
from ...importer.maintenance import relink
from ...model.errors import KintailError
from ...model.session import LOCAL, Session
from ...uploader.scope import Gate
from ...views.documents import session_document
from ...views.figures import counted
from .. import arguments
from ..freshness import freshen
from ..terminal import note, report
from ..upkeep.removal import capped


class _WidensUploadsError(Exception):
    """Rolls back a change that the user has yet to agree to."""

    def __init__(self, released: set[str]) -> None:
        self.released = released


@click.command("link")
@click.argument("child_id", metavar="CHILD", type=arguments.SESSION_ID)
@click.argument("parent_id", metavar="[PARENT]", type=arguments.SESSION_ID, required=False)
@click.option("--none", is_flag=True, help="Say that CHILD has no parent.")
@click.option("--undo", is_flag=True, help="Take back what you said of CHILD, and let the evidence decide.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if more sessions will then be uploaded.")
@arguments.json_option
def link_command(child_id: str, parent_id: str | None, none: bool, undo: bool, yes: bool, json: bool) -> None:
    """Say who a session's parent is. Your word outranks all other evidence."""
    if (parent_id is not None) + none + undo != 1:
        raise click.UsageError("give exactly one of PARENT, --none and --undo")
    archive, settings = arguments.start()
    freshen(archive, settings)
    agreed: set[str] = set()
    while True:
        child = arguments.archived(archive, child_id)
        try:
            with archive.writing(child.owner):
                parent = None if parent_id is None else arguments.archived(archive, parent_id)
                before = _uploadable(archive, child)
                if undo:
                    relink.undo(archive, child)
                else:
                    relink.set_parent(archive, child, parent)
                after = _uploadable(archive, child)
                if not (yes or after - before <= agreed):
                    raise _WidensUploadsError(after - before)
                document = session_document(archive, archive.listing.get(child.id))
            break
        except _WidensUploadsError as change:  # Nobody is asked while the archive is locked.
            _confirm(change.released)
            agreed = change.released
    lines = [f"{child.label} is now " + (f"under {above}." if (above := document["parent"]) else "at the top level.")]
    if released := sorted(after - before):
        lines.append(f"{counted(len(released), 'session')} will now be uploaded.")
    if held := sorted(before - after):
        lines.append(f"{counted(len(held), 'session')} will now stay home. What the server already has stays there.")
    report(document | {"now_uploaded": released, "now_kept_home": held}, json, *lines)


def _uploadable(archive: Archive, child: Session) -> set[str]:
    """The ids of the sessions that may be uploaded, among those whose scope can depend on the child's parent."""
    destination = archive.destinations.connected() if child.owner == LOCAL else None
    if destination is None:
        return set()
    get = cache(archive.sessions.get)
    gate = Gate(archive, destination.scope, get)
    dependents, waiting = set[int](), {child.id}
    while waiting:
        dependents |= waiting
        below = (other for session in waiting for other in archive.evidence.children_of(session))
        waiting = {*below, *archive.erasure.below(waiting), *archive.erasure.forks(waiting)} - dependents
    return {session.label for session in map(get, dependents) if session.listed and gate.may_send(session)}


def _confirm(released: set[str]) -> None:
    note(f"This lets {counted(len(released), 'session')} be uploaded that stayed home until now:")
    for line in capped(f"  {label}" for label in sorted(released)):
        note(line)
    if not sys.stdin.isatty():
        raise KintailError("there is no terminal to ask on, so nothing was changed; add --yes to go ahead")
    click.confirm("Go ahead?", abort=True, err=True)
