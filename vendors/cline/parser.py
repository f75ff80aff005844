"""Read the items of one Cline agent. Its messages come in order, but its row and manifest come at any time."""

import re

from ...model.facts import Message, Usage
from ...model.session import Ref, State
from ..fields import count, dollars, embedded, fingerprint, milliseconds, moment, opening, remember, table, text, word
from ..parser import Parser
from ..records import Record
from ..tools import is_spawn
from .messages import SUBMIT, key_of, messages_in, unwrapped
from .registry import teammate_of

_CREATED = re.compile(r"(\d{13})_")
# These count only where the messages stop in mid-turn.
_ENDINGS: dict[str, State] = {
    "completed": "no_answer",
    "idle": "no_answer",
    "failed": "failed",
    "cancelled": "interrupted",
}


class ClineParser(Parser):
    """Keeps in `memory`:

    - `tasks`: for each task that it gave a child, the calls that did so
    - `submitted`: the id of the call that holds its answer
    - `ending`: the latest end of a turn that a row or manifest gave, as time, state and reason
    """

    def read(self, record: Record) -> None:
        row = table(record.get("row"))
        if record.get("table") == "messages":
            with self.keeping_state(record.get("stage") == "amended"):
                self._read_message(record, row)
        elif record.get("table") == "header":
            origin = table(row.get("origin"))
            self.traits.release = word(origin.get("version"))
            self._join(origin.get("parentThreadId"))
        else:
            self._read_session(row)
        # A child's messages are written only as it ends, and may be read after the row that says so.
        awaits_messages = self.header.verdict == "subagent" and not self.traits.prompt
        if (ending := self.memory.get("ending")) and not (awaits_messages and ending[1] == "no_answer"):
            self.traits.outcome_at, self.traits.outcome, self.traits.outcome_reason = ending

    def _join(self, root: object) -> None:
        if self.header.verdict == "subagent" and (name := word(root)) and not self.traits.top_level:
            self.traits.top_level, self.traits.state = name, self.traits.state or "running"
            self.child_of(Ref(name), None, kind="family")

    def _read_session(self, row: Record) -> None:
        traits, started = self.traits, moment(row.get("started_at"))
        self._saw(started, own=True)
        self.enter(row.get("cwd"))
        self._join(row.get("parent_session_id"))
        traits.title = opening(unwrapped(text(row.get("title")) or text(row.get("prompt")))) or traits.title
        traits.model = traits.model or word(row.get("model"))
        traits.branch = traits.branch or word(row.get("branch"))
        traits.agent = teammate_of(row) or None
        if row.get("status") == "running" and row.get("prompt"):  # No message is written before the first reply.
            traits.state = traits.state or "running"
        if origin := word(row.get("forked_from")):
            self.fork_of(Ref(origin))
            traits.foreign_start = True
        if parent := word(row.get("parent")):
            self.child_of(Ref(parent), started)
            task = _task(parent, teammate_of(row), text(row.get("prompt")))
            self.facts.claim(self.session, f"{task} {count(row.get('repeat'))}")
        state, at = _ENDINGS.get(text(row.get("status"))), moment(row.get("ended_at") or row.get("updated_at"))
        if state and at and at >= self.memory.get("ending", [0])[0]:
            self.memory["ending"] = at, state, word(row.get("terminal_marker"))

    def _read_message(self, record: Record, row: Record) -> None:
        at, messages = milliseconds(row.get("ts")), messages_in(record)
        # A root's id begins with the time at which it was made, so anything older is a copy.
        created = _CREATED.match(self.session.name)
        inherited = bool(created and at and at < int(created[1]))
        self._saw(at, own=not inherited)
        self.say(messages, at, inherited=inherited)
        if tokens := table(row.get("metrics")):
            self.spend(_usage(key_of(record), tokens, table(row.get("modelInfo"))), at, inherited=inherited)
        if inherited:
            return
        if table(row.get("metadata")).get("displayRole") == "error":
            self.end("failed", messages[0].text if messages else None)
        for message in messages:
            self._follow_call(message, at)

    def _follow_call(self, message: Message, at: int | None) -> None:
        if not message.call:
            return
        if message.tool == SUBMIT:
            self.memory["submitted"] = message.call
        elif message.call == self.memory.get("submitted") and not message.failed:
            self.end("completed")
        elif is_spawn(message):
            # No record joins a child to its call. The nth child with a task came from the nth call with it.
            given, tasks = table(embedded(message.text)), self.memory.setdefault("tasks", {})
            task = _task(self.session.name, text(given.get("agentId")), text(given.get("task")))
            calls = list(dict.fromkeys((*tasks.get(task, ()), message.call)))
            remember(tasks, task, calls)
            self.facts.offer(self.session, f"{task} {calls.index(message.call)}", message.call, at)

    def _saw(self, at: int | None, *, own: bool) -> None:
        """Like `Traits.saw`, for times that come in any order."""
        traits = self.traits
        traits.saw(at, own=own)
        if at:
            traits.began = min(at, traits.began or at)
            traits.started_at = min(at, traits.started_at or at) if own else traits.started_at


def _task(parent: str, teammate: str, words: str) -> str:
    return f"cline {parent} {teammate} {fingerprint(unwrapped(words).strip())}"


def _usage(key: str, tokens: Record, model: Record) -> Usage:
    taken, given = count(tokens.get("inputTokens")), count(tokens.get("outputTokens"))
    read, written = count(tokens.get("cacheReadTokens")), count(tokens.get("cacheWriteTokens"))
    name, provider = word(model.get("id")), word(model.get("provider"))
    return Usage(key, name, taken, read, written, given, provider, dollars=dollars(tokens.get("cost")))
