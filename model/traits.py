"""The fields of a session, as one source gives them."""

from dataclasses import dataclass, field
from typing import Self

import orjson

from .session import State, Verdict


@dataclass(slots=True)
class Traits:
    """What one source says about one session. A session's row is merged from all of these."""

    verdict: Verdict | None = None
    """Set only by a source that holds the session's own records."""
    began: int | None = None
    """The time of the first record, copied or not."""
    foreign_start: bool = False
    """It opens with a copy: its first record bears another session's id, or that session's records say so."""
    started_at: int | None = None
    updated_at: int | None = None
    untimed: bool = False
    """Many of its records bear no time, or a rough one. Only its file's time tells whether it is at work."""
    fullness: int = 0
    """Ranks the stores in which a vendor keeps the same conversation. Only the highest one's messages are shown.

    It is set at the first record and never changed. Sources of different fullness must share no message keys.
    """
    cwd: str | None = None
    """The folder in which it began."""
    current_folder: str | None = None
    """Where it is at work now. Relative paths in its calls start from here, or else from `cwd`."""
    folder_key: str | None = None
    """Stands for `cwd`, where another file holds that. See `Facts.name_folder`."""
    cwd_is_guess: bool = False
    """The folder that `folder_key` stands for takes the place of `cwd`, once it is known."""
    branch: str | None = None
    """The git branch on which it began."""
    release: str | None = None
    """The version of the program that is writing it."""
    model: str | None = None
    agent: str | None = None
    wire_type: str | None = None
    """The `agent_type` to upload, where that is not `agent`."""
    title: str | None = None
    prompt: str | None = None
    """The opening words of its task, which stand in for a title."""
    forked_from: str | None = None
    reverts_to: str | None = None
    """This source carries on from the session's source whose name ends so. All that came in between is undone."""
    reverts_at: int = 0
    """The offset in that source from which its messages are undone."""
    top_level: str | None = None
    """The name of the root of its family, where the records make that certain."""
    state: State | None = None
    reason: str | None = None
    """Why it failed, was interrupted or gave no answer, in the vendor's words."""
    waiting_for: str | None = None
    """What its records say that it needs from a person, such as "permission prompt". Clear it with the answer."""
    alive_at: int | None = None
    """On a server: the client's `Session.alive_at`."""
    outcome: State | None = None
    """How another session's records say it ended. Used only if its own leave it running."""
    outcome_at: int | None = None
    outcome_reason: str | None = None
    closed: bool = False
    """Its orchestrator closed it."""
    spawned: bool = False
    """An orchestrator started it, so it is not top level even if no parent is known."""
    may_merge: bool = False
    """It is an orchestrator's record of a session whose own transcript may yet turn up."""
    details: dict[str, str] = field(default_factory=dict[str, str])
    """Whatever else the vendor records of it that users should see."""

    @classmethod
    def from_json(cls, stored: str | None) -> Self:
        return cls(**orjson.loads(stored or "{}"))

    def as_json(self) -> str:
        """Most fields are None, and those are left out."""
        given = {name: value for name in self.__slots__ if (value := getattr(self, name)) is not None}
        return orjson.dumps(given).decode()

    def saw(self, at: int | None, *, own: bool = True) -> None:
        """Note the time of a record."""
        if at is None:
            return
        if self.began is None:
            self.began = at
        if own and self.started_at is None:
            self.started_at = at
        if self.updated_at is None or at > self.updated_at:
            self.updated_at = at
