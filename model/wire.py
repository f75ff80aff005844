"""What a kintail client and a kintail server agree on, beyond the common wire. docs/internals/wire.md describes it."""

import re
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Annotated, Self, cast, get_args

import msgspec

from .session import LinkKind, Ref, State, Verdict

VERSION = 1
VERSION_HEADER = "Kintail-Wire"
RECEIPTS_HEADER = "Kintail-Receipts"
RECEIPT_PATTERN = r"[0-9]{1,15}\.[0-9a-f]{1,32}"
DELETED = 410
LOST = 412
"""The server does not know a receipt that the client shows."""

Number = Annotated[int, msgspec.Meta(ge=0, lt=221_845_392_000_000)]
"""Below the year 9000 in milliseconds, so that any number can be shown as a time."""

_LONGEST_VENDOR = 200
_FIRST_KINDS = ("spawn", "call", "header", "sidecar", "family", "registry", "inferred")
_UUID = re.compile(r"([0-9a-fA-F]{8})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{4})-?([0-9a-fA-F]{12})")


def dashless(name: str) -> str:
    return name.replace("-", "") if _UUID.fullmatch(name) else name


def dashed(name: str) -> str:
    return "-".join(uuid.groups()) if (uuid := _UUID.fullmatch(name)) else name


def cut_short(text: str, longest: int) -> str:
    """The text's first characters, and a note of how many are left out. Servers recognise the note's wording."""
    return text if len(text) <= longest else f"{text[:longest]}[kintail cut {len(text) - longest} characters]"


@dataclass(frozen=True, slots=True)
class Name:
    """What identifies a session on any machine."""

    vendor: str
    name: str
    scope: str = ""

    def __post_init__(self) -> None:
        if not 0 < len(self.vendor) <= _LONGEST_VENDOR:
            raise ValueError(f"a vendor's name must have 1 to {_LONGEST_VENDOR} characters")

    @property
    def ref(self) -> Ref:
        return Ref(self.name, self.scope, self.vendor)

    @property
    def hash(self) -> str:
        """It finds the session on a server that holds it, and tells any other server nothing."""
        return sha256("\0".join((self.vendor, self.name, self.scope)).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class StatedLink:
    """The link that gives a session its parent on the client."""

    parent: Name
    kind: LinkKind
    """One of `_FIRST_KINDS`, since a server of release 0.3.0 refuses a request with any other."""
    call: str | None = None
    basis: str | None = None
    newer_kind: str | None = None
    """The true kind, where `kind` only stands in for it. A server that does not know it goes by `kind`."""

    @classmethod
    def of(cls, parent: Name, kind: LinkKind, call: str | None, basis: str | None) -> Self:
        return cls(parent, kind, call, basis) if kind in _FIRST_KINDS else cls(parent, "call", call, basis, kind)

    @property
    def true_kind(self) -> LinkKind:
        return cast(LinkKind, self.newer_kind) if self.newer_kind in get_args(LinkKind) else self.kind


@dataclass(frozen=True, slots=True)
class Description:
    """A session's own fields, as the client has them."""

    verdict: Verdict | None = None
    state: State | None = None
    waiting_for: str | None = None
    alive_at: Number | None = None
    reason: str | None = None
    began: Number | None = None
    foreign_start: bool = False
    started_at: Number | None = None
    updated_at: Number | None = None
    cwd: str | None = None
    branch: str | None = None
    model: str | None = None
    agent: str | None = None
    title: str | None = None
    prompt: str | None = None
    forked_from: str | None = None
    top_level: str | None = None
    closed: bool = False
    spawned: bool = False
    details: dict[str, str] = field(default_factory=dict[str, str])


@dataclass(frozen=True, slots=True)
class SessionMetadata:
    """What a client knows of one session beyond its lines. The wire calls it "facts"."""

    session: Name
    description: Description | None = None
    """None leaves the earlier one standing. Without a verdict, it only adds to what the lines say."""
    link: StatedLink | None = None
    aliases: list[Name] = field(default_factory=list[Name])
    merged_into: Name | None = None


@dataclass(frozen=True, slots=True)
class SentSource:
    """The client's source that a batch is from."""

    session: Name
    name: str
    generation: Number
    itemized: bool
    root: str
    path: str
    modified_at: Number
    header: Name
    """How the source names the session, which may be by an alias."""
    verdict: Verdict
    continues: bool = False
    born: Number | None = None
    shift: Number = 0
    """What the client adds to its line numbers, to send the stream again above the high-water mark."""
