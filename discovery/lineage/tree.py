"""From links to trees. This is the one place that decides who an agent's parent is.

Everything here depends only on the set of links, never on the order in which they were found.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...model.session import Link, LinkKind, Session

Lookup = Callable[[int], Session]

# Lowest is strongest. Whoever made the call outranks a mere name for the parent.
_STRENGTH: dict[LinkKind, int] = {
    "user": -1,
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
    """A sort key that puts originals before copies, which often keep even the time of the first record."""
    return session.began or 0, session.forked_from is not None, session.name, session.scope


def ranked(links: Iterable[Link], session: Lookup) -> list[Link]:
    """The links with the strongest first, and the withdrawn ones last."""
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
    if standing and standing[0].kind == "user":
        if standing[0].parent == child.id:
            child.linked_parent = child.spawn_call = None
            child.verdict, child.provenance = "not_subagent", "top_level"
            return
        standing = [link for link in standing if link.parent == standing[0].parent]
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


def place(sessions: Iterable[int], session: Lookup, is_set_by_user: Callable[[int], bool]) -> None:
    """Set parent, root and depth. `sessions` must include all their own descendants.

    A loop is cut at its lowest name, but at a link that the user set only if it has no other.
    """

    def firmness(member: int) -> tuple[bool, str, str]:
        return is_set_by_user(member), session(member).name, session(member).scope

    places: dict[int, Place] = {}
    for start in sessions:
        path: dict[int, None] = {}
        current: int | None = start
        while current is not None and current not in places and current not in path:
            path[current] = None
            current = session(current).linked_parent
        climbed = list(path)
        if current is not None and current in path:
            entry = climbed.index(current)
            cut = climbed.index(min(climbed[entry:], key=firmness))
            places[climbed[cut]] = Place(None, climbed[cut], 0)
            climbed = climbed[:entry] + climbed[cut + 1 :] + climbed[entry:cut]  # Each before its parent.
        for member in reversed(climbed):
            parent = session(member).linked_parent
            above = None if parent is None else places[parent]
            places[member] = Place(parent, above.root, above.depth + 1) if above else Place(None, member, 0)
    for member, (parent, root, depth) in places.items():
        placed = session(member)
        placed.parent, placed.root, placed.depth = parent, root, depth
        if placed.looped:
            placed.provenance = "unattributed"
