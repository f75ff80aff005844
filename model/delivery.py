"""A destination, and how far each stream has got there."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scope:
    """Which sessions may be uploaded."""

    include: tuple[str, ...]
    """Empty means every folder."""
    exclude: tuple[str, ...] = ()
    since: int | None = None
    vendors: tuple[str, ...] | None = None
    """The programs whose sessions the user has agreed to upload. None means any."""
    exclude_targets: tuple[str, ...] = ()
    """Where excluded symlinks led when the user connected, in case they cannot be followed later."""

    @property
    def has_limits(self) -> bool:
        """Whether it limits folders or time."""
        return bool(self.include or self.exclude or self.since is not None)

    def allows_vendor(self, vendor: str) -> bool:
        return self.vendors is None or vendor in self.vendors

    def allows_vendors(self, vendors: Iterable[str]) -> bool:
        return self.vendors is None or set(self.vendors).issuperset(vendors)


@dataclass(frozen=True, slots=True)
class Connection:
    """The server that the user chose, and on what terms."""

    url: str
    scope: Scope
    visibility: str
    paused: bool
    connected_at: int
    """It makes a reconnection compare unequal, so that an uploader starts afresh."""


@dataclass(frozen=True, slots=True)
class Destination:
    """A connection, with the id under which the archive keeps its deliveries."""

    id: int
    url: str
    scope: Scope
    visibility: str
    paused: bool
    connected_at: int


@dataclass(frozen=True, slots=True)
class Delivery:
    """What a destination has acknowledged of one stream."""

    session: int
    root: int
    """The session whose id is the stream's address. Equal to `session` for a root. Never changes."""
    started: bool = False
    visibility_set: bool = False
    sent: int = -1
    """The highest line number acknowledged."""
    sent_hash: str | None = None
    shift: int = 0
    """Added to each line's number, to stand above lines on the server that are not ours."""
    closed: bool = False
    title: str | None = None
    acknowledged_at: int | None = None
    facts: str | None = None
    """The fingerprint of the statement that a kintail server last acknowledged."""
    gone: bool = False
    """It was deleted on the server, and is never sent there again."""

    @property
    def is_root(self) -> bool:
        return self.session == self.root


@dataclass(slots=True)
class Segment:
    """A run of a source's lines that have consecutive numbers in a stream."""

    session: int
    first_number: int
    last_number: int
    source: int
    first_line: int
    start: int
    stop: int
