"""A conversation as a stream of parts, for any renderer. Call it inside `reading()`.

The stream is flat, so that no depth of family needs recursion, and only one row's text is in memory at a time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from ...archive import Archive
from ...archive.viewing.listing import is_withheld
from ...importer.message_text import Texts
from ...model.session import Session
from .. import figures
from ..agent import Agent
from ..sanitizer import Sanitizer
from ..usage import Costs
from .entry import Entry
from .outline import Outline
from .report import Report, report_of

DEEPEST_NESTING = 6  # Levels. Agents further down keep their place in the order, but are indented no more.

_BATCH = 500  # Rows.
_DAY = "%A, %B %d, %Y"


@dataclass(frozen=True)
class Edge:
    """`inherit` and `own` stand around a run of inherited messages, and `enter` and `leave` around a child's parts.

    A child that is not nested is one `card`.
    """

    part: Literal["inherit", "own", "enter", "leave", "card"]
    agent: Agent


@dataclass(frozen=True)
class Day:
    """Stands before the first message of a later day."""

    part: ClassVar[str] = "day"
    date: str


Part = Entry | Edge | Day


class Conversation:
    """One session's conversation. With `tree`, its descendants' are nested in it."""

    def __init__(self, archive: Archive, session: Session, sanitizer: Sanitizer, costs: Costs, *, tree: bool) -> None:
        self.sanitizer = sanitizer
        self.tree = tree
        self._archive = archive
        self._costs = costs
        self._top = session
        self._texts = Texts(archive)
        self._children: defaultdict[int | None, list[Session]] = defaultdict(list)
        # The sort keeps the order from telling when a withheld member started.
        for member in sorted(archive.listing.members(session.root), key=is_withheld):
            self._children[member.parent].append(member)
        self.agent = self._agent(session)

    def family(self) -> Iterator[Agent]:
        """The session and all below it, depth first."""
        waiting = [self._top]
        while waiting:
            yield self._agent(session := waiting.pop())
            waiting += reversed(self._children[session.id])

    def children(self) -> Iterator[Agent]:
        return map(self._agent, self._children[self._top.id])

    @property
    def has_children(self) -> bool:
        return bool(self._children[self._top.id])

    def report(self, agent: Agent) -> Report:
        return report_of(self._archive, agent.session, self.sanitizer, self._texts)

    def parts(self) -> Iterator[Part]:
        """Each child follows the call that spawned it. Those with no such call follow the last message."""
        stack = [(self.agent, self._all_parts(self.agent))]
        while stack:
            agent, parts = stack[-1]
            if (part := next(parts, None)) is None:
                stack.pop()
                if stack:
                    yield Edge("leave", agent)
            elif self.tree and isinstance(part, Edge) and part.part == "card":
                stack.append((part.agent, self._all_parts(part.agent)))
                yield Edge("enter", part.agent)
            else:
                yield part

    def excerpt(self, outline: Outline, rows: Sequence[int], *, last: bool) -> Iterator[Part]:
        """The parts for some of the session's rows. The last excerpt has the children whose calls are in no row."""
        return self._parts(self.agent, outline, rows, last=last)

    def _all_parts(self, agent: Agent) -> Iterator[Part]:
        if not agent.session.listed:  # It may be withheld, and messages are not guarded themselves.
            return (Edge("card", self._agent(child)) for child in self._children[agent.session.id])
        outline = Outline(self._archive, agent.session.id)
        return self._parts(agent, outline, outline.rows(), last=True)

    def _parts(self, agent: Agent, outline: Outline, rows: Sequence[int], *, last: bool) -> Iterator[Part]:
        children: defaultdict[int | None, list[Session]] = defaultdict(list)
        for child in self._children[agent.session.id]:
            call = self._archive.calls.spawning(child)
            children[outline.row_of(call.message) if call and call.message in outline.numbers else None].append(child)
        inheriting, day = False, figures.local_time(agent.session.started_at, _DAY)
        for entry in self._entries(agent, outline, rows):
            if entry.stored.inherited != inheriting:
                inheriting = entry.stored.inherited
                yield Edge("inherit" if inheriting else "own", agent)
            if not inheriting and (today := figures.local_time(entry.stored.at, _DAY)) not in ("", day):
                yield Day(day := today)
            yield entry
            yield from (Edge("card", self._agent(child)) for child in children[entry.stored.id])
        if inheriting:
            yield Edge("own", agent)
        yield from (Edge("card", self._agent(child)) for child in children[None] if last)

    def _entries(self, agent: Agent, outline: Outline, rows: Sequence[int]) -> Iterator[Entry]:
        for start in range(0, len(rows), _BATCH):
            results = {row: outline.result_of(row) for row in rows[start : start + _BATCH]}
            stored = self._archive.messages.with_ids([*results, *filter(None, results.values())])
            for row, result in results.items():
                message = self.sanitizer.message(self._texts.of(stored[row]))
                output = self.sanitizer.message(self._texts.of(stored[result])) if result else None
                failed = outline.calls[row].failed if row in outline.calls else message.failed
                number, result_number = outline.numbers[row], result and outline.numbers[result]
                program = tuple(outline.numbers[each] for each in outline.program_of(row))
                yield Entry(agent, number, stored[row], message, output, result_number, bool(failed), program)

    def _agent(self, session: Session) -> Agent:
        return Agent.of(self._archive, session, self.sanitizer, self._costs, self._top)
