"""From links to trees. This is the one place that decides who an agent's parent is.

Everything here depends only on the set of links, never on the order in which they were found.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...model.session import Link, LinkKind, Session

Lookup = Callable[[int], Session]

# Lowest is strongest. Whoever made the call outranks a mere name for the parent.
_STRENGTH: dict[LinkKind, int] = {
    "spawn": 0,
    "call": 0,
    "header": 1,
    "sidecar": 1,
    "family": 2,
    "process": 3,
    "registry": 4,
    "inferred": 5,
}


class Place(NamedTuple):
    parent: int | None
    root: int
    depth: int


def seniority(session: Session) -> tuple[object, ...]:
    """Lowest first. A copy often keeps even the time of its original's first record."""
    return session.began or 0, session.forked_from is not None, session.name, session.scope


def ranked(links: Iterable[Link], session: Lookup) -> list[Link]:
    """Strongest first; withdrawn links last."""
    links = list(links)
    named = {link.parent for link in links if _STRENGTH[link.kind] == 1 and not link.withdrawn}

    def weakness(link: Link) -> tuple[object, ...]:
        parent = session(link.parent)
        # A copy of the call has the original's time. The child's own word, then the older file, tell them apart.
        by_call = (link.parent not in named, link.at is None, link.at or 0, parent.declared == "subagent")
        return link.withdrawn, _STRENGTH[link.kind], *by_call, *seniority(parent), link.kind, link.line

    return sorted(links, key=weakness)


def attach(child: Session, links: Sequence[Link]) -> None:
    """Set the child's linked parent, spawning call, verdict and provenance from its ranked links."""
    standing = [link for link in links if not link.withdrawn]
    child.linked_parent = standing[0].parent if standing else None
    # A "family" link's call is the child's own word, and so holds whoever the parent turns out to be.
    agreeing = (link for link in standing if link.parent == child.linked_parent or link.kind == "family")
    child.spawn_call = next((link.call for link in agreeing if link.call), None)
    if standing:
        child.verdict, child.provenance = "subagent", "inferred" if standing[0].kind == "inferred" else "recorded"
    elif child.declared == "not_subagent" and not child.spawned:
        child.verdict, child.provenance = "not_subagent", "top_level"
    else:
        child.verdict, child.provenance = (
            "subagent" if child.declared == "subagent" else "indeterminate",
            "unattributed",
        )


def place(sessions: Iterable[int], session: Lookup) -> None:
    """Set parent, root and depth. `sessions` must include all their own descendants."""
    places: dict[int, Place] = {}
    for start in sessions:
        path: dict[int, None] = {}
        current: int | None = start
        while current is not None and current not in places and current not in path:
            path[current] = None
            current = session(current).linked_parent
        climbed = list(path)
        if current is not None and current in path:
            climbed = _cut_loop(climbed, climbed.index(current), session, places)
        for member in reversed(climbed):
            parent = session(member).linked_parent
            above = None if parent is None else places[parent]
            places[member] = Place(parent, above.root, above.depth + 1) if above else Place(None, member, 0)
    for member, (parent, root, depth) in places.items():
        placed = session(member)
        placed.parent, placed.root, placed.depth = parent, root, depth
        if placed.looped:
            placed.provenance = "unattributed"


def _cut_loop(climbed: list[int], entry: int, session: Lookup, places: dict[int, Place]) -> list[int]:
    """Make the loop's member with the lowest name a root. Returns the rest, each before its parent."""
    loop = climbed[entry:]
    cut = loop.index(min(loop, key=lambda member: (session(member).name, session(member).scope)))
    places[loop[cut]] = Place(None, loop[cut], 0)
    return climbed[:entry] + loop[cut + 1 :] + loop[:cut]
