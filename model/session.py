"""A session, and the evidence for its place in a family."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import orjson

Verdict = Literal["subagent", "not_subagent", "indeterminate"]
Provenance = Literal["top_level", "recorded", "inferred", "unattributed"]
State = Literal["running", "completed", "no_answer", "failed", "interrupted", "unfinished"]
ShownState = Literal[State, "waiting"]
"""What people are shown, and can filter by: a `running` agent that needs a person is `waiting`."""
Visibility = Literal["private", "team"]

LOCAL = ""
"""The owner of what is captured on this machine. Any other owner is a server's user."""

NO_SOURCE = 0
"""The source of a link that was observed, and stands in no file. A rebuild leaves such a link alone."""

LinkKind = Literal[
    "user",  # The user said so. A link from a session to itself says that it has no parent.
    "spawn",  # The parent's record of spawning names the child.
    "call",  # The parent made the call that the child says it came from.
    "header",  # The child's own header names its parent.
    "sidecar",  # A file beside the child's names its parent.
    "family",  # The child's records name only the top-level session, which is its parent unless another is known.
    "process",  # The child's process was seen to descend from the parent's.
    "registry",  # An orchestrator's field, which it may rewrite. Its first value counts.
    "inferred",  # No record names both, but exactly one session launched something that fits the child.
]
IdentityKind = Literal[
    "same",  # An orchestrator's record stands for the session.
    "name",  # The name, which passes from one agent to the next, was the session's from its start.
]


class Ref(NamedTuple):
    """A session as its vendor names it."""

    name: str
    scope: str = ""
    """What the name is unique within, for vendors that reuse short names. Empty if it is unique outright."""
    vendor: str = ""
    """Empty for the vendor whose source is being read."""


@dataclass(slots=True)
class Session:
    id: int
    owner: str
    visibility: Visibility
    machine: str | None
    """Where it was uploaded from."""
    vendor: str
    name: str
    scope: str
    label: str
    """The id that users see: `name`, qualified if an earlier session has the same."""
    listed: bool
    """If not, it is known only because other records name it, or it is merged into another."""
    merged_into: int | None
    """The session that is the same agent, and is shown in its place."""
    may_merge: bool
    declared: Verdict | None
    """What its own records say. None if it has none."""
    spawned: bool
    verdict: Verdict
    provenance: Provenance
    linked_parent: int | None
    """The parent by the strongest link. It differs from `parent` only where a loop was cut."""
    parent: int | None
    root: int
    depth: int
    spawn_call: str | None
    forked_from: str | None
    top_level: str | None
    agent: str | None
    wire_type: str | None
    title: str | None
    prompt: str | None
    cwd: str | None
    folder_key: str | None
    model: str | None
    branch: str | None
    details: str
    """`Traits.details`, as JSON."""
    state: State
    reason: str | None
    waiting_for: str | None
    """What it needs from a person. It means nothing unless the state is `running`."""
    alive_at: int | None
    """When its process was last seen to be in a long call or wait, which puts off the hour's rule."""
    closed: bool
    began: int | None
    foreign_start: bool
    started_at: int | None
    updated_at: int | None
    written_at: int | None
    """When its files last changed."""
    active_at: int | None
    """When it was last at work: the time of its last record, unless that lies after `written_at`."""
    input_tokens: int | None
    output_tokens: int | None
    last_number: int
    """The highest line number in its stream, or -1 if it has no lines of its own to upload."""

    @property
    def heading(self) -> str | None:
        """What people see as its title."""
        return self.title or self.prompt

    @property
    def shown_state(self) -> ShownState:
        return "waiting" if self.state == "running" and self.waiting_for else self.state

    @property
    def looped(self) -> bool:
        return self.parent != self.linked_parent


def with_descendants(chosen: Iterable[int], family: Iterable[Session]) -> set[int]:
    kept = set(chosen)
    for member in sorted(family, key=lambda member: member.depth):
        if member.parent in kept:
            kept.add(member.id)
    return kept


def with_ancestors(chosen: Iterable[int], family: Iterable[Session]) -> set[int]:
    kept = set(chosen)
    for member in sorted(family, key=lambda member: -member.depth):
        if member.id in kept and member.parent:
            kept.add(member.parent)
    return kept


@dataclass(slots=True)
class Link:
    child: int
    parent: int
    kind: LinkKind
    source: int
    line: int
    call: str | None
    at: int | None
    first_seen: int
    withdrawn: bool = False
    basis: str | None = None
    """What an inference rests on."""


def queued_input(details: str) -> str | None:
    """What the user has typed that the agent has not been given yet, from a session's `details`."""
    typed = orjson.loads(details).get("queued_input") if "queued_input" in details else None
    return typed if isinstance(typed, str) else None
