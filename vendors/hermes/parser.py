"""Read the rows of one Hermes session."""

import re

from ...model.facts import Message, Usage
from ...model.session import Ref, State
from ..fields import count, dollars, embedded, remember, seconds, table, tables, text, word
from ..parser import reason_in
from ..records import Record
from ..session_tables import RowParser
from .messages import messages_in

SPAWN = "spawn"
"""An item that is no row. It says which call started a child."""

_REPORT = re.compile(r"\[ASYNC DELEGATION[ A-Z]* — (\S+)\]")
_TASK_OF_BATCH = re.compile(r"^--- . TASK (\d+)/\d+.*?  \(status=(\w+)[^\n]*\) ---\n([^\n]*)", re.MULTILINE | re.DOTALL)
_SOLE_TASK = re.compile(r"^Status: (\w+) [^\n]*\n--- RESULT ---\n([^\n]*)", re.MULTILINE)
_PROVIDER_ERROR = re.compile(r"HTTP \d{3}\b|API call failed|Error code: \d{3}")
_ENDINGS: dict[str, State] = {"interrupted": "interrupted", "error": "failed", "timeout": "failed", "failed": "failed"}


class HermesParser(RowParser):
    """Keeps in `memory` its `children` by call and task, and the calls that were `dispatched` to the background."""

    @staticmethod
    def messages_in(row: Record) -> list[Message]:
        return messages_in(row)

    def read(self, record: Record) -> None:
        if record["table"] == SPAWN:
            self._read_spawn(record["row"])
        else:
            super().read(record)

    def read_session(self, row: Record) -> None:
        traits, at = self.traits, seconds(row["started_at"])
        traits.saw(at)
        self.enter(row["cwd"])
        traits.title, traits.model = word(row.get("title")), word(row["model"])
        traits.branch = traits.branch or word(row.get("git_branch"))
        if row["id"] != self.session.name:
            self.facts.same(Ref(row["id"]), self.session)
        if row["parent"]:
            self.child_of(Ref(row["parent"]), at)
        if row["origin"]:
            self.fork_of(Ref(row["origin"]))
        # `end_reason` says who closed the row and not how it went, but a turn that was still open got no answer.
        closed_at = None if row["end_reason"] == "compression" else seconds(row["ended_at"])
        traits.outcome, traits.outcome_at = "no_answer" if closed_at else None, closed_at

    def read_message(self, row: Record, messages: list[Message]) -> None:
        at, finish = seconds(row["timestamp"]), word(row.get("finish_reason"))
        self.say(messages, at, inherited=row["inherited"])
        if row["inherited"]:
            return
        if row["role"] == "tool":
            self._read_result(row["tool_call_id"], table(embedded(row["content"])))
        elif report := row["role"] == "user" and _REPORT.match(text(row["content"])):
            self.end("running")
            self._read_report(self.memory.get("dispatched", {}).get(report[1]), row["content"])
        elif row["role"] == "assistant" and finish and not row["tool_calls"]:
            spoke = any(message.kind == "text" and message.text.strip() for message in messages)
            if finish in ("length", "content_filter") or not spoke:
                self.end("no_answer", None if finish == "stop" else finish)

    def read_usage(self, key: str, row: Record) -> None:
        read, written = count(row.get("cache_read_tokens")), count(row.get("cache_write_tokens"))
        taken, given = count(row.get("input_tokens")) + read + written, count(row.get("output_tokens"))
        cost = dollars(row.get("actual_cost_usd")) or dollars(row.get("estimated_cost_usd"))
        model, provider = word(row["model"]), word(row.get("billing_provider"))
        usage = Usage(key, model, taken, read, written, given, provider, dollars=cost, summed=True)
        self.facts.usage(self.session, usage, self.traits.started_at, False)

    def _read_spawn(self, spawn: Record) -> None:
        self.spawned(Ref(spawn["child"]), spawn["call"], seconds(spawn["timestamp"]))
        remember(self.memory.setdefault("children", {}), f"{spawn['call']} {spawn['task']}", spawn["child"])

    def _read_result(self, call: str | None, result: Record) -> None:
        if delegation := word(result.get("delegation_id")):
            remember(self.memory.setdefault("dispatched", {}), delegation, call)
        for task in tables(result.get("results")):
            words = text(task.get("error")) or text(task.get("summary"))
            self._child_ended(call, task.get("task_index"), text(task.get("status")), words, task.get("exit_reason"))

    def _read_report(self, call: str | None, report: str) -> None:
        tasks = _TASK_OF_BATCH.findall(report) or [("1", *task) for task in _SOLE_TASK.findall(report)[:1]]
        for number, status, words in tasks:
            self._child_ended(call, int(number) - 1, status, words, None)

    def _child_ended(self, call: str | None, task: object, status: str, words: str, exit_reason: object) -> None:
        """A child that the provider refused just stops, and its parent is told that it has completed."""
        if child := self.memory.get("children", {}).get(f"{call} {task}"):
            state = "failed" if _PROVIDER_ERROR.match(words) else _ENDINGS.get(status)
            traits = self.facts.traits(Ref(child))
            traits.outcome, traits.outcome_reason = state or "no_answer", reason_in(words if state else exit_reason)
