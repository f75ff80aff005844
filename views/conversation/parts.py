"""A conversation as a stream of parts, for any renderer. Call it inside `reading()`.

The stream is flat, so that no depth of family needs recursion, and no length of session needs memory.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import orjson

from ...archive import Archive
from ...archive.listing import is_withheld
from ...archive.messages import StoredMessage
from ...importer.message_text import Texts
from ...model.facts import Message
from ...model.session import Session
from ...vendors.fields import remember, table
from ..agent import Agent
from ..sanitizer import Sanitizer
from ..text import one_line, shortened
from ..usage import Costs

DEEPEST_NESTING = 6  # Levels. Agents further down keep their place in the order, but are indented no more.

_PREVIEW = 160  # Characters.
_TELLING_ARGUMENTS = ("description", "command", "cmd", "file_path", "path", "pattern", "query", "url", "task_name")


@dataclass(frozen=True)
class Entry:
    """A message that has passed the sanitizer. A result has its call's tool, if that call was met."""

    part: ClassVar[str] = "entry"
    stored: StoredMessage
    message: Message
    of_subagent: bool = False

    @property
    def speaker(self) -> str:
        """What a subagent is told in the user's role comes, as a rule, from another agent."""
        return "Task" if self.of_subagent and self.message.role == "user" else self.message.role.capitalize()

    @cached_property
    def arguments(self) -> dict[str, Any] | None:
        """Of a call that has them as a JSON object."""
        try:
            given = orjson.loads(self.message.text) if self.message.kind == "tool_call" else None
            orjson.dumps(given)  # It reads deeper nesting than it writes.
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            return None
        return table(given) or None

    @property
    def preview(self) -> str:
        given = self.arguments or {}
        telling = (value for value in (*map(given.get, _TELLING_ARGUMENTS), *given.values()) if isinstance(value, str))
        opening = one_line(next(telling, self.message.text)[: 4 * _PREVIEW])
        return shortened(opening.replace("**", "") if self.message.kind == "thinking" else opening, _PREVIEW)


@dataclass(frozen=True)
class Edge:
    """`inherit` and `own` stand around a run of inherited messages, and `enter` and `leave` around a child's parts.

    A child that is not nested is one `card`.
    """

    part: str
    agent: Agent


Part = Entry | Edge


class Conversation:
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

    @property
    def has_children(self) -> bool:
        return bool(self._children[self._top.id])

    def parts(self) -> Iterator[Part]:
        """Each child follows the call that spawned it. Those with no such call follow the last message."""
        stack = [(self.agent, self._own_parts(self.agent))]
        while stack:
            agent, parts = stack[-1]
            if (part := next(parts, None)) is None:
                stack.pop()
                if stack:
                    yield Edge("leave", agent)
            elif self.tree and isinstance(part, Edge) and part.part == "card":
                stack.append((part.agent, self._own_parts(part.agent)))
                yield Edge("enter", part.agent)
            else:
                yield part

    def excerpt(self, messages: list[StoredMessage], *, last: bool) -> Iterator[Part]:
        """The parts for some of the messages. The last excerpt has the children whose calls are in no other."""

        def stray(unplaced: list[Session]) -> list[Session]:
            calls = ((child, self._archive.calls.spawning(child)) for child in unplaced if last)
            return [child for child, call in calls if not (call and call.session == self._top.id)]

        return self._parts(self.agent, messages, stray)

    def _own_parts(self, agent: Agent) -> Iterator[Part]:
        return self._parts(agent, self._archive.messages.of_session(agent.session.id), list)

    def _parts(
        self, agent: Agent, messages: Iterable[StoredMessage], stray: Callable[[list[Session]], list[Session]]
    ) -> Iterator[Part]:
        children = self._children[agent.session.id]
        unplaced: defaultdict[str | None, list[Session]] = defaultdict(list)
        for child in children:
            unplaced[child.spawn_call].append(child)
        tools: dict[str, Any] = {}
        inheriting = False
        for stored in messages:
            if stored.inherited != inheriting:
                inheriting = stored.inherited
                yield Edge("inherit" if inheriting else "own", agent)
            message = self.sanitizer.message(self._texts.of(stored))
            if message.kind == "tool_result":
                message = message._replace(tool=message.tool or tools.get(message.call or ""))
            yield Entry(stored, message, agent.session.verdict == "subagent" and not inheriting)
            if message.kind == "tool_call" and message.call:
                remember(tools, message.call, message.tool)
                if not inheriting:
                    yield from (Edge("card", self._agent(child)) for child in unplaced.pop(message.call, ()))
        if inheriting:
            yield Edge("own", agent)
        for child in stray([child for child in children if child.spawn_call in unplaced]):
            yield Edge("card", self._agent(child))

    def _agent(self, session: Session) -> Agent:
        return Agent.of(self._archive, session, self.sanitizer, self._costs, self._top)
