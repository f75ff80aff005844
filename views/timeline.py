"""A family as lanes on one time axis. Call it inside `reading()`."""

from collections import defaultdict
from typing import NamedTuple

from ..archive import Archive
from ..model import clock
from .agent import Agent
from .axis import Axis, Span, joined

DEEPEST_GUIDE = 8  # Levels. A lane further down says its depth instead.

_GRAIN = 20 * clock.SECOND
_PAUSE = 90 * clock.SECOND  # A lane that is silent for longer is drawn as waiting.
_FINEST = 0.4  # Percent of the axis. A narrower pause could not be seen.


class Bar(NamedTuple):
    start: float
    end: float

    @property
    def width(self) -> float:
        return round(self.end - self.start, 2)


class Arrow(NamedTuple):
    place: float
    anchor: float
    """The nearest place on the parent's bar, whose records may not reach as far as the arrow."""
    rise: int
    """How many lanes further up the parent is."""
    from_call: bool
    """If not, the call is unknown, and the arrow stands at the child's start."""


class Lane(NamedTuple):
    agent: Agent
    guides: list[str]
    """The pieces of the tree to its left: `stem`, `blank`, and at the end `fork` or `last`."""
    life: Bar | None
    work: list[Bar]
    arrow: Arrow | None


class Timeline:
    def __init__(self, archive: Archive, agents: list[Agent]) -> None:
        """The agents are one whole family, depth first."""
        self._rows = {agent.session.id: row for row, agent in enumerate(agents)}
        self._children: defaultdict[int | None, list[Agent]] = defaultdict(list)
        for agent in agents:
            self._children[agent.session.parent].append(agent)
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
            self.lanes.append(self._lane(agent))

    def _lane(self, agent: Agent) -> Lane:
        session, place = agent.session, self.axis.place
        work: list[Bar] = []
        for start, end in joined(self._busy[session.id], _PAUSE):
            begun = work.pop().start if work and place(start) - work[-1].end < _FINEST else place(start)
            work.append(Bar(begun, place(end)))
        life = Bar(work[0].start, 100.0 if agent.session.state == "running" else work[-1].end) if work else None
        if session.parent is None:
            return Lane(agent, [], life, work, None)
        above = self.lanes[self._rows[session.parent]]
        guides = ["stem" if guide in ("stem", "fork") else "blank" for guide in above.guides[: DEEPEST_GUIDE - 1]]
        guides.append("last" if self._children[session.parent][-1] is agent else "fork")
        return Lane(agent, guides, life, work, self._arrow(agent.session.id, life, above))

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
