"""`kintail share` and `unshare`."""

import click

from ...archive import Archive
from ...model import clock
from ...model.errors import KintailError
from ...model.session import Session, Visibility
from ...views.figures import counted
from .. import arguments
from ..terminal import report
from .connecting import connected


@click.command("share")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@arguments.json_option
def share_command(session_id: str, json: bool) -> None:
    """Let the server's other users read a family.

    ID may be any of its agents. If the server cannot be reached, nothing changes.
    """
    _choose(session_id, "team", json)


@click.command("unshare")
@click.argument("session_id", metavar="ID", type=arguments.SESSION_ID)
@arguments.json_option
def unshare_command(session_id: str, json: bool) -> None:
    """Make a family private on the server again.

    ID may be any of its agents. If the server cannot be reached, the daemon or `kintail push` tells it later.
    """
    _choose(session_id, "private", json)


def _choose(session_id: str, level: Visibility, json: bool) -> None:
    archive, _ = arguments.start_reading()
    session = arguments.known(archive, session_id, or_erased=True)
    if session.owner:
        _choose_as_operator(archive, session, level, json)
    else:
        _choose_as_user(archive, session, level, json)


def _choose_as_user(archive: Archive, session: Session, level: Visibility, json: bool) -> None:
    from ...uploader.kcap.sharing import Family, NotKintailError, share, unshare

    destination = connected(archive)
    with archive.reading():
        family, url = Family.of(archive, destination, session), destination.url
        root = family.top.label
        forks = _forks(archive, family.members) if level == "private" else []
    if level == "team" and not family.roots:
        raise KintailError(f"{root} does not go to {url}: it is out of scope, or was deleted; see `kintail status`")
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
    lines += [f"{fork} is a fork or an origin with some of the same history, and may be shared." for fork in forks]
    document = {"id": root, "visibility": level, "url": url, "uploaded": family.is_sent, "forks": forks}
    report(document, json, *lines)


def _choose_as_operator(archive: Archive, session: Session, level: Visibility, json: bool) -> None:
    """Change a user's family in a server's own archive."""
    from ...server import visibility

    with archive.writing(session.owner):
        members = archive.listing.members(session.root)
        aliases = [alias for member in members for alias in archive.sessions.merged_into(member.id)]
        streams = (u for number in (*(m.id for m in members), *aliases) for u in archive.inbox.of_session(number))
        for address in sorted({stream.session_id for stream in streams}):
            if (upload := archive.inbox.find(address, "")) and not upload.deleted:
                visibility.choose(archive, upload, level, max(clock.now(), (upload.chosen_at or 0) + 1))
    root = archive.sessions.get(session.root).label
    document = {"id": root, "visibility": level, "user": session.owner}
    report(document, json, f"{_outcome(f'{session.owner}/{root}', members, level)}.")


def _outcome(root: str, members: list[Session], level: Visibility) -> str:
    agents = sum(member.listed for member in members)
    size = f" ({counted(agents, 'agent')})" if agents else ""
    return f"The family of {root}{size} is {'shared with all users' if level == 'team' else 'private'}"


def _forks(archive: Archive, members: list[Session]) -> list[str]:
    numbers = {member.id for member in members}
    related = (archive.sessions.get(number) for number in archive.erasure.forks(numbers) if number not in numbers)
    return sorted(session.label for session in related if session.listed)
