"""What one transaction has learnt, gathered so that it can be written in bulk."""

from dataclasses import dataclass, field
from typing import Any

from ...archive.evidence import Offer
from ...archive.identities import Identity
from ...archive.launches import Launched
from ...model.session import Link, Ref


@dataclass(slots=True)
class Batch:
    ids: dict[tuple[str, Ref], int] = field(default_factory=dict[tuple[str, Ref], int])
    touched: set[int] = field(default_factory=set[int])
    """Sessions whose rows must be folded again."""
    messages: list[tuple[Any, ...]] = field(default_factory=list[tuple[Any, ...]])
    texts: list[str] = field(default_factory=list[str])
    """Parallel to `messages`."""
    responses: list[tuple[Any, ...]] = field(default_factory=list[tuple[Any, ...]])
    links: list[Link] = field(default_factory=list[Link])
    offers: list[Offer] = field(default_factory=list[Offer])
    claims: list[tuple[str, int]] = field(default_factory=list[tuple[str, int]])
    launches: list[Launched] = field(default_factory=list[Launched])
    starts: list[tuple[int, str, int | None]] = field(default_factory=list[tuple[int, str, int | None]])
    identities: list[Identity] = field(default_factory=list[Identity])
    resolved: dict[str, str] = field(default_factory=dict[str, str])
    """What each folder stands for. Many sessions share one."""
    folder_names: dict[str, str] = field(default_factory=dict[str, str])
    failures: dict[str, str] = field(default_factory=dict[str, str])
    """Why a plugin failed on another vendor's lines."""
    aliases: set[tuple[int, Ref]] = field(default_factory=set[tuple[int, Ref]])
    origins: set[tuple[int, int]] = field(default_factory=set[tuple[int, int]])
    inherited: dict[tuple[int, int], int] = field(default_factory=dict[tuple[int, int], int])
    """For a session and a source, the line before which everything is copied history."""
    spills: set[tuple[str, str]] = field(default_factory=set[tuple[str, str]])
    """The vendor and name of each attachment that arrived, or that a new message points to."""
