"""Read a conversation's lines in order: who it is, which items are its own, its children and its usage."""

from ...model.facts import Header
from ...model.message import Message
from ...model.session import Ref, State
from ..fields import embedded, opening, remember, seconds, table, text, word
from ..markup import title_from
from ..parser import Parser, reason_in
from ..records import Record
from ..tools import is_spawn
from . import mirrors, schema
from .messages import messages_in
from .naming import naming
from .schema import item_type, label, plain_id
from .usage import additions

_INTERRUPTED = "[System: interrupted]"
_IDLE, _RUNNING, _WAITING, _FAILED = 1, 2, 3, 4


def header_of(row: Record) -> Header | None:
    name, workspace = plain_id(row.get("id")), row.get("workspace_id")
    is_child = row.get("parent_conversation_id") or row.get("kind") in (2, "sub_agent")
    return Header(Ref(name, str(workspace or "")), "subagent" if is_child else "not_subagent") if name else None


class Conversation(Parser):
    """Keeps in `memory`:

    - `created`, `status`, `mirror`: from the latest version of its row
    - `linked`: the parent and the call that were last reported
    - `may_copy`: it is top level and was not imported, so old items are a fork's copies
    - `copied`: the position of the last of those
    - `position`, `ending`, `error`: the furthest item, and how the items up to there end
    - `prompted`: the position of its first prompt
    - `calls`, `children`: the spawning calls that await their result, and the children whose call is known
    - `usage`: the totals that have been counted
    """

    def read(self, record: Record) -> None:
        row, memory, traits = table(record.get("row")), self.memory, self.traits
        if record.get("table") == schema.CONVERSATIONS:
            self._describe(row)
            self._relate(row)
        elif record.get("table") == schema.ITEMS:
            self._item(row)
        else:
            self._usage(row)
        traits.state = _state(memory.get("ending", "running"), memory.get("status"), traits.closed)
        traits.reason = memory.get("error")
        # The labels that mark a mirror come after its row, but before its items.
        traits.may_merge = bool(memory.get("mirror")) or "position" not in memory

    def _describe(self, row: Record) -> None:
        traits, created = self.traits, seconds(row.get("created_at"))
        traits.saw(created)
        traits.agent, traits.title, traits.closed = naming(row, self.session.name)
        traits.model = word(row.get("model")) or traits.model
        traits.prompt = opening(label(row, "codex_native.prompt") or "") or traits.prompt
        details = {"branch": word(row.get("git_branch")), "nickname": label(row, "codex_native.agent_nickname")}
        traits.details = {key: value for key, value in details.items() if value}
        traits.branch = traits.branch or details["branch"]
        self.enter(row.get("workspace"))
        if created != self.memory.get("created"):
            self.memory.pop("position", None)
        self.memory.update(created=created, status=row.get("live_status"), mirror=mirrors.program(row))

    def _relate(self, row: Record) -> None:
        session, traits, facts = self.session, self.traits, self.facts
        if (spelt := text(row.get("id"))) != session.name:
            facts.same(self._sibling(spelt), session)
        if original := mirrors.original(row):
            facts.same(session, original)
        if (header := header_of(row)) and header.verdict == "subagent":
            traits.verdict, traits.spawned = "subagent", True
            # A mirror may give way to a session of another vendor, and no stream can be addressed to it then.
            traits.top_level = None if row.get("under_mirror") else plain_id(row.get("root_conversation_id"))
        elif origin := plain_id(label(row, "fork.source_id")):
            traits.forked_from = label(row, "fork.source_id")
            for holder in filter(None, (session, original)):  # omnigent may write the copies into its transcript.
                facts.origin(holder, self._sibling(origin))
        self.memory["may_copy"] = not traits.spawned and not label(row, "import.source")
        call = label(row, "claude_native.tool_use_id") or label(row, "codex_native.collab_tool_call_id")
        if (parent := plain_id(row.get("parent_conversation_id"))) and [parent, call] != self.memory.get("linked"):
            self.memory["linked"] = [parent, call]
            self.child_of(self._sibling(parent), self.memory["created"], call, "registry")
            facts.claim(session, self._token(parent, session.name))

    def _item(self, item: Record) -> None:
        messages, at, position = messages_in(item), seconds(item.get("created_at")), int(item["position"])
        inherited = self._is_copy(position, at, messages)
        self.say(messages, at, inherited=inherited)
        if position >= self.memory.get("position", 0):
            self.memory["position"] = position
            if ending := self._ending(item, messages):
                self.memory.update(ending=ending, error=reason_in(messages[0].text) if ending == "failed" else None)
        for message in () if inherited else messages:
            self._follow(message, position, at)

    def _ending(self, item: Record, messages: list[Message]) -> State | None:
        """The state after an item, or None if the item leaves the turn as it was."""
        data = table(item["data"])
        if messages and item_type(item) == "error":
            return None if data.get("level") == "info" else "failed"
        if any(data.get("interrupted") or (m.role == "system" and m.text.startswith(_INTERRUPTED)) for m in messages):
            return "interrupted"
        return self.state_after(messages)

    def _is_copy(self, position: int, at: int | None, messages: list[Message]) -> bool:
        """A fork opens with items that are older than itself. Within its first second, its own begin with a prompt."""
        memory, created = self.memory, self.memory.get("created")
        if not memory.get("may_copy") or at is None or created is None:
            return False
        if position <= memory.get("position", -1):
            return at <= created and position <= memory.get("copied", -1)
        if memory.get("copied") != memory.get("position"):
            return False
        unprompted = "copied" in memory and not any(message.role == "user" for message in messages)
        if at > created or (at == created and not unprompted):
            return False
        if "copied" not in memory and not self.traits.forked_from:  # Nobody can vouch that its origin may leave.
            self.facts.origin(self.session, self._sibling(f"origin of {self.session.name}"))
        memory["copied"] = position
        return True

    def _follow(self, message: Message, position: int, at: int | None) -> None:
        calls: Record = self.memory.setdefault("calls", {})
        children: Record = self.memory.setdefault("children", {})
        if message.role == "user" and self.memory.setdefault("prompted", position) == position:
            self.traits.prompt = title_from(message.text)
        elif message.call and is_spawn(message):
            remember(calls, message.call, at)
        elif message.call and message.kind == "tool_result" and message.call in calls:
            called_at, result = calls.pop(message.call), table(embedded(message.text))
            child = plain_id(result.get("conversation_id"))
            if child and result.get("kind") == "sub_agent" and child not in children:
                remember(children, child, True)
                self.facts.offer(self.session, self._token(self.session.name, child), message.call, called_at)

    def _usage(self, row: Record) -> None:
        if type(row.get("session_usage")) is not dict:
            raise ValueError("usage that is no JSON object")
        for usage in additions(row["session_usage"], self.memory.setdefault("usage", {}), self.traits.model):
            self.traits.model = self.traits.model or usage.model
            self.facts.usage(self.session, usage, seconds(row.get("updated_at")), False)

    def _sibling(self, name: str) -> Ref:
        """A conversation in the same workspace."""
        return Ref(name, self.session.scope)

    def _token(self, parent: str, child: str) -> str:
        """Joins a child to its call. It names both sides, since anyone may send to a child, and forks copy results."""
        return f"omnigent {self.session.scope} {parent} {child}"


def _state(ending: State, status: object, closed: bool) -> State:
    """From how the items end, and what the runner last reported."""
    if status in (_RUNNING, _WAITING) and not closed:
        return "running"
    if ending != "running":  # Even if it is marked as failed, as 0.6.0 marks all whose runner exits.
        return ending
    if status == _IDLE:
        return "no_answer"
    return "interrupted" if closed else "failed" if status == _FAILED else "running"
