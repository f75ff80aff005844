"""Read a chat's items, which also hold its children."""

from ...model.facts import Facts, Header, Usage
from ...model.message import Message
from ...model.session import Ref, State
from ..capabilities import QUESTION
from ..fields import count, milliseconds, tables, text, word
from ..parser import Parser
from ..records import Record
from . import items
from .log import DAMAGED_LINES
from .messages import CHILD_FAILURES, SILENT_CHILD, key_of, messages_in

_FULLNESS = {"json": 1, "jsonl": 2}  # A chat from before the log keeps its old file, which is no longer written.


def folder_key(path: str) -> str | None:
    """What a chat shares with the `workspace.json` that names its folder. None if no folder was open."""
    top, workspace, *_ = path.split("/")
    return f"vscode {workspace}" if top == "workspaceStorage" else None


class Chat(Parser):
    """Keeps in `memory`:

    - `requests`: each request that the chat has had, and whether it still stands
    - `latest` and `counts`: the last request, and how many texts and thoughts its response has
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._store = "jsonl" if path.endswith(".jsonl") else "json"
        self.traits.fullness, self.traits.folder_key = _FULLNESS[self._store], folder_key(path)

    def read(self, record: Record) -> None:
        kind, key, row = record["table"], record["key"], record["row"]
        at = milliseconds(row.get("at"))
        child = self._child(word(row.get("agent")))
        if messages := messages_in(kind, key, row, self._store):
            self.say(messages, at, speaker=child)
        if kind == items.SESSION:
            self._describe(row)
        elif kind == items.TURN:
            self._count(key, row, milliseconds(row.get("completedAt")) or at)
            self._drop_withdrawn(key, row)
        elif kind == items.STATE:
            self.end(row["state"], row["reason"])
            self.traits.untimed = row["state"] == "running"
            self.traits.waiting_for = QUESTION if row["modelState"] == items.NEEDS_INPUT else None
        elif kind == items.TASK and child:
            self._start(child, row, at)
        elif kind == items.REPORT and child:
            self._finish(child, row)

    def state_after(self, messages: list[Message]) -> State | None:
        """None, since parts are written again after their turn has ended."""
        return None

    def _describe(self, session: Record) -> None:
        self.traits.saw(milliseconds(session.get("creationDate")))
        self.traits.title = word(session.get("customTitle"))
        self.traits.details = {"damaged lines": str(damaged)} if (damaged := session.get(DAMAGED_LINES)) else {}
        before: dict[str, bool] = self.memory.get("requests", {})
        now = self.memory["requests"] = dict.fromkeys(before, False) | dict.fromkeys(session["requests"], True)
        self.memory["latest"] = session["requests"][-1]
        if any(now[request] != stood for request, stood in before.items()):
            for request in before:  # Each holds to the end, and so until the next.
                self.facts.undo(self.session, key_of(self._store, items.PROMPT, request), undone=not now[request])

    def _drop_withdrawn(self, request: str, turn: Record) -> None:
        """A response that is tried again loses its last parts, and may then grow back."""
        if request != self.memory["latest"]:
            return
        if self.memory.get("counts", {}).get("request") != request:
            self.memory["counts"] = {"request": request}
        for kind in (items.TEXT, items.THINKING):
            now, before = turn[kind], self.memory["counts"].get(kind, turn[kind])
            for number in range(min(now, before), max(now, before)):
                key = key_of(self._store, kind, f"{request} {number}")
                self.facts.undo(self.session, key, key, undone=number >= now)
            self.memory["counts"][kind] = now

    def _count(self, request: str, turn: Record, at: int | None) -> None:
        """A request's `promptTokens` are only its last response's, so its input is unknown without `modelTotals`."""
        self.traits.saw(at)
        *service, chosen = text(turn.get("modelId")).split("/", 1)
        provider = "github-copilot" if service in ([], ["copilot"], ["github.copilot-chat"]) else service[0]
        self.traits.model = word(turn.get("resolvedModel")) or word(chosen) or self.traits.model
        totals = tables(turn.get("modelTotals"))
        for index, total in enumerate(totals):
            cached, output = count(total.get("cachedTokens")), count(total.get("outputTokens"))
            model, taken = word(total.get("model")), max(count(total.get("inputTokens")), cached)
            self.spend(Usage(f"{request} {index}", model, taken, cached, 0, output, provider, summed=True), at)
        if not totals and (output := count(turn.get("completionTokens"))):
            self.spend(Usage(f"{request} 0", None, None, 0, 0, output, provider, summed=True), at)

    def _child(self, name: str | None) -> Ref | None:
        """A child's id is that of its call, which some models repeat from chat to chat."""
        if name is None:
            return None
        traits = self.facts.traits(child := Ref(name, self.session.name))
        if not traits.verdict:
            traits.verdict, traits.top_level = "subagent", self.session.name
            traits.state, traits.untimed = "running", True
            traits.fullness, traits.folder_key = self.traits.fullness, self.traits.folder_key
            self.facts.link(child, self.session, "family", name, None)
        return child

    def _start(self, child: Ref, task: Record, at: int | None) -> None:
        traits = self.facts.traits(child)
        traits.agent, traits.title = word(task.get("agentName")), word(task.get("description"))
        traits.model = word(task.get("modelName"))
        self.facts.link(child, self._child(word(task.get("parent"))) or self.session, "spawn", child.name, at)

    def _finish(self, child: Ref, report: Record) -> None:
        words = text(report.get("text"))
        self.facts.traits(child).untimed = False
        if words.startswith(CHILD_FAILURES):
            self.end("failed", words, speaker=child)
        elif words == SILENT_CHILD:
            self.end("no_answer", words, speaker=child)
        elif words:
            self.end("completed", speaker=child)
        else:
            self.end("no_answer" if report["turn"] == "completed" else report["turn"], speaker=child)
