"""What a plugin finds in a source's records, as plain data."""

from collections.abc import Callable
from typing import NamedTuple, Self

from .message import Message, ShellOutcome
from .session import IdentityKind, LinkKind, Ref, State, Verdict
from .traits import Traits
from .usage import Usage

__all__ = ["Facts", "Header", "Known", "Launch", "Message", "Said", "Traits", "Usage"]

Place = tuple[int, int, int, int]
"""A record's line number, that line's start and length, and the record's index among those on the line."""

Known = Callable[[Ref], str | None]
"""Gives the `Traits`, as JSON, that a source's earlier lines stated for a session."""


class Header(NamedTuple):
    session: Ref
    verdict: Verdict
    continues: bool = False
    """The file carries on a session of this name that began in another scope."""
    born: int | None = None
    """On a server: when the uploader says that the session was created."""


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
    max_children: int | None = 1
    """How many sessions it can have started. None for any number."""
    agent: str | None = None
    title: str | None = None
    outcome: State | None = None


class Said(NamedTuple):
    """A message, and where it stands."""

    session: Ref
    place: Place
    part: int
    """Its index among the messages of its record."""
    message: Message
    at: int | None
    inherited: bool
    folder: str
    """Where its session was at work, or empty."""


class Facts:
    """Collects what a plugin reports about some lines of one source. Each fact is noted with its line's number."""

    def __init__(self, known: Known | None = None) -> None:
        self.place: Place = 0, 0, 0, 0
        """The record that is being read."""
        self.sessions: dict[Ref, Traits] = {}
        self.continued: set[Ref] = set()
        """The sessions whose traits carry on from earlier lines."""
        self.said: list[Said] = []
        self.shell_outcomes: dict[int, ShellOutcome] = {}
        """For each result in `said` of a command that changes something."""
        self.failures: list[tuple[Ref, str]] = []
        self.undone: list[tuple[Ref, int, str, str | None, bool]] = []
        self.injected_keys: list[tuple[Ref, str]] = []
        self.responses: list[tuple[Ref, int, Usage, int | None, bool]] = []
        self.covered: list[tuple[int, int]] = []
        self.inherited_before: dict[Ref, int] = {}
        self.links: list[tuple[Ref, Ref, LinkKind, int, str | None, int | None]] = []
        self.offers: list[tuple[Ref, str, int, str, int | None]] = []
        self.claims: list[tuple[Ref, str]] = []
        self.launches: list[tuple[Ref, int, Launch]] = []
        self.starts: list[tuple[Ref, str, int | None]] = []
        self.identities: list[tuple[Ref, Ref, IdentityKind, int]] = []
        self.aliases: list[tuple[Ref, Ref]] = []
        self.origins: list[tuple[Ref, Ref]] = []
        self.folders: set[str] = set()
        self.folder_names: dict[str, str] = {}
        self.unknown_records: dict[tuple[str, str], int] = {}
        self.plugin_failures: dict[str, str] = {}
        """Why a plugin failed on this other vendor's lines."""
        self._known = known

    # The conversation.

    def traits(self, session: Ref) -> Traits:
        """What this source has said of the session so far, to be changed in place."""
        if (traits := self.sessions.get(session)) is None:
            if earlier := self._known and self._known(session):
                self.continued.add(session)
            traits = self.sessions[session] = Traits.from_json(earlier)
        return traits

    def messages(self, session: Ref, messages: list[Message], at: int | None, inherited: bool) -> None:
        """`messages` must be all that `Plugin.messages` gives for this record, since their text is not stored.

        Only their roles, times and `failed` may differ, where the record alone does not tell.
        """
        if messages:
            traits = self.traits(session)
            folder = traits.current_folder or traits.cwd or ""
            for part, message in enumerate(messages):
                self.said.append(Said(session, self.place, part, message, message.at or at, inherited, folder))

    def failed(self, session: Ref, call: str) -> None:
        """The call failed. This is for a record other than its result, which has `Message.failed`."""
        self.failures.append((session, call))

    def undo(self, session: Ref, first_key: str, last_key: str | None = None, *, undone: bool = True) -> None:
        """A rewind took back the messages from one key to another, or to the last before this line.

        With `undone=False` they are live again.
        """
        self.undone.append((session, self.place[0], first_key, last_key, undone))

    def injected(self, session: Ref, key: str) -> None:
        """An earlier message that was reported as the user's turns out to be the harness's."""
        self.injected_keys.append((session, key))

    def usage(self, session: Ref, usage: Usage, at: int | None, inherited: bool) -> None:
        self.responses.append((session, self.place[0], usage, at, inherited))

    def covers_dropped(self, since: int, until: int) -> None:
        """A total just given includes the responses between these times that a rewind has cut from the file.

        Those of them whose input is unknown then count for nothing more. See `rewinds_in_place`.
        """
        self.covered.append((since, until))

    def inherited_so_far(self, session: Ref) -> None:
        """Everything that earlier lines of this source gave the session turns out to be copied history."""
        self.inherited_before[session] = self.place[0]

    # Lineage.

    def link(self, child: Ref, parent: Ref, kind: LinkKind, call: str | None, at: int | None) -> None:
        self.links.append((child, parent, kind, self.place[0], call, at))

    def offer(self, parent: Ref, token: str, call: str, at: int | None) -> None:
        """The session made a spawning call. Whoever claims the token is its child."""
        self.offers.append((parent, token, self.place[0], call, at))

    def claim(self, child: Ref, token: str) -> None:
        self.claims.append((child, token))

    def launch(self, parent: Ref, launch: Launch) -> None:
        """Grounds for inference. Say it again, with the same token and call, once more is known."""
        self.launches.append((parent, self.place[0], launch))

    def start(self, child: Ref, token: str, at: int | None) -> None:
        """The session began in a way that fits any launch with this token. It is linked if one session made them."""
        self.starts.append((child, token, at))

    def same(self, record: Ref, session: Ref) -> None:
        """An orchestrator's record stands for another vendor's session. They are shown as one."""
        self.identities.append((record, session, "same", self.place[0]))

    def bears(self, session: Ref, name: Ref) -> None:
        """A link to this name means the session, for children that begin after it and before the next bearer."""
        self.identities.append((name, session, "name", self.place[0]))

    def alias(self, session: Ref, other: Ref) -> None:
        """Other records mean this session by the other name. Ignored if that has records of its own."""
        self.aliases.append((session, other))

    # What decides whether a session may leave.

    def origin(self, session: Ref, origin: Ref) -> None:
        """The session holds a copy of the origin's history, so it may not leave unless the origin may."""
        self.origins.append((session, origin))

    def folder(self, path: str) -> None:
        """This source's records were made in the folder."""
        self.folders.add(path)

    def name_folder(self, key: str, path: str) -> None:
        """Sessions with this `Traits.folder_key` began in the folder."""
        self.folder_names[key] = path

    # For the loop that drives the plugin.

    def unknown_record(self, record_type: str, release: str | None) -> None:
        key = record_type, release or ""
        self.unknown_records[key] = self.unknown_records.get(key, 0) + 1

    def drop_conversation(self) -> None:
        """Forget the messages and responses, which are most of the facts' size."""
        self.said, self.shell_outcomes, self.responses = [], {}, []

    def drop_lineage(self) -> None:
        for found in (self.links, self.offers, self.claims, self.launches, self.starts, self.identities, self.aliases):
            found.clear()

    def finished(self) -> Self:
        """Lets go of the earlier state, so that only the data is left."""
        self._known = None
        return self
