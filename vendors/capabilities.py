"""The optional parts of a plugin. Each has defaults that do nothing, and a plugin overrides those it needs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from ..model.facts import Facts, Header
from ..model.message import Message
from ..model.session import Ref
from . import records
from .records import Record
from .stores import Item, Store

ReadBeside = Callable[[str, int], bytes]
"""Gives at most so many bytes of a file under the root, which is named from a document's folder, perhaps with `*`."""


class Sidecars:
    """Files that lie beside the transcripts."""

    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        """Read a sidecar, or one record of a journal."""
        raise NotImplementedError

    def parse_sidecar(self, path: str, content: bytes) -> Record:
        """A sidecar's content as a record. Raises if the file is half written."""
        return records.whole(content)

    def belongs_to(self, path: str) -> Ref | None:
        """The session in whose own folder a file lies, so that it is erased, left out and restored with it."""
        return None


class Databases:
    """SQLite files. Each `Item` reaches `judge` and the parser as a record {"table", "key", "stage", "row"}."""

    tables: Mapping[str, Collection[str]] = MappingProxyType({})
    """The columns that may be read. SQLite refuses any other."""

    def versions(self, store: Store) -> Mapping[str, str]:
        """A name for each source in the database, usually a session's id, and a value that changes when it does."""
        raise NotImplementedError

    def recent_versions(self, store: Store) -> Mapping[str, str] | None:
        """Those of `versions` that were lately at work, if they can be found without a look at all the rest."""
        return None

    def rows(self, store: Store, name: str, memory: Record) -> Iterable[Item]:
        """At least the drafts, and all that changed since `memory` was filled in. Repeats are dropped."""
        raise NotImplementedError


class Documents:
    """Files that are rewritten whole, or hold more than may be archived. Their items become records, as rows do."""

    def parse_document(self, path: str, content: bytes) -> Record:
        """A document's content as a record, by default one JSON object. Raises `ValueError` if it is half written."""
        return records.whole(content)

    def gather(self, path: str, document: Record, read: ReadBeside) -> Record:
        """What `items` is given, for a session that is spread over several files. Only its items are archived.

        If it raises `OSError` or `ValueError`, a file is missing or half written, and it is tried again.
        """
        return document

    def items(self, path: str, document: Record) -> tuple[str, Iterable[Item]]:
        """The name of the source that the document belongs to, and all its items."""
        raise NotImplementedError


class Copies:
    """Files and sessions that repeat each other."""

    restates: bool = False
    """A rewritten transcript says everything again, so its newest generation stands for the older ones."""
    rewinds_in_place: bool = False
    """A rewind cuts the transcript short. The messages that its newest generation lacks are then undone."""
    unmarked_copies: bool = False
    """Sessions copy each other's records without saying so. Keys must then be unique across sessions."""

    def needs(self, record: Record) -> Ref | None:
        """From a transcript's first record, the session without whose file the program cannot resume this one."""
        return None

    def same_agent(self, header: Header, others: Sequence[Header]) -> bool:
        """Whether a new transcript belongs to a session of the same name in another scope, which has these headers."""
        return False


class CommandLine:
    """How the program is started, and how its agents say who they are."""

    programs: tuple[str, ...] = ()
    """The commands that start it from a shell: its executable, and its package for `npx` and the like."""
    no_new_session: tuple[str, ...] = ()
    """Arguments with which those commands carry on an old session, or record none."""
    writes_calls_late: bool = False
    """It may write a call only once that has returned, so a session in mid-turn may have one open unseen."""
    speaks_before_calls: bool = False
    """Beside `writes_calls_late`: it writes the words before a call at once, so its turn seems to have ended."""
    resumes_with: tuple[str, ...] = ()
    """The command that carries on the session whose id follows it."""
    session_variable: str | None = None
    """Holds a session's id in the environment of the commands that it runs."""
    variable_is_exact: bool = True
    """False if a subagent's commands get the id of its top-level session in `session_variable`."""
    subagent_variable: str | None = None
    """Beside an inexact `session_variable`: holds a subagent's own id, and is empty at the top level."""
    request_session_key: str | None = None
    """The key in an MCP request's `_meta` that holds the id of the very session that makes it."""
    request_call_key: str | None = None
    """The key in an MCP request's `_meta` that holds the id of its tool call."""

    def resume_command(self, name: str, location: str) -> list[str] | None:
        """The command that resumes the top-level session of this name, whose transcript was found at the location."""
        return [*self.resumes_with, name] if self.resumes_with else None


