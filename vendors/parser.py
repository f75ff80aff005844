"""The base of a vendor's parser. It keeps what every vendor needs: times, folders, the first prompt and the state."""

import os
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import contextmanager

from ..model.facts import Facts, Header
from ..model.message import Message
from ..model.session import LinkKind, Ref, State
from ..model.usage import Usage
from .fields import word
from .markup import title_from
from .records import Record


class Parser(ABC):
    """Reads one transcript's records in order.

    A new parser is made whenever more lines arrive, so whatever must last belongs in `memory` or `traits`.
    """

    listed_when_empty = True
    """False for a program that writes a file at every start. Its session is listed once it has words or tokens."""

    def __init__(self, path: str, header: Header, memory: Record, facts: Facts) -> None:
        self.path = path
        self.header = header
        self.session = header.session
        self.memory = memory
        self.facts = facts
        self.traits = facts.traits(header.session)
        if not (memory.get("spoken") or self.is_listed_from_the_start()):
            self.traits.verdict = None

    @abstractmethod
    def read(self, record: Record) -> None: ...

    def say(
        self, messages: list[Message], at: int | None, *, inherited: bool = False, speaker: Ref | None = None
    ) -> None:
        """Report all the messages of the record, with the time, first prompt, state and folders that they show.

        A vendor that records how a turn ends calls `end` afterwards. `speaker` is for a child stored in the same file.
        """
        traits = self.facts.traits(speaker) if speaker else self.traits
        traits.saw(at, own=not inherited)
        self.facts.messages(speaker or self.session, messages, at, inherited)
        if not self.traits.verdict and any(map(self.is_conversation, messages)):
            self.list_session()
        for message in messages:
            if message.action and message.action.folder:
                self.facts.folder(os.path.join(traits.current_folder or "", message.action.folder))
            if not inherited:
                if message.at:
                    traits.saw(message.at)
                if message.role == "user" and traits.prompt is None:
                    traits.prompt = title_from(message.text)
        if not inherited and (state := self.state_after(messages)):
            traits.state, traits.reason = state, None

    def is_listed_from_the_start(self) -> bool:
        """If not, the session is listed once `list_session` is called. A child has always been given a task."""
        return self.listed_when_empty or self.header.verdict == "subagent"

    def is_conversation(self, message: Message) -> bool:
        """Whether a session that holds the message is no longer empty. See `listed_when_empty`."""
        return message.role != "system"

    def state_after(self, messages: list[Message]) -> State | None:
        """The state that a record's messages imply, or None if they leave it as it is."""
        spoken = [message for message in messages if message.role != "system"]
        if not spoken:
            return None
        last = spoken[-1]
        answers = last.role == "assistant" and last.kind == "text" and all(m.kind != "tool_call" for m in spoken)
        return "completed" if answers else "running"

    def end(self, state: State, reason: object = None, *, speaker: Ref | None = None) -> None:
        """The turn is over. `reason` is the vendor's word on why it failed, was interrupted or gave no answer."""
        traits = self.facts.traits(speaker) if speaker else self.traits
        traits.state, traits.reason = state, reason_in(reason) if reason else None

    @contextmanager
    def keeping_state(self, keeps: bool = True) -> Generator[None]:
        """For a record that comes late or again, and so says nothing of how the turn stands now."""
        before = self.traits.state, self.traits.reason
        yield
        if keeps:
            self.traits.state, self.traits.reason = before

    def enter(self, folder: object, *, speaker: Ref | None = None) -> None:
        """The session is at work in this folder. The first is the one that it began in."""
        if path := word(folder):
            traits = self.facts.traits(speaker) if speaker else self.traits
            traits.cwd, traits.current_folder = traits.cwd or path, path
            self.facts.folder(path)

    def spend(self, usage: Usage, at: int | None, *, inherited: bool = False, speaker: Ref | None = None) -> None:
        """Report a response's tokens. One that names no model gets the session's."""
        traits = self.facts.traits(speaker) if speaker else self.traits
        if usage.model is None:
            usage = usage._replace(model=traits.model)
        traits.model = usage.model
        self.facts.usage(speaker or self.session, usage, at, inherited)
        if not self.traits.verdict and (usage.input or usage.output):  # Or what it cost would be counted nowhere.
            self.list_session()

    def child_of(self, parent: Ref, at: int | None, call: str | None = None, kind: LinkKind = "header") -> None:
        self.facts.link(self.session, parent, kind, call, at)

    def spawned(self, child: Ref, call: str | None, at: int | None) -> None:
        self.facts.link(child, self.session, "spawn", call, at)

    def fork_of(self, origin: Ref) -> None:
        self.traits.forked_from = origin.name
        self.facts.origin(self.session, origin)

    def list_session(self) -> None:
        """The session is no longer empty. See `listed_when_empty`."""
        self.memory["spoken"], self.traits.verdict = True, self.header.verdict


def reason_in(value: object) -> str | None:
    """A vendor's error text. Of a long one, only whole first lines are kept, so that no secret is cut in two."""
    said = value.strip() if isinstance(value, str) else ""
    return word(said) or word(said.partition("\n")[0])
