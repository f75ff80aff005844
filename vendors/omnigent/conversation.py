"""Read a conversation's lines in order: who it is, which items are its own, its children and its usage."""

import os

from ...model.facts import Facts, Header, Message
from ...model.session import Ref
from ..fields import embedded, opening, remember, table, text, word
from ..plugin import Record
from . import mirrors, schema
from .messages import messages_in
from .naming import naming
from .schema import label, plain_id, seconds
from .turns import ending_of, state_of
from .usage import additions

_SPAWNING_TOOLS = ("sys_session_create", "sys_session_send")  # A hosted program puts its MCP prefix before them.


def header_of(row: Record) -> Header | None:
    name, workspace = plain_id(row.get("id")), row.get("workspace_id")
    is_child = row.get("parent_conversation_id") or row.get("kind") in (2, "sub_agent")
    return Header(Ref(name, str(workspace or "")), "subagent" if is_child else "not_subagent") if name else None


class Conversation:
    """Keeps in `memory`:

    - `created`, `status`, `mirror`: from the latest version of its row
    - `linked`: the parent and the call that were last reported
    - `may_copy`: it is top level and was not imported, so old items are a fork's copies
    - `copied`: the position of the last of those
    - `position`, `ending`: the furthest item, and how the items up to there end
    - `prompted`: the position of its first prompt
    - `calls`, `children`: the spawning calls that await their result, and the children whose call is known
    - `usage`: the totals that have been counted
    """

    def __init__(self, session: Ref, memory: Record, facts: Facts) -> None:
        self._session = session
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(session)

    def read(self, record: Record) -> None:
        row, memory, traits = table(record.get("row")), self._memory, self._traits
        if record.get("table") == schema.CONVERSATIONS:
            self._describe(row)
            self._relate(row)
        elif record.get("table") == schema.ITEMS:
            self._item(row)
        else:
            self._usage(row)
        traits.state = state_of(memory.get("ending"), memory.get("status"), traits.closed)
        # The labels that mark a mirror come after its row, but before its items.
        traits.may_merge = bool(memory.get("mirror")) or "position" not in memory

    def _describe(self, row: Record) -> None:
        traits, created = self._traits, seconds(row.get("created_at"))
        traits.saw(created)
        traits.agent, traits.title, traits.closed = naming(row, self._session.name)
        traits.model = word(row.get("model")) or traits.model
        traits.prompt = opening(label(row, "codex_native.prompt") or "") or traits.prompt
        details = {"branch": word(row.get("git_branch")), "nickname": label(row, "codex_native.agent_nickname")}
        traits.details = {key: value for key, value in details.items() if value}
        if folder := word(row.get("workspace")):
            traits.cwd = traits.cwd or folder
            self._facts.folder(folder)
        if created != self._memory.get("created"):
            self._memory.pop("position", None)
        self._memory.update(created=created, status=row.get("live_status"), mirror=mirrors.program(row))

    def _relate(self, row: Record) -> None:
        session, traits, facts = self._session, self._traits, self._facts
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
        self._memory["may_copy"] = not traits.spawned and not label(row, "import.source")
        call = label(row, "claude_native.tool_use_id") or label(row, "codex_native.collab_tool_call_id")
        if (parent := plain_id(row.get("parent_conversation_id"))) and [parent, call] != self._memory.get("linked"):
            self._memory["linked"] = [parent, call]
            facts.link(session, self._sibling(parent), "registry", call, self._memory["created"])
            facts.claim(session, self._token(parent, session.name))

    def _item(self, item: Record) -> None:
        messages, at, position = messages_in(item), seconds(item.get("created_at")), int(item["position"])
        inherited = self._is_copy(position, at, messages)
        self._traits.saw(at, own=not inherited)
        self._facts.messages(self._session, messages, at, inherited)
        is_last = position >= self._memory.get("position", 0)
        if is_last:
            self._memory["position"] = position
        for message in messages:
            if is_last:
                self._memory["ending"] = ending_of(item, message) or self._memory.get("ending")
            if message.kind == "tool_call":
                self._note_folders(table(embedded(message.text)))
            if not inherited:
                self._follow(message, position, at)

    def _is_copy(self, position: int, at: int | None, messages: list[Message]) -> bool:
        """A fork opens with items that are older than itself. Within its first second, its own begin with a prompt."""
        memory, created = self._memory, self._memory.get("created")
        if not memory.get("may_copy") or at is None or created is None:
            return False
        if position <= memory.get("position", -1):
            return at <= created and position <= memory.get("copied", -1)
        if memory.get("copied") != memory.get("position"):
            return False
        unprompted = "copied" in memory and not any(message.role == "user" for message in messages)
        if at > created or (at == created and not unprompted):
            return False
        if "copied" not in memory and not self._traits.forked_from:  # Nobody can vouch that its origin may leave.
            self._facts.origin(self._session, self._sibling(f"origin of {self._session.name}"))
        memory["copied"] = position
        return True

    def _note_folders(self, arguments: Record) -> None:
        for key in ("cwd", "workdir"):
            if folder := word(arguments.get(key)):
                self._facts.folder(os.path.join(self._traits.cwd or "", folder))

    def _follow(self, message: Message, position: int, at: int | None) -> None:
        calls: Record = self._memory.setdefault("calls", {})
        children: Record = self._memory.setdefault("children", {})
        if message.role == "user" and self._memory.setdefault("prompted", position) == position:
            self._traits.prompt = opening(message.text)
        elif message.call and text(message.tool).endswith(_SPAWNING_TOOLS):
            remember(calls, message.call, at)
        elif message.call and message.kind == "tool_result" and message.call in calls:
            called_at, result = calls.pop(message.call), table(embedded(message.text))
            child = plain_id(result.get("conversation_id"))
            if child and result.get("kind") == "sub_agent" and child not in children:
                remember(children, child, True)
                self._facts.offer(self._session, self._token(self._session.name, child), message.call, called_at)

    def _usage(self, row: Record) -> None:
        if type(row.get("session_usage")) is not dict:
            raise ValueError("usage that is no JSON object")
        for usage in additions(row["session_usage"], self._memory.setdefault("usage", {}), self._traits.model):
            self._traits.model = self._traits.model or usage.model
            self._facts.usage(self._session, usage, seconds(row.get("updated_at")), False)

    def _sibling(self, name: str) -> Ref:
        """A conversation in the same workspace."""
        return Ref(name, self._session.scope)

    def _token(self, parent: str, child: str) -> str:
        """Both must name both, since anyone may send to a conversation, and a fork repeats its origin's results."""
        return f"omnigent {self._session.scope} {parent} {child}"
