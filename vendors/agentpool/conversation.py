"""Read a session's rows in order: what it is, whose it is, its turns and its usage."""

import re

from ...model.facts import Message, Usage
from ...model.session import Ref, State
from ..fields import UUID, count, moment, opening, table, tables, text, word
from ..parser import Parser
from ..records import Record
from . import delegation
from .messages import is_streamed, messages_in

_HOSTED = ("claude", "codex")
_DETAILS = {"source_type": "delegation", "team_name": "team", "team_member_name": "member", "team_role": "team_role"}
_INTERRUPTED = "[Request interrupted by user]"


class Conversation(Parser):
    """Keeps in `memory`:

    - `row`: its row of `conversation` has been read
    - `parent`: the parent that the row names
    - `closable`: the row has a status, as only wolfharness's do
    - `spoken`: it has messages
    - `prompted`: its first prompt has been read
    - `latest`: the time of the row that gave the state, which a change to an older row must not undo
    """

    def read(self, record: Record) -> None:
        row = table(record.get("row"))
        if record.get("table") == "conversation":
            self._describe(row)
        else:
            self._turn(row)
        # Nothing more will come of a closed session. A parent's word on how it ended counts before this.
        ending: State = "unfinished" if self.memory.get("spoken") else "no_answer"
        self.traits.outcome = ending if self.traits.closed else None
        if row.get("damaged"):
            raise ValueError("the row's messages were no list")

    def state_after(self, messages: list[Message]) -> None:
        """Only the newest row decides, and `_turn` knows which that is."""

    def _describe(self, row: Record) -> None:
        traits, metadata, at = self.traits, table(row.get("metadata_json")), moment(row.get("start_time"))
        traits.saw(at)
        traits.agent, traits.title = word(row.get("agent_name")), word(row.get("title"))
        traits.model = traits.model or word(row.get("model"))
        traits.state, traits.closed = traits.state or "running", row.get("status") == "closed"
        self.enter(row.get("cwd"))
        self.memory.update(row=True, closable="status" in row)

        implementation = word(row.get("agent_type"))
        details = {"implementation": implementation} | {name: word(metadata.get(key)) for key, name in _DETAILS.items()}
        traits.details |= {name: value for name, value in details.items() if value}
        traits.may_merge = implementation in _HOSTED
        if implementation in _HOSTED and (hosted := word(row.get("sdk_session_id"))):
            self.facts.same(self.session, Ref(hosted, vendor=implementation))

        above = word(row.get("parent_id"))
        traits.forked_from = above if _is_fork(row) and "parent" not in self.memory else None
        if traits.forked_from:
            self.facts.origin(self.session, Ref(traits.forked_from))
        else:
            self._find_parent(above, at)
        self._judge()

    def _find_parent(self, parent: str | None, at: int | None) -> None:
        self.facts.claim(self.session, delegation.by_id(self.session.name))
        if parent:
            self.memory["parent"] = parent
            self.child_of(Ref(parent), at)
            for token in delegation.starts_under(parent, self.traits.agent):
                self.facts.start(self.session, token, at)
        elif self.traits.title and not self.memory["closable"]:
            # Unless a model writes it, the title is the first prompt, and a turn that fails leaves no other copy.
            self._began_with(self.traits.title)

    def _judge(self) -> None:
        traits = self.traits
        if "parent" in self.memory or "delegation" in traits.details:
            traits.verdict = "subagent"
        else:
            traits.verdict = "not_subagent" if traits.forked_from or self.memory.get("spoken") else "indeterminate"

    def _turn(self, row: Record) -> None:
        traits, messages, at = self.traits, messages_in(row), moment(row.get("timestamp"))
        times = [time for time in (at, *(message.at for message in messages)) if time is not None]
        inherited = bool(traits.forked_from and times and min(times) < (traits.began or 0))
        if not inherited:
            traits.saw(min(times, default=None))
            traits.saw(max(times, default=None))
        if not self.memory.get("row"):
            traits.agent = traits.agent or word(row.get("name"))
            self.facts.claim(self.session, delegation.by_id(self.session.name))
        self.memory["spoken"] = self.memory.get("spoken") or not inherited
        self._judge()
        copied = inherited or self._sums_up_a_team(row)
        self.say(messages, at, inherited=copied)
        self._count(row, at, copied)
        if inherited:
            return
        if (at or 0) >= self.memory.get("latest", 0):
            self.memory["latest"] = at or 0
            traits.model, state = word(row.get("model")) or traits.model, _state_after(row, messages)
            self.end(state, row.get("content") if state == "failed" else None)
        if not self.memory.get("prompted"):
            self._first_prompt(row, messages)
        if not copied:
            self._find_children(row, messages, at)

    def _sums_up_a_team(self, row: Record) -> bool:
        """A team run as a worker, or from code, repeats its members' turns and tokens under an id of its own."""
        made_up = not self.memory.get("row") and re.fullmatch(UUID, self.session.name) is not None
        return made_up and row.get("role") == "assistant" and row.get("model") is None

    def _first_prompt(self, row: Record, messages: list[Message]) -> None:
        if prompt := next((message.text for message in messages if message.role == "user"), None):
            self.memory["prompted"], self.traits.prompt = True, opening(prompt)
            if not is_streamed(row):
                self._began_with(prompt)

    def _began_with(self, prompt: str) -> None:
        traits = self.traits
        # The forks store a parent on a team member's row, and no implementation.
        may_be_member = "implementation" in traits.details or not self.memory.get("row")
        for token in delegation.starts_with_prompt(prompt, self.memory.get("parent"), traits.agent, may_be_member):
            self.facts.start(self.session, token, traits.began)

    def _find_children(self, row: Record, messages: list[Message], at: int | None) -> None:
        calls = delegation.delegations_in(messages)
        for call in calls:
            if not call.child:
                continue
            # Not a link, which would make a missing child of a team that has no session.
            self.facts.offer(self.session, delegation.by_id(call.child), call.call, call.at)
            if self.memory.get("closable") and not call.background:  # A team's row never gets a message of its own.
                child = self.facts.traits(Ref(call.child))
                child.outcome, child.outcome_at = "completed" if call.output else "no_answer", call.returned_at
        if not is_streamed(row):
            for launch in delegation.launches_of(self.session.name, calls, row.get("called_teams", []), at):
                self.facts.launch(self.session, launch)

    def _count(self, row: Record, at: int | None, inherited: bool) -> None:
        """The columns are the turn's totals, where a build fills them in."""
        responses = [table(exchange.get("usage")) for exchange in tables(row.get("messages"))]
        taken, read, written, output = (
            count(row.get(key)) or sum(count(usage.get(key)) for usage in responses)
            for key in ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
        )
        if taken or output:
            model = word(row.get("model")) or self.traits.model
            summed = sum(map(bool, responses)) != 1
            usage = Usage(str(row.get("id")), model, taken, read, written, output, summed=summed)
            self.facts.usage(self.session, usage, at, inherited)


def _is_fork(row: Record) -> bool:
    """It has a `parent_id` like a child's, but nothing that says how it was delegated to. Its title can be changed."""
    if row.get("agent_type") or row.get("metadata_json"):
        return False
    same_agent = row.get("parent_agent_name", row.get("agent_name")) == row.get("agent_name")
    return text(row.get("title")).endswith(" (fork)") or ("status" in row and same_agent)


def _state_after(row: Record, messages: list[Message]) -> State:
    if row.get("role") != "assistant":
        return "running"
    if row.get("finish_reason") == "error":
        return "failed"
    cut_off = any(exchange.get("state") == "interrupted" for exchange in tables(row.get("messages")))
    if cut_off or text(row.get("content")).endswith(_INTERRUPTED):
        return "interrupted"
    last = next((message for message in reversed(messages) if message.role != "system"), None)
    if last and (last.role, last.kind) == ("assistant", "text") and last.text.strip():
        return "completed"
    return "running" if is_streamed(row) else "no_answer"
