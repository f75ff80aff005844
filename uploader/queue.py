"""Which streams need looking at, now or later. A family makes one request at a time; families run side by side."""

import heapq
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

# Arbitrary. Live families have room of their own, so that a backlog, or a few that hang, never hold them up.
_MOST_FOR_BACKLOG = 8
_MOST_AT_ONCE = 32


@dataclass(slots=True, eq=False)
class Family:
    """A root and its children, whose requests must go in order."""

    root: int
    live: bool = False
    children: set[int] = field(default_factory=set[int])
    """The children that are owed lines or a stop."""
    ready: dict[int, None] = field(default_factory=dict[int, None])
    """The streams to look at, in turn."""
    serving: bool = False


class WorkQueue:
    """The families that await a turn, and the sessions that await a timer or another session's change."""

    def __init__(self) -> None:
        self.unrouted: dict[int, None] = {}
        """Sessions whose family has to be looked up."""
        self.serving = 0
        self._families: dict[int, Family] = {}
        self._family_of: dict[int, Family] = {}
        self._queues: dict[bool, dict[Family, None]] = {True: {}, False: {}}
        self._timers: list[tuple[float, int]] = []
        self._due: dict[int, float] = {}
        self._dependents: defaultdict[int, set[int]] = defaultdict(set)

    @property
    def has_work(self) -> bool:
        return bool(self.unrouted or self.serving or any(self._queues.values()))

    @property
    def is_crowded(self) -> bool:
        """Whether a live family is waiting for a place."""
        return bool(self._queues[True]) and self.serving >= _MOST_AT_ONCE

    def reroute(self, sessions: Iterable[int]) -> None:
        self.unrouted.update(dict.fromkeys(sessions))

    def changed(self, session: int) -> None:
        self.reroute((session, *self._dependents.pop(session, ())))

    def when_changed(self, session: int, others: list[int]) -> None:
        for other in others:
            self._dependents[other].add(session)

    def after(self, session: int, seconds: float) -> None:
        due = time.monotonic() + seconds
        if due < self._due.get(session, due + 1):
            self._due[session] = due
            heapq.heappush(self._timers, (due, session))

    def fire_timers(self) -> float | None:
        """Queue the sessions whose time has come. Returns the seconds until the next timer."""
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            due, session = heapq.heappop(self._timers)
            if self._due.get(session) == due:
                del self._due[session]
                self.unrouted[session] = None
        return self._timers[0][0] - now if self._timers else None

    def add(self, session: int, root: int, live: bool) -> None:
        if session in self._family_of and self._family_of[session].root != root:
            self.remove(session)
        family = self._family_of[session] = self._families.setdefault(root, Family(root))
        if session != root:
            family.children.add(session)
        family.ready[session] = None
        if session == root and next(iter(family.ready)) != root:
            # Once the root has a line on the server, its mark tells whether the server has lost the session.
            family.ready = {root: None} | family.ready
        if live and not family.live:
            self._queues[False].pop(family, None)
            family.live = True
        self._enqueue(family)

    def add_again_if_live(self, session: int, root: int) -> bool:
        """Give the session another look, if it is in the root's family and that is live. Returns whether it is."""
        if (family := self._family_of.get(session)) and family.live and family.root == root:
            self.add(session, root, live=True)
            return True
        return False

    def remove(self, session: int) -> None:
        """Take out a session that is owed nothing more."""
        if family := self._family_of.pop(session, None):
            family.ready.pop(session, None)
            family.children.discard(session)
            if session != family.root and not family.children:
                self.unrouted[family.root] = None  # Its end may have waited for this child.
            self._tidy(family)

    def take(self) -> Family | None:
        """The next family to serve, if there is room for one. Live families go first."""
        for live, most in ((True, _MOST_AT_ONCE), (False, _MOST_FOR_BACKLOG)):
            if self._queues[live] and self.serving < most:
                family = next(iter(self._queues[live]))
                del self._queues[live][family]
                family.serving = True
                self.serving += 1
                return family
        return None

    def give_back(self, family: Family) -> None:
        family.serving = False
        self.serving -= 1
        self._enqueue(family)
        self._tidy(family)

    def _enqueue(self, family: Family) -> None:
        if family.ready and not family.serving:
            self._queues[family.live][family] = None

    def _tidy(self, family: Family) -> None:
        if not (family.serving or family.children or family.root in self._family_of):
            self._queues[family.live].pop(family, None)
            del self._families[family.root]
