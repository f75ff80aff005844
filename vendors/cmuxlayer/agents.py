"""An agent's `state.json`."""

from ...model.facts import Facts, Message, Traits
from ...model.session import Ref, State
from ..fields import moment, opening, table, text, word
from ..parser import Parser, reason_in
from ..records import Record
from ..stores import Item
from . import names

# Sweeps rewrite the other fields every few seconds.
_COMPARED = (
    *("agent_id", "created_at", "surface_provenance", "surface_uuid", "parent_agent_id", "cli", "cli_session_id"),
    *("task_summary", "boot_prompt_text", "role", "repo", "model", "launch_cwd", "worktree_path"),
    *("state", "error", "user_killed"),
)
_PLACEHOLDERS = ("(resync-repaired)", "(auto-discovered)")
_ENDINGS: dict[str, State] = {"idle": "completed", "done": "completed", "error": "failed"}


def ref_of(record: Record) -> Ref:
    if not (name := word(record.get("agent_id"))):
        raise ValueError("a record without an agent_id")
    if _was_spawned(record) or names.looks_spawned(name):
        return Ref(name)
    return Ref(name, word(record.get("created_at")) or word(record.get("surface_uuid")) or "undated")


def item_of(record: Record) -> Item:
    """The item for an agent's record. Its key names its source, so a later pane of the same name gets a new one."""
    agent, compared = ref_of(record), [record.get(field) for field in _COMPARED]
    key = f"{agent.name} {agent.scope}".rstrip()
    return Item("agents", key, record, moment(record.get("updated_at")), compare_by=compared)


def messages_in(record: Record) -> list[Message]:
    prompt = text(record.get("boot_prompt_text"))
    return [Message("prompt", "user", "text", prompt)] if prompt else []


class AgentRecords(Parser):
    """Reads each version of an agent's record. Keeps in `memory` the last `parent` that was stored."""

    def read(self, record: Record) -> None:
        row = table(record.get("row"))
        created_at = moment(row.get("created_at"))
        at = moment(row.get("updated_at")) or created_at
        self.say(messages_in(row), created_at)
        self.traits.saw(at)
        _describe(self.traits, row)
        self.enter(row.get("launch_cwd"))
        self.enter(row.get("worktree_path"))
        # Dated when it was seen, since a sweep may already have put the grandparent here: any earlier word outranks it.
        if (parent := word(row.get("parent_agent_id"))) and parent != self.memory.get("parent"):
            self.memory["parent"] = parent
            self.child_of(Ref(parent), at, kind="registry")
        self._tie_to_sessions(row, at)

    def _tie_to_sessions(self, row: Record, at: int | None) -> None:
        agent, facts, session_id = self.session, self.facts, word(row.get("cli_session_id"))
        sessions = names.sessions_of(agent.name, session_id, row.get("cli")) if session_id else []
        for session in sessions:
            facts.same(agent, session)
            if self.traits.closed:
                stopped = facts.traits(session)
                stopped.outcome, stopped.outcome_at = "interrupted", at
        if agent.scope:
            for bearer in (agent, *sessions):
                facts.bears(bearer, Ref(agent.name))
            _tie_to_first_record(agent, row, facts)


def _was_spawned(record: Record) -> bool:
    if provenance := record.get("surface_provenance"):
        return provenance == "cmuxlayer_spawn"
    return record.get("task_summary") not in _PLACEHOLDERS and not text(record.get("agent_id")).startswith("auto-")


def _describe(traits: Traits, record: Record) -> None:
    title, model = word(record.get("task_summary")), word(record.get("model"))
    traits.may_merge = True
    traits.spawned = traits.spawned or _was_spawned(record)
    traits.title = traits.title if title in (None, *_PLACEHOLDERS) else title
    traits.prompt = opening(text(record.get("boot_prompt_text"))) or traits.prompt
    traits.agent = word(record.get("role")) if traits.spawned else None  # A discovered pane's role is a guess.
    traits.model = None if model in ("unknown", record.get("cli")) else model
    traits.closed = record.get("user_killed") is True
    traits.state = "interrupted" if traits.closed else _ENDINGS.get(text(record.get("state")), "running")
    traits.reason = reason_in(record.get("error"))
    traits.details = {key: value for key in ("cli", "repo", "error") if (value := word(record.get(key)))}


def _tie_to_first_record(pane: Ref, record: Record, facts: Facts) -> None:
    """A pane is first recorded under an id made of its surface. Either record may be the only one that is seen."""
    if not (surface := word(record.get("surface_uuid"))):
        return
    first = Ref(f"auto-{text(record.get('cli'))}-{surface}")
    if pane.name == first.name:
        facts.same(pane, first)
    else:
        facts.same(first, pane)
        facts.same(first._replace(scope=pane.scope), pane)  # It keeps the first one's time, which is the surer tie.
