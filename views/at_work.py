"""Which families and sessions have an agent at work. It reads no message, and so loads quickly."""

from ..archive import Archive
from ..model.filter import Filter
from ..model.session import ShownState


def families_at_work(archive: Archive, among: Filter) -> list[int]:
    """The roots of the matching families that have a member at work or waiting. Those that wait come first."""
    listing = archive.listing
    roots = dict.fromkeys(
        root for state in ("waiting", "running") for root in listing.families(Filter(states=(state,)))
    )
    matching = roots if among == Filter() else set(listing.families(among))
    return [root for root in roots if root in matching]


def at_work_below(archive: Archive) -> dict[int, ShownState]:
    """For each session with a descendant in mid-turn, `waiting` if any of those waits, and else `running`."""
    below: dict[int, ShownState] = {}
    at_work = archive.listing.matching(Filter(states=("running",)))
    for session in sorted(at_work, key=lambda session: session.shown_state != "waiting"):
        parent = session.parent
        while parent and parent not in below:
            below[parent] = session.shown_state
            parent = archive.sessions.get(parent).parent
    return below
