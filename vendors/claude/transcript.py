"""Read a transcript's records in order: whose each is, which are copies, and how each moves the state."""

from ...model.facts import Facts, Header
from ...model.message import Message
from ...model.session import Ref, State
from ..fields import moment, table, text, word
from ..parser import Parser
from ..records import Record
from . import layout, teams
from .messages import FORK_NOTICE, INTERRUPTED, LOCAL, command_in, is_synthetic, messages_in
from .queue import Queue
from .responses import Responses
from .rewinds import Rewinds
from .spawns import Spawns
from .titles import TITLE_KEYS, Titles


class Transcript(Parser):
    """Keeps in `memory`, beside what its helpers keep there:

    - `opened`: the first record of the conversation has been read
    - `diverged`: the copied history, if there was any, is over
    """

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self._is_child = header.verdict == "subagent"
        self._counted: object = None
        self._spawns = Spawns(self.session.scope if self._is_child else self.session.name, memory, facts)
        self._responses = Responses(memory)
        self._queue = Queue(memory)
        self._rewinds = Rewinds(memory)
        self._titles = Titles(self.traits, memory)

    def read(self, record: Record) -> None:
        at = moment(record.get("timestamp"))
        if folder := word(record.get("cwd")):
            self.facts.folder(folder)
        self.traits.release = word(record.get("version")) or self.traits.release
        if "uuid" in record or record.get("type") in ("user", "assistant") or "attachment" in record:
            self._conversation(record, at, folder)
        else:
            self._bookkeeping(record, at)
        if waiting := self._queue.typed():  # If the file ends here, nothing else will show it.
            self.traits.details["queued_input"] = waiting
        else:
            self.traits.details.pop("queued_input", None)

    def is_conversation(self, message: Message) -> bool:
        """A slash command that runs locally, such as `/clear`, is not. A `!` command and a teammate's message are."""
        return message.role != "system" or message.text.lstrip().startswith(("<bash-input>", "<teammate-message"))

    def state_after(self, messages: list[Message]) -> State | None:
        """The messages alone do not tell. See `_move_state`."""
        return None

    def _bookkeeping(self, record: Record, at: int | None) -> None:
        kind = text(record.get("type"))
        self.traits.saw(at)
        if kind in TITLE_KEYS:
            self._titles.read(kind, record, leaf_seen=self._rewinds.ends_a_turn(text(record.get("leafUuid"))))
        elif kind == "queue-operation":
            self._queue.operate(record, self.facts.place)
        elif kind == "api-request-route":
            self._responses.route(record)
        elif kind == "continued-in" and record.get("sessionId") in (self.session.name, None):
            self._handed_over(word(record.get("continuedInSessionId")))

    def _conversation(self, record: Record, at: int | None, folder: str | None) -> None:
        if not self.memory.get("opened"):
            self._open(record, at)
        if self._is_child and record.get("sessionId") != self._spawns.top_level:
            self._move_under(word(record.get("sessionId")))
        kind, body = record.get("type"), table(record.get("message"))
        responds = kind == "assistant" and not is_synthetic(record)
        response = self._responses.key_of(record, body) if responds else ""
        messages = messages_in(record, response)
        prompts = kind == "user" and any(message.role == "user" for message in messages)
        if kind == "user":
            self._responses.followed_by(prompt=prompts)

        inherited, speaker, traits = self._is_copy(record, messages), self.session, self.traits
        if not self._is_child and record.get("isSidechain") is True:
            traits.cwd = traits.cwd or folder
            traits.saw(at)
            speaker = self._spawns.inline_child(record, messages, at)
            traits = self.facts.traits(speaker)
        else:
            if self._queue:
                self._catch_up_with_queue(record, messages, prompts=prompts)
                messages = self._queue.without_repeats(messages, prompts=prompts)
            if taken_back := self._rewinds.follow(record, messages):
                self.facts.undo(self.session, taken_back)
            if not inherited:
                self._titles.follow(record, messages)

        if folder != traits.current_folder:
            self.enter(folder, speaker=speaker)
        if traits.branch is None and (branch := word(record.get("gitBranch"))) != "HEAD":  # As it is outside git.
            traits.branch = branch
        self.say(messages, at, inherited=inherited, speaker=speaker)
        if responds:
            stop = body.get("stop_reason")
            state = _after_response(traits.state, stop, messages)
            self.end(state, stop if state == "no_answer" and stop != "end_turn" else None, speaker=speaker)
            self._count(speaker, response, body, at, inherited)
        else:
            self._move_state(speaker, record, messages)
        if not inherited:
            self._spawns.read(speaker, record, messages, at)

    def _catch_up_with_queue(self, record: Record, messages: list[Message], *, prompts: bool) -> None:
        """Report the queued input that no record repeats, from the lines that queued it."""
        if record.get("type") == "assistant":
            released = self._queue.before_response(final=table(record.get("message")).get("stop_reason") == "end_turn")
        else:
            released = self._queue.after_input(messages, prompts=prompts)
        here = self.facts.place
        for entry in released:
            self.facts.place = tuple(entry["place"])
            self.say(messages_in(entry["record"]), moment(entry["record"].get("timestamp")))
        self.facts.place = here

    def _count(self, speaker: Ref, response: str, message: Record, at: int | None, inherited: bool) -> None:
        figures = speaker, response, message.get("model"), message.get("usage")
        if figures != self._counted:  # Each line of a response repeats them.
            traits = self.facts.traits(speaker)
            traits.model = word(message.get("model")) or traits.model
            for usage in self._responses.usage_in(response, message):
                self.spend(usage, at, inherited=inherited, speaker=speaker)
            self._counted = figures

    def _move_state(self, speaker: Ref, record: Record, messages: list[Message]) -> None:
        """Claude Code writes no record for the start or end of a turn."""
        kind, before = record.get("type"), self.facts.traits(speaker).state
        texts = [message.text.lstrip() for message in messages if message.kind == "text"]
        if record.get("isApiErrorMessage"):
            self.end("failed", "\n".join(texts), speaker=speaker)
        elif kind == "system" and record.get("subtype") == "api_error":
            self.end("running", speaker=speaker)
        elif before is None and any(map(command_in, texts)):  # A local command, such as /clear, needs no answer.
            self.end("completed", speaker=speaker)
        elif kind != "user" or any(map(record.get, ("isMeta", "isCompactSummary", "queueTranscriptOnly"))):
            return
        elif notice := next((words for words in texts if words.startswith(INTERRUPTED)), None):
            self.end("interrupted", notice.strip("[]"), speaker=speaker)
        elif len(texts) < len(messages) or not all(words.startswith(LOCAL) for words in texts):
            self.end("running", speaker=speaker)

    def _open(self, record: Record, at: int | None) -> None:
        self.memory["opened"] = True
        name, top_level, _ = self.session
        if not self._is_child:
            if (origin := word(record.get("sessionId"))) and origin != name:
                self.traits.foreign_start = True
                self.fork_of(Ref(origin))
            teams.opened(self.session, record, at, self.facts)
        elif top_level:
            self.child_of(Ref(top_level), at, kind="family")
            # After /clear a child goes on under the new session, which is not the one that spawned it.
            self.traits.top_level = None if self.header.continues else top_level
            if (folder := layout.session_folder(self.path)) and folder != top_level:
                self._also_under(folder)
            if run := layout.workflow_of(self.path):
                self.facts.claim(self.session, layout.token(top_level, run))

    def _move_under(self, top_level: str | None) -> None:
        if top_level:
            self._also_under(top_level)
            self._spawns.top_level = top_level

    def _also_under(self, top_level: str) -> None:
        """/branch copies a child to a new session, where its sidecar and its later children know it by that."""
        self.facts.alias(self.session, Ref(self.session.name, top_level))

    def _handed_over(self, successor: str | None) -> None:
        """A session that is sent to the background goes on under a new id, with a copy that may bear no mark."""
        if successor is None or successor == self.session.name:
            return
        traits = self.facts.traits(Ref(successor))
        traits.forked_from, traits.foreign_start = self.session.name, True
        self.facts.origin(Ref(successor), self.session)
        if self.traits.state == "running":
            self.end("interrupted", f"continued in {successor}")

    def _is_copy(self, record: Record, messages: list[Message]) -> bool:
        """Whether the record is marked as a copy. A mark also betrays the unmarked records that led up to it."""
        leading = not self.memory.get("diverged")
        if self._is_child:
            if leading and any(message.kind == "text" and message.text.startswith(FORK_NOTICE) for message in messages):
                self.memory["diverged"] = True
                self._disown_so_far()
            return False
        origin = word(table(record.get("forkedFrom")).get("sessionId")) or word(record.get("requestSessionId"))
        if origin is None or origin == self.session.name:
            if leading and record.get("type") == "assistant" and not is_synthetic(record):
                self.memory["diverged"] = True
            return False
        self.fork_of(Ref(origin))
        if leading:
            self._disown_so_far()
        return True

    def _disown_so_far(self) -> None:
        self.facts.inherited_so_far(self.session)
        self.traits.started_at = self.traits.prompt = self.traits.branch = None


def _after_response(before: State | None, stop: object, messages: list[Message]) -> State:
    if stop in ("tool_use", "pause_turn") or "tool_call" in (kinds := {message.kind for message in messages}):
        return "running"
    if "text" in kinds:
        return "completed"  # Older releases leave `stop_reason` null even on a final answer.
    if stop is None:
        return "running"
    return "completed" if before == "completed" else "no_answer"
