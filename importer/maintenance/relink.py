"""Record or withdraw the user's own word on a session's parent. Call these inside `archive.writing(owner)`."""

from ...archive import Archive
from ...model import clock
from ...model.errors import KintailError
from ...model.session import NO_SOURCE, Link, Session
from ..derive.apply import apply
from ..derive.batch import Batch


def set_parent(archive: Archive, child: Session, parent: Session | None) -> None:
    """Put the child under the parent, or at the top level. This replaces the user's earlier word."""
    if parent:
        _check(archive, child, parent)
    now = clock.now()
    _replace(archive, child, [Link(child.id, (parent or child).id, "user", NO_SOURCE, 0, None, now, now)])


def undo(archive: Archive, child: Session) -> None:
    """Let the other evidence decide again."""
    links = (link for name in _names(archive, child) for link in archive.evidence.links_of(name))
    if not any(link.kind == "user" and link.source == NO_SOURCE and not link.withdrawn for link in links):
        raise KintailError(f"{child.label} has no link of yours to undo; `kintail why {child.label}` shows its links")
    _replace(archive, child, [])


def _check(archive: Archive, child: Session, parent: Session) -> None:
    if parent.owner != child.owner:
        raise KintailError("the two sessions belong to different users, and cannot be linked")
    if parent.id == child.id:
        raise KintailError(f"{child.label} cannot be its own parent, which would be a loop; --none gives it no parent")
    above, seen = archive.sessions.get(parent.id).linked_parent, set[int]()
    while above and above not in seen:
        seen.add(above)
        above = archive.sessions.get(above).linked_parent
    if child.id in seen:
        raise KintailError(f"{parent.label} descends from {child.label}, so that link would make a loop")


def _replace(archive: Archive, child: Session, links: list[Link]) -> None:
    for name in _names(archive, child):
        archive.evidence.withdraw_user_links(name)
    batch = Batch(archive)
    batch.touched, batch.links = {child.id}, links
    apply(archive, batch)


def _names(archive: Archive, session: Session) -> list[int]:
    return [session.id, *archive.sessions.merged_into(session.id)]
