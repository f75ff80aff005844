"""A family as lanes on one time axis. Call it inside `reading()`."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from ..archive import Archive
from ..model import clock
from .agent import Agent
from .axis import Axis, Span, joined

DEEPEST_GUIDE = 8  # Levels. A lane further down says its depth instead.

_GRAIN = 20 * clock.SECOND
_PAUSE = 90 * clock.SECOND  # A lane that is silent for longer is drawn as waiting.
_FINEST = 0.4  # Percent of the axis. A narrower pause could not be seen.
_STOPS = 50  # On the whole axis. A narrower stop would be hard to click.


class Bar(NamedTuple):
    start: float
    end: float

    @property
    def width(self) -> float:
        return round(self.end - self.start, 2)


class Stop(NamedTuple):
    """A piece of a lane that leads to one moment of its conversation."""

    bar: Bar
    at: int


class Arrow(NamedTuple):
    place: float
    anchor: float
    """The nearest place on the parent's bar, whose records may not reach as far as the arrow."""
    rise: int
    """How many lanes further up the parent is."""
    from_call: bool
    """Whether the arrow stands at the spawning call. If that is unknown, it stands at the child's start."""


class Lane(NamedTuple):
    agent: Agent
    guides: list[str]
    """The pieces of the tree to its left: `stem`, `blank`, and at the end `fork` or `last`."""
    life: Bar | None
    work: list[Bar]
    arrow: Arrow | None
    stops: list[Stop]
    descendants: int
    folded: bool
    """Its descendants have no lanes."""


class Timeline:
    """The axis, and a lane for each agent that is not folded away."""

    def __init__(self, archive: Archive, agents: list[Agent], folded: Collection[int] = ()) -> None:
        """The agents are one whole family, depth first. Folding a session's subtree leaves the axis as it is."""
        self._archive, self._folded = archive, folded
        self._rows: dict[int, int] = {}
        self._children: defaultdict[int | None, list[Agent]] = defaultdict(list)
        self._descendants: defaultdict[int | None, int] = defaultdict(int)
        for agent in agents:
            self._children[agent.session.parent].append(agent)
        for agent in reversed(agents):
            self._descendants[agent.session.parent] += 1 + self._descendants[agent.session.id]
        self._busy = {agent.session.id: _busy(archive, agent) for agent in agents}
        self._called: dict[int, int] = {}
        for agent in agents:
            if (call := archive.calls.spawning(agent.session)) and call.started_at is not None:
                self._called[agent.session.id] = call.started_at
        spans = [span for spans in self._busy.values() for span in spans]
        self.span = (min(spans)[0], max(end for _, end in spans)) if spans else None
        self.axis = Axis([*spans, *((at, at) for at in self._called.values())])
        self.lanes: list[Lane] = []
        for agent in agents:
            if (parent := agent.session.parent) is None or (parent in self._rows and parent not in folded):
                self._rows[agent.session.id] = len(self.lanes)
                self.lanes.append(self._lane(agent))

    def _lane(self, agent: Agent) -> Lane:
        session, place = agent.session, self.axis.place
        work: list[Bar] = []
        for start, end in joined(self._busy[session.id], _PAUSE):
            begun = work.pop().start if work and place(start) - work[-1].end < _FINEST else place(start)
            work.append(Bar(begun, place(end)))
        life = Bar(work[0].start, 100.0 if agent.session.state == "running" else work[-1].end) if work else None
        stops, descendants = self._stops(session.id, life) if life else [], self._descendants[session.id]
        lane = Lane(agent, [], life, work, None, stops, descendants, session.id in self._folded)
        if session.parent is None:
            return lane
        above = self.lanes[self._rows[session.parent]]
        guides = ["stem" if guide in ("stem", "fork") else "blank" for guide in above.guides[: DEEPEST_GUIDE - 1]]
        guides.append("last" if self._children[session.parent][-1] is agent else "fork")
        return lane._replace(guides=guides, arrow=self._arrow(session.id, life, above))

    def _stops(self, session: int, life: Bar) -> list[Stop]:
        """The lane's stops. Each reaches from a message to the next that has room for a stop of its own."""
        moments = [at for at, _ in self._archive.messages.spells(session, max(self.axis.drawn // _STOPS, 1))]
        edges = [life.start, *map(self.axis.place, moments[1:]), life.end]
        return [Stop(Bar(*edges[index : index + 2]), at) for index, at in enumerate(moments)]

    def _arrow(self, child: int, life: Bar | None, parent: Lane) -> Arrow | None:
        if life is None:
            return None
        place = self.axis.place(self._called[child]) if child in self._called else life.start
        anchor = min(max(place, parent.life.start), parent.life.end) if parent.life else place
        return Arrow(place, anchor, self._rows[child] - self._rows[parent.agent.session.id], child in self._called)


def _busy(archive: Archive, agent: Agent) -> list[Span]:
    session = agent.session
    if not session.listed:
        return []
    ends = [(at, at) for at in (session.started_at, session.updated_at) if at]
    return [*ends, *archive.messages.spells(session.id, _GRAIN)]
