"""What kintail asks of every vendor's plugin. docs/plugins.md is the guide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..model.facts import Facts, Header
from ..model.message import Message
from ..model.source import Form, SourceKind
from .capabilities import CommandLine, Copies, Databases, Documents, Listener, Processes, Sidecars, Wire
from .fields import word
from .parser import Parser
from .records import Record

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
    companions: tuple[str, ...] = ()
    """For a document: patterns, from its folder, for the files whose change is a change to it. See `gather`."""


class SingleFile(NamedTuple):
    """A root of which only this one file is read, whatever `folders` and `files` say."""

    path: Path
    one_of_many: bool = False
    """There may be hundreds, as when each project has one, so it is treated like a root that a pattern found."""


class Plugin(Sidecars, Databases, Documents, Copies, CommandLine, Processes, Listener, Wire, ABC):
    """The core of a plugin. Its bases are optional capabilities.

    Any method that takes a record may raise: the line then counts as damaged, and reading goes on.
    """

    name: str
    version: int
    """Raise it whenever the same bytes would give other facts. Everything is then derived again."""
    folders: tuple[str, ...] = ()
    """The folders directly under a root that are searched and watched. "" is the root itself."""
    files: tuple[str, ...] = ()
    """Patterns, such as `store*.db`, for single files directly under a root."""
    parser: type[Parser]
    reads: frozenset[str] = frozenset()
    """The types of record that it understands. If it names any, `status` reports those that it has never heard of."""
    ignores: frozenset[str] = frozenset()
    """The types of record that it passes over on purpose."""
    ignored_files: tuple[str, ...] = ()
    """Patterns for the JSON-lines files under a root that it leaves on purpose, so that `status` does not name them."""

    @abstractmethod
    def roots(self, home: Path, environment: Mapping[str, str]) -> Sequence[Path | SingleFile]:
        """Where the program keeps its files. They need not exist, and may be patterns such as `tasks/*/logs`."""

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
    def messages(self, record: Record) -> list[Message]:
        """The messages in a transcript's record, judged from that record alone."""

    def reader(self, path: str, header: Header, memory: Record, facts: Facts) -> Reader:
        """Reads a transcript's records in order. Only `memory`, stored as JSON, lasts from one reader to the next."""
        return self.parser(path, header, memory, facts).read

    def record_type(self, record: Record) -> str | None:
        """A transcript's record as `reads` and `ignores` name it. None if it has no type."""
        return word(record.get("type"))


def default_and_override(default: Path, override: str | None) -> list[Path]:
    """The folder that a variable names, if any, and the default. The variable may be set in only some shells."""
    return [Path(override).expanduser().absolute(), default] if override else [default]
