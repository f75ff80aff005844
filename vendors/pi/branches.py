"""Mark the abandoned branches of a session as undone.

Entries form a tree, and the conversation is the path from the newest entry to the root.
"""

from typing import Any, NamedTuple

from ...model.facts import Facts, Message
from ...model.session import Ref
from ..fields import word
from ..records import Record

_MOST_NODES = 512
_KEPT_APART = 128  # The newest entries. Older ones are joined into whole turns, so that the memory reaches further.


class _Node(NamedTuple):
    """An entry, or several that follow each other."""

    last_id: str
    parent: str | None
    first_key: str | None
    """The key of its first message."""
    opens_turn: bool


class Branches:
    def __init__(self, session: Ref, memory: Record, facts: Facts) -> None:
        self._session = session
        self._facts = facts
        self._nodes: list[tuple[Any, ...]] = memory.setdefault("tree", [])

    def add(self, entry: Record, messages: list[Message]) -> None:
        if not (name := word(entry.get("id"))) or "parentId" not in entry:
            return
        nodes, parent = self._nodes, word(entry["parentId"])
        if nodes and parent != (leaf := nodes[-1][0]):
            if parent is None or any(node[0] == parent for node in nodes):
                self._return_to(parent)
            else:  # Its parent is on a damaged line, or too far back to tell.
                parent = leaf
        nodes.append((name, parent, messages[0].key if messages else None, any(m.role == "user" for m in messages)))
        if len(nodes) > _MOST_NODES:
            self._shorten()

    def _return_to(self, ancestor: str | None) -> None:
        nodes, live = [_Node(*node) for node in self._nodes], set[str]()
        for node in reversed(nodes):
            if node.last_id == ancestor:
                live.add(node.last_id)
                ancestor = node.parent
        # Each mark holds from its message to the end, until the next one overrides it.
        marked = None
        for node in nodes:
            if node.first_key and (undone := node.last_id not in live) != marked:
                self._facts.undo(self._session, node.first_key, undone=undone)
                marked = undone

    def _shorten(self) -> None:
        nodes = [_Node(*node) for node in self._nodes]
        junctions = {node.parent for at, node in enumerate(nodes) if at and node.parent != nodes[at - 1].last_id}
        turns = nodes[:1]
        for node in nodes[1:-_KEPT_APART]:
            turn = turns[-1]
            if node.opens_turn or node.parent != turn.last_id or turn.last_id in junctions:
                turns.append(node)
            else:
                turns[-1] = turn._replace(last_id=node.last_id, first_key=turn.first_key or node.first_key)
        kept = *turns[-_MOST_NODES // 2 :], *nodes[-_KEPT_APART:]
        self._nodes[:] = map(tuple, kept)  # A named tuple cannot be stored as JSON.
