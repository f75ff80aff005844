"""Read the rows of one Goose session."""

from collections.abc import Iterator

from ...model.facts import Message, Usage
from ...model.session import Ref, State
from ..fields import count, dollars, moment, remember, seconds, table, tables, word
from ..parser import reason_in
from ..records import Record
from ..session_tables import RowParser
from ..tools import is_spawn
from .messages import child_in, ending_in, messages_in, meta_of

TOTALS = (
    "accumulated_input_tokens",
    "accumulated_output_tokens",
    "accumulated_cache_read_tokens",
    "accumulated_cache_write_tokens",
    "accumulated_cost",
)
BEFORE_LEDGER = "totals"
"""The key of all that a session spent before Goose kept a row for each response."""

_PLACEHOLDERS = ("Delegated task", "CLI Session", "New Chat", "New session", "ACP Session")
_AD_HOC_RECIPE = "Delegated Task"
_TASK_ENDINGS: dict[object, State] = {"failed": "failed", "panicked": "failed", "cancelled": "interrupted"}


class GooseParser(RowParser):
    """Keeps in `memory` the `provider`, the times of its `spawns`, and whether it is `ledgered`."""

    @staticmethod
    def messages_in(row: Record) -> Iterator[Message]:
        return messages_in(row)

    def read(self, record: Record) -> None:
        with self.keeping_state(record.get("stage") == "amended"):  # A message that is read again opens no turn.
            super().read(record)

    def read_session(self, row: Record) -> None:
        traits, at = self.traits, moment(row.get("created_at"))
        traits.fullness = 1 if row.get("early") else 2  # Goose imports its early files, and leaves them there.
        traits.saw(at)
        self.enter(row.get("working_dir"))
        title = word(row.get("name")) or word(row.get("description"))
        traits.title = None if title in _PLACEHOLDERS else title
        traits.model = traits.model or word(row.get("model"))
        self.memory["provider"] = word(row.get("provider_name"))
        if row["scope"] != self.session.scope:  # Its first message has been cleared or edited away.
            self.facts.alias(self.session, Ref(row["id"], row["scope"]))
        if self.header.verdict == "subagent":
            traits.agent = None if row["recipe"] == _AD_HOC_RECIPE else row["recipe"]
            if row["parent"]:
                self.child_of(Ref(*row["parent"]), at)
                traits.top_level = row["parent"][0]  # A child cannot delegate.

    def read_message(self, row: Record, messages: list[Message]) -> None:
        at = seconds(row["created_timestamp"])
        self.say(messages, at, inherited="origin" in row)
        if "origin" in row:
            self.facts.origin(self.session, Ref(*row["origin"]))
            return
        inference, spawns = table(row["metadata"].get("inference")), self.memory.setdefault("spawns", {})
        self.traits.model = word(inference.get("requestedModel")) or self.traits.model
        self.memory["provider"] = word(inference.get("provider")) or self.memory.get("provider")
        for message in messages:
            if message.call and is_spawn(message):
                remember(spawns, message.call, at)
            elif message.role == "system" and row["role"] == "assistant" and (state := ending_in(message.text)):
                self.end(state, message.text.partition("\n")[0])
        outputs = {message.call: message for message in messages if message.kind == "tool_result"}
        for block in tables(row["content"]):
            if (child := child_in(block)) and (scope := table(row.get("children")).get(child)):
                self._read_report(Ref(child, scope), outputs[word(block.get("id"))], meta_of(block))

    def read_usage(self, key: str, row: Record) -> None:
        # The ledger of a session that is older than it opens with a row for the totals so far.
        summed = key == BEFORE_LEDGER or row.get("cost_source") == "carried_forward"
        key = BEFORE_LEDGER if summed and not self.memory.get("ledgered") else key
        self.memory["ledgered"] = "id" in row
        taken, given = (
            None if row.get(name) is None else count(row[name]) for name in ("input_tokens", "output_tokens")
        )
        read, written = count(row.get("cache_read_tokens")), count(row.get("cache_write_tokens"))
        model, provider = word(row.get("model")) or self.traits.model, self.memory.get("provider")
        usage = Usage(
            key, model, taken, read, written, given, provider, dollars=dollars(row.get("cost")), summed=summed
        )
        self.facts.usage(self.session, usage, seconds(row.get("created_timestamp")) or self.traits.started_at, False)

    def _read_report(self, child: Ref, report: Message, meta: Record) -> None:
        """`load` names a child too, but only `delegate` starts one. A child's own rows do not show that it failed."""
        if report.call in self.memory["spawns"]:
            self.spawned(child, report.call, self.memory["spawns"][report.call])
        words = report.text.partition("## Output\n\n")[2] if "task_status" in meta else report.text
        state = ending_in(words) or _TASK_ENDINGS.get(word(meta.get("task_status")))
        if state := state or ("failed" if report.failed else None):
            traits = self.facts.traits(child)
            traits.outcome, traits.outcome_reason = state, reason_in(words.partition("\n")[0])
