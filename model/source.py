"""Files on disk, and the archived sources that hold their bytes."""

import os
from dataclasses import dataclass
from typing import Literal, NamedTuple

SourceKind = Literal[
    "transcript",  # Appended lines with a verdict and a stream.
    "journal",  # Appended lines about other sources' sessions.
    "sidecar",  # One small document, rewritten whole. Each version is kept.
    "attachment",  # Bytes that are kept but not interpreted.
    "statement",  # On a server: a line for each version of what a client says of one session.
]

Form = Literal[
    "bytes",  # The file is archived as it is.
    "database",  # SQLite. Each row that changes yields a line.
    "document",  # One JSON object, rewritten whole. Each item that changes yields a line.
]

Stage = Literal[
    "draft",  # Still being written.
    "abandoned",  # A draft that has not changed for an hour.
    "final",
    "amended",  # Changed after it was final.
]

FileNote = Literal[
    "empty",
    "unfinished",  # Its last line, perhaps its header, is half written.
    "reading",  # Part of it is archived and the rest is on its way.
    "unreadable",  # Tried again at every sweep.
    "corrupt",  # Its compression, syntax or schema is not understood. Tried again when it changes.
]


@dataclass(slots=True)
class Source:
    """One generation of one file: bytes that only ever grow, and how far they have been interpreted."""

    id: int
    owner: str
    vendor: str
    name: str
    generation: int
    kind: SourceKind
    root: str
    path: str
    """Relative to `root`, where it was first found."""
    head: int | None
    """A checksum of how its first line begins. None if too little of that was there at first."""
    itemized: bool
    """Its lines were made from a database's rows or a document's items."""
    modified_at: int
    size: int = 0
    whole: int = 0
    """The bytes up to here are ready to be interpreted."""
    derived: int = 0
    """The bytes up to here have been interpreted."""
    line: int = 0
    line_start: int = 0
    """Where `line` starts. It is before `derived` if that line had no newline, and so may yet grow."""
    numbered: int = 0
    """The lines that end by here have their numbers in the stream. A rebuild leaves this alone."""
    session: int | None = None
    """None until the verdict is known."""
    header: str | None = None
    memory: str = "{}"
    """The plugin's own state, as JSON."""
    damaged: int = 0
    first_damaged: int | None = None
    last_damaged: int | None = None
    given: str | None = None
    """On a server: whose the uploader says it is, as JSON. A rebuild leaves this alone."""

    @property
    def location(self) -> str:
        return f"{self.root}/{self.path}"

    def is_compressed_at(self, path: bytes) -> bool:
        """Whether a file at this path holds the source's bytes compressed."""
        return self.kind == "transcript" and path.endswith(b".zst")


class Position(NamedTuple):
    """Where a record stands in a source."""

    source: int
    line: int
    start: int
    length: int
    record: int
    """Its index among the line's records: 0 unless several were salvaged."""


@dataclass(slots=True)
class FileState:
    """What was last learnt of one path."""

    path: bytes
    signature: str
    source: int | None = None
    matched: int = 0
    """How many of its bytes are known to be in the source."""
    note: FileNote | None = None
    detail: str | None = None


@dataclass(slots=True)
class Cursor:
    """How far one source has been read out of one database."""

    path: bytes
    name: str
    reader: str
    """The file's identity and the plugin's version, without which `version` and `memory` mean nothing."""
    version: str | None = None
    """None while it is partly read."""
    memory: str = "{}"
    due: int | None = None
    """When its oldest draft will count as abandoned."""


def signature(status: os.stat_result) -> str:
    """Changes whenever the file does. The change time catches a rewrite that restores the modification time."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def signature_at(path: str | os.PathLike[str]) -> str | None:
    """The signature of a file or folder, or None if it cannot be read."""
    try:
        return signature(os.stat(path))
    except OSError:
        return None
