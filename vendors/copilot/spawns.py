"""Who made each call, and so whose child each subagent is."""

from ...model.facts import Facts
from ...model.session import Ref
from ..fields import opening, remember, table, text, word
from ..records import Record
from .messages import SPAWNING_TOOL


class Spawns:
    """Keeps in `memory`:

    - `calls`: each open call, with the agent that made it, its tool, and the task it gives
    - `unplaced`: the children whose first event is lost, and whose call is not known yet
    """

    def __init__(self, top_level: Ref, memory: Record, facts: Facts) -> None:
        self._top_level = top_level
        self._calls: dict[str, Record] = memory.setdefault("calls", {})
        self._unplaced: Record = memory.setdefault("unplaced", {})
        self._facts = facts

    def agent(self, name: str | None) -> Ref:
        """The child with this id, or else the top level. An id can be a call's, which some providers repeat."""
        return Ref(name, self._top_level.name) if name else self._top_level

    def called(self, caller: str | None, tool: str | None, request: Record) -> bool:
        """Returns whether the call is new."""
        call, arguments = text(request.get("toolCallId")), table(request.get("arguments"))
        asked = {"caller": caller, "tool": tool}
        if tool == SPAWNING_TOOL:
            asked |= {"agent": word(arguments.get("agent_type")), "title": word(arguments.get("description"))}
            asked["prompt"] = opening(text(arguments.get("prompt")))
        is_new = call not in self._calls
        remember(self._calls, call, asked)
        return is_new

    def returned(self, call: str) -> None:
        """A call that starts a child in the background may return before that child has started."""
        if table(self._calls.get(call)).get("tool") != SPAWNING_TOOL:
            self._calls.pop(call, None)

    def place(self, child: Ref, kind: str, data: Record, at: int | None) -> None:
        """Link a child to its parent, from `subagent.started` or else from the first event that names the call."""
        traits = self._facts.traits(child)
        call = spawning_call(kind, data)
        if traits.verdict and not (call and child.name in self._unplaced):
            return
        traits.verdict, traits.top_level = "subagent", self._top_level.name
        asked = self._calls.pop(call or "", {})
        traits.agent = word(data.get("agentName")) or asked.get("agent")
        traits.title, traits.prompt = asked.get("title"), traits.prompt or asked.get("prompt")
        if asked:
            self._facts.link(child, self.agent(asked["caller"]), "spawn", call, at)
        elif kind == "subagent.started" and (parent := word(data.get("parentId"))):
            self._facts.link(child, self.agent(parent), "header", call, at)
        else:
            self._facts.link(child, self._top_level, "family", call, at)
        if call or kind == "subagent.started":
            self._unplaced.pop(child.name, None)
        else:
            remember(self._unplaced, child.name, None)


def spawning_call(kind: str, data: Record) -> str | None:
    """The call that spawned the child whose event this is, if the event names it."""
    return word(data.get("toolCallId" if kind.startswith("subagent.") else "parentToolCallId"))
