"""Read a transcript's records in order. What a rewind or a patch removes was said and paid for, and so it stays."""

from ...model.facts import Facts, Header, Message, Usage
from ...model.session import Ref
from ..fields import count, moment, opening, table, tables, text, word
from ..plugin import Record
from . import folders, layout, spawns, turns
from .messages import identity, messages_in
from .restatements import Restatements

_IMPORTED = "Imported session from "


class Chat:
    """Keeps in `memory`:

    - `imported_at`: when `--session-file` made the session; older messages are copies
    - `newest`, `before`: the newest message's id, and the session's time before that was first written
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        self._session = header.session
        self._is_child = header.verdict == "subagent"
        self._parent = layout.parent_of(path, header.session) if self._is_child else None
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(header.session)
        self._restatements = Restatements(memory)

    def read(self, record: Record) -> None:
        if self._is_child and self._traits.state is None:
            self._open_child(record)
        messages = messages_in(record)
        if "$patch" in record:
            self._tell(self._restatements.of_patch(messages), self._traits.updated_at)
        elif "$set" in record:
            self._set(table(record["$set"]), messages)
        elif "$rewindTo" in record:
            self._move(record, messages)
        elif "type" in record:
            self._message(record, messages)
        else:
            self._header(record)

    def _open_child(self, record: Record) -> None:
        self._traits.state, self._traits.top_level = "running", self._parent
        if self._parent:
            self._facts.link(self._session, Ref(self._parent), "family", None, moment(record.get("startTime")))

    def _header(self, fields: Record) -> None:
        """`lastUpdated` is not used: the two forms of one session would disagree on it."""
        if self._traits.began is None:
            self._traits.saw(moment(fields.get("startTime")))
        self._traits.folder_key = self._traits.folder_key or word(fields.get("projectHash"))
        self._fields(fields)

    def _fields(self, fields: Record) -> None:
        for folder in folders.in_fields(fields):
            self._workspace(folder)
        if not self._is_child:
            self._traits.title = word(fields.get("summary")) or self._traits.title

    def _set(self, fields: Record, messages: list[Message]) -> None:
        self._fields(fields)
        if snapshot := tables(fields.get("messages")):
            if told := self._restatements.of_snapshot(messages):
                self._tell(told, self._traits.updated_at)
                for record in snapshot:
                    self._count(record, moment(record.get("timestamp")))
        elif messages and self._is_child and self._traits.state != "completed":
            # The summary is cut short, so it stands in for the answer only where `complete_task` is not recorded.
            self._tell(messages, self._traits.updated_at)
            self._move(fields, messages)

    def _message(self, record: Record, messages: list[Message]) -> None:
        traits, at = self._traits, moment(record.get("timestamp"))
        if record["type"] == "info" and text(record.get("content")).startswith(_IMPORTED):
            self._memory["imported_at"] = at
            # Only a file is named. An origin that is never listed keeps the copy home under any limited scope.
            self._facts.origin(self._session, Ref(f"origin of {self._session.name}"))
        if self._memory.get("newest") != identity(record):
            self._memory.update(newest=identity(record), before=traits.updated_at)
        traits.saw(at)
        late = {word(call.get("id")) for call in tables(record.get("toolCalls")) if _ended_by(call, at)}
        before = self._memory["before"]
        messages = [m._replace(at=before) if m.kind == "tool_call" and m.call in late else m for m in messages]
        self._tell(messages, at, inherited=self._is_copy(at))
        self._count(record, at)
        for folder in folders.in_calls(record, traits.cwd):
            self._facts.folder(folder)
        if self._is_copy(at):
            return
        self._move(record, messages)
        for call in tables(record.get("toolCalls")):
            traits.saw(moment(call.get("timestamp")))
            if not self._is_child:
                spawns.called(self._session, call, before if _ended_by(call, at) else at, self._facts)

    def _tell(self, messages: list[Message], at: int | None, *, inherited: bool = False) -> None:
        self._facts.messages(self._session, messages, at, inherited)
        self._restatements.note(messages)
        for message in messages:
            if message.role == "system":
                for folder in folders.in_context(message):
                    self._workspace(folder)
            elif message.role == "user" and self._traits.prompt is None and not inherited:
                self._traits.prompt = opening(message.text)
                if self._parent:
                    spawns.prompted(self._session, self._parent, message.text, at, self._facts)

    def _move(self, record: Record, messages: list[Message]) -> None:
        state = self._traits.state
        self._traits.state = (
            turns.of_child(state, messages) if self._is_child else turns.of_top_level(state, record, messages)
        )

    def _count(self, record: Record, at: int | None) -> None:
        model = word(record.get("model"))
        self._traits.model = model or self._traits.model
        if tokens := table(record.get("tokens")):
            taken, cached = count(tokens.get("input")), count(tokens.get("cached"))
            given = count(tokens.get("output")) + count(tokens.get("thoughts"))
            usage = Usage(identity(record), model, taken, cached, 0, given)
            self._facts.usage(self._session, usage, at, self._is_copy(at))

    def _is_copy(self, at: int | None) -> bool:
        return at is not None and at < (self._memory.get("imported_at") or 0)

    def _workspace(self, folder: str) -> None:
        self._facts.folder(folder)
        if folders.project_hash(folder) == self._traits.folder_key:
            self._traits.cwd = folder


def _ended_by(call: Record, at: int | None) -> bool:
    """Older releases may make the message only once its calls have ended, so its time is not their start."""
    ended = moment(call.get("timestamp"))
    return at is not None and ended is not None and ended <= at and call.get("result") is not None
