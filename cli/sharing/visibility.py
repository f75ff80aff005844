"""`kintail share` and `unshare`."""

import click

from ...archive import Archive
from ...archive.serving.inbox import Upload
from ...model import clock
from ...model.errors import KintailError
from ...model.session import Session, Visibility
from ...views.figures import counted
from .. import arguments
from ..asking import capped, confirm
from ..ids import find_session
from ..opening import open_for_reading
from ..terminal import report
from .connecting import connected


@click.command("share")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even if agents of another family are shared with it.")
@arguments.json_option
def share_command(session_id: str, yes: bool, json: bool) -> None:
    """Let the server's other users read a family.

    ID may be any of its agents. If the server cannot be reached, nothing changes.
    """
    _choose(session_id, "team", json, asks=not yes)


@click.command("unshare")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@arguments.json_option
def unshare_command(session_id: str, json: bool) -> None:
    """Make a family private on the server again.

    ID may be any of its agents. If the server cannot be reached, the daemon or `kintail push` tells it later.
    """
    _choose(session_id, "private", json, asks=False)


def _choose(session_id: str, level: Visibility, json: bool, *, asks: bool) -> None:
    archive, _ = open_for_reading()
    session = find_session(archive, session_id, or_erased=True)
    if session.owner:
        _choose_as_operator(archive, session, level, json, asks=asks)
    else:
        _choose_as_user(archive, session, level, json, asks=asks)


def _choose_as_user(archive: Archive, session: Session, level: Visibility, json: bool, *, asks: bool) -> None:
    from ...uploader.kcap.sharing import Family, NotKintailError, share, unshare
    from ...uploader.visibility import is_shared

    destination = connected(archive)
    with archive.reading():
        family, url = Family.of(archive, destination, session), destination.url
        root = family.top.label
        forks = _forks(archive, family.members) if level == "private" else []
    if level == "team" and not family.roots:
        raise KintailError(f"{root} does not go to {url}: it is out of scope, or was deleted; see `kintail status`")
    if asks:
        _confirm_former_members([s for s in family.former_members if not is_shared(archive, destination, s.id)])
    try:
        problem = (share if level == "team" else unshare)(archive, destination, family)
    except NotKintailError as error:
        raise KintailError(f"{error}; change that on the server") from None
    if problem and level == "team":
        raise KintailError(f"could not share {root} on {url} ({problem}); it will not be tried again by itself")
    if problem:
        raise KintailError(
            f"{root} may still be shared on {url} ({problem}). Your choice is saved, and the daemon or `kintail push` "
            "keeps trying"
        )
    if family.roots:
        lines = [f"{_outcome(root, family.members, level)} on {url}."]
        lines += ["This machine has yet to upload it; the daemon or `kintail push` does."] * (not family.is_sent)
    else:
        lines = [f"This machine does not send {root} to {url}. If another did, run `kintail unshare` there."]
    if level == "team":
        lines += map(_left_behind, (s for s in family.later_members if not is_shared(archive, destination, s.id)))
    lines += [f"{fork} is a fork or an origin with some of the same history, and may be shared." for fork in forks]
    document = {"id": root, "visibility": level, "url": url, "uploaded": family.is_sent, "forks": forks}
    report(document, json, *lines)


def _choose_as_operator(archive: Archive, session: Session, level: Visibility, json: bool, *, asks: bool) -> None:
    """Change a user's family in a server's own archive."""
    from ...server import visibility

    if asks:
        with archive.acting_for(session.owner), archive.reading():
            roots, numbers = _root_uploads(archive, session, level), _member_ids(archive, session)
            under = {upload.session for root in roots for upload in archive.inbox.family(root.session_id)}
            former = map(archive.sessions.get, sorted(number for number in under if number and number not in numbers))
            exposed = [member for member in former if member.visibility != "team"]
        _confirm_former_members(exposed)
    with archive.writing(session.owner):
        if not (roots := _root_uploads(archive, session, level)) and level == "team":
            raise KintailError(f"could not share {session.label}: it was uploaded under another family's root")
        for upload in roots:
            visibility.choose(archive, upload, level, max(clock.now(), (upload.chosen_at or 0) + 1))
        members = archive.listing.members(session.root)
    root = archive.sessions.get(session.root).label
    lines = [f"{_outcome(f'{session.owner}/{root}', members, level)}."]
    if level == "team":
        lines += [_left_behind(member) for member in members if member.listed and member.visibility != level]
    report({"id": root, "visibility": level, "user": session.owner}, json, *lines)


def _member_ids(archive: Archive, session: Session) -> set[int]:
    """The members of the session's family, with the orchestrators' records that are merged into them."""
    members = [member.id for member in archive.listing.members(session.root)]
    return {*members, *(alias for member in members for alias in archive.sessions.merged_into(member))}


def _root_uploads(archive: Archive, session: Session, level: Visibility) -> list[Upload]:
    """The root streams that the family was uploaded under. Another family's may be unshared for it, but not shared."""
    numbers = _member_ids(archive, session)
    addresses = {stream.session_id for number in numbers for stream in archive.inbox.of_session(number)}
    roots = [root for address in sorted(addresses) if (root := archive.inbox.find(address, "")) and not root.deleted]
    return [root for root in roots if level == "private" or root.session in (None, *numbers)]


def _confirm_former_members(sessions: list[Session]) -> None:
    if labels := [f"  {session.label}" for session in sessions if session.listed]:
        warning = f"This also shares {counted(len(labels), 'agent')} that left the family after being uploaded with it:"
        confirm([warning, *capped(labels)], "Go ahead?", "changed")


def _left_behind(session: Session) -> str:
    return f"{session.label} stays private, since it was uploaded with another family."


def _outcome(root: str, members: list[Session], level: Visibility) -> str:
    agents = sum(member.listed for member in members)
    size = f" ({counted(agents, 'agent')})" if agents else ""
    return f"The family of {root}{size} is {'shared with all users' if level == 'team' else 'private'}"


def _forks(archive: Archive, members: list[Session]) -> list[str]:
    numbers = {member.id for member in members}
    related = (archive.sessions.get(number) for number in archive.erasure.forks(numbers) if number not in numbers)
    return sorted(session.label for session in related if session.listed)
