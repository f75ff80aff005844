"""Read a transcript's records in order: whose each is, which are copies, and their usage."""

from ...model.facts import Facts, Header, Message, Traits, Usage
from ...model.session import Ref
from ..fields import count, moment, opening, table, word
from ..plugin import Record
from . import layout, teams
from .messages import FORK_NOTICE, is_synthetic, messages_in, response_key
from .spawns import Spawns
from .turns import state_after


class Transcript:
    """Keeps in `memory`:

    - `opened`: the first record of the conversation has been read
    - `diverged`: the copied history, if there was any, is over
    - `named`: the user has set the title, so a generated one no longer replaces it
    """

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        self._path = path
        self._header = header
        self._session = header.session
        self._is_child = header.verdict == "subagent"
        self._memory = memory
        self._facts = facts
        self._traits = facts.traits(header.session)
        self._counted: Usage | None = None
        self._spawns = Spawns(header.session.scope if self._is_child else header.session.name, memory, facts)

    def read(self, record: Record) -> None:
        if folder := word(record.get("cwd")):
            self._facts.folder(folder)
        at = moment(record.get("timestamp"))
        if "uuid" not in record and record.get("type") not in ("user", "assistant"):
            self._bookkeeping(record, at)
            return
        if not self._memory.get("opened"):
            self._open(record, at)
        if self._is_child and (top_level := word(record.get("sessionId"))) and top_level != self._spawns.top_level:
            self._also_under(top_level)
            self._spawns.top_level = top_level
        messages = messages_in(record)
        speaker, traits = self._session, self._traits
        if record.get("isSidechain") is True and not self._is_child:
            self._traits.cwd = self._traits.cwd or folder
            self._traits.saw(at)
            speaker = self._spawns.inline_child(record, messages, at)
            traits = self._facts.traits(speaker)
        inherited = self._is_copy(record, messages)

        traits.saw(at, own=not inherited)
        traits.cwd = traits.cwd or folder
        traits.state = state_after(traits.state, record, messages)
        self._facts.messages(speaker, messages, at, inherited)
        if record.get("type") == "assistant" and not is_synthetic(record):
            self._count(speaker, traits, record, at, inherited)
        if not inherited:
            self._spawns.read(speaker, record, messages, at)
            if traits.prompt is None:
                traits.prompt = next((opening(message.text) for message in messages if message.role == "user"), None)

    def _bookkeeping(self, record: Record, at: int | None) -> None:
        kind = record.get("type")
        self._traits.saw(at)
        if kind == "custom-title" and (title := word(record.get("customTitle"))):
            self._traits.title, self._memory["named"] = title, True
        elif kind == "ai-title" and not self._memory.get("named"):
            self._traits.title = word(record.get("aiTitle")) or self._traits.title

    def _open(self, record: Record, at: int | None) -> None:
        self._memory["opened"] = True
        name, top_level, _ = self._session
        if not self._is_child:
            if (origin := word(record.get("sessionId"))) and origin != name:
                self._traits.foreign_start = True
                self._forked_from(origin)
            teams.opened(self._session, record, at, self._facts)
        elif top_level:
            self._facts.link(self._session, Ref(top_level), "family", None, at)
            # After /clear a child goes on under the new session, which is not the one that spawned it.
            self._traits.top_level = None if self._header.continues else top_level
            if (folder := layout.session_folder(self._path)) and folder != top_level:
                self._also_under(folder)
            if run := layout.workflow_of(self._path):
                self._facts.claim(self._session, layout.token(top_level, run))

    def _also_under(self, top_level: str) -> None:
        """/branch copies a child to a new session, where its sidecar and its later children know it by that."""
        self._facts.alias(self._session, Ref(self._session.name, top_level))

    def _is_copy(self, record: Record, messages: list[Message]) -> bool:
        """Whether the record is marked as a copy. A mark also betrays the unmarked records that led up to it."""
        leading = not self._memory.get("diverged")
        if self._is_child:
            if leading and any(message.kind == "text" and message.text.startswith(FORK_NOTICE) for message in messages):
                self._memory["diverged"] = True
                self._disown_so_far()
            return False
        origin = word(table(record.get("forkedFrom")).get("sessionId")) or word(record.get("requestSessionId"))
        if origin is None or origin == self._session.name:
            if record.get("type") == "assistant" and not is_synthetic(record):
                self._memory["diverged"] = True
            return False
        self._forked_from(origin)
        if leading:
            self._disown_so_far()
        return True

    def _forked_from(self, origin: str) -> None:
        self._traits.forked_from = origin
        self._facts.origin(self._session, Ref(origin))

    def _disown_so_far(self) -> None:
        self._facts.inherited_so_far(self._session)
        self._traits.started_at = self._traits.prompt = None

    def _count(self, speaker: Ref, traits: Traits, record: Record, at: int | None, inherited: bool) -> None:
        message = table(record.get("message"))
        traits.model = word(message.get("model")) or traits.model
        if tokens := table(message.get("usage")):
            read, written = (
                count(tokens.get("cache_read_input_tokens")),
                count(tokens.get("cache_creation_input_tokens")),
            )
            taken, given = count(tokens.get("input_tokens")) + read + written, count(tokens.get("output_tokens"))
            usage = Usage(response_key(record), traits.model, taken, read, written, given)
            if usage != self._counted:  # Each line of a response repeats it.
                self._facts.usage(speaker, usage, at, inherited)
                self._counted = usage
