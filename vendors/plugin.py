"""What kintail asks of a vendor's plugin. docs/plugins.md is the guide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from ..model.facts import Facts, Header, Message
from ..model.session import Ref
from ..model.source import Form, SourceKind
from . import records, shell
from .records import Record
from .stores import Item, Store

Reader = Callable[[Record], None]


class Claimed(NamedTuple):
    """A file that a plugin wants."""

    kind: SourceKind
    name: str
    """Stays the same when the file is moved, copied or compressed. Files are compared only if their names agree."""
    compressed: bool = False
    """For a transcript whose name ends in `.zst`."""
    form: Form = "bytes"
    vendor: str | None = None
    """The plugin that reads it, if an orchestrator keeps another program's files."""


class SingleFile(NamedTuple):
    """A root of which only this one file is read, whatever `folders` and `files` say."""

    path: Path


class WireStream(NamedTuple):
    """All that a server knows of a stream from a client other than kintail. UUIDs have their dashes back."""

    root: str
    agent: str | None
    transcript_path: str
    """As its start gave it, if it did. It is on another machine, and may be the root's."""
    started_at: int | None


class Located(NamedTuple):
    path: str
    """What `judge` and `reader` are given. No file is there."""
    header: Header | None = None
    """For lines that cannot be judged. A child is then under its root, unless they name a nearer parent."""


@dataclass(frozen=True, slots=True)
class Spelling:
    """How the wire writes this vendor's streams."""

    standard: bool = True
    """Any server takes them. If not, they go only to one that names the vendor in its `/auth/config`."""
    named_in_batches: bool = True
    default_agent_type: str = "subagent"
    child_takes_root_path: bool = False
    """A child's start and stop carry the root's file and a folder, not the child's file and none."""
    root_fields: tuple[str, ...] = ("cwd", "transcript_path", "model")
    start_event: str = "session_start"
    end_event: str = "session_end"
    start_source: str = "Startup"
    end_reason: str = "Other"


TERSE = Spelling(root_fields=("cwd",), start_event="sessionStart", end_event="sessionEnd", start_source="startup")
"""What the spellings whose root carries only its folder have in common."""


class Plugin(ABC):
    """Any method that takes a record may raise: the line then counts as damaged, and reading goes on."""

    name: str
    version: int
    """Raise it whenever the same bytes would give other facts. Everything is then derived again."""
    folders: tuple[str, ...] = ()
    """The folders directly under a root that are searched and watched. "" is the root itself."""
    files: tuple[str, ...] = ()
    """Patterns, such as `store*.db`, for single files directly under a root."""
    tables: Mapping[str, Collection[str]] = MappingProxyType({})
    """The columns that may be read in its databases. SQLite refuses any other."""
    restates: bool = False
    """A rewritten transcript says everything again, so its newest generation stands for the older ones."""
    unmarked_copies: bool = False
    """Sessions copy each other's records without saying so. Keys must then be unique across sessions."""
    spelling: Spelling = Spelling(standard=False)
    programs: tuple[str, ...] = ()
    """The commands that start it from a shell: its executable, and its package for `npx` and the like."""
    no_new_session: tuple[str, ...] = ()
    """Arguments with which those commands carry on an old session, or record none."""
    session_variable: str | None = None
    """Holds a session's id in the environment of the commands that it runs."""
    variable_is_exact: bool = True
    """If not, a subagent's commands get the id of its top-level session."""
    request_session_key: str | None = None
    """The key in an MCP request's `_meta` that holds the id of the very session that makes it."""
    request_call_key: str | None = None
    """The key in an MCP request's `_meta` that holds the id of its tool call."""

    @abstractmethod
    def roots(self, home: Path, environment: Mapping[str, str]) -> Sequence[Path | SingleFile]:
        """Where the program keeps its files. They need not exist."""

    def enters(self, folder: str) -> bool:
        """Whether to search this folder, which lies below one of `folders`."""
        return True

    @abstractmethod
    def claim(self, path: str) -> Claimed | None:
        """Whether, and as what, to archive the file at this path under a root."""

    @abstractmethod
    def judge(self, path: str, record: Record, intact: bool) -> Header | None:
        """Asked of each record of a transcript in turn, until one settles whose it is. `intact`: no damage so far."""

    @abstractmethod
    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        """Reads a transcript's records in order. Only `memory`, stored as JSON, lasts from one reader to the next."""

    @abstractmethod
    def messages(self, record: Record) -> list[Message]:
        """The messages in a transcript's record, judged from that record alone."""

    def needs(self, record: Record) -> Ref | None:
        """From a transcript's first record, the session without whose file the program cannot resume this one."""
        return None

    # Files beside the transcripts.

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        """Read a sidecar, or one record of a journal."""
        raise NotImplementedError

    def belongs_to(self, path: str) -> Ref | None:
        """The session in whose own folder a file lies, so that it is erased, left out and restored with it."""
        return None

    def parse_sidecar(self, path: str, content: bytes) -> Record:
        """Raises if it is half written."""
        return records.whole(content)

    # Databases and rewritten documents. Each `Item` reaches the methods above as {"table", "key", "stage", "row"}.

    def versions(self, store: Store) -> Mapping[str, str]:
        """A name for each source in the database, usually a session's id, and a value that changes when it does."""
        raise NotImplementedError

    def recent_versions(self, store: Store) -> Mapping[str, str] | None:
        """Those of `versions` that were lately at work, if they can be found without a look at all the rest."""
        return None

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        """At least the drafts, and all that changed since `memory` was filled in. Repeats are dropped."""
        raise NotImplementedError

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        """The name of the source that the document belongs to, and all its items."""
        raise NotImplementedError

    def wire_form(self, record: Record) -> Record | None:
        """The line to upload for an item, or None for none. On a server, `reader` and `messages` get that line."""
        return record

    # On a server.

    def locate(self, stream: WireStream) -> Located:
        """Where under a root the stream's file would be. kintail's own clients say so themselves."""
        for folder in filter(None, self.folders):
            _, found, below = stream.transcript_path.rpartition(f"/{folder}/")
            if found:
                return Located(f"{folder}/{below}")
        return Located("/".join(filter(None, (*self.folders[:1], f"{stream.agent or stream.root}.jsonl"))))

    # Lineage across tools.

    def commands(self, call: Message) -> list[str]:
        """The shell scripts that one of this vendor's tool calls runs."""
        return shell.scripts_in(call)

    def awaits(self, call: Message) -> bool:
        """Whether to overhear the result of this tool call, which may be any vendor's."""
        return False

    def overhear(self, session: Ref, message: Message, at: int | None, facts: Facts) -> None:  # noqa: B027
        """Gets each top-level session's first prompt, and the results it awaits. Every `Ref` must name its vendor."""


def default_and_override(default: Path, override: str | None) -> list[Path]:
    """Both are searched: the variable may be set in some of the user's shells and not in others."""
    return [Path(override).expanduser().absolute(), default] if override else [default]
