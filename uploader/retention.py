"""Which idle families can leave the archive without a server losing a line, or getting one twice."""

from ..archive import Archive
from .pending import owed_to


def expired(archive: Archive, before: int) -> tuple[list[int], dict[str, str]]:
    """The roots of the families that can go, and the id of each that must stay, with the reason."""
    get, idle = archive.sessions.get, archive.erasure.idle_families(before)
    needed = dict.fromkeys(
        archive.erasure.irregular_streams(), "if it were resumed, a server would get some of its lines twice"
    )
    if destination := archive.destinations.connected():
        for session in owed_to(archive, destination).sessions:
            needed[session] = "the connected server is still owed some of it; `kintail push` delivers that"
        if destination.scope.has_limits:
            for origin in _origins_of_kept(archive, set(idle) - {get(session).root for session in needed}):
                needed.setdefault(origin, "it decides whether a fork that stays may be uploaded")
    reasons = {get(get(session).merged_into or session).root: reason for session, reason in needed.items()}
    return [r for r in idle if r not in reasons], {get(r).label: reasons[r] for r in idle if r in reasons}


def _origins_of_kept(archive: Archive, going: set[int]) -> set[int]:
    pairs, kept = archive.erasure.forked_families(), set[int]()
    while more := {origin for fork, origin in pairs if origin in going and (fork not in going or fork in kept)} - kept:
        kept |= more
    return kept
