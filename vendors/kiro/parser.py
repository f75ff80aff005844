"""Read a session's description, and the lines of the CLI's transcript."""

from ...model.facts import Facts, Header, Usage
from ...model.session import Ref
from ..fields import as_text, count, dollars, milliseconds, moment, seconds, strings, table, tables, word
from ..parser import Parser
from ..records import Record
from . import descriptions, layout, lines

_PLACEHOLDERS = ("auto", "kiro_default", "New Session")


class KiroParser(Parser):
    """Keeps in `memory` the `credits` so far, and the time `at` which the turn began, which is all that lines have."""

    listed_when_empty = False

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        super().__init__(path, header, memory, facts)
        self.place = layout.place_of(path) or layout.Place("database", self.session.name, None)
        self.traits.fullness = layout.FULLNESS[self.place.store]
        self.traits.folder_key = layout.folder_key(self.place.top_level or self.session.name)

    def read(self, record: Record) -> None:
        if (line := lines.as_line(record)) is not None:
            at = self.memory["at"] = lines.time_of(line) or self.memory.get("at")
            self.say(lines.messages_in(line, f"{self.session.name} {self.facts.place[0]}"), at)
            # A prompt has its own time, and the description has that of a turn's end.
            self.traits.untimed = self.traits.state == "running" and not lines.time_of(line)
        elif record["table"] == descriptions.SESSION:
            self._describe(record["row"])
        else:
            self._end_turn(record["row"], is_new=record["stage"] != "amended")
        if self.traits.foreign_start:  # This puts a fork's description, and so its mark, before its copied lines.
            self.traits.began = None

    def add_credits(self, charges: object, field: str) -> None:
        """Kiro charges in credits, which have no fixed price."""
        amounts = (dollars(charge.get(field)) for charge in tables(charges) if charge.get("unit") in (None, "credit"))
        if spent := sum(filter(None, amounts)):
            self.memory["credits"] = self.memory.get("credits", 0) + spent
            self.traits.details["credits"] = f"{self.memory['credits']:.2f}"

    def _describe(self, description: Record) -> None:
        traits = self.traits
        at = moment(description.get("created_at")) or milliseconds(description.get("created_at"))
        traits.saw(at)
        traits.title, traits.model, traits.agent = (_chosen(description, n) for n in ("title", "model", "agent_name"))
        for folder in (*strings(description.get("cwd")), *strings(description.get("folders"))):
            self.enter(folder)
        if traits.cwd:
            self.facts.name_folder(layout.folder_key(self.session.name), traits.cwd)
        if parent := descriptions.parent_in(description):
            self.child_of(Ref(parent), at)
        elif origin := word(description.get("parent_session_id")):
            self.fork_of(Ref(origin))
            traits.foreign_start = True

    def _end_turn(self, turn: Record, *, is_new: bool) -> None:
        """Note how a turn ended, unless it was answered. The transcript shows that, and any turn begun since."""
        traits, reason = self.traits, turn.get("end_reason")
        at = moment(turn.get("end_timestamp")) or seconds(turn.get("end_timestamp"))
        self.list_session()
        traits.saw(at)
        if reason in ("Cancelled", "ToolUseRejected"):
            self.end("interrupted", reason)
        elif error := turn.get("error"):
            self.end("failed", table(error).get("message") or as_text(error))
        elif turn.get("answered"):
            traits.state = traits.reason = None
        else:  # A child reports through a tool.
            self.end("completed" if self.header.verdict == "subagent" else "no_answer", reason)
        if is_new:
            self.add_credits(turn.get("metering_usage"), "value")
        taken, given = (count(turn.get(f"{name}_token_count")) or None for name in ("input", "output"))
        if (taken or given) and (ids := strings(turn.get("message_ids"))):
            self.spend(Usage(ids[0], None, taken, 0, 0, given, "kiro", summed=True), at)


def _chosen(description: Record, field: str) -> str | None:
    value = word(description.get(field))
    return None if value in _PLACEHOLDERS else value