QUESTION, PERMISSION = "input needed", "permission prompt"
"""The usual values of `waiting_for`."""


class PidFile(NamedTuple):
    """A JSON file that each process keeps under the root while it lives. The fields after `path` name its keys."""

    path: str
    """A pattern with `*`. It may hold `{session}`, for a file that does not itself name its session."""
    session: str = ""
    pid: str = "pid"
    start_ticks: str = ""
    """Field 22 of Linux's `/proc/PID/stat`."""
    pid_domain: str = ""
    """`linux:<machine id>:pid:[<inode>]`. Without it, a process is known to be gone only if it was seen alive."""
    written_at: str = ""
    """When the process last wrote the file, in milliseconds. A file that was made later is a copy."""
    waiting_for: str = ""
    pane: str = ""
    idle: tuple[str, str] | None = None
    """A key, and the value that it has between turns."""


class Processes:
    """How a session's process is found, and how it shows that it waits. Set one of the first three, or none.

    A subagent without a sign of its own is taken to run in the process of its top-level session.
    """

    pid_file: PidFile | None = None
    lock_file: str | None = None
    """A pattern with `{session}`, for a file under the root on which the process holds an exclusive `flock`."""
    found_by_folder: bool = False
    """No file tells, but a session always runs in one of `programs`, and that works in the session's folder."""
    is_also_a_library: bool = False
    """Beside `found_by_folder`: other programs write such sessions too, so the absence of its own proves nothing."""
    service_arguments: tuple[str, ...] = ()
    """Arguments with which the program runs the sessions of other processes, in any folder."""
    question_tools: tuple[str, ...] = (
        *("AskUserQuestion", "AskUser", "AskQuestion", "ask_user", "ask_user_question", "ask_question"),
        *("ask_followup_question", "request_user_input", "question", "clarify"),
    )
    """While a call of one is open, the agent waits for a person. For other signs, a parser sets `waiting_for`."""


class Listener:
    """An orchestrator that finds its own traces in other vendors' conversations."""

    def awaits(self, call: Message) -> bool:
        """Whether to overhear the result of this tool call, which may be any vendor's."""
        return False

    def overhear(self, session: Ref, message: Message, at: int | None, facts: Facts) -> None:
        """Gets a top-level session's opening prompts, and the results it awaits. Every `Ref` must name its vendor."""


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
class WireFormat:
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


TERSE = WireFormat(root_fields=("cwd",), start_event="sessionStart", end_event="sessionEnd", start_source="startup")
"""What the formats whose root carries only its folder have in common."""


class Wire:
    """How the vendor's streams are uploaded, and how a server reads them."""

    folders: tuple[str, ...]
    wire_format: WireFormat = WireFormat(standard=False)

    def wire_form(self, record: Record) -> Record | None:
        """The line to upload for an item, or None for none. On a server, `reader` and `messages` get that line."""
        return record

    def locate(self, stream: WireStream) -> Located:
        """Where under a root the stream's file would be. kintail's own clients say so themselves."""
        for folder in filter(None, self.folders):
            _, found, below = stream.transcript_path.rpartition(f"/{folder}/")
            if found:
                return Located(f"{folder}/{below}")
        return Located("/".join(filter(None, (*self.folders[:1], f"{stream.agent or stream.root}.jsonl"))))
