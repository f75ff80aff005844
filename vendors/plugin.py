"""What kintail asks of a vendor's plugin."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..model.facts import Facts, Header, Message
from ..model.source import SourceKind

Record = dict[str, Any]
Reader = Callable[[Record], None]


class Claimed(NamedTuple):
    """A file that a plugin wants."""

    kind: SourceKind
    name: str
    """Stays the same when the file is moved, copied or compressed. Files are compared only if their names agree."""
    compressed: bool = False


@dataclass(frozen=True, slots=True)
class Spelling:
    """How the wire writes this vendor's streams."""

    batch_vendor: str | None
    default_agent_type: str
    child_takes_root_path: bool
    """A child's start and stop carry the root's file and a folder, not the child's file and none."""
    start_event: str = "session_start"
    end_event: str = "session_end"
    start_source: str = "Startup"
    end_reason: str = "Other"


class Plugin(ABC):
    """Any method that takes a record may raise: the line then counts as damaged, and reading goes on."""

    name: str
    version: int
    """Raise it whenever the same bytes would give other facts. Everything is then derived again."""
    folders: tuple[str, ...]
    """The folders directly under a root that are searched and watched."""
    files: tuple[str, ...] = ()
    """Single files directly under a root."""
    restates: bool
    """A rewritten transcript says everything again, so its newest generation stands for the older ones."""
    unmarked_copies: bool
    """Sessions copy each other's records without saying so. Keys must then be unique across sessions."""
    spelling: Spelling

    @abstractmethod
    def roots(self, home: Path, environment: Mapping[str, str]) -> list[Path]:
        """Where the program keeps its files. They need not exist."""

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
    def annotate(self, path: str, record: Record, facts: Facts) -> None:
        """Read a sidecar, or one record of a journal."""

    @abstractmethod
    def messages(self, record: Record) -> list[Message]:
        """The messages in a transcript's record, judged from that record alone."""


def default_and_override(default: Path, override: str | None) -> list[Path]:
    """Both are searched: the variable may be set in some of the user's shells and not in others."""
    return [Path(override).expanduser().absolute(), default] if override else [default]
