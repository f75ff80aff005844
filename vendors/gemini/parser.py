"""Read a transcript's records in order. What a rewind or a patch removes was said and paid for, and so it stays."""

import re

from ...model.facts import Facts, Header, Message, Usage
from ...model.message import Role
from ...model.session import Ref
from ..fields import count, moment, remember, strings, table, tables, text, word
from ..parser import Parser
from ..records import Record
from . import layout, spawns
from .documents import as_appended
from .messages import ANSWER, SESSION_CONTEXT, identity, messages_in, text_key

_IMPORTED = "Imported session from "
_WORKSPACE = re.compile(rf"{SESSION_CONTEXT}(?s:.*?)Workspace Directories:\*\*\n((?: +- .+\n)+)")
_LOCAL_COMMAND = re.compile(r"/(?:clear|quit|exit|help|model|auth|resume|stats|about|settings)(?:\s|$)")
_LISTED = re.compile(r" +- (.+)\n")


class GeminiParser(Parser):
    """Keeps in `memory`:

    - `imported_at`: when `--session-file` made the session; older messages are copies
    - `newest`, `before`: the newest message's id, and the session's time before that was first written
    - `roles`: who said each recent text, which patches and snapshots do not tell
    - `forgot`: there were more texts than that
    """

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._is_child = header.verdict == "subagent"
        self._parent = layout.parent_of(path, header.session) if self._is_child else None
        self._roles: dict[str, Role] = memory.setdefault("roles", {})

    def read(self, record: Record) -> None:
        record = as_appended(record)
        if self._is_child and self.traits.state is None:
            self.traits.state, self.traits.top_level = "running", self._parent
            if self._parent:
                self.child_of(Ref(self._parent), moment(record.get("startTime")), kind="family")
        messages = messages_in(record)
        if "$patch" in record:
            if not any(map(self._is_new_text, messages)):
                self._restate(messages)
        elif "$set" in record:
            self._read_set(table(record["$set"]), messages)
        elif "$rewindTo" in record:
            self._rewind(text(record["$rewindTo"]))
        elif "type" in record:
            self._read_message(record, messages)
        else:
            self._read_header(record)

    def is_conversation(self, message: Message) -> bool:
        return message.role != "system" and not (message.role == "user" and _LOCAL_COMMAND.match(message.text))

    def state_after(self, messages: list[Message]) -> None:
        """Messages are written again out of turn, so only `_follow_turn` moves the state."""

    def _read_header(self, fields: Record) -> None:
        """`lastUpdated` is not used: the two forms of one session would disagree on it."""
        if self.traits.began is None:
            self.traits.saw(moment(fields.get("startTime")))
        self.traits.folder_key = self.traits.folder_key or word(fields.get("projectHash"))
        self._read_fields(fields)

    def _read_fields(self, fields: Record) -> None:
        self._note_workspace(strings(fields.get("directories")))
        if not self._is_child:
            self.traits.title = word(fields.get("summary")) or self.traits.title

    def _read_set(self, fields: Record, messages: list[Message]) -> None:
        self._read_fields(fields)
        if snapshot := tables(fields.get("messages")):
            # A snapshot mostly says less than the lines before it. It is read only if it surely holds a new text.
            if not self.memory.get("forgot") and any(map(self._is_new_text, messages)):
                self._restate(messages)
                for record in snapshot:
                    self._count(record, moment(record.get("timestamp")))
        elif messages and self._is_child and self.traits.state != "completed":
            # The summary is cut short, so it stands in for the answer only where `complete_task` is not recorded.
            self._tell(messages, self.traits.updated_at)
            self.end("completed")

    def _rewind(self, name: str) -> None:
        for key in (f"{name} thought 0", text_key(name)):
            self.facts.undo(self.session, key)
        if self.traits.state == "running" and not self._is_child:
            self.end("interrupted")

    def _read_message(self, record: Record, messages: list[Message]) -> None:
        traits, at, calls = self.traits, moment(record.get("timestamp")), tables(record.get("toolCalls"))
        if record["type"] == "info" and text(record.get("content")).startswith(_IMPORTED):
            self.memory["imported_at"] = at
            # Only a file is named. An origin that is never listed keeps the copy home under any limited scope.
            self.facts.origin(self.session, Ref(f"origin of {self.session.name}"))
        if self.memory.get("newest") != identity(record):
            self.memory.update(newest=identity(record), before=traits.updated_at)
        late, before = {word(call.get("id")) for call in calls if _ended_by(call, at)}, self.memory["before"]
        messages = [m._replace(at=before) if m.kind == "tool_call" and m.call in late else m for m in messages]
        self._tell(messages, at, inherited=self._is_copy(at))
        self._count(record, at)
        if self._is_copy(at):
            return
        self._follow_turn(record["type"], calls, messages)
        for call in calls:
            traits.saw(moment(call.get("timestamp")))
            if not self._is_child:
                spawns.called(self.session, call, before if _ended_by(call, at) else at, self.facts)

    def _restate(self, messages: list[Message]) -> None:
        recast = [message._replace(role=self._roles.get(message.key, message.role)) for message in messages]
        self._tell(recast, self.traits.updated_at)

    def _tell(self, messages: list[Message], at: int | None, *, inherited: bool = False) -> None:
        traits = self.traits
        typed = None if inherited else next((message.text for message in messages if message.role == "user"), None)
        if typed and traits.model is None and (traits.prompt or "").startswith("/"):
            traits.prompt = None  # That command never reached a model.
        if typed and traits.prompt is None and self._parent:
            spawns.prompted(self.session, self._parent, typed, at, self.facts)
        self.say(messages, at, inherited=inherited)
        for message in messages:
            if self._is_new_text(message):
                held = len(self._roles)
                remember(self._roles, message.key, message.role)
                self.memory["forgot"] = len(self._roles) == held
            if message.role == "system" and (workspace := _WORKSPACE.match(message.text)):
                self._note_workspace(_LISTED.findall(workspace[1]))

    def _follow_turn(self, kind: object, calls: list[Record], messages: list[Message]) -> None:
        """No record marks the start or end of a turn. A child ends by `complete_task`, or as its parent says."""
        words = {message.role: message.text for message in messages if message.kind == "text"}
        running = self.traits.state == "running"
        if self._is_child:
            if any(message.key == ANSWER for message in messages):
                self.end("completed")
        elif calls:
            self.end("interrupted" if all(call.get("status") == "cancelled" for call in calls) else "running")
        elif "user" in words:
            self.end("completed" if _LOCAL_COMMAND.match(words["user"]) else "running")
        elif "assistant" in words:
            self.end("completed")
        elif running and kind == "error":
            self.end("failed", words.get("system"))
        elif running and kind == "info" and words.get("system", "").startswith("Request cancelled"):
            self.end("interrupted", words["system"])

    def _count(self, record: Record, at: int | None) -> None:
        self.traits.model = word(record.get("model")) or self.traits.model
        if tokens := table(record.get("tokens")):
            taken = count(tokens.get("input")) + count(tokens.get("tool"))
            given = count(tokens.get("output")) + count(tokens.get("thoughts"))
            usage = Usage(identity(record), None, taken, count(tokens.get("cached")), 0, given)
            self.spend(usage, at, inherited=self._is_copy(at))

    def _is_new_text(self, message: Message) -> bool:
        return message.kind == "text" and message.key not in self._roles

    def _is_copy(self, at: int | None) -> bool:
        return at is not None and at < (self.memory.get("imported_at") or 0)

    def _note_workspace(self, folders: list[str]) -> None:
        for folder in folders:
            self.facts.folder(folder)
            if layout.project_hash(folder) == self.traits.folder_key:
                self.enter(folder)


def _ended_by(call: Record, at: int | None) -> bool:
    """Older releases may make the message only once its calls have ended, so its time is not their start."""
    ended = moment(call.get("timestamp"))
    return at is not None and ended is not None and ended <= at and call.get("result") is not None
