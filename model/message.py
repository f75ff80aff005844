"""One piece of a conversation, and what a tool call in it does."""

import os
import re
from functools import lru_cache
from typing import Literal, NamedTuple

Role = Literal["user", "assistant", "tool", "system"]
Kind = Literal["text", "thinking", "tool_call", "tool_result"]
ToolKind = Literal["read", "edit", "run", "search", "fetch", "spawn", "other"]

_HOME = re.compile(r"/root(?![^/])|/(?:home|Users)/[^/]+")


class Edit(NamedTuple):
    """One change that a call asks for. Only the call's result says whether it was made."""

    path: str
    """As the call gives it, so it may be relative."""
    old: str | None
    """The text that is replaced, with any lines of context. None if the whole file is written or deleted."""
    new: str | None
    """The text that takes its place. None if the file is deleted."""
    moved_from: str | None = None


class Action(NamedTuple):
    """What a tool call does, in the same terms for every vendor."""

    kind: ToolKind = "other"
    paths: tuple[str, ...] = ()
    """The files or folders that it names, as it gives them."""
    command: str | None = None
    """The shell script that it runs. In a call whose kind is not `run`, `nested` calls may report the same work."""
    folder: str | None = None
    """Where it runs, if the call names a folder of its own."""
    background: bool = False
    """The command goes on after the call has returned."""
    subject: str | None = None
    """The task of a spawned agent, the pattern of a search, or the address of a fetch."""
    edits: tuple[Edit, ...] = ()
    """Only those of a call whose kind is `edit` count as changes. Any other's are just shown."""
    nested: bool = False
    """It is one step of a program that another call runs, and is reported only once it has ended."""
    steps: int = 0
    """For a program that does nothing but run commands and apply patches: how many of them it spells out."""

    def resolve(self, path: str, session_folder: str) -> str:
        """A path that the call gives, made absolute if the folder that its session was in is known."""
        return _resolved(path, self.folder or "", session_folder)


@lru_cache(256)  # A session names the same few paths again and again.
def _resolved(path: str, folder: str, session_folder: str) -> str:
    if not path.startswith("~/"):
        return os.path.normpath(os.path.join(session_folder, folder, path))
    home = _HOME.match(session_folder)  # The records name no home folder, and this machine's may be another.
    return os.path.normpath(home[0] + path[1:] if home else path)


class Commit(NamedTuple):
    hash: str
    """As git printed it, which is short."""
    branch: str | None
    subject: str


class ShellOutcome(NamedTuple):
    """What a shell call turned out to change."""

    written: dict[str, str]
    """Each path as the command gives it, with its absolute form."""
    commits: list[Commit]


class Message(NamedTuple):
    key: str
    """The same for every copy or later version of this message, and for no other."""
    role: Role
    kind: Kind
    text: str
    tool: str | None = None
    """A result may leave it out: it gets its call's."""
    call: str | None = None
    """The id that pairs a call with its result."""
    overflow_file: str | None = None
    """The name of the source that holds the whole text, if `text` is only a preview."""
    at: int | None = None
    """Its own time, where that is not its record's."""
    action: Action | None = None
    """For a call. `Tools.call` fills it in."""
    failed: bool = False
    """For a result: the call failed, was refused, or ran a command that exited with an error."""
