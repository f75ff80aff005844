"""What a plugin can say about the records it reads."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from .session import LinkKind, Ref, State, Verdict
from .usage import Usage as Usage  # Plugins import it from here.

Role = Literal["user", "assistant", "tool", "system"]
Kind = Literal["text", "thinking", "tool_call", "tool_result"]


class Message(NamedTuple):
    key: str
    """The same for every copy or later version of this message, and for no other."""
    role: Role
    kind: Kind
    text: str
    tool: str | None = None
    call: str | None = None
    spill: str | None = None
    """The name of the source that holds the whole text, if `text` is only a preview."""
    at: int | None = None
    """Its own time, where that is not its record's."""


class Launch(NamedTuple):
    """Something a session did that may have started another, which it does not name."""

    token: str
    basis: str
    """For `why`, such as "the parent's call gave it its prompt"."""
    call: str | None = None
    at: int | None = None
    """The child must begin between `at` and `until`. None if the token is evidence enough."""
    until: int | None = None
    """None while the call is open."""
    room: int | None = 1
    """How many sessions it can have started. None for any number."""
    agent: str | None = None
    title: str | None = None
    outcome: State | None = None


class Header(NamedTuple):
    session: Ref
    verdict: Verdict
    continues: bool = False
    """The file carries on a session of this name that began in another scope."""
    born: int | None = None
    """On a server: when the uploader says that the session was created."""


@dataclass(slots=True)
class Traits:
    """What one source says about one session. A session is the fold of these, whichever arrived first."""

    verdict: Verdict | None = None
    """Set only by a source that holds the session's own records."""
    began: int | None = None
    """The time of the first record, copied or not."""
    foreign_start: bool = False
    """The first record bears another session's id."""
    started_at: int | None = None
    updated_at: int | None = None
    cwd: str | None = None
    folder_key: str | None = None
    """Stands for `cwd`, where another file holds that. See `Facts.name_folder`."""
    model: str | None = None
    agent: str | None = None
    wire_type: str | None = None
    """The `agent_type` to upload, where that is not `agent`."""
    title: str | None = None
    prompt: str | None = None
    """The opening words of its task, which stand in for a title."""
    forked_from: str | None = None
    top_level: str | None = None
    """The name of the root of its family, where the records make that certain."""
    state: State | None = None
    outcome: State | None = None
    """How another session's records say it ended. Used only if its own leave it running."""
    outcome_at: int | None = None
    closed: bool = False
    """Its orchestrator closed it."""
    spawned: bool = False
    """An orchestrator started it, so it is not top level even if no parent is known."""
    may_merge: bool = False
    """It is an orchestrator's record of a session whose own transcript may yet turn up."""
    details: dict[str, str] = field(default_factory=dict[str, str])
    """Whatever else the vendor records of it that users should see."""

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


class Facts(Protocol):
    """Takes a plugin's findings. Each is filed under the line being read."""

    def traits(self, session: Ref) -> Traits:
        """What this source has said of the session so far, to be changed in place."""
        ...

    def messages(self, session: Ref, messages: list[Message], at: int | None, inherited: bool) -> None:
        """`messages` must be all that `Plugin.messages` gives for this record, since their text is not stored.

        Only their roles may differ, for a record that does not say who speaks.
        """
        ...

    def usage(self, session: Ref, usage: Usage, at: int | None, inherited: bool) -> None: ...

    def inherited_so_far(self, session: Ref) -> None:
        """Everything that earlier lines of this source gave the session turns out to be copied history."""
        ...

    def link(self, child: Ref, parent: Ref, kind: LinkKind, call: str | None, at: int | None) -> None: ...

    def offer(self, parent: Ref, token: str, call: str, at: int | None) -> None:
        """The session made a spawning call. Whoever claims the token is its child."""
        ...

    def claim(self, child: Ref, token: str) -> None: ...

    def launch(self, parent: Ref, launch: Launch) -> None:
        """Grounds for inference. Say it again, with the same token and call, once more is known."""
        ...

    def start(self, child: Ref, token: str, at: int | None) -> None:
        """The session began in a way that fits any launch with this token. It is linked if one session made them."""
        ...

    def same(self, record: Ref, session: Ref) -> None:
        """An orchestrator's record stands for another vendor's session. They are shown as one."""
        ...

    def bears(self, session: Ref, name: Ref) -> None:
        """A link to this name means the session, for children that begin after it and before the next bearer."""
        ...

    def name_folder(self, key: str, path: str) -> None: ...

    def alias(self, session: Ref, other: Ref) -> None:
        """Other records mean this session by the other name. Ignored if that has records of its own."""
        ...

    def origin(self, session: Ref, origin: Ref) -> None:
        """The session holds a copy of the origin's history, so it may not leave unless the origin may."""
        ...

    def folder(self, path: str) -> None:
        """This source's records were made in the folder."""
        ...
