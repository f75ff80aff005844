"""The bodies and headers of the wire's requests, as far as the server reads them."""

import re
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import msgspec

from ..model.session import Visibility
from ..model.wire import RECEIPT_PATTERN, RECEIPTS_HEADER, Number, SentSource, SessionMetadata, dashless
from .refusal import RefusalError

_LONGEST_ID = 4200  # The longest name that a plugin takes, and a suffix.
_BATCH = msgspec.Meta(max_length=100_000)
_VENDOR = re.compile(r"[\w.-]{1,64}")
_RECEIPTS = re.compile(rf"([0-9a-f]{{1,64}})((?: {RECEIPT_PATTERN}){{0,256}})")


class Address(NamedTuple):
    session_id: str
    agent_id: str
    """Empty for a root."""


class Shown(NamedTuple):
    """The receipts that a client shows."""

    client: str
    nonces: dict[int, str]


@dataclass(frozen=True, slots=True)
class Additions:
    machine: str | None = None
    sender: Annotated[str, msgspec.Meta(max_length=64)] | None = None
    facts: SessionMetadata | None = None
    updated_at: Number | None = None
    """The time of the session's last record that the sender has."""
    source: SentSource | None = None


@dataclass(frozen=True, slots=True)
class Hook:
    session_id: str
    agent_id: str | None = None
    default_visibility: str | None = None
    transcript_path: str | None = None
    cwd: str | None = None
    workspace_roots: list[str] | None = None
    title: str | None = None
    started_at: str | None = None
    kintail: Additions = field(default_factory=Additions)


@dataclass(frozen=True, slots=True)
class Lines:
    session_id: str
    lines: Annotated[list[str], _BATCH]
    line_numbers: Annotated[list[Number], _BATCH]
    agent_id: str | None = None
    vendor: str | None = None
    kintail: Additions = field(default_factory=Additions)

    def __post_init__(self) -> None:
        if len(self.lines) != len(self.line_numbers):
            raise ValueError(f"lines has {len(self.lines)} items, but line_numbers has {len(self.line_numbers)}")
        if self.vendor is not None and not _VENDOR.fullmatch(self.vendor):
            raise ValueError("vendor must be one short word")


@dataclass(frozen=True, slots=True)
class Sharing:
    visibility: str
    chosen_at: Number | None = None
    """When the user ran `share` or `unshare`."""


@dataclass(frozen=True, slots=True)
class Deletion:
    hashes: Annotated[list[Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]], msgspec.Meta(max_length=1000)]


def address(session_id: str, agent_id: str | None) -> Address:
    if not session_id or max(len(session_id), len(agent_id or "")) > _LONGEST_ID:
        raise RefusalError(400, f"session_id must not be empty, and no id may be over {_LONGEST_ID} characters")
    return Address(dashless(session_id), dashless(agent_id or ""))


def visibility(level: str | None) -> Visibility:
    """A client's level as this server's. `project` is narrower than all of a server's users, so it shares nothing."""
    return "team" if level in ("team", "org", "org_public", "public") else "private"


def shown(header: str | None) -> Shown | None:
    if header is None:
        return None
    if not (parts := _RECEIPTS.fullmatch(header)):
        raise RefusalError(400, f"{RECEIPTS_HEADER} must be a client's id and its receipts")
    nonces: dict[int, str] = {}
    for number, nonce in (receipt.split(".") for receipt in parts[2].split()):
        # Two receipts with one number are from two histories, and the archive holds at most one.
        nonces[int(number)] = nonce if nonces.get(int(number), nonce) == nonce else ""
    return Shown(parts[1], nonces)
